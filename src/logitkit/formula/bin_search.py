"""The best merging of ordered cells into bins, by dynamic programming.

A bin is a run of cells [i, j). The objective is a sum over bins, and a trend only ties each bin to
the one before it, so the best k bins that end in [i, j) follow from the best k - 1 that end at i
(Bellman 1961).
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers

Trend = Literal["up", "down", "peak", "valley", "none"]
Criterion = Literal["iv", "deviance"]

_TURN_COST = 9.0  # the chi-squared by which a peak or a valley has to beat a monotone trend
_TIE = 1e-9
# The step from one bin's event rate to the next, and the trend that may come before a turn.
_STEPS: dict[Trend, tuple[int, Trend | None]] = {
    "up": (1, None),
    "down": (-1, None),
    "peak": (-1, "up"),
    "valley": (1, "down"),
    "none": (0, None),
}


class Limits(NamedTuple):
    """What a binning may be, and what it maximises."""

    min_weight: float
    max_bins: int
    trend: Trend | Literal["auto"]
    criterion: Criterion = "iv"
    cost: float = 0.0
    """The chi-squared that each bin has to add."""


def weights_of_evidence(counts: Floats, totals: Floats) -> tuple[Floats, Floats]:
    """The WoE and the information value of (2, ...) non-events and events. A pure bin's are 0."""
    others, events = counts[0] / totals[0], counts[1] / totals[1]
    mixed = (others > 0) & (events > 0)
    woe = np.log(np.divide(others, events, out=np.ones(mixed.shape), where=mixed))
    return woe, (others - events) * woe


def deviance_gains(counts: Floats, totals: Floats) -> Floats:
    """Each bin's part of the likelihood-ratio statistic against one event rate for all."""
    expected = np.multiply.outer(totals / totals.sum(), counts.sum(0))
    ratios = np.divide(counts, expected, out=np.ones(counts.shape), where=counts > 0)
    return np.asarray(2 * (counts * np.log(ratios)).sum(0))


def best_cuts(cells: Floats, totals: Floats, limits: Limits) -> tuple[list[int], Trend]:
    """The first cell of each bin but the first, and the trend that the bins follow.

    `cells` is (2, cells): the weights of non-events and of events. `totals` has those of all rows.
    """
    search = _Search(cells, totals, limits)
    costs: dict[Trend, float] = {"up": 0.0, "down": 0.0, "peak": _TURN_COST, "valley": _TURN_COST}
    if limits.trend != "auto":
        costs = {limits.trend: 0.0}
    trend = max(costs, key=lambda each: search.best(each)[0] - costs[each])
    return search.cuts(trend), trend


class _Search:
    """The tables of one problem. Entry [i, j] of each is about the bin of the cells [i, j)."""

    def __init__(self, cells: Floats, totals: Floats, limits: Limits) -> None:
        ends = np.zeros((2, cells.shape[1] + 1))
        np.cumsum(cells, axis=1, out=ends[:, 1:])
        counts = np.maximum(ends[:, None, :] - ends[:, :, None], 0.0)
        sizes = counts.sum(0)
        allowed = (sizes > 0) & (sizes >= limits.min_weight * (1 - _TIE))
        if limits.criterion == "iv":
            allowed &= counts.min(0) > 0
            # On this scale the information value is about a chi-squared too.
            gains = weights_of_evidence(counts, totals)[1] * (totals.prod() / totals.sum())
        else:
            gains = deviance_gains(counts, totals)
        self._gains = np.where(allowed, gains - limits.cost, -np.inf)
        self._rates = counts[1] / np.where(sizes > 0, sizes, 1.0)
        self._most = min(limits.max_bins, cells.shape[1])
        self._tables: dict[Trend, list[Floats]] = {}
        self._extenders: dict[int, Callable[[Floats], Floats]] = {}

    def _extender(self, step: int) -> Callable[[Floats], Floats]:
        """From a table to, for each bin, its best entry among the bins that may come before."""
        if step == 0:
            return lambda table: table.max(0)[:, None]
        rates, size = step * self._rates, len(self._rates)
        order = rates.T.argsort(1)
        places = order * size + np.arange(size)[:, None]  # row i: the bins that end at i, by rate
        ranked = rates.take(places)
        reach = np.array([a.searchsorted(b) for a, b in zip(ranked, rates, strict=True)])
        reach += (size + 1) * np.arange(size)[:, None]
        running = np.full((size, size + 1), -np.inf)

        def extend(table: Floats) -> Floats:
            np.maximum.accumulate(table.take(places), axis=1, out=running[:, 1:])
            return running.take(reach)

        return extend

    def tables(self, trend: Trend) -> list[Floats]:
        """For 1, 2, ... bins, the best objective of those that start at cell 0."""
        if trend not in self._tables:
            step, before = _STEPS[trend]
            if step not in self._extenders:
                self._extenders[step] = self._extender(step)
            tables = [np.full_like(self._gains, -np.inf)]
            tables[0][0] = self._gains[0]
            for count in range(1, self._most):
                table = self._extenders[step](tables[-1]) + self._gains
                tables.append(np.maximum(table, self.tables(before)[count]) if before else table)
            self._tables[trend] = tables
        return self._tables[trend]

    def best(self, trend: Trend) -> tuple[float, int]:
        """The objective, and the fewest bins that reach it."""
        by_count = np.array([table[:, -1].max() for table in self.tables(trend)])
        top = float(by_count.max())
        return top, int((by_count >= top - _TIE * (1 + abs(top))).argmax()) + 1

    def cuts(self, trend: Trend) -> list[int]:
        """Traced back from the last bin."""
        count, stop = self.best(trend)[1], len(self._rates) - 1
        start, cuts = int(self.tables(trend)[count - 1][:, stop].argmax()), []
        for place in range(count - 1, 0, -1):
            cuts.append(start)
            here, before = (place, start, stop), _STEPS[trend][1]
            if before and self._entry(before, *here) == self._entry(trend, *here):
                trend = before
            start, stop = self._previous(trend, *here), start
        return cuts[::-1]

    def _entry(self, trend: Trend, place: int, start: int, stop: int) -> float:
        return float(self.tables(trend)[place][start, stop])

    def _previous(self, trend: Trend, place: int, start: int, stop: int) -> int:
        step, rates = _STEPS[trend][0], self._rates
        fits = step * rates[:, start] < step * rates[start, stop] if step else True
        return int(np.where(fits, self.tables(trend)[place - 1][:, start], -np.inf).argmax())


def tally(codes: Integers, counts: Floats, size: int) -> Floats:
    """(2, size): the rows' (2, rows) non-events and events, added up by code."""
    return np.array([np.bincount(codes, side, size) for side in counts])
