"""An estimator's X and y as Dask collections, which stay in their partitions."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from logitkit.arrays import Floats, Integers
from logitkit.data.observations import has_fractions, rows_with_weight
from logitkit.data.outcome import add_by_class
from logitkit.dataset import Dataset, PartitionedDataset
from logitkit.errors import DataError, LogitkitError, OptionError
from logitkit.estimators.targets import (
    Labels,
    read_labels,
    read_weights,
    require_given,
    require_length,
)
from logitkit.families import Likelihood
from logitkit.families.base import weighted
from logitkit.matrices import Dense
from logitkit.optimize import Problem
from logitkit.partitions import Local, Partitions, Traffic
from logitkit.partitions.cluster import Cluster, current_client, is_dask, lazy_rows
from logitkit.partitions.sampling import sample_by_class, sample_rate


class _Block(NamedTuple):
    """One partition's rows, read."""

    X: Floats
    labels: Labels
    weights: Floats | None


class _Count(NamedTuple):
    """The classes' totals over some partitions, with a sample of their rows."""

    classes: dict[Any, Floats]
    """Each class's rows and weight."""
    sample: list[tuple[Floats, NDArray[Any], Floats, Floats]]
    fractional: bool


def _as_rows(X: Any) -> Any:
    """A Dask array whose blocks are whole rows."""
    if hasattr(X, "columns"):
        if words := [name for name, kind in X.dtypes.items() if kind.kind not in "fiub"]:
            raise DataError(
                f"Column {words[0]!r} is not numeric. Use lk.fit for such a Dask frame."
            )
        X = X.astype(np.float64).to_dask_array()
    if X.ndim != 2 or X.dtype.kind not in "fiub" or not isinstance(X._meta, np.ndarray):
        raise DataError(f"X must be a dense, real 2D array, not {X!r}.")
    return X if len(X.chunks[1]) == 1 else X.rechunk({1: -1})


def _beside(X: Any, values: Any, name: str) -> list[Any]:
    """A vector's blocks, cut as those of X are."""
    import dask.array as da

    values = values.to_dask_array() if hasattr(values, "to_dask_array") else values
    values = values if is_dask(values) else da.from_array(np.asarray(values))
    values = values[:, 0] if values.ndim == 2 and values.shape[1] == 1 else values
    if values.ndim != 1:
        raise DataError(f"{name} must be 1D, not of shape {values.shape}.")
    if np.isnan(X.shape[0] + values.shape[0]):
        if values.numblocks[0] != X.numblocks[0]:
            raise DataError(f"X and {name} have different partitions. Call compute_chunk_sizes().")
    else:
        require_length(values, X.shape[0], name)
        values = values.rechunk((X.chunks[0],))
    return list(values.to_delayed())


def _vectors_beside(X: Any, y: Any, sample_weight: Any) -> list[list[Any]]:
    """The blocks of y, and those of any weights."""
    given = {"y": y} if sample_weight is None else {"y": y, "sample_weight": sample_weight}
    return [_beside(X, values, name) for name, values in given.items()]


def _block(number: int, X: Floats, y: Any, weights: Any = None) -> list[_Block]:
    try:
        if len(X) != len(y):
            raise DataError(f"X has {len(X):,} rows but y has {len(y):,}.")
        weights = None if weights is None else read_weights(weights, len(X))
        if weights is not None and len(X) and not (weights > 0).all():
            present = (
                weights != 0 if not weights.any() else rows_with_weight(weights, "sample_weight")
            )
            X, y, weights = X[present], y[present], weights[present]
        return [_Block(X, read_labels(np.asarray(y)), weights)] if len(X) else []
    except LogitkitError as error:
        raise DataError(f"In partition {number}: {error}") from None


def _count(block: _Block, rate: float | None) -> _Count:
    codes, classes, counts = block.labels
    weights = np.ones(len(codes)) if block.weights is None else block.weights
    rows, shares = sample_by_class(codes, rate or min(2000 / len(codes), 1.0))
    sums = np.transpose([counts, np.bincount(codes, weights)])
    sample = block.X[rows], classes[codes[rows]], weights[rows], shares
    return _Count(dict(zip(classes.tolist(), sums, strict=True)), [sample], has_fractions(weights))


