"""`describe` and `read`: a first look at a table."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from logitkit.data.columns import Factor, Unusable
from logitkit.errors import DataError
from logitkit.files.access import open_table
from logitkit.files.atomic import Location
from logitkit.files.options import Gaps, ReadOptions
from logitkit.files.several import FileSet
from logitkit.report.description import Description

if TYPE_CHECKING:
    import pandas as pd


def describe(
    data: Any,
    target: str | None = None,
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    separator: str | None = None,
    quote: str | None = None,
    header: bool = True,
    names: Sequence[str] | None = None,
    na_values: Gaps = None,
) -> Description:
    """Each column's type, gaps, statistics and levels, as `fit` would read it.

    Args:
        data: A table, or the path of a file.
        target: The outcome's column.
        sheet, encoding, decimal, separator, quote, header, names, na_values: How to read a
            file, as in `fit`.

    Returns:
        A document that prints. Its `table` is a frame with a row for each column.

    Examples:
        >>> print(lk.describe(data, target="ill"))
    """
    table = open_table(data, ReadOptions.among(locals()))
    if not table.n_rows:
        raise DataError("The data has no rows.")
    return Description.of(table, target)


def read(
    path: Location,
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    separator: str | None = None,
    quote: str | None = None,
    header: bool = True,
    names: Sequence[str] | None = None,
    na_values: Gaps = None,
) -> "pd.DataFrame":
    """A file as `fit` reads it: numbers, tidied labels as categories, and dates as they are.

    Args:
        path: A file, a folder or a glob.
        sheet, encoding, decimal, separator, quote, header, names, na_values: How to read a
            file, as in `fit`.

    Returns:
        A pandas frame. Any variable labels of SPSS, Stata or SAS are in `attrs["variable_labels"]`.

    Examples:
        >>> data.to_csv("patients.csv", sep=";", decimal=",", index=False)
        >>> lk.read("patients.csv")
    """
    import pandas as pd

    table = FileSet(Path(path).expanduser(), ReadOptions.among(locals())).whole()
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
    frame = pd.DataFrame(columns)
    if table.variable_labels:
        frame.attrs["variable_labels"] = dict(table.variable_labels)
    return frame
