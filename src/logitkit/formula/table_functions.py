"""The functions that only a flexible fit writes. Each hands a value to one of its tables."""

from typing import Any

import numpy as np

from logitkit.data.columns import Factor
from logitkit.data.labels import number_within
from logitkit.errors import FormulaError
from logitkit.formula.function import Function, State
from logitkit.formula.option_rules import Options
from logitkit.formula.syntax import Call

CHOSEN: State = {"chosen": True}
"""The state of such a call, which tells it from one that a user has written."""


class Tabled(Function):
    """curve(x), pooled(x) or binned(x): the value as it is."""

    public = False

    def evaluate(self, argument: Any, call: Call, options: Options, state: State) -> Any:
        if state != CHOSEN:
            raise FormulaError(
                f"A formula cannot call {self.name}(). Use s(x), cut(x, 4) or flexible=True."
            )
        return argument

    @property
    def stepwise(self) -> bool:
        return True


class NumberWithin(Tabled):
    """number(x): the number in a label such as <0.5."""

    def evaluate(self, argument: Any, call: Call, options: Options, state: State) -> Any:
        return numbers_within(super().evaluate(argument, call, options, state))


def numbers_within(column: Any) -> Any:
    """NaN for a label that holds no number."""
    if not isinstance(column, Factor):
        return np.asarray(column, np.float64)
    return np.array([*map(number_within, column.levels), np.nan])[column.codes]


TABLE_FUNCTIONS = (*map(Tabled, ("curve", "pooled", "binned")), NumberWithin("number"))
