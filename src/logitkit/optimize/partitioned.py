"""A source and an objective whose rows lie in partitions, so that the same solvers run on them.

Newton's method starts from a sample's optimum. Where a pass is dear, each gives the Hessian too.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from math import ceil
from operator import add
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from logitkit.arrays import Floats, Integers, Precision
from logitkit.errors import DataError
from logitkit.matrices import Basis, Matrix, Source
from logitkit.optimize.objective import Objective, Point, Rows, add_pairs, assemble
from logitkit.optimize.problem import Problem, Workspace
from logitkit.partitions import Partitions

T = TypeVar("T")

MOST_PARAMETERS = 3000  # each partition returns a Hessian

_TINY_MOVE = 0.01  # of eta; no link's slope changes by half over so little
_SAME_HESSIAN = 1e-4


class _PartitionedProblem(Problem):
    """Its labels, weights and offset are the sample's, and its totals those of all the rows."""

    def totals(self) -> Floats:
        return cast(Partitioned, self.source).totals

    def rehearsal(self) -> Problem:
        sample = cast(Partitioned, self.source).sample
        return sample._replace(penalty=self.penalty, likelihood=self.likelihood)

    def inference_accuracy(self) -> float:
        return min(
            5e-5 / self.entropy(), 1e-8
        )  # fits end with an exact step, which squares the gap

    def objective(self, space: Workspace) -> Objective:
        local = replace(space, problem=self.rehearsal()).objective
        coordinates = _Coordinates(space.basis, space.kept, space.mixing)
        return _PartitionedObjective(cast(Partitioned, self.source), coordinates, local)


@dataclass
class Partitioned:
    """A matrix whose rows lie in partitions.

    Each item of `parts` has a `problem`. `sample` is some rows, weighted to stand for all.
    """

    parts: Partitions
    sample: Problem
    n_rows: int
    totals: Floats
    """Each class's weight in all the partitions."""
    stride: float = 1.0
    """If above 1, passes are cheap enough for the sample's Hessian to serve. No row of the sample
    stands for more rows than this."""
    columns: Integers | None = None
    known: dict[str, Floats] = field(default_factory=dict)
    """Statistics of all the columns, which took a pass."""

    def __post_init__(self) -> None:
        self.n_columns, self.entries = self.sample.source.n_columns, self.sample.source.entries

    def __getstate__(self) -> dict[str, Any]:
        return {"columns": self.columns}

    @classmethod
    def problem(
        cls,
        parts: Partitions,
        sample: Problem,
        counts: Integers,
        totals: Floats,
        stride: float = 1.0,
    ) -> Problem:
        """The problem on all the rows, given each class's number of them and its weight."""
        likelihood = sample.likelihood
        size = (sample.source.n_columns + 1) * likelihood.outputs + likelihood.n_cuts
        if size > MOST_PARAMETERS:
            raise DataError(
                f"The model has {size:,} coefficients, and the limit on partitions is "
                f"{MOST_PARAMETERS:,}. Use fewer columns or levels, or fit in memory."
            )
        source = cast(Source, cls(parts, sample, int(counts.sum()), totals, stride))
        return _PartitionedProblem(*sample._replace(source=source, counts=counts))

    @property
    def rounding(self) -> float:
        return self.sample.source.rounding

    def select(self, columns: Integers) -> "Partitioned":
        chosen = columns if self.columns is None else self.columns[columns]
        return replace(self, sample=self.sample.select(columns), columns=chosen)

    def robust_basis(self, intercept: bool) -> Basis:
        return self.sample.source.robust_basis(intercept)

    def check_finite(self) -> None:
        self.parts.map_reduce(lambda item: item.problem.source.check_finite(), add)

    def _own(self, values: Floats) -> Floats:
        return values if self.columns is None else values[..., self.columns]

    def moments(self, weights: Floats | None) -> tuple[Floats, Floats]:
        """With the partitions' own weights."""

        def moments(item: Any) -> Floats:
            mean, deviation = item.problem.source.moments(item.problem.weights)
            return np.array([np.full(len(mean), item.problem.totals().sum()), mean, deviation**2])

        if "moments" not in self.known:
            self.known["moments"] = self.parts.map_reduce(moments, pooled)
        _, mean, variance = self._own(self.known["moments"])
        return mean, np.sqrt(variance)

    def means(self) -> Floats:
        """Each column's. They take a pass only if the solver has not found them along the way."""
        return self._own(self.known["means"]) if "means" in self.known else self.moments(None)[0]

    def ranges(self) -> Floats:
        if "extremes" not in self.known:
            self.known["extremes"] = self.parts.map_reduce(
                lambda item: item.problem.source.extremes(), np.maximum
            )
        return np.asarray(self._own(self.known["extremes"]).sum(0))


def pooled(left: Floats, right: Floats) -> Floats:
    """The weight, mean and variance of two sets of rows together."""
    weight = left[0] + right[0]
    share, gap = right[0] / weight, right[1] - left[1]
    variance = (1 - share) * left[2] + share * right[2] + share * (1 - share) * gap * gap
    return np.array([weight, left[1] + share * gap, variance])


