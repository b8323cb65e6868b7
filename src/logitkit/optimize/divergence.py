"""Newton's method for objectives whose margins tie rows together, with a test for separation."""

from typing import Protocol

import numpy as np

from logitkit.arrays import Floats
from logitkit.optimize.objective import Differentiable
from logitkit.optimize.quasi_newton import QuasiNewton

_TIED = 1e-6  # a margin that shrinks less than this, for a direction of size 1, stays put


class MarginObjective(Differentiable, Protocol):
    """An objective whose loss falls as each of some linear margins grows."""

    def margin_moves(self, direction: Floats) -> tuple[float, float]:
        """The least and the greatest change of a margin."""


def minimise_or_diverge(
    objective: MarginObjective, start: Floats
) -> tuple[QuasiNewton, Floats | None]:
    """The finished search, and any direction that it found along which no margin shrinks."""
    search = QuasiNewton(objective, objective.evaluate(start))
    for _ in range(200):
        if search.decrement < 1e-6:
            for direction in search.step, search.point.theta - start:
                size = np.abs(direction).max(initial=0)
                least, most = objective.margin_moves(direction) if size else (0.0, 0.0)
                if most > 0.1 and least >= -_TIED * size:
                    return search, direction
        if search.decrement < 1e-20 or not search.advance():
            break
        search.refresh()
    search.settle(1e-18)
    return search, None
