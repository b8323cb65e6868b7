"""Cyclic descent, by groups of coordinates, on a quadratic plus a lasso inside a box."""

import cython
from cython import Py_ssize_t, double, p_const_double, p_double
from cython.cimports.libc.math import fabs, sqrt

from logitkit.kernels.elementary import clip


@cython.cclass
class Slopes:
    """The quadratic's gradient, kept up to date as coordinates move."""

    gradient: double[::1]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def slope(self, m: Py_ssize_t) -> double:
        return self.gradient[m]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def move(self, m: Py_ssize_t, change: double) -> cython.void:
        pass

    def move_all(self, changes: cython.const[double][::1]) -> None:
        with cython.nogil:
            for m in range(changes.shape[0]):
                if changes[m]:
                    self.move(m, changes[m])

    def read(self, chosen: cython.const[Py_ssize_t][::1], out: double[::1]) -> None:
        """Write the chosen coordinates' slopes to their places in `out`."""
        with cython.nogil:
            for i in range(chosen.shape[0]):
                out[chosen[i]] = self.slope(chosen[i])


@cython.cclass
class GramSlopes(Slopes):
    """Through a Hessian that is at hand. `gradient` is updated in place.

    A move of coordinate m is taken to shift the first one, the intercept, by -means[m].
    """

    hessian: cython.const[double][:, ::1]
    means: cython.const[double][::1]

    def __init__(self, gradient: object, hessian: object, means: object) -> None:
        self.gradient, self.hessian, self.means = gradient, hessian, means

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def slope(self, m: Py_ssize_t) -> double:
        return self.gradient[m] - self.means[m] * self.gradient[0]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def move(self, m: Py_ssize_t, change: double) -> cython.void:
        row: p_const_double = cython.address(self.hessian[m, 0])
        gradient: p_double = cython.address(self.gradient[0])
        for j in range(self.gradient.shape[0]):
            gradient[j] += change * row[j]


@cython.cclass
class DenseSlopes(Slopes):
    """Through float32 columns, less their `means`, and one weight for each row.

    `change` is that of the residuals, of an even number of rows.
    `gradient` gets only the ridge's change.
    """

    values: cython.const[cython.float][:, ::1]
    weights: cython.const[cython.float][::1]
    columns: cython.const[Py_ssize_t][::1]
    means: cython.const[double][::1]
    ridge: cython.const[double][::1]
    change: cython.float[::1]

    def __init__(self, gradient: object, constants: tuple, change: object) -> None:
        """Coordinate m has the row `columns[m]` of `values`."""
        self.gradient, self.change = gradient, change
        self.values, self.weights, self.columns, self.means, self.ridge = constants

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def slope(self, m: Py_ssize_t) -> double:
        x: cython.p_const_float = cython.address(self.values[self.columns[m], 0])
        change: cython.p_float = cython.address(self.change[0])
        mean: cython.float = cython.cast(cython.float, self.means[m])
        half = self.change.shape[0] // 2
        a: cython.float = 0
        b: cython.float = 0
        for i in range(half):
            a += (x[i] - mean) * change[i]
            b += (x[half + i] - mean) * change[half + i]
        return self.gradient[m] + a + b

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def move(self, m: Py_ssize_t, change: double) -> cython.void:
        x: cython.p_const_float = cython.address(self.values[self.columns[m], 0])
        weights: cython.p_const_float = cython.address(self.weights[0])
        out: cython.p_float = cython.address(self.change[0])
        mean: cython.float = cython.cast(cython.float, self.means[m])
        factor: cython.float = cython.cast(cython.float, change)
        self.gradient[m] += change * self.ridge[m]
        for i in range(self.change.shape[0]):
            out[i] += factor * (x[i] - mean) * weights[i]


def weighted_moments(
    values: cython.const[cython.float][:, ::1],
    weights: cython.const[cython.float][::1],
    columns: cython.const[Py_ssize_t][::1],
    out: double[:, ::1],
) -> None:
    """The weighted sums of chosen rows of `values`, and of their squares."""
    with cython.nogil:
        for m in range(columns.shape[0]):
            x: cython.p_const_float = cython.address(values[columns[m], 0])
            total: cython.float = 0
            squares: cython.float = 0
            for i in range(weights.shape[0]):
                total += weights[i] * x[i]
                squares += weights[i] * x[i] * x[i]
            out[0, columns[m]], out[1, columns[m]] = total, squares


