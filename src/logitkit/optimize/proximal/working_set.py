"""Lasso, elastic-net and bounded fits. Most columns are read only to check that they stay at 0."""

from math import isfinite

import numpy as np

from logitkit.arrays import Floats, Integers, Mask
from logitkit.matrices import Matrix
from logitkit.matrices.dense import COPIED_SHARE
from logitkit.optimize.newton.iteration import Run
from logitkit.optimize.objective import Objective, Point
from logitkit.optimize.problem import Coefficients, Problem, Solution, Stop, Workspace
from logitkit.optimize.proximal.column_cache import ColumnCache
from logitkit.optimize.proximal.iteration import ProximalNewton, SolverHistory
from logitkit.optimize.proximal.screening import SafeScreening, products
from logitkit.penalties.l1_box import L1Box

_FEWEST_NEW = 300
_ROUGH = 3e-3  # the accuracy of a fit that only prepares the next
_MOST_ROUNDS = 100


class WorkingSet:
    """The working-set method for lasso, elastic-net and bounded fits.

    Solves one set of rows under one penalty after another, each from the last fit.
    """

    def __init__(self, problem: Problem, start: Coefficients | None = None) -> None:
        plain = problem._replace(penalty=problem.penalty._replace(ridge=None))
        self._space = Workspace(plain, problem.source.robust_basis(problem.intercept))
        self._whole = self._part = self._space.objective
        self._column_cache = ColumnCache(self._whole.rows.matrix)
        self._screen: SafeScreening | None = None
        self._theta = self._space.null_start() if start is None else self._space.to_working(start)
        self._past: list[tuple[float, Point]] = []
        """The last two fits, by the strength of their lasso."""
        self._inside: Mask = np.zeros(self._whole.shape[1], bool)
        self._experience = SolverHistory()

    def _per_coefficient(self, values: Floats | float, intercept: float, cuts: float) -> Floats:
        whole, intercepts = self._whole, int(self._space.basis.intercept)
        out = np.empty(whole.size)
        grid, rest = whole.split(out)
        grid[:, :intercepts], grid[:, intercepts:], rest[:] = intercept, values, cuts
        return out

    def _box(self, problem: Problem) -> L1Box:
        scale = self._space.basis.scale
        lower, upper = (
            (-np.inf, np.inf) if problem.penalty.bounds is None else problem.penalty.bounds * scale
        )
        box = L1Box(
            self._per_coefficient(
                0.0 if problem.penalty.lasso is None else problem.penalty.lasso / scale, 0.0, 0.0
            ),
            self._per_coefficient(lower, -np.inf, -np.inf),
            self._per_coefficient(upper, np.inf, np.inf),
        )
        if problem.likelihood.family.by_class:
            # Only differences between classes matter, so a free column's first is held at 0.
            free = np.flatnonzero(np.r_[[True][: problem.intercept], problem.free_columns()])
            coef = self._whole.split(self._theta)[0]
            coef[:, free] -= coef[0, free]
            box.lower[free] = box.upper[free] = 0.0
        return box

    def solve(self, problem: Problem, accuracy: float, max_iter: int) -> Solution:
        """`problem` differs from the first one only in its penalty.

        `max_iter` limits the steps on each set of columns.
        """
        whole, box = self._whole, self._box(problem)
        whole.ridge = self._space.working_ridge(problem.penalty.ridge)
        wide = whole.shape[1] > max(whole.n_rows, 5000) and not whole.rows.matrix.sparse
        if wide and len(self._past) == 2 and self._screen is None and not whole.latency:
            self._screen = SafeScreening(self._column_cache)
        theta, point = self._foresee(box)
        values = [point.value + float(box.lasso.dot(abs(point.theta)))]
        stop, finished = Stop.OUT_OF_STEPS, False
        for _ in range(_MOST_ROUNDS):
            violation = self._violation(theta, point, box)
            if finished and not (violation[~self._inside] > 1).any():
                stop = Stop.CONVERGED
                break
            boost = self._choose_columns(violation, again=finished)
            finished, steps = boost is None, list[float]()
            stricter = box._replace(lasso=(boost or 1.0) * box.lasso)
            run = self._fit_part(theta, stricter, accuracy if finished else _ROUGH, max_iter, steps)
            theta, point = run.theta, run.point
            values += steps
            if finished and (run.stop is not Stop.CONVERGED or self._part is whole):
                stop = run.stop
                break
            point = point._replace(theta=theta, gradient=self._gradient_everywhere(theta, box))
        self._theta = theta
        self._past = [*self._past[-1:], (float(box.lasso.sum()), point.elsewhere())]
        # A last Newton step that was not evaluated gains half of what it promised.
        lasso, point = box.lasso, run.point
        step = theta - point.theta
        promised = point.gradient.dot(step) + lasso.dot(abs(theta) - abs(point.theta))
        value = point.value + float(lasso.dot(abs(point.theta)) + 0.5 * promised)
        coefficients = self._space.to_original(theta + 0.0)  # no negative zeros
        for bound in () if problem.penalty.bounds is None else problem.penalty.bounds:
            # Scaling there and back can leave a slope a rounding error off its bound.
            slopes = coefficients.slopes
            np.copyto(slopes, bound, where=np.isclose(slopes, bound, rtol=1e-15, atol=0))
        space, checkpoint = self._space.with_penalty(problem), (point.theta, point.loss)
        return Solution(coefficients, stop, value, values, [], [], space, theta, checkpoint)

    def _checked(self, point: Point) -> Point:
        if not isfinite(point.value + point.gradient.dot(point.gradient)):
            raise self._space.problem.overflow()
        return point

    def _gradient_everywhere(self, theta: Floats, box: L1Box) -> Floats:
        """The loss's gradient. The residuals need only the columns in the set."""
        whole, part, inside = self._whole, self._part, theta[self._places()]
        if whole.latency:
            return whole.evaluate(theta).gradient
        blocks = part.map_reduce(lambda block: [part.terms(block, inside).residual], list.__add__)
        residual = np.hstack(blocks)
        if self._screen is None:
            sums = products(whole.rows.matrix, residual)
        else:
            sums = self._screen.gradient(residual, whole.split(box.lasso)[0], self._inside)
        return whole.join(sums, np.zeros(whole.likelihood.n_cuts))

    def _places(self) -> Integers:
        """Where the set's parameters lie in theta."""
        whole = self._whole
        grid = np.arange(whole.shape[0])[:, None] * whole.shape[1] + np.flatnonzero(self._inside)
        return whole.join(grid, np.arange(whole.n_coef, whole.size))

    def _violation(self, theta: Floats, point: Point, box: L1Box) -> Floats:
        """Per column, the gradient over the lasso's hold on it. Infinite for a column in use."""
        gradient = point.gradient
        violation = np.maximum(gradient * (box.lower < 0), -gradient * (box.upper > 0))
        violation /= box.lasso
        violation[(theta != 0) | (box.lasso == 0)] = np.inf
        return np.asarray(self._whole.split(violation)[0].max(0))

    def _choose_columns(self, violation: Floats, again: bool) -> float | None:
        """Keep the columns in use, and add those that violate optimality most.

        If many have to wait, returns how much stronger a lasso would leave them out anyway.
        Fitting under that one first walks down the path, where every problem is well posed.
        """
        whole, used = self._whole, int(np.count_nonzero(violation == np.inf))
        asking = int(np.count_nonzero(violation > 1)) - used
        # More columns than the rows can tell apart would make the inner problem singular.
        most = max(_FEWEST_NEW, used // 2, whole.n_rows // 8 * whole.rows.matrix.sparse)
        # Columns near the limit come too, as the strong rule has it: some will cross it.
        # A sparse one with a small gradient has few entries, so it costs next to nothing.
        sparse = whole.rows.matrix.sparse
        near = int(np.count_nonzero(violation > (0.7 if sparse else 0.8))) - used
        count = max(used + min(near, most, (4 if sparse else 2) * asking + 100), 1)
        boost = None
        inside = np.ones(len(violation), bool)
        if count < 0.8 * len(violation) and len(violation) > 50:
            order = np.argpartition(-violation, count)
            inside[order[count:]] = False
            if asking > most or (used <= 1 and asking > _FEWEST_NEW):
                boost = max(1.0, 0.5 * float(violation[order[count]]))
        if again:  # with none let go, the rounds must come to an end
            inside |= self._inside
        if (
            (sparse or self._past)
            and self._inside.any()
            and not (violation[~self._inside] > 0.98).any()
        ):
            return boost
        matrix = None if inside.all() else self._copy(np.flatnonzero(inside))
        if matrix is None:
            self._inside, self._part = np.ones(len(violation), bool), whole
            return boost if boost and boost > 1 else None
        self._inside = inside
        self._part = Objective(whole.rows._replace(matrix=matrix), whole.likelihood, None)
        return boost

    def _copy(self, chosen: Integers) -> Matrix | None:
        self._part, matrix = self._whole, self._whole.rows.matrix  # one copy goes before the next
        small = not matrix.sparse and len(chosen) <= COPIED_SHARE * matrix.n_columns
        return (self._column_cache if small and not self._whole.latency else matrix).columns(chosen)

    def _foresee(self, box: L1Box) -> tuple[Floats, Point]:
        """Where to start, and a gradient to choose columns by. A path is nearly straight."""
        theta = np.clip(self._theta, box.lower, box.upper)
        strength = float(box.lasso.sum())
        if not self._past:
            return theta, self._checked(self._whole.evaluate(theta))
        # The ridge has no gradient at zero, so an old gradient serves under a new penalty too.
        last, point = self._past[-1]
        if len(self._past) < 2 or not (
            0 < (share := (strength - last) / (last - self._past[0][0] or np.inf)) < 1.5
        ):
            return theta, point
        before = self._past[0][1]
        ahead = np.clip(theta + share * (theta - before.theta), box.lower, box.upper)
        ahead[(ahead * theta <= 0) & (box.lasso > 0)] = 0.0
        if (np.diff(self._whole.split(ahead)[1], prepend=0.0) <= 0).any():
            ahead = theta  # thresholds would cross
        return ahead, point._replace(
            gradient=point.gradient + share * (point.gradient - before.gradient)
        )

    def _fit_part(
        self, theta: Floats, box: L1Box, accuracy: float, max_iter: int, steps: list[float]
    ) -> Run:
        whole, part, places = self._whole, self._part, self._places()
        part.ridge = None if whole.ridge is None else whole.ridge[self._inside]
        newton = ProximalNewton(
            part, box.take(places), self._experience, self._space.basis.intercept
        )
        run = newton.run(part.evaluate(theta[places]), accuracy, max_iter, steps, accuracy < _ROUGH)

        def spread(values: Floats) -> Floats:
            out = np.zeros(whole.size)
            out[places] = values
            return out

        point = run.point
        point = point._replace(theta=spread(point.theta), gradient=spread(point.gradient))
        return Run(spread(run.theta), point, run.stop)
