"""The cells of a workbook's sheet, as text."""

from functools import partial
from typing import BinaryIO

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook

from logitkit.errors import DataError, listing, suggestion
from logitkit.files.header import HEAD
from logitkit.files.options import Reading
from logitkit.tables.cells import decimal_mark_in


def sheet_rows(content: BinaryIO, name: str, reading: Reading) -> tuple[list[list[str]], str]:
    """Also gives the decimal mark, which cells typed as text decide. A formula gives its value."""
    sheet = reading.sheet
    try:
        book = CalamineWorkbook.from_filelike(content)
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
    texts = pl.Series(
        [own for row in rows[:HEAD] for own in row if type(own) is str], dtype=pl.String
    )
    decimal = reading.decimal or decimal_mark_in(texts) or "."
    return [[_cell_text(own, decimal) for own in row] for row in rows], decimal


def _cell_text(value: object, decimal: str) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal)
    if isinstance(value, bool):
        return str(value).upper()
    return str(value)
