"""Sampling and splitting rows that lie in partitions, each partition on its own."""

from math import ceil
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers, Mask
from logitkit.runtime.scrambling import scrambled

_SAMPLE_ROWS, _SAMPLE_CELLS = 100_000, 2_000_000


def sample_rate(n_rows: int, n_columns: int) -> float:
    """The share of the rows that a sample takes, so that its size has a bound."""
    return min(min(_SAMPLE_ROWS, _SAMPLE_CELLS / (n_columns + 1)) / n_rows, 1.0)


def sample_by_class(labels: Integers, rate: float) -> tuple[Integers, Floats]:
    """Some rows, in order, and how many each stands for. Rare classes are drawn more densely."""
    counts, generator = np.bincount(labels), np.random.default_rng(len(labels))
    rows, shares = [], []
    for label in np.flatnonzero(counts):
        members = np.flatnonzero(labels == label)
        size = min(len(members), ceil(rate * max(len(members), len(labels) / (10 * len(counts)))))
        rows.append(members[generator.choice(len(members), size, replace=False)])
        shares.append(np.full(size, len(members) / size))
    order = np.argsort(chosen := np.concatenate(rows))
    return chosen[order], np.concatenate(shares)[order]


class Split(NamedTuple):
    """Holds out a share of the rows, or of the clusters, whatever partitions they lie in."""

    share: float
    seed: int

    def held(self, keys: Integers) -> Mask:
        """Which of these numbers of rows or of clusters are held out."""
        return np.asarray(scrambled(keys, self.seed) < self.share * 2.0**64)
