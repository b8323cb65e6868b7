"""The copies of columns that the active-set method steps on."""

from abc import ABC, abstractmethod
from math import inf, isqrt
from typing import Any

import numpy as np

from logitkit.arrays import Floats, Integers, Mask, aligned_empty, aligned_zeros
from logitkit.kernels import compiled
from logitkit.matrices.sparse import SideBySide
from logitkit.optimize.objective import Objective
from logitkit.optimize.proximal.screening import CACHED, Screening

_MOST_COPIED = 2**24  # values
_MOST_PRODUCTS = 10**10  # in one factor; keeps Ctrl-C prompt
_MANY_ROWS = 2**14
_COARSE = 0.03  # of a typical value; a far one has left the others too few of 16 bits
_LONG_COLUMN = 256  # sparse values; to copy one in vain costs more than another round


class ActiveColumns(ABC):
    """A matrix's columns, as the compiled steps read them."""

    kernel: Any
    rough: Any
    """The same or rounded, for conjugate gradients."""
    most_members: int
    """The largest factor that is quicker than proximal Newton."""
    members_per_step: float
    """So many rows of a fresh factor cost one step."""
    most_factored: float
    """On more coordinates than this, conjugate gradients are quicker than a factor."""
    iterates: bool
    """Whether conjugate gradients suit a fit from far away, for which a factor is too dear."""
    fewest_new = 300
    """So many coordinates may join in one round, however few are in use."""
    _at_once = True
    """Whether a path copies all the columns at its start."""

    def __init__(self, objective: Objective, screening: Screening) -> None:
        self._matrix, self._screening = objective.rows.matrix, screening
        self._slots, self._count = np.full(objective.shape, -1, np.intp), 0

    @abstractmethod
    def entries(self, coordinates: Integers) -> int:
        """The most values that a product with these coordinates reads."""

    def lacks(self, coordinates: Integers) -> bool:
        """Whether some of these coordinates' columns have yet to be copied."""
        whole = self._count == self._matrix.n_columns
        return not whole and bool((self._slots.take(coordinates) < 0).any())

    def hold(self, wanted: Mask, on_path: bool) -> bool:
        """Copy the columns of the wanted coordinates. False if there is no room."""
        by_column = wanted.reshape(self._slots.shape).any(0) | (on_path and self._at_once)
        columns = np.flatnonzero(by_column & (self._slots[0] < 0))
        if not self._copy(columns):
            return False
        self._slots[:, columns] = np.arange(self._count, self._count + len(columns))
        self._count += len(columns)
        return True

    @abstractmethod
    def _copy(self, columns: Integers) -> bool:
        """Into the next slots."""

    def gradient(self, residual: Floats, lasso: Floats) -> Floats:
        """As `Screening.gradient`."""
        return self._screening.gradient(residual, lasso)


def most_compressed(grouped: bool) -> int:
    """On more sparse values than this, proximal Newton is quicker along a path.

    Threads share its passes, but not the sweeps that groups need.
    """
    return 2**25 if grouped else 2**22


def has_active_columns(objective: Objective, on_path: bool, grouped: bool) -> bool:
    """Whether the rows are at hand, and few enough for a useful number of columns to be copied."""
    matrix = objective.rows.matrix
    if not on_path and matrix.n_rows >= max(_MANY_ROWS, 100 * objective.size):
        return False  # on many rows of few columns, proximal Newton's samples are quicker
    if isinstance(matrix, SideBySide):  # which a path copies whole
        once = CACHED if objective.shape[0] == 1 else CACHED // 8
        most = most_compressed(grouped) if on_path or grouped else once
        return matrix.n_rows * matrix.entries <= most
    return objective.is_dense_at_hand and 16 * matrix.n_rows <= _MOST_COPIED


def active_columns(objective: Objective, screening: Screening, factored: bool) -> ActiveColumns:
    """The copy that suits the matrix's storage. Unless `factored`, it gets no factor."""
    kind = _Compressed if objective.rows.matrix.sparse else _Gathered
    return kind(objective, screening, factored)


