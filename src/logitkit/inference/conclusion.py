"""From where a solver stopped to a `FitResult`. Every way in, and every method, ends here."""

from dataclasses import replace
from math import inf
from typing import Any

import numpy as np
from msgspec import structs

from logitkit.dataset import Dataset, Training
from logitkit.formula.design import Design
from logitkit.formula.expressions import Variable
from logitkit.inference.covariance import Covariance
from logitkit.inference.estimability import null_direction
from logitkit.inference.estimates import Estimates, Nonparallel
from logitkit.inference.limit import Limit, find_limit
from logitkit.inference.maximum import Maximum
from logitkit.inference.result import FitResult, prevalence_shift
from logitkit.inference.robust import FEW_CLUSTERS, covariance_of
from logitkit.inference.solution_summary import SolutionSummary
from logitkit.notes import FewClusters, SeveralMaxima
from logitkit.optimize.objectives.firth import Firth
from logitkit.penalties.elastic_net import ElasticNet
from logitkit.prediction import Means
from logitkit.runtime.threads import numerics

_RUNNING_OFF = (
    "Separated coefficients have no errors or tests. They would be infinite, and are shown shrunk "
    "to moderate values, for prediction."
)
_NOT_NEEDED = "This fit only predicts."


def bare_result(
    summary: SolutionSummary,
    design: Design,
    outcome: Variable,
    classes: tuple[Any, ...],
    penalty: ElasticNet | None,
    **others: Any,
) -> FitResult:
    """The estimates and the measures of fit, without errors. `others` are further fields."""
    names = design.names()
    return FitResult(
        design=design,
        target=outcome,
        classes=classes,
        family=summary.likelihood.family,
        link=summary.likelihood.link_name,
        estimates=summary.estimates(names, penalty is not None),
        totals=tuple(map(float, summary.totals)),
        loss=summary.loss,
        null_loss=summary.null_loss,
        history=tuple(summary.values),
        penalty=penalty,
        intercept=summary.intercept,
        aliased=tuple(names[column] for column in summary.aliased),
        separating=summary.separating_names(names),
        **others,
    )


def _on_rows(summary: SolutionSummary, training: Training, penalty: ElasticNet | None) -> FitResult:
    dataset, design, outcome, classes, notes, roles, *_ = training
    return bare_result(
        summary,
        design,
        outcome,
        classes,
        penalty,
        notes=notes,
        roles=roles,
        means=Means(dataset.means()),
        dataset=dataset,
        sampled=dataset.sampled,
        grouping=dataset.grouping(),
        n_strata=None if dataset.strata is None else int(dataset.strata.max()) + 1,
    )


def _corrected(result: FitResult) -> FitResult:
    """With the intercepts of the population, where rows were sampled by class."""
    estimates, dataset = result.estimates, result.rows()
    if dataset.prevalence is None:
        return result
    values = estimates.values + prevalence_shift(estimates, dataset)
    return replace(result, estimates=estimates.with_values(values))


def conclude_penalised(
    summary: SolutionSummary, training: Training, penalty: ElasticNet | None, no_errors: str
) -> FitResult:
    """The result under a penalty or bounds, with the reason why it has `no_errors`."""
    return _corrected(_on_rows(summary, training, penalty).without_errors(no_errors))


def conclude(
    maximum: Maximum, training: Training, se: str | None, needs_errors: bool = True
) -> FitResult:
    """The result at a finite maximum, with errors of the kind `se` if any hold."""
    result = _on_rows(maximum.summary, training, None)
    if maximum.nonparallel is not None:
        result = replace(result, estimates=_by_threshold(result, maximum))
    if isinstance(maximum.objective, Firth):
        penalised = result.loglik - np.linalg.slogdet(maximum.root)[1]
        result = replace(result, penalized_loglik=float(penalised))
        if maximum.objective.several_minima:
            result = result.with_notes(SeveralMaxima())
    if not needs_errors:
        return _corrected(result.without_errors(_NOT_NEEDED))
    if training.no_errors is None:
        result = replace(_with_errors(result, maximum, training.dataset, se), maximum=maximum)
    return _finished(result, maximum.summary, training)


