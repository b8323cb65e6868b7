"""Finding the header among a table's first rows, and tidying the rows beneath it."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from statistics import median

import numpy as np
import polars as pl

from logitkit.arrays import Integers, Mask
from logitkit.data.formats import MISSING_NUMBER
from logitkit.errors import DataError, OptionError
from logitkit.files.options import ReadOptions
from logitkit.notes import HeaderJoined, Note, RowSkipped

HEAD = 200  # rows that settle the separator and the header

_NUMBER = re.compile(r"-?\d+([.,]\d+)?")
AMOUNT = re.compile(r"[-+(]?[$€£¥]? ?-?[\d.,' ]*\d([eE][-+]?\d+)? ?[$€£¥%]?[-)]?")
_WORDS_IN_A_NAME = 6
_MOST_CAPTIONS = 3  # rows of questions, units or the like under a header
_FEWEST_TO_JUDGE = 8  # rows, to tell what is usual in a column
_MOST_JUDGED = 200  # columns

Rows = Sequence[Sequence[str]]


class Header:
    """The names of a grid's columns. `end` is the first row of data.

    `lines` numbers the rows as the user sees them, and `notes` says which were skipped or joined.
    """

    def __init__(
        self, rows: Rows, lines: Sequence[int], width: int, file: str, reading: ReadOptions
    ) -> None:
        self._file, self._given = file, reading.names
        self._kept: list[int] | None = None
        self._cells: list[str] | None = None
        self.notes: list[Note] = []
        filled = [sum(map(bool, map(str.strip, row))) for row in rows]
        if not any(filled):
            raise DataError(f"{file} is empty.")
        # A header names nearly every column. A title fills a cell or two.
        usual = median(filter(None, filled))
        least = max(min(usual, 2), 0.6 * usual) if reading.header else 1
        first = next(place for place, count in enumerate(filled) if count >= least)
        self.end = first + reading.header
        if reading.header:
            self._cells = _padded(rows[first], width)
            self._names = [" ".join(cell.split()) for cell in self._cells]
            self._join_tiers(rows, lines, first)
            if _looks_like_data(self._cells, rows[self.end :]):
                raise DataError(
                    f"The first row of {file} looks like data, not column names. Add a header row, "
                    "or use --no-header."
                )

    def _join_tiers(self, rows: Rows, lines: Sequence[int], first: int) -> None:
        """A header may have a second row above or below it, and captions under that."""
        width = len(self._names)
        above = _padded(rows[first - 1] if first else [], width)
        if any(map(str.strip, above[1:])):
            if _is_incomplete(self._names):
                self._names = _joined(above, self._names)
                self.notes.append(HeaderJoined(lines[first - 1], lines[first]))
            else:
                self.notes.append(RowSkipped(lines[first - 1], above_header=True))
        data, short = rows[self.end :], _is_incomplete(self._names)
        count = next((n for n in range(_MOST_CAPTIONS, 0, -1) if _are_captions(data, n, short)), 0)
        for place in range(self.end, self.end + count):
            if _is_incomplete(self._names):
                self._names = _joined(self._names, _padded(rows[place], width))
                self.notes.append(HeaderJoined(lines[first], lines[place]))
            else:
                self.notes.append(RowSkipped(lines[place], above_header=False))
        self.end += count

    def rows(self, cells: Sequence[pl.Series]) -> tuple[Mask, Mask]:
        """Which rows are empty, and which repeat the header, as in files that were joined."""
        empty, repeated = np.zeros((2, len(cells[0])), bool)
        empty[rows_of(cells, [""] * len(cells))] = True
        if self._cells and len(cells) > 1:
            repeated[rows_of(cells, self._cells)] = True
        return empty, repeated

    def named(self, cells: Sequence[pl.Series]) -> dict[int, str]:
        """The name at each place, without the columns that are empty from the header down."""
        if self._cells is None:
            return dict(enumerate(self._numbered(cells)))
        names = self._names
        kept = [place for place, each in enumerate(cells) if names[place] or not _blank(each).all()]
        if self._kept is None:
            self._kept = kept
        if not set(kept) <= set(self._kept) or (names[kept[0]] and not names[kept[-1]]):
            raise DataError(
                f"The header of {self._file} has fewer names than its rows have cells. Name every "
                "column."
            )
        # Row numbers written by pandas or R have no name.
        return {place: names[place] or f"Unnamed {i + 1}" for i, place in enumerate(self._kept)}

    def _numbered(self, cells: Sequence[pl.Series]) -> list[str]:
        if not self._given:
            return [f"column{place + 1}" for place in range(len(cells))]
        extra = cells[len(self._given) :]
        if len(self._given) > len(cells) or not all(_blank(each).all() for each in extra):
            raise OptionError(
                f"{self._file} has {len(cells)} columns, but names lists {len(self._given)}."
            )
        return list(self._given)


def _padded(row: Sequence[str], width: int) -> list[str]:
    return [*row, *[""] * width][:width]


def _is_incomplete(names: Sequence[str]) -> bool:
    """Whether some columns lack a name of their own. The first may be one of row numbers."""
    named = [place for place, name in enumerate(names) if name]
    return len({names[place] for place in named}) < len(names) - min(named[0], 1)


def _joined(upper: Sequence[str], lower: Sequence[str]) -> list[str]:
    """A heading reaches over the empty cells to its right, as a merged cell does."""
    tops = [cell.strip() for cell in upper]
    headings = (tops[i] for i in accumulate((i * bool(top) for i, top in enumerate(tops)), max))
    return [
        " ".join(" ".join(dict.fromkeys([heading, name.strip()])).split())
        if top.strip() or name.strip()
        else ""
        for top, heading, name in zip(upper, headings, lower, strict=True)
    ]


def _are_captions(rows: Rows, count: int, short: bool) -> bool:
    """Whether each of the first rows is unlike the rest in every column that could tell.

    `short` captions are expected, as under a header that lacks some names.
    """
    captions, data = rows[:count], rows[count:]
    if len(data) < _FEWEST_TO_JUDGE:
        return False
    for caption in captions:
        n_unlike = 0
        for place, cell in enumerate(map(str.strip, caption[:_MOST_JUDGED])):
            column = (row[place].strip() for row in data if place < len(row))
            verdict = is_unlike(cell, [*filter(None, column)], short) if cell else None
            if verdict is False:
                return False
            n_unlike += bool(verdict)
        if n_unlike < 2 and (not n_unlike or all(map(str.strip, caption))):
            return False
    return True


def is_unlike(cell: str, column: list[str], short: bool) -> bool | None:
    """Whether a cell is a word among numbers, or prose among a few labels. None is undecided."""
    if AMOUNT.fullmatch(cell) or cell in column:
        return False
    uses = Counter(each for each in column if each.lower() not in MISSING_NUMBER)
    if cell.lower() in MISSING_NUMBER or uses.total() < _FEWEST_TO_JUDGE:
        return None
    if sum(n for each, n in uses.items() if AMOUNT.fullmatch(each)) > 0.9 * uses.total():
        return True
    prose = short or cell.endswith(("?", "}")) or len(cell) > 2 * max(map(len, uses))
    return True if prose and len(uses) <= uses.total() / 4 else None


def _blank(cells: pl.Series) -> pl.Series:
    if cells.dtype != pl.String:
        return cells.is_null()
    return cells.str.strip_chars_start().str.len_bytes().fill_null(0) == 0


def rows_of(cells: Sequence[pl.Series], wanted: Sequence[str]) -> Integers:
    """The rows that hold just these cells. The first column rules out nearly all."""
    rows = None
    for column, cell in zip(cells, wanted, strict=True):
        left = column if rows is None else column.gather(rows)
        if cell.strip() and left.dtype != pl.String:
            return np.empty(0, np.intp)
        found = (left == cell if cell.strip() else _blank(left)).arg_true().to_numpy()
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
