"""The terms of a flexible model, whose coefficients are tables of values.

Each has a column for a gap, and one for any level that it does not know, so every row has a score.
"""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from logitkit.arrays import Floats, Integers, as_vector
from logitkit.data.columns import MISSING_LEVEL, OTHER, Column, Factor, factorise
from logitkit.data.dates import date_text
from logitkit.data.faults import Faults
from logitkit.data.labels import find_levels
from logitkit.formula.assembly import Interpolated
from logitkit.formula.codings import Coding, Label
from logitkit.formula.edges import are_rising, bin_numbers, exact_text, range_names


def _speller(dates: bool) -> Callable[[float], str]:
    return date_text if dates else exact_text


class Curve(Coding, frozen=True, tag="curve"):
    """Straight between its knots, and level beyond them. A coefficient is its value at a knot."""

    knots: Annotated[tuple[float, ...], Meta(min_length=1)]
    dates: bool

    @property
    def fields(self) -> tuple[str, ...]:
        return (*map(_speller(self.dates), self.knots), MISSING_LEVEL)

    def describes(self, value: Any) -> bool:
        return isinstance(value, np.ndarray) and are_rising(self.knots)

    def conformed(self, value: Any, name: str, faults: Faults, unseen: str | None) -> Any:
        return self.located(value)

    def located(self, x: Floats) -> Interpolated:
        """The knots around each number. A gap is all in the column after the last knot."""
        knots, x = np.array(self.knots), as_vector(x)
        codes = bin_numbers(x, self.knots[1:]).astype(np.int32, copy=False)
        shares = x.clip(knots[0], knots[-1])
        shares -= knots.take(codes)
        shares /= np.append(np.diff(knots), 1.0).take(codes)
        if (gaps := np.isnan(x)).any():
            codes[gaps], shares[gaps] = len(knots) - 1, 1.0
        return Interpolated(codes, shares)


class Bins(Coding, frozen=True, tag="bins"):
    """Ranges of a number. Each holds its lower edge."""

    edges: tuple[float, ...]
    dates: bool

    @property
    def fields(self) -> tuple[str, ...]:
        return (*range_names(self.edges, _speller(self.dates)), MISSING_LEVEL)

    def describes(self, value: Any) -> bool:
        return isinstance(value, np.ndarray) and are_rising(self.edges)

    def conformed(self, value: Any, name: str, faults: Faults, unseen: str | None) -> Factor:
        return Factor(self.cells(value), self.fields)

    def cells(self, x: Any) -> Integers:
        """Each row's column."""
        cells = bin_numbers(as_vector(x), self.edges)
        cells[np.isnan(x)] = len(self.edges) + 1
        return cells


class Pooled(Coding, frozen=True, tag="pooled"):
    """Levels whose effects are shrunk towards their average."""

    members: tuple[Label, ...]
    names: tuple[str, ...] = ()
    """How they are shown, if they are numbers that stand for days."""

    @property
    def fields(self) -> tuple[str, ...]:
        return (*(self.names or map(str, self.members)), OTHER, MISSING_LEVEL)

    @property
    def labels(self) -> tuple[Any, ...]:
        return self.members

    def describes(self, value: Any) -> bool:
        whole = len({*self.members}) == len(self.members) == len(self.names or self.members)
        return whole and isinstance(value, Factor | np.ndarray)

    def conformed(self, value: Any, name: str, faults: Faults, unseen: str | None) -> Factor:
        return Factor(self.cells(value), self.fields)

    def cells(self, column: Column) -> Integers:
        """Each row's column."""
        factor, count = factorise(column), len(self.members)
        places = np.array([*find_levels(factor.levels, self.members), count + 1], np.int32)
        return np.where(places < 0, count, places)[factor.codes]


AnyTable = Curve | Bins | Pooled
