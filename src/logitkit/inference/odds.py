"""Odds ratios: per chosen steps, and crude beside adjusted."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from logitkit.arrays import Floats
from logitkit.errors import OptionError, SeparationError
from logitkit.inference.changes import levels_of, require_step
from logitkit.inference.hypotheses import intervals, term_values
from logitkit.inference.maximum import maximise
from logitkit.inference.study import Study, conclude
from logitkit.likelihoods.base import weighted
from logitkit.tables.columns import Factor, factorise, find_levels
from logitkit.tables.design import find_name
from logitkit.tables.formula import Term


def _steps(study: Study, per: Mapping[str, float] | None) -> Floats:
    """The step of each value that is not a threshold."""
    estimates, names = study.findings.estimates, study.design.names()
    steps = np.ones(estimates.n_coef)
    for name, step in (per or {}).items():
        own = estimates.value_columns[: estimates.n_coef] == find_name(name, names)
        steps[own] = require_step(name, step)
    return steps


def odds_ratios(
    study: Study, level: float, method: str | None, per: Mapping[str, float] | None
) -> pd.DataFrame:
    """Limits are NaN where the fit has no errors."""
    found, estimates = study.findings, study.findings.estimates
    found.require_logit()
    steps = _steps(study, per)
    if method is None and found.no_errors:
        limits = estimates.wald_interval(level)
    elif method is None and level == 0.95:
        limits = study.complete.estimates.interval()
    else:
        limits = intervals(study, level, method).to_numpy().T
    with np.errstate(over="ignore"):
        ratio, *ends = np.exp(np.vstack([estimates.values, limits])[:, : len(steps)] * steps)
    columns = {"odds_ratio": ratio, "low": np.minimum(*ends), "high": np.maximum(*ends)}
    return pd.DataFrame(columns | ({"per": steps} if per else {}), found.index()[: len(steps)])


def _alone(study: Study, term: Term) -> Study:
    """The model of this term's columns alone, on the same rows."""
    found = study.findings
    design, columns = study.design.within(term)
    sample = study.rows().select(columns)
    maximum, names = maximise(sample, lambda _: found.firth), design.names()
    if maximum.digest.separating and not found.firth:
        cause = maximum.digest.separation(names, found.outcome)
        raise SeparationError(f"{cause} Its crude odds ratio needs method='firth'.")
    crude = conclude(maximum, sample, names, found.outcome, found.classes, found.se)
    return Study(replace(crude, references=found.references), design, sample, maximum)


def _with_tests(
    study: Study, level: float, method: str | None, per: Mapping[str, float]
) -> pd.DataFrame:
    names = study.design.names()
    table = odds_ratios(study, level, method, {n: step for n, step in per.items() if n in names})
    table["p_value"] = study.complete.estimates.p_values[: len(table)]
    return table.drop(columns="per", errors="ignore")


def _counts(study: Study, term: Term) -> dict[str, Floats]:
    """For a factor, each level's count of each class; the reference level comes first."""
    sample, (variable, *others) = study.rows(), term
    if others or not (variable.tree is None or variable.labels):
        return {}
    column = sample.columns[variable.columns[0]]
    counts = weighted(sample.counts(slice(None)), sample.repeats)
    if sample.sampled:  # papers count people, whatever their weights
        counts = (counts > 0).astype(np.float64)
    if (factor := levels_of(study.design, variable.columns[0], column)) is None:
        assert not isinstance(column, Factor)
        switch = np.isin(column, (0, 1)).all()
        return {variable.name: counts @ column if switch else counts.sum(1)}
    (name, levels), coded = factor, factorise(column)
    codes = coded.recoded(find_levels(coded.levels, levels), levels).codes
    table = np.array([np.bincount(codes, own, len(levels)) for own in counts]).T
    marks = ["T."] * len(levels) if name in study.findings.references else [""] * len(levels)
    marks[0] = ""
    return {f"{name}[{m}{level}]": own for m, level, own in zip(marks, levels, table, strict=True)}


def odds_table(
    study: Study, level: float, method: str | None, per: Mapping[str, float] | None
) -> pd.DataFrame:
    """Counts, crude and adjusted odds ratios by term, with each reference level at 1."""
    found, estimates = study.findings, study.findings.estimates
    found.require_errors()
    steps, adjusted = _steps(study, per), _with_tests(study, level, method, per or {})
    if not (terms := term_values(study)):
        raise OptionError("The model has no terms besides the intercept.")
    parts = []
    counts: dict[str, Floats] = {}
    for term, mask in terms.items():
        own = adjusted[mask[: estimates.n_coef]]
        crude = _with_tests(_alone(study, term), level, method, per or {}).reindex(own.index)
        part = pd.concat([crude.add_prefix("crude_"), own], axis=1)
        if per:
            part["per"] = steps[mask[: estimates.n_coef]]
        counts |= (levels := _counts(study, term))
        if len(levels) > 1 and term[0].name in found.references:
            name = next(iter(levels))
            labels: list[Any] = [(own, name) for own in found.coef_classes or ()] or [name]
            ones = {"crude_odds_ratio": 1.0, "odds_ratio": 1.0}
            parts.append(pd.DataFrame(ones, pd.Index(labels)).reindex(columns=part.columns))
        parts.append(part)
    table = pd.concat(parts).rename_axis(adjusted.index.names)
    if found.coef_classes is not None:
        table = table.loc[list(found.coef_classes)]
    everyone = np.bincount(study.rows().rows.labels) if found.sampled else np.array(found.totals)
    for name, cut in product(estimates.nonparallel.terms, found.threshold_names):
        counts[f"{name} at {cut}"] = counts.get(name, everyone)
    rows = np.array([counts.get(name, everyone) for name in table.index.get_level_values("term")])
    if found.family == "binary":
        table.insert(0, "events", rows[:, 1])
    elif found.family == "multinomial":
        places = [found.classes.index(own) for own in table.index.get_level_values("class")]
        table.insert(0, "events", rows[np.arange(len(rows)), places])
    table.insert(0, "n", rows.sum(1))
    return table
