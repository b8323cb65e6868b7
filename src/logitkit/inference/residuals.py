"""Each row's residuals, leverage and influence on the estimates, for every family alike.

A row's Pearson residuals e have one entry per class. With B the Jacobian of its probabilities
over their square roots, its score is B'e and its block of the hat matrix is B var(eta) B'.
"""

from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.dataset import Dataset
from logitkit.inference.response import Response, as_given
from logitkit.matrices import Matrix, over_blocks
from logitkit.runtime.threads import numerics

T = TypeVar("T")

_WHOLE = 1 - 1e-9  # a leverage above this is 1


class Residuals:
    """The residuals, leverages and scores of one block of a fit's rows.

    `response` carries the model's own covariance.
    """

    def __init__(self, response: Response, dataset: Dataset, block: Matrix, rows: slice | Integers):
        self._response, self.matrix, self.rows = response, block, rows
        offset, repeats = dataset.rows.offset, dataset.repeats
        self._at = response.at(response.eta(block, None if offset is None else offset[rows]))
        self.probabilities, self.counts = self._at.probabilities, dataset.counts(rows)
        self.repeats = np.ones(block.n_rows) if repeats is None else repeats[rows]
        self.total = self.counts.sum(0)
        self._expected = np.maximum(self.total * self.probabilities, 1e-300)
        self.pearson = (self.counts - self._expected) / np.sqrt(self._expected)

    def deviance(self) -> Floats:
        """Each row's share of it."""
        logs = np.log(np.where(self.counts > 0, self.counts / self._expected, 1.0))
        return np.asarray(np.maximum(2 * (self.counts * logs).sum(0), 0.0))

    @cached_property
    def slopes(self) -> Floats:
        """B, as (classes, outputs, rows)."""
        return np.asarray(self._at.jacobian * (self.total / np.sqrt(self._expected))[:, None])

    @cached_property
    def _whitened(self) -> Floats:
        return self._response.whitened(self.matrix)

    @cached_property
    def _hat(self) -> Floats:
        """(rows, classes, classes)."""
        whitened, slopes = (
            np.ascontiguousarray(np.moveaxis(each, 2, 0)) for each in (self._whitened, self.slopes)
        )
        return np.asarray(slopes @ (whitened.swapaxes(1, 2) @ whitened) @ slopes.swapaxes(1, 2))

    def information_roots(self) -> Floats:
        """(roots, outputs, rows): their outer products add up to each row's information in eta."""
        slopes = self.slopes * np.sqrt(self.repeats)
        return np.linalg.norm(slopes, axis=0)[None] if self._response.outputs == 1 else slopes

    def whitened(self, in_eta: Floats) -> Floats:
        """Gradients in eta, (outputs, rows), as whitened ones in the values, (values, rows)."""
        return np.asarray(np.einsum("vki,ki->vi", self._whitened, in_eta))

    def leverage(self) -> Floats:
        """The trace of each row's block of the hat matrix."""
        if self._response.outputs > 1:
            return np.asarray(np.einsum("icc->i", self._hat))
        variances = np.einsum("vki,vki->i", self._whitened, self._whitened)
        return np.asarray(np.einsum("cki,cki->i", self.slopes, self.slopes) * variances)

    def scores(self, power: float = 0.0) -> Floats:
        """(outputs, rows): in eta, with residuals over (1 - leverage) ** power; NaN if that is 0.

        With a power of 1 they give the one-step change of the fit on leaving out each row.
        """
        pearson = self.pearson
        if power and self._response.outputs == 1:
            pearson = pearson * _inflation(self.leverage(), power)
        elif power:
            pearson = _inflated(self._hat, pearson.T, power).T
        return np.asarray(np.einsum("cki,ci->ki", self.slopes, pearson))


def _inflation(leverage: Floats, power: float) -> Floats:
    return np.asarray(np.where(leverage < _WHOLE, 1 - leverage, np.nan) ** -power)


def _inflated(hats: Floats, residuals: Floats, power: float) -> Floats:
    """Each row's residuals over (1 - its block of the hat matrix) ** power."""
    columns = residuals[:, :, None]
    if power == 1 and np.einsum("icc->i", hats).max() < _WHOLE:  # then so is every eigenvalue
        return np.asarray(np.linalg.solve(np.eye(hats.shape[1]) - hats, columns)[:, :, 0])
    leverages, axes = np.linalg.eigh(hats)
    along = axes.swapaxes(1, 2) @ columns * _inflation(leverages, power)[:, :, None]
    return np.asarray((axes @ along)[:, :, 0])


def over_residuals(
    response: Response,
    dataset: Dataset,
    task: Callable[[Residuals], T],
    combine: Callable[[T, T], T],
    order: Integers | None = None,
    width: float | None = None,
) -> T:
    """Run a task on every block of the rows, taken in this order.

    `width` is how many values it holds for a row and an output, if it whitens no row.
    """
    matrix = as_given(dataset.rows.source)

    def run(span: slice) -> T:
        if order is None:
            return task(Residuals(response, dataset, matrix.block(span), span))
        block = matrix.take(order[span]).block(slice(None))
        return task(Residuals(response, dataset, block, order[span]))

    size = response.block_rows(2 * response.size if width is None else width)
    with numerics():
        return over_blocks(run, matrix.n_rows, size, combine)
