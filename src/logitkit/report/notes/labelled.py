"""The sentences for notes on value labels."""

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
    notes.CatalogUsed: "Value labels were taken from {file}.",
}
