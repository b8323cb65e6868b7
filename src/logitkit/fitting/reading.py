"""From a formula and a table to a model frame, with an account of what was left out."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers, Mask
from logitkit.data.checks import (
    LeakTest,
    extremes,
    has_far_value,
    missing_codes,
    refuse_table_of_counts,
)
from logitkit.data.columns import Column, Factor, factorise
from logitkit.data.formats import ColumnFormat
from logitkit.data.labels import find_level, find_levels
from logitkit.data.observations import (
    Observations,
    complete_rows,
    has_fractions,
    rows_with_weight,
)
from logitkit.data.outcome import (
    are_shares,
    count_events,
    read_outcome,
    refuse_typos,
    totals_error,
    totals_row,
)
from logitkit.data.table import Table
from logitkit.dataset.survey import SurveyDesign
from logitkit.errors import DataError, FormulaError, OptionError, counted, listing
from logitkit.families import FAMILIES, Binary, Family
from logitkit.families.base import weighted
from logitkit.fitting.dropped import Tally, compare_dropped
from logitkit.fitting.encoding import Encoder
from logitkit.fitting.formula_columns import (
    DotColumns,
    helper_columns,
    label_uses,
    read_columns,
)
from logitkit.fitting.hold_out import holding_out
from logitkit.fitting.model_frame import ModelFrame
from logitkit.fitting.roles import allows_trials, require_family, settle_weights, with_formula_roles
from logitkit.fitting.spec import OPTIONS, FitSpec
from logitkit.fitting.subset import rows_in_subset
from logitkit.fitting.survey import read_design, replicate_names
from logitkit.formula.binned_terms import as_scorecard, is_binned
from logitkit.formula.column_uses import optional_columns
from logitkit.formula.design import require_finite
from logitkit.formula.expressions import Variable
from logitkit.formula.random_terms import numbered_groups
from logitkit.formula.roles import role_inputs, role_variable
from logitkit.formula.splines import Columns
from logitkit.formula.syntax import Call, Name
from logitkit.formula.terms import Formula, Target, parse
from logitkit.formula.text import Words
from logitkit.inference import FitResult
from logitkit.notes import ColumnsLeftOut, ExtremeValue, Leak, MissingCode, Note, RowsDropped
from logitkit.notes.labelled import LevelsScored
from logitkit.notes.survey import Subset

_MOST_SCREENED = 1000  # columns that are checked for giving the outcome away
_OF_SURVEYS = "For a survey, use sampling_weights and sampling_strata."
_FILLED_IN = ("impute", "multiple")


class ReadingNotes(NamedTuple):
    """What became of the table."""

    n_dropped: int = 0
    left_out: Mapping[str, str] = {}
    notes: tuple[Note, ...] = ()

    def attach(self, result: FitResult) -> FitResult:
        """The result with this account of its table."""
        left_out = {**self.left_out, **result.left_out}
        reasons = dict(left_out)
        for variable, coding in result.design.codings.items():
            if coding.levels is not None and len(coding.levels) == 1:
                reasons[variable.name] = "constant"
        # Separation leads up to the leak that may explain it.
        leaks = [note for note in self.notes if isinstance(note, Leak)]
        notes = [note for note in self.notes if not isinstance(note, Leak)]
        if reasons:
            notes.append(ColumnsLeftOut(tuple(reasons.items())))
        ordered = (*notes, *result.notes, *leaks)
        return replace(result, notes=ordered, n_dropped=self.n_dropped, left_out=left_out)


class Ingested(NamedTuple):
    """The rows as a model reads them, the way to encode them, and what became of the table."""

    frame: ModelFrame
    encoding: Encoder
    account: ReadingNotes


class UsedRows(NamedTuple):
    """The complete rows that a formula uses. Of a table in partitions, they are a sample."""

    formula: Formula
    rows: Observations
    formats: Mapping[str, ColumnFormat]
    roles: Mapping[str, str]
    """The column of `rows` for each keyword."""
    left_out: Mapping[str, str]
    notes: Sequence[Note]
    shares: Floats | None = None
    """How many rows each stands for, in a sample."""


def read_frame(formula: str | Target, table: Table, spec: FitSpec) -> Ingested:
    """From a table in memory: read the columns that the formula uses, and choose their rows."""
    if not table.n_rows:
        raise DataError("The data has no rows.")
    spec = with_formula_roles(formula, spec)
    special, present = role_columns(table, spec.columns())
    domain = None if spec.subset is None else rows_in_subset(spec.subset, table, present)
    if domain is not None:
        present = domain if present is None else present & domain
    replicates = replicate_names(table, spec) if spec.replicate_weights else []
    dot = DotColumns(table, spec, present, [*special, *replicates, *spec.impute_from])
    parsed = parse(formula, table, dot)
    parsed = as_scorecard(parsed) if spec.scorecard else parsed
    columns = special | read_columns(parsed, table, spec)
    formats = {name: table.format_of(name, column) for name, column in columns.items()}
    helpers = helper_columns(table, spec, columns)
    needed = {*special, *parsed.outcome.columns}
    lenient = spec.missing in _FILLED_IN or (spec.flexible and spec.missing != "error")
    optional = {*helpers, *(parsed.inputs if lenient else optional_columns(parsed.variables))}
    optional -= needed
    rows = complete_rows(table, columns | helpers, present, spec.missing == "error", optional)
    if not rows.n_rows:
        raise no_rows_left(rows.missing)
    outcome, weights = outcome_of(parsed.outcome, rows, formats), _numbers(rows, spec.weights)
    spec = settle_weights(spec, are_shares(outcome), weights is not None and has_fractions(weights))
    survey, on_sample = _sample(rows, parsed, spec, domain)
    used = set(map(table.resolve, columns))
    left_out = {name: reason for name, reason in dot.left_out.items() if name not in used}
    notes = [*table.layout_notes, *(n for name in quotable(parsed) for n in table.notes_on(name))]
    frame, encoding, account = ingest(
        UsedRows(parsed, rows, formats, spec.columns(), left_out, notes), spec
    )
    refuse_counts(parsed, table, columns, spec)
    notes = list(account.notes)
    if rows.n_dropped:  # after the note that counts them
        dropped = tally_dropped(rows, columns, present, parsed.outcome, spec.columns())
        notes[1:1] = compare_dropped(Tally.of(frame), dropped, frame, parsed.outcome.name)
    inputs = {**frame.columns, **{name: rows.columns[name] for name in helpers}}
    frame = replace(frame, columns=inputs, survey=survey)
    return Ingested(frame, encoding, account._replace(notes=(*on_sample, *notes)))


def _sample(
    rows: Observations, formula: Formula, spec: FitSpec, domain: Mask | None
) -> tuple[SurveyDesign | None, list[Note]]:
    """Any survey design of these rows, and the notes on it and on a subset."""
    survey, notes, table = None, list[Note](), rows.table
    if spec.has_design:
        survey, notes = read_design(table, spec, label_uses(formula), domain)
        survey = survey if rows.rows is None else survey.take(rows.rows)
    if domain is not None:
        notes.append(Subset(str(spec.subset), int(domain.sum()), table.n_rows, spec.has_design))
    return survey, notes


def _tally(rows: Observations, outcome: Variable, roles: Mapping[str, str]) -> Tally:
    """The outcomes of rows whose classes are not yet settled."""
    if not rows.n_rows:
        return Tally()
    named = {role: name for role, name in roles.items() if OPTIONS[role].column == "weights"}
    value = outcome_of(outcome, rows)
    classes: tuple[object, ...] = (0, 1)
    if "trials" not in named:
        classes = (value := factorise(value).observed()).levels
    return Tally.of(frame_of(rows, value, outcome.name, classes, named, ()))


def tally_dropped(
    rows: Observations,
    columns: Mapping[str, Column],
    present: Mask | None,
    outcome: Variable,
    roles: Mapping[str, str],
) -> Tally:
    """That of the incomplete rows of `columns`, as far as their outcome is known."""
    if not rows.n_dropped:
        return Tally()
    table = rows.table
    lost = np.ones(table.n_rows, bool) if present is None else present.copy()
    lost[rows.rows] = False
    weights = (name for role, name in roles.items() if OPTIONS[role].column == "weights")
    inputs = [name for each in weights for name in role_inputs(each, columns.__contains__)]
    known = complete_rows(table, {n: columns[n] for n in (*inputs, *outcome.columns)}, lost)
    with suppress(DataError):  # such as more events than trials, in a row that is not used
        return _tally(known, outcome, roles)
    return Tally()


def ingest(used: UsedRows, spec: FitSpec) -> Ingested:
    """Check the outcome, settle its classes and the family, and note what deserves a look.

    It is the same for rows in memory and in partitions.
    """
    formula, rows, formats, roles, left_out, notes, shares = used
    spec.require_compatible(formula.features)
    outcome, name = outcome_of(formula.outcome, rows, formats), formula.outcome.name
    _refuse_foreign_rows(outcome, name, used, spec)
    outcome, classes, family = _classes_of(outcome, name, spec)
    frame = frame_of(rows, outcome, name, classes, roles, formula.inputs)
    frame = holding_out(frame, formula, spec.hold_out)
    dropped = [RowsDropped(rows.n_dropped, tuple(rows.missing.items()))] if rows.n_dropped else []
    # Dates have no codes for missing, and bins or a flexible curve give those a place of their own.
    unbinned = {name for each in formula.variables if not is_binned(each) for name in each.columns}
    trusted = [
        name
        for name in frame.columns
        if spec.flexible or formats[name].holds_dates or name not in unbinned
    ]
    notes = (
        *dropped,
        *notes,
        *_scored(frame, formula),
        *_suspicions(frame, formula, shares, trusted),
    )
    account = ReadingNotes(rows.n_dropped, left_out, notes)
    return Ingested(frame, Encoder(formula, family, spec, formats), account)


def refuse_counts(
    formula: Formula, table: Table, columns: Mapping[str, Column], spec: FitSpec
) -> None:
    """Refuse a table of counts that is given without weights. `columns` are those in use."""
    if not spec.grouped:
        taken = map(table.resolve, [*columns, *filter(table.has, spec.ignore)])
        spare = [*set(table.names).difference(taken), *filter(columns.__contains__, formula.dotted)]
        predictors = {name: columns[name] for name in formula.inputs}
        refuse_table_of_counts(table, spare, predictors, columns[formula.outcome.columns[0]])


def _refuse_foreign_rows(outcome: Column, name: str, used: UsedRows, spec: FitSpec) -> None:
    """A mistyped class, or a row of totals."""
    rows, weights = used.rows, _numbers(used.rows, spec.weights)
    if isinstance(outcome, Factor):
        if spec.levels is None and spec.trials is None:
            outcome = outcome.observed()
            mass = weights if used.shares is None else weighted(used.shares, weights)
            refuse_typos(outcome, np.bincount(outcome.codes, mass).round(6), name, rows.place)
        return
    trials = _numbers(rows, spec.trials)
    events = outcome if trials is None else count_events(outcome, name, trials, rows.place)
    every_row = used.shares is None or used.shares.max() == 1
    if every_row and (row := totals_row(events, trials)) is not None:
        raise totals_error(name, rows.place(row))


def _classes_of(
    outcome: Column, name: str, spec: FitSpec
) -> tuple[Column, tuple[object, ...], Family]:
    """The outcome in the order of its classes, those, and the family."""
    classes: tuple[object, ...] = (0, 1)
    if spec.trials is None:
        outcome, family = read_outcome(
            outcome, name, FAMILIES.get(spec.family), spec.levels, spec.positive
        )
        outcome = _reference_first(outcome, name, family, spec)
        classes = outcome.levels
    elif not allows_trials(spec) or spec.levels or spec.positive is not None:
        raise OptionError("With trials the outcome counts events: it has no levels to set.")
    else:
        family = Binary.family
    require_family(spec, family)
    return outcome, classes, family


def _reference_first(outcome: Factor, name: str, family: Family, spec: FitSpec) -> Factor:
    """With the class that `reference` names for the outcome, if it does, as the first."""
    if spec.reference is None or name not in spec.reference:
        return outcome
    if family.ordered or spec.levels is not None or spec.positive is not None:
        raise OptionError(
            f"reference names the outcome {name!r}, whose order is set otherwise: by levels, by "
            "positive or by an ordinal model. Leave it out of reference."
        )
    first = find_level(spec.reference[name], outcome.levels, name)
    return outcome.reordered([first, *(p for p in range(len(outcome.levels)) if p != first)])


def _scored(frame: ModelFrame, formula: Formula) -> Iterator[Note]:
    """The order in which as.numeric() takes levels, which may be no more than the alphabet's."""
    for variable in formula.predictors:
        match variable.tree:
            case Call(
                "as.numeric", (Name(name) | Call("factor" | "as.factor", (Name(name),), ()),)
            ):
                if isinstance(column := frame.columns[name], Factor):
                    yield LevelsScored(name, tuple(map(str, column.levels)))


