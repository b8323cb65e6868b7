"""Unpenalised and ridge fits, from the choice of coordinates to the named cause of a failure."""

from contextlib import nullcontext
from math import isfinite

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.errors import DataError
from logitkit.solvers.conjugate import ConjugateGradients, TooSlowError
from logitkit.solvers.costs import MOST_HESSIAN_PARAMETERS, Plan, Shape, plan
from logitkit.solvers.curvature import Hessians, IllConditionedError
from logitkit.solvers.newton import Run, Stop, minimise
from logitkit.solvers.objective import Objective, Point
from logitkit.solvers.problem import Coefficients, Problem, Solution, Workspace
from logitkit.solvers.rank import check_rank
from logitkit.solvers.separation import Separation, find_separation
from logitkit.threads import serial_blas

ESTIMATOR_ACCURACY = 1e-7
FULL_ACCURACY = 1e-18

_FEW_PRODUCTS = 40  # conjugate gradients seldom finish in fewer
_PRIOR = 0.04  # a working column spans about 1, over which log-odds seldom move more than 5
_MOST_NAMED = 6


def solve(
    problem: Problem,
    accuracy: float = FULL_ACCURACY,
    max_iter: int = 200,
    start: Coefficients | None = None,
    resume: Solution | None = None,
) -> Solution:
    """Minimise to within a relative `accuracy`, or find out why that cannot be done.

    `resume` is an earlier solution of this very problem, whose choice of columns is kept.
    """
    source = problem.source
    threaded = source.n_rows * (source.n_columns + 1) * problem.likelihood.outputs > 8000
    with np.errstate(all="ignore"), serial_blas if threaded else nullcontext():
        search = _Search(problem, accuracy, max_iter, resume)
        search.run(start if resume is None else resume.coefficients)
        return search.solution()


def _shape(objective: Objective) -> Shape:
    return Shape(objective.n_rows, objective.shape[1], objective.shape[0], objective.size)


