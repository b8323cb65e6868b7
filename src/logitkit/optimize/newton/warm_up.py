"""Starting points: from samples of growing size, or from compiled steps on a small problem."""

from math import isfinite

import numpy as np

from logitkit.arrays import Floats
from logitkit.kernels import compiled
from logitkit.matrices import FEW_COLUMNS
from logitkit.optimize.costs import plan
from logitkit.optimize.newton.curvature import Hessians
from logitkit.optimize.newton.iteration import Newton
from logitkit.optimize.objective import Objective

_PRIOR = 0.04  # a working column spans about 1, over which log-odds seldom move more than 5
_MOST_STEPS = 10


def has_compiled_steps(objective: Objective) -> bool:
    """Whether `compiled_steps` suits a problem whose Hessians are cheap."""
    simple = objective.ridge is None or objective.ridge.ndim == 1
    few = objective.size <= FEW_COLUMNS and objective.size < objective.n_rows
    return objective.likelihood.has_fused_terms and simple and few and not objective.latency


def compiled_steps(objective: Objective, null: Floats, most: int) -> tuple[Floats, list[float]]:
    """Where plain Newton steps lead, and the value before each. Python would take far longer."""
    (matrix, labels, weights, offset, _), size = objective.rows, objective.size
    likelihood, theta, values = objective.likelihood, null.copy(), np.empty(min(most, _MOST_STEPS))
    count = compiled.newton_steps(
        np.ascontiguousarray(matrix.dense(np.float64)),
        likelihood.fused_terms(likelihood.encode(labels), weights, offset, keep=True).rule,
        np.zeros(size) if objective.ridge is None else objective.ridge,
        theta,
        values,
        np.empty(objective.n_rows + size * (size + 1)),
    )
    return theta, values[:count].tolist()


def rough_optimum(sample: Objective, null: Floats) -> Floats:
    """A sample's optimum, under a weak prior that keeps it finite whatever the sample lacks."""
    rows = sample.rows
    weight = 1.0 if rows.weights is None else rows.weights.mean()
    prior = np.full(sample.shape[1], _PRIOR * weight)
    prior[0] *= 1e-3
    if sample.ridge is not None:
        prior = sample.ridge + (prior if sample.ridge.ndim == 1 else np.diag(prior))
    return _from_smaller_samples(Objective(rows, sample.likelihood, prior), null)


def _from_smaller_samples(objective: Objective, theta: Floats) -> Floats:
    # Sampling alone costs about half a unit of loss per parameter, so more accuracy is wasted.
    accuracy = 0.5 * objective.size / objective.n_rows
    hessians = Hessians(objective, plan(objective.extent, accuracy), None, checked=True)
    if hessians.sample is not objective:
        theta = _from_smaller_samples(hessians.sample, theta)
    point = objective.evaluate(theta)
    if not isfinite(point.value + point.gradient.sum()):
        return theta
    return Newton(objective, hessians, accuracy).run(point, _MOST_STEPS, []).theta
