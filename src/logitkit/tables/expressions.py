"""The expressions inside a formula: column names, arithmetic and a listed set of functions.

They are interpreted here, node by node. Nothing in a formula is ever run as Python.
"""

import ast
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from logitkit.arrays import Floats
from logitkit.errors import FormulaError, LogitkitError, excerpt, listing
from logitkit.tables.columns import Column, Factor, factorise, find_level, find_levels
from logitkit.tables.text import Words, tf_idf

QUOTED = re.compile(r"""`[^`]*`|"[^"]*"|'[^']*'""")

_ELEMENTWISE: dict[str, Callable[[Floats], Floats]] = {
    name: getattr(np, name)
    for name in "abs ceil cos exp expm1 floor log log10 log1p log2 sin sqrt tanh".split()  # noqa: SIM905
}
_BASES = ("bs", "cc", "cr", "poly")
_CATEGORICAL = ("C", "factor")
_STEPWISE = (*_CATEGORICAL, "ceil", "floor", "np.ceil", "np.floor")
_TREATMENT = ("Treatment", "contr.treatment")
FUNCTIONS = sorted([*_ELEMENTWISE, *_BASES, *_CATEGORICAL, "I", "Q", "center", "scale", "text"])

_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.BitAnd: np.logical_and,
    ast.BitOr: np.logical_or,
    ast.Invert: np.logical_not,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
_MOST_BASIS_COLUMNS = 100
_MOST_NODES = 600


class Columns(NamedTuple):
    """Several numeric columns from one function, such as a spline basis."""

    fields: tuple[str, ...]
    values: list[Floats]


Value = Column | Columns | Words
Learned = dict[str, dict[str, Any]]
"""Constants learned from the training rows, by the text of the call that needs them."""


