"""The sentences for notes on multiple imputation."""

from logitkit.errors import counted, listing, separation_message
from logitkit.notes import imputation as notes
from logitkit.report.notes import Sentences

SENTENCES: Sentences = {
    notes.MultiplyImputed: lambda note: (
        f"Imputed {note.count:,} times by chained equations, as if missing at random: "
        f"{counted(note.gaps)}."
        + (f" Columns that helped: {listing(note.helpers)}." if note.helpers else "")
    ),
    notes.ImputationsSeparated: lambda note: (
        f"In {note.n_separated:,} of {note.count:,} imputed data sets: "
        f"{separation_message(note.columns, note.outcome)} Those columns have finite estimates for "
        "prediction, but no errors. Merge levels, or drop the columns."
    ),
    notes.ImputedBlindly: (
        "Gaps in these rows were imputed without their outcome, and the probabilities averaged."
    ),
}
