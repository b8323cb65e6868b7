"""Compressed rows, whether a sparse matrix's or the codes of factors."""

from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np

from logitkit.arrays import Floats, Integers, Mask, read_only
from logitkit.matrices.base import over_blocks
from logitkit.runtime.threads import map_reduce

# SciPy's products serve smaller matrices, which should not wait for a compiler.
COMPILED_ENTRIES = 1_000_000


class Compressed:
    """A matrix in compressed rows.

    Row i has `data[k]` in column `indices[k]`, for k from `starts[i]` to `starts[i + 1]`.

    Factors need no `data`: their codes are the indices and every entry is 1. Entries may be
    unsorted or repeated. A block shares the arrays of the whole.
    """

    def __init__(
        self,
        starts: Integers,
        indices: Integers,
        data: Floats | None,
        n_columns: int,
        compiled: bool | None = None,
    ) -> None:
        self.starts, self.indices, self.data = starts, indices, data
        self.n_rows, self.n_columns = len(starts) - 1, n_columns
        self.size = int(starts[-1] - starts[0])
        self.compiled = self.size >= COMPILED_ENTRIES if compiled is None else compiled
        self.spare = 0.8
        """The share of the entries that a working copy may hold; less if this is a copy itself."""
        self._views: list[Any] = []

    @classmethod
    def of(cls, matrix: Any, compiled: bool | None = None) -> "Compressed":
        """A SciPy matrix. CSR of float32 or float64 is used in place."""
        given, matrix = matrix, matrix.tocsr()
        data = matrix.data.astype(np.result_type(matrix.dtype, np.float32), copy=False)
        data = data if data.dtype == np.float32 else data.astype(np.float64, copy=False)
        compressed = cls(matrix.indptr, matrix.indices, data, matrix.shape[1], compiled)
        if matrix is not given or data is not matrix.data:
            compressed.spare = 0.25
        return compressed

    @classmethod
    def of_codes(
        cls, codes: Sequence[Integers], values: Sequence[Floats | None], n_columns: int
    ) -> "Compressed":
        """One entry per row from each array of column numbers; -1 makes none."""
        indices = np.stack(codes, axis=1, dtype=np.int32)
        data = None
        if any(value is not None for value in values):
            ones = np.ones(len(indices))
            data = np.stack([ones if value is None else value for value in values], axis=1).ravel()
        kind = np.int32 if indices.size < 2**31 else np.int64
        if indices.min() >= 0:
            starts = np.arange(0, indices.size + 1, len(codes), dtype=kind)
            return cls(starts, indices.ravel(), data, n_columns)
        starts, present = np.zeros(len(indices) + 1, kind), indices.ravel() >= 0
        np.cumsum(sum((code >= 0).astype(kind) for code in codes), out=starts[1:])
        data = None if data is None else data[present]
        return cls(starts, indices.ravel()[present], data, n_columns)

    def scipy(self, transposed: bool = False) -> Any:
        """A SciPy view of these rows."""
        if not self._views:
            from scipy.sparse import csc_array, csr_array

            entries = slice(self.starts[0], self.starts[-1])
            data = np.ones(self.size) if self.data is None else self.data[entries]
            arrays = (
                data,
                self.indices[entries],
                (self.starts - self.starts[0]).astype(self.indices.dtype),
            )
            shape = self.n_rows, self.n_columns
            views = [csr_array(shape), csc_array(shape[::-1])]
            for view in views:  # the constructors would copy a slice of a larger array
                view.data, view.indices, view.indptr = arrays
            self._views = views
        return self._views[transposed]

    def kernels(self) -> tuple[ModuleType, tuple[Integers, Integers, Floats | None]]:
        """The compiled loops, and the arguments that they all start with."""
        from logitkit.kernels import sparse as sparse_kernels

        starts, indices = (read_only(a.view(f"u{a.itemsize}")) for a in (self.starts, self.indices))
        return sparse_kernels, (
            starts,
            indices,
            None if self.data is None else read_only(self.data),
        )

    def block(self, rows: slice) -> "Compressed":
        """Consecutive rows."""
        first, last, _ = rows.indices(self.n_rows)
        if last - first == self.n_rows:
            return self
        starts = self.starts[first : last + 1]
        return Compressed(starts, self.indices, self.data, self.n_columns, self.compiled)

    def _like(self, matrix: Any) -> "Compressed":
        data = None if self.data is None else matrix.data
        return Compressed(matrix.indptr, matrix.indices, data, matrix.shape[1], self.compiled)

    def take(self, rows: Integers) -> "Compressed":
        """Chosen rows."""
        return self._like(self.scipy()[rows])

    def _runs(self) -> list[slice]:
        """Rows for the threads to share."""
        return over_blocks(lambda rows: [rows], self.n_rows, self.n_rows // 8 + 1, list.__add__)

    def entries_in(self, columns: Mask) -> Integers:
        """How many entries these columns have, in each of some runs of rows."""
        if not self.compiled:
            indices = self.indices[self.starts[0] : self.starts[-1]]
            return np.array([np.count_nonzero(columns[indices])])
        runs = self._runs()

        def count(run: int) -> list[int]:
            kernels, layout = self.block(runs[run]).kernels()
            return [kernels.count(*layout[:2], columns)]

        return np.array(map_reduce(count, len(runs), list.__add__))

    def moved(
        self, places: Integers, n_columns: int, sizes: Integers | None = None
    ) -> "Compressed":
        """Column j becomes column `places[j]`, or goes for -1. `sizes` is from `entries_in`."""
        if not self.compiled:
            entries = slice(self.starts[0], self.starts[-1])
            indices = places.astype(self.indices.dtype)[self.indices[entries]]
            kept = indices >= 0
            starts = np.concatenate([[0], kept.cumsum()])[self.starts - self.starts[0]]
            data = None if self.data is None else self.data[entries][kept]
            return Compressed(starts.astype(indices.dtype), indices[kept], data, n_columns, False)
        ends = np.cumsum([0, *(self.entries_in(places >= 0) if sizes is None else sizes)])
        starts, indices = np.zeros_like(self.starts), np.empty(ends[-1], self.indices.dtype)
        values = np.empty(0) if self.data is None else np.empty(ends[-1], self.data.dtype)
        runs, places = self._runs(), places.astype(np.int32)

        def copy(run: int) -> None:
            kernels, layout = self.block(runs[run]).kernels()
            outputs = starts[runs[run].start :], indices, values
            kernels.keep_columns(*layout, places, *outputs, ends[run], ends[run + 1])

        map_reduce(copy, len(runs), lambda *_: None)
        return Compressed(starts, indices, None if self.data is None else values, n_columns, True)

    def dot(self, coef: Floats) -> Floats:
        """(outputs, columns) to (outputs, rows)."""
        if len(coef) == 1:
            return np.asarray(self.scipy() @ coef[0])[None]
        by_column = np.ascontiguousarray(coef.T)
        if not self.compiled:
            return np.ascontiguousarray((self.scipy() @ by_column).T)
        kernels, layout = self.kernels()
        return np.ascontiguousarray(kernels.dot(*layout, by_column).T)

    def add_transpose_dot(self, values: Floats, out: Floats, power: int = 1) -> None:
        """Add (outputs, rows) into (columns, outputs), through the entries or their squares."""
        if self.compiled and len(values) > 1:
            kernels, layout = self.kernels()
            kernels.transpose_dot(*layout, np.ascontiguousarray(values.T), power, out)
        elif self.compiled and power == 2:
            kernels, layout = self.kernels()
            kernels.squares(*layout, np.ascontiguousarray(values[0]), out[:, 0])
        else:
            matrix = self.scipy(transposed=True)
            if power == 2:
                matrix = matrix._with_data(np.square(matrix.data, dtype=np.float64), copy=False)
            out += matrix @ values.T

    def fill_sandwich(self, weights: Floats, out: Floats) -> None:
        """Turn zeros into X'WX."""
        if self.compiled:
            kernels, layout = self.kernels()
            kernels.sandwich(*layout, np.ascontiguousarray(weights), out)
        else:
            from scipy.sparse import diags_array

            out += (self.scipy(transposed=True) @ (diags_array(weights) @ self.scipy())).toarray()
