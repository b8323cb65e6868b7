"""Newton steps by conjugate gradients, for fits whose Hessian would cost too much."""

from math import inf
from operator import add

import numpy as np

from logitkit.arrays import Floats
from logitkit.families import RowCurvature
from logitkit.matrices import over_blocks
from logitkit.optimize.centring import Centring
from logitkit.optimize.linear import conjugate_gradients
from logitkit.optimize.newton.curvature import Verdict
from logitkit.optimize.newton.products import HessianProducts
from logitkit.optimize.objective import Objective, Point

_MOST_PRODUCTS_PER_STEP = 5000
_FAR = 0.02


class TooSlowError(Exception):
    """Conjugate gradients have used up, or are set to, what forming Hessians would have cost."""

    def __init__(self, point: Point) -> None:
        self.point = point


def decorrelates(objective: Objective) -> bool:
    """Whether the columns' correlations cost no more than a few passes, and so are undone."""
    outputs, columns = objective.shape
    return columns <= 100 * outputs and not objective.rows.matrix.sparse


class _Preconditioner:
    """Treats the Hessian as (curvature between classes) x (curvature between columns)."""

    def __init__(self, objective: Objective, ridge: Floats, intercept: bool) -> None:
        self._objective, self._ridge, self._intercept = objective, ridge, intercept
        self._centring: Centring | None = None
        self._correlated = decorrelates(objective)
        self._weight = 0.0

    def _measure_columns(self, parts: dict[int, RowCurvature]) -> None:
        objective = self._objective

        def sums(rows: slice) -> Floats:
            matrix, weights = objective.block(rows).matrix, parts[rows.start].diagonal.sum(0)
            if self._correlated:
                return matrix.sandwich(weights, np.float64)
            return np.vstack([matrix.transpose_dot(weights[None]), matrix.squares(weights[None])])

        gram = over_blocks(sums, objective.n_rows, objective.block_rows, add)
        if not self._correlated:
            self._centring = Centring.of(gram[:1], gram[1:]) if self._intercept else None
            gram = gram[1] if self._centring is None else self._centring.squares[0]
        self._squares = gram.diagonal() if self._correlated else gram
        self._columns, self._from_data, self._from_ridge = None, gram, self._ridge
        if self._correlated:
            whole = gram + np.diag(self._ridge + 1e-10 * self._squares)
            from scipy.linalg import eigh

            shares, self._columns = eigh(np.diag(self._ridge), whole, check_finite=False)
            self._from_ridge = shares.clip(0, 1)
            self._from_data = 1 - self._from_ridge

    def update(self, parts: dict[int, RowCurvature]) -> None:
        """Follow the rows' curvature, given by each block's first row."""
        objective = self._objective
        likelihood, outputs = objective.likelihood, objective.shape[0]

        def between_classes(rows: slice) -> Floats:
            diagonal, coupling, _, _ = parts[rows.start]
            share = np.zeros((outputs, outputs)) if coupling is None else -coupling.dot(coupling.T)
            np.fill_diagonal(share, diagonal.sum(1))
            return share

        classes = over_blocks(between_classes, objective.n_rows, objective.block_rows, add)
        box = (parts[start].corner for start in sorted(parts))
        self._cuts = sum(
            (block.diagonal() for block in box if block is not None), np.zeros(likelihood.n_cuts)
        )
        # The columns are measured again only while the fit is still moving.
        moved = abs(classes.trace() - self._weight) > 0.1 * self._weight
        if not self._weight or (
            not self._correlated and (moved or not objective.rows.matrix.sparse)
        ):
            self._weight = classes.trace()
            self._measure_columns(parts)
        classes /= self._weight
        from scipy.linalg import eigh

        sizes, self._classes = eigh(classes, likelihood.ridge_coupling, check_finite=False)
        self._scale = np.maximum(sizes, 1e-300)[:, None] * self._from_data + self._from_ridge
        self._scale[self._scale == 0] = np.inf  # an empty column without a penalty stays at 0
        # The ridge is a sure lower bound on the curvature. A share of the diagonal stands in
        # where it is negligible, or absent as for the intercept.
        usual = np.minimum(self._squares, 1e4 * self._weight)  # one far value inflates a diagonal
        diagonal, sure = sizes.clip(0)[:, None] * usual, self._ridge
        floor = np.where(sure > 0, sure, np.minimum(1e-2 * diagonal, sure.sum())) + 1e-6 * diagonal
        self._slack = 1 / (floor + 1e-300)

    def solve(self, vector: Floats) -> tuple[Floats, float]:
        """About inverse(Hessian) @ vector, and a bound on that step's decrement."""
        coef, cuts = self._objective.split(vector)
        coef = coef if self._centring is None else self._centring.gradient(coef)
        several = len(coef) > 1
        coef = self._classes.T @ coef if several else coef
        bound = np.vdot(coef, coef * self._slack) + 1e3 * cuts.dot(cuts / self._cuts)
        if self._columns is None:
            coef = coef / self._scale
        else:
            coef = (coef @ self._columns / self._scale) @ self._columns.T
        coef = self._classes @ coef if several else coef
        coef = coef if self._centring is None else self._centring.restore(coef)
        return self._objective.join(coef, cuts / self._cuts), float(bound)


class ConjugateGradients:
    """Solves each Newton system through products with the exact Hessian, never forming it."""

    exact = every_step = True
    slack = 1.0

    def __init__(
        self, objective: Objective, accuracy: float, products: int, intercept: bool
    ) -> None:
        self._objective, self._accuracy, self._products = objective, accuracy, products
        self._budget = products
        ridge = np.zeros(objective.shape[1]) if objective.ridge is None else objective.ridge
        self._preconditioner = _Preconditioner(objective, ridge, intercept)

    def refresh(self, point: Point, better: bool = False) -> None:
        self._point, self._hessian = point, HessianProducts(self._objective, point)
        self._preconditioner.update(self._hessian.parts)

    def _product(self, vector: Floats) -> Floats:
        self._products -= 1
        if self._products < 0:
            raise TooSlowError(self._point)
        return self._hessian(vector)

    def solve(self, gradient: Floats) -> Floats:
        value, unexplored = self._point.value, 0.0
        allowed, sizes = self._accuracy * value, list[float]()

        def precondition(residual: Floats) -> Floats:
            nonlocal unexplored
            smoothed, unexplored = self._preconditioner.solve(residual)
            if not sizes:
                sizes.append(float(residual @ smoothed))
            return smoothed

        for count, state in enumerate(conjugate_gradients(self._product, precondition, gradient)):
            step, decrement = state.step, 2 * state.gain
            if unexplored < allowed or not decrement or count >= _MOST_PRODUCTS_PER_STEP:
                break
            # Far from the optimum a rough step will do; the last one has to prove it is the last.
            forcing = min(0.1, max((decrement / value) ** 0.5, 0.1 * allowed / decrement))
            if decrement > allowed and state.size < forcing * sizes[0]:
                break
        # Steps need more products as they near the optimum, so far from it most are yet to come.
        if decrement > _FAR * value and self._products < 0.8 * self._budget:
            raise TooSlowError(self._point)
        self._step, self._gap = step, 0.5 * (decrement + unexplored)
        return step

    def worth_refreshing(self, contraction: float, remaining: float) -> bool:
        return True

    def verdict(self, point: Point) -> Verdict:
        drift = self._objective.drift(point, self._step)
        return Verdict(self._gap if point is self._point else inf, drift < 0.5)
