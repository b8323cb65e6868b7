"""From a table's chosen rows to a model frame: the outcome, and the columns that keywords name."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from logitkit.arrays import Floats, Integers, Mask
from logitkit.data.columns import Column, Factor, factorise
from logitkit.data.formats import ColumnFormat
from logitkit.data.labels import find_levels
from logitkit.data.observations import (
    Observations,
    rows_with_weight,
)
from logitkit.data.outcome import (
    count_events,
)
from logitkit.data.table import Table
from logitkit.errors import DataError, FormulaError, OptionError, listing
from logitkit.fitting.model_frame import ModelFrame
from logitkit.fitting.spec import OPTIONS
from logitkit.formula.design import require_finite
from logitkit.formula.expressions import Learned, Variable
from logitkit.formula.random_terms import numbered_groups
from logitkit.formula.roles import role_inputs, role_variable
from logitkit.formula.splines import Columns
from logitkit.formula.text import Words

_OF_SURVEYS = "For a survey, use sampling_weights and sampling_strata."


def role_columns(table: Table, named: Mapping[str, str]) -> tuple[dict[str, Column], Mask | None]:
    """The columns that keywords name; and which rows have weight, if some have none."""
    columns: dict[str, Column] = {}
    present = None
    for role, name in named.items():
        holds = OPTIONS[role].column
        for each in role_inputs(name, table.has):
            if holds == "labels":
                columns[each] = table.column(each, True)
            elif holds == "dates" and table.holds_dates(each, as_labels_too=True):
                columns[each] = table.dates(each)
            else:
                columns[each] = table.numbers(each)
        if holds == "weights":
            weights = np.asarray(role_variable(name, table.has).evaluate(columns, {}))
            present = rows_with_weight(weights, f"Column {name!r}", table.place)
    return columns, present


def outcome_of(
    variable: Variable, rows: Observations, formats: Mapping[str, ColumnFormat] | None = None
) -> Column:
    """The left of the formula on these rows."""
    learned: Learned = {}
    value = variable.evaluate(rows.columns, learned)
    for call, state in learned.items():
        # A model keeps no constants of its outcome, and later rows may lack a level.
        if call.startswith("as.numeric(") and state["levels"]:
            raise FormulaError(
                f"The outcome cannot use {call}, whose scores would change on other rows. Name the "
                "column alone, with positive= or levels= if need be."
            )
    if isinstance(value, Columns | Words):
        raise FormulaError(f"The outcome must be one column, but {variable.name} makes several.")
    if not isinstance(value, Factor):
        require_finite(value, variable.name, rows.place)
        if formats and variable.tree is None and formats[variable.columns[0]].kind == "booleans":
            return value.astype(bool)  # a gap had made numbers of them
    return value


def frame_of(
    rows: Observations,
    outcome: Column,
    name: str,
    classes: tuple[object, ...],
    named: Mapping[str, str],
    inputs: Sequence[str],
) -> ModelFrame:
    """The model frame of these rows. `outcome` holds their classes, or with trials the events."""
    trials = role_numbers(rows, named.get("trials"))
    weights = role_numbers(rows, named.get("weights") or named.get("sampling_weights"))
    if weights is not None and "strata" in named and (weights % 1).any():
        raise DataError(
            f"With strata, the weights in {named['weights']!r} must be whole numbers. {_OF_SURVEYS}"
        )
    by_keyword: dict[str, Any] = {
        role: _groups(rows, column) if holds == "labels" else role_numbers(rows, column)
        for role, column in named.items()
        if (holds := OPTIONS[role].column) != "weights"
    }
    if "cluster" in named and "sampling_strata" in named:
        by_keyword["cluster"] = _groups(rows, named["sampling_strata"], named["cluster"])
    if "cluster" in named and "strata" in named:
        _require_nested(by_keyword["strata"], by_keyword["cluster"], named, rows)
    if trials is None:
        labels = factorise(outcome).codes.copy()  # a categorical's are the caller's own
    else:
        labels = count_events(outcome, name, trials, rows.place)
    return ModelFrame(
        {name: rows.columns[name] for name in inputs},
        labels,
        classes,
        rows.index(),
        weights,
        "sampling_weights" in named,
        by_keyword,
        trials,
        rows.place,
    )


def known_frame(
    rows: Observations,
    outcome: Variable,
    classes: tuple[object, ...],
    named: Mapping[str, str],
    inputs: Sequence[str],
) -> ModelFrame:
    """The model frame of rows whose classes have been settled on others."""
    value = outcome_of(outcome, rows)
    if "trials" not in named:
        seen = factorise(value).observed()
        value = seen.recoded(places := find_levels(seen.levels, classes), classes)
        if -1 in places:
            stray = places.index(-1)
            raise DataError(
                f"{outcome.name} is {seen.levels[stray]!r} at "
                f"{rows.place(int((seen.codes == stray).argmax()))}, which is not one of the "
                f"model's classes: {listing(classes)}."
            )
    return frame_of(rows, value, outcome.name, classes, named, inputs)


def _groups(rows: Observations, *names: str) -> Integers:
    """A number for each combination of labels."""
    inputs = (each for name in names for each in role_inputs(name, rows.columns.__contains__))
    return numbered_groups([factorise(rows.columns[each]).observed() for each in inputs])[2]


def _require_nested(
    sets: Integers, clusters: Integers, named: Mapping[str, str], rows: Observations
) -> None:
    homes = np.empty(sets.max() + 1, np.intp)
    homes[sets] = clusters
    if (strays := homes[sets] != clusters).any():
        strata, cluster = named["strata"], named["cluster"]
        raise DataError(
            f"The set of {rows.place(int(strays.argmax()))} has rows in several clusters of "
            f"{cluster!r}. If sets are numbered anew in each, write strata({cluster}, {strata}) in "
            f"the formula. {_OF_SURVEYS}"
        )


def role_numbers(rows: Observations, name: str | None) -> Floats | None:
    """The column that a keyword names, if it names one, as finite float64."""
    if not name:
        return None
    column = role_variable(name, rows.columns.__contains__).evaluate(rows.columns, {})
    if not isinstance(column, np.ndarray):
        raise OptionError(f"Column {name!r} cannot be both a factor and a weight or an offset.")
    require_finite(column, name, rows.place)
    return column.astype(np.float64)
