"""Unordered classes: eta[k - 1] = log P(class k) / P(class 0), or a score for every class."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from logitkit.arrays import Floats, Integers, as_vector
from logitkit.errors import OptionError
from logitkit.families.base import NO_CUTS, Family, Likelihood, RowCurvature, total, weighted
from logitkit.kernels import compiled


def with_first_class(values: Floats) -> Floats:
    """Put the first class's row of zeros above the rows of the other classes."""
    return np.concatenate([np.zeros((1, values.shape[1])), values])


def per_class(differences: Floats) -> Floats:
    """One row per class, summing to zero, from the differences to the first class."""
    rows = with_first_class(differences)
    rows -= rows.mean(0)
    return rows


def _below_top(eta: Floats, first: int) -> Floats:
    """Every class's score less the highest. `first` is the first class that has an output."""
    scores = with_first_class(eta) if first else eta.copy()
    scores -= scores.max(0)
    return scores


class SoftmaxLoss:
    """The softmax loss on some rows. `first` is the first class that has an output."""

    cut_gradient = NO_CUTS

    def __init__(self, eta: Floats, first: int, labels: Integers, weights: Floats | None) -> None:
        self._first, self._labels, self._weights = first, labels, weights
        self._errors = np.empty((first + len(eta), len(labels)))
        self._chances, losses = np.empty((2, len(labels)))
        compiled.softmax_terms(as_vector(eta), labels, self._errors, self._chances, losses)
        self.loss = total(losses, weights)
        self.residual = weighted(self._errors[first:], weights)

    @cached_property
    def _label_places(self) -> Integers:
        """Each row's label, as a place in the flattened (classes, rows)."""
        n_rows = len(self._labels)
        return np.asarray(self._labels * n_rows + np.arange(n_rows))

    def curvature_factors(self) -> Floats:
        """The probabilities: the curvature is a variance under them."""
        probabilities = self._errors.copy()
        probabilities.ravel()[self._label_places] = self._chances
        return probabilities

    def curvature(self) -> RowCurvature:
        probabilities = self.curvature_factors()
        rest = 1.0 - probabilities
        rest.ravel()[self._label_places] = -self._errors.ravel()[self._label_places]
        roots = None if self._weights is None else np.sqrt(self._weights)
        return RowCurvature(
            weighted(probabilities[self._first :] * rest[self._first :], self._weights),
            weighted(probabilities[self._first :], roots),
        )

    def drift(self, eta: Floats, cuts: Floats) -> float:
        change = with_first_class(eta) if self._first else eta.copy()
        change -= (self.curvature_factors() * change).sum(0)
        return float(abs(change).max(where=self._errors > 0, initial=0))


class MultinomialFamily(Family):
    """The classes have no order, and each has its own slopes."""

    name = "multinomial"
    by_class = True
    keywords = frozenset({"prevalence"})

    def likelihood(self, n_classes: int, link: str) -> "Softmax":
        if link != "logit":
            raise OptionError(f"A multinomial model has only the logit link, not {link!r}.")
        return Softmax(n_classes)

    def subject(self, outcome: str, classes: Sequence[Any], counts_events: bool) -> str:
        return f"classes of {outcome}"

    def n_vectors(self, n_classes: int, penalised: bool) -> int:
        """Without a penalty the first class is the reference, and has none."""
        return n_classes if penalised else n_classes - 1


class Softmax(Likelihood):
    """Multinomial logistic regression."""

    family = MultinomialFamily()
    link_name = "logit"

    def __init__(self, n_classes: int, every_class: bool = False) -> None:
        self.n_classes, self._first = int(n_classes), int(not every_class)
        self.outputs = self.n_classes - self._first

    def with_every_class(self) -> "Softmax":
        return Softmax(self.n_classes, every_class=True)

    @cached_property
    def ridge_coupling(self) -> Floats | None:  # type: ignore[override]
        # A ridge on one vector per class is least where the vectors sum to zero. Written in the
        # differences from the first class, that least value is this quadratic form.
        return np.eye(self.outputs) - 1 / self.n_classes if self._first else None

    def encode(self, labels: Integers) -> Integers:
        return np.ascontiguousarray(labels, np.intp)

    def terms(
        self, eta: Floats, cuts: Floats, target: Integers, weights: Floats | None
    ) -> SoftmaxLoss:
        return SoftmaxLoss(eta, self._first, target, weights)

    def information_slope(self, eta: Floats, spread: Floats) -> tuple[Floats, Floats]:
        shares = self.probabilities(eta, NO_CUTS)[self._first :]
        diagonal, mixed = np.einsum("kki->ki", spread), np.einsum("kli,li->ki", spread, shares)
        rise = diagonal - 2 * mixed
        return (shares * (diagonal - mixed)).sum(0), shares * (rise - (shares * rise).sum(0))

    def log_probabilities(self, eta: Floats, cuts: Floats) -> Floats:
        scores = _below_top(eta, self._first)
        top = scores == 0
        rivals = np.exp(scores).sum(0, where=~top) + (top.sum(0) - 1)
        scores -= np.log1p(rivals)
        return scores

    def probabilities(self, eta: Floats, cuts: Floats) -> Floats:
        scores = _below_top(eta, self._first)
        np.exp(scores, scores)
        scores /= scores.sum(0)
        return scores

    def null_parameters(self, totals: Floats) -> tuple[Floats, Floats]:
        return np.log(totals[self._first :] / totals[0]), NO_CUTS

    def margins(self, label: int) -> Floats:
        classes = np.eye(self.n_classes)[:, self._first :]
        return np.asarray(classes[label] - np.delete(classes, label, axis=0))
