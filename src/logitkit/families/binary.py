"""Two classes: P(class 1) = F(eta)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.families.base import NO_CUTS, Family, Likelihood, RowCurvature, total, weighted
from logitkit.families.links import LINKS, LOGIT, Link


class BinaryLoss:
    """The binary loss on some rows. `sign` is 1 for class 0 and -1 for class 1."""

    __slots__ = ("_second_derivative", "_slope", "_weights", "loss", "residual")
    cut_gradient = NO_CUTS

    def __init__(self, link: Link, eta: Floats, sign: Floats, weights: Floats | None) -> None:
        z = eta[0] * sign
        if link.above is link.below:
            loss, slope, second_derivative = link.above(z)
        else:
            loss, slope, second_derivative = np.where(sign > 0, link.above(z), link.below(z))
        self._slope, self._second_derivative, self._weights = slope, second_derivative, weights
        self.loss = total(loss, weights)
        self.residual = weighted(slope * sign, weights)[None]

    def curvature(self) -> RowCurvature:
        return RowCurvature(weighted(self._second_derivative, self._weights)[None])

    def curvature_factors(self) -> Floats:
        return self._second_derivative

    def drift(self, eta: Floats, cuts: Floats) -> float:
        # A slope that has underflowed gives 0/0, which fmax skips.
        return float(np.fmax.reduce(self._second_derivative / self._slope * abs(eta[0]), initial=0))


class BinaryFamily(Family):
    """An event happens or does not."""

    name = "binary"
    has_event = True
    keywords = frozenset({"positive", "prevalence", "strata", "trials"})

    def likelihood(self, n_classes: int, link: str) -> "Binary":
        return Binary(link)

    def subject(self, outcome: str, classes: Sequence[Any], counts_events: bool) -> str:
        return f"events: {outcome}" if counts_events else f"event: {outcome} = {classes[-1]}"


class Binary(Likelihood):
    """Logistic, probit or complementary log-log regression."""

    family = BinaryFamily()
    n_classes = 2

    def __init__(self, link: str = "logit") -> None:
        self.link_name = link
        self.is_binary_logit = self.information_is_hessian = link == LOGIT.name
        self.decides_by_sign = link != "cloglog"  # the other links are symmetric

    def encode(self, labels: Integers) -> Floats:
        return np.asarray(1 - 2 * labels, np.float64)

    def terms(
        self, eta: Floats, cuts: Floats, target: Floats, weights: Floats | None
    ) -> BinaryLoss:
        return BinaryLoss(LINKS[self.link_name], eta, target, weights)

    def information(
        self, eta: Floats, cuts: Floats, target: Floats, weights: Floats | None
    ) -> RowCurvature:
        """The expected information, as in R's glm."""
        link = LINKS[self.link_name]
        return RowCurvature(weighted(link.above(eta)[1] * link.below(-eta)[1], weights))

    def information_slope(self, eta: Floats, spread: Floats) -> tuple[Floats, Floats]:
        link = LINKS[self.link_name]
        (_, up, up_bend), (_, down, down_bend) = link.above(eta), link.below(-eta)
        return (up * down * spread[0])[0], (up_bend * down - up * down_bend) * spread[0]

    def log_probabilities(self, eta: Floats, cuts: Floats) -> Floats:
        link = LINKS[self.link_name]
        return -np.concatenate([link.above(eta)[0], link.below(-eta)[0]])

    def probabilities(self, eta: Floats, cuts: Floats) -> Floats:
        if self.link_name != LOGIT.name:
            return super().probabilities(eta, cuts)
        odds_against: Floats = np.concatenate([eta, -eta])
        np.exp(odds_against, odds_against)
        odds_against += 1.0
        np.reciprocal(odds_against, odds_against)
        return odds_against

    def null_parameters(self, totals: Floats) -> tuple[Floats, Floats]:
        return np.array([LINKS[self.link_name].quantile(totals[1], totals[0])]), NO_CUTS

    def margins(self, label: int) -> Floats:
        return np.array([[1.0 if label else -1.0]])
