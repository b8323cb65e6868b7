"""Dense working columns that are held in an array, and those that are derived from others."""

from collections.abc import Callable
from typing import Any

import numpy as np

from logitkit.arrays import Floats, Integers, Precision, as_vector
from logitkit.kernels import compiled
from logitkit.matrices.base import BLOCK_BYTES, Basis, Matrix, block_size, over_blocks

FEW_COLUMNS = 32  # up to here they are held by column, and BLAS is slow to cross them
_FLOATS = np.dtype(np.float64), np.dtype(np.float32)


class _Full:
    """What all matrices without zeros to skip have in common."""

    sparse = False
    n_columns: int

    @property
    def entries(self) -> float:
        return self.n_columns

    def block_rows(self, extra: int) -> int:
        # Each block makes a sum per column, which a handful of very long rows would not repay.
        return max(
            block_size(self.n_columns + extra), min(64, 8 * block_size(self.n_columns + extra))
        )

    def dense(self, precision: Precision) -> Floats:
        raise NotImplementedError

    def gather(self, chosen: Integers, out: Floats, places: Integers) -> None:
        out[places] = self.dense(np.float64)[chosen]

    def reach(self) -> Floats:
        return np.asarray(abs(self.dense(np.float32)).max(1), np.float64)

    def quadratics(self, forms: Floats) -> Floats:
        values = self.dense(np.float64)
        halves = forms.reshape(-1, len(values)).dot(values).reshape(*forms.shape[:3], -1)
        return np.asarray(np.einsum("kjli,ji->kli", halves, values))

    def by_column(self) -> Any:
        from scipy.sparse import csr_array

        return csr_array(self.dense(np.float64)).T


class Stored(_Full):
    """Working columns held as a (columns, rows) array of float64 or float32."""

    def __init__(self, values: Floats) -> None:
        self._values = values
        self.n_columns, self.n_rows = values.shape

    @classmethod
    def copy_of(cls, matrix: Matrix, precision: Precision) -> "Stored":
        """Gather a matrix that will be read many times."""
        by_row = matrix.block(slice(0, 2)).dense(precision).flags.f_contiguous
        values = np.empty((matrix.n_columns, matrix.n_rows), precision, "F" if by_row else "C")

        def fill(rows: slice) -> None:
            values[:, rows] = matrix.block(rows).dense(precision)

        over_blocks(fill, matrix.n_rows, block_size(2 * matrix.n_columns), lambda *_: None)
        return cls(values)

    def block_rows(self, extra: int) -> int:
        # Cutting short columns would turn every product into a strided one.
        by_column = self._values.flags.c_contiguous and self.n_rows <= 2048
        return (
            self.n_rows
            if by_column and self._values.nbytes < 8 * BLOCK_BYTES
            else super().block_rows(extra)
        )

    def block(self, rows: slice) -> "Stored":
        return Stored(self._values[:, rows])

    def take(self, rows: Integers) -> "Stored":
        return Stored(self._values[:, rows])

    def columns(self, chosen: Integers) -> "Stored":
        return Stored(self._values[chosen])

    def gather(self, chosen: Integers, out: Floats, places: Integers) -> None:
        plain = Basis(np.zeros(len(chosen)), np.ones(len(chosen)), False)
        gather_columns(self._values.T.__getitem__, 4 * len(chosen), chosen, plain, out, places)

    def dot(self, coef: Floats) -> Floats:
        if self._values.itemsize == 8:
            return product(coef, self._values)
        return product(coef.astype(np.float32), self._values).astype(np.float64)

    def transpose_dot(self, values: Floats) -> Floats:
        if self._values.itemsize == 8:
            return product(values, self._values.T)
        return product(values.astype(np.float32), self._values.T).astype(np.float64)

    def fused_products(self, rows: slice, coef: Floats, rule: Any) -> Floats:
        zeros = np.zeros(self.n_columns)
        return fused_pass(self._values.T[rows], zeros, 0.0, as_vector(coef), rule)[1:]

    def sandwich(self, weights: Floats, precision: Precision) -> Floats:
        if self.n_columns <= FEW_COLUMNS and self._values.strides[1] == self._values.itemsize:
            out = np.zeros((self.n_columns, self.n_columns))
            compiled.small_sandwich(self._values, as_vector(weights), out)
            return out
        half = np.multiply(self._values, np.sqrt(weights, dtype=precision), dtype=precision)
        return np.asarray(half.dot(half.T), np.float64)

    def moments(self, weights: Floats) -> Floats:
        if len(weights) == 1:  # which needs no copy
            unchanged = np.zeros(self.n_columns), np.ones(self.n_columns)
            return centred_moments(self._values.T, *unchanged, weights[0])[:, None]
        squares = Stored(np.square(self._values))
        return np.array([self.transpose_dot(weights), squares.transpose_dot(weights)])

    def dense(self, precision: Precision) -> Floats:
        return self._values.astype(precision, copy=False)


