"""How the rows that were dropped for missing values compare with the others."""

from typing import Any

from logitkit.notes import Note


class DroppedRowsAlike(Note, frozen=True):
    """Their outcomes differ no more than chance would make them."""

    n_rows: int
    """Those of them whose outcome is known."""
    outcome: str
    label: Any
    """The class whose shares are given; None where the outcome counts events."""
    dropped: float
    kept: float


class DroppedRowsDiffer(DroppedRowsAlike, frozen=True):
    """They differ by more."""
