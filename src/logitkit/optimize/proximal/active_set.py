"""The active-set method, for a binary lasso on dense columns, and above all for its path.

From one penalty to the next few signs change, and the rows' curvature changes slowly. So one
Cholesky factor serves many fits, gaining and losing rows with the columns in use, and a step costs
two products. What it cannot prove, or not cheaply, it leaves to proximal Newton.
"""

from math import inf, isqrt, log
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers, Mask
from logitkit.kernels import compiled
from logitkit.optimize.objective import Objective
from logitkit.optimize.proximal.certificate import FINEST_GAIN, FINEST_PROOF, LOCAL, ROUNDING
from logitkit.optimize.proximal.hessians import LEAST_DAMPING
from logitkit.optimize.proximal.screening import CACHED, Screening
from logitkit.penalties.penalty import Penalty

_MOST_COPIED = 2**24  # values
_MOST_MEMBERS = 2000
_MOST_PRODUCTS = 10**10  # in one factor; keeps Ctrl-C prompt
_CHEAP_PRODUCTS = 2 * 10**8  # in one factor; beyond them, sweeps find many new signs sooner
_QUICK_PRODUCTS = 10**7  # up to here, two more digits cost next to nothing
_CLOSE = 1.15  # a penalty that is weaker by no more than this changes few signs
_FEWEST_NEW = 300
_ROUGH = 1e-3  # the accuracy of a round that only prepares the next
_MOST_STEPS = 40
_MOST_ROUNDS = 10
_MOST_FAILURES = 3


class Optimum(NamedTuple):
    """A fit that a duality gap has proved."""

    theta: Floats
    values: list[float]
    """The objective at the start and after each step."""
    loss: float


