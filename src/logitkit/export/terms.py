"""A design's columns, and the linear predictors over them, in a target's operations."""

import ast
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np

from logitkit.arrays import Floats
from logitkit.errors import ExportError
from logitkit.export.pieces import in_pieces
from logitkit.export.target import Key, Node, Operand, Target
from logitkit.tables.design import Block, Design
from logitkit.tables.expressions import (
    Columns,
    Variable,
    basis,
    column_of,
    function_of,
    operation_of,
    options_of,
)
from logitkit.tables.imputation import MISSING_LEVEL


class Terms:
    """`design` has one more level in each factor, for the unseen ones."""

    def __init__(self, target: Target, design: Design, refuse_unseen: bool) -> None:
        self._target, self._design, self._refuse = target, design, refuse_unseen
        self._fills, self._indicators = design.imputation or ({}, {})

    def sums(self, slopes: Floats) -> list[Operand]:
        """The parts of slopes @ x that are not zero."""
        parts: list[Operand] = []
        for block, span in zip(self._design.blocks, self._design.spans(), strict=True):
            if (own := slopes[span.start : span.stop]).any():
                widths = [self._design.width(part) for part in block]
                parts += self._block(block, own.reshape(widths, order="F"))
        return parts

    def _block(self, block: Block, slopes: Floats) -> list[Node]:
        codings, target = self._design.codings, self._target
        keys, numeric = [], []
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
        imputed = plain and variable.columns[0] in self._fills
        if imputed and MISSING_LEVEL not in levels:
            levels = (*levels, MISSING_LEVEL)
            slopes = np.concatenate([slopes, slopes.take([-1], axis)], axis)
        if self._refuse:
            slopes = slopes.copy()
            np.moveaxis(slopes, axis, 0)[-1] = np.nan
        gap = levels.index(MISSING_LEVEL) if imputed else None
        if plain:
            return Key(variable.columns[0], None, levels, gap), slopes
        assert variable.tree is not None
        return Key(None, str(self._value(variable.tree)), levels), slopes

    def _column(self, variable: Variable, place: int) -> Operand:
        if fields := self._design.codings[variable].fields:
            return self._spline(variable, np.eye(len(fields))[place])
        return self._input(variable.name) if variable.tree is None else self._value(variable.tree)

    def _input(self, name: str) -> Node:
        if name in self._indicators:
            return self._target.absent(self._indicators[name])
        if self._design.inputs[name] == "labels":
            raise ExportError(
                f"{self._target.name} cannot express arithmetic on the labels of {name}."
            )
        fill = self._fills.get(name)
        return self._target.number(name, None if fill is None else float(fill))

    def _spline(self, variable: Variable, weights: Floats) -> Node:
        call = variable.tree
        while isinstance(call, ast.Call) and function_of(call) == "I":
            call = call.args[0]
        assert isinstance(call, ast.Call)
        target, name, x = self._target, function_of(call), str(self._value(call.args[0]))
        (given, named), state = options_of(call), self._design.learned[ast.unparse(call)]

        def combined(values: Floats) -> Floats:
            made: Columns = basis(name, values, given, named, dict(state))
            return np.asarray(weights @ np.array(made.values))

        if name == "poly":
            centre, norms = state.get("alpha", {0: 0.0})[0], state.get("norms2", {0: 1.0, 1: 1.0})
            spread = float(np.sqrt(norms[1] / norms[0]))
            return in_pieces(target, x, combined, [centre - spread, centre + spread], len(weights))
        knots = sorted(set(map(float, state["knots"])))
        if name == "cc":
            period, shifted = knots[-1] - knots[0], target.apply("subtract", x, knots[0])
            x = target.apply("add", self._operation("remainder", shifted, period), knots[0])
        degree = named.get("degree", given[2] if len(given) > 2 else 3) if name == "bs" else 3
        return in_pieces(target, x, combined, knots, degree)

    def _value(self, node: ast.expr) -> Operand:
        target = self._target
        if (name := column_of(node)) is not None:
            return self._input(name)
        if isinstance(node, ast.Constant):
            return float(node.value)  # type: ignore[arg-type]
        if isinstance(node, ast.Call):
            function, value = function_of(node), self._value(node.args[0])
            if function in ("center", "scale"):
                state = self._design.learned[ast.unparse(node)]
                return target.apply(
                    "divide", target.apply("subtract", value, state["centre"]), state["scale"]
                )
            return value if function in ("I", "C", "factor") else self._operation(function, value)
        operation, operands = operation_of(node)
        if (compared := self._design.learned.get(ast.unparse(node))) is not None:
            return self._is_level(operands[0], compared["level"], operation is np.equal)
        return self._operation(operation.__name__, *map(self._value, operands))

    def _is_level(self, node: ast.expr, level: Any, equal: bool) -> Node:
        while (name := column_of(node)) is None and isinstance(node, ast.Call):
            node = node.args[0]
        if name is None:
            key = Key(None, str(self._value(node)), (level,))
        else:
            key = Key(name, None, (level,), 1 if name in self._fills else None)
        return self._target.look_up([key], np.array([equal, not equal], np.float64))

    def _operation(self, name: str, a: Operand, b: Operand = 0.0) -> Operand:
        """The rest of NumPy's operations, in terms of the target's few."""
        do, less = self._target.apply, self._target.if_less
        own = self._operation
        derived: dict[str, Callable[[], Operand]] = {
            "negative": lambda: do("multiply", -1.0, a),
            "positive": lambda: a,
            "floor_divide": lambda: do("floor", do("divide", a, b)),
            "remainder": lambda: do("subtract", a, do("multiply", b, own("floor_divide", a, b))),
            "expm1": lambda: do("subtract", do("exp", a), 1.0),
            "log1p": lambda: do("log", do("add", 1.0, a)),
            "log2": lambda: do("divide", do("log", a), float(np.log(2))),
            "log10": lambda: do("divide", do("log", a), float(np.log(10))),
            "less": lambda: less(a, b, 1.0, 0.0),
            "greater": lambda: less(b, a, 1.0, 0.0),
            "less_equal": lambda: less(b, a, 0.0, 1.0),
            "greater_equal": lambda: less(a, b, 0.0, 1.0),
            "equal": lambda: less(0.0, do("abs", do("subtract", a, b)), 0.0, 1.0),
            "not_equal": lambda: less(0.0, do("abs", do("subtract", a, b)), 1.0, 0.0),
            "logical_not": lambda: own("equal", a),
            "logical_and": lambda: own("not_equal", do("multiply", a, b)),
            "logical_or": lambda: own("not_equal", do("add", do("abs", a), do("abs", b))),
        }
        if name in derived:
            return derived[name]()
        return (
            do(name, a, b)
            if name in ("add", "subtract", "multiply", "divide", "power")
            else do(name, a)
        )
