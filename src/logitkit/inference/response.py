"""A fitted model as a function of its reported values, for predictions and their errors."""

from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from logitkit.arrays import Floats
from logitkit.families import Likelihood
from logitkit.families.sensitivity import Sensitivity, sensitivity
from logitkit.inference.estimates import Estimates
from logitkit.matrices import Basis, Matrix, Source, block_size
from logitkit.optimize import Coefficients, Predictor


def as_given(source: Source, intercept: bool = True) -> Matrix:
    """The columns in the data's own units."""
    count = source.n_columns
    return source.in_basis(Basis(np.zeros(count), np.ones(count), intercept))


class Response:
    """A fitted model as a function of its reported values.

    eta = coef @ (1, x), with an output for each threshold of an ordinal model.
    """

    def __init__(self, likelihood: Likelihood, estimates: Estimates, n_columns: int) -> None:
        self.estimates = estimates
        self.likelihood = likelihood
        self.size, cuts = len(estimates.values), len(estimates.thresholds)
        numbered = estimates.with_values(np.arange(self.size))
        # The place in the values of each coefficient; one past them stands for zero.
        self._places = np.full((cuts or len(estimates.coef), 1 + n_columns), self.size)
        self._places[:, 1 + estimates.columns] = numbered.coef
        self._signs = np.ones(1 + n_columns)
        if cuts:
            self._places[:, 0], self._signs[0] = numbered.thresholds, -1.0
        if estimates.nonparallel.terms:
            self._places[:, 1 + estimates.nonparallel.columns] = numbered.nonparallel.coef.T
        self.coef = self.expand(estimates.values)
        self.outputs = len(self.coef)

    def expand(self, values: Floats) -> Floats:
        """(..., values) to (..., outputs, 1 + columns)."""
        padded = np.concatenate([values, np.zeros((*values.shape[:-1], 1))], axis=-1)
        return np.asarray(padded[..., self._places] * self._signs)

    def pull_back(self, gradients: Floats) -> Floats:
        """Gradients in `coef`, (..., outputs, 1 + columns), as gradients in the values."""
        leading, width = gradients.shape[:-2], self.size + 1
        count = prod(leading)
        places = self._places.ravel() + np.arange(0, count * width, width)[:, None]
        sums = np.bincount(places.ravel(), (gradients * self._signs).ravel(), count * width)
        return sums.reshape(*leading, width)[..., :-1]

    def sparse_maps(self) -> list[Any]:
        """`pull_back` for each output, as a sparse array of (1 + columns, values)."""
        from scipy.sparse import csr_array

        columns = np.arange(len(self._signs))
        shape = len(columns), self.size + 1
        return [csr_array((self._signs, (columns, row)), shape)[:, :-1] for row in self._places]

    def root_about(self, centre: Floats) -> Floats:
        """The covariance's root, had the intercepts been measured at this row and not at zero."""
        root = np.array(self.estimates.root, order="F")
        if centre.any():
            full = np.flatnonzero(centre)
            padded = np.column_stack([root, np.zeros(len(root))])
            shifts = padded[:, self._places[:, 1 + full]] @ centre[full]
            root[:, self._places[:, 0]] += self._signs[0] * shifts
        return root

    def eta(self, block: Matrix, offset: Floats | None, coef: Floats | None = None) -> Floats:
        """The linear predictor on a block of `as_given` rows."""
        eta = block.dot(self.coef if coef is None else coef)
        return eta if offset is None else eta + offset

    def at(self, eta: Floats) -> Sensitivity:
        """The probabilities and their derivatives."""
        return sensitivity(self.likelihood, eta)

    @cached_property
    def _root(self) -> Floats:
        assert self.estimates.root is not None
        return self.expand(self.estimates.root).reshape(-1, self.coef.shape[1])

    def whitened(self, block: Matrix) -> Floats:
        """(values, outputs, rows): a root of the covariance of each row's eta."""
        return block.dot(self._root).reshape(-1, self.outputs, block.n_rows)

    @cached_property
    def _unmeasured(self) -> Floats | None:
        root = self.estimates.covariance.unmeasured
        return None if root is None else self.expand(root).reshape(-1, self.coef.shape[1])

    def unmeasured(self, block: Matrix) -> Floats | None:
        """The same for the variance that the errors cannot see, if there is any."""
        root = self._unmeasured
        return None if root is None else block.dot(root).reshape(-1, self.outputs, block.n_rows)

    def block_rows(self, width: float) -> int:
        """How many rows make a block, if each has `width` values per output."""
        return max(block_size(round(self.outputs * (width + 4 * self.likelihood.n_classes))), 256)

    def predictor(self) -> Predictor:
        """What scores new rows."""
        coef, cuts = self.coef, np.zeros(self.likelihood.n_cuts)
        if len(cuts) and not self.estimates.nonparallel.terms:
            coef, cuts = coef[:1], coef[0, 0] - coef[1:, 0]
        coefficients = Coefficients(coef[:, 0].copy(), coef[:, 1:].copy(), cuts)
        if self.likelihood.family.by_class:
            coefficients = coefficients.against_first_class(self.likelihood)
        return Predictor(self.likelihood, coefficients)
