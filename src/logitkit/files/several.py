"""One file, or the files of a folder or a glob, as one table."""

import glob
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import polars as pl

from logitkit.errors import DataError, listing
from logitkit.files.opening import ENDINGS, TableFile
from logitkit.files.options import Reading
from logitkit.files.table import FileTable


def require_same_columns(
    names: Sequence[str], where: str, first: Sequence[str], origin: str
) -> None:
    """Their order may differ."""
    own, usual = ({name.casefold(): name for name in each} for each in (names, first))
    lacks, adds = ([a[key] for key in a if key not in b] for a, b in ((usual, own), (own, usual)))
    if lacks or adds:
        ways = [f"lacks {listing(lacks)}"] * bool(lacks) + [f"adds {listing(adds)}"] * bool(adds)
        raise DataError(
            f"The columns of {where} differ from those of {origin}: it {' and '.join(ways)}."
        )


class FileSet:
    """Files are taken in the order of their names. A folder named key=value adds that column."""

    def __init__(self, path: Path, reading: Reading) -> None:
        self._path, self._reading, self.paths, self._root = path, reading, [path], path.parent
        self.alone = not path.is_dir() and (path.exists() or not glob.has_magic(str(path)))
        if path.is_dir():
            self._root, hidden = path, (".", "_")
            self.paths = sorted(
                own
                for own in path.rglob("*")
                if own.is_file()
                and own.suffix.lower() in ENDINGS
                and not any(part.startswith(hidden) for part in own.relative_to(path).parts)
            )
        elif not self.alone:
            self._root = next(own for own in path.parents if not glob.has_magic(str(own)))
            self.paths = sorted(
                own for own in self._root.glob(str(path.relative_to(self._root))) if own.is_file()
            )
        if not self.paths:
            raise DataError(f"There are no tables at {path}.")
        self._stamps = {own: _stamp(own) for own in self.paths}

    def file(self, path: Path) -> TableFile:
        """One of `paths`."""
        return TableFile(path, self._reading, self.alone)

    def check(self, path: Path | None = None) -> None:
        """Refuse a file that is no longer as it was found."""
        for own in self.paths if path is None else [path]:
            if _stamp(own) != self._stamps[own]:
                raise DataError(
                    f"{own} has changed while it was in use. Fit again once it is still."
                )

    def estimated_bytes(self) -> float:
        """About the memory that a fit takes if it holds all the rows."""
        return sum(self.file(own).estimated_bytes() for own in self.paths)

    def batches(self, path: Path, typed: bool, cells: int) -> Iterator[tuple[FileTable, float]]:
        """One file's rows, each batch with the share of the file that is done."""
        file = self.file(path)
        for table in file.batches(typed, cells):
            self.check(path)
            yield self._keyed(table, path), file.done

    def _keyed(self, table: FileTable, path: Path) -> FileTable:
        folders = path.relative_to(self._root).parts[:-1]
        pairs = (map(unquote, own.split("=", 1)) for own in folders if "=" in own)
        if not (keys := {key: value for key, value in pairs if key not in table.names}):
            return table
        values = (None if own == "__HIVE_DEFAULT_PARTITION__" else own for own in keys.values())
        added = (pl.lit(own, pl.String).alias(f"key {place}") for place, own in enumerate(values))
        keyed = FileTable(
            table.cells.with_columns(added),
            [*table.names, *keys],
            table.lines,
            table.decimal,
            table.typed,
        )
        keyed.file = table.file
        return keyed

    def whole(self) -> FileTable:
        """All rows of all files."""
        if self.alone:
            return self.file(self._path).whole()
        tables = [self._keyed(own, path) for path in self.paths for own in self.file(path).tables()]
        if not tables:
            raise DataError(f"The files at {self._path} have no rows of data.")
        first = tables[0]
        for own in tables:
            require_same_columns(own.names, own.file, first.names, first.file)
        columns = [
            _stacked([own.series(name) for own in tables], name, tables) for name in first.names
        ]
        return _Joined(pl.DataFrame(columns), tables)


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_size, path.stat().st_mtime_ns) if path.is_file() else None


def _stacked(parts: list[pl.Series], name: str, tables: list[FileTable]) -> pl.Series:
    if len({own.dtype for own in parts}) > 1 and not all(own.dtype.is_numeric() for own in parts):
        parts = [own.cast(pl.String) for own in parts]
    try:
        return pl.concat([own.to_frame() for own in parts], how="vertical_relaxed").to_series()
    except pl.exceptions.PolarsError:
        raise DataError(
            f"Column {name!r} has types that do not go together in {tables[0].file} and others."
        ) from None


class _Joined(FileTable):
    def __init__(self, cells: pl.DataFrame, tables: list[FileTable]) -> None:
        marks = {own.decimal: own.file for own in tables if own.decimal}
        if len(marks) > 1:
            raise DataError(
                f"{marks[',']} has decimal commas and {marks['.']} has not. Save them alike."
            )
        lines, typed = (
            np.concatenate([own.lines for own in tables]),
            all(own.typed for own in tables),
        )
        super().__init__(cells, tables[0].names, lines, next(iter(marks), None), typed)
        self._files, self._ends = (
            [own.file for own in tables],
            np.cumsum([own.n_rows for own in tables]),
        )

    def place(self, row: int) -> str:
        return f"row {self.lines[row]} of {self._files[self._ends.searchsorted(row, 'right')]}"