class _Coordinates(NamedTuple):
    """The working coordinates that all partitions share."""

    basis: Basis
    kept: Integers | None
    mixing: Floats | None


class _RemoteShape(NamedTuple):
    """The shape of a matrix that is elsewhere."""

    n_rows: int
    n_columns: int
    entries: float
    sparse: bool = False

    def block_rows(self, extra: int) -> int:
        return 0

    def columns(self, chosen: Integers) -> None:
        return None


class _Sums(NamedTuple):
    """The loss, the gradient and the Hessian over some partitions."""

    loss: float
    gradient: Floats
    hessian: Floats
    reach: Floats
    """Each working column's largest size."""
    totals: Floats
    """And its weighted sum. Only the first pass works these two out."""


def _add(left: _Sums, right: _Sums) -> _Sums:
    return _Sums(
        left.loss + right.loss,
        left.gradient + right.gradient,
        left.hessian + right.hessian,
        np.maximum(left.reach, right.reach),
        left.totals + right.totals,
    )


class _PartitionedObjective(Objective):
    """The objective over all partitions."""

    def __init__(self, source: Partitioned, coordinates: _Coordinates, sample: Objective) -> None:
        matrix = sample.rows.matrix
        outline = cast(Matrix, _RemoteShape(source.n_rows, matrix.n_columns, matrix.entries))
        super().__init__(
            Rows(outline, np.empty(0, np.intp), None, None), sample.likelihood, sample.ridge
        )
        self._source, self._coordinates, self._sample = source, coordinates, sample
        self._last: tuple[Floats, _Sums] | None = None
        self.stride = ceil(source.stride)
        self.latency = 2e7 + 2e6 * len(source.parts)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_sample": None, "_last": None}

    def _hessian_rows(self) -> int:
        return self._sample._hessian_rows()

    def stand_in(self) -> Objective:
        return Objective(self._sample.rows, self.likelihood, self.ridge)

    def _on_each(self, task: Callable[[Objective], T], combine: Callable[[T, T], T]) -> T:
        def on_part(item: Any) -> T:
            problem = item.problem.unpenalised()._replace(likelihood=self.likelihood)
            columns = self._source.columns
            problem = problem if columns is None else problem.select(columns)
            return task(Workspace(problem, *self._coordinates).objective)

        return self._source.parts.map_reduce(on_part, combine)

    def map_reduce(
        self, task: Callable[[Rows], T], combine: Callable[[T, T], T], size: int | None = None
    ) -> T:
        return self._on_each(lambda objective: objective.map_reduce(task, combine, size), combine)

    def _sums(self, theta: Floats) -> _Sums:
        if self._last is not None and np.array_equal(self._last[0], theta):
            return self._last[1]
        known = None if self._last is None else self._last[1].reach

        def sums(block: Rows) -> _Sums:
            terms, matrix = self.terms(block, theta), block.matrix
            reach = totals = np.zeros(1)
            if known is None:
                mass = np.ones(matrix.n_rows) if block.weights is None else block.weights
                reach, totals = matrix.reach(), matrix.transpose_dot(mass[None])[0]
            return _Sums(
                terms.loss,
                self._gradient(block, terms),
                assemble(matrix, terms.curvature(), np.float64),
                reach,
                totals,
            )

        found = self.map_reduce(sums, _add, self._hessian_rows())
        (centre, scale, intercept), kept, mixing = self._coordinates
        if known is None and kept is None and mixing is None and self._source.columns is None:
            shifts = found.totals[int(intercept) :] / self._source.totals.sum()
            self._source.known["means"] = centre + scale * shifts
        self._last = theta.copy(), found if known is None else found._replace(reach=known)
        return self._last[1]

    def evaluate(self, theta: Floats) -> Point:
        if self.stride > 1 and self._last is None:
            loss, gradient = self._on_each(
                lambda objective: objective.evaluate(theta)[1:3], add_pairs
            )
        else:
            loss, gradient, *_ = self._sums(theta)
        return self._with_ridge(theta, loss, gradient, {})

    def _plain_hessian(self, point: Point, precision: Precision) -> Floats:
        return self._sums(point.theta).hessian.copy()

    def _largest_move(self, step: Floats) -> float:
        if self._last is None:
            return np.inf
        coef, cuts = self.split(abs(step))
        gaps = np.diff(self.split(self._last[0])[1], prepend=0.0)
        return float((coef @ self._last[1].reach).max() + cuts.sum() / gaps.min(initial=1.0))

    def drift(self, point: Point, step: Floats) -> float:
        return 0.4 if self._largest_move(step) < _TINY_MOVE else super().drift(point, step)

    def information(self, theta: Floats) -> Floats:
        if (
            self.likelihood.information_is_hessian
            and self._last is not None
            and self._largest_move(theta - self._last[0]) < _SAME_HESSIAN
        ):
            return self._last[1].hessian.copy()
        return super().information(theta)
