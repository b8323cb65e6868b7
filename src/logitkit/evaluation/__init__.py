"""How well a model predicts, and the choice of penalty that follows from it."""

from logitkit.evaluation.folds import Fold, make_folds
from logitkit.evaluation.tuning import RULES, Tuner, Tuning

__all__ = ["RULES", "Fold", "Tuner", "Tuning", "make_folds"]
