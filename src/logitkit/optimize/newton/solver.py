"""Unpenalised and ridge fits, from the choice of coordinates to the named cause of a failure."""

from functools import cached_property
from math import isfinite

import numpy as np

from logitkit.arrays import Floats
from logitkit.optimize.costs import MOST_HESSIAN_PARAMETERS, Plan, plan
from logitkit.optimize.equilibration import Equilibration
from logitkit.optimize.newton.conjugate_gradients import (
    ConjugateGradients,
    TooSlowError,
    has_rough_products,
)
from logitkit.optimize.newton.curvature import Hessians, IllConditionedError
from logitkit.optimize.newton.iteration import Newton, Run
from logitkit.optimize.newton.preconditioner import decorrelates
from logitkit.optimize.newton.warm_up import compiled_steps, has_compiled_steps, rough_optimum
from logitkit.optimize.objective import Point
from logitkit.optimize.problem import Coefficients, Problem, Solution, Stop, Workspace
from logitkit.optimize.rank import check_rank
from logitkit.optimize.sampling import has_distinct_columns
from logitkit.optimize.separation import Separation, find_separation, separation_along

_FEW_PRODUCTS = 150  # on correlated columns, conjugate gradients seldom finish in fewer
_FLAT = 1e-10  # a decrement that stays below this share of the value has nothing left to gain
_MOST_NAMED = 6


def solve_smooth(
    problem: Problem,
    accuracy: float,
    max_iter: int,
    start: Coefficients | None = None,
    resume: Solution | None = None,
    space: Workspace | None = None,
) -> Solution:
    """Fit a problem that has no lasso and no bounds, in its `space` if one has been made."""
    space = space if resume is None else resume.workspace
    search = _Search(problem, accuracy, max_iter, space, checked=resume is not None)
    search.run(start if resume is None else resume.coefficients)
    return search.solution()


def solve_by_products(
    problem: Problem, accuracy: float, max_iter: int, products: int
) -> Solution | None:
    """Fit a ridge by conjugate gradients. None if they are set to need more than these products."""
    search = _Search(problem, accuracy, max_iter, most_products=products)
    try:
        search.run(None)
    except TooSlowError:
        return None
    return search.solution()


