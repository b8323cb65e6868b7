"""From encoded rows to a result: the choice of method, and the answer to separation."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from logitkit.dataset import Dataset, Training
from logitkit.errors import LogitkitError, OptionError, SeparationError, separation_message
from logitkit.fitting.penalty import choose_penalty, factors_of
from logitkit.fitting.spec import FitSpec
from logitkit.inference import FitResult, SolutionSummary
from logitkit.inference.conclusion import conclude, conclude_at_limit, conclude_penalised
from logitkit.inference.maximum import (
    Maximum,
    blas_limit,
    count_parameters,
    maximise,
    require_covariance,
)
from logitkit.inference.result import NO_ERRORS_IN_BOUNDS
from logitkit.inference.robust import needs_sandwich
from logitkit.notes import Separation, TermsGrouped, ThresholdsCross
from logitkit.notes.remedies import RidgeChosen
from logitkit.optimize import PenaltyPath, solve_fully
from logitkit.optimize.objectives.firth import firth_is_slow
from logitkit.runtime.threads import serial_blas

_MANY_COLUMNS = 40  # fewer cannot hold a large factor
_MANY_PARAMETERS = 300  # beyond them, finding the limit of a likelihood takes seconds
_NO_MAXIMUM = (
    "This needs a finite maximum of the likelihood, which separated data lack. Use Wald tests and "
    "intervals, or merge or drop the separating columns."
)


def estimate(spec: FitSpec, training: Training) -> FitResult:
    """Fit the rows, wherever they are, by the method that the options and the data call for."""
    problem, texts = training.dataset.problem, training.design.texts()
    if texts and not spec.penalised:
        raise OptionError(f"{texts[0]} needs a penalty, such as penalty='cv'.")
    if problem.source.n_columns >= _MANY_COLUMNS and not spec.penalised:
        from logitkit.fitting.remedies import pooled

        problem = (training := pooled(spec, training)).dataset.problem
    if training.random or any(variable.smooth for variable in training.design.codings):
        from logitkit.fitting.marginal import estimate_marginal

        with blas_limit(problem) if len(training.random) < 2 else serial_blas():
            return estimate_marginal(spec, training)
    with blas_limit(problem):
        if spec.correlation is not None:
            from logitkit.fitting.correlated import estimate_correlated

            return estimate_correlated(spec, training)
        if spec.penalised or not problem.penalty.is_zero:
            cure = "leave out the text and the penalty" if texts else "fit without a penalty"
            return _penalised(spec, training, cure)
        return _by_likelihood(spec, training)


def _by_likelihood(spec: FitSpec, training: Training) -> FitResult:
    """Maximum likelihood, or Firth's method if that is asked for or separation calls for it."""
    dataset = training.dataset
    n_nonparallel = len(dataset.nonparallel) * dataset.rows.likelihood.n_cuts
    cure = "Add a penalty, such as penalty='cv', or use fewer columns or levels."
    size = count_parameters(dataset.rows) + n_nonparallel
    obstacle = _obstacle_to_firth(spec, dataset)
    may_use_shortcut = spec.method == "auto" and dataset.strata is None and not n_nonparallel
    if may_use_shortcut and size > _MANY_PARAMETERS and _is_wide(dataset):
        return _ridge_for_wide(spec, training)
    require_covariance(size, cure)
    if spec.method == "firth" and obstacle:
        raise OptionError(f"Firth's method is not available with {obstacle}. Use penalty='cv'.")
    if may_use_shortcut and _usual_remedy_is_slow(dataset, obstacle):
        return _with_weak_prior(spec, training, obstacle)
    firth_if_separated = spec.method == "auto" and not obstacle
    maximum = maximise(
        dataset,
        lambda separated: spec.method == "firth" or (separated and firth_if_separated),
        thorough=spec.needs_errors,
    )
    if maximum.summary.separating:
        return _answer_separation(spec, training, maximum, obstacle)
    return _with_crossings(conclude(maximum, training, spec.se, spec.needs_errors))


def _usual_remedy_is_slow(dataset: Dataset, obstacle: str | None) -> bool:
    """Whether a prior should stand in for Firth's method, or for the limit of the likelihood."""
    if obstacle is None:
        return firth_is_slow(dataset.problem)
    large = count_parameters(dataset.problem) > _MANY_PARAMETERS
    return large and not dataset.sampled and not _saturated(dataset)


def _with_weak_prior(spec: FitSpec, training: Training, obstacle: str | None) -> FitResult:
    """Maximum likelihood, with a weak prior on any columns that separate."""
    from logitkit.fitting.remedies import estimate_with_prior, separating_levels

    if not (columns := separating_levels(training)):
        maximum = maximise(training.dataset)
        if not (columns := maximum.summary.separating):
            return conclude(maximum, training, spec.se, spec.needs_errors)
    result = estimate_with_prior(spec, training, columns, instead_of_firth=obstacle is None)
    return replace(result, no_rows=_NO_MAXIMUM)


def _is_wide(dataset: Dataset) -> bool:
    """Whether its columns can fit any outcome, so that no search for a maximum is needed."""
    return bool(dataset.problem.source.n_columns >= dataset.problem.totals().sum())


