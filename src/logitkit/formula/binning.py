"""One column's bins, and learning them from a binary outcome."""

from collections.abc import Callable, Sequence
from math import log, sqrt
from typing import Any, NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.data.checks import extremes, missing_codes
from logitkit.data.columns import MISSING_LEVEL, Column, Factor, factorise
from logitkit.data.labels import find_level, find_levels, saved_label
from logitkit.errors import FormulaError, listing
from logitkit.formula.bin_search import (
    Limits,
    best_cuts,
    deviance_gains,
    tally,
    weights_of_evidence,
)
from logitkit.formula.edges import (
    Distribution,
    are_rising,
    bin_numbers,
    exact_text,
    range_names,
    round_between,
)
from logitkit.formula.function import are_finite

NO_BIN = -1

_CELLS = 50  # that a column of many values is cut into before the search
_EXACT_VALUES, _EXACT_ROWS = 64, 200  # up to either, the search tries every cut
_MOST_EVIDENCE = 1e6
_PRIOR_ROWS = 2.0  # of the rarer class, which each bin gains with their share of the other


class Binning(NamedTuple):
    """A column's bins: the ordinary ones, one for each special code, and last that of the gaps."""

    edges: Sequence[float] = ()
    special: Sequence[float] = ()
    levels: Sequence[Any] = ()
    groups: Sequence[int] = ()
    """The bin of each level."""
    trend: str | None = None
    """That of the event rate, if the outcome chose the bins."""
    freedom: float = 0.0
    """About how many degrees of freedom that choice had."""
    counts: Sequence[Sequence[float]] = ()
    """(2, bins): the weights of non-events and of events."""
    values: Sequence[float] = ()
    """The weight of evidence by which a model takes each bin."""

    @property
    def n_ordinary(self) -> int:
        return max(self.groups, default=len(self.edges)) + 1

    @property
    def size(self) -> int:
        return self.n_ordinary + len(self.special) + 1

    @property
    def is_whole(self) -> bool:
        """Whether its parts fit each other, which a model file has to prove."""
        numbers = np.array([*self.counts, self.values])
        return (
            numbers.shape == (3, self.size)
            and numbers.dtype.kind == "f"
            and bool(abs(numbers[2]).max() < _MOST_EVIDENCE and numbers.max() < 1e150)
            and bool(numbers[:2].min() >= 0 < numbers[:2].sum(1).min())
            and are_finite([*self.edges, *self.special])
            and all(isinstance(group, int) for group in self.groups)
            and len(self.levels) == len(self.groups)
            and min(self.groups, default=0) == 0
            and are_rising(self.edges)
            and all(isinstance(level, str | int | float) for level in self.levels)
        )

    def codes(self, column: Column) -> Integers:
        """Each row's bin, or `NO_BIN` for a new level."""
        gap = self.size - 1
        if self.levels or isinstance(column, Factor):
            factor, groups = factorise(column), [*self.groups, NO_BIN]
            found = zip(factor.levels, find_levels(factor.levels, self.levels), strict=True)
            bins = [gap if level == MISSING_LEVEL else groups[place] for level, place in found]
            return np.array([*bins, gap], np.intp)[factor.codes]
        numbers = np.asarray(column, np.float64)
        codes = bin_numbers(numbers, self.edges)
        for place, code in enumerate(self.special, self.n_ordinary):
            codes[numbers == code] = place
        codes[np.isnan(numbers)] = gap
        return codes

    def members(self) -> list[list[Any]]:
        """The levels in each ordinary bin."""
        members: list[list[Any]] = [[] for _ in range(self.n_ordinary)]
        for level, group in zip(self.levels, self.groups, strict=True):
            members[group].append(level)
        return members

    def names(
        self, most_levels: int | None = None, spell: Callable[[float], str] = exact_text
    ) -> list[str]:
        """A distinct one for each bin. A group is named by its levels, or by the first of them."""
        ordinary = range_names(self.edges, spell)
        if self.levels:
            ordinary = [_group_name(levels, most_levels) for levels in self.members()]
        if len(set(ordinary)) < len(ordinary):  # a level may itself hold a comma
            ordinary = [f"{place}: {name}" for place, name in enumerate(ordinary, 1)]
        return [*ordinary, *(f"= {exact_text(code)}" for code in self.special), MISSING_LEVEL]

    def evidence(self) -> tuple[Floats, Floats]:
        """Each bin's weight of evidence, and its part of the information value.

        Where a bin has one class only, and the first would be infinite, it is the shrunk one.
        """
        counts = np.array(self.counts)
        shares = counts / counts.sum(1, keepdims=True)
        woe = np.where(
            counts.all(0), weights_of_evidence(counts, counts.sum(1))[0], _shrunk(counts)
        )
        return woe, (shares[0] - shares[1]) * woe

    @property
    def chi_squared(self) -> float:
        """The likelihood-ratio statistic of the bins against one event rate for all."""
        counts = np.array(self.counts)
        return float(deviance_gains(counts, counts.sum(1)).sum())

    def by_chance(self, deviations: float) -> float:
        """What the search finds of that in noise: the mean, and so many standard deviations."""
        freedom = self.freedom + np.count_nonzero(np.sum(self.counts, 0)[self.n_ordinary :])
        return float(freedom + deviations * sqrt(2 * freedom))


