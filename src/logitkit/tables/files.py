"""CSV files and workbooks, as people save them, to a table."""

import csv
import io
from collections import Counter
from datetime import date, time, timedelta
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from logitkit.arrays import Integers
from logitkit.errors import DataError, OptionError, listing, require_choice, suggestion
from logitkit.tables.cells import decimal_mark_in, factor_of, numbers_in, tidy_labels
from logitkit.tables.columns import Column, Table, Unusable

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_SEPARATORS = ",;\t|"
_HEAD = 200  # rows that settle the separator, the header and the decimal mark


class FileTable(Table):
    """Text cells under a header."""

    def __init__(self, cells: pl.DataFrame, lines: Integers, decimal: str | None) -> None:
        super().__init__([" ".join((name or "").split()) for name in cells.row(0)], len(cells) - 1)
        self._cells, self._lines, self._decimal = cells[1:], lines[1:], decimal

    def place(self, row: int) -> str:
        return f"row {self._lines[row]} of the file"

    def resolve(self, name: str) -> str:
        folded = " ".join(name.split()).casefold()
        if name not in self._places:
            alike = [own for own in self.names if own.casefold() == folded]
            name = alike[0] if len(alike) == 1 else name
        return super().resolve(name)

    def _read(self, place: int, as_labels: bool) -> Column | Unusable:
        name = self.names[place]
        cells = self._cells.to_series(place).alias(name)
        try:
            numbers = numbers_in(cells, self._decimal, self.place)
        except DataError:
            if not as_labels:
                raise
            numbers = None
        if numbers is not None and not (as_labels and isinstance(numbers, Unusable)):
            return numbers
        factor, merged = tidy_labels(factor_of(cells))
        if merged:
            self.notes[name] = f"In {name!r}, other spellings were read as {listing(merged)}."
        return factor


def read_file(
    path: Path, sheet: str | None = None, encoding: str | None = None, decimal: str | None = None
) -> Table:
    """Read a workbook, or any other file as delimited text."""
    require_choice("decimal", decimal, (None, ".", ","))
    workbook = path.suffix.lower() in _WORKBOOKS
    if sheet is not None and not workbook:
        raise OptionError(f"Only workbooks have sheets, and {path.name} is not one.")
    try:
        content = path.read_bytes()
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from None
    if workbook:
        cells, first, separator = _sheet_cells(content, path.name, sheet), 0, ","
    else:
        cells, first, separator = _text_cells(_decode(content, path.name, encoding), path.name)
    cells, lines = _trim(cells, path.name)
    if decimal is None:
        head = pl.concat(column.alias("") for column in cells[1:_HEAD])
        # A workbook's own numbers are written here with a point, whatever its locale.
        proven = None if workbook else decimal_mark_in(head)
        decimal = proven or ("." if separator == "," else None)
    return FileTable(cells, lines + first, decimal)


def _decode(content: bytes, name: str, encoding: str | None) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding or "utf-8-sig").read()
    except LookupError:
        raise OptionError(f"There is no encoding {encoding!r}.") from None
    except UnicodeError:
        raise DataError(
            f"{name} is not {encoding or 'UTF-8'} text. Save it as CSV UTF-8 or xlsx, or name its "
            "encoding, as in --encoding cp1252 or --encoding utf-16."
        ) from None


def _text_cells(text: str, name: str) -> tuple[pl.DataFrame, int, str]:
    """The cells from the first full row on, how many rows came before, and the separator."""
    head = text[: 1 << 22].split("\n", _HEAD)[:_HEAD]
    if not text.strip():
        raise DataError(f"{name} is empty.")
    try:
        separator, width, skipped, lines = max(
            (_layout(head, separator) for separator in _SEPARATORS), key=lambda layout: layout[0]
        )[1:]
        # polars takes the width from the first line, so an empty row of full width goes first.
        body = f'""{separator * (width - 1)}\n'.encode() + text.split("\n", lines)[-1].encode()
        schema = {str(place): pl.String for place in range(width)}
        cells = pl.read_csv(body, has_header=False, separator=separator, schema=schema)
    except (csv.Error, pl.exceptions.PolarsError):
        raise DataError(f"Cannot read {name}: {_fault_in(text, head)}.") from None
    return cells[1:], skipped, separator


