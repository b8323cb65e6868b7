"""The active-set method, for a binary or multinomial lasso, and above all for its path.

From one penalty to the next few signs change, and the rows' curvature changes slowly. So one
Cholesky factor serves many fits, gaining and losing rows with the columns in use, and a step costs
two products. Groups, and many sparse columns, take conjugate gradients in its place. What the
method cannot prove, or not cheaply, it leaves to proximal Newton.
"""

from math import inf, log
from typing import Any, NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers, Mask, as_vector
from logitkit.kernels import compiled
from logitkit.optimize.objective import Objective
from logitkit.optimize.proximal.active_columns import active_columns, has_active_columns
from logitkit.optimize.proximal.certificate import FINEST_GAIN, FINEST_PROOF, LOCAL, ROUNDING
from logitkit.optimize.proximal.screening import CACHED, Screening
from logitkit.penalties.l1_box import L1Box
from logitkit.penalties.penalty import Penalty

_DAMPING = 1e-11  # of the diagonal
_CHEAP_PRODUCTS = 2 * 10**8  # in one factor; beyond them, sweeps find many new signs sooner
_QUICK_PRODUCTS = 10**7  # up to here, two more digits cost next to nothing
_ENTRIES_PER_STEP = 5 * 10**8  # that conjugate gradients read; keeps Ctrl-C prompt
_CLOSE = 1.15  # a penalty that is weaker by no more than this changes few signs
_ROUGH = 1e-2  # the accuracy of a round that only prepares the next
_MOST_STEPS = 40
_MOST_ROUNDS = 10
_MOST_FAILURES = 3


class Optimum(NamedTuple):
    """A fit that a duality gap has proved."""

    theta: Floats
    values: list[float]
    """The objective at the start and after each step."""
    loss: float


