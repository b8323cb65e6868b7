"""The Hessian of the random effects, factorised by eliminating the largest grouping first.

That grouping's part is block-diagonal, with a small block for each level. Eliminating it leaves a
dense matrix for the effects of all the others, as in MixedModels.jl. Small matrices come in stacks
of shape (rows, columns, count), so that each step is one operation on long vectors.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from logitkit.arrays import Floats, Integers
from logitkit.kernels import compiled
from logitkit.matrices.cholesky import Cholesky
from logitkit.optimize.marginal.grouping import GroupingFactor
from logitkit.optimize.marginal.integral import NoMode

Pair = tuple[int, int]
Blocks = Mapping[Pair, Floats]
"""For each pair of groupings in rising order, a stack with a matrix for each of their cells."""

_DENSE_SHARE = 0.2  # of cells that have rows, past which BLAS beats skipping the others


class Cells(NamedTuple):
    """The combinations of two groupings' levels that have rows."""

    of_row: Integers
    left: Integers
    right: Integers


class Pattern:
    """Where the Hessian is not zero. Effects are ordered by grouping, then effect, then level."""

    def __init__(self, groupings: Sequence[GroupingFactor], outputs: int) -> None:
        self.shapes = [(len(g.columns) * outputs, g.n_levels) for g in groupings]
        self.ends = np.cumsum([0, *(width * count for width, count in self.shapes)])
        self.n_rest = int(self.ends[-1] - self.ends[1])
        self.cells = {
            (a, b): _cells(groupings[a], groupings[b], a == b)
            for a, b in combinations_with_replacement(range(len(groupings)), 2)
        }
        self.border = [pair for pair in self.cells if pair[0] == 0 < pair[1]]
        self.rest = {
            (a, b): (self._places(a, cells.left)[:, None], self._places(b, cells.right))
            for (a, b), cells in self.cells.items()
            if a > 0
        }
        if self.border:
            self._lay_out_border()

    def _places(self, grouping: int, levels: Integers) -> Integers:
        """(effects, levels): places in the dense matrix."""
        width, count = self.shapes[grouping]
        return np.asarray(
            self.ends[grouping] - self.ends[1] + np.arange(width)[:, None] * count + levels
        )

    def _lay_out_border(self) -> None:
        """The compressed rows that join the first grouping's effects to the others."""
        width, count = self.shapes[0]
        pairs = [(b, self.cells[a, b]) for a, b in self.border]
        columns = np.concatenate([self._places(b, cells.right).ravel() for b, cells in pairs])
        rows = np.concatenate([np.tile(cells.left, self.shapes[b][0]) for b, cells in pairs])
        self.order = np.lexsort((columns, rows))
        self.owners = rows[self.order]
        self.columns = np.tile(columns[self.order], width).astype(np.int64)
        self.starts = np.cumsum([0, *np.tile(np.bincount(rows), width)], dtype=np.int64)
        self.dense = len(rows) > _DENSE_SHARE * count * self.n_rest

    def views(self, vectors: Floats) -> list[Floats]:
        """Each grouping's part of the last axis, as (..., effects, levels)."""
        return [
            vectors[..., start:stop].reshape(*vectors.shape[:-1], *shape)
            for start, stop, shape in zip(self.ends, self.ends[1:], self.shapes, strict=False)
        ]


def _cells(left: GroupingFactor, right: GroupingFactor, same: bool) -> Cells:
    if same:
        return Cells(left.codes, np.arange(left.n_levels), np.arange(left.n_levels))
    keys, of_row = np.unique(left.codes * right.n_levels + right.codes, return_inverse=True)
    return Cells(of_row, *np.divmod(keys, right.n_levels))


def joined(parts: Sequence[Floats]) -> Floats:
    """The inverse of `Pattern.views`."""
    flat = [part.reshape(*part.shape[:-2], part.shape[-2] * part.shape[-1]) for part in parts]
    return flat[0] if len(flat) == 1 else np.concatenate(flat, axis=-1)


