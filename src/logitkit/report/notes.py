"""The sentence for each kind of note."""

from collections.abc import Callable, Iterable
from typing import Any

from logitkit import notes
from logitkit.errors import counted, listing, separation_message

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
_TITLES = {
    "training": "Performance on the training rows",
    "given": "Performance on {:,} rows",
    "set aside": "Performance on {:,} test rows, which the model has not seen",
    "folds": "Performance, by {}-fold cross-validation",
    "one fold": "Performance, by refitting without 1 row in {}",
    "random": "Performance on a random {:.0%} of the rows, by a fit without them",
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


def _zero_variance(note: notes.ZeroVariance) -> str:
    if note.every_effect:
        return (
            f"The variance between groups of {note.group} is estimated at zero: they differ no "
            "more than chance would make them."
        )
    return f"The variance of {listing(note.effects)} by {note.group} is estimated at zero."


def _rough_approximation(note: notes.RoughApproximation) -> str:
    way = "Laplace's approximation" if note.points == 1 else f"quadrature with {note.points} points"
    cure = (
        "Leave out quadrature" if note.could_add_points else "Use one random intercept, or cluster"
    )
    return (
        f"The random effects are so large (standard deviation {note.deviation:.3g}) that {way} is "
        f"poor, and may have other maxima. {cure}."
    )


def _judged_on(note: notes.JudgedOn) -> str:
    title = _TITLES[note.rows].format(note.size)
    if note.held_out is not None:
        new = "rows of known groups" if note.held_out == "rows" else f"groups of {note.held_out}"
        return f"{title}, predicting new {new}"
    return f"{title}, with {note.kept_whole} kept whole" if note.kept_whole else title


def _threshold(note: notes.Threshold) -> str:
    text = f"Threshold: {note.value:.4g}"
    if note.rule in _AIMS:
        text += f", chosen on held-out predictions for {_AIMS[note.rule].format(note.goal)}"
    return text


# A template is filled with the note's fields.
_SENTENCES: dict[type[notes.Note], str | Callable[[Any], str]] = {
    notes.SavedNote: "{text}",
    notes.SavedAlert: "{text}",
    notes.RowSkipped: lambda note: (
        f"Row {note.row} {'is above the header' if note.above_header else 'describes the columns'}"
        ", and was skipped."
    ),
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
        "before the outcome, leave it out with the option ignore."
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
    notes.ZeroVariance: _zero_variance,
    notes.SingularCovariance: lambda note: (
        f"The random effects of {note.group} are estimated as perfectly correlated."
        + f" The data may support only (x || {note.group})." * note.has_slopes
    ),
    notes.FewGroups: (
        "With only {count} groups of {group}, their variance is poorly known, and the errors of "
        "what differs only between them are too small."
    ),
    notes.QuadratureUnsettled: (
        "The random effects are so large (standard deviation {deviation:.3g}) that the likelihood "
        "had not settled at {points} points of quadrature. Treat the estimates as rough."
    ),
    notes.RoughApproximation: _rough_approximation,
    notes.RivalMaximum: (
        "The approximate likelihood has another, higher maximum, where the random effects have a "
        "standard deviation of {deviation:.3g}. It is unreliable there, so the moderate one was "
        "kept. The data say little about the variances."
    ),
    notes.SmoothnessUnsettled: (
        "The search for the smoothness did not settle, and the best that was found is used. A far "
        "value in a smooth term's column can cause that: transform the column, as in s(log(x))."
    ),
    notes.FewKnots: lambda note: (
        f"{note.term} has a column with only {note.count} values, so it is "
        + ("a straight line in that." if note.count == 2 else "given that many knots.")
    ),
    notes.PeriodAssumed: (
        "{term} takes {low:g} and {high:g} as the same point of the cycle. If not, give its period."
    ),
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
    notes.WithinSets: "Probabilities are those of being a case, given the set's number of cases.",
    notes.EventJudged: "Precision, recall and lift are those of the {event}.",
}


def sentence(note: notes.Note) -> str:
    """The note in words."""
    wording = _SENTENCES[type(note)]
    if callable(wording):
        return wording(note)
    return wording.format_map({name: getattr(note, name) for name in note.__struct_fields__})


def sentences(given: Iterable[notes.Note], alerts: bool = False) -> list[str]:
    """The plain notes in words, or else the `alerts`."""
    return [sentence(note) for note in given if isinstance(note, notes.Alert) == alerts]
