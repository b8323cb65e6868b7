"""From the arguments of an estimator's `fit` to a problem."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from logitkit.arrays import Floats, Integers, Mask
from logitkit.data.frames import is_frame, is_pandas
from logitkit.data.observations import has_fractions, rows_with_weight
from logitkit.data.outcome import require_classes
from logitkit.dataset import Dataset
from logitkit.errors import DataError, OptionError
from logitkit.estimators.distributed import Distributed
from logitkit.estimators.features import FeatureOptions, Features, as_array, learn_features
from logitkit.estimators.targets import (
    Labels,
    as_label_vector,
    class_weights,
    outcome_name,
    read_labels,
    read_weights,
    require_aligned,
)
from logitkit.families import Likelihood
from logitkit.formula.settings import read_bounds, read_factors, read_penalty_groups
from logitkit.optimize import Problem
from logitkit.partitions.cluster import is_dask
from logitkit.penalties.elastic_net import PenaltyFactors
from logitkit.penalties.penalty import Penalty


class FitArguments(NamedTuple):
    """The arguments of `fit`, read."""

    dataset: Dataset
    features: Features
    classes: NDArray[Any]
    penalty_factors: PenaltyFactors
    outcome: str
    present: Mask | None
    """Which rows of X have weight, if some have none."""
    weighted: bool
    class_weighted: bool
    fractional: bool
    """Whether the weights are sampling weights."""

    @property
    def problem(self) -> Problem:
        return self.dataset.rows


class Targets(NamedTuple):
    """The classes and weights of the rows that are `present`."""

    labels: Labels
    weights: Floats | None
    present: Mask | None
    fractional: bool


class _Rows(NamedTuple):
    """What differs between rows in memory and on Dask."""

    dataset: Dataset
    features: Features
    labels: Labels
    present: Mask | None
    fractional: bool


_UNIFORM = PenaltyFactors()


class ArgumentReader:
    """The part of an estimator that reads its training data."""

    penalty_factor: Any
    penalty_groups: Any = None
    bounds: Any
    class_weight: Any
    missing: str = "error"

    def _likelihood(self, n_classes: int) -> Likelihood:
        raise NotImplementedError

    def _has_intercept(self) -> bool:
        return True

    def _order_classes(self, labels: Labels, y: Any) -> Labels:
        return labels

    def _read_arguments(self, X: Any, y: Any, sample_weight: Any, penalised: bool) -> FitArguments:
        read = self._read_dask if type(X) is not np.ndarray and is_dask(X) else self._read_memory
        dataset, features, labels, present, fractional = read(X, y, sample_weight, penalised)
        width, factors = dataset.rows.source.n_columns, _UNIFORM
        if self.bounds is not None:
            penalty = Penalty(bounds=read_bounds(self.bounds, width, features.find))
            dataset = replace(dataset, rows=dataset.rows._replace(penalty=penalty))
        if self.penalty_factor is not None:
            factors = PenaltyFactors(read_factors(self.penalty_factor, width, features.find))
        if self.penalty_groups is not None:
            factors = factors._replace(groups=_groups_of(self.penalty_groups, features, width))
        return FitArguments(
            dataset,
            features,
            labels.classes,
            factors,
            outcome_name(y),
            present,
            sample_weight is not None,
            self.class_weight is not None,
            fractional,
        )

    def _read_targets(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Targets]:
        """X as a frame or an array, and what goes with its rows."""
        if type(X) is not np.ndarray and is_frame(X):
            require_aligned(X, y, "y")
            require_aligned(X, sample_weight, "sample_weight")
            if not len(X):
                raise DataError("X has no rows.")
        else:
            X = as_array(X)
        labels = read_labels(as_label_vector(y, X.shape[0]))
        weights = None if sample_weight is None else read_weights(sample_weight, X.shape[0])
        present = None if weights is None else rows_with_weight(weights, "sample_weight")
        fractional = weights is not None and has_fractions(weights)
        if self.class_weight is not None:
            per_row = class_weights(self.class_weight, labels, weights)[labels.codes]
            weights = per_row if weights is None else per_row * weights
            present = rows_with_weight(weights, "class_weight")
        if present is not None and weights is not None:
            labels, weights = labels.take(present), weights[present]
        require_classes(labels.classes.tolist(), "y")
        return X, Targets(self._order_classes(labels, y), weights, present, fractional)

    def _read_memory(self, X: Any, y: Any, sample_weight: Any, penalised: bool) -> _Rows:
        X, (labels, weights, present, fractional) = self._read_targets(X, y, sample_weight)
        intercept, fractional = self._has_intercept(), fractional and not penalised
        features, (source, columns, *_) = learn_features(
            X, weights, present, FeatureOptions(intercept, penalised, self.missing == "impute")
        )
        likelihood, index = self._likelihood(len(labels.classes)), row_index(X)
        problem = Problem(source, labels.codes, labels.counts, likelihood, weights, None, intercept)
        if present is not None:
            index = np.flatnonzero(present) if isinstance(index, range) else index[present]
        return _Rows(Dataset(problem, columns, index), features, labels, present, fractional)

    def _read_dask(self, X: Any, y: Any, sample_weight: Any, penalised: bool) -> _Rows:
        if self.missing == "impute":
            raise OptionError("missing='impute' cannot run on Dask data. Fill the gaps first.")
        data = Distributed(X, y, sample_weight)
        require_classes(data.labels.classes.tolist(), "y")
        labels, factors = self._order_classes(data.labels, y), None
        if self.class_weight is not None:
            once = labels._replace(codes=np.arange(len(labels.classes)))
            factors = class_weights(self.class_weight, once, data.class_sums(labels)[:, 1])
        likelihood = self._likelihood(len(labels.classes))
        dataset = data.dataset(labels, factors, likelihood, self._has_intercept())
        features = Features(data.width, data.names)
        return _Rows(dataset, features, labels, None, data.fractional and not penalised)


def _groups_of(setting: Any, features: Features, width: int) -> Integers:
    if not (isinstance(setting, str) and setting == "terms"):
        return read_penalty_groups(setting, width, features.find)
    return np.arange(width) if features.design is None else features.design.term_groups()


def row_index(X: Any) -> Any:
    """What results by row are labelled with."""
    return X.index if type(X) is not np.ndarray and is_pandas(X) else range(X.shape[0])
