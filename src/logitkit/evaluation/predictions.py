"""Predictions beside what happened."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers


class Predictions(NamedTuple):
    """One entry per row, or for a row of trials one per outcome."""

    labels: Integers
    probabilities: Floats
    """(rows, classes)."""
    decided: Integers
    """The predicted class."""
    weights: Floats
    units: Integers | None = None
    """The independent unit of each entry, where weights do not count independent observations."""

    @classmethod
    def joined(cls, parts: Sequence["Predictions"]) -> "Predictions":
        """One after the other."""
        if len(parts) == 1:
            return parts[0]
        labels, probabilities, decided, weights, units = zip(*parts, strict=True)
        own = None if units[0] is None else np.concatenate(units)
        columns = [np.concatenate(part) for part in (labels, probabilities, decided, weights)]
        return cls(columns[0], columns[1], columns[2], columns[3], own)
