"""A file's cells as a table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from logitkit.arrays import Floats, Integers
from logitkit.errors import DataError, listing
from logitkit.files.header import rows_of
from logitkit.tables.cells import factor_of, numbers_in, read_numbers, tidy_labels
from logitkit.tables.columns import Column, Factor, Table, Unusable
from logitkit.tables.frames import read_series, were_numbers


class FileTable(Table):
    """`lines` numbers the rows as the user sees them. In a `typed` file, text is text by choice."""

    def __init__(
        self,
        cells: pl.DataFrame,
        names: Sequence[str],
        lines: Integers,
        decimal: str | None,
        typed: bool = False,
    ) -> None:
        super().__init__(names, len(cells))
        self.cells, self.typed, self.lines = cells, typed, lines
        self.file, self.decimal = "the file", decimal
        self._folded: dict[str, list[str]] = {}
        for name in names:
            self._folded.setdefault(_fold(name), []).append(name)

    def place(self, row: int) -> str:
        return f"row {self.lines[row]} of {self.file}"

    def resolve(self, name: str) -> str:
        alike = [] if name in self._places else self._folded.get(_fold(name), [])
        return super().resolve(alike[0] if len(set(alike)) == 1 else name)

    def without_empty_rows(self) -> "FileTable":
        """Those that `batches` keeps for scoring."""
        if self.typed or not len(empty := rows_of(self.cells, [""] * self.cells.width)):
            return self
        kept = np.delete(np.arange(self.n_rows), empty)
        return FileTable(self.cells[kept], self.names, self.lines[kept], self.decimal)

    def series(self, name: str) -> pl.Series:
        """The cells of a column."""
        return self.cells.to_series(self._places[self.resolve(name)]).alias(name)

    def _read(self, place: int, as_labels: bool) -> Column | Unusable:
        name = self.names[place]
        cells = self.cells.to_series(place).alias(name)
        if cells.dtype != pl.String:
            return read_series(cells)[0]
        factor = factor_of(cells) if self.typed else None
        if factor is None or were_numbers(factor.levels):
            try:
                numbers = numbers_in(cells, self.decimal, self.place)
            except DataError:
                if not as_labels:
                    raise
                numbers = None
            if numbers is not None and not (as_labels and isinstance(numbers, Unusable)):
                return numbers
        factor, merged = tidy_labels(factor or factor_of(cells))
        if merged:
            self.notes[name] = f"In {name!r}, other spellings were read as {listing(merged)}."
        return factor

    def numbers_or_strays(self, name: str) -> tuple[Floats, Factor | None]:
        if (cells := self.series(name)).dtype != pl.String:
            return super().numbers_or_strays(name)
        return read_numbers(cells, self.decimal, self.place)

    def labels(self, name: str, known: Sequence[Any]) -> Column:
        cells = self.series(name)
        if cells.dtype != pl.String or (known and not any(isinstance(k, str) for k in known)):
            column = super().labels(name, known)
            if cells.dtype != pl.String or not isinstance(column, Factor):
                return column
        return tidy_labels(factor_of(cells), known)[0]


def _fold(name: str) -> str:
    return " ".join(name.split()).casefold()
