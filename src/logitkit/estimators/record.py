"""What an estimator keeps for inference, which pays for standard errors only when asked."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from math import isclose
from operator import add
from typing import Any, NamedTuple

import numpy as np

from logitkit.arrays import Floats, Mask
from logitkit.data.columns import Column
from logitkit.errors import DataError
from logitkit.estimators.features import Features
from logitkit.formula.inputs import Inputs
from logitkit.inference import Findings, FitResult, Sample, SolutionSummary
from logitkit.inference.estimability import null_direction
from logitkit.inference.findings import NO_ERRORS_IN_BOUNDS
from logitkit.inference.maximum import Maximum, count_parameters, ordinary, require_covariance
from logitkit.inference.response import as_given
from logitkit.inference.result import conclude
from logitkit.inference.sample import PartitionedSample
from logitkit.matrices import Source, over_blocks
from logitkit.matrices.dense import known_totals
from logitkit.optimize import Solution, Stop, solve, solve_fully
from logitkit.optimize.partitioned import Partitioned
from logitkit.optimize.problem import RemoteSource
from logitkit.penalties.elastic_net import ElasticNet
from logitkit.prediction import Means
from logitkit.runtime.threads import numerics

_ELSEWHERE = "This cannot run on Dask data. Use Wald tests and intervals, or fit to a sample."
_NO_ROWS = "An estimator keeps its rows only if it has no penalty. Use lk.fit, or set C=np.inf."


class FitContext(NamedTuple):
    """What the estimator knows and the solver does not."""

    features: Features
    classes: Any
    penalty: ElasticNet | None
    weighted: bool
    class_weighted: bool
    outcome: str
    bounded: bool
    tuned: str | None
    """How the penalty was chosen."""
    columns: Mapping[str, Column]
    """A table's columns, where they had to be encoded."""
    index: Any
    spread: PartitionedSample | None
    fractional: bool
    """Whether some weights are not whole numbers."""


def trouble(digest: SolutionSummary, names: list[str]) -> str:
    """What to say of a fit that found no optimum."""
    if digest.stop is Stop.SEPARATED:
        return (
            f"{digest.separation(names, 'y')} The model predicts, but the size of its coefficients "
            "means nothing. A penalty on those columns gives finite coefficients."
        )
    return (
        f"The fit did not converge: {digest.stop.value} after {len(digest.values) - 1} steps. "
        "Its coefficients are not the optimum. Raise max_iter, or look for extreme values."
    )


class InferenceRecord:
    """What an estimator keeps so as to work out its errors when they are asked for.

    A fit that is due standard errors refers to its rows, except in a pickle.
    """

    def __init__(self, solution: Solution, context: FitContext, present: Mask | None) -> None:
        due = solution.converged and context.penalty is None and not context.class_weighted
        due = due and not context.bounded
        self._context = context if due else context._replace(columns={}, index=None, spread=None)
        self._solution = solution if due else None
        self._digest = None if due else SolutionSummary.of(solution)
        self._result: FitResult | None = None
        self.present = present
        at_hand = not isinstance(solution.workspace.problem.source, RemoteSource)
        self.means = Means(partial(_means, solution) if due and at_hand else _means(solution))

    @classmethod
    def of(cls, result: FitResult, means: Means) -> "InferenceRecord":
        """For an estimator that was loaded."""
        record = cls.__new__(cls)
        record._result, record._solution, record.means = result, None, means
        return record

    def result(self, rows: bool = True) -> FitResult:
        """The first call finishes the fit with exact steps and one information matrix."""
        if (
            self._solution is not None
            and (rows or self._result is None)
            and not self._context.spread
        ):
            _require_unchanged(self._solution)
        if self._result is None and self._solution is not None:
            self._result = self._exact = _finish(self._solution, self._context)
            if self._context.spread is not None:
                self._result = FitResult(
                    self._exact.complete, self._exact.design, no_rows=_ELSEWHERE
                )
        elif self._result is None:
            self._result = self._without_rows()
        return self._result

    def exact(self) -> tuple[Maximum, Sample]:
        """For robust errors, which partitions can give too."""
        result = self.result()
        result = getattr(self, "_exact", result)
        return result.top(), result.rows()

    def _without_rows(self) -> FitResult:
        assert self._digest is not None
        findings = _describe(self._digest, self._context)
        return FitResult(findings, self._context.features.as_design(), no_rows=_NO_ROWS)

    def __getstate__(self) -> dict[str, Any]:
        try:
            result = self.result(rows=False)
        except DataError as error:
            assert self._solution is not None
            findings = _describe(SolutionSummary.of(self._solution), self._context)
            result = FitResult(
                findings.without_errors(str(error)), self._context.features.as_design()
            )
        return {"_result": result, "_solution": None, "means": self.means}