def _suspicions(
    frame: ModelFrame, formula: Formula, shares: Floats | None, trusted: Sequence[str]
) -> Iterator[Note]:
    """Leaks; and codes for missing and far values, unless a column's numbers are `trusted`."""
    as_labels = label_uses(formula) | dict.fromkeys(trusted, True)
    for name, column in frame.columns.items():
        if isinstance(column, Factor) or as_labels[name] or column.dtype == bool:
            continue
        if codes := missing_codes(column, ends := extremes(column)):
            share = float(np.average(np.isin(column, codes), weights=shares))
            yield MissingCode(name, tuple(codes), share)
        elif has_far_value(column, ends):
            yield ExtremeValue(name)
    dotted = [name for name in formula.dotted if name in frame.columns]
    if dotted and frame.trials is None and len(dotted) <= _MOST_SCREENED:
        gives_away = LeakTest(frame.labels, shares)
        yield from (Leak(n, formula.outcome.name) for n in dotted if gives_away(frame.columns[n]))


def role_columns(table: Table, named: Mapping[str, str]) -> tuple[dict[str, Column], Mask | None]:
    """The columns that keywords name; and which rows have weight, if some have none."""
    columns: dict[str, Column] = {}
    present = None
    for role, name in named.items():
        holds = OPTIONS[role].column
        for each in role_inputs(name, table.has):
            if holds == "labels":
                columns[each] = table.column(each, True)
            elif holds == "dates" and table.holds_dates(each, as_labels_too=True):
                columns[each] = table.dates(each)
            else:
                columns[each] = table.numbers(each)
        if holds == "weights":
            weights = np.asarray(role_variable(name, table.has).evaluate(columns, {}))
            present = rows_with_weight(weights, f"Column {name!r}", table.place)
    return columns, present


