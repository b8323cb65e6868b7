"""A fit with all that further questions need: its findings, its design and, if kept, its rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import sqrt
from typing import Any

import numpy as np

from logitkit.arrays import Floats
from logitkit.errors import ConvergenceError, OptionError
from logitkit.formula.design import Design
from logitkit.formula.inputs import Population
from logitkit.inference.covariance import Covariance
from logitkit.inference.distributions import two_sided_p_values
from logitkit.inference.estimates import NO_COLUMN, Estimates, Nonparallel
from logitkit.inference.findings import Findings
from logitkit.inference.limit import find_limit
from logitkit.inference.maximum import Maximum
from logitkit.inference.parallel_slopes import nonproportional_terms
from logitkit.inference.profile import profile_reaches
from logitkit.inference.response import Response
from logitkit.inference.robust import covariance_of
from logitkit.inference.sample import Sample
from logitkit.optimize.objectives.firth import Firth
from logitkit.runtime.threads import numerics

REFITTING_CELLS = 5_000_000  # past this, nothing that takes many fits is done unasked

_PROFILE_BUDGET = 1e10  # nanoseconds that a summary may cost, by the objective's own estimate
_SEVERAL_MAXIMA = (
    "Firth's objective has several maxima on these data, and this is the highest that was found. "
    "The data do not pin down single coefficients."
)
_RUNNING_OFF = (
    "Separated coefficients have no errors or tests. They would be infinite, and are shown shrunk "
    "to moderate values, for prediction."
)
_EVALUATIONS = 20  # for one coefficient's interval and test


@dataclass(frozen=True)
class FitResult:
    """A fit's findings and design, with its rows if it has kept them.

    `maximum` is there if the rows are, and the fit has no penalty.
    """

    findings: Findings
    design: Design
    sample: Sample | None = None
    maximum: Maximum | None = None
    no_rows: str = (
        "This needs the training rows, which a saved or pickled model does not hold. Fit it again."
    )

    stand_in: Population | None = None
    """A sample of the rows, where they were too many to keep."""

    def __reduce__(self) -> tuple[Any, ...]:
        return FitResult, (self.complete, self.design)

    def rows(self) -> Sample:
        """The training rows."""
        if self.sample is None:
            raise OptionError(self.no_rows)
        return self.sample

    def top(self) -> Maximum:
        """The likelihood around the estimates."""
        self.findings.require_errors()
        if self.maximum is None:
            raise OptionError(self.no_rows)
        return self.maximum

    @cached_property
    def _n_columns(self) -> int:
        return sum(map(len, self.design.spans()))

    @cached_property
    def response(self) -> Response:
        """The model as it is reported."""
        return Response(self.findings, self.findings.estimates, self._n_columns)

    @cached_property
    def shift(self) -> Floats:
        """What the correction for prevalence has added to each value."""
        return prevalence_shift(self.findings.estimates, self.rows())

    @cached_property
    def fitted(self) -> Response:
        """The model as it describes its own rows, with the covariance that it implies itself."""
        estimates = self.findings.estimates
        model_based = replace(
            estimates, covariance=Covariance(self.maximum.root if self.maximum else None)
        )
        return Response(
            self.findings, model_based.with_values(model_based.values - self.shift), self._n_columns
        )

    @property
    def _affordable(self) -> float:
        """How many of a Firth fit's values a summary can profile."""
        objective = self.top().objective
        assert isinstance(objective, Firth)
        return _PROFILE_BUDGET / (_EVALUATIONS * objective.cost())

    @property
    def profiles_everything(self) -> bool:
        """Whether none of the intervals in a Firth fit's summary is Wald's."""
        estimates = self.findings.estimates
        if self.maximum is None:
            limits = estimates.interval()
            return not (np.isnan(limits) | (limits == estimates.wald_interval())).any()
        return len(estimates.values) <= self._affordable

    @property
    def refits_quickly(self) -> bool:
        """Whether likelihood-ratio tests hold, and take little time."""
        found = self.findings
        if self.maximum is None or found.no_errors or found.covariance.is_robust:
            return False
        source = self.rows().rows.source
        small = source.n_rows * (source.entries + 1) * len(found.classes) < REFITTING_CELLS
        return small and (not found.firth or self.profiles_everything)

    @cached_property
    def complete(self) -> Findings:
        """The findings, with the tests and intervals that only a summary pays for."""
        found, estimates = self.findings, self.findings.estimates
        if self.maximum is not None and found.family.ordered:
            failing = nonproportional_terms(self.fitted, estimates, self.rows(), self.design)
            return replace(found, nonproportional=failing)
        if self.maximum is None or not found.firth:
            return found
        names, columns = self.design.names(), estimates.value_columns
        at_fault = np.array([c >= 0 and names[c] in found.separating for c in columns], bool)
        table = np.vstack([estimates.p_values, estimates.wald_interval()])
        table[:, at_fault] = np.nan
        chosen, notes = np.ones(len(columns), bool), found.notes
        if not self.profiles_everything:
            chosen = at_fault & (at_fault.sum() <= self._affordable)
            remaining = "penalised-likelihood ones" if chosen.any() else "none"
            remaining = f", but the separating columns have {remaining}" if found.separated else ""
            notes += (
                f"At this size, intervals and tests are Wald's{remaining}. Ask for the others with "
                "intervals() and term_tests(), or --intervals profile and --tests.",
            )
        try:
            table[:, chosen] = self.profiled(np.eye(len(columns))[chosen], 0.0, 0.95)
        except ConvergenceError:
            failed = 0
            for place in np.flatnonzero(chosen):
                try:
                    table[:, [place]] = self.profiled(np.eye(len(columns))[[place]], 0.0, 0.95)
                except ConvergenceError:
                    table[:, place], failed = np.nan, failed + 1
            notes += (
                "Coefficients whose profile is beyond the arithmetic's reach, and so blank: "
                f"{failed}",
            )
        return replace(found, estimates=replace(estimates, profile=table), notes=notes)

    def profile_limits(self, contrasts: Floats, level: float) -> Floats:
        """(2, contrasts). Under overdispersion the deviance is scaled, as the errors are."""
        maximum, estimates = self.top(), self.findings.estimates
        z = estimates.critical_value(level) * sqrt(estimates.covariance.dispersion)
        reaches = profile_reaches(maximum, maximum.change() @ contrasts.T, z)
        return np.asarray(contrasts @ estimates.values + reaches)

    def profiled(self, contrasts: Floats, targets: Floats | float, level: float) -> Floats:
        """(3, contrasts): the likelihood-ratio p-values against the targets, and the limits."""
        maximum, covariance = self.top(), self.findings.covariance
        forms, goals = maximum.change() @ contrasts.T, targets - contrasts @ self.shift
        limits = self.profile_limits(contrasts, level)
        with numerics():
            chi2 = [
                maximum.restricted(f[:, None], goal) for f, goal in zip(forms.T, goals, strict=True)
            ]
        roots = np.sqrt(np.maximum(chi2, 0) / covariance.dispersion)
        return np.vstack([two_sided_p_values(roots, covariance.df), limits])