def _group_name(levels: Sequence[Any], most: int | None) -> str:
    shown = ", ".join(map(str, levels[:most]))
    return (
        shown if most is None or len(levels) <= most else f"{shown} and {len(levels) - most} more"
    )


class Request(NamedTuple):
    """How a column is to be binned. None leaves a choice to the data."""

    owner: str
    limits: Limits
    edges: Sequence[float] | None = None
    special: Sequence[float] | None = None
    groups: Sequence[Sequence[Any]] | None = None
    rare: float = 0.0
    """Levels of less weight are pooled before the search."""


def learn_binning(column: Column, counts: Floats, request: Request) -> Binning:
    """`counts` is (2, rows): each row's weight as a non-event and as an event."""
    if isinstance(column, Factor):
        binning, by_bin = _of_levels(column, counts, request)
    else:
        binning, by_bin = _of_numbers(np.asarray(column, np.float64), counts, request)
    return binning._replace(counts=by_bin.tolist(), values=_shrunk(by_bin).tolist())


def _shrunk(counts: Floats) -> Floats:
    """Weights of evidence that are finite in a pure bin, and modest in a tiny one."""
    totals = counts.sum(1)
    padded = counts + (_PRIOR_ROWS * totals / totals.min())[:, None]
    return np.where(counts.any(0), weights_of_evidence(padded, totals)[0], 0.0)


def _merged(cells: Floats, cuts: Sequence[int], apart: Floats) -> Floats:
    return np.hstack([np.add.reduceat(cells, [0, *cuts], axis=1), apart])


def _of_numbers(numbers: Floats, counts: Floats, request: Request) -> tuple[Binning, Floats]:
    if request.groups is not None:
        raise FormulaError(f"{request.owner} has numbers, which take edges and not groups.")
    special, known = request.special, ~np.isnan(numbers)
    if request.edges is not None:
        given = Binning([*request.edges], [*(special or ())], freedom=len(request.edges))
        return given, tally(given.codes(numbers), counts, given.size)
    weights = counts.sum(0)
    known &= weights > 0  # a fold's held-out rows have no weight
    if special is None:
        seen = numbers if known.all() else numbers[known]
        special = missing_codes(seen, extremes(seen)) if len(seen) else []
    known &= ~np.isin(numbers, special)
    edges, below = _candidates(numbers[known], weights[known])
    fine = Binning(edges, [*special])
    cells, apart = np.hsplit(tally(fine.codes(numbers), counts, fine.size), [len(edges) + 1])
    cuts, trend = best_cuts(cells, cells.sum(1) + apart.sum(1), request.limits)
    chosen = [round_between(below[c - 1], edges[c - 1]) if below else edges[c - 1] for c in cuts]
    # With this, 3 standard deviations are about the 98th percentile of simulated noise.
    freedom = (
        max(log(len(edges) + 1) ** 2 / 2, 1.0) if request.limits.trend != "none" else len(edges)
    )
    binning = Binning(chosen, fine.special, trend=trend, freedom=freedom)
    return binning, _merged(cells, cuts, apart)


