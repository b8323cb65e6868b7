"""Coefficients as they are reported, with Wald errors, tests and intervals."""

from dataclasses import dataclass, replace
from math import erfc, sqrt
from statistics import NormalDist

import numpy as np
from scipy.linalg import block_diag

from logitkit.arrays import Floats
from logitkit.errors import DataError, OptionError
from logitkit.solvers import Problem, Solution
from logitkit.solvers.costs import MOST_HESSIAN_PARAMETERS
from logitkit.solvers.linalg import Cholesky
from logitkit.threads import serial_blas


@dataclass(frozen=True)
class Estimates:
    """`values`, and all that derives from it, runs through `coef` row by row, then `thresholds`."""

    terms: tuple[str, ...]
    coef: Floats
    """(outputs, terms)."""
    thresholds: Floats
    covariance: Floats | None = None
    """None where Wald inference does not hold."""

    @property
    def values(self) -> Floats:
        return np.concatenate([self.coef.ravel(), self.thresholds])

    @property
    def errors(self) -> Floats:
        """Standard errors; NaN without a covariance."""
        if self.covariance is None:
            return np.full(self.coef.size + len(self.thresholds), np.nan)
        return np.sqrt(self.covariance.diagonal())

    @property
    def z(self) -> Floats:
        return self.values / self.errors

    @property
    def p_values(self) -> Floats:
        return np.array([erfc(abs(z) / sqrt(2)) for z in self.z])

    def interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """The Wald interval's two ends."""
        if not 0 < level < 1:
            raise OptionError(f"level must be between 0 and 1, such as 0.95, not {level!r}.")
        reach = NormalDist().inv_cdf(0.5 + level / 2) * self.errors
        return self.values - reach, self.values + reach


def require_covariance(problem: Problem, cure: str) -> None:
    """Refuse at once a fit whose standard errors would need too large a matrix."""
    likelihood = problem.likelihood
    size = (problem.source.n_columns + problem.intercept) * likelihood.outputs + likelihood.n_cuts
    if size > MOST_HESSIAN_PARAMETERS:
        raise DataError(
            f"Standard errors for {size:,} coefficients need a dense {size:,} x {size:,} Hessian "
            f"of {8e-9 * size * size:,.1f} GB; the limit is {MOST_HESSIAN_PARAMETERS:,} "
            f"coefficients. {cure}"
        )


def estimate(solution: Solution, estimates: Estimates) -> Estimates:
    """Add the covariance, from one exact information matrix at the optimum."""
    space = solution.workspace
    problem, objective = space.problem, space.objective
    likelihood = problem.likelihood
    with np.errstate(all="ignore"), serial_blas():
        information = objective.information(solution.theta)
        factor = Cholesky(information)
        # Along a valley that is flat to working precision, damping leaves the errors vast.
        root = (factor if factor.ok else factor.damped()).inverse_root()
        # Row j of `change` says how working coefficient j moves the reported ones.
        units = np.eye(objective.shape[1]) if space.mixing is None else space.mixing
        intercepts, slopes = space.basis.to_original(units)
        if likelihood.family == "ordinal":
            change = block_diag(slopes, np.eye(likelihood.n_cuts + 1)[1:])
            change[: len(slopes), slopes.shape[1] :] = -intercepts[:, None]
        else:
            own = np.column_stack([intercepts, slopes]) if problem.intercept else slopes
            change = np.kron(np.eye(likelihood.outputs), own)
        spread = root @ change
        return replace(estimates, covariance=spread.T @ spread)
