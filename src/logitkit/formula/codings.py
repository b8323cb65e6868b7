"""The kinds of term: how a variable's value becomes columns, for training rows and new ones.

Each kind is also its own saved form, under its tag. A new one joins `AnyCoding`.
"""

from collections.abc import Collection, Mapping
from math import floor, log10
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct

from logitkit.arrays import Floats
from logitkit.data.columns import MISSING_LEVEL, Column, Factor, factorise
from logitkit.data.faults import Faults
from logitkit.data.labels import find_levels
from logitkit.errors import listing
from logitkit.formula.assembly import Conformed, stored_numbers
from logitkit.formula.expressions import Variable
from logitkit.formula.function import Value
from logitkit.formula.splines import Columns
from logitkit.formula.syntax import Call
from logitkit.formula.text import Words

LARGEST = 1e150
"""Past this, squares overflow."""
_MANY_COLUMNS, _SHORT_COLUMN = 200, 1000
OTHER_LEVEL: Any = object()
"""The level that stands for all the unseen ones."""
Label = str | bool | int | float


class Coding(Struct, frozen=True, forbid_unknown_fields=True):
    """What training has learned of one variable's columns. The properties are its traits."""

    @property
    def levels(self) -> tuple[Any, ...] | None:
        """A factor's levels, the reference first."""
        return None

    @property
    def labels(self) -> tuple[Any, ...]:
        """The labels that it tells apart, whether or not one of them is a reference."""
        return self.levels or ()

    @property
    def fields(self) -> tuple[str, ...] | None:
        """The suffixes of a function that makes several columns."""
        return None

    @property
    def text(self) -> bool:
        """Whether its columns are words, which need a penalty and cannot be exported."""
        return False

    @property
    def typical(self) -> float | None:
        """For a number in an interaction, the value at which the others' odds ratios are given."""
        return None

    def width(self, reduced: bool) -> int:
        """How many columns it makes. A `reduced` factor has none for its reference level."""
        return len(self.fields or [None])

    def column_names(self, name: str, reduced: bool) -> list[str]:
        """Those of its coefficients."""
        return [name] if self.fields is None else [f"{name}[{field}]" for field in self.fields]

    def describes(self, value: Value) -> bool:
        """Whether a variable's value is of this kind, which a model file has to prove."""
        raise NotImplementedError

    def conformed(self, value: Value, name: str, faults: Faults, unseen: str | None) -> Conformed:
        """The value on new rows, ready to assemble. Rows that it cannot take become `faults`."""
        for numbers in stored_numbers(value):
            add_extremes(numbers, name, faults)
        return value


class Numbers(Coding, frozen=True, tag="numbers"):
    """One numeric column."""

    typical: float | None = None

    def describes(self, value: Value) -> bool:
        return isinstance(value, np.ndarray)


class BasisColumns(Coding, frozen=True, tag="basis"):
    """The columns of a spline or a polynomial."""

    fields: Annotated[tuple[str, ...], Meta(min_length=1)]

    def describes(self, value: Value) -> bool:
        return isinstance(value, Columns) and value.fields == self.fields


class WordWeights(Coding, frozen=True, tag="words"):
    """A sparse column for each word."""

    fields: Annotated[tuple[str, ...], Meta(min_length=1)]

    @property
    def text(self) -> bool:
        return True

    def describes(self, value: Value) -> bool:
        return isinstance(value, Words) and value.fields == self.fields


