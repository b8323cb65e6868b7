"""Effects on the scale of probability: marginal effects, risks, and predictions with intervals."""

from collections.abc import Mapping, Sequence
from itertools import product
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from logitkit.arrays import Floats
from logitkit.data.columns import Factor
from logitkit.data.labels import find_level
from logitkit.errors import OptionError
from logitkit.families.sensitivity import complements
from logitkit.formula.inputs import Population
from logitkit.inference.averages import Average
from logitkit.inference.changes import Change, changes, interacts, levels_of, require_input
from logitkit.inference.covariance import MINOR
from logitkit.inference.distributions import critical_value
from logitkit.inference.estimability import NOT_ESTIMABLE, TOLERANCE
from logitkit.inference.frames import effects_frame
from logitkit.inference.group_averages import averages_of, covariance_for_averages, row_errors
from logitkit.inference.hypotheses import Names, as_list
from logitkit.inference.measures import Effects, Measure
from logitkit.inference.response import as_given
from logitkit.inference.result import FitResult
from logitkit.inference.subgroups import By, interaction_p_value, subgroups_of
from logitkit.matrices import over_blocks
from logitkit.prediction.group_effects import RowEffects
from logitkit.runtime.progress import Progress
from logitkit.runtime.threads import numerics

_MOST_POINTS = 100_000
_MOST_VARIABLES = 2_000
_DEFAULT_POINTS = 11
WITHIN_GROUPS = "These odds ratios are within-group: they hold the group's effects fixed."
_AVERAGED = (
    "Where other interactions or a curve make an effect differ from row to row, it is averaged "
    "over the rows on the scale of the coefficients."
)


def _by_class(result: FitResult, index: "pd.Index[Any]", columns: dict[str, Any]) -> pd.DataFrame:
    """Columns are (classes shown, rows), flattened. A binary model shows only its event."""
    if not result.family.has_event:
        frames = {label: index.to_frame(index=False) for label in result.classes}
        index = pd.MultiIndex.from_frame(
            pd.concat(frames, names=["class"]).droplevel(1).reset_index()
        )
    table = pd.DataFrame(columns, index)
    blank = result.null_direction is not None and table.isna().to_numpy().any()
    return result.labelled(table, [NOT_ESTIMABLE] if blank else [])


def _shown(result: FitResult, values: Sequence[Floats]) -> Floats:
    by_class = np.reshape(values, (-1, len(result.classes))).T
    return by_class[result.family.shown].ravel()


def variable_effects(
    measure: Measure,
    population: Population,
    variables: Names,
    per: Mapping[str, float] | None,
    level: float,
    by: By = None,
) -> pd.DataFrame:
    """One row per variable or level, and per class unless the model is binary.

    With `by`, the variables are by default those that interact with its column, if any do.
    """
    result = measure.result
    chosen = list(result.design.inputs) if variables is None else as_list(variables)
    if len(chosen) > _MOST_VARIABLES:
        raise OptionError(
            f"Name at most {_MOST_VARIABLES:,} variables; the model has {len(chosen):,}."
        )
    if variables is None and by is not None:
        names = as_list([*by] if isinstance(by, Mapping) else by)
        chosen = [name for name in chosen if name not in names]
        crossed = [name for name in chosen if any(interacts(result.design, name, b) for b in names)]
        chosen = crossed or chosen
    wanted = list(changes(result, population.columns, chosen, per, measure.default_step))
    return effect_table(measure, population, wanted, level, by)


def effect_table(
    measure: Measure, population: Population, wanted: Sequence[Change], level: float, by: By
) -> pd.DataFrame:
    """Its rows run through the classes, within those the changes, and within those subgroups."""
    result, more, notes = measure.result, dict[str, Any](), list[str]()
    if by is None:
        effects = measure.effects(population, wanted)
        keys: dict[str, list[Any]] = {"term": [change.name for change in wanted]}
    else:
        effects, keys, more, notes = _within_subgroups(measure, population, wanted, by)
    columns = measure.columns(effects, level)
    if "varies" in columns and columns.pop("varies").any():
        notes.append(_AVERAGED)
    labels = [str(change) for change in effects.changes] * len(effects.values)
    if result.null_direction is not None and (blank := np.isnan(effects.values.ravel())).any():
        for place in np.flatnonzero(blank):
            labels[place] += ": not estimable"
        notes.append(NOT_ESTIMABLE)
    if result.random is not None and measure.name == "odds_ratio":
        notes.append(WITHIN_GROUPS)
    if measure.keys is not None:
        name, values = measure.keys
        first = [value for value in values for _ in effects.changes]
        keys = {name: first} | {key: each * len(values) for key, each in keys.items()}
    return result.labelled(effects_frame(keys, columns | more, labels), notes)