def outcome_of(
    variable: Variable, rows: Observations, formats: Mapping[str, ColumnFormat] | None = None
) -> Column:
    """The left of the formula on these rows."""
    value = variable.evaluate(rows.columns, {})
    if isinstance(value, Columns | Words):
        raise FormulaError(f"The outcome must be one column, but {variable.name} makes several.")
    if not isinstance(value, Factor):
        require_finite(value, variable.name, rows.place)
        if formats and variable.tree is None and formats[variable.columns[0]].kind == "booleans":
            return value.astype(bool)  # a gap had made numbers of them
    return value


def frame_of(
    rows: Observations,
    outcome: Column,
    name: str,
    classes: tuple[object, ...],
    named: Mapping[str, str],
    inputs: Sequence[str],
) -> ModelFrame:
    """`outcome` is a factor of the classes, or with trials the events."""
    trials = _numbers(rows, named.get("trials"))
    weights = _numbers(rows, named.get("weights") or named.get("sampling_weights"))
    if weights is not None and "strata" in named and (weights % 1).any():
        raise DataError(
            f"With strata, the weights in {named['weights']!r} must be whole numbers. {_OF_SURVEYS}"
        )
    by_keyword: dict[str, Any] = {
        role: _groups(rows, column) if holds == "labels" else _numbers(rows, column)
        for role, column in named.items()
        if (holds := OPTIONS[role].column) != "weights"
    }
    if "cluster" in named and "sampling_strata" in named:
        by_keyword["cluster"] = _groups(rows, named["sampling_strata"], named["cluster"])
    if "cluster" in named and "strata" in named:
        _require_nested(by_keyword["strata"], by_keyword["cluster"], named, rows)
    return ModelFrame(
        {name: rows.columns[name] for name in inputs},
        factorise(outcome).codes.copy()  # a categorical's are the caller's own
        if trials is None
        else count_events(outcome, name, trials, rows.place),
        classes,
        rows.index(),
        weights,
        "sampling_weights" in named,
        by_keyword,
        trials,
        rows.place,
    )


