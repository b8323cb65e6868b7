"""What an estimator keeps for `summary()`, which pays for standard errors only when asked."""

from dataclasses import dataclass, replace
from math import isclose
from typing import Any

import numpy as np

from logitkit.errors import DataError, listing
from logitkit.estimators.features import Features
from logitkit.inference import Findings, Penalty, estimate, point_estimates
from logitkit.inference.findings import null_loglik
from logitkit.solvers import Solution, solve


def separation_message(solution: Solution, names: list[str]) -> str:
    """What an unpenalised estimator says of separated data."""
    columns = listing((names[column] for column in solution.separating), 20)
    return (
        f"Separation: {columns} can predict y perfectly for some or all rows, so no finite "
        "maximum-likelihood estimate exists. The model predicts, but the size of its coefficients "
        "means nothing. A finite C gives finite coefficients."
    )


def failure_message(solution: Solution) -> str:
    """What an estimator says of a fit that stopped short."""
    return (
        f"The fit did not converge: {solution.stop.value} after {len(solution.values) - 1} steps. "
        "Its coefficients are not the optimum. Raise max_iter, or look for extreme values."
    )


class Record:
    """An unpenalised fit refers to its training rows until it is summarised or pickled."""

    def __init__(self, solution: Solution, context: "Context") -> None:
        self._context = context
        self._solution: Solution | None = None
        self._findings: Findings | None = None
        if solution.converged and context.penalty is None and not context.class_weighted:
            self._solution = solution
            return
        # No errors are due, so the rows are let go at once and only numbers are kept.
        problem = solution.workspace.problem
        self._brief = _Brief(solution, solution.loss(), null_loglik(problem), context)

    def findings(self) -> Findings:
        """Finish with exact steps and one information matrix, the first time."""
        if self._findings is None:
            if (solution := self._solution) is None:
                self._findings = self._brief.findings(self._context)
            else:
                self._findings, self._solution = _finish(solution, self._context), None
        return self._findings

    def __getstate__(self) -> dict[str, Any]:
        try:
            findings = self.findings()
        except DataError as error:
            assert self._solution is not None
            brief = _Brief(self._solution, self._solution.loss(), float("nan"), self._context)
            findings = replace(brief.findings(self._context), no_errors=str(error))
        return {"_findings": findings, "_solution": None}


@dataclass
class Context:
    """What the estimator knows and the solver does not."""

    features: Features
    classes: Any
    penalty: Penalty | None
    weighted: bool
    class_weighted: bool
    outcome: str


class _Brief:
    """A solution without its rows."""

    def __init__(self, solution: Solution, loss: float, null: float, context: Context) -> None:
        problem = solution.workspace.problem
        self._likelihood, self._intercept = problem.likelihood, problem.intercept
        self._n, self._loss, self._null = float(problem.totals().sum()), loss, null
        self._solution = solution._replace(workspace=None)  # type: ignore[arg-type]

    def findings(self, context: Context) -> Findings:
        solution, features = self._solution, context.features
        names, messages, no_errors = features.coef_names(), [], None
        if solution.separated:
            messages.append(separation_message(solution, names))
            no_errors = "Errors and tests do not hold for separated data."
        elif not solution.converged:
            messages.append(failure_message(solution))
            no_errors = "Errors and tests need a fit that has converged."
        elif context.penalty is not None:
            no_errors = (
                "Ordinary errors and tests do not hold under a penalty. Set C=np.inf for them."
            )
        elif context.class_weighted:
            no_errors = "Errors and tests do not hold with class weights. Set class_weight=None."
        notes = ["Weights: sample_weight, taken as counts"] * context.weighted
        notes += ["Classes are reweighted, so probabilities are too."] * context.class_weighted
        every_class = context.penalty is not None
        return Findings(
            outcome=context.outcome,
            classes=tuple(context.classes.tolist()),
            family=self._likelihood.family,
            link=self._likelihood.link_name,
            estimates=point_estimates(
                solution.coefficients,
                self._likelihood,
                names,
                solution.aliased,
                self._intercept,
                every_class,
            ),
            n=self._n,
            loglik=-self._loss,
            null_loglik=self._null,
            penalty=context.penalty,
            intercept=self._intercept,
            aliased=tuple(names[column] for column in solution.aliased),
            separating=tuple(names[column] for column in solution.separating),
            separated=solution.separated,
            references=features.design.references() if features.design else {},
            no_errors=no_errors,
            warnings=tuple(messages),
            notes=tuple(notes),
        )


def _finish(solution: Solution, context: Context) -> Findings:
    theta, loss = solution.checkpoint
    with np.errstate(all="ignore"):
        unchanged = isclose(solution.workspace.objective.evaluate(theta).loss, loss, rel_tol=1e-12)
    if not unchanged:
        raise DataError(
            "X or sample_weight has been changed in place since fit, so standard errors cannot be "
            "worked out. Fit again, or call summary() before changing them."
        )
    exact = solve(solution.workspace.problem, resume=solution)
    brief = _Brief(exact, exact.loss(), null_loglik(exact.workspace.problem), context)
    findings = brief.findings(context)
    if not exact.converged:
        return findings
    return replace(findings, estimates=estimate(exact, context.features.coef_names()))
