"""A ridge on many dense columns that fit the cache, and are distinct.

Compiled conjugate gradients then take a fraction of the time that forming Hessians would.
"""

from logitkit.optimize.costs import ProblemSize, plan
from logitkit.optimize.newton.conjugate_gradients import LARGE
from logitkit.optimize.problem import Coefficients, Problem, Solution, solution_at
from logitkit.optimize.proximal.certificate import FINEST_PROOF
from logitkit.optimize.proximal.working_set import WorkingSet
from logitkit.optimize.sampling import has_distinct_columns

_FEWEST_PRODUCTS = 24  # by the cost model, whose products are those that Python takes
_COMPILED_SAVING = 6
_MOST_PRODUCTS = 600
_MOST_OUTPUTS = 9


def _patience(problem: Problem, accuracy: float) -> int:
    """How many products cost as much as Hessians do. Zero if they do not suit the problem."""
    source, likelihood, outputs = problem.source, problem.likelihood, problem.likelihood.outputs
    n_rows, width = source.n_rows, source.n_columns + problem.intercept
    cached = source.entries == source.n_columns and n_rows * width <= LARGE
    # Each class reads the columns anew, where Python's products serve them all at once.
    few = outputs <= (_MOST_OUTPUTS if n_rows <= 8 * width else _MOST_OUTPUTS // 3)
    if not (cached and few and not likelihood.n_cuts and accuracy >= FINEST_PROOF):
        return 0
    products = plan(ProblemSize(n_rows, width, outputs, outputs * width), accuracy).products
    if products < _FEWEST_PRODUCTS or problem.rehearsal() or not has_distinct_columns(source):
        return 0
    return min(_COMPILED_SAVING * products, _MOST_PRODUCTS)


class CompiledRidge:
    """The active-set method on one ridge after another, until it fails: a weaker one is harder."""

    def __init__(
        self, problem: Problem, start: Coefficients | None, accuracy: float, max_iter: int
    ) -> None:
        self._limits = accuracy, max_iter, (patience := _patience(problem, accuracy))
        self._method = None
        if patience:
            start = start and start.for_every_class(problem.likelihood)
            self._method = WorkingSet(problem.with_every_class(), start, None)

    def solve(self, problem: Problem) -> Solution | None:
        """None if the problem is left to Newton's method."""
        if self._method is None:
            return None
        found = self._method.by_active_set(problem.with_every_class(), *self._limits)
        if found is None:
            self._method = None
        elif problem.likelihood.family.by_class:
            coefficients = found.coefficients.against_first_class(problem.likelihood)
            return solution_at(problem, coefficients)._replace(values=found.values)
        return found
