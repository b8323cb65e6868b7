"""Sparse columns and factor codes, side by side with dense columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from logitkit.arrays import Floats, Integers, Precision, as_vector
from logitkit.kernels import compiled
from logitkit.matrices.base import Basis, Matrix, block_size, not_finite
from logitkit.matrices.compressed import Compressed, by_length
from logitkit.matrices.dense import Dense
from logitkit.matrices.stored import Stored

_PROBE_ROWS = 25
_SHARED_ENTRIES = 400_000  # from here, a pass repays a second thread
_FAR_FROM_ZERO = 30.0  # in spreads; such a column loses digits unless it is centred


def _places_among(columns: Integers, n_columns: int) -> Integers:
    """Each column's position in `columns`, or -1."""
    places = np.full(n_columns, -1, np.intp)
    places[columns] = np.arange(len(columns))
    return places


@dataclass
class Sparse:
    """Compressed rows, with dense columns standing at `places`, where the former are empty.

    Only the dense columns are centred and scaled: a sparse column's typical value is zero.
    """

    compressed: Compressed
    dense: Dense
    places: Integers
    names: Sequence[object] | None = None
    rows: Integers | None = None
    """The caller's row numbers, for messages."""

    def __post_init__(self) -> None:
        self.n_rows, self.n_columns = self.compressed.n_rows, self.compressed.n_columns
        self.entries: float = self.compressed.size / max(self.n_rows, 1) + len(self.places)

    @classmethod
    def of(cls, matrix: Any, centring: bool = False) -> "Sparse":
        """A SciPy matrix. With `centring`, full columns such as years are set apart as dense."""
        compressed = Compressed.of(matrix)
        places = _needing_centres(compressed) if centring else np.empty(0, np.intp)
        if not len(places):
            return cls(compressed, Dense(np.empty((compressed.n_rows, 0))), places)
        dense = Dense(compressed.scipy()[:, places].toarray())
        others = np.arange(compressed.n_columns)
        others[places] = -1
        return cls(compressed.moved(others, compressed.n_columns), dense, places)

    @property
    def rounding(self) -> float:
        data = self.compressed.data
        single = data is not None and data.dtype == np.float32
        return max(self.dense.rounding, float(np.finfo(np.float32).eps) * single)

    def select(self, columns: Integers) -> "Sparse":
        moves = _places_among(columns, self.n_columns)
        kept_dense = np.flatnonzero(moves[self.places] >= 0)
        return Sparse(
            self.compressed.moved(moves, len(columns)),
            self.dense.select(kept_dense),
            moves[self.places[kept_dense]],
            None if self.names is None else [self.names[column] for column in columns],
            self.rows,
        )

    def take(self, rows: Integers) -> "Sparse":
        original = rows if self.rows is None else self.rows[rows]
        compressed, dense = self.compressed.take(rows), self.dense.take(rows)
        return replace(self, compressed=compressed, dense=dense, rows=original)

    def gathered(self) -> "Sparse":
        return replace(self, dense=self.dense.gathered())

    def robust_basis(self, intercept: bool) -> Basis:
        basis = Basis(np.zeros(self.n_columns), np.ones(self.n_columns), intercept)
        if len(self.places):
            basis.centre[self.places], basis.scale[self.places], _ = self.dense.robust_basis(
                intercept
            )
        return basis

    def _canonical(self) -> Any:
        matrix = self.compressed.scipy()
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        return matrix

    def moments(self, weights: Floats | None) -> tuple[Floats, Floats]:
        shares = np.ones(self.n_rows) if weights is None else weights
        plain = self.compressed
        plain = plain if plain.data is None else Compressed.of(self._canonical())
        sums = np.zeros((self.n_columns, 1, 2))
        plain.add_moments(shares[None] / shares.sum(), sums)
        mean, square = sums[:, 0].T.copy()
        variance = square - mean * mean
        deviation = np.sqrt(np.where(variance > 1e-12 * square, variance, 0))
        if len(self.places):
            mean[self.places], deviation[self.places] = self.dense.moments(weights)
        return mean, deviation

    def ranges(self) -> Floats:
        return np.asarray(self.extremes().sum(0))

    def extremes(self) -> Floats:
        matrix = self._canonical()
        ends = np.array(
            [extreme.toarray().ravel() for extreme in (matrix.max(0), -matrix.min(0))], float
        )
        if len(self.places):
            ends[:, self.places] = self.dense.extremes()
        return ends

    def dot(self, rows: slice, slopes: Floats) -> Floats:
        eta = self.compressed.block(rows).dot(slopes)
        if len(self.places):
            eta += self.dense.dot(rows, slopes[:, self.places])
        return eta

    def in_basis(self, basis: Basis) -> Matrix:
        centre, scale, intercept = basis
        dense_part = self.dense.in_basis(Basis(centre[self.places], scale[self.places], intercept))
        dense = np.ascontiguousarray(dense_part.dense(np.float64))
        places = np.concatenate([np.zeros(int(intercept), np.intp), self.places + intercept])
        return SideBySide(self.compressed, dense, places, int(intercept))

    def check_finite(self) -> None:
        starts, data = self.compressed.starts, self.compressed.data
        if data is not None and not (finite := np.isfinite(data[: starts[-1]])).all():
            entry = int(finite.argmin())
            row, column = starts.searchsorted(entry, "right") - 1, self.compressed.indices[entry]
            raise not_finite(
                data[entry], row if self.rows is None else self.rows[row], column, self.names
            )
        names = [int(p) if self.names is None else self.names[p] for p in self.places]
        dense = self.dense
        values = dense.values if dense.columns is None else dense.values[:, dense.columns]
        Dense(values, names, dense.rows).check_finite()


