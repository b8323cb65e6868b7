"""Compressed rows, whether a sparse matrix's or the codes of factors."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from logitkit.arrays import Floats, Integers, as_vector
from logitkit.kernels import compiled
from logitkit.matrices.base import over_blocks

_NO_DATA = np.empty(0)
_STACKED_ROWS = 2048
_SORTED_ROWS = 2048
_RUN_ENTRIES = 1 << 19  # fewer would not repay a thread


def _side_by_side(columns: Sequence[Any], kind: type) -> Any:
    """In blocks of rows that stay in the cache, which `np.stack` would leave for each column."""
    out: Any = np.empty((len(columns[0]), len(columns)), kind)
    for start in range(0, len(out), _STACKED_ROWS):
        rows = slice(start, start + _STACKED_ROWS)
        out[rows] = np.array([column[rows] for column in columns]).T
    return out


def by_length(lengths: Integers) -> Integers:
    """An order of rows in which equally long ones are neighbours.

    The processor then foresees where each row ends, which nearly halves a pass over short rows.
    Sorting only within stretches leaves each block of rows its share of the work.
    """
    n_rows = len(lengths)
    stretches = np.arange(n_rows) // max(_SORTED_ROWS, n_rows // 256 + 1)
    keys = 256 * stretches + np.minimum(lengths, 255)
    return keys.astype(np.uint16).argsort(kind="stable")  # in 16 bits, this is a radix sort


class Compressed:
    """A matrix in compressed rows.

    Row i has `data[k]` in column `indices[k]`, for k from `starts[i]` to `starts[i + 1]`.

    Factors need no `data`: their codes are the indices and every entry is 1. Entries may be
    unsorted or repeated. A block shares the arrays of the whole.
    """

    def __init__(
        self, starts: Integers, indices: Integers, data: Floats | None, n_columns: int
    ) -> None:
        self.starts = np.ascontiguousarray(starts, np.intp)
        self.indices = np.ascontiguousarray(indices, np.int32)
        if data is not None:
            data = np.ascontiguousarray(
                data, data.dtype if data.dtype == np.float32 else np.float64
            )
        self.data = data
        self.n_rows, self.n_columns = len(starts) - 1, n_columns
        self.size = int(starts[-1] - starts[0])
        self.spare = 0.8
        """The share of the entries that a working copy may hold; less if this is a copy itself."""
        self._views: dict[bool, Any] = {}

    @classmethod
    def of(cls, matrix: Any) -> "Compressed":
        """A SciPy matrix. CSR of float32 or float64 is used in place."""
        given, matrix = matrix, matrix.tocsr()
        data = matrix.data.astype(np.result_type(matrix.dtype, np.float32), copy=False)
        compressed = cls(matrix.indptr, matrix.indices, data, matrix.shape[1])
        if matrix is not given or not np.may_share_memory(data, matrix.data):
            compressed.spare = 0.25
        return compressed

    @classmethod
    def of_codes(
        cls, codes: Sequence[Integers], values: Sequence[Floats | None], n_columns: int
    ) -> "Compressed":
        """One entry per row from each array of column numbers; -1 makes none."""
        indices = _side_by_side(codes, np.int32)
        data = None
        if any(value is not None for value in values):
            ones = np.ones(len(indices))
            data = _side_by_side(
                [ones if each is None else each for each in values], np.float64
            ).ravel()
        if indices.min() >= 0:
            starts = np.arange(0, indices.size + 1, len(codes))
            return cls(starts, indices.ravel(), data, n_columns)
        starts, present = np.zeros(len(indices) + 1, np.intp), indices.ravel() >= 0
        np.cumsum(sum((code >= 0).astype(np.int32) for code in codes), out=starts[1:])
        data = None if data is None else data[present]
        return cls(starts, indices.ravel()[present], data, n_columns)

    def scipy(self, transposed: bool = False) -> Any:
        """A SciPy view of these rows."""
        if transposed not in self._views:
            from scipy.sparse import csc_array, csr_array

            entries = slice(self.starts[0], self.starts[-1])
            data = np.ones(self.size) if self.data is None else self.data[entries]
            kind = np.int32 if self.size < 2**31 else np.int64
            indices = self.indices[entries].astype(kind, copy=False)
            arrays = data, indices, (self.starts - self.starts[0]).astype(kind)
            shape = self.n_rows, self.n_columns
            # The constructors would copy a slice of a larger array.
            view = csc_array(shape[::-1]) if transposed else csr_array(shape)
            view.data, view.indices, view.indptr = arrays
            self._views[transposed] = view
        return self._views[transposed]

    def layout(self) -> tuple[Integers, Integers, Floats]:
        """The arguments that the compiled loops start with."""
        return self.starts, self.indices, _NO_DATA if self.data is None else self.data

    def block(self, rows: slice) -> "Compressed":
        """Consecutive rows."""
        first, last, _ = rows.indices(self.n_rows)
        if last - first == self.n_rows:
            return self
        starts = self.starts[first : last + 1]
        return Compressed(starts, self.indices, self.data, self.n_columns)

    def _like(self, matrix: Any) -> "Compressed":
        data = None if self.data is None else matrix.data
        return Compressed(matrix.indptr, matrix.indices, data, matrix.shape[1])

    def take(self, rows: Integers) -> "Compressed":
        """Chosen rows."""
        return self._like(self.scipy()[rows])

    def _over_runs(self, task: Callable[[slice], None]) -> None:
        """Share the rows among the threads."""
        size = self.n_rows // min(self.size // _RUN_ENTRIES + 1, 8) + 1
        over_blocks(task, self.n_rows, size, lambda *_: None)

    def entries_in(self, places: Integers) -> Integers:
        """How many entries each row has in the columns that have a place."""
        lengths, places = np.empty(self.n_rows, np.intp), places.astype(np.int32)

        def count(rows: slice) -> None:
            compiled.count_entries(self.starts[rows.start :], self.indices, places, lengths[rows])

        self._over_runs(count)
        return lengths

    def moved(
        self,
        places: Integers,
        n_columns: int,
        lengths: Integers | None = None,
        order: Integers | slice = slice(None),
    ) -> "Compressed":
        """Column j becomes column `places[j]`, or goes for -1, and the rows come in this order.

        `lengths` is from `entries_in`.
        """
        lengths = self.entries_in(places) if lengths is None else lengths
        starts, firsts = np.zeros_like(self.starts), np.empty_like(lengths)
        np.cumsum(lengths[order], out=starts[1:])
        firsts[order] = starts[:-1]
        indices, places = np.empty(starts[-1], np.int32), places.astype(np.int32)
        values = _NO_DATA if self.data is None else np.empty(starts[-1], self.data.dtype)

        def copy(rows: slice) -> None:
            layout = self.block(rows).layout()
            compiled.keep_columns(*layout, places, firsts[rows], lengths[rows], indices, values)

        self._over_runs(copy)
        return Compressed(starts, indices, None if self.data is None else values, n_columns)

    def dot(self, coef: Floats) -> Floats:
        """(outputs, columns) to (outputs, rows)."""
        out = np.zeros((self.n_rows, len(coef)))
        compiled.sparse_product(*self.layout(), as_vector(coef.T), out)
        return np.ascontiguousarray(out.T)

    def add_transpose_dot(self, values: Floats, out: Floats) -> None:
        """Add (outputs, rows) into (columns, outputs)."""
        compiled.sparse_transpose_product(*self.layout(), as_vector(values.T), out)

    def add_moments(self, weights: Floats, out: Floats) -> None:
        """Add (outputs, rows) into (columns, outputs, 2), through the entries and their squares."""
        compiled.sparse_moments(*self.layout(), as_vector(weights.T), out)

    def fill_sandwich(self, weights: Floats, out: Floats) -> None:
        """Turn zeros into X'WX."""
        compiled.sparse_sandwich(*self.layout(), as_vector(weights), out)
