"""Whether the rows that were dropped for missing values differ in outcome from those kept."""

from collections.abc import Mapping
from math import erfc, sqrt
from typing import Any, NamedTuple

import numpy as np

from logitkit.arrays import Floats
from logitkit.data.labels import find_levels
from logitkit.fitting.model_frame import ModelFrame
from logitkit.notes.dropped import DroppedRowsAlike, DroppedRowsDiffer

_SIGNIFICANCE = 0.01  # every fit with a gap makes this test, unasked
_FEWEST_ROWS = 10  # fewer say nothing, and their share could give one row's outcome away


class Tally(NamedTuple):
    """The outcomes of some rows, as sums that partitions can add up."""

    n_rows: int = 0
    totals: Mapping[Any, float] = {}
    """The weight of each class."""
    squares: float = 0.0
    """The sum of the squares of any sampling weights."""

    @classmethod
    def of(cls, frame: ModelFrame) -> "Tally":
        """The tally of rows in memory."""
        weights = frame.weights if frame.sampled else None
        squares = 0.0 if weights is None else float(np.square(weights).sum())
        return cls(
            len(frame), dict(zip(frame.classes, frame.totals().tolist(), strict=True)), squares
        )

    def joined(self, other: "Tally") -> "Tally":
        """The tally of both sets of rows."""
        added = {label: total + self.totals.get(label, 0) for label, total in other.totals.items()}
        return Tally(
            self.n_rows + other.n_rows, {**self.totals, **added}, self.squares + other.squares
        )

    @property
    def effective_size(self) -> float:
        """The number of observations; under sampling weights, Kish's."""
        weight = sum(self.totals.values())
        return weight**2 / self.squares if self.squares else weight

    def shares(self, classes: tuple[Any, ...]) -> Floats | None:
        """The share of each of these classes. None if some row is of another."""
        if -1 in (places := find_levels(list(self.totals), classes)):
            return None
        totals = np.bincount(places, list(self.totals.values()), len(classes))
        return np.asarray(totals / totals.sum())


def compare_dropped(
    kept: Tally, dropped: Tally, frame: ModelFrame, outcome: str
) -> list[DroppedRowsAlike]:
    """A note on the event's share, or on the class whose share differs most clearly.

    `frame` holds the rows that are kept, or a sample of them.
    """
    if (dropped.n_rows if frame.sampled else dropped.effective_size) < _FEWEST_ROWS:
        return []
    before, after = dropped.shares(frame.classes), kept.shares(frame.classes)
    if before is None or after is None:
        return []
    sizes = dropped.effective_size, kept.effective_size
    pooled = np.average([before, after], axis=0, weights=sizes)
    spread = 1 / sizes[0] + 1 / sizes[1]
    # The test of two proportions, with Yates's correction.
    z = (abs(before - after) - spread / 2) / np.sqrt(spread * pooled * (1 - pooled) + 1e-300)
    place, tests = (1, 1) if len(z) == 2 else (int(z.argmax()), len(z))
    differ = tests * erfc(z[place] / sqrt(2)) < _SIGNIFICANCE
    label = frame.classes[place] if frame.trials is None else None
    kind = DroppedRowsDiffer if differ else DroppedRowsAlike
    return [kind(dropped.n_rows, outcome, label, float(before[place]), float(after[place]))]
