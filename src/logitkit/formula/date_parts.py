"""year(), month(), weekday(), hour() and yearday(), of a column of dates."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from logitkit.arrays import Floats
from logitkit.data.columns import Factor
from logitkit.data.dates import MONTHS, WEEKDAYS, date_part
from logitkit.errors import FormulaError
from logitkit.formula.function import ADD_AS_COLUMN, Function, State, T, Value
from logitkit.formula.option_rules import Options
from logitkit.formula.syntax import Call, Name


class DatePart(Function):
    """A number, such as the year."""

    learns, reads_dates = False, True

    def require_valid(self, call: Call, options: Options, nested: bool) -> None:
        if not isinstance(call.arguments[0], Name):
            raise FormulaError(f"{self.name}() takes the name of a column of dates.")

    def evaluate(self, argument: Any, call: Call, options: Options, state: State) -> Floats:
        return date_part(self._plain_numbers(argument, call, options), self.name)

    @property
    def stepwise(self) -> bool:
        return True

    def cure_on_partitions(self, call: Call, options: Options) -> str:
        return ADD_AS_COLUMN

    def export(self, x: T, state: State, apply: Callable[..., T]) -> T:
        return apply(self.name, x)


@dataclass(frozen=True)
class CyclicPart(DatePart):
    """A part that comes round again. On its own it is a factor, as a slope would mean nothing."""

    levels: tuple[Any, ...]
    first: int
    """The number of the first level."""

    def as_variable(self, value: Value) -> Factor:
        codes = np.nan_to_num(np.asarray(value) - self.first, nan=-1)
        return Factor(codes.astype(np.int32), self.levels)

    def exported_level(self, level: Any, state: State) -> Any:
        return self.levels.index(level) + self.first if level in self.levels else level


DATE_PARTS = (
    DatePart("year"),
    DatePart("yearday"),
    CyclicPart("month", MONTHS, 1),
    CyclicPart("weekday", WEEKDAYS, 1),
    CyclicPart("hour", tuple(range(24)), 0),
)