def conclude_with(
    summary: SolutionSummary, training: Training, covariance: Covariance, needs_errors: bool
) -> FitResult:
    """The result of a method that has worked out its own covariance."""
    result = _on_rows(summary, training, None)
    if not needs_errors:
        return _corrected(result.without_errors(_NOT_NEEDED))
    return _finished(result.with_covariance(covariance), summary, training)


def _by_threshold(result: FitResult, maximum: Maximum) -> Estimates:
    """The estimates of a partial proportional odds model."""
    estimates, names, free = result.estimates, result.design.names(), maximum.nonparallel
    assert free is not None
    shared = estimates.columns[~np.isin(estimates.columns, free)]
    slopes = np.empty((len(free), len(estimates.thresholds)))
    return Estimates(
        tuple(names[column] for column in shared),
        shared,
        np.empty((1, len(shared))),
        estimates.thresholds,
        Nonparallel(tuple(names[column] for column in free), free, slopes),
    ).with_values(maximum.theta @ maximum.change())


def _with_errors(
    result: FitResult,
    maximum: Maximum,
    dataset: Dataset,
    se: str | None,
    limit: Limit | None = None,
) -> FitResult:
    """The model's own errors, or those that its rows call for. Separated data have a `limit`."""
    root = maximum.root if limit is None else limit.root @ maximum.change()
    result = result.with_covariance(Covariance(root))
    if dataset.survey is not None:
        from logitkit.inference.survey import with_design_errors

        return with_design_errors(result, dataset, maximum, limit)
    if dataset.strata is not None and dataset.clusters is not None:
        from logitkit.inference.clustered_sets import clustered_sets

        covariance: Covariance = clustered_sets(result.response, dataset, se)
    elif dataset.strata is not None or (se is None and dataset.is_plain):
        return result
    else:
        covariance = covariance_of(result.response, dataset, se)
    return with_few_clusters(result.with_covariance(covariance))


def with_few_clusters(result: FitResult) -> FitResult:
    """With a note, if its clusters are too few for its kind of errors."""
    count = result.covariance.n_clusters
    if count and count < FEW_CLUSTERS and result.covariance.df == inf:
        return result.with_notes(FewClusters(count))
    return result


def _finished(result: FitResult, summary: SolutionSummary, training: Training) -> FitResult:
    """With what the data leave undetermined."""
    dataset, aliased = training.dataset, summary.aliased
    if training.no_errors is not None:
        result = result.without_errors(training.no_errors)
    if aliased and dataset.strata is None:
        ties = null_direction(dataset.problem, training.design, aliased)
        result = replace(result, null_direction=ties)
    return _corrected(result)


def conclude_at_limit(
    maximum: Maximum, training: Training, se: str | None, needs_errors: bool = True
) -> FitResult | None:
    """The result for separated data, if some slope stays finite and so keeps its error."""
    result, change = _on_rows(maximum.summary, training, None), maximum.change()
    dataset = training.dataset
    if not needs_errors:
        dataset, se = replace(dataset.clustered_by(None), survey=None), None
    columns = result.estimates.value_columns
    with numerics():
        ranges = dataset.population().source.ranges()[columns[columns >= 0]]
        slopes = (change[:, columns >= 0] * np.where(ranges > 0, ranges, 1.0)).T
        limit = find_limit(maximum.objective, maximum.theta, maximum.null, slopes)
    if limit is None:
        return None
    far = result.estimates.with_values(limit.far.theta @ change)
    result = replace(result, estimates=far, loss=limit.far.loss)
    result = _with_errors(result, maximum, dataset, se, limit)
    covariance, unmeasured = result.covariance, limit.unmeasured @ change
    if covariance.unmeasured is not None:
        unmeasured = np.vstack([unmeasured, covariance.unmeasured])
    reason = " ".join(filter(None, [_RUNNING_OFF, covariance.reason]))
    covariance = structs.replace(covariance, unmeasured=unmeasured, reason=reason)
    estimates = replace(far.with_values(limit.finite @ change), covariance=covariance)
    # Thresholds that run apart mean that a whole class is separated, which leaves another model.
    gaps = np.diff(np.eye(len(estimates.thresholds), len(columns), estimates.n_coef), axis=0)
    if np.isnan(estimates.errors[columns >= 0]).all() or np.isnan(covariance.errors_of(gaps)).any():
        return None
    result = replace(result, estimates=estimates)
    return _finished(result, maximum.summary, training) if needs_errors else _corrected(result)
