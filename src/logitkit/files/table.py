"""A file's cells as a table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from logitkit.arrays import Integers, Mask
from logitkit.data.arrow import Categories
from logitkit.data.cells import Text
from logitkit.data.formats import CellStyle
from logitkit.data.frames import read_series
from logitkit.data.table import Cells, Table, Use
from logitkit.files.header import rows_of


@dataclass(frozen=True)
class FileColumn:
    """A column as its file's parser leaves it."""

    values: pl.Series
    spelled: Callable[[], pl.Series] | None = None
    """Gives the text that `values` were parsed from, if they are numbers from delimited text."""
    typed: Mask | None = None
    """The cells of text that were numbers in a workbook or in JSON."""
    categories: Callable[[], Categories | None] = field(default=lambda: None)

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

    def _has_points(self, place: int) -> bool:
        return self.style.delimited and self.columns[place].values.dtype == pl.Float64

    def _is_boolean(self, place: int) -> bool:
        return self.columns[place].values.dtype == pl.Boolean

    def _cells(self, place: int, use: Use) -> Cells:
        name, column = self.names[place], self.columns[place]
        values, typed = column.values, column.typed
        if (categories := column.categories()) is not None:
            return categories.factor(values)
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
