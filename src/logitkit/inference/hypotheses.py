"""Tests of whole terms and of linear contrasts, and intervals for coefficients."""

import re
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from logitkit.arrays import Floats, Integers, Mask
from logitkit.errors import (
    LogitkitError,
    OptionError,
    listing,
    require_choice,
    suggestion,
)
from logitkit.formula.design import find_name, find_term, term_name
from logitkit.formula.terms import Term
from logitkit.inference.distributions import chi2_columns, wald_columns
from logitkit.inference.estimates import Estimates
from logitkit.inference.result import FitResult
from logitkit.runtime.progress import Progress
from logitkit.runtime.threads import FEW_PARAMETERS, numerics, too_small_for_blas_threads

Contrast = str | Mapping[Any, float]
Names = str | Sequence[str] | None

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"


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
    if result.firth and level == 0.95 and result.profiles_everything:
        return result.complete.estimates.interval()[:, chosen]
    return result.profile_limits(np.eye(len(chosen))[chosen], level)


def wald_statistic(estimates: Estimates, contrasts: Floats, targets: Floats | float = 0.0) -> float:
    """The joint test that contrasts @ values equals the targets."""
    return estimates.covariance.wald_statistic(contrasts, contrasts @ estimates.values - targets)


def joint_p_value(result: FitResult, columns: Integers) -> float:
    """The test of all these columns: by likelihood ratio if that holds and is quick, or Wald's."""
    covariance = result.covariance
    if fits := [
        f for c, f in zip(result.curves, result.smooths, strict=True) if c.columns[0] in columns
    ]:
        if result.no_errors:
            return np.nan
        # Each curve has a test of its own, and Bonferroni's rule joins them to the others'.
        tests = [
            *chi2_columns([f.chi2 for f in fits], np.array([f.df for f in fits]), covariance.df)[
                "p_value"
            ]
        ]
        if len(others := np.intersect1d(columns, result.parametric.estimates.columns)):
            tests.append(joint_p_value(result, others))
        return float(min(len(tests) * np.min(tests), 1.0))
    places = np.flatnonzero(np.isin(result.estimates.value_columns, columns))
    chi2, contrasts = np.nan, np.eye(len(result.estimates.values))[places]
    with numerics(), suppress(LogitkitError):
        if result.refits_quickly:
            chi2 = result.top().restricted(result.top().change()[:, places]) / covariance.dispersion
        elif not result.no_errors:
            result.require_wald("")
            chi2 = wald_statistic(result.estimates, contrasts)
    return float(chi2_columns([chi2], [len(places)], covariance.joint_df(contrasts))["p_value"][0])


def _type_2_contrasts(root: Floats, own: Mask, relatives: Mask) -> Floats:
    """A term's values, less their regression on those of the interactions that contain it."""
    contrasts = np.eye(len(own))[own]
    if relatives.any():
        sizes = np.maximum(abs(root[:, relatives]).max(0), 1e-300)
        slopes = np.linalg.lstsq(root[:, relatives] / sizes, root[:, own], rcond=None)[0]
        contrasts[:, relatives] = -slopes.T / sizes
    return contrasts


def term_tests(result: FitResult, method: str | None, terms: Names) -> pd.DataFrame:
    """Type II: each term is tested in the model without the interactions that contain it."""
    require_choice("method", method, (None, "lr", "wald"))
    exact = not result.covariance.is_robust and (result.maximum is not None or result.firth)
    if (method or ("lr" if exact else "wald")) == "lr":
        result.require_likelihood("A likelihood-ratio test is", "Use method='wald'.")
        maximum, name = (
            result.top(),
            "Penalised likelihood-ratio" if result.firth else "Likelihood-ratio",
        )
        change = maximum.change()

        @cache
        def without(places: tuple[int, ...]) -> float:
            return maximum.restricted(change[:, list(places)]) / result.covariance.dispersion

        def test(own: Mask, relatives: Mask) -> tuple[float, float]:
            both, others = (tuple(np.flatnonzero(mask)) for mask in (own | relatives, relatives))
            return without(both) - without(others), result.covariance.df
    else:
        result.require_wald("Use method='lr'.")
        units, name = np.eye(len(result.estimates.values)), "Wald"

        def test(own: Mask, relatives: Mask) -> tuple[float, float]:
            # The errors have to span the term and its relatives together.
            both = units[own | relatives]
            if relatives.any() and np.isnan(wald_statistic(result.estimates, both)):
                return np.nan, result.covariance.df
            contrasts = _type_2_contrasts(np.asarray(result.estimates.root), own, relatives)
            chi2 = wald_statistic(result.estimates, contrasts)
            return chi2, result.covariance.joint_df(contrasts)

    masks = term_values(result)
    chosen, tests, df = chosen_terms(masks, terms), [], []
    tiny = name == "Wald" and len(result.estimates.values) <= FEW_PARAMETERS
    sparing = too_small_for_blas_threads() if tiny else nullcontext()
    with sparing, numerics(), Progress("Testing") as progress:
        progress.total = len(chosen)
        for term in chosen.values():
            if fits := [
                f for c, f in zip(result.curves, result.smooths, strict=True) if c.term == term
            ]:
                tests.append((sum(fit.chi2 for fit in fits), result.covariance.df))
                df.append(sum(fit.df for fit in fits))
                continue
            df.append(int(masks[term].sum()))
            above = np.zeros_like(masks[term])
            for other in masks:
                if set(term) < set(other) and not any(each.smooth for each in other):
                    above |= masks[other]
            tests.append(test(masks[term], above))
            progress.advance()
    chi2, error_df = np.reshape(tests, (-1, 2)).T
    table = result.labelled(
        pd.DataFrame(
            chi2_columns(chi2, np.array(df), error_df),
            pd.Index(list(chosen), name="term"),
        )
    )
    table.attrs["test"] = name
    return table


def contrast(
    result: FitResult, contrasts: Contrast | Sequence[Contrast], joint: bool, level: float
) -> pd.DataFrame:
    """Wald's tests and intervals, or for a Firth fit those of the penalised likelihood."""
    estimates = result.estimates
    result.require_errors()
    read = [read_contrast(each, result.value_names()) for each in as_list(contrasts)]
    if not read:
        raise OptionError("Give at least one contrast, such as 'a - b'.")
    labels, rows, targets = (list(part) for part in zip(*read, strict=True))
    weights, goals = np.array(rows), np.array(targets)
    if joint:
        if np.linalg.matrix_rank(weights) < len(weights):
            raise OptionError("Some of these contrasts follow from the others. Leave them out.")
        if result.firth:
            with numerics():
                forms = result.top().change() @ weights.T
                chi2 = result.top().restricted(forms, goals - weights @ result.shift)
            chi2 /= result.covariance.dispersion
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
        p_value, low, high = result.profiled(weights, goals, level)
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
