"""The sentence for each kind of note."""

from collections.abc import Callable, Iterable
from importlib import import_module
from typing import Any

from logitkit import notes
from logitkit.errors import counted, listing, separation_message

Sentences = dict[type[notes.Note], str | Callable[[Any], str]]
"""For each kind of note, a function of it or a template of its fields."""

_REMEDIES = {
    "firth": "Firth's method was used, whose estimates are finite.",
    "limit": "The other coefficients have their maximum-likelihood estimates.",
    "tuned ridge": (
        "A cross-validated ridge was fitted, as Firth's method is not available with {}."
    ),
    "fixed ridge": "A ridge with C=1 was fitted, as Firth's method is not available with {}.",
    "prior": "Those columns got a weak normal prior, which keeps their estimates finite.",
    "prior within groups": (
        "They do so within groups, whose variance is then infinite too. They got a weak normal "
        "prior, which keeps the estimates finite."
    ),
    "curves": "The model predicts, but the height of those curves means nothing.",
    "none": (
        "The model predicts, but the size of its coefficients means nothing. A penalty on those "
        "columns gives finite coefficients."
    ),
}
_AIMS = {
    "f1": "the best F1",
    "recall": "a recall of {:g}",
    "costs": "the least cost, where a miss costs {:g} false alarms",
}


def _missing_code(note: notes.MissingCode) -> str:
    shown = [f"{code:.10g}" for code in note.codes]
    return (
        f"{note.column!r} is {' or '.join(shown)} in {note.share:.1%} of the rows, apart from its "
        "other values. That was fitted as a number. If it means missing, say so with "
        f"na_values={{{note.column!r}: [{', '.join(shown)}]}}."
    )


def _matched_sets(note: notes.MatchedSets) -> str:
    text = f"Matched sets: {note.n_sets:,}, by {note.column}"
    if note.n_uninformative:
        text += f"; {note.n_uninformative:,} lack a case or a control, and add nothing"
    return text


def _wald_intervals(note: notes.WaldIntervals) -> str:
    text = "At this size, intervals and tests are Wald's"
    if note.separated:
        theirs = "penalised-likelihood ones" if note.separating_profiled else "none"
        text += f", but the separating columns have {theirs}"
    return (
        f"{text}. Ask for the others with intervals() and term_tests(), or --intervals profile "
        "and --tests."
    )


def _penalty_chosen(note: notes.PenaltyChosen) -> str:
    return (
        f"Penalty chosen by {note.n_folds}-fold cross-validation (rule: {note.rule}; best "
        f"C={note.best_C:.4g}, one-standard-error C={note.one_error_C:.4g}). Held-out "
        f"{'log loss' if note.by_log_loss else 'negated score'}: {note.loss:.4f} (standard error "
        f"{note.error:.4f})"
    )


def _threshold(note: notes.Threshold) -> str:
    text = f"Threshold: {note.value:.4g}"
    if note.rule in _AIMS:
        text += f", chosen on held-out predictions for {_AIMS[note.rule].format(note.goal)}"
    return text


