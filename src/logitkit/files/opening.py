"""One reader for every kind of file, whole or in batches of rows."""

import gzip
import io
import signal
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TextIO

import numpy as np
import polars as pl

from logitkit.arrays import Integers
from logitkit.data.formats import CellStyle
from logitkit.errors import DataError, OptionError, listing
from logitkit.files.columnar import Columnar
from logitkit.files.delimited import Delimited, not_read
from logitkit.files.footer import TAIL, footer_start
from logitkit.files.header import HEAD, Header
from logitkit.files.options import ReadOptions
from logitkit.files.records import cell_text, column_of, json_tables
from logitkit.files.table import FileColumn, FileTable
from logitkit.notes import FooterSkipped
from logitkit.runtime.forking import polars

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_PARQUET = {".parquet", ".pq"}
_ARROW = {".arrow", ".feather", ".ipc"}
_JSON_LINES = {".jsonl", ".ndjson", ".json"}
_STATISTICAL = {".sav", ".zsav", ".por", ".dta", ".sas7bdat", ".xpt"}
_PACKED = {".gz", ".gzip", ".zip"}
_PARQUET_CODECS = {".snappy", ".zstd", ".zst", ".brotli", ".lz4"}
ENDINGS = {".csv", ".tsv", ".txt", *_PACKED, *_PARQUET, *_ARROW, *_JSON_LINES, *_WORKBOOKS}
ENDINGS |= _STATISTICAL
_NOT_READ = {
    "ARFF": {".arff"},
    "LIBSVM": {".libsvm", ".svm", ".svmlight"},
    "R data": {".rds", ".rda", ".rdata"},
    "pickle": {".pkl", ".pickle"},
    "NumPy": {".npy", ".npz"},
    "HDF5": {".h5", ".hdf5"},
    "SQLite": {".sqlite", ".sqlite3"},
    **{ending[1:].upper(): {ending} for ending in (".orc", ".avro", ".xml", ".html", ".pdf")},
    **{f"{ending[1:]} archive": {ending} for ending in (".bz2", ".xz", ".7z", ".tar", ".zst")},
}
_BATCH_CELLS = 2_000_000
_BATCH_CHARACTERS = 8 << 20


def stamp_of(path: Path) -> tuple[int, int] | None:
    """What changes when a file is written to. A pipe has none."""
    return (path.stat().st_size, path.stat().st_mtime_ns) if path.is_file() else None


class _Batching(NamedTuple):
    """How a file is read in batches."""

    cells: int
    typed: bool


