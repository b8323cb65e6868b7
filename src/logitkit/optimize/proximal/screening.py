"""The gradient of a lasso's idle columns, which only has to show that they stay at zero."""

import numpy as np

from logitkit.arrays import Floats
from logitkit.matrices import Matrix, transposed_product
from logitkit.matrices.quantised import MOST_ROWS, QuantisedColumns
from logitkit.optimize.problem import Problem, Workspace

CACHED = 2**20
"""So many values are read again in less time than it takes to choose among them."""

_FEW_COLUMNS = 50


def quantised_copy(problem: Problem) -> QuantisedColumns | None:
    """The working columns in 16 bits, if that would make their many readings on a path quicker."""
    n_rows, n_columns = problem.source.n_rows, problem.source.n_columns
    if n_columns <= _FEW_COLUMNS or n_rows > MOST_ROWS or n_rows * n_columns <= CACHED:
        return None
    objective = Workspace(problem, problem.source.robust_basis(problem.intercept)).objective
    return QuantisedColumns(objective.rows.matrix) if objective.is_dense_at_hand else None


class Screening:
    """Products with all of a matrix's columns, from their `quantised_copy` where that serves."""

    def __init__(self, matrix: Matrix, copy: QuantisedColumns | None, grouped: bool) -> None:
        self._matrix, self._grouped = matrix, grouped
        # Redundant columns may have gone since the copy was made.
        self._copy = copy if copy and copy.n_columns == matrix.n_columns else None

    def gradient(self, residual: Floats, lasso: Floats) -> Floats:
        """X' residual by output, or an estimate that exceeds the lasso wherever that does."""
        if self._copy is not None:
            # A column within its own limit still counts towards its group's.
            sums = list(map(self._copy.screen, residual, 0 * lasso if self._grouped else lasso))
            if all(estimate is not None for estimate in sums):
                return np.array(sums)
        return transposed_product(self._matrix, residual)
