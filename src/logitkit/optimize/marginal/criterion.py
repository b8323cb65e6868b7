"""A criterion for the variances of random effects, and its profiles."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from math import inf, sqrt
from typing import Any, NamedTuple

import numpy as np

from logitkit.arrays import Floats
from logitkit.optimize.marginal.effects import RandomEffects
from logitkit.optimize.marginal.integral import NoMode
from logitkit.optimize.marginal.search import Accuracy, Minimum, descend, first_root, impossible
from logitkit.optimize.objective import Point

_LARGEST_DEVIATION = 100.0  # of standardised effects; a limit beyond this is infinite
_CLOSE = 1e-3  # in the root of the deviance; a last correction leaves about the square of this


class Criterion(ABC):
    """Minus a log-likelihood, in some leading parameters and then the roots' free entries."""

    accuracy: Accuracy
    effects: RandomEffects[Any]
    n_leading: int
    minimum: Minimum

    @abstractmethod
    def at_entries(self, leading: Floats, entries: Floats) -> tuple[float, Floats, Floats]:
        """The value, and its gradients in both arguments. Any square roots may be given."""

    @abstractmethod
    def leading_hessian(self) -> Floats:
        """Roughly that in the leading parameters, at the last point."""

    @abstractmethod
    def cost(self) -> float:
        """The work of one evaluation, in rows of one effect."""

    def evaluate(self, theta: Floats) -> Point:
        """The value and the gradient."""
        entries = self.effects.entries(theta[self.n_leading :])
        try:
            value, leading, in_entries = self.at_entries(theta[: self.n_leading], entries)
        except NoMode:
            return impossible(theta)
        return Point(
            theta, value, np.concatenate([leading, in_entries[self.effects.free]]), value, {}
        )

    @property
    def entries(self) -> Floats:
        """The roots' entries at the minimum."""
        return self.effects.entries(self.minimum.point.theta[self.n_leading :])


class _Chart(NamedTuple):
    """Coordinates for the roots, of which one is the quantity to be profiled."""

    place: Callable[[float, Floats], tuple[Floats, Floats]]
    """The entries for a value of the quantity and the other coordinates, and their Jacobian, whose
    first row is for the quantity."""
    estimate: float
    others: Floats


def _triangular(criterion: Criterion, grouping: int, first: list[int]) -> tuple[Floats, Floats]:
    """A basis of the entries, and the minimum's coordinates in it.

    These are a Cholesky factor in the data's units, with the `first` effects first, each divided
    by its unit. Its leading entries are the first coordinates.
    """
    effects = criterion.effects
    change, (start, stop) = effects.changes[grouping], effects.ends[grouping : grouping + 2]
    order = [*first, *np.delete(np.arange(len(change)), first)]
    unit_rows = (change / np.linalg.norm(change, axis=1)[:, None])[order]
    inverse, allowed = np.linalg.inv(unit_rows), effects.correlated[grouping][order][:, order]
    root = unit_rows @ effects.roots(criterion.entries)[grouping]
    # A little variance is added, as a search cannot leave zero itself.
    lower = np.linalg.cholesky(root @ root.T + 1e-4 * unit_rows @ unit_rows.T)
    rows, columns = np.nonzero(np.tril(allowed))
    own = np.zeros((len(rows), effects.ends[-1]))
    own[:, start:stop] = np.einsum(
        "ip,pj->pij", inverse[:, rows], np.eye(len(change))[columns]
    ).reshape(len(rows), -1)
    others = effects.free[(effects.free < start) | (effects.free >= stop)]
    values = criterion.entries[others]
    basis = np.vstack([own, np.eye(effects.ends[-1])[others]])
    return basis, np.concatenate([lower[rows, columns], np.where(values == 0, 0.01, values)])


def deviation_profile(criterion: Criterion, grouping: int, effect: int, z: float) -> Floats:
    """The limits of one effect's standard deviation, and twice what a value of zero costs."""
    basis, at = _triangular(criterion, grouping, [effect])
    unit = float(np.linalg.norm(criterion.effects.changes[grouping][effect]))
    variance = criterion.effects.covariances(criterion.entries)[grouping][effect, effect]
    chart = _Chart(
        lambda t, rest: (np.append(t, rest) @ basis, basis), sqrt(variance) / unit, at[1:]
    )
    low, high = (_limit(criterion, chart, end, z) for end in (0.0, _LARGEST_DEVIATION))
    chi2 = max(2 * _Profile(criterion, chart).at(0.0)[0], 0.0) if variance else 0.0
    return np.array([unit * low, inf if high == _LARGEST_DEVIATION else unit * high, chi2])


