"""Sums of the rows' scores and of their products, of which a sandwich is made.

Results are whitened: in their coordinates the model's own covariance is the identity. Dense rows
are whitened one by one, which loses no digits. Sparse rows would fill up, so they are summed first.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.dataset import Dataset
from logitkit.inference.residuals import Residuals, over_residuals
from logitkit.inference.response import Response

T = TypeVar("T")

Vectors = Any
"""(values, anything), not yet whitened: a NumPy array, or a sparse array of SciPy's."""

_FEWEST_SPARSE_VALUES = 150
_MOST_FILLED = 0.1  # of the columns, in a row that counts as sparse
_MOST_ROUNDING = 1e-6


class Scores:
    """The arithmetic on dense rows. `response` carries the model's own covariance."""

    rounding = 0.0
    """How far a whitened product may be off, beyond the precision of its own entries."""

    def __init__(self, response: Response) -> None:
        self.response = response

    def over(
        self,
        part: Dataset,
        task: Callable[[Residuals], T],
        combine: Callable[[T, T], T],
        order: Integers | None = None,
    ) -> T:
        """Run a task that needs no leverages on every block of the rows."""
        return over_residuals(self.response, part, task, combine, order)

    def by_row(self, block: Residuals, in_eta: Floats) -> Vectors:
        """Each row's gradient in the values, from that in eta."""
        return block.whitened(in_eta)

    def sums(self, vectors: Vectors, groups: Integers, count: int) -> Vectors:
        """One for each group, where groups are numbered from 0."""
        if len(groups) < count or (steps := np.diff(groups, prepend=-1)).min() < 0:
            return np.array([np.bincount(groups, each, count) for each in vectors])
        sums, starts = np.zeros((len(vectors), count)), np.flatnonzero(steps)
        sums[:, groups[starts]] = np.add.reduceat(vectors, starts, axis=1)
        return sums

    def joined(self, parts: Sequence[Vectors]) -> Vectors:
        """Side by side."""
        return np.hstack(parts)

    def dense(self, vectors: Vectors) -> Floats:
        """As a NumPy array."""
        return vectors if isinstance(vectors, np.ndarray) else np.asarray(vectors.toarray())

    def whitened(self, vectors: Vectors) -> Floats:
        """In the coordinates of the results."""
        return np.asarray(vectors)

    def whitened_products(self, products: Vectors) -> Floats:
        """For a sum of outer products."""
        return self.whitened(self.whitened(products).T)

    def forms(self, directions: Floats) -> Floats:
        """The transpose of `whitened`."""
        return directions


class SparseScores(Scores):
    """The same on sparse rows, whose full columns are centred so that sums keep their digits."""

    def __init__(self, response: Response, dataset: Dataset) -> None:
        from scipy import sparse

        super().__init__(response)
        centre = dataset.population().source.robust_basis(dataset.rows.intercept).centre
        columns = np.arange(1 + len(centre))
        shifts = -np.append(0.0, centre), (0 * columns, columns)
        self._centring = sparse.csr_array(shifts, (len(columns),) * 2) + sparse.eye(len(columns))
        self._centring.eliminate_zeros()
        self._to_values = response.sparse_maps()
        self._root = response.root_about(centre)
        self.rounding = 1e-15 * self._inflation(dataset)

    def over(
        self,
        part: Dataset,
        task: Callable[[Residuals], T],
        combine: Callable[[T, T], T],
        order: Integers | None = None,
    ) -> T:
        return over_residuals(self.response, part, task, combine, order, part.rows.source.entries)

    def by_row(self, block: Residuals, in_eta: Floats) -> Vectors:
        columns = block.matrix.by_column() @ self._centring
        first, *others = (
            (columns @ to_values).T * slopes
            for to_values, slopes in zip(self._to_values, in_eta, strict=True)
        )
        return sum(others, first).tocsc()

    def sums(self, vectors: Vectors, groups: Integers, count: int) -> Vectors:
        from scipy.sparse import csr_array

        members = np.ones(len(groups)), (np.arange(len(groups)), groups)
        return (vectors @ csr_array(members, (len(groups), count))).tocsc()

    def joined(self, parts: Sequence[Vectors]) -> Vectors:
        from scipy.sparse import csc_array, hstack

        return csc_array(hstack(parts, "csc"))

    def whitened(self, vectors: Vectors) -> Floats:
        if not isinstance(vectors, np.ndarray) and vectors.nnz > 0.02 * np.prod(vectors.shape):
            vectors = vectors.toarray()  # BLAS is then quicker
        return np.asarray(self._root @ vectors)

    def forms(self, directions: Floats) -> Floats:
        return np.asarray(self._root.T @ directions)

    def _inflation(self, dataset: Dataset) -> float:
        """Roughly, the sum of the values' variance inflation factors."""
        rows, totals = dataset.population(), dataset.problem.totals()
        means, deviations = rows.source.moments(rows.weights)
        squares = np.square(np.append(1.0, means) @ self._centring) + np.append(0, deviations**2)
        information = sum(squares @ abs(each) for each in self._to_values)
        information *= totals.sum() - totals @ totals / totals.sum()
        return float(np.square(self._root).sum(0) @ information)


def scores_of(response: Response, dataset: Dataset) -> Scores:
    """The arithmetic that suits these rows."""
    if response.size < _FEWEST_SPARSE_VALUES:
        return Scores(response)
    source = dataset.population().source
    if source.entries > _MOST_FILLED * source.n_columns:
        return Scores(response)
    sparse = SparseScores(response, dataset)
    return sparse if sparse.rounding < _MOST_ROUNDING else Scores(response)
