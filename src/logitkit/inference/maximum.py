"""The top of a likelihood, whichever kind it is, and the fits under restrictions beneath it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.dataset import Dataset
from logitkit.errors import DataError
from logitkit.inference.solution_summary import SolutionSummary
from logitkit.inference.subspace import Subspace
from logitkit.matrices import Dense
from logitkit.matrices.cholesky import Cholesky
from logitkit.optimize import Problem, Solution, Stop
from logitkit.optimize.costs import MOST_HESSIAN_PARAMETERS
from logitkit.optimize.divergence import minimise_or_diverge
from logitkit.optimize.driver import is_threaded
from logitkit.optimize.objective import Differentiable, Point
from logitkit.optimize.objectives.conditional import Conditional, informative_rows
from logitkit.optimize.objectives.firth import Firth, whitened
from logitkit.optimize.objectives.partial_odds import PartialOdds
from logitkit.optimize.problem import Workspace
from logitkit.optimize.quasi_newton import QuasiNewton
from logitkit.optimize.rank import check_rank
from logitkit.runtime.threads import (
    FEW_PARAMETERS,
    numerics,
    serial_blas,
    too_small_for_blas_threads,
)


@dataclass(frozen=True)
class Maximum:
    """The optimum of a likelihood, with the objective for fits under restrictions.

    If its summary names separating columns, only a Firth fit is a real one.
    """

    summary: SolutionSummary
    objective: Differentiable
    theta: Floats
    null: Floats
    """The theta without slopes."""
    change: Callable[[], Floats]
    """Makes the matrix that takes theta to the reported values."""
    nonparallel: Integers | None = None

    @cached_property
    def profiled(self) -> dict[tuple[object, ...], float]:
        """The answers that its `Profile` has found so far."""
        return {}

    @cached_property
    def working_root(self) -> Floats:
        """R with R'R the covariance of theta."""
        with numerics():
            # Along a valley that is flat to working precision, damping leaves the errors vast.
            return Cholesky(self.objective.information(self.theta)).usable().inverse_root()

    @cached_property
    def root(self) -> Floats:
        """R with R'R the model's own covariance of the reported values."""
        with numerics():
            return self.working_root @ self.change()

    @cached_property
    def top(self) -> Point:
        return self.objective.evaluate(self.theta)

    @cached_property
    def inverse(self) -> Floats:
        """The inverse Hessian at the top, or close to it."""
        if isinstance(self.objective, Firth):
            return QuasiNewton(self.objective, self.top).inverse
        return self.working_root.T @ self.working_root

    def restricted(self, forms: Floats, targets: Floats | float = 0.0) -> float:
        """Twice the log-likelihood lost where theta @ forms is held at the targets."""
        if not forms.size:
            return 0.0
        count = forms.shape[1]
        many = FEW_PARAMETERS < count < len(forms)
        axes, triangle = np.linalg.qr(forms, "complete" if many else "reduced")
        held, free, triangle = axes[:, :count], axes[:, count:], triangle[:count]
        goal = np.linalg.solve(triangle.T, np.broadcast_to(targets, len(triangle)))
        tangent = QuasiNewton(self.objective, self.top, held, self.inverse).tangent
        near, far = (
            self.objective.evaluate(theta + tangent @ (goal - theta @ held))
            for theta in (self.theta, self.null)
        )
        close = near.value < self.top.value + 2 * len(goal) + 10
        start = near if close or near.value < far.value else far
        if many:  # to hold them anew at each step would cost the cube of their number
            within = Subspace(self.objective, start.theta, free)
            search = QuasiNewton(within, within.evaluate(np.zeros(free.shape[1])))
        else:
            search = QuasiNewton(self.objective, start, held, self.inverse if close else None)
        # Far from the top, Firth's determinant loses digits that the statistic does not need.
        rise = search.settle(1e-2).value - self.top.value
        end = search.settle(1e-11, 1e-6 + 1e-4 * rise)
        return 2 * (end.value - self.top.value) - search.decrement


def count_parameters(problem: Problem) -> int:
    """Redundant ones included."""
    likelihood = problem.likelihood
    return (problem.source.n_columns + problem.intercept) * likelihood.outputs + likelihood.n_cuts


def blas_limit(problem: Problem) -> AbstractContextManager[None]:
    """BLAS on one thread, for all the work on a problem. A tiny one starts no threads anyway."""
    few = count_parameters(problem) <= FEW_PARAMETERS
    return too_small_for_blas_threads() if few and not is_threaded(problem) else serial_blas()


def require_covariance(size: int, cure: str) -> None:
    """Refuse at once a fit whose standard errors would need too large a matrix."""
    if size > MOST_HESSIAN_PARAMETERS:
        raise DataError(
            f"Standard errors for {size:,} coefficients need a dense {size:,} x {size:,} Hessian "
            f"of {8e-9 * size * size:,.1f} GB; the limit is {MOST_HESSIAN_PARAMETERS:,} "
            f"coefficients. {cure}"
        )


def maximise(
    dataset: Dataset, firth: Callable[[bool], bool] = lambda separated: False, thorough: bool = True
) -> Maximum:
    """`firth` says whether to use that method, once it is known whether the data are separated.

    Unless `thorough`, it settles for the first of that method's maxima that it finds.
    """
    if dataset.strata is not None:
        with numerics():
            return _conditional(dataset.problem, dataset.per_problem_row(dataset.strata))
    solution = dataset.solve()
    if firth(solution.separated):
        with numerics():
            return _firth(solution, thorough)
    plain, space = ordinary(solution), solution.workspace
    if len(dataset.nonparallel) and not solution.separated:
        with numerics():
            return _partial_odds(plain, space, np.setdiff1d(dataset.nonparallel, solution.aliased))
    return plain


