"""Delimited text, cut into runs of whole rows and parsed."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any, TextIO

import polars as pl

from logitkit.errors import DataError
from logitkit.files.header import HEAD, Header
from logitkit.files.options import Reading
from logitkit.tables.cells import MISSING, decimal_mark_in

_SEPARATORS = ",;\t|"
_CHUNK = 8 << 20  # characters
_HEAD_CHARACTERS = 1 << 19
_LONGEST_ROW = 8 * _CHUNK
_WHOLE = re.compile(r"-?\d{1,18}")
_FRACTION = re.compile(r"-?\d*\.?\d+([eE][+-]?\d+)?")

Schema = dict[str, Any]


class Delimited:
    """The layout comes from the first rows. `line` is the number of the first row of data."""

    def __init__(self, stream: TextIO, file: str, reading: Reading, most: int) -> None:
        self._chunk = min(max(most, _HEAD_CHARACTERS), _CHUNK)
        self._stream, self._file, self._asked = stream, file, reading.quote is not None
        self._quote = '"' if reading.quote is None else reading.quote
        text = stream.read(self._chunk)
        if "\0" in text:
            raise DataError(
                f"{file} is not text. A workbook or a Parquet file needs its usual ending, and "
                "UTF-16 needs --encoding utf-16."
            )
        if not text.strip():
            raise DataError(f"{file} is empty.")
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_ROW))
        end = len(text) if len(text) < min(self._chunk, _HEAD_CHARACTERS) else _head_end(text)
        lines = io.StringIO(text[:end]).readlines()
        self._separator = reading.separator or max(
            _SEPARATORS, key=lambda own: self._fit(lines, own)
        )
        if self._separator == "\t" and not self._asked and self._quotes_are_text("".join(lines)):
            self._quote = ""
        rows, ends, width = self._head(lines, self._separator)
        # Rows may leave off trailing empty cells, so the header can be wider than most of them.
        # It is one short if they end in a separator, or if R has put row names before them.
        least = (width - 1 if width > 3 else width) * reading.header
        first = next(i for i, row in enumerate(rows) if len(row) >= least and "".join(row).strip())
        self.width = max(len(rows[first]), width)
        self.header = Header(rows[first:], self.width, file, reading)
        self.line = 1 + first + self.header.end
        self._text = text[sum(map(len, lines[: ends[self.line - 1]])) :]
        self._sample = rows[self.line - 1 :]
        cells = pl.Series([cell for row in self._sample for cell in row], dtype=pl.String)
        proven = reading.decimal or decimal_mark_in(cells)
        self.decimal = proven or ("." if self._separator == "," else None)

    def _reader(self, lines: Any, separator: str, strict: bool = False) -> Any:
        quoting: Any = csv.QUOTE_MINIMAL if self._quote else csv.QUOTE_NONE
        style = {"quotechar": self._quote or None, "quoting": quoting, "strict": strict}
        return csv.reader(lines, delimiter=separator, skipinitialspace=True, **style)

    def _head(self, lines: list[str], separator: str) -> tuple[list[list[str]], list[int], int]:
        """The first rows, how many lines precede each, and their usual width."""
        reader, rows, ends = self._reader(lines, separator), [], [0]
        for row in islice(reader, HEAD):
            rows.append(row)
            ends.append(reader.line_num)
        widths = Counter(len(row) for row in rows if "".join(row).strip())
        if not widths:
            raise DataError(f"{self._file} has nothing in its first {HEAD} rows.")
        return rows, ends, max(widths, key=lambda width: (widths[width], width))

    def _fit(self, lines: list[str], separator: str) -> tuple[float, bool]:
        rows, _, width = self._head(lines, separator)
        filled = [len(row) for row in rows if "".join(row).strip()]
        # A header that splits like its rows outranks the decimal commas that only the rows have.
        return (width > 1) * filled.count(width) / len(filled), separator != ","

    def _quoted_properly(self, text: str, loosely: bool = False) -> bool:
        """`loosely` allows padding around quotes, and quotes inside a cell, as in 5" disk."""
        if not self._quote or self._quote not in text:
            return True
        quote, end = (f"\\x{ord(mark):02x}" for mark in (self._quote, self._separator))
        quoted, plain = f"(?:{quote}[^{quote}]*{quote})+", f"[^{quote}{end}\\n]*"
        if loosely:
            quoted, plain = f" *{quoted} *", f" *(?:[^ {quote}{end}\\n][^{end}\\n]*)?"
        cell = f"(?:{quoted}|{plain})"
        return bool(pl.Series([text]).str.contains(f"\\A(?:{cell}[{end}\\n])*{cell}\\z")[0])

    def _quotes_are_text(self, text: str) -> bool:
        """Whether every line is a full row, though the quotes are broken or would join lines."""
        lines = [line for line in text.split("\n") if line]
        counts = {line.count(self._separator) for line in lines}
        if len(counts) > 1 or counts == {0}:
            return False
        joined = sum(1 for _ in self._reader(lines, self._separator)) < len(lines)
        return joined or not self._quoted_properly(text, loosely=True)

    def chunks(self) -> Iterator[str]:
        """Runs of whole rows, properly quoted."""
        text, line = self._text, self.line
        while text:
            more = self._stream.read(self._chunk)
            for end in self._ends(text) if more else [len(text)]:
                if (chunk := self._tidied(text[:end])) is not None:
                    yield chunk
                    text, line = text[end:], line + text.count("\n", 0, end)
                    break
            else:
                if not more or len(text) > _LONGEST_ROW:
                    raise self.fault(text, line)
            text += more

    def _ends(self, text: str) -> Iterator[int]:
        """Where the last whole row may end: first where the quotes pair up."""
        ends = [text.rfind("\n") + 1]
        odd = [
            text.count(self._quote, 0, ends[0]) % 2 if self._quote and self._quote in text else 0
        ]
        while odd[-1] and ends[-1] and len(ends) < 2000:
            ends.append(text.rfind("\n", 0, ends[-1] - 1) + 1)
            odd.append((odd[-1] + text.count(self._quote, ends[-1], ends[-2])) % 2)
        return filter(None, [ends[-1], *ends[:-1][:20]])

    def _tidied(self, text: str) -> str | None:
        if self._quoted_properly(text):
            return text
        if not self._quoted_properly(text, loosely=True):
            return None
        style: Any = {
            "delimiter": self._separator,
            "quotechar": self._quote,
            "lineterminator": "\n",
        }
        out = io.StringIO()
        csv.writer(out, **style).writerows(self._reader(io.StringIO(text), self._separator))
        return out.getvalue()

    def without_blank_lines(self, text: str) -> str:
        """Rows of empty cells stay."""
        quote = re.escape(self._quote or "\0")
        return re.sub(f"({quote}[^{quote}]*{quote})|^ *\n", r"\1", text, flags=re.MULTILINE)

    def guess(self) -> Schema:
        """The types of the first rows. Parsing is strict, so a later cell cannot be misread."""
        schema = self.as_text()
        for place in range(self.width if self.decimal != "," else 0):
            cells = [row[place] for row in self._sample[:30] if place < len(row)]
            cells = [cell for cell in cells if cell not in MISSING]
            if cells and all(map(_FRACTION.fullmatch, cells)):
                schema[str(place)] = pl.Int64 if all(map(_WHOLE.fullmatch, cells)) else pl.Float64
        return schema

    def as_text(self) -> Schema:
        """Every cell as it is spelled."""
        return dict.fromkeys(map(str, range(self.width)), pl.String)

    def parse(self, text: str, schema: Schema, line: int) -> pl.DataFrame:
        """`schema` is widened in place where a cell does not suit it."""
        # polars takes the width from the first line, so an empty row of full width goes first.
        body = ((self._separator * (self.width - 1) or "0") + "\n" + text).encode()

        def read(types: Schema) -> pl.DataFrame:
            style: Any = {"separator": self._separator, "quote_char": self._quote or None}
            return pl.read_csv(body, has_header=False, schema=types, **style)[1:]

        try:
            cells = read(schema)
        except pl.exceptions.PolarsError:
            try:
                cells = _narrowed(read(self.as_text()), schema)
            except pl.exceptions.PolarsError:
                raise self.fault(text, line) from None
        joined = (
            not self._asked
            and self._quote
            and self._quote in text
            and len(cells) < text.count("\n")
        )
        if joined and self._quotes_are_text(text):
            raise DataError(
                f"In {self._file}, quotes join lines that each look like a whole row. Use "
                """--quote none if they are plain text, or --quote '"' if they are meant."""
            )
        return cells

    def fault(self, text: str, line: int) -> DataError:
        """Find the row that could not be read."""
        cause, rows = "a row is too long", self._reader(io.StringIO(text), self._separator, True)
        try:
            for row in rows:
                if len(row) > self.width:
                    cause = f"row {line} has {len(row)} cells, but the header has {self.width}"
                    break
                line += 1
        except csv.Error:
            cause = (
                f"the quotes in row {line} do not pair up. If they are plain text, use --quote none"
            )
        return DataError(f"Cannot read {self._file}: {cause}.")


def _head_end(text: str) -> int:
    """After the whole lines that are enough to show the layout, and at least three."""
    third = len(text) - len(text.split("\n", 3)[-1])
    return max(text.rfind("\n", 0, _HEAD_CHARACTERS) + 1, third) or len(text)


def _narrowed(cells: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """Give each column the first type, from that in the schema on, that holds all its cells."""
    kinds, columns = [pl.Int64, pl.Float64, pl.String], []
    for column in cells:
        absent = column.is_in(MISSING).fill_null(True)
        for kind in kinds[kinds.index(schema[column.name]) :]:
            typed = column.cast(kind, strict=False)
            if not (typed.is_null() & ~absent).any():
                break
        schema[column.name] = kind
        columns.append(typed)
    return pl.DataFrame(columns)
