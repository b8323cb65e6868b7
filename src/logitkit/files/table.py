"""A file's cells as a table."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from logitkit.arrays import Floats, Integers, Mask
from logitkit.data.arrow import Categories
from logitkit.data.cells import Text
from logitkit.data.columns import Column, Factor
from logitkit.data.formats import CellStyle
from logitkit.data.frames import read_series
from logitkit.data.table import Cells, Table, Use
from logitkit.files.header import rows_of
from logitkit.files.value_labels import LabelledCodes
from logitkit.notes import Note


@dataclass(frozen=True)
class FileColumn:
    """A column as its file's parser leaves it."""

    values: pl.Series
    spelled: Callable[[], pl.Series] | None = None
    """Gives the text that `values` were parsed from, if they are numbers from delimited text."""
    typed: Mask | None = None
    """The cells of text that were numbers in a workbook or in JSON."""
    categories: Callable[[], Categories | None] = field(default=lambda: None)
    value_labels: Mapping[Any, str] | None = None
    label: str | None = None
    """The variable label."""

    def take(self, rows: Integers) -> "FileColumn":
        """Chosen rows."""
        spelled = self.spelled
        return replace(
            self,
            values=self.values.gather(rows),
            spelled=spelled and (lambda: spelled().gather(rows)),
            typed=None if self.typed is None else self.typed[rows],
        )

    def text(self) -> pl.Series:
        """The cells as they are spelled."""
        return self.values.cast(pl.String) if self.spelled is None else self.spelled()


class FileTable(Table):
    """Rows of a file. `lines` numbers them as the user sees them."""

    def __init__(
        self, columns: Sequence[FileColumn], names: Sequence[str], lines: Integers, style: CellStyle
    ) -> None:
        super().__init__(names, len(lines), style)
        self.columns, self.lines, self.file = list(columns), lines, "the file"
        self.variable_labels = {n: c.label for n, c in zip(names, columns, strict=True) if c.label}
        self._folded: dict[str, list[str]] = {}
        for name in names:
            self._folded.setdefault(_fold(name), []).append(name)

    def place(self, row: int) -> str:
        return f"row {self.lines[row]} of {self.file}"

    def resolve(self, name: str) -> str:
        alike = [] if name in self._places else self._folded.get(_fold(name), [])
        return super().resolve(alike[0] if len(set(alike)) == 1 else name)

    def parsed(self, name: str) -> FileColumn:
        """A column before it is read."""
        return self.columns[self._places[self.resolve(name)]]

    def extended(self, constants: Mapping[str, str | None]) -> "FileTable":
        """With columns that have one value, which may spell a number whatever the file's kind."""
        added = []
        for value in constants.values():
            cells = pl.repeat(value, self.n_rows, dtype=pl.String, eager=True)
            whole = cells.cast(pl.Int64, strict=False)
            added.append(FileColumn(whole if str(whole[0]) == value else cells))
        return self._like([*self.columns, *added], [*self.names, *constants], self.lines)

    def without_empty_rows(self) -> "FileTable":
        """Those that `batches` keeps for scoring."""
        cells = [column.values for column in self.columns]
        if not self.style.delimited or not len(empty := rows_of(cells, [""] * len(cells))):
            return self
        kept = np.delete(np.arange(self.n_rows), empty)
        return self._like([each.take(kept) for each in self.columns], self.names, self.lines[kept])

    def _like(self, columns: list[FileColumn], names: list[str], lines: Integers) -> "FileTable":
        table = FileTable(columns, names, lines, self.style)
        table.file, table.layout_notes = self.file, self.layout_notes
        return table

    def _labelled(self, name: str) -> LabelledCodes | None:
        if not (column := self.parsed(name)).value_labels:
            return None
        return LabelledCodes(column.values, column.value_labels, self._known(name).missing_codes())

    def _as_codes(self) -> "FileTable":
        """The same table without its value labels."""
        table = copy(self)
        table.columns = [replace(each, value_labels=None) for each in self.columns]
        table._columns = {}
        return table

    def numbers_or_faults(self, name: str) -> tuple[Floats, Factor | None]:
        """Where numbers are needed, a labelled column gives its codes."""
        if self.parsed(name).value_labels:
            return self._as_codes().numbers_or_faults(name)
        return super().numbers_or_faults(name)

    def labels(self, name: str, levels: Sequence[Any]) -> Column:
        """So it does for a model that was trained on the codes."""
        if self.parsed(name).value_labels and levels and not isinstance(levels[0], str):
            return self._as_codes().labels(name, levels)
        return super().labels(name, levels)

    def notes_on(self, name: str, spellings: bool = True) -> list[Note]:
        as_numbers = (self.resolve(name), "labels") not in self._columns
        codes = self._labelled(name) if as_numbers else None
        return [*super().notes_on(name, spellings), *(codes.notes(name) if codes else ())]

    def _has_points(self, place: int) -> bool:
        return self.style.delimited and self.columns[place].values.dtype == pl.Float64

    def _is_boolean(self, place: int) -> bool:
        return self.columns[place].values.dtype == pl.Boolean

    def _cells(self, place: int, use: Use) -> Cells:
        name, column = self.names[place], self.columns[place]
        values, typed = column.values, column.typed
        if (categories := column.categories()) is not None:
            return categories.factor(values)
        codes = self._labelled(name) if column.value_labels else None
        if codes is not None and (use == "labels" or codes.are_categories):
            return codes.factor()
        lossy = self._has_points(place) or (use == "labels" and values.has_nulls())
        if column.spelled is not None and use != "any" and lossy:
            values = column.spelled()
        if typed is not None and np.count_nonzero(typed) + values.null_count() == len(values):
            whole = values.cast(pl.Int64, strict=False)
            exact = whole.null_count() == values.null_count()
            values = whole if exact else values.cast(pl.Float64)
        if values.dtype == pl.String:
            return Text(name, values, typed)
        return read_series(values, name, use == "labels")


def _fold(name: str) -> str:
    return " ".join(name.split()).casefold()
