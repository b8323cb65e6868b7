"""Choosing the terms of a flexible model: every variable, then pairs, less what does not help."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import log, sqrt
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.data.columns import Factor, factorise
from logitkit.fitting.flexible import candidates
from logitkit.fitting.flexible.candidates import Axis, Candidate, Spread
from logitkit.fitting.flexible.features import Feature, Text, ranks_of
from logitkit.fitting.flexible.pairs import pair_term, screen
from logitkit.formula.codings import Coding, WordWeights
from logitkit.formula.expressions import Variable
from logitkit.formula.tables import Pooled
from logitkit.optimize import Problem
from logitkit.optimize.backfitting.sweeps import Backfitting, Term
from logitkit.optimize.backfitting.table import TableTerm
from logitkit.optimize.backfitting.words import WordsTerm

_RAMP = 0.2, 0.3, 0.5, 0.7  # short first steps let related variables share their effect
_MOST_SWEEPS = 10  # of one stage
_MOST_CODES = 20_000
_CODE_ROWS = 100_000  # on which numbers are tested for being codes
_PAIRED_FEATURES = 40
_MOST_PAIRS, _PAIRS_PER_ROUND, _ROUNDS = 30, 15, 3
_FOLDS = 4
_DOUBT = 2.5  # the log odds against a pair, for each of its variables that is useless alone
_WEAK_PAIRS = 30  # among more candidates than this, a weak pair needs more evidence
_WORTHWHILE = 0.001  # of the loss


class Choice(NamedTuple):
    """How a fitted term appears in a design."""

    parts: tuple[tuple[Variable, Coding], ...]
    columns: Integers
    """The term's value behind each of its columns."""


@dataclass
class _Offered:
    """A feature, and the terms that it has become."""

    feature: Feature
    spread: Spread | None
    terms: list[TableTerm] = field(default_factory=list)
    may_be_codes: bool = False

    def named(self, coding: Coding) -> Coding:
        if not isinstance(coding, Pooled):
            return coding
        return Pooled(coding.members, self.feature.names(coding.members))


