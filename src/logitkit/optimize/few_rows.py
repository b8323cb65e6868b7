"""A ridge with more columns than rows, as a problem with one column for each row.

The optimal slopes are a mix of the rows. So with K = X inverse(ridge) X' = L L', the fit on X is
that on L under a ridge of 1. K loses the digits of columns that are small beside others, so its
answer is only a start, which the usual steps check.
"""

from operator import add

import numpy as np

from logitkit.arrays import Floats
from logitkit.matrices import Dense, over_blocks, transposed_product
from logitkit.matrices.cholesky import Cholesky
from logitkit.optimize.newton.conjugate_gradients import LARGE
from logitkit.optimize.newton.solver import solve_by_products, solve_smooth
from logitkit.optimize.problem import Coefficients, Problem, Solution, Workspace
from logitkit.optimize.proximal.working_set import WorkingSet
from logitkit.penalties.penalty import Penalty
from logitkit.runtime.threads import numerics

_MOST_ROWS = 1500  # beyond them, K costs more than the passes that it saves
_STRIP = 1024  # columns


def has_few_rows(problem: Problem) -> bool:
    """Whether the n by n form is likely to be quicker. Columns without a penalty must be few."""
    source, ridge = problem.source, problem.penalty.ridge
    n_rows, n_columns = source.n_rows, source.n_columns
    if ridge is None or n_columns < max(200, 3 * n_rows) or source.entries < n_columns:
        return False
    few = n_rows <= _MOST_ROWS and np.count_nonzero(ridge == 0) < n_rows / 2
    return bool(few) and problem.rehearsal() is None


def by_products(problem: Problem, accuracy: float, max_iter: int) -> Solution | None:
    """A single fit by conjugate gradients, if they take less time than the n by n form would.

    They do on columns that are hardly correlated, unless the rows are very few.
    """
    n_rows, n_columns = problem.source.n_rows, problem.source.n_columns
    if problem.likelihood.outputs > 1:
        return None
    if n_rows * n_columns > LARGE:  # whose products are cheaper, in 8 bits
        few = n_rows <= min(max(200, n_columns / 10), 700)
        return None if few else solve_by_products(problem, accuracy, max_iter, 80)
    if 12 * n_rows < n_columns:
        return None
    return WorkingSet(problem, None, None).by_active_set(problem, accuracy, max_iter, patience=150)


def row_space_form(problem: Problem) -> Problem | None:
    """Without a penalty, on columns whose ridge of 1 predicts as this problem's own ridge does.

    None where that would be no smaller.
    """
    source = problem.source
    if source.n_rows > min(_MOST_ROWS, source.entries):
        return None
    with numerics():
        return problem.unpenalised()._replace(source=RowSpace(problem).source)


class RowSpace:
    """The n by n form of a ridge problem, and of those whose ridge is a multiple of its own."""

    def __init__(self, problem: Problem) -> None:
        self._space = Workspace(problem, problem.source.robust_basis(problem.intercept))
        objective = self._space.objective
        assert objective.ridge is not None
        self._matrix, self._ridge = objective.rows.matrix, objective.ridge
        self._spared = np.flatnonzero(self._ridge == 0)
        self._inverse = np.divide(1, self._ridge, np.zeros(len(self._ridge)), where=self._ridge > 0)
        kernel = self._kernel(single=True)
        if not np.isfinite(kernel).all() and not np.isfinite(kernel := self._kernel(False)).all():
            raise problem.overflow()
        self._lower = Cholesky(kernel).usable().lower
        self.source = self._columns()
        self._last: Coefficients | None = None

    def _kernel(self, single: bool) -> Floats:
        n_rows, units = self._matrix.n_rows, np.sqrt(self._inverse)
        # float32 is twice as quick, and serves where the ridge treats the columns alike.
        alike = single and units.max() <= min(30 * np.median(units), 1e6) and units.max() > 1e-6
        precision = np.float32 if alike else np.float64

        def share(columns: slice) -> Floats:
            chosen = np.arange(columns.start, columns.stop)
            strip = np.empty((len(chosen), n_rows), precision)
            self._matrix.gather(chosen, strip, np.arange(len(chosen)))
            strip *= units[columns, None].astype(precision)
            return np.asarray(strip.T.dot(strip), np.float64)

        kernel: Floats = over_blocks(share, len(units), max(_STRIP, 2 * n_rows), add)
        # Centring has made it singular, or nearly.
        np.einsum("ii->i", kernel)[:] *= 1 + (3e-6 if alike else 1e-12)
        return kernel

    def _columns(self) -> Dense:
        """Those without a penalty, and then L."""
        spared = self._spared[int(self._space.problem.intercept) :]
        columns = np.empty((len(spared), self._matrix.n_rows))
        self._matrix.gather(spared, columns, np.arange(len(spared)))
        return Dense(np.hstack([columns.T, self._lower]))

    def solve(self, problem: Problem, accuracy: float, max_iter: int) -> Solution:
        """Solve the small form, from its last solution, and finish on the columns themselves."""
        given, first = problem.penalty.ridge, self._space.problem.penalty.ridge
        assert given is not None
        assert first is not None
        ridge = np.zeros(self.source.n_columns)
        ridge[-len(self._lower) :] = given.max() / first.max()
        small = problem._replace(source=self.source, penalty=Penalty(ridge=ridge))
        rough = solve_smooth(small, 1e-4 * accuracy, max_iter, self._last)
        self._last, steps = rough.coefficients, len(rough.values) - 1
        start, space = self._on_columns(self._last), self._space.with_penalty(problem)
        solution = solve_smooth(problem, accuracy, max_iter - steps, start, space=space)
        return solution._replace(values=rough.values[:-1] + solution.values)

    def _on_columns(self, small: Coefficients) -> Coefficients:
        from scipy.linalg import solve_triangular

        (intercepts, slopes, cuts), n_rows = small, len(self._lower)
        mix = solve_triangular(self._lower, slopes[:, -n_rows:].T, lower=True, trans=1)
        coef = transposed_product(self._matrix, np.ascontiguousarray(mix.T)) * self._inverse
        heads = [intercepts[:, None]] if self._space.problem.intercept else []
        coef[:, self._spared] = np.hstack([*heads, slopes[:, :-n_rows]])
        return self._space.to_original(self._space.objective.join(coef, cuts))
