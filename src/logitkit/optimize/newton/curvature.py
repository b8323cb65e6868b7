"""Hessians for Newton's method: sampled, single-precision or exact, and reused while they work.

A rough Hessian may slow a fit but cannot end it early. Rows only add curvature, so a sample's
Hessian is a lower bound on the whole. If no row's weight has since fallen by more than some
factor, the Newton decrement under that bound, times the factor, limits the distance left.
"""

from math import inf, log
from typing import NamedTuple, Protocol

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.matrices.cholesky import SINGLE_LIMIT, Cholesky
from logitkit.optimize.costs import Plan
from logitkit.optimize.objective import Objective, Point
from logitkit.optimize.sampling import in_single_precision, sample

# Least eigenvalues, at unit diagonal, below which a Hessian's digits run out.
_DOUBLE_LIMIT = 1e-8
_SINGULAR_LIMIT = 1e-14


class IllConditionedError(Exception):
    """The exact Hessian is nearly singular, and the columns have not been checked yet."""


class Verdict(NamedTuple):
    """Whether a point may be called the optimum."""

    gap: float
    """A bound on how far the value is above the minimum, if the step is local."""
    local: bool
    """Whether the step is short enough for the quadratic model, which proves the optimum finite."""


class Curvature(Protocol):
    """Turns gradients into steps."""

    exact: bool
    """Whether steps are Newton's own for the point last given to `refresh`."""
    every_step: bool
    """Whether it is cheap enough to be measured anew after each step."""
    slack: float
    """How much more than decrement / 2 a verdict's gap will be, at the least."""

    @property
    def bold(self) -> bool:
        """Whether a fresh step may be lengthened."""

    def refresh(self, point: Point, better: bool = False) -> None:
        """Measure the curvature here; `better` asks for a more exact kind."""

    def solve(self, gradient: Floats) -> Floats:
        """About inverse(Hessian) @ gradient."""

    def worth_refreshing(self, contraction: float, remaining: float) -> bool:
        """Whether to refresh, if steps shrink the gap so, and it must shrink `remaining` times."""

    def verdict(self, point: Point) -> Verdict:
        """Judge a point whose decrement is small."""


class Hessians:
    """Factored Hessians, moving from a float32 sample to all rows in float64 as needed."""

    bold = True

    def __init__(
        self, objective: Objective, plan: Plan, counts: Integers | None, checked: bool
    ) -> None:
        self._objective, self._counts = objective, counts
        self.every_step, self._checked = plan.newton, checked
        self._single = not plan.newton and not objective.rows.matrix.sparse
        self._measured: Point | None = None
        self._draw(plan.stride)

    def _draw(self, stride: int) -> None:
        if self._objective.latency and stride < self._objective.stride:
            stride, self._single, self.every_step = 1, False, True
        self._stride, self.sample = stride, self._objective
        if stride > 1:
            self.sample = sample(self._objective, stride, self._counts)
            # A copy is quicker to read again, but must stay small beside the data.
            if self._single and (stride >= 4 or self.sample.n_rows * self.sample.shape[1] < 2**22):
                self.sample = in_single_precision(self.sample)
        self.exact = stride == 1 and not self._single
        self.slack = float(stride)

    def refresh(self, point: Point, better: bool = False) -> None:
        if better and self._stride > 1:
            self._draw(max(1, self._stride // 4))
        elif better:
            self._single, self.exact = False, True
        first, self._measured = self._measured is None, point
        while True:
            precision = np.float32 if self._single else np.float64
            self._factor = Cholesky(self.sample.hessian(self._on_sample(point), precision))
            # Small Newton fits are checked at the start and the end alone, to save time.
            if self.every_step and self._factor.ok and not first:
                self._sound = None
                return
            conditioning = self._factor.conditioning()
            if self.exact or conditioning > (SINGLE_LIMIT if self._single else _DOUBLE_LIMIT):
                break
            # Either float32 is too coarse or the sample lacks some column's rows.
            if self._single:
                self._single = False
                self._draw(self._stride)
            else:
                self._single = not self.sample.rows.matrix.sparse
                self._draw(1)
        self._sound = self._trust(conditioning)
        if conditioning <= _SINGULAR_LIMIT:
            self._factor = self._factor.damped()

    def _trust(self, conditioning: float) -> bool:
        if conditioning <= _DOUBLE_LIMIT and not self._checked:
            raise IllConditionedError
        return conditioning > _DOUBLE_LIMIT

    def _on_sample(self, point: Point) -> Point:
        return point if self._stride == 1 else point.elsewhere()

    def solve(self, gradient: Floats) -> Floats:
        step = self._factor.solve(gradient)
        return step if self._stride == 1 else step / self._stride

    def worth_refreshing(self, contraction: float, remaining: float) -> bool:
        if not 0 < contraction < 1:
            return True
        shape, needed = self._objective.extent, log(max(remaining, 1.0))
        # Far from the optimum a new Hessian goes stale as quickly as the last one did.
        hoped = max(shape.contraction(self._stride), 0.3 * contraction**1.5)
        saved = needed / -log(contraction) - needed / -log(hoped)
        return saved * shape.pass_cost() > shape.hessian_cost(self._stride, self._single)

    def verdict(self, point: Point) -> Verdict:
        if self._sound is None:
            self._sound = self._trust(self._factor.conditioning())
        if not self._sound:
            return Verdict(inf, False)
        objective, measured = self.sample, self._measured
        assert measured is not None
        step = self._factor.solve(point.gradient)
        then, now = self._on_sample(measured), self._on_sample(point)
        drift, fall = objective.drift_since(then, now, -step)
        return Verdict(0.5 * fall * float(step.dot(point.gradient)), fall * drift < 0.5)
