"""Firth's method: the loss less half the log determinant of the information."""

from dataclasses import replace
from itertools import cycle, islice
from math import inf
from operator import add

import numpy as np

from logitkit.arrays import Floats, Precision
from logitkit.errors import ConvergenceError
from logitkit.families.base import weighted
from logitkit.matrices import block_size
from logitkit.matrices.cholesky import Cholesky
from logitkit.optimize.costs import ProblemSize
from logitkit.optimize.newton.warm_up import rough_optimum
from logitkit.optimize.objective import Objective, Point, Rows, add_pairs, assemble
from logitkit.optimize.problem import Problem, Workspace
from logitkit.optimize.quasi_newton import QuasiNewton

_CLOSE = 0.5  # a decrement at the ordinary optimum below which the penalty only nudges it
_ROUGH = 1e-6
_STRETCHES = (3.0, 0.0, 1.5, 0.25, 0.5)
_MOST_HOPS = 80
# In evaluations. A start where the information all but vanishes can take any number.
_LONGEST_HOP = 400
_ILL_CONDITIONED = 1e-5
_SINGULAR = 1e-13  # a long step can end where the loss is lower, but the gradient is only rounding
_HOPPING, _SLOW = 5e8, 5e9  # nanoseconds, by the cost model
PROFILE_EVALUATIONS = 20
"""For one coefficient's interval and test."""


def _evaluation_cost(extent: ProblemSize) -> float:
    return 3 * extent.hessian_cost(1, single=False) + 3 * extent.pass_cost()


def firth_is_slow(problem: Problem) -> bool:
    """Whether a fit with its profile intervals would take more than a few seconds."""
    source, likelihood = problem.source, problem.likelihood
    columns = source.n_columns + problem.intercept
    size = columns * likelihood.outputs
    entries = round(source.entries) + 1 if source.entries < source.n_columns else None
    extent = ProblemSize(source.n_rows, columns, likelihood.outputs, size, entries)
    return size * PROFILE_EVALUATIONS * _evaluation_cost(extent) > _SLOW


def whitened(space: Workspace) -> Workspace:
    """With orthogonal columns, if a determinant of the given ones would lose digits."""
    width = space.objective.shape[1]
    factor = Cholesky(space.objective.information(space.null_start())[:width, :width])
    if not factor.ok or factor.conditioning() > _ILL_CONDITIONED:
        return space
    mixing = factor.inverse_root() * space.objective.n_rows**0.5
    return replace(space, mixing=mixing if space.mixing is None else mixing @ space.mixing)


class Firth:
    """Firth's penalised likelihood, as an objective."""

    def __init__(self, plain: Objective) -> None:
        self._plain, self.several_minima = plain, False
        self._evaluations = 0
        self._forms: tuple[Floats, Floats] | None = None
        width = min(plain.shape[1], 20 * round(plain.rows.matrix.entries) + 20)
        self._block_rows = max(block_size((plain.shape[0] ** 2 + 1) * width), 2 * plain.shape[1])

    def information(self, theta: Floats) -> Floats:
        return self._plain.information(theta)

    def cost(self) -> float:
        """About the nanoseconds that one evaluation takes."""
        return _evaluation_cost(self._plain.extent) + 5 * self._plain.latency

    def evaluate(self, theta: Floats) -> Point:
        plain, factor = self._plain, Cholesky(self.information(theta))
        self._evaluations += 1
        if factor.conditioning() < _SINGULAR:
            return Point(theta, inf, np.zeros(len(theta)), inf, {})
        forms, coef = factor.inverse().reshape(plain.shape + plain.shape), plain.split(theta)[0]
        likelihood = plain.likelihood

        def sums(block: Rows) -> tuple[float, Floats]:
            eta, target = block.predictor(coef), likelihood.encode(block.labels)
            terms = likelihood.terms(eta, theta[:0], target, block.weights)
            slope = likelihood.information_slope(eta, block.matrix.quadratics(forms))[1]
            residual = terms.residual - 0.5 * weighted(slope, block.weights)
            return terms.loss, block.matrix.transpose_dot(residual).ravel()

        loss, gradient = plain.map_reduce(sums, add_pairs, self._block_rows)
        self._forms = theta, forms
        return Point(theta, loss - 0.5 * factor.log_determinant(), gradient, loss, {})

    def hessian(self, point: Point, precision: Precision) -> Floats:
        """As if each row had the extra weight that the penalty lends it in a saturated model."""
        if point.value == inf:
            raise ConvergenceError(
                "Firth's method met a point with no information. Look for extreme values in the "
                "columns and the offset."
            )
        if self._forms is None or self._forms[0] is not point.theta:
            self.evaluate(point.theta)
        assert self._forms is not None
        forms, coef, likelihood = (
            self._forms[1],
            self._plain.split(point.theta)[0],
            self._plain.likelihood,
        )

        def heavier(block: Rows) -> Floats:
            eta, target = block.predictor(coef), likelihood.encode(block.labels)
            leverage = likelihood.information_slope(eta, block.matrix.quadratics(forms))[0]
            extra = np.maximum(leverage, 0) * (likelihood.n_classes / likelihood.outputs / 2)
            curvature = likelihood.information(
                eta, coef[0, :0], target, weighted(1 + extra, block.weights)
            )
            return assemble(block.matrix, curvature, np.float64)

        return self._plain.map_reduce(heavier, add, self._block_rows)

    def minimise(self, null: Floats, unpenalised: Floats | None, thorough: bool) -> QuasiNewton:
        """`unpenalised` is the ordinary optimum if it is finite, which is often close by.

        Only a `thorough` search looks for other minima.
        """
        search = None
        if unpenalised is not None and (point := self.evaluate(unpenalised)).value < inf:
            search = QuasiNewton(self, point)
        if search is None or not search.decrement < _CLOSE:
            if (point := self.evaluate(null)).value == inf:  # an offset has made every row certain
                null = rough_optimum(self._plain.stand_in(), null)
                point = self.evaluate(null)
            search = QuasiNewton(self, point)
            if thorough:
                search = self._hop(search, null)
        search.settle(1e-18)
        return search

    def _hop(self, best: QuasiNewton, null: Floats) -> QuasiNewton:
        """Sparse data can have several minima, so try seeded starts around the best so far."""
        generator, tries = np.random.default_rng(0), int(_HOPPING / (30 * self.cost()))
        if tries < 2 * len(_STRETCHES):  # so many rows leave the penalty little say
            return best
        best.settle(_ROUGH)
        for done, stretch in enumerate(islice(cycle(_STRETCHES), min(tries, _MOST_HOPS))):
            if done == 2 * len(_STRETCHES) and not self.several_minima:
                break
            theta = best.point.theta
            root = Cholesky(self.information(theta)).usable().inverse_root()
            jitter = generator.normal(0, 3, len(theta)) @ root
            point = self.evaluate(null + stretch * (theta - null) + jitter)
            if point.value < inf:
                other, last = QuasiNewton(self, point), self._evaluations + _LONGEST_HOP
                while other.decrement > _ROUGH and self._evaluations < last and other.advance():
                    pass
                if other.decrement <= _ROUGH:
                    gain = best.point.value - other.point.value
                    self.several_minima |= abs(gain) > 1e-3
                    best = other if gain > 1e-3 else best
        return best
