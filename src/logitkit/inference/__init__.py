"""What a fit means: estimates with their errors, measures of fit, and predictions."""

from logitkit.inference.estimates import Estimates, estimate, point_estimates
from logitkit.inference.findings import Findings, Penalty
from logitkit.inference.prediction import Predictor

__all__ = ["Estimates", "Findings", "Penalty", "Predictor", "estimate", "point_estimates"]
