"""The marginal likelihood of a mixed model, and its maximum."""

from collections.abc import Sequence
from enum import Enum, auto

import numpy as np

from logitkit.arrays import Floats, Precision
from logitkit.errors import ConvergenceError
from logitkit.optimize.marginal.criterion import Criterion
from logitkit.optimize.marginal.effects import RandomEffects
from logitkit.optimize.marginal.grouping import GroupingFactor
from logitkit.optimize.marginal.integral import Integral
from logitkit.optimize.marginal.quadrature import Quadrature
from logitkit.optimize.marginal.search import (
    Accuracy,
    Minimum,
    descend,
    first_root,
    minimise,
    onto_boundary,
)
from logitkit.optimize.objective import Objective, Point, add_pairs

MOST_POINTS = 511
LARGE_DEVIATION = 5.0
"""Beyond this most groups have one outcome for certain, and Laplace's approximation is poor."""

_FIRST_POINTS = 7
_SETTLED = 2e-4  # a change in the log-likelihood between one rule and the next
_SETTLED_DECREMENT = 4e-6  # the estimates then move by 0.002 of a standard error
_ROUGH = 1e-3
_FEW_ROWS = 300
_NEAR_ZERO = 0.05
_CHEAP = 1e5


class Effort(Enum):
    """How closely a maximum is examined."""

    PREDICTION = auto()
    """The first that is reached, without a Hessian."""
    ONE_START = auto()
    """Its Hessian proves it a maximum. Other starts are tried only if it looks wrong."""
    SEVERAL_STARTS = auto()
    """Sparse data are searched for other maxima too."""


def is_scalar(groupings: Sequence[GroupingFactor], outputs: int) -> bool:
    """Whether each row has just one random effect, so that quadrature applies."""
    return outputs * sum(len(grouping.columns) for grouping in groupings) == 1


