"""Products with the columns of chosen coordinates. Coordinate j has column `slots[j]` of a copy.

Vectors over the coordinates are read and written only at the chosen places.
"""

import cython
from cython import Py_ssize_t, double, p_const_double, p_const_Py_ssize_t, p_double, short
from cython.cimports.libc.string import memset

from logitkit.kernels.small import cross_products
from logitkit.kernels.sparse import sparse_add, sparse_dot

short_or_double = cython.fused_type(short, double)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def add_columns(
    values: cython.pointer[cython.const[short_or_double]],
    units: p_const_double,
    n_rows: Py_ssize_t,
    slots: p_const_Py_ssize_t,
    chosen: p_const_Py_ssize_t,
    count: Py_ssize_t,
    coef: p_double,
    out: cython.pointer[cython.floating],
) -> cython.void:
    """`ChosenColumns.add_dot` for dense columns, four at a time. `units` may be NULL."""
    starts = cython.declare(Py_ssize_t[4])
    factors = cython.declare(double[4])
    held: Py_ssize_t = 0
    for place in range(count):
        if coef[chosen[place]]:
            slot = slots[chosen[place]]
            starts[held] = slot * n_rows
            factors[held] = coef[chosen[place]] * (units[slot] if units else 1.0)
            held += 1
        if held == 4 or (held and place == count - 1):
            for k in range(held, 4):
                starts[k], factors[k] = starts[0], 0.0
            a, b = values + starts[0], values + starts[1]
            c, d, held = values + starts[2], values + starts[3], 0
            p: cython.floating = factors[0]
            q: cython.floating = factors[1]
            r: cython.floating = factors[2]
            s: cython.floating = factors[3]
            for i in range(n_rows):
                out[i] += p * a[i] + q * b[i] + r * c[i] + s * d[i]


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def column_products(
    values: cython.pointer[cython.const[short_or_double]],
    units: p_const_double,
    n_rows: Py_ssize_t,
    slots: p_const_Py_ssize_t,
    chosen: p_const_Py_ssize_t,
    count: Py_ssize_t,
    vector: cython.pointer[cython.floating],
    out: p_double,
) -> cython.void:
    """`ChosenColumns.transpose_dot`, likewise. The last columns are still in the cache."""
    last = count - 1
    place: Py_ssize_t
    for place in range(last & ~3, -1, -4):
        j, k = chosen[place], chosen[min(place + 1, last)]
        m, n = chosen[min(place + 2, last)], chosen[min(place + 3, last)]
        a, b = values + slots[j] * n_rows, values + slots[k] * n_rows
        c, d = values + slots[m] * n_rows, values + slots[n] * n_rows
        p: cython.floating = 0
        q: cython.floating = 0
        r: cython.floating = 0
        s: cython.floating = 0
        for i in range(n_rows):
            p, q = p + a[i] * vector[i], q + b[i] * vector[i]
            r, s = r + c[i] * vector[i], s + d[i] * vector[i]
        out[j], out[k], out[m], out[n] = p, q, r, s
    for place in range(count if units else 0):
        out[chosen[place]] *= units[slots[chosen[place]]]


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def column_squares(
    x: cython.pointer[cython.const[short_or_double]],
    n_rows: Py_ssize_t,
    weights: p_double,
    total: double,
) -> double:
    """`ChosenColumns.squares` for a dense column."""
    first = second = 0.0
    for i in range(n_rows):
        first, second = first + weights[i] * x[i], second + weights[i] * x[i] * x[i]
    return second - first * first / total


@cython.cclass
class ChosenColumns:
    """What the kinds of copy share."""

    slots: cython.const[Py_ssize_t][::1]
    n_rows: Py_ssize_t

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def add_dot(
        self, chosen: p_const_Py_ssize_t, count: Py_ssize_t, coef: p_double, out: p_double
    ) -> cython.void:
        """Add X @ coef. Columns whose coefficient is zero are not read."""

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def transpose_dot(
        self, chosen: p_const_Py_ssize_t, count: Py_ssize_t, vector: p_double, out: p_double
    ) -> cython.void:
        """X' @ vector."""

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def squares(self, j: Py_ssize_t, weights: p_double, total: double) -> double:
        """One column's weighted squares about its mean, or about zero if `total` is infinite."""
        return 0.0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def add_sandwich(
        self,
        members: p_const_Py_ssize_t,
        left: p_const_Py_ssize_t,
        n_left: Py_ssize_t,
        right: p_const_Py_ssize_t,
        n_right: Py_ssize_t,
        weights: p_double,
        lower: double[:, ::1],
    ) -> cython.void:
        """Add X'WX to a lower triangle over the members, between two rising lists of its places."""


