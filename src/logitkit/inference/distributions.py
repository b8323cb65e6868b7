"""The reference distributions of tests and intervals. With infinite `df`, t is normal.

`df` is one number, or one for each estimate.
"""

from math import erfc, exp, inf, lgamma, log, sqrt
from numbers import Real
from statistics import NormalDist
from typing import overload

import numpy as np

from logitkit.arrays import Floats
from logitkit.errors import OptionError

_FEW_TERMS = 500  # of chi-square tails, which are added up sooner than SciPy loads


def _is_infinite(df: float | Floats) -> bool:
    return bool(df == inf if isinstance(df, float) else np.all(df == inf))


@overload
def critical_value(level: float, df: float = inf) -> float: ...
@overload
def critical_value(level: float, df: float | Floats) -> float | Floats: ...
def critical_value(level: float, df: float | Floats = inf) -> float | Floats:
    """How many standard errors an interval extends to each side."""
    if not isinstance(level, Real) or not 0 < level < 1:
        raise OptionError(f"level must be between 0 and 1, such as 0.95, not {level!r}.")
    if _is_infinite(df):
        return NormalDist().inv_cdf(0.5 + level / 2)
    from scipy.special import stdtrit

    reach = stdtrit(df, 0.5 + level / 2)
    return np.asarray(reach) if np.ndim(df) else float(reach)


def two_sided_p_values(t: Floats, df: float | Floats = inf) -> Floats:
    """For estimates over their errors."""
    if _is_infinite(df):
        return np.array([erfc(abs(each) / sqrt(2)) for each in t])
    from scipy.special import stdtr

    return np.asarray(2 * stdtr(df, -abs(t)))


def wald_columns(
    estimate: Floats, se: Floats, level: float, df: float | Floats
) -> dict[str, Floats]:
    """The usual six columns of a table of estimates."""
    with np.errstate(invalid="ignore", divide="ignore"):
        z, margin = estimate / se, critical_value(level, df) * se
    return {
        "estimate": estimate,
        "se": se,
        "z": z,
        "p_value": two_sided_p_values(z, df),
        "low": estimate - margin,
        "high": estimate + margin,
    }


def _chi2_tail(chi2: float, df: int) -> float:
    """The chance of exceeding it, which for whole degrees of freedom is a finite sum."""
    if not 0 < (half := chi2 / 2) < inf:
        return 1.0 if half == 0 else 0.0 if half == inf else half
    powers = (df / 2 - 1 - step for step in range(df // 2))
    total = sum(exp(power * log(half) - half - lgamma(power + 1)) for power in powers)
    return min(total + (erfc(sqrt(half)) if df % 2 else 0.0), 1.0)


def chi2_columns(
    chi2: list[float] | Floats, df: list[int] | Floats, error_df: float | Floats = inf
) -> dict[str, Floats]:
    """The three columns of a table of tests. With a finite `error_df`, chi2 / df is an F."""
    statistic, counts = np.maximum(np.array(chi2, np.float64), 0.0), np.array(df)
    exact = _is_infinite(error_df)
    if exact and counts.dtype.kind == "i" and counts.all() and counts.sum() < _FEW_TERMS:
        p_value = np.array([*map(_chi2_tail, statistic.tolist(), counts.tolist())])
    else:
        from scipy.special import chdtrc, fdtrc

        p_value = chdtrc(df, statistic) if exact else fdtrc(df, error_df, statistic / counts)
    return {"chi2": statistic, "df": counts, "p_value": p_value}
