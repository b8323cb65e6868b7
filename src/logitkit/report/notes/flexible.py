"""The sentences for notes on flexible models, and on what a plain one has missed."""

from logitkit.errors import listing
from logitkit.notes import flexible as notes
from logitkit.report.notes import Sentences

SENTENCES: Sentences = {
    notes.NotDates: "Cells of {column} that are no dates, and so count as gaps: {n_cells:,}",
    notes.TermsDropped: lambda note: f"Of no use, and so dropped: {listing(note.variables, 30)}",
    notes.NothingFound: (
        "No variable predicts the outcome better than chance would, so the model has no terms."
    ),
    notes.CurvesMissed: lambda note: (
        f"A straight line misses the effect of {listing(note.variables, 3)}. To fit curves, set "
        "flexible=True, or write a spline such as ns(x, df=4) in the formula."
    ),
    notes.DatesMissed: lambda note: (
        f"The dates in {listing(note.columns, 3)} are not used. To use them, set flexible=True."
    ),
}
