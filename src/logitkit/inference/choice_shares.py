"""The share of the sets that each alternative is expected to win."""

import numpy as np
import pandas as pd

from logitkit.arrays import Integers
from logitkit.data.columns import Factor
from logitkit.errors import DataError
from logitkit.formula.inputs import Population
from logitkit.inference.distributions import critical_value
from logitkit.inference.response import as_given
from logitkit.inference.result import FitResult
from logitkit.prediction.choices import log_chances


def choice_shares(
    result: FitResult, rows: Population, sets: Integers, alternatives: Factor, level: float
) -> pd.DataFrame:
    """Each alternative's share, with the delta method's error and limits on the logit scale."""
    if (sets < 0).any() or (alternatives.codes < 0).any():
        raise DataError("Some rows lack the label of their set or their alternative. Drop them.")
    response, (codes, levels, _) = result.response, alternatives.observed()
    block = as_given(rows.source).block(slice(None))
    eta = response.eta(block, rows.offset)[0]
    if rows.weights is not None:  # a row stands for so many in its set
        eta = eta + np.log(rows.weights)
    chances = np.exp(log_chances(eta, sets)[:, 1])
    n_sets = np.count_nonzero(np.bincount(sets))
    shares, gradients = np.bincount(codes, chances) / n_sets, []
    for unit in response.expand(np.eye(response.size)):
        x = block.dot(unit)[0]
        gradients.append(np.bincount(codes, chances * (x - np.bincount(sets, chances * x)[sets])))
    slopes = np.transpose(gradients) / n_sets
    errors = result.covariance.errors_of(slopes)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        reach = critical_value(level, result.covariance.df_of(slopes)) * errors
        ratio = np.exp(reach / (shares * (1 - shares)))
        low, high = (shares / (shares + (1 - shares) * each) for each in (ratio, 1 / ratio))
    columns = {"share": shares, "se": errors, "low": low, "high": high}
    return result.labelled(pd.DataFrame(columns, pd.Index(levels)))
