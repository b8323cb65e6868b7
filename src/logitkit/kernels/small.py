"""Linear algebra of a small order, for which calling BLAS and LAPACK costs more than the work."""

import cython
from cython import Py_ssize_t, double, p_const_double, p_double
from cython.cimports.libc.math import fabs, sqrt
from cython.cimports.libc.string import memcpy, memset

from logitkit.kernels.dense import centred_dot
from logitkit.kernels.residuals import BinaryResiduals


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def cross_products(
    x: cython.pointer[cython.const[cython.floating]],
    starts: cython.p_const_Py_ssize_t,
    n_rows: Py_ssize_t,
    weights: p_const_double,
    out: p_double,
) -> cython.void:
    """The weighted products of the three columns at the first `starts` with the next four.

    `weights` may be NULL.
    """
    u, v, w = x + starts[0], x + starts[1], x + starts[2]
    a, b, c, d = x + starts[3], x + starts[4], x + starts[5], x + starts[6]
    ua = ub = uc = ud = va = vb = vc = vd = wa = wb = wc = wd = 0.0
    for i in range(n_rows):
        weight: double = weights[i] if weights else 1.0
        p, q, r = u[i] * weight, v[i] * weight, w[i] * weight
        ua, ub, uc, ud = ua + p * a[i], ub + p * b[i], uc + p * c[i], ud + p * d[i]
        va, vb, vc, vd = va + q * a[i], vb + q * b[i], vc + q * c[i], vd + q * d[i]
        wa, wb, wc, wd = wa + r * a[i], wb + r * b[i], wc + r * c[i], wd + r * d[i]
    out[0], out[1], out[2], out[3], out[4], out[5] = ua, ub, uc, ud, va, vb
    out[6], out[7], out[8], out[9], out[10], out[11] = vc, vd, wa, wb, wc, wd


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def add_sandwich(
    x: cython.pointer[cython.const[cython.floating]],
    step: Py_ssize_t,
    n_columns: Py_ssize_t,
    n_rows: Py_ssize_t,
    weights: p_const_double,
    out: p_double,
) -> cython.void:
    """Add X'WX, four columns by three at a time. Columns are `step` apart."""
    sums = cython.declare(double[12])
    starts = cython.declare(Py_ssize_t[7])
    for j in range(0, n_columns, 3):
        for m in range(3):
            starts[m] = min(j + m, n_columns - 1) * step
        for k in range(0, min(j + 3, n_columns), 4):
            for m in range(4):
                starts[3 + m] = min(k + m, n_columns - 1) * step
            cross_products(x, starts, n_rows, weights, sums)
            for row in range(j, min(j + 3, n_columns)):
                for column in range(k, min(k + 4, row + 1)):
                    out[row * n_columns + column] += sums[4 * (row - j) + column - k]
                    out[column * n_columns + row] = out[row * n_columns + column]


def small_sandwich(
    values: cython.const[cython.floating][:, :],
    weights: cython.const[double][::1],
    out: double[:, ::1],
) -> None:
    """Add X'WX. `values` is (columns, rows), with a contiguous last axis."""
    step: Py_ssize_t = cython.address(values[1, 0]) - cython.address(values[0, 0])
    first: Py_ssize_t
    with cython.nogil:
        for first in range(0, values.shape[1], 512):
            x: cython.pointer[cython.const[cython.floating]] = cython.address(values[0, first])
            count: Py_ssize_t = min(512, values.shape[1] - first)
            add_sandwich(
                x,
                step,
                out.shape[0],
                count,
                cython.address(weights[first]),
                cython.address(out[0, 0]),
            )


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def substitute_tiles(
    lower: p_double, stride: Py_ssize_t, first: Py_ssize_t, count: Py_ssize_t, width: Py_ssize_t
) -> cython.void:
    """Forward substitution in up to three rows, four columns at a time, which is far quicker."""
    starts = cython.declare(Py_ssize_t[7])
    sums = cython.declare(double[12])
    x: p_const_double = lower
    k: Py_ssize_t
    for i in range(3):
        starts[i] = (first + min(i, count - 1)) * stride
    for k in range(0, width, 4):
        for m in range(4):
            starts[3 + m] = (k + m) * stride
        cross_products(x, starts, k, cython.NULL, sums)
        for m in range(4):
            earlier: p_double = lower + starts[3 + m] + k
            for i in range(count):
                row: p_double = lower + starts[i] + k
                rest: double = row[m] - sums[4 * i + m]
                for t in range(m):
                    rest -= row[t] * earlier[t]
                row[m] = rest / earlier[m]


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def factorise(
    first: Py_ssize_t, order: Py_ssize_t, lower: p_double, stride: Py_ssize_t
) -> cython.bint:
    """Cholesky's factor in place, from the `first` row on. False if there is none."""
    done: Py_ssize_t = 0
    for j in range(first, order):
        if (j - first) % 3 == 0 and j >= 32:
            done = j & ~3
            substitute_tiles(lower, stride, j, min(3, order - j), done)
        row: p_double = lower + j * stride
        for k in range(done, j):
            earlier: p_const_double = lower + k * stride
            row[k] = (row[k] - centred_dot(k, row, 0.0, earlier)) / earlier[k]
        pivot: double = row[j] - centred_dot(j, row, 0.0, row)
        if not pivot > 0:
            return False
        row[j] = sqrt(pivot)
        for k in range(j + 1, order):
            row[k] = 0
    return True


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def substitute(
    order: Py_ssize_t,
    lower: p_const_double,
    stride: Py_ssize_t,
    vector: p_double,
    back: cython.bint,
) -> cython.void:
    """Solve with a factor, in place, and if `back` then with its transpose."""
    for j in range(order):
        row: p_const_double = lower + j * stride
        vector[j] = (vector[j] - centred_dot(j, vector, 0.0, row)) / row[j]
    for j in range(order - 1 if back else -1, -1, -1):
        row = lower + j * stride
        solved: double = vector[j] / row[j]
        vector[j] = solved
        for k in range(j):
            vector[k] -= solved * row[k]