class Derived(_Full):
    """Working columns that are computed anew whenever they are needed."""

    def columns(self, chosen: Integers) -> Matrix | None:
        return Stored(self.dense(np.float64)[chosen])

    def dot(self, coef: Floats) -> Floats:
        return Stored(self.dense(np.float64)).dot(coef)

    def transpose_dot(self, values: Floats) -> Floats:
        return Stored(self.dense(np.float64)).transpose_dot(values)

    def sandwich(self, weights: Floats, precision: Precision) -> Floats:
        return Stored(self.dense(precision)).sandwich(weights, precision)

    def moments(self, weights: Floats) -> Floats:
        return Stored(self.dense(np.float64)).moments(weights)


class Mixed(Derived):
    """Linear combinations of another matrix's columns: row j of `mixing` makes column j."""

    def __init__(self, matrix: Matrix, mixing: Floats) -> None:
        self._matrix, self._mixing = matrix, mixing
        self.n_rows, self.n_columns = matrix.n_rows, len(mixing)

    def block(self, rows: slice) -> Matrix:
        return Stored(self._mixing @ self._matrix.block(rows).dense(np.float64))

    def take(self, rows: Integers) -> Matrix:
        return Mixed(self._matrix.take(rows), self._mixing)

    def dense(self, precision: Precision) -> Floats:
        return self.block(slice(None)).dense(precision)


def standardise(values: Floats, basis: Basis, precision: Precision) -> Floats:
    """(rows, columns) in the caller's units to working columns, as (columns, rows)."""
    n_rows, n_columns = values.shape
    by_row = n_columns >= FEW_COLUMNS and values.strides[0] > values.strides[1]
    out = np.empty((basis.intercept + n_columns, n_rows), precision, "F" if by_row else "C")
    if basis.intercept:
        out[0] = 1.0
    columns = out[int(basis.intercept) :]
    if by_row or not columns.size:
        np.subtract(values.T, basis.centre[:, None], columns)
        columns *= (1.0 / basis.scale).astype(precision)[:, None]
    else:
        every = np.arange(n_columns)
        gather_columns(values.__getitem__, 0, every, basis, columns, every)
    return out


def gather_columns(
    read: Callable[[slice], Floats],
    width: int,
    columns: Integers,
    basis: Basis,
    out: Floats,
    places: Integers,
) -> None:
    """Standardise columns into places of a (columns, rows) array. `basis` covers only them.

    `read` gives a block as (rows, columns), and touches about `width` values a row.
    """
    constants = as_vector(basis.centre), 1.0 / basis.scale, places

    def fill(rows: slice) -> None:
        outputs = (out[:, rows], None) if out.itemsize == 8 else (None, out[:, rows])
        compiled.gather_columns(_as_floats(read(rows)), columns, *constants, *outputs)

    over_blocks(fill, out.shape[1], max(block_size(width + 1), 64), lambda *_: None)


def fused_pass(
    values: Floats,
    centre: Floats,
    intercept: float,
    slopes: Floats,
    rule: Any,
    totals: Floats | None = None,
) -> Floats:
    """The residuals' sum, then their products with the centred columns of (rows, columns)."""
    values = _as_floats(values)
    by_rows = values.strides[0] != values.itemsize
    kernel = compiled.pass_by_rows if by_rows else compiled.pass_by_columns
    sums = np.zeros(1 + len(centre))
    sums[0] = kernel(
        values if by_rows else values.T, centre, intercept, slopes, rule, sums[1:], totals
    )
    return sums


def centred_moments(values: Floats, centre: Floats, scale: Floats, weights: Floats) -> Floats:
    """The weighted sums of the standardised columns of (rows, columns), and of their squares."""
    out, constants = np.zeros((2, len(centre))), (as_vector(centre), 1.0 / scale)
    compiled.centred_moments(_as_floats(values), *constants, as_vector(weights), out)
    return out


def product(left: Floats, right: Floats) -> Floats:
    """left @ right without holding the GIL, as `@` does when its result is small."""
    if right.flags.forc:
        return np.asarray(left.dot(right))  # it would copy a strided array
    small = len(left) == 1 and right.shape[1] <= 500
    return np.einsum("ij,jk->ik", left, right) if small else left @ right


def for_blas(values: Floats) -> Floats:
    return (
        values if values.dtype == np.float64 and 8 in values.strides else values.astype(np.float64)
    )


def _as_floats(values: Floats) -> Floats:
    """As the compiled loops take them: float32 or float64, and contiguous along one axis."""
    usable = values.dtype in _FLOATS and values.itemsize in values.strides and values.flags.aligned
    return values if usable else values.astype(np.float64)
