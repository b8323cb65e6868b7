"""Predictions beside what happened."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers


class Predictions(NamedTuple):
    """Predicted probabilities beside the true classes.

    One entry per row, or for a row of trials one per outcome.
    """

    labels: Integers
    probabilities: Floats
    """(rows, classes)."""
    decided: Integers
    """The predicted class."""
    weights: Floats
    units: Integers | None = None
    """The independent unit of each entry, where weights do not count independent observations."""
    folds: Integers | None = None
    """Where entries come from several models, the model of each."""
    rows: Integers | None = None
    """The row that each entry is of."""
    sets: Integers | None = None
    """In a conditional model, each entry's set."""

    def take(self, rows: Integers | slice) -> "Predictions":
        """Chosen entries."""
        return Predictions(*(None if part is None else part[rows] for part in self))  # type: ignore[arg-type]

    def variance_between_units(self, influences: Floats) -> Floats:
        """The covariance of some figures, given each one's influence from each entry."""
        assert self.units is not None
        sums = np.array([np.bincount(self.units, self.weights * each) for each in influences])
        count = np.count_nonzero(np.bincount(self.units))
        return np.asarray(sums @ sums.T * (count / (count - 1) if count > 1 else np.nan))

    def by_fold(self) -> list["Predictions"]:
        """The inverse of `joined`."""
        if self.folds is None:
            return [self]
        starts = self.folds.searchsorted(np.arange(self.folds[-1] + 2))
        return [self.take(slice(*ends))._replace(folds=None) for ends in pairwise(starts)]

    @classmethod
    def joined(cls, parts: Sequence["Predictions"]) -> "Predictions":
        """Those of several folds, one after the other."""
        if len(parts) == 1:
            return parts[0]
        fields = (
            None if each[0] is None else np.concatenate(each) for each in zip(*parts, strict=True)
        )
        folds = np.arange(len(parts)).repeat([len(part.labels) for part in parts])
        return cls(*fields)._replace(folds=folds)  # type: ignore[arg-type]
