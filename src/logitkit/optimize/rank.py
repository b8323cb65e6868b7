"""Redundant columns, judged by QR, and better coordinates for nearly redundant ones."""

from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.matrices import Basis, block_size
from logitkit.matrices.cholesky import run_cubic
from logitkit.optimize.equilibration import Equilibration
from logitkit.optimize.objective import Objective

_REDUNDANT = 1e-10  # a column is redundant if the earlier ones leave less than this share of it
_DISTINCT = 1e-4  # and never if they leave this much, however coarsely it is stored
_MOST_INFLATION = 300.0  # of a standard error by the other columns, before they are mixed


class Rank(NamedTuple):
    """What to do about a matrix's columns."""

    kept: Integers
    """Working columns, the intercept's included."""
    mixing: Floats | None
    """Makes the kept columns orthogonal, where Cholesky would lose the answer without it."""


def _triangle(*parts: Floats) -> Floats:
    """R of the parts stacked on each other."""
    return run_cubic(
        lambda: np.asarray(np.linalg.qr(np.vstack(parts), mode="r")), min(parts[0].shape)
    )


def check_rank(objective: Objective, basis: Basis, ridge: Floats | None, rounding: float) -> Rank:
    """Of redundant columns the later one goes. `ridge` is per unit of the rows' mean weight."""
    columns, balance = objective.shape[1], Equilibration(objective.stand_in().rows.matrix)
    triangle = objective.map_reduce(
        lambda block: _triangle(balance.apply(block.matrix)[0].T),
        _triangle,
        max(block_size(4 * columns), 4 * columns),
    )
    norms = np.linalg.norm(triangle, axis=0)
    # Values were rounded before they were centred, so the errors scale with the centres too.
    centres = np.concatenate([np.zeros(int(basis.intercept)), abs(basis.centre) / basis.scale])
    centres *= norms[0] / balance.sizes
    noise, constant = rounding * (norms + centres), norms <= 4 * np.finfo(float).eps * centres
    penalised = np.zeros(columns, bool) if ridge is None else ridge > 0
    if ridge is not None:
        triangle = _triangle(triangle, np.diag(np.sqrt(ridge) / balance.sizes))

    kept, done = list(range(columns)), 0
    while done < min(len(kept), len(triangle)):
        column, left = kept[done], abs(triangle[done, done])
        redundant = constant[column] or left <= _REDUNDANT * norms[column]
        if not redundant and done and left <= _DISTINCT * norms[column]:
            from scipy.linalg import solve_triangular

            mix = solve_triangular(triangle[:done, :done], triangle[:done, done])
            redundant = left <= noise[column] + abs(mix) @ noise[kept[:done]]
        if redundant and not penalised[column]:
            from scipy.linalg import qr_delete

            del kept[done]
            triangle = qr_delete(np.eye(len(triangle)), triangle, done, which="col")[1]
        else:
            done += 1
    square, chosen = triangle[:done, :done], np.array(kept[:done], np.intp)
    inverse = run_cubic(lambda: np.linalg.inv(square), done)
    inflation = np.linalg.norm(inverse, axis=1) * np.linalg.norm(square, axis=0)
    if inflation.max(initial=0) < _MOST_INFLATION:
        return Rank(chosen, None)
    return Rank(chosen, inverse.T / balance.sizes[chosen])
