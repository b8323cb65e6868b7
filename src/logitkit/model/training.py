"""From a formula and a table to a problem for the solvers, with an account of what was left out."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.errors import DataError, FormulaError, OptionError
from logitkit.inference import Sample
from logitkit.likelihoods import likelihood_for
from logitkit.model.roles import Roles
from logitkit.solvers import Problem
from logitkit.tables.columns import Column, Factor, Table, Unusable, factorise
from logitkit.tables.design import Design, learn_design, require_finite
from logitkit.tables.expressions import Columns
from logitkit.tables.formula import Formula, Target, parse
from logitkit.tables.inputs import Inputs
from logitkit.tables.observations import Observations, complete_rows, rows_with_weight
from logitkit.tables.outcome import count_events, read_outcome
from logitkit.tables.screening import far_row, reason_to_leave_out
from logitkit.tables.settings import read_bounds
from logitkit.tables.text import Words


class Training(NamedTuple):
    """The encoded rows, and what is needed to describe and apply a fit to them."""

    sample: Sample
    design: Design
    outcome: str
    classes: tuple[Any, ...]
    n_dropped: int
    left_out: dict[str, str]
    notes: list[str]


def prepare(formula: str | Target, table: Table, roles: Roles) -> Training:
    """Read the columns that the formula uses, and encode their complete rows."""
    if not table.n_rows:
        raise DataError("The data has no rows.")
    categorical = {table.resolve(name) for name in roles.categorical}
    special, present = roles.columns(table), None
    if mass := roles.weights or roles.sampling_weights or roles.trials:
        present = rows_with_weight(table.numbers(mass), f"Column {mass!r}", table.place)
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
    if (trials := _numbers(rows, roles.trials)) is None:
        outcome, family = read_outcome(value, name, roles.family, roles.levels, roles.positive)
        labels, counts, classes = outcome.codes, outcome.counts(), outcome.levels
    else:
        if roles.family not in ("auto", "binary") or roles.levels or roles.positive is not None:
            raise OptionError("With trials the outcome counts events: it has no levels to set.")
        labels = count_events(value, name, trials, rows.place)
        family, counts, classes = "binary", np.zeros(2, np.intp), (0, 1)
    roles.require_family(family)
    # Thresholds and sets are such models' intercepts, so "- 1" cannot remove them.
    intercept = parsed.intercept or family == "ordinal" or roles.strata is not None
    if not parsed.terms and not intercept:
        raise FormulaError("The formula has neither terms nor an intercept.")
    if roles.prevalence is not None and not intercept:
        raise OptionError("prevalence corrects the intercept, and the formula has none.")
    design, source = learn_design(
        parsed.terms,
        rows.columns,
        rows.n_rows,
        rows.place,
        intercept=intercept,
        reference=roles.reference,
    )
    weights = _numbers(rows, roles.weights or roles.sampling_weights)
    if weights is not None and roles.sampling_weights:
        weights /= weights.mean()
    elif weights is not None and roles.strata and (weights % 1).any():
        raise DataError(f"With strata, the weights in {roles.weights!r} must be whole numbers.")
    problem = Problem(
        source,
        labels,
        counts,
        likelihood_for(family, len(classes), roles.link),
        weights,
        _numbers(rows, roles.offset),
        intercept,
        bounds=read_bounds(roles.bounds, source.n_columns, design.find),
    )
    free = [design.find(term) for term in roles.nonparallel]
    sample = Sample(
        problem,
        Inputs(design, source, rows.columns),
        rows.index(),
        trials,
        sampled=roles.sampling_weights is not None,
        clusters=_groups(rows, roles.cluster),
        strata=_groups(rows, roles.strata),
        nonparallel=np.unique(np.concatenate([np.empty(0, np.intp), *free])),
        prevalence=roles.shares(classes, name),
    )
    used = {table.resolve(name) for name in columns}
    left_out = {name: reason for name, reason in left_out.items() if name not in used}
    notes = [*_sampling_notes(roles, sample, classes), *_notes(rows, design, left_out)]
    return Training(sample, design, name, classes, rows.n_dropped, left_out, notes)


def _groups(rows: Observations, name: str | None) -> Integers | None:
    return factorise(rows.columns[name]).observed().codes.astype(np.intp) if name else None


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


def _sampling_notes(roles: Roles, sample: Sample, classes: Sequence[Any]) -> list[str]:
    notes, count = [], sample.rows.source.n_rows
    if roles.weights:
        notes.append(f"Weights: {roles.weights}, taken as counts of {count:,} distinct rows")
    if roles.sampling_weights:
        notes.append(f"Sampling weights: {roles.sampling_weights}, scaled to a mean of 1")
    if roles.offset:
        notes.append(f"Offset: {roles.offset}")
    if sample.strata is not None:
        sets, labels = sample.per_problem_row(sample.strata), sample.problem.labels
        idle = np.count_nonzero(np.bincount(sets, labels) % np.bincount(sets) == 0)
        notes.append(f"Matched sets: {sets.max() + 1:,}, by {roles.strata}")
        notes[-1] += f"; {idle:,} lack a case or a control, and add nothing" if idle else ""
    if sample.prevalence is not None:
        pairs = list(zip(classes, sample.prevalence, strict=True))[len(classes) == 2 :]
        shares = ", ".join(f"{share:.4g} for {label}" for label, share in pairs)
        notes.append(f"Intercept corrected to a prevalence of {shares}")
    return notes


def _notes(rows: Observations, design: Design, left_out: dict[str, str]) -> list[str]:
    notes = []
    if rows.n_dropped:
        notes.append(f"Rows dropped for missing values: {rows.n_dropped:,} ({_gaps(rows)})")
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
