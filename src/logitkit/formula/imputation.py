"""Filling in missing values: medians with an indicator, and a level of their own for factors."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats
from logitkit.data.columns import MISSING_LEVEL, Column, Factor, factorise, missing_in
from logitkit.errors import DataError
from logitkit.formula.column_uses import marks_gaps
from logitkit.formula.expressions import Variable
from logitkit.formula.terms import Term


class Imputation(NamedTuple):
    """The values that fill gaps, and the columns that mark them."""

    fills: dict[str, float | str]
    """For each input that may have gaps: a median, or a label."""
    indicators: dict[str, str]
    """The added 0/1 columns, each with the input whose gaps it marks."""

    def apply(self, columns: Mapping[str, Column]) -> dict[str, Column]:
        """The columns filled in, and their indicators."""
        out = dict(columns)
        out |= {
            indicator: missing_in(columns[name]).astype(np.float64)
            for indicator, name in self.indicators.items()
        }
        for name, fill in self.fills.items():
            column = factorise(columns[name]) if isinstance(fill, str) else columns[name]
            absent = missing_in(column)
            if isinstance(column, Factor):
                levels = tuple(dict.fromkeys([*column.levels, fill]))
                out[name] = Factor(np.where(absent, levels.index(fill), column.codes), levels)
            elif absent.any():
                out[name] = np.where(absent, fill, column)
        return out

    def in_terms(self, terms: Sequence[Term]) -> tuple[Term, ...]:
        """The terms with each is_missing() as its indicator, and then the other indicators."""
        marks = {column: Variable.column(name) for name, column in self.indicators.items()}
        marked = [tuple(marks[v.columns[0]] if marks_gaps(v) else v for v in t) for t in terms]
        used = {variable for term in marked for variable in term}
        return (*marked, *((mark,) for mark in marks.values() if mark not in used))


def weighted_median(values: Floats, weights: Floats | None) -> float:
    """That of the rows repeated by their weights."""
    if weights is None:
        return float(np.median(values))
    order = np.argsort(values)
    ends = weights[order].cumsum()
    low, high = (ends.searchsorted(ends[-1] / 2, side) for side in ("left", "right"))
    return float(values[order[[low, high]]].mean())


def learn_imputation(
    terms: Sequence[Term],
    columns: Mapping[str, Column],
    weights: Floats | None,
    everything: bool = True,
) -> Imputation | None:
    """Of the columns in is_missing(), or of `everything`, as new rows may lack any input."""
    marked = {v.columns[0]: v.name for term in terms for v in term if marks_gaps(v)}
    if not (marked or everything):
        return None
    fills: dict[str, float | str] = {}
    indicators = {indicator: name for name, indicator in marked.items()}
    numeric = {
        name
        for term in terms
        for variable in term
        if not variable.labels
        for name in variable.columns
    }
    for variable in (variable for term in terms for variable in term):
        for name in (name for name in variable.columns if name not in fills):
            if not (everything or name in marked):
                continue
            column, known = columns[name], ~missing_in(columns[name])
            if not known.any():
                raise DataError(f"Column {name!r} has no values to impute from.")
            if isinstance(column, Factor) or name not in numeric:
                fills[name] = "" if variable.words else MISSING_LEVEL
                continue
            known_weights = None if weights is None else weights[known]
            fills[name] = weighted_median(column[known].astype(np.float64), known_weights)
            if not known.all() and name not in marked:
                indicator = f"missing({name})"
                while indicator in columns:
                    indicator += "_"
                indicators[indicator] = name
    return Imputation(fills, indicators)
