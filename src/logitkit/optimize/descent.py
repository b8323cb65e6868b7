"""Gradient descent as the textbook has it: theta -= learning_rate * gradient of the mean loss."""

from math import isfinite

import numpy as np

from logitkit.arrays import Floats
from logitkit.errors import ConvergenceError
from logitkit.matrices import Basis, Sparse
from logitkit.optimize.driver import solve
from logitkit.optimize.line_search import line_search
from logitkit.optimize.problem import Coefficients, Problem, Solution, Stop, Workspace
from logitkit.runtime.threads import serial_blas


def descend(
    problem: Problem,
    learning_rate: float | None,
    accuracy: float,
    max_iter: int,
    start: Coefficients | None = None,
) -> Solution:
    """Descend from zero. A given rate applies to the columns as they are.

    Without one, the columns are standardised and each step's length is searched for.
    """
    # A small gradient proves nothing on raw columns, so Newton's method supplies the yardstick,
    # and with it the checks for redundancy and separation. It does not steer any step.
    best = solve(problem)
    target = best.value
    with np.errstate(all="ignore"), serial_blas():
        kept = best.workspace.kept
        used = problem if kept is None else problem.select(kept)
        space = Workspace(problem, _basis(used, standardise=learning_rate is None), kept)
        objective, weight = space.objective, problem.totals().sum()
        theta = np.zeros(objective.size)
        theta[objective.n_coef :] = best.workspace.null_start()[objective.n_coef :]
        point = objective.evaluate(theta if start is None else space.to_working(start))
        values, rate, stop = [point.value], learning_rate or 1.0, Stop.OUT_OF_STEPS
        for _ in range(max_iter):
            step = -rate / weight * _per_class_gradient(space, point.gradient)
            if learning_rate is not None:
                point = objective.evaluate(point.theta + step)
            elif after := line_search(
                objective.evaluate, point, step, -step @ point.gradient, True
            ):
                rate *= float((after.theta - point.theta) @ step / (step @ step))
                point = after
            else:
                stop = Stop.STALLED
                break
            if not isfinite(point.value):
                raise ConvergenceError(
                    f"Gradient descent diverged at step {len(values)}. Lower learning_rate, or "
                    "leave it at 'auto'."
                )
            values.append(point.value)
            if best.converged and point.value - target <= accuracy * target:
                stop = Stop.CONVERGED
                break
    return best._replace(
        coefficients=space.to_original(point.theta),
        stop=Stop.SEPARATED if best.separated else stop,
        value=point.value,
        values=values,
        workspace=space,
        theta=point.theta,
        checkpoint=(point.theta, point.loss),
    )


def _basis(problem: Problem, standardise: bool) -> Basis:
    columns = problem.source.n_columns
    centre, scale = np.zeros(columns), np.ones(columns)
    if standardise and isinstance(problem.source, Sparse):
        return problem.source.robust_basis(problem.intercept)  # centring would fill in its zeros
    if standardise:
        mean, deviation = problem.source.moments(problem.weights)
        centre, scale = (
            (mean, deviation) if problem.intercept else (centre, np.hypot(mean, deviation))
        )
        if (
            problem.penalty.ridge is not None
        ):  # a heavy ridge on a small column would force tiny steps
            scale = np.hypot(scale, np.sqrt(4 * problem.penalty.ridge / problem.totals().sum()))
    return Basis(centre, np.where(scale > 0, scale, 1.0), problem.intercept)


def _per_class_gradient(space: Workspace, gradient: Floats) -> Floats:
    """The textbook's softmax moves the first class's vector too, which shifts every difference."""
    if space.problem.likelihood.outputs == 1:
        return gradient
    coef, cuts = space.objective.split(gradient)
    return space.objective.join(coef + coef.sum(0), cuts)