class TableFile:
    """One file of any kind, read whole or in batches.

    `-` is standard input. `done` is the share of the file that has been read, where known.
    """

    def __init__(self, path: Path, reading: ReadOptions, alone: bool = True) -> None:
        """A file that is not `alone` may have no rows, and its rows' places name it."""
        polars()
        self._alone = alone
        self.path, self._reading, self.done = path, reading, 0.0
        self._name = "standard input" if str(path) == "-" else path.name if alone else str(path)
        self._packing, self._kind = path.suffix.lower(), path.with_suffix("").suffix.lower()
        if self._kind in _PARQUET and self._packing in _PARQUET_CODECS:
            self._packing = ""
        elif self._packing not in _PACKED:
            self._packing, self._kind = "", self._packing

    def whole(self) -> FileTable:
        """All rows that are not empty."""
        (table,) = self.tables()
        return table

    def tables(self) -> list[FileTable]:
        """The same as a list, which is empty if there are none."""
        return list(self._tables(None))

    def batches(self, typed: bool = False, cells: int | None = None) -> Iterator[FileTable]:
        """Unless `typed`, text keeps its spelling. A delimited row of empty cells stays."""
        return self._tables(_Batching(min(cells or _BATCH_CELLS, _BATCH_CELLS), typed))

    def _tables(self, batching: _Batching | None) -> Iterator[FileTable]:
        found, stamp = False, stamp_of(self.path)
        try:
            with self._bytes() as content:
                for table in self._reader()(content, batching):
                    if table.n_rows:
                        found, table.file = True, "the file" if self._alone else str(self.path)
                        yield table
        except (
            OSError,
            EOFError,
            zlib.error,
            zipfile.BadZipFile,
            pl.exceptions.PolarsError,
        ) as error:
            cause = getattr(error, "strerror", None) or str(error).partition("\n")[0].rstrip(".")
            raise DataError(f"Cannot read {self.path}: {cause}.") from None
        except UnicodeError:
            raise DataError(
                f"{self._name} is not {self._reading.encoding or 'UTF-8'} text. Save it as CSV "
                "UTF-8 or xlsx, or name its encoding, as in encoding='cp1252' or "
                "encoding='utf-16'."
            ) from None
        if stamp_of(self.path) != stamp:
            raise DataError(f"{self.path} changed while it was read. Try again once it is still.")
        if self._alone and not found:
            raise DataError(f"{self._name} has no rows of data.")

    def _reader(self) -> Callable[[BinaryIO, _Batching | None], Iterator[FileTable]]:
        for name, endings in _NOT_READ.items():
            if self._kind in endings:
                raise not_read(self._name, name)
        if self._kind in _WORKBOOKS:
            return self._workbook
        if self._kind in _STATISTICAL:
            return self._statistical
        if self._kind in _PARQUET | _ARROW:
            return self._columnar
        return self._json_lines if self._kind in _JSON_LINES else self._delimited

    @contextmanager
    def _bytes(self) -> Iterator[BinaryIO]:
        piped = str(self.path) == "-"
        if piped and hasattr(signal, "siginterrupt"):
            signal.siginterrupt(signal.SIGINT, True)  # polars has made reads resume after Ctrl-C
        with ExitStack() as stack:
            source = sys.stdin.fileno() if piped else self.path
            self._raw = stack.enter_context(io.FileIO(source, closefd=not piped))
            self._size = self.path.stat().st_size if self.path.is_file() else 0
            content: Any = stack.enter_context(io.BufferedReader(self._raw))
            if self._kind in _PARQUET and content.peek(4).startswith(b"PAR1"):
                self._packing = ""  # the ending names the compression inside the file
            if self._packing == ".zip":
                archive = stack.enter_context(zipfile.ZipFile(content))
                content = stack.enter_context(archive.open(member := self._only_member(archive)))
                self._kind = Path(member).suffix.lower()
            elif self._packing:
                content = stack.enter_context(gzip.open(content))
            yield content

    def _only_member(self, archive: zipfile.ZipFile) -> str:
        members = [
            member
            for member in archive.infolist()
            if not member.is_dir() and not Path(member.filename).name.startswith(".")
        ]
        if len(members) != 1 or members[0].flag_bits & 1:
            held = listing(member.filename for member in members) or "nothing"
            raise DataError(
                f"{self._name} must hold one file, with no password, but holds {held}. Unpack it."
            )
        return members[0].filename

    def _text(self, content: BinaryIO) -> TextIO:
        try:
            return io.TextIOWrapper(content, self._reading.encoding or "utf-8-sig")
        except LookupError:
            raise OptionError(f"There is no encoding {self._reading.encoding!r}.") from None

    def _measured(self, chunks: Iterable[Any]) -> Iterator[Any]:
        for chunk in chunks:
            self.done = self._raw.tell() / self._size if self._size else 0.0
            yield chunk

    def _delimited(self, content: BinaryIO, batching: _Batching | None) -> Iterator[FileTable]:
        self._reading.allow("text", "encoding", "decimal", "separator", "quote", "header", "names")
        with self._text(content) as stream:
            whole, (n_cells, typed) = batching is None, batching or (_BATCH_CELLS, True)
            text = Delimited(stream, self._name, self._reading, 8 * n_cells)
            schema, line = text.guess() if typed else text.as_text(), text.line
            parts = []
            for chunk in self._measured(text.chunks()):
                cells = text.parse(chunk, schema, line)
                if not whole and text.header.rows(cells.get_columns())[0].any():
                    cells = text.parse(chunk := text.without_blank_lines(chunk), schema, line)
                if whole:
                    parts.append((chunk, line, cells))
                else:
                    yield self._under(text, cells, [chunk], line, keep_empty=True)
                line += len(cells)
        if parts:  # a late cell may have widened a column's type
            widened = (
                c if c.schema == schema else text.parse(each, schema, n) for each, n, c in parts
            )
            chunks = [chunk for chunk, _, _ in parts]
            yield self._under(text, pl.concat(widened, rechunk=False), chunks, text.line)

    def _under(
        self,
        text: Delimited,
        cells: pl.DataFrame,
        chunks: list[str],
        line: int,
        keep_empty: bool = False,
    ) -> FileTable:
        columns = [
            FileColumn(each, None if each.dtype == pl.String else partial(text.spelled, chunks, i))
            for i, each in enumerate(cells)
        ]
        lines, style = np.arange(len(cells)) + line, self._reading.style(text.separator)
        return _table_under(text.header, columns, lines, style, keep_empty)

    def estimated_bytes(self) -> float:
        """About the memory that a fit takes if it holds the whole file."""
        if not self.path.is_file() or self._kind in _STATISTICAL:  # these are always read whole
            return 0.0
        if self._kind in _PARQUET | _ARROW:
            with suppress(pl.exceptions.PolarsError, OSError):  # reading it will say what is wrong
                file = Columnar(self.path.absolute(), self._kind in _PARQUET)
                return 40.0 * file.n_rows * len(file.schema)
        return self.path.stat().st_size * (30.0 if self._packing else 10.0)

    def _workbook(self, content: BinaryIO, batching: _Batching | None) -> Iterator[FileTable]:
        from logitkit.files.workbook import read_sheet

        self._reading.allow("a workbook", "sheet", "decimal", "header", "names")
        rows, lines, notes = read_sheet(content.read(), self._name, self._reading.sheet)
        head, width = [[*map(cell_text, row)] for row in rows[:HEAD]], len(rows[0]) if rows else 0
        header = Header(head, lines, width, self._name, self._reading)
        header.notes += notes
        start = max(header.end, len(rows) - TAIL)
        tail = [[*map(cell_text, row)] for row in rows[start:]]
        if (end := start + footer_start(tail, lines[start:], width)) < len(rows):
            header.notes.append(FooterSkipped(lines[end], lines[-1]))
            rows, lines = rows[:end], lines[:end]
        if columns := [*map(column_of, zip(*rows[header.end :], strict=True))]:
            style = self._reading.style("workbook")
            yield _table_under(header, columns, np.array(lines[header.end :]), style)

    def _columnar(self, content: BinaryIO, batching: _Batching | None) -> Iterator[FileTable]:
        parquet = self._kind in _PARQUET
        self._reading.allow("Parquet" if parquet else "Arrow")
        file = Columnar(content.read() if self._packing else self.path.absolute(), parquet)
        size = max(batching.cells // max(len(file.schema), 1) if batching else file.n_rows, 1)
        for table in file.tables(size, self._reading.style("parquet")):
            self.done = table.lines[-1] / file.n_rows
            yield table

    def _statistical(self, content: BinaryIO, batching: _Batching | None) -> Iterator[FileTable]:
        from logitkit.files.statistical import read_statistical

        source = content.read() if self._packing else self.path
        yield read_statistical(source, self._kind, self._name, self._reading)

    def _json_lines(self, content: BinaryIO, batching: _Batching | None) -> Iterator[FileTable]:
        self._reading.allow("JSON Lines", "encoding")
        with self._text(content) as stream:
            size = _BATCH_CHARACTERS if batching else -1
            batches = self._measured(iter(lambda: stream.readlines(size), []))
            yield from json_tables(batches, self._name, self._reading.style("json"))


def _table_under(
    header: Header,
    columns: list[FileColumn],
    lines: Integers,
    style: CellStyle,
    keep_empty: bool = False,
) -> FileTable:
    """The table that some rows make under a header."""
    empty, repeated = header.rows([column.values for column in columns])
    kept = np.flatnonzero(~repeated if keep_empty else ~(empty | repeated))
    if len(kept) < len(lines):
        columns = [column.take(kept) for column in columns]
    names = header.named([column.values for column in columns])
    table = FileTable([columns[place] for place in names], [*names.values()], lines[kept], style)
    table.layout_notes = header.notes
    return table
