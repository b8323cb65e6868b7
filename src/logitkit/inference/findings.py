"""Everything that is known about a finished fit. Summaries are views of it."""

from dataclasses import dataclass, field
from math import expm1, log
from typing import Any, NamedTuple

import numpy as np

from logitkit.inference.estimates import Estimates
from logitkit.solvers import Problem, solve


class Penalty(NamedTuple):
    """A penalty in scikit-learn's terms."""

    C: float
    scale: str | None = None
    """How columns were scaled for it."""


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


def null_loglik(problem: Problem) -> float:
    """The log-likelihood without predictors. The intercept and the offset stay, as in R."""
    if problem.intercept and problem.offset is None:
        return -problem.entropy()
    return -solve(problem.select(np.empty(0, np.intp))._replace(ridge=None)).value
