"""The sentences for notes on an evaluation."""

from logitkit.errors import listing
from logitkit.notes import evaluation as notes
from logitkit.report.notes import Sentences

_TITLES = {
    "training": "Performance on the training rows",
    "given": "Performance on {:,} rows",
    "set aside": "Performance on {:,} test rows, which the model has not seen",
    "folds": "Performance, by {}-fold cross-validation",
    "one fold": "Performance, by refitting without 1 row in {}",
    "random": "Performance on a random {:.0%} of the rows, by a fit without them",
}


def _judged_on(note: notes.JudgedOn) -> str:
    title = _TITLES[note.rows].format(note.size)
    if note.repeats > 1:
        title += f" (the mean of {note.repeats:,} repeats)"
    if note.held_out is not None:
        new = "rows of known groups" if note.held_out == "rows" else f"groups of {note.held_out}"
        return f"{title}, predicting new {new}"
    return f"{title}, with {note.kept_whole} kept whole" if note.kept_whole else title


def _later_rows(note: notes.LaterRows) -> str:
    span = note.first if note.first == note.last else f"{note.first} to {note.last}"
    title = f"Performance on later rows ({note.column} {span})"
    if not note.n_periods:
        return f"{title}, which the model has not seen"
    earlier = "all" if note.window is None else f"up to {note.window}"
    return f"{title}, in {note.n_periods} period(s), each predicted from {earlier} before it"


SENTENCES: Sentences = {
    notes.LaterRows: _later_rows,
    notes.JudgedOn: _judged_on,
    notes.NeverPredicted: lambda note: (
        f"The model never predicts {listing(note.classes)}."
        + (" A lower threshold would change that." if note.threshold_helps else "")
    ),
    notes.NoRanking: (
        "Ranking scores are blank, as no fold holds rows of two classes. Use fewer folds."
    ),
    notes.RowsNotEvaluated: "Rows left out for missing values: {n_rows:,}.",
    notes.ColumnAbsent: "The table has no column {column!r}, so {keyword} was not used.",
    notes.UnseenLevels: (
        "Rows with a level not seen in training, given its average effect: {n_rows:,}."
    ),
    notes.ClassesAbsent: lambda note: (
        f"Some folds had no training rows of {listing(note.classes)}."
    ),
    notes.ClassesReweighted: "Classes are reweighted to their prevalence.",
    notes.WithinSets: (
        "Probabilities are those of being a case, given the set's number of cases. Accuracy is the "
        "share of sets whose cases are the most probable rows."
    ),
    notes.EventJudged: "Precision, recall and lift are those of the {event}.",
}
