"""Every pair of a factor's levels, and ratios of coefficients."""

from itertools import combinations
from math import inf

import numpy as np
import pandas as pd

from logitkit.arrays import Floats
from logitkit.errors import OptionError, require_choice
from logitkit.formula.design import find_term
from logitkit.formula.inputs import Population
from logitkit.inference.changes import Change, levels_of, made_factors, require_input
from logitkit.inference.distributions import critical_value, two_sided_p_values
from logitkit.inference.effects import effect_table
from logitkit.inference.hypotheses import Contrast, read_contrast
from logitkit.inference.measures import MEASURES
from logitkit.inference.result import FitResult
from logitkit.inference.subgroups import By

_ADJUSTMENTS = {
    "tukey": "P-values and intervals allow for {} comparisons, by Tukey's method.",
    "holm": "P-values allow for {} comparisons by Holm's method, and intervals by Bonferroni's.",
    "bonferroni": "P-values and intervals allow for {} comparisons, by Bonferroni's method.",
    "none": "Nothing allows for there being {} comparisons.",
}
_MOST_LEVELS = 40


def _pairs(result: FitResult, population: Population, name: str) -> list[Change]:
    """Each later level against each earlier one."""
    design, factor = result.design, None
    if name not in design.inputs and (term := find_term(name, design.terms)) and len(term) == 1:
        name, factor = term[0].columns[0], term[0]
    require_input(design, name)
    if found := levels_of(design, name, population.columns[name]):
        factor, levels = None, found[1]
    elif factor in (made := made_factors(design, name)) or (factor is None and len(made) == 1):
        factor = factor or made[0]
        levels = design.codings[factor].levels or ()
    else:
        raise OptionError(f"{name!r} is not a factor. To make it one, write C({name}).")
    if not 2 <= len(levels) <= _MOST_LEVELS:
        raise OptionError(
            f"Pairwise comparisons take from 2 to {_MOST_LEVELS} levels, and {name!r} has "
            f"{len(levels):,}. Use contrast() for chosen pairs."
        )
    return [Change(name, f"{b} vs {a}", (a, b), factor=factor) for a, b in combinations(levels, 2)]


def _level_for_each(adjust: str, level: float, n_levels: int, df: float) -> float:
    """The coverage of single intervals that hold together at this level."""
    critical_value(level)
    if adjust == "none" or n_levels == 2:
        return level
    if adjust != "tukey":
        return 1 - (1 - level) / (n_levels * (n_levels - 1) / 2)
    from scipy.stats import studentized_range

    reach = studentized_range.ppf(level, n_levels, df) / np.sqrt(2)
    return float(1 - two_sided_p_values(np.array([reach]), df)[0])


def _adjusted(adjust: str, p_values: Floats, n_levels: int, df: float) -> Floats:
    """For (families, pairs)."""
    count = p_values.shape[1]
    if adjust == "none" or count == 1:
        return p_values
    bonferroni: Floats = np.minimum(count * p_values, 1.0)
    if adjust == "bonferroni":
        return bonferroni
    if adjust == "holm":
        order = np.argsort(p_values, axis=1)
        steps = np.take_along_axis(p_values, order, 1) * np.arange(count, 0, -1)
        rising = np.minimum(np.maximum.accumulate(steps, axis=1), 1.0)
        return np.take_along_axis(rising, np.argsort(order, axis=1), 1)
    from scipy.special import ndtri, stdtrit
    from scipy.stats import studentized_range

    t = -(ndtri(p_values / 2) if df == inf else stdtrit(df, p_values / 2))
    tails = studentized_range.sf(np.sqrt(2) * t, n_levels, df)
    # So far out the integral has no digits left, and Bonferroni's bound is close.
    return np.asarray(np.where(bonferroni < 1e-9, bonferroni, tails.clip(p_values, bonferroni)))


def pairwise(
    result: FitResult,
    population: Population,
    variable: str,
    measure: str | None,
    adjust: str,
    level: float,
    by: By,
) -> pd.DataFrame:
    """The pairs of one class and one subgroup are a family, for which `adjust` allows."""
    require_choice("adjust", adjust, tuple(_ADJUSTMENTS))
    require_choice("measure", measure, (None, *MEASURES))
    if measure == "odds_ratio":
        result.require_logit()
    scale = MEASURES[measure or ("odds_ratio" if result.link == "logit" else "coefficient")](result)
    wanted = _pairs(result, population, variable)
    n_levels = len({level for change in wanted for level in change.values or ()})
    places = result.design.involving([wanted[0].column])[1]
    units = result.estimates.units(np.isin(result.estimates.value_columns, places))
    df = float(np.min(result.covariance.df_of(units), initial=inf))
    each_level = _level_for_each(adjust, level, n_levels, df)
    table = effect_table(scale, population, wanted, each_level, by)
    by_family = (
        table.p_value.to_numpy()
        .reshape(len(scale.keys[1]) if scale.keys else 1, len(wanted), -1)
        .swapaxes(1, 2)
    )
    adjusted = _adjusted(adjust, by_family.reshape(-1, len(wanted)), n_levels, df)
    table["p_value"] = adjusted.reshape(by_family.shape).swapaxes(1, 2).ravel()
    if len(wanted) > 1 and not result.no_errors:
        table.attrs["notes"].append(_ADJUSTMENTS[adjust].format(len(wanted)))
    table.index.names = [*table.index.names[:-1], "comparison"]
    return table.drop(columns="change")


def coefficient_ratio(
    result: FitResult, numerator: Contrast, denominator: Contrast, level: float, method: str
) -> pd.DataFrame:
    """With Fieller's (1954) interval, or the delta method's."""
    require_choice("method", method, ("fieller", "delta"))
    result.require_wald("A ratio's interval is of that kind. Pool or drop the separating levels.")
    covariance, names = result.covariance, result.value_names()
    labels, rows, targets = zip(
        *(read_contrast(each, names) for each in (numerator, denominator)), strict=True
    )
    weights = np.array(rows)
    top, bottom = weights @ result.estimates.values - targets
    with np.errstate(all="ignore"):
        estimate = top / bottom
        gradient = (weights[:1] - estimate * weights[1:]) / bottom
        se = covariance.errors_of(gradient)[0]
    critical = float(np.min(critical_value(level, covariance.df_of(gradient))))
    low, high, notes = estimate - critical * se, estimate + critical * se, []
    if method == "fieller" and np.isfinite(se):
        # In r - estimate, (top - r bottom)^2 = critical^2 var(top - r bottom) loses no digits.
        assert covariance.root is not None
        own, shared = (covariance.root @ each for each in (gradient[0], weights[1] / bottom))
        room, lean = 1 - critical**2 * (shared @ shared), critical**2 * (own @ shared)
        if room > 0:
            reach = np.sqrt(lean**2 + room * (critical * se) ** 2)
            low, high = estimate + (np.array([-reach, reach]) - lean) / room
        else:
            low, high = -inf, inf
            notes.append(f"The interval has no ends, as {labels[1]} may be zero.")
    label = " / ".join(f"({each})" if " " in each else each for each in labels)
    columns = {"estimate": estimate, "se": se, "low": low, "high": high}
    return result.labelled(pd.DataFrame(columns, pd.Index([label], name="ratio")), notes)
