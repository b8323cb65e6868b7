"""Minimising a likelihood over a matrix, with the checks for redundancy and separation."""

from logitkit.solvers.descent import descend
from logitkit.solvers.newton import Stop
from logitkit.solvers.problem import Coefficients, Problem, Solution
from logitkit.solvers.smooth import ESTIMATOR_ACCURACY, FULL_ACCURACY, solve

__all__ = [
    "ESTIMATOR_ACCURACY",
    "FULL_ACCURACY",
    "Coefficients",
    "Problem",
    "Solution",
    "Stop",
    "descend",
    "solve",
]
