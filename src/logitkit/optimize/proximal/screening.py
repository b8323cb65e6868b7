"""Checking that a path's idle columns stay at zero, mostly without reading them.

Along a path, each residual lies close to the span of earlier ones, whose products with the columns
are known. The part e outside that span moves column x's gradient by at most |x| |e|.
"""

from operator import add

import numpy as np

from logitkit.arrays import Floats, Mask
from logitkit.matrices import Matrix, block_size, over_blocks, transposed_product
from logitkit.optimize.proximal.column_cache import ColumnCache

_MOST_KNOWN = 40
_MOST_DOUBTFUL = 0.025  # of the columns; picking out more takes as long as reading them all


class SafeScreening:
    """Bounds on idle columns' gradients, which spare reading them.

    For dense columns, which must not change.
    """

    def __init__(self, matrix: Matrix) -> None:
        def squares(rows: slice) -> Floats:
            block = matrix.block(rows)
            return block.squares(np.ones((1, block.n_rows)))

        self._matrix, self._doubtful = matrix, ColumnCache(matrix)
        self._norms = np.sqrt(
            over_blocks(squares, matrix.n_rows, block_size(2 * matrix.n_columns), add)
        )
        self._known = np.empty((0, matrix.n_rows))
        self._gradients = np.empty((0, matrix.n_columns))

    def gradient(self, residual: Floats, lasso: Floats, inside: Mask) -> Floats:
        """An estimate, which outside the set is exact wherever it could exceed the lasso."""
        shares = residual @ self._known.T
        rest = residual - shares @ self._known
        gradient: Floats = shares @ self._gradients
        reach = abs(gradient) + np.linalg.norm(rest, axis=1)[:, None] * self._norms
        doubtful = np.flatnonzero(~(reach <= lasso).all(0) & ~inside)
        most = _MOST_DOUBTFUL * len(inside)
        missing = np.setdiff1d(doubtful, self._doubtful.columns, assume_unique=True)
        if len(doubtful) <= 4 * most and len(missing) <= most:
            held = np.concatenate([self._doubtful.columns, missing])
            columns = self._doubtful.hold(held if len(held) <= 4 * most else doubtful)
            gradient[:, self._doubtful.columns] += columns.transpose_dot(rest)
            return gradient
        if len(self._known) + len(rest) > max(_MOST_KNOWN, 4 * len(rest)):
            self._known, self._gradients = self._known[:0], self._gradients[:0]
            gradient, rest = 0 * gradient, residual
        # Rounding may leave these a little off the perpendicular, which only loosens the bound.
        fresh = np.linalg.qr(rest.T)[0].T
        found = transposed_product(self._matrix, fresh)
        self._known = np.vstack([self._known, fresh])
        self._gradients = np.vstack([self._gradients, found])
        gradient += (rest @ fresh.T) @ found
        return gradient
