"""Logistic regression that is right by default: binary, multinomial and ordinal."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from logitkit.errors import (
    ConvergenceError,
    DataError,
    FoldWarning,
    FormulaError,
    LogitkitError,
    MissingDataWarning,
    OptionError,
    RedundancyWarning,
    SeparationError,
    SeparationWarning,
)

if TYPE_CHECKING:
    from sklearn.exceptions import ConvergenceWarning

    from logitkit.estimators import LogisticRegression, LogisticRegressionCV, OrdinalRegression
    from logitkit.model import Model, compare, fit, pool
    from logitkit.report import Summary
    from logitkit.threads import get_threads, set_threads

__version__ = "0.2.0"

# Loaded on first use: scikit-learn alone takes a second to import.
_HOMES = {
    "ConvergenceWarning": "sklearn.exceptions",
    "LogisticRegression": "logitkit.estimators",
    "LogisticRegressionCV": "logitkit.estimators",
    "OrdinalRegression": "logitkit.estimators",
    "Model": "logitkit.model",
    "compare": "logitkit.model",
    "fit": "logitkit.model",
    "pool": "logitkit.model",
    "Summary": "logitkit.report",
    "get_threads": "logitkit.threads",
    "set_threads": "logitkit.threads",
}

__all__ = [
    "ConvergenceError",
    "ConvergenceWarning",
    "DataError",
    "FoldWarning",
    "FormulaError",
    "LogisticRegression",
    "LogisticRegressionCV",
    "LogitkitError",
    "MissingDataWarning",
    "Model",
    "OptionError",
    "OrdinalRegression",
    "RedundancyWarning",
    "SeparationError",
    "SeparationWarning",
    "Summary",
    "compare",
    "fit",
    "get_threads",
    "pool",
    "set_threads",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'logitkit' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
