"""The columns that a formula gives a role: R's offset(), strata(), cluster() and cbind().

Each stands for a keyword of `fit`. Its value is a column's name, or the spelling of a call.
"""

from collections.abc import Callable
from contextlib import suppress

from logitkit.errors import FormulaError
from logitkit.formula.expressions import Variable
from logitkit.formula.functions import function_of
from logitkit.formula.syntax import Call, Expression, Name, parse_expression, spelled, walk


def role_name(tree: Expression) -> str:
    """The value of the keyword that stands for an expression."""
    if isinstance(tree, Name):
        return tree.column
    return spelled(tree if isinstance(tree, Call) else Call("I", (tree,)))


def _call_of(name: str, is_column: Callable[[str], bool]) -> Call | None:
    if name.endswith(")") and not is_column(name):
        with suppress(FormulaError):
            if isinstance(tree := parse_expression(name), Call):
                return tree
    return None


def role_variable(name: str, is_column: Callable[[str], bool]) -> Variable:
    """What a keyword of numbers names: a column, or an expression that learns nothing."""
    if (call := _call_of(name, is_column)) is None:
        return Variable.column(name)
    variable = Variable.of(call)
    for node in walk(call):
        if isinstance(node, Call) and function_of(node).learns:
            raise FormulaError(
                f"An offset or a count cannot call {node.function}(). Add {name} to the table as "
                "a column."
            )
    return variable


def role_inputs(name: str, is_column: Callable[[str], bool]) -> tuple[str, ...]:
    """The columns behind a keyword's value. The combinations of strata(a, b) are its labels."""
    call = _call_of(name, is_column)
    if call is not None and call.function == "strata":
        return tuple(map(role_name, call.arguments))
    return role_variable(name, is_column).columns
