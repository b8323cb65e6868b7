"""clip(x), a number within limits, and cut(x), a number as a factor of ranges."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from logitkit.arrays import Floats
from logitkit.data.columns import Factor
from logitkit.errors import FormulaError
from logitkit.formula.edges import are_rising
from logitkit.formula.function import ADD_AS_COLUMN, Function, State, T, as_numbers
from logitkit.formula.option_rules import ANYTHING, Options, Rules, by_name
from logitkit.formula.syntax import Call, spelled

_MOST_RANGES = 200


def _are_limits(values: list[Any]) -> bool:
    numbers = all(isinstance(each, int | float) for each in values)
    return bool(values) and numbers and are_rising(map(float, values))


class Clip(Function):
    """clip(x, lower, upper). Either limit may be left out."""

    rules: ClassVar[Rules] = dict.fromkeys(("lower", "upper"), ANYTHING)

    def evaluate(self, argument: Any, call: Call, options: Options, state: State) -> Floats:
        if not state:
            state |= _limits(spelled(call), *options.given, **options.named)
        numbers = as_numbers(argument, call.arguments[0])
        return np.asarray(numbers.clip(state["lower"], state["upper"]))

    def is_whole(self, state: State, options: Options) -> bool:
        return state == _limits("clip()", *options.given, **options.named)

    def export(self, x: T, state: State, apply: Callable[..., T]) -> T:
        for operation, limit in ("at_least", state["lower"]), ("at_most", state["upper"]):
            x = x if limit is None else apply(operation, x, limit)
        return x


def _limits(name: str, lower: Any = None, upper: Any = None) -> State:
    if not _are_limits([each for each in (lower, upper) if each is not None]):
        raise FormulaError(f"{name} needs a lower limit and a higher one, as in clip(x, 0, 100).")
    limits = {"lower": lower, "upper": upper}
    return {end: None if x is None or np.isinf(x) else float(x) for end, x in limits.items()}


class Cut(Function):
    """cut(x, breaks). As in R and pandas, but the outer ranges are open, so each number has one."""

    rules: ClassVar[Rules] = dict.fromkeys(("breaks", "labels", "right"), ANYTHING)

    def evaluate(self, argument: Any, call: Call, options: Options, state: State) -> Factor:
        x = as_numbers(argument, call.arguments[0])
        if not state:
            if np.isnan(x).any():
                raise FormulaError(f"{spelled(call)} is not a number (NaN) in some rows.")
            state |= _ranges(spelled(call), x, *options.given, **options.named)
        codes = np.searchsorted(state["breaks"], x, "left" if state["right"] else "right")
        return Factor(np.where(np.isnan(x), -1, codes), tuple(state["labels"]))

    def is_whole(self, state: State, options: Options) -> bool:
        breaks, labels = state["breaks"], state["labels"]
        named = all(isinstance(each, str) for each in labels) and type(state["right"]) is bool
        return named and _are_limits(breaks) and len({*labels}) == len(labels) == len(breaks) + 1

    def depends_on_other_rows(self, options: Options) -> bool:
        return isinstance(by_name(self.name, options, self.rules).get("breaks"), int)

    @property
    def stepwise(self) -> bool:
        return True

    def cure_on_partitions(self, call: Call, options: Options) -> str:
        return ADD_AS_COLUMN

    def export(self, x: T, state: State, apply: Callable[..., T]) -> T:
        test = "greater" if state["right"] else "greater_equal"
        return apply("total", *(apply(test, x, float(limit)) for limit in state["breaks"]))

    def exported_level(self, level: Any, state: State) -> Any:
        return state["labels"].index(level)


def _ranges(
    name: str, x: Floats, breaks: Any = None, labels: Any = None, right: Any = True
) -> State:
    known = x[np.isfinite(x)]
    if type(breaks) is int and 2 <= breaks <= _MOST_RANGES and len(known):
        breaks = np.linspace(known.min(), known.max(), breaks + 1)[1:-1].tolist()
    elif isinstance(breaks, list) and isinstance(labels, list) and len(labels) == len(breaks) - 1:
        breaks = breaks[1:-1]  # the labels name the ranges between the breaks, as in R
    if isinstance(breaks, list):
        breaks = [each for each in breaks if each not in (-np.inf, np.inf)]
    if not (isinstance(breaks, list) and len(breaks) < _MOST_RANGES and _are_limits(breaks)):
        raise FormulaError(
            f"{name} needs rising break points, as in cut(age, [30, 50]), or a number of equally "
            f"wide ranges of a column that varies. It makes from 2 to {_MOST_RANGES} ranges."
        )
    if right not in (True, False):
        raise FormulaError(f"In {name}, right must be True or False.")
    labels = _labels(breaks, right) if labels is None else labels
    if not (
        isinstance(labels, list) and len({*map(str, labels)}) == len(labels) == len(breaks) + 1
    ):
        raise FormulaError(f"In {name}, labels must list one different name for each range.")
    return {"breaks": [*map(float, breaks)], "labels": [*map(str, labels)], "right": bool(right)}


def _labels(breaks: list[float], right: bool) -> list[str]:
    spellings = ([f"{each:.{digits}g}" for each in breaks] for digits in range(6, 18))
    ends = next(each for each in spellings if len(set(each)) == len(each))
    opening, closing, below, above = ("(", "]", "<=", ">") if right else ("[", ")", "<", ">=")
    inner = (f"{opening}{low}, {high}{closing}" for low, high in pairwise(ends))
    return [f"{below}{ends[0]}", *inner, f"{above}{ends[-1]}"]
