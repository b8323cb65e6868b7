"""Reading a table for a flexible model, which can use columns that a plain one cannot."""

from collections.abc import Container

import numpy as np

from logitkit.data.columns import Column, Factor, Unusable, factorise
from logitkit.data.table import Table
from logitkit.errors import DataError, FormulaError
from logitkit.fitting.flexible.features import holds_numbers, is_text
from logitkit.formula.design import term_name
from logitkit.formula.expressions import Variable
from logitkit.formula.functions import Categorical, function_of
from logitkit.formula.screening import DATES_AS_NUMBERS, HOLDS_DATES, IDENTIFIER, reason_gaps_aside
from logitkit.formula.syntax import Call
from logitkit.formula.terms import Formula

_MOST_COLUMNS = 25_000
_ROWS_PER_CODE = 3  # on average, below which an identifier's effects cannot be told from noise


def _only_names(variable: Variable) -> bool:
    """Whether it is a column, text(column), or C(column) without options."""
    call = variable.tree
    if not isinstance(call, Call):
        return call is None
    plain = len(call.arguments) == 1 and not call.keywords
    return variable.labels and (
        variable.words or (plain and type(function_of(call)) is Categorical)
    )


def _require_few_columns(count: int) -> None:
    if count > _MOST_COLUMNS:
        raise DataError(
            f"A flexible fit takes at most {_MOST_COLUMNS:,} columns, and there are {count:,}. "
            "List those to use, or fit a lasso with penalty='cv' and l1_ratio=1."
        )


def read_inputs(formula: Formula, table: Table, categorical: Container[str]) -> dict[str, Column]:
    """The formula's predictors. It may say no more than which columns to use."""
    shaped = [
        term_name(term) for term in formula.terms if len(term) > 1 or not _only_names(term[0])
    ]
    if shaped or formula.random or not formula.intercept:
        found = shaped[0] if shaped else "a random term" if formula.random else "- 1"
        raise FormulaError(
            "With flexible=True the data choose the curves, the pairs and the pooling, so the "
            f"formula only lists columns, C(column) or text(column). It has {found}."
        )
    _require_few_columns(len(formula.inputs))
    labelled = {each.columns[0] for each in formula.predictors if each.labels}
    return {
        name: read_input(table, name, name in labelled or table.resolve(name) in categorical)
        for name in formula.inputs
    }


def read_input(table: Table, name: str, as_labels: bool = False) -> Column:
    """Dates as days; and as labels, codes and numbers that have other cells among them."""
    if not as_labels and table.holds_dates(name, as_labels_too=True):
        return table.dates(name, strays_are_gaps=True)
    try:
        column = None if as_labels else table.peek(name)
    except DataError:
        column = None
    if isinstance(column, np.ndarray):
        reason = reason_gaps_aside(name, column, grouped=True)
        if reason == DATES_AS_NUMBERS and 1e7 < np.nanmin(column) <= np.nanmax(column) < 3e7:
            try:
                return table.dates(name)
            except DataError:
                return column
        if reason != IDENTIFIER:
            return column
    elif isinstance(column, Factor | Unusable):
        return table.column(name)
    return factorise(table.column(name, as_labels=True))


def reason_to_skip(table: Table, name: str, as_labels: bool, grouped: bool) -> str | None:
    """Why a dot does not stand for a column, if it does not. Gaps are no reason."""
    _require_few_columns(len(table.names) - 1)  # here, so that a vast table is not read first
    try:
        column = read_input(table, name, as_labels)
    except DataError as error:
        if "day or the month" in str(error):
            return "dates that do not show whether the day or the month comes first"
        unusable = table.peek(name)
        if isinstance(unusable, Unusable) and unusable.kind != "dates":
            return f"holds {unusable.kind}"
        return "holds durations or times of day"
    if table.format_of(name, column).holds_dates:
        return None
    reason = reason_gaps_aside(name, column, grouped) or ""
    if isinstance(column, Factor):
        few_rows = np.count_nonzero(column.codes >= 0) < _ROWS_PER_CODE * len(column.levels)
        labels_tell = isinstance(next(iter(column.levels), 0), str) and (
            is_text(column.levels) or holds_numbers(column)
        )
        if labels_tell:
            return None
        if few_rows and isinstance(table.peek(name, as_labels=True), np.ndarray) and not grouped:
            reason = reason or IDENTIFIER
    return None if reason.startswith(HOLDS_DATES) else reason.partition(";")[0] or None
