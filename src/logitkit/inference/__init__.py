"""What a fit means: estimates with their errors, measures of fit, and predictions."""

from logitkit.inference.estimates import Estimates, estimate
from logitkit.inference.findings import Digest, Findings, Penalty
from logitkit.inference.prediction import Predictor

__all__ = ["Digest", "Estimates", "Findings", "Penalty", "Predictor", "estimate"]
