"""Newton's method on the coordinates of a binary lasso that are off zero, or are pulled off it."""

import cython
from cython import Py_ssize_t, double, p_const_double, p_double
from cython.cimports.libc.math import INFINITY, copysign, fabs, sqrt
from cython.cimports.libc.string import memcpy

from logitkit.kernels.active_factor import ActiveFactor
from logitkit.kernels.chosen_columns import ChosenColumns
from logitkit.kernels.elementary import clip
from logitkit.kernels.residuals import BinaryResiduals
from logitkit.kernels.small import factorise


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def gap_of_subgradient(
    chosen: cython.p_const_Py_ssize_t,
    count: Py_ssize_t,
    sizes: p_const_double,
    x: p_const_double,
    lasso: p_const_double,
    ridge: p_const_double,
    value: double,
) -> double:
    by_lasso = by_ridge = ratio = 0.0
    for place in range(count):
        j = chosen[place]
        if not sizes[j] <= 0:
            by_lasso, ratio = by_lasso + sizes[j] * fabs(x[j]), max(ratio, sizes[j] / lasso[j])
            by_ridge += 0.5 * sizes[j] * sizes[j] / ridge[j]
    return min(by_lasso + ratio * value, by_ridge)


def first_order_gap(
    chosen: cython.const[Py_ssize_t][::1], table: cython.const[double][:, ::1], value: double
) -> double:
    """The certificate's, from rows of the subgradient's sizes, x, the lasso and the ridge."""
    sizes, x = cython.address(table[0, 0]), cython.address(table[1, 0])
    lasso, ridge = cython.address(table[2, 0]), cython.address(table[3, 0])
    places = cython.address(chosen[0])
    return gap_of_subgradient(places, chosen.shape[0], sizes, x, lasso, ridge, value)


