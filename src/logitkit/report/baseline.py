"""The table that describes a study's rows by outcome or arm, with standardised differences."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import floor, isfinite, log10
from typing import Any

import numpy as np

from logitkit.arrays import Floats, Mask
from logitkit.data.columns import Column, Factor, factorise, missing_in
from logitkit.data.observations import rows_with_weight
from logitkit.data.table import Table
from logitkit.errors import DataError, OptionError
from logitkit.formula.screening import reason_to_leave_out
from logitkit.inference.changes import is_switch
from logitkit.report.document import for_json
from logitkit.report.journal import JournalTable

_MOST_GROUPS, _MOST_LEVELS = 20, 50
_SKEWED = 2.0


@dataclass(frozen=True, repr=False)
class BaselineTable(JournalTable):
    """A `JournalTable` that also holds its standardised differences as numbers."""

    differences: Mapping[str, float]
    """By column."""

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"standardised_differences": for_json(self.differences)}


def _moments(values: Floats, weights: Floats) -> tuple[float, float]:
    """The mean and the variance, with the divisor n - 1."""
    if not (n := len(values)):
        return np.nan, np.nan
    mean = float(np.average(values, weights=weights))
    spread = float(np.average((values - mean) ** 2, weights=weights))
    return mean, spread * n / (n - 1) if n > 1 else np.nan


def _distance(gap: Floats, covariance: Floats) -> float:
    """Mahalanobis's distance: infinite where the groups differ in a way that neither varies."""
    if not (np.isfinite(gap).all() and np.isfinite(covariance).all()):
        return np.nan
    solution = np.linalg.lstsq(covariance, gap, rcond=1e-10)[0]
    if not np.allclose(covariance @ solution, gap, atol=1e-8 * np.sqrt(covariance.max())):
        return np.inf
    return float(np.sqrt(max(float(gap @ solution), 0.0)))


def standardised_difference(groups: Sequence[tuple[Floats, Floats]]) -> float:
    """Yang and Dalton's (2012), from each group's means and covariance, averaged over pairs."""
    pairs = combinations(groups, 2)
    return float(np.mean([_distance(a - b, (A + B) / 2) for (a, A), (b, B) in pairs]))


class _Describer:
    """Makes the rows for each column. Its first group is everyone."""

    def __init__(self, groups: Sequence[Mask], weights: Floats | None) -> None:
        self._groups, self._weighted = groups, weights is not None
        self._weights = np.ones(len(groups[0])) if weights is None else weights

    def _split(self, values: Any, known: Mask) -> Iterator[tuple[Any, Floats]]:
        return ((values[rows & known], self._weights[rows & known]) for rows in self._groups)

    def numbers(
        self, label: str, column: Floats, as_median: bool | None
    ) -> tuple[list[list[str]], float]:
        parts = list(self._split(column.astype(np.float64), np.isfinite(column)))
        moments = [_moments(*part) for part in parts]
        mean, deviation = moments[0][0], np.sqrt(moments[0][1])
        if as_median is None:
            as_median = (
                deviation > 0 and abs(np.mean(((parts[0][0] - mean) / deviation) ** 3)) > _SKEWED
            )
        if as_median:
            # Without weights these are the usual quartiles, which interpolate.
            figures = [
                np.quantile(x, [0.5, 0.25, 0.75], **self._quantile_options(w))
                if len(x)
                else [np.nan]
                for x, w in parts
            ]
            deviation = np.ptp(figures[0]) or deviation
        else:
            figures = [np.array([centre, np.sqrt(variance)]) for centre, variance in moments]
        decimals = min(max(2 - floor(log10(deviation)), 0), 8) if deviation > 0 else 1
        if decimals > 1:  # journals give two digits of a small deviation, and three of a large one
            decimals -= 1
        pattern, kind = ("{} ({} to {})", "median (IQR)") if as_median else ("{} ({})", "mean (SD)")
        texts = ([f"{x:z,.{decimals}f}" for x in each if isfinite(x)] for each in figures)
        cells = [pattern.format(*each) if len(each) > 1 else "".join(each) for each in texts]
        sides = [(np.array([centre]), np.array([[variance]])) for centre, variance in moments[1:]]
        return [[f"{label}, {kind}", *cells]], standardised_difference(sides)

    def _quantile_options(self, weights: Floats) -> dict[str, Any]:
        return {"weights": weights, "method": "inverted_cdf"} if self._weighted else {}

    def levels(self, label: str, factor: Factor, only_last: bool) -> tuple[list[list[str]], float]:
        size, cells, sides = len(factor.levels), [], []
        for codes, weights in self._split(factor.codes, factor.codes >= 0):
            shares = np.bincount(codes, weights, size) / (weights.sum() or np.nan)
            pairs = zip(np.bincount(codes, minlength=size), shares, strict=True)
            cells.append([f"{n:,} ({share:.1%})" if len(codes) else "0" for n, share in pairs])
            sides.append((shares, np.diag(shares) - np.outer(shares, shares)))
        by_level, difference = list(zip(*cells, strict=True)), standardised_difference(sides[1:])
        if only_last:
            return [[f"{label}, n (%)", *by_level[-1]]], difference
        rows = ([f"  {level}", *row] for level, row in zip(factor.levels, by_level, strict=True))
        return [[f"{label}, n (%)", *[""] * len(cells)], *rows], difference

    def gaps(self, column: Column) -> list[list[str]]:
        counts = [int(np.count_nonzero(missing_in(column) & rows)) for rows in self._groups]
        return [["  Missing", *(f"{n:,}" for n in counts)]] if counts[0] else []


