"""The penalised loss in working coordinates, summed over row blocks.

`theta` is the (outputs, columns) coefficients, flattened, followed by the likelihood's cuts.
"""

from collections.abc import Callable
from itertools import combinations
from typing import Any, NamedTuple, Protocol, TypeVar, cast

import numpy as np

from logitkit.arrays import Floats, Integers, Precision
from logitkit.families import Likelihood, Loss, RowCurvature
from logitkit.matrices import Fused, Matrix, block_size, over_blocks
from logitkit.optimize.costs import ProblemSize

T = TypeVar("T")


class Rows(NamedTuple):
    """Observations. Weights are positive."""

    matrix: Matrix
    labels: Integers
    weights: Floats | None
    offset: Floats | None
    span: tuple[int, int] | None = None
    """Where a block lies among all the rows."""

    def pick(self, rows: slice | Integers) -> "Rows":
        """A block, or chosen rows."""
        if isinstance(rows, slice):
            return self.beside(self.matrix.block(rows), rows, (rows.start, rows.stop))
        return self.beside(self.matrix.take(rows), rows)

    def beside(
        self, matrix: Matrix, rows: slice | Integers, span: tuple[int, int] | None = None
    ) -> "Rows":
        """These rows' labels, weights and offsets, with a matrix that has just those rows."""
        weights = None if self.weights is None else self.weights[rows]
        offset = None if self.offset is None else self.offset[rows]
        return Rows(matrix, self.labels[rows], weights, offset, span)

    def predictor(self, coef: Floats) -> Floats:
        """The linear predictor, offset included."""
        eta = self.matrix.dot(coef)
        if self.offset is not None:
            eta += self.offset
        return eta


class Point(NamedTuple):
    """The objective at one theta."""

    theta: Floats
    value: float
    gradient: Floats
    loss: float
    """The value without the penalty."""
    terms: dict[tuple[int, int] | None, Loss]
    """By each block's span. Kept for small, wide or sparse data, to spare the Hessian a pass."""

    def elsewhere(self) -> "Point":
        """The point, for use with other rows than those it was evaluated on."""
        return self._replace(terms={})


class Differentiable(Protocol):
    """What a search under restrictions, and the standard errors, need of an objective."""

    def evaluate(self, theta: Floats) -> Point:
        """The value and the gradient."""

    def hessian(self, point: Point, precision: Precision) -> Floats:
        """The second derivatives, or a positive definite matrix close to them."""

    def information(self, theta: Floats) -> Floats:
        """The matrix that standard errors rest on."""


def add_pairs(left: tuple[float, Floats], right: tuple[float, Floats]) -> tuple[float, Floats]:
    return left[0] + right[0], left[1] + right[1]


def _add_into(left: Floats, right: Floats) -> Floats:
    left += right
    return left


