"""The rows that the keyword `subset` chooses."""

import numpy as np

from logitkit.arrays import Floats, Mask
from logitkit.data.columns import missing_in
from logitkit.data.dates import days_of
from logitkit.data.table import Table
from logitkit.errors import DataError, FormulaError, OptionError
from logitkit.fitting.formula_columns import read_column
from logitkit.formula.expressions import Variable
from logitkit.formula.syntax import (
    Call,
    Constant,
    Expression,
    Name,
    Operation,
    Parser,
    spelled,
    walk,
)


def rows_in_subset(condition: str, table: Table, weighted: Mask | None) -> Mask:
    """Where a condition holds. As in R, a row is left out if its gaps leave that open.

    `weighted` says which rows have a weight, if some have none.
    """
    try:
        parser = Parser(condition, table.has)
        tree = parser.expression()
        parser.finish()
        holds, _ = _truth(tree, table)
    except FormulaError as error:
        raise OptionError(f'subset must be a condition, such as "age >= 18". {error}') from None
    if not holds.any():
        raise DataError(f"No row is in the subset {condition!r}.")
    if weighted is not None and not (holds & weighted).any():
        raise DataError(f"Every row in the subset {condition!r} has a weight of zero.")
    return holds


def _truth(node: Expression, table: Table) -> tuple[Mask, Mask]:
    """Where it is true, and where it is false: Kleene's logic, in which a gap is neither."""
    match node:
        case Operation("~", (operand,)):
            true, false = _truth(operand, table)
            return false, true
        case Operation("&" | "|" as sign, (left, right)):
            (true, false), (also_true, also_false) = _truth(left, table), _truth(right, table)
            if sign == "&":
                return true & also_true, false | also_false
            return true | also_true, false & also_false
        case Call("I", (operand,), ()):
            return _truth(operand, table)
        case Call("is.na" | "is_missing", (Name(name),), ()):
            gaps = missing_in(table.column(name, as_labels=True))
            return gaps, ~gaps
        case Operation(sign, (Name(name), Constant(str() as text))) if _is_dated(name, table):
            if np.isnan(day := days_of(text)):
                raise FormulaError(f"Write the date {text!r} as year-month-day.")
            node = Operation(sign, (Name(name), Constant(day)))
    values = _values(Variable.of(node), table)
    if not ((values == 0) | (values == 1) | np.isnan(values)).all():
        raise FormulaError(f"{spelled(node)} is neither true nor false. Compare it with a value.")
    return values == 1, values == 0


def _is_dated(name: str, table: Table) -> bool:
    return table.holds_dates(name, as_labels_too=True)


def _values(variable: Variable, table: Table) -> Floats:
    """NaN in the rows that lack one of its columns."""
    texts = (isinstance(n, Constant) and isinstance(n.value, str) for n in walk(variable.tree))
    computed = not any(texts)  # so race == 2 takes the codes behind value labels
    columns = {
        name: table.dates(name)
        if _is_dated(name, table)
        else read_column(table, name, False, computed)
        for name in variable.columns
    }
    complete = np.ones(table.n_rows, bool)
    for column in columns.values():
        complete &= ~missing_in(column)
    rows, values = np.flatnonzero(complete), np.full(table.n_rows, np.nan)
    found = variable.evaluate({name: column.take(rows) for name, column in columns.items()}, {})
    values[rows] = found if isinstance(found, np.ndarray) else np.inf
    return values
