"""Products with compressed rows that join a block-diagonal matrix to a dense one.

Within a row the columns rise. The work is the sum of the squares of the rows' lengths.
"""

import cython
from cython import double, longlong, p_const_double, p_double


def subtract_gram(
    values: cython.const[double][::1],
    columns: cython.const[longlong][::1],
    starts: cython.const[longlong][::1],
    out: double[:, ::1],
) -> None:
    """Subtract B'B from the symmetric `out`."""
    with cython.nogil:
        for row in range(starts.shape[0] - 1):
            last = starts[row + 1]
            for j in range(starts[row], last):
                target: p_double = cython.address(out[columns[j], 0])
                value = values[j]
                for k in range(j, last):
                    target[columns[k]] -= value * values[k]
        for row in range(out.shape[0]):
            for j in range(row):
                out[row, j] = out[j, row]


def product_on_pattern(
    values: cython.const[double][::1],
    columns: cython.const[longlong][::1],
    starts: cython.const[longlong][::1],
    symmetric: cython.const[double][:, ::1],
    out: double[::1],
) -> None:
    """The entries of B @ symmetric at the places where B has entries."""
    with cython.nogil:
        for row in range(starts.shape[0] - 1):
            first, last = starts[row], starts[row + 1]
            for j in range(first, last):
                source: p_const_double = cython.address(symmetric[columns[j], 0])
                total = 0.0
                for k in range(first, last):
                    total += source[columns[k]] * values[k]
                out[j] = total
