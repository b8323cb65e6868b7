"""Loops over rows that each fall in one cell of a table."""

import cython
from cython import Py_ssize_t, double


def cell_sums(
    cells: cython.const[cython.ushort][::1],
    first: cython.const[double][:, ::1],
    second: cython.const[double][:, ::1],
    out: double[:, :, ::1],
) -> None:
    """Add two arrays of (outputs, rows) into (outputs, cells, 2)."""
    with cython.nogil:
        for k in range(first.shape[0]):
            sums = cython.address(out[k, 0, 0])
            for i in range(cells.shape[0]):
                sums[2 * cells[i]] += first[k, i]
                sums[2 * cells[i] + 1] += second[k, i]


def cell_shift(
    cells: cython.const[cython.ushort][::1],
    table: cython.const[double][:, ::1],
    eta: double[:, ::1],
) -> None:
    """Add (outputs, cells) to (outputs, rows)."""
    with cython.nogil:
        for k in range(eta.shape[0]):
            for i in range(cells.shape[0]):
                eta[k, i] += table[k, cells[i]]


def cell_shift_linearly(
    cells: cython.const[cython.ushort][::1],
    table: cython.const[double][::1],
    eta: double[::1],
    curvature: cython.const[double][::1],
    residual: double[::1],
) -> None:
    """The same for one output, whose residuals follow to first order."""
    with cython.nogil:
        for i in range(cells.shape[0]):
            change = table[cells[i]]
            eta[i] += change
            residual[i] += change * curvature[i]


def count_edges(
    x: cython.const[double][::1], edges: cython.const[double][::1], out: cython.int[::1]
) -> None:
    """Add how many of a few edges each number has reached. A search would mispredict branches."""
    first: Py_ssize_t
    with cython.nogil:
        for first in range(0, x.shape[0], 1024):
            values, counts = cython.address(x[first]), cython.address(out[first])
            for k in range(edges.shape[0]):
                edge = edges[k]
                for i in range(min(1024, x.shape[0] - first)):
                    counts[i] += values[i] >= edge