class MarginalLikelihood(Criterion):
    """Minus the log-likelihood in the coefficients, the cuts and the roots, plus any ridge."""

    accuracy = Accuracy(1e-9, 3e-4)

    def __init__(self, objective: Objective, groupings: Sequence[GroupingFactor]) -> None:
        kind: type[Integral] = Quadrature
        self.is_scalar = is_scalar(groupings, objective.likelihood.outputs)
        if not self.is_scalar:
            from logitkit.optimize.marginal.laplace import Laplace

            kind = Laplace
        self.effects = RandomEffects(objective, groupings, kind)
        self.n_leading, self.points, self._groupings = objective.size, 1, groupings
        self.settled = True
        """Whether more points would change nothing, where the points were not given."""
        self.rival: Point | None = None
        """A higher maximum that was not taken."""

    def use_points(self, points: int) -> None:
        """Change the rule of quadrature."""
        self.points = points
        for part in self.effects.parts:
            if isinstance(part, Quadrature):
                part.points = points

    def at_entries(self, leading: Floats, entries: Floats) -> tuple[float, Floats, Floats]:
        effects, size = self.effects, self.n_leading
        parameters = effects.parameters(leading, entries)
        value, gradient = effects.total(lambda part: part.evaluate(parameters), add_pairs)
        if effects.objective.ridge is not None:
            shrinkage = effects.objective.ridge_gradient(leading)
            value += 0.5 * float(shrinkage.dot(leading))
            gradient[:size] += shrinkage
        return value, gradient[:size], effects.in_given_order(gradient[size:])

    def cost(self) -> float:
        return self.effects.cost() * (1 + self.points / 3)

    def leading_hessian(self) -> Floats:
        return self.effects.profiled_hessian()

    def hessian(self, point: Point, precision: Precision) -> Floats:
        """A positive definite matrix close to the second derivatives."""
        point = self.evaluate(point.theta)
        root = first_root(self.evaluate, point, self.leading_hessian(), self.accuracy)
        factor = np.linalg.inv(root)
        return np.asarray(factor @ factor.T)

    def information(self, theta: Floats) -> Floats:
        """That at the maximum, which `maximise` has measured."""
        factor = np.linalg.inv(self.minimum.root)
        return np.asarray(factor @ factor.T)

    def _start(self, plain: Floats, deviation: float) -> Minimum:
        """A rough optimum. Effects of this size dilute the coefficients of a plain fit."""
        scales = self.effects.diagonal(deviation)
        for inflation in np.sqrt(1 + 0.346 * deviation**2 * len(self.effects.changes)), 1.0:
            point = self.evaluate(np.concatenate([inflation * plain, scales]))
            if np.isfinite(point.value):
                root = first_root(self.evaluate, point, self.leading_hessian(), self.accuracy)
                return descend(self.evaluate, point, root, len(scales), _ROUGH)
        raise ConvergenceError(
            "The groups' effects could not be estimated. Look for extreme values in the columns, "
            "weights and offset."
        )

    def maximise(self, plain: Floats, points: int | None, effort: Effort) -> None:
        """Start from the fit without random effects."""
        self._plain, n_scales = plain, len(self.effects.free)
        point, root, _ = self._start(plain, 1.0)
        adaptive = points is None and self.is_scalar
        if adaptive:
            point, root = self._add_points(point, root)
        elif points is not None and points > 1:
            self.use_points(points)
            point = self.evaluate(point.theta)
        if effort is Effort.PREDICTION:
            self.minimum = descend(self.evaluate, point, root, n_scales, _SETTLED_DECREMENT)
            if self.minimum.converged:
                self.evaluate(self.minimum.point.theta)  # the parts keep the last modes
                return
        best = minimise(self.evaluate, point, root, n_scales, self.accuracy)
        sparse, starts = effort is Effort.SEVERAL_STARTS and self._is_sparse(), list[float]()
        if sparse or self.effects.objective.evaluate(plain).value < best.point.value:
            starts.append(_NEAR_ZERO)
        if self.deviation(best.point.theta) < 0.3 and self.cost() < _CHEAP:
            starts.append(3.0)
        if sparse and not adaptive:
            starts += (5.0, 20.0) if self.effects.objective.n_rows < 10 * _FEW_ROWS else (12.0,)
        best = self._look_further(plain, best, starts)
        point = onto_boundary(self.evaluate, best.point, n_scales, self.accuracy)
        self.minimum = best._replace(point=point)

    def by_laplace(self) -> float:
        """The least value under Laplace's approximation, wherever this criterion has its own."""
        if self.points == 1:
            return self.minimum.point.value
        other = MarginalLikelihood(self.effects.objective, self._groupings)
        other.maximise(self._plain, 1, Effort.SEVERAL_STARTS)
        return other.minimum.point.value

    def deviation(self, theta: Floats) -> float:
        """The standard deviation that the random effects add to a typical row."""
        scales = theta[self.n_leading :]
        return float(np.sqrt(scales.dot(scales) / self.effects.objective.likelihood.outputs))

    def _is_sparse(self) -> bool:
        """Whether rows are few, or many levels have just one outcome."""
        rows = self.effects.objective.rows
        shares = (grouping.uniform_share(rows.labels) for grouping in self._groupings)
        return len(rows.labels) <= _FEW_ROWS or max(shares) > 0.4

    def _look_further(self, plain: Floats, best: Minimum, deviations: list[float]) -> Minimum:
        """Start again from these standard deviations, as sparse data can have several maxima.

        Those at vast variances are an approximation's own faults. So a moderate maximum is kept,
        and such a higher one is only reported.
        """
        n_scales = len(self.effects.free)
        moderate = self.deviation(best.point.theta) < LARGE_DEVIATION
        for deviation in deviations:
            try:
                point, root, _ = self._start(plain, deviation)
            except ConvergenceError:
                continue
            if best.converged and not point.value < best.point.value + 0.1:
                continue
            other = minimise(self.evaluate, point, root, n_scales, self.accuracy)
            if best.converged and not other.point.value < best.point.value - 1e-4:
                continue
            spurious = (
                moderate and best.converged and self.deviation(other.point.theta) > LARGE_DEVIATION
            )
            if other.converged and not spurious:
                best = other
            elif self.rival is None or other.point.value < self.rival.value:
                self.rival = other.point
        if self.rival is not None and self.rival.value >= best.point.value:
            self.rival = None
        return best

    def _add_points(self, point: Point, root: Floats) -> tuple[Point, Floats]:
        """Double the points until that changes neither the likelihood nor its maximum."""
        self.use_points(_FIRST_POINTS)
        point = self.evaluate(point.theta)
        while True:
            point, root, _ = descend(self.evaluate, point, root, 1, _SETTLED_DECREMENT)
            points = self.points
            if points == MOST_POINTS:
                self.settled = False
                return point, root
            self.use_points(2 * points + 1)
            finer = self.evaluate(point.theta)
            shift = np.square(root.dot(finer.gradient - point.gradient)).sum()
            if abs(finer.value - point.value) < _SETTLED and shift < _SETTLED_DECREMENT:
                self.use_points(points)
                return point, root
            point = finer
