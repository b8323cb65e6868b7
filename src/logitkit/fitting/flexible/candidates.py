"""The terms that a variable may become, each as cells of rows with a prior on their values."""

from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers, Mask
from logitkit.data.checks import missing_codes
from logitkit.data.columns import Factor
from logitkit.fitting.flexible.features import Feature
from logitkit.formula.edges import round_between
from logitkit.formula.tables import Bins, Curve, Pooled
from logitkit.optimize.backfitting.table import MOST_CELLS, Component, TableTerm

_KNOTS = 48
_SMOOTH_FUNCTIONS = 8
_CELLS_PER_PIECE = 4
_SAMPLE = 100_000  # rows that place the knots
_VAST = 1e305
_AXIS_CELLS = 24
_AXIS_LEVELS = 31


class Candidate(NamedTuple):
    """A term that is ready to be fitted."""

    coding: Curve | Pooled
    cells: Integers
    n_cells: int
    components: list[Component]
    columns: Integers
    """The cell whose value is the coefficient of each of the coding's columns."""
    interpolates: bool = False
    """Whether some rows lie between its knots."""

    def term(self, outputs: int) -> TableTerm:
        """As backfitting takes it."""
        return TableTerm(self.cells, self.n_cells, self.components, outputs)


class Axis(NamedTuple):
    """A variable in few enough cells to be crossed with another."""

    coding: Bins | Pooled
    cells: Integers
    functions: Floats
    """(cells, functions): uncorrelated over the rows, each scaled by its prior deviation."""
    ordered: bool


def _standardised(functions: Floats, shares: Floats) -> Floats:
    """With means of 0, and variances that add up to 1."""
    functions = functions - shares @ functions
    return np.asarray(functions / np.sqrt(max(float((shares @ functions**2).sum()), 1e-300)))


