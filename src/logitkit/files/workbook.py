"""The cells of a workbook's sheet, as text."""

from functools import partial
from typing import BinaryIO

from python_calamine import CalamineError, CalamineWorkbook

from logitkit.errors import DataError, listing, suggestion


def sheet_rows(content: BinaryIO, name: str, sheet: str | None) -> list[list[str]]:
    """A formula gives its cached value."""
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
    return [[*map(_cell_text, row)] for row in rows]


def _cell_text(value: object) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, bool):
        return str(value).upper()
    return str(value)
