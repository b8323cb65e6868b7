"""Spline columns kept as each row's piece and its offset there, beside some dense columns.

A variable then takes ten bytes a row, however many columns it makes, and X'WX is a set of
cross-tabulations by piece, as in mgcv's bam. Unlike there, no value is rounded: each cell adds up
the powers of the offsets.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import add
from typing import Any, NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers, Precision
from logitkit.kernels import compiled
from logitkit.matrices.base import Basis, Matrix, Source, block_size, over_blocks
from logitkit.matrices.dense import Dense

MOST_PIECES = 600

_BLOCK_ROWS = 32_000  # enough to outweigh folding a block's tables into columns


class Cubics(NamedTuple):
    """Functions of one variable that are cubic in pieces, at some rows."""

    pieces: Integers
    offsets: Floats
    table: Floats
    """(pieces, 4, functions): the coefficients of the offset's powers."""

    @classmethod
    def at(cls, x: Floats, knots: Floats, table: Floats) -> "Cubics":
        """There is a piece on either side of the knots, and one between each two."""
        pieces, offsets = np.empty(len(x), np.uint16), np.empty(len(x))
        compiled.locate_pieces(np.ascontiguousarray(x), knots, pieces, offsets)
        return cls(pieces, offsets, np.ascontiguousarray(table))

    def values(self) -> Floats:
        """(functions, rows)."""
        out = np.zeros((len(self.pieces), self.table.shape[2]))
        compiled.cubic_dot(self.pieces[None], self.offsets[None], self.table, out)
        return out.T

    def means(self) -> Floats:
        """Of each function, over the rows."""
        sums, ones = np.zeros((len(self.table), 4, 1)), np.ones((len(self.pieces), 1))
        compiled.cubic_sums(self.pieces[None], self.offsets[None], ones, sums)
        return np.asarray((self.table * sums).sum((0, 1)) / len(ones))


def _aligned_cells(count: int) -> Floats:
    """Zeros of shape (count, count, 16), whose cells do not straddle lines of the cache."""
    memory = np.zeros(16 * count * count + 8)
    start = -memory.ctypes.data % 64 // 8
    return memory[start : start + len(memory) - 8].reshape(count, count, 16)


@dataclass
class _Columns:
    """Linear combinations of some dense features, of which the first is 1, and of the powers."""

    plain: Matrix
    pieces: Integers
    offsets: Floats
    loadings: Any
    """A SciPy sparse array, (columns, features)."""

    sparse = True

    def __post_init__(self) -> None:
        self.n_rows, self.n_columns = self.plain.n_rows, int(self.loadings.shape[0])
        self._split = self.plain.n_columns
        self._n_pieces = (self.loadings.shape[1] - self._split) // 4

    @property
    def entries(self) -> float:
        return self._split + 4 * len(self.pieces)

    def block_rows(self, extra: int) -> int:
        return min(_BLOCK_ROWS, 4 * block_size(self._split + extra))

    def columns(self, chosen: Integers) -> "_Columns":
        return replace(self, loadings=self.loadings[chosen])

    def gather(self, chosen: Integers, out: Floats, places: Integers) -> None:
        out[places] = self.columns(chosen).dense(np.float64)

    def block(self, rows: slice) -> "_Columns":
        return _Columns(
            self.plain.block(rows), self.pieces[:, rows], self.offsets[:, rows], self.loadings
        )

    def take(self, rows: Integers) -> "_Columns":
        pieces, offsets = self.pieces.take(rows, axis=1), self.offsets.take(rows, axis=1)
        return _Columns(self.plain.take(rows), pieces, offsets, self.loadings)

    def _cubic_dot(self, table: Floats) -> Floats:
        out = np.zeros((self.n_rows, table.shape[1]))
        table = np.ascontiguousarray(table).reshape(self._n_pieces, 4, table.shape[1])
        compiled.cubic_dot(self.pieces, self.offsets, table, out)
        return out.T

    def _cubic_sums(self, values: Floats) -> Floats:
        out = np.zeros((self._n_pieces, 4, len(values)))
        compiled.cubic_sums(self.pieces, self.offsets, np.ascontiguousarray(values.T), out)
        return out.reshape(4 * self._n_pieces, len(values))

    def dot(self, coef: Floats) -> Floats:
        table = self.loadings.T @ coef.T
        eta = self.plain.dot(np.ascontiguousarray(table[: self._split].T))
        eta += self._cubic_dot(table[self._split :])
        return eta

    def transpose_dot(self, values: Floats) -> Floats:
        sums = np.vstack([self.plain.transpose_dot(values).T, self._cubic_sums(values)])
        return np.asarray((self.loadings @ sums).T)

    def sandwich(self, weights: Floats, precision: Precision) -> Floats:
        count, split = self._n_pieces, self._split
        cells = _aligned_cells(count)
        compiled.cubic_cross_tabulate(
            self.pieces, self.offsets, np.ascontiguousarray(weights), cells
        )
        np.einsum("aak->ak", cells)[...] /= 2
        half = np.zeros((split + 4 * count,) * 2)
        half[:split, :split] = self.plain.sandwich(weights, np.float64) / 2
        half[split:, :split] = self._cubic_sums(self.plain.dense(np.float64) * weights)
        half[split:, split:] = (
            cells.reshape(count, count, 4, 4).swapaxes(1, 2).reshape(4 * count, -1)
        )
        half = self.loadings @ (self.loadings @ half).T
        return np.asarray(half + half.T)

    def quadratics(self, forms: Floats) -> Floats:
        count, split, plain = self._n_pieces, self._split, self.plain.dense(np.float64)
        out = np.empty((len(forms), len(forms), self.n_rows))
        for k, m in np.ndindex(out.shape[:2]):
            form = self.loadings.T @ (self.loadings.T @ (forms[k, :, m] + forms[k, :, m].T)).T
            halves = form[:split, :split].dot(plain) / 2 + self._cubic_dot(form[split:, :split])
            out[k, m] = np.einsum("ji,ji->i", halves, plain)
            cells = _aligned_cells(count)
            cells.reshape(count, count, 4, 4)[...] = (
                form[split:, split:].reshape(count, 4, count, 4).swapaxes(1, 2)
            )
            np.einsum("aak->ak", cells)[...] /= 2
            compiled.cubic_quadratics(self.pieces, self.offsets, cells, out[k, m])
        return out

    def dense(self, precision: Precision) -> Floats:
        return self.dot(np.eye(self.n_columns)).astype(precision, copy=False)

    def moments(self, weights: Floats) -> Floats:
        squares = [self.sandwich(row, np.float64).diagonal() for row in weights]
        return np.array([self.transpose_dot(weights), squares])

    def reach(self) -> Floats:
        return np.asarray(abs(self.dense(np.float64)).max(1))

    def by_column(self) -> Any:
        from scipy.sparse import csr_array

        return csr_array(self.dense(np.float64)).T


