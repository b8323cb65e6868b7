"""Firth's method: the loss less half the log determinant of the information."""

from contextlib import suppress
from itertools import cycle, islice
from math import inf

import numpy as np

from logitkit.arrays import Floats, Precision
from logitkit.errors import ConvergenceError
from logitkit.likelihoods.base import weighted
from logitkit.matrices import block_size
from logitkit.solvers.linalg import Cholesky
from logitkit.solvers.objective import Objective, Point, Rows
from logitkit.solvers.restricted import Search

_Sums = tuple[float, Floats, list[Floats]]

_CLOSE = 0.5  # a decrement at the ordinary optimum below which the penalty only nudges it
_ROUGH = 1e-6
_STRETCHES = (3.0, 0.0, 1.5, 0.25, 0.5)
_MOST_HOPS = 80
_HOPPING = 5e8  # nanoseconds, by the cost model


class Firth:
    """A binary or multinomial objective with that penalty."""

    def __init__(self, plain: Objective) -> None:
        self._plain, self.several_minima = plain, False
        self._leverages: tuple[Floats, list[Floats]] | None = None

    def information(self, theta: Floats) -> Floats:
        return self._plain.information(theta)

    def cost(self) -> float:
        """About the nanoseconds that one evaluation takes."""
        extent = self._plain.extent
        return 3 * extent.hessian_cost(1, single=False) + 3 * extent.pass_cost()

    def evaluate(self, theta: Floats) -> Point:
        plain, factor = self._plain, Cholesky(self.information(theta))
        if not factor.ok:
            return Point(theta, inf, np.zeros(len(theta)), inf, {})
        forms, coef = factor.inverse().reshape(plain.shape + plain.shape), plain.split(theta)[0]
        likelihood = plain.likelihood

        def sums(block: Rows) -> _Sums:
            eta, target = block.predictor(coef), likelihood.encode(block.labels)
            terms = likelihood.terms(eta, theta[:0], target, block.weights)
            leverage, slope = likelihood.information_slope(eta, block.matrix.quadratics(forms))
            pull = terms.residual - 0.5 * weighted(slope, block.weights)
            return terms.loss, block.matrix.transpose_dot(pull).ravel(), [leverage]

        matrix = plain.rows.matrix
        width = min(matrix.n_columns, 20 * round(matrix.entries) + 20)
        size = block_size(likelihood.outputs**2 * width + width)
        loss, gradient, leverages = plain.fold(sums, _add, size)
        self._leverages = theta, leverages
        return Point(theta, loss - 0.5 * factor.log_determinant(), gradient, loss, {})

    def hessian(self, point: Point, precision: Precision) -> Floats:
        """As if each row had the extra weight that the penalty lends it in a saturated model."""
        if self._leverages is None or self._leverages[0] is not point.theta:
            self.evaluate(point.theta)
        assert self._leverages is not None
        rows, likelihood = self._plain.rows, self._plain.likelihood
        extra = np.concatenate(self._leverages[1]) * (likelihood.n_classes / likelihood.outputs / 2)
        heavier = rows._replace(weights=weighted(1 + np.maximum(extra, 0), rows.weights))
        return Objective(heavier, likelihood, None).information(point.theta)

    def minimise(self, null: Floats, unpenalised: Floats | None) -> Search:
        """`unpenalised` is the ordinary optimum if it is finite, which is often close by."""
        search = None
        if unpenalised is not None and (point := self.evaluate(unpenalised)).value < inf:
            search = Search(self, point)
        if search is None or not search.decrement < _CLOSE:
            search = self._hop(Search(self, self.evaluate(null)), null)
        search.settle(1e-18)
        return search

    def _hop(self, best: Search, null: Floats) -> Search:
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
                with suppress(ConvergenceError):
                    other = Search(self, point)
                    gain = best.point.value - other.settle(_ROUGH).value
                    self.several_minima |= abs(gain) > 1e-3
                    best = other if gain > 1e-3 else best
        return best


def _add(left: _Sums, right: _Sums) -> _Sums:
    return left[0] + right[0], left[1] + right[1], left[2] + right[2]
