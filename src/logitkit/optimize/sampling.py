"""Row samples. They speed a fit up and never decide its answer."""

from math import log

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.matrices import Basis, Source, Stored
from logitkit.matrices.cholesky import Cholesky
from logitkit.optimize.objective import Objective

_PROBE_ROWS = 48
_DISTINCT = 0.45


def _one_per_window(count: int, stride: int, generator: np.random.Generator) -> Integers:
    """A random row from each run of `stride`, so that sorted and periodic rows are both covered."""
    starts = np.arange(0, count - stride + 1, stride)
    return starts + generator.integers(stride, size=len(starts))


def sample(objective: Objective, stride: int, counts: Integers | None) -> Objective:
    """About 1 / stride of an objective. No row weighs more than it does in the whole.

    `counts` are the rows per class. Rare classes are drawn more densely, at less weight.
    """
    ridge = None if objective.ridge is None else objective.ridge / stride
    if objective.latency:
        rows = objective.stand_in().rows
        rows = rows._replace(weights=np.asarray(rows.weights) / stride)
        return Objective(rows, objective.likelihood, ridge)
    generator = np.random.default_rng(0)
    labels = objective.rows.labels
    if counts is None:
        counts = np.bincount(labels)
    chosen = _one_per_window(objective.n_rows, stride, generator)
    enough = max(len(chosen) // (8 * len(counts)), 20)
    strides = np.clip(counts // enough, 1, stride)
    if (rare := strides < stride).any():
        parts = [chosen[~rare[labels[chosen]]]]
        for label in np.flatnonzero(rare):
            members = np.flatnonzero(labels == label)
            parts.append(members[_one_per_window(len(members), strides[label], generator)])
        chosen = np.sort(np.concatenate(parts))
    rows = objective.rows.pick(chosen)
    if rare.any():
        shares: Floats = (strides / stride)[rows.labels]
        rows = rows._replace(weights=shares if rows.weights is None else shares * rows.weights)
    return Objective(rows, objective.likelihood, ridge)


def in_single_precision(objective: Objective) -> Objective:
    """The same objective on a float32 copy of its rows."""
    rows = objective.rows._replace(matrix=Stored.copy_of(objective.rows.matrix, np.float32))
    return Objective(rows, objective.likelihood, objective.ridge)


def has_distinct_columns(source: Source) -> bool:
    """Whether many columns look uncorrelated enough for conjugate gradients to be quick.

    A few rows tell it, by the geometric mean of their correlations' eigenvalues over the plain
    mean. That forgives a few strong common factors, as conjugate gradients do.
    """
    n_rows, n_columns = min(source.n_rows, source.n_columns // 2 + 1, _PROBE_ROWS), source.n_columns
    few = source.take(np.arange(n_rows) * source.n_rows // n_rows)
    values = few.in_basis(Basis(np.zeros(n_columns), np.ones(n_columns), False)).dense(np.float64)
    values = values - values.mean(1, keepdims=True)
    values /= np.sqrt(np.einsum("ji,ji->j", values, values))[:, None] + 1e-300
    gram = values.T.dot(values)
    gram *= (n_rows - 1) / gram.trace()
    factor = Cholesky(gram + 1 / n_rows)  # which fills in the direction that centring emptied
    return factor.ok and factor.log_determinant() > n_rows * log(_DISTINCT)
