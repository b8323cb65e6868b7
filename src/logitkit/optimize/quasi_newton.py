"""Minimising any smooth objective while some linear forms of theta stay where they are."""

from math import inf

import numpy as np

from logitkit.arrays import Floats
from logitkit.errors import ConvergenceError
from logitkit.matrices.cholesky import Cholesky
from logitkit.optimize.line_search import line_search
from logitkit.optimize.objective import Differentiable, Point

MOST_STEPS = 2000


class QuasiNewton:
    """Quasi-Newton steps from a Hessian, which is measured anew only when they falter.

    `held` has one column per form. `inverse` is the inverse Hessian near `point`, if it is known.
    """

    def __init__(
        self,
        objective: Differentiable,
        point: Point,
        held: Floats | None = None,
        inverse: Floats | None = None,
    ) -> None:
        self._objective, self.point, self._held = objective, point, held
        self._age, self._previous, self.values = 1, inf, [point.value]
        if inverse is None:
            self.refresh()
        else:
            self._use(inverse)

    def refresh(self) -> None:
        """Measure the curvature here."""
        self._age = 0
        self._use(Cholesky(self._objective.hessian(self.point, np.float64)).usable().inverse())

    def _use(self, inverse: Floats) -> None:
        self.inverse, gradient = inverse, self.point.gradient
        self.step: Floats = -inverse.dot(gradient)
        if (held := self._held) is not None:
            reach = inverse.dot(held)
            overlap = held.T.dot(reach)
            self.tangent: Floats = (
                reach / overlap if len(overlap) == 1 else np.linalg.solve(overlap, reach.T).T
            )
            """How theta best follows a change in each form."""
            self.step -= self.tangent.dot(self.step.dot(held))
        self.decrement = -float(gradient.dot(self.step))

    def move(self, point: Point) -> None:
        """Go to a point, and learn from how the gradient turned on the way."""
        s, y = point.theta - self.point.theta, point.gradient - self.point.gradient
        inverse, sy, self.point = self.inverse, float(s.dot(y)), point
        if sy > 0:
            foreseen = inverse.dot(y)
            half = ((0.5 + 0.5 * foreseen.dot(y) / sy) * s - foreseen) / sy
            change = np.multiply.outer(half, s)
            inverse = inverse + change + change.T
        self._age += 1
        self.values.append(point.value)
        self._use(inverse)

    def advance(self) -> bool:
        """Take one step. False if not even fresh curvature finds a better point."""
        faltering = self.decrement > max(0.1 * self._previous, 0.1)
        if self._age and (faltering or self._age > 3 * len(self.step) + 20):
            self.refresh()
        self._previous = self.decrement
        after = line_search(self._objective.evaluate, self.point, self.step, self.decrement, False)
        if after is not None:
            self.move(after)
        elif self._age:
            self.refresh()
        else:
            return False
        return True

    def settle(self, tolerance: float, bearable: float = 1e-6) -> Point:
        """Step until the decrement is within the tolerance, or rounding stops it from shrinking.

        Rounding may leave a `bearable` one; the default is 0.001 standard errors.
        """
        least, idle = inf, 0
        for _ in range(MOST_STEPS):
            least, idle = (self.decrement, 0) if self.decrement < least else (least, idle + 1)
            small = self.decrement < 1e-9 * max(1.0, 1e-3 * abs(self.point.value))
            if self.decrement <= tolerance or (small and idle > 5):
                return self.point
            if (idle > 50 and self.decrement < bearable) or not self.advance():
                if small or self.decrement < bearable:
                    return self.point
                break
        raise ConvergenceError(
            "The fit did not converge. Look for extreme values in the columns, weights and offset."
        )
