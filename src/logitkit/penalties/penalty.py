"""A penalty as a solver sees it: a weight for each column, and limits on its slope."""

from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers, Mask


class Penalty(NamedTuple):
    """A penalty with a weight for each column.

    sum(ridge * slopes**2) / 2 + sum(lasso * |slopes|), within bounds. None is an absent part.
    """

    ridge: Floats | None = None
    lasso: Floats | None = None
    bounds: Floats | None = None
    """(2, columns): the least and the greatest slopes."""
    groups: Integers | None = None
    """Each column's group, if the lasso adds up the lengths of groups of lasso * slopes."""

    @property
    def is_smooth(self) -> bool:
        """Whether Newton's method suits it, with no proximal step."""
        return self.lasso is None and self.bounds is None

    @property
    def is_zero(self) -> bool:
        return self.ridge is None and self.is_smooth

    def lasso_value(self, slopes: Floats) -> float:
        """The lasso's part of the penalty, for (outputs, columns) slopes."""
        if self.lasso is None:
            return 0.0
        if self.groups is None:
            return float(abs(slopes).sum(0).dot(self.lasso))
        return float(np.sqrt(np.bincount(self.groups, ((slopes * self.lasso) ** 2).sum(0))).sum())

    def select(self, columns: Integers) -> "Penalty":
        """The penalty on some of the columns."""
        return Penalty(*(None if part is None else part[..., columns] for part in self))

    def unpenalised_columns(self, n_columns: int) -> Mask:
        """The columns that have no weight, though they may have bounds."""
        spared = np.ones(n_columns, bool)
        for weights in self.ridge, self.lasso:
            if weights is not None:
                spared &= weights == 0
        return spared

    def free_columns(self, n_columns: int) -> Mask:
        """The columns that have neither a weight nor a bound."""
        spared = self.unpenalised_columns(n_columns)
        return spared if self.bounds is None else spared & np.isinf(self.bounds).all(0)


NO_PENALTY = Penalty()
