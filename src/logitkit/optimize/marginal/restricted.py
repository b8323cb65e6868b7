"""REML for random effects beside smooth terms."""

from collections.abc import Sequence

import numpy as np

from logitkit.arrays import Floats
from logitkit.errors import ConvergenceError
from logitkit.optimize.marginal.criterion import Criterion
from logitkit.optimize.marginal.effects import RandomEffects
from logitkit.optimize.marginal.grouping import GroupingFactor
from logitkit.optimize.marginal.integral import NoMode
from logitkit.optimize.marginal.laplace import Laplace
from logitkit.optimize.marginal.search import (
    Accuracy,
    Minimum,
    first_root,
    impossible,
    minimise,
    onto_boundary,
)
from logitkit.optimize.marginal.smoothing import Smoothing
from logitkit.optimize.objective import Objective, Point, add_pairs


class RestrictedLikelihood(Criterion):
    """REML in the roots' entries, with the coefficients integrated out and the strengths chosen."""

    accuracy = Accuracy(1e-6, 2e-2)
    n_leading = 0

    def __init__(
        self, objective: Objective, groupings: Sequence[GroupingFactor], weights: Floats
    ) -> None:
        self.effects = RandomEffects(objective, groupings, Laplace)
        self.loss = _JointLoss(self.effects)
        self.smoothing = Smoothing(self.loss, weights, objective.n_coef, 1e-8)

    def at_entries(self, leading: Floats, entries: Floats) -> tuple[float, Floats, Floats]:
        smoothing, loss = self.smoothing, self.loss
        theta, logs = smoothing.expansion.point.theta, smoothing.logs
        loss.use_entries(entries)
        try:
            smoothing.start(theta, logs)
            smoothing.settle()
        except ConvergenceError:
            smoothing.logs = logs
            raise NoMode from None
        # The coefficients follow the entries, and the log-determinants feel that.
        point = smoothing.expansion.point
        remaining = point.gradient + smoothing.strengths * point.theta
        adjoint = smoothing.root.dot(smoothing.determinant_gradient + remaining).dot(smoothing.root)
        follow = self.effects.total(lambda part: part.root_slopes(adjoint))
        return smoothing.value, leading, self.effects.in_given_order(loss.in_entries - follow)

    def cost(self) -> float:
        return self.effects.cost() * (20 + 3 * self.effects.objective.size)

    def leading_hessian(self) -> Floats:
        return np.empty((0, 0))

    def maximise(self, theta: Floats) -> None:
        """Start from these coefficients."""
        scales = self.effects.diagonal(0.7)
        self.loss.use_entries(self.effects.entries(scales))
        self.smoothing.start(theta)
        self.smoothing.approach()
        self.smoothing.scan()
        if not np.isfinite((point := self.evaluate(scales)).value):
            self.minimum = Minimum(point, np.eye(len(scales)), False)
            return
        root = first_root(self.evaluate, point, self.leading_hessian(), self.accuracy)
        point, root, converged = minimise(self.evaluate, point, root, len(scales), self.accuracy)
        point = onto_boundary(self.evaluate, point, len(scales), self.accuracy)
        self.minimum = Minimum(point, root, converged)


class _JointLoss:
    """The loss with the random effects' prior, at their modes."""

    def __init__(self, effects: RandomEffects[Laplace]) -> None:
        self._effects = effects
        self._last: Floats | None = None

    def use_entries(self, entries: Floats) -> None:
        self._entries, self._last = entries, None

    def evaluate(self, theta: Floats) -> Point:
        effects, objective = self._effects, self._effects.objective
        parameters, self._last = effects.parameters(theta, self._entries), theta
        try:
            value, gradient = effects.total(
                lambda part: (part.find_modes(parameters), part.joint_gradient()), add_pairs
            )
        except NoMode:
            return impossible(theta)
        if objective.ridge is not None:
            shrinkage = objective.ridge_gradient(theta)
            value, gradient = value + 0.5 * float(shrinkage.dot(theta)), gradient + shrinkage
        loss = sum(float(part.terms.losses.sum()) for part in effects.parts)
        return Point(theta, value, gradient, loss, {})

    def _return_to(self, point: Point) -> None:
        if point.theta is not self._last:
            self.evaluate(point.theta)

    def curvature(self, point: Point) -> tuple[Floats, float]:
        self._return_to(point)
        half = sum(part.half_log_determinant for part in self._effects.parts)
        return self._effects.profiled_hessian(), half

    def determinant_gradient(self, point: Point, root: Floats) -> Floats:
        self._return_to(point)
        gradient = self._effects.total(lambda part: part.restricted_gradient(root))
        size, objective = len(point.theta), self._effects.objective
        self.in_entries = gradient[size:]
        if objective.ridge is not None:
            gradient[:size] += objective.ridge_gradient(point.theta)
        return np.asarray(gradient[:size] - point.gradient)
