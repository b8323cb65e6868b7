"""The reference distributions of tests and intervals."""

from math import erfc, sqrt
from numbers import Real
from statistics import NormalDist

import numpy as np

from logitkit.arrays import Floats
from logitkit.errors import OptionError


def normal_reach(level: float) -> float:
    """How many standard errors an interval extends to each side."""
    if not isinstance(level, Real) or not 0 < level < 1:
        raise OptionError(f"level must be between 0 and 1, such as 0.95, not {level!r}.")
    return NormalDist().inv_cdf(0.5 + level / 2)


def normal_p_values(z: Floats) -> Floats:
    """Two-sided."""
    return np.array([erfc(abs(each) / sqrt(2)) for each in z])


def wald_columns(estimate: Floats, se: Floats, level: float) -> dict[str, Floats]:
    """The usual six columns of a table of estimates."""
    with np.errstate(invalid="ignore", divide="ignore"):
        z, reach = estimate / se, normal_reach(level) * se
    tests = {"z": z, "p_value": normal_p_values(z)}
    return {
        "estimate": estimate,
        "se": se,
        **tests,
        "low": estimate - reach,
        "high": estimate + reach,
    }


def chi2_columns(chi2: list[float] | Floats, df: list[int] | Floats) -> dict[str, Floats]:
    """The three columns of a table of tests."""
    from scipy.special import chdtrc

    statistic = np.maximum(np.array(chi2, np.float64), 0.0)
    return {"chi2": statistic, "df": np.array(df), "p_value": chdtrc(df, statistic)}
