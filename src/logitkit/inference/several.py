"""Several fits at once: comparing models, and pooling the fits of imputed data sets."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from operator import add
from typing import Any

import numpy as np
import pandas as pd

from logitkit.arrays import Floats
from logitkit.data.columns import Column, Factor
from logitkit.data.labels import find_levels
from logitkit.dataset import Dataset
from logitkit.errors import DataError, OptionError, listing
from logitkit.evaluation import Predictions
from logitkit.evaluation.comparison import paired_auc
from logitkit.formula.design import distinct_names, term_name
from logitkit.inference.distributions import chi2_columns, critical_value, wald_columns
from logitkit.inference.pooled import Pooled
from logitkit.inference.random_effects import boundary_p_value, is_within
from logitkit.inference.result import FitResult
from logitkit.inference.rubin import pooled_estimates
from logitkit.optimize.objective import Rows
from logitkit.optimize.problem import Workspace
from logitkit.runtime.threads import numerics

_SAME_ROWS = "Fit them to the same rows: drop those with a missing value in any model's columns."


def _same(left: Column | None, right: Column | None) -> bool:
    if isinstance(left, Factor) and isinstance(right, Factor):
        places = np.array(find_levels(left.levels, right.levels))
        return np.array_equal(places[left.codes], right.codes)
    if isinstance(left, Factor) or isinstance(right, Factor):
        return True  # one model takes the numbers as categories
    return left is right if left is None or right is None else np.array_equal(left, right)


def _outcomes(result: FitResult) -> Column:
    dataset = result.rows()
    labels = dataset.rows.labels
    return labels if dataset.trials is not None else Factor(labels, result.classes)


def _require_comparable(first: FitResult, other: FitResult) -> None:
    rows, others = first.rows(), other.rows()
    if first.n != other.n:
        counts = f"{first.n:,} and {other.n:,}"
        raise DataError(f"The models have different rows: {counts}. {_SAME_ROWS}")
    if (rows.strata is None) != (others.strata is None):
        raise OptionError("A conditional likelihood cannot be compared with an ordinary one.")
    pairs = {
        "outcomes": (_outcomes(first), _outcomes(other)),
        "weights": (rows.rows.weights, others.rows.weights),
        "trials": (rows.trials, others.trials),
        "strata": (rows.strata, others.strata),
    }
    shared = set(rows.columns) & set(others.columns)
    pairs |= {f"values of {n!r}": (rows.columns[n], others.columns[n]) for n in sorted(shared)}
    for what, pair in pairs.items():
        if not _same(*pair):
            raise DataError(f"The models have different rows: their {what} differ. {_SAME_ROWS}")


def _spans(large: Dataset, small: Dataset) -> bool:
    """Whether one design's columns can make a random mix of another's."""
    problem, source = large.rows, small.rows.source
    basis = source.robust_basis(small.rows.intercept)
    mix = np.random.default_rng(0).normal(size=(1, source.n_columns + basis.intercept))
    target = source.in_basis(basis).block(slice(None)).dot(mix)[0]
    target += 0.0 if small.rows.offset is None else small.rows.offset
    target -= 0.0 if problem.offset is None else problem.offset
    holder = problem._replace(offset=target)
    objective = Workspace(holder, problem.source.robust_basis(problem.intercept)).objective

    def moments(block: Rows) -> Floats:
        values = np.vstack([block.matrix.dense(np.float64), block.offset])  # type: ignore[list-item]
        return np.asarray(values.dot(values.T))

    gram = objective.map_reduce(moments, add)
    sizes = np.sqrt(np.maximum(gram.diagonal(), 1e-300))
    gram /= np.outer(sizes, sizes)
    explained = gram[-1, :-1] @ np.linalg.lstsq(gram[:-1, :-1], gram[-1, :-1], rcond=1e-14)[0]
    return bool(gram[-1, -1] - explained < 1e-10)


def _nested(small: FitResult, large: FitResult) -> bool:
    if (small.family, small.link) != (large.family, large.link):
        return False
    if (small.family.ordered or small.link == "cloglog") and small.classes != large.classes:
        return False
    if small.smooths or large.smooths or not is_within(small.random, large.random):
        return False
    if not set(small.estimates.nonparallel.terms) <= set(large.estimates.nonparallel.terms):
        return False
    with numerics():
        return small.n_parameters < large.n_parameters and _spans(large.rows(), small.rows())


def _require_likelihoods(results: Sequence[FitResult]) -> None:
    """Refuse fits whose likelihoods cannot be compared."""
    if len(results) < 2:
        raise OptionError("compare needs at least two models.")
    if any(fit.smooths for fit in results) and any(
        fit.random and not fit.smooths for fit in results
    ):
        raise OptionError(
            "A mixed model's likelihood is marginal, but with a smooth term it is that at the "
            "fitted values, so they cannot be compared. Compare their cross-validated log loss."
        )
    methods = {"ml" if fit.smooths else fit.method: None for fit in results}
    if len(methods) > 1:
        raise OptionError(
            f"The models were fitted by different methods ({listing(methods)}), so their "
            "likelihoods cannot be compared. Compare their cross-validated log loss."
        )
    if methods.keys().isdisjoint({"ml", "gee"}):
        instead = "term_tests() of the larger model" if results[0].firth else "cross-validation"
        raise OptionError(f"Each of these fits has a different penalty. Use {instead}.")
    for result in results:
        instead = "Use the Wald tests of term_tests() or contrast() on the larger model."
        result.require_likelihood("Comparing likelihoods is", instead)
        _require_comparable(results[0], result)
        if result.random is not None and result.separated:
            raise OptionError(f"Separation has put a prior on one of these fits. {instead}")


def compare(results: Sequence[FitResult]) -> pd.DataFrame:
    """Each model is tested against the one before, if either contains the other."""
    _require_likelihoods(results)
    results, notes = _on_one_approximation(results)
    # As R's anova does, all tests take the dispersion of the largest model.
    widest = max(results, key=lambda each: each.n_parameters).covariance
    (chi2, df), boundary = np.full((2, len(results)), np.nan), []
    for place, pair in enumerate(pairwise(results), 1):
        small, large = sorted(pair, key=lambda result: result.n_parameters)
        if _nested(small, large):
            chi2[place] = 2 * (small.loss - large.loss) / widest.dispersion
            df[place] = large.n_parameters - small.n_parameters
            if _n_variances(small) < _n_variances(large):
                boundary.append(place)
    tests = chi2_columns(chi2, df, widest.df)
    for place in boundary:
        tests["p_value"][place] = boundary_p_value(chi2[place], df[place])
    if boundary:
        notes.append("Where a variance is added, the p-value allows for zero being a boundary.")
    if any(fit.smooths for fit in results):
        notes.append("Smooth terms count by their effective degrees of freedom, and have no test.")
    measures = ("n_parameters", "loglik", "aic", "bic")
    columns = {name: np.array([getattr(fit, name) for fit in results]) for name in measures}
    table = pd.DataFrame(columns | tests, pd.Index([*map(right_side, results)], name="model"))
    if notes:
        table.attrs["notes"] = notes
    return table


def right_side(result: FitResult) -> str:
    """That of its formula, which names it in a table."""
    random = [group.design.spelling for group in result.random.groups] if result.random else []
    return " + ".join([*map(term_name, dict.fromkeys(result.design.terms)), *random]) or "1"


def _n_variances(result: FitResult) -> int:
    return sum(len(group.root) for group in result.random.groups) if result.random else 0


def _on_one_approximation(results: Sequence[FitResult]) -> tuple[Sequence[FitResult], list[str]]:
    """Laplace's log-likelihoods for all, if some have no other: its error would pass for a gain."""
    if len({fit.random.points == 1 for fit in results if fit.random}) < 2:
        return results, []
    from logitkit.optimize.marginal.likelihood import MarginalLikelihood

    with numerics():
        alike = [
            replace(fit, loss=fit.criterion.by_laplace())
            if isinstance(fit.criterion, MarginalLikelihood)
            else fit
            for fit in results
        ]
    return alike, ["All the mixed models are compared under Laplace's approximation."]


