"""Dense columns. A large array is read in place, block by block; only a small one is copied."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import add
from typing import Any

import numpy as np

from logitkit.arrays import Floats, Integers, Precision, as_vector
from logitkit.kernels import compiled
from logitkit.matrices.base import BLOCK_BYTES, Basis, Matrix, block_size, not_finite, over_blocks
from logitkit.matrices.stored import (
    FEW_COLUMNS,
    Derived,
    Stored,
    centred_moments,
    for_blas,
    fused_pass,
    gather_columns,
    product,
    standardise,
)

# Centring after a product loses the digits of centre / scale; past this ratio it comes first.
_LATE_CENTRING_LIMIT = 300.0
_MOST_GATHERED = 2**22  # values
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

    def gathered(self) -> "Dense":
        rows, values = self.rows, self.values
        large_and_wide = values.size > _MOST_GATHERED and self.n_columns > len(values)
        if large_and_wide and rows is not None and self.columns is None:
            most = 2 * len(rows) > len(values) and (np.diff(rows) > 0).all()
            # A weight of zero does not cancel NaN.
            return replace(self, spanned=bool(most and np.isfinite(values.sum())))
        return replace(self, values=self.read(slice(None)), rows=None, columns=None, names=None)

    def read(self, rows: slice) -> Floats:
        """Some rows as (rows, columns), in the caller's type."""
        if self.rows is None:
            values = self.values[rows]
            if self.columns is not None and values.flags.c_contiguous:
                return values.take(self.columns, axis=1)
        elif self.columns is not None and 8 * len(self.columns) < self.values.shape[1]:
            return np.asarray(self.values[self.rows[rows, None], self.columns])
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
        rows = self.read(slice(None, None, max(1, self.n_rows // 24) | 1))
        probe = np.array(rows, np.float64, order="F")
        probe.sort(axis=0)
        trim = len(probe) // 8
        centre = probe[len(probe) // 2].copy() if intercept else np.zeros(self.n_columns)
        low, high = probe[trim], probe[-1 - trim]
        scale = high - low if intercept else np.maximum(high, -low)
        scale[scale == 0] = 1.0
        return Basis(centre, scale, intercept)

    def moments(self, weights: Floats | None) -> tuple[Floats, Floats]:
        centre, scale, _ = self.robust_basis(intercept=True)

        def sums(rows: slice) -> Floats:
            values = self.read(rows)
            mass = np.ones(len(values)) if weights is None else weights[rows]
            return centred_moments(values, centre, scale, mass)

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
        return product(slopes, for_blas(self.read(rows)).T)

    def in_basis(self, basis: Basis) -> Matrix:
        # Long rows are quick to read in place, and a large copy is slow to find pages for.
        most = BLOCK_BYTES if self.n_columns < FEW_COLUMNS else BLOCK_BYTES // 4
        if self.n_rows * self.n_columns * 8 <= most:
            return Stored(standardise(self.read(slice(None)), basis, np.float64))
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


class _InPlace(Derived):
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
        return Stored(standardise(values, self._basis, np.float64))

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
        return standardise(self._source.read(slice(None)), self._basis, precision)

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
        sums = fused_pass(values, as_vector(centre), start, slopes, rule, totals)
        if totals is not None:
            self._totals[rows.start] = len(values), totals
        sums[1:] /= scale
        return sums[int(not intercept) :]


class _RawBlock(Derived):
    """A block in the caller's units: the basis is applied to the vectors instead."""

    def __init__(self, values: Floats, basis: Basis) -> None:
        self._values, self._basis = values, basis
        self.n_rows, self.n_columns = len(values), basis.intercept + values.shape[1]

    def _double(self) -> Floats:
        self._values = for_blas(self._values)
        return self._values

    def block(self, rows: slice) -> Matrix:
        return _RawBlock(self._values[rows], self._basis)

    def take(self, rows: Integers) -> Matrix:
        return _RawBlock(self._values[rows], self._basis)

    def dot(self, coef: Floats) -> Floats:
        intercepts, slopes = self._basis.to_original(coef)
        eta = product(slopes, self._double().T)
        eta += intercepts[:, None]
        return eta

    def transpose_dot(self, values: Floats) -> Floats:
        centre, scale, intercept = self._basis
        products = product(values, self._double())
        if not intercept:
            return products / scale
        totals = values.sum(1, keepdims=True)
        return np.concatenate([totals, (products - totals * centre) / scale], axis=1)

    def moments(self, weights: Floats) -> Floats:
        centre, scale, intercept = self._basis
        out = np.empty((2, len(weights), self.n_columns))
        out[:, :, 0], sums = weights.sum(1), out[:, :, int(intercept) :]
        if len(weights) == 1:
            sums[:, 0] = centred_moments(self._values, centre, scale, weights[0])
        else:  # squaring once serves them all
            values = np.subtract(self._values, centre, dtype=np.float64)
            sums[0] = product(weights, values) / scale
            sums[1] = product(weights, np.square(values, values)) / (scale * scale)
        return out

    def dense(self, precision: Precision) -> Floats:
        return standardise(self._values, self._basis, precision)


class _SomeRows(Derived):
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

    def moments(self, weights: Floats) -> Floats:
        return self._span.moments(self._padded(weights))

    def dense(self, precision: Precision) -> Floats:
        return self._span.take(self._rows).dense(precision)


def known_totals(matrix: Matrix) -> Floats | None:
    """Each column's weighted sum about its centre, if fitting has found it along the way."""
    return matrix.known_totals() if isinstance(matrix, _InPlace) else None