class Levels(Coding, frozen=True, tag="levels"):
    """An indicator for each level of a factor."""

    levels: Annotated[tuple[Label, ...], Meta(min_length=1)]
    shares: tuple[Annotated[float, Meta(ge=0, le=1)], ...]
    """Each level's share of the training rows."""
    named_reference: bool = False
    """Whether the user chose the first level."""

    def width(self, reduced: bool) -> int:
        return len(self.levels) - reduced

    def column_names(self, name: str, reduced: bool) -> list[str]:
        if reduced:
            return [f"{name}[T.{level}]" for level in self.levels[1:]]
        return [f"{name}[{level}]" for level in self.levels]

    def describes(self, value: Value) -> bool:
        distinct = len(set(self.levels)) == len(self.levels) == len(self.shares)
        return distinct and isinstance(value, Factor)

    def conformed(self, value: Value, name: str, faults: Faults, unseen: str | None) -> Conformed:
        """An unseen level gets the code after the last. `unseen` is None where users have no
        such option; where they have, an imputed gap is never a fault.
        """
        assert not isinstance(value, Columns | Words)
        factor, levels = factorise(value), self.levels
        faults.add(np.flatnonzero(factor.codes < 0), f"{name} is not a number (NaN)")
        codes = np.array(find_levels(factor.levels, levels), np.intp)
        if not (refused := codes < 0).any():
            return factor.recoded(codes, levels)
        if unseen in ("error", None):
            advice = f" The known levels are {listing(levels)}."
            if unseen is not None:
                refused &= np.array([level != MISSING_LEVEL for level in factor.levels])
                advice += " To score it anyway, set unseen='average'."
            rows = np.flatnonzero(refused[factor.codes] & (factor.codes >= 0))
            strangers = factor.take(rows).observed()
            texts = tuple(f"{name} has the unseen level {level!r}" for level in strangers.levels)
            faults.add(rows, strangers._replace(levels=texts), advice)
        return factor.recoded(np.where(codes < 0, len(levels), codes), (*levels, OTHER_LEVEL))


AnyCoding = Numbers | Levels | BasisColumns | WordWeights


def add_extremes(numbers: Any, name: str, faults: Faults) -> float:
    """Make faults of the rows that hold NaN, or a value whose square would overflow.

    Returns the greatest size among floats, and otherwise 0.
    """
    if numbers.dtype.kind != "f" or not len(numbers):
        return 0.0
    size = max(-float(np.minimum.reduce(numbers)), float(np.maximum.reduce(numbers)))
    if not size < LARGEST:
        faults.add(np.flatnonzero(np.isnan(numbers)), f"{name} is not a number (NaN)")
        faults.add(np.flatnonzero(np.isinf(numbers)), f"{name} is infinite")
        vast = np.flatnonzero(abs(numbers) >= np.float64(LARGEST))
        faults.add(vast, f"{name} is so large that its square overflows", " Rescale it.")
    return size


def sound_numbers(
    variables: Collection[Variable], columns: Mapping[str, Column]
) -> dict[Variable, Floats]:
    """The values of many short, plain columns of numbers, none with a fault; or else nothing.

    One check of them all is far quicker than thousands.
    """
    if len(variables) < _MANY_COLUMNS or any(each.tree is not None for each in variables):
        return {}
    numbers = {}
    for each in variables:
        column = columns[each.columns[0]]
        if isinstance(column, Factor) or len(column) > _SHORT_COLUMN:
            return {}
        numbers[each] = column
    whole = np.concatenate([*numbers.values()], dtype=np.float64)
    return numbers if abs(whole).max(initial=0) < LARGEST else {}


def orders_levels(variable: Variable) -> bool:
    """Whether it is a factor with options, such as C(x, "b"), which say what comes first."""
    call = variable.tree
    return (
        variable.labels and isinstance(call, Call) and len(call.arguments) + len(call.keywords) > 1
    )


def typical_value(values: Floats, weights: Floats | None) -> float | None:
    """The mean, rounded to a tenth of a deviation or so; for a column of 0 and 1, 0."""
    if ((values == 0) | (values == 1)).all():
        return 0.0
    with np.errstate(all="ignore"):
        mean = float(np.average(values, weights=weights))
        variance = float(np.average((values - mean) ** 2, weights=weights))
    if not 0 < variance < np.inf:
        return None
    return round(mean, -floor(log10(variance) / 2 - 0.5)) + 0.0
