"""What a fit means: errors, tests, intervals, effects and diagnostics.

The modules that return frames import pandas, so they are loaded only when they are used.
"""

from logitkit.inference.estimates import Estimates
from logitkit.inference.result import FitResult
from logitkit.inference.solution_summary import SolutionSummary

__all__ = ["Estimates", "FitResult", "SolutionSummary"]
