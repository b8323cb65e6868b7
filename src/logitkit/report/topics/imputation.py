"""A model that is pooled over imputed data sets."""

from typing import Any

import numpy as np

from logitkit.inference import FitResult
from logitkit.inference.pooled import Pooled
from logitkit.report.document import Grid, Part
from logitkit.report.topics import Topic

_MUCH_MISSING = 0.5
_WITHIN = {"model": "", "survey": ", from the survey design's"}


def _pooled(result: FitResult) -> Pooled:
    assert isinstance(result.covariance, Pooled)
    return result.covariance


class _Imputation(Topic):
    def applies(self, result: FitResult) -> bool:
        return isinstance(result.covariance, Pooled)

    def method(self, result: FitResult) -> str:
        return f"maximum likelihood, pooled over {_pooled(result).n_imputations:,} imputations"

    def errors(self, result: FitResult) -> str:
        pooled = _pooled(result)
        kind = "clustered" if pooled.n_clusters else "robust"
        within = _WITHIN.get(pooled.within, f", from {kind} ones")
        return f"by Rubin's rules{within}; tests use t on Barnard and Rubin's degrees of freedom"

    def _rows(self, result: FitResult) -> list[tuple[str, float, float]]:
        """Each value that has an error, with its freedom and its missing information."""
        pooled, known = _pooled(result), ~np.isnan(result.estimates.errors)
        figures = pooled.df_of().tolist(), pooled.missing_information().tolist()
        rows = zip(result.value_names(), *figures, strict=True)
        return [row for row, holds in zip(rows, known, strict=True) if holds]

    def tables(self, result: FitResult) -> list[Part]:
        rows = ([name, f"{df:,.1f}", f"{share:.1%}"] for name, df, share in self._rows(result))
        return [Grid([["Pooling", "df", "Missing"], *rows])]

    def closing(self, result: FitResult) -> list[str]:
        return [
            "Missing is the fraction of missing information. Measures of fit are means over the "
            "imputations."
        ]

    def data(self, result: FitResult) -> dict[str, Any]:
        rows = self._rows(result)
        return {
            "imputations": _pooled(result).n_imputations,
            "df": {name: df for name, df, _ in rows},
            "missing_information": {name: share for name, _, share in rows},
        }

    def cautions(self, result: FitResult) -> list[str]:
        name, _, share = max(self._rows(result), key=lambda row: row[2], default=("", 0, 0))
        if share < _MUCH_MISSING:
            return []
        advice = f" Use imputations={100 * share:.0f} or more."
        return [
            f"{share:.0%} of the information on {name} is missing, so it leans on the imputation."
            + (advice if _pooled(result).n_imputations < 100 * share - 1 else "")
        ]


TOPIC = _Imputation()
