"""Both products of a pass in one read of a dense array, at the speed of memory.

The passes turn intercept + (x - centre) @ slopes into residuals r. They add r @ (x - centre) to
`sums` and return the sum of r. If `totals` is not None they add weights @ (x - centre) to it, which
saves the columns' means a pass. The last axis of `values` is contiguous.
"""

import cython
from cython import Py_ssize_t, double, p_const_double, p_double

from logitkit.kernels.residuals import Residuals


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def dot_four_rows(
    x: cython.pointer[cython.const[cython.floating]],
    step: Py_ssize_t,
    n_columns: Py_ssize_t,
    centre: p_const_double,
    slopes: p_const_double,
    out: p_double,
) -> cython.void:
    """Rows go four at once, which overlaps their waits for memory."""
    a, b, c, d = 0.0, 0.0, 0.0, 0.0
    for j in range(n_columns):
        a += (x[j] - centre[j]) * slopes[j]
        b += (x[step + j] - centre[j]) * slopes[j]
        c += (x[2 * step + j] - centre[j]) * slopes[j]
        d += (x[3 * step + j] - centre[j]) * slopes[j]
    out[0], out[1], out[2], out[3] = a, b, c, d


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def add_rows(
    x: cython.pointer[cython.const[cython.floating]],
    step: Py_ssize_t,
    count: Py_ssize_t,
    n_columns: Py_ssize_t,
    centre: p_const_double,
    factors: p_const_double,
    out: p_double,
) -> cython.void:
    for i in range(0, count - 3, 4):
        a, b, c, d = factors[i], factors[i + 1], factors[i + 2], factors[i + 3]
        row = x + i * step
        for j in range(n_columns):
            out[j] += (
                a * (row[j] - centre[j])
                + b * (row[step + j] - centre[j])
                + c * (row[2 * step + j] - centre[j])
                + d * (row[3 * step + j] - centre[j])
            )
    for i in range(count - count % 4, count):
        for j in range(n_columns):
            out[j] += factors[i] * (x[i * step + j] - centre[j])


def pass_by_rows(
    values: cython.const[cython.floating][:, :],
    centre: cython.const[double][::1],
    intercept: double,
    slopes: cython.const[double][::1],
    residuals: Residuals,
    sums: double[::1],
    totals: double[::1] | None,
) -> double:
    """`values` is (rows, columns)."""
    tile = cython.declare(double[260])
    n_rows, n_columns = values.shape[0], values.shape[1]
    step: Py_ssize_t = cython.address(values[1, 0]) - cython.address(values[0, 0])
    size: Py_ssize_t = min(max(2048 // (n_columns + 1) // 16 * 16, 8), 256)  # stays in cache
    middle, coef = cython.address(centre[0]), cython.address(slopes[0])
    total, first = 0.0, cython.cast(Py_ssize_t, 0)
    with cython.nogil:
        while first < n_rows:
            count: Py_ssize_t = min(size, n_rows - first)
            x: cython.pointer[cython.const[cython.floating]] = cython.address(values[first, 0])
            for i in range(0, count - 3, 4):
                dot_four_rows(x + i * step, step, n_columns, middle, coef, tile + i)
            for i in range(count - count % 4, count):
                dot_four_rows(x + i * step, 0, n_columns, middle, coef, tile + i)
            for i in range(count):
                tile[i] += intercept
            residuals.replace(first, count, tile)
            for i in range(count):
                total += tile[i]
            add_rows(x, step, count, n_columns, middle, tile, cython.address(sums[0]))
            if totals is not None:
                residuals.weigh(first, count, tile)
                add_rows(x, step, count, n_columns, middle, tile, cython.address(totals[0]))
            first += count
    return total


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def centred_dot(
    n: Py_ssize_t,
    x: cython.pointer[cython.const[cython.floating]],
    centre: double,
    other: p_const_double,
) -> double:
    """Two sums run side by side, as each addition waits for the one before."""
    a, b, half = 0.0, 0.0, n // 2
    for i in range(half):
        a += (x[i] - centre) * other[i]
        b += (x[half + i] - centre) * other[half + i]
    return a + b + ((x[n - 1] - centre) * other[n - 1] if n % 2 else 0.0)


def pass_by_columns(
    values: cython.const[cython.floating][:, :],
    centre: cython.const[double][::1],
    intercept: double,
    slopes: cython.const[double][::1],
    residuals: Residuals,
    sums: double[::1],
    totals: double[::1] | None,
) -> double:
    """`values` is (columns, rows)."""
    tile = cython.declare(double[1024])
    mass = cython.declare(double[1024])
    n_columns, n_rows = values.shape[0], values.shape[1]
    total = 0.0
    first: Py_ssize_t
    with cython.nogil:
        for first in range(0, n_rows, 1024):
            count: Py_ssize_t = min(1024, n_rows - first)
            for i in range(count):
                tile[i] = intercept
            for j in range(0, n_columns, 2):
                k: Py_ssize_t = min(j + 1, n_columns - 1)
                x: cython.pointer[cython.const[cython.floating]] = cython.address(values[j, first])
                z: cython.pointer[cython.const[cython.floating]] = cython.address(values[k, first])
                a, b, c, d = slopes[j], slopes[k] if k > j else 0.0, centre[j], centre[k]
                for i in range(count):
                    tile[i] += (x[i] - c) * a + (z[i] - d) * b
            for i in range(0, count, 256):
                residuals.replace(first + i, min(256, count - i), tile + i)
            for i in range(count):
                total += tile[i]
            if totals is not None:
                residuals.weigh(first, count, mass)
            for j in range(n_columns):
                x = cython.address(values[j, first])
                sums[j] += centred_dot(count, x, centre[j], tile)
                if totals is not None:
                    totals[j] += centred_dot(count, x, centre[j], mass)
    return total
