"""From a formula and a table to a model frame, with an account of what was left out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers, Mask
from logitkit.data.checks import (
    LeakTest,
    extremes,
    has_far_value,
    missing_codes,
    refuse_table_of_counts,
)
from logitkit.data.columns import Column, Factor, Unusable, factorise
from logitkit.data.formats import ColumnFormat
from logitkit.data.labels import find_levels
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
from logitkit.errors import DataError, FormulaError, OptionError, counted, listing
from logitkit.families import FAMILIES, Binary, Family
from logitkit.families.base import weighted
from logitkit.fitting.encoding import Encoder
from logitkit.fitting.hold_out import holding_out
from logitkit.fitting.model_frame import ModelFrame
from logitkit.fitting.roles import allows_trials, require_family, settle_weights
from logitkit.fitting.spec import OPTIONS, FitSpec
from logitkit.formula.design import require_finite
from logitkit.formula.expressions import Variable
from logitkit.formula.screening import reason_to_leave_out
from logitkit.formula.splines import Columns
from logitkit.formula.terms import Formula, Target, parse
from logitkit.formula.text import Words
from logitkit.inference import FitResult
from logitkit.notes import ColumnsLeftOut, ExtremeValue, Leak, MissingCode, Note, RowsDropped

_MOST_SCREENED = 1000  # columns that are checked for giving the outcome away


class ReadingNotes(NamedTuple):
    """What became of the table."""

    n_dropped: int = 0
    left_out: Mapping[str, str] = {}
    notes: tuple[Note, ...] = ()

    def attach(self, result: FitResult) -> FitResult:
        """The result with this account of its table."""
        reasons = dict(self.left_out)
        for variable, coding in result.design.codings.items():
            if coding.levels is not None and len(coding.levels) == 1:
                reasons[variable.name] = "constant"
        # Separation leads up to the leak that may explain it.
        leaks = [note for note in self.notes if isinstance(note, Leak)]
        notes = [note for note in self.notes if not isinstance(note, Leak)]
        if reasons:
            notes.append(ColumnsLeftOut(tuple(reasons.items())))
        ordered = (*notes, *result.notes, *leaks)
        return replace(result, notes=ordered, n_dropped=self.n_dropped, left_out=self.left_out)


class Ingested(NamedTuple):
    """The rows as a model reads them, the way to encode them, and what became of the table."""

    frame: ModelFrame
    encoding: Encoder
    account: ReadingNotes


class _Dot:
    """The columns that a dot stands for, and why it skips the others."""

    def __init__(self, table: Table, spec: FitSpec, present: Mask | None) -> None:
        self._table, self._spec, self._present = table, spec, present
        self.left_out = {table.resolve(name): "ignored" for name in spec.ignore}

    def __call__(self, outcome: Sequence[str], named: Sequence[str]) -> list[str]:
        table = self._table
        categorical = {table.resolve(name) for name in self._spec.categorical}
        taken = {table.resolve(name) for name in (*outcome, *self._spec.columns().values())}
        for name in table.names:
            if name in taken or name in self.left_out:
                continue
            try:
                column = table.peek(name, name in categorical)
            except DataError:
                if name not in map(table.resolve, named):
                    raise
                continue  # the formula may subtract it, or read it through C()
            if self._present is not None and not isinstance(column, Unusable):
                column = column.take(np.flatnonzero(self._present))
            if reason := reason_to_leave_out(name, column, self._spec.grouped):
                self.left_out[name] = reason
        return [name for name in table.names if name not in taken and name not in self.left_out]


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
    special, present = role_columns(table, spec.columns())
    dot = _Dot(table, spec, present)
    parsed = parse(formula, table, dot)
    columns = special | _read_columns(parsed, table, spec)
    formats = {name: table.format_of(name, column) for name, column in columns.items()}
    needed = {*special, *parsed.outcome.columns}
    optional = set(parsed.inputs) - needed if spec.missing == "impute" else set()
    rows = complete_rows(table, columns, present, spec.missing == "error", optional)
    if not rows.n_rows:
        raise no_rows_left(rows.missing)
    outcome, weights = outcome_of(parsed.outcome, rows, formats), _numbers(rows, spec.weights)
    spec = settle_weights(spec, are_shares(outcome), weights is not None and has_fractions(weights))
    used = set(map(table.resolve, columns))
    left_out = {name: reason for name, reason in dot.left_out.items() if name not in used}
    notes = [*table.layout_notes, *(n for name in quotable(parsed) for n in table.notes_on(name))]
    read = ingest(UsedRows(parsed, rows, formats, spec.columns(), left_out, notes), spec)
    refuse_counts(parsed, table, columns, spec)
    return read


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
    notes = (*dropped, *notes, *_suspicions(frame, formula, shares))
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
        classes = outcome.levels
    elif not allows_trials(spec) or spec.levels or spec.positive is not None:
        raise OptionError("With trials the outcome counts events: it has no levels to set.")
    else:
        family = Binary.family
    require_family(spec, family)
    return outcome, classes, family


def _suspicions(frame: ModelFrame, formula: Formula, shares: Floats | None) -> Iterator[Note]:
    """Codes for missing, far values and leaks."""
    as_labels = label_uses(formula)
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
        columns[name] = table.column(name, True) if holds == "labels" else table.numbers(name)
        if holds == "weights":
            present = rows_with_weight(table.numbers(name), f"Column {name!r}", table.place)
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
        raise DataError(f"With strata, the weights in {named['weights']!r} must be whole numbers.")
    return ModelFrame(
        {name: rows.columns[name] for name in inputs},
        factorise(outcome).codes.copy()  # a categorical's are the caller's own
        if trials is None
        else count_events(outcome, name, trials, rows.place),
        classes,
        rows.index(),
        weights,
        "sampling_weights" in named,
        {
            role: _groups(rows, column) if holds == "labels" else _numbers(rows, column)
            for role, column in named.items()
            if (holds := OPTIONS[role].column) != "weights"
        },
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


def _groups(rows: Observations, name: str) -> Integers:
    return factorise(rows.columns[name]).observed().codes.astype(np.intp)


def label_uses(formula: Formula) -> dict[str, bool]:
    """Each column of the formula, and whether it is read only as labels."""
    as_labels: dict[str, bool] = {}
    for variable in formula.variables:
        for name in variable.columns:
            as_labels[name] = as_labels.get(name, True) and variable.labels
    return as_labels


def _read_columns(formula: Formula, table: Table, spec: FitSpec) -> dict[str, Column]:
    categorical, columns = {table.resolve(name) for name in spec.categorical}, dict[str, Column]()
    computed = arithmetic_columns(formula)
    for name, as_labels in label_uses(formula).items():
        if table.resolve(name) in categorical:
            columns[name] = factorise(table.column(name, as_labels=True))
            continue
        columns[name] = read_column(table, name, as_labels, name in computed)
        if (
            name in (spec.reference or ())
            and table.format_of(name, columns[name]).kind == "booleans"
        ):
            columns[name] = factorise(table.column(name, as_labels=True))
    return columns


def arithmetic_columns(formula: Formula) -> set[str]:
    """Those that it computes with."""
    return {name for variable in formula.variables for name in variable.arithmetic_columns}


def read_column(table: Table, name: str, as_labels: bool, computed: bool) -> Column:
    """Codes such as 007 are numbers after all where a formula has `computed` with them."""
    column = table.column(name, as_labels)
    if computed and isinstance(column, Factor):
        numbers, faults = table.numbers_or_faults(name)
        return numbers if faults is None else column
    return column


def _numbers(rows: Observations, name: str | None) -> Floats | None:
    if not name:
        return None
    column = rows.columns[name]
    if isinstance(column, Factor):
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
