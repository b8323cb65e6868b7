"""Splitting and resampling rows."""

from collections.abc import Iterator
from math import ceil
from numbers import Integral
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.errors import OptionError
from logitkit.options import require_seed

_MOST_DEALT = 10**9  # NumPy's limit for drawing without replacement


class Fold(NamedTuple):
    """Row numbers. Where a row's count is shared out between the sides, each has its weights."""

    train: Integers
    test: Integers
    train_weights: Floats | None = None
    test_weights: Floats | None = None


def _are_counts(weights: Floats | None) -> bool:
    return weights is not None and weights.max() > 1 and not (weights % 1).any()


def make_folds(
    labels: Integers,
    count: int,
    seed: int,
    groups: Integers | None = None,
    repeats: Floats | None = None,
) -> Iterator[Fold]:
    """Deal observations, or whole groups, class by class, so that each fold gets its share.

    A row that `repeats` stands for several observations, which go to the folds one by one.
    """
    require_seed("seed", seed)
    generator, counted = np.random.default_rng(seed), groups is None and _are_counts(repeats)
    kind, units = "rows", labels
    if groups is not None:
        groups = np.unique(groups, return_inverse=True)[1]
        kind, units = "groups", np.bincount(groups, labels) / np.bincount(groups)
    most = int(repeats.sum()) if counted and repeats is not None else len(units)
    if not isinstance(count, Integral) or not 2 <= count <= most:
        raise OptionError(f"folds must be from 2 to the {most:,} {kind}, not {count!r}.")
    if counted and repeats is not None:
        return _deal_counts(labels, repeats.astype(np.int64), count, generator)
    shuffled = generator.permutation(len(units))
    keys = units[shuffled].astype(np.int16) if units.dtype.kind in "iu" else units[shuffled]
    homes = np.empty(len(units), np.int32)
    homes[shuffled[np.argsort(keys, kind="stable")]] = np.arange(len(units), dtype=np.int32) % count
    homes = homes if groups is None else homes[groups]
    return (Fold(np.flatnonzero(homes != k), np.flatnonzero(homes == k)) for k in range(count))


def _deal_counts(
    labels: Integers, counts: Integers, folds: int, generator: np.random.Generator
) -> Iterator[Fold]:
    left, classes = counts.copy(), [np.flatnonzero(labels == label) for label in np.unique(labels)]
    for remaining in range(folds, 0, -1):
        held, reached = np.zeros_like(counts), 0
        for rows in classes:
            total = int(left[rows].sum())
            wanted = (reached + total) // remaining - reached // remaining
            reached += total
            held[rows] = _drawn(left[rows], wanted, generator)
        left -= held
        yield _sides(counts, held)


def _drawn(counts: Integers, wanted: int, generator: np.random.Generator) -> Integers:
    """How many of each row's observations are among so many drawn without replacement."""
    if (total := int(counts.sum())) < _MOST_DEALT:
        return generator.multivariate_hypergeometric(counts, wanted)
    return generator.binomial(counts, wanted / total)


def _sides(counts: Integers, held: Integers) -> Fold:
    train, test = np.flatnonzero(counts - held), np.flatnonzero(held)
    return Fold(train, test, (counts - held)[train].astype(float), held[test].astype(float))


def split_off(
    n_rows: int, test_size: float, seed: int, groups: Integers | None, repeats: Floats | None = None
) -> Fold:
    """The rows of scikit-learn's `train_test_split`, or the groups of its `GroupShuffleSplit`.

    The observations of a row that `repeats` are dealt out one by one.
    """
    if groups is None and repeats is not None and _are_counts(repeats):
        counts = repeats.astype(np.int64)
        wanted = min(ceil(test_size * int(counts.sum())), int(counts.sum()) - 1)
        return _sides(counts, _drawn(counts, wanted, np.random.default_rng(seed)))
    count = n_rows if groups is None else int(groups.max()) + 1
    held = np.zeros(count, bool)
    held[np.random.RandomState(seed).permutation(count)[: ceil(test_size * count)]] = True
    if held.all():
        raise OptionError(f"test_size={test_size} leaves no rows to train on.")
    held = held if groups is None else held[groups]
    return Fold(np.flatnonzero(~held), np.flatnonzero(held))


def resample(
    n_rows: int, generator: np.random.Generator, groups: Integers | None, repeats: Floats | None
) -> tuple[Integers, Floats | None]:
    """A bootstrap sample of observations or of groups: rows in order, and any new counts."""
    if groups is None and repeats is not None and _are_counts(repeats):
        counts = generator.multinomial(int(repeats.sum()), repeats / repeats.sum())
        return np.flatnonzero(counts), counts[counts > 0].astype(np.float64)
    units = n_rows if groups is None else int(groups.max()) + 1
    copies = np.bincount(generator.integers(units, size=units), minlength=units)
    return np.arange(n_rows).repeat(copies if groups is None else copies[groups]), None
