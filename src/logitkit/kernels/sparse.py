"""Loops over compressed rows. `data` is empty for factor codes, whose entries are all 1.

`starts` may be a slice of the whole matrix's: it points into all of `indices` and `data`.
"""

import cython
from cython import Py_ssize_t, double, p_const_double, p_double

from logitkit.kernels.dense import centred_dot
from logitkit.kernels.residuals import Residuals


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def sparse_dot(
    first: Py_ssize_t,
    last: Py_ssize_t,
    indices: cython.p_const_int,
    data: cython.pointer[cython.const[cython.floating]],
    vector: cython.pointer[cython.const[cython.volatile[double]]],
) -> double:
    """`volatile` keeps the loop scalar, as gather instructions are slower."""
    a = b = c = d = 0.0
    if data is cython.NULL:
        while first + 4 <= last:
            a, b = a + vector[indices[first]], b + vector[indices[first + 1]]
            c, d = c + vector[indices[first + 2]], d + vector[indices[first + 3]]
            first += 4
        for k in range(first, last):
            a += vector[indices[k]]
        return a + b + c + d
    while first + 4 <= last:  # four sums hide the time that each addition takes
        a += vector[indices[first]] * data[first]
        b += vector[indices[first + 1]] * data[first + 1]
        c += vector[indices[first + 2]] * data[first + 2]
        d += vector[indices[first + 3]] * data[first + 3]
        first += 4
    for k in range(first, last):
        a += vector[indices[k]] * data[k]
    return a + b + c + d


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def sparse_add(
    first: Py_ssize_t,
    last: Py_ssize_t,
    indices: cython.p_const_int,
    data: cython.pointer[cython.const[cython.floating]],
    factor: double,
    out: p_double,
) -> cython.void:
    if data is cython.NULL:
        for k in range(first, last):
            out[indices[k]] += factor
    else:
        for k in range(first, last):
            out[indices[k]] += factor * data[k]


def sparse_pass(
    starts: cython.const[Py_ssize_t][::1],
    indices: cython.const[cython.int][::1],
    data: cython.const[cython.floating][::1],
    dense: cython.const[double][:, :],
    coef: cython.const[double][::1],
    dense_coef: cython.const[double][::1],
    residuals: Residuals,
    sums: double[::1],
    dense_sums: double[::1],
) -> None:
    """Both products in one read of each row. `dense` is (columns, rows)."""
    tile = cython.declare(double[32])
    columns, slopes = cython.address(indices[0]), cython.address(coef[0])
    values: cython.pointer[cython.const[cython.floating]] = cython.NULL
    if data.shape[0]:
        values = cython.address(data[0])
    first: Py_ssize_t
    with cython.nogil:
        for first in range(0, starts.shape[0] - 1, 32):
            count: Py_ssize_t = min(32, starts.shape[0] - 1 - first)
            ends = cython.address(starts[first])
            for i in range(count):
                tile[i] = sparse_dot(ends[i], ends[i + 1], columns, values, slopes)
            for j in range(dense.shape[0]):
                x: p_const_double = cython.address(dense[j, first])
                for i in range(count):
                    tile[i] += x[i] * dense_coef[j]
            residuals.replace(first, count, tile)
            for j in range(dense.shape[0]):
                x = cython.address(dense[j, first])
                dense_sums[j] += centred_dot(count, x, 0.0, tile)
            for i in range(count):
                sparse_add(ends[i], ends[i + 1], columns, values, tile[i], cython.address(sums[0]))


def sparse_product(
    starts: cython.const[Py_ssize_t][::1],
    indices: cython.const[cython.int][::1],
    data: cython.const[cython.floating][::1],
    coef: cython.const[double][:, ::1],
    out: double[:, ::1],
) -> None:
    """Add X @ (columns, outputs) to (rows, outputs)."""
    values: cython.pointer[cython.const[cython.floating]] = cython.NULL
    if data.shape[0]:
        values = cython.address(data[0])
    columns, outputs = cython.address(indices[0]), out.shape[1]
    with cython.nogil:
        for i in range(out.shape[0]):
            row: p_double = cython.address(out[i, 0])
            slopes: p_const_double = cython.address(coef[0, 0])
            if outputs == 1:
                row[0] += sparse_dot(starts[i], starts[i + 1], columns, values, slopes)
                continue
            for k in range(starts[i], starts[i + 1]):
                value: double = values[k] if values else 1.0
                slopes = cython.address(coef[columns[k], 0])
                for m in range(outputs):
                    row[m] += value * slopes[m]


def sparse_transpose_product(
    starts: cython.const[Py_ssize_t][::1],
    indices: cython.const[cython.int][::1],
    data: cython.const[cython.floating][::1],
    factors: cython.const[double][:, ::1],
    out: double[:, ::1],
) -> None:
    """Add (rows, outputs) into (columns, outputs)."""
    values: cython.pointer[cython.const[cython.floating]] = cython.NULL
    if data.shape[0]:
        values = cython.address(data[0])
    columns, outputs = cython.address(indices[0]), out.shape[1]
    with cython.nogil:
        for i in range(factors.shape[0]):
            row: p_const_double = cython.address(factors[i, 0])
            sums: p_double = cython.address(out[0, 0])
            if outputs == 1:
                sparse_add(starts[i], starts[i + 1], columns, values, row[0], sums)
                continue
            for k in range(starts[i], starts[i + 1]):
                value: double = values[k] if values else 1.0
                sums = cython.address(out[columns[k], 0])
                for m in range(outputs):
                    sums[m] += value * row[m]


