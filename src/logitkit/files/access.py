"""Whatever a user passes as data, as a table."""

from os import PathLike
from pathlib import Path
from typing import Any

from logitkit.data.frames import as_table
from logitkit.data.table import Table
from logitkit.files.options import DEFAULT_READING, ReadOptions


def open_table(data: Any, reading: ReadOptions = DEFAULT_READING) -> Table:
    """A frame, a mapping of columns, or the path of a file."""
    if isinstance(data, str | PathLike):
        from logitkit.files.several import FileSet

        return FileSet(Path(data).expanduser(), reading).whole()
    reading.allow("a table in memory")
    return as_table(data, reading.gaps)