def _candidates(numbers: Floats, weights: Floats) -> tuple[list[float], list[float]]:
    """The edges to choose among; and if they are all the values, the value below each."""
    if not len(numbers):
        return [], []
    spread = Distribution.of(numbers, None if (weights == 1).all() else weights)
    count = len(spread.values)
    if count <= _EXACT_VALUES or max(count, spread.cumulative[-1]) <= _EXACT_ROWS:
        return spread.values[1:].tolist(), spread.values[:-1].tolist()
    return spread.edges(_CELLS), []


def _of_levels(factor: Factor, counts: Floats, request: Request) -> tuple[Binning, Floats]:
    owner, limits = request.owner, request.limits
    if request.edges is not None or request.special or limits.trend not in ("auto", "none"):
        raise FormulaError(
            f"{owner} has labels, which take no edges, special or monotone. To set its bins, write "
            "groups=[['a', 'b'], ['c']]."
        )
    by_level = tally(np.add(factor.codes, 1, dtype=np.intp), counts, len(factor.levels) + 1)
    used = np.array([False, *(level != MISSING_LEVEL for level in factor.levels)]) & by_level.any(0)
    gaps, by_level = by_level[:, ~used].sum(1, keepdims=True), by_level[:, used]
    levels = [saved_label(factor.levels[place]) for place in np.flatnonzero(used[1:])]
    if not levels:
        raise FormulaError(f"{owner} has no values.")
    if request.groups is not None:
        binning = _given_groups(levels, factor.levels, request)
        return binning, tally(binning.codes(factor), counts, binning.size)
    places, freedom = _by_event_rate(by_level, request.rare)
    cells = tally(places, by_level, int(places.max()) + 1)
    cuts = best_cuts(cells, counts.sum(1), limits._replace(trend="none"))[0]
    groups = np.searchsorted(cuts, places, "right").tolist()
    binning = Binning(levels=levels, groups=groups, trend="up", freedom=freedom)
    return binning, _merged(cells, cuts, gaps)


def _by_event_rate(by_level: Floats, rare: float) -> tuple[Integers, int]:
    """Each level's cell, in rising order of the event rate; and that order's degrees of freedom."""
    is_rare = by_level.sum(0) < rare
    pools = np.where(is_rare, is_rare.argmax(), np.arange(len(is_rare)))
    pooled = tally(pools, by_level, len(pools))[:, pools]
    places = np.unique(pooled[1] / pooled.sum(0), return_inverse=True)[1]
    if places.max() >= _EXACT_ROWS:
        ends = np.bincount(places, by_level.sum(0)).cumsum()
        places = np.unique(np.ceil(ends * _CELLS / ends[-1]), return_inverse=True)[1][places]
    return places, len(set(pools.tolist())) - 1


def _given_groups(seen: Sequence[Any], all_levels: Sequence[Any], request: Request) -> Binning:
    listed = [(level, at) for at, group in enumerate(request.groups or ()) for level in group]
    places = find_levels([level for level, _ in listed], seen)
    bins = {level if p < 0 else seen[p]: at for (level, at), p in zip(listed, places, strict=True)}
    if len(bins) < len(listed):
        raise FormulaError(f"The groups of {request.owner} have a level twice.")
    for level in bins:
        find_level(level, all_levels, request.owner)
    if left := [level for level in seen if level not in bins]:
        raise FormulaError(f"The groups of {request.owner} leave out {listing(left)}.")
    return Binning(levels=[*bins], groups=[*bins.values()], freedom=max(bins.values()))