def _joined(left: _Count, right: _Count) -> _Count:
    classes = add_by_class(left.classes, right.classes, "y")
    return _Count(classes, left.sample + right.sample, left.fractional or right.fractional)


class Distributed:
    """An estimator's X and y on Dask.

    Making it takes one pass, which counts the classes and draws a sample.
    """

    def __init__(self, X: Any, y: Any, sample_weight: Any) -> None:
        from dask.delayed import delayed

        require_given(y)
        self.names = [str(name) for name in X.columns] if hasattr(X, "columns") else None
        X = _as_rows(X)
        vectors = _vectors_beside(X, y, sample_weight)
        read = delayed(_block, pure=False)
        blocks = [
            read(i, *parts)
            for i, parts in enumerate(zip(X.to_delayed().ravel(), *vectors, strict=True))
        ]
        self._parts: Partitions
        if (client := current_client()) is None:
            self._parts = Local(
                [partial(block.compute, scheduler="sync") for block in blocks], Traffic()
            )
        else:
            names = [f"partition {number}" for number in range(len(blocks))]
            self._parts = Cluster(client, client.compute(blocks), names, Traffic())
        self.width, known = X.shape[1], not np.isnan(X.shape[0])
        rate = sample_rate(max(X.shape[0], 1), self.width) if known else None
        if (count := self._parts.map_reduce(partial(_count, rate=rate), _joined)) is None:
            raise DataError("X has no rows.")
        self._X, self._y, self._weights, self._shares = (
            np.concatenate(parts) for parts in zip(*count.sample, strict=True)
        )
        # Blocks on a cluster are in memory. Others may have to be computed for every pass.
        self._on_cluster = client is not None
        self._sums, self.labels = count.classes, read_labels(self._y)
        self.fractional = count.fractional

    def class_sums(self, labels: Labels) -> Floats:
        """Each class's rows and weight."""
        return np.array([self._sums[label] for label in labels.classes.tolist()])

    def dataset(
        self, labels: Labels, factors: Floats | None, likelihood: Likelihood, intercept: bool
    ) -> PartitionedDataset:
        """The encoded parts. `labels` are the sample's, and `factors` reweight the classes."""
        places, names = {label: i for i, label in enumerate(labels.classes.tolist())}, self.names
        if factors is not None and not factors.all():
            raise OptionError("On Dask data, class_weight cannot be 0. Drop that class's rows.")

        if not np.isfinite(self._X).all():
            raise DataError("X contains NaN or infinity. Drop or impute such values first.")

        def part(X: Floats, codes: Integers, weights: Floats | None) -> Dataset:
            if factors is not None:
                weights = weighted(factors[codes], weights)
            counts = np.bincount(codes, minlength=len(places))
            problem = Problem(Dense(X, names), codes, counts, likelihood, weights, None, intercept)
            return Dataset(problem, {}, None)

        def encode(block: _Block) -> Dataset:
            numbers = np.array([places[label] for label in block.labels.classes.tolist()], np.int16)
            return part(block.X, numbers[block.labels.codes], block.weights)

        sample, sums = part(self._X, labels.codes, self._weights), self.class_sums(labels)
        sums[:, 1] = weighted(sums[:, 1], factors)
        return PartitionedDataset.of(
            self._parts.map(encode), sample, self._shares, sums, cheap_passes=self._on_cluster
        )


def accuracy_on_dask(predicted: Any, y: Any, sample_weight: Any) -> float:
    """The weighted share of right predictions, summed partition by partition."""
    from dask.base import compute
    from dask.delayed import delayed

    def sums(found: NDArray[Any], truth: NDArray[Any], weights: Floats | None = None) -> Floats:
        require_length(truth, len(found), "y")
        weights = np.ones(len(found)) if weights is None else np.asarray(weights, np.float64)
        return np.array([weights[found == np.asarray(truth)].sum(), weights.sum()])

    blocks = zip(predicted.to_delayed(), *_vectors_beside(predicted, y, sample_weight), strict=True)
    right, total = np.sum(compute(*(delayed(sums)(*block) for block in blocks)), axis=0)
    return float(right / total)


def lazily(score: Callable[[Any], NDArray[Any]], X: Any, like: NDArray[Any]) -> Any:
    """A Dask array of the scores, in the partitions of X."""
    return lazy_rows(score, X if hasattr(X, "columns") else _as_rows(X), like)
