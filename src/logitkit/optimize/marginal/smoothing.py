"""Choosing the strengths of quadratic penalties by REML, under Laplace's approximation.

The criterion is Wood's (2011): the penalised loss at its minimum, plus half of log det(H + S), less
half of log det S. Every penalty is diagonal, which keeps both determinants accurate however strong
it is. Each round minimises a working model of the criterion that needs no pass over the rows. The
model has the criterion's exact gradient, so the rounds end at the true minimum.
"""

from contextlib import suppress
from dataclasses import dataclass
from math import inf
from typing import NamedTuple, Protocol

import numpy as np

from logitkit.arrays import Floats, Mask
from logitkit.errors import ConvergenceError
from logitkit.matrices.cholesky import Cholesky
from logitkit.optimize.line_search import line_search
from logitkit.optimize.marginal.search import inverse_root
from logitkit.optimize.objective import Point

_STRAIGHT = 1e7  # a penalty so many times the information leaves its columns nothing
_UNPENALISED = 1e-6  # and one of this size holds back nothing
_UNEVEN = 12.0  # the log of a penalty's range of weights; ten even knots have about 7
_MOST_SCANNED = 2e9
_PERFECT = 0.05  # a loss below which the classes are separated, and strengths only fall further
_HARMLESS_GAIN, _NOISY_DECREMENT = 1e-3, 1e-4  # what may be left where rounding stops a search
_MOST_ROUNDS, _MOST_STEPS = 60, 200


class SmoothLoss(Protocol):
    """A convex loss in coefficients and cuts, with any random effects at their modes."""

    def evaluate(self, theta: Floats) -> Point:
        """The value and the gradient."""

    def curvature(self, point: Point) -> tuple[Floats, float]:
        """The Hessian, and half the log-determinant that the random effects add."""

    def determinant_gradient(self, point: Point, root: Floats) -> Floats:
        """The gradient of half of all the log-determinants.

        root' @ root is the inverse of the penalised Hessian in the coefficients.
        """


class Expansion(NamedTuple):
    """The loss to second order."""

    point: Point
    hessian: Floats
    half_log_determinant: float


class _Model(NamedTuple):
    """The working model at some log strengths."""

    logs: Floats
    value: float
    theta: Floats
    root: Floats
    """Of the inverse of the penalised Hessian."""


