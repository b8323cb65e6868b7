"""Dense columns. A large array is read in place, block by block; only a small one is copied."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from operator import add
from typing import Any

import numpy as np

from logitkit.arrays import Floats, Integers, Precision, as_vector
from logitkit.kernels import compiled
from logitkit.matrices.base import BLOCK_BYTES, Basis, Matrix, block_size, not_finite, over_blocks

# Centring after a product loses the digits of centre / scale; past this ratio it comes first.
_LATE_CENTRING_LIMIT = 300.0
FEW_COLUMNS = 32  # up to here they are held by column, and BLAS is slow to cross them
_MOST_GATHERED = 2**22  # values
_FLOATS = np.dtype(np.float64), np.dtype(np.float32)
_COPIED_SHARE = 0.4  # of a large array's columns; `columns` declines to copy more


@dataclass
class Dense:
    """An array of any real type and order, or chosen rows and columns of it."""

    values: Floats
    names: Sequence[object] | None = None
    rows: Integers | None = None
    columns: Integers | None = None
    stored_as: np.dtype[np.generic] | None = None
    """The coarsest type that the values have passed through, if not their own."""
    spanned: bool = False
    """Whether products may run over the rows between the chosen ones too, instead of copying."""

    def __post_init__(self) -> None:
        self.n_rows: int = len(self.values if self.rows is None else self.rows)
        self.n_columns: int = self.values.shape[1] if self.columns is None else len(self.columns)
        self.entries: float = self.n_columns

    @property
    def rounding(self) -> float:
        single = np.float32 in (self.values.dtype, self.stored_as)
        return float(np.finfo(np.float32).eps if single else 16 * np.finfo(np.float64).eps)

    def select(self, columns: Integers) -> "Dense":
        return replace(self, columns=columns if self.columns is None else self.columns[columns])

    def take(self, rows: Integers) -> "Dense":
        return replace(self, rows=rows if self.rows is None else self.rows[rows], spanned=False)

    def gathered(self, finite: bool = False) -> "Dense":
        rows = self.rows
        if (
            finite
            and rows is not None
            and self.columns is None
            and self.values.size > _MOST_GATHERED
        ):
            most = 2 * len(rows) > len(self.values) and self.n_columns > len(self.values)
            if most and (np.diff(rows) > 0).all():
                return replace(self, spanned=True)
        return replace(self, values=self.read(slice(None)), rows=None, columns=None, names=None)

    def read(self, rows: slice) -> Floats:
        """Some rows as (rows, columns), in the caller's type."""
        if self.rows is None:
            values = self.values[rows]
            if self.columns is not None and values.flags.c_contiguous:
                return values.take(self.columns, axis=1)
        elif self.values.flags.c_contiguous:
            values = self.values.take(self.rows[rows], axis=0)
        elif self.values.flags.f_contiguous:
            values = self.values.T.take(self.rows[rows], axis=1).T
        else:  # take would first copy the whole array
            values = self.values[self.rows[rows]]
        return values if self.columns is None else values[:, self.columns]

    def gather(self, columns: Integers, basis: Basis, out: Floats, places: Integers) -> None:
        """As `gather_columns`."""
        source = replace(self, columns=None)
        columns = columns if self.columns is None else self.columns[columns]
        if self.rows is not None and self.spanned:  # picking the columns first reads far less
            whole = np.empty((len(columns), len(self.values)), out.dtype)
            Dense(self.values).gather(columns, basis, whole, np.arange(len(columns)))
            out[places] = whole.take(self.rows, axis=1)
            return
        in_place = self.rows is None and self.values.dtype.kind == "f"
        width = 4 * len(columns) if in_place else source.n_columns
        gather_columns(source.read, width, columns, basis, out, places)

    def robust_basis(self, intercept: bool) -> Basis:
        probe = self.read(slice(None, None, max(1, self.n_rows // 24) | 1)).astype(np.float64)
        probe.sort(axis=0)
        trim = len(probe) // 8
        centre = probe[len(probe) // 2] if intercept else np.zeros(self.n_columns)
        low, high = probe[trim], probe[-1 - trim]
        scale = high - low if intercept else np.maximum(high, -low)
        scale[scale == 0] = 1.0
        return Basis(centre, scale, intercept)

    def moments(self, weights: Floats | None) -> tuple[Floats, Floats]:
        centre, scale, _ = self.robust_basis(intercept=True)

        def sums(rows: slice) -> Floats:
            values = (self.read(rows) - centre) / scale
            mass = np.ones(len(values)) if weights is None else weights[rows]
            return np.array([mass @ values, mass @ (values * values)])

        mass = self.n_rows if weights is None else weights.sum()
        first, second = over_blocks(sums, self.n_rows, block_size(self.n_columns + 1), add) / mass
        return centre + first * scale, np.sqrt(np.maximum(second - first * first, 0)) * scale

    def ranges(self) -> Floats:
        return np.asarray(self.extremes().sum(0))

    def extremes(self) -> Floats:
        def extremes(rows: slice) -> Floats:
            values = self.read(rows).astype(np.float64, copy=False)
            return np.array([values.max(0), -values.min(0)])

        size = block_size(self.n_columns + 1)
        return over_blocks(extremes, self.n_rows, size, lambda a, b: np.fmax(a, b))

    def dot(self, rows: slice, slopes: Floats) -> Floats:
        return _product(slopes, _for_blas(self.read(rows)).T)

    def in_basis(self, basis: Basis) -> Matrix:
        if self.n_rows * self.n_columns * 8 <= BLOCK_BYTES:
            return Stored(_standardise(self.read(slice(None)), basis, np.float64))
        return _InPlace(self, basis)

    def check_finite(self) -> None:
        size = block_size(self.n_columns + 1)
        for start in range(0, self.n_rows, size):
            values = self.read(slice(start, start + size))
            if not (finite := np.isfinite(values)).all():
                row, column = np.argwhere(~finite)[0]
                value = values[row, column]
                row = start + row if self.rows is None else self.rows[start + row]
                column = column if self.columns is None else self.columns[column]
                raise not_finite(value, row, column, self.names)


def _standardise(values: Floats, basis: Basis, precision: Precision) -> Floats:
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


def _as_floats(values: Floats) -> Floats:
    """As the compiled loops take them: float32 or float64, and contiguous along one axis."""
    usable = values.dtype in _FLOATS and values.itemsize in values.strides and values.flags.aligned
    return values if usable else values.astype(np.float64)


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
            return _product(coef, self._values)
        return _product(coef.astype(np.float32), self._values).astype(np.float64)

    def transpose_dot(self, values: Floats) -> Floats:
        if self._values.itemsize == 8:
            return _product(values, self._values.T)
        return _product(values.astype(np.float32), self._values.T).astype(np.float64)

    def fused_products(self, rows: slice, coef: Floats, rule: Any) -> Floats:
        zeros = np.zeros(self.n_columns)
        return _fused_pass(self._values.T[rows], zeros, 0.0, as_vector(coef), rule)[1:]

    def sandwich(self, weights: Floats, precision: Precision) -> Floats:
        if self.n_columns <= FEW_COLUMNS and self._values.strides[1] == self._values.itemsize:
            out = np.zeros((self.n_columns, self.n_columns))
            compiled.small_sandwich(self._values, as_vector(weights), out)
            return out
        half = np.multiply(self._values, np.sqrt(weights, dtype=precision), dtype=precision)
        return np.asarray(half.dot(half.T), np.float64)

    def squares(self, weights: Floats) -> Floats:
        return Stored(np.square(self._values)).transpose_dot(weights)

    def dense(self, precision: Precision) -> Floats:
        return self._values.astype(precision, copy=False)


def _for_blas(values: Floats) -> Floats:
    return (
        values if values.dtype == np.float64 and 8 in values.strides else values.astype(np.float64)
    )


def _product(left: Floats, right: Floats) -> Floats:
    """left @ right without holding the GIL, as `@` does when its result is small."""
    if right.flags.forc:
        return np.asarray(left.dot(right))  # it would copy a strided array
    small = len(left) == 1 and right.shape[1] <= 500
    return np.einsum("ij,jk->ik", left, right) if small else left @ right


class _Derived(_Full):
    """Working columns that are computed anew whenever they are needed."""

    def columns(self, chosen: Integers) -> Matrix | None:
        return Stored(self.dense(np.float64)[chosen])

    def dot(self, coef: Floats) -> Floats:
        return Stored(self.dense(np.float64)).dot(coef)

    def transpose_dot(self, values: Floats) -> Floats:
        return Stored(self.dense(np.float64)).transpose_dot(values)

    def sandwich(self, weights: Floats, precision: Precision) -> Floats:
        return Stored(self.dense(precision)).sandwich(weights, precision)

    def squares(self, weights: Floats) -> Floats:
        return Stored(self.dense(np.float64)).squares(weights)


class _InPlace(_Derived):
    """All of a large array."""

    def __init__(self, source: Dense, basis: Basis) -> None:
        self._source, self._basis = source, basis
        self.n_rows, self.n_columns = source.n_rows, basis.intercept + source.n_columns
        self._centre_late = bool((abs(basis.centre) <= _LATE_CENTRING_LIMIT * basis.scale).all())
        self._totals: dict[int, tuple[int, Floats]] = {}

    def block(self, rows: slice) -> Matrix:
        source = self._source
        if (
            source.spanned
            and source.rows is not None
            and source.columns is None
            and self._centre_late
        ):
            chosen = source.rows[rows]
            span = _RawBlock(source.values[chosen[0] : chosen[-1] + 1], self._basis)
            return _SomeRows(span, chosen - chosen[0])
        values = source.read(rows)
        if self._centre_late:
            return _RawBlock(values, self._basis)
        return Stored(_standardise(values, self._basis, np.float64))

    def take(self, rows: Integers) -> Matrix:
        return _InPlace(self._source.take(rows), self._basis)

    def columns(self, chosen: Integers) -> Matrix | None:
        if len(chosen) > _COPIED_SHARE * self.n_columns:
            return None
        out = np.empty((len(chosen), self.n_rows))
        self.gather(chosen, out, np.arange(len(chosen)))
        return Stored(out)

    def gather(self, chosen: Integers, out: Floats, places: Integers) -> None:
        centre, scale, intercept = self._basis
        columns = chosen - intercept
        out[places[columns < 0]] = 1.0
        places, columns = places[columns >= 0], columns[columns >= 0]
        self._source.gather(columns, Basis(centre[columns], scale[columns], False), out, places)

    def dense(self, precision: Precision) -> Floats:
        return _standardise(self._source.read(slice(None)), self._basis, precision)

    def known_totals(self) -> Floats | None:
        """The weighted sums of x - centre, if a pass over all the rows has left them."""
        blocks = [self._totals[start] for start in sorted(self._totals)]
        complete = sum(n_rows for n_rows, _ in blocks) == self.n_rows
        return np.sum([totals for _, totals in blocks], axis=0) if complete else None

    def fused_products(self, rows: slice, coef: Floats, rule: Any) -> Floats:
        centre, scale, intercept = self._basis
        values = self._source.read(rows)
        # The first pass of a loss also adds up the columns.
        wanted = isinstance(rule, compiled.BinaryResiduals) and rows.start not in self._totals
        totals = np.zeros(len(centre)) if wanted else None
        start, slopes = coef[0] if intercept else 0.0, coef[int(intercept) :] / scale
        sums = _fused_pass(values, as_vector(centre), start, slopes, rule, totals)
        if totals is not None:
            self._totals[rows.start] = len(values), totals
        sums[1:] /= scale
        return sums[int(not intercept) :]


def _fused_pass(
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


class _RawBlock(_Derived):
    """A block in the caller's units: the basis is applied to the vectors instead."""

    def __init__(self, values: Floats, basis: Basis) -> None:
        self._values, self._basis = values, basis
        self.n_rows, self.n_columns = len(values), basis.intercept + values.shape[1]

    def _double(self) -> Floats:
        self._values = _for_blas(self._values)
        return self._values

    def block(self, rows: slice) -> Matrix:
        return _RawBlock(self._values[rows], self._basis)

    def take(self, rows: Integers) -> Matrix:
        return _RawBlock(self._values[rows], self._basis)

    def dot(self, coef: Floats) -> Floats:
        intercepts, slopes = self._basis.to_original(coef)
        eta = _product(slopes, self._double().T)
        eta += intercepts[:, None]
        return eta

    def transpose_dot(self, values: Floats) -> Floats:
        centre, scale, intercept = self._basis
        products = _product(values, self._double())
        if not intercept:
            return products / scale
        totals = values.sum(1, keepdims=True)
        return np.concatenate([totals, (products - totals * centre) / scale], axis=1)

    def squares(self, weights: Floats) -> Floats:
        centre, scale, intercept = self._basis
        values = np.subtract(self._values, centre, dtype=np.float64)
        sums = _product(weights, np.square(values, values)) / (scale * scale)
        return np.hstack([weights.sum(1, keepdims=True), sums]) if intercept else sums

    def dense(self, precision: Precision) -> Floats:
        return _standardise(self._values, self._basis, precision)


class _SomeRows(_Derived):
    """Most of a block's rows, without a copy. The others take part with a weight of zero."""

    def __init__(self, span: Matrix, rows: Integers) -> None:
        self._span, self._rows = span, rows
        self.n_rows, self.n_columns = len(rows), span.n_columns

    def _padded(self, values: Floats) -> Floats:
        padded = np.zeros((len(values), self._span.n_rows))
        padded[:, self._rows] = values
        return padded

    def block(self, rows: slice) -> Matrix:
        return _SomeRows(self._span, self._rows[rows])

    def take(self, rows: Integers) -> Matrix:
        return self._span.take(self._rows[rows])

    def dot(self, coef: Floats) -> Floats:
        return self._span.dot(coef).take(self._rows, axis=1)

    def transpose_dot(self, values: Floats) -> Floats:
        return self._span.transpose_dot(self._padded(values))

    def squares(self, weights: Floats) -> Floats:
        return self._span.squares(self._padded(weights))

    def dense(self, precision: Precision) -> Floats:
        return self._span.take(self._rows).dense(precision)


class Mixed(_Derived):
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


def known_totals(matrix: Matrix) -> Floats | None:
    """Each column's weighted sum about its centre, if fitting has found it along the way."""
    return matrix.known_totals() if isinstance(matrix, _InPlace) else None
