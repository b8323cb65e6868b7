"""Predictions beside what happened."""

from collections.abc import Sequence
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

    def take(self, rows: Integers) -> "Predictions":
        """Chosen entries."""
        return Predictions(*(None if part is None else part[rows] for part in self))  # type: ignore[arg-type]

    @classmethod
    def joined(cls, parts: Sequence["Predictions"]) -> "Predictions":
        """Those of several folds, one after the other."""
        if len(parts) == 1:
            return parts[0]
        labels, probabilities, decided, weights, units, _ = zip(*parts, strict=True)
        all_units = None if units[0] is None else np.concatenate(units)
        columns = [np.concatenate(part) for part in (labels, probabilities, decided, weights)]
        return cls(
            columns[0],
            columns[1],
            columns[2],
            columns[3],
            all_units,
            np.arange(len(parts)).repeat([*map(len, labels)]),
        )
