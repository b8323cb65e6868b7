"""What an estimator keeps for inference, which pays for standard errors only when asked."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from math import isclose
from typing import Any, NamedTuple

import numpy as np

from logitkit.arrays import Floats, Mask
from logitkit.errors import DataError
from logitkit.estimators.features import Features
from logitkit.inference import Digest, Findings, Sample, Study
from logitkit.inference.findings import NO_ERRORS_IN_BOUNDS
from logitkit.inference.maximum import Maximum, count_parameters, ordinary, require_covariance
from logitkit.inference.response import as_given
from logitkit.inference.sample import Spread
from logitkit.scoring import Means
from logitkit.solvers import Penalty, Problem, Solution, Stop, solve, solve_fully
from logitkit.solvers.partitioned import Partitioned
from logitkit.solvers.problem import Distant
from logitkit.tables.columns import Column
from logitkit.tables.inputs import Inputs
from logitkit.threads import numerics

_ELSEWHERE = "This cannot run on Dask data. Use Wald tests and intervals, or fit to a sample."
_MEAN_CELLS = 30_000
_NO_ROWS = "An estimator keeps its rows only if it has no penalty. Use lk.fit, or set C=np.inf."


class Context(NamedTuple):
    """What the estimator knows and the solver does not."""

    features: Features
    classes: Any
    penalty: Penalty | None
    weighted: bool
    class_weighted: bool
    outcome: str
    bounded: bool
    tuned: str | None
    """How the penalty was chosen."""
    columns: Mapping[str, Column]
    """A table's columns, where they had to be encoded."""
    index: Any
    spread: Spread | None


def trouble(digest: Digest, names: list[str]) -> str:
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


class Record:
    """A fit that is due standard errors refers to its rows, except in a pickle."""

    def __init__(self, solution: Solution, context: Context, present: Mask | None) -> None:
        due = solution.converged and context.penalty is None and not context.class_weighted
        due = due and not context.bounded
        self._context = context if due else context._replace(columns={}, index=None, spread=None)
        self._solution = solution if due else None
        self._digest = None if due else Digest.of(solution)
        self._study: Study | None = None
        self.present, problem = present, solution.workspace.problem
        problem = problem.source.sample if isinstance(problem.source, Distant) else problem
        self.means = Means(partial(_means, problem) if due else _means(problem))

    @classmethod
    def of(cls, study: Study, means: Means) -> "Record":
        """For an estimator that was loaded."""
        record = cls.__new__(cls)
        record._study, record._solution, record.means = study, None, means
        return record

    def study(self, rows: bool = True) -> Study:
        """The first call finishes the fit with exact steps and one information matrix."""
        if (
            self._solution is not None
            and (rows or self._study is None)
            and not self._context.spread
        ):
            _require_unchanged(self._solution)
        if self._study is None and self._solution is not None:
            self._study = self._exact = _finish(self._solution, self._context)
            if self._context.spread is not None:
                self._study = Study(self._exact.findings, self._exact.design, no_rows=_ELSEWHERE)
        elif self._study is None:
            self._study = self._without_rows()
        return self._study

    def exact(self) -> tuple[Maximum, Sample]:
        """For robust errors, which partitions can give too."""
        study = self.study()
        study = getattr(self, "_exact", study)
        return study.top(), study.rows()

    def _without_rows(self) -> Study:
        assert self._digest is not None
        findings = _describe(self._digest, self._context)
        return Study(findings, self._context.features.as_design(), no_rows=_NO_ROWS)

    def __getstate__(self) -> dict[str, Any]:
        try:
            study = self.study(rows=False)
        except DataError as error:
            assert self._solution is not None
            findings = _describe(Digest.of(self._solution), self._context)
            study = Study(
                replace(findings, no_errors=str(error)), self._context.features.as_design()
            )
        return {"_study": study, "_solution": None, "means": self.means}


def _describe(digest: Digest, context: Context) -> Findings:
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
    notes = ["Weights: sample_weight, taken as counts"] * context.weighted
    notes += ["Classes are reweighted, so probabilities are too."] * context.class_weighted
    notes += [context.tuned] if context.tuned else []
    return replace(
        digest.findings(names, context.outcome, context.classes.tolist(), context.penalty),
        references=features.design.references() if features.design else {},
        no_errors=no_errors,
        warnings=(trouble(digest, names),) if failed else (),
        notes=tuple(notes),
    )


def _means(problem: Problem) -> Floats:
    """From evenly spaced rows, as the fit must not wait for a pass that it may never need."""
    source = problem.source
    rows = np.arange(
        0, source.n_rows, source.n_rows // max(50, int(_MEAN_CELLS // (source.entries + 1))) | 1
    )
    shares = np.ones(len(rows)) if problem.weights is None else problem.weights[rows]
    sample = source if len(rows) == source.n_rows else source.take(rows)
    block = as_given(sample, intercept=False).block(slice(None))
    return block.transpose_dot(shares[None] / shares.sum()).ravel()


def _require_unchanged(solution: Solution) -> None:
    theta, loss = solution.checkpoint
    with numerics():
        unchanged = isclose(solution.workspace.objective.evaluate(theta).loss, loss, rel_tol=1e-12)
    if not unchanged:
        raise DataError(
            "X or sample_weight has been changed in place since fit, so errors and tests cannot be "
            "worked out. Fit again, or ask for them before changing the data."
        )


def _finish(solution: Solution, context: Context) -> Study:
    problem, design = solution.workspace.problem, context.features.as_design()
    cure = "Read coef_, or fit with a finite C for a summary."
    require_covariance(count_parameters(problem), cure)
    if isinstance(problem.source, Partitioned):
        source: Any = replace(problem.source, stride=1.0)
        exact = solve_fully(problem._replace(source=source), solution.coefficients)
    else:
        exact = solve(problem, resume=solution)
    maximum = ordinary(exact)
    findings = _describe(maximum.digest, context)
    if not exact.converged:
        return Study(findings, design, no_rows=_NO_ROWS)
    findings = replace(findings, estimates=replace(findings.estimates, root=maximum.root))
    sample = context.spread or Sample(
        problem, Inputs(design, problem.source, context.columns), context.index
    )
    return Study(findings, design, sample, maximum)
