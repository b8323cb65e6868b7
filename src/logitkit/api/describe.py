"""`describe` and `read`: a first look at a table."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from logitkit.data.columns import Factor, Unusable
from logitkit.errors import DataError
from logitkit.files.access import open_table
from logitkit.files.atomic import Location
from logitkit.files.options import ReadKeywords, ReadOptions
from logitkit.files.several import FileSet
from logitkit.report.description import Description

if TYPE_CHECKING:
    import pandas as pd


def describe(data: Any, target: str | None = None, **reading: Unpack[ReadKeywords]) -> Description:
    """Each column's type, gaps, statistics and levels, as `fit` would read it.

    Args:
        data: A table, or the path of a file.
        target: The outcome's column.
        reading: The options of `fit` for a file: `sheet`, `encoding`, `decimal`, `separator`,
            `quote`, `header`, `names` and `na_values`.

    Returns:
        A document that prints. Its `table` is a frame with a row for each column.

    Examples:
        >>> print(lk.describe(data, target="ill"))
    """
    table = open_table(data, ReadOptions(**reading))
    if not table.n_rows:
        raise DataError("The data has no rows.")
    return Description.of(table, target)


def read(path: Location, **reading: Unpack[ReadKeywords]) -> "pd.DataFrame":
    """A file as `fit` reads it: numbers, tidied labels as categories, and dates as they are.

    Args:
        path: A file, a folder or a glob.
        reading: The options of `fit` for a file: `sheet`, `encoding`, `decimal`, `separator`,
            `quote`, `header`, `names` and `na_values`.

    Returns:
        A pandas frame.

    Examples:
        >>> data.to_csv("patients.csv", sep=";", decimal=",", index=False)
        >>> lk.read("patients.csv")
    """
    import pandas as pd

    table = FileSet(Path(path).expanduser(), ReadOptions(**reading)).whole()
    columns: dict[str, Any] = {}
    for name in table.names:
        column = table.peek(name)
        if isinstance(column, Factor):
            codes, levels, ordered = column
            columns[name] = pd.Categorical.from_codes(codes, pd.Index(levels), ordered)
        elif isinstance(column, Unusable):
            columns[name] = table.parsed(name).values.to_list()
        else:
            columns[name] = column
    return pd.DataFrame(columns)