def prevalence_shift(estimates: Estimates, sample: Sample) -> Floats:
    """Sampling by class changes a logit model's intercepts alone, by the log of these ratios."""
    shift = np.zeros(len(estimates.values))
    if sample.prevalence is not None:
        logs = np.log(sample.class_ratios())
        every_class = len(estimates.coef) == len(logs)
        shift[estimates.value_columns == NO_COLUMN] = (
            logs - logs.mean() if every_class else logs[1:] - logs[0]
        )
    return shift


def with_sample(findings: Findings, sample: Sample) -> Findings:
    """Add what the way of sampling changes."""
    estimates = findings.estimates
    return replace(
        findings,
        estimates=estimates.with_values(estimates.values + prevalence_shift(estimates, sample)),
        sampled=sample.sampled,
        grouping=sample.grouping(),
        n_strata=None if sample.strata is None else int(sample.strata.max()) + 1,
    )


def conclude(
    maximum: Maximum,
    sample: Sample,
    names: Sequence[str],
    outcome: str,
    classes: Sequence[Any],
    se: str | None,
    no_errors: str | None = None,
) -> Findings:
    """The findings at a finite maximum, with errors unless there is a reason for `no_errors`."""
    found = maximum.digest.findings(names, outcome, classes, None)
    estimates = found.estimates
    if (free := maximum.nonparallel) is not None:
        shared = estimates.columns[~np.isin(estimates.columns, free)]
        nonparallel_slopes = np.empty((len(free), len(estimates.thresholds)))
        estimates = Estimates(
            tuple(names[column] for column in shared),
            shared,
            np.empty((1, len(shared))),
            estimates.thresholds,
            Nonparallel(tuple(names[column] for column in free), free, nonparallel_slopes),
        ).with_values(maximum.theta @ maximum.change())
    found = replace(found, estimates=estimates)
    if isinstance(maximum.objective, Firth):
        penalised = with_sample(found, sample).loglik - np.linalg.slogdet(maximum.root)[1]
        notes = (_SEVERAL_MAXIMA,) if maximum.objective.several_minima else ()
        found = replace(found, penalized_loglik=float(penalised), notes=notes)
    if no_errors is not None:
        return with_sample(found.without_errors(no_errors), sample)
    return with_sample(_with_errors(found, maximum.root, len(names), sample, se), sample)


