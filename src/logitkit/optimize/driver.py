"""The way in: each problem goes to the solver that suits its penalty."""

from contextlib import AbstractContextManager, nullcontext

import numpy as np

from logitkit.arrays import Integers
from logitkit.errors import ConvergenceError, OptionError
from logitkit.matrices.quantised import QuantisedColumns
from logitkit.optimize.compiled_ridge import CompiledRidge
from logitkit.optimize.few_rows import RowSpace, by_products, has_few_rows
from logitkit.optimize.newton.solver import solve_smooth
from logitkit.optimize.problem import (
    ESTIMATOR_ACCURACY,
    FULL_ACCURACY,
    Coefficients,
    Problem,
    Solution,
    Stop,
)
from logitkit.optimize.proximal.working_set import WorkingSet
from logitkit.runtime.threads import serial_blas

_MANY_STEPS = 12  # more than a finite optimum usually takes
_LONG_VECTOR = 10_000  # OpenBLAS shares out a longer inner product


def is_threaded(problem: Problem) -> bool:
    """Whether its products are large enough for BLAS to start threads of its own."""
    source = problem.source
    products = source.n_rows * ((source.entries + 1) * problem.likelihood.outputs) ** 2
    return products > 1e6 or source.n_columns > _LONG_VECTOR


def limit_if_threaded(problem: Problem) -> AbstractContextManager[None]:
    """BLAS on one thread, unless the problem is too small to need that."""
    return serial_blas() if is_threaded(problem) else nullcontext()


def solve(
    problem: Problem,
    accuracy: float = FULL_ACCURACY,
    max_iter: int = 300,
    start: Coefficients | None = None,
    resume: Solution | None = None,
) -> Solution:
    """Minimise to within a relative `accuracy`, or find out why that cannot be done.

    `resume` is an earlier solution of this very problem, whose choice of columns is kept.
    """
    with np.errstate(all="ignore"), limit_if_threaded(problem):
        if problem.penalty.is_zero or resume is not None:
            return solve_smooth(problem, accuracy, max_iter, start, resume)
        return PathSolver(accuracy, max_iter, start, once=True).solve(problem)


def solve_fully(problem: Problem, start: Coefficients | None = None) -> Solution:
    """Reach the precision that inference needs, or show separation, or raise."""
    solution = solve(problem, problem.inference_accuracy(), start=start)
    if not solution.converged and not solution.separated:
        raise ConvergenceError(
            f"The fit did not converge: {solution.stop.value} after {len(solution.values) - 1} "
            "steps. Look for extreme values in the columns, weights and offset, or add a penalty."
        )
    return solution


def _free_columns(problem: Problem) -> Integers:
    """Those with neither a penalty nor a bound."""
    free = problem.free_columns().nonzero()[0]
    if problem.penalty.bounds is not None and problem.likelihood.family.by_class:
        unpenalised = problem.penalty.unpenalised_columns(problem.source.n_columns)
        if unpenalised.sum() > len(free):
            raise OptionError(
                "In a multinomial model a column with bounds needs a penalty too: without one, "
                "all classes can shift together until the bounds mean nothing."
            )
    return free


class PathSolver:
    """Fits one set of rows under penalties that differ in strength, each from the fit before."""

    def __init__(
        self,
        accuracy: float,
        max_iter: int,
        start: Coefficients | None = None,
        copy: QuantisedColumns | None = None,
        once: bool = False,
    ) -> None:
        self._accuracy, self._max_iter, self._start, self._copy = accuracy, max_iter, start, copy
        self._once = once
        self._working_set: WorkingSet | None = None
        self._row_space: RowSpace | None = None
        self._ridge: CompiledRidge | None = None
        self._free_columns: Integers | None = None
        self._free: Solution | None = None

    def solve(self, problem: Problem) -> Solution:
        """Callers hold BLAS to one thread and silence floating-point warnings."""
        if self._free_columns is None:
            self._free_columns = _free_columns(problem)
        free = self._free_columns
        if not len(free):
            return self._solve(problem)
        # The penalty rules out redundancy and separation, except among the columns it spares.
        if self._free is None:
            self._free = solve(problem.unpenalised().select(free), ESTIMATOR_ACCURACY)
        aliased, separating = (
            free[part].tolist() for part in (self._free.aliased, self._free.separating)
        )
        if aliased:
            kept = np.delete(np.arange(problem.source.n_columns), aliased)
            solution = self._solve(problem.select(kept))
            coefficients = solution.coefficients.spread(kept, problem.source.n_columns)
            solution = solution._replace(coefficients=coefficients, aliased=aliased)
        else:
            solution = self._solve(problem)
        return (
            solution._replace(stop=Stop.SEPARATED, separating=separating)
            if separating
            else solution
        )

    def _solve(self, problem: Problem) -> Solution:
        start = self._start
        if start is not None and start.slopes.shape[1] != problem.source.n_columns:
            start = None
        if problem.penalty.is_smooth and start is None and has_few_rows(problem):
            if self._once and (found := by_products(problem, self._accuracy, self._max_iter)):
                return found
            self._row_space = self._row_space or RowSpace(problem)
            return self._row_space.solve(problem, self._accuracy, self._max_iter)
        if problem.penalty.is_smooth:
            start = start and start.against_first_class(problem.likelihood)
            limits = self._accuracy, self._max_iter
            self._ridge = self._ridge or CompiledRidge(problem, start, *limits)
            solution = self._ridge.solve(problem) or solve_smooth(problem, *limits, start)
            self._start = solution.coefficients
            return solution
        if start is None and (sample := problem.rehearsal()):
            start = PathSolver(ESTIMATOR_ACCURACY, self._max_iter)._solve(sample).coefficients
        given, problem = problem, problem.with_every_class()
        if self._working_set is None:
            self._working_set = WorkingSet(
                problem, start and start.for_every_class(problem.likelihood), self._copy
            )
        solution = self._working_set.solve(problem, self._accuracy, self._max_iter)
        intercepts, slopes, _ = solution.coefficients
        if problem.likelihood.family.by_class:
            free = problem.free_columns()
            intercepts -= intercepts.mean()
            slopes[:, free] -= slopes[:, free].mean(0)
        if problem.penalty.bounds is None or len(solution.values) <= _MANY_STEPS:
            return solution
        # A column with no penalty can also run off on the side that has no bound.
        lower, upper = problem.penalty.bounds
        off_bounds = ((lower < slopes) & (slopes < upper)).any(0) & np.isinf(upper - lower)
        loose = np.flatnonzero(
            problem.penalty.unpenalised_columns(problem.source.n_columns) & off_bounds
        )
        if len(loose):
            check = solve(given.unpenalised().select(loose), ESTIMATOR_ACCURACY)
            if check.separated:
                return solution._replace(
                    stop=Stop.SEPARATED, separating=loose[check.separating].tolist()
                )
        return solution
