"""From a formula and a table to cases, with an account of what was left out."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers, Mask
from logitkit.errors import DataError, FormulaError, OptionError, listing
from logitkit.model.cases import Cases
from logitkit.model.roles import Roles
from logitkit.tables.columns import Column, Factor, Table, Unusable, factorise, find_levels
from logitkit.tables.design import require_finite
from logitkit.tables.expressions import Columns, Variable
from logitkit.tables.formula import Formula, Target, parse
from logitkit.tables.observations import Observations, complete_rows, rows_with_weight
from logitkit.tables.outcome import count_events, read_outcome
from logitkit.tables.screening import (
    far_row,
    gives_away,
    reason_to_leave_out,
    refuse_table_of_counts,
)
from logitkit.tables.text import Words

_MOST_SCREENED = 1000  # columns that are checked for giving the outcome away


class Account(NamedTuple):
    """What became of the table."""

    n_dropped: int = 0
    left_out: Mapping[str, str] = {}
    notes: tuple[str, ...] = ()
    leaks: tuple[str, ...] = ()


class Read(NamedTuple):
    """The result of `read_cases`."""

    cases: Cases
    formula: Formula
    family: str
    account: Account


class _Dot:
    """The columns that a dot stands for, and why it skips the others."""

    def __init__(self, table: Table, roles: Roles, text: str, present: Mask | None) -> None:
        self._table, self._roles, self._text, self._present = table, roles, text, present
        self.left_out = {table.resolve(name): "ignored" for name in roles.ignore}
        self.used: list[str] = []

    def names(self, name: str) -> bool:
        """Whether the formula itself mentions a column."""
        return re.search(rf"(?<!\w){re.escape(name)}(?!\w)", self._text) is not None

    def __call__(self, outcome: Sequence[str]) -> list[str]:
        table = self._table
        categorical = {table.resolve(name) for name in self._roles.categorical}
        taken = {table.resolve(name) for name in (*outcome, *self._roles.named().values())}
        for name in table.names:
            if name in taken or name in self.left_out:
                continue
            try:
                column = table.peek(name, name in categorical)
            except DataError:
                if not self.names(name):
                    raise
                continue  # the formula may subtract it, or read it through C()
            if self._present is not None and not isinstance(column, Unusable):
                column = column.take(np.flatnonzero(self._present))
            if reason := reason_to_leave_out(name, column):
                self.left_out[name] = reason
        self.used = [
            name for name in table.names if name not in taken and name not in self.left_out
        ]
        return self.used


def read_cases(formula: str | Target, table: Table, roles: Roles) -> Read:
    """Read the columns that the formula uses, and choose their rows."""
    if not table.n_rows:
        raise DataError("The data has no rows.")
    special, present = role_columns(table, roles.named())
    dot = _Dot(table, roles, formula if isinstance(formula, str) else "", present)
    parsed = parse(formula, dot)
    columns = _read_columns(parsed, table, {table.resolve(name) for name in roles.categorical})
    inputs = list(dict.fromkeys(n for term in parsed.terms for v in term for n in v.columns))
    needed = {*special, *parsed.outcome.columns}
    optional = set(inputs) - needed if roles.missing == "impute" else set()
    rows = complete_rows(table, special | columns, present, roles.missing == "error", optional)
    if not rows.n_rows:
        raise DataError(f"No rows are left: every one has a missing value ({_gaps(rows)}).")

    name, value = parsed.outcome.name, outcome_of(parsed.outcome, rows)
    value, classes, family = classes_of(value, name, roles)
    cases = cases_of(rows, value, name, classes, roles.named(), inputs)

    used = {table.resolve(own): own for own in columns}
    found = [used[own] for own in dot.used if own in used]
    if roles.weights is roles.sampling_weights is roles.trials is None:
        others = {own for own in table.names if own not in used and own not in special}
        ignored = {table.resolve(own) for own in roles.ignore}
        spare = [*(others - ignored), *(own for own in found if not dot.names(own))]
        refuse_table_of_counts(
            table, spare, {own: columns[own] for own in inputs}, columns[parsed.outcome.columns[0]]
        )
    leaks = leaks_in({own: rows.columns[own] for own in found}, cases, name)
    left_out = {own: reason for own, reason in dot.left_out.items() if own not in used}
    return Read(
        cases,
        parsed,
        family,
        Account(rows.n_dropped, left_out, _notes(rows, inputs, parsed), leaks),
    )


def classes_of(outcome: Column, name: str, roles: Roles) -> tuple[Column, tuple[object, ...], str]:
    """The outcome in the order of its classes, those, and the family."""
    classes: tuple[object, ...] = (0, 1)
    if roles.trials is None:
        outcome, family = read_outcome(outcome, name, roles.family, roles.levels, roles.positive)
        classes = outcome.levels
    elif roles.family not in ("auto", "binary") or roles.levels or roles.positive is not None:
        raise OptionError("With trials the outcome counts events: it has no levels to set.")
    else:
        family = "binary"
    roles.require_family(family)
    return outcome, classes, family


def leaks_in(columns: Mapping[str, Column], cases: Cases, outcome: str) -> tuple[str, ...]:
    """A sentence for each of these columns that gives the outcome away."""
    return tuple(
        f"{name!r} gives {outcome} away: it alone predicts nearly every row. If it is not known "
        "before the outcome, leave it out with --ignore."
        for name in (columns if cases.trials is None and len(columns) <= _MOST_SCREENED else ())
        if gives_away(columns[name], cases.labels)
    )


def role_columns(table: Table, named: Mapping[str, str]) -> tuple[dict[str, Column], Mask | None]:
    """The columns that keywords name; and which rows have weight, if some have none."""
    columns: dict[str, Column] = {}
    present = None
    for role, name in named.items():
        grouping = role in ("cluster", "strata")
        columns[name] = table.column(name, as_labels=True) if grouping else table.numbers(name)
        if not grouping and role != "offset":
            present = rows_with_weight(table.numbers(name), f"Column {name!r}", table.place)
    return columns, present


def outcome_of(variable: Variable, rows: Observations) -> Column:
    """The left of the formula on these rows."""
    value = variable.evaluate(rows.columns, {})
    if isinstance(value, Columns | Words):
        raise FormulaError(f"The outcome must be one column, but {variable.name} makes several.")
    if not isinstance(value, Factor):
        require_finite(value, variable.name, rows.place)
    return value


def cases_of(
    rows: Observations,
    outcome: Column,
    name: str,
    classes: tuple[object, ...],
    named: Mapping[str, str],
    inputs: Sequence[str],
) -> Cases:
    """`outcome` is a factor of the classes, or with trials the events."""
    trials = _numbers(rows, named.get("trials"))
    weights = _numbers(rows, named.get("weights") or named.get("sampling_weights"))
    if weights is not None and "strata" in named and (weights % 1).any():
        raise DataError(f"With strata, the weights in {named['weights']!r} must be whole numbers.")
    return Cases(
        {own: rows.columns[own] for own in inputs},
        factorise(outcome).codes
        if trials is None
        else count_events(outcome, name, trials, rows.place),
        classes,
        rows.index(),
        weights,
        "sampling_weights" in named,
        _numbers(rows, named.get("offset")),
        trials,
        _groups(rows, named.get("cluster")),
        _groups(rows, named.get("strata")),
        rows.place,
    )


def known_cases(
    rows: Observations,
    outcome: Variable,
    classes: tuple[object, ...],
    named: Mapping[str, str],
    inputs: Sequence[str],
) -> Cases:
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
    return cases_of(rows, value, outcome.name, classes, named, inputs)


def _groups(rows: Observations, name: str | None) -> Integers | None:
    return factorise(rows.columns[name]).observed().codes.astype(np.intp) if name else None


def label_uses(formula: Formula) -> dict[str, bool]:
    """Each column of the formula, and whether it is read only as labels."""
    variables = [formula.outcome, *(variable for term in formula.terms for variable in term)]
    as_labels: dict[str, bool] = {}
    for variable in variables:
        for name in variable.columns:
            as_labels[name] = as_labels.get(name, True) and variable.labels
    return as_labels


def _read_columns(formula: Formula, table: Table, categorical: set[str]) -> dict[str, Column]:
    return {
        name: factorise(table.column(name, as_labels=True))
        if table.resolve(name) in categorical
        else table.column(name, labels)
        for name, labels in label_uses(formula).items()
    }


def _numbers(rows: Observations, name: str | None) -> Floats | None:
    if not name:
        return None
    column = rows.columns[name]
    if isinstance(column, Factor):
        raise OptionError(f"Column {name!r} cannot be both a factor and a weight or an offset.")
    require_finite(column, name, rows.place)
    return column.astype(np.float64)


def _gaps(rows: Observations) -> str:
    return ", ".join(f"{name}: {count:,}" for name, count in rows.missing.items())


def _notes(rows: Observations, inputs: Sequence[str], formula: Formula) -> tuple[str, ...]:
    notes = []
    if rows.n_dropped:
        notes.append(f"Rows dropped for missing values: {rows.n_dropped:,} ({_gaps(rows)})")
    # A note quotes labels, and is saved. Only those that the model holds anyway may be in it.
    variables = (formula.outcome, *(variable for term in formula.terms for variable in term))
    factors = [v.columns[0] for v in variables if v.tree is None or (v.labels and not v.words)]
    named = dict.fromkeys(map(rows.table.resolve, factors))
    notes.extend(rows.table.notes[name] for name in named if name in rows.table.notes)
    for name in inputs:
        column = rows.columns[name]
        if isinstance(column, np.ndarray) and (row := far_row(column)) is not None:
            notes.append(
                f"Check {name} at {rows.place(row)}: its value is extreme, far beyond the others."
            )
    return tuple(notes)
