"""Splitting rows for cross-validation."""

from numbers import Integral
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Integers
from logitkit.errors import OptionError


class Fold(NamedTuple):
    """Row numbers."""

    train: Integers
    test: Integers


def make_folds(
    labels: Integers, count: int, seed: int, groups: Integers | None = None
) -> list[Fold]:
    """Deal rows, or whole groups, to the folds class by class, so that each gets its share."""
    if not isinstance(seed, Integral) or seed < 0:
        raise OptionError(f"seed must be a whole number from 0 up, not {seed!r}.")
    kind, units = "rows", labels.astype(np.float64)
    if groups is not None:
        groups = np.unique(groups, return_inverse=True)[1]
        kind, units = "groups", np.bincount(groups, labels) / np.bincount(groups)
    if not isinstance(count, Integral) or not 2 <= count <= len(units):
        raise OptionError(f"folds must be from 2 to the {len(units):,} {kind}, not {count!r}.")
    shuffled = np.random.default_rng(seed).permutation(len(units))
    homes = np.empty(len(units), np.intp)
    homes[shuffled[np.argsort(units[shuffled], kind="stable")]] = np.arange(len(units)) % count
    homes = homes if groups is None else homes[groups]
    return [Fold(np.flatnonzero(homes != k), np.flatnonzero(homes == k)) for k in range(count)]