class ActiveSetNewton:
    """The method on one objective, with a copy of the columns that have been near their limit."""

    def __init__(self, objective: Objective, screening: Screening) -> None:
        (matrix, labels, weights, offset, _), likelihood = objective.rows, objective.likelihood
        n_rows, n_columns = objective.n_rows, objective.size
        self._matrix, self._screening, self._failures = matrix, screening, 0
        # Pages that are never written to cost nothing.
        self._copy = np.empty((min(n_columns, _MOST_COPIED // n_rows), n_rows))
        self._slots, self._n_copied = np.full(n_columns, -1, np.intp), 0
        self._cached = n_rows * n_columns <= CACHED
        by_column, by_row = np.zeros((7, n_columns)), np.empty((6, n_rows))
        self._theta, self._lasso, self._ridge, self._gradient = by_column[:4]
        self._dual, self._values = by_row[0], np.empty(_MOST_STEPS + 1)
        most = min(n_columns, 2 * n_rows, _MOST_MEMBERS, isqrt(_MOST_PRODUCTS // n_rows))
        factor = np.empty((most, most | 1)), np.empty(most, np.intp), np.empty((2, most))
        parts = (
            compiled.ChosenColumns(self._copy, self._slots),
            compiled.ActiveFactor(*factor),
            likelihood.fused_terms(likelihood.encode(labels), weights, offset, keep=True).rule,
        )
        constants = ROUNDING, LOCAL, LEAST_DAMPING
        self._kernel = compiled.ActiveSet(parts, by_column, by_row, constants)
        self._past: list[tuple[float, Floats]] = []
        """The last two fits, by the strength of their lasso."""

    @staticmethod
    def suits(objective: Objective, penalty: Penalty) -> bool:
        """It takes a binary loss on dense columns at hand, under a plain lasso or elastic net."""
        plain = penalty.lasso is not None and penalty.bounds is None and penalty.groups is None
        few_rows = 16 * objective.n_rows <= _MOST_COPIED
        return (
            plain
            and few_rows
            and objective.likelihood.has_fused_terms
            and objective.is_dense_at_hand
        )

    def restart(self, strength: float, theta: Floats, gradient: Floats) -> None:
        """Go on from a point that was found another way, and the loss's gradient there."""
        self._past = [*self._past[-1:], (strength, theta)]
        self._gradient[:] = gradient
        self._kernel.forget()

    def solve(
        self, lasso: Floats, ridge: Floats | None, accuracy: float, max_iter: int
    ) -> Optimum | None:
        """The fit under the next penalty. None if that is too far from the last, or too hard."""
        (last, theta), strength = self._past[-1], float(lasso.sum())
        if self._failures >= _MOST_FAILURES or not 0 < strength < inf:
            return None
        if last > _CLOSE * strength and self._is_dear(lasso, theta):
            return None
        self._lasso[:], self._ridge[:] = lasso, 0.0 if ridge is None else ridge
        values = self._rounds(strength, accuracy, max_iter)
        if values is None:
            self._failures += 1
            return None
        theta = self._theta.copy()
        self._past = [self._past[-1], (strength, theta)]
        return Optimum(theta, values, self._kernel.loss)

    def _rounds(self, strength: float, accuracy: float, max_iter: int) -> list[float] | None:
        """Fit the columns near their limit, check the others, and so on. Returns the values."""
        lasso, (last, theta), values = self._lasso, self._past[-1], list[float]()
        # The strong rule: gradients seldom change faster than the penalty does.
        limit = min(max(2 - last / strength, 0.85), 0.98)
        sizes, kept = abs(self._gradient), theta != 0
        for _ in range(_MOST_ROUNDS):
            near, complete = self._choose(sizes, limit, kept)
            if self._n_copied < len(lasso) and (self._slots[near] < 0).any():
                wanted = kept.copy()
                if last < 2 * strength:  # on a path, likely columns spare later calls
                    wanted = (sizes >= 0.9 * limit * lasso) | self._cached
                wanted[near] = True
                if not self._hold(wanted):
                    return None
            if not values:
                self._extrapolate(near, strength)
            aims = self._aims(accuracy, len(near)) if complete else (_ROUGH, inf)
            steps = self._kernel.run(near, *aims, self._values[: max_iter + 1])
            if steps < 0:
                return None
            values += self._values[bool(values) : steps + 1].tolist()
            self._check_others(near)
            sizes = abs(self._gradient)
            held = sizes <= lasso
            held[near] = True
            if complete and held.all():
                return values
            kept = self._theta != 0
            kept[near] |= complete  # with none let go, the rounds come to an end
        return None

    def _aims(self, accuracy: float, n_columns: int) -> tuple[float, float]:
        """How little the last step may gain, and the duality gap that is to be proved."""
        quick = n_columns * n_columns * len(self._dual) <= _QUICK_PRODUCTS
        return max(accuracy / (100 if quick else 1), FINEST_GAIN), max(accuracy, FINEST_PROOF)

    def _choose(self, sizes: Floats, limit: float, kept: Mask) -> tuple[Integers, bool]:
        """The columns to step on, and whether they include all that the lasso does not hold."""
        lasso, n_kept = self._lasso, int(np.count_nonzero(kept))
        near = ((sizes >= limit * lasso) | kept).nonzero()[0]
        most = n_kept + max(_FEWEST_NEW, n_kept // 2)
        # From far away among few columns, one round on all of them is quickest.
        if len(lasso) <= 1.5 * most and 2 * len(near) > len(lasso) > 2 * n_kept:
            return np.arange(len(lasso)), True
        if len(near) <= most:
            return near, True
        ratios = np.where(kept[near], inf, sizes[near] / lasso[near])
        places = np.argpartition(ratios, -most)
        return np.sort(near[places[-most:]]), bool(ratios[places[-most]] <= 1)

    def _is_dear(self, lasso: Floats, theta: Floats) -> bool:
        """Whether so many signs are still to be found, on so many rows, that sweeps are quicker."""
        n_rows, used = len(self._dual), theta != 0
        asking = int(np.count_nonzero((abs(self._gradient) > lasso) | used))
        size = min(asking, n_rows // 2)
        large = size * size * n_rows > _CHEAP_PRODUCTS or size * n_rows > CACHED
        return large and asking > 1.25 * int(np.count_nonzero(used)) + 10

    def _hold(self, wanted: Mask) -> bool:
        """Add to the copy those of these columns that it lacks. False if there is no room."""
        columns = (wanted & (self._slots < 0)).nonzero()[0]
        places = np.arange(self._n_copied, self._n_copied + len(columns))
        if self._n_copied + len(columns) > len(self._copy):
            return False
        self._matrix.gather(columns, self._copy, places)
        self._slots[columns], self._n_copied = places, self._n_copied + len(columns)
        return True

    def _extrapolate(self, near: Integers, strength: float) -> None:
        """Start on the line through the last two fits, without crossing zero."""
        (earlier, before), (last, theta) = self._past[0], self._past[-1]
        self._theta[:] = theta
        if (
            inf > earlier > last > strength
            and (share := log(last / strength, earlier / last)) < 1.5
        ):
            now = theta[near]
            ahead = now + share * (now - before[near])
            self._theta[near] = ahead * (ahead * now > 0)

    def _check_others(self, near: Integers) -> None:
        """Complete the gradient, which the steps have found at the near columns."""
        if len(near) == len(self._lasso):
            return
        known = self._gradient[near]
        if self._cached and self._n_copied == len(self._slots):
            self._gradient[:] = self._copy.dot(self._dual)[self._slots]
        else:
            self._gradient[:] = self._screening.gradient(self._dual[None], self._lasso[None])[0]
        self._gradient[near] = known
