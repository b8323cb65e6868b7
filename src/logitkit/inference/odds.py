"""Odds ratios: per chosen steps, and crude beside adjusted."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from logitkit.arrays import Floats
from logitkit.data.columns import Factor, factorise
from logitkit.data.labels import find_levels
from logitkit.dataset import Training
from logitkit.errors import OptionError, SeparationError, require_choice, separation_message
from logitkit.families.base import weighted
from logitkit.formula.design import find_name
from logitkit.formula.inputs import Population
from logitkit.formula.terms import Term
from logitkit.inference.changes import levels_of, require_step
from logitkit.inference.conclusion import conclude, conclude_at_limit
from logitkit.inference.effects import WITHIN_GROUPS, variable_effects
from logitkit.inference.hypotheses import intervals, term_values
from logitkit.inference.maximum import maximise
from logitkit.inference.measures import OddsRatio, contrast_tests
from logitkit.inference.result import FitResult
from logitkit.inference.subgroups import By

_FLEXIBLE = (
    "A flexible model has no odds ratios by coefficient, as its terms are curves and tables. Use "
    "explain(), shapes(), importance() or adjusted_predictions()."
)
_NO_SINGLE_RATIO = (
    "A blank odds ratio belongs to a curve or an interaction, for which no one ratio holds. See "
    "the average effects, or the predictions at chosen values."
)


def _steps(result: FitResult, per: Mapping[str, float] | None) -> Floats:
    """The step of each value that is not a threshold."""
    estimates, names = result.estimates, result.design.names()
    steps = np.ones(estimates.n_coef)
    for name, step in (per or {}).items():
        places = estimates.value_columns[: estimates.n_coef] == find_name(name, names)
        steps[places] = require_step(name, step)
    return steps


def log_odds_ratios(result: FitResult, level: float = 0.95, method: str | None = None) -> Floats:
    """(4, coefficients): each one's estimate, limits and p-value. NaN where they do not hold."""
    found, estimates = result.complete, result.complete.estimates
    if method is None and found.no_errors:
        limits = estimates.wald_interval(level)
    elif method is None and level == 0.95:
        limits = estimates.interval()
    else:
        limits = intervals(result, level, method).to_numpy().T
    figures = np.vstack([estimates.values, limits, estimates.p_values])[:, : estimates.n_coef]
    places = {column: place for place, column in enumerate(estimates.columns.tolist())}
    free = set(estimates.nonparallel.columns.tolist())
    for column, (weights, _) in found.comparisons.items():
        if (
            weights is None
            or not found.estimable(weights)
            or (len(weights) > 1 and free & weights.keys())
        ):
            figures[:, estimates.value_columns[: estimates.n_coef] == column] = np.nan
        elif len(weights) > 1 and column in places:
            row = np.array([weights.get(each, 0.0) for each in places])
            contrasts = np.kron(np.eye(len(estimates.coef)), row)
            contrasts = np.pad(
                contrasts, [(0, 0), (0, len(estimates.values) - estimates.coef.size)]
            )
            shown = places[column] + len(places) * np.arange(len(contrasts))
            tests = contrast_tests(result, contrasts @ estimates.values, contrasts, level, method)
            figures[:, shown] = [tests[key] for key in ("estimate", "low", "high", "p_value")]
    return figures


def _ratios(
    result: FitResult, level: float, method: str | None, per: Mapping[str, float] | None
) -> pd.DataFrame:
    result.require_logit()
    if result.design.flexible:
        raise OptionError(_FLEXIBLE)
    steps, (*logs, p_value) = _steps(result, per), log_odds_ratios(result, level, method)
    with np.errstate(over="ignore"):
        ratio, *ends = np.exp(logs * steps)
    columns = {"odds_ratio": ratio, "low": np.minimum(*ends), "high": np.maximum(*ends)}
    return pd.DataFrame(columns | {"p_value": p_value}, result.index()[: len(steps)])


def _finished(result: FitResult, table: pd.DataFrame) -> pd.DataFrame:
    """With the values at which each ratio holds, and the reason for those that are blank."""
    names = result.design.names()
    terms = table.index.get_level_values("term")
    if stated := {names[column]: each.at for column, each in result.comparisons.items() if each.at}:
        table["at"] = [stated.get(term, "") for term in terms]
    notes = [_NO_SINGLE_RATIO] if table.odds_ratio.isna().any() else []
    table = result.labelled(table, [*notes, WITHIN_GROUPS] if result.random else notes)
    if result.random is not None:
        table.columns.name = f"{result.event}, within groups"
    if result.coef_classes is not None:
        other = "their average" if result.coef_classes == result.classes else result.classes[0]
        table.columns.name = f"{table.columns.name}, against {other}"
    return table


def odds_ratios(
    result: FitResult, level: float, method: str | None, per: Mapping[str, float] | None
) -> pd.DataFrame:
    """Limits are NaN where the fit has no errors."""
    table = _ratios(result, level, method, per).drop(columns="p_value")
    return _finished(result, table.assign(per=_steps(result, per)) if per else table)


