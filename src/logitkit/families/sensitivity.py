"""How class probabilities respond to the linear predictor, for the delta method.

An ordinal model is taken with one output per threshold, eta[j] = x'b - threshold[j].
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache, cached_property

import numpy as np

from logitkit.arrays import Floats
from logitkit.families.base import NO_CUTS, Likelihood
from logitkit.families.links import LINKS, LOGIT

Summation = Callable[[Floats], Floats]
"""Weighted sums over the rows: from (anything, rows) to (anything, sums)."""


class Sensitivity(ABC):
    """A likelihood's probabilities on some rows, with their derivatives."""

    @cached_property
    @abstractmethod
    def probabilities(self) -> Floats:
        """(classes, rows)."""

    @cached_property
    @abstractmethod
    def jacobian(self) -> Floats:
        """(classes, outputs, rows)."""

    @abstractmethod
    def jacobian_slope(self, direction: Floats) -> Floats:
        """The derivative of `jacobian` along a change of eta."""

    def jacobian_sums(self, summed: Summation) -> Floats:
        """(classes, outputs, sums)."""
        return _applied(summed, self.jacobian)

    def jacobian_slope_sums(self, direction: Floats, summed: Summation) -> Floats:
        """The same of `jacobian_slope`."""
        return _applied(summed, self.jacobian_slope(direction))


def _applied(summed: Summation, values: Floats) -> Floats:
    return summed(values.reshape(-1, values.shape[-1])).reshape(*values.shape[:2], -1)


@cache
def _moves(outputs: int) -> Floats:
    return np.diff(np.eye(outputs + 1), axis=1)[:, :, None]


class Cumulative(Sensitivity):
    """That of a binary or an ordinal model.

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

    @cached_property
    def jacobian(self) -> Floats:
        return np.asarray(self._moves * self.densities)

    def jacobian_slope(self, direction: Floats) -> Floats:
        return np.asarray(self._moves * (self._density_slopes * direction))

    def jacobian_sums(self, summed: Summation) -> Floats:
        return np.asarray(self._moves * summed(self.densities))

    def jacobian_slope_sums(self, direction: Floats, summed: Summation) -> Floats:
        return np.asarray(self._moves * summed(self._density_slopes * direction))


class _Softmax(Sensitivity):
    """That of a multinomial model."""

    def __init__(self, likelihood: Likelihood, eta: Floats) -> None:
        if len(eta) == likelihood.n_classes:
            likelihood = likelihood.with_every_class()
        self._likelihood, self._eta, self._first = likelihood, eta, likelihood.n_classes - len(eta)

    @cached_property
    def probabilities(self) -> Floats:
        return self._likelihood.probabilities(self._eta, NO_CUTS)

    @cached_property
    def _rest(self) -> Floats:
        shares, first = self.probabilities, self._first
        rest = np.eye(len(shares))[:, first:, None] - shares[first:]
        np.einsum("kki->ki", rest[first:])[...] = complements(shares)[first:]
        return rest

    @cached_property
    def jacobian(self) -> Floats:
        return self.probabilities[:, None] * self._rest

    def jacobian_slope(self, direction: Floats) -> Floats:
        change = (self.jacobian * direction).sum(1)
        moved = change[:, None] * self._rest - self.probabilities[:, None] * change[self._first :]
        return np.asarray(moved)


def complements(probabilities: Floats) -> Floats:
    """1 - each class's probability, without cancellation."""
    return np.asarray((1 - np.eye(len(probabilities))) @ probabilities)


def sensitivity(likelihood: Likelihood, eta: Floats) -> Sensitivity:
    """At these linear predictors."""
    return (_Softmax if likelihood.family.by_class else Cumulative)(likelihood, eta)
