"""Loops over rows that each fall in one cell of a table."""

import cython
from cython import double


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
