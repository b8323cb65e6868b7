"""Rescaling columns and rows so that a tolerance means the same for all of them."""

import numpy as np

from logitkit.arrays import Floats
from logitkit.matrices import Matrix, block_size, over_blocks


def _nonzero_medians(sizes: Floats) -> Floats:
    """Along each row of non-negative values; zero for a row of zeros."""
    sizes = np.sort(sizes, axis=1)
    middle = ((sizes == 0).sum(1) + sizes.shape[1] - 1) // 2
    return np.take_along_axis(sizes, middle[:, None], axis=1)[:, 0]


class Equilibration:
    """Columns in their typical sizes, and far rows shrunk so that they drown no others."""

    def __init__(self, matrix: Matrix) -> None:
        def medians(rows: slice) -> list[Floats]:
            return [_nonzero_medians(abs(matrix.block(rows).dense(np.float64)))]

        parts = over_blocks(medians, matrix.n_rows, block_size(matrix.n_columns), list.__add__)
        typical = _nonzero_medians(np.transpose(parts))
        self.sizes: Floats = np.where(typical > 0, typical, 1.0)

    def apply(self, block: Matrix) -> tuple[Floats, Floats]:
        """The balanced (columns, rows), and the factor by which each row was shrunk."""
        values = block.dense(np.float64) / self.sizes[:, None]
        shrink = 1 / abs(values).max(0, initial=1.0)
        values *= shrink
        return values, shrink
