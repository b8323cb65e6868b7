"""A result that can do without its training rows."""

from logitkit.fitting.baseline import with_baseline
from logitkit.inference import FitResult
from logitkit.inference.importance import with_ranking


def detached(result: FitResult) -> FitResult:
    """As a file, a pickle or a derived model holds it: with all that only the rows could give."""
    return with_ranking(with_baseline(result.described)).without_rows()
