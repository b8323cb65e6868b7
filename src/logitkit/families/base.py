"""What a family of models is, and what a solver may ask of its likelihood.

`eta`, the linear predictor, has shape (outputs, rows). `cuts` are the parameters that are not
coefficients: an ordinal model's thresholds after the first. Labels are class numbers from 0.
Far tails overflow harmlessly, so callers silence NumPy's floating-point warnings.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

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


class Loss(Protocol):
    """A likelihood evaluated on some rows."""

    cut_gradient: Floats

    @property
    def loss(self) -> float:
        """The weighted sum of -log P(label)."""

    @property
    def residual(self) -> Floats:
        """The loss's gradient in eta."""

    def curvature(self) -> RowCurvature:
        """The observed second derivatives."""

    def curvature_factors(self) -> Floats:
        """Positive factors, several per row, to which the curvature is at least proportional."""

    def drift(self, eta: Floats, cuts: Floats) -> float:
        """The largest share by which any margin's slope moves, to first order, under a change.

        A margin's slope is how fast the loss falls as the margin grows. If a Newton step has a
        drift below 1, positive slopes exist that balance exactly, so the optimum is finite.
        """


class FusedLoss(Loss, Protocol):
    """A loss that a matrix's compiled pass evaluates, by running its `rule`."""

    rule: Any


@dataclass(frozen=True, repr=False)
class Family(ABC):
    """A kind of outcome. Other packages ask it what they need, and never for its name."""

    name: ClassVar[str]
    has_event: ClassVar[bool] = False
    """Whether there are two classes, of which results show only the second."""
    ordered: ClassVar[bool] = False
    """Whether the classes have an order, with thresholds between them in place of an intercept."""
    by_class: ClassVar[bool] = False
    """Whether each class has its own coefficients, of which only the differences matter."""
    keywords: ClassVar[frozenset[str]]
    """Which it takes of the keywords of `fit` that not every family does."""
    has_firth: ClassVar[bool] = True

    def __repr__(self) -> str:
        return self.name

    @abstractmethod
    def likelihood(self, n_classes: int, link: str) -> "Likelihood":
        """Its loss, for so many classes."""

    @abstractmethod
    def subject(self, outcome: str, classes: Sequence[Any], counts_events: bool) -> str:
        """What the odds and the probabilities are of, as a table's heading."""

    @property
    def shown(self) -> slice:
        """The classes whose probabilities results show."""
        return slice(1, None) if self.has_event else slice(None)

    def n_vectors(self, n_classes: int, penalised: bool) -> int:
        """How many vectors of coefficients a fit reports."""
        return 1

    def threshold_names(self, classes: Sequence[Any]) -> list[str]:
        """One for each threshold that a fit reports."""
        return []

    def reported_intercepts(self, intercepts: Floats) -> Floats:
        """What the linear predictor that users see has of a solver's intercepts."""
        return intercepts

    def risk_scores(self, n_classes: int) -> Floats:
        """The classes' scores, by whose expectation Hosmer and Lemeshow's test groups the rows."""
        return np.minimum(np.arange(n_classes), 1.0)

    def hosmer_lemeshow_df(self, n_groups: int, n_classes: int) -> int:
        """The degrees of freedom of that test (Fagerland, Hosmer and Bofin 2008)."""
        return (n_groups - 2) * (n_classes - 1)


class Likelihood(ABC):
    """The loss of one family, link and number of classes."""

    family: Family
    link_name: str
    n_classes: int
    outputs: int = 1
    n_cuts: int = 0
    ridge_coupling: Floats | None = None
    """How a ridge ties the outputs together; None if it treats them one by one."""
    has_fused_terms = False
    """Whether `fused_terms` is defined."""
    information_is_hessian = True
    """Whether `information` is the observed curvature."""
    decides_by_sign = False
    """Whether the most probable class is 1 just where eta is positive."""

    @abstractmethod
    def encode(self, labels: Integers) -> Any:
        """The labels in the form that `terms` reads."""

    @abstractmethod
    def terms(self, eta: Floats, cuts: Floats, target: Any, weights: Floats | None) -> Loss:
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

    def fused_terms(
        self, target: Any, weights: Floats | None, offset: Floats | None, keep: bool
    ) -> FusedLoss:
        """The loss, yet to be evaluated. Unless it is to `keep` them, it forgets the rows."""
        raise NotImplementedError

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
