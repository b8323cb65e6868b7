"""Notes on a recalibrated model."""

from logitkit.notes import Note


class Recalibrated(Note, frozen=True):
    """The new linear predictor is `intercept` plus `slope` times the old one."""

    n: float
    intercept: float
    slope: float
