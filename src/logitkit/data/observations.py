"""Choosing the rows of a table that a model uses, and accounting for the others."""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from logitkit.arrays import Floats, Integers, Mask
from logitkit.data.columns import Column, missing_in, row_place
from logitkit.data.table import Table
from logitkit.errors import DataError


@dataclass(frozen=True)
class Observations:
    """The complete rows of some columns."""

    table: Table
    columns: dict[str, Column]
    rows: Integers | None
    """Their places in the table, if some rows are left out."""
    missing: dict[str, int]
    """How many values each incomplete column lacks."""
    n_dropped: int

    @property
    def n_rows(self) -> int:
        return self.table.n_rows if self.rows is None else len(self.rows)

    def index(self) -> Any:
        """What results by row are indexed with."""
        return self.table.index(self.rows)

    def place(self, row: int) -> str:
        """Where a user finds one of these rows."""
        return self.table.place(row if self.rows is None else int(self.rows[row]))


def complete_rows(
    table: Table,
    columns: Mapping[str, Column],
    present: Mask | None = None,
    refuse: bool = False,
    optional: Container[str] = (),
) -> Observations:
    """Drop the rows with a missing value, or refuse them, unless its column is `optional`.

    Rows that are not `present` are ignored.
    """
    dropped, missing = np.zeros(table.n_rows, bool), {}
    for name, column in columns.items():
        if name in optional:
            continue
        absent = missing_in(column) if present is None else missing_in(column) & present
        if count := int(np.count_nonzero(absent)):
            if refuse:
                raise DataError(
                    f"Column {name!r} has {count:,} missing value(s) (NaN or blank), the first at "
                    f"{table.place(int(absent.argmax()))}. Drop or fill them first, or fit with "
                    "missing='impute'."
                )
            missing[name] = count
            dropped |= absent
    if not missing and present is None:
        return Observations(table, dict(columns), None, {}, 0)
    rows = np.flatnonzero(~dropped if present is None else present & ~dropped)
    kept: dict[str, Column] = {name: column.take(rows) for name, column in columns.items()}
    return Observations(table, kept, rows, missing, int(dropped.sum()))


def rows_with_weight(
    weights: Floats, name: str, place: Callable[[int], str] = row_place
) -> Mask | None:
    """Check weights. Returns which rows count, if some have a weight of zero."""
    if np.minimum.reduce(weights) > 0 and np.isfinite(np.maximum.reduce(weights)):
        return None
    if (bad := (weights < 0) | np.isinf(weights)).any():
        row = int(bad.argmax())
        raise DataError(
            f"{name} is {weights[row]:g} at {place(row)}. Weights must be finite and not negative."
        )
    if not (weights != 0).any():
        raise DataError(f"Every weight in {name} is zero. At least one must be non-zero.")
    return weights.astype(bool)


def sampling_weights(weights: Floats, mean: float | None = None) -> Floats:
    """Scaled to a mean of 1, as they count no observations. `mean` is that of all partitions."""
    return np.asarray(weights / (weights.mean() if mean is None else mean))


def has_fractions(weights: Floats) -> bool:
    """Whether they cannot be counts. Products such as 0.1 * 30 are whole, rounding aside."""
    return any(
        bool((abs(part - np.round(part)) > 1e-9 * part).any()) for part in (weights[:99], weights)
    )
