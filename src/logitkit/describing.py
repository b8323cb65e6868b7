"""`describe` and `read`: a first look at a table."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from logitkit.errors import DataError
from logitkit.files.access import open_table
from logitkit.files.atomic import Location
from logitkit.files.options import Reading
from logitkit.files.several import FileSet
from logitkit.report.description import Description
from logitkit.tables.columns import Factor, Unusable

if TYPE_CHECKING:
    import pandas as pd


def describe(data: Any, target: str | None = None, **reading: Any) -> Description:
    """Each column's type, gaps, statistics and levels, as `fit` would read it.

    `target` adds the balance of its classes. `reading` takes `fit`'s options for a file.
    """
    table = open_table(data, Reading(**reading))
    if not table.n_rows:
        raise DataError("The data has no rows.")
    return Description.of(table, target)


def read(path: Location, **reading: Any) -> "pd.DataFrame":
    """A file as `fit` reads it: numbers, tidied labels as categories, and dates as they are."""
    import pandas as pd

    table = FileSet(Path(path).expanduser(), Reading(**reading)).whole()
    columns: dict[str, Any] = {}
    for name, cells in zip(table.names, table.cells, strict=True):
        if isinstance(own := table.peek(name), Factor):
            columns[name] = pd.Categorical.from_codes(own.codes, pd.Index(own.levels), own.ordered)
        else:
            columns[name] = cells.to_list() if isinstance(own, Unusable) else own
    return pd.DataFrame(columns)
