"""Both products of a pass in one read of a dense array, at the speed of memory.

Both kernels add (x - centre) @ slopes to `eta`, and return the sum of the residuals followed by
their products with x - centre. `Fused.fused_products` says what the residuals are. With `signs`,
they also add the weighted sums of x - centre to `totals`, which saves the columns' means a pass.
"""

from math import exp

import numpy as np

from logitkit.arrays import Floats
from logitkit.kernels.compiler import kernel

_TILE = 1024  # rows whose values stay in cache between the two products


@kernel
def residual(eta: float, sign: float, weight: float) -> float:
    """The binary logit's."""
    return weight * sign / (1.0 + exp(-sign * eta))


@kernel
def by_rows(
    values: Floats,
    centre: Floats,
    slopes: Floats,
    eta: Floats,
    signs: Floats | None,
    weights: Floats,
    totals: Floats,
) -> Floats:
    """`values` is (rows, columns). Two rows go at once, to overlap their waits for memory."""
    n_rows, n_columns = values.shape
    sums, total = np.zeros(n_columns), 0.0
    half = (n_rows + 1) // 2
    for first in range(half):
        second = min(first + half, n_rows - 1)
        x, z = values[first], values[second]
        a, b = eta[first], eta[second]
        for j in range(n_columns):
            a += (x[j] - centre[j]) * slopes[j]
            b += (z[j] - centre[j]) * slopes[j]
        eta[first] = a
        r, s = (
            a * weights[first] if signs is None else residual(a, signs[first], weights[first]),
            0.0,
        )
        if first + half < n_rows:
            eta[second] = b
            s = (
                b * weights[second]
                if signs is None
                else residual(b, signs[second], weights[second])
            )
        total += r + s
        v, w = weights[first], weights[second] if first + half < n_rows else 0.0
        for j in range(n_columns):
            a, b = x[j] - centre[j], z[j] - centre[j]
            sums[j] += r * a + s * b
            if signs is not None:
                totals[j] += v * a + w * b
    return np.concatenate((np.full(1, total), sums))


@kernel
def by_columns(
    values: Floats,
    first_row: int,
    centre: Floats,
    slopes: Floats,
    eta: Floats,
    signs: Floats | None,
    weights: Floats,
    totals: Floats,
) -> Floats:
    """`values` is (columns, all rows), of which `eta` covers those from `first_row` on."""
    n_columns = len(values)
    sums, residuals = np.zeros(n_columns + 1), np.empty(_TILE)
    for start in range(0, len(eta), _TILE):
        tile = eta[start : start + _TILE]
        low, high = first_row + start, first_row + start + len(tile)
        for j in range(0, n_columns, 2):
            k = min(j + 1, n_columns - 1)
            x, c, a = values[j, low:high], centre[j], slopes[j]
            z, d, b = values[k, low:high], centre[k], slopes[k] if k > j else 0.0
            for i in range(len(tile)):
                tile[i] += (x[i] - c) * a + (z[i] - d) * b
        for i in range(len(tile)):
            weight = weights[start + i]
            residuals[i] = (
                tile[i] * weight if signs is None else residual(tile[i], signs[start + i], weight)
            )
            sums[0] += residuals[i]
        for j in range(n_columns):
            x, c, mass = values[j, low:high], centre[j], weights[start : start + len(tile)]
            product, total = 0.0, 0.0
            for i in range(len(tile)):
                product += (x[i] - c) * residuals[i]
                if signs is not None:
                    total += (x[i] - c) * mass[i]
            sums[j + 1] += product
            totals[j] += total
    return sums
