"""A value for each bin of a column, in a target's operations."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from logitkit.data.columns import MISSING_LEVEL
from logitkit.export.target import Key, Node, Target
from logitkit.formula.binned_terms import binning_of
from logitkit.formula.binning import Binning
from logitkit.formula.bins import LEVELS_IN_NAME
from logitkit.formula.design import Design
from logitkit.formula.expressions import Variable


def binned_value(target: Target, design: Design, variable: Variable, refuse_unseen: bool) -> Node:
    """The value of woe(x)."""
    values = binning_of(design, variable).values
    return _by_bin(target, design, variable, values, np.nan if refuse_unseen else 0.0)


def binned_key(target: Target, design: Design, variable: Variable, levels: Sequence[Any]) -> Key:
    """What picks one of these `levels` of bins(x)."""
    names = binning_of(design, variable).names(LEVELS_IN_NAME)
    places = [levels.index(name) if name in levels else -1 for name in names]
    return Key(None, _by_bin(target, design, variable, places, -1), tuple(range(len(levels))))


def by_level(
    target: Target, column: str, binning: Binning, values: Sequence[float], unseen: float
) -> Node:
    """For a column of labels."""
    levels = (*binning.levels, MISSING_LEVEL)
    key = Key(column, None, levels, len(binning.levels), target.format_of(column))
    table = [*(values[group] for group in binning.groups), values[-1], unseen]
    return target.look_up([key], np.array(table, np.float64))


def _by_bin(
    target: Target, design: Design, variable: Variable, values: Sequence[float], unseen: float
) -> Node:
    """A new level gets `unseen`. A gap is in its own bin, unless the design fills it."""
    column, binning = variable.columns[0], binning_of(design, variable)
    if binning.levels:
        return by_level(target, column, binning, values, unseen)
    fill = design.imputation.fills.get(column) if design.imputation else None
    x, less = target.number(column, float(fill or 0.0)), target.if_less
    value = target.by_range(x, binning.edges, values[: binning.n_ordinary], np.nan)
    for place, code in enumerate(binning.special, binning.n_ordinary):
        distance = target.apply("abs", target.apply("subtract", x, code))
        value = less(0.0, distance, value, float(values[place]))
    return less(0.5, target.absent(column) if fill is None else 0.0, float(values[-1]), value)
