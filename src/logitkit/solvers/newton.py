"""Newton's method, with quasi-Newton corrections while a Hessian is being reused."""

from collections.abc import Callable
from enum import Enum
from typing import NamedTuple

from logitkit.arrays import Floats
from logitkit.solvers.curvature import Curvature
from logitkit.solvers.line_search import line_search
from logitkit.solvers.objective import Objective, Point

_MEMORY = 20
_SETTLED = 1e-9  # a decrement below this share of the value no longer moves the fit


class Stop(Enum):
    """Why iteration ended."""

    CONVERGED = "it converged"
    SEPARATED = "no finite optimum exists"
    OUT_OF_STEPS = "it ran out of iterations"
    STALLED = "rounding errors stopped its progress"


class Run(NamedTuple):
    """Where iteration ended. `theta` may be one small, safe step beyond `point`."""

    theta: Floats
    point: Point
    stop: Stop


class _Secants:
    """What recent steps have shown about the curvature (L-BFGS)."""

    def __init__(self, curvature: Curvature) -> None:
        self._curvature = curvature
        self.pairs: list[tuple[Floats, Floats, float]] = []

    def learn(self, before: Point, after: Point) -> None:
        move, turn = after.theta - before.theta, after.gradient - before.gradient
        if (bend := float(move.dot(turn))) > 0:
            self.pairs = [*self.pairs[1 - _MEMORY :], (move, turn, bend)]

    def step(self, point: Point) -> tuple[Floats, float]:
        """The step and its Newton decrement: twice the gain that it promises, whatever the units."""
        step, shares = -point.gradient, []
        for move, turn, bend in reversed(self.pairs):
            shares.append(move.dot(step) / bend)
            step -= shares[-1] * turn
        step = self._curvature.solve(step)
        for move, turn, bend in self.pairs:
            step += (shares.pop() - turn.dot(step) / bend) * move
        return step, -float(step.dot(point.gradient))


def minimise(
    objective: Objective,
    point: Point,
    curvature: Curvature,
    accuracy: float,
    max_iter: int,
    values: list[float],
    diverges: Callable[[Point], bool] | None = None,
    rough: bool = False,
) -> Run:
    """Iterate until the value is within a relative `accuracy` of the minimum.

    Each step's value is appended to `values`. `diverges` proves that no minimum exists. A `rough`
    run, for a starting point, trusts the decrement without proof.
    """
    secants, first_value = _Secants(curvature), point.value
    curvature.refresh(point)
    step, decrement = secants.step(point)
    measured, last_decrement = point, float("inf")

    def refresh(better: bool) -> tuple[Floats, float]:
        nonlocal measured
        measured, secants.pairs = point, []
        curvature.refresh(point, better)
        return secants.step(point)

    while True:
        allowed, exact = accuracy * point.value, curvature.exact and measured is point
        if rough and decrement <= 2 * allowed:
            return Run(point.theta + step, point, Stop.CONVERGED)
        settled = decrement <= _SETTLED * point.value
        if settled and decrement > 0.25 * last_decrement:
            allowed = max(allowed, decrement * curvature.slack * exact)  # rounding sets the floor
        vanishing = diverges is not None and point.value <= _SETTLED * first_value
        if decrement * curvature.slack <= 2 * allowed or (exact and settled) or vanishing:
            gap, local = curvature.verdict(point)
            if local and gap <= allowed:
                # A step that only a rough Hessian vouches for must follow one that went well.
                safe = exact or decrement < 0.1 * last_decrement
                return Run(point.theta + step if safe else point.theta, point, Stop.CONVERGED)
            if not exact and not (local and gap <= 30 * allowed):
                step, decrement = refresh(better=measured is point and (settled or not local))
                if curvature.exact or decrement * curvature.slack <= 2 * allowed:
                    continue
            elif not local and (settled or vanishing) and diverges and diverges(point):
                return Run(point.theta, point, Stop.SEPARATED)
        if len(values) >= max_iter:
            return Run(point.theta, point, Stop.OUT_OF_STEPS)

        after = line_search(objective.evaluate, point, step, decrement, bold=measured is point)
        if after is None:
            if exact:
                return Run(point.theta, point, Stop.STALLED)
            step, decrement = refresh(better=measured is point)
            continue
        before, point, last_decrement = point, after, decrement
        values.append(point.value)
        if curvature.exact and curvature.worth_refreshing(1e-300, 1.0):
            step, decrement = refresh(better=False)
            continue
        secants.learn(before, point)
        step, decrement = secants.step(point)
        remaining = decrement * curvature.slack / (2 * accuracy * point.value + 1e-300)
        if curvature.worth_refreshing(decrement / (last_decrement + 1e-300), remaining):
            # If the fit has hardly moved since the last Hessian, that sample is at fault.
            unmoved = measured.value - point.value < 2e-4 * point.value
            step, decrement = refresh(better=unmoved and curvature.slack > 1)
