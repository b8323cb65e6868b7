"""The covariance of estimates that are pooled over imputed data sets, with its own freedom."""

from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta

from logitkit.arrays import Floats
from logitkit.inference.covariance import Covariance


class Pooled(Covariance, frozen=True, kw_only=True, tag="pooled"):
    """Rubin's total covariance. `error_df` is the freedom that complete data would have.

    The last `n_imputations` rows of `root` are its part between the imputations.
    """

    n_imputations: Annotated[int, Meta(ge=2, le=10**6)]
    within: str
    """The kind of each fit's own errors."""
    n_clusters: Annotated[int, Meta(ge=0, le=2**53)] | None

    is_robust: ClassVar[bool] = True
    has_information_criteria: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if self.root is None or len(self.root) <= self.n_imputations or self.error_df is None:
            raise ValueError("pooled errors need their parts within and between the imputations")

    def _parts(self) -> tuple[Covariance, Floats]:
        """The covariance within the imputations, and the root of that between them."""
        within, between = np.split(np.asarray(self.root), [-self.n_imputations])
        return Covariance(within, self.unmeasured), between

    def _shares(self, gradients: Floats | None) -> Floats:
        """The share of each variance that the missing values cause."""
        within, between = self._parts()
        gradients = np.eye(between.shape[1]) if gradients is None else gradients
        ratios = Covariance(within.root).errors_of(gradients) / np.maximum(
            Covariance(self.root).errors_of(gradients), 1e-300
        )
        return np.asarray(np.where(ratios > 0, 1 - ratios**2, 0.0).clip(0, 1 - 1e-12))

    def _barnard_rubin(self, shares: Floats) -> Floats:
        """Barnard and Rubin's (1999) degrees of freedom."""
        observed = self._adjusted_df * (1 - shares)
        return np.asarray(1 / (shares**2 / (self.n_imputations - 1) + 1 / observed))

    @property
    def _adjusted_df(self) -> float:
        complete = float(self.error_df or 1)
        return complete * (complete + 1) / (complete + 3)

    @property
    def df(self) -> float:
        """The least of any coefficient, for a caller that has no gradient."""
        return float(self.df_of().min())

    def df_of(self, gradients: Floats | None = None) -> Floats:
        return self._barnard_rubin(self._shares(gradients))

    def missing_information(self, gradients: Floats | None = None) -> Floats:
        """The fraction of the information on each value that the gaps have cost."""
        shares = self._shares(gradients)
        return np.asarray(shares + 2 * (1 - shares) / (self._barnard_rubin(shares) + 3))

    def _increase(self, contrasts: Floats) -> float:
        """The mean relative increase in the contrasts' variances, which the gaps cause."""
        within, between = self._parts()
        spreads = [within.wald_statistic(contrasts, gaps) for gaps in between @ contrasts.T]
        return float(sum(spreads)) / len(contrasts)

    def wald_statistic(self, contrasts: Floats, gaps: Floats) -> float:
        """Li, Raghunathan and Rubin's (1991) D1, times the number of contrasts."""
        if not len(contrasts):
            return 0.0
        return self._parts()[0].wald_statistic(contrasts, gaps) / (1 + self._increase(contrasts))

    def joint_df(self, contrasts: Floats) -> float:
        """Reiter's (2007), where it is defined. One contrast gets that of its t test."""
        r, t = self._increase(contrasts), len(contrasts) * (self.n_imputations - 1)
        a = r * t / max(t - 2, 1)
        two, four = (self._adjusted_df - times * (1 + a) for times in (2, 4))
        if len(contrasts) == 1 or t <= 4 or not four > 1:
            return float(self._barnard_rubin(np.array(r / (1 + r))))
        terms = (
            two / ((1 + a) ** 2 * four)
            + (8 * two / four + 4) / ((1 + a) * four)
            + 4 / (two * four)
            + (16 * two / four + 8) / four**2
        )
        return float(4 + 1 / (1 / four + a**2 * terms / (t - 4)))
