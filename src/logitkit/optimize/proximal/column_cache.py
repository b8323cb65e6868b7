"""Dense columns that have been picked out of the rows, which is slow enough to do only once."""

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.matrices import Matrix, Stored

_MOST_VALUES = 2**23  # kept for later, besides the columns last asked for


class ColumnCache:
    """Columns that have been gathered from a matrix's rows.

    Hands out copies of a matrix's columns.
    """

    def __init__(self, matrix: Matrix) -> None:
        self.matrix = matrix
        self._columns: dict[int, Floats] = {}

    def missing(self, chosen: Integers) -> list[int]:
        """Those that would have to be picked out."""
        return [column for column in chosen.tolist() if column not in self._columns]

    def columns(self, chosen: Integers) -> Stored:
        """A small share of them, in rising order."""
        if missing := self.missing(chosen):
            fresh = self.matrix.columns(np.array(missing))
            assert fresh is not None
            self._columns.update(
                zip(missing, np.ascontiguousarray(fresh.dense(np.float64)), strict=True)
            )
        values = np.array([self._columns[column] for column in chosen.tolist()])
        if len(self._columns) * self.matrix.n_rows > _MOST_VALUES:
            self._columns = dict(zip(chosen.tolist(), values, strict=True))
        return Stored(values)
