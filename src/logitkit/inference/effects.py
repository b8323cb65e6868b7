"""Effects on the scale of probability: marginal effects, risks, and predictions with intervals."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import product
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from logitkit.arrays import Floats
from logitkit.data.columns import Factor
from logitkit.data.labels import find_level
from logitkit.errors import DataError, OptionError
from logitkit.families.sensitivity import complements
from logitkit.formula.inputs import Population
from logitkit.inference.averages import Average, Averages
from logitkit.inference.changes import Change, changes, levels_of, require_input
from logitkit.inference.covariance import MINOR
from logitkit.inference.distributions import wald_columns
from logitkit.inference.estimability import NOT_ESTIMABLE, TOLERANCE
from logitkit.inference.group_averages import averages_of, covariance_for_averages, row_errors
from logitkit.inference.hypotheses import Names, as_list
from logitkit.inference.response import as_given
from logitkit.inference.result import FitResult
from logitkit.matrices import over_blocks
from logitkit.prediction.group_effects import RowEffects
from logitkit.runtime.progress import Progress
from logitkit.runtime.threads import numerics

_MOST_POINTS = 100_000
_MOST_VARIABLES = 2_000
_DEFAULT_POINTS = 11
_FEW_CELLS = 20_000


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


def _errors(result: FitResult, averages: Sequence[Average]) -> Floats:
    if not averages:
        return np.empty(0)
    gradients = np.array([average.gradient[result.family.shown] for average in averages])
    return covariance_for_averages(result).errors_of(gradients, MINOR).T.ravel()


def _wald_columns(
    result: FitResult, estimate: Floats, effects: Sequence[Average], level: float
) -> dict[str, Floats]:
    return wald_columns(estimate, _errors(result, effects), level, result.covariance.df)


def _numerics(result: FitResult, population: Population) -> AbstractContextManager[Any]:
    """A tiny table's products start no threads, and take less time than limiting them does."""
    tiny = population.source.n_rows * result.response.coef.size * len(result.classes) < _FEW_CELLS
    return np.errstate(all="ignore") if tiny else numerics()


def before_and_after(
    averages: Averages, population: Population, wanted: Sequence[Change]
) -> Iterator[tuple[Average, Average]]:
    """NaN for a step that takes some row to where the model is not defined."""
    starts: dict[tuple[str, Any] | None, Average] = {}
    with Progress("Averaging") as progress:
        progress.total = len(wanted)
        for name, _, values, step, _ in wanted:
            start = values and (name, values[0])
            if start not in starts:
                starts[start] = averages.at({name: averages.constant(*start)} if start else {})
            if values is not None:
                after = averages.at({name: averages.constant(name, values[1])})
            else:
                try:
                    after = averages.at(
                        {name: np.asarray(population.columns[name], np.float64) + (step or 0.0)}
                    )
                except DataError:
                    after = Average(np.nan * starts[start].value, np.nan * starts[start].gradient)
            yield starts[start], after
            progress.advance()


def _difference(before: Average, after: Average) -> Average:
    return Average(after.value - before.value, after.gradient - before.gradient)


def _table(
    result: FitResult, wanted: list[Change], estimate: Floats, columns: dict[str, Floats]
) -> pd.DataFrame:
    shown = len(result.classes[result.family.shown])
    index = pd.Index([change.name for change in wanted], name="term")
    blank = np.isnan(estimate) & (result.null_direction is not None)
    labels = [
        f"{change}{': not estimable' * int(gap)}"
        for change, gap in zip(wanted * shown, blank, strict=True)
    ]
    return _by_class(result, index, {**columns, "change": labels})


def _wanted(
    result: FitResult,
    population: Population,
    names: Names,
    per: Mapping[str, float] | None,
    kind: str,
) -> list[Change]:
    chosen = list(result.design.inputs) if names is None else as_list(names)
    if len(chosen) > _MOST_VARIABLES:
        raise OptionError(
            f"Name at most {_MOST_VARIABLES:,} variables; the model has {len(chosen):,}."
        )
    return list(changes(result, population.columns, chosen, per, kind))


