"""Redundant columns, judged by QR, and better coordinates for nearly redundant ones."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import qr_delete, solve_triangular

from logitkit.arrays import Floats, Integers
from logitkit.matrices import Basis, Matrix, block_size, over_blocks
from logitkit.solvers.linalg import run_cubic

_REDUNDANT = 1e-10  # a column is redundant if the earlier ones leave this share of it
_DISTINCT = 1e-4  # and never if they leave this much, however coarsely it is stored


class Rank(NamedTuple):
    """What to do about a matrix's columns."""

    kept: Integers
    """Working columns, the intercept's included."""
    mixing: Floats | None
    """Makes the kept columns orthogonal, where Cholesky would lose the answer without it."""


def typical_sizes(matrix: Matrix) -> Floats:
    """The median size of each column's nonzero values: far values and rare columns leave it be."""
    size = block_size(matrix.n_columns)

    def medians(rows: slice) -> list[Floats]:
        sizes = np.sort(abs(matrix.block(rows).dense(np.float64)), axis=1)
        zeros = (sizes == 0).sum(1)
        middle = np.minimum((zeros + sizes.shape[1] - 1) // 2, sizes.shape[1] - 1)
        return [
            sizes[
                np.arange(len(sizes)),
                np.maximum(middle, np.minimum(zeros, middle + 1)).clip(max=sizes.shape[1] - 1),
            ]
        ]

    parts = np.array(over_blocks(medians, matrix.n_rows, size, list.__add__))
    least = parts.min(0, where=parts > 0, initial=np.inf)
    return np.where(np.isfinite(least), least, 1.0)


def balanced(block: Matrix, sizes: Floats) -> Floats:
    """(columns, rows) in typical sizes, with far rows shrunk so that they drown no others."""
    values = block.dense(np.float64) / sizes[:, None]
    values /= np.maximum(abs(values).max(0, initial=0), 1.0)
    return values


def _triangle(rows: Floats) -> Floats:
    return run_cubic(lambda: np.linalg.qr(rows, mode="r"), min(rows.shape))


def check_rank(matrix: Matrix, basis: Basis, ridge: Floats | None, rounding: float) -> Rank:
    """Of redundant columns the later one goes. `ridge` is per unit of the rows' mean weight."""
    columns, sizes = matrix.n_columns, typical_sizes(matrix)

    def merge(upper: Floats, lower: Floats) -> Floats:
        return _triangle(np.vstack([upper, lower]))

    triangle = over_blocks(
        lambda rows: _triangle(balanced(matrix.block(rows), sizes).T),
        matrix.n_rows,
        max(block_size(columns), 4 * columns),
        merge,
    )
    norms = np.linalg.norm(triangle, axis=0)
    # Rounding happened before centring, so it scales with the uncentred values.
    levels = np.concatenate([np.zeros(int(basis.intercept)), abs(basis.centre) / basis.scale])
    noise = rounding * (norms + levels / sizes * norms[0])
    constant = norms <= 4 * np.finfo(float).eps * levels / sizes * norms[0]
    penalised = np.zeros(columns, bool) if ridge is None else ridge > 0
    if ridge is not None:
        triangle = merge(triangle, np.diag(np.sqrt(ridge) / sizes))

    kept, position = list(range(columns)), 0
    while position < min(len(kept), len(triangle)):
        column, left = kept[position], abs(triangle[position, position])
        redundant = constant[column] or left <= _REDUNDANT * norms[column]
        if not redundant and position and left <= _DISTINCT * norms[column]:
            mix = solve_triangular(triangle[:position, :position], triangle[:position, position])
            redundant = left <= noise[column] + abs(mix) @ noise[kept[:position]]
        if redundant and not penalised[column]:
            del kept[position]
            triangle = qr_delete(
                np.eye(len(triangle), order="F"),
                triangle,
                position,
                which="col",
                check_finite=False,
            )[1]
        else:
            position += 1
    square = triangle[:position, :position]
    chosen = np.array(kept[:position], dtype=np.intp)
    inverse = run_cubic(lambda: np.linalg.inv(square), position)
    if (
        np.linalg.norm(inverse * np.linalg.norm(square, axis=0)[:, None], axis=0).max(initial=0)
        < 300
    ):
        return Rank(chosen, None)
    return Rank(chosen, inverse.T / sizes[chosen])
