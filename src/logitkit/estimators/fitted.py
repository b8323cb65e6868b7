"""What a fitted estimator can do: predict, summarise, evaluate and be saved."""

import copyreg
from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, SupportsIndex, cast

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from logitkit.arrays import Floats
from logitkit.data.frames import is_pandas
from logitkit.dataset import Training
from logitkit.errors import (
    OptionError,
)
from logitkit.estimators.arguments import row_index
from logitkit.estimators.deferred import DeferredResult
from logitkit.estimators.distributed import accuracy_on_dask, lazily
from logitkit.estimators.features import Features, encode_table, read_features, with_named_columns
from logitkit.estimators.targets import (
    read_groups,
    require_aligned,
)
from logitkit.families import Likelihood
from logitkit.files.atomic import Location
from logitkit.formula.inputs import Inputs, Population
from logitkit.inference import FitResult
from logitkit.inference.conclusion import conclude
from logitkit.matrices import Source
from logitkit.model.export_methods import ExportMethods
from logitkit.model.flexible_methods import FlexibleMethods
from logitkit.model.inference_methods import InferenceMethods
from logitkit.model_file.plain_data import packed
from logitkit.optimize import (
    Coefficients,
    Predictor,
)
from logitkit.partitions.cluster import is_dask

if TYPE_CHECKING:
    from logitkit.model.plotting import Plots
    from logitkit.report import Evaluation, Summary


