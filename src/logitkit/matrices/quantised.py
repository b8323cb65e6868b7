"""A copy of dense columns in 16 bits, whose products are quick and have a known error."""

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.kernels import compiled
from logitkit.matrices.base import Matrix, block_size, over_blocks

_LARGEST = 2**15 - 1
_ROUNDING = 0.52  # of a unit, with float32's own errors
_VALUES_PER_TASK = 2**23


class QuantisedColumns:
    """Each column as a unit times whole numbers. Most products read only their high bytes."""

    def __init__(self, matrix: Matrix) -> None:
        n_rows, self.n_columns = matrix.n_rows, matrix.n_columns
        self._high, self._low = np.empty((2, self.n_columns, n_rows + -n_rows % 32), np.int8)
        self._units, self._every = np.empty(self.n_columns), np.arange(self.n_columns)

        def quantise(columns: slice) -> None:
            chosen = self._every[columns]
            strip = np.empty((len(chosen), n_rows), np.float32)
            matrix.gather(chosen, strip, np.arange(len(chosen)))
            compiled.quantise(strip, self._high[columns], self._low[columns], self._units[columns])

        over_blocks(quantise, self.n_columns, max(block_size(2 * n_rows), 64), lambda *_: None)

    def screen(self, vector: Floats, limits: Floats) -> Floats | None:
        """An estimate of X' vector, which is beyond its limit wherever the true product is.

        None if the copy is too coarse to tell even the sign of such a product. A limit of zero
        asks for no more than an estimate.
        """
        sizes, rounded = abs(vector), np.zeros(self._high.shape[1], np.int16)
        step, total = sizes.max() / _LARGEST or 1.0, sizes.sum()
        rounded[: len(vector)] = np.rint(vector / step)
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
