"""Penalties as users state them, and the range of strengths over which they matter."""

from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats, Mask
from logitkit.solvers.driver import ESTIMATOR_ACCURACY, solve
from logitkit.solvers.problem import Problem, Workspace
from logitkit.threads import serial_blas

SCALES = ("standard", "minmax", None)


class Penalty(NamedTuple):
    """sum(factor * (l1_ratio * |s * slope| + (1 - l1_ratio) * (s * slope)**2 / 2)) / C.

    `scale` says what s is for each column.
    """

    C: float
    l1_ratio: float = 0.0
    scale: str | None = None


class Emphasis(NamedTuple):
    """How the columns differ under a penalty."""

    factors: Floats | None = None
    unscaled: Mask | None = None
    """Columns that keep their own scale, such as tf-idf weights."""


class Penaliser:
    """Puts penalties on one problem. Its rows alone decide the columns' scales."""

    def __init__(self, problem: Problem, scale: str | None, emphasis: Emphasis) -> None:
        self._problem, source = problem, problem.source
        self.units = self._lasso = self._ridge = np.ones(source.n_columns)
        if scale is not None:
            units = source.moments(problem.weights)[1] if scale == "standard" else source.ranges()
            scaled = units > 0 if emphasis.unscaled is None else (units > 0) & ~emphasis.unscaled
            self.units = self._lasso = np.where(scaled, units, 1.0)
            self._ridge = self._lasso**2
        if emphasis.factors is not None:
            self._lasso, self._ridge = (
                emphasis.factors * self._lasso,
                emphasis.factors * self._ridge,
            )

    def at(self, C: float, l1_ratio: float) -> Problem:
        """The problem under this penalty."""
        return self._problem._replace(
            ridge=(1 - l1_ratio) / C * self._ridge if l1_ratio < 1 else None,
            lasso=l1_ratio / C * self._lasso if l1_ratio > 0 else None,
        )

    def span(self, l1_ratio: float) -> tuple[float, float]:
        """From the C that leaves the slopes at or near zero, to one that hardly restrains them."""
        problem, penalised = self._problem, self._lasso > 0
        # With more columns than rows, weak penalties only overfit, and slowly.
        reach = 1e4 if problem.source.n_rows > problem.source.n_columns else 1e2
        with np.errstate(all="ignore"), serial_blas():
            if l1_ratio > 0:
                pull = (self._pull_at_zero() / self._lasso).max(where=penalised, initial=0)
                if pull > 0:
                    # Just inside the limit, so that rounding lets no slope in.
                    strongest = (1 - 1e-6) * l1_ratio / pull
                    return strongest, strongest * reach / l1_ratio
            problem.source.check_finite()
            shares = problem.totals() / problem.totals().sum()
            stiffness = problem.totals().dot(1 - shares) / len(shares)
            bends = stiffness * problem.source.moments(problem.weights)[1] ** 2 / self._ridge
        bends = bends[penalised & (bends > 0)]
        return (0.01 / bends.max(), reach / np.median(bends)) if len(bends) else (1e-4, 1e4)

    def _pull_at_zero(self) -> Floats:
        """The size of the loss's gradient, once the free columns have done what they can."""
        problem = self._problem.unpenalised()
        free, columns = np.flatnonzero(self._lasso == 0), problem.source.n_columns
        null = solve(problem.select(free), ESTIMATOR_ACCURACY**2).coefficients.spread(free, columns)
        problem = problem._replace(likelihood=problem.likelihood.with_every_class())
        space = Workspace(problem, problem.source.robust_basis(problem.intercept))
        point = space.objective.evaluate(space.to_working(null.for_every_class(problem.likelihood)))
        if not np.isfinite(point.gradient).all():
            raise problem.overflow()
        gradient = space.objective.split(point.gradient)[0][:, int(problem.intercept) :]
        return np.asarray(abs(gradient).max(0) * space.basis.scale)

    def grid(self, l1_ratios: list[float], count: int) -> Floats:
        """Values of C, evenly spaced in their logarithm, the strongest penalty first."""
        strongest, weakest = zip(*map(self.span, l1_ratios), strict=True)
        return np.geomspace(min(strongest), max(weakest), count)
