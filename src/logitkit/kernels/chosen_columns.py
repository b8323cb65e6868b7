"""Products with chosen columns of a copy, in which column j is the row `slots[j]` of `values`."""

import cython
from cython import Py_ssize_t, double, p_const_double, p_double
from cython.cimports.libc.string import memset

from logitkit.kernels.small import cross_products


@cython.final
@cython.cclass
class ChosenColumns:
    """Vectors over the columns are read and written only at the chosen places."""

    values: cython.const[double][:, ::1]
    slots: cython.const[Py_ssize_t][::1]

    def __init__(self, values: object, slots: object) -> None:
        self.values, self.slots = values, slots

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def column(self, j: Py_ssize_t) -> p_const_double:
        return cython.address(self.values[self.slots[j], 0])

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def dot(
        self, chosen: cython.p_const_Py_ssize_t, count: Py_ssize_t, coef: p_double, out: p_double
    ) -> cython.void:
        """X @ coef. Columns whose coefficient is zero are not read."""
        x = cython.declare(p_const_double[4])
        factors = cython.declare(double[4])
        n_rows, held = self.values.shape[1], cython.cast(Py_ssize_t, 0)
        memset(out, 0, n_rows * 8)
        for place in range(count):
            if coef[chosen[place]]:
                x[held], factors[held] = self.column(chosen[place]), coef[chosen[place]]
                held += 1
            if held == 4 or (held and place == count - 1):
                for k in range(held, 4):
                    x[k], factors[k] = x[0], 0.0
                a, b, c, d, held = factors[0], factors[1], factors[2], factors[3], 0
                for i in range(n_rows):
                    out[i] += a * x[0][i] + b * x[1][i] + c * x[2][i] + d * x[3][i]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def transpose_dot(
        self, chosen: cython.p_const_Py_ssize_t, count: Py_ssize_t, vector: p_double, out: p_double
    ) -> cython.void:
        """X' @ vector."""
        last = count - 1
        for place in range(0, count, 4):
            j, k = chosen[place], chosen[min(place + 1, last)]
            m, n = chosen[min(place + 2, last)], chosen[min(place + 3, last)]
            a, b, c, d = self.column(j), self.column(k), self.column(m), self.column(n)
            p = q = r = s = 0.0
            for i in range(self.values.shape[1]):
                p, q = p + a[i] * vector[i], q + b[i] * vector[i]
                r, s = r + c[i] * vector[i], s + d[i] * vector[i]
            out[j], out[k], out[m], out[n] = p, q, r, s

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def sandwich(
        self,
        chosen: cython.p_const_Py_ssize_t,
        first: Py_ssize_t,
        count: Py_ssize_t,
        weights: p_double,
        out: p_double,
        stride: Py_ssize_t,
    ) -> cython.void:
        """The lower triangle of X'WX, from its `first` row on."""
        starts = cython.declare(Py_ssize_t[7])
        sums = cython.declare(double[12])
        n_rows = self.values.shape[1]
        for j in range(first, count):
            memset(out + j * stride, 0, (j + 1) * 8)
        for start in range(0, n_rows, 512):
            x: p_const_double = cython.address(self.values[0, start])
            for k in range(0, count, 4):
                for m in range(4):
                    starts[3 + m] = self.slots[chosen[min(k + m, count - 1)]] * n_rows
                for j in range(max(first, k), count, 3):
                    for m in range(3):
                        starts[m] = self.slots[chosen[min(j + m, count - 1)]] * n_rows
                    cross_products(x, starts, min(512, n_rows - start), weights + start, sums)
                    for row in range(j, min(j + 3, count)):
                        for m in range(k, min(k + 4, row + 1)):
                            out[row * stride + m] += sums[4 * (row - j) + m - k]