def _break_ties(coef: Floats) -> None:
    """Shift a softmax column that has no zero, which a lasso allows if the classes are even."""
    tied = np.flatnonzero(coef.all(0))
    coef[:, tied] -= np.sort(coef[:, tied], axis=0)[len(coef) // 2]


def _rows(objective: Objective, by_output: Floats) -> object:
    """The compiled loss."""
    (_, labels, weights, offset, _), likelihood = objective.rows, objective.likelihood
    labels, work = likelihood.encode(labels), np.zeros((3, objective.n_rows))
    if likelihood.has_fused_terms:
        rule = likelihood.fused_terms(labels, weights, offset, keep=True).rule
        return compiled.BinaryRows(by_output, work, rule)
    weights = np.ones(objective.n_rows) if weights is None else as_vector(weights)
    return compiled.SoftmaxRows(by_output, work, labels, weights)


class ActiveSetNewton:
    """The method on one objective, with the bounds and the groups of a box that it takes over."""

    def __init__(
        self,
        objective: Objective,
        screening: Screening,
        box: L1Box,
        intercept: bool,
        patience: float,
    ) -> None:
        """With a finite `patience`, a fit takes only conjugate gradients, and so many products."""
        factored = not box.curved and patience == inf  # no factor follows the groups' curvature
        self._columns, self._box = active_columns(objective, screening, factored), box
        self._allocate(objective, intercept)
        self._kernel, self._patience, self._failures = self._factored, patience, 0
        self._firsts = np.arange(objective.shape[0] + 1) * objective.shape[1]
        self._lasso, self._values = box.lasso, np.empty(_MOST_STEPS + 1)
        self._unheld = box.lasso == 0
        self._may_tie = not (box.curved or np.isfinite(box.table[1:, box.lasso > 0]).any())
        self._past: list[tuple[float, Floats]] = []
        """The last two fits, by the strength of their lasso."""

    def _allocate(self, objective: Objective, intercept: bool) -> None:
        """Make the two compiled iterations, and the arrays that they share."""
        outputs, n_rows, size = objective.shape[0], objective.n_rows, objective.size
        columns, box = self._columns, self._box
        state, table, vectors = np.zeros((5, size)), np.zeros((7, size)), np.zeros((8, size))
        by_output, lists = (
            np.empty((4, outputs, n_rows)),
            np.empty((3, size + outputs + 1), np.intp),
        )
        self._theta, self._gradient, self._ridge = state[0], state[1], table[0]
        self._dual = by_output[1]
        most = min(size, 2 * outputs * n_rows, columns.most_members)
        factor = np.empty((most, most | 1)), np.empty(most, np.intp), np.empty((2, most))
        penalty = compiled.ActivePenalty(box.table, table, box.shared_groups(), lists[2])
        shared = (
            (columns.kernel, _rows(objective, by_output), penalty, compiled.ActiveFactor(*factor)),
            (state, np.empty((2, outputs * n_rows)), np.empty((2, most), np.intp)),
            (ROUNDING, LOCAL, _DAMPING),
        )
        self._factored = compiled.FactoredSteps(shared, columns.members_per_step)
        self._conjugate = compiled.ConjugateSteps(shared, (vectors, lists), intercept)

    @staticmethod
    def suits(objective: Objective, penalty: Penalty, on_path: bool) -> bool:
        """It takes any penalty but bounds alone, and no cuts."""
        likelihood = objective.likelihood
        softmax = likelihood.family.by_class and objective.rows.offset is None
        return (
            (penalty.lasso is not None or penalty.ridge is not None)
            and (likelihood.has_fused_terms or softmax)
            and has_active_columns(objective, on_path, penalty.groups is not None)
        )

    def restart(self, strength: float, theta: Floats, gradient: Floats) -> None:
        """Go on from a point that was found another way, and the loss's gradient there."""
        self._past = [*self._past[-1:], (strength, theta)]
        self._gradient[:] = gradient
        self._factored.forget()

    def solve(
        self, lasso: Floats, ridge: Floats | None, accuracy: float, max_iter: int
    ) -> Optimum | None:
        """The fit under the next weights by column. None if it is too far off, or too hard."""
        outputs = len(self._dual)
        (last, theta), strength = self._past[-1], outputs * float(lasso.sum())
        strength = strength or (0.0 if ridge is None else float(ridge.sum()))
        if self._failures >= _MOST_FAILURES or not 0 < strength < inf:
            return None
        self._lasso.reshape(outputs, -1)[:] = lasso
        self._ridge.reshape(outputs, -1)[:] = 0.0 if ridge is None else ridge
        dear = last > _CLOSE * strength and self._is_dear(theta)
        if dear and not self._columns.iterates:
            return None
        self._conjugate.patience = self._patience
        values = self._rounds(strength, accuracy, max_iter, dear)
        if values is None:
            self._failures += 1
            return None
        theta = self._theta.copy()
        if outputs > 1 and ridge is None and self._may_tie:
            _break_ties(theta.reshape(outputs, -1))
        self._past = [self._past[-1], (strength, theta)]
        return Optimum(theta, values, self._kernel.loss)

    def _rounds(
        self, strength: float, accuracy: float, max_iter: int, dear: bool
    ) -> list[float] | None:
        """Fit the columns near their limit, check the others, and so on. Returns the values."""
        box, (last, theta), values = self._box, self._past[-1], list[float]()
        # The strong rule: gradients seldom change faster than the penalty does.
        limit = min(max(2 - last / strength, 0.85), 0.98)
        pulls, kept = box.pulls(self._gradient), box.used(theta) | self._unheld
        for _ in range(_MOST_ROUNDS):
            near, complete = self._choose(pulls, limit, kept)
            if self._columns.lacks(near):
                on_path = last < 2 * strength  # then likely columns come too, to spare later calls
                wanted = on_path & (pulls >= 0.9 * limit)
                wanted[near] = True
                if not self._columns.hold(wanted, on_path):
                    return None
            ends = near.searchsorted(self._firsts)
            self._kernel = self._steps_for(near, dear)
            self._kernel.focus(near, ends)
            if not values:
                self._extrapolate(strength)
            aims = self._aims(accuracy, len(near)) if complete else (_ROUGH, inf)
            steps = self._kernel.run(*aims, self._values[: max_iter + 1])
            if steps < 0:
                return None
            values += self._values[bool(values) : steps + 1].tolist()
            self._check_others(near)
            pulls = box.pulls(self._gradient)
            settled = pulls <= 1
            settled[near] = True
            if complete and settled.all():
                return values
            kept, limit = box.used(self._theta) | self._unheld, 0.98 if complete else limit
            kept[near] |= complete  # with none let go, the rounds come to an end
        return None

    def _steps_for(self, near: Integers, dear: bool) -> Any:
        """The compiled iteration that is quicker on these coordinates."""
        if len(near) <= self._columns.most_factored and not dear:
            return self._factored
        self._factored.forget()  # the two share a factor
        self._conjugate.rough = self._columns.rough
        self._conjugate.most_products = 10 + _ENTRIES_PER_STEP // self._columns.entries(near)
        return self._conjugate

    def _aims(self, accuracy: float, n_columns: int) -> tuple[float, float]:
        """How little the last step may gain, and the duality gap that is to be proved."""
        quick = n_columns * n_columns * self._dual.shape[1] <= _QUICK_PRODUCTS
        return max(accuracy / (100 if quick else 1), FINEST_GAIN), max(accuracy, FINEST_PROOF)

    def _choose(self, pulls: Floats, limit: float, kept: Mask) -> tuple[Integers, bool]:
        """The columns to step on, and whether they include all that the lasso does not hold."""
        n_kept = int(np.count_nonzero(kept))
        near = (~(pulls < limit) | kept).nonzero()[0]
        most = n_kept + max(self._columns.fewest_new, n_kept)
        # From far away among few columns, one round on all of them is quickest.
        if len(pulls) <= 1.5 * most and 2 * len(near) > len(pulls) > 4 * n_kept:
            return np.arange(len(pulls)), True
        if len(near) <= most:
            return near, True
        ratios = np.where(kept[near], inf, pulls[near])
        least = np.partition(ratios, -most)[-most]
        return near[~(ratios < least)], bool(least <= 1)  # a group is tied, and comes in whole

    def _is_dear(self, theta: Floats) -> bool:
        """Whether so many signs are still to be found, on so many rows, that a factor is slow."""
        n_rows, used = self._dual.shape[1], theta != 0
        asking = int(np.count_nonzero((self._box.pulls(self._gradient) > 1) | used))
        size = min(asking, self._dual.size // 2)
        large = size * size * n_rows > _CHEAP_PRODUCTS or size * n_rows > CACHED
        return large and asking > 1.25 * int(np.count_nonzero(used)) + 10

    def _extrapolate(self, strength: float) -> None:
        """Start on the line through the last two fits, without passing a corner."""
        (earlier, before), (last, theta) = self._past[0], self._past[-1]
        self._theta[:] = theta
        if (
            inf > earlier > last > strength
            and (share := log(last / strength, earlier / last)) < 1.5
        ):
            self._kernel.extrapolate(before, share)

    def _check_others(self, near: Integers) -> None:
        """Complete the gradient, which the steps have found at the near columns."""
        if len(near) == len(self._lasso):
            return
        known = self._gradient[near]
        lasso = self._lasso.reshape(len(self._dual), -1)
        self._gradient[:] = self._columns.gradient(self._dual, lasso).ravel()
        self._gradient[near] = known
