"""Small tables whose fits are known in closed form or to many digits."""

import numpy as np
import pandas as pd
from scipy.special import expit


def expand(counts):
    """Rows from a table of counts, x by y."""
    x, y = np.indices(np.shape(counts)).reshape(2, -1)
    return pd.DataFrame({"x": x.repeat(np.ravel(counts)), "y": y.repeat(np.ravel(counts))})


def two_by_two():
    return expand([[30, 10], [15, 25]])


T_COEF = np.log([1 / 3, 5])
T_SE = np.sqrt([1 / 30 + 1 / 10, 1 / 30 + 1 / 10 + 1 / 15 + 1 / 25])


def three_classes():
    return expand([[20, 12, 8], [8, 12, 20]])


def lattice():
    """200 rows from modular arithmetic."""
    i = np.arange(200)
    x1, x2 = (37 * i % 101) / 25 - 2, (17 * i % 23) / 11 - 1
    u = (618 * (i + 1) % 1000 + 0.5) / 1000
    return pd.DataFrame({"x1": x1, "x2": x2, "y": (u < expit(-0.5 + x1 - 0.7 * x2)).astype(int)})


D_COEF = np.array([-0.45686422, 0.99772681, -0.73751009])
D_SE = np.array([0.16887797, 0.16237143, 0.28189597])
D_LOGLIK = -108.63330404


def flat(estimator):
    """A binary estimator's coefficients, intercept first."""
    return np.r_[estimator.intercept_, estimator.coef_[0]]


MODELS = [
    ("binary", "logit"),
    ("binary", "probit"),
    ("binary", "cloglog"),
    ("multinomial", "logit"),
    ("ordinal", "logit"),
    ("ordinal", "probit"),
    ("ordinal", "cloglog"),
]
