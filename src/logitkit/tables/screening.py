"""Which columns `y ~ .` should leave out, and what in a table deserves a second look."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from math import prod
from typing import Any, NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.errors import DataError
from logitkit.tables.columns import Column, Factor, Table, Unusable, factorise, missing_in

_MOST_MISSING = 0.4
_FEWEST_FOR_IDENTIFIER = 20
_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|index|key|rownames|uuid)$|^id[\W_]|^unnamed|^row[\W_]?(num|no))|[a-z]I[dD]$"
)
_DATE_NAME = re.compile(r"(?i:(^|[\W_])(date|day|dob)($|[\W_]))|[a-z]Date$")
_COUNT_NAME = re.compile(r"(?i)n|counts?|freq\.?|frequency|cases|total|number|weights?|wt")
_MOST_CELLS = 100_000  # in a table of counts
_PROBE = 2000
_FAR = 1000  # in widths of the middle half of the values


class Facts(NamedTuple):
    """What screening needs to know of a column."""

    n_rows: int
    n_known: int
    ends: tuple[float, float] | None
    """The least and the greatest value of a numeric column."""
    levels: Sequence[Any]
    """Of any other column, those that occur."""
    distinct_wholes: Callable[[], float]
    """How many values a numeric column has, if all are whole numbers; otherwise 0."""


def distinct_wholes(values: Floats) -> int:
    """See `Facts`."""
    return len(np.unique(values)) if (values == np.round(values)).all() else 0


def names_an_identifier(name: str) -> bool:
    """Sorted measurements also count up, so a number is an identifier only if its name agrees."""
    return _IDENTIFIER_NAME.search(name) is not None


def reason_to_leave_out(name: str, column: Column | Unusable) -> str | None:
    """Why a column cannot be a predictor, if it cannot."""
    if isinstance(column, Unusable):
        return f"holds {column.kind}"
    if isinstance(column, Factor):
        counts = column.counts()
        levels = [column.levels[place] for place in np.flatnonzero(counts)]
        return reason_from(name, Facts(len(column.codes), int(counts.sum()), None, levels, int))
    absent = missing_in(column)
    values = column[~absent] if absent.any() else column
    ends = (values.min(), values.max()) if len(values) else None
    return reason_from(
        name, Facts(len(column), len(values), ends, (), lambda: distinct_wholes(values))
    )


def reason_from(name: str, facts: Facts) -> str | None:
    """The same for a column that is not at hand."""
    n_rows, n_known, ends, levels, count_wholes = facts
    if (share := 1 - n_known / n_rows) > _MOST_MISSING + 1e-12:
        return f"{share:.0%} missing"
    if len(levels) == 1 or (ends and ends[0] == ends[1]):
        return "constant"
    if ends and _DATE_NAME.search(name) and 2e4 < ends[0] <= ends[1] < 6e4:
        return "holds dates, as a spreadsheet's day numbers"
    if n_known < _FEWEST_FOR_IDENTIFIER:
        return None
    if ends:
        return "identifier" if names_an_identifier(name) and count_wholes() > n_known / 2 else None
    if len(levels) <= n_known / 2:
        return None
    words = np.mean([len(str(level).split()) for level in levels[:200]])
    quoted = name if name.isidentifier() else f"`{name}`"
    advice = f"free text; to use it, put text({quoted}) in a formula and add a penalty"
    return advice if words > 5 else "identifier"


def far_row(values: Floats) -> int | None:
    """The row of a value far beyond the rest, such as a 9999999 that stands for missing."""
    if values.dtype.kind == "b":
        return None
    probe = np.sort(values[:: len(values) // 400 + 1]).astype(np.float64)
    low, high = probe[len(probe) // 4], probe[3 * len(probe) // 4]
    if np.isnan(probe[-1]) or np.isnan(values.max()):
        return far_row(np.where(np.isnan(values), np.nan_to_num(probe[0]), values))
    for row in int(values.argmax()), int(values.argmin()):
        if high > low and abs(float(values[row]) - low) > _FAR * (high - low):
            return row
    return None


def gives_away(column: Column, labels: Integers) -> bool:
    """Whether the column alone makes at most 2% of the errors of guessing the commonest class."""
    rows = slice(None, None, len(labels) // _PROBE | 1)
    values, labels = (column.codes if isinstance(column, Factor) else column)[rows], labels[rows]
    totals = np.bincount(labels)
    if (errors := len(labels) - int(totals.max())) < 10:
        return False
    distinct, groups = np.unique(values, return_inverse=True)
    if isinstance(column, Factor) and len(distinct) > len(labels) / 5:
        return False
    table = np.bincount(groups * len(totals) + labels, minlength=len(distinct) * len(totals))
    table = table.reshape(len(distinct), -1)
    left = len(labels) - table.max(1).sum()
    if not isinstance(column, Factor):  # each class must have one stretch of the values
        left += max(int(np.count_nonzero(np.diff(table.argmax(1)))) - len(totals) + 1, 0) / 2
    return bool(left <= 0.02 * errors)


def refuse_table_of_counts(
    table: Table, spare: Iterable[str], inputs: Mapping[str, Column], outcome: Column
) -> None:
    """Stop if one of the `spare` columns counts rows that list each combination once.

    Such a column has a name like Freq, or is the only number among the predictors.
    """
    numeric = [name for name, column in inputs.items() if not isinstance(column, Factor)]
    for name in sorted(spare) if table.n_rows <= _MOST_CELLS else ():
        named = _COUNT_NAME.fullmatch(name)
        if not named and not (numeric == [name] and len(inputs) > 1 and table.n_rows >= 8):
            continue
        with suppress(DataError):
            counts = table.column(name)
            if (
                isinstance(counts, Factor)
                or counts.min() < 0
                or (counts % 1).any()
                or counts.max() < 3
            ):
                continue
            others = [own for key, own in inputs.items() if key != name]
            # A formula may use only some of the factors that make the rows distinct.
            for own in (table.peek(key) for key in spare if key != name and key not in inputs):
                if isinstance(own, Factor) and len(own.levels) <= table.n_rows / 2:
                    others.append(own)
            if not _lists_combinations(others, outcome):
                continue
            break
    else:
        return
    raise DataError(
        f"This looks like a table of counts: each combination has one row, and {name!r} says how "
        f"often it occurs. Use --weights {name}. If it is no count, name it in a formula, or use "
        f"--ignore {name}."
    )


def _lists_combinations(predictors: list[Column], outcome: Column) -> bool:
    """Whether no row repeats, while the predictors' combinations recur with other outcomes."""
    factors = [factorise(column) for column in (*predictors, outcome)]
    n_rows = len(factors[0].codes)
    if prod(len(factor.levels) + 1 for factor in factors) < n_rows:
        return False
    combinations, distinct = np.zeros(n_rows, np.int64), [1]
    for factor in factors:
        pairs = combinations * (len(factor.levels) + 1) + factor.codes + 1
        seen, combinations = np.unique(pairs, return_inverse=True)
        distinct.append(len(seen))
    return distinct[-1] == n_rows >= 1.5 * distinct[-2]
