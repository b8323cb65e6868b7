"""Tests of whether an ordinal model's slopes are the same at every threshold."""

from dataclasses import replace
from itertools import combinations_with_replacement
from operator import add

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from logitkit.arrays import Floats
from logitkit.errors import (
    OptionError,
    SeparationError,
    SeparationWarning,
    listing,
    require_choice,
    warn,
)
from logitkit.families import Binary
from logitkit.families.base import weighted
from logitkit.formula.design import term_name
from logitkit.inference.covariance import Covariance
from logitkit.inference.distributions import chi2_columns
from logitkit.inference.estimates import Estimates
from logitkit.inference.hypotheses import term_values
from logitkit.inference.joint_tests import wald_statistic
from logitkit.inference.maximum import maximise
from logitkit.inference.result import FitResult
from logitkit.matrices.cholesky import Cholesky
from logitkit.optimize import solve_fully
from logitkit.optimize.objective import Rows
from logitkit.optimize.problem import Workspace
from logitkit.runtime.threads import numerics

_INSTEAD = "Fit with nonparallel, and test contrasts of the slopes."


def proportional_odds_test(result: FitResult, method: str) -> pd.DataFrame:
    """A small p-value speaks against equal slopes."""
    require_choice("method", method, ("lr", "brant"))
    if not result.family.ordered or len(result.classes) < 3:
        raise OptionError("Only an ordinal model with 3 or more levels assumes proportional odds.")
    if result.random is not None or result.smooths:
        raise OptionError(
            "A test of proportional odds is not available with random or smooth terms. Compare "
            "the cross-validated log loss with a multinomial model's."
        )
    result.require_likelihood("A test of proportional odds is", _INSTEAD)
    if not result.estimates.terms:
        raise OptionError("The model has no slope that is shared by the thresholds.")
    names, chi2, df = zip(*(_brant if method == "brant" else _by_term)(result), strict=True)
    return pd.DataFrame(chi2_columns(list(chi2), list(df)), pd.Index(names, name="term"))


def _by_term(result: FitResult) -> list[tuple[str, float, int]]:
    """Free each term's slopes in turn."""
    dataset, rows, unbounded = result.rows(), [], []
    for term, mask in term_values(result).items():
        columns = np.setdiff1d(result.estimates.value_columns[mask], dataset.nonparallel)
        if len(columns):
            freed = maximise(replace(dataset, nonparallel=np.union1d(dataset.nonparallel, columns)))
            chi2 = np.nan if freed.summary.separating else 2 * (result.loss - freed.summary.loss)
            rows.append((term_name(term), chi2, len(columns) * (len(result.classes) - 2)))
            if freed.summary.separating:
                unbounded.append(term_name(term))
    if unbounded:
        message = (
            f"No test for {listing(unbounded)}: the slope at some threshold would be infinite."
        )
        warn(message, SeparationWarning)
    return rows


def _brant(result: FitResult) -> list[tuple[str, float, int]]:
    """Compare the slopes of a binary logit at each threshold (Brant 1990)."""
    estimates = result.estimates
    if result.link != "logit" or estimates.nonparallel.terms:
        raise OptionError("Brant's test needs the logit link and no nonparallel terms. Use 'lr'.")
    problem = result.rows().problem.select(estimates.columns)._replace(likelihood=Binary())
    space, thetas = Workspace(problem, problem.source.robust_basis(intercept=True)), []
    for place, name in enumerate(result.threshold_names):
        above = (problem.labels > place).astype(np.intp)
        solution = solve_fully(problem._replace(labels=above, counts=np.bincount(above)))
        if solution.separated:
            raise SeparationError(
                f"Brant's test needs a finite slope at each threshold, but at {name} that of "
                f"{listing(estimates.terms[c] for c in solution.separating)} is infinite. Use "
                "method='lr' for the other terms, or merge levels."
            )
        thetas.append(space.to_working(solution.coefficients))
    coef = np.array(thetas)
    cuts, width = coef.shape

    def covariance_of_scores(block: Rows) -> Floats:
        eta, out = block.predictor(coef), np.empty((cuts, width, cuts, width))
        for low, high in combinations_with_replacement(range(cuts), 2):
            both = weighted(1 / ((1 + np.exp(eta[low])) * (1 + np.exp(-eta[high]))), block.weights)
            out[low, :, high] = out[high, :, low] = block.matrix.sandwich(both, np.float64)
        return out

    with numerics():
        meat = space.objective.map_reduce(covariance_of_scores, add)
        bread = block_diag(*(Cholesky(meat[j, :, j]).usable().inverse() for j in range(cuts)))
        spreads, axes = np.linalg.eigh(meat.reshape(coef.size, -1))
    if spreads[0] < -1e-10 * spreads[-1]:
        raise OptionError(
            "Brant's covariance is not valid here: the fitted curves cross. Use 'lr'."
        )
    root = (axes * np.sqrt(np.maximum(spreads, 0))).T @ bread
    separate = Estimates((), estimates.columns, coef, np.empty(0), covariance=Covariance(root))
    steps, slopes = np.diff(np.eye(cuts), axis=0), np.eye(width)[1:]
    tests = [("omnibus", slopes), *zip(estimates.terms, slopes[:, None], strict=True)]
    return [
        (name, wald_statistic(separate, np.kron(steps, selector)), len(steps) * len(selector))
        for name, selector in tests
    ]
