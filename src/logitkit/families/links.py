"""Link functions, each given by the two tails of its latent distribution F."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from logitkit.arrays import Floats

Tail = tuple[Floats, Floats, Floats]
"""-log P(latent > z), then its first and second derivative in z. Each is relatively accurate."""

_EXP_LIMIT = 700.0  # exp overflows at 709.8


def _logistic_tail(z: Floats) -> Tail:
    odds = np.minimum(z, _EXP_LIMIT)
    np.exp(odds, odds)
    loss = np.log1p(odds)
    np.maximum(loss, z, out=loss)  # past the limit the loss is z itself
    scale = odds + 1.0
    odds /= scale
    return loss, odds, np.divide(odds, scale, scale)


def _normal_tail(z: Floats) -> Tail:
    from scipy.special import erfcx, log_ndtr

    z = np.clip(z, -1e150, 1e150)
    hazard = np.sqrt(2 / np.pi) / erfcx(z / np.sqrt(2))
    # hazard - z cancels far out, where two terms of the series are exact.
    second_derivative = np.where(z > 1e3, 1 - 1 / (z * z), hazard * (hazard - z))
    return -log_ndtr(-z), hazard, second_derivative


def _gumbel_short_tail(z: Floats) -> Tail:
    rate = np.exp(np.minimum(z, _EXP_LIMIT))
    return rate, rate.copy(), rate.copy()


def _gumbel_long_tail(z: Floats) -> Tail:
    rate = np.exp(np.clip(-z, -_EXP_LIMIT, _EXP_LIMIT))
    loss = np.where(rate > 1, -np.log1p(-np.exp(-rate)), -np.log(-np.expm1(-rate)))
    hazard = rate / np.expm1(rate)
    excess = np.where(rate < 1e-4, rate * (0.5 + rate / 12), hazard + rate - 1)
    return np.maximum(loss, z), hazard, hazard * excess


@dataclass(frozen=True)
class Link:
    """A link function, given by the two tails of its distribution F. P(event) = F(eta)."""

    name: str
    above: Callable[[Floats], Tail]
    """The tail of 1 - F(z)."""
    below: Callable[[Floats], Tail]
    """The tail of F(-z). It is `above` itself where F is symmetric."""
    quantile: Callable[[float, float], float]
    """Where F splits these two positive masses."""


def _normal_quantile(below: float, above: float) -> float:
    smaller = NormalDist().inv_cdf(min(below, above) / (below + above))
    return smaller if below < above else -smaller


LOGIT = Link("logit", _logistic_tail, _logistic_tail, lambda below, above: np.log(below / above))
PROBIT = Link("probit", _normal_tail, _normal_tail, _normal_quantile)
CLOGLOG = Link(
    "cloglog",
    _gumbel_short_tail,
    _gumbel_long_tail,
    lambda below, above: np.log(np.log1p(below / above)),
)
LINKS = {link.name: link for link in (LOGIT, PROBIT, CLOGLOG)}
