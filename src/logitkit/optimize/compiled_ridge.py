"""A binary ridge on a hundred or more dense columns that fit the cache, and are distinct.

Compiled conjugate gradients then take a fraction of the time that forming Hessians would.
"""

from logitkit.optimize.costs import ProblemSize, plan
from logitkit.optimize.newton.conjugate_gradients import LARGE
from logitkit.optimize.problem import Coefficients, Problem, Solution
from logitkit.optimize.proximal.certificate import FINEST_PROOF
from logitkit.optimize.proximal.working_set import WorkingSet
from logitkit.optimize.sampling import has_distinct_columns

_FEWEST_PRODUCTS = 24  # by the cost model, whose products are those that Python takes
_COMPILED_SAVING = 6


def _patience(problem: Problem, accuracy: float) -> int:
    """How many products cost as much as Hessians do. Zero if they do not suit the problem."""
    source = problem.source
    n_rows, size = source.n_rows, source.n_columns + problem.intercept
    cached = source.entries == source.n_columns and n_rows * size <= LARGE
    if not (cached and problem.likelihood.has_fused_terms and accuracy >= FINEST_PROOF):
        return 0
    products = plan(ProblemSize(n_rows, size, 1, size), accuracy).products
    if products < _FEWEST_PRODUCTS or problem.rehearsal() or not has_distinct_columns(source):
        return 0
    return _COMPILED_SAVING * products


class CompiledRidge:
    """The active-set method on one ridge after another, until it fails: a weaker one is harder."""

    def __init__(
        self, problem: Problem, start: Coefficients | None, accuracy: float, max_iter: int
    ) -> None:
        self._limits = accuracy, max_iter, (patience := _patience(problem, accuracy))
        self._method = WorkingSet(problem, start, None) if patience else None

    def solve(self, problem: Problem) -> Solution | None:
        """None if the problem is left to Newton's method."""
        found = self._method and self._method.by_active_set(problem, *self._limits)
        if found is None:
            self._method = None
        return found
