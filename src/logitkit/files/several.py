"""One file, or the files of a folder or a glob, as one table."""

import glob
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import polars as pl

from logitkit.arrays import Mask
from logitkit.data.arrow import Categories
from logitkit.errors import DataError, listing
from logitkit.files.opening import ENDINGS, TableFile, stamp_of
from logitkit.files.options import ReadOptions
from logitkit.files.table import FileColumn, FileTable

_HIDDEN = (".", "_", "~$")  # as in pyarrow's datasets, and Excel's lock files


def require_same_columns(
    names: Sequence[str], where: str, first: Sequence[str], origin: str
) -> None:
    """Their order may differ."""
    these, usual = ({name.casefold(): name for name in each} for each in (names, first))
    ways = []
    if lacks := [name for key, name in usual.items() if key not in these]:
        ways.append(f"lacks {listing(lacks)}")
    if adds := [name for key, name in these.items() if key not in usual]:
        ways.append(f"adds {listing(adds)}")
    if ways:
        raise DataError(
            f"The columns of {where} differ from those of {origin}: it {' and '.join(ways)}."
        )


def _matching(root: Path, pattern: Path) -> list[Path]:
    """The files that match, and those in folders that do. Hidden ones have to be asked for."""
    asked = [part for part in pattern.parts if part.startswith(_HIDDEN)]
    named_ending = bool(pattern.suffix) and not glob.has_magic(pattern.suffix)

    def is_hidden(part: str) -> bool:
        return part.startswith(_HIDDEN) and not any(fnmatch(part, each) for each in asked)

    files = set()
    for match in root.glob(str(pattern)):
        for path in match.rglob("*") if match.is_dir() else [match]:
            is_table = path.suffix.lower() in ENDINGS or (named_ending and path == match)
            if (
                is_table
                and path.is_file()
                and not any(map(is_hidden, path.relative_to(root).parts))
            ):
                files.add(path)
    return sorted(files)


class FileSet:
    """The files of one table.

    Files are taken in the order of their names. A folder named key=value adds that column.
    """

    def __init__(self, path: Path, reading: ReadOptions) -> None:
        self._path, self._reading, self.paths, self._root = path, reading, [path], path.parent
        self.alone = not path.is_dir() and (path.exists() or not glob.has_magic(str(path)))
        if path.is_dir():
            self._root, self.paths = path, _matching(path, Path("*"))
        elif not self.alone:
            self._root = next(each for each in path.parents if not glob.has_magic(str(each)))
            self.paths = _matching(self._root, path.relative_to(self._root))
        if not self.paths:
            raise DataError(f"There are no tables at {path}.")
        self._stamps = {each: stamp_of(each) for each in self.paths}

    def file(self, path: Path) -> TableFile:
        """One of `paths`."""
        return TableFile(path, self._reading, self.alone)

    def check(self, path: Path | None = None) -> None:
        """Refuse a file that is no longer as it was found."""
        for each in self.paths if path is None else [path]:
            if stamp_of(each) != self._stamps[each]:
                raise DataError(
                    f"{each} has changed while it was in use. Fit again once it is still."
                )

    def estimated_bytes(self) -> float:
        """About the memory that a fit takes if it holds all the rows."""
        return sum(self.file(path).estimated_bytes() for path in self.paths)

    def batches(self, path: Path, cells: int) -> Iterator[tuple[FileTable, float]]:
        """One file's rows, each batch with the share of the file that is done."""
        file = self.file(path)
        for table in file.batches(True, cells):
            self.check(path)
            yield self._keyed(table, path), file.done

    def _keyed(self, table: FileTable, path: Path) -> FileTable:
        folders = path.relative_to(self._root).parts[:-1]
        pairs = (map(unquote, folder.split("=", 1)) for folder in folders if "=" in folder)
        keys = {
            key: None if value == "__HIVE_DEFAULT_PARTITION__" else value
            for key, value in pairs
            if key not in table.names
        }
        return table.extended(keys) if keys else table

    def whole(self) -> FileTable:
        """All rows of all files."""
        if self.alone:
            return self.file(self._path).whole()
        tables = [
            self._keyed(each, path) for path in self.paths for each in self.file(path).tables()
        ]
        if not tables:
            raise DataError(f"The files at {self._path} have no rows of data.")
        for table in tables:
            require_same_columns(table.names, table.file, tables[0].names, tables[0].file)
        return _Joined(tables)


def _stacked(name: str, tables: list[FileTable]) -> FileColumn:
    parts = [table.parsed(name) for table in tables]

    def text() -> pl.Series:
        return pl.concat([part.text().alias(name) for part in parts])

    def categories() -> Categories | None:
        found = [each for part in parts if (each := part.categories())]
        if len(found) < len(parts) or any(each.levels is None for each in found):
            return Categories(None, found[0].ordered) if len(found) == len(parts) else None
        levels = dict.fromkeys(level for each in found for level in each.levels or ())
        return Categories(tuple(levels), found[0].ordered and len(set(found)) == 1)

    labelled: dict[str, Any] = {
        "value_labels": _agreed_labels(name, tables),
        "label": parts[0].label,
    }
    kinds = {part.values.dtype for part in parts}
    try:
        if len(kinds) == 1 or all(kind.is_numeric() for kind in kinds):
            frames = [part.values.to_frame(name) for part in parts]
            values = pl.concat(frames, how="vertical_relaxed").to_series()
            if values.dtype != pl.String:
                spelled = text if any(part.spelled for part in parts) else None
                return FileColumn(values, spelled, categories=categories, **labelled)
        return FileColumn(text(), typed=np.concatenate(list(map(_typed_cells, parts))), **labelled)
    except pl.exceptions.PolarsError:
        raise DataError(
            f"Column {name!r} has types that do not go together in {tables[0].file} and others."
        ) from None


def _agreed_labels(name: str, tables: list[FileTable]) -> dict[Any, str]:
    agreed: dict[Any, str] = {}
    for table in tables:
        for code, label in (table.parsed(name).value_labels or {}).items():
            if agreed.setdefault(code, label) != label:
                raise DataError(
                    f"In column {name!r} the code {code!r} is {label!r} in {table.file}, but "
                    f"{agreed[code]!r} in another file. Give the files the same codes."
                )
    return agreed


def _typed_cells(column: FileColumn) -> Mask:
    if column.typed is not None:
        return column.typed
    typed = column.values.dtype.is_numeric() and column.spelled is None
    return np.asarray(column.values.is_not_null().to_numpy() & typed)


class _Joined(FileTable):
    """The tables of several files, one under the other."""

    def __init__(self, tables: list[FileTable]) -> None:
        first, lines = tables[0], np.concatenate([table.lines for table in tables])
        style = first.style
        if any(table.style.origin != style.origin for table in tables):
            style = style._replace(origin="several separators")
        super().__init__(
            [_stacked(name, tables) for name in first.names], first.names, lines, style
        )
        self.layout_notes = list(dict.fromkeys(n for table in tables for n in table.layout_notes))
        self._files = [table.file for table in tables]
        self._ends = np.cumsum([table.n_rows for table in tables])

    def place(self, row: int) -> str:
        return f"row {self.lines[row]} of {self._files[self._ends.searchsorted(row, 'right')]}"
