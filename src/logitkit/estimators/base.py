"""What the estimators share: one way to fit, predict and summarise."""

import os
import warnings
from math import inf
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from logitkit.arrays import Floats
from logitkit.errors import (
    DataError,
    OptionError,
    RedundancyWarning,
    SeparationWarning,
    listing,
    require_choice,
)
from logitkit.estimators.features import Features, as_array, learn_features, read_features
from logitkit.estimators.record import Context, Record, trouble
from logitkit.estimators.targets import (
    Labels,
    as_vector,
    class_weights,
    read_labels,
    read_weights,
    require_aligned,
)
from logitkit.inference import Digest, Penalty, Predictor
from logitkit.likelihoods import Likelihood
from logitkit.matrices import Source
from logitkit.report import Summary
from logitkit.solvers import (
    ESTIMATOR_ACCURACY,
    FULL_ACCURACY,
    Coefficients,
    Problem,
    Solution,
    descend,
    solve,
)
from logitkit.tables.frames import is_frame
from logitkit.tables.observations import rows_with_weight
from logitkit.tables.outcome import require_classes
from logitkit.threads import get_threads, using_threads

_DESCENT = "gradient-descent"
_SOLVERS = ("auto", _DESCENT, "lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga")


def require_number(name: str, value: Any, low: float, high: float, what: str) -> None:
    """Refuse a parameter that is not a number from `low` to `high`."""
    if not (type(value) in (float, int) or isinstance(value, Real)) or not low <= value <= high:
        raise OptionError(f"{name} must be {what}, not {value!r}.")


