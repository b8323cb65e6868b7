"""The notes on columns that deserve a second look. None of them changes the fit."""

from collections.abc import Iterator, Mapping

import numpy as np

from logitkit.arrays import Floats
from logitkit.data.checks import LeakTest, extremes, has_far_value, missing_codes
from logitkit.data.columns import Column, Factor
from logitkit.data.formats import ColumnFormat
from logitkit.fitting.formula_columns import label_uses
from logitkit.fitting.model_frame import ModelFrame
from logitkit.formula.binned_terms import is_binned
from logitkit.formula.syntax import Call, Name
from logitkit.formula.terms import Formula
from logitkit.notes import ExtremeValue, Leak, MissingCode, Note
from logitkit.notes.labelled import LevelsScored

_MOST_SCREENED = 1000  # columns that are checked for giving the outcome away


def suspicions(
    frame: ModelFrame,
    formula: Formula,
    formats: Mapping[str, ColumnFormat],
    flexible: bool,
    shares: Floats | None,
) -> Iterator[Note]:
    """All of them. In a sample, `shares` says how many rows each stands for."""
    yield from _scored_levels(frame, formula)
    # Bins or a flexible curve give an odd value a place of its own, and dates have no codes.
    if not flexible:
        unbinned = {n for each in formula.variables if not is_binned(each) for n in each.columns}
        as_labels = label_uses(formula)
        for name, column in frame.columns.items():
            if name in unbinned and not formats[name].holds_dates and not as_labels[name]:
                yield from _odd_values(name, column, shares)
    yield from _leaks(frame, formula, shares)


def _scored_levels(frame: ModelFrame, formula: Formula) -> Iterator[Note]:
    """The order in which as.numeric() takes levels, which may be no more than the alphabet's."""
    for variable in formula.predictors:
        match variable.tree:
            case Call(
                "as.numeric", (Name(name) | Call("factor" | "as.factor", (Name(name),), ()),)
            ):
                if isinstance(column := frame.columns[name], Factor):
                    yield LevelsScored(name, tuple(map(str, column.levels)))


def _odd_values(name: str, column: Column, shares: Floats | None) -> Iterator[Note]:
    """Codes for missing, such as 9999, or else a value far from the rest."""
    if isinstance(column, Factor) or column.dtype == bool:
        return
    if codes := missing_codes(column, ends := extremes(column)):
        share = float(np.average(np.isin(column, codes), weights=shares))
        yield MissingCode(name, tuple(codes), share)
    elif has_far_value(column, ends):
        yield ExtremeValue(name)


def _leaks(frame: ModelFrame, formula: Formula, shares: Floats | None) -> Iterator[Note]:
    """The columns that a dot has brought in, and that give the outcome away."""
    dotted = [name for name in formula.dotted if name in frame.columns]
    if dotted and frame.trials is None and len(dotted) <= _MOST_SCREENED:
        gives_away = LeakTest(frame.labels, shares)
        yield from (Leak(n, formula.outcome.name) for n in dotted if gives_away(frame.columns[n]))
