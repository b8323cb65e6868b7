"""Link functions, each given by the two tails of its latent distribution F."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from logitkit.arrays import Floats
from logitkit.kernels import compiled

Tail = tuple[Floats, Floats, Floats]
"""-log P(latent > z), then its first and second derivative in z. Each is relatively accurate."""


class TailFunction:
    """One tail of a latent distribution, as a function of arrays."""

    def __init__(self, kind: str) -> None:
        self._kind, self.kernel = kind, getattr(compiled, kind)()

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return TailFunction, (self._kind,)  # another machine may run other instructions

    def __call__(self, z: Floats) -> Tail:
        flat = np.ascontiguousarray(z, np.float64).ravel()
        out = np.empty((3, len(flat)))
        self.kernel.apply(flat, out)
        loss, slope, second_derivative = out.reshape(3, *np.shape(z))
        return loss, slope, second_derivative


@dataclass(frozen=True)
class Link:
    """A link function, given by the two tails of its distribution F. P(event) = F(eta)."""

    name: str
    above: TailFunction
    """The tail of 1 - F(z)."""
    below: TailFunction
    """The tail of F(-z). It is `above` itself where F is symmetric."""
    quantile: Callable[[float, float], float]
    """Where F splits these two positive masses."""


def _normal_quantile(below: float, above: float) -> float:
    from statistics import NormalDist  # which takes 5 ms to load

    smaller = NormalDist().inv_cdf(min(below, above) / (below + above))
    return smaller if below < above else -smaller


_LOGISTIC, _NORMAL = TailFunction("LogisticTail"), TailFunction("NormalTail")
LOGIT = Link("logit", _LOGISTIC, _LOGISTIC, lambda below, above: np.log(below / above))
PROBIT = Link("probit", _NORMAL, _NORMAL, _normal_quantile)
CLOGLOG = Link(
    "cloglog",
    TailFunction("ShortGumbelTail"),
    TailFunction("LongGumbelTail"),
    lambda below, above: np.log(np.log1p(below / above)),
)
LINKS = {link.name: link for link in (LOGIT, PROBIT, CLOGLOG)}