def small_cholesky(lower: double[:, ::1]) -> cython.bint:
    """Factor in place. False if the matrix is not positive definite."""
    return factorise(0, lower.shape[0], cython.address(lower[0, 0]), lower.shape[1])


def small_solve(
    lower: cython.const[double][:, ::1], vectors: double[:, ::1], back: cython.bint
) -> None:
    """Apply the inverse of the factor, or if `back` of the matrix, to each row of `vectors`."""
    order, factor = lower.shape[0], cython.address(lower[0, 0])
    with cython.nogil:
        for m in range(vectors.shape[0]):
            substitute(order, factor, order, cython.address(vectors[m, 0]), back)


def small_conditioning(lower: cython.const[double][:, ::1], work: double[::1]) -> double:
    """1 / the 1-norm of the matrix's inverse, once its diagonal is scaled to 1.

    `work` is twice as long as the order.
    """
    order, largest = lower.shape[0], 0.0
    factor: p_const_double = cython.address(lower[0, 0])
    roots, column = cython.address(work[0]), cython.address(work[order])
    for j in range(order):
        roots[j] = sqrt(centred_dot(j + 1, factor + j * order, 0.0, factor + j * order))
    for j in range(order):
        for k in range(order):
            column[k] = roots[j] if k == j else 0.0
        substitute(order, factor, order, column, True)
        total = 0.0
        for k in range(order):
            total += fabs(column[k]) * roots[k]
        largest = largest if total <= largest else total
    return 1 / largest


def newton_steps(
    x: cython.const[double][:, ::1],
    rule: BinaryResiduals,
    ridge: cython.const[double][::1],
    theta: double[::1],
    values: double[::1],
    work: double[::1],
) -> Py_ssize_t:
    """Plain Newton steps on a binary loss, while each gains and the next promises much.

    `x` is (columns, rows), and `rule` keeps its derivatives. `values` gets the objective before
    each step, and limits their number, which is returned. `work` is scratch, of
    rows + columns * (columns + 1) numbers. There are more rows than columns.
    """
    order, n_rows = x.shape[0], x.shape[1]
    eta: p_double = cython.address(work[0])
    step: p_double = eta + n_rows
    hessian: p_double = step + order
    columns: p_const_double = cython.address(x[0, 0])
    count: Py_ssize_t = 0
    with cython.nogil:
        while count < values.shape[0]:
            value: double = 0
            memset(eta, 0, n_rows * 8)
            for j in range(order):
                value += 0.5 * ridge[j] * theta[j] * theta[j]
                for i in range(n_rows):
                    eta[i] += theta[j] * x[j, i]
            rule.loss = 0
            for i in range(0, n_rows, 256):
                rule.replace(i, min(256, n_rows - i), eta + i)
            values[count] = value + rule.loss
            if count and not values[count] < values[count - 1]:
                for j in range(order):
                    theta[j] += step[j]
                count -= 1
                break
            memset(hessian, 0, order * order * 8)
            for j in range(order):
                step[j] = centred_dot(n_rows, columns + j * n_rows, 0.0, eta) + ridge[j] * theta[j]
                hessian[j * order + j] = ridge[j]
            rule.weigh(0, n_rows, eta)
            for i in range(n_rows):
                eta[i] *= rule.kept[1, i]
            for i in range(0, n_rows, 512):
                add_sandwich(columns + i, n_rows, order, min(512, n_rows - i), eta + i, hessian)
            if not factorise(0, order, hessian, order):
                break
            memcpy(eta, step, order * 8)
            substitute(order, hessian, order, step, True)
            for j in range(order):
                theta[j] -= step[j]
            count += 1
            if centred_dot(order, step, 0.0, eta) < 2e-5 * values[count - 1]:
                break
    return count
