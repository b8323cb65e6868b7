"""The inner problem of a proximal Newton step: a quadratic plus an L1 term, inside a box.

Once each coordinate's sign is fixed, the problem is a plain quadratic. So the search alternates
between choosing signs, by coordinate descent, and solving on them: by Cholesky where the Hessian
is at hand, and by conjugate gradients where only its products are.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers, Mask
from logitkit.matrices.cholesky import Cholesky
from logitkit.penalties.l1_box import L1Box

_MOST_ROUNDS = 200
_MOST_FACES = 30
_SPOILT = 0.01  # the share of a step's gain that corners leave on a singular face
_MOST_SPOILT = 4
_ROUNDING = 1e-22  # a residual below this share of the value is noise, which flat faces amplify
_MOST_HIDDEN = 1e4
_LINEAR_SHARE = 0.03  # of a sure bound, which is seldom within a hundred times of the truth

Product = Callable[[Floats], Floats]
Sweeper = Callable[[Floats, Integers, list[Floats]], Floats]


class _Face(NamedTuple):
    """The slope, the coordinates that may move, and how far they may before a corner."""

    slope: Floats
    free: Mask
    low: Floats
    high: Floats


class Quadratic:
    """The search's state: a point, the smooth part's gradient there, and the gain so far."""

    def __init__(
        self, x: Floats, gradient: Floats, box: L1Box, diagonal: Floats, allowed: float
    ) -> None:
        self.x, self._gradient, self._box = x.copy(), gradient.copy(), box
        self._diagonal = np.maximum(diagonal, 1e-150)
        self._allowed, self.gain, self.left = allowed, 0.0, np.inf
        """`left` estimates the gain still to be had."""
        self.precondition: Callable[[Floats, Mask], Floats] = self._by_diagonal
        """About the inverse of the free coordinates' Hessian, times their residual."""
        self.siblings: tuple[Integers, Floats] | None = None
        """(classes, columns) of places whose common shift changes no loss, and their ridge."""
        self._flatness, self.hidden = 0.0, 10.0
        """How much more gain a residual may hide than its diagonal measure shows."""

    def violation(self) -> float:
        """The largest subgradient, as a share of its lasso weight. Units do not affect it."""
        slope, lasso = self._box.steepest(self.x, self._gradient), self._box.lasso
        return float((abs(slope[lasso > 0]) / lasso[lasso > 0]).max(initial=0.0))

    def _by_diagonal(self, residual: Floats, free: Mask) -> Floats:
        return np.asarray(residual * free / self._diagonal)

    def _face(self, entering: bool) -> _Face:
        x, (lasso, lower, upper) = self.x, self._box
        slope, free = self._box.steepest(x, self._gradient), self._box.loose(x)
        if entering:
            free |= slope != 0
        side = np.where(x != 0, x, -slope) * lasso
        low = np.where(side > 0, np.maximum(lower, 0), lower)
        high = np.where(side < 0, np.minimum(upper, 0), upper)
        return _Face(slope * free, free, low, high)

    def _advance(
        self,
        face: _Face,
        step: Floats,
        turn: Floats,
        product: Product,
    ) -> bool:
        """Go along `step`, whose product is `turn`, stopping at corners. True if none was met."""
        slope, _, low, high = face
        x, reached = self.x, self.x + step
        target = np.minimum(np.maximum(reached, low), high)
        if not np.count_nonzero(blocked := target != reached):
            self._move(target, turn, -float(step.dot(slope + 0.5 * turn)))
            return True
        # Stopping at the first corner is a sure gain, and clipping at all of them often more.
        shares = (target - x)[blocked] / step[blocked]
        first, nearest = float(shares.min()), np.flatnonzero(blocked)[shares.argmin()]
        point = np.clip(x + first * step, low, high)
        point[nearest] = target[nearest]
        best = point, first * turn, -first * float(step.dot(slope + 0.5 * first * turn))
        for length in 1.0, 0.4, 0.1, 0.02, 0.003:
            if length <= first:
                break
            point = np.minimum(np.maximum(x + length * step, low), high)
            change = product(point - x)
            gain = -float((point - x).dot(slope + 0.5 * change))
            if gain > best[2]:
                best = point, change, gain
                break
        self._move(*best)
        return False

    def _move(self, point: Floats, turn: Floats, gain: float) -> None:
        self.x = point
        self._gradient += turn
        self.gain += gain

    def _recentre(self) -> None:
        """Shift siblings together to where their penalty is least, which no face can do."""
        if self.siblings is None:
            return
        places, ridge = self.siblings
        count = len(places)
        # A lasso alone moves no column that has a zero for the middle of its values.
        used = np.count_nonzero(self.x[places], axis=0) > count / 2 * (ridge == 0)
        places, ridge = places[:, used], ridge[used]
        values, lasso = self.x[places], self._box.lasso[places[0]]
        # The minimum of a parabola plus distances is a median.
        tilts = np.arange(-count, count + 1, 2)[:, None] / count * lasso / np.maximum(ridge, 1e-300)
        middle = np.sort(values, axis=0)[count // 2] * values.all(0)  # of ties, one with a zero
        tilts += np.where(ridge > 0, values.mean(0), middle)
        shift = np.sort(np.vstack([values, tilts]), axis=0)[count]
        shifted = values - shift
        saved = lasso * (abs(values) - abs(shifted)) + 0.5 * ridge * shift * (values + shifted)
        self.gain += float(saved.sum())
        self.x[places] = shifted
        self._gradient[places] -= ridge * shift

    def _factored_step(self, hessian: Floats, damping: float) -> tuple[bool, float]:
        """Solve on the face. Returns whether no corner was met, and what share of its gain came."""
        face, before = self._face(entering=False), self.gain
        slope, free = face.slope, np.flatnonzero(face.free)
        step = np.zeros(len(slope))
        if len(free):
            free_block = hessian.take(free, 0).take(free, 1)
            np.einsum("ii->i", free_block)[:] += damping * self._diagonal[free]
            step[free] = Cholesky(free_block).usable().solve(-slope[free])
        inside = self._advance(face, step, hessian.dot(step), hessian.dot)
        return inside, (self.gain - before) / max(-0.5 * float(slope.dot(step)), 1e-300)

    def _shed(self, hessian: Floats) -> None:
        """On a singular face an exact step meets corners one by one, and a damped one by dozens."""
        damping = 1e-3
        for _ in range(_MOST_FACES):
            damping *= 4 if self._factored_step(hessian, damping)[1] < 0.25 else 0.25
            if damping < 1e-8:
                return

    def _walk(self, hessian: Floats) -> bool:
        """Meeting a corner leaves a smaller face, worth solving at once. True once none is met."""
        spoilt = 0
        for _ in range(_MOST_FACES):
            inside, share = self._factored_step(hessian, 1e-13)
            if inside:
                return True
            if share < _SPOILT and (spoilt := spoilt + 1) == _MOST_SPOILT:
                self._shed(hessian)
        return False

    def solve_with_hessian(self, hessian: Floats) -> None:
        """To working precision."""
        for _ in range(_MOST_ROUNDS):
            before = self.gain
            self._sweep(hessian)
            self._recentre()
            inside = self._walk(hessian)
            slope = self._box.steepest(self.x, self._gradient)
            optimal = inside and not slope[~self._box.loose(self.x)].any()
            self.left = 0.0 if optimal else self.gain - before
            if self.left <= max(1e-3 * self._allowed, 1e-3 * self.gain):
                return

    def _sweep(self, hessian: Floats) -> None:
        """Coordinate descent, over the coordinates that are not content where they are."""
        x, gradient = self.x, self._gradient
        restless = np.flatnonzero(self._box.steepest(x, gradient))
        constants = (part[restless].tolist() for part in (self._diagonal, *self._box, x))
        for j, curvature, lasso, lower, upper, old in zip(
            restless.tolist(), *constants, strict=True
        ):
            slope = gradient.item(j)
            shifted = old * curvature - slope
            new = (
                shifted - lasso if shifted > lasso else shifted + lasso if shifted < -lasso else 0.0
            ) / curvature
            new = lower if new < lower else upper if new > upper else new
            if change := new - old:
                x[j] = new
                gradient += change * hessian[j]
                self.gain -= change * (slope + 0.5 * curvature * change) + lasso * (
                    abs(new) - abs(old)
                )

    def solve_with_products(
        self, product: Product, value: float, most: int, sweeps: Sweeper | None = None
    ) -> int:
        """As accurately as the outer step deserves. Returns about how many products were spent.

        Without `sweeps`, conjugate gradients also choose the signs. That is quickest where columns
        are nearly independent, and hopeless where they are not.
        """
        spent, first_size, damping = 0, None, 0.0
        while True:
            self._recentre()
            slope = self._box.steepest(self.x, self._gradient)
            size = float(
                slope.dot(self.precondition(slope, (slope != 0) | self._box.loose(self.x)))
            )
            first_size = size if first_size is None else first_size
            if sweeps is not None and size:
                # Along a flat direction the gain is linear: the slope times the way to a corner.
                distance = abs(self.x) * (self._box.lasso > 0)
                self._flatness = _LINEAR_SHARE * float(abs(slope).dot(distance)) / size
            self.left = max(self.hidden, self._flatness) * size * (size > _ROUNDING * value)
            if not size > self._enough(first_size, value, self.gain) or spent >= most:
                return spent
            if sweeps is not None:
                chosen = np.flatnonzero((slope != 0) | self._box.loose(self.x))
                point = sweeps(self.x, chosen, [self._gradient, self._diagonal, *self._box])
                step, lasso = point - self.x, self._box.lasso
                turn = product(step)
                rise = step.dot(self._gradient + 0.5 * turn) + lasso.dot(abs(point) - abs(self.x))
                self._move(point, turn, -float(rise))
                spent += 8
                self._recentre()
            face, before = self._face(entering=sweeps is None), self.gain
            enough = partial(self._enough, first_size, value)
            step, turn, promise, count = self._conjugate_step(
                face, product, damping, enough, most - spent
            )
            spent += count + 2 * (not self._advance(face, step, turn, product))
            # Along nearly flat directions a step overshoots many corners, and clipping spoils it.
            if self.gain - before < 0.25 * promise:
                damping = min(max(4 * damping, 1e-3 if sweeps else 0.02), 1.0)
            elif self.gain - before > 0.6 * promise:
                damping = damping / 4 if damping > 1e-6 else 0.0

    def _conjugate_step(
        self,
        face: _Face,
        product: Product,
        damping: float,
        enough: Callable[[float], float],
        most: int,
    ) -> tuple[Floats, Floats, float, int]:
        """A step on a face, its product, the gain it promises, and the products it took."""
        residual = -face.slope
        direction, resistance = (
            self.precondition(residual, face.free),
            (damping + 1e-10) * self._diagonal,
        )
        step, turn = np.zeros(len(residual)), np.zeros(len(residual))
        size, gain, best, count = float(residual.dot(direction)), 0.0, 0.0, 0
        below, above = face.low - self.x, face.high - self.x
        while size > 0 and count < max(most, 1):
            count += 1
            change = product(direction)
            resisted = change + resistance * direction
            length = size / max(float(direction.dot(resisted)), 1e-12 * size)
            self.hidden = max(self.hidden, min(3 * length, _MOST_HIDDEN))
            step += length * direction
            turn += length * change
            residual -= length * resisted
            smoothed = self.precondition(residual, face.free)
            gained, last_size, size = 0.5 * length * size, size, float(residual.dot(smoothed))
            gain, best = gain + gained, max(best, gained)
            if size <= enough(self.gain + gain) or (damping and gained < 1e-3 * gain):
                break
            # Past a corner the face is wrong, and refining its solution is soon wasted.
            if gained < 0.1 * best or count % 8 == 0:
                beyond = step - np.minimum(np.maximum(step, below), above)
                if beyond.dot(beyond * self._diagonal) > size:
                    break
            direction *= size / last_size
            direction += smoothed
        return step, turn, gain, count

    def _enough(self, first_size: float, value: float, gain: float) -> float:
        """The residual at which to stop: rough far from the optimum, and no finer than owed."""
        final = max(0.3 * self._allowed / max(self.hidden, self._flatness), _ROUNDING * value)
        if gain <= self._allowed:
            return final
        return max(final, first_size * min(0.03, (gain / value) ** 0.5))
