"""One reader for every kind of file, whole or in batches of rows."""

import gzip
import io
import json
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, TextIO

import numpy as np
import polars as pl

from logitkit.errors import DataError, OptionError
from logitkit.files.delimited import Delimited
from logitkit.files.header import HEAD, Header
from logitkit.files.options import Reading
from logitkit.files.table import FileTable

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_PARQUET = {".parquet", ".pq"}
_JSON_LINES = {".jsonl", ".ndjson", ".json"}
ENDINGS = {".csv", ".tsv", ".txt", ".gz", *_PARQUET, *_JSON_LINES, *_WORKBOOKS}
_BATCH_CELLS = 2_000_000
_BATCH_CHARACTERS = 8 << 20


class TableFile:
    """`-` is standard input. `done` is the share of the file that has been read, where known."""

    def __init__(self, path: Path, reading: Reading, alone: bool = True) -> None:
        """A file that is not `alone` may have no rows, and its rows' places name it."""
        self._alone, self._typed, self._cells = alone, False, _BATCH_CELLS
        self.path, self._reading, self.done = path, reading, 0.0
        self._name = "standard input" if str(path) == "-" else path.name if alone else str(path)
        self._zipped = path.suffix.lower() == ".gz"
        self._kind = (path.with_suffix("") if self._zipped else path).suffix.lower()
        self.delimited = self._kind not in _WORKBOOKS | _PARQUET | _JSON_LINES

    def whole(self) -> FileTable:
        """All rows that are not empty."""
        (table,) = self.tables()
        return table

    def tables(self) -> list[FileTable]:
        """The same as a list, which is empty if there are none."""
        return list(self._tables(whole=True))

    def batches(self, typed: bool = False, cells: int | None = None) -> Iterator[FileTable]:
        """Unless `typed`, text keeps its spelling. A delimited row of empty cells stays."""
        self._typed, self._cells = typed, min(cells or _BATCH_CELLS, _BATCH_CELLS)
        return self._tables(whole=False)

    def _tables(self, whole: bool) -> Iterator[FileTable]:
        read = self._delimited if self.delimited else self._json_lines
        read = self._workbook if self._kind in _WORKBOOKS else read
        read = self._parquet if self._kind in _PARQUET else read
        found = False
        try:
            for table in read(whole):
                if table.n_rows:
                    found, table.file = True, "the file" if self._alone else str(self.path)
                    yield table
        except (OSError, EOFError, zlib.error, pl.exceptions.PolarsError) as error:
            cause = getattr(error, "strerror", None) or str(error).partition("\n")[0].rstrip(".")
            raise DataError(f"Cannot read {self.path}: {cause}.") from None
        except UnicodeError:
            raise DataError(
                f"{self._name} is not {self._reading.encoding or 'UTF-8'} text. Save it as CSV "
                "UTF-8 or xlsx, or name its encoding, as in --encoding cp1252 or --encoding utf-16."
            ) from None
        if self._alone and not found:
            raise DataError(f"{self._name} has no rows of data.")

    @contextmanager
    def _bytes(self) -> Iterator[BinaryIO]:
        piped = str(self.path) == "-"
        with io.FileIO(sys.stdin.fileno() if piped else self.path, closefd=not piped) as raw:
            self._raw, self._size = raw, self.path.stat().st_size if self.path.is_file() else 0
            content: Any = gzip.open(raw) if self._zipped else io.BufferedReader(raw)  # noqa: SIM115
            with content:
                yield content

    @contextmanager
    def _text(self) -> Iterator[TextIO]:
        with self._bytes() as content:
            try:
                stream = io.TextIOWrapper(content, self._reading.encoding or "utf-8-sig")
            except LookupError:
                raise OptionError(f"There is no encoding {self._reading.encoding!r}.") from None
            yield stream

    def _measured(self, chunks: Iterable[Any]) -> Iterator[Any]:
        for chunk in chunks:
            self.done = self._raw.tell() / self._size if self._size else 0.0
            yield chunk

    def _delimited(self, whole: bool) -> Iterator[FileTable]:
        self._reading.allow("text", "encoding", "decimal", "separator", "quote", "header", "names")
        with self._text() as stream:
            text = Delimited(stream, self._name, self._reading, 8 * self._cells)
            schema, line = text.guess() if whole or self._typed else text.as_text(), text.line
            parts = []
            for chunk in self._measured(text.chunks()):
                cells = text.parse(chunk, schema, line)
                if not whole and text.header.rows(cells)[0].any():
                    cells = text.parse(text.without_blank_lines(chunk), schema, line)
                if whole:
                    parts.append((chunk, line, cells))
                else:
                    yield _under(text.header, cells, line, text.decimal, keep_empty=True)
                line += len(cells)
        if parts:  # a late cell may have widened a column's type
            typed = (c if c.schema == schema else text.parse(own, schema, n) for own, n, c in parts)
            yield _under(text.header, pl.concat(typed, rechunk=False), text.line, text.decimal)

    def estimated_bytes(self) -> float:
        """About the memory that a fit takes if it holds the whole file."""
        if not self.path.is_file():
            return 0.0
        if self._kind in _PARQUET:
            with suppress(pl.exceptions.PolarsError):  # reading it will say what is wrong
                _, count, width = self._scan()
                return 40.0 * count * width
        return self.path.stat().st_size * (30.0 if self._zipped else 10.0)

    def _scan(self) -> tuple[pl.LazyFrame, int, int]:
        rows = pl.scan_parquet(self.path.absolute(), glob=False, hive_partitioning=False)
        return rows, rows.select(pl.len()).collect().item(), len(rows.collect_schema())

    def _workbook(self, whole: bool) -> Iterator[FileTable]:
        from logitkit.files.workbook import sheet_rows

        self._reading.allow("a workbook", "sheet", "decimal", "header", "names")
        with self._bytes() as content:
            rows, decimal = sheet_rows(io.BytesIO(content.read()), self._name, self._reading)
        header = Header(rows[:HEAD], len(rows[0]) if rows else 0, self._name, self._reading)
        columns = enumerate(zip(*rows[header.end :], strict=True))
        cells = pl.DataFrame(
            pl.Series(str(i), [c or None for c in own], pl.String) for i, own in columns
        )
        if cells.width:
            yield _under(header, cells, header.end + 1, decimal)

    def _parquet(self, whole: bool) -> Iterator[FileTable]:
        self._reading.allow("Parquet")
        with self._bytes():  # it words a missing file's message as for the other kinds
            rows, count, width = self._scan()
        size = max(count if whole else self._cells // max(width, 1), 1)
        for start in range(0, count, size):
            cells = rows.slice(start, size).collect()
            self.done = (start + len(cells)) / count
            yield FileTable(
                cells, cells.columns, np.arange(len(cells)) + start + 1, ".", typed=True
            )

    def _json_lines(self, whole: bool) -> Iterator[FileTable]:
        """Values are read as text, so that a late one of another type is not lost."""
        self._reading.allow("JSON Lines", "encoding")
        with self._text() as stream:
            batches = self._measured(iter(lambda: stream.readlines(_BATCH_CHARACTERS), []))
            names: dict[str, None] = {}
            first = 1
            for lines in [list(chain.from_iterable(batches))] if whole else batches:
                numbers = [n for n, line in enumerate(lines, first) if line.strip()]
                for number in numbers:
                    record = self._record(line := lines[number - first], number)
                    if not record.keys() <= names.keys():
                        names |= dict.fromkeys(record)
                    if (
                        "NaN" in line or "Infinity" in line
                    ):  # Python writes these, though JSON lacks them
                        lines[number - first] = (
                            json.dumps(json.loads(line, parse_constant=str)) + "\n"
                        )
                first += len(lines)
                if names and numbers:
                    schema = dict.fromkeys(names, pl.String)
                    cells = pl.read_ndjson("".join(lines).encode(), schema=schema)
                    yield FileTable(cells, cells.columns, np.array(numbers), ".")

    def _record(self, line: str, number: int) -> dict[str, Any]:
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise DataError(
                f"Line {number} of {self._name} is not one JSON object, as JSON Lines needs."
            )
        return record


def _under(
    header: Header, cells: pl.DataFrame, line: int, decimal: str | None, keep_empty: bool = False
) -> FileTable:
    """The table that some rows make under a header."""
    empty, repeated = header.rows(cells)
    kept = np.flatnonzero(~repeated if keep_empty else ~(empty | repeated))
    cells, names = header.named(cells if len(kept) == len(cells) else cells[kept])
    return FileTable(cells, names, kept + line, decimal)
