"""Loops over compressed rows. `data` is None for factor codes, whose entries are all 1.

`starts` may be a slice of the whole matrix's: it points into all of `indices` and `data`.
Indices are unsigned, which spares Numba a test for negative ones.
"""

import numpy as np

from logitkit.arrays import Floats, Integers, Mask
from logitkit.kernels.compiler import kernel
from logitkit.kernels.dense import residual

_STRIP = 16


@kernel
def fused_products(
    starts: Integers,
    indices: Integers,
    data: Floats | None,
    dense: Floats,
    first_row: int,
    coef: Floats,
    dense_coef: Floats,
    eta: Floats,
    signs: Floats | None,
    weights: Floats,
) -> tuple[Floats, Floats]:
    """Both products in one read of each row. `dense` is (columns, all rows)."""
    sums, dense_sums = np.zeros(len(coef)), np.zeros(len(dense))
    for i in range(len(eta)):
        total, row = eta[i], np.uint64(first_row + i)
        for j in range(len(dense)):
            total += dense[j, row] * dense_coef[j]
        for k in range(starts[i], starts[i + 1]):
            total += coef[indices[k]] if data is None else coef[indices[k]] * data[k]
        eta[i] = total
        total = total * weights[i] if signs is None else residual(total, signs[i], weights[i])
        for j in range(len(dense)):
            dense_sums[j] += dense[j, row] * total
        for k in range(starts[i], starts[i + 1]):
            sums[indices[k]] += total if data is None else total * data[k]
    return sums, dense_sums


@kernel
def dot(starts: Integers, indices: Integers, data: Floats | None, coef: Floats) -> Floats:
    """(columns, outputs) to (rows, outputs)."""
    out = np.zeros((len(starts) - 1, coef.shape[1]))
    for i in range(len(out)):
        row = out[i]
        for k in range(starts[i], starts[i + 1]):
            value, slopes = 1.0 if data is None else data[k], coef[indices[k]]
            for m in range(len(row)):
                row[m] += value * slopes[m]
    return out


@kernel
def transpose_dot(
    starts: Integers,
    indices: Integers,
    data: Floats | None,
    values: Floats,
    power: int,
    out: Floats,
) -> None:
    """Add (rows, outputs) into (columns, outputs), through the entries or their squares."""
    for i in range(len(values)):
        for k in range(starts[i], starts[i + 1]):
            value, j = 1.0 if data is None else data[k], indices[k]
            value = value * value if power == 2 else value
            for m in range(values.shape[1]):
                out[j, m] += value * values[i, m]


@kernel
def squares(
    starts: Integers, indices: Integers, data: Floats | None, weights: Floats, out: Floats
) -> None:
    """Add the diagonal of X'WX."""
    for i in range(len(weights)):
        for k in range(starts[i], starts[i + 1]):
            out[indices[k]] += weights[i] if data is None else weights[i] * data[k] * data[k]


@kernel
def sandwich(
    starts: Integers, indices: Integers, data: Floats | None, weights: Floats, out: Floats
) -> None:
    """Turn zeros into X'WX. For factor codes it is a set of weighted cross-tabulations."""
    for i in range(len(weights)):
        for k in range(starts[i], starts[i + 1]):
            value = 1.0 if data is None else data[k]
            row, mass = out[indices[k]], weights[i] * value
            row[indices[k]] += 0.5 * mass * value
            for m in range(starts[i], k):
                row[indices[m]] += mass if data is None else mass * data[m]
    # Add the transpose, a strip at a time so that its rows stay in cache.
    for first in range(0, len(out), _STRIP):
        for i in range(first, len(out)):
            for j in range(first, min(first + _STRIP, i + 1)):
                out[i, j] = out[j, i] = out[i, j] + out[j, i]


@kernel
def count(starts: Integers, indices: Integers, columns: Mask) -> int:
    """How many entries the marked columns have."""
    total = 0
    for k in range(starts[0], starts[-1]):
        total += columns[indices[k]]
    return total


@kernel
def keep_columns(
    starts: Integers,
    indices: Integers,
    data: Floats | None,
    places: Integers,
    new_starts: Integers,
    new_indices: Integers,
    new_data: Floats,
    end: int,
    last: int,
) -> None:
    """Copy the entries whose column has a place into the outputs, from `end` up to `last`."""
    for i in range(len(starts) - 1):
        for k in range(starts[i], starts[i + 1]):
            # Writing always, and advancing only for a kept entry, avoids a coin-flip branch.
            place = places[indices[k]]
            if end < last:
                new_indices[np.uint64(end)] = place
                if data is not None:
                    new_data[np.uint64(end)] = data[k]
            end += place >= 0
        new_starts[i + 1] = end