def auc_table(
    names: list[str], judged: Sequence[tuple[Predictions, Any]], level: float, df: float
) -> pd.DataFrame:
    """Each model's AUC, and its paired test against the first's. `judged` has their rows' index."""
    first, rows = judged[0]
    for _, others in judged:
        if rows is not None and others is not None and not pd.Index(rows).equals(pd.Index(others)):
            raise DataError(f"The models were judged on different rows. {_SAME_ROWS}")
    aucs, differences, errors = np.array([paired_auc(first, each) for each, _ in judged]).T
    differences[0] = np.nan
    # Models that rank the rows alike have no difference, and no error to test it by.
    tests = wald_columns(differences, np.where(errors > 0, errors, np.nan), level, df)
    columns = {"auc": aucs, "difference": tests.pop("estimate"), **tests}
    return pd.DataFrame(columns, pd.Index(distinct_names(names), name="model"))


def pool(results: Sequence[FitResult], level: float) -> pd.DataFrame:
    """Rubin's rules, for fits of data sets that were imputed elsewhere."""
    critical_value(level)
    if len(results) < 2:
        raise OptionError("pool needs the fits of at least two imputed data sets.")
    first, *others = results
    for fit in results:
        fit.require_wald("Rubin's rules rest on them: merge or drop the separating columns.")
        if fit.covariance.is_robust != first.covariance.is_robust:
            raise DataError("The fits must be of one model, but differ in se.")
    for fit in others:
        if fit.value_names() != first.value_names():
            odd = sorted(set(fit.value_names()) ^ set(first.value_names()))
            raise DataError(f"The fits must have the same terms in the same order: {listing(odd)}.")
        for aspect in "outcome", "classes", "references", "family", "link", "method", "n":
            if getattr(fit, aspect) != getattr(first, aspect):
                raise DataError(
                    f"The fits must be of one model, but differ in {aspect}: "
                    f"{getattr(first, aspect)!r} and {getattr(fit, aspect)!r}."
                )
    if first.smooths:
        raise OptionError("Smooth terms cannot be pooled. Use splines with given knots and bounds.")
    if any(repr(result.design.learned) != repr(results[0].design.learned) for result in results):
        raise DataError(
            "The fits learned different knots or scales, so their coefficients mean different "
            "things. Give splines their knots and bounds, and centre by a number: I(x - 50)."
        )
    return pooled_table(replace(first, estimates=pooled_estimates(results)), level)


def pooled_table(result: FitResult, level: float) -> pd.DataFrame:
    """Pooled estimates with their freedom and their fraction of missing information."""
    estimates, covariance = result.estimates, result.covariance
    assert isinstance(covariance, Pooled)
    blank = 0 * estimates.errors
    wald = wald_columns(estimates.values, estimates.errors, level, df := covariance.df_of())
    columns = {"estimate": wald.pop("estimate"), "se": wald.pop("se"), "t": wald.pop("z")}
    columns |= {"df": df + blank, **wald}
    columns["missing_information"] = covariance.missing_information() + blank
    return result.labelled(pd.DataFrame(columns | result.odds_columns(columns), result.index()))
