"""Finding the header among a table's first rows, and tidying the rows beneath it."""

import re
from collections.abc import Sequence
from statistics import median

import numpy as np
import polars as pl

from logitkit.arrays import Integers, Mask
from logitkit.errors import DataError, OptionError
from logitkit.files.options import Reading

HEAD = 200  # rows that settle the separator, the header and the decimal mark

_NUMBER = re.compile(r"-?\d+([.,]\d+)?")
_WORDS_IN_A_NAME = 6

Rows = Sequence[Sequence[str]]


class Header:
    """The names of a grid's columns. `end` is the first row of data."""

    def __init__(self, rows: Rows, width: int, file: str, reading: Reading) -> None:
        self._file = file
        self._kept: list[int] | None = None
        filled = [sum(map(bool, map(str.strip, row))) for row in rows]
        if not any(filled):
            raise DataError(f"{file} is empty.")
        # A header names nearly every column. A title fills a cell or two.
        usual = median(filter(None, filled))
        least = max(min(usual, 2), 0.6 * usual) if reading.header else 1
        first = next(place for place, count in enumerate(filled) if count >= least)
        self.end, self._given = first + reading.header, reading.names
        self._cells = [*rows[first], *[""] * width][:width] if reading.header else None
        if self._cells is not None and _looks_like_data(self._cells, rows[self.end :]):
            raise DataError(
                f"The first row of {file} looks like data, not column names. Add a header row, or "
                "use --no-header."
            )

    def rows(self, cells: pl.DataFrame) -> tuple[Mask, Mask]:
        """Which rows are empty, and which repeat the header, as in files that were joined."""
        empty, repeated = np.zeros((2, len(cells)), bool)
        empty[rows_of(cells, [""] * cells.width)] = True
        if self._cells and cells.width > 1:
            repeated[rows_of(cells, self._cells)] = True
        return empty, repeated

    def named(self, cells: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
        """Leave out the columns that are empty from the header down, and name the others."""
        names = [" ".join(cell.split()) for cell in self._cells or [""] * cells.width]
        kept = [place for place, own in enumerate(cells) if names[place] or not _blank(own).all()]
        if self._cells is None:
            return cells[:, : len(names := self._numbered(cells))], names
        if self._kept is None:
            self._kept = kept
        if not set(kept) <= set(self._kept) or (names[kept[0]] and not names[kept[-1]]):
            raise DataError(
                f"The header of {self._file} has fewer names than its rows have cells. Name every "
                "column."
            )
        # Row numbers written by pandas or R have no name.
        shown = [names[place] or f"Unnamed {i + 1}" for i, place in enumerate(self._kept)]
        return cells[:, self._kept], shown

    def _numbered(self, cells: pl.DataFrame) -> list[str]:
        if not self._given:
            return [f"column{place + 1}" for place in range(cells.width)]
        extra = cells[:, len(self._given) :]
        if len(self._given) > cells.width or not all(_blank(own).all() for own in extra):
            raise OptionError(
                f"{self._file} has {cells.width} columns, but names lists {len(self._given)}."
            )
        return list(self._given)


def _blank(cells: pl.Series) -> pl.Series:
    if cells.dtype != pl.String:
        return cells.is_null()
    return cells.str.strip_chars_start().str.len_bytes().fill_null(0) == 0


def rows_of(cells: pl.DataFrame, wanted: Sequence[str]) -> Integers:
    """The rows that hold just these cells. The first column rules out nearly all."""
    rows = None
    for column, cell in zip(cells, wanted, strict=True):
        own = column if rows is None else column.gather(rows)
        if cell.strip() and own.dtype != pl.String:
            return np.empty(0, np.intp)
        found = (own == cell if cell.strip() else _blank(own)).arg_true().to_numpy()
        rows = found if rows is None else rows[found]
        if not len(rows):
            break
    return np.asarray(rows)


def _looks_like_data(first: Sequence[str], others: Rows) -> bool:
    cells = [cell.strip() for cell in first]
    numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
    # Columns may be named 0, 1, 2 or by years, but not by fractions, nor twice alike.
    if len(numbers) > max(0.5 * len(cells), 1):
        return not all(map(str.isdigit, numbers)) or len(set(numbers)) < len(numbers)
    others = [row for row in others if list(row) != list(first)]
    recurs = [
        bool(cell) and any(place < len(row) and row[place].strip() == cell for row in others)
        for place, cell in enumerate(cells[:HEAD])
    ]
    return any(recurs) and all(
        again or not cell or _NUMBER.fullmatch(cell) or len(cell.split()) > _WORDS_IN_A_NAME
        for again, cell in zip(recurs, cells, strict=False)
    )
