"""Pairs of variables: a cheap score for all of them, and a table for those that promise most."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from logitkit.arrays import Floats
from logitkit.fitting.flexible.candidates import Axis
from logitkit.optimize.backfitting.table import Component, TableTerm, sum_by_cell

_FUNCTIONS = 48
_VARIANCES = 10.0 ** np.arange(-3, 1.1, 0.5)
_SCREENED_ROWS = 60_000


def _cells(first: Axis, second: Axis, rows: slice = slice(None)) -> tuple[Floats, int]:
    """Numbered as a design numbers the columns of a product."""
    width = len(first.functions)
    return first.cells[rows] + np.uint16(width) * second.cells[rows], width * len(second.functions)


def screen(
    axes: Sequence[Axis], residual: Floats, curvature: Floats
) -> dict[tuple[int, int], float]:
    """Each pair's log Bayes factor on binned residuals, as if its functions were uncorrelated."""
    rows = slice(
        None, None, residual.size // _SCREENED_ROWS + 1 if residual.shape[1] > 20_000 else 1
    )
    derivatives = [np.ascontiguousarray(each[:, rows]) for each in (residual, curvature)]
    squares, scores = [axis.functions**2 for axis in axes], {}
    for a, b in combinations(range(len(axes)), 2):
        first, second = axes[a].functions, axes[b].functions
        sums = sum_by_cell(*_cells(axes[a], axes[b], rows), *derivatives)
        gradient, information = sums.reshape(2, -1, len(second), len(first))
        slopes = np.square(second.T @ gradient @ first).ravel()
        sizes = 1 + _VARIANCES[:, None] * (squares[b].T @ information @ squares[a]).ravel()
        scores[a, b] = 0.5 * float(
            (_VARIANCES[:, None] * slopes / sizes - np.log(sizes)).sum(1).max()
        )
    return scores


def pair_term(first: Axis, second: Axis, outputs: int) -> TableTerm:
    """The smoothest products of the two axes' functions, and an effect for each cell."""
    cells, count = _cells(first, second)
    components = [Component("cell", None)]
    if first.ordered or second.ordered:
        sizes = [
            np.bincount(a.cells, None, len(a.functions)) @ a.functions**2 for a in (second, first)
        ]
        b, a = np.unravel_index(
            np.argsort(-np.outer(*sizes), None)[:_FUNCTIONS], tuple(map(len, sizes))
        )
        products = second.functions[:, None, b] * first.functions[None, :, a]
        components.append(Component("surface", products.reshape(count, -1)))
    return TableTerm(cells, count, components, outputs)
