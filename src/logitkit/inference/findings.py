"""Everything that is known about a finished fit. Summaries are views of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import expm1, log
from typing import Any, NamedTuple

import numpy as np

from logitkit.errors import listing
from logitkit.inference.estimates import Estimates
from logitkit.likelihoods import Likelihood
from logitkit.likelihoods.base import NO_CUTS
from logitkit.solvers import Coefficients, Penalty, Problem, Solution, Stop, solve

NO_ERRORS_IN_BOUNDS = "Ordinary errors and tests do not hold with bounds. Fit without to get them."


@dataclass(frozen=True)
class Findings:
    """It holds no training rows."""

    outcome: str
    classes: tuple[Any, ...]
    family: str
    link: str
    estimates: Estimates
    n: float
    """The total weight."""
    loglik: float
    null_loglik: float
    penalty: Penalty | None = None
    intercept: bool = True
    aliased: tuple[str, ...] = ()
    separating: tuple[str, ...] = ()
    separated: bool = False
    references: dict[str, Any] = field(default_factory=dict)
    texts: tuple[str, ...] = ()
    """The variables whose columns are words."""
    no_errors: str | None = None
    """Why there are no standard errors, and how to get them."""
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def method(self) -> str:
        return "ml" if self.penalty is None else "penalized"

    @property
    def coef_classes(self) -> tuple[Any, ...] | None:
        """The class of each coefficient vector, in a multinomial model."""
        if self.family != "multinomial":
            return None
        return self.classes[len(self.classes) - len(self.estimates.coef) :]

    @property
    def threshold_names(self) -> list[str]:
        pairs = zip(self.classes, self.classes[1:], strict=False)
        return [f"{low}|{high}" for low, high in pairs] if self.family == "ordinal" else []

    @property
    def selected(self) -> list[str]:
        """The terms, other than the intercept, that have a coefficient that is not zero."""
        first = int(self.intercept and self.family != "ordinal")
        used = np.flatnonzero(self.estimates.coef[:, first:].any(0)) + first
        return [self.estimates.terms[place] for place in used]

    @property
    def n_parameters(self) -> float:
        """NaN where the count does not measure the model's freedom."""
        return len(self.estimates.values) if self.no_errors is None else float("nan")

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.loglik

    @property
    def bic(self) -> float:
        return log(self.n) * self.n_parameters - 2 * self.loglik

    @property
    def pseudo_r2(self) -> dict[str, float]:
        cox_snell = -expm1(min(2 * (self.null_loglik - self.loglik) / self.n, 700))
        return {
            "mcfadden": 1 - self.loglik / self.null_loglik,
            "cox_snell": cox_snell,
            "nagelkerke": cox_snell / -expm1(2 * self.null_loglik / self.n),
        }


class Digest(NamedTuple):
    """The numbers of a solution, without its rows."""

    likelihood: Likelihood
    intercept: bool
    coefficients: Coefficients
    stop: Stop
    steps: int
    aliased: list[int]
    separating: list[int]
    n: float
    loss: float
    null_loss: float

    @classmethod
    def of(cls, solution: Solution) -> "Digest":
        problem = solution.workspace.problem
        return cls(
            problem.likelihood,
            problem.intercept,
            solution.coefficients,
            solution.stop,
            len(solution.values) - 1,
            solution.aliased,
            solution.separating,
            float(problem.totals().sum()),
            solution.loss(),
            _null_loss(problem),
        )

    def separation(self, names: Sequence[str], outcome: str) -> str:
        """The sentence that names the separating columns."""
        return (
            f"Separation: {listing((names[column] for column in self.separating), 20)} can "
            f"predict {outcome} perfectly for some or all rows, so no finite maximum-likelihood "
            "estimate exists."
        )

    def findings(
        self, names: Sequence[str], outcome: str, classes: Sequence[Any], penalty: Penalty | None
    ) -> Findings:
        """Name everything. Under a penalty a softmax gets one vector per class."""
        coefficients = self.coefficients
        if penalty is not None:
            coefficients = coefficients.for_every_class(self.likelihood)
        intercepts, slopes, _ = coefficients
        kept = np.delete(np.arange(len(names)), self.aliased).tolist()
        terms, coef, thresholds = [names[column] for column in kept], slopes[:, kept], NO_CUTS
        if self.likelihood.family == "ordinal":
            thresholds = self.coefficients.thresholds()
        elif self.intercept:
            terms, coef = ["Intercept", *terms], np.column_stack([intercepts, coef])
        return Findings(
            outcome=outcome,
            classes=tuple(classes),
            family=self.likelihood.family,
            link=self.likelihood.link_name,
            estimates=Estimates(tuple(terms), coef, thresholds),
            n=self.n,
            loglik=-self.loss,
            null_loglik=-self.null_loss,
            penalty=penalty,
            intercept=self.intercept,
            aliased=tuple(names[column] for column in self.aliased),
            separating=tuple(names[column] for column in self.separating),
            separated=bool(self.separating),
        )


def _null_loss(problem: Problem) -> float:
    """The loss without predictors. The intercept and the offset stay, as in R."""
    if problem.intercept and problem.offset is None:
        return problem.entropy()
    return solve(problem.unpenalised().select(np.empty(0, np.intp))).value
