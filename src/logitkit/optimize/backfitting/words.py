"""A term of many sparse columns, such as words, under a ridge whose strength the data choose."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from logitkit.arrays import Floats
from logitkit.optimize.backfitting.table import Variance

_STEPS = 12  # of conjugate gradients, which each sweep takes up where the last one stopped
_FIRST_VARIANCE, _LEAST, _MOST = 1.0, 1e-4, 1e3


class WordsTerm:
    """Its values are a coefficient for each column, and last a constant."""

    def __init__(self, matrix: Any, outputs: int) -> None:
        from scipy.sparse import csr_array, hstack

        self._matrix = csr_array(hstack([matrix, csr_array(np.ones((matrix.shape[0], 1)))]))
        self._transposed, self._squares = self._matrix.T, self._matrix.power(2).T
        self.values = np.zeros((outputs, self._matrix.shape[1]))
        self._variance = _FIRST_VARIANCE
        # The degrees of freedom are a trace, which one vector of signs estimates (Hutchinson 1989).
        self._signs = np.random.default_rng(0).choice([-1.0, 1.0], self.values.T.shape)
        self._signs[-1] = 0
        self._solved_signs = np.zeros_like(self._signs)

    def _solve(self, weights: Floats, goal: Floats, start: Floats) -> Floats:
        """(X'WX + S)^-1 goal, for each column of the goal with its own weights."""
        ridge = np.append(np.full(len(goal) - 1, 1 / self._variance), 1e-3)[:, None]

        def product(vectors: Floats) -> Floats:
            return np.asarray(
                self._transposed @ (weights * (self._matrix @ vectors)) + ridge * vectors
            )

        diagonal, found, left = self._squares @ weights + ridge, start.copy(), goal - product(start)
        direction = left / diagonal
        size = (left * direction).sum(0)
        for _ in range(_STEPS):
            change = product(direction)
            step = size / np.maximum((direction * change).sum(0), 1e-300)
            found += step * direction
            left -= step * change
            before, size = size, (left * left / diagonal).sum(0)
            direction = left / diagonal + size / np.maximum(before, 1e-300) * direction
        return found

    def propose(self, residual: Floats, curvature: Floats, typical: Mapping[str, float]) -> Floats:
        """The next values. The variance then takes MacKay's step."""
        weights, values = curvature.T, self.values.T
        score = self._transposed @ (weights * (self._matrix @ values) - residual.T)
        goals, starts = np.hstack([score, self._signs]), np.hstack([values, self._solved_signs])
        found, self._solved_signs = np.hsplit(self._solve(np.tile(weights, 2), goals, starts), 2)
        left = float((self._signs * self._solved_signs).sum()) / self._variance
        edf = max(found[:-1].size - left, 1e-3)
        self._variance = float(np.clip(np.square(found[:-1]).sum() / edf, _LEAST, _MOST))
        self._gain = float((found * score).sum() - (score[-1] ** 2 / weights.sum(0)).sum())
        self._information = (self._squares @ weights)[:-1]
        return np.asarray(found.T)

    def shift(self, eta: Floats, change: Floats) -> None:
        """Add a change of the values to the linear predictor."""
        eta += (self._matrix @ change.T).T

    def estimates(self) -> list[Variance]:
        """The one of all the words."""
        return [Variance("word", self._variance)]

    def evidence(self) -> float:
        """A lower bound: the determinant is at most the product of its diagonal (Hadamard)."""
        return 0.5 * (self._gain - float(np.log1p(self._variance * self._information).sum()))

    def score_test(self) -> float:
        """Words have none, so they stay only on their evidence."""
        return 0.0