@dataclass
class Smoothing:
    """The search for the strengths. Penalty j is exp(logs[j]) * weights[j] @ theta**2 / 2."""

    loss: SmoothLoss
    weights: Floats
    n_coef: int
    """The cuts after these are maximised over, not integrated."""
    enough: float
    """The gain in the criterion that may be left."""

    def __post_init__(self) -> None:
        self._penalised = self.weights.any(0)
        self.logs = np.empty(0)
        self.determinant_gradient = np.zeros(self.weights.shape[1])

    @property
    def strengths(self) -> Floats:
        """The diagonal of S."""
        return np.asarray(np.exp(self.logs) @ self.weights)

    def start(self, theta: Floats, logs: Floats | None = None) -> None:
        """Expand the loss here. Without `logs`, penalties start about as strong as the data."""
        self.expansion = self._expand(self.loss.evaluate(theta))
        information = np.maximum(self.expansion.hessian.diagonal(), 1e-3)
        ratios = [information[row > 0] / row[row > 0] for row in self.weights]
        self._low = np.log(_UNPENALISED / self.weights.max(1))
        self._high = np.maximum(np.log([_STRAIGHT * each.max() for each in ratios]), self._low)
        first = np.array([np.log(each).mean() for each in ratios]) if logs is None else logs
        self.logs = first.clip(self._low, self._high)

    def _expand(self, point: Point) -> Expansion:
        if not np.isfinite(point.value):
            raise _failure()
        return Expansion(point, *self.loss.curvature(point))

    def _model(self, logs: Floats) -> _Model:
        (point, hessian, constant), strengths = self.expansion, np.exp(logs).dot(self.weights)
        root = Cholesky(hessian + np.diag(strengths)).usable().inverse_root()
        white = root.dot(point.gradient + strengths * point.theta)
        step = -white.dot(root)
        theta = point.theta + step
        # Written about the model's own minimum, where a strong penalty is small.
        value = point.value + (
            point.gradient + self.determinant_gradient + 0.5 * hessian.dot(step)
        ).dot(step)
        value += 0.5 * (strengths.dot(theta * theta) - np.log(strengths[self._penalised]).sum())
        return _Model(
            logs, value + constant - np.log(root.diagonal()[: self.n_coef]).sum(), theta, root
        )

    def _newton_step(self, model: _Model) -> tuple[Floats, float]:
        logs, _, theta, root = model
        parts = np.exp(logs)[:, None] * self.weights
        shares = parts[:, self._penalised] / parts.sum(0)[self._penalised]
        covariance = root[: self.n_coef].T.dot(root[: self.n_coef])
        adjoint = root.dot(self.determinant_gradient).dot(root)
        gradient = 0.5 * (
            parts.dot(theta * (theta - 2 * adjoint) + covariance.diagonal()) - shares.sum(1)
        )
        moves = (parts * theta).dot(root.T)
        hessian = 0.5 * (shares.dot(shares.T) - parts.dot(covariance * covariance).dot(parts.T))
        hessian += np.diag(gradient) - moves.dot(moves.T)
        free = ~np.where(gradient < 0, logs >= self._high, logs <= self._low)
        step = np.zeros(len(logs))
        if free.any():
            inverse = inverse_root(hessian[free][:, free], 1e-3)
            step[free] = -inverse.dot(gradient[free]).dot(inverse)
        decrement = -float(step.dot(gradient))
        # Towards a straight line the criterion levels off like exp(-log), where steps are all 1.
        step[(abs(abs(step) - 1) < 0.15) & (abs(gradient) < 0.05)] *= 5
        return step / max(abs(step).max() / 5, 1), decrement

    def _minimise_model(self, enough: float) -> tuple[_Model, _Model]:
        """The model at the current strengths, and at its minimum."""
        first = model = self._model(self.logs)
        if not len(self.logs):
            return first, model
        noise = 1e-13 * abs(first.value)
        for _ in range(_MOST_STEPS):
            step, decrement = self._newton_step(model)
            if decrement < enough and abs(step).max() < 0.5:
                break
            for _ in range(12):
                trial = self._model((model.logs + step).clip(self._low, self._high))
                if trial.value < model.value + noise:
                    break
                step /= 3
            else:
                break
            gain, model = model.value - trial.value, trial
            if gain <= noise:
                break
        return first, model

    def _penalise(self, point: Point, strengths: Floats) -> Point:
        shrinkage = strengths * point.theta
        value = point.value + 0.5 * float(shrinkage.dot(point.theta))
        return point._replace(value=value, gradient=point.gradient + shrinkage)

    def advance(self, point: Point, step: Floats, longest: float = inf) -> Point | None:
        """The loss after a line search on the penalised loss."""
        strengths, seen = self.strengths, {}

        def evaluate(theta: Floats) -> Point:
            seen[id(theta)] = found = self.loss.evaluate(theta)
            return self._penalise(found, strengths)

        start = self._penalise(point, strengths)
        after = line_search(evaluate, start, step, -float(step.dot(start.gradient)), False, longest)
        return None if after is None else seen[id(after.theta)]

    def approach(self) -> None:
        """Performance iteration: cheap, and usually close, but not sure to converge."""
        for _ in range(8):
            _, model = self._minimise_model(1e-2)
            self.logs, point = model.logs, self.expansion.point
            after = self.advance(point, model.theta - point.theta)
            if after is None:
                return
            self.expansion = self._expand(after)
            if abs(point.value - after.value) < 3:
                return

    def scan(self) -> None:
        """Try the whole range of each penalty whose columns lie on very different scales.

        Uneven knots make those, and each scale can hold a minimum of its own.
        """
        spans = [np.ptp(np.log(row[row > 0])) for row in self.weights]
        uneven = np.flatnonzero(np.greater(spans, _UNEVEN))
        if not len(uneven) or len(uneven) * len(self.determinant_gradient) ** 3 > _MOST_SCANNED:
            return
        best = first = self._model(self.logs)
        for penalty in uneven:
            for log in np.arange(self._high[penalty] - 10, self._low[penalty] + 10, -2.0):
                logs = best.logs.copy()
                logs[penalty] = log
                if (trial := self._model(logs)).value < best.value - 0.05:
                    best = trial
        if best is not first:
            self.logs = best.logs
            self.approach()

    def _fit_coefficients(self) -> float:
        """Newton's method, which keeps a Hessian while it serves. It gives the criterion."""
        strengths, point, last = self.strengths, self.expansion.point, inf
        factor, rounded = None, False
        for _ in range(_MOST_STEPS):
            factor = factor or Cholesky(self.expansion.hessian + np.diag(strengths)).usable()
            gradient = point.gradient + strengths * point.theta
            step = -factor.solve(gradient)
            decrement = -float(step.dot(gradient))
            # A far row can still move the determinant when it no longer moves the loss.
            small = decrement < 1e-2 * self.enough
            close = rounded or (
                small and abs(self.determinant_gradient.dot(step)) < 10 * self.enough
            )
            fresh = point is self.expansion.point
            if fresh and close:
                return self._model(self.logs).value
            if not fresh and (close or decrement > 0.03 * last):
                rounded = rounded or (small and decrement > last)
                self.expansion, factor, last = self._expand(point), None, inf
                continue
            after, last = self.advance(point, step), decrement
            if after is None and not decrement < _NOISY_DECREMENT:
                break
            point, rounded = after or point, after is None
        raise _failure()

    def settle(self) -> None:
        """Find the minimum, and leave `value`, `expansion`, `root` and the gradient at it.

        Where the criterion is too rough to follow, the best strengths so far are kept, and
        `settled` is false.
        """
        self._fit_coefficients()
        share = 1.0
        for count in range(_MOST_ROUNDS + 1):
            self.root = self._model(self.logs).root
            leading = self.root[: self.n_coef, : self.n_coef]
            self.determinant_gradient = self.loss.determinant_gradient(
                self.expansion.point, leading
            )
            here, best = self._minimise_model(self.enough / 10)
            self.value, gain = here.value, here.value - best.value
            self.settled = gain < _HARMLESS_GAIN
            if gain < self.enough or count == _MOST_ROUNDS or self.expansion.point.loss < _PERFECT:
                return
            share = self._towards(here, best, min(2 * share, 1.0))
            if not share:  # the loss is taken back to the best point, whose state it must hold
                self.loss.determinant_gradient(self.expansion.point, leading)
                return

    def _towards(self, here: _Model, best: _Model, share: float) -> float:
        """Go part of the way to the model's minimum. It gives that share, or 0 if none gains."""
        expansion, step, gain = self.expansion, best.logs - here.logs, here.value - best.value
        while share * abs(step).max() > 1e-5:
            self.logs = here.logs + share * step
            with suppress(ConvergenceError):
                if self._fit_coefficients() < here.value - 0.2 * share * gain + 0.1 * self.enough:
                    return share
            self.logs, self.expansion, share = here.logs, expansion, share / 3
        return 0.0

    def unrestrained(self) -> Mask:
        """For each penalty, whether it has fallen to nothing, as separation makes it."""
        return np.asarray(self.logs <= self._low + 1)

    def constrain(self, inequalities: Floats) -> Floats:
        """Refit so that inequalities @ theta >= 0, under the same strengths.

        It gives the inequalities that bind. Each step solves a quadratic programme by its dual.
        """
        from scipy.optimize import nnls

        for count in range(_MOST_STEPS):
            point = self.expansion.point
            _, _, free, root = self._model(self.logs)
            normals = root @ inequalities.T
            sizes = np.linalg.norm(normals, axis=0)
            white = np.linalg.solve(root.T, free)
            multipliers = nnls(normals / sizes, -white, maxiter=50 * len(sizes))[0]
            step = free + (normals / sizes) @ multipliers @ root - point.theta
            close = np.square(np.linalg.solve(root.T, step)).sum() < 1e-10
            if count:
                after = self.advance(point, step, 1.0)
            else:  # the start does not meet the inequalities, so it cannot be compared
                after = self.loss.evaluate(point.theta + step)
            if after is not None:
                self.expansion = self._expand(after)
            if close or after is None:
                self.root = self._model(self.logs).root
                return np.asarray(inequalities[multipliers > 0])
        raise _failure()


def _failure() -> ConvergenceError:
    return ConvergenceError(
        "The smooth terms did not converge. Look for extreme values in the columns, weights and "
        "offset, or give the terms a smaller k."
    )
