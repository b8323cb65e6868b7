"""What a function of a formula has to be. `functions.py` lists them all.

A function learns from the training rows into a `state` of plain data, which a model file keeps. It
also says whether it can run on partitions, and how an export is to compute it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from math import isfinite
from typing import Any, ClassVar, TypeVar

import numpy as np

from logitkit.arrays import Floats
from logitkit.data.columns import Column, Factor
from logitkit.errors import FormulaError
from logitkit.formula.option_rules import Options, Rules
from logitkit.formula.splines import Columns
from logitkit.formula.syntax import Call, Expression, spelled
from logitkit.formula.text import Words

Value = Column | Columns | Words
State = dict[str, Any]
T = TypeVar("T")

ADD_AS_COLUMN = "Add it to the table as a column"


def as_numbers(value: Any, node: Expression) -> Floats:
    """The value of a node, which has to be one numeric column."""
    if value is None or isinstance(value, Factor | Columns | Words | str):
        raise FormulaError(f"{spelled(node)} is not one column of numbers.")
    return np.asarray(value, np.float64)  # whole numbers would overflow silently


def are_finite(values: Iterable[Any]) -> bool:
    """Whether each is a finite number."""
    return all(isinstance(each, int | float) and isfinite(each) for each in values)


@dataclass(frozen=True)
class Function(ABC):
    """A kind of term."""

    name: str
    reads_labels: ClassVar[bool] = False
    learns: ClassVar[bool] = True
    """Whether it can have a state."""
    keeps_values: ClassVar[bool] = False
    """Whether an export can take its argument in its place."""
    reads_dates: ClassVar[bool] = False
    takes_gaps: ClassVar[bool] = False
    """Whether a missing value has a value under it, so that its row can stay."""
    rules: ClassVar[Rules] = {}
    """Those that its options have to keep in training, unless it checks them itself."""
    public: ClassVar[bool] = True
    """Whether users may write it, and not only flexible fits."""

    @abstractmethod
    def evaluate(self, argument: Any, call: Call, options: Options, state: State) -> Value:
        """Its value on some rows. An empty `state` first gets what they teach."""

    def as_variable(self, value: Value) -> Value:
        """What its value is to a model, where no other function takes it."""
        return value

    def require_valid(self, call: Call, options: Options, nested: bool) -> None:
        """Refuse what no rows could make right. A `nested` call is inside another expression."""
        return

    def is_whole(self, state: State, options: Options) -> bool:
        """Whether training could have left this state, which a model file has to prove."""
        return bool(state) or not self.learns

    def depends_on_other_rows(self, options: Options) -> bool:
        """Whether a statistic of the column, such as its mean, goes into each row's number."""
        return False

    @property
    def stepwise(self) -> bool:
        """Whether it jumps, so that a derivative would miss the change."""
        return False

    def cure_on_partitions(self, call: Call, options: Options) -> str | None:
        """What to do instead, if it needs all the rows in one memory."""
        return None

    def export(self, x: T, state: State, apply: Callable[..., T]) -> T:
        """Its one column in a target, which can `apply` NumPy's operations by name."""
        return x

    def exported_level(self, level: Any, state: State) -> Any:
        """The number that `export` gives for one of its levels."""
        return level

    def _plain_numbers(self, argument: Any, call: Call, options: Options) -> Floats:
        numbers = as_numbers(argument, call.arguments[0])
        if options.given or options.named:
            raise FormulaError(f"{self.name}() takes one column and no options.")
        return numbers