@cython.cclass
class ColumnSlopes(Slopes):
    """Through compressed columns, and the rows' curvature diag(diagonal) - coupling coupling'.

    Coordinate m belongs to `outputs[m]` and `columns[m]`. `gradient` gets only the ridge's change.
    """

    starts: cython.const[Py_ssize_t][::1]
    rows: cython.const[cython.int][::1]
    data: cython.const[double][::1]
    outputs: cython.const[Py_ssize_t][::1]
    columns: cython.const[Py_ssize_t][::1]
    ridge: cython.const[double][::1]
    diagonal: cython.const[double][:, ::1]
    coupling: cython.const[double][:, ::1]
    moved: double[:, ::1]
    shared: double[::1]

    def __init__(
        self, gradient: object, matrix: tuple, layout: tuple, curvature: tuple, zeros: object
    ) -> None:
        """`zeros` has a row more than `diagonal`. `coupling` may be None."""
        self.gradient = gradient
        self.starts, self.rows, self.data = matrix
        self.outputs, self.columns, self.ridge = layout
        self.diagonal, self.coupling = curvature
        self.moved, self.shared = zeros[1:], zeros[0]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def slope(self, m: Py_ssize_t) -> double:
        k, j = self.outputs[m], self.columns[m]
        total: double = self.gradient[m]
        for entry in range(self.starts[j], self.starts[j + 1]):
            i = self.rows[entry]
            total += self.data[entry] * self.moved[k, i]
            if self.coupling is not None:
                total -= self.data[entry] * self.coupling[k, i] * self.shared[i]
        return total

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def move(self, m: Py_ssize_t, change: double) -> cython.void:
        k, j = self.outputs[m], self.columns[m]
        self.gradient[m] += change * self.ridge[j]
        for entry in range(self.starts[j], self.starts[j + 1]):
            i = self.rows[entry]
            self.moved[k, i] += change * self.data[entry] * self.diagonal[k, i]
            if self.coupling is not None:
                self.shared[i] += change * self.data[entry] * self.coupling[k, i]


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def update_group(
    slopes: Slopes,
    members: cython.pointer[cython.const[Py_ssize_t]],
    size: Py_ssize_t,
    x: p_double,
    diagonal: p_const_double,
    lasso: p_const_double,
    before: p_double,
    changes: p_double,
) -> cython.void:
    """A proximal gradient step under a multiple of the diagonal, raised until the step descends."""
    stiffness: double = 1.0
    for i in range(size):
        before[i] = slopes.slope(members[i])
    for _ in range(40):
        # The new norm solves a secular equation, in which Newton's method rises to the root.
        norm: double = 0.0
        for _newton in range(60):
            total: double = 0.0
            rate: double = 0.0
            for i in range(size):
                m = members[i]
                c: double = stiffness * diagonal[m]
                share: double = 1 / (c * norm + lasso[m] * lasso[m])
                part: double = lasso[m] * (x[m] * c - before[i]) * share
                changes[i] = part * norm / lasso[m] - x[m]
                total, rate = total + part * part, rate + part * part * c * share
            if not total > 1 + 1e-15:
                break
            norm += total * (sqrt(total) - 1) / rate
        foreseen: double = 0.0
        found: double = 0.0
        for i in range(size):
            if changes[i]:
                slopes.move(members[i], changes[i])
                foreseen += stiffness * diagonal[members[i]] * changes[i] * changes[i]
        for i in range(size):
            if changes[i]:
                found += (slopes.slope(members[i]) - before[i]) * changes[i]
        if not found > 1.5 * foreseen or stiffness >= size:  # at `size` no Hessian is steeper
            break
        for i in range(size):
            slopes.move(members[i], -changes[i])
        stiffness *= found / foreseen
    for i in range(size):
        x[members[i]] += changes[i]


def descend(
    slopes: Slopes,
    order: cython.const[Py_ssize_t][::1],
    ends: cython.const[Py_ssize_t][::1],
    x: double[::1],
    diagonal: cython.const[double][::1],
    box: cython.const[double][:, ::1],
    tolerance: cython.const[double][::1],
    scratch: double[:, ::1],
    most: Py_ssize_t,
) -> Py_ssize_t:
    """Sweep until no gradient moves by its tolerance, or `most` more sweeps would not get there.

    Each group is the run of `order` up to one of `ends`. `box` holds the lasso weights, and the
    lower and upper bounds. Returns the number of sweeps.
    """
    sweeps: Py_ssize_t = 0
    previous = 0.0
    everything: cython.bint = True
    with cython.nogil:
        while sweeps < most:
            sweeps += 1
            largest, first = 0.0, cython.cast(Py_ssize_t, 0)
            # Coordinates at zero seldom leave it, so they get a turn only now and then.
            everything = everything or sweeps % 4 == 0
            for g in range(ends.shape[0]):
                m = order[first]
                if ends[g] - first == 1 and not (everything or x[m]):
                    scratch[1, 0] = 0
                elif ends[g] - first > 1:
                    update_group(
                        slopes,
                        cython.address(order[first]),
                        ends[g] - first,
                        cython.address(x[0]),
                        cython.address(diagonal[0]),
                        cython.address(box[0, 0]),
                        cython.address(scratch[0, 0]),
                        cython.address(scratch[1, 0]),
                    )
                else:
                    shifted: double = x[m] * diagonal[m] - slopes.slope(m)
                    new: double = (shifted - clip(shifted, -box[0, m], box[0, m])) / diagonal[m]
                    new = clip(new, box[1, m], box[2, m])
                    scratch[1, 0], x[m] = new - x[m], new
                    if scratch[1, 0]:
                        slopes.move(m, scratch[1, 0])
                for i in range(ends[g] - first):
                    m = order[first + i]
                    largest = max(largest, fabs(scratch[1, i]) * diagonal[m] / tolerance[m])
                first = ends[g]
            if everything and not largest > 1:
                break
            if sweeps % 8 == 4:
                previous = largest
            elif sweeps % 8 == 0 and largest * (largest / previous) ** (most / 4.0) > 1:
                break
            everything = not largest > 1
    return sweeps