def _layout(head: list[str], separator: str) -> tuple[tuple[float, int], str, int, int, int]:
    """How well a separator fits; then the table's width, and the rows and lines above it."""
    reader = csv.reader(head, delimiter=separator)
    rows = [(len(row), reader.line_num, any(map(str.strip, row))) for row in reader]
    widths = Counter(width for width, _, filled in rows if filled)
    width, uses = max(widths.items(), key=lambda item: (item[1], item[0]), default=(1, 0))
    # Rows may leave off trailing empty cells, so the header can be wider than most of them.
    # It is one short if they end in a separator, or if R has put row names before them.
    least = width - 1 if width > 3 else width
    first = next((i for i, row in enumerate(rows) if row[2] and row[0] >= least), 0)
    above = rows[first - 1][1] if first else 0
    # A header that splits like its rows outranks the decimal commas that only the rows have.
    score = (width > 1) * (uses / max(widths.total(), 1)), separator != ","
    return score, separator, max(rows[first][0], width), first, above


def _fault_in(text: str, head: list[str]) -> str:
    """Find the row that the fast reader refused."""
    try:
        _, separator, width, skipped, _ = max(_layout(head, each) for each in _SEPARATORS)
        rows = csv.reader(io.StringIO(text), delimiter=separator, strict=True)
        for number, row in enumerate(islice(rows, skipped, None), skipped + 1):
            if len(row) > width:
                return f"row {number} has {len(row)} cells, but the header has {width}"
    except csv.Error as error:
        return f"its quotes do not pair up ({error})"
    return "its quotes do not pair up, or it is not a table of text"


def _sheet_cells(content: bytes, name: str, sheet: str | None) -> pl.DataFrame:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names, read = book.sheet_names, partial(book.get_sheet_by_name, load_merged_cells=False)
        if sheet is None:
            names = [each for each in names if read(each).height] or names[:1]
            if len(names) > 1:
                raise DataError(
                    f"{name} has data on sheets {listing(names)}. Pick one with --sheet."
                )
        elif not (names := [each for each in names if each.casefold() == sheet.casefold()]):
            raise DataError(f"{name} has no sheet {sheet!r}. {suggestion(sheet, book.sheet_names)}")
        rows = read(names[0]).to_python(skip_empty_area=False)
    except CalamineError as error:
        raise DataError(f"Cannot read {name} as a workbook: {error}.") from None
    return pl.DataFrame(
        pl.Series(str(place), map(_cell_text, column), pl.String)
        for place, column in enumerate(zip(*rows, strict=True))
    )


def _cell_text(value: object) -> str | None:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, date | time | timedelta | int):
        return str(value)
    return str(value) or None


def _trim(cells: pl.DataFrame, name: str) -> tuple[pl.DataFrame, Integers]:
    """Drop empty rows and columns, and any title. Also returns each row's number, from 1."""
    if not cells.width:
        raise DataError(f"{name} is empty.")
    filled = cells.select(pl.all().str.strip_chars_start().str.len_bytes().fill_null(0) > 0)
    cells = cells[[column.name for column in filled if column.any()]]
    widths = filled.select(pl.sum_horizontal(pl.all())).to_series().to_numpy()
    rows = np.flatnonzero(widths)
    if len(rows) < 2:
        raise DataError(f"{name} has no rows of data under a header.")
    # A header names nearly every column. A title fills a cell or two.
    usual = np.median(widths[rows[:_HEAD]])
    rows = rows[int((widths[rows] >= max(min(usual, 2), 0.6 * usual)).argmax()) :]
    cells = cells if len(rows) == len(cells) else cells[rows]
    header = pl.Series(cells.row(0), dtype=pl.String)
    if header.str.contains(r"^\s*-?\d+([.,]\d+)?\s*$").sum() > max(0.5 * len(header), 1) and (
        header.str.contains(r"^\s*-?\d+[.,]\d+\s*$").any() or header.is_duplicated().any()
    ):
        raise DataError(f"{name} starts with numbers, not column names. Add a header row.")
    if not (header[-1] or "").strip() and (header[0] or "").strip():
        raise DataError(
            f"The header of {name} has fewer names than its rows have cells. Name every column."
        )
    # Row numbers written by pandas or R have no name.
    named = [
        column.scatter(0, f"Unnamed {place + 1}") if not (column[0] or "").strip() else column
        for place, column in enumerate(cells.clone())
    ]
    return pl.DataFrame(named), rows + 1