SENTENCES: Sentences = {
    notes.SavedNote: "{text}",
    notes.SavedAlert: "{text}",
    notes.RowSkipped: lambda note: (
        f"Row {note.row} {'is above the header' if note.above_header else 'describes the columns'}"
        ", and was skipped."
    ),
    notes.FooterSkipped: lambda note: (
        f"Row {note.first} is a note under the table, and was skipped."
        if note.first == note.last
        else f"Rows {note.first} to {note.last} are notes under the table, and were skipped."
    ),
    notes.SheetChosen: "The sheet {sheet!r} was read, as the others hold only a few lines of text.",
    notes.HeaderJoined: "Rows {first} and {second} were joined into the columns' names.",
    notes.RowNames: "The first column has no name, and was taken as row names.",
    notes.MergedCells: "Merged cells gave their values to {n_filled:,} cells below them.",
    notes.ReadAsLabels: lambda note: (
        f"{note.column!r} was read as labels, as some of its "
        + (
            "numbers have leading zeros."
            if note.leading_zeros
            else "texts differ but spell one number."
        )
    ),
    notes.PointsAssumed: "In {column!r}, points were taken as decimal marks.",
    notes.ReadAsMissing: lambda note: (
        f"In {note.column!r}, {listing(note.spellings)} was read as missing. To keep it as a "
        "level, list the spellings of missing in na_values."
    ),
    notes.SpellingsMerged: lambda note: (
        f"In {note.column!r}, other spellings were read as {listing(note.levels)}."
    ),
    notes.ExtremeValue: "Check {column}: it has an extreme value, far beyond the others.",
    notes.MissingCode: _missing_code,
    notes.Leak: (
        "{column!r} gives {outcome} away: it alone predicts nearly every row. If it is not known "
        "before the outcome, leave it out of the formula, or out of a dot with ignore=[{column!r}]."
    ),
    notes.RowsDropped: lambda note: (
        f"Rows dropped for missing values: {note.n_rows:,} ({counted(note.missing)})"
    ),
    notes.ColumnsLeftOut: lambda note: (
        "Left out: " + ", ".join(f"{name} ({why})" for name, why in note.reasons)
    ),
    notes.Imputed: lambda note: (
        "Imputed: " + ", ".join(f"{name} in {count:,} rows" for name, count in note.filled)
    ),
    notes.TestRows: "Rows set aside for testing: {n_rows:,}; the model is fitted to the others",
    notes.TestShare: "About {share:.0%} of the rows are set aside for testing",
    notes.ReadInPartitions: (
        "Read in {n_partitions:,} partitions and {n_passes} passes. Sentences and plots average "
        "over {n_sampled:,} sampled rows"
    ),
    notes.CountWeights: "Weights: {column}, taken as counts of {n_rows:,} distinct rows",
    notes.TrialWeights: "Weights: {column}, taken as trials, since the outcome holds shares",
    notes.SamplingWeights: lambda note: (
        f"Sampling weights: {note.column}, scaled to a mean of 1"
        + (". They have fractions, and so are not counts" if note.given_as_counts else "")
    ),
    notes.ClassWeights: "Classes are reweighted, so probabilities are too.",
    notes.Offset: "Offset: {column}",
    notes.MatchedSets: _matched_sets,
    notes.Prevalence: lambda note: (
        "Intercept corrected to a prevalence of "
        + ", ".join(f"{share:.4g} for {label}" for label, share in note.shares)
    ),
    notes.Separation: lambda note: (
        f"{separation_message(note.columns, note.outcome)} "
        + _REMEDIES[note.remedy].format(note.obstacle)
    ),
    notes.NotConverged: (
        "The fit did not converge: {cause} after {n_steps} steps. Its coefficients are not the "
        "optimum. Raise max_iter, or look for extreme values."
    ),
    notes.SeveralMaxima: (
        "Firth's objective has several maxima on these data, and this is the highest that was "
        "found. The data do not pin down single coefficients."
    ),
    notes.WaldIntervals: _wald_intervals,
    notes.ProfilesFailed: (
        "Coefficients whose profile is beyond the arithmetic's reach, and so blank: {count}"
    ),
    notes.FewClusters: (
        "With only {count} clusters, errors of this kind are too small. Leave out se for ones "
        "that hold."
    ),
    notes.ThresholdsCross: (
        "The thresholds cross in {n_rows:,} rows. The class between them gets probability 0."
    ),
    notes.PenaltyChosen: _penalty_chosen,
    notes.TermsGrouped: "The columns of each term are kept or dropped together.",
    notes.FoldsAveraged: "The coefficients are the average of each fold's best.",
    notes.Threshold: _threshold,
}


def sentence(note: notes.Note) -> str:
    """The note in words."""
    namesake = import_module(type(note).__module__.replace(notes.__name__, __name__))
    wording: str | Callable[[Any], str] = namesake.SENTENCES[type(note)]
    if callable(wording):
        return wording(note)
    return wording.format_map({name: getattr(note, name) for name in note.__struct_fields__})


def sentences(given: Iterable[notes.Note], alerts: bool = False) -> list[str]:
    """The plain notes in words, or else the `alerts`."""
    return [sentence(note) for note in given if isinstance(note, notes.Alert) == alerts]
