"""The cells of a workbook's sheet."""

import io
import re
import zipfile
from typing import Any, NamedTuple

from python_calamine import CalamineError, CalamineWorkbook, MergedCellsNotSupported

from logitkit.errors import DataError, listing, suggestion
from logitkit.notes import MergedCells, Note, SheetChosen

_SHEET = re.compile(r"xl/worksheets/[^/]+\.xml")
_CELL = re.compile(rb'(<(?:\w+:)?c\s[^>]*?\br=")([A-Z]+)(\d+)"')
_MERGED = re.compile(rb'(<(?:\w+:)?mergeCell\s[^>]*?\bref=")([A-Z]+)(\d+):([A-Z]+)(\d+)"')
_FAR_COLUMN = re.compile(rb' r="[A-Z]{3}\d')
_REMARK_LINES = 20
_SPARE_ROWS = 10_000  # empty ones that are not worth closing up


class Sheet(NamedTuple):
    """A sheet's rows that are not empty. A formula gives its value."""

    rows: list[list[Any]]
    lines: list[int]
    """Each row's number in the sheet."""
    notes: list[Note]

    @property
    def is_remark(self) -> bool:
        """Whether it has only a few lines of prose, as a sheet named "Read me" does."""
        cells = [[*filter(_is_filled, row)] for row in self.rows[: _REMARK_LINES + 1]]
        lone = len(cells) <= _REMARK_LINES and all(len(row) == 1 for row in cells)
        return lone and any(len(str(cell).split()) >= 3 for (cell,) in cells)


def read_sheet(content: bytes, file: str, sheet: str | None) -> Sheet:
    """The sheet of that name, or else the only one that has a table."""
    try:
        content, lines = _closed_up(content)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        wanted = [
            name
            for name in book.sheet_names
            if sheet is None or name.casefold() == sheet.casefold()
        ]
        if not wanted:
            raise DataError(f"{file} has no sheet {sheet!r}. {suggestion(sheet, book.sheet_names)}")
        sheets = {name: _read(book, name, lines) for name in wanted}
    except (CalamineError, zipfile.BadZipFile) as error:
        raise DataError(f"Cannot read {file} as a workbook: {error}.") from None
    if len(filled := [name for name in sheets if sheets[name].rows]) <= 1:
        return sheets[(filled or wanted)[0]]
    if len(tables := [name for name in filled if not sheets[name].is_remark]) == 1:
        chosen = sheets[tables[0]]
        return chosen._replace(notes=[SheetChosen(tables[0]), *chosen.notes])
    longest = max(filled, key=lambda name: len(sheets[name].rows))
    raise DataError(
        f"{file} has data on sheets {listing(filled)}. Pick one, as in sheet={longest!r}."
    )


def _read(book: CalamineWorkbook, name: str, lines: list[int] | None) -> Sheet:
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:  # in ods
        sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
    rows, n_filled = sheet.to_python(skip_empty_area=False), 0
    for (top, column), (bottom, _) in merged:
        if top < len(rows) and column < len(rows[top]):
            for row in rows[top + 1 : bottom + 1]:
                if any(map(_is_filled, row)):
                    row[column], n_filled = rows[top][column], n_filled + 1
    kept = [place for place, row in enumerate(rows) if any(map(_is_filled, row))]
    numbers = [place + 1 if lines is None else lines[place] for place in kept]
    return Sheet(
        [rows[place] for place in kept], numbers, [MergedCells(n_filled)] if n_filled else []
    )


def _is_filled(cell: object) -> bool:
    return not isinstance(cell, str) or bool(cell.strip())


def _closed_up(content: bytes) -> tuple[bytes, list[int] | None]:
    """An xlsx file without its wide gaps, and the rows' former numbers.

    calamine holds the whole rectangle around a sheet's cells, so one stray cell far out would cost
    gigabytes.
    """
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return content, None
    with zipfile.ZipFile(io.BytesIO(content)) as book:
        sheets = {name: book.read(name) for name in book.namelist() if _SHEET.fullmatch(name)}
        if not any(map(_has_gaps, sheets.values())):
            return content, None
        cells = [cell for xml in sheets.values() for cell in _CELL.findall(xml)]
        merges = [merge for xml in sheets.values() for merge in _MERGED.findall(xml)]
        lines = sorted(
            {int(cell[2]) for cell in cells} | {int(m[i]) for m in merges for i in (2, 4)}
        )
        letters = {cell[1] for cell in cells} | {merge[i] for merge in merges for i in (1, 3)}
        columns = {old: new for new, old in enumerate(sorted(letters, key=lambda x: (len(x), x)))}
        rows = {old: new for new, old in enumerate(lines)}

        def moved(match: re.Match[bytes]) -> bytes:
            from xlsxwriter.utility import xl_rowcol_to_cell

            box = zip(match.groups()[1::2], match.groups()[2::2], strict=True)
            names = (xl_rowcol_to_cell(rows[int(row)], columns[column]) for column, row in box)
            return match[1] + ":".join(names).encode() + b'"'

        out = io.BytesIO()
        with zipfile.ZipFile(out, "w") as closed:
            for name in book.namelist():
                xml = sheets.get(name)
                part = book.read(name) if xml is None else _MERGED.sub(moved, _CELL.sub(moved, xml))
                closed.writestr(name, part)
    return out.getvalue(), lines


def _has_gaps(xml: bytes) -> bool:
    last = _CELL.match(xml, max(xml.rfind(b"<c "), 0))
    tall = last is not None and int(last[3]) > xml.count(b"</row>") + _SPARE_ROWS
    return tall or _FAR_COLUMN.search(xml) is not None
