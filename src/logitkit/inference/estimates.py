"""Coefficients as they are reported, with their errors, tests and intervals."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.inference.distributions import normal_p_values, normal_reach

NO_COLUMN = -1


class Nonparallel(NamedTuple):
    """An ordinal model's terms that have a slope at each threshold."""

    terms: tuple[str, ...]
    columns: Integers
    coef: Floats
    """(terms, thresholds)."""


@dataclass(frozen=True)
class Estimates:
    """`values`, and all that derives from it, runs through `coef`, `nonparallel`, `thresholds`."""

    terms: tuple[str, ...]
    columns: Integers
    """Each term's column in the design; the intercept has none."""
    coef: Floats
    """(outputs, terms)."""
    thresholds: Floats
    nonparallel: Nonparallel = field(
        default_factory=lambda: Nonparallel((), np.empty(0, np.intp), np.empty((0, 0)))
    )
    root: Floats | None = None
    """R with R'R the covariance, which itself would lose digits on columns far from zero."""
    profile: Floats | None = None
    """(3, values): the p-values and 95% limits that stand in for Wald's in a Firth fit."""

    @property
    def values(self) -> Floats:
        return np.concatenate([self.coef.ravel(), self.nonparallel.coef.ravel(), self.thresholds])

    @property
    def n_coef(self) -> int:
        """How many of the values are not thresholds."""
        return self.coef.size + self.nonparallel.coef.size

    @property
    def value_columns(self) -> Integers:
        """The design's column for each value."""
        count = len(self.thresholds)
        parts = np.tile(self.columns, len(self.coef)), self.nonparallel.columns.repeat(count)
        return np.concatenate([*parts, np.full(count, NO_COLUMN)])

    def with_values(self, values: Floats) -> "Estimates":
        """The same terms with other values."""
        coef, free, thresholds = np.split(values, [self.coef.size, self.n_coef])
        nonparallel = self.nonparallel._replace(coef=free.reshape(self.nonparallel.coef.shape))
        coef = coef.reshape(self.coef.shape)
        return replace(self, coef=coef, nonparallel=nonparallel, thresholds=thresholds)

    @property
    def errors(self) -> Floats:
        """Standard errors; NaN where they do not hold."""
        if self.root is None:
            return np.full(self.n_coef + len(self.thresholds), np.nan)
        return np.asarray(np.sqrt(np.einsum("ij,ij->j", self.root, self.root)))

    def errors_of(self, gradients: Floats) -> Floats:
        """By the delta method, for gradients in the values along the last axis."""
        if self.root is None:
            return np.full(gradients.shape[:-1], np.nan)
        return np.asarray(np.linalg.norm(gradients @ self.root.T, axis=-1))

    @property
    def z(self) -> Floats:
        with np.errstate(invalid="ignore", divide="ignore"):
            return self.values / self.errors

    @property
    def p_values(self) -> Floats:
        return normal_p_values(self.z) if self.profile is None else self.profile[0]

    def wald_interval(self, level: float = 0.95) -> Floats:
        """(2, values)."""
        return self.values + np.outer([-1, 1], normal_reach(level) * self.errors)

    def interval(self) -> Floats:
        """The 95% interval that a summary shows."""
        return self.wald_interval() if self.profile is None else self.profile[1:]
