"""`describe`: a first look at a table."""

from typing import Any

from logitkit.errors import DataError
from logitkit.files.access import open_table
from logitkit.files.options import Reading
from logitkit.report.description import Description


def describe(data: Any, target: str | None = None, **reading: Any) -> Description:
    """Each column's type, gaps, statistics and levels, as `fit` would read it.

    `target` adds the balance of its classes. `reading` takes `fit`'s options for a file.
    """
    table = open_table(data, Reading(**reading))
    if not table.n_rows:
        raise DataError("The data has no rows.")
    return Description.of(table, target)
