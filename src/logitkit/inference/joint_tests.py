"""The test that several coefficients are all zero. It makes no frame, and so needs no pandas."""

from contextlib import suppress

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.errors import LogitkitError
from logitkit.inference.distributions import chi2_columns
from logitkit.inference.estimates import Estimates
from logitkit.inference.result import FitResult
from logitkit.runtime.threads import numerics


def wald_statistic(estimates: Estimates, contrasts: Floats, targets: Floats | float = 0.0) -> float:
    """The joint test that contrasts @ values equals the targets."""
    return estimates.covariance.wald_statistic(contrasts, contrasts @ estimates.values - targets)


def joint_p_value(result: FitResult, columns: Integers) -> float:
    """The test of all these columns: by likelihood ratio if that holds and is quick, or Wald's."""
    if result.no_errors:
        return np.nan
    covariance, curves = result.covariance, zip(result.curves, result.smooths, strict=True)
    if fits := [fit for curve, fit in curves if curve.columns[0] in columns]:
        # Each curve has a test of its own, and Bonferroni's rule joins them to the others'.
        statistics, df = np.array([(fit.chi2, fit.df) for fit in fits]).T
        p_values = chi2_columns(statistics, df, covariance.df)["p_value"].tolist()
        if len(others := np.intersect1d(columns, result.parametric.estimates.columns)):
            p_values.append(joint_p_value(result, others))
        return float(min(len(p_values) * np.min(p_values), 1.0))
    contrasts = result.estimates.units(np.isin(result.estimates.value_columns, columns))
    with numerics(), suppress(LogitkitError):  # such as too few clusters for so many coefficients
        if result.refits_quickly:
            chi2 = result.profile.joint_statistic(contrasts)
        else:
            result.require_wald("")
            chi2 = wald_statistic(result.estimates, contrasts)
        test = chi2_columns([chi2], [len(contrasts)], covariance.joint_df(contrasts))
        return float(test["p_value"][0])
    return np.nan