class FittedEstimator(
    InferenceMethods,
    FlexibleMethods,
    ExportMethods,
    ClassifierMixin,  # type: ignore[misc]
    BaseEstimator,  # type: ignore[misc]
):
    """The methods of an estimator that need a fit, or at least a `coef_`."""

    unseen: str = "error"
    coef_: Floats
    classes_: NDArray[Any]

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        # Pickles and copies take the objects as they are, which is quicker than `__getstate__`.
        return copyreg.__newobj__, (type(self),), dict(vars(self))  # type: ignore[attr-defined]

    def __getstate__(self) -> dict[str, Any]:
        """Plain data, for formats such as skops that run no code and know none of our types."""
        from logitkit.model_file.saving import to_json

        state = dict(vars(self))
        if state.pop("_deferred", None) is not None:
            features = state.pop("_features")
            state["_model"] = to_json(self._deployed(), None).decode(), features.design is not None
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if "_model" in state:
            from logitkit.model_file.restoring import from_json

            text, encoded = self.__dict__.pop("_model")
            self._attach(from_json(text), encoded)

    def _attach(self, fitted: FitResult, encoded: bool) -> None:
        """Take on a model that was saved. `encoded` says that its table had labels."""
        design, names = fitted.design, getattr(self, "feature_names_in_", None)
        self._features = Features(
            getattr(self, "n_features_in_", len(design.sources())),
            None if names is None else names.tolist(),
            design if encoded else None,
        )
        self._deferred = DeferredResult.of(fitted)

    def _likelihood(self, n_classes: int) -> Likelihood:
        raise NotImplementedError

    def _coefficients(self) -> Coefficients:
        """The coefficients, read from the public attributes, which users may have set."""
        raise NotImplementedError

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

    def _with_rows(self, X: Any, every_class: bool = False) -> tuple[Predictor, Source]:
        """New rows, and what scores them: with an unseen level, each factor has a column more."""
        self._require_fitted()
        predictor, owner = self._predictor(every_class), type(self).__name__
        features = getattr(self, "_features", None) or Features(np.shape(self.coef_)[-1])
        if features.design is None:
            return predictor, read_features(X, features, owner)
        encoded = encode_table(X, features, predictor, self.unseen, owner)
        return encoded.scorer.predictor, encoded.population.source

    def _predictor(self, every_class: bool = False) -> Predictor:
        likelihood, coefficients = self._likelihood(len(self.classes_)), self._coefficients()
        return Predictor(
            likelihood,
            coefficients if every_class else coefficients.against_first_class(likelihood),
        )

    def _lazily(self, method: str, X: Any, width: int | None = None) -> Any:
        """A method's result on Dask data. `width` is that of scores, where they are not classes."""
        self._require_fitted()
        light = copy(self)
        light.__dict__.pop("_deferred", None)
        like = self.classes_[:0] if width is None else np.empty((0, width) if width > 1 else 0)
        return lazily(getattr(light, method), X, like)

    def predict_proba(self, X: Any) -> Floats:
        """Rows by `classes_`.

        Args:
            X: An array, a sparse matrix or a table, with a row for each observation.

        Returns:
            An array of rows by classes.

        Examples:
            >>> estimator.predict_proba(X)
        """
        if is_dask(X):
            return cast(Floats, self._lazily("predict_proba", X, len(self.classes_)))
        predictor, source = self._with_rows(X)
        return predictor.probabilities(source)

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`, finite even where that is 0.

        Args:
            X: An array, a sparse matrix or a table, with a row for each observation.

        Returns:
            An array of rows by classes.

        Examples:
            >>> estimator.predict_log_proba(X)
        """
        if is_dask(X):
            return cast(Floats, self._lazily("predict_log_proba", X, len(self.classes_)))
        predictor, source = self._with_rows(X)
        return predictor.log_probabilities(source)

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's most probable class.

        Args:
            X: An array, a sparse matrix or a table, with a row for each observation.

        Returns:
            An array with a class for each row.

        Examples:
            >>> estimator.predict(X)
        """
        if is_dask(X):
            return cast(Floats, self._lazily("predict", X))
        predictor, source = self._with_rows(X)
        return np.asarray(self.classes_)[predictor.classes(source)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows that `predict` gets right.

        Args:
            X: An array, a sparse matrix or a table, with a row for each observation.
            y: The rows' classes.
            sample_weight: A weight for each row.

        Returns:
            A share from 0 to 1.

        Examples:
            >>> estimator.score(X, y)
        """
        if is_dask(X):
            return accuracy_on_dask(self.predict(X), y, sample_weight)
        require_aligned(X, y, "y")
        return float(super().score(X, y, sample_weight))

    def summary(self, se: str | None = None, cluster: Any = None) -> "Summary":
        """Estimates and measures of fit. With `C=np.inf`, also errors, tests and intervals.

        Args:
            se: "model", or "hc0" to "hc3".
            cluster: A group for each training row.

        Returns:
            A document that prints. Its `table` is a frame.

        Examples:
            >>> print(estimator.summary(se="hc1"))
        """
        from logitkit.fitting.spec import FitSpec
        from logitkit.report import Summary

        self._require_fitted()
        errors = FitSpec.of({"se": se, "cluster": None if cluster is None else "cluster"}).se
        result = self._deferred.result(rows=False)
        if cluster is None and (errors is None or errors == "model" == result.covariance.kind):
            return Summary(result.complete.without_rows())
        if errors == "model":
            raise OptionError(
                "se='model' is not valid with fractional weights. To take them as counts, use "
                "lk.fit with se='model'."
            )
        exact = self._deferred.exact()
        maximum, dataset = exact.top(), exact.rows()
        if cluster is not None:
            if not dataset.in_memory:
                raise OptionError(
                    "For clustered errors on Dask data, use lk.fit with a Dask frame."
                )
            clusters = read_groups(cluster, dataset.index, self._deferred.present)
            dataset = dataset.clustered_by(clusters)
        training = Training(dataset, exact.design, exact.target, exact.classes, exact.notes)
        return Summary(conclude(maximum, training, errors).complete.without_rows())

    def evaluate(self, X: Any, y: Any, sample_weight: Any = None) -> "Evaluation":
        """How well the estimator predicts some rows: accuracy, AUC, calibration and the rest.

        Args:
            X, y: Rows and their true classes, best ones that the fit has not seen.
            sample_weight: Counts, or with fractions sampling weights.

        Returns:
            The scores, the confusion matrix and the curves.

        Examples:
            >>> estimator.evaluate(X, y).auc
        """
        from logitkit.estimators.evaluation import evaluate

        return evaluate(self, X, y, sample_weight)

    @property
    def plot(self) -> "Plots":
        """The pictures of a model. Those of performance take `data=evaluate(X, y)`."""
        from logitkit.estimators.evaluation import EstimatorModel

        self._require_fitted()
        return EstimatorModel(self).plot

    def report(
        self, path: Location | None, X: Any, y: Any, sample_weight: Any = None
    ) -> str | None:
        """Write one offline HTML page on the estimator, or with a path of None return it.

        Performance and average effects are those on X and y, as in `evaluate`.

        Args:
            path: The file to write.
            X: An array, a sparse matrix or a table, with a row for each observation.
            y: The rows' classes.
            sample_weight: A weight for each row.

        Returns:
            The page, if the path is None.

        Examples:
            >>> estimator.report("report.html", X, y)
        """
        from logitkit.estimators.evaluation import EstimatorModel

        return EstimatorModel(self, self.evaluate(X, y, sample_weight)).report(path, data=X)

    def _result(self) -> FitResult:
        self._require_fitted()
        return self._deferred.result()

    def _deployed(self) -> FitResult:
        self._require_fitted()
        if not hasattr(self, "_deferred"):
            raise OptionError(
                "This needs an estimator that has been fitted, not just given a coef_."
            )
        return replace(self._deferred.result(rows=False).complete, predictor=self._predictor())

    def _estimator_state(self) -> dict[str, Any]:
        parameters = {}
        for name, value in self.get_params(deep=False).items():
            with suppress(TypeError):  # a splitter, scorer or generator is code: it is left out
                parameters[name] = packed(value)
        fitted = {k: v for k, v in vars(self).items() if k.endswith("_") and not k.startswith("_")}
        fitted.pop("coefs_paths_", None)
        fitted["coef_"] = dense(self.coef_)
        our_class: Any = next(
            kind for kind in type(self).__mro__ if kind.__module__.startswith("logitkit.")
        )
        return {
            "class": our_class.__name__,
            "parameters": {
                "pairs": [p for p in parameters.items() if p[0] in our_class._get_param_names()]
            },
            "attributes": packed(dict(sorted(fitted.items()))),
            "encoded": self._features.design is not None,
        }

    def _new_rows(self, data: Any) -> tuple[Population, Any]:
        self._require_fitted()
        data, features, owner = with_named_columns(data), self._features, type(self).__name__
        if features.design is None:
            rows = Population(read_features(data, features, owner), {})
        else:
            rows = encode_table(data, features, self._predictor(), "error", owner).population
        source, design = rows.source, features.as_design()
        index = row_index(data) if is_pandas(data) else range(source.n_rows)
        return Population(source, Inputs(design, source, rows.columns)), index


def dense(coef: Any) -> Floats:
    """`coef_`, whether or not it has been made sparse."""
    return np.asarray(coef.toarray() if issparse(coef) else coef, np.float64)
