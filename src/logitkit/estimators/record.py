"""What an estimator keeps for `summary()`, which pays for standard errors only when asked."""

from dataclasses import replace
from math import isclose
from typing import Any, NamedTuple

import numpy as np

from logitkit.errors import DataError
from logitkit.estimators.features import Features
from logitkit.inference import Digest, Findings, estimate, require_covariance
from logitkit.inference.findings import NO_ERRORS_IN_BOUNDS
from logitkit.solvers import Penalty, Solution, Stop, solve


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


def trouble(digest: Digest, names: list[str]) -> str:
    """What to say of a fit that found no optimum."""
    if digest.stop is Stop.SEPARATED:
        return (
            f"{digest.separation(names, 'y')} The model predicts, but the size of its coefficients "
            "means nothing. A penalty on those columns gives finite coefficients."
        )
    return (
        f"The fit did not converge: {digest.stop.value} after {digest.steps} steps. "
        "Its coefficients are not the optimum. Raise max_iter, or look for extreme values."
    )


class Record:
    """A fit that is due standard errors refers to its rows until it is summarised or pickled."""

    def __init__(self, solution: Solution, context: Context) -> None:
        self._context = context
        due = solution.converged and context.penalty is None and not context.class_weighted
        due = due and not context.bounded
        self._state: Solution | Digest | Findings = solution if due else Digest.of(solution)

    def findings(self) -> Findings:
        """The first call finishes the fit with exact steps and one information matrix."""
        if isinstance(self._state, Solution):
            self._state = _finish(self._state, self._context)
        elif isinstance(self._state, Digest):
            self._state = _describe(self._state, self._context)
        return self._state

    def __getstate__(self) -> dict[str, Any]:
        try:
            return {"_state": self.findings()}
        except DataError as error:
            assert isinstance(self._state, Solution)
            findings = _describe(Digest.of(self._state), self._context)
            return {"_state": replace(findings, no_errors=str(error))}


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


def _finish(solution: Solution, context: Context) -> Findings:
    require_covariance(
        solution.workspace.problem, "Read coef_, or fit with a finite C for a summary."
    )
    theta, loss = solution.checkpoint
    with np.errstate(all="ignore"):
        unchanged = isclose(solution.workspace.objective.evaluate(theta).loss, loss, rel_tol=1e-12)
    if not unchanged:
        raise DataError(
            "X or sample_weight has been changed in place since fit, so standard errors cannot be "
            "worked out. Fit again, or call summary() before changing them."
        )
    exact = solve(solution.workspace.problem, resume=solution)
    findings = _describe(Digest.of(exact), context)
    if not exact.converged:
        return findings
    return replace(findings, estimates=estimate(exact, findings.estimates))
