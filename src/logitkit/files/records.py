"""Columns of Python values, as workbooks and JSON Lines give them: any cell has any type."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from logitkit.data.formats import CellStyle
from logitkit.errors import DataError
from logitkit.files.table import FileColumn, FileTable


def cell_text(value: object) -> str:
    """A cell as it would be typed."""
    if type(value) is float:
        return repr(value).removesuffix(".0")
    if type(value) is bool:
        return str(value).upper()
    return json.dumps(value) if type(value) in (list, dict) else str(value)


def column_of(values: Sequence[Any]) -> FileColumn:
    """As text, so that a late value of another type is not lost; numbers are marked as such."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {str}:
        text = pl.Series(values, dtype=pl.String)
        return FileColumn(text.set(text == "", None), typed=np.zeros(len(values), bool))
    if kinds <= {int, float}:
        numbers = pl.Series(values, dtype=pl.Float64, strict=False).fill_nan(None)
        if numbers.null_count() == values.count(None) and (numbers.abs() < 2**53).all():
            text = numbers.cast(pl.String).str.strip_suffix(".0")
            return FileColumn(text, typed=numbers.is_not_null().to_numpy())
    cells = [
        None if value in (None, "") or value != value else cell_text(value) for value in values
    ]
    typed = np.array([type(value) in (float, int) and value == value for value in values], bool)
    return FileColumn(pl.Series(cells, dtype=pl.String), typed=typed)


def json_tables(batches: Iterable[list[str]], file: str, style: CellStyle) -> Iterator[FileTable]:
    """A table for each batch of lines. It has every key that has been seen so far."""
    names: dict[str, None] = {}
    first = 1
    for lines in batches:
        numbered = {number: line for number, line in enumerate(lines, first) if line.strip()}
        records = _records(numbered, file)
        for record in records:
            if not record.keys() <= names.keys():
                names |= dict.fromkeys(record)
        first += len(lines)
        if names and records:
            columns = [column_of([record.get(name) for record in records]) for name in names]
            yield FileTable(columns, list(names), np.array(list(numbered)), style)


def _records(lines: dict[int, str], file: str) -> list[dict[str, Any]]:
    """Parsed as one array, which is three times as fast. Line by line only to name a fault."""
    with suppress(ValueError, RecursionError):
        records: list[Any] = json.loads(f"[{','.join(lines.values())}]")
        if len(records) == len(lines) and set(map(type, records)) == {dict}:
            return records
    return [_record(line, number, file) for number, line in lines.items()]


def _record(line: str, number: int, file: str) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        raise DataError(f"Line {number} of {file} is not one JSON object, as JSON Lines needs.")
    return record
