"""Notes on multiple imputation."""

from typing import ClassVar

from logitkit.errors import SeparationWarning
from logitkit.notes import Alert, Counts, Note


class MultiplyImputed(Note, frozen=True):
    count: int
    gaps: Counts
    helpers: tuple[str, ...]


class ImputationsSeparated(Alert, frozen=True):
    columns: tuple[str, ...]
    outcome: str
    n_separated: int
    count: int

    category: ClassVar[type[Warning]] = SeparationWarning


class ImputedBlindly(Note, frozen=True):
    """The rows that were judged had their gaps filled without their outcome."""
