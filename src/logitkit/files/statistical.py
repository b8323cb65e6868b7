"""The files of SPSS, Stata and SAS, through pyreadstat. Declared missing values become gaps."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyreadstat

from logitkit.errors import DataError
from logitkit.files.options import ReadOptions
from logitkit.files.table import FileColumn, FileTable
from logitkit.notes.labelled import CatalogUsed

_READERS: dict[str, tuple[str, Any]] = {
    ".sav": ("SPSS", pyreadstat.read_sav),
    ".zsav": ("SPSS", pyreadstat.read_sav),
    ".por": ("SPSS", pyreadstat.read_por),
    ".dta": ("Stata", pyreadstat.read_dta),
    ".sas7bdat": ("SAS", pyreadstat.read_sas7bdat),
    ".xpt": ("SAS", pyreadstat.read_xport),
}
_CHUNK_CELLS = 10_000_000  # pyreadstat makes a Python object of each


def read_statistical(
    source: Path | bytes, ending: str, name: str, reading: ReadOptions
) -> FileTable:
    """The whole file, with its value labels and variable labels."""
    program, reader = _READERS[ending]
    reading.allow(f"a file of {program}", *(["encoding"] if ending != ".por" else []))
    reader = partial(reader, output_format="polars")
    if reading.encoding:
        reader = partial(reader, encoding=reading.encoding)

    def read(**options: Any) -> Any:
        with _as_data_error(name, program):
            return reader(io.BytesIO(source) if isinstance(source, bytes) else source, **options)

    described = read(metadataonly=True)[1]
    size, parts = max(_CHUNK_CELLS // max(len(described.column_names), 1), 1), list[pl.DataFrame]()
    while not parts or len(parts[-1]) == size:
        parts.append(read(row_offset=size * len(parts), row_limit=size)[0])
    cells = pl.concat([part for part in parts if len(part)] or parts, how="vertical_relaxed")
    value_labels, notes = described.variable_value_labels, []
    if program == "SAS" and isinstance(source, Path) and (catalog := _catalog_beside(source)):
        with _as_data_error(catalog.name, program):
            formats = pyreadstat.read_sas7bcat(catalog, output_format="dict")[1].value_labels
        used = described.variable_to_label.items()
        value_labels = {column: formats[each] for column, each in used if each in formats}
        notes = [CatalogUsed(catalog.name)] if value_labels else []
    labels = described.column_names_to_labels
    columns = [
        FileColumn(each, value_labels=value_labels.get(each.name), label=labels.get(each.name))
        for each in cells
    ]
    table = FileTable(columns, cells.columns, np.arange(len(cells)) + 1, reading.style("parquet"))
    table.layout_notes += notes
    return table


def _catalog_beside(path: Path) -> Path | None:
    """SAS keeps value labels in a file of their own."""
    usual = path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")
    return next(filter(Path.is_file, usual), None)


@contextmanager
def _as_data_error(name: str, program: str) -> Iterator[None]:
    try:
        yield
    except (
        pyreadstat.ReadstatError,
        pyreadstat.PyreadstatError,
        UnicodeError,
        OverflowError,
    ) as error:
        cause = str(error).rstrip(".")
        of_text = any(word in cause.lower() for word in ("encoding", "codec", "character set"))
        cure = " Name its encoding, as in encoding='cp1252'." if of_text else ""
        raise DataError(f"Cannot read {name} in the format {program}: {cause}.{cure}") from None
