"""An estimator's evaluation, plots and report, which are those of a `Model`."""

from typing import Any, Protocol

import numpy as np

from logitkit.arrays import Floats
from logitkit.data.labels import find_levels
from logitkit.data.observations import has_fractions, rows_with_weight
from logitkit.errors import DataError, OptionError, listing
from logitkit.estimators.targets import as_label_vector, read_labels, read_weights, require_aligned
from logitkit.fitting.assessment import judge
from logitkit.fitting.model_frame import ModelFrame
from logitkit.formula.inputs import Population
from logitkit.inference import FitResult
from logitkit.model.model import Model
from logitkit.notes.evaluation import JudgedOn
from logitkit.partitions.cluster import is_dask
from logitkit.report import Evaluation


class Predicts(Protocol):
    """What is needed here of a fitted estimator."""

    def predict_proba(self, X: Any) -> Floats: ...
    def _deployed(self) -> FitResult: ...
    def _new_rows(self, data: Any) -> tuple[Population, Any]: ...


class EstimatorModel(Model):
    """An estimator seen as a model. Its `data` is an X, and `test` its performance."""

    def __init__(self, estimator: Predicts, test: Evaluation | None = None) -> None:
        super().__init__(estimator._deployed(), None, test, f"{estimator!r}.fit(X, y)")
        self._estimator = estimator

    def _new_rows(self, data: Any) -> tuple[Population, Any]:
        return self._estimator._new_rows(data)

    def _held_out(self, data: Any = None) -> Evaluation:
        if self.test is None:
            raise OptionError("Pass the figures to draw, as in data=estimator.evaluate(X, y).")
        return self.test


def evaluate(estimator: Predicts, X: Any, y: Any, sample_weight: Any) -> Evaluation:
    """The figures of the estimator's predictions for X."""
    if is_dask(X):
        raise OptionError("evaluate needs rows in memory. Compute a sample of them.")
    require_aligned(X, y, "y")
    require_aligned(X, sample_weight, "sample_weight")
    probabilities, fitted = estimator.predict_proba(X), estimator._deployed()
    classes = fitted.classes
    n_rows = len(probabilities)
    observed = read_labels(as_label_vector(y, n_rows))
    places = np.array(find_levels(observed.classes.tolist(), classes))
    if (places < 0).any():
        strays = listing(observed.classes[places < 0].tolist())
        raise DataError(f"y has {strays}, but the estimator's classes are {listing(classes)}.")
    weights = np.ones(n_rows) if sample_weight is None else read_weights(sample_weight, n_rows)
    present = rows_with_weight(weights, "sample_weight")
    rows = np.arange(n_rows) if present is None else np.flatnonzero(present)
    labels, sampled = places[observed.codes[rows]], has_fractions(weights)
    frame = ModelFrame({}, labels, classes, rows, weights[rows], sampled).normalised()
    predictions = frame.beside(probabilities[rows], None, None, rows)
    return judge(fitted, predictions, "test", JudgedOn("given", len(rows)), [])
