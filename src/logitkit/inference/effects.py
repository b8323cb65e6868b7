"""Effects on the scale of probability: marginal effects, risks, and predictions with intervals."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from logitkit.arrays import Floats
from logitkit.errors import DataError, OptionError
from logitkit.inference.averages import Average, Averages
from logitkit.inference.changes import Change, changes, levels_of, require_input
from logitkit.inference.distributions import normal_reach, wald_columns
from logitkit.inference.findings import Findings
from logitkit.inference.hypotheses import Names, as_list
from logitkit.inference.response import as_given
from logitkit.inference.study import Study
from logitkit.likelihoods.sensitivity import complements
from logitkit.matrices import Source, over_blocks
from logitkit.progress import Progress
from logitkit.tables.columns import Factor, find_level
from logitkit.tables.inputs import Population
from logitkit.threads import numerics

_MOST_POINTS = 100_000
_MOST_VARIABLES = 2_000
_DEFAULT_POINTS = 11


def _by_class(found: Findings, index: "pd.Index[Any]", columns: dict[str, Any]) -> pd.DataFrame:
    """Columns are (classes shown, rows), flattened. A binary model shows only its event."""
    if found.family != "binary":
        frames = {own: index.to_frame(index=False) for own in found.classes}
        index = pd.MultiIndex.from_frame(
            pd.concat(frames, names=["class"]).droplevel(1).reset_index()
        )
    return pd.DataFrame(columns, index)


def _shown(found: Findings, values: Sequence[Floats]) -> Floats:
    by_class = np.reshape(values, (-1, len(found.classes))).T
    return by_class[int(found.family == "binary") :].ravel()


def _errors(study: Study, averages: Sequence[Average]) -> Floats:
    found = study.findings
    return _shown(found, [found.estimates.errors_of(own.gradient) for own in averages])


def before_and_after(
    averages: Averages, population: Population, wanted: Sequence[Change]
) -> Iterator[tuple[Average, Average]]:
    """NaN for a step that takes some row to where the model is not defined."""
    starts: dict[tuple[str, Any] | None, Average] = {}
    with Progress("Averaging") as progress:
        progress.total = len(wanted)
        for name, _, values, step in wanted:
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


def _table(study: Study, wanted: Sequence[Change], columns: dict[str, Floats]) -> pd.DataFrame:
    found = study.findings
    shown = 1 if found.family == "binary" else len(found.classes)
    index = pd.Index([change.name for change in wanted], name="term")
    return _by_class(found, index, {**columns, "change": [*map(str, wanted)] * shown})


def _wanted(
    study: Study, population: Population, names: Names, per: Mapping[str, float] | None, kind: str
) -> list[Change]:
    chosen = list(study.design.inputs) if names is None else as_list(names)
    if len(chosen) > _MOST_VARIABLES:
        raise OptionError(
            f"Name at most {_MOST_VARIABLES:,} variables; the model has {len(chosen):,}."
        )
    return list(changes(study, population.columns, chosen, per, kind))


def marginal_effects(
    study: Study,
    population: Population,
    variables: Names,
    per: Mapping[str, float] | None,
    level: float,
) -> pd.DataFrame:
    """One row per variable or level, and per class unless the model is binary."""
    wanted = _wanted(study, population, variables, per, "derivative")
    with numerics():
        averages = Averages(study, population)
        smooth = [change for change in wanted if not (change.values or change.step)]
        slopes = averages.slopes([change.column for change in smooth])
        # A variable without a derivative gets a step of 1.
        wanted = [
            c._replace(step=1.0) if c in smooth and c.column not in slopes else c for c in wanted
        ]
        jumps = [change for change in wanted if change.column not in slopes]
        pairs = dict(zip(jumps, before_and_after(averages, population, jumps), strict=True))
        effects = [slopes.get(change.column) or _difference(*pairs[change]) for change in wanted]
    estimate = _shown(study.findings, [own.value for own in effects])
    return _table(study, wanted, wald_columns(estimate, _errors(study, effects), level))


def risks(
    study: Study,
    population: Population,
    variables: Names,
    per: Mapping[str, float] | None,
    level: float,
    ratio: bool,
) -> pd.DataFrame:
    """The average risk before and after each change, and their difference or ratio."""
    found, wanted = study.findings, _wanted(study, population, variables, per, "unit")
    with numerics():
        pairs = list(before_and_after(Averages(study, population), population, wanted))
        ends = {
            name: _shown(found, [pair[side].value for pair in pairs])
            for side, name in enumerate(("risk_before", "risk_after"))
        }
        if ratio:
            pairs = [(_logarithm(before), _logarithm(after)) for before, after in pairs]
        effects = [_difference(*pair) for pair in pairs]
        estimate = _shown(found, [own.value for own in effects])
        columns = wald_columns(estimate, _errors(study, effects), level)
        if ratio:
            columns |= {key: np.exp(columns[key]) for key in ("estimate", "low", "high")}
            del columns["se"]
    name = "risk_ratio" if ratio else "risk_difference"
    return _table(study, wanted, {**ends, name: columns.pop("estimate"), **columns})


def _logarithm(average: Average) -> Average:
    return Average(np.log(average.value), average.gradient / average.value[:, None])


def _probability_columns(
    probability: Floats, rest: Floats, se: Floats, level: float
) -> dict[str, Floats]:
    """The interval is Wald's for the log-odds, which keeps it within 0 and 1."""
    with np.errstate(all="ignore"):
        reach = normal_reach(level) * np.where(se == 0, 0.0, se / (probability * rest))
        low, high = 1 / (1 + np.exp(np.log(rest / probability) + np.outer([1, -1], reach)))
    return {"probability": probability, "se": se, "low": low, "high": high}


