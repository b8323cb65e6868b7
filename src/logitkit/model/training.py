"""From a formula and a table to a problem for the solvers, with an account of what was left out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.errors import DataError, FormulaError, OptionError
from logitkit.likelihoods import likelihood_for
from logitkit.solvers import Problem
from logitkit.tables.columns import Column, Factor, Table, Unusable, factorise
from logitkit.tables.design import Design, learn_design, require_finite
from logitkit.tables.expressions import Columns
from logitkit.tables.formula import Formula, Target, parse
from logitkit.tables.observations import Observations, complete_rows, rows_with_weight
from logitkit.tables.outcome import read_outcome
from logitkit.tables.screening import far_row, reason_to_leave_out
from logitkit.tables.text import Words


@dataclass(frozen=True)
class Roles:
    """The keywords of `fit` that say how to read the table."""

    family: str
    link: str
    levels: Sequence[Any] | None
    positive: Any
    weights: str | None
    offset: str | None
    cluster: str | None
    categorical: Sequence[str]
    reference: Mapping[str, Any]
    missing: str


class Training(NamedTuple):
    """An unpenalised problem, and what is needed to describe and apply its solution."""

    problem: Problem
    design: Design
    outcome: str
    classes: tuple[Any, ...]
    n_dropped: int
    left_out: dict[str, str]
    notes: list[str]
    clusters: Integers | None


def prepare(formula: str | Target, table: Table, roles: Roles) -> Training:
    """Read the columns that the formula uses, and encode their complete rows."""
    if not table.n_rows:
        raise DataError("The data has no rows.")
    categorical = {table.resolve(name) for name in roles.categorical}
    special: dict[str, Column] = {
        name: table.numbers(name) for name in (roles.weights, roles.offset) if name
    }
    if roles.cluster:
        special[roles.cluster] = table.column(roles.cluster, as_labels=True)
    present = None
    if roles.weights:
        weights = table.numbers(roles.weights)
        present = rows_with_weight(weights, f"Column {roles.weights!r}", table.place)
    left_out: dict[str, str] = {}

    def others(outcome: Sequence[str]) -> list[str]:
        taken = {table.resolve(name) for name in (*outcome, *special)}
        for name in table.names:
            if name not in taken:
                try:
                    column = table.peek(name, name in categorical)
                except DataError:
                    if not isinstance(formula, str) or name not in formula:
                        raise
                    continue  # the formula may subtract it, or read it through C()
                if present is not None and not isinstance(column, Unusable):
                    column = column.take(np.flatnonzero(present))
                if reason := reason_to_leave_out(name, column):
                    left_out[name] = reason
        return [name for name in table.names if name not in taken and name not in left_out]

    parsed = parse(formula, others)
    columns = _read_columns(parsed, table, categorical)
    rows = complete_rows(table, special | columns, present, refuse=roles.missing == "error")
    if not rows.n_rows:
        raise DataError(f"No rows are left: every one has a missing value ({_gaps(rows)}).")

    name = parsed.outcome.name
    value = parsed.outcome.evaluate(rows.columns, {})
    if isinstance(value, Columns | Words):
        raise FormulaError(f"The outcome must be one column, but {name} makes several.")
    if not isinstance(value, Factor):
        require_finite(value, name, rows.place)
    outcome, family = read_outcome(value, name, roles.family, roles.levels, roles.positive)
    # Thresholds are an ordinal model's intercepts, so "- 1" cannot remove them.
    intercept = parsed.intercept or family == "ordinal"
    if not parsed.terms and not intercept:
        raise FormulaError("The formula has neither terms nor an intercept.")
    design, source = learn_design(
        parsed.terms,
        rows.columns,
        rows.n_rows,
        rows.place,
        intercept=intercept,
        reference=roles.reference,
    )
    problem = Problem(
        source,
        outcome.codes,
        outcome.counts(),
        likelihood_for(family, len(outcome.levels), roles.link),
        _numbers(rows, roles.weights),
        _numbers(rows, roles.offset),
        intercept,
    )
    used = {table.resolve(name) for name in columns}
    left_out = {name: reason for name, reason in left_out.items() if name not in used}
    notes = _notes(rows, roles, design, left_out)
    clusters = factorise(rows.columns[roles.cluster]).codes if roles.cluster else None
    return Training(
        problem, design, name, outcome.levels, rows.n_dropped, left_out, notes, clusters
    )


def _read_columns(formula: Formula, table: Table, categorical: set[str]) -> dict[str, Column]:
    variables = [formula.outcome, *(variable for term in formula.terms for variable in term)]
    as_labels: dict[str, bool] = {}
    for variable in variables:
        for name in variable.columns:
            as_labels[name] = as_labels.get(name, True) and variable.labels
    return {
        name: factorise(table.column(name, as_labels=True))
        if table.resolve(name) in categorical
        else table.column(name, labels)
        for name, labels in as_labels.items()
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


def _notes(rows: Observations, roles: Roles, design: Design, left_out: dict[str, str]) -> list[str]:
    notes = []
    if rows.n_dropped:
        notes.append(f"Rows dropped for missing values: {rows.n_dropped:,} ({_gaps(rows)})")
    if roles.weights:
        notes.append(f"Weights: {roles.weights}, taken as counts of {rows.n_rows:,} distinct rows")
    if roles.offset:
        notes.append(f"Offset: {roles.offset}")
    single = {
        variable.name: "constant"
        for variable, coding in design.codings.items()
        if coding.levels is not None and len(coding.levels) == 1
    }
    if reasons := left_out | single:
        notes.append("Left out: " + ", ".join(f"{name} ({why})" for name, why in reasons.items()))
    notes.extend(rows.table.notes.values())
    for variable in design.codings:
        column = rows.columns.get(variable.name)
        if isinstance(column, np.ndarray) and (row := far_row(column)) is not None:
            notes.append(
                f"Check {variable.name} at {rows.place(row)}: its value is extreme, far beyond "
                "the others."
            )
    return notes
