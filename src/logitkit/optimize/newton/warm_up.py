"""A starting point from samples of growing size."""

from math import isfinite

import numpy as np

from logitkit.arrays import Floats
from logitkit.optimize.costs import plan
from logitkit.optimize.newton.curvature import Hessians
from logitkit.optimize.newton.iteration import Newton
from logitkit.optimize.objective import Objective

_PRIOR = 0.04  # a working column spans about 1, over which log-odds seldom move more than 5
_MOST_STEPS = 10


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
