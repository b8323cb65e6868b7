"""The ordinal loss when some columns have their own slope at each threshold.

theta is the coefficients of the first bound, then for each later bound how its coefficients on
the `free` columns, led by the intercept, differ from those.
"""

from copy import copy
from functools import partial
from operator import add

import numpy as np

from logitkit.arrays import Floats, Precision
from logitkit.families import LINKS
from logitkit.families.base import weighted
from logitkit.families.ordinal import OrdinalLoss
from logitkit.matrices import Matrix, block_size, over_blocks
from logitkit.optimize.objective import Objective, Point, add_pairs


class PartialOdds:
    """The partial proportional odds likelihood, as an objective.

    `parallel` is the proportional-odds objective on all columns.
    """

    def __init__(self, parallel: Objective, free: Matrix) -> None:
        self._rows, self._free, self._likelihood = parallel.rows, free, parallel.likelihood
        self._shared = parallel.n_coef
        self.size = self._shared + self._likelihood.n_cuts * free.n_columns
        self._over_blocks = partial(
            over_blocks, n_rows=parallel.n_rows, size=max(block_size(3 * self.size), 256)
        )

    def from_parallel(self, theta: Floats) -> Floats:
        """The same model in these parameters."""
        extra = np.zeros((self._likelihood.n_cuts, self._free.n_columns))
        extra[:, 0] = -theta[self._shared :]
        return np.concatenate([theta[: self._shared], extra.ravel()])

    def reweighted(self, weights: Floats) -> "PartialOdds":
        """The same rows under other weights."""
        other = copy(self)
        other._rows = self._rows._replace(weights=weights)
        return other

    def _sides(self, rows: slice) -> Floats:
        """(2, size, rows): how eta at each row's upper and lower bound depends on theta."""
        block, free = self._rows.pick(rows), self._free.block(rows).dense(np.float64)
        sides = np.empty((2, self.size, len(block.labels)))
        sides[:, : self._shared] = block.matrix.dense(np.float64)
        later = np.arange(1, self._likelihood.n_cuts + 1)[:, None, None]
        for side, bound in zip(sides, (block.labels, block.labels - 1), strict=True):
            side[self._shared :] = ((later == bound) * free).reshape(-1, len(bound))
        return sides

    def _terms(self, rows: slice, theta: Floats) -> tuple[Floats, OrdinalLoss, Floats | None]:
        _, labels, weights, offset, _ = self._rows.pick(rows)
        sides, likelihood = self._sides(rows), self._likelihood
        eta = theta @ sides + (0.0 if offset is None else offset)
        link, cuts = LINKS[likelihood.link_name], np.zeros(likelihood.n_cuts)
        return sides, OrdinalLoss(link, eta, cuts, likelihood.encode(labels), weights), weights

    def evaluate(self, theta: Floats) -> Point:
        def sums(rows: slice) -> tuple[float, Floats]:
            (upper, lower), terms, weights = self._terms(rows, theta)
            up, down = (weighted(slope, weights) for slope in terms.margin_slopes)
            return terms.loss, upper.dot(up) - lower.dot(down)

        loss, gradient = self._over_blocks(sums, combine=add_pairs)
        return Point(theta, loss, gradient, loss, {})

    def information(self, theta: Floats) -> Floats:
        def share(rows: slice) -> Floats:
            (upper, lower), terms, weights = self._terms(rows, theta)
            pairs = zip((upper, lower, upper - lower), terms.second_derivatives(), strict=True)
            parts = [
                (side * weighted(second_derivative, weights)).dot(side.T)
                for side, second_derivative in pairs
            ]
            return np.asarray(sum(parts))

        return np.asarray(self._over_blocks(share, combine=add))

    def hessian(self, point: Point, precision: Precision) -> Floats:
        return self.information(point.theta)

    def margin_moves(self, direction: Floats) -> tuple[float, float]:
        def moves(rows: slice) -> list[Floats]:
            (upper, lower), labels = direction @ self._sides(rows), self._rows.labels[rows]
            return [-upper[labels < self._likelihood.n_classes - 1], lower[labels > 0]]

        every = np.concatenate(self._over_blocks(moves, combine=add))
        return float(every.min()), float(every.max())
