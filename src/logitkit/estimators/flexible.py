"""An estimator with `flexible=True`, which is fitted as `lk.fit` fits a table."""

from inspect import signature
from typing import Any

import numpy as np

from logitkit.data.frames import as_table, is_frame
from logitkit.errors import OptionError, listing
from logitkit.estimators.base import Estimator
from logitkit.estimators.deferred import DeferredResult
from logitkit.estimators.features import Features, as_named_frame, frame_names
from logitkit.estimators.targets import outcome_name
from logitkit.fitting.detaching import detached
from logitkit.fitting.encoding import Encoder
from logitkit.fitting.flexible.estimation import fit_flexible
from logitkit.fitting.flexible.reading import read_input, reason_to_skip
from logitkit.fitting.model_frame import ModelFrame
from logitkit.fitting.reading import ReadingNotes
from logitkit.fitting.spec import FitSpec
from logitkit.formula.expressions import Variable
from logitkit.formula.terms import Formula
from logitkit.partitions.cluster import is_dask

_OVERRIDDEN = (
    "penalty",
    "C",
    "l1_ratio",
    "penalty_factor",
    "penalty_groups",
    "bounds",
    "fit_intercept",
    "scale",
)


def _require_defaults(estimator: Estimator) -> None:
    defaults, given = signature(type(estimator)).parameters, estimator.get_params(deep=False)
    names = (name for name in _OVERRIDDEN if name in given)
    if changed := [
        name for name in names if not np.array_equal(given[name], defaults[name].default)
    ]:
        raise OptionError(
            f"With flexible=True the data choose the penalties. Leave out {listing(changed)}."
        )


def fit_flexibly(estimator: Estimator, X: Any, y: Any, sample_weight: Any) -> None:
    """Fit the estimator, which keeps no rows. Columns such as identifiers are left out."""
    estimator._check_options()
    _require_defaults(estimator)
    if is_dask(X):
        raise OptionError("flexible=True cannot run on Dask data. Fit a sample in memory.")
    X, (labels, weights, present, fractional) = estimator._read_targets(X, y, sample_weight)
    table = as_table(as_named_frame(X))
    reasons = {
        name: reason_to_skip(table, name, False, weights is not None) for name in table.names
    }
    columns = {name: read_input(table, name) for name in table.names if not reasons[name]}
    formats = {name: table.format_of(name, column) for name, column in columns.items()}
    if present is not None:
        columns = {name: column.take(np.flatnonzero(present)) for name, column in columns.items()}
    classes, rows = tuple(labels.classes.tolist()), range(len(labels.codes))
    sampled = fractional or estimator.class_weight is not None
    outcome = Variable.column(outcome_name(y))
    formula = Formula(outcome, tuple((Variable.column(name),) for name in columns))
    likelihood = estimator._likelihood(len(classes))
    spec = FitSpec(flexible=True, link=likelihood.link_name)
    result = fit_flexible(
        Encoder(formula, likelihood.family, spec, formats),
        ModelFrame(columns, labels.codes, classes, rows, weights, sampled),
    )
    result = ReadingNotes(0, {name: why for name, why in reasons.items() if why}).attach(result)
    features = Features(len(table.names), frame_names(X) if is_frame(X) else None, result.design)
    estimator._learned(
        result.scorer.predictor.coefficients,
        features,
        labels.classes,
        np.array(result.history) / result.weight,
    )
    estimator.converged_, estimator.separated_, estimator.aliased_ = True, False, []
    estimator._deferred = DeferredResult.of(detached(result))
