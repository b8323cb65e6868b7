"""Tests of whole terms and of linear contrasts, and intervals for coefficients."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import cache
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from logitkit.arrays import Floats, Mask
from logitkit.errors import (
    DataError,
    OptionError,
    listing,
    require_choice,
    suggestion,
)
from logitkit.formula.design import find_name, find_term, term_name
from logitkit.formula.terms import Term
from logitkit.inference.distributions import chi2_columns, wald_columns
from logitkit.inference.estimates import Estimates
from logitkit.inference.joint_tests import wald_statistic
from logitkit.inference.result import FitResult
from logitkit.runtime.progress import Progress
from logitkit.runtime.threads import FEW_PARAMETERS, numerics, too_small_for_blas_threads

Contrast = str | Mapping[Any, float]
Names = str | Sequence[str] | None

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_TOO_WIDE = (
    "A term has no test if it needs more clusters, or more rows, than the errors rest on: more "
    "than it has coefficients, with those of its interactions."
)


def as_list(names: Any) -> list[Any]:
    """One item or several, as a list."""
    return [names] if isinstance(names, str | Mapping) or not np.iterable(names) else list(names)


def term_values(result: FitResult) -> dict[Term, Mask]:
    """Which values each term has. One whose columns are all redundant is left out."""
    columns = result.estimates.value_columns
    masks = {term: np.isin(columns, span) for term, span in result.design.term_columns().items()}
    return {term: mask for term, mask in masks.items() if mask.any()}


def chosen_terms(terms: Mapping[Term, Any], names: Names) -> dict[str, Term]:
    """The terms that were asked for, by name; all of them for None."""
    known = {term_name(term): term for term in terms}
    if names is None:
        return known
    chosen = [find_term(name, terms) for name in as_list(names)]
    for name, term in zip(as_list(names), chosen, strict=True):
        if term is None:
            find_name(name, list(known))
    return {term_name(term): term for term in chosen if term is not None}


def intervals(
    result: FitResult, level: float, method: str | None, terms: Names = None
) -> pd.DataFrame:
    """For the values of some terms, or for all."""
    estimates = result.estimates
    require_choice("method", method, (None, "wald", "profile"))
    chosen = np.full(len(estimates.values), terms is None)
    for name in as_list(terms) if terms is not None else ():
        places = result.design.find(name) if name != "Intercept" else [-1]
        chosen |= np.isin(estimates.value_columns, places)
    if (method or ("profile" if result.firth else "wald")) == "wald":
        result.require_wald("Use method='profile'.")
        limits = estimates.wald_interval(level)[:, chosen]
    else:
        limits = _profile_limits(result, level, chosen)
    return result.labelled(
        pd.DataFrame({"low": limits[0], "high": limits[1]}, result.index()[chosen])
    )


def _profile_limits(result: FitResult, level: float, chosen: Mask) -> Floats:
    result.require_likelihood("Profile-likelihood intervals are", "Use method='wald'.")
    if result.firth and level == 0.95 and result.profiles_everything:  # a file keeps these
        return result.complete.estimates.interval()[:, chosen]
    return result.profile.limits(result.estimates.units(chosen), level)


def _type_2_contrasts(estimates: Estimates, own: Mask, relatives: Mask) -> Floats:
    """A term's values, less their regression on those of the interactions that contain it."""
    contrasts, root = estimates.units(own), np.asarray(estimates.root)
    if relatives.any():
        sizes = np.maximum(abs(root[:, relatives]).max(0), 1e-300)
        slopes = np.linalg.lstsq(root[:, relatives] / sizes, root[:, own], rcond=None)[0]
        contrasts[:, relatives] = -slopes.T / sizes
    return contrasts


def term_tests(result: FitResult, method: str | None, terms: Names) -> pd.DataFrame:
    """Type II: each term is tested in the model without the interactions that contain it."""
    require_choice("method", method, (None, "lr", "wald"))
    exact = not result.covariance.is_robust and (result.maximum is not None or result.firth)
    by_likelihood = method == "lr" or (method is None and exact)
    test = _likelihood_ratio_test(result) if by_likelihood else _wald_test(result)
    masks = term_values(result)
    chosen, rows = chosen_terms(masks, terms), []
    tiny = not by_likelihood and len(result.estimates.values) <= FEW_PARAMETERS
    sparing = too_small_for_blas_threads() if tiny else nullcontext()
    with sparing, numerics(), Progress("Testing") as progress:
        progress.total = len(chosen)
        for term in chosen.values():
            curves = zip(result.curves, result.smooths, strict=True)
            if fits := [fit for curve, fit in curves if curve.term == term]:
                chi2, df = sum(fit.chi2 for fit in fits), sum(fit.df for fit in fits)
                rows.append(_Test(chi2, df, result.covariance.df))
            else:
                rows.append(test(masks[term], _relatives(term, masks)))
            progress.advance()
    statistics, degrees, error_df = (np.array([row[at] for row in rows]) for at in range(3))
    index = pd.Index(list(chosen), name="term")
    table = result.labelled(pd.DataFrame(chi2_columns(statistics, degrees, error_df), index))
    ratio = "Penalised likelihood-ratio" if result.firth else "Likelihood-ratio"
    if any(row.too_wide for row in rows):
        table.attrs["notes"].append(_TOO_WIDE)
    table.attrs["test"] = ratio if by_likelihood else "Wald"
    return table


class _Test(NamedTuple):
    chi2: float
    df: float
    error_df: float
    too_wide: bool = False
    """Whether it is blank because the errors rest on too few clusters or rows."""


def _relatives(term: Term, masks: Mapping[Term, Mask]) -> Mask:
    """The values of the interactions that contain it, smooth ones aside."""
    relatives, variables = np.zeros_like(masks[term]), set(term)
    for other, mask in masks.items():
        contains = len(other) > len(term) and variables.issubset(other)
        if contains and not any(each.smooth for each in other):
            relatives |= mask
    return relatives


