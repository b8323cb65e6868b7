"""Rubin's rules: one set of estimates, errors and tests from the fits of imputed data sets."""

from collections.abc import Sequence
from dataclasses import replace
from math import sqrt

import numpy as np

from logitkit.arrays import Floats
from logitkit.inference.estimates import Estimates
from logitkit.inference.pooled import Pooled
from logitkit.inference.result import FitResult

_SEPARATED = "Coefficients that are separated in an imputed data set have no errors or tests."


def pooled_estimates(fits: Sequence[FitResult]) -> Estimates:
    """The mean of the fits' estimates, with the covariance within and between them."""
    first, count = fits[0], len(fits)
    values = np.array([fit.estimates.values for fit in fits])
    estimates = replace(first.estimates.with_values(values.mean(0)), profile=None)
    roots = [fit.covariance.root for fit in fits if fit.covariance.root is not None]
    if len(roots) < count:
        return replace(estimates, covariance=next(fit.covariance for fit in fits if fit.no_errors))
    within = _root_of_mean(roots, count)
    between = (values - values.mean(0)) * sqrt((1 + 1 / count) / (count - 1))
    unmeasured, reason = _unmeasured(fits, np.linalg.norm(within, axis=0))
    clusters = first.covariance.n_clusters
    complete_df = first.covariance.error_df or (clusters - 1 if clusters else first.df_residual)
    covariance = Pooled(
        np.vstack([within, between]),
        unmeasured,
        reason,
        float(max(complete_df, 1)),
        n_imputations=count,
        within=first.covariance.kind,
        n_clusters=clusters,
    )
    return replace(estimates, covariance=covariance)


def _root_of_mean(roots: Sequence[Floats], count: int) -> Floats:
    return np.asarray(np.linalg.qr(np.vstack(roots) / sqrt(count), mode="r"))


def _unmeasured(fits: Sequence[FitResult], errors: Floats) -> tuple[Floats | None, str | None]:
    """What some fit's errors cannot see, and why. Firth's are no measure under separation."""
    blind = [fit.covariance for fit in fits if fit.covariance.unmeasured is not None]
    roots = [np.asarray(each.unmeasured) for each in blind]
    reasons = [each.reason for each in blind]
    if separating := {name for fit in fits if fit.firth for name in fit.separating}:
        columns = [at for at, name in enumerate(fits[0].design.names()) if name in separating]
        roots.append(np.diag(errors)[np.isin(fits[0].estimates.value_columns, columns)])
        reasons.append(_SEPARATED)
    return (_root_of_mean(roots, len(fits)), reasons[0]) if roots else (None, None)
