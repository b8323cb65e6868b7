"""Minimising a likelihood over a matrix, with the checks for redundancy and separation."""

from logitkit.optimize.descent import descend
from logitkit.optimize.driver import (
    solve,
    solve_fully,
)
from logitkit.optimize.path import PenaltyPath
from logitkit.optimize.prediction import Predictor
from logitkit.optimize.problem import (
    ESTIMATOR_ACCURACY,
    FULL_ACCURACY,
    Coefficients,
    Problem,
    Solution,
    Stop,
)

__all__ = [
    "ESTIMATOR_ACCURACY",
    "FULL_ACCURACY",
    "Coefficients",
    "PenaltyPath",
    "Predictor",
    "Problem",
    "Solution",
    "Stop",
    "descend",
    "solve",
    "solve_fully",
]