def _describe(digest: SolutionSummary, context: FitContext) -> Findings:
    features, no_errors = context.features, None
    names, failed = features.coef_names(), digest.stop is not Stop.CONVERGED
    if failed:
        no_errors = "Errors and tests need a finite optimum."
    elif context.penalty is not None:
        no_errors = "Ordinary errors and tests do not hold under a penalty. Set C=np.inf for them."
    elif context.bounded:
        no_errors = NO_ERRORS_IN_BOUNDS
    elif context.class_weighted:
        no_errors = "Errors and tests do not hold with class weights. Set class_weight=None."
    notes = []
    if context.fractional and no_errors is None:
        notes.append("Sampling weights: sample_weight, which has fractions and so holds no counts")
    elif context.weighted:
        notes.append("Weights: sample_weight, taken as counts")
    if context.class_weighted:
        notes.append("Classes are reweighted, so probabilities are too.")
    notes += [context.tuned] if context.tuned else []
    found = digest.findings(names, context.outcome, context.classes.tolist(), context.penalty)
    return replace(
        found if no_errors is None else found.without_errors(no_errors),
        references=features.design.references() if features.design else {},
        warnings=(trouble(digest, names),) if failed else (),
        notes=tuple(notes),
    )


def _means(solution: Solution) -> Floats:
    """The average training row, from which reasons are measured."""
    space = solution.workspace
    source, weights = space.problem.source, space.problem.weights
    if isinstance(source, RemoteSource):
        return source.moments(weights)[0]
    weight = float(space.problem.totals().sum())
    if space.kept is None and (totals := known_totals(space.objective.rows.matrix)) is not None:
        return space.basis.centre + totals / weight
    used = np.flatnonzero(solution.coefficients.slopes.any(0))
    if source.entries < source.n_columns or len(used) > 0.05 * source.n_columns:
        return _totals(source, weights) / weight
    means = np.zeros(source.n_columns)  # a lasso's idle columns give no reasons, and stay unread
    means[used] = _totals(source.select(used), weights) / weight
    return means


def _totals(source: Source, weights: Floats | None) -> Floats:
    matrix = as_given(source, intercept=False)

    def block_totals(rows: slice) -> Floats:
        block = matrix.block(rows)
        return block.transpose_dot(
            np.ones((1, block.n_rows)) if weights is None else weights[None, rows]
        )

    if source.n_rows <= (size := matrix.block_rows(1)):
        return np.asarray(block_totals(slice(None))[0])
    with numerics():
        return np.asarray(over_blocks(block_totals, source.n_rows, size, add)[0])


def _require_unchanged(solution: Solution) -> None:
    theta, loss = solution.checkpoint
    with numerics():
        unchanged = isclose(solution.workspace.objective.evaluate(theta).loss, loss, rel_tol=1e-12)
    if not unchanged:
        raise DataError(
            "X or sample_weight has been changed in place since fit, so errors and tests cannot be "
            "worked out. Fit again, or ask for them before changing the data."
        )


def _finish(solution: Solution, context: FitContext) -> FitResult:
    problem, design = solution.workspace.problem, context.features.as_design()
    cure = "Read coef_, or fit with a finite C for a summary."
    require_covariance(count_parameters(problem), cure)
    spread, weights, sampled = context.spread, problem.weights, context.fractional
    if sampled and spread is None and weights is not None:
        problem = problem._replace(weights=weights / weights.mean())
        exact = solve_fully(problem, solution.coefficients)
    elif isinstance(problem.source, Partitioned):
        source: Any = replace(problem.source, stride=1.0)
        exact = solve_fully(problem._replace(source=source), solution.coefficients)
    else:
        exact = solve(problem, resume=solution)
    maximum = ordinary(exact)
    findings = _describe(maximum.digest, context)
    if not exact.converged:
        return FitResult(findings, design, no_rows=_NO_ROWS)
    sample = spread or Sample(
        problem, Inputs(design, problem.source, context.columns), context.index
    )
    sample = replace(sample, sampled=sampled)
    names, classes = design.names(), findings.classes
    found = conclude(maximum, sample, names, context.outcome, classes, None).of_design(design)
    ties = null_direction(problem, design, exact.aliased)
    return FitResult(
        replace(found, notes=findings.notes, null_direction=ties), design, sample, maximum
    )
