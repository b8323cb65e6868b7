"""From encoded rows to a study: the choice of method, and the answer to separation."""

from dataclasses import dataclass, replace

import numpy as np

from logitkit.errors import LogitkitError, OptionError, SeparationError, require_choice
from logitkit.evaluation import Tuning
from logitkit.inference import Digest, Findings, Study
from logitkit.inference.findings import NO_ERRORS_IN_BOUNDS
from logitkit.inference.maximum import count_parameters, maximise, require_covariance
from logitkit.inference.study import conclude, with_sample
from logitkit.model.penalties import PenaltyRequest
from logitkit.model.training import Training
from logitkit.solvers import Penaliser, Penalty, solve_fully

_LIGHT_RIDGE = Penalty(1.0, scale="standard")
_FEW_CLUSTERS = 30
_IMPUTED = (
    "Ordinary errors and tests do not hold with imputed values. Use missing='drop', or impute "
    "several times and pool the fits."
)


@dataclass(frozen=True)
class Procedure:
    """The keywords of `fit` that say how to estimate."""

    request: PenaltyRequest
    method: str
    se: str
    inferred: bool = True
    """Whether errors are wanted at all. A fold needs none."""

    def __post_init__(self) -> None:
        require_choice("method", self.method, ("auto", "ml", "firth"))
        if self.method != "auto" and self.request.wanted:
            raise OptionError(
                f"method={self.method!r} takes no penalty. Leave out one or the other."
            )

    def run(self, training: Training) -> tuple[Study, Tuning | None]:
        """Also gives the cross-validation that chose the penalty, if there was one."""
        sample, texts = training.sample, training.design.texts()
        if not self.request.wanted and texts:
            raise OptionError(f"{texts[0]} needs a penalty, such as penalty='cv'.")
        if not self.request.wanted and sample.rows.bounds is None:
            return self._unpenalised(training)
        if self.method == "firth":
            raise OptionError("method='firth' takes no bounds. Use a penalty with them instead.")
        if sample.strata is not None or len(sample.nonparallel):
            option = "nonparallel" if sample.strata is None else "strata"
            raise OptionError(f"{option} takes no penalty or bounds. Leave out one or the other.")
        cure = "leave out the text and the penalty" if texts else "fit without a penalty"
        return _penalised(training, self.request, cure)

    def _against_firth(self, training: Training) -> str | None:
        """What rules that method out, if anything does."""
        sample, problem = training.sample, training.sample.problem
        if problem.likelihood.family == "ordinal":
            return "an ordinal model"
        if sample.strata is not None:
            return "strata"
        if self.se != "model":
            clustered = sample.clusters is not None
            return (
                "sampling weights"
                if sample.sampled
                else "cluster"
                if clustered
                else "robust errors"
            )
        if count_parameters(problem) >= problem.totals().sum():
            return "as many coefficients as rows"
        return None

    def _unpenalised(self, training: Training) -> tuple[Study, Tuning | None]:
        sample, design, names = training.sample, training.design, training.design.names()
        size = (
            count_parameters(sample.rows) + len(sample.nonparallel) * sample.rows.likelihood.n_cuts
        )
        require_covariance(
            size, "Add a penalty, such as penalty='cv', or use fewer columns or levels."
        )
        obstacle = self._against_firth(training)
        if self.method == "firth" and obstacle:
            instead = "Leave out method" if sample.strata is not None else "Use penalty='cv'"
            raise OptionError(f"Firth's method is not available with {obstacle}. {instead}.")
        rescue = self.method == "auto" and not obstacle
        maximum = maximise(
            sample, lambda separated: self.method == "firth" or (separated and rescue)
        )
        messages = []
        if maximum.digest.separating:
            cause = maximum.digest.separation(names, training.outcome)
            if self.method == "ml":
                raise SeparationError(
                    f"{cause} Use method='auto', add a penalty, or drop the columns."
                )
            if sample.strata is not None:
                raise SeparationError(
                    f"Within the sets of strata: {cause} Drop or merge the columns."
                )
            if len(sample.nonparallel):
                raise SeparationError(f"{cause} Leave them out of nonparallel, or merge levels.")
            if obstacle:
                return self._ridge_instead(training, maximum.digest, cause, obstacle)
            messages.append(f"{cause} Firth's method was used, whose estimates are finite.")
        se = self.se if self.inferred and not training.imputed else None
        found = conclude(maximum, sample, names, training.outcome, training.classes, se)
        found = _annotated(replace(found, no_errors=None if se else _IMPUTED), training, messages)
        study = Study(found, design, sample, maximum if se else None)
        return _with_crossings(study), None

    def _ridge_instead(
        self, training: Training, digest: Digest, cause: str, obstacle: str
    ) -> tuple[Study, Tuning | None]:
        problem, names = training.sample.problem, training.design.names()
        # With more columns than rows, redundancy is an accident of the sample.
        aliased = digest.aliased if len(names) < problem.source.n_rows else []
        clusters = training.sample.clusters
        units = problem.source.n_rows if clusters is None else int(clusters.max(initial=0)) + 1
        tuned = replace(
            self.request, penalty="cv", C=None, folds=max(min(self.request.folds, units), 2)
        )
        cure, ridge = "drop or merge the separating columns", "A cross-validated ridge"
        try:
            study, tuning = _penalised(training, tuned, cure, aliased)
        except LogitkitError:  # the rows are in partitions, or too few to hold any out
            fixed = replace(tuned, penalty=0.0, C=_LIGHT_RIDGE.C, scale=_LIGHT_RIDGE.scale)
            (study, tuning), ridge = _penalised(training, fixed, cure, aliased), "A ridge with C=1"
        message = f"{cause} {ridge} was fitted, as Firth's method is not available with {obstacle}."
        separating = tuple(names[column] for column in digest.separating)
        found = replace(study.findings, separating=separating, warnings=(message,))
        return replace(study, findings=found), tuning


