"""Newton steps by conjugate gradients, for ridge fits whose Hessian would cost too much."""

from math import inf

import numpy as np

from logitkit.arrays import Floats
from logitkit.likelihoods import RowCurvature
from logitkit.matrices import over_blocks
from logitkit.solvers.curvature import Verdict
from logitkit.solvers.objective import Objective, Point, Rows

_MOST_PRODUCTS_PER_STEP = 5000


class TooSlowError(Exception):
    """Conjugate gradients have used up what forming Hessians would have cost."""

    def __init__(self, point: Point) -> None:
        self.point = point


class _Preconditioner:
    """Treats the Hessian as (curvature between classes) x (curvature between columns)."""

    def __init__(self, objective: Objective, point: Point) -> None:
        assert objective.ridge is not None
        self._objective = objective
        outputs, columns = objective.shape
        # The columns' correlations are used where they cost no more than a few passes.
        full = columns <= 100 * outputs

        def sums(block: Rows) -> Floats:
            weights = objective.terms_at(block, point).curvature().diagonal.sum(0)
            if full:
                return block.matrix.sandwich(weights, np.float64)
            values = block.matrix.dense(np.float64)
            return np.einsum("ij,ij,j->i", values, values, weights)  # type: ignore[no-any-return]

        gram, ridge = objective.fold(sums, np.add), objective.ridge
        self._first = objective.fold(
            lambda block: float(objective.terms_at(block, point).curvature().diagonal.sum()), np.add
        )
        self._columns, self._data, self._ridge = None, gram, ridge
        if full:
            from scipy.linalg import eigh

            whole = gram + np.diag(ridge + 1e-10 * gram.diagonal())
            shares, self._columns = eigh(np.diag(ridge), whole, check_finite=False)
            self._ridge = shares.clip(0, 1)
            self._data = 1 - self._ridge
        self._squares = gram.diagonal() if full else gram

    def update(self, parts: list[RowCurvature]) -> None:
        """Follow the classes' curvature, which is cheap to measure."""
        own = sum(part.diagonal.sum(1) for part in parts)
        between = -sum(p.coupling @ p.coupling.T for p in parts if p.coupling is not None)
        classes = between + np.zeros((len(own), len(own)))  # type: ignore[arg-type]
        np.fill_diagonal(classes, own)
        classes /= self._first
        coupling = self._objective.likelihood.ridge_coupling
        from scipy.linalg import eigh

        sizes, self._classes = eigh(classes, coupling, check_finite=False)
        self._scale = np.maximum(sizes, 1e-300)[:, None] * self._data + self._ridge
        corners = [part.corner.diagonal() for part in parts if part.corner is not None]
        self._cuts = np.sum(corners, axis=0) if corners else np.empty(0)
        ridge = self._objective.ridge
        assert ridge is not None
        # The ridge is a sure lower bound on the curvature. The shares of the diagonal stand in
        # where it is negligible, or absent as for the intercept.
        least = np.where(ridge > 0, 1e-6, 1e-2) * classes.diagonal()[:, None] * self._squares
        self.floor = self._objective.join(
            least + ridge / len(own) ** (len(own) > 1), 1e-3 * self._cuts
        )

    def solve(self, vector: Floats) -> Floats:
        coef, cuts = self._objective.split(vector)
        coef = self._classes.T @ coef
        if self._columns is None:
            coef /= self._scale
        else:
            coef = (coef @ self._columns / self._scale) @ self._columns.T
        return self._objective.join(self._classes @ coef, cuts / self._cuts)


class ConjugateGradients:
    """Solves each Newton system through products with the exact Hessian, never forming it."""

    exact = every_step = True
    slack = 1.0

    def __init__(self, objective: Objective, accuracy: float, products: int) -> None:
        self._objective, self._accuracy, self._products = objective, accuracy, products
        self._preconditioner: _Preconditioner | None = None

    def refresh(self, point: Point, better: bool = False) -> None:
        objective, self._point = self._objective, point
        self._parts: dict[int, RowCurvature] = {}

        def measure(rows: slice) -> None:
            block = objective.rows.pick(rows)
            self._parts[rows.start] = objective.terms(block, point.theta).curvature()

        over_blocks(measure, objective.n_rows, objective.block_rows, lambda *_: None)
        self._preconditioner = self._preconditioner or _Preconditioner(objective, point)
        self._preconditioner.update([self._parts[start] for start in sorted(self._parts)])

    def _product(self, vector: Floats) -> Floats:
        self._products -= 1
        if self._products < 0:
            raise TooSlowError(self._point)
        objective = self._objective
        coef, cuts = objective.split(vector)

        def product(rows: slice) -> Floats:
            matrix = objective.rows.matrix.block(rows)
            change, cut_change = self._parts[rows.start].apply(matrix.dot(coef), cuts)
            return objective.join(matrix.transpose_dot(change), cut_change)

        total = over_blocks(product, objective.n_rows, objective.block_rows, np.add)
        return total + objective.ridge_pull(vector)  # type: ignore[no-any-return]

    def solve(self, gradient: Floats) -> Floats:
        preconditioner, value = self._preconditioner, self._point.value
        assert preconditioner is not None
        allowed = self._accuracy * value
        step, residual = np.zeros_like(gradient), gradient.copy()
        direction = preconditioner.solve(residual)
        size = first_size = float(residual @ direction)
        decrement, unexplored = 0.0, 0.0
        for _ in range(_MOST_PRODUCTS_PER_STEP if size > 0 else 0):
            product = self._product(direction)
            length = size / float(direction @ product)
            step += length * direction
            residual -= length * product
            decrement += length * size
            unexplored = float(residual @ (residual / preconditioner.floor))
            smoothed = preconditioner.solve(residual)
            size, last_size = float(residual @ smoothed), size
            # Far from the optimum a rough step will do; the last one has to prove it is the last.
            forcing = min(0.1, max((decrement / value) ** 0.5, 0.1 * allowed / decrement))
            if unexplored < allowed or (decrement > allowed and size < forcing * first_size):
                break
            direction = smoothed + size / last_size * direction
        self._step, self._gap = step, 0.5 * (decrement + unexplored)
        return step

    def worth_refreshing(self, contraction: float, remaining: float) -> bool:
        return True

    def verdict(self, point: Point) -> Verdict:
        objective = self._objective
        coef, cuts = objective.split(-self._step)
        drift = objective.fold(
            lambda block: objective.terms_at(block, point).drift(block.matrix.dot(coef), cuts), max
        )
        return Verdict(self._gap if point is self._point else inf, drift < 0.5)
