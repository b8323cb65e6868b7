"""A Cholesky factor whose coordinates come and go, and Newton's step under fixed signs."""

import cython
from cython import Py_ssize_t, double, p_double
from cython.cimports.libc.math import sqrt

from logitkit.kernels.elementary import clip
from logitkit.kernels.small import substitute


@cython.final
@cython.cclass
class ActiveFactor:
    """It fills the first `order` rows of `lower`, which belong to the coordinates in `members`."""

    lower: double[:, ::1]
    members: Py_ssize_t[::1]
    work: double[:, ::1]
    order: Py_ssize_t

    def __init__(self, lower: object, members: object, work: object) -> None:
        """`work` has two rows. The length of `members` limits their number."""
        self.lower, self.members, self.work, self.order = lower, members, work, 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def remove(self, gone: Py_ssize_t) -> cython.void:
        """Later rows move up, and Givens rotations fold the lost column into theirs."""
        cosines, sines = cython.address(self.work[0, 0]), cython.address(self.work[1, 0])
        self.order -= 1
        for j in range(gone, self.order):
            self.members[j] = self.members[j + 1]
            row, old = cython.address(self.lower[j, 0]), cython.address(self.lower[j + 1, 0])
            for k in range(gone):
                row[k] = old[k]
            rest: double = old[gone]
            for k in range(gone, j):
                row[k] = cosines[k] * old[k + 1] + sines[k] * rest
                rest = cosines[k] * rest - sines[k] * old[k + 1]
            row[j] = sqrt(old[j + 1] * old[j + 1] + rest * rest)
            cosines[j], sines[j] = old[j + 1] / row[j], rest / row[j]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def newton_step(self, slope: p_double) -> p_double:
        """The members' step, in their order. It lasts until the next call."""
        step = cython.address(self.work[0, 0])
        for i in range(self.order):
            step[i] = -slope[self.members[i]]
        substitute(self.order, cython.address(self.lower[0, 0]), self.lower.shape[1], step, True)
        return step

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def minimise(
        self, x: p_double, slope: p_double, floor: p_double, ceiling: p_double
    ) -> cython.void:
        """Move x to the quadratic's minimum, overwriting `slope`.

        A member that would pass a corner stops there and leaves, as in Lawson and Hanson's method
        for least squares.
        """
        while self.order:
            step = self.newton_step(slope)
            length, blocked, corner = 1.0, self.order, 0.0
            for i in range(self.order):
                j = self.members[i]
                reached: double = x[j] + length * step[i]
                if reached < floor[j] or reached > ceiling[j]:
                    corner, blocked = clip(reached, floor[j], ceiling[j]), i
                    length = (corner - x[j]) / step[i]
            for i in range(self.order):
                j = self.members[i]
                x[j] = clip(x[j] + length * step[i], floor[j], ceiling[j])
                slope[j] *= 1 - length
            if blocked == self.order:
                break
            x[self.members[blocked]] = corner
            self.remove(blocked)
