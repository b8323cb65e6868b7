"""What a formula's variables need of their columns: which may have gaps, and which hold dates."""

from collections.abc import Iterable

from logitkit.formula.expressions import Variable
from logitkit.formula.functions import IsMissing, function_of
from logitkit.formula.syntax import Call, Name, walk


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


def date_columns(variables: Iterable[Variable]) -> set[str]:
    """Those that year(), month() or the like is taken of."""
    calls = (node for each in variables for node in walk(each.tree) if isinstance(node, Call))
    arguments = (call.arguments[0] for call in calls if function_of(call).reads_dates)
    return {argument.column for argument in arguments if isinstance(argument, Name)}
