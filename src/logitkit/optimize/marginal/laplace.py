"""Laplace's approximation for any random effects, with its exact gradient.

The value is f + log det H / 2 at the mode of f = loss + |u|**2 / 2, where H is f's observed
Hessian. H depends on the mode through the rows' curvature. One more solve, for an adjoint,
carries that dependence into the gradient in all the parameters at once.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.sparse import csr_array

from logitkit.arrays import Floats
from logitkit.families import Likelihood
from logitkit.families.base import weighted
from logitkit.optimize.marginal.elimination import Blocks, Elimination, Pair, Pattern, joined
from logitkit.optimize.marginal.grouping import GroupingFactor
from logitkit.optimize.marginal.integral import (
    MODE_TOLERANCE,
    MOST_MODE_STEPS,
    Integral,
    NoMode,
    Parameters,
    Posterior,
)
from logitkit.optimize.objective import Rows


def _design(groupings: Sequence[GroupingFactor], pattern: Pattern, outputs: int) -> csr_array:
    """Z, from the effects to the flattened linear predictor."""
    n_rows, width = len(groupings[0].codes), sum(len(g.columns) for g in groupings)
    places, values = np.empty((outputs, n_rows, width), np.int32), np.ones((outputs, n_rows, width))
    entry = 0
    for grouping, start in zip(groupings, pattern.ends, strict=False):
        for j, column in enumerate(grouping.columns):
            effects = np.arange(outputs)[:, None] * len(grouping.columns) + j
            places[:, :, entry] = start + effects * grouping.n_levels + grouping.codes
            values[:, :, entry] = 1.0 if column is None else column
            entry += 1
    starts = np.arange(0, places.size + 1, width)
    return csr_array((values.ravel(), places.ravel(), starts), (outputs * n_rows, pattern.ends[-1]))


def _transformed(left: Floats, blocks: Floats, right: Floats) -> Floats:
    """left @ block @ right for each of a stack of blocks."""
    half = left.dot(blocks.reshape(len(blocks), -1)).reshape(blocks.shape)
    return np.asarray(half * right[0, 0] if len(right) == 1 else right.T @ half)


class Laplace(Integral):
    """Any groupings, of which the first has the most effects."""

    def __init__(
        self, rows: Rows, likelihood: Likelihood, groupings: Sequence[GroupingFactor]
    ) -> None:
        super().__init__(rows, likelihood, groupings)
        self._pattern = Pattern(groupings, likelihood.outputs)
        self._z = _design(groupings, self._pattern, likelihood.outputs)
        self._z_transposed = self._z.T
        self._modes = np.zeros(self._pattern.ends[-1])

    def _scaled(self, vectors: Floats, transposed: bool = False) -> Floats:
        parts = zip(self.parameters.roots, self._pattern.views(vectors), strict=True)
        return joined([(root.T if transposed else root) @ part for root, part in parts])

    def _predictor(self, u: Floats) -> Floats:
        """The linear predictor, (..., outputs, rows), that standardised effects make."""
        return np.asarray((self._z @ self._scaled(u).T).T.reshape(*u.shape[:-1], self.shape[0], -1))

    def _gradient_in_b(self, residuals: Floats) -> Floats:
        """Gradients in eta as gradients in b."""
        return np.asarray((self._z_transposed @ joined([residuals]).T).T)

    def gradient_in_u(self, residuals: Floats) -> Floats:
        return self._scaled(self._gradient_in_b(residuals), transposed=True)

    def solve(self, gradients: Floats) -> Floats:
        return self._factors.solve(gradients)

    def _entries(self, pair: Pair) -> Iterator[tuple[Pair, Pair, Floats | None]]:
        """Each pair of effects, their outputs, and the product of their columns."""
        left, right = (self.groupings[side].columns for side in pair)
        for e in range(self.shape[0] * len(left)):
            for f in range(e if pair[0] == pair[1] else 0, self.shape[0] * len(right)):
                (k, i), (m, j) = divmod(e, len(left)), divmod(f, len(right))
                column = left[i]
                yield (e, f), (k, m), right[j] if column is None else weighted(column, right[j])

    def _cross_tabulate(self) -> Blocks:
        """Z'WZ."""
        sums = {}
        for (a, b), cells in self._pattern.cells.items():
            shape = self._pattern.shapes[a][0], self._pattern.shapes[b][0], len(cells.left)
            sums[a, b] = block = np.empty(shape)
            for (e, f), outputs, columns in self._entries((a, b)):
                weights = weighted(self.terms.hessians[outputs], columns)
                block[e, f] = np.bincount(cells.of_row, weights, shape[2])
                if a == b:
                    block[f, e] = block[e, f]
        return sums

    def _covariances(self, inverse: Blocks) -> Blocks:
        roots = self.parameters.roots
        return {
            (a, b): _transformed(roots[a], part, roots[b].T) for (a, b), part in inverse.items()
        }

    def _variances(self, inverse: Blocks) -> Floats:
        """(outputs, outputs, rows): the posterior variance of each row's eta."""
        half = np.zeros_like(self.terms.hessians)
        for (a, b), block in self._covariances(inverse).items():
            for (e, f), outputs, columns in self._entries((a, b)):
                entries = block[e, f] / 2 if (a, e) == (b, f) else block[e, f]
                half[outputs] += weighted(entries.take(self._pattern.cells[a, b].of_row), columns)
        return np.asarray(half + half.swapaxes(0, 1))

    def _move(self, eta: Floats, u: Floats) -> float:
        self.eta, self._modes, self.terms = eta, u, self.model.at(eta, self.parameters.cuts)
        return float(self.terms.losses.sum() + 0.5 * u.dot(u))

    def find_modes(self, parameters: Parameters) -> float:
        """Newton's method with step halving. It gives f at its minimum."""
        self.parameters, roots = parameters, parameters.roots
        fixed = self.rows.predictor(parameters.coef)
        value = self._move(fixed + self._predictor(self._modes), self._modes)
        for count in range(MOST_MODE_STEPS):
            if not np.isfinite(value):
                break
            self._sums = self._cross_tabulate()
            scaled = {
                (a, b): _transformed(roots[a].T, part, roots[b])
                for (a, b), part in self._sums.items()
            }
            try:
                self._factors = Elimination(self._pattern, scaled)
            except NoMode:
                break
            self._slopes = self._gradient_in_b(self.terms.residual)
            self._mode_gradient = self._modes + self._scaled(self._slopes, transposed=True)
            step = self.solve(self._mode_gradient)
            change, eta, u = self._predictor(step), self.eta, self._modes
            size = max(abs(change).max(), abs(step).max())
            if size < (MODE_TOLERANCE if count else 1e-14):
                return value
            length, last = 1.0, value
            while not (value := self._move(eta - length * change, u - length * step)) < last:
                if not length * size > 0.1:  # so short a step cannot overshoot, rounding aside
                    break
                length /= 2
        self._modes = np.zeros_like(self._modes)
        raise NoMode

    @property
    def half_log_determinant(self) -> float:
        """Of the Hessian in u."""
        return self._factors.half_log_determinant

    def evaluate(self, parameters: Parameters) -> tuple[float, Floats]:
        value = self.find_modes(parameters) + self.half_log_determinant
        gradient, adjoint = self._gradient(self.terms.scores, 0.0, 0.0)
        return value - float(adjoint.dot(self._mode_gradient)), gradient

    def _outer(self, in_b: Floats, u: Floats) -> Floats:
        """The gradient in the roots' entries of in_b @ root @ u, summed over any batch."""
        parts = zip(*map(self._pattern.views, (np.atleast_2d(in_b), np.atleast_2d(u))), strict=True)
        return np.concatenate(
            [np.einsum("bec,bfc->ef", left, right).ravel() for left, right in parts]
        )

    def _gradient(
        self, scores: Floats, variances: Floats | float, in_roots: Floats | float
    ) -> tuple[Floats, Floats]:
        """Of f + log det H / 2, and the adjoint. Other rows' variances may add to the second."""
        inverse, roots = self._factors.selected_inverse(), self.parameters.roots
        scores = scores + self.terms.curvature_slope(self._variances(inverse) + variances)
        in_b = self._gradient_in_b(self.model.in_eta(scores))
        adjoint = self.solve(self._modes + self._scaled(in_b, transposed=True))
        scores -= self.terms.residual_slope(self._predictor(adjoint))
        in_roots = in_roots + self._outer(
            self._gradient_in_b(self.model.in_eta(scores)), self._modes
        )
        direct = [np.zeros_like(root) for root in roots]
        for (a, b), block in self._sums.items():
            moments = np.tensordot(block, inverse[a, b], (2, 2))
            direct[a] += np.einsum("efgh,fh->eg", moments, roots[b])
            if a != b:
                direct[b] += np.einsum("efgh,eg->fh", moments, roots[a])
        in_roots += np.concatenate([part.ravel() for part in direct])
        in_roots -= self._outer(self._slopes, adjoint)
        return np.concatenate([self.fixed_gradient(scores), in_roots]), adjoint

    def joint_gradient(self) -> Floats:
        """Of f at its mode, in the coefficients and the cuts."""
        remainder = self.terms.residual_slope(self._predictor(self.solve(self._mode_gradient)))
        return self.fixed_gradient(self.terms.scores - remainder)

    def restricted_gradient(self, directions: Floats) -> Floats:
        """That of `evaluate`, plus that of trace(V @ profiled_hessian) / 2.

        V is the coefficients' covariance, directions' @ directions. This makes it the gradient of
        Laplace's approximation over the coefficients too.
        """
        variances: Floats | float = 0.0
        in_roots: Floats | float = 0.0
        for _, eta in self.predictors(directions):
            follow = self.solve(self.gradient_in_u(self.times_curvature(eta)))
            eta -= self._predictor(follow)
            variances = variances + np.einsum("bki,bli->kli", eta, eta)
            in_roots = in_roots - self._outer(
                self._gradient_in_b(self.times_curvature(eta)), follow
            )
        return self._gradient(self.terms.scores, variances, in_roots)[0]

    def root_slopes(self, direction: Floats) -> Floats:
        """How f's gradient in the roots' entries changes along coefficients and cuts."""
        n_coef, border = self.shape[0] * self.shape[1], self.row_curvature().border
        change = self.times_curvature(self.rows.matrix.dot(direction[:n_coef].reshape(self.shape)))
        if border is not None:
            change += direction[n_coef:] @ border
        follow = self.solve(self.gradient_in_u(change))
        change -= self.times_curvature(self._predictor(follow))
        return self._outer(self._gradient_in_b(change), self._modes) - self._outer(
            self._slopes, follow
        )

    def posteriors(self, slopes: Floats) -> list[Posterior]:
        covariances = self._covariances(self._factors.selected_inverse())
        modes = self._pattern.views(self._scaled(self._modes))
        changes = self._pattern.views(self._scaled(slopes))
        return [Posterior(modes[a], covariances[a, a], changes[a]) for a in range(len(modes))]
