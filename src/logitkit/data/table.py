"""The table: named columns, whatever they came from, and the one way from cells to values."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any, Literal, Self, TypeVar, cast

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.data.cells import ColumnReader, Text, renamed, without
from logitkit.data.columns import Column, Factor, Unusable, factorise, row_place
from logitkit.data.dates import YEAR_LAST, days_of_series, days_of_text, spell_dates
from logitkit.data.formats import MISSING, MISSING_NUMBER, CellStyle, ColumnFormat, DateKind
from logitkit.data.labels import find_loosely, number_of
from logitkit.errors import DataError, suggestion
from logitkit.notes import Note, SpellingsMerged
from logitkit.notes.flexible import NotDates

T = TypeVar("T")
Cells = Column | Text | Unusable
Use = Literal["any", "labels", "spelling"]
"""What a column is wanted for. Labels keep every digit, and both of the last two their spelling."""


class Table(ABC):
    """Named columns, each typed when it is first used, so that an unused one can do no harm.

    Training rows decide how each column is read, which `format_of` then gives. New rows are read
    by those formats, through `as_trained`.
    """

    def __init__(self, names: Sequence[str], n_rows: int, style: CellStyle) -> None:
        self.names, self.n_rows, self.style = list(names), n_rows, style
        self.layout_notes: list[Note] = []
        """What was skipped or filled in to find the table."""
        self.variable_labels: Mapping[str, str] = {}
        """What an SPSS, Stata or SAS file says that each column holds."""
        self._places = {name: place for place, name in enumerate(names)}
        self._repeated = {name for name, uses in Counter(names).items() if uses > 1}
        self._columns: dict[tuple[str, Use], Column | Unusable] = {}
        self._readers: dict[str, ColumnReader] = {}
        self._trained: Mapping[str, ColumnFormat] | None = None

    @abstractmethod
    def _cells(self, place: int, use: Use) -> Cells:
        """A column with the type that its source gives it."""

    def _has_points(self, place: int) -> bool:
        """Whether `_cells` has already taken the points in a column's text as decimal marks."""
        return False

    def _is_boolean(self, place: int) -> bool:
        """Whether a column's type is boolean, which a gap hides from its numbers."""
        return False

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
            advice = suggestion(name, self.names)
            pieces = {piece for other in self.names for piece in re.split("[,;|]", other)}
            if pieces.issuperset(re.split("[,;|]", name)):
                advice += " If a file was split at the wrong mark, give one, as in separator=','."
            raise DataError(f"There is no column {name!r}. {advice}")
        return name

    def has(self, name: str) -> bool:
        """Whether `resolve` would find it."""
        try:
            return self.resolve(name) is not None
        except DataError:
            return False

    def as_trained(self, formats: Mapping[str, ColumnFormat]) -> Self:
        """The same table, read as a model's training rows were."""
        table = copy(self)
        table._trained = formats
        return table

    def peek(self, name: str, as_labels: bool = False) -> Column | Unusable:
        """A column, even one that cannot be modelled."""
        kind = None if self._trained is None else self._known(name).kind
        if self._trained is not None and (as_labels or kind is not None):
            return self.labels(name, ()) if as_labels or kind == "labels" else self.numbers(name)
        key: tuple[str, Use] = self.resolve(name), "labels" if as_labels else "any"
        if key not in self._columns:
            self._columns[key] = self._learn(*key)
        return self._columns[key]

    def column(self, name: str, as_labels: bool = False) -> Column:
        """A column of numbers or categories."""
        return _usable(name, self.peek(name, as_labels))

    def _na_values(self, name: str) -> tuple[str, ...] | None:
        given = self.style.na_values
        if not isinstance(given, Mapping):
            return given
        return {self.resolve(key): gaps for key, gaps in given.items()}.get(self.resolve(name))

    def _reader(self, name: str) -> ColumnReader:
        reader = ColumnReader(self.style, self._na_values(name))
        self._readers[self.resolve(name)] = reader
        return reader

    def _learn(self, name: str, use: Use) -> Column | Unusable:
        reader, cells = self._reader(name), self._cells(self._places[name], use)
        if isinstance(cells, Text):
            cells = reader.codes(cells) if use == "labels" else reader.infer(cells, self.place)
        elif isinstance(cells, Factor):
            gaps = {"", *(reader.format.na_values or ())}
            cells = reader.merged(name, without(cells, gaps))
        elif use == "any" and self._has_points(self._places[name]):
            reader.format = reader.format._replace(decimal=".")
        return _without_codes(cells, reader.format) if isinstance(cells, np.ndarray) else cells

    def format_of(self, name: str, column: Column) -> ColumnFormat:
        """How the training rows' column was read. `column` is what became of it."""
        reader = self._readers.get(self.resolve(name)) or self._reader(name)
        found = reader.format._replace(label=self.variable_labels.get(self.resolve(name)))
        if isinstance(column, Factor):
            return found._replace(kind="labels")
        boolean = column.dtype == bool or self._is_boolean(self._places[self.resolve(name)])
        kind = found.kind or ("booleans" if boolean else "numbers")
        return found._replace(kind=kind, size=_size(column))

    def notes_on(self, name: str, spellings: bool = True) -> list[Note]:
        """What reading changed in a column, or assumed of it."""
        if (reader := self._readers.get(self.resolve(name))) is None:
            return []
        return [*reader.notes, *spelling_notes(name, reader.format.spellings if spellings else {})]

    def _known(self, name: str) -> ColumnFormat:
        known, given = (self._trained or {}).get(name, ColumnFormat()), self._na_values(name)
        return known if given is None else known._replace(na_values=given)

    def labels(self, name: str, levels: Sequence[Any]) -> Column:
        """A column of new rows that training took as categories, which had these levels."""
        known = self._known(name)
        cells = _usable(name, self._cells(self._places[self.resolve(name)], "labels"))
        if isinstance(cells, np.ndarray):
            return _without_codes(cells, known)
        factor = cells.factor if isinstance(cells, Text) else cells
        spelled_out = self.style.delimited or (known.format_1 and self.style.origin != "frame")
        usual = MISSING if spelled_out else ()
        gaps = {"", *(usual if known.na_values is None else known.na_values)}
        if levels and isinstance(levels[0], int | float):
            gaps.update(str(each).strip() for each in factor.levels if _is_missing_number(each))
        factor = without(factor, gaps, set(levels))
        if not known.format_1:
            return factor
        places = find_loosely(factor.levels, levels)
        pairs = zip(factor.levels, places, strict=True)
        return renamed(factor, [level if at < 0 else levels[at] for level, at in pairs])

    def holds_dates(self, name: str, as_labels_too: bool = False) -> bool:
        """Whether a column is read as dates; or `as_labels_too`, has labels that spell them."""
        try:
            column = self.peek(name)
        except DataError:
            return False
        if isinstance(column, Factor):
            return as_labels_too and spell_dates(column.levels)
        return isinstance(column, Unusable) and column.kind == "dates"

    def dates(self, name: str, strays_are_gaps: bool = False) -> Floats:
        """A column as days since 1970, with NaN for a gap."""
        days, strays = self._dates_and_strays(name)
        if strays is None or not strays_are_gaps:
            return self._unless_faults(days, _not_dates(name, strays))
        self._readers[self.resolve(name)].notes.append(NotDates(name, int(strays.counts().sum())))
        return days

    def _dates_and_strays(self, name: str) -> tuple[Floats, Factor | None]:
        known, cells = self._known(name), self._cells(self._places[self.resolve(name)], "any")
        kind, strays = cast("DateKind", known.kind) if known.holds_dates else None, None
        if isinstance(cells, Unusable):
            if cells.cells is None or (days := days_of_series(cells.cells)) is None:
                raise DataError(f"Column {name!r} holds no calendar dates. Turn it into numbers.")
        else:
            factor = cells.factor if isinstance(cells, Text) else factorise(cells)
            factor = without(factor, {*MISSING, *MISSING_NUMBER, "NaT", *(known.na_values or ())})
            days, kind = days_of_text(name, factor, kind)
            if (stray := np.isnan(days) & (factor.codes >= 0)).any():
                strays = factor._replace(codes=np.where(stray, factor.codes, -1)).observed()
        if self._trained is None:
            reader = self._reader(name)
            reader.format = reader.format._replace(kind=kind or "dates")
        return days, strays

    def numbers_or_faults(self, name: str) -> tuple[Floats, Factor | None]:
        """A column as numbers; and if some cells are not, the reason in each of their rows."""
        known, place = self._known(name), self._places[self.resolve(name)]
        if known.holds_dates:
            days, strays = self._dates_and_strays(name)
            return days, _not_dates(name, strays)
        doubtful = self._trained is not None and self.style.mark_for(known) not in (".", "fraction")
        cells = _usable(name, self._cells(place, "spelling" if doubtful else "any"))
        if isinstance(cells, np.ndarray):
            column = self.column(name) if self._trained is None else _without_codes(cells, known)
            return np.asarray(column), None
        from logitkit.data.numbers import ambiguity, plain_numbers

        text = cells if isinstance(cells, Text) else Text(name, cells)
        settled = self._trained is not None and not doubtful and not known.na_values
        if settled and (plain := plain_numbers(text.series)) is not None:
            return plain, None
        spelled = text.spelled(self.style, known)
        values, faulty = spelled.point, spelled.stray
        if self._trained is not None:
            values, unsettled = spelled.as_trained(self.style, known)
            faulty = faulty | unsettled
        elif not faulty.any():
            values = self._reader(name).numbers(text, spelled, self.place)
        if (faults := text.strays(faulty)) is None:
            return _without_codes(values, known), None
        words = set(faults.take(np.flatnonzero(spelled.stray)).observed().levels)
        reasons = (
            f"Column {name!r} must hold numbers, but has {cell!r}"
            if cell in words
            else f"{ambiguity(name, cell)} (the option decimal settles that)"
            for cell in faults.levels
        )
        return _without_codes(values, known), faults._replace(levels=tuple(reasons))

    def numbers(self, name: str) -> Floats:
        """A column that has to be numeric."""
        return self._unless_faults(*self.numbers_or_faults(name))

    def _unless_faults(self, numbers: Floats, faults: Factor | None) -> Floats:
        if faults is not None:
            row = int((faults.codes >= 0).argmax())
            raise DataError(f"{faults.levels[faults.codes[row]]} at {self.place(row)}.")
        return numbers


