"""Coefficients as they are reported, with their errors, tests and intervals."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec import structs

from logitkit.arrays import Floats, Integers, Mask, read_only
from logitkit.inference.covariance import Covariance
from logitkit.inference.distributions import critical_value, two_sided_p_values

NO_COLUMN = -1


class Nonparallel(NamedTuple):
    """An ordinal model's terms that have a slope at each threshold."""

    terms: tuple[str, ...]
    columns: Integers
    coef: Floats
    """(terms, thresholds)."""


@dataclass(frozen=True)
class Estimates:
    """A fit's coefficients as they are reported, with their covariance.

    `values`, and all that derives from it, runs through `coef`, `nonparallel`, `thresholds`.
    """

    terms: tuple[str, ...]
    columns: Integers
    """Each term's column in the design; the intercept has none."""
    coef: Floats
    """(outputs, terms)."""
    thresholds: Floats
    nonparallel: Nonparallel = field(
        default_factory=lambda: Nonparallel((), np.empty(0, np.intp), np.empty((0, 0)))
    )
    covariance: Covariance = field(default_factory=Covariance)
    profile: Floats | None = None
    """(3, values): the p-values and 95% limits that stand in for Wald's in a Firth fit."""

    @property
    def values(self) -> Floats:
        return np.concatenate([self.coef.ravel(), self.nonparallel.coef.ravel(), self.thresholds])

    @property
    def n_coef(self) -> int:
        """How many of the values are not thresholds."""
        return self.coef.size + self.nonparallel.coef.size

    @cached_property
    def value_columns(self) -> Integers:
        """The design's column for each value."""
        count = len(self.thresholds)
        parts = np.tile(self.columns, len(self.coef)), self.nonparallel.columns.repeat(count)
        return read_only(np.concatenate([*parts, np.full(count, NO_COLUMN)]))

    def units(self, chosen: Mask) -> Floats:
        """(chosen, values): the contrasts that pick out some of the values."""
        return np.asarray(np.flatnonzero(chosen)[:, None] == np.arange(len(chosen)), np.float64)

    def with_values(self, values: Floats) -> "Estimates":
        """The same terms with other values."""
        coef, free, thresholds = np.split(values, [self.coef.size, self.n_coef])
        nonparallel = self.nonparallel._replace(coef=free.reshape(self.nonparallel.coef.shape))
        coef = coef.reshape(self.coef.shape)
        return replace(self, coef=coef, nonparallel=nonparallel, thresholds=thresholds)

    def only(self, chosen: Mask) -> "Estimates":
        """Those of some of the terms, with the thresholds."""
        kept = np.isin(self.value_columns, [NO_COLUMN, *self.columns[chosen]])
        covariance = self.covariance
        if covariance.root is not None:
            covariance = structs.replace(covariance, root=covariance.root[:, kept])
        terms = tuple(term for term, stays in zip(self.terms, chosen, strict=True) if stays)
        return Estimates(
            terms,
            self.columns[chosen],
            self.coef[:, chosen],
            self.thresholds,
            covariance=covariance,
        )

    @property
    def root(self) -> Floats | None:
        return self.covariance.root

    @cached_property
    def errors(self) -> Floats:
        """Standard errors; NaN where they do not hold."""
        return read_only(self.covariance.errors(self.n_coef + len(self.thresholds)))

    def critical_value(self, level: float) -> float:
        """How many standard errors an interval extends to each side."""
        return critical_value(level, self.covariance.df)

    @property
    def z(self) -> Floats:
        with np.errstate(invalid="ignore", divide="ignore"):
            return self.values / self.errors

    @property
    def p_values(self) -> Floats:
        return (
            two_sided_p_values(self.z, self.covariance.df_of())
            if self.profile is None
            else self.profile[0]
        )

    def wald_interval(self, level: float = 0.95) -> Floats:
        """(2, values)."""
        reach = critical_value(level, self.covariance.df_of()) * self.errors
        return np.asarray(self.values + np.outer([-1, 1], reach))

    def interval(self) -> Floats:
        """The 95% interval that a summary shows."""
        return self.wald_interval() if self.profile is None else self.profile[1:]