def _within_subgroups(
    measure: Measure, population: Population, wanted: Sequence[Change], by: By
) -> tuple[Effects, dict[str, list[Any]], dict[str, Any], list[str]]:
    """The effects, their index, the test of interaction and notes."""
    design = measure.result.design
    subgroups = subgroups_of(measure.result, population, by)
    column, notes = subgroups.column, subgroups.notes
    if not wanted or any(change.column == column for change in wanted):
        raise OptionError(f"Within subgroups of {column!r}, name a variable other than that.")
    parts = [measure.effects(rows, wanted) for rows in subgroups.rows.values()]
    values = np.stack([part.values for part in parts], axis=2)
    gradients = np.stack([part.gradients for part in parts], axis=2)
    p_values, names = np.full(values.shape, np.nan), np.array([c.column for c in wanted])
    for name in dict.fromkeys(names.tolist()):
        if not interacts(design, name, column):
            notes.append(
                f"No term lets the effect of {name} depend on {column}, so there is no test of "
                f"interaction. Add {name}:{column} to the formula."
            )
            continue
        for row, own, slopes in zip(p_values, values, gradients, strict=True):
            mine = names == name
            row[mine] = interaction_p_value(measure, own[mine], slopes[mine])
    flat = len(values), -1
    effects = Effects(
        [part.changes[place] for place in range(len(wanted)) for part in parts],
        values.reshape(flat),
        gradients.reshape(*flat, gradients.shape[-1]),
        {
            k: np.stack([part.details[k] for part in parts], 2).reshape(flat)
            for k in parts[0].details
        },
    )
    key = f"{column} (subgroup)" if column in ("term", "class", "threshold") else column
    index = {key: [*subgroups.rows] * len(wanted), "term": [c.name for c in effects.changes]}
    return effects, index, {"p_interaction": p_values.ravel()}, notes


def _probability_columns(
    probability: Floats, rest: Floats, se: Floats, critical: float | Floats
) -> dict[str, Floats]:
    """The interval is Wald's for the log-odds, which keeps it within 0 and 1."""
    with np.errstate(all="ignore"):
        reach = critical * np.where(se == 0, 0.0, se / (probability * rest))
        low, high = 1 / (1 + np.exp(np.log(rest / probability) + np.outer([1, -1], reach)))
    return {"probability": probability, "se": se, "low": low, "high": high}


def _by_row(shares: Floats, se: Floats, critical: float, shown: slice) -> dict[str, Floats]:
    """Those columns, each as (classes shown, rows)."""
    flat = _probability_columns(shares.ravel(), complements(shares).ravel(), se.ravel(), critical)
    return {name: values.reshape(se.shape)[shown] for name, values in flat.items()}


def grid_of(result: FitResult, population: Population, at: Any) -> dict[str, list[Any]]:
    """Each column's values. One given only by name gets its levels, or an even spread."""
    grid = {}
    for name in at if isinstance(at, Mapping) else as_list(at):
        require_input(result.design, name)
        given, column = at[name] if isinstance(at, Mapping) else None, population.columns[name]
        values = None if given is None else as_list(given)
        if all(each.text for each in result.design.involving([name])[0].codings.values()):
            if not values:
                raise OptionError(f"{name!r} is free text, so at has to give its values.")
            grid[name] = values
        elif factor := levels_of(result.design, name, column):
            levels = factor[1]
            grid[name] = [levels[find_level(value, levels, name)] for value in values or levels]
        elif values:
            grid[name] = values
        else:
            assert not isinstance(column, Factor)
            distinct = np.unique(column[column == column])
            even = np.linspace(float(distinct[0]), float(distinct[-1]), _DEFAULT_POINTS)
            grid[name] = (distinct if len(distinct) <= _DEFAULT_POINTS else even).tolist()
    if not 0 < (count := prod(map(len, grid.values())) * bool(grid)) <= _MOST_POINTS:
        raise OptionError(f"at must make from 1 to {_MOST_POINTS:,} points, not {count:,}.")
    return grid