def _likelihood_ratio_test(result: FitResult) -> Callable[[Mask, Mask], _Test]:
    """The test of some values, in the model without their relatives."""
    result.require_likelihood("A likelihood-ratio test is", "Use method='wald'.")
    maximum, covariance = result.top(), result.covariance
    change = maximum.change()

    @cache
    def without(*places: int) -> float:
        return maximum.restricted(change[:, list(places)]) / covariance.dispersion

    def test(own: Mask, relatives: Mask) -> _Test:
        chi2 = without(*np.flatnonzero(own | relatives)) - without(*np.flatnonzero(relatives))
        return _Test(chi2, int(own.sum()), covariance.df)

    return test


def _wald_test(result: FitResult) -> Callable[[Mask, Mask], _Test]:
    """The same by Wald's method."""
    result.require_wald("Use method='lr'.")
    estimates, covariance = result.estimates, result.covariance

    def test(own: Mask, relatives: Mask) -> _Test:
        blank, both = _Test(np.nan, int(own.sum()), covariance.df), estimates.units(own | relatives)
        try:
            # The errors have to span the term and its relatives together.
            if relatives.any() and np.isnan(wald_statistic(estimates, both)):
                return blank
            contrasts = _type_2_contrasts(estimates, own, relatives)
            chi2 = wald_statistic(estimates, contrasts)
        except DataError:
            return blank._replace(too_wide=True)
        return _Test(chi2, len(contrasts), covariance.joint_df(contrasts))

    return test


def contrast(
    result: FitResult, contrasts: Contrast | Sequence[Contrast], joint: bool, level: float
) -> pd.DataFrame:
    """Wald's tests and intervals, or for a Firth fit those of the penalised likelihood."""
    estimates = result.estimates
    result.require_errors()
    names = result.value_names()
    read = [read_contrast(each, names) for each in as_list(contrasts)]
    if not read:
        raise OptionError("Give at least one contrast, such as 'a - b'.")
    labels, rows, targets = (list(part) for part in zip(*read, strict=True))
    weights, goals = np.array(rows), np.array(targets)
    if joint:
        if np.linalg.matrix_rank(weights) < len(weights):
            raise OptionError("Some of these contrasts follow from the others. Leave them out.")
        if result.firth:
            chi2 = result.profile.joint_statistic(weights, goals)
        else:
            chi2 = wald_statistic(estimates, weights, goals)
        index = pd.Index([", ".join(labels)], name="contrast")
        return result.labelled(
            pd.DataFrame(
                chi2_columns([chi2], [len(weights)], result.covariance.joint_df(weights)), index
            )
        )
    errors, df = result.covariance.errors_of(weights), result.covariance.df_of(weights)
    columns = wald_columns(weights @ estimates.values - goals, errors, level, df)
    if result.firth:
        p_value, low, high = result.profile.tests(weights, goals, level)
        columns |= {"p_value": p_value, "low": low - goals, "high": high - goals}
        del columns["z"]
    if result.link == "logit":
        with np.errstate(over="ignore"):
            ratios = np.exp([columns[key] for key in ("estimate", "low", "high")])
        columns |= dict(zip(("odds_ratio", "odds_low", "odds_high"), ratios, strict=True))
    return result.labelled(pd.DataFrame(columns, pd.Index(labels, name="contrast")))


def read_contrast(given: Contrast, names: list[str]) -> tuple[str, Floats, float]:
    """A contrast's label, its weight on each value, and the number that it is compared with."""
    weights, target = np.zeros(len(names)), 0.0
    if isinstance(given, Mapping):
        named = {
            "{1} for {0}".format(*key) if isinstance(key, tuple) else key: weight
            for key, weight in given.items()
        }
        for name, weight in named.items():
            if not isinstance(weight, Real):
                raise OptionError(f"The weight of {name!r} must be a number, not {weight!r}.")
            weights[find_name(name, names)] += weight
        label = " ".join(f"{weight:+g}*{name}" for name, weight in named.items())
    else:
        label = str(given)
        weights, target = _parse(label, names)
    if not weights.any() or not np.isfinite(weights).all():
        raise OptionError(f"The contrast {label!r} needs finite weights on some coefficients.")
    return label, weights, target


def _parse(text: str, names: list[str]) -> tuple[Floats, float]:
    from formulaic.errors import FormulaicError
    from formulaic.utils.constraints import LinearConstraints

    # Coefficients' names are full of operators, so the parser sees numbered stand-ins.
    known = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    pattern = re.compile(rf"`?({known})(?![\w.\[:|])`?|({_NUMBER})|([-+*/()=\s])|([^-+*/=]+)")

    def stand_in(match: re.Match[str]) -> str:
        if unknown := match[4]:
            raise OptionError(
                f"The model has no coefficient {unknown.strip()!r}. "
                f"{suggestion(unknown.strip(), names)}"
            )
        if match[1]:
            return f" v{names.index(match[1])} "
        return np.format_float_positional(float(match[2]), trim="0") if match[2] else match[3]

    numbered = pattern.sub(stand_in, text)
    try:
        parsed = LinearConstraints.from_spec(numbered, [f"v{i}" for i in range(len(names))])
        (weights,), (target,) = parsed.constraint_matrix, parsed.constraint_values
    except (FormulaicError, RuntimeError, ArithmeticError, LookupError, ValueError, TypeError):
        raise OptionError(
            f"Cannot read the contrast {text!r}. It must be a sum of multiples of "
            f"{listing(names, 5)}, such as '2 * a - b' or 'a = b'."
        ) from None
    return np.asarray(weights, np.float64), float(target)
