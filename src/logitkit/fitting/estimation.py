"""From encoded rows to a study: the choice of method, and the answer to separation."""

from dataclasses import replace
from math import inf

import numpy as np

from logitkit.errors import LogitkitError, OptionError, SeparationError
from logitkit.evaluation import Tuning
from logitkit.fitting.encoding import Training
from logitkit.fitting.penalty import choose_penalty, factors_of
from logitkit.fitting.spec import FitSpec
from logitkit.inference import Findings, FitResult, SolutionSummary
from logitkit.inference.estimability import null_direction
from logitkit.inference.findings import NO_ERRORS_IN_BOUNDS
from logitkit.inference.maximum import Maximum, count_parameters, maximise, require_covariance
from logitkit.inference.result import conclude, conclude_at_limit, with_sample
from logitkit.inference.robust import FEW_CLUSTERS, needs_sandwich
from logitkit.optimize import PenaltyPath, solve_fully
from logitkit.optimize.driver import is_threaded
from logitkit.penalties.elastic_net import ElasticNet
from logitkit.runtime.threads import FEW_PARAMETERS, serial_blas, too_small_for_blas_threads

_LIGHT_RIDGE = ElasticNet(1.0, scale="standard")
_NO_MAXIMUM = (
    "This needs a finite maximum of the likelihood, which separated data lack. Use Wald tests and "
    "intervals, or merge or drop the separating columns."
)
_IMPUTED = (
    "Ordinary errors and tests do not hold with imputed values. Use missing='drop', or impute "
    "several times and pool the fits."
)


def estimate(spec: FitSpec, training: Training) -> tuple[FitResult, Tuning | None]:
    """Also gives the cross-validation that chose the penalty, if there was one."""
    problem = training.sample.problem
    few = problem.source.n_columns * problem.likelihood.n_classes <= FEW_PARAMETERS
    with too_small_for_blas_threads() if few and not is_threaded(problem) else serial_blas():
        return _run(spec, training)


def _run(spec: FitSpec, training: Training) -> tuple[FitResult, Tuning | None]:
    sample, texts = training.sample, training.design.texts()
    if not spec.penalised and texts:
        raise OptionError(f"{texts[0]} needs a penalty, such as penalty='cv'.")
    if not spec.penalised and sample.rows.penalty.is_zero:
        return _unpenalised(spec, training)
    cure = "leave out the text and the penalty" if texts else "fit without a penalty"
    return _penalised(training, spec, cure)


def _against_firth(spec: FitSpec, training: Training) -> str | None:
    """What rules that method out, if anything does."""
    sample, problem = training.sample, training.sample.problem
    if not (family := problem.likelihood.family).has_firth:
        return f"an {family.name} model"
    if sample.strata is not None:
        return "strata"
    if needs_sandwich(spec.se, sample):
        clustered = sample.clusters is not None
        return "sampling weights" if sample.sampled else "cluster" if clustered else "robust errors"
    if count_parameters(problem) >= problem.totals().sum():
        return "as many coefficients as rows"
    return None


def _unpenalised(spec: FitSpec, training: Training) -> tuple[FitResult, Tuning | None]:
    sample, design, names = training.sample, training.design, training.design.names()
    size = count_parameters(sample.rows) + len(sample.nonparallel) * sample.rows.likelihood.n_cuts
    require_covariance(size, "Add a penalty, such as penalty='cv', or use fewer columns or levels.")
    obstacle = _against_firth(spec, training)
    if spec.method == "firth" and obstacle:
        instead = "Leave out method" if sample.strata is not None else "Use penalty='cv'"
        raise OptionError(f"Firth's method is not available with {obstacle}. {instead}.")
    rescue = spec.method == "auto" and not obstacle
    maximum = maximise(sample, lambda separated: spec.method == "firth" or (separated and rescue))
    messages = []
    if maximum.digest.separating:
        cause = maximum.digest.separation(names, training.outcome)
        if spec.method == "ml":
            raise SeparationError(f"{cause} Use method='auto', add a penalty, or drop the columns.")
        if sample.strata is not None:
            raise SeparationError(f"Within the sets of strata: {cause} Drop or merge the columns.")
        if len(sample.nonparallel):
            raise SeparationError(f"{cause} Leave them out of nonparallel, or merge levels.")
        if obstacle:
            if (result := _at_the_limit(spec, training, maximum, cause)) is not None:
                return result, None
            return _ridge_instead(spec, training, maximum.digest, cause, obstacle)
        messages.append(f"{cause} Firth's method was used, whose estimates are finite.")
    no_errors = None if spec.needs_errors and not training.imputed else _IMPUTED
    found = conclude(maximum, sample, names, training.outcome, training.classes, spec.se, no_errors)
    if spec.needs_errors or messages:  # a fold's fit only predicts
        found = _with_ties(spec, _annotated(found, training, messages), training, maximum.digest)
    return _with_crossings(FitResult(found, design, sample, None if no_errors else maximum)), None


