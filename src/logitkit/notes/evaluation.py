"""Notes on an evaluation."""

from typing import Any, Literal

from logitkit.notes import Note


class JudgedOn(Note, frozen=True):
    """Which rows the figures are of. It is their title."""

    rows: Literal["training", "given", "set aside", "folds", "one fold", "random"]
    size: float = 0
    """A number of rows or of folds, or a share of the rows."""
    kept_whole: Literal["sets", "clusters", None] = None
    held_out: str | None = None
    """Of a mixed model: "rows", or the grouping factor whose groups are new."""
    repeats: int = 1


class LaterRows(Note, frozen=True):
    """The title of figures on rows that come after those that were fitted."""

    column: str
    first: str
    last: str
    n_periods: int = 0
    """Of rolling folds; 0 for one test set."""
    window: int | None = None


class NeverPredicted(Note, frozen=True):
    classes: tuple[Any, ...]
    threshold_helps: bool


class NoRanking(Note, frozen=True):
    """No fold holds rows of two classes."""


class RowsNotEvaluated(Note, frozen=True):
    n_rows: int


class ColumnAbsent(Note, frozen=True):
    column: str
    keyword: str


class UnseenLevels(Note, frozen=True):
    n_rows: int


class ClassesAbsent(Note, frozen=True):
    """Some folds had no training rows of these."""

    classes: tuple[Any, ...]


class ClassesReweighted(Note, frozen=True):
    """To their prevalence."""


class WithinSets(Note, frozen=True):
    """Probabilities are conditional on each matched set's number of cases."""


class EventJudged(Note, frozen=True):
    event: str