@dataclass(frozen=True)
class Variable:
    """One operand of a formula: a column, or an expression over columns."""

    name: str
    columns: tuple[str, ...] = field(compare=False)
    tree: ast.expr | None = field(default=None, compare=False)
    labels: bool = field(default=False, compare=False)
    """Whether it is C(column) or text(column), which read the column as labels."""

    @classmethod
    def column(cls, name: str) -> "Variable":
        """A column as it is."""
        return cls(name, (name,))

    @classmethod
    def parse(cls, code: str) -> "Variable":
        """An expression; refused here if it uses anything that is not listed."""

        def unquote(match: re.Match[str]) -> str:
            return f"Q({match[0][1:-1]!r})" if match[0][0] == "`" else match[0]

        try:
            tree = ast.parse(QUOTED.sub(unquote, code), mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise FormulaError(f"Cannot read {excerpt(code)!r} in the formula.") from None
        if sum(1 for _ in ast.walk(tree)) > _MOST_NODES:
            raise FormulaError(
                f"{excerpt(code)} has over {_MOST_NODES:,} parts. Add it to the table as a column."
            )
        labels = isinstance(tree, ast.Call) and function_of(tree) in (*_CATEGORICAL, "text")
        labels = labels and isinstance(tree, ast.Call) and column_of(tree.args[0]) is not None
        return cls(code, tuple(dict.fromkeys(_columns_in(tree))), tree, labels)

    @property
    def words(self) -> bool:
        """Whether it is text(column)."""
        return isinstance(self.tree, ast.Call) and _dotted(self.tree.func) == "text"

    @property
    def stepwise(self) -> bool:
        """Whether it jumps as its columns change, so that a derivative would miss the change."""
        return self.tree is not None and any(
            isinstance(node, ast.Compare | ast.FloorDiv | ast.Mod)
            or (isinstance(node, ast.Call) and _dotted(node.func) in _STEPWISE)
            for node in ast.walk(self.tree)
        )

    def evaluate(self, columns: Mapping[str, Column], learned: Learned) -> Value:
        """The value on some rows. Constants that are not in `learned` are learned and added."""
        if self.tree is None:
            return columns[self.name]
        if not self.columns:
            raise FormulaError(f"{self.name} in the formula uses no column.")
        try:
            with np.errstate(all="ignore"):
                value: Value = _Evaluator(columns, learned).value(self.tree)
                return value
        except LogitkitError:
            raise
        except (TypeError, ValueError, ArithmeticError, LookupError) as error:
            raise FormulaError(f"Cannot compute {self.name}: {error}") from None


def _dotted(node: ast.expr) -> str | None:
    if isinstance(node, ast.Attribute) and (owner := _dotted(node.value)):
        return f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def function_of(call: ast.Call) -> str:
    """The listed function that is called."""
    name = _dotted(call.func) or ast.unparse(call.func)
    short = name.removeprefix("np.") if name.removeprefix("np.") in _ELEMENTWISE else name
    if short not in FUNCTIONS:
        raise FormulaError(f"A formula cannot call {name}(). It can call {listing(FUNCTIONS, 50)}.")
    if not call.args:
        raise FormulaError(f"{name}() in the formula needs a column.")
    return short


def column_of(node: ast.expr) -> str | None:
    """The column that a node names, if it does. R's names may have dots."""
    if isinstance(node, ast.Call) and function_of(node) == "Q":
        return str(_literal(node.args[0]))
    return _dotted(node)


def _literal(node: ast.expr) -> Any:
    if isinstance(node, ast.Call) and _dotted(node.func) in _TREATMENT:
        given = [*node.args, *(keyword.value for keyword in node.keywords)]
        return _literal(given[0]) if given else None
    if isinstance(node, ast.Name) and node.id in ("TRUE", "FALSE", *_TREATMENT):
        return {"TRUE": True, "FALSE": False}.get(node.id)
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        raise FormulaError(f"Expected a number, text or list, not {ast.unparse(node)}.") from None


def options_of(call: ast.Call) -> tuple[list[Any], dict[str, Any]]:
    """The arguments after the first, which must be constants."""
    if any(not keyword.arg or keyword.arg.startswith("_") for keyword in call.keywords):
        raise FormulaError(f"{ast.unparse(call)} has an option that a formula cannot set.")
    named = {str(keyword.arg): _literal(keyword.value) for keyword in call.keywords}
    return [_literal(argument) for argument in call.args[1:]], named


def operation_of(node: ast.expr) -> tuple[Callable[..., Any], list[ast.expr]]:
    """NumPy's function for an operator, and its operands."""
    operator: ast.AST = node
    operands: list[ast.expr] = []
    if isinstance(node, ast.BinOp):
        operator, operands = node.op, [node.left, node.right]
    elif isinstance(node, ast.UnaryOp):
        operator, operands = node.op, [node.operand]
    elif isinstance(node, ast.Compare) and len(node.ops) == 1:
        operator, operands = node.ops[0], [node.left, node.comparators[0]]
    if type(operator) not in _OPERATORS:
        raise FormulaError(
            f"A formula cannot hold {ast.unparse(node)}: only columns, arithmetic, comparisons "
            "and the listed functions."
        )
    return _OPERATORS[type(operator)], operands


def _columns_in(node: ast.expr) -> list[str]:
    if (name := column_of(node)) is not None:
        return [name]
    if isinstance(node, ast.Constant):
        return []
    if isinstance(node, ast.Call):
        options_of(node)
        return _columns_in(node.args[0])
    return [name for operand in operation_of(node)[1] for name in _columns_in(operand)]


class _Evaluator:
    def __init__(self, columns: Mapping[str, Column], learned: Learned) -> None:
        self._columns, self._learned = columns, learned

    def value(self, node: ast.expr) -> Any:
        if (name := column_of(node)) is not None:
            return self._columns[name]
        if isinstance(node, ast.Constant):
            return node.value
        if isinstance(node, ast.Call):
            return self._call(node)
        operator, operands = operation_of(node)
        values = [self.value(operand) for operand in operands]
        if operator in (np.equal, np.not_equal) and isinstance(values[0], Factor):
            factor, level = values[0], _literal(operands[1])
            state = self._learned.setdefault(ast.unparse(node), {})
            if not state:  # a mistyped level is caught in training; new rows may simply lack it
                owner = ast.unparse(operands[0])
                state["level"] = level = factor.levels[find_level(level, factor.levels, owner)]
                state["exact"] = find_levels(factor.levels, [level]).count(0) > 1
            same = np.array(find_levels(factor.levels, [state["level"]])) == 0
            if state["exact"]:  # the training rows told its spellings apart
                same = np.array([own == state["level"] for own in factor.levels])
            return operator(same[factor.codes], True)
        return operator(*map(_numbers, values, operands))

    def _call(self, call: ast.Call) -> Any:
        name, argument = function_of(call), self.value(call.args[0])
        given, named = options_of(call)
        state = self._learned.setdefault(ast.unparse(call), {})
        if name in _CATEGORICAL and not isinstance(argument, Columns | Words):
            return _categories(factorise(argument), state, ast.unparse(call), *given, **named)
        if name == "text" and isinstance(argument, Factor) and not given and not named:
            return tf_idf(argument, state, ast.unparse(call.args[0]))
        if name == "text":
            raise FormulaError(
                f"text() takes one column of text and no options: {ast.unparse(call)}."
            )
        if name == "I" and not given and not named:
            return argument
        numbers = _numbers(argument, call.args[0])
        if name in _BASES:
            return basis(name, numbers, given, named, state)
        if given or named:
            raise FormulaError(f"{name}() takes one column and no options.")
        if name in _ELEMENTWISE:
            return _ELEMENTWISE[name](numbers)
        if not state:
            deviation = float(numbers.std(ddof=1)) if name == "scale" else 1.0
            state.update(centre=float(numbers.mean()), scale=deviation or 1.0)
        return (numbers - state["centre"]) / state["scale"]


def _numbers(value: Any, node: ast.expr) -> Floats:
    if isinstance(value, Factor | Columns | Words | str | bytes):
        raise FormulaError(f"{ast.unparse(node)} is not one column of numbers.")
    return np.asarray(value, np.float64)  # whole numbers would overflow silently


def _categories(
    factor: Factor,
    state: dict[str, Any],
    owner: str,
    reference: Any = None,
    levels: list[Any] | None = None,
) -> Factor:
    """C(x), with its levels in the order asked for. The first is the reference."""
    if state:
        return factor
    state["trained"] = True
    order = list(range(len(factor.levels)))
    if levels is not None:
        order = list(dict.fromkeys(find_level(level, factor.levels, owner) for level in levels))
        if left := [factor.levels[i] for i in np.flatnonzero(factor.counts()) if i not in order]:
            raise FormulaError(f"The levels of {owner} leave out {listing(left)}.")
    if reference is not None:
        first = find_level(reference, factor.levels, owner)
        order = [first, *(place for place in order if place != first)]
    return factor.reordered(order)


def basis(
    name: str, numbers: Floats, given: list[Any], named: dict[str, Any], state: dict[str, Any]
) -> Columns:
    """A spline's or a polynomial's columns."""
    from formulaic.transforms import TRANSFORMS

    options = [*given, *(named.get(key) for key in ("df", "degree", "knots"))]
    sizes = [len(own) if isinstance(own, list | tuple) else own for own in options]
    if any(isinstance(size, int | float) and size > _MOST_BASIS_COLUMNS for size in sizes):
        raise FormulaError(f"{name}() makes at most {_MOST_BASIS_COLUMNS} columns.")
    if name == "bs":
        named = {"extrapolation": "extend", **named}  # as in R: new rows may lie outside the knots
    made = TRANSFORMS[name](numbers, *given, _state=state, **named)
    if isinstance(made, dict):
        return Columns(tuple(map(str, made)), [np.asarray(column) for column in made.values()])
    matrix = np.asarray(made)
    return Columns(tuple(str(power + 1) for power in range(matrix.shape[1])), list(matrix.T))
