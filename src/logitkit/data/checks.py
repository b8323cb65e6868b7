"""What in a table deserves a second look: codes for missing, far values, leaks and counts."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from math import prod

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.data.columns import Column, Factor, factorise
from logitkit.data.table import Table
from logitkit.errors import DataError

_COUNT_NAME = re.compile(r"(?i)n|counts?|freq\.?|frequency|cases|total|number|weights?|wt")
_MEASURE_NAME = re.compile(
    r"(?i)percent|pct|%|rate$|score|mean|average|price|cost|yield|response|time|(^|[\W_])age$"
)
_UNIT_NAME = re.compile(r"(?i)(subject|participant|patient|person|animal|block|plot)[\W_]?(id)?|id")
_CODE = re.compile(r"-?(9+(\.9+)?|9+[5-8]|(88|77|66)[6-8]*)|-[178]")
_MOST_CODES = 4  # at one end, as in 996 to 999
_MOST_CELLS = 100_000  # in a table of counts
_PROBE = 2000
_FAR = 1000  # in widths of the middle half of the values


def _is_code(value: float) -> bool:
    if not abs(value) < 1e15:
        return False
    return _CODE.fullmatch(f"{value:.7g}" if value % 1 else f"{value:.0f}") is not None


def extremes(values: Floats) -> tuple[float, float]:
    """The least and the greatest, gaps aside."""
    return _end(values, -1), _end(values, 1)


def missing_codes(values: Floats, ends: tuple[float, float]) -> list[float]:
    """Values such as 9999 or -99 that stand apart from the others, and so probably mean missing.

    `ends` are the `extremes` of the values.
    """
    candidates, rest = list[float](), values
    for sign in (1, -1) if any(map(_is_code, ends)) else ():
        for _ in range(_MOST_CODES):
            if not len(rest) or not _is_code(end := _end(rest, sign)):
                break
            candidates.append(end)
            rest = rest[rest != end]
    if not candidates or not len(rest) or not (low := _end(rest, -1)) < (high := _end(rest, 1)):
        return _spike(values, ends[1])

    def stands_apart(code: float) -> bool:
        long, gap = abs(code) > 990, max(code - high, low - code)
        if (count := int(np.count_nonzero(values == code))) < (2 if long else 3):
            return False
        if code == -1:  # an ordinary number beside 0, and "never" where most rows have it
            return low > 0 and count <= len(values) / 2
        if not long and 0 < code < 1.5 * high:  # a September, or the year 95
            return False
        return code < 0 <= low or gap >= (high - low) * (0.5 if long else 1.0)

    return sorted(filter(stands_apart, candidates)) or _spike(values, ends[1])


def _end(values: Floats, sign: int) -> float:
    return float((np.fmax if sign > 0 else np.fmin).reduce(values))


def _spike(values: Floats, greatest: float) -> list[float]:
    """A run of nines that is far commoner than any other value, though not at an end."""
    if not greatest >= 9999:
        return []
    probe = values[:: len(values) // _PROBE + 1]
    probe = probe[np.isfinite(probe)]
    if not (probe / 10_000 % 1 > 0.9998).any():
        return []
    distinct, counts = np.unique(probe, return_counts=True)
    counts[distinct == 0] = 0
    top, value = int(counts.argmax()), float(distinct[counts.argmax()])
    nines = re.fullmatch(r"9{4,}", f"{value:.10g}") is not None
    return [value] if nines and counts[top] >= 3 * np.delete(counts, top).max(initial=1) + 2 else []


def has_far_value(values: Floats, ends: tuple[float, float]) -> bool:
    """Whether one of the `ends` lies far beyond the rest."""
    probe = np.sort(values[:: len(values) // 400 + 1]).astype(np.float64)
    if not len(probe := probe[: probe.searchsorted(np.nan)]):
        return False
    low, high = probe[len(probe) // 4], probe[3 * len(probe) // 4]
    reach = max(ends[1] - low, low - ends[0])
    return bool(high > low and reach > _FAR * (high - low))


class LeakTest:
    """Whether a column alone makes at most 2% of the errors of guessing the commonest class."""

    def __init__(self, labels: Integers, weights: Floats | None) -> None:
        self._labels, self._weights = labels, weights
        # As many rows of each class, however rare it is, rule out nearly every column.
        by_class = [np.flatnonzero(labels == label) for label in range(min(labels.max() + 1, 50))]
        most = _PROBE // len(by_class)
        self._probe = np.concatenate([rows[:: len(rows) // most + 1] for rows in by_class])

    def __call__(self, column: Column) -> bool:
        probe = self._probe
        if (
            len(probe) < len(self._labels)
            and _error_share(column.take(probe), self._labels[probe]) > 0.2
        ):
            return False
        return _error_share(column, self._labels, self._weights) <= 0.02


def _error_share(column: Column, labels: Integers, weights: Floats | None = None) -> float:
    totals = np.bincount(labels, weights)
    if (errors := totals.sum() - totals.max()) < 10:
        return 1.0
    values = column.codes if isinstance(column, Factor) else column
    distinct, groups = np.unique(values, return_inverse=True)
    if isinstance(column, Factor) and len(distinct) > len(labels) / 5:
        return 1.0
    table = np.bincount(groups * len(totals) + labels, weights, len(distinct) * len(totals))
    table = table.reshape(len(distinct), -1)
    left = totals.sum() - table.max(1).sum()
    if not isinstance(column, Factor):  # each class must have one stretch of the values
        left += max(int(np.count_nonzero(np.diff(table.argmax(1)))) - len(totals) + 1, 0) / 2
    return float(left / errors)


def may_be_table_of_counts(n_rows: int, n_columns: int) -> bool:
    """Whether a table is small enough to be checked, where that means reading it again."""
    return n_rows <= _MOST_CELLS and n_rows * n_columns <= 10 * _MOST_CELLS


def names_counts(name: str) -> bool:
    """Whether a column of counts might be called so."""
    return _COUNT_NAME.fullmatch(name) is not None


def refuse_table_of_counts(
    table: Table, spare: Collection[str], inputs: Mapping[str, Column], outcome: Column
) -> None:
    """Stop if one of the `spare` columns counts rows that list each combination once.

    Such a column has a name like Freq, or is the only number among the predictors.
    """
    if table.n_rows > _MOST_CELLS:
        return
    name = next((n for n in sorted(spare) if _counts_rows(table, n, spare, inputs, outcome)), None)
    if name is None:
        return
    raise DataError(
        f"This looks like a table of counts: each combination has one row, and {name!r} says how "
        f"often it occurs. Use weights={name!r}. If it is no count, name it in a formula, or use "
        f"ignore={name!r}."
    )


def _counts_rows(
    table: Table, name: str, spare: Collection[str], inputs: Mapping[str, Column], outcome: Column
) -> bool:
    if not (names_counts(name) or _may_be_unnamed_count(name, inputs)):
        return False
    with suppress(DataError):
        counts = table.column(name)
        if isinstance(counts, Factor) or counts.min() < 0 or (counts % 1).any() or counts.max() < 3:
            return False
        others = [column for key, column in inputs.items() if key != name]
        # A formula may use only some of the factors that make the rows distinct.
        for other in (table.peek(key) for key in spare if key != name and key not in inputs):
            if isinstance(other, Factor) and len(other.levels) <= table.n_rows / 2:
                others.append(other)
        return _lists_combinations(others, outcome)
    return False


def _may_be_unnamed_count(name: str, inputs: Mapping[str, Column]) -> bool:
    """Whether it is the only numeric predictor, and nothing shows it to be a measurement.

    An experiment lists each combination once too. Its names can tell it, or values that are
    closer together than chance would leave any counts.
    """
    numeric = [key for key, column in inputs.items() if not isinstance(column, Factor)]
    if numeric != [name] or len(inputs) == 1 or len(values := np.asarray(inputs[name])) < 8:
        return False
    if _MEASURE_NAME.search(name) or any(map(_UNIT_NAME.fullmatch, inputs)):
        return False
    return bool(values.astype(np.float64).std() ** 2 > 0.5 * values.mean())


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