def subgroup_odds_ratios(
    result: FitResult,
    population: Population,
    level: float,
    method: str | None,
    per: Mapping[str, float] | None,
    by: By,
) -> pd.DataFrame:
    """Each variable's ratio within each subgroup, with the test of interaction."""
    result.require_logit()
    require_choice("method", method, (None, "wald", "profile"))
    if method == "profile":
        result.require_likelihood("Profile-likelihood intervals are", "Use method='wald'.")
        result.top()
    elif method == "wald":
        result.require_wald("Use method='profile'.")
    table = variable_effects(OddsRatio(result, method), population, None, per, level, by)
    return table[["odds_ratio", "low", "high", "p_value", "p_interaction", "change"]]


def _alone(result: FitResult, term: Term) -> FitResult | None:
    """The model of this term's columns alone, on the same rows; None if they are all separated."""
    design, columns = result.design.within(term)
    training = Training(result.rows().select(columns), design, result.target, result.classes)
    maximum = maximise(training.dataset, lambda _: result.firth)
    if result.firth or not maximum.summary.separating:
        return conclude(maximum, training, result.covariance.kind)
    if not result.separated:
        cause = separation_message(maximum.summary.separating_names(design.names()), result.outcome)
        raise SeparationError(f"{cause} Its crude odds ratio needs method='firth'.")
    return conclude_at_limit(maximum, training, result.covariance.kind)


def _crude(
    result: FitResult, term: Term, level: float, method: str | None, per: Mapping[str, float]
) -> pd.DataFrame:
    if (alone := _alone(result, term)) is None:
        return pd.DataFrame(columns=["odds_ratio", "low", "high", "p_value"], dtype=float)
    names = alone.design.names()
    return _ratios(alone, level, method, {name: per[name] for name in per if name in names})


def _counts(result: FitResult, term: Term) -> dict[str, Floats]:
    """For a factor, each level's count of each class; the reference level comes first."""
    dataset, (variable, *others) = result.rows(), term
    if others or not (variable.tree is None or variable.labels):
        return {}
    column = dataset.columns[variable.columns[0]]
    counts = weighted(dataset.counts(slice(None)), dataset.repeats)
    if dataset.sampled:  # papers count people, whatever their weights
        counts = (counts > 0).astype(np.float64)
    if (factor := levels_of(result.design, variable.columns[0], column)) is None:
        assert not isinstance(column, Factor)
        switch = np.isin(column, (0, 1)).all()
        return {variable.name: counts @ column if switch else counts.sum(1)}
    (name, levels), coded = factor, factorise(column)
    codes = coded.recoded(find_levels(coded.levels, levels), levels).codes
    table = np.array([np.bincount(codes, by_row, len(levels)) for by_row in counts]).T
    marks = ["T."] * len(levels) if name in result.references else [""] * len(levels)
    marks[0] = ""
    return {f"{name}[{m}{level}]": row for m, level, row in zip(marks, levels, table, strict=True)}


def odds_table(
    result: FitResult, level: float, method: str | None, per: Mapping[str, float] | None
) -> pd.DataFrame:
    """Counts, crude and adjusted odds ratios by term, with each reference level at 1."""
    estimates = result.estimates
    result.require_errors()
    if result.random is not None or result.method in ("reml", "gee"):
        raise OptionError(
            "Crude odds ratios are not available with random terms, smooth terms or correlation. "
            "Fit each term alone, or use cluster."
        )
    steps, adjusted = _steps(result, per), _ratios(result, level, method, per)
    if not (terms := term_values(result)):
        raise OptionError("The model has no terms besides the intercept.")
    parts = []
    counts: dict[str, Floats] = {}
    for term, mask in terms.items():
        adjusted_values = adjusted[mask[: estimates.n_coef]]
        crude = _crude(result, term, level, method, per or {}).reindex(adjusted_values.index)
        part = pd.concat([crude.add_prefix("crude_"), adjusted_values], axis=1)
        if per:
            part["per"] = steps[mask[: estimates.n_coef]]
        counts |= (levels := _counts(result, term))
        if len(levels) > 1 and term[0].name in result.references:
            name = next(iter(levels))
            labels: list[Any] = [(label, name) for label in result.coef_classes or ()] or [name]
            ones = {"crude_odds_ratio": 1.0, "odds_ratio": 1.0}
            parts.append(pd.DataFrame(ones, pd.Index(labels)).reindex(columns=part.columns))
        parts.append(part)
    table = pd.concat(parts).rename_axis(adjusted.index.names)
    if result.coef_classes is not None:
        table = table.loc[list(result.coef_classes)]
    everyone = np.bincount(result.rows().rows.labels) if result.sampled else np.array(result.totals)
    for name, cut in product(estimates.nonparallel.terms, result.threshold_names):
        counts[f"{name} at {cut}"] = counts.get(name, everyone)
    rows = np.array([counts.get(name, everyone) for name in table.index.get_level_values("term")])
    if result.family.has_event:
        table.insert(0, "events", rows[:, 1])
    elif result.family.by_class:
        places = [result.classes.index(label) for label in table.index.get_level_values("class")]
        table.insert(0, "events", rows[np.arange(len(rows)), places])
    table.insert(0, "n", rows.sum(1))
    return _finished(result, table)
