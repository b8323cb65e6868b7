"""Effects within subgroups, and the test that they are the same in all."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from logitkit.arrays import Floats
from logitkit.data.columns import Factor, factorise, row_place
from logitkit.data.labels import find_level, find_levels
from logitkit.errors import LogitkitError, OptionError, suggestion
from logitkit.formula.inputs import Population
from logitkit.inference.changes import constant, levels_of, round_values
from logitkit.inference.distributions import chi2_columns
from logitkit.inference.hypotheses import as_list
from logitkit.inference.measures import Measure
from logitkit.inference.result import FitResult

By = str | Mapping[str, Any] | None

_MOST_SUBGROUPS = 200
_FEW_VALUES = 11  # a number with no more makes a subgroup of each
_NEGLIGIBLE = 0.02  # of an effect's error: a difference that varies less follows from the others


class Subgroups(NamedTuple):
    """The rows of each subgroup, by its value of one column."""

    column: str
    rows: dict[Any, Population]
    is_set: bool
    """Whether each holds all the rows, with the column set to that value."""

    @property
    def notes(self) -> list[str]:
        """What the subgroups are, where that is not plain."""
        if not self.is_set:
            return []
        return [f"Each result is for all the rows, with {self.column} set to that value."]


def subgroups_of(result: FitResult, population: Population, by: By) -> Subgroups:
    """A factor's levels, or a number's few values. Other numbers are set to their quartiles."""
    if not isinstance(by, str) and not (isinstance(by, Mapping) and len(by) == 1):
        raise OptionError("by takes one column, as in by='sex' or by={'age': [40, 60]}.")
    name, given = (by, None) if isinstance(by, str) else next(iter(by.items()))
    design, chosen = result.design, None if given is None else as_list(given)
    if name not in design.inputs:
        raise OptionError(
            f"Subgroups need {name!r} among the model's fixed terms, as in y ~ treatment * {name}. "
            f"{suggestion(name, design.inputs)}"
        )
    column = population.columns[name]
    factor, known = levels_of(design, name, column), factorise(column).observed()
    if not factor and (chosen is not None or len(known.levels) > _FEW_VALUES):
        assert not isinstance(column, Factor)
        values = round_values(column, [0.25, 0.5, 0.75]) if chosen is None else chosen
        _require_count(name, values)
        return Subgroups(name, {x: _with(result, population, name, x) for x in values}, True)
    levels = factor[1] if factor else known.levels
    if chosen is not None:
        levels = tuple(levels[find_level(value, levels, name)] for value in chosen)
    places = dict(zip(levels, find_levels(levels, known.levels), strict=True))
    _require_count(name, present := [level for level, place in places.items() if place >= 0])
    rows = {each: population.take(np.flatnonzero(known.codes == places[each])) for each in present}
    return Subgroups(name, rows, False)


def _require_count(name: str, values: Sequence[Any]) -> None:
    if not 0 < len(values) <= _MOST_SUBGROUPS:
        raise OptionError(
            f"by must make from 1 to {_MOST_SUBGROUPS} subgroups, not {len(values):,}. Choose "
            f"some, as in by={{{name!r}: [...]}}."
        )


def _with(result: FitResult, rows: Population, name: str, value: Any) -> Population:
    n_rows = rows.source.n_rows
    columns: Any = ChainMap({name: constant(result.design, name, value, n_rows)}, rows.columns)  # type: ignore[arg-type]
    return rows._replace(source=result.design.encode(columns, n_rows, row_place), columns=columns)


def interaction_p_value(measure: Measure, values: Floats, gradients: Floats) -> float:
    """The test that each row of (effects, subgroups) is constant. Blank effects are left out."""
    covariance, gaps, contrasts = measure.covariance, list[float](), list[Floats]()
    if covariance.root is None:
        return np.nan
    for row, slopes in zip(values, gradients, strict=True):
        errors = covariance.errors_of(slopes)
        base, *others = [i for i in np.argsort(errors) if errors[i] > 0] or [0]
        gaps += [(row[i] - row[base]) / errors[i] for i in others]
        contrasts += [(slopes[i] - slopes[base]) / errors[i] for i in others]
    if not gaps:
        return np.nan
    # Three values of a number in a straight-line interaction make one comparison, and not two.
    ways, sizes, _ = np.linalg.svd(np.array(contrasts) @ covariance.root.T, full_matrices=False)
    if not len(ways := ways[:, sizes > _NEGLIGIBLE * sizes[0]].T) or sizes[0] < 1e-9:
        return np.nan
    with suppress(LogitkitError):  # such as too few clusters for so many comparisons
        chi2 = measure.statistic(independent := ways @ contrasts, ways @ gaps)
        error_df = covariance.joint_df(independent)
        return float(chi2_columns([chi2], [len(ways)], error_df)["p_value"][0])
    return np.nan
