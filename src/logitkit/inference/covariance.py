"""The uncertainty of the estimates: the one place that decides whether an error holds."""

from math import inf
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta, Struct

from logitkit.arrays import Floats
from logitkit.errors import DataError

EXACT = 1e-4
"""A coefficient or a contrast may have no unmeasured error at all, rounding aside."""
MINOR = 0.3
"""An average over many rows may have so much beside its measured error, which adds 4% to it."""


class Covariance(Struct, frozen=True, forbid_unknown_fields=True, tag="model"):
    """The covariance of the reported values that the model itself implies, or why there is none.

    Other kinds are subclasses. Each is its own saved form, under its tag, and is in
    `AnyCovariance`.
    """

    root: Floats | None = None
    """R with R'R the covariance, which itself would lose digits on columns far from zero."""
    unmeasured: Floats | None = None
    """A root of the variance that `root` cannot see, such as that of a single cluster's effect."""
    reason: Annotated[str, Meta(min_length=1)] | None = None
    """Why there are no errors, or why those that depend on `unmeasured` are blank."""
    error_df: Annotated[float, Meta(gt=0)] | None = None
    """The degrees of freedom of t and F, where tests use them."""

    is_robust: ClassVar[bool] = False
    """Whether the likelihood's own tests and profiles fail to hold beside it."""
    has_information_criteria: ClassVar[bool] = True
    has_likelihood: ClassVar[bool] = True
    """Whether the estimates maximise one, with or without a penalty."""

    @property
    def df(self) -> float:
        return self.error_df or inf

    def df_of(self, gradients: Floats | None = None) -> float | Floats:
        """The degrees of freedom of t for each gradient, or for each of the values themselves."""
        return self.df

    def joint_df(self, contrasts: Floats) -> float:
        """The denominator's degrees of freedom in their joint test."""
        return self.df

    @property
    def kind(self) -> str:
        """As `se` names it."""
        return str(self.__struct_config__.tag)

    @property
    def dispersion(self) -> float:
        """What the likelihood's tests are divided by."""
        return 1.0

    @property
    def n_clusters(self) -> int | None:
        return None

    @property
    def most_contrasts(self) -> float:
        """How many a joint test can have."""
        return (self.n_clusters or inf) - 1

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
        if rank < len(contrasts) or len(contrasts) > self.most_contrasts:
            raise DataError(
                f"A joint test of {len(contrasts)} coefficients needs more clusters, or more rows, "
                "than that. Test fewer at once."
            )
        return float(whitened @ whitened)


class QuasiBinomial(Covariance, frozen=True, kw_only=True, tag="quasi"):
    """The model's covariance times Pearson's dispersion."""

    dispersion: Annotated[float, Meta(ge=0)]

    has_information_criteria: ClassVar[bool] = False


class Sandwich(Covariance, frozen=True, kw_only=True, tag="sandwich"):
    """Huber and White's covariance, from the spread between rows or between clusters."""

    kind: str
    n_clusters: Annotated[int, Meta(ge=0, le=2**53)] | None

    is_robust: ClassVar[bool] = True


class WorkingSandwich(Sandwich, frozen=True, kw_only=True, tag="gee"):
    """That of generalised estimating equations, with their working correlation."""

    structure: str
    correlation: Annotated[float, Meta(ge=-1, le=1)]
    step: float | None
    """The time between two rows that have this correlation, where it decays."""

    has_information_criteria: ClassVar[bool] = False
    has_likelihood: ClassVar[bool] = False


class DesignBased(Sandwich, frozen=True, kw_only=True, tag="survey"):
    """That of a survey's design. Tests have its degrees of freedom, less the model's slopes."""

    design_df: Annotated[int, Meta(ge=0, le=2**53)]

    @property
    def most_contrasts(self) -> float:
        return max(self.design_df, 1)


class Bayesian(Covariance, frozen=True, tag="bayesian"):
    """The posterior covariance, with the penalties of smooth terms as priors (Wahba 1983)."""


AnyCovariance = Covariance | QuasiBinomial | Sandwich | WorkingSandwich | DesignBased | Bayesian


def _lengths(vectors: Floats) -> Floats:
    """Along the last axis. Scaling first keeps the squares from underflowing to an error of 0."""
    sizes = np.maximum(vectors.max(-1, initial=1e-300), -vectors.min(-1, initial=0))
    scaled = vectors / sizes[..., None]
    return np.asarray(sizes * np.sqrt(np.einsum("...i,...i->...", scaled, scaled)))


def _held(errors: Floats, unmeasured: Floats | None, tolerance: float) -> Floats:
    if unmeasured is None:
        return errors
    return np.where(_lengths(unmeasured) > tolerance * errors + 1e-300, np.nan, errors)
