"""Typed columns, and the table that holds them."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias
from unicodedata import normalize

import numpy as np

from logitkit.arrays import Floats, Integers, Mask
from logitkit.errors import DataError, suggestion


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
        if len(order) == len(self.levels) and (np.diff(order) > 0).all():
            return self
        places = np.full(len(self.levels), -1)
        places[np.asarray(order, dtype=np.intp)] = np.arange(len(order))
        return self.recoded(places, (self.levels[index] for index in order))

    def observed(self) -> "Factor":
        """Without the levels that no row has."""
        return self.reordered(np.flatnonzero(self.counts()))


class Unusable(NamedTuple):
    """A column of dates, lists or the like."""

    kind: str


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
    # A gap turns whole numbers into floats, which should not rename their levels.
    if (
        values.dtype.kind == "f"
        and (abs(values) < 2**53).all()
        and (values == values.round()).all()
    ):
        values = values.astype(np.int64)
    return Factor(codes, tuple(values.tolist()))


def sorted_factor(codes: Integers, levels: Sequence[Any]) -> Factor:
    """A factor from levels in any order."""
    try:
        order = sorted(range(len(levels)), key=levels.__getitem__)
    except TypeError:
        order = sorted(range(len(levels)), key=lambda index: str(levels[index]))
    return Factor(codes, tuple(levels)).reordered(order)


def _spelling(value: object) -> object:
    """What is left of a level when its type, case and padding are set aside."""
    text = " ".join(normalize("NFKC", str(value)).split()).casefold().removesuffix(".")
    try:
        return int(text)
    except ValueError:
        try:
            return float(text)
        except ValueError:
            return text


def find_levels(values: Iterable[Any], levels: Sequence[Any]) -> list[int]:
    """Each value's place among the levels, or -1. "2", 2 and 2.0 match, as do "Yes" and "yes"."""
    exact = {level: place for place, level in enumerate(levels)}
    values = list(values)
    places = [exact.get(value, -1) for value in values]
    if -1 not in places:
        return places
    spellings = [_spelling(level) for level in levels]
    uses = Counter(spellings)
    loose = {spelling: place for place, spelling in enumerate(spellings) if uses[spelling] == 1}
    return [
        place if place >= 0 else loose.get(_spelling(value), -1)
        for place, value in zip(places, values, strict=True)
    ]


def find_level(value: object, levels: Sequence[Any], owner: str) -> int:
    """The place of a level that the user has named."""
    (place,) = find_levels([value], levels)
    if place < 0:
        raise DataError(f"{owner} has no level {value!r}. {suggestion(value, levels)}")
    return place


def row_place(row: int) -> str:
    """Where a user finds a row of an array or a frame."""
    return f"row {row} (counting from 0)"


class Table(ABC):
    """Named columns, each typed when it is first used, so that an unused one can do no harm."""

    def __init__(self, names: Sequence[str], n_rows: int) -> None:
        self.names, self.n_rows = list(names), n_rows
        self.notes: dict[str, str] = {}
        """What reading changed in a column."""
        self._places = {name: place for place, name in enumerate(names)}
        self._repeated = {name for name, uses in Counter(names).items() if uses > 1}
        self._read_so_far: dict[tuple[str, bool], Column | Unusable] = {}

    @abstractmethod
    def _read(self, place: int, as_labels: bool) -> Column | Unusable:
        """With `as_labels`, text is not searched for numbers or dates."""

    def place(self, row: int) -> str:
        """Where a user finds a row."""
        return row_place(row)

    def index(self, rows: Integers | None) -> Any:
        """What results for some rows, or for all, are indexed with."""
        return range(self.n_rows) if rows is None else rows

    def resolve(self, name: str) -> str:
        """The table's own spelling of a column name."""
        if name in self._repeated:
            raise DataError(f"Two columns are named {name!r}. Rename one of them.")
        if name not in self._places:
            raise DataError(f"There is no column {name!r}. {suggestion(name, self.names)}")
        return name

    def has(self, name: str) -> bool:
        """Whether `resolve` would find it."""
        try:
            return bool(self.resolve(name))
        except DataError:
            return False

    def peek(self, name: str, as_labels: bool = False) -> Column | Unusable:
        """A column, even one that cannot be modelled."""
        key = self.resolve(name), as_labels
        if key not in self._read_so_far:
            self._read_so_far[key] = self._read(self._places[key[0]], as_labels)
        return self._read_so_far[key]

    def column(self, name: str, as_labels: bool = False) -> Column:
        """A column of numbers or categories."""
        column = self.peek(name, as_labels)
        if isinstance(column, Unusable):
            raise DataError(
                f"Column {name!r} holds {column.kind}. Turn it into numbers or categories first."
            )
        return column

    def labels(self, name: str, known: Sequence[Any]) -> Column:
        """A column of new rows that training took as categories, which had these levels."""
        return self.column(name, as_labels=True)

    def numbers_or_strays(self, name: str) -> tuple[Floats, Factor | None]:
        """A column as numbers; and if some cells are not numbers, those, in their rows."""
        column = self.column(name, as_labels=True)
        if not isinstance(column, Factor):
            return column, None
        import polars as pl

        from logitkit.tables.cells import read_numbers

        cells = pl.Series(name, [*map(str, column.levels), None], pl.String)
        return read_numbers(cells.gather(column.codes), ".", self.place)

    def numbers(self, name: str) -> Floats:
        """A column that has to be numeric."""
        numbers, strays = self.numbers_or_strays(name)
        if strays is not None:
            row = int((strays.codes >= 0).argmax())
            raise DataError(
                f"Column {name!r} must hold numbers, but has {strays.levels[strays.codes[row]]!r} "
                f"at {self.place(row)}."
            )
        return numbers
