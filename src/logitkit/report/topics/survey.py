"""What a survey's design adds to a summary."""

from typing import Any

from logitkit.inference import FitResult
from logitkit.inference.covariance import DesignBased
from logitkit.report.topics import Topic


def _design_df(result: FitResult) -> int:
    assert isinstance(result.covariance, DesignBased)
    return result.covariance.design_df


class _Survey(Topic):
    def applies(self, result: FitResult) -> bool:
        return isinstance(result.covariance, DesignBased)

    def errors(self, result: FitResult) -> str:
        return (
            f"design-based; tests use t on {result.covariance.df:,.0f} of the design's "
            f"{_design_df(result):,} degrees of freedom"
        )

    def data(self, result: FitResult) -> dict[str, Any]:
        return {"design_df": _design_df(result)}


TOPIC = _Survey()
