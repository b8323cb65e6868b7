"""The tails of the links' latent distributions.

Each function turns n values z into -log P(latent > z) and its first two derivatives, which keep
their relative accuracy however small they are. `out` holds the three, `stride` apart.
"""

import cython
from cython import Py_ssize_t, double, p_const_double, p_double
from cython.cimports.libc.math import NAN, fabs

from logitkit.kernels.elementary import clip, exp_less, log_of


@cython.cclass
class Tail:
    """One side of a distribution."""

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def fill(
        self, n: Py_ssize_t, z: p_const_double, out: p_double, stride: Py_ssize_t
    ) -> cython.void:
        pass

    def apply(self, z: cython.const[double][::1], out: double[:, ::1]) -> None:
        with cython.nogil:
            self.fill(z.shape[0], cython.address(z[0]), cython.address(out[0, 0]), z.shape[0])


@cython.cclass
class LogisticTail(Tail):
    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def fill(
        self, n: Py_ssize_t, z: p_const_double, out: p_double, stride: Py_ssize_t
    ) -> cython.void:
        for i in range(n):
            out[i] = exp_less(-fabs(z[i]), 0)
        for i in range(n):  # two short loops overlap their steps better than a long one
            x: double = z[i]
            odds: double = out[i]
            share: double = 1 / (1 + odds)
            out[i] = log_of(1 + odds, odds) + (x if x > 0 else 0.0)
            out[stride + i] = share * (1.0 if x > 0 else odds)
            out[2 * stride + i] = odds * share * share


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def normal_excess(z: double) -> double:
    """The normal hazard less z, for z from 0 up.

    Times z + 1.25, it is smooth in t. The polynomial is its Chebyshev interpolant, good to 3e-16.
    """
    t: double = (z - 5) / (z + 5)
    p: double = -8.452452017089913e-08 + t * -2.3670646177729155e-08
    p = 5.336295873084598e-07 + t * (3.7534136005126766e-07 + t * p)
    p = -3.184759572132604e-07 + t * (-2.582060333958523e-06 + t * p)
    p = -9.777740394357148e-06 + t * (9.952853571457638e-06 + t * p)
    p = 5.629058818008337e-05 + t * (-1.9037600769105397e-05 + t * p)
    p = -0.000150068538732454 + t * (-2.066260067664067e-05 + t * p)
    p = 6.992564239881964e-05 + t * (0.0002827393790421039 + t * p)
    p = 0.001156670282002086 + t * (-0.0009713471942013858 + t * p)
    p = -0.005126085336094511 + t * (0.0012331841480967103 + t * p)
    p = 0.008391271033805402 + t * (0.004003659371441941 + t * p)
    p = 0.017029758016077718 + t * (-0.02440065573696211 + t * p)
    p = -0.12331051282534038 + t * (0.03831356679441996 + t * p)
    p = -0.06507954578573465 + t * (0.1613804727849592 + t * p)
    p = 1.165649794536513 + t * (-0.17848749231109284 + t * p)
    return p / (z + 1.25)


@cython.cclass
class NormalTail(Tail):
    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def fill(
        self, n: Py_ssize_t, z: p_const_double, out: p_double, stride: Py_ssize_t
    ) -> cython.void:
        for i in range(n):
            x: double = clip(z[i], -1e150, 1e150)
            excess: double = normal_excess(fabs(x))
            outer: double = fabs(x) + excess
            density: double = 0.3989422804014327 * exp_less(-0.5 * x * x, 0)
            beyond: double = density / outer
            log: double = log_of(outer if x > 0 else 1 - beyond, outer - 1 if x > 0 else -beyond)
            inner: double = density / (1 - beyond)
            out[i] = 0.5 * x * x + 0.9189385332046728 + log if x > 0 else -log
            out[stride + i] = outer if x > 0 else inner
            out[2 * stride + i] = outer * excess if x > 0 else inner * (inner - x)


@cython.cclass
class ShortGumbelTail(Tail):
    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def fill(
        self, n: Py_ssize_t, z: p_const_double, out: p_double, stride: Py_ssize_t
    ) -> cython.void:
        for i in range(n):
            out[i] = out[stride + i] = out[2 * stride + i] = exp_less(z[i], 0)


@cython.cclass
class LongGumbelTail(Tail):
    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def fill(
        self, n: Py_ssize_t, z: p_const_double, out: p_double, stride: Py_ssize_t
    ) -> cython.void:
        for i in range(n):
            x: double = z[i]
            rate: double = exp_less(clip(-x, -700.0, 700.0), 0)
            survival: double = exp_less(-rate, 0)
            chance: double = -exp_less(-rate, 1)
            hazard: double = rate * survival / chance
            series: double = rate * (0.5 + rate * (1 / 12.0 - rate * rate * (1 / 720.0)))
            loss: double = -log_of(chance, -survival)
            out[i] = x if x > 700 else loss
            out[stride + i] = hazard
            out[2 * stride + i] = hazard * (series if rate < 5e-3 else hazard + rate - 1)


def gap_terms(gaps: cython.const[double][::1], out: double[:, ::1]) -> None:
    """-log(1 - exp(-gap)) and minus its derivative. A gap that is not positive gives NaN."""
    with cython.nogil:
        for i in range(gaps.shape[0]):
            gap: double = gaps[i]
            odds: double = 1 / exp_less(gap, 1) if gap > 0 else NAN
            odds = 0.0 if gap > 700 else odds
            out[0, i], out[1, i] = log_of(1 + odds, odds), odds