def adjusted_predictions(
    result: FitResult, population: Population, at: Any, level: float, by: By = None
) -> pd.DataFrame:
    """The average probability at each point of a grid, the other columns as they are."""
    grid = grid_of(result, population, at)
    parts: dict[tuple[Any, ...], Population] = {(): population}
    names, notes = list(grid), list[str]()
    if by is not None:
        subgroups = subgroups_of(result, population, by)
        if subgroups.column in grid:
            raise OptionError(f"{subgroups.column!r} cannot be both in the grid and in by.")
        names, notes = [subgroups.column, *names], subgroups.notes
        parts = {(value,): rows for value, rows in subgroups.rows.items()}
    points, means = list(product(*grid.values())), list[Average]()
    with numerics(), Progress("Averaging") as progress:
        progress.total = len(parts) * len(points)
        for rows in parts.values():
            averages = averages_of(result, rows)
            for point in points:
                settings = zip(grid, point, strict=True)
                means.append(averages.at({n: averages.constant(n, value) for n, value in settings}))
                progress.advance()
    probability, rest = (
        _shown(result, [f(mean.value) for mean in means]) for f in (np.array, complements)
    )
    gradients = np.concatenate(np.stack([mean.gradient[result.family.shown] for mean in means], 1))
    covariance = covariance_for_averages(result)
    critical = critical_value(level, covariance.df_of(gradients))
    columns = _probability_columns(
        probability, rest, covariance.errors_of(gradients, MINOR), critical
    )
    keys = pd.DataFrame([(*key, *point) for key in parts for point in points], columns=names)
    table = _by_class(result, keys.set_index(names).index, columns)
    table.attrs["notes"] += notes
    return table


def prediction_intervals(
    result: FitResult, population: Population, index: Any, level: float
) -> pd.DataFrame:
    """Each row's probabilities. A binary model's interval is that of eta, transformed."""
    source, inputs, offset, _ = population
    response, matrix = result.response, as_given(source)
    random = result.random
    effects = None if random is None else RowEffects.of(random.groups, inputs, source.n_rows)
    result.require_probabilities()
    result.require_errors()
    source.check_finite()
    critical = result.estimates.critical_value(level)

    def columns(rows: slice) -> list[dict[str, Floats]]:
        block = matrix.block(rows)
        eta = response.eta(block, None if offset is None else offset[rows])
        if result.null_direction is not None:
            eta[:, abs(block.dot(result.null_direction[None])[0]) > TOLERANCE] = np.nan
        if effects is not None:
            eta, spread, shares, se = row_errors(response, block, eta, effects.take(rows))
            figures = _by_row(shares, se, critical, result.family.shown)
            linear = {"linear_predictor": eta, "linear_predictor_se": spread}
            return [figures | linear if result.family.has_event else figures]
        at, whitened = response.at(eta), response.whitened(block)
        if (unmeasured := response.unmeasured(block)) is not None:
            blind, seen = (np.linalg.norm(root, axis=(0, 1)) for root in (unmeasured, whitened))
            whitened[:, :, blind > MINOR * seen] = np.nan
        se = np.linalg.norm(np.einsum("cki,vki->cvi", at.jacobian, whitened), axis=1)
        if not result.family.has_event:
            return [_by_row(at.probabilities, se, critical, slice(None))]
        spread = np.linalg.norm(whitened, axis=0)
        low, high = (
            response.at(eta + sign * critical * spread).probabilities[1:] for sign in (-1, 1)
        )
        figures = {"probability": at.probabilities[1:], "se": se[1:], "low": low, "high": high}
        return [{**figures, "linear_predictor": eta, "linear_predictor_se": spread}]

    with numerics():
        parts = over_blocks(
            columns, source.n_rows, response.block_rows(2 * response.size), list.__add__
        )
    joined = {name: np.hstack([part[name] for part in parts]).ravel() for name in parts[0]}
    return _by_class(result, pd.Index(index, name=getattr(index, "name", None) or "row"), joined)
