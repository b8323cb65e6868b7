"""Typed columns: numbers, or a factor."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from logitkit.arrays import Floats, Integers, Mask

MISSING_LEVEL = "(missing)"
"""What gaps are called, where they are a level of their own."""
OTHER = "(other)"
"""What the rare and the unseen levels are called, where they are pooled."""


class Factor(NamedTuple):
    """A column of categories. A code of -1 is missing."""

    codes: Integers
    levels: tuple[Any, ...]
    ordered: bool = False

    def take(self, rows: Integers) -> "Factor":
        """Chosen rows."""
        return self._replace(codes=self.codes[rows])

    def counts(self) -> Integers:
        """Rows per level."""
        return np.bincount(np.add(self.codes, 1, dtype=np.intp), minlength=len(self.levels) + 1)[1:]

    def recoded(self, places: Sequence[int] | Integers, levels: Iterable[Any]) -> "Factor":
        """Old level i becomes `levels[places[i]]`, or missing for -1."""
        lookup = np.array([*places, -1], dtype=np.int32)
        return self._replace(codes=lookup[self.codes], levels=tuple(levels))

    def reordered(self, order: Sequence[int] | Integers) -> "Factor":
        """Keep the levels at these places, in this order."""
        order = order.tolist() if isinstance(order, np.ndarray) else list(order)
        if order == list(range(len(self.levels))):
            return self
        places = np.full(len(self.levels) + 1, -1, np.int32)
        places[order] = np.arange(len(order))
        levels = tuple(map(self.levels.__getitem__, order))
        return Factor(places[self.codes], levels, self.ordered)

    def led_by(self, first: int) -> "Factor":
        """With the level at this place before the others."""
        return self.reordered([first, *range(first), *range(first + 1, len(self.levels))])

    def observed(self) -> "Factor":
        """Without the levels that no row has."""
        return self.reordered(np.flatnonzero(self.counts()))


class Unusable(NamedTuple):
    """A column of dates, lists or the like."""

    kind: str
    cells: Any = None
    """The series, if its type is one of dates or times."""


Column: TypeAlias = Floats | Factor
"""Numbers are any real or boolean array, with NaN for missing."""


def missing_in(column: Column) -> Mask:
    """Which rows have no value."""
    return column.codes < 0 if isinstance(column, Factor) else column != column


def factorise(column: Column) -> Factor:
    """Treat a column as categories; numbers become levels in rising order."""
    if isinstance(column, Factor):
        return column
    if column.dtype.kind == "i" and len(column) > 1000:
        low, high = int(column.min()), int(column.max())
        if high - low < len(column) // 16:  # counting is quicker than sorting
            return Factor(
                np.subtract(column, low, dtype=np.intp), tuple(range(low, high + 1))
            ).observed()
    values, codes = np.unique(column, return_inverse=True)
    if len(values) and values[-1] != values[-1]:
        codes[codes == len(values) - 1] = -1
        values = values[:-1]
    if values.dtype == np.float32:  # its 0.1 is the label 0.1, and not 0.10000000149
        values = values.astype(str).astype(np.float64)
    # A gap turns whole numbers into floats, which should not rename their levels.
    if (
        values.dtype.kind == "f"
        and (abs(values) < 2**53).all()
        and (values == values.round()).all()
    ):
        values = values.astype(np.int64)
    return Factor(codes, tuple(values.tolist()))


def concatenated(parts: Sequence[Any]) -> Column:
    """Columns one after the other. Factors must have the same levels."""
    if isinstance(first := parts[0], Factor):
        return first._replace(codes=np.concatenate([part.codes for part in parts]))
    return np.concatenate(parts)


def sorted_factor(codes: Integers, levels: Sequence[Any]) -> Factor:
    """A factor from levels in any order."""
    try:
        order = sorted(range(len(levels)), key=levels.__getitem__)
    except TypeError:
        order = sorted(range(len(levels)), key=lambda index: str(levels[index]))
    return Factor(codes, tuple(levels)).reordered(order)


def row_place(row: int) -> str:
    """Where a user finds a row of an array or a frame."""
    return f"row {row} (counting from 0)"
