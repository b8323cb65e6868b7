"""Loops over rows that are sorted by the level of a random effect.

`column` is what the effect multiplies, and is empty for an intercept.
"""

import cython
from cython import Py_ssize_t, double
from cython.cimports.libc.math import fabs


def add_level_effects(
    fixed: cython.const[double][::1],
    scale: double,
    effects: cython.const[double][::1],
    codes: cython.const[Py_ssize_t][::1],
    column: cython.const[double][::1],
    out: double[::1],
) -> None:
    """The linear predictor."""
    with cython.nogil:
        if column.shape[0]:
            for i in range(out.shape[0]):
                out[i] = fixed[i] + scale * effects[codes[i]] * column[i]
        else:
            for i in range(out.shape[0]):
                out[i] = fixed[i] + scale * effects[codes[i]]


def level_newton_steps(
    residuals: cython.const[double][::1],
    curvatures: cython.const[double][::1],
    scale: double,
    effects: cython.const[double][::1],
    starts: cython.const[Py_ssize_t][::1],
    column: cython.const[double][::1],
    out: double[:, ::1],
) -> double:
    """By level: the loss's two derivatives, the Hessian in the standardised effect, and its step.

    It gives the longest step, or NaN.
    """
    longest: double = 0.0
    first: double
    second: double
    with cython.nogil:
        for g in range(effects.shape[0]):
            stop = starts[g + 1] if g + 1 < effects.shape[0] else residuals.shape[0]
            first = second = 0.0
            if column.shape[0]:
                for i in range(starts[g], stop):
                    first += residuals[i] * column[i]
                    second += curvatures[i] * column[i] * column[i]
            else:
                for i in range(starts[g], stop):
                    first += residuals[i]
                    second += curvatures[i]
            out[0, g], out[1, g], out[2, g] = first, second, 1 + scale * scale * second
            out[3, g] = (effects[g] + scale * first) / out[2, g]
            if longest == longest and not fabs(out[3, g]) <= longest:
                longest = fabs(out[3, g])
    return longest