class Selection:
    """The fit, and what each of its terms is."""

    def __init__(
        self, problem: Problem, counts: Floats | None, groups: Integers | None, seed: int
    ) -> None:
        """`counts` is how many rows each stands for. Pairs are tested with `groups` whole."""
        self.fit, self._counts = Backfitting(problem), counts
        self.choices: dict[Term, Choice] = {}
        self._outputs, self._size = self.fit.likelihood.outputs, float(problem.totals().sum())
        units = np.arange(len(problem.labels)) if groups is None else groups
        folds = np.random.default_rng(seed).integers(0, _FOLDS, units.max() + 1, np.uint16)
        self._folds, self._offered = folds[units], list[_Offered]()

    def _add(self, term: Term, choice: Choice) -> None:
        self.fit.terms.append(term)
        self.choices[term] = choice

    def _add_table(self, offered: _Offered, variable: Variable, table: Candidate) -> None:
        if table.components and table.cells.min() < table.cells.max():
            offered.terms.append(term := table.term(self._outputs))
            self._add(term, Choice(((variable, offered.named(table.coding)),), table.columns))

    def offer(self, feature: Feature | Text) -> None:
        """Add the term that it is at first: words, pooled levels or a curve."""
        if isinstance(feature, Text):
            fields, matrix = feature.words
            choice = Choice(((feature.variable, WordWeights(fields)),), np.arange(len(fields)))
            self._add(WordsTerm(matrix, self._outputs), choice)
            return
        values, weights = feature.values, self.fit.problem.weights
        offered = _Offered(feature, None)
        if isinstance(values, Factor):
            table = candidates.level_table(values, self._counts, ranks_of(values), "level")
            self._add_table(offered, feature.variable("pooled"), table)
        elif distinct := len((spread := Spread.of(values, weights)).values):
            table = candidates.curve_table(feature, spread, weights, self._size)
            self._add_table(offered, feature.variable("curve"), table)
            offered.spread = spread
            offered.may_be_codes = table.interpolates and distinct < min(
                self._size / 2, _MOST_CODES
            )
        if offered.terms:
            self._offered.append(offered)

    def run(self) -> None:
        """Fit all that was offered, drop what is useless, and add pairs."""
        fit = self.fit
        fit.converge(_RAMP, _MOST_SWEEPS)
        self._add_codes()
        evidence = {term: term.evidence() for term in fit.terms}
        ranked = sorted(self._offered, key=lambda each: -max(evidence[t] for t in each.terms))
        fit.remove(useless := _useless(evidence))
        self._add_pairs(ranked[:_PAIRED_FEATURES])
        for term in self._tables():
            term.simplify()
        fit.converge((1.0,), _MOST_SWEEPS)
        # Terms that stand in for each other all look useless, which shows only once they are gone.
        if missed := self._missed(useless, len(evidence)):
            present = {*fit.terms, *missed}
            fit.terms = [term for term in self.choices if term in present]
            fit.converge(_RAMP, _MOST_SWEEPS)

    def _missed(self, removed: Sequence[Term], n_terms: int) -> list[TableTerm]:
        """Those that explain more of the residuals than chance would, if any clearly does."""
        tables = [term for term in removed if isinstance(term, TableTerm)]
        for term in tables:
            term.observe(self.fit.residual, self.fit.curvature)
        scores = {term: term.score_test() for term in tables}
        if max(scores.values(), default=0) < sqrt(2) * (_sure(n_terms) + 1):
            return []
        return [term for term in tables if scores[term] > 0]

    def _tables(self) -> list[TableTerm]:
        return [term for term in self.fit.terms if isinstance(term, TableTerm)]

    def _add_codes(self) -> None:
        """Numbers that recur get an effect each, if they differ by more than their curve says."""
        fit, before = self.fit, len(self.fit.terms)
        sample = slice(None, None, len(self._folds) // _CODE_ROWS + 1)
        for offered in (each for each in self._offered if each.may_be_codes):
            feature, x = offered.feature, np.asarray(offered.feature.values)
            trial = self._codes(x, sample).term(self._outputs)
            trial.observe(fit.residual[:, sample], fit.curvature[:, sample])
            if trial.score_test() > 1:
                name = f"{feature.name} ({'day' if feature.dates else 'value'})"
                table = self._codes(x, slice(None))
                self._add_table(offered, feature.variable("pooled", name), table)
        if len(fit.terms) > before:
            fit.sweep(fit.terms[before:], 0.5)
            fit.converge((1.0,), _MOST_SWEEPS)

    def _codes(self, x: Floats, rows: slice) -> Candidate:
        codes = factorise(np.where(np.isinf(x[rows]), np.nan, x[rows]))
        counts = None if self._counts is None else self._counts[rows]
        return candidates.level_table(codes, counts, None, "code")

    def _axis(self, offered: _Offered) -> Axis | None:
        values, dates = offered.feature.values, offered.feature.dates
        if isinstance(values, Factor):
            return candidates.level_axis(values, self._counts)
        assert offered.spread is not None
        return candidates.number_axis(values, offered.spread, self.fit.problem.weights, dates)

    def _bars(self, n_axes: int, n_useful: int) -> tuple[float, float]:
        """The log Bayes factor that a pair needs: in general, and between two useful variables.

        The best of many pairs looks good by chance. But where effects clearly bend, variables
        seldom just add up, and a small table has too few rows to prove each pair.
        """
        strict, tables = max(log(max(n_axes, 1) ** 2 / 2), 3), self._tables()
        if any(term.shape_evidence() > _sure(len(tables)) for term in tables):
            crowding = log(max(n_useful**2 / 2 / _WEAK_PAIRS, 1))
            return strict, min(strict, max(_WORTHWHILE * self.fit.loss, crowding))
        return strict, strict

    def _add_pairs(self, ranked: Sequence[_Offered]) -> None:
        """In rounds, as the strongest pairs hide others. Each must help on held-out rows."""
        fit, tried, pairs = self.fit, set[tuple[int, int]](), list[TableTerm]()
        found = [(each, axis) for each in ranked if (axis := self._axis(each))]
        useless = [not any(term in fit.terms for term in each.terms) for each, _ in found]
        axes = [axis for _, axis in found]
        strict, lenient = self._bars(len(axes), useless.count(False))
        for _ in range(_ROUNDS):
            margins = {}
            for (a, b), score in screen(axes, fit.residual, fit.curvature).items():
                doubt = _DOUBT * (useless[a] + useless[b])
                if (a, b) not in tried:
                    margins[a, b] = score - (strict + doubt if doubt else lenient)
            best = _strongest(margins, strict)[: min(_PAIRS_PER_ROUND, _MOST_PAIRS - len(pairs))]
            if not best:
                return
            tried.update(best)
            for pair in best:
                pairs.append(term := pair_term(axes[pair[0]], axes[pair[1]], self._outputs))
                sides = (found[at] for at in pair)
                parts = tuple(
                    (each.feature.variable("binned"), each.named(axis.coding))
                    for each, axis in sides
                )
                self._add(term, Choice(parts, np.arange(term.n_cells)))
            for rate in 0.4, 0.7:
                fit.sweep(pairs[-len(best) :], rate)
            fit.converge((), 2)
            gains = (term.held_out_gain(fit.residual, fit.curvature, self._folds) for term in pairs)
            idle = [
                term for term, gain in zip(pairs, gains, strict=True) if gain < min(lenient, 1) / 2
            ]
            fit.remove(idle)
            pairs = [term for term in pairs if term not in idle]


def _strongest(margins: dict[tuple[int, int], float], bar: float) -> list[tuple[int, int]]:
    """The pairs with a positive margin, best first.

    One that is far weaker than the best may be its echo, so it waits for the next round.
    """
    least = max((max(margins.values(), default=0) - 3 * bar) / 20, 0)
    return sorted((pair for pair in margins if margins[pair] > least), key=lambda p: -margins[p])


def _sure(n_terms: int) -> float:
    """The log Bayes factor that chance seldom gives any of so many terms."""
    return log(max(n_terms, 1)) + 3


def _useless(evidence: dict[Term, float]) -> list[Term]:
    """Those whose log Bayes factor is low.

    Terms that are each too weak to be sure of may be clear together, and then more of them stay.
    If no term is sure and they are not clear together either, the table is noise.
    """
    weak = [term for term in evidence if evidence[term] < _sure(len(evidence))]
    together = sum(term.score_test() for term in weak) / sqrt(max(len(weak), 1))
    if len(weak) == len(evidence) and together < 4:
        return weak
    least = -0.5 if together > 1.5 else 1
    return [term for term in weak if evidence[term] < least]