def correlation_limits(criterion: Criterion, grouping: int, pair: list[int], z: float) -> Floats:
    """The profile interval of two effects' correlation."""
    basis, at = _triangular(criterion, grouping, pair)

    def place(angle: float, rest: Floats) -> tuple[Floats, Floats]:
        # The two standard deviations are squares, so that neither can turn the sign around.
        (a, b), sine, cosine = rest[:2], np.sin(angle), np.cos(angle)
        along = sine * basis[1] + cosine * basis[2]
        leading = [b * b * (cosine * basis[1] - sine * basis[2]), 2 * a * basis[0], 2 * b * along]
        return a * a * basis[0] + b * b * along + rest[2:] @ basis[3:], np.vstack(
            [leading, basis[3:]]
        )

    others = np.concatenate([np.sqrt([at[0], np.hypot(at[1], at[2])]), at[3:]])
    chart = _Chart(place, float(np.arctan2(at[1], at[2])), others)
    return np.sin([_limit(criterion, chart, end, z) for end in (-np.pi / 2, np.pi / 2)])


class _Profile:
    """The criterion's least value with one coordinate held, each found from the one before."""

    def __init__(self, criterion: Criterion, chart: _Chart) -> None:
        self._criterion, self._chart, self._held = criterion, chart, chart.estimate
        self._theta = np.append(criterion.minimum.point.theta[: criterion.n_leading], chart.others)
        self._root: Floats | None = None
        self._slope = 0.0

    def _evaluate(self, theta: Floats) -> Point:
        size = self._criterion.n_leading
        entries, jacobian = self._chart.place(self._held, theta[size:])
        try:
            value, leading, in_entries = self._criterion.at_entries(theta[:size], entries)
        except NoMode:
            return impossible(theta)
        slopes = jacobian @ in_entries
        self._slope = float(slopes[0])
        return Point(theta, value, np.concatenate([leading, slopes[1:]]), value, {})

    def at(self, held: float) -> tuple[float, float]:
        """The rise above the minimum, and its slope."""
        criterion, self._held = self._criterion, held
        theta = self._theta.copy()
        scales = theta[criterion.n_leading :]
        scales[abs(scales) < 0.02] = 0.02  # zero is always stationary
        point = self._evaluate(theta)
        if not np.isfinite(point.value):
            return inf, np.nan
        if len(theta):
            if self._root is None:
                self._root = first_root(
                    self._evaluate, point, criterion.leading_hessian(), criterion.accuracy
                )
                point = self._evaluate(theta)
            point, self._root, _ = descend(self._evaluate, point, self._root, len(scales), 1e-5)
        self._theta = point.theta
        return point.value - criterion.minimum.point.value, self._slope


def _limit(criterion: Criterion, chart: _Chart, end: float, z: float) -> float:
    """Newton's method on the root of the deviance, between the estimate and an `end`."""
    side, span = np.sign(end - chart.estimate), abs(end - chart.estimate)
    profile, inside, outside = _Profile(criterion, chart), 0.0, inf
    error = np.linalg.norm(criterion.minimum.root[:, criterion.n_leading :], axis=0).min()
    distance = min(z * error, 0.5 * span, 1 + abs(chart.estimate))
    for _ in range(60):
        if inside >= span:
            return end
        rise, slope = profile.at(chart.estimate + side * distance)
        root = sqrt(2 * max(rise, 0.0))
        inside, outside = (distance, outside) if root < z else (inside, distance)
        goal = distance + (z - root) * root / (side * slope) if side * slope > 0 and root else inf
        if abs(root - z) < _CLOSE and inside <= goal <= min(outside, span):
            return float(chart.estimate + side * goal)
        if outside - inside < 1e-6 * distance:
            return float(chart.estimate + side * outside)
        if outside == inf:
            distance = min(goal, 3 * distance, span)
        else:
            distance = goal if inside < goal < outside else (inside + outside) / 2
    return np.nan