def _inverse_roots(blocks: Floats) -> Floats:
    """The inverse of the lower Cholesky factor of I + block, for a stack of blocks."""
    lower, inverse = np.zeros_like(blocks), np.zeros_like(blocks)
    for j in range(len(blocks)):
        column = blocks[j:, j] - (lower[j:, :j] * lower[j, :j]).sum(1)
        pivot = np.sqrt(1 + column[0])
        lower[j:, j] = column / pivot
        inverse[j, :j] = -(lower[j, :j, None] * inverse[:j, :j]).sum(0) / pivot
        inverse[j, j] = 1 / pivot
    return inverse


def _product(left: Floats, right: Floats) -> Floats:
    return np.asarray(np.einsum("ijc,jkc->ikc", left, right))


class Elimination:
    """A factorisation of I + blocks."""

    def __init__(self, pattern: Pattern, blocks: Blocks) -> None:
        self._pattern, self._roots = pattern, _inverse_roots(blocks[0, 0])
        self.half_log_determinant = -float(np.log(np.einsum("iic->ic", self._roots)).sum())
        if not np.isfinite(self.half_log_determinant):
            raise NoMode
        if not pattern.border:
            return
        width, count = pattern.shapes[0]
        whitened = [
            _product(self._roots.take(pattern.cells[pair].left, axis=2), blocks[pair])
            for pair in pattern.border
        ]
        self._entries = joined(whitened).take(pattern.order, axis=1)
        layout = self._entries.ravel(), pattern.columns, pattern.starts
        self._border: Any = csr_array(layout, (width * count, pattern.n_rest))
        rest = np.zeros((pattern.n_rest, pattern.n_rest))
        for pair, (rows, columns) in pattern.rest.items():
            rest[rows, columns] = rest[columns, rows] = blocks[pair]
        np.einsum("ii->i", rest)[...] += 1.0
        if pattern.dense:
            self._border = self._border.toarray()
            rest -= self._border.T.dot(self._border)
        else:
            compiled.subtract_gram(*layout, rest)
        self._rest = Cholesky(rest)
        if not self._rest.ok:
            raise NoMode
        self.half_log_determinant += self._rest.log_determinant() / 2

    def solve(self, vectors: Floats) -> Floats:
        """Divide by the matrix, along the last axis."""
        pattern = self._pattern
        first = np.einsum("ijc,...jc->...ic", self._roots, pattern.views(vectors)[0])
        rest = vectors[..., pattern.ends[1] :]
        if pattern.border and vectors.size:
            rest = self._rest.solve(rest.T - self._border.T @ joined([first]).T).T
            first -= (self._border @ rest.T).T.reshape(first.shape)
        first = joined([np.einsum("jic,...jc->...ic", self._roots, first)])
        return np.concatenate([first, rest], axis=-1)

    def selected_inverse(self) -> dict[Pair, Floats]:
        """The inverse, only where the matrix itself is not zero (Takahashi's equations)."""
        pattern, transposed = self._pattern, self._roots.swapaxes(0, 1)
        if not pattern.border:
            return {(0, 0): _product(transposed, self._roots)}
        inverse, (width, count) = self._rest.inverse(), pattern.shapes[0]
        if pattern.dense:
            whole = self._border.dot(inverse).reshape(width, count, -1)
            products = whole[:, pattern.owners, pattern.columns[: len(pattern.owners)]]
        else:
            products = np.empty_like(self._entries)
            layout = self._entries.ravel(), pattern.columns, pattern.starts
            compiled.product_on_pattern(*layout, inverse, products.ravel())
        inner = np.add.reduceat(products[:, None] * self._entries, pattern.starts[:count], axis=2)
        inner += np.eye(width)[:, :, None]
        found = {pair: inverse[places] for pair, places in pattern.rest.items()}
        found[0, 0] = _product(transposed, _product(inner, self._roots))
        unsorted, start = np.empty_like(products), 0
        unsorted[:, pattern.order] = products
        for pair in pattern.border:
            levels = pattern.cells[pair].left
            stop = start + pattern.shapes[pair[1]][0] * len(levels)
            part = unsorted[:, start:stop].reshape(width, -1, len(levels))
            found[pair], start = -_product(transposed.take(levels, axis=2), part), stop
        return found
