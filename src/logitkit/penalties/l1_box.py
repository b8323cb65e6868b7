"""The part of a penalty that is not smooth, and its optimality check."""

from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers, Mask


class L1Box(NamedTuple):
    """What is not smooth in an objective: sum(lasso * |x|), and lower <= x <= upper."""

    lasso: Floats
    lower: Floats
    upper: Floats

    def take(self, places: Integers) -> "L1Box":
        """Chosen coordinates."""
        return L1Box(self.lasso[places], self.lower[places], self.upper[places])

    def steepest(self, x: Floats, gradient: Floats) -> Floats:
        """The subgradient nearest to zero, which is zero exactly at the optimum."""
        rising = gradient + np.where(x < 0, -self.lasso, self.lasso)
        falling = gradient + np.where(x > 0, self.lasso, -self.lasso)
        slope: Floats = np.minimum(rising, 0) * (x < self.upper)
        slope += np.maximum(falling, 0) * (x > self.lower)
        return slope

    def loose(self, x: Floats) -> Mask:
        """The coordinates that rest on no corner."""
        return np.asarray(((x != 0) | (self.lasso == 0)) & (self.lower < x) & (x < self.upper))
