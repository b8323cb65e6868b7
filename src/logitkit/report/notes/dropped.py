"""The sentences on dropped rows."""

from logitkit.notes import dropped
from logitkit.report.notes import Sentences
from logitkit.report.text import percent


def _shares(note: dropped.DroppedRowsAlike) -> str:
    what = "the event's rate is" if note.label is None else f"{note.outcome} is {note.label} in"
    return (
        f"among the {note.n_rows:,} with an outcome, {what} {percent(note.dropped)}, against "
        f"{percent(note.kept)} of the rest"
    )


SENTENCES: Sentences = {
    dropped.DroppedRowsAlike: lambda note: (
        f"The dropped rows' outcomes do not clearly differ: {_shares(note)}."
    ),
    dropped.DroppedRowsDiffer: lambda note: (
        f"The rows dropped for missing values differ: {_shares(note)}. "
        "To keep them, use missing='impute'."
    ),
}
