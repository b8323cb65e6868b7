"""Hessians that are never formed: they act through the columns and the rows' curvature."""

from functools import cached_property
from operator import add
from typing import Any

import numpy as np

from logitkit.arrays import Floats, Integers, Mask, aligned_zeros, as_vector
from logitkit.kernels import compiled
from logitkit.matrices import Matrix, Stored, over_blocks
from logitkit.optimize.centring import Centring
from logitkit.optimize.linear import conjugate_gradients
from logitkit.optimize.objective import Objective, Point, assemble
from logitkit.optimize.proximal.hessians import LEAST_CURVATURE, Descent, Face, Hessian

_LARGEST_BLOCK = 2000
_ENTRIES_PER_CALL = 2 * 10**8  # keeps Ctrl-C prompt
_COLUMN_SWEEPS, _DENSE_SWEEPS = 8, 24


def compressed_columns(matrix: Matrix) -> tuple[Integers, Integers, Floats]:
    """A copy as the compiled loops take it: the columns' starts, then rows and values."""
    copy = matrix.by_column()
    return copy.indptr.astype(np.intp), copy.indices.astype(np.int32, copy=False), copy.data


class RowHessian(Hessian):
    """A Hessian known by the matrix's own products, which threads share. It cannot sweep."""

    sweeps = _solved = False
    forcing, spoilt, first_damping = 0.1, 0.25, 0.02

    def __init__(
        self, objective: Objective, point: Point, places: Integers, intercept: bool
    ) -> None:
        super().__init__(objective, point, 1)
        self.places, self._intercept = places, intercept
        sums, diagonal = self._moments()
        self.diagonal = np.maximum(diagonal[places], LEAST_CURVATURE)
        squares, cuts = objective.split(diagonal)
        centring = Centring.of(sums * intercept, squares)
        self._means = objective.join(centring.means, 0 * cuts)[places]
        self._squares = np.maximum(objective.join(centring.squares, cuts)[places], LEAST_CURVATURE)
        self._starts = np.searchsorted(places, np.arange(len(sums)) * objective.shape[1])

    def _moments(self) -> tuple[Floats, Floats]:
        """X'w for each output, and the diagonal. They need be right only at the places."""
        return self._products.moments()

    def product(self, vector: Floats) -> Floats:
        self.work += 1
        whole = np.zeros(self._objective.size)
        whole[self.places] = vector
        return np.asarray(self._products(whole)[self.places])

    def _face_product(self, vector: Floats, free: Mask) -> Floats:
        """`product`, though it need be right only for the free coordinates."""
        return self.product(vector)

    def block(self, chosen: Integers) -> Floats | None:
        if len(chosen) == 1:
            return self.diagonal[chosen, None]
        objective, places, parts = self._objective, self.places[chosen], self._products.parts
        columns = np.union1d(places[places < objective.n_coef] % objective.shape[1], [0])
        few = len(columns) * objective.shape[0] <= _LARGEST_BLOCK
        if not few or (matrix := objective.rows.matrix.columns(columns)) is None:
            return None
        hessian = over_blocks(
            lambda rows: assemble(
                Stored(matrix.block(rows).dense(np.float64)), parts[rows.start], np.float64
            ),
            objective.n_rows,
            objective.block_rows,
            add,
        )
        within = np.searchsorted(objective.places_of(columns), places)
        return np.asarray(hessian[within[:, None], within])

    def _precondition(self, residual: Floats, free: Mask) -> Floats:
        """The inverse diagonal, in coordinates where a slope's move carries its intercept along."""
        starts = self._starts
        if len(starts) == 1 or not self._intercept:
            step: Floats = (residual - self._means * residual[0]) * free / self._squares
            step[0] -= self._means.dot(step)
            return step
        # The first class's intercept is held, and moves by moving all the others.
        totals, moving = residual[starts], free.copy()
        totals[0], moving[0] = -totals[1:].sum(), True
        step = np.asarray(residual - self._means * totals.repeat(np.diff(starts, append=len(free))))
        step[0] = totals[0]
        step *= moving / self._squares
        step[starts] -= np.add.reduceat(self._means * step, starts)
        step[starts] -= step[0]
        return step

    def solve(self, face: Face, damping: float, tolerance: Floats) -> tuple[Floats, Floats]:
        x, box, free, slope, limits = face
        resistance = (damping + 1e-10) * self.diagonal

        def added(vector: Floats) -> Floats:
            return resistance * vector + box.bend(x, vector) if box.curved else resistance * vector

        best, states = (
            0.0,
            conjugate_gradients(
                lambda vector: self._face_product(vector, free) + added(vector),
                lambda residual: self._precondition(residual, free),
                -slope,
            ),
        )
        for count, state in enumerate(states):
            best = max(best, state.gained)
            done = not (abs(state.residual) * free > tolerance).any()
            if (
                done
                or self.work >= self.most_work
                or (damping and state.gained < 1e-3 * state.gain)
            ):
                break
            # Past a corner the face is wrong, and refining its solution is soon wasted.
            if state.gained < 0.1 * best or count % 8 == 7:
                beyond = x + state.step - box.stopped(x, x + state.step, limits)
                if beyond.dot(beyond * self.diagonal) > state.size:
                    break
        step, self._solved = state.step, True
        return step, self.product(step) if self.sweeps else -slope - state.residual - added(step)


