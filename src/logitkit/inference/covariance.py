"""The uncertainty of the estimates: the one place that decides whether an error holds."""

from dataclasses import dataclass
from math import inf

import numpy as np

from logitkit.arrays import Floats
from logitkit.errors import DataError

EXACT = 1e-4
"""A coefficient or a contrast may have no unmeasured error at all, rounding aside."""
MINOR = 0.3
"""An average over many rows may have so much beside its measured error, which adds 4% to it."""


@dataclass(frozen=True)
class Covariance:
    """The covariance of the estimates.

    That of the reported values, with its degrees of freedom; or why there is none.
    """

    root: Floats | None = None
    """R with R'R the covariance, which itself would lose digits on columns far from zero."""
    kind: str = "model"
    """As `se` names it."""
    df: float = inf
    dispersion: float = 1.0
    n_clusters: int | None = None
    unmeasured: Floats | None = None
    """A root of the variance that `root` cannot see, such as that of a single cluster's effect."""
    reason: str | None = None
    """Why there are no errors, or why those that depend on `unmeasured` are blank."""

    @property
    def is_robust(self) -> bool:
        """Whether it is a sandwich, beside which the likelihood's own tests do not hold."""
        return self.kind not in ("model", "quasi")

    def errors(self, size: int) -> Floats:
        """Those of the values themselves; NaN where they do not hold."""
        if self.root is None:
            return np.full(size, np.nan)
        unmeasured = None if self.unmeasured is None else self.unmeasured.T
        return _held(_lengths(self.root.T), unmeasured, EXACT)

    def errors_of(self, gradients: Floats, tolerance: float = EXACT) -> Floats:
        """By the delta method, for gradients in the values along the last axis."""
        if self.root is None:
            return np.full(gradients.shape[:-1], np.nan)
        unmeasured = None if self.unmeasured is None else gradients @ self.unmeasured.T
        return _held(_lengths(gradients @ self.root.T), unmeasured, tolerance)

    def wald_statistic(self, contrasts: Floats, gaps: Floats) -> float:
        """The joint test that the contrasts, which miss their targets by `gaps`, meet them."""
        if not len(contrasts):
            return 0.0
        if np.isnan(errors := self.errors_of(contrasts)).any():
            return np.nan
        assert self.root is not None
        sizes = np.maximum(errors, 1e-300)
        spread = contrasts @ self.root.T / sizes[:, None]
        whitened, _, rank, _ = np.linalg.lstsq(spread, gaps / sizes, rcond=1e-12)
        if rank < len(contrasts) or len(contrasts) >= (self.n_clusters or inf):
            raise DataError(
                f"A joint test of {len(contrasts)} coefficients needs more clusters, or more rows, "
                "than that. Test fewer at once."
            )
        return float(whitened @ whitened)


def _lengths(vectors: Floats) -> Floats:
    """Along the last axis. Scaling first keeps the squares from underflowing to an error of 0."""
    sizes = np.maximum(vectors.max(-1, initial=1e-300), -vectors.min(-1, initial=0))
    scaled = vectors / sizes[..., None]
    return np.asarray(sizes * np.sqrt(np.einsum("...i,...i->...", scaled, scaled)))


def _held(errors: Floats, unmeasured: Floats | None, tolerance: float) -> Floats:
    if unmeasured is None:
        return errors
    return np.where(_lengths(unmeasured) > tolerance * errors + 1e-300, np.nan, errors)
