"""Whether the rows that were dropped for missing values differ in outcome from those kept."""

from math import erfc, sqrt

import numpy as np

from logitkit.fitting.model_frame import ModelFrame
from logitkit.notes.dropped import DroppedRowsAlike, DroppedRowsDiffer

_SIGNIFICANCE = 0.01  # every fit with a gap makes this test, unasked
_FEWEST_ROWS = 10  # fewer say nothing, and their share could give one row's outcome away


def compare_dropped(kept: ModelFrame, dropped: ModelFrame, outcome: str) -> list[DroppedRowsAlike]:
    """A note on the event's share, or on the class whose share differs most clearly."""
    if dropped.size < _FEWEST_ROWS:
        return []
    before, after = (frame.totals() / frame.totals().sum() for frame in (dropped, kept))
    sizes = _effective_size(dropped), _effective_size(kept)
    pooled = np.average([before, after], axis=0, weights=sizes)
    spread = 1 / sizes[0] + 1 / sizes[1]
    # The test of two proportions, with Yates's correction.
    z = (abs(before - after) - spread / 2) / np.sqrt(spread * pooled * (1 - pooled) + 1e-300)
    place, tests = (1, 1) if len(z) == 2 else (int(z.argmax()), len(z))
    differ = tests * erfc(z[place] / sqrt(2)) < _SIGNIFICANCE
    label = kept.classes[place] if kept.trials is None else None
    kind = DroppedRowsDiffer if differ else DroppedRowsAlike
    return [kind(len(dropped), outcome, label, float(before[place]), float(after[place]))]


def _effective_size(frame: ModelFrame) -> float:
    """Kish's, under sampling weights."""
    if frame.sampled and frame.weights is not None:
        return float(frame.weights.sum() ** 2 / np.square(frame.weights).sum())
    return frame.size
