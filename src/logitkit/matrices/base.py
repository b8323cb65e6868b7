"""What a solver may ask of a design matrix, whatever its storage.

A `Source` is the caller's columns. A `Matrix` is those columns in the solver's coordinates:
centred, scaled, and led by a column of ones if the model has an intercept.
"""

from collections.abc import Callable, Sequence
from operator import add
from typing import Any, NamedTuple, Protocol, SupportsInt, TypeVar

import numpy as np

from logitkit.arrays import Floats, Integers, Precision
from logitkit.errors import DataError
from logitkit.runtime.threads import map_reduce

T = TypeVar("T")

# Small enough to be read again from cache, large enough to outweigh handing over the GIL.
BLOCK_BYTES = 3 << 20
_CACHED_VALUES = 1_500_000  # one product with so few takes less time than waking a thread


class Matrix(Protocol):
    """Products with the working columns. They are meant for one `block` at a time."""

    n_rows: int
    n_columns: int
    sparse: bool

    @property
    def entries(self) -> float:
        """Stored values per row."""

    def block_rows(self, extra: int) -> int:
        """How many rows make a block, if work on a row touches `extra` values besides its own."""

    def columns(self, chosen: Integers) -> "Matrix | None":
        """A copy of chosen columns, given in rising order; None if it would be too large."""

    def gather(self, chosen: Integers, out: Floats, places: Integers) -> None:
        """Write chosen columns to these places in a (columns, rows) array of float32 or float64."""

    def block(self, rows: slice) -> "Matrix":
        """Consecutive rows, ready for repeated products."""

    def take(self, rows: Integers) -> "Matrix":
        """Chosen rows."""

    def dot(self, coef: Floats) -> Floats:
        """(outputs, columns) to (outputs, rows)."""

    def transpose_dot(self, values: Floats) -> Floats:
        """(outputs, rows) to (outputs, columns)."""

    def sandwich(self, weights: Floats, precision: Precision) -> Floats:
        """X'WX for weights that are not negative."""

    def moments(self, weights: Floats) -> Floats:
        """X'w and the diagonal of X'WX for each output's weights, as (2, outputs, columns)."""

    def reach(self) -> Floats:
        """Each column's largest size, or more."""

    def quadratics(self, forms: Floats) -> Floats:
        """x' forms[k, :, l, :] x for each row x, as (outputs, outputs, rows)."""

    def by_column(self) -> Any:
        """A copy as a SciPy CSC array of float64."""

    def dense(self, precision: Precision) -> Floats:
        """The values as (columns, rows); not to be written to."""


class Fused(Protocol):
    """A matrix with a compiled loop for the most common passes."""

    def fused_products(self, rows: slice, coef: Floats, rule: Any) -> Floats:
        """X' times what a compiled rule makes of X @ coef, such as residuals, in one read of X."""


class Basis(NamedTuple):
    """How a source's columns map to working columns: (x - centre) / scale."""

    centre: Floats
    scale: Floats
    intercept: bool

    def to_original(self, coef: Floats) -> tuple[Floats, Floats]:
        """The intercepts and slopes, in the data's units, of working coefficients."""
        if not self.intercept:
            return np.zeros(len(coef)), coef / self.scale
        slopes = coef[:, 1:] / self.scale
        return coef[:, 0] - slopes.dot(self.centre), slopes

    def to_working(self, intercepts: Floats, slopes: Floats) -> Floats:
        """The inverse of `to_original`."""
        if not self.intercept:
            return slopes * self.scale
        return np.column_stack([intercepts + slopes @ self.centre, slopes * self.scale])


class Source(Protocol):
    """The caller's columns. They are never changed."""

    n_rows: int
    n_columns: int
    entries: float
    """Stored values per row."""

    @property
    def rounding(self) -> float:
        """The relative error with which the values are stored."""

    def select(self, columns: Integers) -> "Source":
        """Chosen columns."""

    def take(self, rows: Integers) -> "Source":
        """Chosen rows."""

    def gathered(self) -> "Source":
        """The same, made ready for chosen rows to be read often: mostly by copying them."""

    def robust_basis(self, intercept: bool) -> Basis:
        """A cheap centre and scale that a few far values cannot spoil."""

    def moments(self, weights: Floats | None) -> tuple[Floats, Floats]:
        """Each column's weighted mean and standard deviation (divisor n)."""

    def extremes(self) -> Floats:
        """(2, columns): the largest values, and the largest of their negatives."""

    def ranges(self) -> Floats:
        """Each column's largest value less its least."""

    def dot(self, rows: slice, slopes: Floats) -> Floats:
        """(outputs, columns) to (outputs, rows), in the caller's units."""

    def in_basis(self, basis: Basis) -> Matrix:
        """The working columns."""

    def check_finite(self) -> None:
        """Raise an error that names the first NaN or infinity, if there is one."""


def not_finite(
    value: float, row: SupportsInt, column: SupportsInt, names: Sequence[object] | None
) -> DataError:
    """The error for a NaN or an infinity."""
    name = int(column) if names is None else names[int(column)]
    return DataError(
        f"Input X contains {'NaN' if np.isnan(value) else 'infinity'} at row {int(row)}, column "
        f"{name!r} (rows count from 0). Drop or impute such values first."
    )


def block_size(values_per_row: int) -> int:
    """How many rows make a block, if work on one row touches this many float64 values."""
    return max(16, BLOCK_BYTES // (8 * values_per_row))


def over_blocks(
    task: Callable[[slice], T], n_rows: int, size: int, combine: Callable[[T, T], T]
) -> T:
    """Run a task on blocks of at most `size` rows and combine the results in row order."""
    if n_rows <= size:
        return task(slice(0, n_rows))
    count = -(-n_rows // size)
    count += count % 2  # an odd block would leave a thread idle
    return map_reduce(
        lambda index: task(slice(index * n_rows // count, (index + 1) * n_rows // count)),
        count,
        combine,
    )


def transposed_product(matrix: Matrix, values: Floats) -> Floats:
    """X' times (outputs, rows), block by block."""
    if matrix.n_rows * matrix.n_columns * len(values) <= _CACHED_VALUES:
        return matrix.block(slice(0, matrix.n_rows)).transpose_dot(values)
    return over_blocks(
        lambda rows: matrix.block(rows).transpose_dot(values[:, rows]),
        matrix.n_rows,
        matrix.block_rows(2 * len(values)),
        add,
    )
