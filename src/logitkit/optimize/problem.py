"""What is asked of a solver, and what it gives back, in the data's own units."""

from copy import copy
from dataclasses import dataclass, replace
from enum import Enum
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers, Mask
from logitkit.errors import DataError
from logitkit.families import Likelihood
from logitkit.families.multinomial import per_class
from logitkit.matrices import Basis, Mixed, Source, Stored, block_size
from logitkit.matrices.stored import Derived
from logitkit.optimize.objective import Objective, Rows
from logitkit.penalties.penalty import NO_PENALTY, Penalty
from logitkit.runtime.threads import numerics

ESTIMATOR_ACCURACY = 1e-7
FULL_ACCURACY = 1e-18
_FULL_ACCURACY_ROWS = 100_000


class Stop(Enum):
    """Why iteration ended."""

    CONVERGED = "it converged"
    SEPARATED = "no finite optimum exists"
    OUT_OF_STEPS = "it ran out of iterations"
    STALLED = "rounding errors stopped its progress"


class Problem(NamedTuple):
    """Minimise sum(weights * loss) + penalty. Every class has rows."""

    source: Source
    labels: Integers
    counts: Integers
    """Rows per class."""
    likelihood: Likelihood
    weights: Floats | None = None
    """Positive."""
    offset: Floats | None = None
    intercept: bool = True
    penalty: Penalty = NO_PENALTY

    def totals(self) -> Floats:
        """Weight per class."""
        if self.weights is None:
            return self.counts
        return np.bincount(self.labels, self.weights, len(self.counts))

    def entropy(self) -> float:
        """The loss of predicting the class shares for every row."""
        totals = self.totals()
        return float(-totals.dot(np.log(totals / totals.sum())))

    def select(self, columns: Integers) -> "Problem":
        """The same problem on fewer columns."""
        return self._replace(
            source=self.source.select(columns), penalty=self.penalty.select(columns)
        )

    def unpenalised(self) -> "Problem":
        """Without the penalty and the bounds."""
        return self._replace(penalty=NO_PENALTY)

    def with_every_class(self) -> "Problem":
        """With a vector for each of a softmax's classes, the first included."""
        return self._replace(likelihood=self.likelihood.with_every_class())

    def free_columns(self) -> Mask:
        """The columns that have neither a penalty nor a bound."""
        return self.penalty.free_columns(self.source.n_columns)

    def objective(self, space: "Workspace") -> Objective:
        """The loss and the ridge, in a workspace's coordinates."""
        problem = self if space.kept is None else self.select(space.kept)
        matrix = problem.source.in_basis(space.basis)
        ridge = space.working_ridge(problem.penalty.ridge)
        if space.mixing is not None:
            matrix = Mixed(matrix, space.mixing)
            ridge = None if ridge is None else space.mixing * ridge @ space.mixing.T
        # Only a fused pass over the caller's own rows is as quick as one over a small copy.
        slow = space.mixing is not None or not self.likelihood.has_fused_terms
        if slow and isinstance(matrix, Derived) and matrix.n_rows <= block_size(matrix.n_columns):
            matrix = Stored(matrix.dense(np.float64))
        rows = Rows(matrix, problem.labels, problem.weights, problem.offset)
        return Objective(rows, problem.likelihood, ridge)

    def rehearsal(self) -> "Problem | None":
        """A far cheaper problem with nearly the same answer, if there is one at hand."""
        return None

    def inference_accuracy(self) -> float:
        """The relative gap at which estimates are precise enough for errors and tests."""
        if self.source.n_rows <= _FULL_ACCURACY_ROWS:
            return FULL_ACCURACY
        # That is 0.0003 standard errors. The errors themselves move more, if a row is far out.
        return min(5e-8 / self.entropy(), 1e-10)

    def overflow(self) -> DataError:
        """The error for a loss that is not finite: a NaN's or an infinity's, if there is one."""
        self.source.check_finite()
        return DataError("Some values are so large that their squares overflow. Rescale them.")


class Coefficients(NamedTuple):
    """eta = intercepts + slopes @ x, and the likelihood's cuts."""

    intercepts: Floats
    slopes: Floats
    """(outputs, columns)."""
    cuts: Floats

    def thresholds(self) -> Floats:
        """An ordinal model's cut points, which absorb the intercept."""
        return np.concatenate([-self.intercepts, self.cuts - self.intercepts])

    def against_first_class(self, likelihood: Likelihood) -> "Coefficients":
        """Turn one vector per class into the differences that the likelihood takes."""
        intercepts, slopes, cuts = self
        if len(slopes) == likelihood.outputs:
            return self
        return Coefficients(intercepts[1:] - intercepts[0], slopes[1:] - slopes[0], cuts)

    def for_every_class(self, likelihood: Likelihood) -> "Coefficients":
        """Turn a softmax's differences into one vector per class, summing to zero."""
        intercepts, slopes, cuts = self
        if not likelihood.family.by_class or len(slopes) == likelihood.n_classes:
            return self
        return Coefficients(per_class(intercepts[:, None])[:, 0], per_class(slopes), cuts)

    def spread(self, columns: Integers, n_columns: int) -> "Coefficients":
        """Place the slopes at these columns of a wider matrix, with zeros elsewhere."""
        slopes = np.zeros((len(self.slopes), n_columns))
        slopes[:, columns] = self.slopes
        return self._replace(slopes=slopes)


