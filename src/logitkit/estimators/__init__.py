"""Estimators that follow scikit-learn's protocol."""

from logitkit.estimators.logistic import LogisticRegression
from logitkit.estimators.ordinal import OrdinalRegression

__all__ = ["LogisticRegression", "OrdinalRegression"]
