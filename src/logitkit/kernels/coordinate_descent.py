"""Coordinate descent on a quadratic model, through the rows' curvature instead of a Hessian."""

import cython
from cython import Py_ssize_t, double


def sweep(
    starts: Py_ssize_t[::1],
    rows: cython.int[::1],
    data: double[::1],
    outputs: Py_ssize_t[::1],
    columns: Py_ssize_t[::1],
    diagonal: double[:, ::1],
    coupling: double[:, ::1],
    constants: double[:, ::1],
    x: double[::1],
    start: double[::1],
    moved: double[:, ::1],
    shared: double[::1],
    count: Py_ssize_t,
) -> None:
    """Update `x` in place. Its coordinate m belongs to `outputs[m]` and `columns[m]`.

    A row's curvature is diag(diagonal) - coupling coupling'. Each row of `constants` holds a
    coordinate's gradient, curvature, ridge, lasso, lower bound and upper bound.
    """
    coupled: cython.bint = coupling.shape[0] > 0
    with cython.nogil:
        for _ in range(count):
            for m in range(x.shape[0]):
                k, first, last = outputs[m], starts[columns[m]], starts[columns[m] + 1]
                curvature, lasso = constants[m, 1], constants[m, 3]
                slope: double = constants[m, 0] + constants[m, 2] * (x[m] - start[m])
                for entry in range(first, last):
                    i = rows[entry]
                    slope += data[entry] * diagonal[k, i] * moved[k, i]
                    if coupled:
                        slope -= data[entry] * coupling[k, i] * shared[i]
                shifted: double = x[m] * curvature - slope
                new: double = (shifted - min(max(shifted, -lasso), lasso)) / curvature
                new = min(max(new, constants[m, 4]), constants[m, 5])
                change: double = new - x[m]
                x[m] = new
                if change:
                    for entry in range(first, last):
                        i = rows[entry]
                        moved[k, i] += change * data[entry]
                        if coupled:
                            shared[i] += change * data[entry] * coupling[k, i]
