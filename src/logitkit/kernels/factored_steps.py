"""Active-set steps by one Cholesky factor, which gains and loses rows with the coordinates."""

import cython
from cython import Py_ssize_t, double, p_double
from cython.cimports.libc.math import INFINITY, fabs

from logitkit.kernels.active_set import ActiveSet


@cython.final
@cython.cclass
class FactoredSteps(ActiveSet):
    """Its factor is the Hessian's at some earlier point, and lasts from one run to the next."""

    members_per_step: double  # so many rows of a fresh factor cost one step
    wasted: double  # the steps that a fresh factor would have spared
    fresh: cython.bint

    def __init__(self, shared: tuple, members_per_step: double) -> None:
        super().__init__(*shared)
        self.members_per_step, self.wasted = members_per_step, INFINITY

    def forget(self) -> None:
        """Make the next step form a fresh factor."""
        self.wasted = INFINITY

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def retreat(self) -> cython.bint:
        self.wasted = INFINITY
        return not self.fresh

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def least_pull(self, pulls: p_double, most: Py_ssize_t) -> double:
        """A level that about `most` of the finite pulls exceed, if there are more."""
        level, largest = 0.0, 0.0
        for place in range(self.count):
            if pulls[self.near[place]] < INFINITY:
                largest = max(largest, pulls[self.near[place]])
        for _ in range(12):
            above: Py_ssize_t = 0
            for place in range(self.count):
                above += level < pulls[self.near[place]] < INFINITY
            if above <= most:
                break
            level = level + 0.25 * (largest - level) if level else 0.02 * largest
        return level

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def choose(self) -> cython.bint:
        """Give each coordinate that may move a row of the factor."""
        members, entering = cython.address(self.factor.members[0]), self.target
        for place in range(self.count):
            j = self.near[place]
            pull: double = fabs(self.slope[j]) / self.penalty.lasso[j] if self.slope[j] else 0.0
            entering[j] = INFINITY if self.penalty.is_loose(j, self.x) else pull
        for i in range(self.factor.order - 1, -1, -1):
            if entering[members[i]]:
                entering[members[i]] = 0
            else:
                self.factor.remove(i)
        first = order = self.factor.order
        least = self.least_pull(entering, 16 + first // 2)
        for place in range(self.count):
            if entering[self.near[place]] > least:
                if order == self.factor.members.shape[0]:
                    return False
                members[order] = self.near[place]
                order += 1
        self.factor.order = order
        return self.extend(first)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def aim(self, attempt: Py_ssize_t, value: double, allowed: double) -> cython.bint:
        # The factor goes once its age has cost as many steps as a fresh one would.
        self.wasted += attempt >= 2
        self.fresh = self.members_per_step * (self.wasted + 1) >= self.factor.order
        if self.fresh:
            self.refresh()
            self.wasted = 0
        if not self.choose():
            return False
        for place in range(self.count):
            j = self.near[place]
            self.target[j], self.slope[j] = self.x[j], self.slope[j] / self.scale
        self.factor.minimise(self.target, self.slope, self.penalty.floor, self.penalty.ceiling)
        for place in range(self.count):
            j = self.near[place]
            self.step[j] = self.target[j] - self.x[j]
        self.predict(self.step, self.move)
        return True
