"""An active-set fit's penalty: a ridge, a lasso by coordinate or by group, and bounds.

It is `GroupL1Box`, over the `near` coordinates alone.
"""

import cython
from cython import Py_ssize_t, double, p_const_double, p_double
from cython.cimports.libc.math import copysign, fabs, sqrt

from logitkit.kernels.elementary import clip
from logitkit.kernels.first_order import gap_of_subgradient


@cython.final
@cython.cclass
class ActivePenalty:
    """`groups` has -1 for a coordinate that stands alone, and else a number for its group."""

    box: cython.const[double][:, ::1]
    lasso: p_const_double
    lower: p_const_double
    upper: p_const_double
    table: double[:, ::1]
    ridge: p_double
    floor: p_double  # the corners that a step from the present point may reach
    ceiling: p_double
    normal: p_double  # the gradient of a group's norm, or that which it will have on leaving zero
    norms: p_double  # this and the next two are by group
    sums: p_double
    others: p_double
    groups: cython.const[Py_ssize_t][::1]

    near: cython.p_const_Py_ssize_t
    count: Py_ssize_t
    grouped: Py_ssize_t[::1]  # the near coordinates that share a group
    n_grouped: Py_ssize_t

    def __init__(self, box: object, table: object, groups: object, scratch: object) -> None:
        """An array's rows are the fields that follow it above."""
        self.box, self.table, self.groups, self.grouped = box, table, groups, scratch
        size, first = self.box.shape[1], cython.address(self.box[0, 0])
        self.lasso, self.lower, self.upper = first, first + size, first + 2 * size
        at = cython.address(self.table[0, 0])
        self.ridge, self.floor, self.ceiling = at, at + size, at + 2 * size
        self.normal, self.norms = at + 3 * size, at + 4 * size
        self.sums, self.others = at + 5 * size, at + 6 * size

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def focus(self, near: cython.p_const_Py_ssize_t, count: Py_ssize_t) -> cython.void:
        """They include the whole of any group."""
        self.near, self.count, self.n_grouped = near, count, 0
        for place in range(count):
            self.grouped[self.n_grouped] = near[place]
            self.n_grouped += self.groups[near[place]] >= 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def clear(self, by_group: p_double) -> cython.void:
        for place in range(self.n_grouped):
            by_group[self.groups[self.grouped[place]]] = 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def add_up(self, left: p_const_double, right: p_const_double, out: p_double) -> cython.void:
        """Each group's inner product."""
        self.clear(out)
        for place in range(self.n_grouped):
            j = self.grouped[place]
            out[self.groups[j]] += left[j] * right[j]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def square(self, values: p_const_double, dual: cython.bint, out: p_double) -> cython.void:
        """Each group's squared norm: of lasso * values, or if `dual` of values / lasso."""
        self.clear(out)
        for place in range(self.n_grouped):
            j = self.grouped[place]
            part: double = values[j] / self.lasso[j] if dual else values[j] * self.lasso[j]
            out[self.groups[j]] += part * part

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def value(self, x: p_const_double) -> double:
        value = 0.0
        self.square(x, False, self.sums)
        for place in range(self.count):
            j = self.near[place]
            part: double = self.lasso[j] * fabs(x[j])
            if self.groups[j] >= 0 and part:
                part *= part / sqrt(self.sums[self.groups[j]])
            value += part + 0.5 * self.ridge[j] * x[j] * x[j]
        return value

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def change(self, x: p_const_double, new: p_const_double) -> double:
        """That of the lasso, without cancellation."""
        change = 0.0
        self.square(x, False, self.sums)
        self.square(new, False, self.others)
        for place in range(self.count):
            j = self.near[place]
            part: double = self.lasso[j] * (fabs(new[j]) - fabs(x[j]))
            if self.groups[j] >= 0 and part:
                both: double = sqrt(self.sums[self.groups[j]]) + sqrt(self.others[self.groups[j]])
                part *= self.lasso[j] * (fabs(new[j]) + fabs(x[j])) / both
            change += part
        return change

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def steepest(self, x: p_const_double, gradient: p_const_double, out: p_double) -> cython.void:
        """The subgradient nearest to zero. It leaves the corners, `normal` and squared `norms`."""
        self.square(x, False, self.norms)
        self.square(gradient, True, self.sums)
        for place in range(self.count):
            j = self.near[place]
            lasso, group, side = self.lasso[j], self.groups[j], 0.0
            if group < 0:
                hold: double = copysign(lasso, x[j]) if x[j] else -clip(gradient[j], -lasso, lasso)
                side = hold
            elif self.norms[group]:
                hold = self.normal[j] = lasso * lasso * x[j] / sqrt(self.norms[group])
            else:
                hold = self.normal[j] = -gradient[j] / max(sqrt(self.sums[group]), 1.0)
            slope: double = gradient[j] + hold
            out[j] = slope if (x[j] < self.upper[j] if slope < 0 else x[j] > self.lower[j]) else 0.0
            self.floor[j] = max(self.lower[j], 0.0) if side > 0 else self.lower[j]
            self.ceiling[j] = min(self.upper[j], 0.0) if side < 0 else self.upper[j]

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def is_loose(self, j: Py_ssize_t, x: p_const_double) -> cython.bint:
        """Whether a coordinate rests on no corner, at the point that `steepest` was given."""
        if self.groups[j] >= 0:
            return self.norms[self.groups[j]] > 0
        return (x[j] != 0 or not self.lasso[j]) and self.lower[j] < x[j] < self.upper[j]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def stop(self, new: p_double) -> cython.void:
        """Put whatever has passed a corner on the way from that point back on it."""
        self.add_up(self.normal, new, self.sums)
        for place in range(self.count):
            j = self.near[place]
            turned: cython.bint = self.groups[j] >= 0 and self.sums[self.groups[j]] < 0
            new[j] = 0.0 if turned else clip(new[j], self.floor[j], self.ceiling[j])

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def gap(self, sizes: p_double, x: p_const_double, value: double) -> double:
        """The certificate's first-order part. It overwrites the subgradient's sizes."""
        self.square(sizes, True, self.sums)
        for place in range(self.n_grouped):
            j = self.grouped[place]
            sizes[j] = self.lasso[j] * sqrt(self.sums[self.groups[j]])
        return gap_of_subgradient(self.near, self.count, sizes, x, self.lasso, self.ridge, value)
