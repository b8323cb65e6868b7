"""The likelihoods row by row, with the third derivatives that Laplace's approximation needs.

A gradient is first kept as `scores`: each row's derivatives in its own arguments, which are eta
or, for an ordinal row, its distances to two bounds. Scores can be weighted and added row by row,
and the `RowModel` then turns them into gradients in eta and in the cuts.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Protocol

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.families.base import NO_CUTS, Likelihood, weighted
from logitkit.families.binary import Binary
from logitkit.families.links import LINKS, LOGIT
from logitkit.families.multinomial import Softmax
from logitkit.families.ordinal import Ordinal, OrdinalLoss

_DENSITY_CURVATURE: dict[str, Callable[[Floats], Floats | float]] = {
    "logit": lambda x: 1 / (1 + np.cosh(x)),
    "probit": lambda x: 1.0,
    "cloglog": lambda x: np.exp(np.minimum(x, 300.0)),
}
"""-(log f)'' for each link's latent density f."""
_TINY = 1e-300


class RowTerms(Protocol):
    """The weighted loss of each row at one linear predictor, and its derivatives."""

    losses: Floats
    scores: Floats
    residual: Floats
    """(outputs, rows)."""
    hessians: Floats
    """(outputs, outputs, rows): the observed second derivatives."""

    def curvature_slope(self, spread: Floats) -> Floats:
        """The scores of trace(spread @ hessians) / 2."""

    def residual_slope(self, shift: Floats) -> Floats:
        """The scores of shift @ residual."""


class RowModel(ABC):
    """A likelihood with the labels and weights of some rows."""

    def __init__(self, likelihood: Likelihood, labels: Integers, weights: Floats | None) -> None:
        self.likelihood, self.labels, self.weights = likelihood, labels, weights
        self.target = likelihood.encode(labels)

    @abstractmethod
    def at(self, eta: Floats, cuts: Floats) -> RowTerms:
        """The terms at a linear predictor of shape (outputs, rows)."""

    def in_eta(self, scores: Floats) -> Floats:
        """The gradient in eta."""
        return scores

    def in_cuts(self, scores: Floats) -> Floats:
        """The gradient in the cuts."""
        return NO_CUTS


class _BinaryTerms:
    def __init__(self, model: "BinaryRows", eta: Floats) -> None:
        self._model, self._eta = model, eta[0]
        link, sign = LINKS[model.likelihood.link_name], model.signs
        z = eta[0] * sign
        if link.above is link.below:
            loss, self._slope, self._bend = link.above(z)
        else:
            loss, self._slope, self._bend = np.where(sign > 0, link.above(z), link.below(z))
        self.losses = weighted(loss, model.weights)
        self.scores = self.residual = weighted(self._slope * sign, model.weights)[None]
        self.hessians = weighted(self._bend, model.weights)[None, None]

    def curvature_slope(self, spread: Floats) -> Floats:
        model, slope, bend = self._model, self._slope, self._bend
        if model.likelihood.link_name == LOGIT.name:
            third = bend * (1 - 2 * slope)
        else:
            density = _DENSITY_CURVATURE[model.likelihood.link_name](self._eta)
            third = bend * (bend / np.maximum(slope, _TINY)) + slope * (bend - density)
        return weighted(0.5 * third * model.signs * spread[0], model.weights)

    def residual_slope(self, shift: Floats) -> Floats:
        return np.asarray(self.hessians[0] * shift)


class BinaryRows(RowModel):
    """Rows with two classes."""

    @cached_property
    def signs(self) -> Floats:
        """1 for class 0 and -1 for class 1."""
        return 1.0 - 2.0 * self.labels

    def at(self, eta: Floats, cuts: Floats) -> RowTerms:
        return _BinaryTerms(self, eta)


class _OrdinalTerms(OrdinalLoss):
    """Its scores are in u and v, the upper and the lower bound less eta."""

    def __init__(self, model: RowModel, eta: Floats, cuts: Floats) -> None:
        link, weights = LINKS[model.likelihood.link_name], model.weights
        super().__init__(link, eta, cuts, model.target, weights)
        self._link, self._eta, self._cuts = link, eta[0], cuts
        self._bends = np.array(self.second_derivatives()[:2])
        self.losses = weighted(self._upper[0] + self._lower[0] + np.log1p(self._squeeze), weights)
        self.scores = weighted(np.array([-self.margin_slopes[0], self.margin_slopes[1]]), weights)
        self.hessians = weighted(np.maximum(self._bends.sum(0), 0.0), weights)[None, None]

    def curvature_slope(self, spread: Floats) -> Floats:
        # The open ends have no slope, so any finite bound serves for them.
        bounds = np.concatenate([[0.0, 0.0], self._cuts, [0.0]])
        places = np.array([bounds[1:].take(self._labels), bounds.take(self._labels)]) - self._eta
        slopes, bends = np.array(self.margin_slopes), self._bends
        density = _DENSITY_CURVATURE[self._link.name](places)
        third = bends * (bends / np.maximum(slopes, _TINY)) + slopes * (bends.sum(0) - density)
        third[0] *= -1
        return weighted(0.5 * third * spread[0], self._weights)

    def residual_slope(self, shift: Floats) -> Floats:
        return weighted(-shift * self._bends, self._weights)


class OrdinalRows(RowModel):
    """Rows with ordered classes."""

    def at(self, eta: Floats, cuts: Floats) -> RowTerms:
        return _OrdinalTerms(self, eta, cuts)

    def in_eta(self, scores: Floats) -> Floats:
        return np.asarray(-scores.sum(0, keepdims=True))

    def in_cuts(self, scores: Floats) -> Floats:
        upper, lower = (np.bincount(self.target, row, self.likelihood.n_classes) for row in scores)
        return upper[1:-1] + lower[2:]


class _SoftmaxTerms:
    def __init__(self, model: RowModel, eta: Floats) -> None:
        self._model, self._eta = model, eta
        logs = model.likelihood.log_probabilities(eta, NO_CUTS)
        places = model.labels, np.arange(len(model.labels))
        own = logs[places]
        shares = np.exp(logs)
        errors = shares.copy()
        errors[places] = np.expm1(own)
        curvature = -shares[1:, None] * shares[1:]
        np.einsum("kki->ki", curvature)[...] = -shares[1:] * np.expm1(logs[1:])
        self.losses = weighted(-own, model.weights)
        self.scores = self.residual = weighted(errors[1:], model.weights)
        self.hessians = weighted(curvature, model.weights)

    def curvature_slope(self, spread: Floats) -> Floats:
        slope = self._model.likelihood.information_slope(self._eta, spread)[1]
        return weighted(0.5 * slope, self._model.weights)

    def residual_slope(self, shift: Floats) -> Floats:
        return np.asarray(np.einsum("kli,li->ki", self.hessians, shift))


class SoftmaxRows(RowModel):
    """Rows with unordered classes."""

    def at(self, eta: Floats, cuts: Floats) -> RowTerms:
        return _SoftmaxTerms(self, eta)


_MODELS: dict[type[Likelihood], type[RowModel]] = {
    Binary: BinaryRows,
    Ordinal: OrdinalRows,
    Softmax: SoftmaxRows,
}


def row_model(likelihood: Likelihood, labels: Integers, weights: Floats | None) -> RowModel:
    """The likelihood on these rows."""
    return _MODELS[type(likelihood)](likelihood, labels, weights)
