"""Which columns `y ~ .` should leave out, and which values deserve a second look."""

import re

import numpy as np

from logitkit.arrays import Floats
from logitkit.tables.columns import Column, Factor, Unusable, missing_in

_MOST_MISSING = 0.4
_FEWEST_FOR_IDENTIFIER = 20
_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|index|key|rownames|uuid)$|^id[\W_]|^unnamed|^row[\W_]?(num|no))|[a-z]I[dD]$"
)
_FAR = 1000  # in widths of the middle half of the values


def reason_to_leave_out(name: str, column: Column | Unusable) -> str | None:
    """Why a column cannot be a predictor, if it cannot."""
    if isinstance(column, Unusable):
        return f"holds {column.kind}"
    absent = missing_in(column)
    if absent.mean() > _MOST_MISSING:
        return f"{absent.mean():.0%} missing"
    values = (column.codes if isinstance(column, Factor) else column)[~absent]
    if values.min() == values.max():
        return "constant"
    if len(values) < _FEWEST_FOR_IDENTIFIER:
        return None
    if isinstance(column, Factor):
        distinct = np.count_nonzero(column.counts())
        if distinct <= 0.5 * len(values):
            return None
        words = np.mean([len(str(level).split()) for level in column.levels[:200]])
        return (
            f"free text; to use it, add text({name}) and a penalty" if words > 5 else "identifier"
        )
    # Sorted measurements also count up, so a number is an identifier only if its name agrees.
    if _IDENTIFIER_NAME.search(name) and (values == np.round(values)).all():
        return "identifier" if len(np.unique(values)) > 0.5 * len(values) else None
    return None


def far_row(values: Floats) -> int | None:
    """The row of a value far beyond the rest, such as a 9999999 that stands for missing."""
    if values.dtype.kind == "b":
        return None
    probe = np.sort(values[:: len(values) // 400 + 1]).astype(np.float64)
    low, high = probe[len(probe) // 4], probe[3 * len(probe) // 4]
    for row in int(values.argmax()), int(values.argmin()):
        if high > low and abs(float(values[row]) - low) > _FAR * (high - low):
            return row
    return None
