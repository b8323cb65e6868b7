"""Logistic regression that is right by default: binary, multinomial and ordinal."""

import gc
from importlib import import_module
from typing import TYPE_CHECKING, Any

from logitkit.errors import (
    ApproximationWarning,
    ConvergenceError,
    DataError,
    ExportError,
    FoldWarning,
    FormulaError,
    LeakageWarning,
    LogitkitError,
    MissingCodeWarning,
    MissingDataWarning,
    ModelFileError,
    OptionError,
    OutputError,
    RedundancyWarning,
    SeparationError,
    SeparationWarning,
)
from logitkit.runtime import forking  # noqa: F401  It has to see every fork.
from logitkit.version import VERSION

if TYPE_CHECKING:
    from sklearn.exceptions import ConvergenceWarning

    from logitkit.api.describe import describe, read
    from logitkit.api.fit import fit
    from logitkit.api.load import load
    from logitkit.api.tables import baseline_table, regression_table
    from logitkit.estimators.logistic import LogisticRegression
    from logitkit.estimators.ordinal import OrdinalRegression
    from logitkit.estimators.tuned import LogisticRegressionCV
    from logitkit.model.evaluation_methods import compare_auc
    from logitkit.model.inference_methods import compare, pool
    from logitkit.model.model import Model
    from logitkit.report import Evaluation, Summary
    from logitkit.report.document import format_table
    from logitkit.runtime.threads import get_threads, set_threads


__version__ = VERSION

# Loaded on first use: scikit-learn alone takes a second to import.
_HOMES = {
    "ConvergenceWarning": "sklearn.exceptions",
    "LogisticRegression": "logitkit.estimators.logistic",
    "LogisticRegressionCV": "logitkit.estimators.tuned",
    "OrdinalRegression": "logitkit.estimators.ordinal",
    "Model": "logitkit.model.model",
    "compare": "logitkit.model.inference_methods",
    "compare_auc": "logitkit.model.evaluation_methods",
    "fit": "logitkit.api.fit",
    "pool": "logitkit.model.inference_methods",
    "Evaluation": "logitkit.report",
    "Summary": "logitkit.report",
    "format_table": "logitkit.report.document",
    "describe": "logitkit.api.describe",
    "read": "logitkit.api.describe",
    "baseline_table": "logitkit.api.tables",
    "regression_table": "logitkit.api.tables",
    "load": "logitkit.api.load",
    "get_threads": "logitkit.runtime.threads",
    "set_threads": "logitkit.runtime.threads",
}

__all__ = [
    "ApproximationWarning",
    "ConvergenceError",
    "ConvergenceWarning",
    "DataError",
    "Evaluation",
    "ExportError",
    "FoldWarning",
    "FormulaError",
    "LeakageWarning",
    "LogisticRegression",
    "LogisticRegressionCV",
    "LogitkitError",
    "MissingCodeWarning",
    "MissingDataWarning",
    "Model",
    "ModelFileError",
    "OptionError",
    "OrdinalRegression",
    "OutputError",
    "RedundancyWarning",
    "SeparationError",
    "SeparationWarning",
    "Summary",
    "baseline_table",
    "compare",
    "compare_auc",
    "describe",
    "fit",
    "format_table",
    "get_threads",
    "load",
    "pool",
    "read",
    "regression_table",
    "set_threads",
]


def __getattr__(name: str) -> Any:
    if name == "learn":
        return import_module("logitkit.learn")
    if name not in _HOMES:
        raise AttributeError(f"module 'logitkit' has no attribute {name!r}")
    # Loading makes many objects and no garbage. A full collection that they set off in a program
    # with scikit-learn takes as long as a large fit.
    collecting = gc.isenabled()
    gc.disable()
    try:
        value = globals()[name] = getattr(import_module(_HOMES[name]), name)
    finally:
        if collecting:
            gc.enable()
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__", "learn"]
