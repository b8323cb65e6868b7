"""Delimited text, cut into runs of whole rows and parsed."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, TextIO

import polars as pl

from logitkit.data.formats import MISSING, ColumnFormat
from logitkit.data.numbers import AMBIGUOUS, LEADING_ZERO
from logitkit.errors import DataError
from logitkit.files.footer import TAIL, could_be_note, footer_start
from logitkit.files.header import HEAD, Header
from logitkit.files.options import ReadOptions
from logitkit.formula.screening import names_identifier
from logitkit.notes import FooterSkipped, RowNames

_SEPARATORS = ",;\t|"
_CHUNK = 8 << 20  # characters
_HEAD_CHARACTERS = 1 << 19
_FOOTER_CHARACTERS = 1 << 13
_LONGEST_ROW = 8 * _CHUNK
_WHOLE = re.compile(r"-?\d{1,18}")
_FRACTION = re.compile(r"-?\d*\.?\d+([eE][+-]?\d+)?")

_OTHER_FORMATS = {
    "ARFF": re.compile(r"(?im)^@relation\s"),
    "LIBSVM": re.compile(r"\A(#.*\n)*[-+\d.]+([ \t]+\d+:[-+\d.eE]+)+[ \t]*\n"),
}

Schema = dict[str, Any]


def not_read(file: str, kind: str) -> DataError:
    """The error for a format that there is no reader for."""
    return DataError(
        f"{file} is in the format {kind}, which logitkit does not read. Save it as CSV or Parquet, "
        "or load it in Python and pass the table."
    )


class Delimited:
    """A reader of delimited text.

    The layout comes from the first rows. `line` is the number of the first row of data.
    """

    def __init__(self, stream: TextIO, file: str, reading: ReadOptions, most: int) -> None:
        self._chunk = min(max(most, _HEAD_CHARACTERS), _CHUNK)
        self._stream, self._file, self._asked = stream, file, reading.quote is not None
        self._quote = '"' if reading.quote is None else reading.quote
        text = stream.read(self._chunk)
        if "\0" in text:
            raise DataError(
                f"{file} is not text. A workbook or a Parquet file needs its usual ending, and "
                "UTF-16 needs encoding='utf-16'."
            )
        if not text.strip():
            raise DataError(f"{file} is empty.")
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_ROW))
        end = len(text) if len(text) < min(self._chunk, _HEAD_CHARACTERS) else _head_end(text)
        lines = io.StringIO(text[:end]).readlines()
        for name, pattern in _OTHER_FORMATS.items():
            if pattern.search("".join(lines[:HEAD])):
                raise not_read(file, name)
        self.separator = reading.separator or self._find_separator(lines)
        if self.separator == "\t" and not self._asked and self._quotes_are_text("".join(lines)):
            self._quote = ""
        rows, ends, width = self._head(lines, self.separator)
        # Rows may leave off trailing empty cells, so the header can be wider than most of them.
        # It is one short if they end in a separator, or if R has put row names before them.
        least = width - 1 if width > 2 else width
        least = least if reading.header else 0
        first = next(i for i, row in enumerate(rows) if len(row) >= least and "".join(row).strip())
        self.width = max(len(rows[first]), width)
        row_names = reading.header and self._has_row_names(rows[first:], lines[ends[first]])
        if row_names:
            rows[first].insert(0, "")
        self.header = Header(rows[first:], range(first + 1, HEAD + 1), self.width, file, reading)
        if row_names:
            self.header.notes.append(RowNames())
        self.line = 1 + first + self.header.end
        self._text = text[sum(map(len, lines[: ends[self.line - 1]])) :]
        self._sample = rows[self.line - 1 :]
        self._decimal = reading.style(self.separator).mark_for(ColumnFormat())
        start = f'[\\x{ord(self.separator):02x}\\n"]'
        padding = " *" if any(f"{self.separator} " in line for line in lines[:HEAD]) else ""
        self._zero_led = f"{start}{padding}0[0-9][0-9.]* *(?:{start}|$)"

    def _find_separator(self, lines: list[str]) -> str:
        best = max(_SEPARATORS, key=lambda mark: self._fit(lines, mark))
        first = next(line for line in lines if line.strip())
        if best in first or " " not in first.strip():
            return best
        # Spaces are inside cells too, so they have to split every line alike.
        (header, *rows), _, width = self._head([line for line in lines if line.strip()], " ")
        even = width - 1 <= len(header) <= width and all(len(row) == width for row in rows)
        return " " if even and not any(mark in first for mark in _SEPARATORS) else best

    def _has_row_names(self, rows: list[list[str]], header_line: str) -> bool:
        """Whether the header lacks the first name, as R writes it, and not the last."""
        header, data = rows[0], [row for row in rows[1:] if row]
        if len(header) != self.width - 1 or not any(row[-1].strip() for row in data):
            return False
        names = {row[0] for row in data}
        if len(names) < len(data) or any(len(row) != self.width for row in data):
            return False
        if self._quote and header_line.startswith(self._quote):
            return True
        plausible = self.separator in " \t" or all(map(str.isdigit, names))
        return plausible and not names_identifier(header[0])

    def _reader(self, lines: Any, separator: str, strict: bool = False) -> Any:
        quoting: Any = csv.QUOTE_MINIMAL if self._quote else csv.QUOTE_NONE
        style = {"quotechar": self._quote or None, "quoting": quoting, "strict": strict}
        if separator == " ":  # columns may be aligned
            lines = (line.rstrip(" \n") + "\n" for line in lines)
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

    def _fit(self, lines: list[str], separator: str) -> tuple[float, bool, bool]:
        even = 0.0
        if separator in "".join(lines[:HEAD]):
            rows, _, width = self._head(lines, separator)
            filled = [len(row) for row in rows if "".join(row).strip()]
            even = filled.count(width) / len(filled) if width > 1 else 0.0
        # A header that splits like its rows outranks the decimal commas that only the rows have.
        return even, even > 0 and separator == "\t", separator != ","

    def _quoted_properly(self, text: str, loosely: bool = False) -> bool:
        """`loosely` allows padding around quotes, and quotes inside a cell, as in 5" disk."""
        if not self._quote or self._quote not in text:
            return True
        quote, end = (f"\\x{ord(mark):02x}" for mark in (self._quote, self.separator))
        quoted, plain = f"(?:{quote}[^{quote}]*{quote})+", f"[^{quote}{end}\\n]*"
        if loosely:
            quoted, plain = f" *{quoted} *", f" *(?:[^ {quote}{end}\\n][^{end}\\n]*)?"
        cell = f"(?:{quoted}|{plain})"
        return bool(pl.Series([text]).str.contains(f"\\A(?:{cell}[{end}\\n])*{cell}\\z")[0])

    def _quotes_are_text(self, text: str) -> bool:
        """Whether every line is a full row, though the quotes are broken or would join lines."""
        lines = [line for line in text.split("\n") if line]
        counts = {line.count(self.separator) for line in lines}
        if len(counts) > 1 or counts == {0}:
            return False
        joined = sum(1 for _ in self._reader(lines, self.separator)) < len(lines)
        return joined or not self._quoted_properly(text, loosely=True)

    def chunks(self) -> Iterator[str]:
        """Runs of whole rows, properly quoted."""
        text, line = self._text, self.line
        while text:
            more = self._stream.read(self._chunk)
            # A short end of the file joins this run, so that any footer is in one piece.
            if len(more) < min(self._chunk, _FOOTER_CHARACTERS):
                text, more = self._without_footer(text + more, line), ""
            for end in self._ends(text) if more else [len(text)]:
                if (chunk := self._tidied(text[:end])) is not None:
                    yield chunk
                    text, line = text[end:], line + text.count("\n", 0, end)
                    break
            else:
                if not more or len(text) > _LONGEST_ROW:
                    raise self.fault(text, line)
            text += more

    def _cells_of(self, line: str) -> list[str]:
        return next(self._reader([line], self.separator), [])

    def _without_footer(self, text: str, line: int) -> str:
        """The file's last text less any notes under the table, which the header's notes record."""
        body = text.rstrip(f" \n{self.separator}")
        end = f"{text[len(body) :]}\n".index("\n") + len(body)
        row = self._cells_of(text[body.rfind("\n") + 1 : end])
        if "".join(row).strip() and not could_be_note(row, self.width):
            return text  # the usual case, for which the other rows need no parsing
        tail = text[:end].rsplit("\n", TAIL)[-TAIL:]
        parsed = map(self._cells_of, tail)
        rows = {place: row for place, row in enumerate(parsed) if "".join(row).strip()}
        if not (notes := [*rows][footer_start([*rows.values()], [*rows], self.width) :]):
            return text
        kept = text[: end - len("\n".join(tail[notes[0] :]))]
        if self._quote and kept.count(self._quote) % 2:  # they are lines within a quoted cell
            return text
        first = line + kept.count("\n")
        self.header.notes.append(FooterSkipped(first, first + notes[-1] - notes[0]))
        return kept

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
        aligned = self.separator == " " and re.search(r"(?m)  |^ | $", text) is not None
        if self._quoted_properly(text):
            if not aligned:
                return text
        elif not self._quoted_properly(text, loosely=True):
            return None
        style: Any = {
            "delimiter": self.separator,
            "quotechar": self._quote or None,
            "lineterminator": "\n",
        }
        out = io.StringIO()
        csv.writer(out, **style).writerows(self._reader(io.StringIO(text), self.separator))
        return out.getvalue()

    def without_blank_lines(self, text: str) -> str:
        """Rows of empty cells stay."""
        quote = re.escape(self._quote or "\0")
        return re.sub(f"({quote}[^{quote}]*{quote})|^ *\n", r"\1", text, flags=re.MULTILINE)

    def guess(self) -> Schema:
        """The types of the first rows. Parsing is strict, so a later cell cannot be misread."""
        schema = self.as_text()
        for place in range(self.width if self._decimal != "," else 0):
            cells = [row[place] for row in self._sample[:30] if place < len(row)]
            cells = [cell for cell in cells if cell and cell not in MISSING]
            if not cells or not all(map(_FRACTION.fullmatch, cells)):
                continue
            if any(map(re.compile(LEADING_ZERO).match, cells)):
                continue
            if all(map(_WHOLE.fullmatch, cells)):
                schema[str(place)] = pl.Int64
            elif self._decimal or any("." in c and not re.match(AMBIGUOUS, c) for c in cells):
                schema[str(place)] = pl.Float64
        return schema

    def as_text(self) -> Schema:
        """Every cell as it is spelled."""
        return dict.fromkeys(map(str, range(self.width)), pl.String)

    def _body(self, text: str) -> str:
        # polars takes the width from the first line, so an empty row of full width goes first.
        return (self.separator * (self.width - 1) or "0") + "\n" + text

    def _read(self, body: str, schema: Schema, columns: list[int] | None = None) -> pl.DataFrame:
        style: Any = {"separator": self.separator, "quote_char": self._quote or None}
        return pl.read_csv(
            body.encode(), has_header=False, schema=schema, columns=columns, **style
        )[1:]

    def spelled(self, chunks: list[str], place: int) -> pl.Series:
        """One column of some chunks, as text."""
        parts = (self._read(self._body(chunk), self.as_text(), [place]) for chunk in chunks)
        return pl.concat(parts).to_series()

    def parse(self, text: str, schema: Schema, line: int) -> pl.DataFrame:
        """`schema` is widened in place where a cell does not suit it."""
        body, cells = self._body(text), None
        numeric = any(kind != pl.String for kind in schema.values())
        # The parser would take a postcode's leading zero without a word.
        if not numeric or not pl.Series([body]).str.contains(self._zero_led)[0]:
            with suppress(pl.exceptions.PolarsError):
                cells = self._read(body, schema)
        if cells is None:
            try:
                cells = _narrowed(self._read(body, self.as_text()), schema, self._decimal == ".")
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
                """quote='none' if they are plain text, or quote='"' if they are meant."""
            )
        return cells

    def fault(self, text: str, line: int) -> DataError:
        """Find the row that could not be read."""
        cause, rows = "a row is too long", self._reader(io.StringIO(text), self.separator, True)
        try:
            for row in rows:
                if len(row) > self.width:
                    cause = f"row {line} has {len(row)} cells, but the header has {self.width}"
                    break
                line += 1
        except csv.Error:
            cause = (
                f"the quotes in row {line} do not pair up. If they are plain text, use quote='none'"
            )
        return DataError(f"Cannot read {self._file}: {cause}.")


def _head_end(text: str) -> int:
    """After the whole lines that are enough to show the layout, and at least three."""
    third = len(text) - len(text.split("\n", 3)[-1])
    return max(text.rfind("\n", 0, _HEAD_CHARACTERS) + 1, third) or len(text)


def _narrowed(cells: pl.DataFrame, schema: Schema, points: bool) -> pl.DataFrame:
    """Give each column the first type, from that in the schema on, that holds all its cells.

    Unless `points` are known to be decimal marks, whole numbers do not widen to fractions.
    """
    kinds, columns = [pl.Int64, pl.Float64, pl.String], []
    for column in cells:
        absent = column.is_in(("", *MISSING)).fill_null(True)
        allowed = kinds[kinds.index(schema[column.name]) :]
        if len(allowed) > 1 and column.str.contains(LEADING_ZERO).any():
            allowed = [pl.String]
        elif len(allowed) > 2 and (not points or (column.str.len_bytes() > 18).any()):
            allowed = [pl.Int64, pl.String]
        for kind in allowed:
            typed = column.cast(kind, strict=False)
            if not (typed.is_null() & ~absent).any():
                break
        schema[column.name] = kind
        columns.append(typed)
    return pl.DataFrame(columns)
