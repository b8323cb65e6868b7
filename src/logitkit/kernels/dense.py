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
    """Rows that are `step` apart. Their results are written 32 apart."""
    a, b, c, d = 0.0, 0.0, 0.0, 0.0
    for j in range(n_columns):
        a += (x[j] - centre[j]) * slopes[j]
        b += (x[step + j] - centre[j]) * slopes[j]
        c += (x[2 * step + j] - centre[j]) * slopes[j]
        d += (x[3 * step + j] - centre[j]) * slopes[j]
    out[0], out[32], out[64], out[96] = a, b, c, d


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def add_four_rows(
    x: cython.pointer[cython.const[cython.floating]],
    step: Py_ssize_t,
    n_columns: Py_ssize_t,
    centre: p_const_double,
    factors: p_const_double,
    out: p_double,
) -> cython.void:
    a, b, c, d = factors[0], factors[32], factors[64], factors[96]
    for j in range(n_columns):
        out[j] += (
            a * (x[j] - centre[j])
            + b * (x[step + j] - centre[j])
            + c * (x[2 * step + j] - centre[j])
            + d * (x[3 * step + j] - centre[j])
        )


def pass_by_rows(
    values: cython.const[cython.floating][:, :],
    centre: cython.const[double][::1],
    intercept: double,
    slopes: cython.const[double][::1],
    residuals: Residuals,
    sums: double[::1],
    totals: double[::1] | None,
) -> double:
    """`values` is (rows, columns). Its quarters are read at once, to overlap waits for memory."""
    tile = cython.declare(double[128])
    n_rows, n_columns = values.shape[0], values.shape[1]
    width: Py_ssize_t = cython.address(values[1, 0]) - cython.address(values[0, 0])
    # Long runs vectorise the rule, and four of them stay in the second cache.
    size: Py_ssize_t = min(max(8000 // (n_columns + 1) // 8 * 8, 1 + (n_columns < 4000)), 32)
    middle, coef = cython.address(centre[0]), cython.address(slopes[0])
    quarter, first, total = n_rows // 4, cython.cast(Py_ssize_t, 0), 0.0
    with cython.nogil:
        while first < n_rows:
            # The last few rows go alone, with nothing in the other three runs.
            alone: cython.bint = first >= quarter
            first = max(first, 4 * quarter) if alone else first
            count: Py_ssize_t = min(size, (n_rows if alone else quarter) - first)
            step: Py_ssize_t = 0 if alone else quarter * width
            x: cython.pointer[cython.const[cython.floating]] = cython.address(values[first, 0])
            for i in range(count):
                dot_four_rows(x + i * width, step, n_columns, middle, coef, tile + i)
            for run in range(4):
                part: p_double = tile + 32 * run
                for i in range(count):
                    part[i] = 0.0 if alone and run else part[i] + intercept
                if not (alone and run):
                    residuals.replace(first + run * quarter, count, part)
                for i in range(count):
                    total += part[i]
            for i in range(count):
                add_four_rows(
                    x + i * width, step, n_columns, middle, tile + i, cython.address(sums[0])
                )
            if totals is not None:
                for run in range(1 if alone else 4):
                    residuals.weigh(first + run * quarter, count, tile + 32 * run)
                for i in range(count):
                    add_four_rows(
                        x + i * width, step, n_columns, middle, tile + i, cython.address(totals[0])
                    )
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


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def dot_columns(
    x: cython.pointer[cython.const[cython.floating]],
    step: Py_ssize_t,
    count: Py_ssize_t,
    n_columns: Py_ssize_t,
    centre: p_const_double,
    factors: p_const_double,
    out: p_double,
) -> cython.void:
    """Add each centred column's product with `count` factors."""
    for j in range(0, n_columns - 3, 4):
        a, b, c, d, column = 0.0, 0.0, 0.0, 0.0, x + j * step
        for i in range(count):
            a += (column[i] - centre[j]) * factors[i]
            b += (column[step + i] - centre[j + 1]) * factors[i]
            c += (column[2 * step + i] - centre[j + 2]) * factors[i]
            d += (column[3 * step + i] - centre[j + 3]) * factors[i]
        out[j], out[j + 1], out[j + 2], out[j + 3] = (
            out[j] + a,
            out[j + 1] + b,
            out[j + 2] + c,
            out[j + 3] + d,
        )
    for j in range(n_columns - n_columns % 4, n_columns):
        out[j] += centred_dot(count, x + j * step, centre[j], factors)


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
    n_columns, n_rows = values.shape[0], values.shape[1]
    step: Py_ssize_t = cython.address(values[1, 0]) - cython.address(values[0, 0])
    middle, total = cython.address(centre[0]), 0.0
    first: Py_ssize_t
    with cython.nogil:
        for first in range(0, n_rows, 1024):
            count: Py_ssize_t = min(1024, n_rows - first)
            x: cython.pointer[cython.const[cython.floating]] = cython.address(values[0, first])
            for i in range(count):
                tile[i] = intercept
            for j in range(0, n_columns - 3, 4):
                column = x + j * step
                for i in range(count):
                    tile[i] += (
                        (column[i] - centre[j]) * slopes[j]
                        + (column[step + i] - centre[j + 1]) * slopes[j + 1]
                        + (column[2 * step + i] - centre[j + 2]) * slopes[j + 2]
                        + (column[3 * step + i] - centre[j + 3]) * slopes[j + 3]
                    )
            for j in range(n_columns - n_columns % 4, n_columns):
                for i in range(count):
                    tile[i] += (x[j * step + i] - centre[j]) * slopes[j]
            for i in range(0, count, 256):
                residuals.replace(first + i, min(256, count - i), tile + i)
            for i in range(count):
                total += tile[i]
            dot_columns(x, step, count, n_columns, middle, tile, cython.address(sums[0]))
            if totals is not None:
                residuals.weigh(first, count, tile)
                dot_columns(x, step, count, n_columns, middle, tile, cython.address(totals[0]))
    return total


def centred_moments(
    values: cython.const[cython.floating][:, :],
    centre: cython.const[double][::1],
    factor: cython.const[double][::1],
    weights: cython.const[double][::1],
    out: double[:, ::1],
) -> None:
    """Add the weighted sums of (x - centre) * factor, and of its square, to the two rows of `out`.

    `values` is (rows, columns), and contiguous along either axis.
    """
    n_rows, n_columns = values.shape[0], values.shape[1]
    sums, squares = cython.address(out[0, 0]), cython.address(out[1, 0])
    middle, scale = cython.address(centre[0]), cython.address(factor[0])
    x: cython.pointer[cython.const[cython.floating]]
    with cython.nogil:
        if cython.address(values[0, 1]) - cython.address(values[0, 0]) == 1:
            for i in range(n_rows):
                x, weight = cython.address(values[i, 0]), weights[i]
                for j in range(n_columns):
                    z: double = (x[j] - middle[j]) * scale[j]
                    sums[j], squares[j] = sums[j] + weight * z, squares[j] + weight * z * z
        else:
            for j in range(n_columns):
                x, first, second = cython.address(values[0, j]), 0.0, 0.0
                for i in range(n_rows):
                    z = (x[i] - middle[j]) * scale[j]
                    first, second = first + weights[i] * z, second + weights[i] * z * z
                sums[j], squares[j] = sums[j] + first, squares[j] + second


def gather_columns(
    values: cython.const[cython.floating][:, :],
    columns: cython.const[Py_ssize_t][::1],
    centre: cython.const[double][::1],
    factor: cython.const[double][::1],
    places: cython.const[Py_ssize_t][::1],
    out: double[:, :] | None,
    single: cython.float[:, :] | None,
) -> None:
    """Write (x - centre) * factor, for chosen columns of (rows, columns), to `places` in an output.

    The outputs are (columns, rows), and one of them is None. `values` may have any strides.
    """
    n_rows, first = values.shape[0], cython.cast(Py_ssize_t, 0)
    step: Py_ssize_t = cython.address(values[1, 0]) - cython.address(values[0, 0])
    size: Py_ssize_t = n_rows if step == 1 else 32
    with cython.nogil:
        while first < n_rows:
            count: Py_ssize_t = min(size, n_rows - first)
            for j in range(columns.shape[0]):
                x: cython.pointer[cython.const[cython.floating]] = cython.address(
                    values[first, columns[j]]
                )
                middle, scale = centre[j], factor[j]
                if single is None:
                    wide: p_double = cython.address(out[places[j], first])
                    for i in range(count):
                        wide[i] = (x[i * step] - middle) * scale
                else:
                    narrow: cython.p_float = cython.address(single[places[j], first])
                    for i in range(count):
                        narrow[i] = cython.cast(cython.float, (x[i * step] - middle) * scale)
            first += count
