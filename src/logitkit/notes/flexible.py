"""Notes on flexible models, and on what a plain one has missed."""

from logitkit.notes import Note


class NotDates(Note, frozen=True):
    """Cells among dates that spell none."""

    column: str
    n_cells: int


class TermsDropped(Note, frozen=True):
    """The variables that a flexible fit found no use for."""

    variables: tuple[str, ...]


class NothingFound(Note, frozen=True):
    """No term did better than chance."""


class CurvesMissed(Note, frozen=True):
    """Numbers that a model takes as straight, and that clearly are not."""

    variables: tuple[str, ...]


class DatesMissed(Note, frozen=True):
    """Columns of dates that a dot has left out."""

    columns: tuple[str, ...]
