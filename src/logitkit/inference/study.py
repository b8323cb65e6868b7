"""A fit with all that further questions need: its findings, its design and, if kept, its rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from logitkit.arrays import Floats
from logitkit.errors import ConvergenceError, OptionError
from logitkit.inference.distributions import normal_p_values
from logitkit.inference.estimates import NO_COLUMN, Estimates, Nonparallel
from logitkit.inference.findings import Findings
from logitkit.inference.maximum import Maximum
from logitkit.inference.profile import profile_reaches
from logitkit.inference.response import Response
from logitkit.inference.robust import robust_root
from logitkit.inference.sample import Sample
from logitkit.solvers.firth import Firth
from logitkit.tables.design import Design
from logitkit.tables.inputs import Population
from logitkit.threads import numerics

_PROFILE_BUDGET = 1e10  # nanoseconds that a summary may cost, by the objective's own estimate
_SEVERAL_MAXIMA = (
    "Firth's objective has several maxima on these data, and this is the highest that was found. "
    "The data do not pin down single coefficients."
)
_EVALUATIONS = 20  # for one coefficient's interval and test


@dataclass(frozen=True)
class Study:
    """`maximum` is there if the rows are, and the fit has no penalty."""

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
        return Study, (self.complete, self.design)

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
        own = replace(estimates, root=None if self.maximum is None else self.maximum.root)
        return Response(self.findings, own.with_values(own.values - self.shift), self._n_columns)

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

    @cached_property
    def complete(self) -> Findings:
        """The findings, with the tests and intervals that only a summary pays for."""
        found, estimates = self.findings, self.findings.estimates
        if self.maximum is None or not found.firth:
            return found
        names, columns = self.design.names(), estimates.value_columns
        at_fault = np.array([c >= 0 and names[c] in found.separating for c in columns], bool)
        table = np.vstack([estimates.p_values, estimates.wald_interval()])
        table[:, at_fault] = np.nan
        chosen, notes = np.ones(len(columns), bool), found.notes
        if not self.profiles_everything:
            chosen = at_fault & (at_fault.sum() <= self._affordable)
            own = "penalised-likelihood ones" if chosen.any() else "none"
            own = f", but the separating columns have {own}" if found.separated else ""
            notes += (
                f"At this size, intervals and tests are Wald's{own}. Ask for the others with "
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

    def profiled(self, contrasts: Floats, targets: Floats | float, level: float) -> Floats:
        """(3, contrasts): the likelihood-ratio p-values against the targets, and the limits."""
        maximum = self.top()
        forms, goals = maximum.change() @ contrasts.T, targets - contrasts @ self.shift
        limits = contrasts @ self.findings.estimates.values + profile_reaches(maximum, forms, level)
        with numerics():
            chi2 = [
                maximum.restricted(f[:, None], goal) for f, goal in zip(forms.T, goals, strict=True)
            ]
        return np.vstack([normal_p_values(np.sqrt(np.maximum(chi2, 0))), limits])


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
) -> Findings:
    """The findings at a finite maximum, with errors of the kind asked for, if any."""
    found = maximum.digest.findings(names, outcome, classes, None)
    estimates = found.estimates
    if (free := maximum.nonparallel) is not None:
        shared = estimates.columns[~np.isin(estimates.columns, free)]
        own = np.empty((len(free), len(estimates.thresholds)))
        estimates = Estimates(
            tuple(names[column] for column in shared),
            shared,
            np.empty((1, len(shared))),
            estimates.thresholds,
            Nonparallel(tuple(names[column] for column in free), free, own),
        ).with_values(maximum.theta @ maximum.change())
    if se is not None:
        estimates = replace(estimates, root=maximum.root)
    if isinstance(maximum.objective, Firth):
        penalised = with_sample(found, sample).loglik - np.linalg.slogdet(maximum.root)[1]
        notes = (_SEVERAL_MAXIMA,) * maximum.objective.several_minima
        found = replace(found, penalized_loglik=float(penalised), notes=notes)
    if se is not None and se != "model":
        root, count = robust_root(Response(found, estimates, len(names)), sample, se)
        estimates, found = replace(estimates, root=root), replace(found, se=se, n_clusters=count)
    return with_sample(replace(found, estimates=estimates), sample)
