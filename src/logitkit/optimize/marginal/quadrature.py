"""Adaptive Gauss-Hermite quadrature over one scalar effect. With one point it is Laplace's.

A level's integrand is exp(-f(u)), with f = loss + u**2 / 2. The nodes lie about f's minimum, at
distances in units of f'' ** -0.5. The gradient follows the nodes as they move, so it is exact for
any number of points.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats
from logitkit.families import Likelihood
from logitkit.families.base import weighted
from logitkit.families.row_terms import RowTerms
from logitkit.kernels import compiled
from logitkit.optimize.marginal.grouping import GroupingFactor
from logitkit.optimize.marginal.integral import (
    MODE_TOLERANCE,
    MOST_MODE_STEPS,
    Integral,
    NoMode,
    Parameters,
    Posterior,
)
from logitkit.optimize.objective import Rows

_NEGLIGIBLE = 1e-13
_MOST_NUMPY_POINTS = 100  # its rule spares the loading of SciPy, but is tested only this far


@cache
def _rule(points: int) -> tuple[Floats, Floats]:
    """The nodes from zero upwards, and the logs of their weights over the normal density."""
    if points <= _MOST_NUMPY_POINTS:
        from numpy.polynomial.hermite_e import hermegauss as hermite_rule
    else:
        from scipy.special import roots_hermitenorm as hermite_rule  # type: ignore[no-redef]

    nodes, weights = (part[points // 2 :] for part in hermite_rule(points))
    nodes, weights = nodes[weights > 0], weights[weights > 0]
    return nodes, np.log(weights / np.sqrt(2 * np.pi)) + nodes * nodes / 2


class _Averages(NamedTuple):
    """Over each level's nodes, weighted by their shares of its integral."""

    log_mass: float
    """What the nodes add to Laplace's approximation of the log-likelihood."""
    scores: Floats
    scale_slope: Floats
    """Of f in the standard deviation."""
    slope: Floats
    """Of f in u."""
    moment: Floats | float
    """That slope times the distance from the mode."""