class Objective:
    """The penalised loss in working coordinates.

    sum(weights * loss) + coef' ridge coef / 2. `ridge` is a diagonal, or a full matrix.
    """

    latency = 0.0
    """The nanoseconds that a pass takes before any work. Where there are some, passes are dear."""
    stride = 1
    """The only sample that such an objective offers, besides all rows, is one row in this many."""

    def __init__(self, rows: Rows, likelihood: Likelihood, ridge: Floats | None) -> None:
        self.rows, self.likelihood, self.ridge = rows, likelihood, ridge
        self.n_rows = rows.matrix.n_rows
        self.shape = likelihood.outputs, rows.matrix.n_columns
        self.n_coef = likelihood.outputs * rows.matrix.n_columns
        self.size = self.n_coef + likelihood.n_cuts
        matrix = rows.matrix
        entries = round(matrix.entries) if matrix.sparse else None
        self.extent = ProblemSize(self.n_rows, self.shape[1], self.shape[0], self.size, entries)
        self.fused = hasattr(matrix, "fused_products")
        """Whether the matrix is `Fused`."""
        self.block_rows = matrix.block_rows(2 * likelihood.n_classes)
        quick = self.fused and likelihood.has_fused_terms and not matrix.sparse
        if quick and self.block_rows < self.n_rows <= 3 * self.block_rows:
            self.block_rows = self.n_rows  # the pass ends before a second thread would be of use
        self._target = likelihood.encode(rows.labels) if self.n_rows <= self.block_rows else None

    @property
    def is_dense_at_hand(self) -> bool:
        """Whether its columns can be picked out as arrays."""
        return not (self.rows.matrix.sparse or self.latency)

    def split(self, theta: Floats) -> tuple[Floats, Floats]:
        """The coefficients and the cuts."""
        return theta[: self.n_coef].reshape(self.shape), theta[self.n_coef :]

    def join(self, coef: Floats, cuts: Floats) -> Floats:
        """The inverse of `split`."""
        return np.concatenate([coef.ravel(), cuts]) if len(cuts) else coef.ravel()

    def places_of(self, columns: Integers) -> Integers:
        """Where these columns' coefficients, and the cuts, lie in theta."""
        if self.size == self.shape[1]:
            return columns
        grid = np.arange(self.shape[0])[:, None] * self.shape[1] + columns
        return self.join(grid, np.arange(self.n_coef, self.size))

    def map_reduce(
        self, task: Callable[[Rows], T], combine: Callable[[T, T], T], size: int | None = None
    ) -> T:
        """Run a task on every block of rows."""
        size = size or self.block_rows
        if self._target is not None and self.n_rows <= size:
            return task(self.rows)
        return over_blocks(lambda rows: task(self.rows.pick(rows)), self.n_rows, size, combine)

    def stand_in(self) -> "Objective":
        """One whose rows are at hand, and stand for these."""
        return self

    def block(self, rows: slice) -> Rows:
        """One of the blocks that `map_reduce` would make."""
        return self.rows if self._target is not None else self.rows.pick(rows)

    def _encoded(self, block: Rows) -> Any:
        return self._target if block is self.rows else self.likelihood.encode(block.labels)

    def terms(self, block: Rows, theta: Floats) -> Loss:
        """The likelihood on one block."""
        eta = block.predictor(theta[: self.n_coef].reshape(self.shape))
        return self.likelihood.terms(eta, theta[self.n_coef :], self._encoded(block), block.weights)

    def terms_at(self, block: Rows, point: Point) -> Loss:
        """As `terms`, reusing what the point has kept."""
        return point.terms.get(block.span) or self.terms(block, point.theta)

    def residuals(self, point: Point) -> Floats:
        """The loss's gradient in the linear predictor, as (outputs, rows)."""
        blocks = self.map_reduce(lambda block: [self.terms_at(block, point).residual], list.__add__)
        return np.hstack(blocks)

    def evaluate(self, theta: Floats) -> Point:
        """The value and the gradient, in one pass over the rows."""
        terms: dict[tuple[int, int] | None, Loss] = {}
        if self._target is not None:
            terms[None], gradient = self._pass(slice(0, self.n_rows), theta, keep=True)
            return self._with_ridge(theta, terms[None].loss, gradient, terms)
        # Where a row is long beside its terms, these are kept to spare the Hessian a product.
        keep = self.rows.matrix.sparse or self.shape[1] > max(100, 5 * self.likelihood.n_classes)

        def sums(rows: slice) -> tuple[float, Floats]:
            block_terms, gradient = self._pass(rows, theta, keep)
            if keep:
                terms[rows.start, rows.stop] = block_terms
            return block_terms.loss, gradient

        size = self.block_rows
        if self.fused and self.likelihood.has_fused_terms and not keep:
            # Nothing is read twice, so these blocks need not fit a cache.
            size = max(size, min(3 * size, self.n_rows // 8 + 1))
        return self._with_ridge(theta, *over_blocks(sums, self.n_rows, size, add_pairs), terms)

    def _with_ridge(self, theta: Floats, loss: float, gradient: Floats, terms: Any) -> Point:
        if self.ridge is None:
            return Point(theta, loss, gradient, loss, terms)
        shrinkage = self.ridge_gradient(theta)
        return Point(
            theta, loss + 0.5 * float(shrinkage.dot(theta)), gradient + shrinkage, loss, terms
        )

    def _gradient(self, block: Rows, terms: Loss) -> Floats:
        return self.join(block.matrix.transpose_dot(terms.residual), terms.cut_gradient)

    def _pass(self, rows: slice, theta: Floats, keep: bool) -> tuple[Loss, Floats]:
        """One block's terms and gradient. Unless told to `keep` them, terms may be a bare loss."""
        if not (self.fused and self.likelihood.has_fused_terms):
            block = self.block(rows)
            terms = self.terms(block, theta)
            return terms, self._gradient(block, terms)
        matrix, labels, weights, offset, _ = self.rows
        fused = self.likelihood.fused_terms(
            self.likelihood.encode(labels[rows]) if self._target is None else self._target,
            None if weights is None else weights[rows],
            None if offset is None else offset[rows],
            keep,
        )
        return fused, cast(Fused, matrix).fused_products(rows, theta, fused.rule)

    def drift(self, point: Point, step: Floats) -> float:
        """The likelihood's `drift` under a step, over all rows."""
        coef, cuts = self.split(step)
        return self.map_reduce(
            lambda block: self.terms_at(block, point).drift(block.matrix.dot(coef), cuts), max
        )

    def drift_since(self, then: Point, now: Point, step: Floats) -> tuple[float, float]:
        """The `drift` now, and the most times that a row's curvature has fallen since then."""
        if then.theta is now.theta:
            return self.drift(now, step), 1.0
        coef, cuts = self.split(step)

        def extremes(block: Rows) -> tuple[float, float]:
            terms = self.terms_at(block, now)
            falls = self.terms_at(block, then).curvature_factors() / terms.curvature_factors()
            fall = float(np.fmax.reduce(falls, None, initial=1.0))
            return terms.drift(block.matrix.dot(coef), cuts), fall

        return self.map_reduce(extremes, lambda a, b: (max(a[0], b[0]), max(a[1], b[1])))

    def ridge_gradient(self, theta: Floats) -> Floats:
        """The penalty's gradient, which is linear in theta."""
        assert self.ridge is not None
        coef, cuts = self.split(theta)
        shrinkage = coef * self.ridge if self.ridge.ndim == 1 else coef @ self.ridge
        if (coupling := self.likelihood.ridge_coupling) is not None:
            shrinkage = coupling @ shrinkage
        return self.join(shrinkage, 0.0 * cuts)

    def hessian(self, point: Point, precision: Precision) -> Floats:
        """The matrix of second derivatives; only the products are in the given precision."""
        hessian = self._plain_hessian(point, precision)
        if self.ridge is None:
            return hessian
        coupling = self.likelihood.ridge_coupling
        if self.ridge.ndim == 2:
            coupling = np.eye(1) if coupling is None else coupling
            hessian[: self.n_coef, : self.n_coef] += np.kron(coupling, self.ridge)
        elif coupling is None:
            np.einsum("ii->i", hessian)[: self.n_coef].reshape(self.shape)[...] += self.ridge
        else:
            blocks = hessian.reshape(self.shape + self.shape)
            np.einsum("kili->kli", blocks)[...] += coupling[:, :, None] * self.ridge
        return hessian

    def _plain_hessian(self, point: Point, precision: Precision) -> Floats:
        if None in point.terms and self.size < 100:
            return assemble(self.rows.matrix, point.terms[None].curvature(), precision)
        return self.second_moments(lambda block: self.terms_at(block, point).curvature(), precision)

    def information(self, theta: Floats) -> Floats:
        """The exact, unpenalised information matrix."""
        coef, cuts = self.split(theta)

        def curvature(block: Rows) -> RowCurvature:
            eta = block.predictor(coef)
            return self.likelihood.information(eta, cuts, self._encoded(block), block.weights)

        return self.second_moments(curvature, np.float64)

    def second_moments(
        self, curvature: Callable[[Rows], RowCurvature], precision: Precision
    ) -> Floats:
        """The Hessian that these curvatures of the rows make."""
        return self.map_reduce(
            lambda block: assemble(block.matrix, curvature(block), precision),
            _add_into,
            self._hessian_rows(),
        )

    def _hessian_rows(self) -> int:
        """A block must outweigh adding up its result, yet end soon enough for Ctrl-C."""
        size, matrix = self.size, self.rows.matrix
        if matrix.sparse:
            return max(self.block_rows, int(12 * (self.shape[1] / (matrix.entries + 1)) ** 2))
        return max(
            block_size(size + 2 * self.likelihood.n_classes), min(2 * size, 10**10 // size**2)
        )


def assemble(matrix: Matrix, curvature: RowCurvature, precision: Precision) -> Floats:
    """One block's share of the Hessian."""
    diagonal, coupling, border, corner = curvature
    if coupling is not None and matrix.sparse:
        outputs = range(len(coupling))
        pairs = {
            (k, m): -matrix.sandwich(coupling[k] * coupling[m], precision)
            for k, m in combinations(outputs, 2)
        } | {(k, k): matrix.sandwich(diagonal[k], precision) for k in outputs}
        return np.block([[pairs[min(k, m), max(k, m)] for m in outputs] for k in outputs])
    if coupling is not None:
        values, columns = matrix.dense(precision), matrix.n_columns
        stacked = np.empty((len(coupling), *values.shape), precision)
        np.multiply(coupling.astype(precision)[:, None], np.ascontiguousarray(values), stacked)
        flat = stacked.reshape(-1, matrix.n_rows)
        hessian: Floats = np.negative(flat.dot(flat.T), dtype=np.float64)
        # The diagonal blocks are formed directly: p - p * p cancels when p is near 1.
        np.multiply(diagonal.astype(precision)[:, None], values, stacked)
        products = flat.dot(values.T)
        for start in range(0, len(products), columns):
            hessian[start : start + columns, start : start + columns] = products[
                start : start + columns
            ]
        return hessian
    inner = matrix.sandwich(diagonal[0], precision)
    if border is None or corner is None:
        return inner
    edge = matrix.transpose_dot(border)
    return np.concatenate([np.hstack([inner, edge.T]), np.hstack([edge, corner])])