def _needing_centres(compressed: Compressed) -> Integers:
    (starts, indices, _), n_rows = compressed.layout(), compressed.n_rows
    rows = range(0, n_rows, max(1, n_rows // _PROBE_ROWS) | 1)
    entries = [indices[:0], *(indices[starts[row] : starts[row + 1]] for row in rows)]
    columns, counts = np.unique(np.concatenate(entries), return_counts=True)
    full = columns[counts > 0.75 * len(rows)]  # with more zeros, the spread includes zero
    if not len(full):
        return np.empty(0, np.intp)
    probe = compressed.scipy()[:: rows.step][:, full].toarray()
    centre, scale, _ = Dense(probe).robust_basis(intercept=True)
    return np.array(full[abs(centre) > _FAR_FROM_ZERO * scale])


class SideBySide:
    """Working columns. `dense` is (columns, rows), and the compressed ones start at `shift`."""

    sparse = True

    def __init__(self, compressed: Compressed, dense: Floats, places: Integers, shift: int) -> None:
        self._compressed, self._dense, self._places, self._shift = compressed, dense, places, shift
        self.n_rows, self.n_columns = compressed.n_rows, shift + compressed.n_columns
        self.entries: float = compressed.size / max(self.n_rows, 1) + len(places)

    def block_rows(self, extra: int) -> int:
        # Each block makes a sum per column, which must not outweigh reading the block.
        size = max(
            block_size(round(self.entries) // 4 + extra),
            int(24 * self.n_columns / max(self.entries, 1)),
        )
        shared = self.n_rows * self.entries > max(_SHARED_ENTRIES, 8 * self.n_columns)
        return min(size, self.n_rows // 2 + 1) if shared else size

    def block(self, rows: slice) -> Matrix:
        return SideBySide(
            self._compressed.block(rows), self._dense[:, rows], self._places, self._shift
        )

    def take(self, rows: Integers) -> Matrix:
        dense = self._dense.take(rows, axis=1)
        return SideBySide(self._compressed.take(rows), dense, self._places, self._shift)

    def columns(self, chosen: Integers) -> Matrix | None:
        return self._copy(chosen, lambda _: slice(None))[0]

    def columns_for_passes(self, chosen: Integers) -> tuple[Matrix | None, Integers | slice]:
        """As `columns`, with the rows in the order that is quickest to read; and that order."""
        return self._copy(chosen, by_length)

    def _copy(
        self, chosen: Integers, arrange: Callable[[Integers], Integers | slice]
    ) -> tuple[Matrix | None, Integers | slice]:
        moves = _places_among(chosen, self.n_columns)
        lengths = self._compressed.entries_in(moves[self._shift :])
        if lengths.sum() > self._compressed.spare * self._compressed.size:
            return None, slice(None)
        kept, order = moves[self._places] >= 0, arrange(lengths)
        compressed = self._compressed.moved(moves[self._shift :], len(chosen), lengths, order)
        dense = np.ascontiguousarray(self._dense[kept][:, order])
        return SideBySide(compressed, dense, moves[self._places[kept]], 0), order

    def gather(self, chosen: Integers, out: Floats, places: Integers) -> None:
        out[places] = self.by_column()[:, chosen].toarray().T

    def dot(self, coef: Floats) -> Floats:
        eta: Floats = self._compressed.dot(coef[:, self._shift :])
        eta += Stored(self._dense).dot(coef[:, self._places])
        return eta

    def transpose_dot(self, values: Floats) -> Floats:
        out = np.zeros((self.n_columns, len(values)))
        self._compressed.add_transpose_dot(values, out[self._shift :])
        out[self._places] = Stored(self._dense).transpose_dot(values).T
        return out.T

    def moments(self, weights: Floats) -> Floats:
        out = np.zeros((self.n_columns, len(weights), 2))
        self._compressed.add_moments(weights, out[self._shift :])
        out[self._places] = Stored(self._dense).moments(weights).T
        return out.T

    def sandwich(self, weights: Floats, precision: Precision) -> Floats:
        out = np.zeros((self.n_columns, self.n_columns))
        if 6 * self.entries > self.n_columns:  # so full that BLAS is quicker, a few rows at a time
            size = max(block_size(self.n_columns), self.n_columns)
            for rows in (slice(start, start + size) for start in range(0, self.n_rows, size)):
                out += Stored(self.block(rows).dense(np.float64)).sandwich(
                    weights[rows], np.float64
                )
            return out
        self._compressed.fill_sandwich(weights, out[self._shift :, self._shift :])
        if len(self._places):
            edge = self.transpose_dot(self._dense * weights)
            out[self._places], out[:, self._places] = edge, edge.T
        return out

    def reach(self) -> Floats:
        matrix, out = self._compressed.scipy(), np.zeros(self.n_columns)
        np.maximum.at(out[self._shift :], matrix.indices, np.abs(matrix.data, dtype=np.float64))
        out[self._places] = abs(self._dense).max(1)
        return out

    def quadratics(self, forms: Floats) -> Floats:
        matrix = self._compressed.scipy()
        lengths = np.diff(matrix.indptr)
        if 20 * (lengths.max() + len(self._places)) > self.n_columns:
            return Stored(self.dense(np.float64)).quadratics(forms)
        # With few entries in a row, look up only their pairs.
        filled = np.arange(lengths.max()) < lengths[:, None]
        columns, values = np.zeros(filled.shape, np.intp), np.zeros(filled.shape)
        columns[filled], values[filled] = matrix.indices + self._shift, matrix.data
        entries = [*zip(columns.T, values.T, strict=True)]
        entries += zip(self._places[:, None], self._dense, strict=True)
        out = np.zeros((self.n_rows, len(forms), len(forms)))
        for (left, x), (right, z) in product(entries, entries):
            out += forms[:, left, :, right] * (x * z)[:, None, None]
        return out.transpose(1, 2, 0)

    @cached_property
    def column_sizes(self) -> Integers:
        """How many entries each has."""
        sizes, (starts, indices, _) = np.zeros(self.n_columns, np.intp), self._compressed.layout()
        compiled.count_columns(indices[starts[0] : starts[-1]], sizes[self._shift :])
        sizes[self._places] = self.n_rows
        return sizes

    def write_columns(self, chosen: Integers, starts: Integers, rows: Any, data: Floats) -> None:
        """Compress columns into `rows` and `data` from `starts[0]` on, and set the other starts."""
        starts[1:] = starts[0] + self.column_sizes[chosen].cumsum()
        spans = np.full((3, self.n_columns), -1, np.intp)
        spans[:2, chosen], spans[2, chosen] = starts[:-1], starts[1:]
        compressed = np.ascontiguousarray(spans[:, self._shift :])
        compiled.transpose_rows(*self._compressed.layout(), compressed, rows, data)
        for (first, end), values in zip(spans[1:, self._places].T, self._dense, strict=True):
            if first >= 0:
                rows[first:end], data[first:end] = np.arange(self.n_rows), values

    def by_column(self) -> Any:
        from scipy.sparse import csc_array

        size, starts = int(self.column_sizes.sum()), np.zeros(self.n_columns + 1, np.intp)
        rows, data = np.empty(size, np.int32), np.empty(size)
        self.write_columns(np.arange(self.n_columns), starts, rows, data)
        starts = starts.astype(np.int32 if size < 2**31 else np.int64)
        return csc_array((data, rows, starts), (self.n_rows, self.n_columns))

    def dense(self, precision: Precision) -> Floats:
        out = np.empty((self.n_columns, self.n_rows), precision)
        out[self._shift :] = self._compressed.scipy(transposed=True).toarray(order="C")
        out[self._places] = self._dense
        return out

    def fused_products(self, rows: slice, coef: Floats, rule: Any) -> Floats:
        out, dense_sums = np.zeros(self.n_columns), np.zeros(len(self._places))
        slopes = as_vector(coef[self._shift :]), coef[self._places]
        layout = *self._compressed.block(rows).layout(), self._dense[:, rows]
        compiled.sparse_pass(*layout, *slopes, rule, out[self._shift :], dense_sums)
        out[self._places] = dense_sums
        return out
