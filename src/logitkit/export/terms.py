"""A design's columns, and the linear predictors over them, in a target's operations."""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np

from logitkit.arrays import Floats
from logitkit.data.columns import MISSING_LEVEL
from logitkit.errors import ExportError
from logitkit.export.bins import binned_key, binned_value
from logitkit.export.pieces import in_pieces
from logitkit.export.tables import TableWriter
from logitkit.export.target import Key, Node, Operand, Target
from logitkit.formula.binned_terms import is_binned
from logitkit.formula.design import Block, Design, term_name
from logitkit.formula.expressions import Variable, constant_of, level_test, operator_of, options_of
from logitkit.formula.functions import Basis, Pieces, TensorSmooth, function_of
from logitkit.formula.smooths import SmoothBasis
from logitkit.formula.syntax import (
    COMPARISONS,
    Call,
    Constant,
    Expression,
    Name,
    Operation,
    spelled,
    walk,
)
from logitkit.formula.table_functions import NumberWithin

_VAST = 1e300
_SPLITTER = 2.0**27 + 1


class TermWriter:
    """Writes a design's columns in a target's operations.

    `design` has one more level in each factor, for the unseen ones.
    """

    def __init__(self, target: Target, design: Design, refuse_unseen: bool) -> None:
        self._target, self._design, self._refuse = target, design, refuse_unseen
        self._stepwise = any(variable.stepwise for variable in design.codings)
        self._fills, self._indicators = design.imputation or ({}, {})

    def sums(self, slopes: Floats) -> list[Operand]:
        """The parts of slopes @ x that are not zero."""
        parts: list[Operand] = []
        for block, span in zip(self._design.blocks, self._design.spans(), strict=True):
            if (coefficients := slopes[span.start : span.stop]).any():
                widths = [self._design.width(part) for part in block]
                nodes = self._block(block, coefficients.reshape(widths, order="F"))
                name = term_name(tuple(part.variable for part in block))
                parts.append(self._target.titled(name, self._target.total(nodes)))
        return parts

    def _block(self, block: Block, slopes: Floats) -> list[Node]:
        codings, target = self._design.codings, self._target
        keys, numeric = [], []
        if self._design.flexible:
            return [TableWriter(target, self._design, self._value).block(block, slopes)]
        for axis, (variable, reduced) in enumerate(block):
            if codings[variable].text:
                raise ExportError(
                    f"{target.name} cannot express {variable.name}: it splits text into words."
                )
            if codings[variable].levels is None:
                numeric.append(axis)
                continue
            slopes = np.insert(slopes, 0, 0.0, axis) if reduced else slopes
            key, slopes = self._key(variable, slopes, axis)
            keys.append(key)
        if not keys and len(block) == 1 and codings[block[0].variable].fields:
            return [self._spline(block[0].variable, slopes)]
        parts = []
        for choice in product(*(range(slopes.shape[axis]) for axis in numeric)):
            chosen = dict(zip(numeric, choice, strict=True))
            table = slopes[tuple(chosen.get(axis, slice(None)) for axis in range(len(block)))]
            values = [self._column(block[axis].variable, place) for axis, place in chosen.items()]
            weight = target.look_up(keys, table) if keys else float(table)
            parts.append(target.apply("multiply", weight, *values))
        return parts

    def _key(self, variable: Variable, slopes: Floats, axis: int) -> tuple[Key, Floats]:
        """Also gives the slopes with a place for a gap that is imputed, and for unseen levels."""
        levels = (self._design.codings[variable].levels or ())[:-1]
        plain = variable.tree is None or variable.labels
        imputed = is_binned(variable) or (plain and variable.columns[0] in self._fills)
        if imputed and MISSING_LEVEL not in levels:
            levels = (*levels, MISSING_LEVEL)
            slopes = np.concatenate([slopes, slopes.take([-1], axis)], axis)
        if self._refuse:
            slopes = slopes.copy()
            np.moveaxis(slopes, axis, 0)[-1] = np.nan
        gap = levels.index(MISSING_LEVEL) if imputed else None
        if is_binned(variable):
            return binned_key(self._target, self._design, variable, levels), slopes
        if plain:
            name = variable.columns[0]
            return Key(name, None, levels, gap, self._target.format_of(name)), slopes
        assert variable.tree is not None
        return self._computed_key(variable.tree, levels), slopes

    def _computed_key(self, node: Expression, levels: tuple[Any, ...]) -> Key:
        if isinstance(call := _unwrapped(node), Call):
            state = self._design.learned.get(spelled(call), {})
            levels = tuple(function_of(call).exported_level(level, state) for level in levels)
        return Key(None, str(self._value(node)), levels)

    def _column(self, variable: Variable, place: int) -> Operand:
        if fields := self._design.codings[variable].fields:
            return self._spline(variable, np.eye(len(fields))[place])
        return self.value(variable)

    def value(self, variable: Variable) -> Operand:
        """That of a variable which is one number. Its columns need not be the design's."""
        if is_binned(variable):
            return binned_value(self._target, self._design, variable, self._refuse)
        return (
            self._input(variable.columns[0])
            if variable.tree is None
            else self._value(variable.tree)
        )

    def _input(self, name: str) -> Node:
        if name in self._indicators:
            source = self._indicators[name]
            if (known := self._target.format_of(source)).kind != "labels":
                return self._target.absent(source)
            gap = Key(source, None, (MISSING_LEVEL,), 0, known)
            return self._target.look_up([gap], np.array([1.0, 0.0]))
        if self._design.inputs.get(name) == "labels":
            raise ExportError(
                f"{self._target.name} cannot express arithmetic on the labels of {name}."
            )
        fill = self._fills.get(name)
        return self._target.number(name, None if fill is None else float(fill))

    def _spline(self, variable: Variable, weights: Floats) -> Node:
        call = variable.tree and _unwrapped(variable.tree)
        assert isinstance(call, Call)
        basis, options = function_of(call), options_of(call)
        assert isinstance(basis, Basis)
        x, state = str(self._value(call.arguments[0])), self._design.learned[spelled(call)]
        if isinstance(basis, TensorSmooth):
            surface, variables = SmoothBasis(**state), [str(self._value(a)) for a in call.arguments]
            grid = np.append(-weights @ surface.means, weights)
            return self._surface(surface, variables, grid.reshape([len(v) for v in surface.values]))

        def combined(values: Floats) -> Floats:
            return np.asarray(
                weights @ np.array(basis.columns(values, options, dict(state)).values)
            )

        return self._in_pieces(x, combined, basis.pieces(options, state, len(weights)))

    def _surface(self, surface: SmoothBasis, variables: list[Node], weights: Floats) -> Node:
        """Over the last variables: each function of one, times a surface of those after it."""
        axis = len(variables) - weights.ndim
        splines, values = surface.splines[axis], surface.values[axis]

        def curve(mix: Floats) -> Node:
            pieces = Pieces(splines.knots.tolist(), 3, splines.cyclic)
            return self._in_pieces(
                variables[axis], lambda x: splines.at(x, values @ mix[:, None]).values()[0], pieces
            )

        if weights.ndim == 1:
            return curve(weights)
        pairs = zip(np.eye(len(weights)), weights, strict=True)
        do = self._target.apply
        return self._target.total(
            [
                do("multiply", curve(unit), self._surface(surface, variables, rest))
                for unit, rest in pairs
            ]
        )

    def _in_pieces(self, x: Node, combined: Callable[[Floats], Floats], pieces: Pieces) -> Node:
        knots, degree, periodic = pieces
        if periodic:
            period, do = knots[-1] - knots[0], self._target.apply
            turns = do("floor", do("divide", do("subtract", x, knots[0]), period))
            x = do("subtract", x, do("multiply", turns, period))
        with np.errstate(all="ignore"):  # a piece that overflows is undefined
            return in_pieces(self._target, x, combined, knots, degree)

    def _value(self, node: Expression) -> Operand:
        if isinstance(node, Name):
            return self._input(node.column)
        if not any(isinstance(each, Name) for each in walk(node)):
            return constant_of(node)  # PostgreSQL would work it out in decimals
        if isinstance(node, Call):
            if isinstance(function_of(node), NumberWithin) and isinstance(node.arguments[0], Name):
                return self._target.number_within(node.arguments[0].column)
            state = self._design.learned.get(spelled(node), {})
            return function_of(node).export(self._value(node.arguments[0]), state, self._operation)
        assert isinstance(node, Operation)
        compared, test = self._design.learned.get(spelled(node)), level_test(node)
        if compared is not None and test is not None:
            return self._is_level(test[0], compared, node.sign == "==")
        operand = self._comparable if node.sign in COMPARISONS else self._value
        return self._operation(operator_of(node).__name__, *map(operand, node.operands))

    def _comparable(self, node: Expression) -> Operand:
        """A vast number where Python has an infinity, which a comparison can still decide."""
        less, operation = self._target.if_less, self._operation
        if (
            isinstance(node, Operation)
            and node.sign == "/"
            and not isinstance(node.operands[1], Constant)
        ):
            a, b = map(self._value, node.operands)
            infinity = less(0.0, a, _VAST, less(a, 0.0, -_VAST, np.nan))
            return less(0.0, operation("abs", b), operation("divide", a, b), infinity)
        if isinstance(node, Call) and function_of(node).name in ("log", "log2", "log10"):
            a = self._value(node.arguments[0])
            return less(0.0, a, self._value(node), less(a, 0.0, np.nan, -_VAST))
        return self._value(node)

    def _is_level(self, node: Expression, state: dict[str, Any], equal: bool) -> Node:
        levels, node = (state["level"],), _unwrapped(node)
        if isinstance(node, Name):
            gap = 1 if node.column in self._fills else None
            known = self._target.format_of(node.column)
            key = Key(node.column, None, levels, gap, known, bool(state["exact"]))
        else:
            key = self._computed_key(node, levels)
        return self._target.look_up([key], np.array([equal, not equal], np.float64))

    def _near_zero(self, x: Operand, curvature: float, elsewhere: Node) -> Node:
        """x + curvature * x**2 where adding 1 to x would lose its digits."""
        do = self._target.apply
        series = do("multiply", x, do("add", 1.0, do("multiply", curvature, x)))
        return self._target.if_less(do("abs", x), 1e-6, series, elsewhere)

    def _logarithm(self, x: Operand, base: float) -> Node:
        """Whole at the powers of the base, as NumPy's is: a floor would show the least error."""
        do = self._target.apply
        ratio = do("divide", do("log", x), float(np.log(base)))
        if not self._stepwise:
            return ratio
        whole = do("floor", do("add", ratio, 0.5))
        miss = do("abs", do("subtract", do("power", base, whole), x))
        return self._target.if_less(0.0, miss, ratio, whole)

    def _divmod(self, a: Operand, b: Operand) -> tuple[Node, Node]:
        """As Python's, for which 1 // 0.1 is 9, although 1 / 0.1 rounds to 10.

        With b cut into halves of 26 bits, a - q * b has no rounding (Dekker 1971).
        """
        do, less = self._target.apply, self._target.if_less
        quotient = do("floor", do("divide", a, b))
        halves: list[Operand]
        if isinstance(b, float):
            halves = [high := b * _SPLITTER - (b * _SPLITTER - b), b - high]
            if not halves[1]:  # such as a whole number, for which the plain way is exact
                return quotient, do("subtract", a, do("multiply", quotient, b))
        else:
            spread = do("multiply", b, _SPLITTER)
            halves = [
                upper := do("subtract", spread, do("subtract", spread, b)),
                do("subtract", b, upper),
            ]
        rest = do(
            "subtract",
            do("subtract", a, do("multiply", quotient, halves[0])),
            do("multiply", quotient, halves[1]),
        )
        overshot = less(do("multiply", rest, b), 0.0, 1.0, 0.0)
        return do("subtract", quotient, overshot), do("add", rest, do("multiply", overshot, b))

    def _operation(self, name: str, *operands: Operand) -> Operand:
        """The rest of NumPy's operations, in terms of the target's few."""
        a, b, *_ = *operands, 0.0
        do, less = self._target.apply, self._target.if_less
        operation = self._operation
        derived: dict[str, Callable[[], Operand]] = {
            "negative": lambda: do("multiply", -1.0, a),
            "positive": lambda: a,
            "total": lambda: self._target.total(operands),
            "at_least": lambda: less(a, b, b, a),
            "at_most": lambda: less(b, a, b, a),
            "floor_divide": lambda: self._divmod(a, b)[0],
            "remainder": lambda: self._divmod(a, b)[1],
            "expm1": lambda: self._near_zero(a, 0.5, do("subtract", do("exp", a), 1.0)),
            "log1p": lambda: self._near_zero(a, -0.5, do("log", do("add", 1.0, a))),
            "log2": lambda: self._logarithm(a, 2.0),
            "log10": lambda: self._logarithm(a, 10.0),
            "less": lambda: less(a, b, 1.0, 0.0),
            "greater": lambda: less(b, a, 1.0, 0.0),
            "less_equal": lambda: less(b, a, 0.0, 1.0),
            "greater_equal": lambda: less(a, b, 0.0, 1.0),
            "equal": lambda: less(0.0, do("abs", do("subtract", a, b)), 0.0, 1.0),
            "not_equal": lambda: less(0.0, do("abs", do("subtract", a, b)), 1.0, 0.0),
            "logical_not": lambda: operation("equal", a),
            "logical_and": lambda: do(
                "multiply", operation("not_equal", a), operation("not_equal", b)
            ),
            "logical_or": lambda: operation("not_equal", do("add", do("abs", a), do("abs", b))),
        }
        if name in derived:
            return derived[name]()
        return do(name, *operands)


def _unwrapped(node: Expression) -> Expression:
    """Without the calls around it that change no value."""
    while isinstance(node, Call) and function_of(node).keeps_values:
        node = node.arguments[0]
    return node