def spelling_notes(name: str, spellings: Mapping[str, str]) -> list[Note]:
    """The note on the labels that were merged, if any were."""
    merged = sorted(set(spellings.values()))
    return [SpellingsMerged(name, tuple(merged))] if merged else []


def _not_dates(name: str, strays: Factor | None) -> Factor | None:
    """The reason in each of their rows."""
    if strays is None:
        return None
    reasons = (
        f"Column {name!r} must hold dates, but has {cell!r}"
        + (" (write it as year-month-day)" if YEAR_LAST.match(str(cell)) else "")
        for cell in strays.levels
    )
    return strays._replace(levels=tuple(reasons))


def _usable(name: str, cells: T | Unusable) -> T:
    if isinstance(cells, Unusable):
        raise DataError(
            f"Column {name!r} holds {cells.kind}. Turn it into numbers or categories first."
        )
    return cells


def _is_missing_number(label: object) -> bool:
    return number_of(label) is None and str(label).strip().lower() in MISSING_NUMBER


def _without_codes(values: Floats, known: ColumnFormat) -> Floats:
    """The numbers that the user has named as missing become NaN."""
    if not known.na_values:
        return values
    codes = np.array(known.missing_codes(), np.float32 if values.dtype == np.float32 else None)
    absent = np.isin(values, codes)
    return np.where(absent, np.nan, values) if absent.any() else values


def _size(values: Floats) -> Literal["small", "whole"] | None:
    """It tells whether a later 1.234 is a fraction or a thousand."""
    if not len(values):
        return None
    largest = max(float(np.fmax.reduce(values)), -float(np.fmin.reduce(values)))
    if largest < 100:
        return "small"
    probe = values[:: len(values) // 1000 + 1]
    return "whole" if largest >= 1000 and not (probe > np.floor(probe)).any() else None
