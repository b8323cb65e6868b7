"""Choosing the Hessian for each proximal Newton step: the cheapest that has not proved too slow.

A Gram matrix may be in float32, from a sample, and reused. That can slow a fit but not end it.
"""

from dataclasses import dataclass
from math import inf, log
from typing import Any

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.optimize.costs import plan
from logitkit.optimize.objective import Objective, Point
from logitkit.optimize.proximal.hessians import GramHessian, Hessian
from logitkit.optimize.proximal.row_hessians import ColumnHessian, DenseHessian, RowHessian
from logitkit.optimize.sampling import sample
from logitkit.penalties.l1_box import L1Box

_LARGEST_GRAM = 4000  # coordinates; 128 MB
_USUAL_PRODUCTS = 30  # what a Gram matrix saves over the steps that it serves, at the least
_MANY_PRODUCTS = 60  # more than this in one step, and conjugate gradients need the help of sweeps
_MOST_PRODUCTS = 3000
_MOST_COPIED = 2**25  # values
_RUN_PER_PROOF = 7  # measured on paths: one Gram matrix spares all the run's sweeps and calls
_SINGLE_SAVING = 4  # how much quicker products are on a float32 copy


@dataclass
class SolverHistory:
    """What earlier steps on the same data have shown, kept from one set of columns to the next."""

    products: float = 0.0
    """The most that any step has needed."""
    single: bool = True
    """Whether float32 has been precise enough for Gram matrices."""
    trust: float = 2.0
    """How far a step may move a row's predictor through any one sparse column."""


class Curvature:
    """The source of one objective's Hessians. Only if `sampled` may they leave out rows."""

    def __init__(
        self, objective: Objective, history: SolverHistory, intercept: bool, sampled: bool
    ) -> None:
        self._objective, self._history, self._intercept = objective, history, intercept
        extent, chosen = objective.extent, plan(objective.extent, 1e-7)
        self._every_step = chosen.newton or bool(objective.latency)
        self._stride = chosen.stride if sampled and not self._every_step else 1
        self._dense = (
            objective.size == extent.columns
            and extent.entries is None
            and extent.rows * extent.columns <= _MOST_COPIED
        )
        self._gram_products = 0.0
        """What a Gram matrix costs, in products."""
        if not self._every_step:
            cost = extent.hessian_cost(self._stride) if objective.size <= _LARGEST_GRAM else inf
            self._gram_products = cost / extent.product_cost()
            self._gram_products *= _SINGLE_SAVING if self._dense and history.single else 1
        self._reach: Floats | None = None
        self._sample: Objective | None = None
        self._gram: GramHessian | None = None
        self._copy: tuple[type[ColumnHessian], Any] | None = None

    def at(self, point: Point, box: L1Box) -> Hessian:
        """One that serves for a step from this point."""
        objective, history = self._objective, self._history
        if max(history.products, _USUAL_PRODUCTS) >= self._gram_products:
            self._gram = self._gram or self._measure(point)
            return self._gram
        # Where few coordinates can move, the inner loop leaves the others out.
        moving = box.used(point.theta) | ~(box.norms(point.gradient / box.lasso) < 0.8)
        moving[0] = True
        places = np.flatnonzero(moving)
        hessian: Hessian
        if self._dense and history.single:
            hessian = self._with_copy(DenseHessian, point, places)
            if not 1e-20 < hessian.diagonal.max() < 1e25:
                history.single = False
                return self.at(point, box)
        elif box.curved or history.products >= _MANY_PRODUCTS:
            hessian = self._with_copy(ColumnHessian, point, places)
        else:
            hessian = RowHessian(objective, point, places, self._intercept)
        patience = _MOST_PRODUCTS if hessian.sweeps else _MANY_PRODUCTS
        hessian.most_work = min(self._gram_products, patience)
        return hessian

    def _with_copy(self, kind: type[ColumnHessian], point: Point, places: Integers) -> Hessian:
        if self._copy is None or self._copy[0] is not kind:
            self._copy = kind, kind.copy_of(self._objective)
        return kind(self._objective, point, places, self._intercept, self._copy[1])

    def _measure(self, point: Point) -> GramHessian:
        objective = self._objective
        single = self._history.single and not self._every_step and not objective.rows.matrix.sparse
        if self._stride > 1:
            objective = self._sample = self._sample or sample(objective, self._stride, None)
        gram = GramHessian(objective, point, self._stride, single, self._intercept)
        if single and not 1e-25 < gram.diagonal.max() < 1e25:
            self._history.single = False
            return self._measure(point)
        if self._stride > 1 and point.gradient[gram.diagonal < 1e-100].any():
            self._stride = 1  # the sample lacks some column's rows
            return self._measure(point)
        return gram

    def trust_radius(self) -> Floats | None:
        """How far each coordinate may go in a step from far away. It grows with every call.

        With many classes each is rare, so Newton's step on a rare column overshoots until its rows
        have no curvature left. A line search cannot shorten those coordinates alone.
        """
        objective, history = self._objective, self._history
        if objective.shape[0] == 1 or not objective.rows.matrix.sparse:
            return None
        if self._reach is None:
            self._reach = np.tile(objective.rows.matrix.reach(), objective.shape[0])
        history.trust *= 1.5
        return history.trust / self._reach

    def count_work(self, hessian: Hessian) -> None:
        """Remember how many products a step has taken."""
        self._history.products = max(self._history.products, hessian.work)

    def count_run(self, hessian: Hessian) -> None:
        """Remember the work of a run's proof, so that a path's next fit can choose by it."""
        if isinstance(hessian, DenseHessian):
            self._history.products = max(self._history.products, _RUN_PER_PROOF * hessian.work)

    def after_step(self, before: Point, after: Point, remaining: float) -> None:
        """Drop the Gram matrix if a new one pays. The gap has to shrink `remaining` times."""
        gram, self._gram = self._gram, None
        if gram is None or self._every_step:
            return
        # What the step leaves of the gap is about the square of the error in its gradient.
        foreseen = gram.product(after.theta - before.theta)
        error = after.gradient - before.gradient - foreseen
        contraction = error.dot(error / gram.diagonal) / foreseen.dot(foreseen / gram.diagonal)
        if not 0 < contraction < 0.2:
            return
        hoped = max(0.3 * contraction**1.5, self._objective.extent.contraction(self._stride))
        needed = log(max(remaining * contraction, 1.0))
        if needed / -log(contraction) - needed / -log(hoped) < 0.3 * self._gram_products:
            self._gram = gram

    def refine(self, hessian: Hessian, point: Point) -> bool:
        """Give up a Hessian that has failed at this point. False if there is no better one."""
        history, self._gram = self._history, None
        if not isinstance(hessian, GramHessian) and not hessian.single:
            harder = self._gram_products if hessian.sweeps else _MANY_PRODUCTS
            history.products = max(history.products, harder if harder < inf else 0)
            return harder < inf
        if hessian.point is not point:
            return True
        if self._stride > 1:
            self._stride = 1
            return True
        history.single &= not hessian.single
        return hessian.single
