"""Products with the Hessian, for problems where forming it would cost too much."""

from functools import cached_property
from typing import cast

import numpy as np

from logitkit.arrays import Floats, as_vector
from logitkit.families import RowCurvature
from logitkit.families.base import NO_CUTS
from logitkit.kernels import compiled
from logitkit.matrices import Fused, Matrix, Stored, over_blocks
from logitkit.optimize.objective import Objective, Point


class HessianProducts:
    """The Hessian at one point, kept as each row's curvature."""

    def __init__(self, objective: Objective, point: Point) -> None:
        self._objective = objective
        self._copies: dict[int, Matrix] = {}
        self._fused = objective.fused and objective.size == objective.shape[1]
        self.parts: dict[int, RowCurvature] = {}
        """By each block's first row."""

        def measure(rows: slice) -> None:
            self.parts[rows.start] = objective.terms_at(objective.block(rows), point).curvature()

        over_blocks(measure, objective.n_rows, objective.block_rows, lambda *_: None)

    @cached_property
    def weights(self) -> Floats:
        """Each row's curvature in the first output."""
        return np.concatenate([self.parts[start].diagonal[0] for start in sorted(self.parts)])

    @cached_property
    def _whole(self) -> RowCurvature:
        diagonal, coupling, _, _ = zip(
            *(self.parts[start] for start in sorted(self.parts)), strict=True
        )
        return RowCurvature(
            np.hstack(diagonal), None if coupling[0] is None else np.hstack(coupling)
        )

    def curve(self, eta: Floats) -> Floats:
        """How the residuals change with the predictors, as (outputs, rows). There are no cuts."""
        return self._whole.apply(eta, NO_CUTS)[0]

    def use_single_precision(self, copies: dict[int, Matrix]) -> None:
        """Multiply by float32 blocks, which are kept in `copies` for the next Hessian."""
        objective = self._objective

        def copy(rows: slice) -> None:
            copies[rows.start] = Stored(objective.block(rows).matrix.dense(np.float32))

        if not copies:
            over_blocks(copy, objective.n_rows, objective.block_rows, lambda *_: None)
        self._copies = copies

    def _block(self, rows: slice) -> Matrix:
        return self._copies.get(rows.start) or self._objective.block(rows).matrix

    def moments(self) -> tuple[Floats, Floats]:
        """X'w for each output's curvature w, and the Hessian's diagonal."""
        objective = self._objective

        def sums(rows: slice) -> tuple[Floats, Floats]:
            diagonal, _, _, corner = self.parts[rows.start]
            first, second = self._block(rows).moments(diagonal)
            return first, objective.join(
                second, np.empty(0) if corner is None else corner.diagonal()
            )

        first, diagonal = over_blocks(sums, objective.n_rows, objective.block_rows, _add)
        if objective.ridge is not None:
            objective.split(diagonal)[0][...] += objective.ridge
        return first, diagonal

    def residual_change(self, vector: Floats) -> Floats:
        """How the rows' residuals change along a vector, as (outputs, rows)."""
        objective, (coef, cuts) = self._objective, self._objective.split(vector)

        def change(rows: slice) -> list[Floats]:
            return [self.parts[rows.start].apply(self._block(rows).dot(coef), cuts)[0]]

        blocks = over_blocks(change, objective.n_rows, objective.block_rows, list.__add__)
        return np.hstack(blocks)

    def __call__(self, vector: Floats) -> Floats:
        objective, matrix = self._objective, self._objective.rows.matrix
        coef, cuts = objective.split(vector)
        coef = np.asfortranarray(coef) if matrix.sparse else coef  # once, not in every block

        def product(rows: slice) -> tuple[Floats, Floats]:
            part = self.parts[rows.start]
            if self._fused:
                rule = compiled.WeightedRows(as_vector(part.diagonal[0]))
                return cast(Fused, matrix).fused_products(rows, vector, rule), cuts
            block = self._block(rows)
            change, cut_change = part.apply(block.dot(coef), cuts)
            return block.transpose_dot(change), cut_change

        total = objective.join(*over_blocks(product, objective.n_rows, objective.block_rows, _add))
        if objective.ridge is not None:
            total += objective.ridge_gradient(vector)
        return total


def _add(left: tuple[Floats, Floats], right: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
    np.add(left[0], right[0], left[0])
    return left[0], left[1] + right[1]
