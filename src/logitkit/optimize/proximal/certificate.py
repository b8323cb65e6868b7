"""The duality gap that proves a lasso, elastic-net or bounded fit optimal, for any family.

Take a step d from theta to x, and move the rows' residuals by W X d. That is a dual point, whose
gradient g + H d is the quadratic model's at x. While the step is local, it costs at most d'Hd.
What is left is first order in the subgradient v at x: by convexity no point lies lower than x by
more than v'x + max|v / lasso| * value, nor under a ridge by more than sum(v**2 / ridge) / 2. An
exact Newton step on the final signs is the case v = 0.
"""

from collections.abc import Callable
from math import inf, sqrt

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.kernels import compiled
from logitkit.matrices.cholesky import Cholesky
from logitkit.penalties.l1_box import L1Box

FINEST_PROOF = 1e-10  # steps go on to finer accuracies, but a first-order gap cannot follow
FINEST_GAIN = 1e-17
LOCAL = 0.999  # at a drift of 1 a residual changes sign, and the dual point is infeasible
ROUNDING = 8 * np.finfo(float).eps


class Certificate:
    """The first-order part of the gap. `roots` are those of the Hessian's diagonal."""

    def __init__(self, box: L1Box, ridge: Floats, roots: Floats, value: float) -> None:
        self._box, self._ridge, self._value = box, ridge, value
        self._roots = roots
        # A sum over the rows is no more exact than this, so a smaller gradient counts as zero.
        self._noise = ROUNDING * (self._roots * sqrt(value) + box.lasso)
        self._spared = (box.lasso == 0) & (ridge == 0)
        # A group's norm is at most its largest value times the root of its size.
        self._lasso = box.lasso / box.norms(np.ones(len(roots)))

    def tolerance(self, allowed: float) -> Floats:
        """Subgradients within which the gap is about `allowed`, or less."""
        by_lasso = self._lasso * (allowed / self._value)
        tolerance = np.maximum(by_lasso, np.sqrt(self._ridge * (allowed / len(by_lasso))))
        tolerance = np.maximum(tolerance, 0.5 * self._noise)
        strictest = (tolerance / self._roots).min(where=~self._spared, initial=sqrt(allowed))
        spared = np.maximum(0.3 * strictest * self._roots, 0.5 * self._noise)
        return np.asarray(np.where(self._spared, spared, tolerance))

    def gap(
        self, x: Floats, slope: Floats, hessian_of: Callable[[Integers], Floats | None]
    ) -> float:
        """`slope` is the subgradient at x. `hessian_of` gives the Hessian of chosen coordinates."""
        box, spared = self._box, self._spared
        size, cost = np.maximum(abs(slope) - self._noise, 0), 0.0
        if size[spared].any():
            # Coordinates with no penalty need a gradient of exactly zero. The step that brings it
            # about moves each other gradient by at most sqrt(cost * diagonal).
            free = np.flatnonzero(spared & (box.loose(x) | (size > 0)))
            hessian = hessian_of(free)
            if hessian is None or not (factor := Cholesky(hessian)).ok:
                return inf
            cost = float(slope[free].dot(factor.solve(slope[free])))
            size = np.maximum(abs(slope) + sqrt(cost) * self._roots - self._noise, 0) * ~spared
        table = np.array([size, x, self._lasso, self._ridge])
        return cost + float(compiled.first_order_gap(np.arange(len(x)), table, self._value))
