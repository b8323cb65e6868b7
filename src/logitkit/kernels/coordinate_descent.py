"""Coordinate descent on a quadratic model, through the rows' curvature instead of a Hessian."""

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.kernels.compiler import kernel


@kernel
def sweep(
    starts: Integers,
    rows: Integers,
    data: Floats,
    outputs: Integers,
    columns: Integers,
    diagonal: Floats,
    coupling: Floats,
    constants: Floats,
    x: Floats,
    count: int,
) -> None:
    """Update `x` in place. Its coordinate m belongs to `outputs[m]` and `columns[m]`.

    A row's curvature is diag(diagonal) - coupling coupling'. Each row of `constants` holds a
    coordinate's gradient, curvature, ridge, lasso, lower bound and upper bound.
    """
    start, moved, shared = x.copy(), np.zeros(diagonal.shape), np.zeros(diagonal.shape[1])
    coupled = len(coupling) > 0
    for _ in range(count):
        for m in range(len(x)):
            k, first, last = outputs[m], starts[columns[m]], starts[columns[m] + 1]
            slope, curvature, ridge, lasso, lower, upper = constants[m]
            slope += ridge * (x[m] - start[m])
            for entry in range(first, last):
                i = rows[entry]
                slope += data[entry] * diagonal[k, i] * moved[k, i]
                if coupled:
                    slope -= data[entry] * coupling[k, i] * shared[i]
            shifted = x[m] * curvature - slope
            new = min(max((shifted - min(max(shifted, -lasso), lasso)) / curvature, lower), upper)
            change, x[m] = new - x[m], new
            if change:
                for entry in range(first, last):
                    i = rows[entry]
                    moved[k, i] += change * data[entry]
                    if coupled:
                        shared[i] += change * data[entry] * coupling[k, i]
