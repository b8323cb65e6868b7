"""How class probabilities respond to the linear predictor, for the delta method.

An ordinal model is taken with one output per threshold, eta[j] = x'b - threshold[j].
"""

from functools import cache, cached_property
from typing import Protocol

import numpy as np

from logitkit.arrays import Floats
from logitkit.families.base import Likelihood
from logitkit.families.links import LINKS, LOGIT


class Sensitivity(Protocol):
    """A likelihood's probabilities on some rows, with their derivatives."""

    @property
    def probabilities(self) -> Floats:
        """(classes, rows)."""

    @property
    def jacobian(self) -> Floats:
        """(classes, outputs, rows)."""

    def turn(self, direction: Floats) -> Floats:
        """The derivative of `jacobian` along a change of eta."""


@cache
def _moves(outputs: int) -> Floats:
    return np.diff(np.eye(outputs + 1), axis=1)[:, :, None]


class Cumulative:
    """The `Sensitivity` of a binary or an ordinal model.

    Output j moves probability from class j to class j + 1.
    """

    def __init__(self, likelihood: Likelihood, eta: Floats) -> None:
        self._likelihood, self._eta, self._moves = likelihood, eta, _moves(len(eta))

    @cached_property
    def probabilities(self) -> Floats:
        return self._likelihood.probabilities(self._eta, np.zeros(self._likelihood.n_cuts))

    @cached_property
    def densities(self) -> Floats:
        """(outputs, rows): the rate at which each output moves probability."""
        if self._likelihood.link_name != LOGIT.name:
            return self._derivatives[0]
        odds = np.exp(-abs(self._eta))
        return np.asarray(odds / np.square(1 + odds))

    @cached_property
    def _derivatives(self) -> tuple[Floats, Floats]:
        """The first and the second, of the probability that each output moves."""
        sign = -1.0 if self._likelihood.family.ordered else 1.0
        loss, slope, curvature = LINKS[self._likelihood.link_name].above(sign * self._eta)
        tail = np.exp(-loss)
        density = tail * slope
        return density, sign * (tail * curvature - density * slope)

    @cached_property
    def _density_slopes(self) -> Floats:
        if self._likelihood.link_name != LOGIT.name:
            return self._derivatives[1]
        return np.asarray(self.densities * np.tanh(-0.5 * self._eta))

    @property
    def jacobian(self) -> Floats:
        return np.asarray(self._moves * self.densities)

    def turn(self, direction: Floats) -> Floats:
        return np.asarray(self._moves * (self._density_slopes * direction))


class _Softmax:
    """The multinomial probabilities, with their derivatives."""

    def __init__(self, likelihood: Likelihood, eta: Floats) -> None:
        if len(eta) == likelihood.n_classes:
            likelihood = likelihood.with_every_class()
        self.probabilities = likelihood.probabilities(eta, np.empty(0))
        self._first = len(self.probabilities) - len(eta)

    @cached_property
    def _rest(self) -> Floats:
        shares, first = self.probabilities, self._first
        rest = np.eye(len(shares))[:, first:, None] - shares[first:]
        np.einsum("kki->ki", rest[first:])[...] = complements(shares)[first:]
        return rest

    @cached_property
    def jacobian(self) -> Floats:
        return self.probabilities[:, None] * self._rest

    def turn(self, direction: Floats) -> Floats:
        change = (self.jacobian * direction).sum(1)
        moved = change[:, None] * self._rest - self.probabilities[:, None] * change[self._first :]
        return np.asarray(moved)


def complements(probabilities: Floats) -> Floats:
    """1 - each class's probability, without cancellation."""
    return np.asarray((1 - np.eye(len(probabilities))) @ probabilities)


def sensitivity(likelihood: Likelihood, eta: Floats) -> Sensitivity:
    """At these linear predictors."""
    return (_Softmax if likelihood.family.by_class else Cumulative)(likelihood, eta)
