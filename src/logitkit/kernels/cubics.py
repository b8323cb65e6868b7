"""Loops over columns that are cubics in pieces.

For each variable a row has a piece, numbered across all the variables, and an offset t within it.
Its features are 1, t, t**2 and t**3 at that piece, and zero at the others. `pieces` and `offsets`
are (variables, rows), with each variable's rows adjacent in memory.
"""

import cython
from cython import Py_ssize_t, double, p_const_double, p_double, ushort


def locate_pieces(
    x: cython.const[double][::1],
    knots: cython.const[double][::1],
    pieces: ushort[::1],
    offsets: double[::1],
) -> None:
    """Piece 0 is below all the knots. An offset is the distance from its piece's first knot."""
    below = cython.declare(cython.longlong[256])
    first: Py_ssize_t
    with cython.nogil:
        for first in range(0, x.shape[0], 256):
            count = min(256, x.shape[0] - first)
            for i in range(count):
                below[i] = 0
            for k in range(knots.shape[0]):
                knot = knots[k]
                for i in range(count):
                    below[i] += x[first + i] >= knot
            for i in range(count):
                pieces[first + i] = below[i]
                offsets[first + i] = x[first + i] - knots[max(below[i] - 1, 0)]


def cubic_dot(
    pieces: cython.const[ushort][:, :],
    offsets: cython.const[double][:, :],
    table: cython.const[double][:, :, ::1],
    out: double[:, ::1],
) -> None:
    """Add the features times `table`, (pieces, 4, m), to `out`, (rows, m)."""
    n, m = out.shape[0], out.shape[1]
    target: p_double = cython.address(out[0, 0])
    first: p_const_double = cython.address(table[0, 0, 0])
    with cython.nogil:
        for a in range(pieces.shape[0]):
            piece: cython.p_const_ushort = cython.address(pieces[a, 0])
            offset: p_const_double = cython.address(offsets[a, 0])
            if m == 1:
                for i in range(n):
                    c, t = first + 4 * piece[i], offset[i]
                    target[i] += c[0] + t * (c[1] + t * (c[2] + t * c[3]))
                continue
            for i in range(n):
                c, t = first + 4 * m * piece[i], offset[i]
                for j in range(m):
                    target[i * m + j] += c[j] + t * (
                        c[m + j] + t * (c[2 * m + j] + t * c[3 * m + j])
                    )


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def fill_powers(
    n: Py_ssize_t, offsets: p_const_double, weights: p_const_double, out: p_double
) -> cython.void:
    """Four to a row, times the weights if there are any."""
    for i in range(n):
        t: double = offsets[i]
        w: double = 1.0 if weights is cython.NULL else weights[i]
        out[4 * i], out[4 * i + 1] = w, w * t
        out[4 * i + 2], out[4 * i + 3] = w * t * t, w * t * t * t


def cubic_sums(
    pieces: cython.const[ushort][:, :],
    offsets: cython.const[double][:, :],
    values: cython.const[double][:, ::1],
    out: double[:, :, ::1],
) -> None:
    """Add the features' products with `values`, (rows, m), to `out`, (pieces, 4, m)."""
    n, m = values.shape[0], values.shape[1]
    powers = cython.declare(double[1024])
    table: p_double = cython.address(out[0, 0, 0])
    first: Py_ssize_t
    with cython.nogil:
        for first in range(0, n, 256):
            count = min(256, n - first)
            rows: p_const_double = cython.address(values[first, 0])
            for a in range(pieces.shape[0]):
                piece: cython.p_const_ushort = cython.address(pieces[a, first])
                if m == 1:
                    fill_powers(count, cython.address(offsets[a, first]), rows, powers)
                    for i in range(count):
                        target = table + 4 * piece[i]
                        for k in range(4):
                            target[k] += powers[4 * i + k]
                    continue
                fill_powers(count, cython.address(offsets[a, first]), cython.NULL, powers)
                for i in range(count):
                    target = table + 4 * m * piece[i]
                    for k in range(4):
                        for j in range(m):
                            target[k * m + j] += powers[4 * i + k] * rows[i * m + j]


def cubic_cross_tabulate(
    pieces: cython.const[ushort][:, :],
    offsets: cython.const[double][:, :],
    weights: cython.const[double][::1],
    out: double[:, :, ::1],
) -> None:
    """Add the weighted products of the features to the upper triangle of (pieces, pieces, 16)."""
    left = cython.declare(double[2048])
    right = cython.declare(double[2048])
    n, size = weights.shape[0], out.shape[0]
    table: p_double = cython.address(out[0, 0, 0])
    first: Py_ssize_t
    with cython.nogil:
        for first in range(0, n, 512):
            count = min(512, n - first)
            for a in range(pieces.shape[0]):
                rows: cython.p_const_ushort = cython.address(pieces[a, first])
                mass: p_const_double = cython.address(weights[first])
                fill_powers(count, cython.address(offsets[a, first]), mass, left)
                for b in range(a, pieces.shape[0]):
                    columns: cython.p_const_ushort = cython.address(pieces[b, first])
                    fill_powers(count, cython.address(offsets[b, first]), cython.NULL, right)
                    for i in range(count):
                        target = table + 16 * (size * rows[i] + columns[i])
                        for j in range(4):
                            for k in range(4):
                                target[4 * j + k] += left[4 * i + j] * right[4 * i + k]


def cubic_quadratics(
    pieces: cython.const[ushort][:, :],
    offsets: cython.const[double][:, :],
    form: cython.const[double][:, :, ::1],
    out: double[::1],
) -> None:
    """Add to each row the transpose of `cubic_cross_tabulate`, applied to `form`."""
    sums = cython.declare(double[2048])
    n, size = out.shape[0], form.shape[0]
    table: p_const_double = cython.address(form[0, 0, 0])
    first: Py_ssize_t
    with cython.nogil:
        for first in range(0, n, 512):
            count = min(512, n - first)
            for b in range(pieces.shape[0]):
                columns: cython.p_const_ushort = cython.address(pieces[b, first])
                for i in range(4 * count):
                    sums[i] = 0.0
                for a in range(b + 1):
                    rows: cython.p_const_ushort = cython.address(pieces[a, first])
                    offset: p_const_double = cython.address(offsets[a, first])
                    for i in range(count):
                        c, t = table + 16 * (size * rows[i] + columns[i]), offset[i]
                        for k in range(4):
                            sums[4 * i + k] += c[k] + t * (
                                c[4 + k] + t * (c[8 + k] + t * c[12 + k])
                            )
                for i in range(count):
                    t = offsets[b, first + i]
                    value: double = sums[4 * i + 2] + t * sums[4 * i + 3]
                    out[first + i] += sums[4 * i] + t * (sums[4 * i + 1] + t * value)
