"""The small-sample corrections of clusters' scores: each is over (1 - its leverage) ** power.

A power of 1 is the one-step cluster jackknife (Mancl and DeRouen 2001), and 1/2 is Kauermann and
Carroll's correction (2001). A cluster's leverage is a matrix: its share of the information.
"""

from collections.abc import Callable, Sequence

import numpy as np

from logitkit.arrays import Floats
from logitkit.inference.scores import Scores, Vectors
from logitkit.matrices.cholesky import Cholesky

_WHOLE = 1 - 1e-7  # a leverage above this is 1
_MOST_DECOMPOSED = 150  # values, past which Lanczos's method is quicker than an eigendecomposition
_AT_ONCE = 32  # clusters
_SETTLED = 1e-9


def corrected_meat(
    scores: Scores, informations: Sequence[Vectors], sums: Floats, power: float
) -> Floats:
    """From each cluster's information, and its whitened score in `sums`: (values, clusters)."""
    # An ordinal model's bread is the observed information, so the total is not quite the identity.
    factor = Cholesky(scores.whitened_products(sum(informations[1:], informations[0]))).usable()
    inverse = factor.inverse_root()

    def corrected(chosen: Sequence[Vectors], starts: Floats) -> Floats:
        if len(sums) <= _MOST_DECOMPOSED:
            whole = np.array([scores.whitened_products(each) for each in chosen])
            return _inflated(inverse @ whole @ inverse.T, starts, power)

        def times_leverages(vectors: Floats) -> Floats:
            forms = scores.forms(inverse.T @ vectors.T).T
            products = np.array([each @ form for each, form in zip(chosen, forms, strict=True)])
            return np.asarray((inverse @ scores.whitened(products.T)).T)

        return _by_lanczos(times_leverages, starts, power)

    starts = (inverse @ sums).T
    batches = (slice(first, first + _AT_ONCE) for first in range(0, len(starts), _AT_ONCE))
    parts = [corrected(informations[batch], starts[batch]) for batch in batches]
    inflated = np.tril(factor.lower) @ np.vstack(parts).T
    return np.asarray(inflated @ inflated.T)


def _inflated(leverages: Floats, vectors: Floats, power: float) -> Floats:
    """Each vector over (1 - its matrix) ** power. It has no part where the leverage is 1."""
    shares, axes = np.linalg.eigh(leverages)
    factors = np.where(shares < _WHOLE, 1 - shares, np.inf) ** -power
    along = factors * np.einsum("gij,gi->gj", axes, vectors)
    return np.asarray(np.einsum("gij,gj->gi", axes, along))


def _by_lanczos(
    times_leverages: Callable[[Floats], Floats], starts: Floats, power: float
) -> Floats:
    """`_inflated`, within each vector's Krylov space, which grows until the answer settles."""
    count, size = starts.shape
    lengths = np.linalg.norm(starts, axis=1, keepdims=True)
    basis = (starts / np.maximum(lengths, 1e-300))[:, None]  # (clusters, steps, values)
    projected, answer = np.zeros((count, 0, 0)), np.zeros((count, 0))
    for steps in range(1, size + 1):
        moved = times_leverages(basis[:, -1])[:, :, None]
        projected = np.pad(projected, [(0, 0), (0, 1), (0, 1)])
        projected[:, -1] = (basis @ moved)[:, :, 0]  # eigh reads only the lower triangle
        previous = np.pad(answer, [(0, 0), (0, 1)])
        answer = _inflated(projected, lengths * np.eye(1, steps), power)
        if abs(answer - previous).max() <= _SETTLED * abs(answer).max() or steps == size:
            break
        for _ in range(2):  # the second pass removes the rounding of the first
            moved -= basis.swapaxes(1, 2) @ (basis @ moved)
        left = np.linalg.norm(moved, axis=1, keepdims=True)
        moved /= np.where(left > 1e-12, left, np.inf)
        basis = np.concatenate([basis, moved.swapaxes(1, 2)], axis=1)
    return np.asarray(np.einsum("gs,gsv->gv", answer, basis))
