"""Proximal Newton: lasso, elastic-net and bounded fits on a fixed set of columns."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, inf
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers, Mask
from logitkit.matrices import Matrix
from logitkit.optimize.centring import Centring
from logitkit.optimize.costs import plan
from logitkit.optimize.line_search import line_search
from logitkit.optimize.newton.iteration import Run
from logitkit.optimize.newton.products import HessianProducts
from logitkit.optimize.objective import Objective, Point
from logitkit.optimize.problem import Stop
from logitkit.optimize.proximal.coordinate_descent import CoordinateDescent
from logitkit.optimize.proximal.quadratic import Product, Quadratic
from logitkit.optimize.sampling import sample
from logitkit.penalties.l1_box import L1Box

_LARGEST_HESSIAN = 4000
_FEW_PRODUCTS = 8  # the least that a step by conjugate gradients is likely to take
_MANY_PRODUCTS = 60  # more than this in one step, and they need the help of sweeps
_QUICK_HESSIAN = 2e7  # nanoseconds; far less than loading the compiled sweeps takes
_TRIVIAL_HESSIAN = 1e6
_SINGLE_SAVING = 8  # float32 blocks stay in cache, and a sampled Hessian takes more steps
_MOST_SINGLE_STEPS = 12  # past these, float32 may be what holds the fit back
_SETTLED = 1e-10
_DOUBTFUL = 0.05  # a subgradient of this share of the lasso's weight may hide a large gain
_MOST_COPIED = 2**24  # values


@dataclass
class SolverHistory:
    """What earlier steps on the same data have shown, kept from one set of columns to the next."""

    products: int = 0
    """The most that any step has needed."""
    hidden: float = 10.0


class _Step(NamedTuple):
    """The minimum of the quadratic model, its gain, and the gain that may have been missed."""

    target: Floats
    gain: float
    left: float
    doubtful: bool = False
    """Whether `left` is a guess that the optimality conditions do not bear out."""


class ProximalNewton:
    """The proximal Newton method.

    Each step's inner problem is solved by the cheapest method that has not proved too slow.
    """

    def __init__(
        self, objective: Objective, box: L1Box, experience: SolverHistory, intercept: bool
    ) -> None:
        self._intercept = intercept
        self._objective, self._box, self._experience = objective, box, experience
        self._sweeps: CoordinateDescent | None = None
        extent = objective.extent
        small = not objective.rows.matrix.sparse and extent.rows * extent.columns <= _MOST_COPIED
        self._copies: dict[int, Matrix] | None = {} if small else None
        self._hessian_products = 3000.0
        if objective.size <= _LARGEST_HESSIAN:
            self._hessian_products = 0.5 * extent.descent_cost() / extent.product_cost()
            if extent.descent_cost() < _QUICK_HESSIAN or not objective.rows.matrix.sparse:
                self._hessian_products = min(self._hessian_products, _MANY_PRODUCTS)
        if objective.latency or extent.descent_cost() < _TRIVIAL_HESSIAN:
            self._hessian_products = 0.0
        self._stride = (
            plan(extent, 1e-7).stride if self._by_hessian() and not objective.latency else 1
        )
        self._sample = sample(objective, self._stride, None) if self._stride > 1 else objective

    def _by_hessian(self) -> bool:
        needed = max(self._experience.products, _FEW_PRODUCTS)
        return self._objective.size <= _LARGEST_HESSIAN and needed >= self._hessian_products

    def _value(self, point: Point) -> float:
        return point.value + float(self._box.lasso.dot(abs(point.theta)))

    def _approach(self, point: Point, accuracy: float, steps: int, values: list[float]) -> Run:
        """Come near by cheap products, so that Hessians are needed only to prove the optimum."""
        most = min(ceil(_SINGLE_SAVING * self._hessian_products), _MANY_PRODUCTS)
        for _ in range(steps):
            if self._copies is None or max(self._experience.products, _FEW_PRODUCTS) >= most:
                break
            value = self._value(point)
            allowed = max(accuracy, 1e-3 * _SETTLED) * value / self._stride
            target, gain, _, doubtful = self._product_step(point, value, allowed, most)
            if not gain > 0 or (after := self._search(point, value, target)) is None:
                break
            point = after
            values.append(self._value(point))
            # A sample's Hessian is poor at taking the steps that a guess may leave.
            if gain * (gain / value) ** (0.5 if self._stride == 1 else 0.2) <= allowed:
                return Run(point.theta, point, Stop.STALLED if doubtful else Stop.CONVERGED)
        return Run(point.theta, point, Stop.STALLED)

    def run(
        self, point: Point, accuracy: float, max_iter: int, values: list[float], prove: bool
    ) -> Run:
        """`point` is the smooth part at the start. The values recorded include the L1 term.

        Unless it must `prove` the optimum, it may stop on a guess.
        """
        previous, drifts = inf, 0
        while True:
            if self._copies is not None and self._by_hessian():
                near = self._approach(point, accuracy, (max_iter - len(values)) // 4, values)
                if near.stop is Stop.CONVERGED and not prove:
                    return near
                point, self._copies = near.point, None
            value = self._value(point)
            allowed = accuracy * value / self._stride
            target, gain, left, doubtful = (
                self._hessian_step(point, allowed)
                if self._by_hessian()
                else self._product_step(point, value, allowed, ceil(self._hessian_products))
            )
            if doubtful and gain + left <= allowed and self._objective.size <= _LARGEST_HESSIAN:
                # Products miss the gain along nearly equal columns, and only a Hessian finds it.
                self._hessian_products, self._copies = 0.0, None
                continue
            step = target - point.theta
            slow = gain > 0.25 * previous
            settled = slow and gain + left <= _SETTLED * value and self._stride == 1
            at_floor = settled and gain <= 1e-3 * _SETTLED * value  # of rounding
            if (gain + left <= allowed or at_floor) and self._drift(point, step) < 0.5:
                # Only the exact Hessian's step is sure to be a gain.
                return Run(target if self._stride == 1 else point.theta, point, Stop.CONVERGED)
            # Steps stay long while a far row fades out, and for ever along a flat valley.
            if (drifts := drifts + settled) > 40:
                return Run(point.theta, point, Stop.CONVERGED)
            if len(values) >= max_iter:
                return Run(point.theta, point, Stop.OUT_OF_STEPS)
            after = self._search(point, value, target)
            whole = after is not None and after.theta is target
            if self._stride > 1 and (slow or not whole):
                self._stride, self._sample = 1, self._objective
            elif self._copies is not None and (after is None or len(values) > _MOST_SINGLE_STEPS):
                self._copies = None
            elif after is None:
                return Run(
                    point.theta, point, Stop.CONVERGED if gain <= _SETTLED * value else Stop.STALLED
                )
            if after is not None:
                point, previous = after, gain
                values.append(self._value(point))

    def _hessian_step(self, point: Point, allowed: float) -> _Step:
        theta, at_hand = point.theta, point if self._stride == 1 else point.elsewhere()
        hessian = self._stride * self._sample.hessian(at_hand, np.float64)
        model = Quadratic(theta, point.gradient, self._box, hessian.diagonal(), allowed)
        model.siblings = self._siblings(np.arange(len(theta)))
        model.solve_with_hessian(hessian)
        return _Step(model.x, model.gain, model.left)

    def _product_step(self, point: Point, value: float, allowed: float, most: int) -> _Step:
        theta, box = point.theta, self._box
        products, sums, diagonal = self._products(point)
        product: Product = products
        places, experience = np.arange(len(theta)), self._experience
        # Where few coordinates can move, the inner loop's vectors leave the others out.
        moving = (theta != 0) | (abs(point.gradient) >= 0.8 * box.lasso)
        if np.count_nonzero(moving) < 0.3 * len(theta):
            places, whole = np.flatnonzero(moving), np.zeros(len(theta))
            box = box.take(places)

            def product(vector: Floats) -> Floats:
                whole[places] = vector
                return products(whole)[places]

        model = Quadratic(theta[places], point.gradient[places], box, diagonal[places], allowed)
        if self._intercept:
            model.precondition = self._centred(sums, diagonal, places)
        model.siblings = self._siblings(places)
        model.hidden, spent = experience.hidden, 0
        if experience.products < _MANY_PRODUCTS:
            spent = model.solve_with_products(product, value, min(most, _MANY_PRODUCTS))
        if max(spent, experience.products) >= _MANY_PRODUCTS and spent < most:
            self._sweeps = self._sweeps or CoordinateDescent(self._objective)
            self._sweeps.prepare(products, places)
            spent += model.solve_with_products(product, value, most - spent, self._sweeps)
        experience.products, experience.hidden = max(experience.products, spent), model.hidden
        target = theta.copy()
        target[places] = model.x
        return _Step(target, model.gain, model.left, model.violation() > _DOUBTFUL)

    def _products(self, point: Point) -> tuple[HessianProducts, Floats, Floats]:
        """With their moments. In float32 while the problem is benign, and far inside its range."""
        if self._experience.products >= _MANY_PRODUCTS:
            self._copies = None
        products = HessianProducts(self._objective, point, self._copies)
        sums, diagonal = products.moments()
        idle = (diagonal == 0) & (point.gradient == 0)
        if self._copies is None or (idle | (diagonal > 1e-15) & (diagonal < 1e15)).all():
            return products, sums, diagonal
        self._copies = None
        return self._products(point)

    def _centred(
        self, sums: Floats, diagonal: Floats, places: Integers
    ) -> Callable[[Floats, Mask], Floats]:
        """A preconditioner for these places, under which a slope's move carries its intercept."""
        objective = self._objective
        squares, cuts = objective.split(diagonal)
        centring = Centring.of(sums, squares)
        means = objective.join(centring.means, 0 * cuts)[places]
        inverse = 1 / np.maximum(objective.join(centring.squares, cuts)[places], 1e-150)
        starts = np.searchsorted(places, np.arange(len(sums)) * objective.shape[1])
        counts = np.diff(starts, append=len(places))

        def precondition(residual: Floats, free: Mask) -> Floats:
            totals, moving = residual[starts], free.copy()
            if pinned := not free[0]:  # the first class's intercept moves by moving all the others
                totals[0], moving[0] = -totals[1:].sum(), True
            step: Floats = residual - means * np.repeat(totals, counts)
            step[0] = totals[0]
            step *= inverse * moving
            step[starts] -= np.add.reduceat(means * step, starts)
            step[starts] -= pinned * step[0]
            return step

        return precondition

    def _siblings(self, places: Integers) -> tuple[Integers, Floats] | None:
        """The softmax columns under a lasso that have every class among these places."""
        objective, (lasso, lower, upper) = self._objective, self._box
        if objective.shape[0] == 1:
            return None
        positions = np.full(objective.size, -1)
        positions[places] = np.arange(len(places))
        positions[(lasso == 0) | np.isfinite(lower) | np.isfinite(upper)] = -1
        grid = positions.reshape(objective.shape)
        whole = (grid >= 0).all(0)
        ridge = np.zeros(grid.shape[1]) if objective.ridge is None else objective.ridge
        return grid[:, whole], ridge[whole]

    def _drift(self, point: Point, step: Floats) -> float:
        at_hand = point if self._stride == 1 else point.elsewhere()
        return self._stride * self._sample.drift(at_hand, step)

    def _search(self, point: Point, value: float, target: Floats) -> Point | None:
        """Search the segment to `target`, which is reached exactly so that its zeros are."""
        lasso, start, step = self._box.lasso, point.theta, target - point.theta
        smooth: dict[int, Point] = {}

        def evaluate(theta: Floats) -> Point:
            reached = self._objective.evaluate(theta if smooth else target)
            # At a zero, the slope that counts is the one on the way in.
            sides = np.sign(np.where(reached.theta == 0, start, reached.theta))
            whole = reached._replace(
                value=self._value(reached), gradient=reached.gradient + lasso * sides
            )
            smooth[id(reached.theta)] = reached
            return whole

        promise = -float(point.gradient.dot(step) + lasso.dot(abs(target) - abs(start)))
        found = line_search(
            evaluate, point._replace(value=value), step, promise, False, longest=1.0
        )
        return None if found is None else smooth[id(found.theta)]
