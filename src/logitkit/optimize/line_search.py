"""Choosing how far to go along a descent direction."""

from collections.abc import Callable
from math import inf, isfinite, sqrt
from typing import NamedTuple

from logitkit.arrays import Floats
from logitkit.optimize.objective import Point

_MOST_TRIALS = 60
_NOISE = 1e-12  # the share of a value that rounding can account for


class _Trial(NamedTuple):
    """A step length that has been tried."""

    length: float
    value: float
    slope: float


def line_search(
    evaluate: Callable[[Floats], Point],
    start: Point,
    step: Floats,
    decrement: float,
    bold: bool,
    longest: float = inf,
) -> Point | None:
    """A better point along `step`, whose slope at the start is -decrement; None if there is none.

    The full step is nearly always taken. A `bold` search lengthens a step that leaves much of the
    slope, as Newton's does on an exponential tail: rare events, far values, separation.
    """
    noise = _NOISE * abs(start.value)
    low, high = _Trial(0.0, start.value, -decrement), None
    best, length, width = None, 1.0, inf
    for _ in range(_MOST_TRIALS):
        point = evaluate(start.theta + (step if length == 1.0 else length * step))
        trial = _Trial(length, point.value, float(point.gradient.dot(step)))
        if decrement <= noise and trial.value <= start.value + 1e3 * noise:
            return point  # too small a step to judge
        falls = trial.value <= start.value - 1e-4 * length * decrement + noise
        if falls and length >= longest and trial.slope <= 0.9 * decrement:
            return point
        if falls and trial.slope < -(0.35 if bold and length == 1.0 else 0.9) * decrement:
            best, low = point, trial
        elif falls and trial.slope <= 0.9 * decrement:
            return point if best is None or point.value < best.value else best
        elif best is not None and low.slope > -0.9 * decrement:
            return best
        else:
            high = trial
        if high is None:
            length *= 2.5
            continue
        slow = high.length - low.length > 0.5 * width
        width = high.length - low.length
        length = _between(low, high, slow)
    return best if best is not None and best.value < start.value else None


def _between(low: _Trial, high: _Trial, slow: bool) -> float:
    """The next trial inside a bracket of the minimum."""
    width = high.length - low.length
    if slow or not isfinite(high.value + high.slope) or high.slope <= 0:
        # An overflowing loss says nothing of the distance, so search the exponent first.
        if not low.length:
            return high.length * max(min(0.1, high.length), 1e-30)
        return sqrt(low.length) * sqrt(high.length)
    rise, turn = high.value - low.value, high.slope - low.slope
    tangents_meet = (high.slope * width - rise) / (turn * width)
    # On a parabola the tangents meet halfway. Elsewhere they find the kink that a far row makes.
    share = -low.slope / turn if 0.3 < tangents_meet < 0.7 else tangents_meet
    return low.length + width * min(max(share, 1e-15), 1 - 1e-15)
