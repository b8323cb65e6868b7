"""The part of a penalty that is not smooth, and its optimality check."""

from functools import cached_property

import numpy as np

from logitkit.arrays import Floats, Integers, Mask


class L1Box:
    """What is not smooth in an objective: sum(lasso * |x|), and lower <= x <= upper."""

    curved = False
    """Whether the penalty has second derivatives, away from its corners."""

    def __init__(self, table: Floats) -> None:
        self.table = table
        self.lasso, self.lower, self.upper = table

    def take(self, places: Integers) -> "L1Box":
        """Chosen coordinates."""
        return L1Box(self.table.take(places, axis=1))

    def scaled(self, factor: float) -> "L1Box":
        """With a lasso so many times as strong."""
        other = self.take(np.arange(len(self.lasso)))
        other.lasso *= factor
        return other

    def around(self, x: Floats, radius: Floats) -> "L1Box":
        """With bounds no further than this from x."""
        lower, upper = np.maximum(self.lower, x - radius), np.minimum(self.upper, x + radius)
        return L1Box(np.array([self.lasso, lower, upper]))

    @cached_property
    def bounded(self) -> bool:
        return bool(np.isfinite(self.table[1:]).any())

    def blocks(self, chosen: Integers) -> tuple[Integers, Integers]:
        """Chosen coordinates, in order of their groups, and where each group ends."""
        return chosen, np.arange(1, len(chosen) + 1)

    def shared_groups(self) -> Integers:
        """Each coordinate's group, or -1 if it stands alone."""
        return np.full(len(self.lasso), -1, np.intp)

    def norms(self, values: Floats) -> Floats:
        """For each coordinate, the length of its group's values."""
        return abs(values)

    def pulls(self, gradient: Floats) -> Floats:
        """How many times the lasso's hold at zero the gradient is. NaN where there is neither."""
        if self.bounded:
            gradient = np.maximum(gradient * (self.lower < 0), -gradient * (self.upper > 0))
        return self.norms(gradient / self.lasso)

    def used(self, x: Floats) -> Mask:
        """The coordinates whose group is off zero."""
        return np.asarray(x != 0)

    def value(self, x: Floats) -> float:
        """The penalty."""
        return float(self.lasso.dot(abs(x)))

    def change(self, x: Floats, new: Floats) -> float:
        """value(new) - value(x), without cancellation."""
        return float(self.lasso.dot(abs(new) - abs(x)))

    def gradient(self, x: Floats) -> Floats:
        """The penalty's, taken as zero at a corner."""
        return np.asarray(self.lasso * np.sign(x))

    def bend(self, x: Floats, vector: Floats) -> Floats:
        """The penalty's Hessian times a vector."""
        return np.zeros(len(vector))

    def add_hessian(self, x: Floats, places: Integers, hessian: Floats) -> None:
        """Add the penalty's to one over these coordinates."""

    def steepest(self, x: Floats, gradient: Floats) -> Floats:
        """The subgradient nearest to zero, which is zero exactly at the optimum."""
        slope: Floats = gradient + self.gradient(x)
        hold = self.lasso * (x == 0)
        slope -= np.minimum(np.maximum(slope, -hold), hold)
        if self.bounded:
            slope *= np.where(slope < 0, x < self.upper, x > self.lower)
        return slope

    def loose(self, x: Floats) -> Mask:
        """The coordinates that rest on no corner."""
        loose = self.used(x) | (self.lasso == 0)
        return np.asarray(loose & (self.lower < x) & (x < self.upper) if self.bounded else loose)

    def limits(self, x: Floats, slope: Floats) -> tuple[Floats, Floats]:
        """How far each coordinate may go before a corner. One at zero goes against its slope."""
        side = np.where(x != 0, x, -slope) * self.lasso
        return (
            np.where(side > 0, np.maximum(self.lower, 0), self.lower),
            np.where(side < 0, np.minimum(self.upper, 0), self.upper),
        )

    def stopped(self, x: Floats, new: Floats, limits: tuple[Floats, Floats]) -> Floats:
        """`new`, with whatever has passed a corner on the way from x put back on it."""
        return np.asarray(np.minimum(np.maximum(new, limits[0]), limits[1]))


class GroupL1Box(L1Box):
    """The group lasso: the sum, over groups, of the length of lasso * x.

    A coordinate that shares its group has a lasso weight and no bounds.
    """

    curved = True

    def __init__(self, table: Floats, groups: Integers) -> None:
        super().__init__(table)
        _, self.groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        self._shared = sizes[self.groups] > 1

    def take(self, places: Integers) -> "GroupL1Box":
        return GroupL1Box(self.table.take(places, axis=1), self.groups[places])

    def blocks(self, chosen: Integers) -> tuple[Integers, Integers]:
        order = np.flatnonzero(np.isin(self.groups, self.groups[chosen]))
        order = order[np.argsort(self.groups[order], kind="stable")]
        return order, np.flatnonzero(np.diff(self.groups[order], append=-1)) + 1

    def shared_groups(self) -> Integers:
        return np.where(self._shared, self.groups, -1)

    def _totals(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self.groups, values)[self.groups])

    def norms(self, values: Floats) -> Floats:
        return np.sqrt(self._totals(values * values))

    def used(self, x: Floats) -> Mask:
        return np.asarray(self.norms(x) != 0)

    def _over_norms(self, values: Floats, x: Floats) -> Floats:
        norms = self.norms(self.lasso * x)
        return np.asarray(values / np.where(norms > 0, norms, np.inf))

    def value(self, x: Floats) -> float:
        return float(self.gradient(x).dot(x))

    def change(self, x: Floats, new: Floats) -> float:
        sizes = self.norms(self.lasso * x) + self.norms(self.lasso * new)
        return float((self.lasso**2 * (new - x) * (new + x) / (sizes + (sizes == 0))).sum())

    def gradient(self, x: Floats) -> Floats:
        return self._over_norms(self.lasso**2 * x, x)

    def bend(self, x: Floats, vector: Floats) -> Floats:
        along = self.gradient(x)
        across = self.lasso**2 * vector - along * self._totals(along * vector)
        return np.asarray(self._over_norms(across, x) * self._shared)

    def add_hessian(self, x: Floats, places: Integers, hessian: Floats) -> None:
        along, groups = self.gradient(x)[places], self.groups[places]
        across = np.diag(self.lasso[places] ** 2) - np.outer(along, along) * (
            groups == groups[:, None]
        )
        hessian += across * self._over_norms(1.0 * self._shared, x)[places]

    def steepest(self, x: Floats, gradient: Floats) -> Floats:
        shrunk = gradient * np.fmax(1 - 1 / self.norms(gradient / self.lasso), 0)
        grouped = np.where(self.used(x), gradient + self.gradient(x), shrunk)
        return np.where(self._shared, grouped, super().steepest(x, gradient))

    def limits(self, x: Floats, slope: Floats) -> tuple[Floats, Floats]:
        return super().limits(x * ~self._shared, slope * ~self._shared)

    def stopped(self, x: Floats, new: Floats, limits: tuple[Floats, Floats]) -> Floats:
        turned = self._shared & (self._totals(self.gradient(x) * new) < 0)
        return np.asarray(super().stopped(x, new, limits) * ~turned)
