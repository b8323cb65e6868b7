"""A copy of dense columns in 16 bits, whose products are quick and have a known error."""

from operator import add

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.kernels import compiled
from logitkit.matrices.base import Matrix, block_size, over_blocks

MOST_ROWS = 2**17
"""A copy is made from strips of whole columns, which must stay small."""

_LARGEST = 2**15 - 1
_ROUNDING = 0.52  # of a unit, with float32's own errors
_VALUES_PER_TASK = 2**22


class QuantisedColumns:
    """Each column as a unit times whole numbers. Most products read only their high bytes."""

    def __init__(self, matrix: Matrix) -> None:
        n_rows, self.n_columns = matrix.n_rows, matrix.n_columns
        self._n_rows = n_rows
        self._high, self._low = np.empty((2, self.n_columns, n_rows + -n_rows % 32), np.int8)
        self._units, self._every = np.empty(self.n_columns), np.arange(self.n_columns)

        def quantise(columns: slice) -> None:
            chosen = self._every[columns]
            strip = np.empty((len(chosen), n_rows), np.float32)
            matrix.gather(chosen, strip, np.arange(len(chosen)))
            compiled.quantise(strip, self._high[columns], self._low[columns], self._units[columns])

        over_blocks(quantise, self.n_columns, max(block_size(2 * n_rows), 64), lambda *_: None)

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self._units).all())

    def _rounded(self, vector: Floats) -> tuple[Integers, float]:
        """A value for each row, as whole numbers of a step."""
        rounded, step = np.zeros(self._high.shape[1], np.int16), abs(vector).max() / _LARGEST or 1.0
        rounded[: len(vector)] = np.rint(vector / step)
        return rounded, step

    def rough_dot(self, coef: Floats) -> Floats:
        """X @ coef, with the high bytes for X. On most columns it is good to two digits."""
        factors = coef * self._units
        size = abs(factors).max() or 1.0  # keeps float32 within its range
        factors = (factors / size).astype(np.float32)

        def share(columns: slice) -> Floats:
            eta = np.zeros(self._high.shape[1], np.float32)
            compiled.add_bytes(self._high[columns], factors[columns], eta)
            return eta

        eta = over_blocks(share, len(coef), _VALUES_PER_TASK // self._n_rows + 1, add)
        return np.asarray(eta[: self._n_rows].astype(np.float64) * (256 * size))

    def rough_transpose_dot(self, vector: Floats) -> Floats:
        """X' vector, likewise."""
        rounded, step = self._rounded(vector)
        return _products(self._high, self._every, rounded) * (self._units * (256 * step))

    def screen(self, vector: Floats, limits: Floats) -> Floats | None:
        """An estimate of X' vector, which is beyond its limit wherever the true product is.

        None if the copy is too coarse to tell even the sign of such a product. A limit of zero
        asks for no more than an estimate.
        """
        (rounded, step), total = self._rounded(vector), abs(vector).sum()
        error = _ROUNDING * (total + _LARGEST * step * len(vector))  # in each column's units
        sums = _products(self._high, self._every, rounded)
        sums *= 256 * step
        doubtful = (~((abs(sums) + (128 * total + error)) * self._units <= limits)).nonzero()[0]
        held = limits[doubtful]
        if not ((error * self._units[doubtful] < held) | (held == 0)).all():
            return None
        fine = sums[doubtful] + step * _products(self._low, doubtful, rounded)
        sums[doubtful] = fine + np.copysign(error, fine)
        sums *= self._units
        return sums


def _products(values: Integers, chosen: Integers, vector: Integers) -> Floats:
    out = np.empty(len(chosen))

    def multiply(some: slice) -> None:
        compiled.byte_products(values, chosen[some], vector, out[some])

    over_blocks(multiply, len(chosen), _VALUES_PER_TASK // len(vector) + 1, lambda *_: None)
    return out
