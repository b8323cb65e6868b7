"""A solution's numbers without its rows, and the findings that they make."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from logitkit.arrays import Floats
from logitkit.errors import listing
from logitkit.families import Likelihood
from logitkit.families.base import NO_CUTS
from logitkit.inference.estimates import NO_COLUMN, Estimates
from logitkit.inference.findings import Findings
from logitkit.optimize import Coefficients, Problem, Solution, Stop, solve
from logitkit.penalties.elastic_net import ElasticNet


class SolutionSummary(NamedTuple):
    """The numbers of a solution, without its rows."""

    likelihood: Likelihood
    intercept: bool
    coefficients: Coefficients
    stop: Stop
    values: list[float]
    """The objective at the start and after each step."""
    aliased: list[int]
    separating: list[int]
    totals: Floats
    loss: float
    null_loss: float

    @classmethod
    def of(cls, solution: Solution) -> "SolutionSummary":
        problem = solution.workspace.problem
        return cls(
            problem.likelihood,
            problem.intercept,
            solution.coefficients,
            solution.stop,
            solution.values,
            solution.aliased,
            solution.separating,
            problem.totals(),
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
        self, names: Sequence[str], outcome: str, classes: Sequence[Any], penalty: ElasticNet | None
    ) -> Findings:
        """Name everything. Under a penalty a softmax gets one vector per class."""
        coefficients = self.coefficients
        if penalty is not None:
            coefficients = coefficients.for_every_class(self.likelihood)
        intercepts, slopes, _ = coefficients
        kept = np.delete(np.arange(len(names)), self.aliased).tolist()
        terms, coef, thresholds = [names[column] for column in kept], slopes[:, kept], NO_CUTS
        if self.likelihood.family.ordered:
            thresholds = self.coefficients.thresholds()
        elif self.intercept:
            terms, coef = ["Intercept", *terms], np.column_stack([intercepts, coef])
            kept = [NO_COLUMN, *kept]
        return Findings(
            outcome=outcome,
            classes=tuple(classes),
            family=self.likelihood.family,
            link=self.likelihood.link_name,
            estimates=Estimates(tuple(terms), np.array(kept, np.intp), coef, thresholds),
            totals=tuple(map(float, self.totals)),
            loss=self.loss,
            null_loss=self.null_loss,
            history=tuple(self.values),
            penalty=penalty,
            intercept=self.intercept,
            aliased=tuple(names[column] for column in self.aliased),
            separating=tuple(names[column] for column in self.separating),
        )


def _null_loss(problem: Problem) -> float:
    """The loss without predictors. The intercept and the offset stay, as in R."""
    if problem.intercept and problem.offset is None:
        return problem.entropy()
    return solve(problem.unpenalised().select(np.empty(0, np.intp))).value
