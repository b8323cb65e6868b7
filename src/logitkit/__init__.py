"""Logistic regression that is right by default: binary, multinomial and ordinal."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from logitkit.errors import (
    ConvergenceError,
    DataError,
    ExportError,
    FoldWarning,
    FormulaError,
    LeakageWarning,
    LogitkitError,
    MissingDataWarning,
    ModelFileError,
    OptionError,
    OutputError,
    RedundancyWarning,
    SeparationError,
    SeparationWarning,
)
from logitkit.version import VERSION

if TYPE_CHECKING:
    from sklearn.exceptions import ConvergenceWarning

    from logitkit.describing import describe, read
    from logitkit.estimators import LogisticRegression, LogisticRegressionCV, OrdinalRegression
    from logitkit.fitting import fit
    from logitkit.loading import load
    from logitkit.model import Model, compare, pool
    from logitkit.report import Evaluation, Summary
    from logitkit.report.document import format_table
    from logitkit.threads import get_threads, set_threads


__version__ = VERSION

# Loaded on first use: scikit-learn alone takes a second to import.
_HOMES = {
    "ConvergenceWarning": "sklearn.exceptions",
    "LogisticRegression": "logitkit.estimators",
    "LogisticRegressionCV": "logitkit.estimators",
    "OrdinalRegression": "logitkit.estimators",
    "Model": "logitkit.model",
    "compare": "logitkit.model",
    "fit": "logitkit.fitting",
    "pool": "logitkit.model",
    "Evaluation": "logitkit.report",
    "Summary": "logitkit.report",
    "format_table": "logitkit.report.document",
    "describe": "logitkit.describing",
    "read": "logitkit.describing",
    "load": "logitkit.loading",
    "get_threads": "logitkit.threads",
    "set_threads": "logitkit.threads",
}

__all__ = [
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
    "compare",
    "describe",
    "fit",
    "format_table",
    "get_threads",
    "load",
    "pool",
    "read",
    "set_threads",
]


def __getattr__(name: str) -> Any:
    if name == "learn":
        return import_module("logitkit.learn")
    if name not in _HOMES:
        raise AttributeError(f"module 'logitkit' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
