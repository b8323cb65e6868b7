"""Estimators that follow scikit-learn's protocol."""

from logitkit.estimators.logistic import LogisticRegression
from logitkit.estimators.ordinal import OrdinalRegression
from logitkit.estimators.tuned import LogisticRegressionCV

__all__ = ["LogisticRegression", "LogisticRegressionCV", "OrdinalRegression"]
