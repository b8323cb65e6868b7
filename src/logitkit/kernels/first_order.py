"""The part of a lasso's duality gap that is first order in the subgradient. See `Certificate`."""

import cython
from cython import Py_ssize_t, double, p_const_double
from cython.cimports.libc.math import fabs


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def gap_of_subgradient(
    chosen: cython.p_const_Py_ssize_t,
    count: Py_ssize_t,
    sizes: p_const_double,
    x: p_const_double,
    lasso: p_const_double,
    ridge: p_const_double,
    value: double,
) -> double:
    by_lasso = by_ridge = ratio = 0.0
    for place in range(count):
        j = chosen[place]
        if not sizes[j] <= 0:
            by_lasso, ratio = by_lasso + sizes[j] * fabs(x[j]), max(ratio, sizes[j] / lasso[j])
            by_ridge += 0.5 * sizes[j] * sizes[j] / ridge[j]
    return min(by_lasso + ratio * value, by_ridge)


def first_order_gap(
    chosen: cython.const[Py_ssize_t][::1], table: cython.const[double][:, ::1], value: double
) -> double:
    """The certificate's, from rows of the subgradient's sizes, x, the lasso and the ridge."""
    sizes, x = cython.address(table[0, 0]), cython.address(table[1, 0])
    lasso, ridge = cython.address(table[2, 0]), cython.address(table[3, 0])
    places = cython.address(chosen[0])
    return gap_of_subgradient(places, chosen.shape[0], sizes, x, lasso, ridge, value)