@cython.final
@cython.cclass
class ActiveSet:
    """Its factor is of X'WX + ridge at some earlier point, and lasts from one run to the next."""

    columns: ChosenColumns
    factor: ActiveFactor
    rule: BinaryResiduals
    arrays: tuple
    # By column.
    x: p_double
    lasso: p_double
    ridge: p_double
    gradient: p_double
    target: p_double
    slope: p_double
    signs: p_double
    # By row.
    dual: p_double
    eta: p_double
    move: p_double
    residual: p_double
    weights: p_double
    old_weights: p_double

    near: cython.p_const_Py_ssize_t
    count: Py_ssize_t
    scale: double  # how many times the factor the true Hessian was, along the last step
    wasted: double  # the steps that a fresh factor would have spared
    rounding: double
    local: double
    damping: double
    loss = cython.declare(double, visibility="readonly")

    def __init__(
        self, parts: tuple, by_column: double[:, ::1], by_row: double[:, ::1], constants: tuple
    ) -> None:
        """The arrays' rows are the fields above, in order. The rule keeps its derivatives."""
        self.columns, self.factor, self.rule = parts
        self.rounding, self.local, self.damping = constants
        self.arrays, self.wasted = (by_column, by_row), INFINITY
        at, size = cython.address(by_column[0, 0]), by_column.shape[1]
        self.x, self.lasso, self.ridge, self.gradient = at, at + size, at + 2 * size, at + 3 * size
        self.target, self.slope, self.signs = at + 4 * size, at + 5 * size, at + 6 * size
        at, size = cython.address(by_row[0, 0]), by_row.shape[1]
        self.dual, self.eta, self.move, self.residual = at, at + size, at + 2 * size, at + 3 * size
        self.weights, self.old_weights = at + 4 * size, at + 5 * size

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def evaluate(self, x: p_double, eta: p_double) -> double:
        """The objective. It leaves the rows' residuals and weights."""
        n_rows = self.columns.values.shape[1]
        memcpy(self.residual, eta, n_rows * 8)
        self.rule.loss = 0
        for i in range(0, n_rows, 256):
            self.rule.replace(i, min(256, n_rows - i), self.residual + i)
        self.rule.weigh(0, n_rows, self.weights)
        for i in range(n_rows):
            self.weights[i] *= self.rule.kept[1, i]
        value: double = self.rule.loss
        for place in range(self.count):
            j = self.near[place]
            value += self.lasso[j] * fabs(x[j]) + 0.5 * self.ridge[j] * x[j] * x[j]
        return value

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def differentiate(self, x: p_double, residual: p_double) -> cython.void:
        self.columns.transpose_dot(self.near, self.count, residual, self.gradient)
        for place in range(self.count):
            j = self.near[place]
            self.gradient[j] += self.ridge[j] * x[j]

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
        """Give each coordinate that may move a sign, a slope and a row of the factor."""
        members, entering = cython.address(self.factor.members[0]), self.target
        for place in range(self.count):
            j = self.near[place]
            sign: double = copysign(1.0, self.x[j] or -self.gradient[j]) if self.lasso[j] else 0.0
            self.signs[j] = sign
            self.slope[j] = (self.gradient[j] + sign * self.lasso[j]) / self.scale
            pull: double = max(fabs(self.gradient[j]) / self.lasso[j] - 1, 0.0)
            entering[j] = INFINITY if self.x[j] or not self.lasso[j] else pull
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
        lower, stride = cython.address(self.factor.lower[0, 0]), self.factor.lower.shape[1]
        self.columns.sandwich(members, first, order, self.old_weights, lower, stride)
        for i in range(first, order):
            corner: p_double = lower + i * stride + i
            corner[0] += self.damping * corner[0] + self.ridge[members[i]] / self.scale
        self.factor.order = order
        return factorise(first, order, lower, stride)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def aim(self) -> double:
        """Set the target, the step's `move` of eta and its dual point.

        Returns the second-order part of the certificate's gap, and updates the scale.
        """
        step = self.slope
        for place in range(self.count):
            self.target[self.near[place]] = self.x[self.near[place]]
        self.factor.minimise(self.target, self.slope, self.signs)
        gap = true = foreseen = far = 0.0
        for place in range(self.count):
            j = self.near[place]
            step[j] = self.target[j] - self.x[j]
            gap -= self.gradient[j] * step[j]
            gap -= self.lasso[j] * (fabs(self.target[j]) - fabs(self.x[j]))
            true = foreseen = true + self.ridge[j] * step[j] * step[j]
        self.columns.dot(self.near, self.count, step, self.move)
        move, residual, weights, scale = self.move, self.residual, self.weights, self.scale
        old_weights, dual, local = self.old_weights, self.dual, self.local
        for i in range(self.columns.values.shape[1]):
            dual[i] = scale * old_weights[i] * move[i]
        for i in range(self.columns.values.shape[1]):
            change: double = dual[i]
            gap += change * (change / clip(weights[i], 1e-300, INFINITY) - move[i])
            true, foreseen = true + weights[i] * move[i] * move[i], foreseen + change * move[i]
            far += clip(fabs(change) - local * fabs(residual[i]), 0.0, INFINITY)
            dual[i] = change + residual[i]
        if foreseen > 0:  # as in Barzilai and Borwein's method
            self.scale *= clip(true / foreseen, 0.25, 4.0)
        return gap if far == 0 else INFINITY

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def remaining_gap(self, value: double) -> double:
        """The certificate's first-order part. It leaves the dual point's gradient."""
        sizes, x, lasso = self.slope, self.target, self.lasso
        self.differentiate(x, self.dual)
        for place in range(self.count):
            j = self.near[place]
            hold: double = (
                copysign(lasso[j], x[j]) if x[j] else -clip(self.gradient[j], -lasso[j], lasso[j])
            )
            sizes[j] = fabs(self.gradient[j] + hold) - self.rounding * lasso[j]
        for i in range(self.factor.order):  # no more than the root of the Hessian's diagonal
            root: double = self.factor.lower[i, i] * sqrt(self.scale)
            sizes[self.factor.members[i]] -= self.rounding * root * sqrt(value)
        return gap_of_subgradient(self.near, self.count, sizes, x, lasso, self.ridge, value)

    def forget(self) -> None:
        """Make the next step form a fresh factor."""
        self.wasted = INFINITY

    def run(
        self,
        near: cython.const[Py_ssize_t][::1],
        wanted: double,
        allowed: double,
        values: double[::1],
    ) -> Py_ssize_t:
        """Minimise over the `near` coordinates, which include all that the last run left off zero.

        It ends once a step promises less than is `wanted`, and the duality gap is within what is
        `allowed`; both are relative. `values` gets the objective at the start and after each step,
        and limits their number. Returns that number, or -1 if the end was not reached.
        """
        n_rows = self.columns.values.shape[1]
        self.near, self.count = cython.address(near[0]), near.shape[0]
        steps: Py_ssize_t = 0
        proved: cython.bint = False
        with cython.nogil:
            self.columns.dot(self.near, self.count, self.x, self.eta)
            values[0] = self.evaluate(self.x, self.eta)
            self.loss = self.rule.loss
            for attempt in range(values.shape[0] - 1):
                self.differentiate(self.x, self.residual)
                self.wasted += attempt >= 2
                # A fresh factor costs about one step for every 16 members.
                fresh: cython.bint = 16 * (self.wasted + 1) >= self.factor.order
                if fresh:
                    self.factor.order, self.scale, self.wasted = 0, 1.0, 0.0
                    memcpy(self.old_weights, self.weights, n_rows * 8)
                if not self.choose():
                    break
                value, gap = values[steps], self.aim()
                proved = gap < 0.9 * wanted * value
                proved = proved and gap + self.remaining_gap(value) <= allowed * value
                for i in range(n_rows):
                    self.move[i] += self.eta[i]
                new_value: double = self.evaluate(self.target, self.move)
                # Rounding hides the gain of so small a step.
                gains: cython.bint = new_value < value * (1 + 1e-13 * (gap < 1e-13 * value))
                if gains:
                    for place in range(self.count):
                        self.x[self.near[place]] = self.target[self.near[place]]
                    self.eta, self.move, steps = self.move, self.eta, steps + 1
                    values[steps], self.loss = new_value, self.rule.loss
                else:
                    self.wasted = INFINITY
                    self.evaluate(self.x, self.eta)
                if proved or (fresh and not gains):
                    break
        return steps if proved else -1
