"""Cholesky factors that know how far they can be trusted."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import numpy as np

from logitkit.arrays import Floats
from logitkit.kernels import compiled
from logitkit.runtime.threads import FEW_PARAMETERS, interruptible

T = TypeVar("T")

SINGLE_LIMIT = 3e-6
"""The least `conditioning` at which float32 leaves a Hessian some digits."""

# Above this order a factorisation takes long enough to delay Ctrl-C.
_LONG_ORDER = 1500


@cache
def _lapack() -> Any:
    """Loaded on first use, as scoring and small fits need no SciPy."""
    from scipy.linalg import lapack

    return lapack


def run_cubic(task: Callable[[], T], order: int) -> T:
    """Run a NumPy factorisation of a matrix of this order, leaving Ctrl-C in working order."""
    return interruptible(task) if order > _LONG_ORDER / 2 else task()


class Cholesky:
    """The factor of a symmetric matrix. `ok` is False if the matrix is not positive definite."""

    __slots__ = ("_matrix", "lower", "ok")

    def __init__(self, matrix: Floats) -> None:
        self._matrix = matrix
        if len(matrix) <= FEW_PARAMETERS:
            self.lower = np.array(matrix, np.float64, order="C")
            self.ok: bool = compiled.small_cholesky(self.lower)
            return
        if len(matrix) <= 2 * _LONG_ORDER:
            self.lower, failed = _lapack().dpotrf(matrix.T, 1)
            self.ok = not failed
            return
        try:  # NumPy's is slower than SciPy's, but releases the GIL
            self.lower = np.asfortranarray(interruptible(lambda: np.linalg.cholesky(matrix)))
            self.ok = True
        except np.linalg.LinAlgError:
            self.ok = False

    def solve(self, vector: Floats) -> Floats:
        """inverse(matrix) @ vector."""
        if len(vector) <= FEW_PARAMETERS:
            rows = np.array(vector.T, np.float64, order="C")
            compiled.small_solve(self.lower, rows if rows.ndim > 1 else rows[None], True)
            return rows.T
        if len(vector) < 100 or vector.ndim > 1:
            solution: Floats = _lapack().dpotrs(self.lower, vector, 1)[0]
            return solution
        from scipy.linalg.blas import dtrsv  # for one long vector, twice as quick

        return np.asarray(dtrsv(self.lower, dtrsv(self.lower, vector, lower=1), lower=1, trans=1))

    def inverse_root(self) -> Floats:
        """R with R'R = inverse(matrix)."""
        if len(self.lower) <= FEW_PARAMETERS:
            compiled.small_solve(self.lower, rows := np.eye(len(self.lower)), False)
            return rows.T
        if len(self.lower) > 2 * _LONG_ORDER:
            return interruptible(lambda: np.linalg.inv(self.lower))
        root: Floats = _lapack().dtrtri(self.lower, 1)[0]
        return root

    def inverse(self) -> Floats:
        """inverse(matrix)."""
        root = self.inverse_root()
        return np.asarray(root.T.dot(root))

    def log_determinant(self) -> float:
        """log(det(matrix))."""
        return 2 * float(np.log(self.lower.diagonal()).sum())

    def usable(self) -> "Cholesky":
        """This factor, or a damped one if there is none."""
        return self if self.ok else self.damped()

    def conditioning(self) -> float:
        """About the least eigenvalue, once the diagonal is scaled to 1. Zero if singular."""
        if not self.ok:
            return 0.0
        if len(self.lower) <= FEW_PARAMETERS:
            estimate: float = compiled.small_conditioning(self.lower, np.empty(2 * len(self.lower)))
        else:
            unit = self.lower / np.sqrt(self._matrix.diagonal())[:, None]
            estimate = float(_lapack().dpocon(unit, 1.0, "L")[0])
        return estimate if estimate > 0 else 0.0

    def damped(self) -> "Cholesky":
        """A usable factor for a matrix that rounding has left singular."""
        diagonal = self._matrix.diagonal()
        floor = np.where(diagonal > 0, diagonal, max(diagonal.max(), 1e-100))
        for damping in (1e-13, 1e-10, 1e-6, 1e-2):
            if (factor := Cholesky(self._matrix + np.diag(damping * floor))).ok:
                return factor
        return Cholesky(np.diag(floor))
