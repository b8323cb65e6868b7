"""Odds ratios: per chosen steps, and crude beside adjusted."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from logitkit.arrays import Floats
from logitkit.data.columns import Factor, factorise
from logitkit.data.labels import find_levels
from logitkit.dataset import Dataset, Training
from logitkit.errors import OptionError, SeparationError, require_choice, separation_message
from logitkit.families.base import weighted
from logitkit.formula.design import find_name
from logitkit.formula.inputs import Population
from logitkit.formula.terms import Term
from logitkit.inference.changes import is_switch, levels_of, steps_of
from logitkit.inference.conclusion import conclude, conclude_at_limit
from logitkit.inference.effects import WITHIN_GROUPS, variable_effects
from logitkit.inference.hypotheses import intervals, term_values
from logitkit.inference.maximum import maximise
from logitkit.inference.measures import OddsRatio, contrast_tests
from logitkit.inference.pooled import Pooled
from logitkit.inference.result import FitResult
from logitkit.inference.rubin import pooled_estimates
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
    for name, step in steps_of(per).items():
        places = estimates.value_columns[: estimates.n_coef] == find_name(name, names)
        steps[places] = step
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


def _alone(result: FitResult, dataset: Dataset, term: Term) -> FitResult | None:
    """The model of this term's columns alone; None if they are all separated."""
    (design, columns), covariance = result.design.within(term), result.covariance
    training = Training(dataset.select(columns), design, result.target, result.classes)
    maximum = maximise(training.dataset, lambda _: result.firth)
    se = covariance.within if isinstance(covariance, Pooled) else covariance.kind
    if result.firth or not maximum.summary.separating:
        return conclude(maximum, training, se)
    if not result.separated:
        cause = separation_message(maximum.summary.separating_names(design.names()), result.outcome)
        raise SeparationError(f"{cause} Its crude odds ratio needs method='firth'.")
    return conclude_at_limit(maximum, training, se)


class _Crude(NamedTuple):
    """One term by itself."""

    fit: FitResult | None
    counts: dict[str, Floats]


def _datasets(result: FitResult) -> Iterable[Dataset]:
    return [result.rows()] if result.completions is None else result.completions()


def _crude_terms(result: FitResult, terms: Iterable[Term]) -> Iterable[_Crude]:
    """On the fit's own rows, or pooled over its imputed data sets."""
    if result.completions is None:
        rows = result.rows()
        return (_Crude(_alone(result, rows, term), _counts(result, rows, term)) for term in terms)
    found = {term: list[_Crude]() for term in terms}
    for rows in result.completions():
        for term, parts in found.items():
            fit = _alone(result, rows, term)
            # Its means would keep the rows alive.
            light = None if fit is None else replace(fit.without_rows(), means=result.means)
            parts.append(_Crude(light, _counts(result, rows, term)))
    return map(_pooled, found.values())


def _pooled(parts: Sequence[_Crude]) -> _Crude:
    counts = {name: np.mean([part.counts[name] for part in parts], 0) for name in parts[0].counts}
    fits = [part.fit for part in parts if part.fit is not None]
    if len(fits) < len(parts):
        return _Crude(None, counts)
    return _Crude(replace(fits[0], estimates=pooled_estimates(fits)), counts)


def _crude_ratios(
    alone: FitResult | None, level: float, method: str | None, per: Mapping[str, float]
) -> pd.DataFrame:
    if alone is None:
        return pd.DataFrame(columns=["odds_ratio", "low", "high", "p_value"], dtype=float)
    names = alone.design.names()
    return _ratios(alone, level, method, {name: per[name] for name in per if name in names})


def _class_counts(dataset: Dataset) -> Floats:
    """(classes, rows). Papers count people, whatever their sampling weights."""
    counts = weighted(dataset.counts(slice(None)), dataset.repeats)
    return (counts > 0).astype(np.float64) if dataset.sampled else counts


def _counts(result: FitResult, dataset: Dataset, term: Term) -> dict[str, Floats]:
    """For a factor, each level's count of each class; the reference level comes first."""
    variable, *others = term
    if others or not (variable.tree is None or variable.labels):
        return {}
    column, counts = dataset.columns[variable.columns[0]], _class_counts(dataset)
    if (factor := levels_of(result.design, variable.columns[0], column)) is None:
        assert not isinstance(column, Factor)
        return {variable.name: counts @ column} if is_switch(column) else {}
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
    for (term, mask), (alone, levels) in zip(
        terms.items(), _crude_terms(result, terms), strict=True
    ):
        adjusted_values = adjusted[mask[: estimates.n_coef]]
        crude = _crude_ratios(alone, level, method, per or {}).reindex(adjusted_values.index)
        part = pd.concat([crude.add_prefix("crude_"), adjusted_values], axis=1)
        if per:
            part["per"] = steps[mask[: estimates.n_coef]]
        counts |= levels
        if len(levels) > 1 and term[0].name in result.references:
            name = next(iter(levels))
            labels: list[Any] = [(label, name) for label in result.coef_classes or ()] or [name]
            ones = {"crude_odds_ratio": 1.0, "odds_ratio": 1.0}
            parts.append(pd.DataFrame(ones, pd.Index(labels)).reindex(columns=part.columns))
        parts.append(part)
    table = pd.concat(parts).rename_axis(adjusted.index.names)
    if result.coef_classes is not None:
        table = table.loc[list(result.coef_classes)]
    everyone = np.array(result.totals)
    if result.sampled:
        everyone = _class_counts(next(iter(_datasets(result)))).sum(1)
    for name, cut in product(estimates.nonparallel.terms, result.threshold_names):
        counts[f"{name} at {cut}"] = counts.get(name, everyone)
    rows = np.array([counts.get(name, everyone) for name in table.index.get_level_values("term")])
    if result.family.has_event:
        table.insert(0, "events", rows[:, 1])
    elif result.family.by_class:
        places = [result.classes.index(label) for label in table.index.get_level_values("class")]
        table.insert(0, "events", rows[np.arange(len(rows)), places])
    table.insert(0, "n", rows.sum(1))
    table = _finished(result, table)
    if result.completions is not None:
        table.attrs["notes"].append("Counts are means over the imputed data sets.")
    return table