@cython.cclass
class DenseColumns(ChosenColumns):
    """They are the rows of `values`."""

    values: cython.const[double][:, ::1]

    def __init__(self, slots: object, values: object) -> None:
        self.slots, self.values, self.n_rows = slots, values, values.shape[1]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def add_dot(
        self, chosen: p_const_Py_ssize_t, count: Py_ssize_t, coef: p_double, out: p_double
    ) -> cython.void:
        values: p_const_double = cython.address(self.values[0, 0])
        slots = cython.address(self.slots[0])
        add_columns(values, cython.NULL, self.n_rows, slots, chosen, count, coef, out)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def transpose_dot(
        self, chosen: p_const_Py_ssize_t, count: Py_ssize_t, vector: p_double, out: p_double
    ) -> cython.void:
        values: p_const_double = cython.address(self.values[0, 0])
        slots = cython.address(self.slots[0])
        column_products(values, cython.NULL, self.n_rows, slots, chosen, count, vector, out)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def squares(self, j: Py_ssize_t, weights: p_double, total: double) -> double:
        x: p_const_double = cython.address(self.values[self.slots[j], 0])
        return column_squares(x, self.n_rows, weights, total)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def add_sandwich(
        self,
        members: p_const_Py_ssize_t,
        left: p_const_Py_ssize_t,
        n_left: Py_ssize_t,
        right: p_const_Py_ssize_t,
        n_right: Py_ssize_t,
        weights: p_double,
        lower: double[:, ::1],
    ) -> cython.void:
        starts = cython.declare(Py_ssize_t[7])
        sums = cython.declare(double[12])
        n_rows = self.n_rows
        for start in range(0, n_rows, 512):
            x: p_const_double = cython.address(self.values[0, start])
            for k in range(0, n_right, 4):
                for m in range(4):
                    starts[3 + m] = self.slots[members[right[min(k + m, n_right - 1)]]] * n_rows
                for j in range(0, n_left, 3):
                    if left[min(j + 2, n_left - 1)] < right[k]:
                        continue
                    for m in range(3):
                        starts[m] = self.slots[members[left[min(j + m, n_left - 1)]]] * n_rows
                    cross_products(x, starts, min(512, n_rows - start), weights + start, sums)
                    for row in range(j, min(j + 3, n_left)):
                        for m in range(k, min(k + 4, n_right)):
                            if right[m] <= left[row]:
                                lower[left[row], right[m]] += sums[4 * (row - j) + m - k]


@cython.cclass
class RoundedColumns(ChosenColumns):
    """Dense ones as 16-bit multiples of their `units`, which stay in the cache. No sandwich."""

    values: short[:, ::1]
    units: double[::1]
    scratch: cython.float[::1]

    def __init__(self, slots: object, arrays: tuple, n_rows: Py_ssize_t) -> None:
        """`arrays` are the fields above. `scratch` is zeros, as long as a row of `values`."""
        self.slots, self.n_rows = slots, n_rows
        self.values, self.units, self.scratch = arrays

    def fill(self, exact: cython.const[double][:, ::1], first: Py_ssize_t) -> None:
        """Round these columns, and keep them in the slots from the `first` on."""
        with cython.nogil:
            for j in range(exact.shape[0]):
                x, out = cython.address(exact[j, 0]), cython.address(self.values[first + j, 0])
                # The 8-norm is a little over the largest size, and unlike that it vectorises.
                powers = 1e-300
                for i in range(self.n_rows):
                    fourth: double = (x[i] * x[i]) * (x[i] * x[i])
                    powers += fourth * fourth
                largest: double = powers**0.125
                self.units[first + j], factor = largest / 32767, 32767 / largest
                memset(out, 0, self.scratch.shape[0] * 2)
                for i in range(self.n_rows if factor > 0 else 0):
                    out[i] = cython.cast(cython.int, x[i] * factor + 32768.5) - 32768

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def add_dot(
        self, chosen: p_const_Py_ssize_t, count: Py_ssize_t, coef: p_double, out: p_double
    ) -> cython.void:
        values: cython.p_const_short = cython.address(self.values[0, 0])
        units, slots = cython.address(self.units[0]), cython.address(self.slots[0])
        sums, length = cython.address(self.scratch[0]), self.scratch.shape[0]
        memset(sums, 0, length * 4)
        add_columns(values, units, length, slots, chosen, count, coef, sums)
        for i in range(self.n_rows):
            out[i] += sums[i]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def transpose_dot(
        self, chosen: p_const_Py_ssize_t, count: Py_ssize_t, vector: p_double, out: p_double
    ) -> cython.void:
        values: cython.p_const_short = cython.address(self.values[0, 0])
        units, slots = cython.address(self.units[0]), cython.address(self.slots[0])
        single, length = cython.address(self.scratch[0]), self.scratch.shape[0]
        for i in range(self.n_rows):
            single[i] = cython.cast(cython.float, vector[i])
        column_products(values, units, length, slots, chosen, count, single, out)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def squares(self, j: Py_ssize_t, weights: p_double, total: double) -> double:
        x: cython.p_const_short = cython.address(self.values[self.slots[j], 0])
        return column_squares(x, self.n_rows, weights, total) * self.units[self.slots[j]] ** 2