class Estimator(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Subclasses say which likelihood they use and how they show its coefficients."""

    C: float
    tol: float
    max_iter: int
    solver: str
    learning_rate: float | str
    class_weight: Any
    warm_start: bool
    n_jobs: int | None
    coef_: Floats
    classes_: NDArray[Any]

    def _likelihood(self, n_classes: int) -> Likelihood:
        raise NotImplementedError

    def _coefficients(self) -> Coefficients:
        """Read from the public attributes, which users may have set."""
        raise NotImplementedError

    def _store(self, coefficients: Coefficients) -> None:
        raise NotImplementedError

    def _has_intercept(self) -> bool:
        return True

    def _penalty(self) -> Penalty | None:
        require_number("C", self.C, 1e-300, inf, "a positive number, or np.inf for no penalty")
        return None if inf == self.C else Penalty(self.C)

    def _order_classes(self, labels: Labels, y: Any) -> Labels:
        return labels

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to an array or a table. Sample weights are counts; a weight of 0 removes its row."""
        penalty = self._penalty()
        self._check_solver()
        problem, features, classes = self._read(X, y, sample_weight, penalty)
        if self.n_jobs is None:
            solution = self._solve(problem, classes)
        else:
            with using_threads(self._threads(self.n_jobs)):
                solution = self._solve(problem, classes)
        self._remember(solution, features, classes)
        outcome = getattr(y, "name", None)
        context = Context(
            features,
            classes,
            penalty,
            sample_weight is not None,
            self.class_weight is not None,
            outcome if isinstance(outcome, str) and outcome else "y",
        )
        self._record = Record(solution, context)
        self._warn(solution, features)
        return self

    def _check_solver(self) -> None:
        require_choice("solver", self.solver, _SOLVERS)
        require_number("tol", self.tol, 0, inf, "a number from 0 up")
        if not (type(self.max_iter) is int or isinstance(self.max_iter, Integral)):
            raise OptionError(f"max_iter must be a whole number, not {self.max_iter!r}.")
        require_number("max_iter", self.max_iter, 0, inf, "a whole number from 0 up")
        if self.learning_rate != "auto":
            require_number("learning_rate", self.learning_rate, 1e-300, 1e300, "positive or 'auto'")

    @staticmethod
    def _threads(n_jobs: int) -> int:
        if not isinstance(n_jobs, Integral) or not n_jobs:
            raise OptionError(
                f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}."
            )
        return (
            min(n_jobs, 4 * (os.cpu_count() or 1))
            if n_jobs > 0
            else max(get_threads() + 1 + n_jobs, 1)
        )

    def _read(
        self, X: Any, y: Any, sample_weight: Any, penalty: Penalty | None
    ) -> tuple[Problem, Features, NDArray[Any]]:
        if type(X) is not np.ndarray and is_frame(X):
            require_aligned(X, y, "y")
            require_aligned(X, sample_weight, "sample_weight")
            if not len(X):
                raise DataError("X has no rows.")
        else:
            X = as_array(X)
        labels = read_labels(as_vector(y, len(X)))
        weights = None if sample_weight is None else read_weights(sample_weight, len(X))
        present = None if weights is None else rows_with_weight(weights, "sample_weight")
        if self.class_weight is not None:
            per_row = class_weights(self.class_weight, labels, weights)[labels.codes]
            weights = per_row if weights is None else per_row * weights
            present = rows_with_weight(weights, "class_weight")
        if present is not None and weights is not None:
            labels, weights = labels.take(present), weights[present]
        require_classes(labels.classes.tolist(), "y")
        labels, intercept = self._order_classes(labels, y), self._has_intercept()
        features, source = learn_features(X, present, intercept, every_level=penalty is not None)
        problem = Problem(
            source,
            labels.codes,
            labels.counts,
            self._likelihood(len(labels.classes)),
            weights,
            None,
            intercept,
            None if penalty is None else np.full(source.n_columns, 1 / penalty.C),
        )
        return problem, features, labels.classes

    def _solve(self, problem: Problem, classes: NDArray[Any]) -> Solution:
        start = None
        if self.warm_start and hasattr(self, "coef_") and np.array_equal(classes, self.classes_):
            start = self._coefficients()
            start = start if start.slopes.shape[1] == problem.source.n_columns else None
        # tol is scikit-learn's bound on a gradient, and the objective's gap goes as its square.
        accuracy = max(min(ESTIMATOR_ACCURACY, 10 * self.tol * self.tol), FULL_ACCURACY)
        if self.solver != _DESCENT:
            return solve(problem, accuracy, self.max_iter, start)
        rate = None if isinstance(self.learning_rate, str) else self.learning_rate
        return descend(problem, rate, accuracy, self.max_iter, start)

    def _remember(self, solution: Solution, features: Features, classes: NDArray[Any]) -> None:
        self.classes_, self._features = classes, features
        self._store(solution.coefficients)
        self.n_features_in_ = features.width
        if features.names is not None:
            self.feature_names_in_ = np.array(features.names, object)
        else:
            self.__dict__.pop("feature_names_in_", None)
        weight = float(solution.workspace.problem.totals().sum())
        self.loss_curve_ = [value / weight for value in solution.values]
        self.n_iter_ = np.array([len(solution.values) - 1], np.int32)
        self.converged_, self.separated_ = solution.converged, solution.separated
        names = features.coef_names() if solution.aliased else []
        self.aliased_ = [names[column] for column in solution.aliased]

    def _warn(self, solution: Solution, features: Features) -> None:
        if solution.aliased:
            message = (
                f"Redundant columns, fixed by the ones before them: {listing(self.aliased_, 20)}. "
                "Their coefficients are set to 0."
            )
            warnings.warn(message, RedundancyWarning, stacklevel=3)
        if not solution.converged:
            kind = SeparationWarning if solution.separated else ConvergenceWarning
            warnings.warn(trouble(Digest.of(solution), features.coef_names()), kind, stacklevel=3)

    def _require_fitted(self) -> None:
        if not hasattr(self, "coef_"):
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first."
            )

    @property
    def coef_names_(self) -> NDArray[Any]:
        """The name of each column of `coef_`."""
        self._require_fitted()
        return np.array(self._features.coef_names(), object)

    def _source(self, X: Any) -> Source:
        self._require_fitted()
        features = getattr(self, "_features", None) or Features(np.shape(self.coef_)[-1])
        return read_features(X, features, type(self).__name__)

    def _predictor(self) -> Predictor:
        return Predictor(self._likelihood(len(self.classes_)), self._coefficients())

    def predict_proba(self, X: Any) -> Floats:
        """Rows by `classes_`."""
        source = self._source(X)
        return self._predictor().probabilities(source)

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`, finite even where that is 0."""
        source = self._source(X)
        return self._predictor().log_probabilities(source)

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's most probable class."""
        source = self._source(X)
        return np.asarray(self.classes_)[self._predictor().classes(source)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows that `predict` gets right."""
        require_aligned(X, y, "y")
        return float(super().score(X, y, sample_weight))

    def summary(self) -> Summary:
        """Estimates and measures of fit. With `C=np.inf`, also errors, tests and intervals."""
        self._require_fitted()
        return Summary(self._record.findings())
