"""Coordinates in which the columns are uncorrelated with the intercept.

Sparse columns cannot be centred in storage, and their common mean gives the Hessian one very large
and one very small eigenvalue. Centring inside a preconditioner about halves the products needed.
"""

from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats


class Centring(NamedTuple):
    """A change to coordinates in which the columns are uncorrelated with the intercept.

    Acts on (outputs, columns) arrays, whose first column is the intercept's.
    """

    means: Floats
    """One row per output, or one for all. The intercept's own is 0."""
    squares: Floats
    """The Hessian's diagonal in these coordinates."""

    @classmethod
    def of(cls, sums: Floats, squares: Floats) -> "Centring":
        """From X'w and the diagonal of X'WX."""
        means = sums / np.maximum(sums[:, :1], 1e-300)
        means[:, 0] = 0.0
        # A constant column would be left with rounding errors alone.
        return cls(means, np.maximum(squares - means * sums, 1e-6 * squares))

    def gradient(self, plain: Floats) -> Floats:
        """In centred coordinates."""
        return np.asarray(plain - self.means * plain[:, :1])

    def restore(self, step: Floats) -> Floats:
        """Turn a centred step into a plain one, in place."""
        step[:, 0] -= np.vecdot(self.means, step)
        return step
