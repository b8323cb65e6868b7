"""What a fit means: errors, tests, intervals, effects and diagnostics.

The modules that return frames import pandas, so they are loaded only when they are used.
"""

from logitkit.inference.digest import Digest
from logitkit.inference.estimates import Estimates
from logitkit.inference.findings import Findings
from logitkit.inference.sample import Sample
from logitkit.inference.study import Study

__all__ = ["Digest", "Estimates", "Findings", "Sample", "Study"]
