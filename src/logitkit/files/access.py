"""Whatever a user passes as data, as a table."""

from os import PathLike
from pathlib import Path
from typing import Any

from logitkit.files.options import Reading
from logitkit.tables.columns import Table
from logitkit.tables.frames import as_table


def open_table(data: Any, reading: Reading | None = None) -> Table:
    """A frame, a mapping of columns, or the path of a file."""
    reading = reading or Reading()
    if isinstance(data, str | PathLike):
        from logitkit.files.several import FileSet

        return FileSet(Path(data).expanduser(), reading).whole()
    reading.allow("a table in memory")
    return as_table(data)
