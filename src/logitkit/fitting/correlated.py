"""The estimation of a model with a working correlation, by generalised estimating equations."""

from dataclasses import replace

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.dataset import Training
from logitkit.errors import DataError, OptionError, SeparationError, separation_message
from logitkit.fitting.spec import FitSpec
from logitkit.inference import FitResult, SolutionSummary
from logitkit.inference.conclusion import conclude_with, with_few_clusters
from logitkit.inference.covariance import Covariance, WorkingSandwich
from logitkit.inference.maximum import count_parameters, reported_change, require_covariance
from logitkit.inference.robust import FEW_CLUSTERS, cluster_sandwich, require_small_jackknife
from logitkit.matrices.cholesky import Cholesky
from logitkit.optimize.estimating_equations import CORRELATIONS, solve_equations

_NO_LIKELIHOOD = "This needs a likelihood, which GEE has not. Fit with cluster alone to get it."


def estimate_correlated(spec: FitSpec, training: Training) -> FitResult:
    """Fit by GEE. The errors are clustered, so they hold under any true correlation."""
    dataset, problem = training.dataset, training.dataset.problem
    if not problem.likelihood.family.has_event:
        raise OptionError(
            f"correlation is for binary models, and this one is {problem.likelihood.family.name}. "
            f"Use cluster alone, or the random term (1 | {spec.cluster})."
        )
    require_covariance(count_parameters(problem), "Use fewer columns or levels.")
    clusters = dataset.per_problem_row(np.asarray(dataset.clusters))
    if (count := int(clusters.max()) + 1) < 2:
        raise DataError("correlation needs at least 2 clusters, and the rows have 1.")
    times, step = None, None
    if spec.time is not None:
        times, step = _in_steps(dataset.by_keyword["time"], clusters, spec)
    plain = dataset.solve()
    if plain.separated:
        names = SolutionSummary.of(plain).separating_names(training.design.names())
        raise SeparationError(
            f"{separation_message(names, training.outcome.name)} Drop or merge the columns, or "
            "leave out correlation."
        )
    space, se = plain.workspace, spec.se or ("hc3" if count < FEW_CLUSTERS else "hc0")
    kind, jackknife = CORRELATIONS[str(spec.correlation)], se in ("hc2", "hc3")
    if jackknife:
        require_small_jackknife(count, space.objective.size)
    with np.errstate(all="ignore"):
        fit = solve_equations(space.objective, plain.theta, clusters, times, kind, jackknife)
        loss = space.objective.evaluate(fit.theta).loss
    solution = plain._replace(
        coefficients=space.to_original(fit.theta), theta=fit.theta, value=loss, values=[loss]
    )
    white = Cholesky(fit.information).usable().inverse_root()
    bread = Covariance(white @ reported_change(space))
    result = conclude_with(SolutionSummary.of(solution), training, bread, spec.needs_errors)
    if result.no_errors:
        return result
    information = (
        None if fit.cluster_information is None else white @ fit.cluster_information @ white.T
    )
    sandwich = cluster_sandwich(result.response, dataset, se, white @ fit.scores, information)
    covariance = WorkingSandwich(
        sandwich.root,
        sandwich.unmeasured,
        sandwich.reason,
        sandwich.error_df,
        kind=se,
        n_clusters=count,
        structure=str(spec.correlation),
        correlation=fit.correlation,
        step=step,
    )
    return with_few_clusters(replace(result.with_covariance(covariance), no_rows=_NO_LIKELIHOOD))


def _in_steps(times: Floats, clusters: Integers, spec: FitSpec) -> tuple[Floats, float]:
    """The times in units of the shortest gap, or of the median one if they are irregular."""
    order = np.lexsort((times, clusters))
    gaps = np.diff(times[order])[np.diff(clusters[order]) == 0]
    if not gaps.all():
        raise DataError(
            f"Some cluster of {spec.cluster} has two rows with the same {spec.time}, whose "
            "correlation under 'ar1' would be 1. Use correlation='exchangeable'."
        )
    if not len(gaps):
        return times, 1.0
    steps = (times - times.min()) / gaps.min()
    if gaps.min() * 12 >= np.median(gaps) and abs(steps - steps.round()).max() < 1e-6:
        return steps.round(), float(gaps.min())
    return (times - times.min()) / np.median(gaps), float(np.median(gaps))
