"""The rows that the keyword `subset` chooses."""

import numpy as np

from logitkit.arrays import Floats, Mask
from logitkit.data.columns import missing_in
from logitkit.data.table import Table
from logitkit.errors import DataError, FormulaError, OptionError
from logitkit.fitting.formula_columns import read_column
from logitkit.formula.expressions import Variable
from logitkit.formula.syntax import Call, Expression, Name, Operation, Parser, spelled


def rows_in_subset(condition: str, table: Table) -> Mask:
    """Where a condition holds. As in R, a row is left out if its gaps leave that open."""
    try:
        parser = Parser(condition, table.has)
        tree = parser.expression()
        parser.finish()
        holds, _ = _truth(tree, table)
    except FormulaError as error:
        raise OptionError(f'subset must be a condition, such as "age >= 18". {error}') from None
    if not holds.any():
        raise DataError(f"No row is in the subset {condition!r}.")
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
        case Call("is.na", (Name(name),), ()):
            gaps = missing_in(table.column(name))
            return gaps, ~gaps
    values = _values(Variable.of(node), table)
    if not ((values == 0) | (values == 1) | np.isnan(values)).all():
        raise FormulaError(f"{spelled(node)} is neither true nor false. Compare it with a value.")
    return values == 1, values == 0


def _values(variable: Variable, table: Table) -> Floats:
    """NaN in the rows that lack one of its columns."""
    computed = variable.arithmetic_columns
    columns = {name: read_column(table, name, False, name in computed) for name in variable.columns}
    complete = np.ones(table.n_rows, bool)
    for column in columns.values():
        complete &= ~missing_in(column)
    rows, values = np.flatnonzero(complete), np.full(table.n_rows, np.nan)
    found = variable.evaluate({name: column.take(rows) for name, column in columns.items()}, {})
    values[rows] = found if isinstance(found, np.ndarray) else np.inf
    return values