class _Search:
    """One fit. Rank and separation are examined only if the Hessian gives cause."""

    def __init__(
        self,
        problem: Problem,
        accuracy: float,
        max_iter: int,
        space: Workspace | None = None,
        checked: bool = False,
        most_products: int | None = None,
    ) -> None:
        self._most_products = most_products
        self._problem, self._accuracy, self._max_iter = problem, accuracy, max_iter
        self._checked = checked
        self._space = space or Workspace(problem, problem.source.robust_basis(problem.intercept))
        # QR would make the rows dense. Under a ridge it can only refine, so it is done without.
        self._checked |= (
            problem.penalty.ridge is not None and self._space.objective.rows.matrix.sparse
        )
        self._products: ConjugateGradients | None = None
        self.separation: Separation | None = None

    def run(self, start: Coefficients | None) -> None:
        try:
            self._iterate(start)
            # A column that is constant but for rounding gets a slope that cancels the intercept.
            slopes, centre = self._coefficients.slopes, self._space.basis.centre
            if self._checked or not np.count_nonzero(abs(slopes * centre) > 1e11):
                return
        except IllConditionedError:
            pass
        space, objective = self._space, self._space.objective
        weight = self._problem.totals().sum() / objective.n_rows
        ridge = None if objective.ridge is None else objective.ridge / weight
        rank = check_rank(objective, space.basis, ridge, self._problem.source.rounding)
        self._space, self._checked = space.narrowed(*rank), True
        self._iterate(start)
        if self._run.stop is Stop.STALLED and ridge is not None and rank.mixing is not None:
            # Near separation the ridge is most of the curvature. Mixing makes it a full matrix,
            # in which rounding hides the columns that it hardly penalises.
            self._space = space.narrowed(rank.kept, None)
            self._iterate(start)

    def _iterate(self, start: Coefficients | None) -> None:
        self._examined = False
        self._values: list[float] = []
        self._run = self._minimise(start)
        theta, _, stop = self._run
        # Running off can ruin the arithmetic before the value settles.
        failed = stop is Stop.STALLED or (stop is Stop.OUT_OF_STEPS and len(self._values) >= 20)
        if failed and self._problem.penalty.ridge is None and self._separated(theta, thorough=True):
            self._run = self._run._replace(stop=Stop.SEPARATED)
        self._coefficients = self._space.to_original(theta)

    def _minimise(self, start: Coefficients | None) -> Run:
        objective, ridge, accuracy = (
            self._space.objective,
            self._problem.penalty.ridge,
            self._accuracy,
        )
        if not objective.size:
            point = self._first_point(None, None)
            return Run(point.theta, point, Stop.CONVERGED)
        chosen, reached = plan(objective.extent, max(accuracy, 1e-12)), None
        if objective.latency:
            chosen = Plan(objective.stride, objective.stride == 1, 0)
        # Without a penalty only a Hessian shows redundancy, so one is formed if it can be.
        cheaper = ridge is not None and self._space.mixing is None and self._iterates(chosen)
        if cheaper or self._most_products or objective.size > MOST_HESSIAN_PARAMETERS:
            self._products = products = ConjugateGradients(
                objective, accuracy, self._most_products or chosen.products, self._problem.intercept
            )
            try:
                newton = Newton(objective, products, accuracy, self._examine)
                return newton.run(self._first_point(start, None), self._max_iter, self._values)
            except TooSlowError as slow:
                if self._most_products:
                    raise
                reached = slow.point
        hessians = Hessians(objective, chosen, self._problem.counts, self._checked)
        # Where steps are this cheap, two more digits cost half of one.
        newton = Newton(
            objective,
            hessians,
            accuracy / 100 if chosen.newton and not objective.latency else accuracy,
            self._examine,
        )
        if start is None and chosen.newton and has_compiled_steps(objective):
            theta, values = compiled_steps(objective, self._space.null_start(), self._max_iter)
            # The last step is unchecked, and may have gone astray.
            if values and (point := objective.evaluate(theta)).value <= values[-1]:
                self._first_value, self._values[:] = values[0], [*values[1:], point.value]
                return newton.run(point, self._max_iter, self._values)
        point = reached or self._first_point(start, hessians)
        from_nothing = start is None and hessians.sample is objective.stand_in() and reached is None
        stretch = from_nothing and objective.likelihood.n_classes == 2
        return newton.run(point, self._max_iter, self._values, stretch)

    def _iterates(self, chosen: Plan) -> bool:
        """Whether conjugate gradients are likely to need fewer products than Hessians cost."""
        objective = self._space.objective
        if chosen.products > _FEW_PRODUCTS / (3 if decorrelates(objective) else 1):
            return True
        few = _FEW_PRODUCTS / (4 if has_rough_products(objective) else 2)
        dense = objective.is_dense_at_hand
        return dense and chosen.products > few and has_distinct_columns(self._problem.source)

    def _first_point(self, start: Coefficients | None, hessians: Hessians | None) -> Point:
        space, objective = self._space, self._space.objective
        theta = null = space.null_start()
        if start is not None:
            theta = space.to_working(start)
        elif hessians is not None and (sample := hessians.sample.stand_in()) is not objective:
            theta = rough_optimum(sample, null)
        point = objective.evaluate(theta)
        if theta is not null and not point.value < self._problem.entropy():
            # A warm start or a sample can be worse than knowing nothing.
            plain = objective.evaluate(null)
            point = point if point.value < plain.value else plain
        if not isfinite(point.value + point.gradient.dot(point.gradient)):
            raise self._problem.overflow()
        self._first_value = point.value
        return point

    def _examine(self, point: Point, decrement: float) -> Stop | None:
        """Long steps that gain nothing mean separation, a flat valley, or a far row fading out.

        The last hides gain still to come, but keeps the decrement above 1 / (its distance).
        """
        first, self._examined = not self._examined, True
        flat = decrement * max(1.0, self._reach / 1000) <= _FLAT * point.value
        # Before a flat valley is accepted, no row is assumed to overlap.
        if (
            self._problem.penalty.ridge is None
            and (first or flat or self._products is not None)
            and self._separated(point.theta, flat)
        ):
            return Stop.SEPARATED
        # Only a linear program can tell a flat valley from separation that was not found.
        decided = self._problem.penalty.ridge is not None or self._products is None
        return Stop.CONVERGED if flat and decided else None

    @cached_property
    def _reach(self) -> float:
        """The farthest value, in the sizes of the others."""
        source = self._problem.source
        spans = source.ranges() / source.robust_basis(self._problem.intercept).scale
        return float(spans.max() / min(np.median(spans[spans > 0]), 1.0)) if spans.any() else 1.0

    def _separated(self, theta: Floats, thorough: bool) -> bool:
        objective = self._space.objective
        if objective.size <= MOST_HESSIAN_PARAMETERS:
            self.separation = find_separation(
                objective, Equilibration(objective.stand_in().rows.matrix), theta, thorough
            )
        else:  # too wide for a linear program, but Newton's steps point the way
            assert self._products is not None
            self.separation = separation_along(objective, [self._products.step, theta])
        return self.separation is not None

    def solution(self) -> Solution:
        space, (theta, point, stop) = self._space, self._run
        aliased = []
        if space.kept is not None:
            aliased = np.delete(np.arange(self._problem.source.n_columns), space.kept).tolist()
        separating = self._separating_columns() if stop is Stop.SEPARATED else []
        return Solution(
            self._coefficients,
            stop,
            point.value + 0.5 * float(point.gradient.dot(theta - point.theta)),
            [self._first_value, *self._values],
            aliased,
            separating,
            space,
            theta,
            (point.theta, point.loss),
        )

    def _separating_columns(self) -> list[int]:
        """The fewest columns, strongest first, that separate as many rows as all of them do."""
        found = self.separation
        assert found is not None
        strength = abs(self._space.to_original(found.direction).slopes).max(0)
        if not found.margins:  # too many to try: name the columns that have run furthest
            strength *= self._problem.source.ranges()
            return sorted(np.flatnonzero(strength >= 0.5 * strength.max()).tolist())
        strength *= self._problem.source.moments(None)[1]
        order = np.argsort(-strength, kind="stable")[: (strength > 1e-6 * strength.max()).sum()]
        # Complete separation leaves every slope free to grow, though few columns cause it.
        # Where few rows are concerned and each column runs off on its own, all are at fault.
        source = self._problem.source
        apart = found.freedom >= len(order) and found.margins < 0.1 * source.n_rows
        if (
            found.freedom > 1
            and found.margins >= source.n_rows
            and (sample := self._problem.rehearsal())
        ):
            on_sample = solve_smooth(sample.unpenalised(), 1e-7, self._max_iter)
            return on_sample.separating or sorted(order.tolist())
        for count in range(
            1, min(len(order), _MOST_NAMED + 1) if found.freedom > 1 and not apart else 0
        ):
            fewer = _Search(self._problem.select(order[:count]), 1e-7, self._max_iter)
            fewer.run(None)
            if fewer.separation is not None and fewer.separation.margins >= found.margins:
                return sorted(order[:count].tolist())
        return sorted(order.tolist())
