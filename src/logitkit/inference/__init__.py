"""What a fit means: estimates with their errors, and measures of fit."""

from logitkit.inference.estimates import Estimates, estimate, require_covariance
from logitkit.inference.findings import Digest, Findings

__all__ = ["Digest", "Estimates", "Findings", "estimate", "require_covariance"]
