"""From the arguments of an estimator's `fit` to a problem."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from logitkit.arrays import Mask
from logitkit.data.columns import Column
from logitkit.data.frames import is_frame, is_pandas
from logitkit.data.observations import has_fractions, rows_with_weight
from logitkit.data.outcome import require_classes
from logitkit.errors import (
    DataError,
)
from logitkit.estimators.distributed import Distributed
from logitkit.estimators.features import Features, as_array, learn_features
from logitkit.estimators.targets import (
    Labels,
    as_vector,
    class_weights,
    read_labels,
    read_weights,
    require_aligned,
)
from logitkit.families import Likelihood
from logitkit.formula.settings import read_bounds, read_factors
from logitkit.inference.sample import PartitionedSample
from logitkit.optimize import Problem
from logitkit.partitions.cluster import is_dask
from logitkit.penalties.elastic_net import PenaltyFactors
from logitkit.penalties.penalty import Penalty


class FitArguments(NamedTuple):
    """The arguments of `fit`, read."""

    problem: Problem
    features: Features
    classes: NDArray[Any]
    penalty_factors: PenaltyFactors
    present: Mask | None
    weighted: bool
    outcome: str
    columns: Mapping[str, Column]
    index: Any
    spread: PartitionedSample | None = None
    fractional: bool = False


class ArgumentReader:
    """The part of an estimator that reads its training data."""

    penalty_factor: Any
    bounds: Any
    class_weight: Any

    def _likelihood(self, n_classes: int) -> Likelihood:
        raise NotImplementedError

    def _has_intercept(self) -> bool:
        return True

    def _order_classes(self, labels: Labels, y: Any) -> Labels:
        return labels

    def _read_arguments(self, X: Any, y: Any, sample_weight: Any, penalised: bool) -> FitArguments:
        if type(X) is not np.ndarray and is_dask(X):
            return self._read_dask(X, y, sample_weight, penalised)
        if type(X) is not np.ndarray and is_frame(X):
            require_aligned(X, y, "y")
            require_aligned(X, sample_weight, "sample_weight")
            if not len(X):
                raise DataError("X has no rows.")
        else:
            X = as_array(X)
        labels = read_labels(as_vector(y, X.shape[0]))
        weights = None if sample_weight is None else read_weights(sample_weight, X.shape[0])
        present = None if weights is None else rows_with_weight(weights, "sample_weight")
        fractional = not penalised and weights is not None and has_fractions(weights)
        if self.class_weight is not None:
            per_row = class_weights(self.class_weight, labels, weights)[labels.codes]
            weights = per_row if weights is None else per_row * weights
            present = rows_with_weight(weights, "class_weight")
        if present is not None and weights is not None:
            labels, weights = labels.take(present), weights[present]
        require_classes(labels.classes.tolist(), "y")
        labels, intercept = self._order_classes(labels, y), self._has_intercept()
        features, (source, columns, *_) = learn_features(
            X, present, intercept, every_level=penalised
        )
        problem = Problem(
            source,
            labels.codes,
            labels.counts,
            self._likelihood(len(labels.classes)),
            weights,
            intercept=intercept,
            penalty=Penalty(bounds=read_bounds(self.bounds, source.n_columns, features.find)),
        )
        penalty_factors = PenaltyFactors(
            read_factors(self.penalty_factor, source.n_columns, features.find)
        )
        name = getattr(y, "name", None)
        outcome = name if isinstance(name, str) and name else "y"
        weighted = sample_weight is not None
        index = row_index(X)
        if present is not None:
            index = np.flatnonzero(present) if isinstance(index, range) else index[present]
        return FitArguments(
            problem,
            features,
            labels.classes,
            penalty_factors,
            present,
            weighted,
            outcome,
            columns,
            index,
            None,
            fractional,
        )

    def _read_dask(self, X: Any, y: Any, sample_weight: Any, penalised: bool) -> FitArguments:
        data = Distributed(X, y, sample_weight)
        require_classes(data.labels.classes.tolist(), "y")
        labels, factors = self._order_classes(data.labels, y), None
        sampled = data.fractional and not penalised
        if self.class_weight is not None:
            once = labels._replace(codes=np.arange(len(labels.classes)))
            factors = class_weights(self.class_weight, once, data.totals(labels))
        elif sampled:  # Sampling weights are scaled to a mean of 1.
            factors = np.full(len(labels.classes), data.n_rows / data.totals(labels).sum())
        spread = data.sample(
            labels, factors, self._likelihood(len(labels.classes)), self._has_intercept(), sampled
        )
        features = Features(data.width, data.names)
        problem = spread.rows._replace(
            penalty=Penalty(bounds=read_bounds(self.bounds, data.width, features.find))
        )
        penalty_factors = PenaltyFactors(
            read_factors(self.penalty_factor, data.width, features.find)
        )
        weighted = sample_weight is not None
        return FitArguments(
            problem,
            features,
            labels.classes,
            penalty_factors,
            None,
            weighted,
            "y",
            {},
            None,
            spread,
            sampled,
        )


def row_index(X: Any) -> Any:
    """What results by row are labelled with."""
    return X.index if type(X) is not np.ndarray and is_pandas(X) else range(X.shape[0])
