"""An estimator's `FitResult`, which is worked out only when something asks for it."""

from dataclasses import replace
from functools import partial
from math import isclose
from operator import add
from typing import Any

import numpy as np

from logitkit.arrays import Floats
from logitkit.data.columns import MISSING_LEVEL
from logitkit.dataset import Training
from logitkit.errors import DataError
from logitkit.estimators.arguments import FitArguments
from logitkit.formula.design import Design
from logitkit.formula.expressions import Variable
from logitkit.formula.inputs import Inputs
from logitkit.inference import FitResult, SolutionSummary
from logitkit.inference.conclusion import bare_result
from logitkit.inference.maximum import count_parameters, require_covariance
from logitkit.inference.response import as_given
from logitkit.inference.result import NO_ERRORS_IN_BOUNDS
from logitkit.matrices import Source, Stored, over_blocks
from logitkit.matrices.dense import known_totals
from logitkit.notes import (
    Alert,
    ClassWeights,
    CountWeights,
    NotConverged,
    Note,
    SamplingWeights,
    Separation,
)
from logitkit.optimize import Solution
from logitkit.penalties.elastic_net import ElasticNet
from logitkit.prediction import Means
from logitkit.runtime.threads import numerics

_NO_ROWS = "An estimator keeps its rows only if it has no penalty. Use lk.fit, or set C=np.inf."


def failure(solution: Solution, names: list[str]) -> Alert:
    """What to say of a fit that found no optimum."""
    if solution.separated:
        return Separation(tuple(names[column] for column in solution.separating), "y", "none")
    return NotConverged(solution.stop.value, len(solution.values) - 1)


class DeferredResult:
    """A result that is still to be made, so that `fit` pays for no standard errors.

    A fit that is due them refers to its rows, except in a pickle.
    """

    _result: FitResult | None = None
    _pending: tuple[Solution, FitArguments] | None = None

    def __init__(
        self, solution: Solution, given: FitArguments, penalty: ElasticNet | None, *notes: Note
    ) -> None:
        problem, reason = given.dataset.rows, _why_no_errors(solution, given, penalty)
        if not solution.converged:
            notes += (failure(solution, given.features.coef_names()),)
        if given.class_weighted:
            notes = (ClassWeights(), *notes)
        if given.fractional and reason is None:
            notes = (SamplingWeights("sample_weight", given_as_counts=True), *notes)
        elif given.weighted:
            notes = (CountWeights("sample_weight", problem.source.n_rows), *notes)
        self._names, self._notes = (given.features, given.outcome, given.classes), notes
        self._penalty, self._reason, self.present = penalty, reason, given.present
        if not given.dataset.in_memory:
            self._means = Means(given.dataset.means())
        else:
            self._means = Means(_means(solution) if reason else partial(_means, solution))
        if reason is None:
            self._pending = solution, given
        else:
            self._summary = SolutionSummary.of(solution)

    @classmethod
    def of(cls, result: FitResult) -> "DeferredResult":
        """A result that is already made, such as a loaded estimator's."""
        deferred = cls.__new__(cls)
        deferred._result = result
        return deferred

    def result(self, rows: bool = True) -> FitResult:
        """The result, which the first call finishes. Any `rows` are checked for changes."""
        if self._pending is not None and (rows or self._result is None):
            solution, given = self._pending
            if given.dataset.in_memory:
                _require_unchanged(solution)
            if self._result is None:
                self._exact = self._finished(solution, given)
                self._result = self._exact.kept()
        if self._result is None:
            self._result = self._without_errors(self._summary, str(self._reason))
        return self._result

    def exact(self) -> FitResult:
        """The result with its rows even where they are in partitions, for robust errors."""
        result = self.result()
        return result if self._pending is None else self._exact

    def _finished(self, solution: Solution, given: FitArguments) -> FitResult:
        """By the estimation that `lk.fit` uses, which goes on from the estimator's solution."""
        from logitkit.fitting.estimation import estimate
        from logitkit.fitting.spec import FitSpec

        cure = "Read coef_, or fit with a finite C for a summary."
        require_covariance(count_parameters(given.dataset.rows), cure)
        design, dataset = given.features.as_design(), given.dataset.continuing(solution)
        inputs = Inputs(design, dataset.population().source, dataset.columns)
        dataset = replace(dataset.as_sampled() if given.fractional else dataset, columns=inputs)
        outcome, classes = Variable.column(given.outcome), tuple(given.classes.tolist())
        training = Training(dataset, design, outcome, classes, self._notes)
        return replace(estimate(FitSpec(method="ml"), training), means=self._means)

    def _without_errors(self, summary: SolutionSummary, reason: str) -> FitResult:
        features, outcome, classes = self._names
        return bare_result(
            summary,
            features.as_design(),
            Variable.column(outcome),
            tuple(classes.tolist()),
            self._penalty,
            notes=self._notes,
            means=self._means,
            no_rows=_NO_ROWS,
        ).without_errors(reason)

    def __getstate__(self) -> dict[str, Any]:
        try:
            return {"_result": self.result(rows=False)}
        except DataError as error:
            assert self._pending is not None
            summary = SolutionSummary.of(self._pending[0])
            return {"_result": self._without_errors(summary, str(error))}


def _why_no_errors(
    solution: Solution, given: FitArguments, penalty: ElasticNet | None
) -> str | None:
    if not solution.converged:
        return "Errors and tests need a finite optimum."
    if penalty is not None:
        return "Ordinary errors and tests do not hold under a penalty. Set C=np.inf for them."
    if given.dataset.rows.penalty.bounds is not None:
        return NO_ERRORS_IN_BOUNDS
    if (design := given.features.design) and design.imputation and _has_filled(design):
        return "Errors and tests do not hold with imputed values. Use lk.fit(missing='multiple')."
    if given.class_weighted:
        return "Errors and tests do not hold with class weights. Set class_weight=None."
    return None


def _has_filled(design: Design) -> bool:
    """Whether any training row had a gap, which left an indicator or a level."""
    levels = (coding.levels or () for coding in design.codings.values())
    return len(design.inputs) > len(design.sources()) or any(
        MISSING_LEVEL in each for each in levels
    )


def _means(solution: Solution) -> Floats:
    """The average training row, from which reasons are measured."""
    space = solution.workspace
    source, weights = space.problem.source, space.problem.weights
    weight, matrix = float(space.problem.totals().sum()), space.objective.rows.matrix
    if space.kept is None and (totals := known_totals(matrix)) is not None:
        return space.basis.centre + totals / weight
    if space.kept is None and isinstance(matrix, Stored) and space.mixing is None:
        centre, scale, intercept = space.basis
        if len(centre) == source.n_columns:  # the solver has left out no column
            mass = np.ones(source.n_rows) if weights is None else weights
            sums = np.einsum("ji,i->j", matrix.dense(np.float64), mass)  # which wakes no BLAS
            return np.asarray(centre + scale * sums[int(intercept) :] / weight)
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
