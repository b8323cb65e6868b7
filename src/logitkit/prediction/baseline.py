"""The coarse shares of the training rows, which later rows are compared with.

They hold no row: each bin has many, its edges are round, and rare labels are pooled unnamed.
"""

from collections.abc import Mapping
from math import ceil, floor, log10
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from logitkit.arrays import Floats, Integers, Mask
from logitkit.data.columns import MISSING_LEVEL, OTHER, Column, Factor, factorise, missing_in
from logitkit.data.labels import saved_label
from logitkit.formula.binned_terms import binnings
from logitkit.formula.binning import NO_BIN, Binning
from logitkit.formula.bins import LEVELS_IN_NAME
from logitkit.formula.codings import Label
from logitkit.formula.design import Design
from logitkit.formula.edges import Distribution, are_rising
from logitkit.formula.inputs import Population
from logitkit.prediction.scorer import Scorer

_BINS = 10
_FEWEST_ROWS = 10
_MOST_LEVELS = 20
_MOST_VARIABLES = 500
_MOST_ROWS = 200_000
_REACH = 0.3  # of a bin, within which its edge is rounded


class Shares(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """One column's bins, as a `Binning` has them, and the share of the training rows in each."""

    shares: tuple[Annotated[float, Meta(ge=0, le=1)], ...]
    edges: tuple[float, ...] = ()
    special: tuple[float, ...] = ()
    levels: tuple[Label, ...] = ()
    """The last is `OTHER`, which stands for the rare ones and the new."""
    groups: tuple[Annotated[int, Meta(ge=0)], ...] = ()
    limits: tuple[float, float] | None = None
    """Round numbers around the training values."""

    @property
    def binning(self) -> Binning:
        return Binning(self.edges, self.special, self.levels, self.groups)

    def codes(self, column: Column) -> Integers:
        """Each row's bin."""
        return _codes(self.binning, column)

    def names(self) -> list[str]:
        """One for each bin."""
        return self.binning.names(LEVELS_IN_NAME)

    def is_outside(self, column: Column) -> Mask:
        """Which rows lie beyond the limits. A special code never does."""
        if self.limits is None or isinstance(column, Factor):
            return np.zeros(len(missing_in(column)), bool)
        beyond = (column < self.limits[0]) | (column > self.limits[1])
        return np.asarray(beyond & ~np.isin(column, self.special))

    @property
    def is_whole(self) -> bool:
        """Whether its parts fit each other."""
        sizes = len(self.shares) == self.binning.size and len(self.levels) == len(self.groups)
        return sizes and are_rising(self.edges)


class Baseline(Struct, frozen=True, forbid_unknown_fields=True):
    """The shares of a model's scores and of its variables."""

    n: Annotated[float, Meta(gt=0)]
    scores: Annotated[tuple[Shares, ...], Meta(min_length=1)]
    variables: dict[str, Shares]

    @classmethod
    def of(
        cls, scorer: Scorer, rows: Population, conditional: bool, dropped: Mapping[str, float]
    ) -> "Baseline":
        """For encoded rows. `dropped` has the share of rows that each column's gaps left out."""
        design = scorer.design
        names = [name for name in watched_columns(design) if name in rows.columns]
        marks = {source: name for name, source in (design.imputation or ({}, {}))[1].items()}
        needed = (
            [*scorer.sources(), *marks.values()] if scorer.groups else [*names, *marks.values()]
        )
        rows = rows._replace(columns={n: rows.columns[n] for n in needed if n in rows.columns})
        rows = rows.thinned(_MOST_ROWS) if rows.source.n_rows > _MOST_ROWS else rows
        card_bins = {
            v.columns[0]: binning for v, binning in binnings(design).items() if scorer.card
        }
        variables = {}
        for name in names:
            column = rows.columns[name]
            if marks.get(name) in rows.columns and not isinstance(column, Factor):
                column = np.where(rows.columns[marks[name]] == 1, np.nan, column)
            labelled = design.sources()[name] == "labels"
            variables[name] = _shares(
                column, rows.weights, labelled, card_bins.get(name), dropped.get(name, 0.0)
            )
        scores = (_shares(each, rows.weights) for each in scores_of(scorer, rows, conditional))
        total = rows.source.n_rows if rows.weights is None else float(rows.weights.sum())
        return cls(float(total), tuple(scores), variables)

    def describes(self, design: Design) -> bool:
        """Whether it can be a design's, which a model file has to prove."""
        kinds = design.sources()
        return all(each.is_whole and not each.levels for each in self.scores) and all(
            each.is_whole and kinds.get(name) == ("labels" if each.levels else "numbers")
            for name, each in self.variables.items()
        )


def watched_columns(design: Design) -> list[str]:
    """Not free text, nor dates, which always move on. A very wide model has only its score."""
    texts = {name for v, coding in design.codings.items() if coding.text for name in v.columns}
    dates = {name for name, known in design.formats.items() if known.holds_dates}
    names = [name for name in design.sources() if name not in texts and name not in dates]
    return names if len(names) <= _MOST_VARIABLES else []


def scores_of(scorer: Scorer, rows: Population, conditional: bool) -> Floats:
    """(scores, rows): a card's points, the event's probability, or that of each class.

    A `conditional` model has only its linear predictor.
    """
    predictor = scorer.predictor_for(rows)
    if scorer.card is not None or conditional:
        eta = predictor.linear(rows.source, rows.offset).T
        return eta.round(9) if scorer.card is None else scorer.card.points(eta)
    probabilities = predictor.probabilities(rows.source, rows.offset).T
    # Rounding keeps equal rows on one side of an edge, whatever the order of their sums.
    return probabilities[len(probabilities) == 2 :].round(12)


def _codes(binning: Binning, column: Column) -> Integers:
    codes = binning.codes(column)
    codes[codes == NO_BIN] = binning.n_ordinary - 1
    return codes


def _shares(
    column: Column,
    weights: Floats | None,
    labelled: bool = False,
    fixed: Binning | None = None,
    dropped: float = 0.0,
) -> Shares:
    """In the bins that a scorecard has `fixed`, or else in deciles or the commonest levels."""
    limits = None
    if labelled:
        levels = fixed.levels if fixed else _common_levels(factorise(column), weights)
        groups = fixed.groups if fixed else range(len(levels))
        binning = Binning((), (), (*levels, OTHER), (*groups, max(groups, default=-1) + 1))
    else:
        numbers, binning = np.asarray(column, np.float64), fixed or Binning()
        if (ordinary := ~np.isnan(numbers) & ~np.isin(numbers, binning.special)).any():
            spread = Distribution.of(
                numbers[ordinary], None if weights is None else weights[ordinary]
            )
            binning, limits = fixed or Binning(_deciles(spread)), _round_limits(spread)
    shares = np.bincount(_codes(binning, column), weights, binning.size)
    shares = shares / shares.sum() * (1 - dropped)
    shares[-1] += dropped
    parts = {
        name: tuple(getattr(binning, name)) for name in ("edges", "special", "levels", "groups")
    }
    return Shares(tuple(shares.clip(0, 1).tolist()), **parts, limits=limits)


def _deciles(spread: Distribution) -> list[float]:
    """Less the edges that would leave a bin few rows."""
    edges, start, total = [], 0.0, spread.cumulative[-1]
    for edge in spread.edges(_BINS, _REACH):
        below = spread.cumulative[spread.values.searchsorted(edge) - 1]
        if min(below - start, total - below) >= _FEWEST_ROWS:
            edges.append(edge)
            start = below
    return edges


def _round_limits(spread: Distribution) -> tuple[float, float] | None:
    """The range, widened to the leading digit of its width."""
    low, high = float(spread.values[0]), float(spread.values[-1])
    if not high - low > 1e-300:
        return None
    digits = -floor(log10(high - low))
    step = 10.0**-digits
    ends = round(floor(low / step) * step, digits), round(ceil(high / step) * step, digits)
    return ends[0] - step * (ends[0] > low), ends[1] + step * (ends[1] < high)


def _common_levels(factor: Factor, weights: Floats | None) -> list[Label]:
    sizes = np.bincount(np.add(factor.codes, 1, dtype=np.intp), weights, len(factor.levels) + 1)[1:]
    sizes[[level == MISSING_LEVEL for level in factor.levels]] = 0
    order = [p for p in np.argsort(-sizes, kind="stable").tolist() if factor.levels[p] != OTHER]
    common = [place for place in order[:_MOST_LEVELS] if sizes[place] >= _FEWEST_ROWS]
    if common and 1e-6 < sizes.sum() - sizes[common].sum() < _FEWEST_ROWS:
        common.pop()  # what is left over would give a rare level's count away
    return [saved_label(factor.levels[place]) for place in sorted(common)]