def sparse_moments(
    starts: cython.const[Py_ssize_t][::1],
    indices: cython.const[cython.int][::1],
    data: cython.const[cython.floating][::1],
    weights: cython.const[double][:, ::1],
    out: double[:, :, ::1],
) -> None:
    """Add (rows, outputs) into (columns, outputs, 2), through the entries and their squares."""
    outputs, first = out.shape[1], cython.address(out[0, 0, 0])
    with cython.nogil:
        for i in range(weights.shape[0]):
            row: p_const_double = cython.address(weights[i, 0])
            if outputs == 1 and data.shape[0]:
                weight: double = row[0]
                for k in range(starts[i], starts[i + 1]):
                    value: double = data[k]
                    sums: p_double = first + 2 * cython.cast(Py_ssize_t, indices[k])
                    part: double = weight * value
                    sums[0], sums[1] = sums[0] + part, sums[1] + part * value
                continue
            for k in range(starts[i], starts[i + 1]):
                value, sums = data[k] if data.shape[0] else 1.0, first + 2 * outputs * indices[k]
                for m in range(outputs):
                    part = row[m] * value
                    sums[2 * m], sums[2 * m + 1] = (
                        sums[2 * m] + part,
                        sums[2 * m + 1] + part * value,
                    )


def sparse_sandwich(
    starts: cython.const[Py_ssize_t][::1],
    indices: cython.const[cython.int][::1],
    data: cython.const[cython.floating][::1],
    weights: cython.const[double][::1],
    out: double[:, :],
) -> None:
    """Turn zeros into X'WX. For factor codes it is a set of weighted cross-tabulations."""
    values: cython.pointer[cython.const[cython.floating]] = cython.NULL
    if data.shape[0]:
        values = cython.address(data[0])
    columns = cython.address(indices[0])
    first: Py_ssize_t
    with cython.nogil:
        for i in range(weights.shape[0]):
            for k in range(starts[i], starts[i + 1]):
                value: double = values[k] if values else 1.0
                row: p_double = cython.address(out[columns[k], 0])
                row[columns[k]] += 0.5 * weights[i] * value * value
                sparse_add(starts[i], k, columns, values, weights[i] * value, row)
        # Add the transpose, a strip at a time so that its rows stay in cache.
        for first in range(0, out.shape[0], 16):
            for i in range(first, out.shape[0]):
                for j in range(first, min(first + 16, i + 1)):
                    out[i, j] = out[j, i] = out[i, j] + out[j, i]


def count_entries(
    starts: cython.const[Py_ssize_t][::1],
    indices: cython.const[cython.int][::1],
    places: cython.const[cython.int][::1],
    lengths: Py_ssize_t[::1],
) -> None:
    """How many of each row's entries are in columns that have a place."""
    with cython.nogil:
        for i in range(lengths.shape[0]):
            total: Py_ssize_t = 0
            for k in range(starts[i], starts[i + 1]):
                total += places[indices[k]] >= 0
            lengths[i] = total


def keep_columns(
    starts: cython.const[Py_ssize_t][::1],
    indices: cython.const[cython.int][::1],
    data: cython.const[cython.floating][::1],
    places: cython.const[cython.int][::1],
    firsts: cython.const[Py_ssize_t][::1],
    lengths: cython.const[Py_ssize_t][::1],
    new_indices: cython.int[::1],
    new_data: cython.floating[::1],
) -> None:
    """Copy the entries that `count_entries` counted. Row i's go to the outputs from `firsts[i]`."""
    with cython.nogil:
        for i in range(lengths.shape[0]):
            k: Py_ssize_t = starts[i]
            end: Py_ssize_t = firsts[i]
            last: Py_ssize_t = end + lengths[i]
            while end < last:
                # Writing always, and advancing only for a kept entry, avoids a coin-flip branch.
                place: cython.int = places[indices[k]]
                new_indices[end] = place
                if data.shape[0]:
                    new_data[end] = data[k]
                end += place >= 0
                k += 1


def count_columns(indices: cython.const[cython.int][::1], counts: Py_ssize_t[::1]) -> None:
    """Add the number of each column's entries."""
    with cython.nogil:
        for k in range(indices.shape[0]):
            counts[indices[k]] += 1


def transpose_rows(
    starts: cython.const[Py_ssize_t][::1],
    indices: cython.const[cython.int][::1],
    data: cython.const[cython.floating][::1],
    spans: Py_ssize_t[:, ::1],
    rows: cython.int[::1],
    values: double[::1],
) -> None:
    """Write columns into their `spans`: rows of cursors, starts and ends, or -1 to leave one out.

    Repeated entries are added up, and zeros fill the room that this leaves.
    """
    cursors, columns = cython.address(spans[0, 0]), cython.address(indices[0])
    width, out = spans.shape[1], cython.address(rows[0])
    kept = cython.declare(Py_ssize_t[256])
    first: Py_ssize_t
    with cython.nogil:
        for i in range(starts.shape[0] - 1):
            for first in range(starts[i], starts[i + 1], 256):
                count: Py_ssize_t = 0
                for k in range(first, min(first + 256, starts[i + 1])):
                    kept[count] = k  # as in `keep_columns`, this avoids a coin-flip branch
                    count += cursors[columns[k]] >= 0
                for m in range(count):
                    j: Py_ssize_t = columns[kept[m]]
                    value: double = data[kept[m]] if data.shape[0] else 1.0
                    end: Py_ssize_t = cursors[j]
                    if end and out[end - 1] == i and end > cursors[width + j]:
                        values[end - 1] += value
                    else:
                        out[end], values[end], cursors[j] = i, value, end + 1
        for j in range(width):
            for k in range(spans[0, j], spans[2, j]):
                out[k], values[k] = 0, 0.0