class Piecewise:
    """A source with spline columns."""

    def __init__(self, columns: _Columns, rounding: float) -> None:
        self._columns, self.rounding = columns, rounding
        self.n_rows, self.n_columns, self.entries = (
            columns.n_rows,
            columns.n_columns,
            columns.entries,
        )

    @classmethod
    def of(cls, dense: Source, splines: Sequence[Cubics], places: Integers) -> "Piecewise":
        """The dense columns and then the splines' become the columns at `places`."""
        from scipy.sparse import block_diag, csr_array

        basis = dense.robust_basis(intercept=True)
        tables = [spline.table.reshape(-1, spline.table.shape[2]).T for spline in splines]
        parts = [np.column_stack([basis.centre, np.diag(basis.scale)]), *tables]
        loadings = csr_array(block_diag([csr_array(part) for part in parts]))[np.argsort(places)]
        firsts = np.cumsum([0, *(len(spline.table) for spline in splines[:-1])], dtype=np.uint16)
        pieces = np.array([spline.pieces for spline in splines]) + firsts[:, None]
        offsets = np.array([spline.offsets for spline in splines])
        return cls(_Columns(dense.in_basis(basis), pieces, offsets, loadings), dense.rounding)

    def _as_dense(self, rows: slice) -> Dense:
        return Dense(self._columns.block(rows).dense(np.float64).T)

    def select(self, columns: Integers) -> Source:
        chosen = Piecewise(self._columns.columns(columns), self.rounding)
        if len(columns) > self.entries / 2 + self._columns.plain.n_columns:
            return chosen
        values = np.empty((len(columns), self.n_rows))

        def fill(rows: slice) -> None:
            values[:, rows] = chosen.dot(rows, np.eye(len(columns)))

        over_blocks(fill, self.n_rows, block_size(2 * len(columns) + 1), lambda *_: None)
        return Dense(values.T, stored_as=np.dtype(np.float32) if self.rounding > 1e-10 else None)

    def take(self, rows: Integers) -> "Piecewise":
        return Piecewise(self._columns.take(rows), self.rounding)

    def gathered(self) -> "Piecewise":
        return self

    def robust_basis(self, intercept: bool) -> Basis:
        probe = self.take(np.arange(0, self.n_rows, max(self.n_rows // 24, 1) | 1))
        return probe._as_dense(slice(None)).robust_basis(intercept)

    def moments(self, weights: Floats | None) -> tuple[Floats, Floats]:
        basis = self.robust_basis(intercept=True)
        matrix, mass = self.in_basis(basis), np.ones(self.n_rows) if weights is None else weights
        sums: Floats = over_blocks(
            lambda rows: matrix.block(rows).sandwich(mass[rows], np.float64),
            self.n_rows,
            matrix.block_rows(0),
            add,
        )
        first, second = sums[0, 1:] / sums[0, 0], sums.diagonal()[1:] / sums[0, 0]
        return basis.centre + first * basis.scale, np.sqrt(
            np.maximum(second - first**2, 0)
        ) * basis.scale

    @cached_property
    def _extremes(self) -> Floats:
        size = block_size(2 * self.n_columns)
        return over_blocks(lambda rows: self._as_dense(rows).extremes(), self.n_rows, size, np.fmax)

    def extremes(self) -> Floats:
        return self._extremes

    def ranges(self) -> Floats:
        return np.asarray(self._extremes.sum(0))

    def dot(self, rows: slice, slopes: Floats) -> Floats:
        return self._columns.block(rows).dot(slopes)

    def in_basis(self, basis: Basis) -> Matrix:
        from scipy.sparse import csr_array, diags_array, vstack

        loadings = self._columns.loadings
        one = csr_array(np.eye(1, loadings.shape[1]))
        working = diags_array(1 / basis.scale) @ (loadings - csr_array(basis.centre[:, None]) @ one)
        return replace(
            self._columns,
            loadings=csr_array(vstack([one, working]) if basis.intercept else working),
        )

    def check_finite(self) -> None:
        """Its values were checked when it was made."""