def marginal_effects(
    result: FitResult,
    population: Population,
    variables: Names,
    per: Mapping[str, float] | None,
    level: float,
) -> pd.DataFrame:
    """One row per variable or level, and per class unless the model is binary."""
    wanted = _wanted(result, population, variables, per, "derivative")
    with _numerics(result, population):
        averages = averages_of(result, population)
        smooth = [change for change in wanted if not (change.values or change.step)]
        slopes = averages.slopes([change.column for change in smooth])
        # A variable without a derivative gets a step of 1.
        wanted = [
            c if c.values or c.step or c.column in slopes else c._replace(step=1.0) for c in wanted
        ]
        jumps = [change for change in wanted if change.column not in slopes]
        ends = before_and_after(averages, population, jumps) if jumps else iter(())
        pairs = dict(zip(jumps, ends, strict=True))
        effects = [slopes.get(change.column) or _difference(*pairs[change]) for change in wanted]
    estimate = _shown(result, [effect.value for effect in effects])
    return _table(result, wanted, estimate, _wald_columns(result, estimate, effects, level))


def risks(
    result: FitResult,
    population: Population,
    variables: Names,
    per: Mapping[str, float] | None,
    level: float,
    ratio: bool,
) -> pd.DataFrame:
    """The average risk before and after each change, and their difference or ratio."""
    wanted = _wanted(result, population, variables, per, "unit")
    with numerics():
        pairs = list(before_and_after(averages_of(result, population), population, wanted))
        ends = {
            name: _shown(result, [pair[side].value for pair in pairs])
            for side, name in enumerate(("risk_before", "risk_after"))
        }
        if ratio:
            pairs = [(_logarithm(before), _logarithm(after)) for before, after in pairs]
        effects = [_difference(*pair) for pair in pairs]
        estimate = _shown(result, [effect.value for effect in effects])
        columns = _wald_columns(result, estimate, effects, level)
        if ratio:
            columns |= {key: np.exp(columns[key]) for key in ("estimate", "low", "high")}
            del columns["se"]
    name = "risk_ratio" if ratio else "risk_difference"
    return _table(result, wanted, estimate, {**ends, name: columns.pop("estimate"), **columns})


def _logarithm(average: Average) -> Average:
    return Average(np.log(average.value), average.gradient / average.value[:, None])


def _probability_columns(
    probability: Floats, rest: Floats, se: Floats, critical: float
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
        if factor := levels_of(result.design, name, column):
            levels = factor[1]
            grid[name] = [levels[find_level(value, levels, name)] for value in values or levels]
        elif values:
            grid[name] = values
        else:
            assert not isinstance(column, Factor)
            distinct = np.unique(column)
            even = np.linspace(float(distinct[0]), float(distinct[-1]), _DEFAULT_POINTS)
            grid[name] = (distinct if len(distinct) <= _DEFAULT_POINTS else even).tolist()
    if not 0 < (count := prod(map(len, grid.values())) * bool(grid)) <= _MOST_POINTS:
        raise OptionError(f"at must make from 1 to {_MOST_POINTS:,} points, not {count:,}.")
    return grid


def adjusted_predictions(
    result: FitResult, population: Population, at: Any, level: float
) -> pd.DataFrame:
    """The average probability at each point of a grid, the other columns as they are."""
    grid = grid_of(result, population, at)
    points, means = list(product(*grid.values())), []
    with numerics(), Progress("Averaging") as progress:
        averages, progress.total = averages_of(result, population), len(points)
        for point in points:
            settings = zip(grid, point, strict=True)
            means.append(
                averages.at({name: averages.constant(name, value) for name, value in settings})
            )
            progress.advance()
    probability, rest = (
        _shown(result, [f(mean.value) for mean in means]) for f in (np.array, complements)
    )
    index = pd.DataFrame(points, columns=list(grid)).set_index(list(grid)).index
    columns = _probability_columns(
        probability, rest, _errors(result, means), result.estimates.critical_value(level)
    )
    return _by_class(result, index, columns)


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