class ColumnHessian(RowHessian):
    """A Hessian with a copy of the matrix in compressed columns, over which it sweeps."""

    sweeps, first_damping = True, 1e-3

    def __init__(
        self, objective: Objective, point: Point, places: Integers, intercept: bool, columns: Any
    ) -> None:
        self._columns = columns
        super().__init__(objective, point, places, intercept)

    @staticmethod
    def copy_of(objective: Objective) -> Any:
        """The `columns` that it takes."""
        return compressed_columns(objective.rows.matrix)

    @cached_property
    def _constants(self) -> tuple[Any, ...]:
        objective, parts = (
            self._objective,
            [part for _, part in sorted(self._products.parts.items())],
        )
        diagonal, coupling = np.hstack([part.diagonal for part in parts]), None
        if parts[0].coupling is not None:
            coupling = np.hstack([np.asarray(part.coupling) for part in parts])
            diagonal += coupling**2
        ridge = np.zeros(objective.shape[1]) if objective.ridge is None else objective.ridge
        layout = *np.divmod(self.places, objective.shape[1]), as_vector(ridge)
        return self._columns, layout, (diagonal, coupling)

    def _slopes(self, gradient: Floats) -> Any:
        zeros = np.zeros((self._objective.shape[0] + 1, self._objective.n_rows))
        return compiled.ColumnSlopes(gradient, *self._constants, zeros)

    def _face_product(self, vector: Floats, free: Mask) -> Floats:
        if self._objective.likelihood.n_cuts:  # which have no columns
            return super().product(vector)
        self.work += 1
        slopes, out = self._slopes(np.zeros(len(vector))), np.zeros(len(vector))
        slopes.move_all(vector)
        slopes.read(np.flatnonzero(free), out)
        return out

    def product(self, vector: Floats) -> Floats:
        return self._face_product(vector, np.ones(len(vector), bool))

    def sweep(self, x: Floats, gradient: Floats, descend: Descent) -> None:
        objective, start = self._objective, x.copy()
        entries = objective.shape[0] * len(self._columns[1])
        most = min(_ENTRIES_PER_CALL // (entries + 1) + 1, _COLUMN_SWEEPS)
        coefficients = np.flatnonzero(self.places < objective.n_coef)
        self.work += descend(self._slopes(gradient.copy()), self.diagonal, coefficients, most)
        gradient += self.product(x - start)


class DenseHessian(ColumnHessian):
    """The same for a single output and no cuts, with a dense copy in float32."""

    single = True

    @staticmethod
    def copy_of(objective: Objective) -> Any:
        copy, every = (
            aligned_zeros(objective.size, objective.n_rows),
            np.arange(objective.size),
        )
        objective.rows.matrix.gather(every, copy[:, : objective.n_rows], every)
        return copy

    def _moments(self) -> tuple[Floats, Floats]:
        objective = self._objective
        self._weights, self._change = aligned_zeros(2, objective.n_rows)
        self._weights[: objective.n_rows] = self._products.weights
        self._ridge = np.zeros(objective.size) if objective.ridge is None else objective.ridge
        moments = np.zeros((2, objective.size))
        compiled.weighted_moments(self._columns, self._weights, self.places, moments)
        return moments[:1], moments[1] + self._ridge

    def _slopes(self, gradient: Floats) -> Any:
        """In them, a slope's move carries the intercept along."""
        constants = self._columns, self._weights, self.places, self._means, self._ridge[self.places]
        self._change[:] = 0
        return compiled.DenseSlopes(gradient, constants, self._change)

    def _face_product(self, vector: Floats, free: Mask) -> Floats:
        centred = vector.copy()
        centred[0] += self._means.dot(vector)
        product = super()._face_product(centred, free)
        return np.asarray(product + self._means * product[0])

    def sweep(self, x: Floats, gradient: Floats, descend: Descent) -> None:
        start, every = x.copy(), np.arange(len(x))
        slopes = self._slopes(gradient - self._means * gradient[0])
        self.work += descend(slopes, self._squares, every, 1 if self._solved else _DENSE_SWEEPS)
        x[0] -= self._means.dot(x - start)
        slopes.read(every, gradient)
        gradient += self._means * gradient[0]
