"""Two classes: P(class 1) = F(eta)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from logitkit.arrays import Floats, Integers, as_vector
from logitkit.families.base import NO_CUTS, Family, Likelihood, RowCurvature, weighted
from logitkit.families.links import LINKS, LOGIT, Link
from logitkit.kernels import compiled


class BinaryLoss:
    """The binary loss on some rows. It is known once `rule` has been run on their predictor."""

    __slots__ = ("_derivatives", "_weights", "rule")
    cut_gradient = NO_CUTS

    def __init__(
        self,
        link: Link,
        labels: Integers,
        weights: Floats | None,
        offset: Floats | None,
        keep: bool,
    ) -> None:
        """Unless it is to `keep` the rows' derivatives, it has only `loss`."""
        self._derivatives: Any = np.empty((2, len(labels))) if keep else None
        self._weights = weights = weights if weights is None else as_vector(weights)
        offset = offset if offset is None else as_vector(offset)
        tails = link.above.kernel, link.below.kernel
        self.rule = compiled.BinaryResiduals(tails, labels, weights, offset, self._derivatives)

    @property
    def loss(self) -> float:
        return float(self.rule.loss)

    @property
    def residual(self) -> Floats:
        return weighted(self._derivatives[:1], self._weights)

    def curvature(self) -> RowCurvature:
        return RowCurvature(weighted(self._derivatives[1:], self._weights))

    def curvature_factors(self) -> Floats:
        return np.asarray(self._derivatives[1])

    def drift(self, eta: Floats, cuts: Floats) -> float:
        slope, second_derivative = self._derivatives
        # A slope that has underflowed gives 0/0, which fmax skips.
        return float(np.fmax.reduce(abs(second_derivative / slope * eta[0]), initial=0))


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
    has_fused_terms = True

    def __init__(self, link: str = "logit") -> None:
        self.link_name = link
        self.information_is_hessian = link == LOGIT.name
        self.decides_by_sign = link != "cloglog"  # the other links are symmetric

    def encode(self, labels: Integers) -> Integers:
        return labels.astype(np.uint8)

    def terms(
        self, eta: Floats, cuts: Floats, target: Integers, weights: Floats | None
    ) -> BinaryLoss:
        terms = self.fused_terms(target, weights, None, keep=True)
        terms.rule.apply(np.array(eta[0], np.float64))
        return terms

    def fused_terms(
        self, target: Integers, weights: Floats | None, offset: Floats | None, keep: bool
    ) -> BinaryLoss:
        return BinaryLoss(LINKS[self.link_name], target, weights, offset, keep)

    def information(
        self, eta: Floats, cuts: Floats, target: Integers, weights: Floats | None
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
