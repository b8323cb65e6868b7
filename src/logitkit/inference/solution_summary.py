"""A solution's numbers without its rows: what any method of estimation hands to a result."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats
from logitkit.families import Likelihood
from logitkit.families.base import NO_CUTS
from logitkit.inference.estimates import NO_COLUMN, Estimates
from logitkit.optimize import Coefficients, Problem, Solution, Stop, solve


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
            null_loss(problem),
        )

    def separating_names(self, names: Sequence[str]) -> tuple[str, ...]:
        """The columns at fault, if the data are separated."""
        return tuple(names[column] for column in self.separating)

    def estimates(self, names: Sequence[str], penalised: bool) -> Estimates:
        """The coefficients by name. Under a penalty a softmax gets one vector per class."""
        coefficients = self.coefficients
        if penalised:
            coefficients = coefficients.for_every_class(self.likelihood)
        intercepts, slopes, _ = coefficients
        kept = list(range(len(names)))
        if self.aliased:
            kept = np.delete(kept, self.aliased).tolist()
        terms, coef, thresholds = [names[column] for column in kept], slopes[:, kept], NO_CUTS
        if self.likelihood.family.ordered:
            thresholds = self.coefficients.thresholds()
        elif self.intercept:
            terms, coef = ["Intercept", *terms], np.column_stack([intercepts, coef])
            kept = [NO_COLUMN, *kept]
        return Estimates(tuple(terms), np.array(kept, np.intp), coef, thresholds)


def null_loss(problem: Problem) -> float:
    """The loss without predictors. The intercept and the offset stay, as in R."""
    if problem.intercept and problem.offset is None:
        return problem.entropy()
    return solve(problem.unpenalised().select(np.empty(0, np.intp))).value