def _with_ties(
    spec: FitSpec, found: Findings, training: Training, digest: SolutionSummary
) -> Findings:
    if not spec.needs_errors:
        return found
    ties = null_direction(training.sample.problem, training.design, digest.aliased)
    return replace(found, null_direction=ties if training.sample.strata is None else None)


def _at_the_limit(
    spec: FitSpec, training: Training, maximum: Maximum, cause: str
) -> FitResult | None:
    """The estimates that stay finite with their errors, if there are any."""
    sample, se = training.sample, spec.se
    if count_parameters(sample.problem) >= sample.problem.totals().sum():
        return None
    if not spec.needs_errors:
        sample, se = replace(sample, clusters=None), None
    found = conclude_at_limit(
        maximum, sample, training.design.names(), training.outcome, training.classes, se
    )
    if found is None:
        return None
    message = f"{cause} The other coefficients have their maximum-likelihood estimates."
    found = found.without_errors(_IMPUTED) if training.imputed else found
    found = _with_ties(spec, _annotated(found, training, [message]), training, maximum.digest)
    return FitResult(found, training.design, training.sample, no_rows=_NO_MAXIMUM)


def _ridge_instead(
    spec: FitSpec, training: Training, digest: SolutionSummary, cause: str, obstacle: str
) -> tuple[FitResult, Tuning | None]:
    problem, names = training.sample.problem, training.design.names()
    # With more columns than rows, redundancy is an accident of the sample.
    aliased = digest.aliased if len(names) < problem.source.n_rows else []
    clusters = training.sample.clusters
    units = problem.source.n_rows if clusters is None else int(clusters.max(initial=0)) + 1
    tuned = replace(spec, penalty="cv", C=None, folds=max(min(spec.folds, units), 2))
    cure, ridge = "drop or merge the separating columns", "A cross-validated ridge"
    try:
        result, tuning = _penalised(training, tuned, cure, aliased)
    except LogitkitError:  # the rows are in partitions, or too few to hold any out
        fixed = replace(tuned, penalty=0.0, C=_LIGHT_RIDGE.C, scale=_LIGHT_RIDGE.scale)
        (result, tuning), ridge = _penalised(training, fixed, cure, aliased), "A ridge with C=1"
    message = f"{cause} {ridge} was fitted, as Firth's method is not available with {obstacle}."
    separating = tuple(names[column] for column in digest.separating)
    found = replace(result.findings, separating=separating, warnings=(message,))
    return replace(result, findings=found), tuning


def _penalised(
    training: Training, spec: FitSpec, cure: str, aliased: list[int] | None = None
) -> tuple[FitResult, Tuning | None]:
    """A fit under a penalty or bounds, without the `aliased` columns."""
    names, penalty_factors, used = (
        training.design.names(),
        factors_of(spec, training.design),
        training,
    )
    if aliased:
        kept = np.delete(np.arange(len(names)), aliased)
        used = training._replace(sample=training.sample.select(kept))
    (penalty, tuning), problem = choose_penalty(spec, used, penalty_factors), used.sample.problem
    if penalty is not None:
        problem = PenaltyPath(problem, penalty.scale, penalty_factors).at(
            penalty.C, penalty.l1_ratio
        )
    digest = SolutionSummary.of(solve_fully(problem, None if aliased else used.sample.start))
    if aliased:
        coefficients = digest.coefficients.spread(kept, len(names))
        digest = digest._replace(coefficients=coefficients, aliased=aliased)
    if digest.separating:
        advice = (
            "Add a penalty." if penalty is None else "Give those columns a penalty_factor above 0."
        )
        raise SeparationError(f"{digest.separation(names, training.outcome)} {advice}")
    found = with_sample(
        digest.findings(names, training.outcome, training.classes, penalty), used.sample
    )
    no_errors = f"Ordinary errors and tests do not hold under a penalty. To get them, {cure}."
    found = found.without_errors(NO_ERRORS_IN_BOUNDS if penalty is None else no_errors)
    notes = [tuning.account(spec.rule)] if tuning else []
    return FitResult(
        _annotated(found, training, [], notes), training.design, training.sample
    ), tuning


def _annotated(
    found: Findings, training: Training, warnings: list[str], notes: list[str] | None = None
) -> Findings:
    notes, covariance = [*training.notes, *found.notes, *(notes or ())], found.covariance
    if (covariance.n_clusters or inf) < FEW_CLUSTERS and covariance.df == inf:
        notes.append(
            f"With only {covariance.n_clusters} clusters, errors of this kind are too small. Leave "
            "out se for ones that hold."
        )
    return replace(found.of_design(training.design), warnings=tuple(warnings), notes=tuple(notes))


def _with_crossings(result: FitResult) -> FitResult:
    """Say if slopes that differ by threshold leave some class no probability in some rows."""
    rows = result.rows().rows
    if not result.findings.estimates.nonparallel.terms:
        return result
    crossed = (np.diff(result.response.predictor().linear(rows.source), axis=1) > 0).any(1).sum()
    note = f"The thresholds cross in {crossed:,} rows. The class between them gets probability 0."
    notes = (*result.findings.notes, note) if crossed else result.findings.notes
    return replace(result, findings=replace(result.findings, notes=notes))
