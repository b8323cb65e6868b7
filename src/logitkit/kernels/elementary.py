"""exp and log as polynomials without branches, so that loops over them vectorise.

libm's are calls, which stop a loop from doing so. Each is accurate to a few units in the last
place, and passes NaN on.
"""

import cython
from cython import double, ulonglong
from cython.cimports.libc.math import INFINITY
from cython.cimports.libc.string import memcpy


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def clip(x: double, low: double, high: double) -> double:
    x = low if x < low else x
    return high if x > high else x


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def from_bits(bits: ulonglong) -> double:
    value: double = 0
    memcpy(cython.address(value), cython.address(bits), 8)
    return value


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def exp_less(x: double, one: double) -> double:
    """exp(x) - one, for `one` either 0 or 1. exp is 0 below -708, and stops growing at 700."""
    bounded: double = clip(x, -708.0, 700.0)
    k: cython.int = cython.cast(cython.int, bounded * 1.4426950408889634 + 1100.5) - 1100
    # log(2) in two parts (Cody and Waite). The clip keeps the compiler from adding them up.
    r: double = clip(bounded - k * 0.6931471803691238, -1.0, 1.0) - k * 1.9082149292705877e-10
    # Estrin's scheme, whose parts do not wait for each other.
    r2: double = r * r
    r4: double = r2 * r2
    low: double = 0.5 + r * (1 / 6.0) + r2 * (1 / 24.0 + r * (1 / 120.0))
    middle: double = 1 / 720.0 + r * (1 / 5040.0) + r2 * (1 / 40320.0 + r * (1 / 362880.0))
    high: double = 1 / 3628800.0 + r * (1 / 39916800.0)
    high += r2 * (1 / 479001600.0 + r * (1 / 6227020800.0))
    p: double = r + r2 * (low + r4 * (middle + r4 * high))
    value: double = (1 + p) * from_bits(cython.cast(ulonglong, k + 1023) << 52) - one
    if one:
        return p if -0.34 < x < 0.34 else value
    return 0.0 if x < -708.0 else value


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def log_of(u: double, excess: double) -> double:
    """log(u) for a positive u. `excess` is u - 1, which callers may know to more digits."""
    bits: ulonglong = 0
    memcpy(cython.address(bits), cython.address(u), 8)
    # u is 2**k times a number between sqrt(1/2) and sqrt(2).
    high: cython.int = cython.cast(cython.int, bits >> 32)
    k: cython.int = (high - 0x3FE6A09E) >> 20
    f: double = from_bits(bits - (cython.cast(ulonglong, k) << 52)) - 1
    f = excess if -0.29 < excess < 0.41 else f
    s: double = f / (2 + f)  # the logarithm is 2 atanh(s)
    t: double = s * s
    t2: double = t * t
    low: double = 2 / 3.0 + t * (2 / 5.0) + t2 * (2 / 7.0 + t * (2 / 9.0))
    rest: double = 2 / 11.0 + t * (2 / 13.0) + t2 * (2 / 15.0 + t * (2 / 17.0) + t2 * (2 / 19.0))
    value: double = s * (2 + t * (low + t2 * t2 * rest)) + k * 0.6931471805599453
    return value if u < INFINITY else u