class _Search:
    """One fit. The columns are examined by QR only if the Hessian gives cause."""

    def __init__(
        self, problem: Problem, accuracy: float, max_iter: int, resume: Solution | None = None
    ) -> None:
        self._problem, self._accuracy, self._max_iter = problem, accuracy, max_iter
        self._checked = resume is not None
        if resume is None:
            self._space = Workspace(problem, problem.source.robust_basis(problem.intercept))
        else:
            self._space = resume.workspace
        self.separation: Separation | None = None

    def run(self, start: Coefficients | None) -> None:
        try:
            self._iterate(start)
            # A column that is constant but for rounding gets a slope that cancels the intercept.
            shifts = abs(self._coefficients.slopes).dot(abs(self._space.basis.centre))
            if self._checked or not shifts.max() > 1e11:
                return
        except IllConditionedError:
            pass
        space, weight = self._space, self._problem.totals().sum() / self._space.objective.n_rows
        ridge = None if space.objective.ridge is None else space.objective.ridge / weight
        rank = check_rank(
            space.objective.rows.matrix, space.basis, ridge, self._problem.source.rounding
        )
        self._space, self._checked = space.narrowed(*rank), True
        self._iterate(start)

    def _iterate(self, start: Coefficients | None) -> None:
        space, objective = self._space, self._space.objective
        shape, ridge = _shape(objective), self._problem.ridge
        chosen = plan(shape, max(self._accuracy, 1e-12))
        iterative = chosen.products > _FEW_PRODUCTS and ridge is not None and bool(ridge.all())
        iterative &= space.mixing is None
        if not iterative and shape.parameters > MOST_HESSIAN_PARAMETERS:
            raise DataError(
                f"An unpenalised fit takes at most {MOST_HESSIAN_PARAMETERS:,} coefficients, and "
                f"this one has {shape.parameters:,}. Use fewer columns or classes, or a penalty."
            )
        hessians = None if iterative else self._hessians(shape, chosen)
        point = self._first_point(start, hessians)
        self._values: list[float] = []
        self._first_value = point.value
        if not objective.size:
            self._run = Run(point.theta, point, Stop.CONVERGED)
        elif hessians is None:
            try:
                products = ConjugateGradients(objective, self._accuracy, chosen.products)
                self._run = minimise(
                    objective, point, products, self._accuracy, self._max_iter, self._values
                )
            except TooSlowError as slow:
                point, hessians = slow.point, self._hessians(shape, chosen)
        if hessians is not None and objective.size:
            self._run = minimise(
                objective,
                point,
                hessians,
                self._accuracy,
                self._max_iter,
                self._values,
                self._diverges if ridge is None else None,
            )
        self._coefficients = space.to_original(self._run.theta)

    def _hessians(self, shape: Shape, chosen: Plan) -> Hessians:
        return Hessians(self._space.objective, shape, chosen, self._problem.counts, self._checked)

    def _first_point(self, start: Coefficients | None, hessians: Hessians | None) -> Point:
        space, objective = self._space, self._space.objective
        theta = null = space.null_start()
        if start is not None:
            theta = space.to_working(start)
        elif hessians is not None and hessians.sample is not objective:
            theta = _rough_optimum(hessians.sample, null)
        point = objective.evaluate(theta)
        if theta is not null and not point.value < self._problem.entropy():
            # A warm start or a sample can be worse than knowing nothing.
            plain = objective.evaluate(null)
            point = point if point.value < plain.value else plain
        if not isfinite(point.value + point.gradient.dot(point.gradient)):
            self._problem.source.check_finite()
            raise DataError("Some values are so large that their squares overflow. Rescale them.")
        return point

    def _diverges(self, point: Point) -> bool:
        self.separation = find_separation(self._space.objective, point.theta)
        return self.separation is not None

    def solution(self) -> Solution:
        space, run = self._space, self._run
        aliased = []
        if space.kept is not None:
            aliased = np.setdiff1d(np.arange(self._problem.source.n_columns), space.kept).tolist()
        return Solution(
            self._coefficients,
            run.stop,
            run.point.value + 0.5 * float(run.point.gradient.dot(run.theta - run.point.theta)),
            [self._first_value, *self._values],
            aliased,
            self._separating_columns() if run.stop is Stop.SEPARATED else [],
            space,
            run.theta,
            (run.point.theta, run.point.loss),
        )

    def _separating_columns(self) -> list[int]:
        """The fewest columns, strongest first, that separate as many rows as all of them do."""
        found, space = self.separation, self._space
        assert found is not None
        slopes = space.to_original(found.direction).slopes
        strength = abs(slopes).max(0) * self._problem.source.moments(None)[1]
        order = np.argsort(-strength, kind="stable")[: (strength > 1e-6 * strength.max()).sum()]
        # Complete separation leaves every slope free to grow, though few columns cause it.
        for count in range(1, min(len(order), _MOST_NAMED + 1) if found.freedom > 1 else 0):
            fewer = _Search(self._problem.select(order[:count]), ESTIMATOR_ACCURACY, self._max_iter)
            fewer.run(None)
            if fewer.separation is not None and fewer.separation.margins >= found.margins:
                return sorted(order[:count].tolist())
        return sorted(order.tolist())


def _rough_optimum(sample: Objective, null: Floats) -> Floats:
    """A sample's optimum, under a weak prior that keeps it finite whatever the sample lacks."""
    rows = sample.rows
    prior = np.full(
        sample.shape[1], _PRIOR * (1.0 if rows.weights is None else rows.weights.mean())
    )
    prior[0] *= 1e-3
    if sample.ridge is not None:
        prior = sample.ridge + (prior if sample.ridge.ndim == 1 else np.diag(prior))
    return _descend_samples(Objective(rows, sample.likelihood, prior), null)


def _descend_samples(objective: Objective, theta: Floats) -> Floats:
    # Sampling has already put the optimum about one unit of loss per two parameters off.
    shape = _shape(objective)
    accuracy = 0.5 * shape.parameters / shape.rows
    counts: Integers = np.bincount(objective.rows.labels, minlength=objective.likelihood.n_classes)
    hessians = Hessians(objective, shape, plan(shape, accuracy), counts, checked=True)
    if hessians.sample is not objective:
        theta = _descend_samples(hessians.sample, theta)
    point = objective.evaluate(theta)
    if not isfinite(point.value + point.gradient.sum()):
        return theta
    return minimise(objective, point, hessians, accuracy, 10, [], rough=True).theta
