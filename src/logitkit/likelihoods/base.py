"""What a solver may ask of a likelihood.

`eta`, the linear predictor, has shape (outputs, rows). `cuts` are the parameters that are not
coefficients: an ordinal model's thresholds after the first. Labels are class numbers from 0.
Far tails overflow harmlessly, so callers silence NumPy's floating-point warnings.
"""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Protocol

import numpy as np

from logitkit.arrays import Floats, Integers

NO_CUTS = np.empty(0)


class RowCurvature(NamedTuple):
    """Weighted second derivatives of the loss, row by row."""

    diagonal: Floats
    """(outputs, rows): each output with itself."""
    coupling: Floats | None = None
    """(outputs, rows): outputs k and l interact by -coupling[k] * coupling[l]."""
    border: Floats | None = None
    """(cuts, rows): each cut with the single output."""
    corner: Floats | None = None
    """(cuts, cuts), summed over the rows."""

    def apply(self, eta: Floats, cuts: Floats) -> tuple[Floats, Floats]:
        """The change in the residuals and in the cuts' gradient, for a small change of both."""
        change = self.diagonal * eta
        if self.coupling is not None:
            shares = self.coupling * eta
            shares -= shares.sum(0)
            shares *= self.coupling
            change += shares
        if self.border is None or self.corner is None:
            return change, NO_CUTS
        return change + cuts @ self.border, self.border @ eta[0] + self.corner @ cuts


class Terms(Protocol):
    """A likelihood evaluated on some rows."""

    loss: float
    """The weighted sum of -log P(label)."""
    residual: Floats
    """The loss's gradient in eta."""
    cut_gradient: Floats

    def curvature(self) -> RowCurvature:
        """The observed second derivatives."""

    def stiffness(self) -> Floats:
        """Positive factors, several per row, to which the curvature is at least proportional."""

    def drift(self, eta: Floats, cuts: Floats) -> float:
        """The largest share by which any margin's pull moves, to first order, under a change.

        A margin's pull is how fast the loss falls as the margin grows. If a Newton step has a
        drift below 1, positive pulls exist that balance exactly, so the optimum is finite.
        """


class Likelihood(ABC):
    """A family of models for one outcome."""

    family: str
    link_name: str
    n_classes: int
    outputs: int = 1
    n_cuts: int = 0
    ridge_coupling: Floats | None = None
    """How a ridge ties the outputs together; None if it treats them one by one."""

    @abstractmethod
    def encode(self, labels: Integers) -> Any:
        """The labels in the form that `terms` reads."""

    @abstractmethod
    def terms(self, eta: Floats, cuts: Floats, target: Any, weights: Floats | None) -> Terms:
        """The loss and its derivatives."""

    @abstractmethod
    def log_probabilities(self, eta: Floats, cuts: Floats) -> Floats:
        """Shape (classes, rows); finite for every finite eta."""

    @abstractmethod
    def null_parameters(self, totals: Floats) -> tuple[Floats, Floats]:
        """The intercepts and cuts that reproduce these class totals."""

    @abstractmethod
    def margins(self, label: int) -> Floats:
        """Linear forms in (eta, cuts), one per row. The label is certain when all are infinite."""

    def with_every_class(self) -> "Likelihood":
        """The same model with an output for each class, where that differs: a lasso needs it."""
        return self

    def probabilities(self, eta: Floats, cuts: Floats) -> Floats:
        """Shape (classes, rows)."""
        return np.exp(self.log_probabilities(eta, cuts))

    def information(
        self, eta: Floats, cuts: Floats, target: Any, weights: Floats | None
    ) -> RowCurvature:
        """The curvature that standard errors rest on."""
        return self.terms(eta, cuts, target, weights).curvature()

    def information_slope(self, eta: Floats, spread: Floats) -> tuple[Floats, Floats]:
        """trace(W @ spread) for each row's information W at unit weight, and its gradient in eta.

        `spread` is (outputs, outputs, rows). Firth's method needs both.
        """
        raise NotImplementedError


def weighted(values: Floats, weights: Floats | None) -> Floats:
    """Multiply the last axis by the weights, if there are any."""
    return values if weights is None else values * weights


def total(values: Floats, weights: Floats | None) -> float:
    """The weighted sum of one value per row."""
    return float(np.add.reduce(values) if weights is None else np.dot(values, weights))