def _penalised(
    training: Training, request: PenaltyRequest, cure: str, aliased: list[int] | None = None
) -> tuple[Study, Tuning | None]:
    """A fit under a penalty or bounds, without the `aliased` columns."""
    names, emphasis, used = training.design.names(), request.emphasis(training.design), training
    if aliased:
        kept = np.delete(np.arange(len(names)), aliased)
        used = training._replace(sample=training.sample.select(kept))
    (penalty, tuning), problem = request.resolve(used, emphasis), used.sample.problem
    if penalty is not None:
        problem = Penaliser(problem, penalty.scale, emphasis).at(penalty.C, penalty.l1_ratio)
    digest = Digest.of(solve_fully(problem, None if aliased else used.sample.start))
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
    found = replace(found, no_errors=NO_ERRORS_IN_BOUNDS if penalty is None else no_errors)
    notes = [tuning.account(request.rule)] if tuning else []
    return Study(_annotated(found, training, [], notes), training.design, training.sample), tuning


def _annotated(
    found: Findings, training: Training, warnings: list[str], notes: list[str] | None = None
) -> Findings:
    notes = [*training.notes, *found.notes, *(notes or ())]
    if found.n_clusters is not None and found.n_clusters < _FEW_CLUSTERS:
        notes.append(
            f"With only {found.n_clusters} clusters, the errors are likely to be too small."
        )
    design = training.design
    return replace(
        found,
        references=design.references(),
        texts=design.texts(),
        warnings=tuple(warnings),
        notes=tuple(notes),
    )


def _with_crossings(study: Study) -> Study:
    """Say if slopes that differ by threshold leave some class no probability in some rows."""
    rows = study.rows().rows
    if not study.findings.estimates.nonparallel.terms:
        return study
    crossed = (np.diff(study.response.predictor().linear(rows.source), axis=1) > 0).any(1).sum()
    note = f"The thresholds cross in {crossed:,} rows. The class between them gets probability 0."
    notes = (*study.findings.notes, note) if crossed else study.findings.notes
    return replace(study, findings=replace(study.findings, notes=notes))
