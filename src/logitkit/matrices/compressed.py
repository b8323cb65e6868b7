"""Compressed rows, whether a sparse matrix's or the codes of factors."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from logitkit.arrays import Floats, Integers, as_vector
from logitkit.kernels import compiled
from logitkit.matrices.base import over_blocks
from logitkit.runtime.threads import map_reduce

_NO_DATA = np.empty(0)
_STACKED_ROWS = 2048
_RUN_ENTRIES = 1 << 19  # fewer would not repay a thread


def _side_by_side(columns: Sequence[Any], kind: type) -> Any:
    """In blocks of rows that stay in the cache, which `np.stack` would leave for each column."""
    out: Any = np.empty((len(columns[0]), len(columns)), kind)
    for start in range(0, len(out), _STACKED_ROWS):
        rows = slice(start, start + _STACKED_ROWS)
        out[rows] = np.array([column[rows] for column in columns]).T
    return out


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

    def _runs(self) -> list[slice]:
        """Rows for the threads to share."""
        size = self.n_rows // min(self.size // _RUN_ENTRIES + 1, 8) + 1
        return over_blocks(lambda rows: [rows], self.n_rows, size, list.__add__)

    def entries_in(self, places: Integers) -> Integers:
        """How many entries the columns that have a place hold, in each of some runs of rows."""
        runs, places = self._runs(), places.astype(np.int32)

        def count(run: int) -> list[int]:
            entries = slice(self.starts[runs[run].start], self.starts[runs[run].stop])
            return [compiled.count_entries(self.indices[entries], places)]

        return np.array(map_reduce(count, len(runs), list.__add__))

    def moved(
        self, places: Integers, n_columns: int, sizes: Integers | None = None
    ) -> "Compressed":
        """Column j becomes column `places[j]`, or goes for -1. `sizes` is from `entries_in`."""
        ends = np.cumsum([0, *(self.entries_in(places) if sizes is None else sizes)])
        starts, indices = np.zeros_like(self.starts), np.empty(ends[-1], np.int32)
        values = _NO_DATA if self.data is None else np.empty(ends[-1], self.data.dtype)
        runs, places = self._runs(), places.astype(np.int32)

        def copy(run: int) -> None:
            layout, outputs = (
                self.block(runs[run]).layout(),
                (starts[runs[run].start :], indices, values),
            )
            compiled.keep_columns(*layout, places, *outputs, ends[run], ends[run + 1])

        map_reduce(copy, len(runs), lambda *_: None)
        return Compressed(starts, indices, None if self.data is None else values, n_columns)

    def dot(self, coef: Floats) -> Floats:
        """(outputs, columns) to (outputs, rows)."""
        out = np.zeros((self.n_rows, len(coef)))
        compiled.sparse_product(*self.layout(), as_vector(coef.T), out)
        return np.ascontiguousarray(out.T)

    def add_transpose_dot(self, values: Floats, out: Floats, power: int = 1) -> None:
        """Add (outputs, rows) into (columns, outputs), through the entries or their squares."""
        compiled.sparse_transpose_product(*self.layout(), as_vector(values.T), power == 2, out)

    def fill_sandwich(self, weights: Floats, out: Floats) -> None:
        """Turn zeros into X'WX."""
        compiled.sparse_sandwich(*self.layout(), as_vector(weights), out)
