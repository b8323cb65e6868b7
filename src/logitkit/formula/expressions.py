"""The variables of a formula: columns, arithmetic and calls of the listed functions.

They are interpreted here, node by node. Nothing in a formula is ever run as Python.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from logitkit.arrays import Floats
from logitkit.data.columns import Column, Factor
from logitkit.data.labels import find_level, find_levels
from logitkit.errors import FormulaError, LogitkitError
from logitkit.formula.function import Value, as_numbers
from logitkit.formula.functions import BagOfWords, Smooth, function_of
from logitkit.formula.option_rules import Options, require_rules
from logitkit.formula.syntax import (
    COMPARISONS,
    Call,
    Constant,
    Expression,
    Items,
    Name,
    Operation,
    operands_of,
    spelled,
    walk,
)

_STEPWISE = ("//", "%", *COMPARISONS)
_TREATMENT = ("Treatment", "contr.treatment")

_UNARY = {"-": np.negative, "+": np.positive, "~": np.logical_not}
_BINARY = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "//": np.floor_divide,
    "%": np.mod,
    "**": np.power,
    "&": np.logical_and,
    "|": np.logical_or,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}

Learned = dict[str, dict[str, Any]]
"""Constants learned from the training rows, by the spelling of the call that needs them."""


@dataclass(frozen=True)
class Variable:
    """One operand of a formula: a column, or an expression over columns."""

    name: str = field(compare=False)
    """As results show it."""
    columns: tuple[str, ...]
    code: str | None = None
    """An expression's spelling."""
    tree: Expression | None = field(default=None, compare=False)

    @classmethod
    def column(cls, name: str) -> "Variable":
        """A column as it is."""
        return cls(name, (name,))

    @classmethod
    def of(cls, tree: Expression) -> "Variable":
        """An expression; refused here if it uses anything that is not listed."""
        for node in walk(tree):
            if isinstance(node, Items):
                raise FormulaError(f"A list such as {spelled(node)} can only be an option.")
            if isinstance(node, Call):
                function_of(node).require_valid(node, options_of(node), nested=node is not tree)
        columns = dict.fromkeys(node.column for node in walk(tree) if isinstance(node, Name))
        return cls(spelled(tree), tuple(columns), spelled(tree), tree)

    @property
    def labels(self) -> bool:
        """Whether it is C(column) or text(column), which read the column as labels."""
        match self.tree:
            case Call(_, (Name(), *_)):
                return function_of(self.tree).reads_labels
        return False

    @property
    def words(self) -> bool:
        """Whether it is text(column)."""
        return isinstance(self.tree, Call) and isinstance(function_of(self.tree), BagOfWords)

    @property
    def smooth(self) -> bool:
        """Whether it is s() or te(), whose columns have a penalty of their own."""
        return isinstance(self.tree, Call) and isinstance(function_of(self.tree), Smooth)

    @property
    def stepwise(self) -> bool:
        """Whether it jumps as its columns change, so that a derivative would miss the change."""
        return any(
            function_of(node).stepwise if isinstance(node, Call) else node.sign in _STEPWISE
            for node in walk(self.tree)
            if isinstance(node, Call | Operation)
        )

    @property
    def arithmetic_columns(self) -> set[str]:
        """The columns that it computes with, which therefore have to be numbers."""
        operands: list[Expression] = []
        for node in walk(self.tree):
            if isinstance(node, Call):
                function = function_of(node)
                if not (function.reads_labels or function.takes_gaps):
                    operands += operands_of(node)
            elif isinstance(node, Operation) and level_test(node) is None:
                operands += node.operands
        return {operand.column for operand in operands if isinstance(operand, Name)}

    def evaluate(self, columns: Mapping[str, Column], learned: Learned) -> Value:
        """The value on some rows. Constants that are not in `learned` are learned and added."""
        if self.tree is None:
            return columns[self.columns[0]]
        if not self.columns:
            raise FormulaError(f"{self.name} in the formula uses no column.")
        try:
            with np.errstate(all="ignore"):
                value: Value = _Evaluator(columns, learned).value(self.tree)
                if isinstance(self.tree, Call):
                    return function_of(self.tree).as_variable(value)
                return value
        except LogitkitError:
            raise
        except (TypeError, ValueError, ArithmeticError, LookupError) as error:
            raise FormulaError(f"Cannot compute {self.name}: {str(error).rstrip('.')}.") from None


