"""Coordinate descent over stored columns: slower than conjugate gradients, and never led astray."""

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.kernels import compiled
from logitkit.optimize.newton.products import HessianProducts
from logitkit.optimize.objective import Objective

_MOST_SWEEPS = 6
_ENTRIES_PER_CALL = 10**8  # keeps Ctrl-C prompt


class CoordinateDescent:
    """Cyclic coordinate descent on a quadratic model. Holds the matrix by column."""

    def __init__(self, objective: Objective) -> None:
        self._objective, self._columns = objective, objective.rows.matrix.by_column()

    def prepare(self, products: HessianProducts, places: Integers) -> None:
        """Take on a new quadratic model, over these places in theta."""
        parts = [products.parts[start] for start in sorted(products.parts)]
        self._own, self._places = np.hstack([part.diagonal for part in parts]), places
        couplings = [part.coupling for part in parts if part.coupling is not None]
        self._coupling = np.hstack(couplings) if couplings else np.empty((0, 0))
        if couplings:
            self._own += self._coupling**2

    def __call__(self, x: Floats, chosen: Integers, constants: list[Floats]) -> Floats:
        """The point after sweeping over the chosen coordinates; cuts stay where they are."""
        objective, matrix = self._objective, self._columns
        chosen = chosen[self._places[chosen] < objective.n_coef]
        outputs, columns = np.divmod(self._places[chosen], objective.shape[1])
        table = [values[chosen] for values in constants]
        table.insert(
            2, np.zeros(len(chosen)) if objective.ridge is None else objective.ridge[columns]
        )
        entries = int(np.diff(matrix.indptr)[columns].sum())
        count = min(_ENTRIES_PER_CALL // (entries + 1) + 1, _MOST_SWEEPS)
        layout = matrix.indptr.astype(np.intp), matrix.indices.astype(np.int32), matrix.data
        values, point = x[chosen], x.copy()
        compiled.sweep(
            *layout,
            outputs,
            columns,
            self._own,
            self._coupling,
            np.column_stack(table),
            values,
            values.copy(),
            np.zeros(self._own.shape),
            np.zeros(self._own.shape[1]),
            count,
        )
        point[chosen] = values
        return point