def known_frame(
    rows: Observations,
    outcome: Variable,
    classes: tuple[object, ...],
    named: Mapping[str, str],
    inputs: Sequence[str],
) -> ModelFrame:
    """Of rows whose classes have been settled on others."""
    value = outcome_of(outcome, rows)
    if "trials" not in named:
        seen = factorise(value).observed()
        value = seen.recoded(places := find_levels(seen.levels, classes), classes)
        if -1 in places:
            stray = places.index(-1)
            raise DataError(
                f"{outcome.name} is {seen.levels[stray]!r} at "
                f"{rows.place(int((seen.codes == stray).argmax()))}, which is not one of the "
                f"model's classes: {listing(classes)}."
            )
    return frame_of(rows, value, outcome.name, classes, named, inputs)


def _groups(rows: Observations, *names: str) -> Integers:
    """A number for each combination of labels."""
    inputs = (each for name in names for each in role_inputs(name, rows.columns.__contains__))
    return numbered_groups([factorise(rows.columns[each]).observed() for each in inputs])[2]


def _require_nested(
    sets: Integers, clusters: Integers, named: Mapping[str, str], rows: Observations
) -> None:
    homes = np.empty(sets.max() + 1, np.intp)
    homes[sets] = clusters
    if (strays := homes[sets] != clusters).any():
        strata, cluster = named["strata"], named["cluster"]
        raise DataError(
            f"The set of {rows.place(int(strays.argmax()))} has rows in several clusters of "
            f"{cluster!r}. If sets are numbered anew in each, write strata({cluster}, {strata}) in "
            f"the formula. {_OF_SURVEYS}"
        )


def _numbers(rows: Observations, name: str | None) -> Floats | None:
    if not name:
        return None
    column = role_variable(name, rows.columns.__contains__).evaluate(rows.columns, {})
    if not isinstance(column, np.ndarray):
        raise OptionError(f"Column {name!r} cannot be both a factor and a weight or an offset.")
    require_finite(column, name, rows.place)
    return column.astype(np.float64)


def no_rows_left(missing: Mapping[str, int]) -> DataError:
    """The error for a table whose every row is incomplete."""
    return DataError(
        f"No rows are left: every one has a missing value ({counted(missing.items())})."
    )


def quotable(formula: Formula) -> list[str]:
    """The columns whose labels a note may quote: it is saved, and the model holds these anyway."""
    variables = [formula.outcome, *formula.predictors]  # a model can be saved without its groups
    plain = (each for each in variables if each.tree is None or each.labels)
    return list(dict.fromkeys(each.columns[0] for each in plain if not each.words))
