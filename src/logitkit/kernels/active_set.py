"""Newton's method on the coordinates of a lasso that are off zero, or are pulled off it."""

import cython
from cython import Py_ssize_t, double, p_double
from cython.cimports.libc.math import INFINITY, copysign, fabs, sqrt
from cython.cimports.libc.string import memcpy, memset

from logitkit.kernels.active_factor import ActiveFactor
from logitkit.kernels.active_rows import ActiveRows
from logitkit.kernels.chosen_columns import ChosenColumns
from logitkit.kernels.elementary import clip
from logitkit.kernels.first_order import gap_of_subgradient
from logitkit.kernels.small import factorise


@cython.final
@cython.cclass
class ActiveSet:
    """Its factor is the Hessian's at some earlier point, and lasts from one run to the next."""

    columns: ChosenColumns
    rows: ActiveRows
    factor: ActiveFactor
    by_coordinate: double[:, ::1]
    x: p_double
    lasso: p_double
    ridge: p_double
    gradient: p_double
    target: p_double
    slope: p_double
    signs: p_double
    by_row: double[:, ::1]
    eta: p_double
    move: p_double
    places: Py_ssize_t[:, ::1]

    near: cython.p_const_Py_ssize_t
    ends: cython.const[Py_ssize_t][::1]
    count: Py_ssize_t
    scale: double  # how many times the factor the true Hessian was, along the last step
    wasted: double  # the steps that a fresh factor would have spared
    rounding: double
    local: double
    damping: double
    members_per_step: double  # so many rows of a fresh factor cost one step
    loss = cython.declare(double, visibility="readonly")

    def __init__(self, parts: tuple, arrays: tuple, constants: tuple) -> None:
        """An array's rows are the fields that follow it above. `places` has two, of scratch."""
        self.columns, self.rows, self.factor = parts
        self.by_coordinate, self.by_row, self.places = arrays
        self.rounding, self.local, self.damping, self.members_per_step = constants
        at, size = cython.address(self.by_coordinate[0, 0]), self.by_coordinate.shape[1]
        self.x, self.lasso, self.ridge, self.gradient = at, at + size, at + 2 * size, at + 3 * size
        self.target, self.slope, self.signs = at + 4 * size, at + 5 * size, at + 6 * size
        self.eta, self.move = cython.address(self.by_row[0, 0]), cython.address(self.by_row[1, 0])
        self.wasted = INFINITY

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def predict(self, coef: p_double, eta: p_double) -> cython.void:
        memset(eta, 0, self.by_row.shape[1] * 8)
        for k in range(self.ends.shape[0] - 1):
            chosen, count = self.near + self.ends[k], self.ends[k + 1] - self.ends[k]
            self.columns.add_dot(chosen, count, coef, eta + k * self.columns.n_rows)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def penalty(self, x: p_double) -> double:
        value = 0.0
        for place in range(self.count):
            j = self.near[place]
            value += self.lasso[j] * fabs(x[j]) + 0.5 * self.ridge[j] * x[j] * x[j]
        return value

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def differentiate(self, x: p_double, residual: p_double) -> cython.void:
        for k in range(self.ends.shape[0] - 1):
            chosen, count = self.near + self.ends[k], self.ends[k + 1] - self.ends[k]
            vector = residual + k * self.columns.n_rows
            self.columns.transpose_dot(chosen, count, vector, self.gradient)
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
        self.factor.order = order
        return self.extend(first)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def of_output(self, k: Py_ssize_t, first: Py_ssize_t, side: Py_ssize_t) -> Py_ssize_t:
        """List the places of one output's members from the `first` on, and count them."""
        width = self.by_coordinate.shape[1] // (self.ends.shape[0] - 1)
        count: Py_ssize_t = 0
        for i in range(first, self.factor.order):
            self.places[side, count] = i
            count += k * width <= self.factor.members[i] < (k + 1) * width
        return count

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def extend(self, first: Py_ssize_t) -> cython.bint:
        """Give the factor the rows of its members from the `first` on. False if it is singular."""
        members, order = cython.address(self.factor.members[0]), self.factor.order
        lower, stride = cython.address(self.factor.lower[0, 0]), self.factor.lower.shape[1]
        left, right = cython.address(self.places[0, 0]), cython.address(self.places[1, 0])
        for i in range(first, order):
            memset(lower + i * stride, 0, (i + 1) * 8)
        for k in range(self.ends.shape[0] - 1):
            n_left = self.of_output(k, first, 0)
            for m in range(self.ends.shape[0] - 1 if n_left else 0):
                n_right, weights = self.of_output(m, 0, 1), self.rows.old_weights(k, m)
                self.columns.add_sandwich(
                    members, left, n_left, right, n_right, weights, self.factor.lower
                )
        for i in range(first, order):
            # Twin columns need damping, which the gap forgives only under a lasso.
            corner: p_double = lower + i * stride + i
            corner[0] *= 1 + (self.damping if self.lasso[members[i]] else 0.0)
            corner[0] += self.ridge[members[i]] / self.scale
        return factorise(first, order, lower, stride)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def aim(self) -> double:
        """Set the target, the step's `move` of eta and its dual point.

        Returns the second-order part of the certificate's gap, and updates the scale.
        """
        curvatures = cython.declare(double[2])
        for place in range(self.count):
            self.target[self.near[place]] = self.x[self.near[place]]
        self.factor.minimise(self.target, self.slope, self.signs)
        step, gap, shrinkage = self.slope, 0.0, 0.0
        for place in range(self.count):
            j = self.near[place]
            step[j] = self.target[j] - self.x[j]
            gap -= self.gradient[j] * step[j]
            gap -= self.lasso[j] * (fabs(self.target[j]) - fabs(self.x[j]))
            shrinkage += self.ridge[j] * step[j] * step[j]
        self.predict(step, self.move)
        curvatures[0] = curvatures[1] = shrinkage
        gap += self.rows.move_dual(self.move, self.scale, self.local, curvatures)
        if curvatures[1] > 0:  # as in Barzilai and Borwein's method
            self.scale *= clip(curvatures[0] / curvatures[1], 0.25, 4.0)
        return gap

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def remaining_gap(self, value: double) -> double:
        """The certificate's first-order part. It leaves the dual point's gradient."""
        sizes, x, lasso = self.slope, self.target, self.lasso
        self.differentiate(x, cython.address(self.rows.dual[0, 0]))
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

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def refresh_if_stale(self, attempt: Py_ssize_t) -> cython.bint:
        """Drop the factor once its age has cost as many steps as a fresh one would."""
        self.wasted += attempt >= 2
        if self.members_per_step * (self.wasted + 1) < self.factor.order:
            return False
        self.factor.order, self.scale, self.wasted = 0, 1.0, 0.0
        now, old = cython.address(self.rows.now[0, 0]), cython.address(self.rows.old[0, 0])
        memcpy(old, now, self.by_row.shape[1] * 8)
        return True

    def forget(self) -> None:
        """Make the next step form a fresh factor."""
        self.wasted = INFINITY

    def run(
        self,
        near: cython.const[Py_ssize_t][::1],
        ends: cython.const[Py_ssize_t][::1],
        wanted: double,
        allowed: double,
        values: double[::1],
    ) -> Py_ssize_t:
        """Minimise over the `near` coordinates, which include all that the last run left off zero.

        Each output's lie between two of `ends`. It stops once a step promises less than is `wanted`
        and the duality gap is within what is `allowed`; both are relative. `values` gets the
        objective at the start and after each step, and limits their number. Returns that number,
        or -1 if the end was not reached.
        """
        self.near, self.count, self.ends = cython.address(near[0]), near.shape[0], ends
        steps: Py_ssize_t = 0
        proved: cython.bint = False
        with cython.nogil:
            self.predict(self.x, self.eta)
            self.loss = self.rows.evaluate(self.eta)
            values[0] = self.loss + self.penalty(self.x)
            for attempt in range(values.shape[0] - 1):
                self.differentiate(self.x, cython.address(self.rows.residual[0, 0]))
                fresh = self.refresh_if_stale(attempt)
                if not self.choose():
                    break
                value, gap = values[steps], self.aim()
                proved = gap < 0.9 * wanted * value
                proved = proved and gap + self.remaining_gap(value) <= allowed * value
                for i in range(self.by_row.shape[1]):
                    self.move[i] += self.eta[i]
                loss: double = self.rows.evaluate(self.move)
                new_value: double = loss + self.penalty(self.target)
                # Rounding hides the gain of so small a step.
                gains: cython.bint = new_value < value * (1 + 1e-13 * (gap < 1e-13 * value))
                if gains:
                    for place in range(self.count):
                        self.x[self.near[place]] = self.target[self.near[place]]
                    self.eta, self.move, steps = self.move, self.eta, steps + 1
                    values[steps], self.loss = new_value, loss
                else:
                    self.wasted = INFINITY
                    self.rows.evaluate(self.eta)
                if proved or (fresh and not gains):
                    break
        return steps if proved else -1
