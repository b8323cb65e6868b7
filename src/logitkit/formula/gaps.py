"""The columns in which a formula accepts gaps, so that their rows are not incomplete."""

from collections.abc import Iterable

from logitkit.formula.expressions import Variable
from logitkit.formula.functions import IsMissing, function_of
from logitkit.formula.syntax import Call


def marks_gaps(variable: Variable) -> bool:
    """Whether it is is_missing(column)."""
    return isinstance(variable.tree, Call) and isinstance(function_of(variable.tree), IsMissing)


def optional_columns(variables: Iterable[Variable]) -> set[str]:
    """Those in is_missing(), and those that are read only by functions that take gaps."""
    marked, lenient, strict = set[str](), set[str](), set[str]()
    for variable in variables:
        takes_gaps = isinstance(variable.tree, Call) and function_of(variable.tree).takes_gaps
        (marked if marks_gaps(variable) else lenient if takes_gaps else strict).update(
            variable.columns
        )
    return marked | (lenient - strict)
