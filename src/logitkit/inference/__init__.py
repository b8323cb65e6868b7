"""What a fit means: errors, tests, intervals, effects and diagnostics.

The modules that return frames import pandas, so they are loaded only when they are used.
"""

from logitkit.inference.estimates import Estimates
from logitkit.inference.findings import Findings
from logitkit.inference.result import FitResult
from logitkit.inference.sample import Sample
from logitkit.inference.solution_summary import SolutionSummary

__all__ = ["Estimates", "Findings", "FitResult", "Sample", "SolutionSummary"]
