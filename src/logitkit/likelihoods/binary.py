"""Two classes: P(class 1) = F(eta)."""

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.likelihoods.base import NO_CUTS, Likelihood, RowCurvature, total, weighted
from logitkit.likelihoods.links import LINKS, LOGIT, Link


class BinaryTerms:
    """The binary loss on some rows. `sign` is 1 for class 0 and -1 for class 1."""

    __slots__ = ("_bend", "_pull", "_weights", "loss", "residual")
    cut_gradient = NO_CUTS

    def __init__(self, link: Link, eta: Floats, sign: Floats, weights: Floats | None) -> None:
        z = eta[0] * sign
        if link.above is link.below:
            loss, pull, bend = link.above(z)
        else:
            loss, pull, bend = np.where(sign > 0, link.above(z), link.below(z))
        self._pull, self._bend, self._weights = pull, bend, weights
        self.loss = total(loss, weights)
        self.residual = weighted(pull * sign, weights)[None]

    def curvature(self) -> RowCurvature:
        return RowCurvature(weighted(self._bend, self._weights)[None])

    def stiffness(self) -> Floats:
        return self._bend

    def drift(self, eta: Floats, cuts: Floats) -> float:
        # A pull that has underflowed gives 0/0, which fmax skips.
        return float(np.fmax.reduce(self._bend / self._pull * abs(eta[0]), initial=0))


class Binary(Likelihood):
    """Logistic, probit or complementary log-log regression."""

    family = "binary"
    n_classes = 2

    def __init__(self, link: str = "logit") -> None:
        self.link_name = link

    def encode(self, labels: Integers) -> Floats:
        return np.asarray(1 - 2 * labels, np.float64)

    def terms(
        self, eta: Floats, cuts: Floats, target: Floats, weights: Floats | None
    ) -> BinaryTerms:
        return BinaryTerms(LINKS[self.link_name], eta, target, weights)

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
