"""A preconditioner for conjugate gradients: curvature between classes, times that between columns.

Where correlations are undone, each class's columns are first centred on the rows that it has
curvature in. That takes the classes' means out of the Kronecker product, and halves the products
needed. A softmax is handled with a vector for every class.
"""

from operator import add

import numpy as np

from logitkit.arrays import Floats
from logitkit.families import RowCurvature
from logitkit.families.multinomial import with_first_class
from logitkit.matrices import over_blocks
from logitkit.matrices.cholesky import SINGLE_LIMIT, Cholesky
from logitkit.optimize.centring import Centring
from logitkit.optimize.objective import Objective


def decorrelates(objective: Objective) -> bool:
    """Whether the columns' correlations cost no more than a few passes, and so are undone."""
    outputs, columns = objective.shape
    return columns <= 100 * outputs and not objective.rows.matrix.sparse


def _class_weights(part: RowCurvature) -> Floats:
    """Each class's own curvature in each row. The first class's is the sum of all the others'."""
    if part.coupling is None:
        return part.diagonal
    first = part.diagonal.sum(0) + (part.coupling**2).sum(0) - part.coupling.sum(0) ** 2
    return np.vstack([first.clip(0), part.diagonal])


class Preconditioner:
    """About the inverse of an objective's Hessian."""

    def __init__(self, objective: Objective, intercept: bool) -> None:
        self._objective, self._intercept = objective, intercept
        self._ridge = np.zeros(objective.shape[1]) if objective.ridge is None else objective.ridge
        self._correlated, self._weight = decorrelates(objective), 0.0
        # Dense columns are dear to measure, and each has a share in all the rows' curvature.
        self._patience = 0.6 if objective.is_dense_at_hand and not self._correlated else 0.1
        self._axes: Floats | None = None
        self.well_conditioned = False
        """Whether the columns are known to be distinct enough for products in float32."""

    def update(self, parts: dict[int, RowCurvature]) -> None:
        """Follow the rows' curvature, given by each block's first row."""
        objective, classes = self._objective, self._between_classes(parts)
        corners = (parts[start].corner for start in sorted(parts))
        self._cuts = sum(
            (block.diagonal() for block in corners if block is not None),
            np.zeros(objective.likelihood.n_cuts),
        )
        # The columns are measured again only while the fit is still moving.
        if abs(classes.trace() - self._weight) > self._patience * self._weight:
            self._weight = classes.trace()
            self._measure_columns(parts)
        sizes, self._classes = np.linalg.eigh(classes / self._weight)
        if len(sizes) > 1:  # shifting all classes together changes nothing
            sizes, self._classes = sizes[1:], self._classes[:, 1:]
        sizes = np.maximum(sizes, 1e-300)[:, None]
        self._scale = sizes * self._from_data + self._from_ridge
        self._scale[self._scale == 0] = np.inf  # an empty column without a penalty stays at 0
        # The ridge is a sure lower bound on the curvature. A share of the diagonal stands in
        # where there is none, as for the intercept.
        diagonal = sizes * np.minimum(self._squares, 1e4 * self._weight)  # far values inflate it
        unsure = np.minimum(1e-2 * diagonal, self._ridge.sum()) + 1e-6 * diagonal
        self._slack = 1 / (
            np.where(self._ridge > 0, self._ridge + 1e-14 * diagonal, unsure) + 1e-300
        )

    def _between_classes(self, parts: dict[int, RowCurvature]) -> Floats:
        objective, outputs = self._objective, self._objective.shape[0]

        def share(rows: slice) -> Floats:
            diagonal, coupling, _, _ = parts[rows.start]
            out = np.zeros((outputs, outputs)) if coupling is None else -coupling.dot(coupling.T)
            np.fill_diagonal(out, diagonal.sum(1))
            return out

        classes = over_blocks(share, objective.n_rows, objective.block_rows, add)
        return classes if outputs == 1 else _for_every_class(_for_every_class(classes).T)

    def _measure_columns(self, parts: dict[int, RowCurvature]) -> None:
        objective, crossing = self._objective, self._correlated and self._axes is None

        def moments(rows: slice) -> tuple[Floats, Floats]:
            matrix, weights = objective.block(rows).matrix, _class_weights(parts[rows.start])
            total = weights.sum(0, keepdims=True)
            if not self._correlated:  # a pass for each class's means would not be repaid
                first, second = matrix.moments(total)
                return first, second
            second = matrix.sandwich(total[0], np.float64) if crossing else np.zeros(1)
            return matrix.transpose_dot(weights), second

        sums, second = over_blocks(
            moments, objective.n_rows, objective.block_rows, lambda a, b: (a[0] + b[0], a[1] + b[1])
        )
        sums *= self._intercept
        self._centring = Centring.of(sums, sums if self._correlated else second)
        if not self._correlated:
            self._squares = self._from_data = self._centring.squares[0]
            self._from_ridge = self._ridge
        elif crossing:
            self._measure_correlations(second, self._centring.means.T.dot(sums))
        else:
            self._from_data = self._unit_data * self._weight

    def _measure_correlations(self, gram: Floats, between: Floats) -> None:
        """Find axes on which both the ridge and the centred columns are diagonal."""
        from scipy.linalg import eigh

        floor = 1e-10 * gram.diagonal()
        gram = gram - between
        if self._intercept:
            gram[0, 1:] = gram[1:, 0] = 0
        self._squares = np.maximum(gram.diagonal(), floor)
        whole = gram + np.diag(self._ridge + floor + (self._ridge + floor == 0))
        self.well_conditioned = Cholesky(whole).conditioning() > SINGLE_LIMIT
        units = 1 / np.sqrt(whole.diagonal())
        precision = np.float32 if self.well_conditioned else np.float64
        pair = np.diag(self._ridge * units**2), whole * units * units[:, None]
        shares, self._axes = eigh(*(part.astype(precision) for part in pair), check_finite=False)
        self._units = units
        self._from_ridge = shares.astype(np.float64).clip(0, 1)
        self._from_data = np.maximum(1 - self._from_ridge, 1e-7 * self.well_conditioned)
        self._unit_data = self._from_data / self._weight

    def solve(self, vector: Floats) -> tuple[Floats, float]:
        """About inverse(Hessian) @ vector, and a bound on that step's decrement."""
        coef, cuts = self._objective.split(vector)
        several = len(coef) > 1
        coef = self._centring.gradient(_for_every_class(coef) if several else coef)
        coef = self._classes.T @ coef if several else coef
        bound = np.vdot(coef, coef * self._slack) + 1e3 * cuts.dot(cuts / self._cuts)
        if (axes := self._axes) is None:
            coef = coef / self._scale
        else:
            size = abs(coef := coef * self._units).max() + 1e-300  # keeps float32 within its range
            turned = (coef / size).astype(axes.dtype) @ axes / self._scale
            coef = (turned.astype(axes.dtype) @ axes.T) * (size * self._units)
        coef = self._centring.restore(self._classes @ coef if several else coef)
        return self._objective.join(
            coef[1:] - coef[0] if several else coef, cuts / self._cuts
        ), float(bound)


def _for_every_class(gradient: Floats) -> Floats:
    """A gradient in the differences from the first class, as one with a row for every class."""
    rows = with_first_class(gradient)
    rows[0] = -gradient.sum(0)
    return rows