@dataclass
class Workspace:
    """A problem in the coordinates in which it is solved."""

    problem: Problem
    basis: Basis
    kept: Integers | None = None
    """The source's columns that are in use, if not all; `basis` covers only these."""
    mixing: Floats | None = None

    def __post_init__(self) -> None:
        self.objective = self.problem.objective(self)

    def working_ridge(self, ridge: Floats | None) -> Floats | None:
        """A ridge on the data's slopes, as one on the working columns."""
        if ridge is None:
            return None
        scaled = ridge / self.basis.scale / self.basis.scale
        return np.concatenate([[0.0], scaled]) if self.basis.intercept else scaled

    def with_penalty(self, problem: Problem) -> "Workspace":
        """The same working columns, for a problem that differs only in its penalty."""
        other = copy(self)
        other.problem = problem
        other.objective = copy(self.objective)
        other.objective.ridge = self.working_ridge(problem.penalty.ridge)
        return other

    def narrowed(self, kept: Integers, mixing: Floats | None) -> "Workspace":
        """Keep only these working columns, and mix them."""
        intercept = int(self.basis.intercept)
        columns = kept[intercept:] - intercept
        centre, scale, _ = self.basis
        basis = Basis(centre[columns], scale[columns], self.basis.intercept)
        everything = len(columns) == len(centre)
        return replace(self, basis=basis, kept=None if everything else columns, mixing=mixing)

    def to_original(self, theta: Floats) -> Coefficients:
        """Columns that are not in use get a slope of zero."""
        coef, cuts = self.objective.split(theta)
        if self.mixing is not None:
            coef = coef @ self.mixing
        used = Coefficients(*self.basis.to_original(coef), cuts.copy())
        return used if self.kept is None else used.spread(self.kept, self.problem.source.n_columns)

    def to_working(self, coefficients: Coefficients) -> Floats:
        """The inverse of `to_original`."""
        intercepts, slopes, cuts = coefficients
        coef = self.basis.to_working(
            intercepts, slopes if self.kept is None else slopes[:, self.kept]
        )
        if self.mixing is not None:
            coef = np.linalg.solve(self.mixing.T, coef.T).T
        return self.objective.join(coef, cuts)

    def null_start(self) -> Floats:
        """The fit without slopes; exact unless the offset varies."""
        problem, objective = self.problem, self.objective
        theta = np.zeros(objective.size)
        if not problem.intercept:
            return theta
        coef, cuts = objective.split(theta)
        coef[:, 0], cuts[:] = problem.likelihood.null_parameters(problem.totals())
        if problem.offset is not None:
            coef[:, 0] -= np.median(problem.offset)
        if self.mixing is not None:
            coef[:, 0] /= self.mixing[0, 0]  # the mixing is triangular
        return theta


class Solution(NamedTuple):
    """The answer, why iteration stopped, and the work done."""

    coefficients: Coefficients
    stop: Stop
    value: float
    """The objective at the answer."""
    values: list[float]
    """The objective at the start and after each step."""
    aliased: list[int]
    """Redundant columns; their slopes are zero."""
    separating: list[int]
    """The columns at fault if the data are separated."""
    workspace: Workspace
    theta: Floats
    checkpoint: tuple[Floats, float]
    """The last theta at which the rows were read, and their loss there."""

    def loss(self) -> float:
        """The value without the penalty."""
        space, loss = self.workspace, self.value
        if space.objective.ridge is not None:
            loss -= 0.5 * float(space.objective.ridge_gradient(self.theta).dot(self.theta))
        if space.problem.penalty.lasso is not None:
            loss -= space.problem.penalty.lasso_value(space.to_original(self.theta).slopes)
        return loss

    @property
    def converged(self) -> bool:
        return self.stop is Stop.CONVERGED

    @property
    def separated(self) -> bool:
        return self.stop is Stop.SEPARATED


def solution_at(problem: Problem, coefficients: Coefficients) -> Solution:
    """Coefficients that were found another way, taken as the answer."""
    space = Workspace(problem, problem.source.robust_basis(problem.intercept))
    with numerics():
        theta, value, *_ = space.objective.evaluate(space.to_working(coefficients))
    return Solution(
        coefficients, Stop.CONVERGED, value, [value], [], [], space, theta, (theta, value)
    )
