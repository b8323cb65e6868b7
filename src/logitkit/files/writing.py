"""Batches of rows to CSV, Parquet or a workbook, in flat memory."""

import gzip
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import IO, NamedTuple

import polars as pl

from logitkit.errors import DataError, OptionError, OutputError
from logitkit.files.atomic import replacing
from logitkit.runtime.printable import plain

_WHOLE = r"^-?(0|[1-9]\d{0,14})$"
_NUMBER = r"^-?(0|[1-9]\d{0,14})(\.\d+)?([eE][+-]?\d{1,2})?$"
_PLAIN_NUMBER = r"^[+-]?[\d.,]*([eE][+-]?\d+)?%?$"
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_LENGTH = 1_048_576, 16_384, 32_767


class Batch(NamedTuple):
    """The user's own columns, then those that were added to them."""

    original: pl.DataFrame
    added: pl.DataFrame
    typed: bool
    """Whether the user's text was declared as text, or is only cells that may spell numbers."""
    delimited: bool
    """Whether it comes from delimited text."""

    @property
    def all(self) -> pl.DataFrame:
        return self.original.hstack(self.added)


def write_batches(batches: Iterable[Batch], path: Path | None) -> None:
    """The ending picks the format. Without a path, CSV goes to standard output."""
    if path is None:
        sys.stdout.flush()
        return _delimited(batches, sys.stdout.buffer, ",", shown=sys.stdout.isatty())
    zipped = path.suffix.lower() == ".gz"
    kind = (path.with_suffix("") if zipped else path).suffix.lower()
    if kind not in ("", ".csv", ".tsv", ".txt", *([] if zipped else [".parquet", ".pq", ".xlsx"])):
        raise OptionError(f"{path.name} must end in .csv, .tsv, .csv.gz, .parquet or .xlsx.")
    with replacing(path) as draft:
        try:
            if kind in (".parquet", ".pq"):
                return _parquet(batches, draft)
            if kind == ".xlsx":
                return _workbook(batches, draft)
            with gzip.open(draft, "wb", 3) if zipped else draft.open("wb") as stream:
                return _delimited(batches, stream, "\t" if kind == ".tsv" else ",")  # type: ignore[arg-type]
        except pl.exceptions.PolarsError as error:
            raise OutputError(f"Cannot write {path}: {str(error).splitlines()[0]}.") from None


def _flat(column: pl.Series) -> pl.Series:
    """Lists, durations and the like as text."""
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration, pl.Object):
        return pl.Series(
            column.name, [v if v is None else str(v) for v in column.to_list()], pl.String
        )
    return column.cast(pl.String) if column.dtype in (pl.Categorical, pl.Enum) else column


def _inert(column: pl.Series, start: str) -> pl.Series:
    """An apostrophe keeps a spreadsheet from running a cell that starts like a formula."""
    if column.dtype != pl.String:
        return column
    risky = column.str.contains(start)
    if not risky.any():
        return column
    risky &= ~column.str.contains(_PLAIN_NUMBER)
    return ("'" + column).zip_with(risky, column).alias(column.name)


def _delimited(
    batches: Iterable[Batch], stream: IO[bytes], separator: str, shown: bool = False
) -> None:
    for place, (original, added, _, delimited) in enumerate(batches):
        # Cells of delimited text go back as they came. Others were text, and must stay text.
        if not delimited:
            start = r"(?s)^\s*(=|[+\-@].*[(|!])"
            names = _inert(pl.Series(original.columns), start)
            original = pl.DataFrame(
                _inert(_flat(c), start).alias(n) for c, n in zip(original, names, strict=True)
            )
        safe = original.hstack([_inert(_flat(column), r"^\s*[=+\-@]") for column in added])
        truths = {False: "False", True: "True"}  # as in the names of the probabilities' columns
        safe = safe.with_columns(pl.col(pl.Boolean).replace_strict(truths, return_dtype=pl.String))
        text = safe.write_csv(include_header=not place, separator=separator)
        stream.write(("\n".join(map(plain, text.split("\n"))) if shown else text).encode())
    stream.flush()


def _parquet(batches: Iterable[Batch], draft: Path) -> None:
    """Batches wait on disk until every cell has shown which columns are numbers."""
    parts: list[Path] = []
    kinds: dict[str, list[tuple[str, type[pl.DataType]]]] = {}
    for batch in batches:
        parts.append(draft.with_name(f"{len(parts)}.arrow"))
        batch.all.write_ipc(parts[-1], compression="lz4")
        for column in [] if batch.typed else batch.original:
            left = kinds.get(column.name, [(_WHOLE, pl.Int64), (_NUMBER, pl.Float64)])
            kinds[column.name] = [
                candidate for candidate in left if column.str.contains(candidate[0]).all()
            ]
    casts = [pl.nth(i).cast(left[0][1]) for i, left in enumerate(kinds.values()) if left]
    pl.scan_ipc(parts, glob=False).with_columns(casts).sink_parquet(draft)


def _workbook(batches: Iterable[Batch], draft: Path) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    settings = {"constant_memory": True, "tmpdir": draft.parent, "nan_inf_to_errors": True}
    settings |= {"remove_timezone": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
    try:
        with Workbook(draft, settings) as book:
            sheet, row = book.add_worksheet("Scored"), 0
            sheet.add_write_handler(str, lambda worksheet, *cell: worksheet.write_string(*cell))
            for batch in batches:
                names = batch.all.columns
                if row + len(batch.original) >= _SHEET_ROWS or len(names) > _SHEET_COLUMNS:
                    raise DataError(
                        f"A sheet holds {_SHEET_ROWS:,} rows and {_SHEET_COLUMNS:,} columns. Write "
                        "CSV or Parquet instead."
                    )
                if not row:
                    sheet.write_row(0, 0, names)
                columns = [_cells(column, batch.typed) for column in batch.original]
                for cells in zip(
                    *columns, *(_cells(column, True) for column in batch.added), strict=True
                ):
                    sheet.write_row(row := row + 1, 0, cells)
    except FileCreateError as error:
        raise error.args[0] from None


def _cells(column: pl.Series, typed: bool) -> list[object]:
    column = _flat(column)
    if column.dtype.is_integer():  # a sheet keeps 15 digits
        return [v if v is None or abs(v) < 10**15 else str(v) for v in column.to_list()]
    if column.dtype != pl.String:
        return column.to_list()
    if (column.str.len_chars() > _CELL_LENGTH).any():
        raise DataError(f"{column.name!r} has text too long for a sheet. Write CSV or Parquet.")
    numeric = [False] * len(column) if typed else column.str.contains(_NUMBER).to_list()
    return [
        float(v) if is_number else v for v, is_number in zip(column.to_list(), numeric, strict=True)
    ]
