"""R's as.numeric(), which scores a factor's levels for a test of trend."""

from collections.abc import Callable
from typing import Any

import numpy as np

from logitkit.arrays import Floats
from logitkit.data.columns import Factor, factorise
from logitkit.data.labels import find_levels, saved_label
from logitkit.errors import ExportError, FormulaError
from logitkit.formula.function import ADD_AS_COLUMN, Function, State, T
from logitkit.formula.option_rules import Options
from logitkit.formula.syntax import Call


class AsNumeric(Function):
    """Numbers stay as they are. A factor's levels become 1, 2, 3, and an unseen one NaN."""

    def evaluate(self, argument: Any, call: Call, options: Options, state: State) -> Floats:
        if options.given or options.named:
            raise FormulaError(f"{self.name}() takes one column and no options.")
        if not state:
            levels = argument.levels if isinstance(argument, Factor) else ()
            state["levels"] = [*map(saved_label, levels)]
        if not state["levels"]:
            return self._plain_numbers(argument, call, options)
        factor = factorise(argument)
        places = np.array([*find_levels(factor.levels, state["levels"]), -1])
        return np.asarray(np.where(places < 0, np.nan, places + 1.0)[factor.codes])

    def is_whole(self, state: State, options: Options) -> bool:
        return isinstance(state["levels"], list) and len({*state["levels"]}) == len(state["levels"])

    def cure_on_partitions(self, call: Call, options: Options) -> str:
        return ADD_AS_COLUMN

    def export(self, x: T, state: State, apply: Callable[..., T]) -> T:
        if state["levels"]:
            raise ExportError(f"{self.name}() of a factor cannot be exported. {ADD_AS_COLUMN}.")
        return x
