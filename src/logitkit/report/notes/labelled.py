"""The sentences for notes on value labels."""

from logitkit.errors import excerpt
from logitkit.notes import labelled as notes
from logitkit.report.notes import Sentences


def _partly_labelled(note: notes.PartlyLabelled) -> str:
    labels = ", ".join(f"{code} is {label!r}" for code, label in note.labels)
    return (
        f"{note.column!r} was read as numbers, as few of its values have labels ({labels}). List "
        "any that mean missing in na_values."
    )


SENTENCES: Sentences = {
    notes.PartlyLabelled: _partly_labelled,
    notes.LevelsScored: lambda note: (
        f"The levels of {note.column} were scored as "
        + excerpt(", ".join(f"{level} = {n}" for n, level in enumerate(note.levels, 1)), 300)
    ),
    notes.CatalogUsed: "Value labels were taken from {file}.",
}