class Quadrature(Integral):
    """One grouping with one effect, whose rows are sorted by level."""

    def __init__(
        self, rows: Rows, likelihood: Likelihood, groupings: Sequence[GroupingFactor]
    ) -> None:
        super().__init__(rows, likelihood, groupings)
        (grouping,) = groupings
        self.points = 1
        self._codes, (self._column,) = grouping.codes, grouping.columns
        self._values = np.empty(0) if self._column is None else self._column
        self._squares = None if self._column is None else self._column**2
        self._reach = 1.0 if self._column is None else float(abs(self._column).max())
        self._starts = np.flatnonzero(np.diff(self._codes, prepend=-1))
        self._modes = np.zeros(grouping.n_levels)
        self._scale, self._hessian = 0.0, np.ones(grouping.n_levels)

    def _sums(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self._starts, -1)

    def _spread(self, effects: Floats) -> Floats:
        return weighted(effects.take(self._codes), self._column)

    def _predictor(self, fixed: Floats, u: Floats) -> Floats:
        eta = np.empty(fixed.shape)
        compiled.add_level_effects(fixed[0], self._scale, u, self._codes, self._values, eta[0])
        return eta

    def _find_modes(self, fixed: Floats) -> tuple[Floats, Floats]:
        """Newton's method in every level. It gives the loss's first two derivatives in b."""
        scale, u, cuts = self._scale, self._modes, self.parameters.cuts
        low: Floats | float = -np.inf
        high: Floats | float = np.inf
        for count in range(MOST_MODE_STEPS):
            self.eta = self._predictor(fixed, u)
            self.terms = terms = self.model.at(self.eta, cuts)
            first, second, self._hessian, step = sums = np.empty((4, len(u)))
            derivatives = terms.residual[0], terms.hessians[0, 0]
            size = compiled.level_newton_steps(
                *derivatives, scale, u, self._starts, self._values, sums
            )
            size *= max(abs(scale) * self._reach, 1.0)
            if size < (MODE_TOLERANCE if count else 1e-14):
                self._modes = u
                return first, second
            if size < 0.5:
                u = u - step
                continue
            if not np.isfinite(size):
                break
            # Far from its mode a level's steps are limited, and kept between known bounds.
            low, high = np.where(step < 0, u, low), np.where(step > 0, u, high)
            longest = 3 / max(abs(scale), 1e-9) + abs(u)
            step = step.clip(-longest, longest)
            u = np.where(abs(step) > 0.75 * (high - low), (low + high) / 2, u - step)
        self._modes = np.zeros_like(u)
        raise NoMode

    def _joint(self, terms: RowTerms, u: Floats) -> Floats:
        return self._sums(terms.losses) + 0.5 * u * u

    def _average(self, fixed: Floats, least: Floats) -> _Averages:
        scale, width = self._scale, self._hessian**-0.5
        sums, scores = np.zeros((4, len(width))), np.zeros_like(self.terms.scores)
        for side in -1, 1:
            skipped = self.points % 2 * (side > 0)  # the middle node counts once
            for node, log_weight in zip(
                *(part[skipped:] for part in _rule(self.points)), strict=True
            ):
                distance = side * node * width
                u = self._modes + distance
                terms = self.model.at(self._predictor(fixed, u), self.parameters.cuts)
                share = np.exp(log_weight + least - self._joint(terms, u))
                shared = terms.scores * share.take(self._codes)
                first = self._sums(weighted(self.model.in_eta(shared)[0], self._column))
                slope = share * u + scale * first
                scores += shared
                sums += share, first * u, slope, slope * distance
                if share.max() < _NEGLIGIBLE:  # f is convex, so the rest are smaller still
                    break
        scores /= sums[0].take(self._codes)
        return _Averages(float(np.log(sums[0]).sum()), scores, *(sums[1:] / sums[0]))

    def evaluate(self, parameters: Parameters) -> tuple[float, Floats]:
        self.parameters, self._scale = parameters, float(parameters.roots[0][0, 0])
        fixed = self.rows.predictor(parameters.coef)
        first, second = self._find_modes(fixed)
        scale, u, hessian, terms = self._scale, self._modes, self._hessian, self.terms
        remaining = u + scale * first
        if self.points == 1:
            mean = _Averages(0.0, terms.scores, first * u, remaining, 0.0)
        else:
            mean = self._average(fixed, self._joint(terms, u))
        # The value depends on the Hessian through the nodes' spacing, and on the mode.
        weight = (1 - mean.moment) / hessian
        spread = weighted((scale * scale * weight).take(self._codes), self._squares)
        scores = terms.curvature_slope(spread[None, None])
        third = self._sums(weighted(self.model.in_eta(scores)[0], self._column))
        adjoint = (scale * third + mean.slope) / hessian
        scores += mean.scores
        scores -= terms.residual_slope(self._spread(scale * adjoint)[None])
        scale_slope = (
            mean.scale_slope + scale * second * (weight - adjoint * u) + third * u - adjoint * first
        )
        value = terms.losses.sum() + 0.5 * (u.dot(u) + np.log(hessian).sum()) - mean.log_mass
        gradient = np.concatenate([self.fixed_gradient(scores), scale_slope.sum(keepdims=True)])
        return float(value - adjoint.dot(remaining)), gradient

    def gradient_in_u(self, residuals: Floats) -> Floats:
        return self._scale * self._sums(weighted(residuals[..., 0, :], self._column))

    def solve(self, gradients: Floats) -> Floats:
        return np.asarray(gradients / self._hessian)

    def posteriors(self, slopes: Floats) -> list[Posterior]:
        scale = self._scale
        variances = (scale * scale / self._hessian)[None, None]
        return [Posterior(scale * self._modes[None], variances, scale * slopes[:, None])]
