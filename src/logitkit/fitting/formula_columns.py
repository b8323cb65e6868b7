"""Which columns a formula uses, and how each is read."""

from collections.abc import Iterable, Sequence

import numpy as np

from logitkit.arrays import Mask
from logitkit.data.columns import Column, Factor, Unusable, factorise
from logitkit.data.table import Table
from logitkit.errors import DataError
from logitkit.fitting.spec import FitSpec
from logitkit.formula.column_uses import date_columns
from logitkit.formula.screening import reason_gaps_aside, reason_to_leave_out
from logitkit.formula.terms import Formula


class DotColumns:
    """The columns that a dot stands for, and why it skips the others.

    `taken` are those that keywords use.
    """

    def __init__(
        self, table: Table, spec: FitSpec, present: Mask | None, taken: Iterable[str]
    ) -> None:
        self._taken = list(taken)
        self._table, self._spec, self._present = table, spec, present
        self.left_out = {table.resolve(name): "ignored" for name in spec.ignore}

    def __call__(self, outcome: Sequence[str], named: Sequence[str]) -> list[str]:
        table = self._table
        categorical = {table.resolve(name) for name in self._spec.categorical}
        taken = {table.resolve(name) for name in (*outcome, *self._taken)}
        for name in table.names:
            if name in taken or name in self.left_out:
                continue
            if self._spec.flexible:
                from logitkit.fitting.flexible.reading import reason_to_skip

                if reason := reason_to_skip(table, name, name in categorical, self._spec.grouped):
                    self.left_out[name] = reason
                continue
            try:
                column = table.peek(name, name in categorical)
            except DataError:
                if name not in map(table.resolve, named):
                    raise
                continue  # the formula may subtract it, or read it through C()
            if self._present is not None and not isinstance(column, Unusable):
                column = column.take(np.flatnonzero(self._present))
            if self._spec.scorecard and not isinstance(column, Unusable):
                reason = reason_gaps_aside(name, column, self._spec.grouped)
            else:
                reason = reason_to_leave_out(name, column, self._spec.grouped)
            if reason:
                self.left_out[name] = reason
        return [name for name in table.names if name not in taken and name not in self.left_out]


def label_uses(formula: Formula) -> dict[str, bool]:
    """Each column of the formula, and whether it is read only as labels."""
    as_labels: dict[str, bool] = {}
    for variable in formula.variables:
        for name in variable.columns:
            as_labels[name] = as_labels.get(name, True) and variable.labels
    return as_labels


def read_columns(formula: Formula, table: Table, spec: FitSpec) -> dict[str, Column]:
    """The columns of the outcome and the terms, each as numbers, dates or labels."""
    categorical, columns = {table.resolve(name) for name in spec.categorical}, dict[str, Column]()
    computed, dated = arithmetic_columns(formula), date_columns(formula.predictors)
    if spec.flexible:
        from logitkit.fitting.flexible.reading import read_inputs

        columns = read_inputs(formula, table, categorical)
    for name, as_labels in label_uses(formula).items():
        if name in columns:
            continue
        is_categorical = table.resolve(name) in categorical
        as_it_is = not (as_labels or is_categorical or name in formula.outcome.columns)
        if name in dated or (as_it_is and table.holds_dates(name, as_labels_too=name in computed)):
            columns[name] = table.dates(name)
            continue
        if not is_categorical:
            columns[name] = read_column(table, name, as_labels, name in computed)
            if name in (spec.reference or ()):  # booleans become a factor to have a reference
                is_categorical = table.format_of(name, columns[name]).kind == "booleans"
        if is_categorical:
            columns[name] = factorise(table.column(name, as_labels=True))
    if spec.family == "ordinal" and spec.levels is None and formula.outcome.tree is None:
        name = formula.outcome.columns[0]
        columns[name] = _ordered_by_codes(columns[name], table, name)
    return columns


def _ordered_by_codes(outcome: Column, table: Table, name: str) -> Column:
    """Value labels have the order of their codes, once an ordinal model is asked for."""
    if not isinstance(outcome, Factor) or outcome.ordered:
        return outcome
    numbers, faults = table.numbers_or_faults(name)
    places, firsts = np.unique(outcome.codes, return_index=True)
    rising = faults is None and bool((np.diff(numbers[firsts[places >= 0]]) > 0).all())
    return outcome._replace(ordered=rising)


def helper_columns(table: Table, spec: FitSpec, used: Iterable[str]) -> dict[str, Column]:
    """The columns of `impute_from` that the model does not use itself."""
    categorical, taken = set(map(table.resolve, spec.categorical)), set(map(table.resolve, used))
    return {
        name: factorise(table.column(name, True)) if name in categorical else table.column(name)
        for name in map(table.resolve, spec.impute_from)
        if name not in taken
    }


def arithmetic_columns(formula: Formula) -> set[str]:
    """The columns that the formula computes with."""
    return {name for variable in formula.variables for name in variable.arithmetic_columns}


def read_column(table: Table, name: str, as_labels: bool, computed: bool) -> Column:
    """One column. Codes such as 007 are numbers after all if a formula `computed` with them."""
    column = table.column(name, as_labels)
    if computed and isinstance(column, Factor):
        numbers, faults = table.numbers_or_faults(name)
        return numbers if faults is None else column
    return column
