"""Newton steps by conjugate gradients, for fits whose Hessian would cost too much."""

from collections.abc import Callable
from math import inf

import numpy as np

from logitkit.arrays import Floats
from logitkit.matrices import Matrix
from logitkit.matrices.quantised import MOST_ROWS, QuantisedColumns
from logitkit.optimize.linear import conjugate_gradients
from logitkit.optimize.newton.curvature import Verdict
from logitkit.optimize.newton.preconditioner import Preconditioner, decorrelates
from logitkit.optimize.newton.products import HessianProducts
from logitkit.optimize.objective import Objective, Point

_MOST_PRODUCTS_PER_STEP = 5000
_FAR = 0.02
LARGE = 2 * 10**6  # values
_MOST_ROUGH_STEPS = 12  # more mean that 8 bits are too few
_FEW_OUTPUTS = 3  # each reads the copy anew
_ROUGH_COST = 0.3  # in exact products
_MOST_COPIED = 2**25  # values
_ROUNDING = 1e-30  # a residual below this share of the value is noise


def has_rough_products(objective: Objective) -> bool:
    """For a ridge on few outputs, if the dense columns are many and too large for the cache."""
    plain = objective.size == objective.n_coef <= _FEW_OUTPUTS * objective.shape[1]
    large = objective.n_rows * objective.shape[1] > LARGE and objective.n_rows <= MOST_ROWS
    dense = objective.is_dense_at_hand and not decorrelates(objective)
    return plain and large and dense and objective.ridge is not None


def _rough_copy(objective: Objective) -> QuantisedColumns | None:
    if not has_rough_products(objective):
        return None
    copy = QuantisedColumns(objective.rows.matrix)
    return copy if copy.is_finite else None


class TooSlowError(Exception):
    """Conjugate gradients have used up, or are set to, what forming Hessians would have cost."""

    def __init__(self, point: Point) -> None:
        self.point = point


class ConjugateGradients:
    """Solves each Newton system through products with the exact Hessian, never forming it."""

    exact = every_step = True
    slack = 1.0

    def __init__(
        self, objective: Objective, accuracy: float, products: int, intercept: bool
    ) -> None:
        self._objective, self._accuracy, self._products = objective, accuracy, float(products)
        self._budget, self._thorough = products, False
        self._preconditioner = Preconditioner(objective, intercept)
        self._copies: dict[int, Matrix] = {}
        self._rough, self._rough_steps = _rough_copy(objective), _MOST_ROUGH_STEPS

    def refresh(self, point: Point, better: bool = False) -> None:
        self._point, self._hessian = point, HessianProducts(self._objective, point)
        self._preconditioner.update(self._hessian.parts)
        rows, columns = self._objective.extent[:2]
        if self._preconditioner.well_conditioned and rows * columns <= _MOST_COPIED:
            self._hessian.use_single_precision(self._copies)

    def _spend(self, products: float) -> None:
        self._products -= products
        if self._products < 0:
            raise TooSlowError(self._point)

    def _product(self, vector: Floats) -> Floats:
        self._spend(1)
        return self._hessian(vector)

    def _rough_product(self, vector: Floats) -> Floats:
        assert self._rough is not None
        self._spend(_ROUGH_COST)
        eta = np.array([*map(self._rough.rough_dot, self._objective.split(vector)[0])])
        product = np.concatenate([*map(self._rough.rough_transpose_dot, self._hessian.curve(eta))])
        return np.asarray(product + self._objective.ridge_gradient(vector))

    def solve(self, gradient: Floats) -> Floats:
        if self._thorough:
            self.step = self._exact_step(gradient)
            return self.step
        allowed = self._accuracy * self._point.value
        if self._rough is not None and self._rough_steps:
            self._rough_steps -= 1
            step, decrement, _ = self._inexact_step(gradient, self._rough_product)
            if decrement > 2 * allowed:
                self.step, self._gap = step, inf
                return step
            # The last step has to prove that it is the last, by the true Hessian.
            left = gradient - self._product(step)
            self._gap = 0.5 * (step.dot(gradient + left) + self._preconditioner.solve(left)[1])
            if self._gap <= allowed:
                self.step = step
                return step
        self._rough = None
        self.step, decrement, unexplored = self._inexact_step(gradient, self._product)
        self._gap = 0.5 * (decrement + unexplored)
        return self.step

    def _inexact_step(
        self, gradient: Floats, product: Callable[[Floats], Floats]
    ) -> tuple[Floats, float, float]:
        """The step, its decrement, and a bound on the decrement that it leaves unexplored."""
        value, unexplored = self._point.value, 0.0
        allowed, sizes = self._accuracy * value, list[float]()

        def precondition(residual: Floats) -> Floats:
            nonlocal unexplored
            smoothed, unexplored = self._preconditioner.solve(residual)
            if not sizes:
                sizes.append(float(residual @ smoothed))
            return smoothed

        for count, state in enumerate(conjugate_gradients(product, precondition, gradient)):
            step, decrement = state.step, 2 * state.gain
            if unexplored < allowed or not decrement or count >= _MOST_PRODUCTS_PER_STEP:
                break
            # Far from the optimum a rough step will do; the last one has to prove it is the last.
            share = decrement / value
            forcing = min(0.3 if share > 1 else 0.1, max(share**0.5, 0.1 * allowed / decrement))
            if decrement > allowed and state.size < forcing * sizes[0]:
                break
        # Steps need more products as they near the optimum, so far from it most are yet to come.
        if decrement > _FAR * value and self._products < 0.8 * self._budget:
            raise TooSlowError(self._point)
        return step, decrement, unexplored

    def _exact_step(self, gradient: Floats) -> Floats:
        """Newton's step to working precision, which alone can show that the optimum is finite.

        Rows that are running off have so little loss left that a rough step ignores them.
        """
        states = conjugate_gradients(
            self._product, lambda residual: self._preconditioner.solve(residual)[0], gradient
        )
        for count, state in enumerate(states):
            if state.size <= max(_ROUNDING * self._point.value, 1e-20 * state.gain):
                self._gap = state.gain
                break
            if count >= _MOST_PRODUCTS_PER_STEP:
                self._gap = inf
                break
        return state.step

    @property
    def bold(self) -> bool:
        return not self._thorough  # overshooting would blur the direction that shows separation

    def worth_refreshing(self, contraction: float, remaining: float) -> bool:
        return True

    def verdict(self, point: Point) -> Verdict:
        if self._objective.ridge is None and not self._thorough:
            self._thorough, self.step = True, self._exact_step(-point.gradient)
        drift = self._objective.drift(point, self.step)
        return Verdict(self._gap if point is self._point else inf, drift < 0.5)