class _Gathered(ActiveColumns):
    """Dense columns, copied as they come near their limit."""

    members_per_step = 16.0

    def __init__(self, objective: Objective, screening: Screening, factored: bool) -> None:
        super().__init__(objective, screening)
        n_rows, n_columns = objective.n_rows, objective.shape[1]
        # Pages that are never written to cost nothing.
        self._values = np.empty((min(n_columns, _MOST_COPIED // n_rows), n_rows))
        self._at_once = n_rows * n_columns <= CACHED
        self.kernel = compiled.DenseColumns(self._slots.ravel(), self._values)
        self.most_members = min(2000, isqrt(_MOST_PRODUCTS // n_rows))
        self.most_factored = inf if factored else 0.0
        self.iterates = not factored
        self.rough, self._units = self.kernel, np.empty(len(self._values))
        if not factored and 2 * n_rows * n_columns > CACHED:
            [scratch] = aligned_zeros(1, n_rows)
            arrays = aligned_empty(len(self._values), n_rows, np.int16), self._units, scratch
            self.rough = compiled.RoundedColumns(self._slots.ravel(), arrays, n_rows)

    def entries(self, coordinates: Integers) -> int:
        return len(coordinates) * self._matrix.n_rows

    def _copy(self, columns: Integers) -> bool:
        new = slice(self._count, self._count + len(columns))
        if new.stop > len(self._values):
            return False
        self._matrix.gather(columns, self._values, np.arange(new.start, new.stop))
        if self.rough is not self.kernel:
            self.rough.fill(self._values[new], new.start)
            if not self._units[new].max(initial=0) < _COARSE:
                self.rough = self.kernel
        return True

    def gradient(self, residual: Floats, lasso: Floats) -> Floats:
        if self._at_once and self._count == self._matrix.n_columns:
            return np.asarray(residual.dot(self._values.T).take(self._slots[0], axis=1))
        return super().gradient(residual, lasso)


class _Compressed(ActiveColumns):
    """Sparse columns. Their factor is dense, and soon outweighs them."""

    most_members, members_per_step = 800, 24.0

    def __init__(self, objective: Objective, screening: Screening, factored: bool) -> None:
        super().__init__(objective, screening)
        zeros = aligned_zeros(1, 8 * objective.n_rows).view(np.float64).reshape(-1, 4)
        assert isinstance(self._matrix, SideBySide)
        self._write, size = self._matrix.write_columns, self._matrix.column_sizes.sum()
        self._starts = np.zeros(objective.shape[1] + 1, np.intp)
        self._entries = np.empty(size, np.int32), np.empty(size)
        flags = np.empty(objective.shape[1], np.uint8)
        arrays = self._starts, *self._entries, flags, zeros[: objective.n_rows]
        self.kernel = self.rough = compiled.SparseColumns(self._slots.ravel(), arrays)
        # A factor that will be outgrown is not worth starting, except for a softmax, whose flat
        # directions slow conjugate gradients. A lasso seldom uses more than a column in two rows.
        outgrown = min(objective.n_rows // 2, objective.size) > self.most_members
        self.iterates = objective.shape[0] == 1 or not factored
        starts = factored and (objective.shape[0] > 1 or not outgrown)
        if objective.shape[0] == 1:  # room for the idle columns that are near their limit
            self.most_members += self.most_members // 2
        self.most_factored = self.most_members if starts else 0
        if objective.n_rows * self._matrix.entries >= _LONG_COLUMN * objective.shape[1]:
            self.fewest_new = 100

    def entries(self, coordinates: Integers) -> int:
        return len(self._slots) * int(self._starts[self._count]) + 1

    def _copy(self, columns: Integers) -> bool:
        starts = self._starts[self._count : self._count + len(columns) + 1]
        self._write(columns, starts, *self._entries)
        self.kernel.find_indicators(self._count, len(columns))
        return True