def ordinary(solution: Solution) -> Maximum:
    """Of an unpenalised solution."""
    space = solution.workspace
    change = partial(reported_change, space)
    return Maximum(
        SolutionSummary.of(solution), space.objective, solution.theta, space.null_start(), change
    )


def _working_columns(space: Workspace) -> tuple[Floats, Floats]:
    """The intercept and the slopes that a unit of each working coefficient makes."""
    units = np.eye(space.objective.shape[1]) if space.mixing is None else space.mixing
    return space.basis.to_original(units)


def reported_change(space: Workspace) -> Floats:
    """The matrix that takes a workspace's theta to the reported values."""
    (intercepts, slopes), likelihood = _working_columns(space), space.problem.likelihood
    if not likelihood.family.ordered:
        single = np.column_stack([intercepts, slopes]) if space.problem.intercept else slopes
        return single if likelihood.outputs == 1 else np.kron(np.eye(likelihood.outputs), single)
    cuts = np.eye(likelihood.n_cuts + 1)[1:]
    first = np.outer(-intercepts, np.ones(cuts.shape[1]))
    return np.block([[slopes, first], [np.zeros((len(cuts), slopes.shape[1])), cuts]])


def _firth(solution: Solution, thorough: bool) -> Maximum:
    space = whitened(solution.workspace)
    plain, objective = ordinary(solution._replace(workspace=space)), Firth(space.objective)
    finite = None if solution.separated else space.to_working(solution.coefficients)
    search = objective.minimise(plain.null, finite, thorough)
    top = search.point
    coefficients = space.to_original(top.theta)
    summary = plain.summary._replace(
        coefficients=coefficients, loss=top.loss, stop=Stop.CONVERGED, values=search.values
    )
    return replace(plain, summary=summary, objective=objective, theta=top.theta)


def _running(slopes: Floats, spans: Floats) -> list[int]:
    """The columns that a separating direction moves."""
    strength = abs(slopes).max(0) * spans
    return np.flatnonzero(strength > 1e-4 * strength.max()).tolist()


def _partial_odds(plain: Maximum, space: Workspace, columns: Integers) -> Maximum:
    source, cuts = space.problem.source, space.problem.likelihood.n_cuts
    selected = source.select(columns)
    basis = selected.robust_basis(intercept=True)
    objective = PartialOdds(space.objective, selected.in_basis(basis))
    search, direction = minimise_or_diverge(objective, objective.from_parallel(plain.theta))
    top = search.point

    kept = np.delete(np.arange(source.n_columns), plain.summary.aliased)
    free = np.isin(kept, columns)
    intercepts, slopes = _working_columns(space)
    extra = np.column_stack(basis.to_original(np.eye(len(columns) + 1)))
    # By parameter, then the intercept and the free columns, then the threshold.
    by_bound = np.zeros((objective.size, len(columns) + 1, cuts + 1))
    by_bound[: len(slopes)] = np.column_stack([intercepts, slopes[:, free]])[:, :, None]
    by_bound[len(slopes) :, :, 1:] = np.kron(np.eye(cuts)[:, None], extra[:, :, None])
    shared = np.pad(slopes[:, ~free], [(0, objective.size - len(slopes)), (0, 0)])
    change = np.hstack([shared, by_bound[:, 1:].reshape(objective.size, -1), -by_bound[:, 0]])

    summary = plain.summary._replace(loss=top.loss, values=search.values)
    if direction is not None:
        moved = np.tensordot(direction, by_bound[:, 1:], 1).T
        separating = columns[_running(moved, selected.ranges())].tolist()
        summary = summary._replace(stop=Stop.SEPARATED, separating=separating)
    null = objective.from_parallel(plain.null)
    return Maximum(summary, objective, top.theta, null, lambda: change, columns)


def _conditional(problem: Problem, strata: Integers) -> Maximum:
    space, sizes = _within_sets(problem, strata)
    objective, null = Conditional(space.objective.rows, sizes), np.zeros(space.objective.size)
    search, direction = minimise_or_diverge(objective, null)
    top, separating = search.point, []
    if direction is not None:
        separating = _running(space.to_original(direction).slopes, space.problem.source.ranges())
    everything = np.arange(problem.source.n_columns)
    summary = SolutionSummary(
        problem.likelihood,
        False,
        space.to_original(top.theta),
        Stop.SEPARATED if separating else Stop.CONVERGED,
        search.values,
        [] if space.kept is None else np.delete(everything, space.kept).tolist(),
        separating,
        problem.totals(),
        top.loss,
        objective.evaluate(null).loss,
    )
    return Maximum(summary, objective, top.theta, null, partial(reported_change, space))


def _within_sets(problem: Problem, strata: Integers) -> tuple[Workspace, Integers]:
    """The sets that have both outcomes, each row less the first of its set; and their sizes."""
    rows, sizes = informative_rows(strata, problem.labels)
    source = problem.source
    values = source.take(rows).dot(slice(None), np.eye(source.n_columns))
    first = values[:, sizes.cumsum() - sizes].repeat(sizes, axis=1)
    values -= first
    values[abs(values) <= source.rounding * abs(first)] = 0.0
    if not values.any():
        raise DataError("No predictor varies within a set of strata, so nothing can be estimated.")
    weights, offset = (
        None if values is None else values[rows] for values in (problem.weights, problem.offset)
    )
    within = problem._replace(
        source=Dense(values.T), labels=problem.labels[rows], weights=weights, offset=offset
    )._replace(intercept=False)
    space = Workspace(within, within.source.robust_basis(intercept=False))
    rank = check_rank(space.objective, space.basis, None, source.rounding)
    return space.narrowed(*rank), sizes