def _with_errors(
    found: Findings, root: Floats, n_columns: int, sample: Sample, se: str | None
) -> Findings:
    """`root` is that of the model's own covariance."""
    found = found.with_covariance(Covariance(root))
    if sample.strata is not None or (se is None and sample.is_plain):
        return found
    response = Response(found, found.estimates, n_columns)
    return found.with_covariance(covariance_of(response, sample, se))


def conclude_at_limit(
    maximum: Maximum,
    sample: Sample,
    names: Sequence[str],
    outcome: str,
    classes: Sequence[Any],
    se: str | None,
) -> Findings | None:
    """The findings for separated data, if some slope stays finite and so keeps its error."""
    found, change = maximum.digest.findings(names, outcome, classes, None), maximum.change()
    columns = found.estimates.value_columns
    with numerics():
        ranges = sample.population().source.ranges()[columns[columns >= 0]]
        slopes = (change[:, columns >= 0] * np.where(ranges > 0, ranges, 1.0)).T
        limit = find_limit(maximum.objective, maximum.theta, maximum.null, slopes)
    if limit is None:
        return None
    far = found.estimates.with_values(limit.far.theta @ change)
    found = replace(found, estimates=far, loss=limit.far.loss)
    found = _with_errors(found, limit.root @ change, len(names), sample, se)
    covariance, unmeasured = found.covariance, limit.unmeasured @ change
    if covariance.unmeasured is not None:
        unmeasured = np.vstack([unmeasured, covariance.unmeasured])
    reason = " ".join(filter(None, [_RUNNING_OFF, covariance.reason]))
    covariance = replace(covariance, unmeasured=unmeasured, reason=reason)
    estimates = replace(far.with_values(limit.finite @ change), covariance=covariance)
    # Thresholds that run apart mean that a whole class is separated, which leaves another model.
    gaps = np.diff(np.eye(len(estimates.thresholds), len(columns), estimates.n_coef), axis=0)
    if np.isnan(estimates.errors[columns >= 0]).all() or np.isnan(covariance.errors_of(gaps)).any():
        return None
    return with_sample(replace(found, estimates=estimates), sample)
