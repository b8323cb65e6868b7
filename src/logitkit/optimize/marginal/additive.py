"""Fitting smooth terms, with or without random effects."""

from collections.abc import Sequence
from operator import add
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats, Mask
from logitkit.families.base import weighted
from logitkit.families.row_terms import row_model
from logitkit.optimize.marginal.criterion import Criterion
from logitkit.optimize.marginal.grouping import GroupingFactor
from logitkit.optimize.marginal.smoothing import Smoothing
from logitkit.optimize.objective import Objective, Point, Rows
from logitkit.partitions.sampling import sample_by_class

_SAMPLE_ROWS = 25_000


class AdditiveFit(NamedTuple):
    """A fit in working coordinates."""

    theta: Floats
    loss: float
    """At the fitted values, without any penalty."""
    root: Floats
    """R with R'R the Bayesian covariance."""
    information: Floats
    """The loss's Hessian."""
    influence: Floats
    """The derivative of the penalised estimates in the unpenalised ones."""
    unrestrained: Mask
    """The penalties that have fallen to nothing."""
    settled: bool
    criterion: Criterion | None
    """That of the random effects, if there are any."""


class PlainLoss:
    """An objective without random effects, wherever its rows are, over a dispersion."""

    def __init__(self, objective: Objective, dispersion: float) -> None:
        self._objective, self._share = objective, 1 / dispersion

    def evaluate(self, theta: Floats) -> Point:
        point = self._objective.evaluate(theta)
        return point._replace(
            value=self._share * point.value, gradient=self._share * point.gradient
        )

    def curvature(self, point: Point) -> tuple[Floats, float]:
        return self._share * self._objective.hessian(point, np.float64), 0.0

    def determinant_gradient(self, point: Point, root: Floats) -> Floats:
        objective = self._objective
        (coef, cuts), likelihood = objective.split(point.theta), objective.likelihood
        covariance = root.T.dot(root).reshape(objective.shape * 2)

        def gradient(block: Rows) -> Floats:
            model = row_model(likelihood, block.labels, block.weights)
            terms = model.at(block.predictor(coef), cuts)
            scores = terms.curvature_slope(block.matrix.quadratics(covariance))
            return np.append(
                block.matrix.transpose_dot(model.in_eta(scores)), model.in_cuts(scores)
            )

        total: Floats = objective.map_reduce(gradient, add)
        return self._share * total


def fit_additive(
    objective: Objective,
    theta: Floats,
    weights: Floats,
    inequalities: Floats,
    groupings: Sequence[GroupingFactor],
    dispersion: float,
) -> AdditiveFit:
    """Start from `theta`. Each row of `weights` is a diagonal penalty with its own strength.

    The strengths are chosen without the constraint that inequalities @ theta >= 0.
    """
    criterion = None
    if groupings:
        from logitkit.optimize.marginal.restricted import RestrictedLikelihood

        criterion = RestrictedLikelihood(objective, groupings, weights)
        criterion.maximise(theta)
        smoothing = criterion.smoothing
    else:
        smoothing = _smoothed(objective, theta, weights, dispersion)
    binding = inequalities[:0]
    if (inequalities @ smoothing.expansion.point.theta < 0).any():
        binding = smoothing.constrain(inequalities)
    (point, hessian, _), root = smoothing.expansion, smoothing.root
    normals = np.linalg.qr(root @ binding.T)[0]
    moving = root - normals @ (normals.T @ root)
    influence = moving.T @ moving @ hessian
    return AdditiveFit(
        point.theta,
        point.loss,
        root,
        hessian,
        influence,
        smoothing.unrestrained(),
        smoothing.settled,
        criterion,
    )


def _smoothed(objective: Objective, theta: Floats, weights: Floats, dispersion: float) -> Smoothing:
    large = objective.n_rows > 4 * _SAMPLE_ROWS
    smoothing = Smoothing(
        PlainLoss(objective, dispersion), weights, objective.n_coef, 1e-4 if large else 1e-6
    )
    logs = None
    if large:
        rough = Smoothing(
            PlainLoss(_sample(objective), dispersion), weights, objective.n_coef, 1e-2
        )
        rough.start(theta)
        rough.approach()
        theta, logs = rough.expansion.point.theta, rough.logs
    smoothing.start(theta, logs)
    smoothing.approach()
    smoothing.scan()
    smoothing.settle()
    return smoothing


def _sample(objective: Objective) -> Objective:
    rows = objective.stand_in().rows
    chosen, shares = sample_by_class(rows.labels, min(_SAMPLE_ROWS / len(rows.labels), 1.0))
    rows = rows.pick(chosen)
    rows = rows._replace(weights=weighted(shares / shares.mean(), rows.weights))
    return Objective(rows, objective.likelihood, objective.ridge)