def _ridge_for_wide(spec: FitSpec, training: Training) -> FitResult:
    """A ridge for more columns than rows, where a search for a maximum would end in one too."""
    from logitkit.fitting.remedies import announce

    problem = training.dataset.problem
    note = announce(RidgeChosen(count_parameters(problem), round(problem.totals().sum())))
    result = _ridge_instead(spec, training, [], roughly=True)
    return replace(result, separating=tuple(training.design.names())).with_notes(note)


def _obstacle_to_firth(spec: FitSpec, dataset: Dataset) -> str | None:
    """What rules that method out, if anything does."""
    problem = dataset.problem
    if not (family := problem.likelihood.family).has_firth:
        return f"an {family.name} model"
    if dataset.strata is not None:
        return "strata"
    if dataset.sampled:
        return "sampling weights"
    if needs_sandwich(spec.se, dataset):
        return "robust errors" if dataset.clusters is None else "cluster"
    return "as many coefficients as rows" if _saturated(dataset) else None


def _saturated(dataset: Dataset) -> bool:
    return bool(count_parameters(dataset.problem) >= dataset.problem.totals().sum())


def _answer_separation(
    spec: FitSpec, training: Training, maximum: Maximum, obstacle: str | None
) -> FitResult:
    """The first that is possible of Firth's estimates, those that stay finite, and a ridge's."""
    dataset, outcome = training.dataset, training.outcome.name
    columns = maximum.summary.separating_names(training.design.names())
    cause = separation_message(columns, outcome)
    if spec.method == "ml":
        raise SeparationError(f"{cause} Use method='auto', add a penalty, or drop the columns.")
    if dataset.strata is not None:
        raise SeparationError(f"Within the sets of strata: {cause} Drop or merge the columns.")
    if len(dataset.nonparallel):
        raise SeparationError(f"{cause} Leave them out of nonparallel, or merge levels.")
    if obstacle is None:
        result = conclude(maximum, training, spec.se, spec.needs_errors)
        return result.with_notes(Separation(columns, outcome, "firth"))
    if not _saturated(dataset) and (
        finite := conclude_at_limit(maximum, training, spec.se, spec.needs_errors)
    ):
        return replace(finite, no_rows=_NO_MAXIMUM).with_notes(
            Separation(columns, outcome, "limit")
        )
    # With more columns than rows, redundancy is an accident of the sample.
    source = dataset.problem.source
    aliased = maximum.summary.aliased if source.n_columns < source.n_rows else []
    result = replace(_ridge_instead(spec, training, aliased), separating=columns)
    return result.with_notes(
        Separation(columns, outcome, "tuned ridge" if result.tuning else "fixed ridge", obstacle)
    )


def _ridge_instead(
    spec: FitSpec, training: Training, aliased: list[int], roughly: bool = False
) -> FitResult:
    """A ridge: tuned if the rows are in memory and enough to hold some out, and else light."""
    dataset, cure = training.dataset, "drop or merge the separating columns"
    source, clusters = dataset.problem.source, dataset.clusters
    if dataset.in_memory:
        units = source.n_rows if clusters is None else int(clusters.max(initial=0)) + 1
        tuned = replace(spec, penalty="cv", C=None, folds=max(min(spec.folds, units), 2))
        with suppress(LogitkitError):
            return _penalised(tuned, training, cure, aliased, roughly)
    return _penalised(replace(spec, C=1.0, scale="standard"), training, cure, aliased)


def _penalised(
    spec: FitSpec,
    training: Training,
    cure: str,
    aliased: list[int] | None = None,
    roughly: bool = False,
) -> FitResult:
    """A fit under a penalty or bounds, without the `aliased` columns."""
    names, factors, used = training.design.names(), factors_of(spec, training.design), training
    if aliased:
        kept = np.delete(np.arange(len(names)), aliased)
        used = training._replace(dataset=training.dataset.select(kept))
    (penalty, tuning), problem = choose_penalty(spec, used, factors, roughly), used.dataset.problem
    if penalty is not None:
        problem = PenaltyPath(problem, penalty.scale, factors).at(penalty.C, penalty.l1_ratio)
    summary = SolutionSummary.of(solve_fully(problem, None if aliased else used.dataset.start))
    if aliased:
        coefficients = summary.coefficients.spread(kept, len(names))
        summary = summary._replace(coefficients=coefficients, aliased=aliased)
    if summary.separating:
        cause = separation_message(summary.separating_names(names), training.outcome.name)
        advice = "Give those columns a penalty_factor above 0." if penalty else "Add a penalty."
        raise SeparationError(f"{cause} {advice}")
    reason = f"Ordinary errors and tests do not hold under a penalty. To get them, {cure}."
    result = conclude_penalised(
        summary, training, penalty, reason if penalty else NO_ERRORS_IN_BOUNDS
    )
    if spec.penalty_groups:
        result = result.with_notes(TermsGrouped())
    if tuning is None:
        return result
    return replace(result, tuning=tuning).with_notes(tuning.note(spec.rule))


def _with_crossings(result: FitResult) -> FitResult:
    """Say if slopes that differ by threshold leave some class no probability in some rows."""
    if not result.estimates.nonparallel.terms:
        return result
    eta = result.scorer.predictor.linear(result.rows().rows.source)
    crossed = int((np.diff(eta, axis=1) > 0).any(1).sum())
    return result.with_notes(ThresholdsCross(crossed)) if crossed else result
