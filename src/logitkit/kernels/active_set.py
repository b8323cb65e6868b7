"""Newton's method on the coordinates of a lasso that are off their corners, or are pulled off."""

import cython
from cython import Py_ssize_t, double, p_const_Py_ssize_t, p_double
from cython.cimports.cpython.exc import PyErr_CheckSignals
from cython.cimports.libc.math import fabs, sqrt
from cython.cimports.libc.string import memcpy, memset

from logitkit.kernels.active_factor import ActiveFactor
from logitkit.kernels.active_penalty import ActivePenalty
from logitkit.kernels.active_rows import ActiveRows
from logitkit.kernels.chosen_columns import ChosenColumns
from logitkit.kernels.elementary import clip
from logitkit.kernels.small import factorise


@cython.cclass
class ActiveSet:
    """The iteration and its proof. A subclass finds each step."""

    columns: ChosenColumns
    rows: ActiveRows
    penalty: ActivePenalty
    factor: ActiveFactor
    by_coordinate: double[:, ::1]
    x: p_double
    gradient: p_double
    target: p_double
    slope: p_double
    step: p_double
    by_row: double[:, ::1]
    eta: p_double
    move: p_double
    places: Py_ssize_t[:, ::1]

    near: p_const_Py_ssize_t
    ends: p_const_Py_ssize_t
    count: Py_ssize_t
    outputs: Py_ssize_t
    scale: double  # how many times the factor the true Hessian was, along the last step
    rounding: double
    local: double
    damping: double
    loss = cython.declare(double, visibility="readonly")

    def __init__(self, parts: tuple, arrays: tuple, constants: tuple) -> None:
        """An array's rows are the fields that follow it above. `places` has two, of scratch."""
        self.columns, self.rows, self.penalty, self.factor = parts
        self.by_coordinate, self.by_row, self.places = arrays
        self.rounding, self.local, self.damping = constants
        at, size = cython.address(self.by_coordinate[0, 0]), self.by_coordinate.shape[1]
        self.x, self.gradient, self.target = at, at + size, at + 2 * size
        self.slope, self.step = at + 3 * size, at + 4 * size
        self.eta, self.move = cython.address(self.by_row[0, 0]), cython.address(self.by_row[1, 0])
        self.outputs = self.rows.now.shape[0]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def aim(self, attempt: Py_ssize_t, value: double, allowed: double) -> cython.bint:
        """From the `slope`, set the `target`, the `step` to it and eta's `move`. False if stuck."""
        return False

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def retreat(self) -> cython.bint:
        """Prepare a safer step, after one that gained nothing. False if there is none."""
        return False

    @cython.final
    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def add_dot(
        self,
        columns: ChosenColumns,
        chosen: p_const_Py_ssize_t,
        ends: p_const_Py_ssize_t,
        coef: p_double,
        out: p_double,
    ) -> cython.void:
        """Each output's chosen coordinates lie between two of `ends`."""
        for k in range(self.outputs):
            count = ends[k + 1] - ends[k]
            columns.add_dot(chosen + ends[k], count, coef, out + k * columns.n_rows)

    @cython.final
    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def transpose_dot(
        self,
        columns: ChosenColumns,
        chosen: p_const_Py_ssize_t,
        ends: p_const_Py_ssize_t,
        values: p_double,
        out: p_double,
    ) -> cython.void:
        for k in range(self.outputs):
            vector = values + k * columns.n_rows
            columns.transpose_dot(chosen + ends[k], ends[k + 1] - ends[k], vector, out)

    @cython.final
    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def predict(self, coef: p_double, eta: p_double) -> cython.void:
        memset(eta, 0, self.by_row.shape[1] * 8)
        self.add_dot(self.columns, self.near, self.ends, coef, eta)

    @cython.final
    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def differentiate(self, x: p_double, residual: p_double) -> cython.void:
        """Set the gradient of the loss and the ridge, and the slope under the whole penalty."""
        self.transpose_dot(self.columns, self.near, self.ends, residual, self.gradient)
        for place in range(self.count):
            j = self.near[place]
            self.gradient[j] += self.penalty.ridge[j] * x[j]
        self.penalty.steepest(x, self.gradient, self.slope)

    @cython.final
    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def refresh(self) -> cython.void:
        """Empty the factor, and take the rows' present curvature for its next members."""
        self.factor.order, self.scale = 0, 1.0
        now, old = cython.address(self.rows.now[0, 0]), cython.address(self.rows.old[0, 0])
        memcpy(old, now, self.by_row.shape[1] * 8)

    @cython.final
    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def of_output(self, k: Py_ssize_t, first: Py_ssize_t, side: Py_ssize_t) -> Py_ssize_t:
        """List the places of one output's members from the `first` on, and count them."""
        width = self.by_coordinate.shape[1] // self.outputs
        count: Py_ssize_t = 0
        for i in range(first, self.factor.order):
            self.places[side, count] = i
            count += k * width <= self.factor.members[i] < (k + 1) * width
        return count

    @cython.final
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
        for k in range(self.outputs):
            n_left = self.of_output(k, first, 0)
            for m in range(self.outputs if n_left else 0):
                n_right, weights = self.of_output(m, 0, 1), self.rows.old_weights(k, m)
                self.columns.add_sandwich(
                    members, left, n_left, right, n_right, weights, self.factor.lower
                )
        for i in range(first, order):
            # Twin columns need damping, which the gap forgives only under a lasso.
            corner: p_double = lower + i * stride + i
            corner[0] *= 1 + (self.damping if self.penalty.lasso[members[i]] else 0.0)
            corner[0] += self.penalty.ridge[members[i]] / self.scale
        return factorise(first, order, lower, stride)

    @cython.final
    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def second_order_gap(self) -> double:
        """That part of the certificate's. It sets the step's dual point, and updates the scale."""
        curvatures = cython.declare(double[2])
        gap, shrinkage = -self.penalty.change(self.x, self.target), 0.0
        for place in range(self.count):
            j = self.near[place]
            gap -= self.gradient[j] * self.step[j]
            shrinkage += self.penalty.ridge[j] * self.step[j] * self.step[j]
        curvatures[0] = curvatures[1] = shrinkage
        gap += self.rows.move_dual(self.move, self.scale, self.local, curvatures)
        if curvatures[1] > 0:  # as in Barzilai and Borwein's method
            self.scale *= clip(curvatures[0] / curvatures[1], 0.25, 4.0)
        return gap

    @cython.final
    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def first_order_gap(self, value: double) -> double:
        """The rest of it. It leaves the dual point's gradient."""
        self.differentiate(self.target, cython.address(self.rows.dual[0, 0]))
        sizes = self.slope
        for place in range(self.count):
            j = self.near[place]
            sizes[j] = max(fabs(sizes[j]) - self.rounding * self.penalty.lasso[j], 0.0)
        for i in range(self.factor.order):  # no more than the root of the Hessian's diagonal
            root: double = self.factor.lower[i, i] * sqrt(self.scale)
            sizes[self.factor.members[i]] -= self.rounding * root * sqrt(value)
        return self.penalty.gap(sizes, self.target, value)

    def focus(
        self, near: cython.const[Py_ssize_t][::1], ends: cython.const[Py_ssize_t][::1]
    ) -> None:
        """Work on these coordinates from now on, which include all that are off zero.

        Each output's lie between two of `ends`. The caller keeps both arrays alive.
        """
        self.near, self.ends = cython.address(near[0]), cython.address(ends[0])
        self.count = near.shape[0]
        self.penalty.focus(self.near, self.count)

    def extrapolate(self, before: cython.const[double][::1], share: double) -> None:
        """Go on along the line from an earlier point, as far as the corners allow."""
        self.penalty.steepest(self.x, self.gradient, self.slope)
        for place in range(self.count):
            j = self.near[place]
            if self.penalty.is_loose(j, self.x):
                self.x[j] += share * (self.x[j] - before[j])
        self.penalty.stop(self.x)

    def run(self, wanted: double, allowed: double, values: double[::1]) -> Py_ssize_t:
        """Minimise until a step promises less than is `wanted`, and the duality gap is `allowed`.

        Both are relative. `values` gets the objective at the start and after each step, and limits
        their number. Returns that number, or -1 if the end was not reached.
        """
        steps: Py_ssize_t = 0
        proved: cython.bint = False
        with cython.nogil:
            self.predict(self.x, self.eta)
            self.loss = self.rows.evaluate(self.eta)
            values[0] = self.loss + self.penalty.value(self.x)
            for attempt in range(values.shape[0] - 1):
                if attempt * self.count * self.columns.n_rows > 10**8:  # long enough for Ctrl-C
                    with cython.gil:
                        PyErr_CheckSignals()
                self.differentiate(self.x, cython.address(self.rows.residual[0, 0]))
                value: double = values[steps]
                if not self.aim(attempt, value, allowed):
                    break
                gap = self.second_order_gap()
                proved = gap < 0.9 * wanted * value
                proved = proved and gap + self.first_order_gap(value) <= allowed * value
                for i in range(self.by_row.shape[1]):
                    self.move[i] += self.eta[i]
                loss: double = self.rows.evaluate(self.move)
                new_value: double = loss + self.penalty.value(self.target)
                # Rounding hides the gain of so small a step.
                gains: cython.bint = new_value < value * (1 + 1e-13 * (gap < 1e-13 * value))
                if gains:
                    for place in range(self.count):
                        self.x[self.near[place]] = self.target[self.near[place]]
                    self.eta, self.move, steps = self.move, self.eta, steps + 1
                    values[steps], self.loss = new_value, loss
                else:
                    self.rows.evaluate(self.eta)
                if not (gains or self.retreat()) or proved:
                    break
        return steps if proved else -1