def grid_of(study: Study, population: Population, at: Any) -> dict[str, list[Any]]:
    """Each column's values. One given only by name gets its levels, or an even spread."""
    grid = {}
    for name in at if isinstance(at, Mapping) else as_list(at):
        require_input(study.design, name)
        given, column = at[name] if isinstance(at, Mapping) else None, population.columns[name]
        values = None if given is None else as_list(given)
        if factor := levels_of(study.design, name, column):
            levels = factor[1]
            grid[name] = [levels[find_level(own, levels, name)] for own in values or levels]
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
    study: Study, population: Population, at: Any, level: float
) -> pd.DataFrame:
    """The average probability at each point of a grid, the other columns as they are."""
    found, grid = study.findings, grid_of(study, population, at)
    points, means = list(product(*grid.values())), []
    with numerics(), Progress("Averaging") as progress:
        averages, progress.total = Averages(study, population), len(points)
        for point in points:
            settings = zip(grid, point, strict=True)
            means.append(
                averages.at({name: averages.constant(name, own) for name, own in settings})
            )
            progress.advance()
    probability, rest = (
        _shown(found, [f(own.value) for own in means]) for f in (np.array, complements)
    )
    index = pd.DataFrame(points, columns=list(grid)).set_index(list(grid)).index
    columns = _probability_columns(probability, rest, _errors(study, means), level)
    return _by_class(found, index, columns)


def prediction_intervals(
    study: Study, source: Source, offset: Floats | None, index: Any, level: float
) -> pd.DataFrame:
    """Each row's probabilities. A binary model's interval is that of eta, transformed."""
    found, response, matrix = study.findings, study.response, as_given(source)
    found.require_probabilities()
    found.require_errors()
    source.check_finite()

    def columns(rows: slice) -> list[dict[str, Floats]]:
        block = matrix.block(rows)
        eta = response.eta(block, None if offset is None else offset[rows])
        at, whitened = response.at(eta), response.whitened(block)
        se = np.linalg.norm(np.einsum("cki,vki->cvi", at.jacobian, whitened), axis=1)
        if found.family != "binary":
            shares, rest = at.probabilities.ravel(), complements(at.probabilities).ravel()
            flat = _probability_columns(shares, rest, se.ravel(), level)
            return [{name: own.reshape(se.shape) for name, own in flat.items()}]
        spread = np.linalg.norm(whitened, axis=0)
        low, high = (
            response.at(eta + sign * normal_reach(level) * spread).probabilities[1:]
            for sign in (-1, 1)
        )
        own = {"probability": at.probabilities[1:], "se": se[1:], "low": low, "high": high}
        return [{**own, "linear_predictor": eta, "linear_predictor_se": spread}]

    with numerics():
        parts = over_blocks(
            columns, source.n_rows, response.block_rows(2 * response.size), list.__add__
        )
    joined = {name: np.hstack([part[name] for part in parts]).ravel() for name in parts[0]}
    return _by_class(found, pd.Index(index, name=getattr(index, "name", None) or "row"), joined)
