"""Inference under separation, from the rows that overlap.

Where only some rows are separated, as by a level without events, the likelihood has a limit, and
most coefficients have ordinary estimates and errors there (Geyer 2009). The others run off.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats, Precision
from logitkit.inference.subspace import Subspace
from logitkit.matrices.cholesky import Cholesky
from logitkit.optimize.objective import Differentiable, Point
from logitkit.optimize.prior import PRIOR_DEVIATION
from logitkit.optimize.quasi_newton import QuasiNewton

_VANISHED = 1e-7  # information, as a share of that in the model without slopes
_MOST_STEPS = 100


class Limit(NamedTuple):
    """The end of a likelihood that has no maximum, in the objective's own coordinates."""

    far: Point
    """So far out that the separated rows add nothing."""
    root: Floats
    """Of the covariance in the directions that stay finite."""
    finite: Floats
    """The same fit to the overlapping rows, and moderate values in the other directions."""
    unmeasured: Floats
    """A root of the uncertainty of those values."""


@dataclass(frozen=True)
class _Shrunk(Subspace):
    """With a ridge on `forms` times the whole theta."""

    forms: Floats

    def evaluate(self, theta: Floats) -> Point:
        point, sizes = super().evaluate(theta), self.forms @ self.whole(theta)
        gradient = point.gradient + sizes @ self.forms @ self.directions
        return point._replace(value=point.value + 0.5 * float(sizes @ sizes), gradient=gradient)

    def hessian(self, point: Point, precision: Precision) -> Floats:
        return self.information(point.theta)

    def information(self, theta: Floats) -> Floats:
        along = self.forms @ self.directions
        return np.asarray(super().information(theta) + along.T @ along)


def find_limit(
    objective: Differentiable, theta: Floats, null: Floats, slopes: Floats
) -> Limit | None:
    """From a `theta` that is running off. `slopes @ theta` are the slopes times their ranges.

    None if no direction stays finite, or none runs off.
    """
    from scipy.linalg import eigh

    search = QuasiNewton(objective, objective.evaluate(theta))
    for _ in range(_MOST_STEPS):
        if search.decrement < 1e-13 * max(search.point.value, 10) or not search.advance():
            break
        search.refresh()
    far, reference = search.point, objective.information(null)
    if not Cholesky(reference).ok:
        return None
    shares, axes = eigh(objective.information(far.theta), reference)
    stays = shares > _VANISHED
    if stays.all() or not stays.any():
        return None
    shrunk = _Shrunk(objective, far.theta, axes[:, ~stays], slopes / PRIOR_DEVIATION)
    moved = (
        QuasiNewton(shrunk, shrunk.evaluate(np.zeros(np.count_nonzero(~stays)))).settle(1e-12).theta
    )
    unmeasured = Cholesky(shrunk.information(moved)).usable().inverse_root() @ shrunk.directions.T
    root = (axes[:, stays] / np.sqrt(shares[stays])).T
    return Limit(far, root, far.theta + shrunk.directions @ moved, unmeasured)
