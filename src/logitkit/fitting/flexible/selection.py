"""Choosing the terms of a flexible model: every variable, then pairs, less what does not help."""

from collections.abc import Iterator, Sequence
from math import log, sqrt
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.data.columns import Factor, factorise
from logitkit.fitting.flexible import candidates
from logitkit.fitting.flexible.candidates import Axis, Spread
from logitkit.fitting.flexible.features import Feature, Text, ranks_of
from logitkit.fitting.flexible.pairs import pair_term, screen
from logitkit.formula.codings import Coding, WordWeights
from logitkit.formula.expressions import Variable
from logitkit.optimize import Problem
from logitkit.optimize.backfitting.sweeps import Backfitting, Term
from logitkit.optimize.backfitting.table import TableTerm
from logitkit.optimize.backfitting.words import WordsTerm
from logitkit.runtime.threads import numerics

MOST_PAIRS = 30

_RAMP = 0.2, 0.3, 0.5, 0.7  # short first steps let related variables share their effect
_PAIRED_FEATURES = 40
_FOLDS = 4
_DOUBT = 2.5  # the log odds against a pair, for each of its variables that is useless alone


class Choice(NamedTuple):
    """How a fitted term appears in a design."""

    parts: tuple[tuple[Variable, Coding], ...]
    columns: Integers
    """The term's value behind each of its columns."""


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
        self._folds = np.random.default_rng(seed).integers(0, _FOLDS, units.max() + 1, np.uint16)[
            units
        ]
        self._features: list[tuple[Feature, Spread | None, list[TableTerm]]] = []

    def _add(self, term: Term, choice: Choice) -> None:
        self.fit.terms.append(term)
        self.choices[term] = choice

    def _tables(
        self, feature: Feature, spread: Spread | None
    ) -> Iterator[tuple[Variable, candidates.Table]]:
        values, weights, counts = feature.values, self.fit.problem.weights, self._counts
        if isinstance(values, Factor):
            yield (
                feature.variable("pooled"),
                candidates.level_table(values, counts, ranks_of(values), "level"),
            )
        elif spread is not None and len(spread.values):
            curve = candidates.curve_table(values, spread, weights, self._size, feature.dates)
            yield feature.variable("curve"), curve
            # Whole numbers that recur may be codes, which no curve follows.
            distinct = spread.values
            if (
                curve.interpolates
                and len(distinct) < min(self._size / 4, 20_000)
                and not (distinct % 1).any()
            ):
                name = f"{feature.name} ({'day' if feature.dates else 'value'})"
                codes = factorise(np.where(np.isinf(values), np.nan, values))
                yield (
                    feature.variable("pooled", name),
                    candidates.level_table(codes, counts, None, "code", feature.dates),
                )

    def offer(self, feature: Feature | Text) -> None:
        """Add the terms that it could be."""
        if isinstance(feature, Text):
            fields, matrix = feature.words
            parts = ((feature.variable, WordWeights(fields)),)
            return self._add(
                WordsTerm(matrix, self._outputs), Choice(parts, np.arange(len(fields)))
            )
        values, terms = feature.values, []
        spread = None if isinstance(values, Factor) else Spread.of(values, self.fit.problem.weights)
        for variable, table in self._tables(feature, spread):
            if table.components and table.cells.min() < table.cells.max():
                terms.append(TableTerm(table.cells, table.n_cells, table.components, self._outputs))
                self._add(terms[-1], Choice(((variable, table.coding),), table.columns))
        return self._features.append((feature, spread, terms)) if terms else None

    @numerics()
    def run(self) -> None:
        """Fit all that was offered, drop what is useless, and add pairs."""
        fit = self.fit
        fit.converge(_RAMP, 6)
        evidence = {term: term.evidence() for term in fit.terms}
        ranked = sorted(self._features, key=lambda each: -max(evidence[term] for term in each[2]))
        fit.remove(_useless(evidence))
        self._add_pairs([(feature, spread) for feature, spread, _ in ranked[:_PAIRED_FEATURES]])
        for term in fit.terms:
            if isinstance(term, TableTerm):
                term.simplify()
        fit.converge((1.0,), 6)

    def _axis(self, feature: Feature, spread: Spread | None) -> Axis | None:
        if isinstance(feature.values, Factor):
            return candidates.level_axis(feature.values, self._counts)
        assert spread is not None
        return candidates.number_axis(
            feature.values, spread, self.fit.problem.weights, feature.dates
        )

    def _add_pairs(self, ranked: Sequence[tuple[Feature, Spread | None]]) -> None:
        """In two rounds, as the strongest pairs hide others. Each must help on held-out rows."""
        fit, tried, pairs = self.fit, set[tuple[int, int]](), list[TableTerm]()
        found = [
            (feature, axis) for feature, spread in ranked if (axis := self._axis(feature, spread))
        ]
        axes = [axis for _, axis in found]
        # The best of many pairs looks good by chance, the more so among variables that are useless.
        bar = max(log(max(len(axes), 1) ** 2 / 2), 3)
        used = {variable.tree for term in fit.terms for variable, _ in self.choices[term].parts}
        doubts = [
            0 if {each.variable("curve").tree, each.variable("pooled").tree} & used else _DOUBT
            for each, _ in found
        ]
        for _ in range(2):
            screened = screen(axes, fit.residual, fit.curvature)
            scores = {(a, b): score - doubts[a] - doubts[b] for (a, b), score in screened.items()}
            best = sorted(
                (p for p in scores if scores[p] > bar and p not in tried), key=lambda p: -scores[p]
            )
            if not (best := best[: MOST_PAIRS // 2]):
                return
            tried.update(best)
            for pair in best:
                pairs.append(term := pair_term(axes[pair[0]], axes[pair[1]], self._outputs))
                parts = tuple((found[at][0].variable("binned"), axes[at].coding) for at in pair)
                self._add(term, Choice(parts, np.arange(term.n_cells)))
            for rate in 0.4, 0.7:
                fit.sweep(pairs[-len(best) :], rate)
            fit.converge((), 2)
            idle = [
                term
                for term in pairs
                if term.held_out_gain(fit.residual, fit.curvature, self._folds) < 1
            ]
            fit.remove(idle)
            pairs = [term for term in pairs if term not in idle]


def _useless(evidence: dict[Term, float]) -> list[Term]:
    """Those whose log Bayes factor is low.

    Terms that are each too weak to be sure of may be clear together, and then more of them stay.
    If no term is sure and they are not clear together either, the table is noise.
    """
    sure = log(max(len(evidence), 1)) + 3
    weak = [term for term in evidence if evidence[term] < sure]
    together = sum(term.score_test() for term in weak) / sqrt(max(len(weak), 1))
    if len(weak) == len(evidence) and together < 4:
        return weak
    least = -0.5 if together > 1.5 else 1
    return [term for term in weak if evidence[term] < least]
