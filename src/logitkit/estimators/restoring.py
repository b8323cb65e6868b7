"""An estimator from the parts of its model file."""

from typing import Any

import numpy as np

from logitkit.estimators.base import Estimator
from logitkit.estimators.logistic import LogisticRegression
from logitkit.estimators.ordinal import OrdinalRegression
from logitkit.estimators.tuned import LogisticRegressionCV
from logitkit.inference import FitResult
from logitkit.model_file.plain_data import unpacked

_CLASSES = {
    kind.__name__: kind for kind in (LogisticRegression, LogisticRegressionCV, OrdinalRegression)
}
_ATTRIBUTES = {
    *("coef_", "intercept_", "thresholds_", "classes_", "n_features_in_", "feature_names_in_"),
    *("loss_curve_", "n_iter_", "converged_", "separated_", "aliased_"),
    *("Cs_", "l1_ratios_", "scores_", "C_best_", "C_1se_", "C_", "l1_ratio_"),
}


def restore(fitted: FitResult, state: dict[str, Any]) -> Estimator:
    """The saved estimator. Raises a built-in error if the parts do not fit together."""
    estimator: Estimator = _CLASSES[state["class"]](**unpacked(state["parameters"]))
    for name, value in unpacked(state["attributes"]).items():
        if name in _ATTRIBUTES:
            text = isinstance(value, np.ndarray) and value.dtype.kind == "U"
            setattr(estimator, name, value.astype(object) if text else value)
    estimator.n_iter_ = estimator.n_iter_.astype(np.int32)
    estimator._attach(fitted, state["encoded"])
    if not _agrees(estimator, fitted):
        raise ValueError("its attributes do not fit the rest")
    return estimator


def _agrees(estimator: Estimator, fitted: FitResult) -> bool:
    """Whether the estimator's attributes describe the same model as the result does."""
    predictor = estimator._predictor()
    pairs = zip(predictor.coefficients, fitted.scorer.predictor.coefficients, strict=True)
    return (
        all(np.array_equal(*pair) for pair in pairs)
        and predictor.likelihood.family == fitted.family
        and predictor.likelihood.link_name == fitted.link
        and estimator.classes_.tolist() == list(fitted.classes)
    )
