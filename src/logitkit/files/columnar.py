"""Parquet and Arrow files. polars reads the values, and pyarrow the order of any categories."""

import json
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl

from logitkit.data.arrow import Categories, categories_of
from logitkit.data.formats import CellStyle
from logitkit.files.table import FileColumn, FileTable


class Columnar:
    """A Parquet or Arrow file."""

    def __init__(self, source: Path | bytes, parquet: bool) -> None:
        self._source, self._parquet = source, parquet
        scan = pl.scan_parquet if parquet else pl.scan_ipc
        self._rows = scan(source, glob=False, hive_partitioning=False)
        self.schema = self._rows.collect_schema()
        self.n_rows: int = self._rows.select(pl.len()).collect().item()

    def tables(self, size: int, style: CellStyle) -> Iterator[FileTable]:
        """Its rows, so many at a time."""
        categories, by_pandas = cache(self._categories), self._pandas_categoricals()
        for start in range(0, self.n_rows, size):
            cells = self._rows.slice(start, size).collect()
            columns = [
                FileColumn(
                    each, categories=partial(categories, each.name, by_pandas.get(each.name))
                )
                for each in cells
            ]
            yield FileTable(columns, cells.columns, np.arange(len(cells)) + start + 1, style)

    def _pandas_categoricals(self) -> dict[str, bool]:
        """Whether each is ordered. Parquet stores one of numbers as plain numbers."""
        notes = pl.read_parquet_metadata(self._source).get("pandas") if self._parquet else None
        return {
            column.get("field_name"): bool(column["metadata"]["ordered"])
            for column in json.loads(notes or "{}").get("columns", ())
            if column.get("pandas_type") == "categorical"
        }

    def _categories(self, name: str, ordered: bool | None) -> Categories | None:
        if self._parquet and self.schema[name] not in (pl.Categorical, pl.Enum):
            numeric = ordered is not None and self.schema[name].is_numeric()
            return Categories(None, bool(ordered)) if numeric else None
        import pyarrow as pa
        from pyarrow import ipc, parquet

        source = pa.BufferReader(self._source) if isinstance(self._source, bytes) else self._source
        if not self._parquet:
            with pa.memory_map(str(source)) if isinstance(source, Path) else source as stream:
                file = ipc.open_file(stream)
                coded = pa.types.is_dictionary(file.schema.field(name).type)
                return (
                    categories_of(file.get_batch(file.num_record_batches - 1), name)
                    if coded
                    else None
                )
        with parquet.ParquetFile(source) as file:  # in batches, as the file may be streamed
            found = [categories_of(batch, name) for batch in file.iter_batches(columns=[name])]
        if found[0] is None:
            return None
        levels = dict.fromkeys(level for each in found if each for level in each.levels or ())
        return found[0]._replace(levels=tuple(levels))
