"""Newton's method, with quasi-Newton corrections while a Hessian is being reused."""

from collections.abc import Callable
from math import inf
from typing import NamedTuple

from logitkit.arrays import Floats
from logitkit.optimize.line_search import line_search
from logitkit.optimize.newton.curvature import Curvature
from logitkit.optimize.objective import Objective, Point
from logitkit.optimize.problem import Stop

_MEMORY = 20
_SETTLED = 1e-9  # a decrement below this share of the value no longer moves the fit
_LEAP = 10.0


class Run(NamedTuple):
    """Where iteration ended. `theta` may be one small, safe step beyond `point`."""

    theta: Floats
    point: Point
    stop: Stop


Examiner = Callable[[Point, float], Stop | None]
"""Judges a point where the value has settled but steps stay long. It is also given the
decrement, or infinity while that is still shrinking quickly."""


class Newton:
    """Newton's method, with L-BFGS corrections while a Hessian is reused.

    Iterates until the value is provably within a relative `accuracy` of the minimum.

    Without an examiner the run is a rough one, for a starting point, and needs no proof.
    """

    def __init__(
        self,
        objective: Objective,
        curvature: Curvature,
        accuracy: float,
        examine: Examiner | None = None,
    ) -> None:
        self._objective, self._curvature = objective, curvature
        self._accuracy, self._examine = accuracy, examine
        self._secants: list[tuple[Floats, Floats, float]] = []

    def run(self, point: Point, max_iter: int, values: list[float], stretch: bool = False) -> Run:
        """Each step's value is appended to `values`, which may hold earlier steps.

        From a binary null model the first step is a least-squares fit. `stretch` lengthens it by
        about 1 / (1 - R^2), to the discriminant's, which saves an iteration.
        """
        curvature, evaluate, first_value = self._curvature, self._objective.evaluate, point.value
        step, decrement = self._remeasure(point)
        if stretch and decrement > 0.02 * point.value:
            factor = 1 / (1 - 0.6 * min(decrement / point.value, 1.0))
            step, decrement = factor * step, factor * decrement
        previous, leapt = inf, False
        while True:
            fresh = self._measured is point
            exact = fresh and curvature.exact
            allowed = self._accuracy * point.value
            if self._examine is None and decrement <= 2 * allowed:
                return Run(point.theta + step, point, Stop.CONVERGED)
            # Under complete separation the value itself vanishes, and no share of it is small.
            vanished = point.value <= _SETTLED * first_value
            settled = decrement <= _SETTLED * point.value or vanished
            stuck = settled and decrement > 0.25 * previous
            drifting = False
            close = decrement * curvature.slack <= 2 * allowed
            if self._examine and (close or stuck or vanished or (exact and settled)):
                gap, local = curvature.verdict(point)
                if local and (
                    gap <= allowed or (exact and stuck and gap <= _SETTLED * point.value)
                ):
                    # Only Newton's own step is sure to be a gain on rows that no pass will check.
                    return Run(point.theta + step if exact else point.theta, point, Stop.CONVERGED)
                if not exact and (stuck or not local or gap > 30 * allowed):
                    step, decrement = self._remeasure(point, better=fresh)
                    continue
                drifting = exact and settled and not local
                if drifting and (
                    stop := self._examine(
                        point, decrement if stuck or decrement <= allowed else inf
                    )
                ):
                    return Run(point.theta, point, stop)
            if len(values) >= max_iter:
                return Run(point.theta, point, Stop.OUT_OF_STEPS)

            # A far row fades by one unit of log-odds a step, too quietly for a line search to see.
            leapt = drifting and not leapt and decrement < 1e-18 * point.value
            if leapt:
                step, decrement = _LEAP * step, _LEAP * decrement
            after = line_search(evaluate, point, step, decrement, bold=fresh and curvature.bold)
            if after is None and exact:
                flat = drifting and decrement <= _SETTLED * point.value
                return Run(point.theta, point, Stop.CONVERGED if flat else Stop.STALLED)
            if after is None:
                step, decrement = self._remeasure(point, better=fresh)
                continue
            values.append(after.value)
            previous, (step, decrement) = decrement, self._next_step(point, after, decrement)
            point = after

    def _next_step(self, before: Point, point: Point, previous: float) -> tuple[Floats, float]:
        curvature = self._curvature
        if curvature.every_step:
            return self._remeasure(point)
        # L-BFGS keeps a pair only if s'y > 0.
        s, y = point.theta - before.theta, point.gradient - before.gradient
        if (sy := float(s.dot(y))) > 0:
            self._secants = [*self._secants[1 - _MEMORY :], (s, y, sy)]
        step, decrement = self._step(point)
        remaining = decrement * curvature.slack / (2 * self._accuracy * point.value + 1e-300)
        if not curvature.worth_refreshing(decrement / (previous + 1e-300), remaining):
            return step, decrement
        # If the fit has hardly moved since the last Hessian, its sample is at fault.
        unmoved = self._measured.value - point.value < 2e-4 * point.value
        return self._remeasure(point, better=unmoved and curvature.slack > 1)

    def _remeasure(self, point: Point, better: bool = False) -> tuple[Floats, float]:
        self._measured, self._secants = point, []
        self._curvature.refresh(point, better)
        return self._step(point)

    def _step(self, point: Point) -> tuple[Floats, float]:
        """The L-BFGS step, and its decrement: twice the gain it promises, whatever the units."""
        step, shares = -point.gradient, []
        for s, y, sy in reversed(self._secants):
            shares.append(s.dot(step) / sy)
            step -= shares[-1] * y
        step = self._curvature.solve(step)
        for s, y, sy in self._secants:
            step += (shares.pop() - y.dot(step) / sy) * s
        return step, -float(step.dot(point.gradient))
