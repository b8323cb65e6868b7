"""The terms of a flexible model, in a target's operations."""

from collections.abc import Callable

import numpy as np

from logitkit.arrays import Floats
from logitkit.data.columns import MISSING_LEVEL
from logitkit.export.target import Key, Node, Operand, Target
from logitkit.formula.design import Block, Design
from logitkit.formula.expressions import Variable
from logitkit.formula.syntax import Call, Expression, Name
from logitkit.formula.tables import Bins, Curve, Pooled


class TableWriter:
    """Each number, and each cell of a pair, is worked out once and then referred to."""

    def __init__(
        self, target: Target, design: Design, value: Callable[[Expression], Operand]
    ) -> None:
        self._target, self._design, self._value = target, design, value

    def block(self, block: Block, values: Floats) -> Node:
        """`values` has an axis for each of its parts."""
        variable, target = block[0].variable, self._target
        if len(block) == 2:
            return target.by_cell([self._cell(part.variable) for part in block], values)
        if self._design.codings[variable].text:
            state = self._design.learned[str(variable.code)]
            idf = dict(zip(state["words"], map(float, state["idf"]), strict=True))
            return target.words(variable.columns[0], idf, values)
        if not isinstance(curve := self._design.codings[variable], Curve):
            return self._by_level(variable, values)
        x, knots = self._number(variable), curve.knots
        slopes = (np.diff(values[:-1]) / np.diff(knots)).tolist()
        *heights, gap = values.tolist()
        pieces = [
            target.apply(
                "add", height, target.apply("multiply", slope, target.apply("subtract", x, knot))
            )
            for knot, height, slope in zip(knots, heights, slopes, strict=False)
        ]
        return target.by_range(x, knots, [heights[0], *pieces, heights[-1]], gap)

    def _number(self, variable: Variable) -> Node:
        return self._target.reused(
            f"{variable.name} as a number", str(self._value(_argument(variable)))
        )

    def _cell(self, variable: Variable) -> Node:
        coding = self._design.codings[variable]
        cells = np.arange(float(coding.width(reduced=False)))
        if isinstance(coding, Bins):
            x = str(self._value(_argument(variable)))
            cell = self._target.by_range(x, coding.edges, cells[:-1].tolist(), float(cells[-1]))
        else:
            cell = self._by_level(variable, cells)
        return self._target.reused(f"{variable.name} as a bin", cell)

    def _by_level(self, variable: Variable, values: Floats) -> Node:
        coding, argument = self._design.codings[variable], _argument(variable)
        assert isinstance(coding, Pooled)
        levels, gap = (*coding.members, MISSING_LEVEL), len(coding.members)
        if isinstance(argument, Name):
            key = Key(argument.column, None, levels, gap, self._target.format_of(argument.column))
        else:
            key = Key(None, self._number(variable), levels, gap)
        return self._target.look_up([key], np.append(values[:-2], values[:-3:-1]))


def _argument(variable: Variable) -> Expression:
    assert isinstance(variable.tree, Call)
    return variable.tree.arguments[0]