def constant_of(node: Expression) -> float:
    """The value of an expression that uses no column."""
    with np.errstate(all="ignore"):
        return float(_Evaluator({}, {}).value(node))


def _literal(node: Expression) -> Any:
    match node:
        case Constant(value):
            return value
        case Items(items):
            return [_literal(item) for item in items]
        case Operation("-" | "+" as sign, (Constant(int() | float() as value),)):
            return -value if sign == "-" else value
        case Call(function, arguments, keywords) if function in _TREATMENT:
            given = [*arguments, *(value for _, value in keywords)]
            return _literal(given[0]) if given else None
        case Name("Inf" | "inf" | "np.inf"):
            return np.inf
        case Operation("-", (Name("Inf" | "inf" | "np.inf"),)):
            return -np.inf
        case Name(name) if name in _TREATMENT:
            return None
    raise FormulaError(f"Expected a number, text or list, not {spelled(node)}.")


def options_of(call: Call) -> Options:
    """The arguments that are not its operands, which must be constants."""
    if call.function == "s" and len(call.arguments) > 1:
        raise FormulaError(
            f"{spelled(call)} takes one column, and its options by name, as in k=5. For a surface "
            "of several columns, write te(x, z)."
        )
    if any(keyword.startswith("_") for keyword, _ in call.keywords):
        raise FormulaError(f"{spelled(call)} has an option that a formula cannot set.")
    named = {keyword: _literal(value) for keyword, value in call.keywords}
    if len(named) < len(call.keywords):
        raise FormulaError(f"{spelled(call)} is given an option twice.")
    given = call.arguments[len(operands_of(call)) :]
    return Options([_literal(argument) for argument in given], named)


def operator_of(operation: Operation) -> Callable[..., Any]:
    """NumPy's function for an operator."""
    return _UNARY[operation.sign] if len(operation.operands) == 1 else _BINARY[operation.sign]


def level_test(operation: Operation) -> tuple[Expression, Any] | None:
    """If it tests equality with a constant: what is tested, and the constant."""
    if operation.sign in ("==", "!="):
        for subject, other in operation.operands, operation.operands[::-1]:
            match other:
                case Constant() | Operation("-", (Constant(),)):
                    return subject, _literal(other)
    return None


class _Evaluator:
    """Works out an expression's value on some rows."""

    def __init__(self, columns: Mapping[str, Column], learned: Learned) -> None:
        self._columns, self._learned = columns, learned

    def value(self, node: Expression) -> Any:
        match node:
            case Name(column):
                return self._columns[column]
            case Call():
                return self._call(node)
            case Operation():
                return self._operation(node)
        return _literal(node)

    def _operation(self, node: Operation) -> Floats:
        values, operator = [self.value(operand) for operand in node.operands], operator_of(node)
        factor = next((value for value in values if isinstance(value, Factor)), None)
        if factor is not None and (test := level_test(node)) is not None:
            state = self._learned.setdefault(spelled(node), {})
            return np.asarray(operator(_is_level(factor, state, spelled(test[0]), test[1]), True))
        numbers = list(map(as_numbers, values, node.operands))
        result = np.asarray(operator(*numbers))
        # NumPy would call a comparison with NaN false.
        if (
            result.dtype == bool
            and (undefined := np.isnan(numbers[0]) | np.isnan(numbers[-1])).any()
        ):
            return np.where(undefined, np.nan, result)
        return result

    def _call(self, call: Call) -> Value:
        values = [self.value(operand) for operand in operands_of(call)]
        argument = values[0] if len(values) == 1 else values
        state = self._learned.setdefault(spelled(call), {})
        function, options = function_of(call), options_of(call)
        if function.rules and not state:
            require_rules(function.name, spelled(call), options, function.rules)
        return function.evaluate(argument, call, options, state)


def _is_level(factor: Factor, state: dict[str, Any], owner: str, level: Any) -> Floats:
    if not state:  # a mistyped level is caught in training; new rows may simply lack it
        state["level"] = level = factor.levels[find_level(level, factor.levels, owner)]
        state["exact"] = find_levels(factor.levels, [level]).count(0) > 1
    if state["exact"]:  # the training rows told its spellings apart
        same = np.array([each == state["level"] for each in factor.levels])
    else:
        same = np.array(find_levels(factor.levels, [state["level"]])) == 0
    return np.asarray(same[factor.codes])
