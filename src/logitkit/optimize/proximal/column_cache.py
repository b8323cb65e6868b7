"""Dense columns that have been picked out of the rows, which is slow enough to do only once."""

import numpy as np

from logitkit.arrays import Integers
from logitkit.matrices import Matrix, Stored


class ColumnCache:
    """A copy of some of a matrix's columns. When they change, those that stay are hardly moved."""

    def __init__(self, matrix: Matrix) -> None:
        self._matrix, self._values = matrix, np.empty((0, matrix.n_rows))
        self.columns: Integers = np.empty(0, np.intp)
        """Which column each of the copy's is. The first of the matrix's stays first."""

    def hold(self, chosen: Integers) -> Stored:
        """The chosen columns, in the order of `columns`. An earlier result is overwritten."""
        size, old = len(chosen), self._values
        marks = np.zeros(self._matrix.n_columns, bool)
        marks[chosen] = True
        staying = np.flatnonzero(marks[self.columns])
        marks[self.columns] = False
        fresh, inside = np.flatnonzero(marks), staying[staying < size]
        if size > len(old):  # pages that are never written to cost nothing
            self._values = np.empty((min(3 * size, self._matrix.n_columns), old.shape[1]))
            self._values[: len(self.columns)] = old[: len(self.columns)]
        columns = np.full(size, -1)
        columns[inside] = self.columns[inside]
        holes, beyond = np.flatnonzero(columns < 0), staying[len(inside) :]
        columns[holes] = np.concatenate([fresh, self.columns[beyond]])
        self._values[holes[len(fresh) :]] = self._values[beyond]
        self._matrix.gather(fresh, self._values, holes[: len(fresh)])
        self.columns = columns
        return Stored(self._values[:size])
