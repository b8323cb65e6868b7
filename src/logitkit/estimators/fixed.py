"""Estimators whose penalty is given: their `fit`, and paths."""

from math import inf
from typing import Any, NamedTuple, Self

import numpy as np

from logitkit.arrays import Floats
from logitkit.estimators.base import Estimator, read_Cs, require_number, warn_about
from logitkit.optimize import PenaltyPath, Solution
from logitkit.penalties.elastic_net import ElasticNet
from logitkit.runtime.progress import Progress
from logitkit.runtime.threads import serial_blas


class Path(NamedTuple):
    """Fits along a run of penalties. Each of `coefs` is shaped like `coef_`."""

    Cs: Floats
    coefs: Floats
    intercepts: Floats
    """For an ordinal model, the thresholds."""


class FixedPenalty(Estimator):
    """An estimator whose penalty is given."""

    C: float
    l1_ratio: float | None

    def _penalty(self) -> ElasticNet | None:
        require_number("C", self.C, 1e-300, inf, "a positive number, or np.inf for no penalty")
        if inf == self.C:
            return None
        return ElasticNet(float(self.C), float(self._l1_ratio()), self.scale)

    def _l1_ratio(self) -> float:
        ratio = 0.0 if self.l1_ratio is None else self.l1_ratio
        require_number("l1_ratio", ratio, 0, 1, "between 0 and 1")
        return ratio

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to an array, a sparse matrix or a table. Weights are counts; 0 removes a row.

        Args:
            X: An array, a sparse matrix or a table, with a row for each observation.
            y: The rows' classes.
            sample_weight: A weight for each row.

        Returns:
            The estimator itself.

        Examples:
            >>> lk.LogisticRegression(C=0.1).fit(X, y)
        """
        if self.flexible:
            from logitkit.estimators.flexible import fit_flexibly

            fit_flexibly(self, X, y, sample_weight)
            return self
        penalty = self._penalty()
        self._require_lasso(penalty.l1_ratio if penalty else 0)
        with self._threads():
            self._fit(self._read(X, y, sample_weight, penalty is not None), penalty)
        return self

    def path(self, X: Any, y: Any, Cs: Any = 100, sample_weight: Any = None) -> Path:
        """Fit at each of `Cs`, in the order given, each from the fit before.

        A number asks for that many values, from the strongest penalty that matters to a weak one.
        The estimator itself is left as it is.

        Args:
            X: An array, a sparse matrix or a table, with a row for each observation.
            y: The rows' classes.
            Cs: Values of C, or how many to choose.
            sample_weight: A weight for each row.

        Returns:
            The values of C, and for each the coefficients and the intercepts.

        Examples:
            >>> Cs, coefs, intercepts = lk.LogisticRegression(l1_ratio=1).path(X, y, Cs=20)
        """
        ratio, wanted = self._l1_ratio(), read_Cs(Cs)
        self._require_lasso(ratio)
        with (
            self._threads(),
            np.errstate(all="ignore"),
            serial_blas(),
            Progress("Path") as progress,
        ):
            given = self._read(X, y, sample_weight, penalised=True)
            path = PenaltyPath(given.problem, self.scale, given.penalty_factors)
            grid = path.grid([ratio], wanted) if isinstance(wanted, int) else wanted
            order, progress.total = np.argsort(grid), len(grid)
            fits, troubled = dict[int, tuple[Floats, Floats]](), dict[int, Solution]()

            def keep(step: int, solution: Solution) -> None:
                fits[order[step]] = self._shown(solution.coefficients, len(given.classes))
                if solution.aliased or not solution.converged:
                    troubled[step] = solution
                progress.advance()

            path.walk(grid[order], ratio, self._accuracy(), self.max_iter, keep)
            for step in sorted(troubled):
                warn_about(troubled[step], given.features)
        coefs, intercepts = zip(*(fits[place] for place in range(len(grid))), strict=True)
        return Path(grid, np.array(coefs), np.array(intercepts))
