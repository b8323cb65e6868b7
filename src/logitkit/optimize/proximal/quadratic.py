"""The inner problem of a proximal Newton step: a quadratic plus a lasso, inside a box.

Coordinate descent finds the signs. Where it is slow, a Newton step on those signs accelerates it.
"""

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.kernels import compiled
from logitkit.optimize.proximal.hessians import Face, Hessian
from logitkit.penalties.l1_box import L1Box

_MOST_ROUNDS = 200
_MOST_FACES = 30
_ROUNDING = 4 * np.finfo(float).eps
_LENGTHS = 1.0, 0.4, 0.1, 0.02, 0.003

Siblings = tuple[Integers, Floats]
"""(classes, columns) of places whose common shift changes no loss, and the columns' ridge."""


class Quadratic:
    """The search for the model's minimum: `x`, and the smooth part's `gradient` there."""

    def __init__(
        self, x: Floats, gradient: Floats, box: L1Box, hessian: Hessian, siblings: Siblings | None
    ) -> None:
        self._start, self._first_gradient = x, gradient
        self.x, self.gradient = x.copy(), gradient.copy()
        self.box, self.hessian, self._siblings = box, hessian, siblings
        self.slope = box.steepest(x, gradient)
        """The subgradient nearest to zero."""
        self._damping = 0.0

    def gain(self) -> float:
        """By how much the model has fallen."""
        smooth = 0.5 * (self._first_gradient + self.gradient).dot(self.x - self._start)
        return -float(smooth) - self.box.change(self._start, self.x)

    def correct(self, gradient: Floats, extra: Floats) -> None:
        """Take on a more accurate gradient, which is that at x + extra."""
        self.gradient = gradient.copy()
        self.slope = self.box.steepest(self.x, gradient + self.box.bend(self.x, extra))

    def solve(self, tolerance: Floats, thorough: bool = False) -> bool:
        """Bring each coordinate's slope within its tolerance. False if that was not achieved.

        If `thorough`, a Newton step is always taken: sweeps are blind to nearly flat directions.
        """
        roots = self.hessian.roots  # x itself is rounded, and its gradient with it
        tolerance = np.maximum(tolerance, (_ROUNDING * abs(self.x * roots).max()) * roots)
        for _ in range(_MOST_ROUNDS):
            if self.hessian.sweeps:
                self._sweep(tolerance)
            if not thorough and self._within(tolerance):
                return True
            if self.hessian.work >= self.hessian.most_work:
                return False
            self._recentre()
            # Meeting a corner leaves a smaller face, which is worth solving at once.
            for _ in range(_MOST_FACES if self.hessian.sweeps else 1):
                if self._accelerate(tolerance) or self.hessian.work >= self.hessian.most_work:
                    break
            if self._within(tolerance):
                return True
        return False

    def polish(self, tolerance: Floats, extra: Floats) -> Floats:
        """Extend a step beyond x that is too small to add to it, and that changes no sign."""
        x, box, free = self.x, self.box, self.box.loose(self.x)
        if not free.any():
            return extra
        face = Face(x, box, free, self.slope * free, box.limits(x, self.slope))
        longer = extra + self.hessian.solve(face, 0.0, 0.5 * tolerance)[0]
        straight = box.norms(box.lasso * longer) <= 1e-6 * box.norms(box.lasso * x)
        inside = np.array_equal(box.stopped(x, x + longer, face.limits), x + longer)
        return np.asarray(longer if inside and (straight.all() or not box.curved) else extra)

    def _within(self, tolerance: Floats) -> bool:
        self.slope = self.box.steepest(self.x, self.gradient)
        return not np.count_nonzero(abs(self.slope) > tolerance)

    def _sweep(self, tolerance: Floats) -> None:
        x, box = self.x, self.box

        def descend(slopes: object, diagonal: Floats, chosen: Integers, most: int) -> int:
            constants = diagonal, box.table, 0.7 * tolerance, np.empty((2, len(x)))
            return int(compiled.descend(slopes, *box.blocks(chosen), x, *constants, most))

        self.hessian.sweep(x, self.gradient, descend)

    def _accelerate(self, tolerance: Floats) -> bool:
        """Take a Newton step on the present signs, stopping at corners. True if it met none."""
        x, box = self.x, self.box
        slope, free = box.steepest(x, self.gradient), box.loose(x)
        if not self.hessian.sweeps:
            free |= slope != 0
        if not free.any():
            return True
        face = Face(x, box, free, slope * free, box.limits(x, slope))
        step, turn = self.hessian.solve(face, self._damping, 0.8 * tolerance)
        gain, self.x, change, whole = self._search(face, step, turn)
        self.gradient += change
        # Along nearly flat directions a step overshoots many corners, and stopping spoils it.
        # Damping shortens just those directions, as in Levenberg's method.
        promise = -0.5 * float(face.slope.dot(step))
        if not whole and gain < self.hessian.spoilt * promise:
            self._damping = min(max(4 * self._damping, self.hessian.first_damping), 1.0)
        elif whole or gain > 0.6 * promise:
            self._damping = self._damping / 4 if self._damping > 1e-7 else 0.0
        return whole

    def _search(self, face: Face, step: Floats, turn: Floats) -> tuple[float, Floats, Floats, bool]:
        """The gain, the point, the gradient's change, and whether the whole step was taken."""
        x, box, _, _, limits = face

        def tried(point: Floats, change: Floats) -> tuple[float, Floats, Floats, bool]:
            rise = (point - x).dot(self.gradient + 0.5 * change) + box.change(x, point)
            return -float(rise), point, change, point is reached

        reached = x + step
        target = np.minimum(np.maximum(reached, limits[0]), limits[1])
        best, first = (0.0, x, 0.0 * turn, False), 1.0
        if np.count_nonzero(blocked := target != reached):
            # Stopping at the first corner is a sure gain, and clipping at all of them often more.
            shares = (target - x)[blocked] / step[blocked]
            first, nearest = float(shares.min()), np.flatnonzero(blocked)[shares.argmin()]
            point = np.clip(x + first * step, *limits)
            point[nearest] = target[nearest]
            best = max(best, tried(point, first * turn), key=lambda trial: trial[0])
        elif not box.curved:
            return tried(reached, turn)
        for length in _LENGTHS:
            if length <= first and best[0] > 0:
                break
            along = reached if length == 1 else x + length * step
            point = box.stopped(x, along, limits)
            if np.array_equal(point, along):
                trial = tried(along, length * turn)
            else:
                trial = tried(point, self.hessian.product(point - x))
            if trial[0] > best[0]:
                return trial
        return best

    def _recentre(self) -> None:
        """Shift siblings together to where their penalty is least, which no face can do."""
        if self._siblings is None:
            return
        places, ridge = self._siblings
        count = len(places)
        # A lasso alone moves no column that has a zero for the middle of its values.
        used = np.count_nonzero(self.x[places], axis=0) > count / 2 * (ridge == 0)
        places, ridge = places[:, used], ridge[used]
        values, lasso = self.x[places], self.box.lasso[places[0]]
        # The minimum of a parabola plus distances is a median.
        tilts = np.arange(-count, count + 1, 2)[:, None] / count * lasso / np.maximum(ridge, 1e-300)
        middle = np.sort(values, axis=0)[count // 2] * values.all(0)  # of ties, one with a zero
        tilts += np.where(ridge > 0, values.mean(0), middle)
        shift = np.sort(np.vstack([values, tilts]), axis=0)[count]
        self.x[places] = values - shift
        self.gradient[places] -= ridge * shift
