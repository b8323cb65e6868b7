"""Tests of whole terms and of linear contrasts, and intervals for coefficients."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from logitkit.arrays import Floats, Mask
from logitkit.errors import DataError, OptionError, listing, require_choice, suggestion
from logitkit.inference.distributions import chi2_columns, wald_columns
from logitkit.inference.estimates import Estimates
from logitkit.inference.profile import profile_reaches
from logitkit.inference.study import Study
from logitkit.progress import Progress
from logitkit.tables.design import find_name, term_name
from logitkit.tables.formula import Term
from logitkit.threads import numerics

Contrast = str | Mapping[Any, float]
Names = str | Sequence[str] | None

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"


def as_list(names: Any) -> list[Any]:
    """One item or several, as a list."""
    return [names] if isinstance(names, str | Mapping) or not np.iterable(names) else list(names)


def term_values(study: Study) -> dict[Term, Mask]:
    """Which values each term has. One whose columns are all redundant is left out."""
    columns = study.findings.estimates.value_columns
    masks = {term: np.isin(columns, own) for term, own in study.design.term_columns().items()}
    return {term: mask for term, mask in masks.items() if mask.any()}


def chosen_terms(terms: Mapping[Term, Any], names: Names) -> dict[str, Term]:
    """The terms that were asked for, by name; all of them for None."""
    known = {term_name(term): term for term in terms}
    for name in as_list(names) if names is not None else ():
        find_name(name, list(known))
    return known if names is None else {name: known[name] for name in as_list(names)}


def intervals(study: Study, level: float, method: str | None, terms: Names = None) -> pd.DataFrame:
    """For the values of some terms, or for all."""
    found, estimates = study.findings, study.findings.estimates
    require_choice("method", method, (None, "wald", "profile"))
    chosen = np.full(len(estimates.values), terms is None)
    for name in as_list(terms) if terms is not None else ():
        own = study.design.find(name) if name != "Intercept" else [-1]
        chosen |= np.isin(estimates.value_columns, own)
    if (method or ("profile" if found.firth else "wald")) == "wald":
        found.require_wald("Use method='profile'.")
        limits = estimates.wald_interval(level)[:, chosen]
    else:
        limits = _profile_limits(study, level, chosen)
    return pd.DataFrame({"low": limits[0], "high": limits[1]}, found.index()[chosen])


def _profile_limits(study: Study, level: float, chosen: Mask) -> Floats:
    found = study.findings
    found.require_likelihood("Profile-likelihood intervals are", "Use method='wald'.")
    if found.firth and level == 0.95 and study.profiles_everything:
        return study.complete.estimates.interval()[:, chosen]
    reaches = profile_reaches(study.top(), study.top().change()[:, chosen], level)
    return np.asarray(found.estimates.values[chosen] + reaches)


def wald_statistic(estimates: Estimates, contrasts: Floats, targets: Floats | float = 0.0) -> float:
    """The joint test that contrasts @ values equals the targets."""
    if not len(contrasts):
        return 0.0
    assert estimates.root is not None
    spread = estimates.root @ contrasts.T
    sizes = np.maximum(np.linalg.norm(spread, axis=0), 1e-300)
    gaps = (contrasts @ estimates.values - targets) / sizes
    whitened, _, rank, _ = np.linalg.lstsq((spread / sizes).T, gaps, rcond=1e-12)
    if rank < len(contrasts):
        raise DataError(
            f"A joint test of {len(contrasts)} coefficients needs more clusters, or more rows, "
            "than that. Test fewer at once."
        )
    return float(whitened @ whitened)


def term_tests(study: Study, method: str | None, terms: Names) -> pd.DataFrame:
    """Type II: each term is tested in the model without the interactions that contain it."""
    found = study.findings
    require_choice("method", method, (None, "lr", "wald"))
    exact = found.se == "model" and (study.maximum is not None or found.firth)
    if (method or ("lr" if exact else "wald")) == "lr":
        found.require_likelihood("A likelihood-ratio test is", "Use method='wald'.")
        maximum, name = (
            study.top(),
            "Penalised likelihood-ratio" if found.firth else "Likelihood-ratio",
        )
        change = maximum.change()

        def statistic(places: tuple[int, ...]) -> float:
            return maximum.restricted(change[:, list(places)])
    else:
        found.require_wald("Use method='lr'.")
        units, name = np.eye(len(found.estimates.values)), "Wald"

        def statistic(places: tuple[int, ...]) -> float:
            return wald_statistic(found.estimates, units[list(places)])

    masks, without = term_values(study), cache(statistic)
    chosen, chi2 = chosen_terms(masks, terms), []
    with numerics(), Progress("Testing") as progress:
        progress.total = len(chosen)
        for term in chosen.values():
            above = np.zeros_like(masks[term])
            for other in masks:
                if set(term) < set(other):
                    above |= masks[other]
            both, relatives = (tuple(np.flatnonzero(own)) for own in (above | masks[term], above))
            chi2.append(without(both) - without(relatives))
            progress.advance()
    df = [int(masks[term].sum()) for term in chosen.values()]
    table = pd.DataFrame(chi2_columns(chi2, df), pd.Index(list(chosen), name="term"))
    table.attrs["test"] = name
    return table


def contrast(
    study: Study, contrasts: Contrast | Sequence[Contrast], joint: bool, level: float
) -> pd.DataFrame:
    """Wald's tests and intervals, or for a Firth fit those of the penalised likelihood."""
    found, estimates = study.findings, study.findings.estimates
    found.require_errors()
    read = [_read(each, found.value_names()) for each in as_list(contrasts)]
    if not read:
        raise OptionError("Give at least one contrast, such as 'a - b'.")
    labels, rows, targets = (list(part) for part in zip(*read, strict=True))
    weights, goals = np.array(rows), np.array(targets)
    if joint:
        if np.linalg.matrix_rank(weights) < len(weights):
            raise OptionError("Some of these contrasts follow from the others. Leave them out.")
        if found.firth:
            with numerics():
                forms = study.top().change() @ weights.T
                chi2 = study.top().restricted(forms, goals - weights @ study.shift)
        else:
            chi2 = wald_statistic(estimates, weights, goals)
        index = pd.Index([", ".join(labels)], name="contrast")
        return pd.DataFrame(chi2_columns([chi2], [len(weights)]), index)
    columns = wald_columns(weights @ estimates.values - goals, estimates.errors_of(weights), level)
    if found.firth:
        p_value, low, high = study.profiled(weights, goals, level)
        columns |= {"p_value": p_value, "low": low - goals, "high": high - goals}
        del columns["z"]
    if found.link == "logit":
        with np.errstate(over="ignore"):
            ratios = np.exp([columns[key] for key in ("estimate", "low", "high")])
        columns |= dict(zip(("odds_ratio", "odds_low", "odds_high"), ratios, strict=True))
    return pd.DataFrame(columns, pd.Index(labels, name="contrast"))


def _read(given: Contrast, names: list[str]) -> tuple[str, Floats, float]:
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
