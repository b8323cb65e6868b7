"""From a formula and a table to a model frame, with an account of what was left out."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats, Mask
from logitkit.data.checks import (
    refuse_table_of_counts,
)
from logitkit.data.columns import Column, Factor, factorise
from logitkit.data.formats import ColumnFormat
from logitkit.data.observations import (
    Observations,
    complete_rows,
    has_fractions,
)
from logitkit.data.outcome import (
    are_shares,
    count_events,
    refuse_typos,
    totals_error,
    totals_row,
)
from logitkit.data.table import Table
from logitkit.dataset.survey import SurveyDesign
from logitkit.errors import DataError, counted
from logitkit.families.base import weighted
from logitkit.fitting.dropped import Tally, compare_dropped
from logitkit.fitting.encoding import Encoder
from logitkit.fitting.formula_columns import (
    DotColumns,
    helper_columns,
    label_uses,
    read_columns,
)
from logitkit.fitting.frame_building import frame_of, outcome_of, role_columns, role_numbers
from logitkit.fitting.hold_out import holding_out
from logitkit.fitting.model_frame import ModelFrame
from logitkit.fitting.roles import settle_classes, settle_weights, with_formula_roles
from logitkit.fitting.spec import OPTIONS, FitSpec
from logitkit.fitting.subset import rows_in_subset
from logitkit.fitting.survey import read_design, replicate_names
from logitkit.fitting.suspicions import suspicions
from logitkit.formula.binned_terms import as_scorecard
from logitkit.formula.column_uses import optional_columns
from logitkit.formula.expressions import Variable
from logitkit.formula.roles import role_inputs
from logitkit.formula.terms import Formula, Target, parse
from logitkit.inference import FitResult
from logitkit.notes import ColumnsLeftOut, Leak, Note, RowsDropped
from logitkit.notes.survey import Subset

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
    outcome, weights = outcome_of(parsed.outcome, rows, formats), role_numbers(rows, spec.weights)
    spec = settle_weights(spec, are_shares(outcome), weights is not None and has_fractions(weights))
    survey, on_sample = _survey_design(rows, parsed, spec, domain)
    used = set(map(table.resolve, columns))
    left_out = {name: reason for name, reason in dot.left_out.items() if name not in used}
    notes = [*table.layout_notes, *(n for name in quotable(parsed) for n in table.notes_on(name))]
    frame, encoder, account = ingest(
        UsedRows(parsed, rows, formats, spec.columns(), left_out, notes), spec
    )
    refuse_counts(parsed, table, columns, spec)
    notes = list(account.notes)
    if rows.n_dropped:  # after the note that counts them
        dropped = tally_dropped(rows, columns, present, parsed.outcome, spec.columns())
        notes[1:1] = compare_dropped(Tally.of(frame), dropped, frame, parsed.outcome.name)
    inputs = {**frame.columns, **{name: rows.columns[name] for name in helpers}}
    frame = replace(frame, columns=inputs, survey=survey)
    return Ingested(frame, encoder, account._replace(notes=(*on_sample, *notes)))


def _survey_design(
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
    """The outcomes of the incomplete rows of `columns`, as far as they are known."""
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
    outcome, classes, family = settle_classes(outcome, name, spec)
    frame = frame_of(rows, outcome, name, classes, roles, formula.inputs)
    frame = holding_out(frame, formula, spec.hold_out)
    dropped = [RowsDropped(rows.n_dropped, tuple(rows.missing.items()))] if rows.n_dropped else []
    notes = (*dropped, *notes, *suspicions(frame, formula, formats, spec.flexible, shares))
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
    """Refuse a mistyped class, or a row of totals."""
    rows, weights = used.rows, role_numbers(used.rows, spec.weights)
    if isinstance(outcome, Factor):
        if spec.levels is None and spec.trials is None:
            outcome = outcome.observed()
            mass = weights if used.shares is None else weighted(used.shares, weights)
            refuse_typos(outcome, np.bincount(outcome.codes, mass).round(6), name, rows.place)
        return
    trials = role_numbers(rows, spec.trials)
    events = outcome if trials is None else count_events(outcome, name, trials, rows.place)
    every_row = used.shares is None or used.shares.max() == 1
    if every_row and (row := totals_row(events, trials)) is not None:
        raise totals_error(name, rows.place(row))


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
