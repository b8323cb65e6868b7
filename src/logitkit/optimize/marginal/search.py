"""Minimising a marginal criterion, whose gradient is exact but which need not be convex.

BFGS does the travelling. Its end is then checked with a Hessian from differences of the gradient,
which also gives the standard errors and finds the way off a saddle, such as a variance of zero.
"""

from collections.abc import Callable
from math import inf
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats
from logitkit.optimize.line_search import line_search
from logitkit.optimize.objective import Point

Evaluate = Callable[[Floats], Point]

_MOST_STEPS = 400
_FLAT = 1e-3  # a curvature below this share of the expected one may be a difference's error
_ROUNDS = 8


class Accuracy(NamedTuple):
    """How closely a criterion's rounding lets it be examined."""

    decrement: float
    """Twice the gain that may be left."""
    difference: float
    """The step for second derivatives, in standard errors."""


class Minimum(NamedTuple):
    """Where a search ended."""

    point: Point
    root: Floats
    """R with R'R the inverse Hessian, or an estimate of it."""
    converged: bool


def impossible(theta: Floats) -> Point:
    """A point from which a line search retreats."""
    return Point(theta, inf, np.full(len(theta), np.nan), inf, {})


def inverse_root(hessian: Floats, least: float = 1e-10) -> Floats:
    """R with R'R the inverse, once the eigenvalues are made positive."""
    sizes = np.sqrt(np.maximum(abs(hessian.diagonal()), 1e-200))
    values, vectors = np.linalg.eigh(hessian / sizes / sizes[:, None])
    return np.asarray(vectors.T / np.sqrt(np.maximum(abs(values), least))[:, None] / sizes)


def first_root(evaluate: Evaluate, point: Point, leading: Floats, accuracy: Accuracy) -> Floats:
    """An inverse root to start from. The Hessian's leading block is known roughly already."""
    size, known = len(point.theta), len(leading)
    hessian = np.zeros((size, size))
    hessian[:known, :known] = leading
    for place in range(known, size):
        moved = point.theta.copy()
        moved[place] += accuracy.difference
        column = (evaluate(moved).gradient - point.gradient) / accuracy.difference
        hessian[place] = hessian[:, place] = np.nan_to_num(column, posinf=0, neginf=0)
        hessian[place, place] = max(abs(hessian[place, place]), 0.5)
    return inverse_root(hessian)


def descend(
    evaluate: Evaluate, point: Point, root: Floats, n_scales: int, enough: float
) -> Minimum:
    """BFGS until the decrement is `enough`. The last `n_scales` parameters move cautiously."""
    scales = slice(len(point.theta) - n_scales, None)
    for _ in range(_MOST_STEPS):
        white = root.dot(point.gradient)
        decrement = float(white.dot(white))
        if not decrement > enough:
            return Minimum(point, root, decrement <= enough)
        step = -white.dot(root)
        room = (0.5 + abs(point.theta[scales]).max(initial=0)) / abs(step[scales]).max(
            initial=1e-300
        )
        share = min(room, 1.0)
        after = line_search(evaluate, point, share * step, share * decrement, False, max(room, 1.0))
        if after is None:
            break
        s, y = after.theta - point.theta, after.gradient - point.gradient
        if (sy := float(s.dot(y))) > 0:
            # The update in product form (Brodlie and others 1973) stays positive definite.
            root = root - np.outer(root.dot(y) / sy + white / np.sqrt(decrement * sy), s)
        point = after
    return Minimum(point, root, False)


def _whitened_hessian(evaluate: Evaluate, point: Point, root: Floats, difference: float) -> Floats:
    gradients = [evaluate(point.theta + difference * row).gradient for row in root]
    hessian = (np.array(gradients) - point.gradient) @ root.T / difference
    return np.asarray((hessian + hessian.T) / 2)


def minimise(
    evaluate: Evaluate, point: Point, root: Floats, n_scales: int, accuracy: Accuracy
) -> Minimum:
    """A local minimum, converged only if its measured Hessian says so."""
    rescaled = False
    for _ in range(_ROUNDS):
        point, root, _ = descend(evaluate, point, root, n_scales, accuracy.decrement)
        # A variance that is flat has no standard error to measure a short step by.
        reach = abs(root[:, len(root) - n_scales :]).max(1, initial=0)
        limit = 1 + abs(point.theta[len(root) - n_scales :]).max(initial=0)
        root = root / np.maximum(reach / limit, 1)[:, None]
        hessian = _whitened_hessian(evaluate, point, root, accuracy.difference)
        if not np.isfinite(hessian).all():
            break
        values, vectors = np.linalg.eigh(hessian)
        directions = vectors.T @ root
        root = directions / np.sqrt(np.maximum(abs(values), _FLAT))[:, None]
        if values[0] < -_FLAT and (lower := _off_saddle(evaluate, point, directions[0])):
            point = lower
        elif not rescaled and not 0.03 < values[0] <= values[-1] < 30:
            rescaled = True  # the differences were taken on the wrong scale
        elif np.square(root.dot(point.gradient)).sum() <= 100 * accuracy.decrement:
            return Minimum(point, root, True)
    return Minimum(point, root, False)


def _off_saddle(evaluate: Evaluate, point: Point, direction: Floats) -> Point | None:
    for length in 1.0, -1.0, 0.25, -0.25, 0.05, -0.05:
        trial = evaluate(point.theta + length * direction)
        if trial.value < point.value - 1e-7:
            return trial
    return None


def onto_boundary(evaluate: Evaluate, point: Point, n_scales: int, accuracy: Accuracy) -> Point:
    """Zero those of the last parameters that are no better. The result is evaluated last."""
    first = len(point.theta) - n_scales
    for place in first + np.flatnonzero(abs(point.theta[first:]) < 0.05):
        theta = point.theta.copy()
        theta[place] = 0.0
        trial = evaluate(theta)
        point = trial if trial.value <= point.value + 10 * accuracy.decrement else point
    return evaluate(point.theta)
