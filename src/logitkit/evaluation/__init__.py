"""How well a model predicts: metrics, folds, and the choice of a penalty or a threshold."""

from logitkit.evaluation.folds import Fold, make_folds
from logitkit.evaluation.metrics import Metrics, measure
from logitkit.evaluation.predictions import Predictions
from logitkit.evaluation.thresholds import ThresholdRule
from logitkit.evaluation.tuning import RULES, Tuner, Tuning

__all__ = [
    "RULES",
    "Fold",
    "Metrics",
    "Predictions",
    "ThresholdRule",
    "Tuner",
    "Tuning",
    "make_folds",
    "measure",
]
