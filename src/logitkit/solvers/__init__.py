"""Minimising a likelihood over a matrix, with the checks for redundancy and separation."""

from logitkit.solvers.descent import descend
from logitkit.solvers.driver import ESTIMATOR_ACCURACY, FULL_ACCURACY, Penalised, solve, solve_fully
from logitkit.solvers.newton import Stop
from logitkit.solvers.penalty import SCALES, Emphasis, Penaliser, Penalty
from logitkit.solvers.prediction import Predictor
from logitkit.solvers.problem import Coefficients, Problem, Solution

__all__ = [
    "ESTIMATOR_ACCURACY",
    "FULL_ACCURACY",
    "SCALES",
    "Coefficients",
    "Emphasis",
    "Penalised",
    "Penaliser",
    "Penalty",
    "Predictor",
    "Problem",
    "Solution",
    "Stop",
    "descend",
    "solve",
    "solve_fully",
]
