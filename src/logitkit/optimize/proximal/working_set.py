"""Lasso, elastic-net and bounded fits. Most columns are read only to check that they stay at 0."""

from math import inf, isfinite

import numpy as np

from logitkit.arrays import Floats, Integers, Mask
from logitkit.matrices import Matrix
from logitkit.matrices.quantised import QuantisedColumns
from logitkit.matrices.sparse import SideBySide
from logitkit.optimize.objective import Objective, Point
from logitkit.optimize.problem import Coefficients, Problem, Solution, Stop, Workspace
from logitkit.optimize.proximal.active_set import ActiveSetNewton
from logitkit.optimize.proximal.column_cache import ColumnCache
from logitkit.optimize.proximal.curvature import Curvature, SolverHistory
from logitkit.optimize.proximal.iteration import ProximalNewton, ProximalRun
from logitkit.optimize.proximal.screening import Screening
from logitkit.penalties.l1_box import GroupL1Box, L1Box

_FEWEST_NEW = 300
_COPIED_SHARE = 0.4  # of dense columns
_ROUGH, _CLOSER = 1e-2, 2e-3  # the accuracies of fits that only prepare the next
_MOST_ROUNDS = 100
_MANY_COLUMNS = 1000


class WorkingSet:
    """The working-set method for lasso, elastic-net and bounded fits.

    Solves one set of rows under one penalty after another, each from the last fit.
    """

    def __init__(
        self, problem: Problem, start: Coefficients | None, copy: QuantisedColumns | None
    ) -> None:
        """`copy` is from `quantised_copy`, for a path that repays one."""
        plain = problem._replace(penalty=problem.penalty._replace(ridge=None))
        self._space = Workspace(plain, problem.source.robust_basis(problem.intercept))
        self._whole = self._part = self._space.objective
        self._column_cache = ColumnCache(self._whole.rows.matrix)
        self._screening = Screening(
            self._whole.rows.matrix, copy, problem.penalty.groups is not None
        )
        self._active_set: ActiveSetNewton | None = None
        self._theta = self._space.null_start() if start is None else self._space.to_working(start)
        self._past: list[tuple[float, Point]] = []
        """The last two fits, by the strength of their lasso, which for the start is infinite."""
        self._inside: Mask = np.zeros(self._whole.shape[1], bool)
        self._columns: Integers = np.empty(0, np.intp)
        """The columns inside, in the order that `_part` has them."""
        self._order: Integers | slice = slice(None)
        """The rows, in the order that `_part` has them."""
        self._history = SolverHistory()
        self._curvature: Curvature | None = None

    def _box(self, problem: Problem) -> L1Box:
        """The penalty's lasso and bounds, in working coordinates."""
        whole, penalty, scale = self._whole, problem.penalty, self._space.basis.scale
        table = np.empty((3, whole.size))
        table.T[...] = 0.0, -np.inf, np.inf
        slopes = table[:, : whole.n_coef].reshape(3, *whole.shape)[:, :, int(problem.intercept) :]
        if penalty.lasso is not None:
            slopes[0] = penalty.lasso / scale
        if penalty.bounds is not None:
            slopes[1:] = (penalty.bounds * scale)[:, None]
        if problem.likelihood.family.by_class:
            # Only differences between classes matter, so a free column's first is held at 0.
            free = np.flatnonzero(np.r_[[True][: problem.intercept], problem.free_columns()])
            coef = whole.split(self._theta)[0]
            coef[:, free] -= coef[0, free]
            table[1:, free] = 0.0
        if penalty.groups is None or penalty.lasso is None:
            return L1Box(table)
        groups = -1 - np.arange(whole.size)  # what has no lasso stands alone
        grid = whole.split(groups)[0][:, int(problem.intercept) :]
        np.copyto(grid, penalty.groups, where=penalty.lasso > 0)
        return GroupL1Box(table, groups)

    def solve(self, problem: Problem, accuracy: float, max_iter: int) -> Solution:
        """`problem` differs from the first one only in its penalty.

        `max_iter` limits the steps on each set of columns.
        """
        return self.by_active_set(problem, accuracy, max_iter) or self._search(
            problem, accuracy, max_iter
        )

    def by_active_set(
        self, problem: Problem, accuracy: float, max_iter: int, patience: float = inf
    ) -> Solution | None:
        """The fit by the quicker method, if that suits the problem and proves it."""
        self._whole.ridge = self._space.working_ridge(problem.penalty.ridge)
        on_path = bool(self._active_set or self._past)
        if not ActiveSetNewton.suits(self._whole, problem.penalty, on_path):
            return None
        if self._active_set is None:
            self._begin(box := self._box(problem))
            self._active_set = ActiveSetNewton(
                self._whole, self._screening, box, problem.intercept, patience
            )
        if self._past:  # the start, or a fit by proximal Newton
            strength, point = self._past[-1]
            self._active_set.restart(strength, point.theta, point.gradient)
        lasso = np.zeros(self._whole.shape[1])
        if problem.penalty.lasso is not None:
            lasso[int(problem.intercept) :] = problem.penalty.lasso / self._space.basis.scale
        if (fit := self._active_set.solve(lasso, self._whole.ridge, accuracy, max_iter)) is None:
            return None
        self._theta, self._past, checkpoint = fit.theta, [], (fit.theta, fit.loss)
        return self._solution(problem, Stop.CONVERGED, fit.values[-1], fit.values, checkpoint)

    def _search(self, problem: Problem, accuracy: float, max_iter: int) -> Solution:
        """Proximal Newton on one set of columns after another."""
        whole, box = self._whole, self._box(problem)
        theta, point = self._foresee(box)
        values = [point.value + box.value(point.theta)]
        run, stop, prove, aim = None, Stop.OUT_OF_STEPS, False, accuracy
        for _ in range(_MOST_ROUNDS):
            violation = self._violation(theta, point, box)
            if prove and not (violation[~self._inside] > 1).any():
                stop = Stop.CONVERGED
                break
            boost = self._choose_columns(violation, again=prove)
            # A rough fit misjudges long sparse columns, and a proof without one would be wasted.
            unsure = aim == _ROUGH and whole.rows.matrix.sparse and self._part is not whole
            prove, steps = boost is None and (prove or not unsure), list[float]()
            aim = accuracy if prove else _CLOSER if boost is None else _ROUGH
            stricter = box.scaled(boost) if boost and boost > 1 else box
            run = self._fit_part(theta, stricter, aim, max_iter, steps, prove)
            theta, values = self._spread(run.theta), values + steps
            if prove and (run.stop is not Stop.CONVERGED or self._part is whole):
                point, stop = Point(theta, 0.0, self._spread(run.point.gradient), 0.0, {}), run.stop
                break
            point = Point(theta, 0.0, self._gradient_everywhere(run, box), 0.0, {})
        assert run is not None
        self._theta = theta
        self._past = [*self._past[-1:], (float(box.lasso.sum()), point)]
        # A last Newton step that was not evaluated gains half of what it promised.
        point = run.point._replace(theta=self._spread(run.point.theta))
        promised = point.gradient.dot(run.theta - run.point.theta) + box.change(point.theta, theta)
        value = point.value + box.value(point.theta) + 0.5 * float(promised)
        return self._solution(problem, stop, value, values, (point.theta, point.loss))

    def _solution(
        self,
        problem: Problem,
        stop: Stop,
        value: float,
        values: list[float],
        checkpoint: tuple[Floats, float],
    ) -> Solution:
        theta = self._theta
        coefficients = self._space.to_original(theta + 0.0)  # no negative zeros
        for bound in () if problem.penalty.bounds is None else problem.penalty.bounds:
            # Scaling there and back can leave a slope a rounding error off its bound.
            working = self._whole.split(theta)[0][:, int(problem.intercept) :]
            np.copyto(coefficients.slopes, bound, where=working == bound * self._space.basis.scale)
        space = self._space.with_penalty(problem)
        return Solution(coefficients, stop, value, values, [], [], space, theta, checkpoint)

    def _gradient_everywhere(self, run: ProximalRun, box: L1Box) -> Floats:
        """The loss's gradient, at the dual point if there is one. Only the set makes residuals."""
        whole, part = self._whole, self._part
        if whole.latency:
            return whole.evaluate(run.theta).gradient
        at = run.point if run.dual else Point(run.theta, 0.0, run.theta, 0.0, {})
        residual = part.residuals(at)
        if run.dual:
            residual += run.dual[0].residual_change(run.dual[1])
        unsorted = np.empty_like(residual)
        unsorted[:, self._order] = residual
        return self._gradient_from(unsorted, box)

    def _gradient_from(self, residual: Floats, box: L1Box) -> Floats:
        whole = self._whole
        sums = self._screening.gradient(residual, whole.split(box.lasso)[0])
        return whole.join(sums, np.zeros(whole.likelihood.n_cuts))

    def _begin(self, box: L1Box) -> None:
        """Evaluate the start, if there is no fit to go by.

        Of many dense columns, only those in use are read for the linear predictor.
        """
        if self._past:
            return
        whole, theta = self._whole, self._inside_bounds(box)
        if many := whole.shape[1] > _MANY_COLUMNS and whole.is_dense_at_hand:
            inside = np.asarray(whole.split(theta)[0].any(0))
            inside[0] = True
            self._use(inside)
        if not many or self._part is whole:
            point = whole.evaluate(theta)
        else:
            point = self._part.evaluate(theta[whole.places_of(self._columns)])
            gradient = self._gradient_from(self._part.residuals(point), box)
            point = Point(theta, point.value, gradient, point.loss, {})
        if not isfinite(point.value + point.gradient.dot(point.gradient)):
            raise self._space.problem.overflow()
        self._past = [(inf, point)]

    def _inside_bounds(self, box: L1Box) -> Floats:
        return np.clip(self._theta, box.lower, box.upper) if box.bounded else self._theta

    def _spread(self, values: Floats) -> Floats:
        """The set's parameters, among zeros for the others."""
        out = np.zeros(self._whole.size)
        out[self._whole.places_of(self._columns)] = values
        return out

    def _violation(self, theta: Floats, point: Point, box: L1Box) -> Floats:
        """Per column, the gradient over the lasso's hold on it. Infinite for a column in use."""
        violation = box.pulls(point.gradient)
        violation[box.used(theta) | (box.lasso == 0)] = np.inf
        by_output = self._whole.split(violation)[0]
        return np.asarray(by_output.max(0) if len(by_output) > 1 else by_output[0])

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
        sparse = whole.rows.matrix.sparse
        limit = 0.95 if sparse and used <= 1 else 0.8
        near = int(np.count_nonzero(violation > limit)) - used
        count = max(used + min(near, most, most if sparse else 2 * asking + 100), 1)
        boost = None
        inside = np.ones(len(violation), bool)
        if count < 0.8 * len(violation) and len(violation) > 50:
            least = -np.partition(-violation, count - 1)[count - 1]
            inside = violation >= least  # a group's columns are tied, and come in together
            if asking > most or (used <= 1 and asking > _FEWEST_NEW):
                boost = max(1.0, 0.5 * float(violation[~inside].max(initial=0)))
        inside[0] = True  # it may be the intercept, which has to come first
        if again:  # with none let go, the rounds must come to an end
            inside |= self._inside
        settled = self._inside.any() and not (violation[~self._inside] > 0.98).any()
        if settled and (sparse or self._past[-1][0] < inf):
            return boost
        self._use(inside)
        return None if self._part is whole and boost == 1 else boost

    def _use(self, inside: Mask) -> None:
        """Make these columns the set, or all of them if a copy would be too large."""
        whole, chosen = self._whole, np.flatnonzero(inside)
        matrix = whole.rows.matrix
        copy: Matrix | None = None
        self._part, curvature = whole, self._curvature if self._part is whole else None
        self._curvature, self._order = None, slice(None)  # one copy goes before the next is made
        if whole.is_dense_at_hand and len(chosen) <= _COPIED_SHARE * len(inside):
            copy, chosen = self._column_cache.hold(chosen), self._column_cache.columns
        elif isinstance(matrix, SideBySide) and not inside.all():
            copy, self._order = matrix.columns_for_passes(chosen)
        elif matrix.sparse and not inside.all():
            copy = matrix.columns(chosen)
        if copy is None:
            inside, chosen, self._curvature = (
                np.ones(len(inside), bool),
                np.arange(len(inside)),
                curvature,
            )
        else:
            self._part = Objective(whole.rows.beside(copy, self._order), whole.likelihood, None)
        self._inside, self._columns = inside, chosen

    def _foresee(self, box: L1Box) -> tuple[Floats, Point]:
        """Where to start, and a gradient to choose columns by. A path is nearly straight."""
        self._begin(box)
        theta, strength = self._inside_bounds(box), float(box.lasso.sum())
        # The ridge has no gradient at zero, so an old gradient serves under a new penalty too.
        last, point = self._past[-1]
        if len(self._past) < 2 or not (
            0 < (share := (strength - last) / (last - self._past[0][0] or np.inf)) < 1.5
        ):
            return theta, point
        before = self._past[0][1]
        ahead, used = theta.copy(), np.flatnonzero(theta)
        part, now = box.take(used), theta[used]
        onward = now + share * (now - before.theta[used])
        ahead[used] = part.stopped(now, onward, part.limits(now, now))
        if (np.diff(self._whole.split(ahead)[1], prepend=0.0) <= 0).any():
            ahead = theta  # thresholds would cross
        return ahead, point._replace(
            gradient=point.gradient + share * (point.gradient - before.gradient)
        )

    def _fit_part(
        self,
        theta: Floats,
        box: L1Box,
        accuracy: float,
        max_iter: int,
        steps: list[float],
        prove: bool,
    ) -> ProximalRun:
        whole, part = self._whole, self._part
        places = whole.places_of(self._columns)
        part.ridge = None if whole.ridge is None else whole.ridge[self._columns]
        if self._curvature is None or part.ridge is not None:
            intercept = self._space.basis.intercept
            self._curvature = Curvature(part, self._history, intercept, sampled=part is whole)
        newton = ProximalNewton(part, box.take(places), self._curvature)
        return newton.run(part.evaluate(theta[places]), accuracy, max_iter, steps, prove)
