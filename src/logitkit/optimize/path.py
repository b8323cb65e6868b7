"""Penalties as users state them, and the range of strengths over which they matter."""

from collections.abc import Callable, Iterator
from threading import Event

import numpy as np

from logitkit.arrays import Floats, Mask
from logitkit.errors import OptionError
from logitkit.matrices import Dense, Sparse
from logitkit.matrices.quantised import QuantisedColumns
from logitkit.optimize.driver import PathSolver, solve
from logitkit.optimize.problem import ESTIMATOR_ACCURACY, Coefficients, Problem, Solution, Workspace
from logitkit.optimize.proximal.active_columns import most_compressed
from logitkit.optimize.proximal.screening import quantised_copy
from logitkit.penalties.elastic_net import PenaltyFactors
from logitkit.runtime.threads import map_reduce, serial_blas

_LARGE = 10_000_000  # values; with fewer, two stretches would mostly wait for the GIL
_LARGE_UNFACTORED = 40_000  # the same for sparse or grouped columns, whose fits take longer
_LONG = 30
_SCREENED = 5  # fits, from which a copy of the columns repays itself


class PenaltyPath:
    """Puts penalties on one problem. Its rows alone decide the columns' scales."""

    def __init__(
        self, problem: Problem, scale: str | None, penalty_factors: PenaltyFactors
    ) -> None:
        self._problem, source = problem, problem.source
        self.units = self._lasso = self._ridge = np.ones(source.n_columns)
        if scale is not None:
            units = source.moments(problem.weights)[1] if scale == "standard" else source.ranges()
            scaled = (
                units > 0
                if penalty_factors.unscaled is None
                else (units > 0) & ~penalty_factors.unscaled
            )
            self.units = self._lasso = np.where(scaled, units, 1.0)
            self._ridge = self._lasso**2
        if penalty_factors.factors is not None:
            self._lasso, self._ridge = (
                penalty_factors.factors * self._lasso,
                penalty_factors.factors * self._ridge,
            )
        self._copy: QuantisedColumns | None = None
        self._groups = None
        if penalty_factors.groups is not None:
            _, self._groups, sizes = np.unique(
                penalty_factors.groups, return_inverse=True, return_counts=True
            )
            self._lasso = self._lasso * np.sqrt(sizes)[self._groups]  # as Yuan and Lin weigh them
            self._refuse_bounds(sizes[self._groups] > 1)

    def _refuse_bounds(self, shared: Mask) -> None:
        bounds, by_class = self._problem.penalty.bounds, self._problem.likelihood.family.by_class
        if bounds is not None and (np.isfinite(bounds).any(0) & (shared | by_class)).any():
            raise OptionError(
                "With penalty_groups, a term that has several coefficients cannot have bounds. "
                "Leave out one or the other."
            )

    def at(self, C: float, l1_ratio: float) -> Problem:
        """The problem under this penalty."""
        penalty = self._problem.penalty._replace(
            ridge=(1 - l1_ratio) / C * self._ridge if l1_ratio < 1 else None,
            lasso=l1_ratio / C * self._lasso if l1_ratio > 0 else None,
            groups=self._groups,
        )
        return self._problem._replace(penalty=penalty)

    def solutions(
        self,
        Cs: Floats,
        l1_ratio: float,
        accuracy: float = ESTIMATOR_ACCURACY,
        max_iter: int = 300,
        start: Coefficients | None = None,
    ) -> Iterator[Solution]:
        """The fit at each C in turn, started from the one before. Callers hold `numerics`."""
        self._prepare(Cs, l1_ratio)
        solver = PathSolver(accuracy, max_iter, start, self._copy)
        return (solver.solve(self.at(C, l1_ratio)) for C in Cs)

    def _prepare(self, Cs: Floats, l1_ratio: float) -> None:
        """Copy the columns for screening, if enough lasso fits are to come."""
        if self._copy is None and l1_ratio > 0 and len(Cs) >= _SCREENED:
            self._copy = quantised_copy(self._problem)

    def walk(
        self,
        Cs: Floats,
        l1_ratio: float,
        accuracy: float,
        max_iter: int,
        keep: Callable[[int, Solution], None],
    ) -> None:
        """Give `keep` the place and the fit of each of the rising `Cs`, in any order.

        A long lasso path is walked in two stretches at once, as most of its steps are too small
        for threads to share. The cut does not depend on their number, so neither does the answer.
        """
        ends, stopped = [0, len(Cs)], Event()
        if l1_ratio > 0 and len(Cs) >= _LONG and (share := self._first_stretch()):
            ends.insert(1, round(share * len(Cs)))

        def stretch(number: int) -> None:
            first, last = ends[number : number + 2]
            solutions = self.solutions(Cs[first:last], l1_ratio, accuracy, max_iter)
            for place, solution in enumerate(solutions, first):
                if stopped.is_set():
                    return
                keep(place, solution)

        self._prepare(Cs, l1_ratio)  # one copy for both
        try:
            map_reduce(stretch, len(ends) - 1, lambda *_: None)
        finally:
            stopped.set()

    def _first_stretch(self) -> float | None:
        """Its share of a path: weaker penalties take longer, and their stretch has a cold start.

        None if the path is to be walked in one.
        """
        source = self._problem.source
        values = source.n_rows * source.entries
        if isinstance(source, Sparse):
            most = most_compressed(self._groups is not None)
            return 0.83 if _LARGE_UNFACTORED < values <= most else None
        if not isinstance(source, Dense):
            return None
        if self._groups is not None:
            return 0.74 if values > _LARGE_UNFACTORED else None
        return 0.68 if values > _LARGE else None

    def span(self, l1_ratio: float) -> tuple[float, float]:
        """From the C that leaves the slopes at or near zero, to one that hardly restrains them."""
        problem, penalised = self._problem, self._lasso > 0
        # With more columns than rows, weak penalties only overfit, and slowly.
        reach = 1e4 if problem.source.n_rows > problem.source.n_columns else 1e2
        with np.errstate(all="ignore"), serial_blas():
            if l1_ratio > 0:
                ratios = np.where(penalised, self._gradient_at_zero() / self._lasso, 0)
                if self._groups is not None:
                    ratios = np.sqrt(np.bincount(self._groups, (ratios**2).sum(0)))
                steepest = abs(ratios).max(initial=0)
                if steepest > 0:
                    # Just inside the limit, so that rounding lets no slope in.
                    strongest = (1 - 1e-6) * l1_ratio / steepest
                    return strongest, strongest * reach / l1_ratio
            problem.source.check_finite()
            shares = problem.totals() / problem.totals().sum()
            information = problem.totals().dot(1 - shares) / len(shares)
            curvatures = information * problem.source.moments(problem.weights)[1] ** 2 / self._ridge
        curvatures = curvatures[penalised & (curvatures > 0)]
        return (
            (0.01 / curvatures.max(), reach / np.median(curvatures))
            if len(curvatures)
            else (1e-4, 1e4)
        )

    def _gradient_at_zero(self) -> Floats:
        """The loss's gradient, once the free columns have done what they can."""
        problem = self._problem.unpenalised()
        free, columns = np.flatnonzero(self._lasso == 0), problem.source.n_columns
        null = solve(problem.select(free), ESTIMATOR_ACCURACY**2).coefficients.spread(free, columns)
        problem = problem.with_every_class()
        space = Workspace(problem, problem.source.robust_basis(problem.intercept))
        point = space.objective.evaluate(space.to_working(null.for_every_class(problem.likelihood)))
        if not np.isfinite(point.gradient).all():
            raise problem.overflow()
        gradient = space.objective.split(point.gradient)[0][:, int(problem.intercept) :]
        return np.asarray(gradient * space.basis.scale)

    def grid(self, l1_ratios: list[float], count: int) -> Floats:
        """Values of C, evenly spaced in their logarithm, the strongest penalty first."""
        strongest, weakest = zip(*map(self.span, l1_ratios), strict=True)
        return np.geomspace(min(strongest), max(weakest), count)