@cython.cclass
class SparseColumns(ChosenColumns):
    """They are compressed, and none has a row twice, except with a zero."""

    starts: cython.const[Py_ssize_t][::1]
    rows: cython.const[cython.int][::1]
    data: cython.const[double][::1]
    indicators: cython.uchar[::1]  # their values are all 1, and need not be read
    zeros: double[:, ::1]

    def __init__(self, slots: object, arrays: tuple) -> None:
        """`arrays` are the fields above. There are four zeros for each row."""
        self.starts, self.rows, self.data, self.indicators, self.zeros = arrays
        self.slots, self.n_rows = slots, self.zeros.shape[0]

    def find_indicators(self, first: Py_ssize_t, count: Py_ssize_t) -> None:
        """Among so many columns, which have just been written."""
        for slot in range(first, first + count):
            entry, last = self.starts[slot], self.starts[slot + 1]
            while entry < last and self.data[entry] == 1:
                entry += 1
            self.indicators[slot] = entry == last

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def add_dot(
        self, chosen: p_const_Py_ssize_t, count: Py_ssize_t, coef: p_double, out: p_double
    ) -> cython.void:
        rows = cython.address(self.rows[0])
        for place in range(count):
            j, slot = chosen[place], self.slots[chosen[place]]
            data: p_const_double = cython.address(self.data[0])
            if self.indicators[slot]:
                data = cython.NULL
            if coef[j]:
                sparse_add(self.starts[slot], self.starts[slot + 1], rows, data, coef[j], out)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def transpose_dot(
        self, chosen: p_const_Py_ssize_t, count: Py_ssize_t, vector: p_double, out: p_double
    ) -> cython.void:
        rows = cython.address(self.rows[0])
        for place in range(count - 1, -1, -1):
            j, slot = chosen[place], self.slots[chosen[place]]
            data: p_const_double = cython.address(self.data[0])
            if self.indicators[slot]:
                data = cython.NULL
            out[j] = sparse_dot(self.starts[slot], self.starts[slot + 1], rows, data, vector)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def squares(self, j: Py_ssize_t, weights: p_double, total: double) -> double:
        first = second = 0.0
        for entry in range(self.starts[self.slots[j]], self.starts[self.slots[j] + 1]):
            part: double = weights[self.rows[entry]] * self.data[entry]
            first, second = first + part, second + part * self.data[entry]
        return second - first * first / total

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def add_sandwich(
        self,
        members: p_const_Py_ssize_t,
        left: p_const_Py_ssize_t,
        n_left: Py_ssize_t,
        right: p_const_Py_ssize_t,
        n_right: Py_ssize_t,
        weights: p_double,
        lower: double[:, ::1],
    ) -> cython.void:
        # Four columns are spread out side by side, so that one load serves them all.
        sums = cython.declare(double[4])
        first: Py_ssize_t
        for first in range(0, n_left, 4):
            count: Py_ssize_t = min(4, n_left - first)
            for m in range(count):
                self.spread(members[left[first + m]], m, weights)
            for k in range(n_right):
                if right[k] > left[first + count - 1]:
                    break
                self.four_products(members[right[k]], sums)
                for m in range(count):
                    if right[k] <= left[first + m]:
                        lower[left[first + m], right[k]] += sums[m]
            for m in range(count):
                self.spread(members[left[first + m]], m, cython.NULL)

    @cython.final
    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def spread(self, j: Py_ssize_t, lane: Py_ssize_t, weights: p_double) -> cython.void:
        """Write a weighted column among the zeros, or without weights erase it."""
        for entry in range(self.starts[self.slots[j]], self.starts[self.slots[j] + 1]):
            i = self.rows[entry]
            spread: double = self.zeros[i, lane]
            self.zeros[i, lane] = spread + self.data[entry] * weights[i] if weights else 0.0

    @cython.final
    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def four_products(self, j: Py_ssize_t, out: p_double) -> cython.void:
        """With the columns that are spread out."""
        entry, last = self.starts[self.slots[j]], self.starts[self.slots[j] + 1]
        rows, data = cython.address(self.rows[0]), cython.address(self.data[0])
        spread = cython.address(self.zeros[0, 0])
        a = b = c = d = 0.0
        while entry < last:
            row, value = spread + 4 * cython.cast(Py_ssize_t, rows[entry]), data[entry]
            a, b, c, d = (
                a + value * row[0],
                b + value * row[1],
                c + value * row[2],
                d + value * row[3],
            )
            entry += 1
        out[0], out[1], out[2], out[3] = a, b, c, d