def _chosen_columns(
    table: Table, variables: Sequence[str] | None, taken: Sequence[str], categorical: Sequence[str]
) -> tuple[dict[str, Column], list[str]]:
    """The columns to describe; and by default those that are left out, with the reasons."""
    labelled = {*map(table.resolve, categorical)}

    def read(name: str) -> Column:
        if table.resolve(name) in labelled:
            return factorise(table.column(name, as_labels=True))
        return table.column(name)

    if variables is not None:
        return {name: read(name) for name in variables}, []
    columns, left_out = dict[str, Column](), []
    for name in (name for name in table.names if name not in map(table.resolve, taken)):
        reason = reason_to_leave_out(name, column := table.peek(name, name in labelled))
        if not reason and isinstance(column, Factor) and len(column.levels) > _MOST_LEVELS:
            reason = f"over {_MOST_LEVELS} levels"
        if reason:
            left_out.append(f"{name} ({reason})")
        else:
            columns[name] = read(name)
    return columns, left_out


def describe_by_group(
    table: Table,
    by: str,
    variables: Sequence[str] | None,
    categorical: Sequence[str],
    medians: Sequence[str] | None,
    weights: str | None,
    labels: Mapping[str, str],
) -> BaselineTable:
    """The table of a study's rows by the groups of `by`.

    `medians` lists the numbers to give by their quartiles; by default, the very skewed ones.
    """
    arms = factorise(table.column(by, True)).observed()
    if not 2 <= len(arms.levels) <= _MOST_GROUPS:
        raise DataError(
            f"by needs from 2 to {_MOST_GROUPS} groups, and {by!r} has {len(arms.levels):,}."
        )
    labels = {**table.variable_labels, **{table.resolve(n): text for n, text in labels.items()}}
    medians = None if medians is None else [*map(table.resolve, medians)]
    mass, used = None, arms.codes >= 0
    if weights is not None:
        rows_with_weight(
            mass := table.numbers(weights).astype(np.float64), f"Column {weights!r}", table.place
        )
        used &= mass > 0
    groups = [used, *(used & (arms.codes == code) for code in range(len(arms.levels)))]
    sizes = (
        f"{name} (n = {rows.sum():,})"
        for name, rows in zip(["All", *arms.levels], groups, strict=True)
    )
    rows, describer, differences = [["Characteristic", *sizes, "SMD"]], _Describer(groups, mass), {}
    columns, left_out = _chosen_columns(table, variables, [by, weights or by], categorical)
    for name, column in columns.items():
        label = labels.get(table.resolve(name), name)
        if isinstance(column, Factor):
            if len((column := column.observed()).levels) > _MOST_LEVELS:
                raise OptionError(f"{name!r} has over {_MOST_LEVELS} levels, too many to list.")
            (first, *others), difference = describer.levels(label, column, only_last=False)
        elif is_switch(column):
            switch = Factor(
                np.nan_to_num(column.astype(np.float64), nan=-1).astype(np.intp), (0, 1)
            )
            (first, *others), difference = describer.levels(label, switch, only_last=True)
        else:
            as_median = None if medians is None else table.resolve(name) in medians
            (first, *others), difference = describer.numbers(label, column, as_median)
        differences[name] = difference
        rows.append([*first, "" if np.isnan(difference) else f"{difference:.2f}"])
        rows += ([*row, ""] for row in (*others, *describer.gaps(column)))
    notes = [
        "SMD is the standardised mean difference"
        + (", averaged over the pairs of groups." if len(groups) > 3 else ".")
    ]
    if any(row[0] == "  Missing" for row in rows):
        notes.append("Percentages are of the rows with a value.")
    if weights is not None:
        notes.append(f"Counts are of rows. All other figures are weighted by {weights}.")
    if n_unused := table.n_rows - int(used.sum()):
        needed = by if weights is None else f"{by} or a weight"
        notes.append(f"Rows without {needed} are left out: {n_unused:,}.")
    if left_out:
        notes.append(f"Left out: {', '.join(left_out)}.")
    return BaselineTable(
        f"Characteristics by {labels.get(table.resolve(by), by)}", rows, notes, differences
    )
