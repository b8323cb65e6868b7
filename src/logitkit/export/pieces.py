"""Splines, and the normal distribution, as polynomials in pieces."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from numpy.polynomial import Chebyshev

from logitkit.arrays import Floats
from logitkit.export.target import Node, Operand, Target

Function = Callable[[Floats], Floats]


def _polynomial(
    target: Target, x: Node, f: Function, low: float, high: float, degree: int
) -> Operand:
    """The one that matches f between low and high, in a variable that runs from -1 to 1 there."""
    try:
        series = Chebyshev.interpolate(f, degree, [low, high])
    except ValueError:  # a spline that refuses values beyond its knots
        return np.nan
    if not np.isfinite(series.coef).all():
        return np.nan
    # Rounding leaves crumbs in powers that a piece lacks, which extrapolation would inflate.
    series = series.trim(1e-13 * float(np.abs(series.coef).max()))
    *lower, value = np.polynomial.chebyshev.cheb2poly(series.coef).tolist()
    unit = target.apply("divide", target.apply("subtract", x, (low + high) / 2), (high - low) / 2)
    for coefficient in reversed(lower):  # nested to the left, which SQLite parses in less stack
        value = target.apply("add", target.apply("multiply", value, unit), coefficient)
    result: Operand = value
    return result


def in_pieces(target: Target, x: Node, f: Function, knots: Sequence[float], degree: int) -> Node:
    """For an f that is a polynomial of this degree between the knots, and beyond either end."""
    first, last = knots[0], knots[-1]
    reach = last - first or 1.0
    spans = [*pairwise([first - reach, *knots, last + reach])]
    pieces = [_polynomial(target, x, f, low, high, degree) for low, high in spans]

    def choose(start: int, stop: int) -> Operand:
        if stop - start == 1:
            return pieces[start]
        middle = (start + stop) // 2
        below, above = choose(start, middle), choose(middle, stop)
        if middle == len(knots) > 1:  # the last knot belongs to the piece before it
            return target.if_less(last, x, above, below)
        return target.if_less(x, knots[middle - 1], below, above)

    return str(choose(0, len(pieces)))


def normal_distribution(target: Target, z: Node) -> Node:
    """To 1e-13. Not every database has an error function, nor ONNX one in double precision."""
    from scipy.special import ndtr

    def flat_outside(values: Floats) -> Floats:
        return np.asarray(np.where(abs(values) > 8, values > 0, ndtr(values)))

    return target.clip(in_pieces(target, z, flat_outside, range(-8, 9, 2), 16), 0.0, 1.0)
