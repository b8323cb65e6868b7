"""An objective that may move in only some directions."""

from dataclasses import dataclass

import numpy as np

from logitkit.arrays import Floats, Precision
from logitkit.optimize.objective import Differentiable, Point


@dataclass(frozen=True)
class Subspace:
    """An objective as a function of the distances from `origin` along the columns `directions`."""

    objective: Differentiable
    origin: Floats
    directions: Floats

    def whole(self, theta: Floats) -> Floats:
        """The same point in the objective's own coordinates."""
        return np.asarray(self.origin + self.directions @ theta)

    def evaluate(self, theta: Floats) -> Point:
        point = self.objective.evaluate(self.whole(theta))
        return Point(theta, point.value, point.gradient @ self.directions, point.loss, {})

    def hessian(self, point: Point, precision: Precision) -> Floats:
        there = self.objective.evaluate(self.whole(point.theta))
        return self._within(self.objective.hessian(there, precision))

    def information(self, theta: Floats) -> Floats:
        return self._within(self.objective.information(self.whole(theta)))

    def _within(self, matrix: Floats) -> Floats:
        return np.asarray(self.directions.T @ matrix @ self.directions)