class Spread(NamedTuple):
    """The distinct values of a number, and the share of the rows at each."""

    values: Floats
    shares: Floats

    @classmethod
    def of(cls, x: Floats, weights: Floats | None) -> "Spread":
        """Gaps are left out, and so are values whose differences would overflow."""
        rows = slice(None, None, len(x) // _SAMPLE + 1)
        known = abs(x[rows]) < _VAST
        values, codes = np.unique(x[rows][known], return_inverse=True)
        mass = np.bincount(codes, None if weights is None else weights[rows][known])
        return cls(values, mass / max(mass.sum(), 1e-300))

    def places(self, levels: Floats) -> Integers:
        """Those of these quantiles."""
        return self.shares.cumsum().searchsorted(levels).clip(0, len(self.values) - 1)


def _knots(spread: Spread, codes: list[float], count: int) -> Floats:
    """At quantiles and in the tails. A spike or a code is fenced in by its neighbours."""
    values, shares = spread
    if len(values) <= count + count // 4:
        return values
    spikes = (shares > 1.5 / count) | np.isin(values, codes)
    rest = Spread(values, np.where(spikes, 0, shares) / max(shares[~spikes].sum(), 1e-300))
    tails = np.array([0.001, 0.1 / count, 0.4 / count])
    pieces = max(int(count * np.sqrt(shares[~spikes].sum())), 4)
    places = rest.places(np.concatenate([tails, np.arange(1, pieces) / pieces, 1 - tails]))
    fences = (np.flatnonzero(spikes)[:, None] + [-1, 0, 1]).clip(0, len(values) - 1).ravel()
    knots = values[places := np.unique(places)]
    # A round knot reads better, and is no row's own value.
    room = np.minimum(np.diff(knots, prepend=-np.inf), np.diff(knots, append=np.inf)) / 4
    if len(knots) > 1:
        knots = np.array([_rounded(knot, reach) for knot, reach in zip(knots, room, strict=True)])
    return np.unique(np.append(knots[~np.isin(places, fences)], values[fences]))


def _rounded(value: float, reach: float) -> float:
    candidates = (float(f"{value:.{digits}g}") for digits in range(1, 17))
    return next((each for each in candidates if abs(each - value) <= reach), value)


def _shapes(places: Floats, shares: Floats) -> list[Component]:
    """Bends and jumps over the cells, which lie at these places among the knots."""
    last = int(np.ceil(places.max()))
    if last < 2:
        return []
    ranks = (shares.cumsum() - shares / 2 + places / last) / 2
    ranks = np.interp(places, np.arange(last + 1), np.interp(np.arange(last + 1), places, ranks))
    orders = np.arange(1, min(last, _SMOOTH_FUNCTIONS) + 1)
    knots = np.arange(last + 1)
    at_knots = np.cos(np.pi * np.interp(knots, places, ranks)[:, None] * orders) / orders**1.5
    waves = np.column_stack([np.interp(places, knots, wave) for wave in at_knots.T])
    jumps = (places[:, None] - np.arange(last)).clip(0, 1)
    return [Component("bend", waves), Component("jump", jumps, sparse=True)]


def _line(knots: Floats, ordinary: Mask, places: Floats) -> Component:
    """Straight in the number itself. A code for missing counts as a middling value."""
    line = np.where(ordinary, knots, np.median(knots[ordinary]))
    line = (line - line.min()) / max(np.ptp(line), 1e-300)
    return Component("line", np.interp(places, np.arange(len(knots)), line)[:, None])


def _waves(knots: Floats, period: float, places: Floats) -> Component:
    """Sines and cosines, which end where they start."""
    orders = np.arange(1, _SMOOTH_FUNCTIONS // 2 + 1)[:, None]
    angles = 2 * np.pi / period * orders * knots
    at_knots = np.vstack([np.cos(angles) / orders**1.5, np.sin(angles) / orders**1.5])
    waves = [np.interp(places, np.arange(len(knots)), wave) for wave in at_knots]
    return Component("wave", np.column_stack(waves))


def curve_table(feature: Feature, spread: Spread, weights: Floats | None, size: float) -> Candidate:
    """A line, bends, jumps, spikes and a gap, each with a variance of its own.

    What repeats has waves in place of the first three.
    """
    x, dates, values = np.asarray(feature.values), feature.dates, spread.values
    codes = missing_codes(x, (values[0], values[-1]))
    knots = _knots(spread, codes, int(np.clip(np.sqrt(size) / 2, 8, _KNOTS)))
    knots = np.unique(knots.round()) if dates and not (values % 1).any() else knots
    curve = Curve(tuple(knots.tolist()), dates)
    step = 1 if len(knots) == len(values) else _CELLS_PER_PIECE
    places = np.arange(step * (len(knots) - 1) + 1) / step
    located = curve.located(x)
    cells = step * located.codes + np.rint(step * located.shares).astype(np.int32)
    cells = cells.clip(0, len(places)).astype(np.uint16)  # the last is that of a gap
    mass = np.bincount(cells, weights, len(places) + 1)
    shares = mass[:-1] / mass[:-1].sum()
    components = []
    if len(knots) > 1:
        ordinary = ~np.isin(knots, codes)
        if feature.period is None:
            components = [_line(knots, ordinary, places), *_shapes(places, shares)]
        else:
            components = [_waves(knots, feature.period, places)]
        tied = spread.shares[values.searchsorted(knots).clip(0, len(values) - 1)] > 1.5 / _KNOTS
        spikes = np.flatnonzero((tied & np.isin(knots, values)) | ~ordinary | (step == 1))
        components = [
            each._replace(functions=_standardised(each.functions, shares)) for each in components
        ]
        if len(knots) > 2 and len(spikes):
            hats = (1 - abs(places[:, None] - spikes)).clip(0)
            components.append(Component("spike", hats - shares @ hats, sparse=True))
    components = [
        each._replace(functions=np.pad(each.functions, [(0, 1), (0, 0)])) for each in components
    ]
    if mass[-1]:
        components.append(Component("gap", np.eye(len(mass))[:, -1:]))
    knots, sources = _with_codes_apart(knots, codes)
    columns = np.append(step * sources, len(places))
    curve = Curve(tuple(knots.tolist()), dates)
    return Candidate(curve, cells, len(mass), components, columns, step > 1)


def _with_codes_apart(knots: Floats, codes: list[float]) -> tuple[Floats, Integers]:
    """More knots, which keep a curve level up to a code; and the old knot whose value each has."""
    is_code = np.isin(knots, codes)
    gaps = np.flatnonzero((is_code[1:] != is_code[:-1]) & (np.diff(knots) > 1))
    above = is_code[gaps + 1]
    fences = np.where(above, knots[gaps + 1] - 1, knots[gaps] + 1)
    sources = np.insert(np.arange(len(knots)), gaps + 1, gaps + ~above)
    return np.insert(knots, gaps + 1, fences), sources


def _commonest(factor: Factor, weights: Floats | None, least: float, most: int) -> Integers:
    mass = np.bincount(np.add(factor.codes, 1, dtype=np.intp), weights, len(factor.levels) + 1)[1:]
    order = np.argsort(-mass, kind="stable")[:most]
    return np.sort(order[mass[order] >= least])


def _pooled(factor: Factor, chosen: Integers) -> tuple[Pooled, Integers]:
    cells = np.full(len(factor.levels) + 1, len(chosen), np.uint16)
    cells[chosen], cells[-1] = np.arange(len(chosen)), len(chosen) + 1
    return Pooled(tuple(factor.levels[place] for place in chosen.tolist())), cells[factor.codes]


def level_table(
    factor: Factor, weights: Floats | None, ranks: Floats | None, kind: str
) -> Candidate:
    """Random intercepts. Levels that have `ranks` also share a trend with their neighbours.

    A level that a single row has is left among the others: it would name the row.
    """
    chosen = _commonest(factor, weights, 1.5, MOST_CELLS - 2)
    coding, cells = _pooled(factor, chosen)
    count, components = len(chosen) + 2, [Component(kind, None)]
    mass = np.bincount(cells, weights, count)
    ranks = np.empty(0) if ranks is None else ranks[chosen]
    order = np.argsort(ranks)[: np.isfinite(ranks).sum()]
    if len(order) > 2:
        shares = mass[order] / mass[order].sum()
        places = np.arange(len(order), dtype=float)
        for trend in Component("line", places[:, None]), *_shapes(places, shares):
            placed = np.zeros((count, trend.functions.shape[1]))
            placed[order] = _standardised(trend.functions, shares)
            components.append(trend._replace(functions=placed))
    if mass[-1]:
        components.append(Component("gap", np.eye(count)[:, -1:]))
    return Candidate(coding, cells, count, components, np.arange(count))


def _axis(
    coding: Bins | Pooled, cells: Integers, weights: Floats | None, prior: Floats
) -> Axis | None:
    """`prior` is a root of the covariance of a function of the cells."""
    shares = np.bincount(cells, weights, len(prior)).astype(float)
    shares /= shares.sum()
    if shares.max() == 1:
        return None
    prior = _standardised(prior, shares) * (shares > 0)[:, None]
    _, sizes, turn = np.linalg.svd(np.sqrt(shares)[:, None] * prior, full_matrices=False)
    return Axis(
        coding, cells.astype(np.uint16), prior @ turn[sizes > 1e-6].T, isinstance(coding, Bins)
    )


def number_axis(x: Floats, spread: Spread, weights: Floats | None, dates: bool) -> Axis | None:
    """Ranges of about equal weight, over which a function is a random walk."""
    values, shares = spread
    starts = np.arange(1, len(values))
    if len(values) > _AXIS_CELLS * 3 // 2:
        levels = np.append(np.arange(1, _AXIS_CELLS), [0.35, _AXIS_CELLS - 0.35]) / _AXIS_CELLS
        places = spread.places(levels)
        starts = np.unique(np.append(places, places[shares[places] > 1 / _AXIS_CELLS] + 1))
        starts = starts[(starts > 0) & (starts < len(values))]
    edges = [round_between(values[start - 1], values[start]) for start in starts]
    coding = Bins(tuple(map(float, edges if (values % 1).any() else np.ceil(edges))), dates)
    cells, count = coding.cells(x), len(starts) + 1
    walk = np.tril(np.ones((count, count - 1)), -1) / np.sqrt(max(count - 1, 1))
    prior = np.block([[walk - walk.mean(0), np.zeros((count, 1))], [np.zeros(count - 1), 0.5]])
    return _axis(coding, cells, weights, prior)


def level_axis(factor: Factor, weights: Floats | None) -> Axis | None:
    """The commonest levels."""
    coding, cells = _pooled(factor, _commonest(factor, weights, 5, _AXIS_LEVELS))
    return _axis(coding, cells, weights, np.eye(len(coding.fields)))
