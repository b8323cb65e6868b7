"""Active-set steps by conjugate gradients, for groups and for many sparse columns.

The proof needs a gradient of exactly zero where there is no penalty, as for an intercept. So those
coordinates are the members of a small factor, and follow every move of the others exactly.
"""

import cython
from cython import Py_ssize_t, double, p_double, p_Py_ssize_t
from cython.cimports.libc.math import INFINITY, fabs, sqrt
from cython.cimports.libc.string import memset

from logitkit.kernels.active_set import ActiveSet
from logitkit.kernels.chosen_columns import ChosenColumns


@cython.final
@cython.cclass
class ConjugateSteps(ActiveSet):
    """Each step has the exact Hessian, and is stopped at the corners that it passes."""

    # Perhaps less exact, which only slows the steps.
    rough = cython.declare(ChosenColumns, visibility="public")
    vectors: double[:, ::1]
    diagonal: p_double  # the loss's and the ridge's
    inverse: p_double  # of the diagonal with the damping and the groups' curvature
    residual: p_double
    smoothed: p_double
    direction: p_double
    turn: p_double
    stiffness: p_double  # this and the next are by group
    lift: p_double
    lists: Py_ssize_t[:, ::1]
    free_ends: p_Py_ssize_t
    free: p_Py_ssize_t  # the coordinates with a penalty that may move
    spared_ends: p_Py_ssize_t
    spared: p_Py_ssize_t  # and those without one
    n_free: Py_ssize_t
    intercept: cython.bint
    resistance: double  # Levenberg's damping, as a share of the diagonal
    measured: double  # the objective when the diagonal was formed
    most_products = cython.declare(Py_ssize_t, visibility="public")  # in one step
    patience = cython.declare(double, visibility="public")  # the products left for all steps

    def __init__(self, shared: tuple, arrays: tuple, intercept: bool) -> None:
        """An array's rows are the fields that follow it above. A list starts with its ends."""
        super().__init__(*shared)
        (self.vectors, self.lists), self.rough, self.intercept = arrays, self.columns, intercept
        at, size = cython.address(self.vectors[0, 0]), self.vectors.shape[1]
        self.diagonal, self.inverse, self.residual = at, at + size, at + 2 * size
        self.smoothed, self.direction, self.turn = at + 3 * size, at + 4 * size, at + 5 * size
        self.stiffness, self.lift = at + 6 * size, at + 7 * size
        self.free_ends = cython.address(self.lists[0, 0])
        self.spared_ends = cython.address(self.lists[1, 0])
        self.free = self.free_ends + self.outputs + 1
        self.spared = self.spared_ends + self.outputs + 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def retreat(self) -> cython.bint:
        self.resistance = max(24 * self.resistance, 0.1)
        return self.resistance < 1e4

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def choose(self) -> cython.bint:
        """List the coordinates that may move, and factor those without a penalty."""
        self.refresh()
        self.n_free = self.free_ends[0] = self.spared_ends[0] = 0
        for k in range(self.outputs):
            for place in range(self.ends[k], self.ends[k + 1]):
                j = self.near[place]
                self.step[j] = self.residual[j] = self.direction[j] = self.smoothed[j] = 0
                if not (self.slope[j] or self.penalty.is_loose(j, self.x)):
                    continue
                if self.penalty.lasso[j] or self.penalty.ridge[j]:
                    self.free[self.n_free] = j
                    self.n_free += 1
                elif self.factor.order == self.factor.members.shape[0]:
                    return False
                else:
                    self.spared[self.factor.order] = self.factor.members[self.factor.order] = j
                    self.factor.order += 1
            self.free_ends[k + 1], self.spared_ends[k + 1] = self.n_free, self.factor.order
        return self.extend(0)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def measure(self) -> cython.void:
        """The diagonal, of columns that are centred if there is an intercept."""
        for k in range(self.outputs):
            weights, total = self.rows.old_weights(k, k), 0.0
            for i in range(self.columns.n_rows):
                total += weights[i]
            for place in range(self.ends[k], self.ends[k + 1]):
                j = self.near[place]
                squares = self.rough.squares(j, weights, total if self.intercept else INFINITY)
                self.diagonal[j] = max(squares + self.penalty.ridge[j], 1e-150)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def proximal_norms(self, norms: p_double, normal: p_double) -> cython.void:
        """Each group's norm after a proximal step under the diagonal, and if not 0 its gradient.

        Newton's method rises to the roots of the secular equations, as in `update_group`.
        """
        lasso, groups = self.penalty.lasso, cython.address(self.penalty.groups[0])
        grouped, count = cython.address(self.penalty.grouped[0]), self.penalty.n_grouped
        totals, rates = self.penalty.sums, self.penalty.others
        self.penalty.clear(norms)
        for _ in range(40):
            self.penalty.clear(totals)
            self.penalty.clear(rates)
            for place in range(count):
                j, group = grouped[place], groups[grouped[place]]
                own: double = self.diagonal[j] * (1 + self.resistance)
                share: double = 1 / (own * norms[group] + lasso[j] * lasso[j])
                part: double = lasso[j] * (own * self.x[j] - self.gradient[j]) * share
                normal[j], totals[group] = lasso[j] * part, totals[group] + part * part
                rates[group] += part * part * own * share
            settled: cython.bint = True
            for place in range(count):
                group = groups[grouped[place]]
                if totals[group] > 1 + 1e-12:
                    norms[group] += totals[group] * (sqrt(totals[group]) - 1) / rates[group]
                    settled, totals[group] = False, 0
            if settled:
                break

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def linearise(self) -> cython.void:
        """Expand each group's norm where a proximal step would take that group alone.

        At x itself, a short group is too stiff to turn, and one at zero has no expansion.
        """
        lasso, normal, groups = self.penalty.lasso, self.penalty.normal, self.penalty.groups
        grouped, count = cython.address(self.penalty.grouped[0]), self.penalty.n_grouped
        sums = self.penalty.sums
        self.proximal_norms(self.lift, self.target)
        for place in range(count):
            j, group = grouped[place], groups[grouped[place]]
            norm: double = self.lift[group] or sqrt(self.penalty.norms[group])
            normal[j] = self.target[j] if self.lift[group] else normal[j]
            self.stiffness[group] = 1 / norm if norm > 0 else 0.0
        self.penalty.add_up(normal, self.x, sums)
        for place in range(count):
            j, group = grouped[place], groups[grouped[place]]
            across: double = lasso[j] * lasso[j] * self.x[j] - normal[j] * sums[group]
            self.slope[j] = self.gradient[j] + normal[j] + self.stiffness[group] * across

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def prepare(self) -> cython.void:
        """The groups' curvature, and the preconditioner: for each, a diagonal less a square."""
        lasso, normal, groups = self.penalty.lasso, self.penalty.normal, self.penalty.groups
        grouped = cython.address(self.penalty.grouped[0])
        for place in range(self.n_free):
            j = self.free[place]
            self.inverse[j] = 1 / (self.diagonal[j] * (1 + self.resistance))
        self.linearise()
        for place in range(self.penalty.n_grouped):
            j = grouped[place]
            own: double = self.diagonal[j] * (1 + self.resistance)
            self.inverse[j] = 1 / (own + self.stiffness[groups[j]] * lasso[j] * lasso[j])
            self.target[j] = normal[j] / (lasso[j] * lasso[j]) * own * self.inverse[j]
        self.penalty.add_up(normal, self.target, self.lift)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def precondition(self) -> double:
        """Smooth the residual, by Sherman and Morrison's formula. Returns its size."""
        size, groups = 0.0, cython.address(self.penalty.groups[0])
        for place in range(self.n_free):
            j = self.free[place]
            self.smoothed[j] = self.inverse[j] * self.residual[j]
        self.penalty.add_up(self.penalty.normal, self.smoothed, self.penalty.sums)
        for place in range(self.n_free):
            j = self.free[place]
            if groups[j] >= 0:
                share: double = self.stiffness[groups[j]] / self.lift[groups[j]]
                share *= self.penalty.sums[groups[j]]
                self.smoothed[j] += share * self.inverse[j] * self.penalty.normal[j]
            size += self.smoothed[j] * self.residual[j]
        return size

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def pull_on_spared(self, columns: ChosenColumns, vector: p_double) -> cython.void:
        """Set eta's `move` under a vector of the free coordinates, and the others' `turn`."""
        change = cython.address(self.rows.dual[0, 0])
        memset(self.move, 0, self.by_row.shape[1] * 8)
        self.add_dot(columns, self.free, self.free_ends, vector, self.move)
        self.rows.curve(self.move, 1.0, change)
        self.transpose_dot(self.columns, self.spared, self.spared_ends, change, self.turn)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def follow(self) -> cython.void:
        """Let the spared coordinates cancel their `turn`, and give the free ones theirs."""
        change = cython.address(self.rows.dual[0, 0])
        solved = self.factor.newton_step(self.turn)
        for i in range(self.factor.order):
            self.turn[self.spared[i]] = solved[i]
        self.add_dot(self.columns, self.spared, self.spared_ends, self.turn, self.move)
        self.rows.curve(self.move, 1.0, change)
        self.transpose_dot(self.rough, self.free, self.free_ends, change, self.turn)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def multiply(self) -> double:
        """The Hessian's product with the direction, in `turn`. Returns the curvature."""
        lasso, normal, curvature = self.penalty.lasso, self.penalty.normal, 0.0
        self.patience -= 1
        self.pull_on_spared(self.rough, self.direction)
        self.follow()
        self.penalty.add_up(normal, self.direction, self.penalty.sums)
        for place in range(self.n_free):
            j = self.free[place]
            own: double = self.penalty.ridge[j] + self.resistance * self.diagonal[j]
            self.turn[j] += own * self.direction[j]
            group = self.penalty.groups[j]
            if group >= 0:
                across: double = lasso[j] * lasso[j] * self.direction[j]
                self.turn[j] += self.stiffness[group] * (
                    across - normal[j] * self.penalty.sums[group]
                )
            curvature += self.turn[j] * self.direction[j]
        return curvature

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def residual_gap(self, value: double) -> double:
        """What the residual would add to the certificate's gap, as a share of the value."""
        for place in range(self.count):
            self.target[self.near[place]] = fabs(self.residual[self.near[place]])
        return self.penalty.gap(self.target, self.x, value) / value

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def stop_at_corners(self) -> double:
        """Set the target. Returns the size, under the diagonal, of what the corners cut off."""
        for place in range(self.count):
            j = self.near[place]
            self.target[j] = self.x[j] + self.step[j]
        self.penalty.stop(self.target)
        lost = 0.0
        for place in range(self.n_free):
            j = self.free[place]
            beyond: double = self.x[j] + self.step[j] - self.target[j]
            lost += beyond * beyond * self.diagonal[j]
        return lost

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def solve(self, value: double, allowed: double) -> cython.void:
        """Newton's step for the free coordinates, no more finely than its model deserves."""
        memset(self.move, 0, self.by_row.shape[1] * 8)
        for i in range(self.factor.order):
            self.turn[self.spared[i]] = self.slope[self.spared[i]]
        self.follow()
        for place in range(self.n_free):
            j = self.free[place]
            self.residual[j] = -self.slope[j] - self.turn[j]
        gap, previous = self.residual_gap(value), INFINITY
        goal: double = gap * min(0.1, sqrt(gap))
        goal = min(0.6 * allowed, 0.3 * gap) if goal < 20 * allowed < INFINITY else goal
        hoped = 0.0
        for count in range(min(self.n_free + 20, self.most_products)):
            size = self.precondition()
            if not count or size <= hoped:  # the gap falls no faster than the size
                gap = self.residual_gap(value) if count else gap
                hoped = size * min(1.5 * goal / gap, 1.0)
            if not size > 0 or self.patience <= 0 or (count and gap <= goal):
                break
            # Past a corner the model is wrong, and refining its solution is soon wasted.
            if count % 4 == 3 and self.stop_at_corners() > size:
                break
            for place in range(self.n_free):
                j = self.free[place]
                self.direction[j] = self.smoothed[j] + size / previous * self.direction[j]
            length, previous = size / self.multiply(), size
            if not 0 < length < INFINITY:
                break
            for place in range(self.n_free):
                j = self.free[place]
                self.step[j] += length * self.direction[j]
                self.residual[j] -= length * self.turn[j]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def aim(self, attempt: Py_ssize_t, value: double, allowed: double) -> cython.bint:
        if self.patience <= 0 or not self.choose():
            return False
        self.resistance = self.resistance / 4 if attempt and self.resistance > 1e-4 else 0.0
        if not attempt or value < 0.99 * self.measured:
            self.measure()
            self.measured = value
        self.prepare()
        self.solve(value, allowed)
        self.stop_at_corners()
        for place in range(self.n_free):
            j = self.free[place]
            self.step[j] = self.target[j] - self.x[j]
        self.pull_on_spared(self.columns, self.step)
        n_spared = self.factor.order
        for i in range(n_spared):
            self.slope[self.spared[i]] += self.turn[self.spared[i]]
        self.factor.minimise(self.target, self.slope, self.penalty.floor, self.penalty.ceiling)
        for i in range(n_spared):
            self.step[self.spared[i]] = self.target[self.spared[i]] - self.x[self.spared[i]]
        self.add_dot(self.columns, self.spared, self.spared_ends, self.step, self.move)
        return True
