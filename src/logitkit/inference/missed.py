"""A cheap check for what a plain model misses: curves, by a score test on binned residuals."""

from collections.abc import Mapping
from math import log

import numpy as np

from logitkit.arrays import Floats
from logitkit.dataset import Dataset
from logitkit.formula.design import Design
from logitkit.formula.edges import bin_numbers
from logitkit.formula.inputs import spread_rows
from logitkit.formula.screening import HOLDS_DATES
from logitkit.notes import Note
from logitkit.notes.flexible import CurvesMissed, DatesMissed
from logitkit.optimize import Predictor
from logitkit.runtime.threads import numerics

_BINS = 8
_MOST_ROWS = 8000  # enough to show a curve that is worthwhile
_MOST_CELLS = 500_000  # rows times the columns and outputs that are checked
_MOST_COLUMNS = 200
_LEAST_INFORMATION = 3.0  # in a bin, for its score to be nearly normal
_WORTHWHILE = 0.003  # of the loss


def missed_dates(left_out: Mapping[str, str]) -> list[Note]:
    """The note on the dates that a dot has left out, if it has."""
    columns = tuple(name for name, reason in left_out.items() if reason.startswith(HOLDS_DATES))
    return [DatesMissed(columns)] if columns else []


@numerics()
def missed_curves(
    dataset: Dataset, design: Design, predictor: Predictor, dispersion: float
) -> list[Note]:
    """The note on the numbers in which a curve would clearly lower the loss, the most first.

    The rows are in memory and independent, and the predictor is the one that was fitted to them.
    """
    problem, linear = dataset.problem, design.linear_columns
    if not 0 < len(linear) <= _MOST_COLUMNS:
        return []
    likelihood = predictor.likelihood
    most = min(_MOST_ROWS, _MOST_CELLS // (len(linear) * likelihood.outputs) + 1)
    rows = spread_rows(len(problem.labels), most)
    thinned = len(rows) < len(problem.labels)
    source = problem.source.take(rows).gathered() if thinned else problem.source
    weights, offset = (x if x is None else x[rows] for x in (problem.weights, problem.offset))
    eta = np.ascontiguousarray(predictor.linear(source, offset).T)
    target = likelihood.encode(problem.labels[rows])
    loss = likelihood.terms(eta, predictor.coefficients.cuts, target, weights)
    curvature = loss.curvature().diagonal
    residual, variance = loss.residual, dispersion * curvature
    # A row that is drawn whole, whatever its weight, has that weight twice in its variance.
    if weights is not None and (dataset.sampled or thinned):
        variance = variance * weights
    columns = source.select(np.array([*linear.values()])).dot(slice(None), np.eye(len(linear)))
    gains = dict(zip(linear, _gains(columns, residual, variance).tolist(), strict=True))
    # The gains are in units of the variance, which the loss has to be in too.
    least = _WORTHWHILE * loss.loss * float(curvature.sum() / variance.sum())
    found = sorted((name for name in gains if gains[name] > least), key=lambda name: -gains[name])
    return [CurvesMissed(tuple(found))] if found else []


def _gains(columns: Floats, residual: Floats, variance: Floats) -> Floats:
    """How far steps in each column would lower the loss; 0 where chance may do as much."""
    ordered = np.sort(columns[:, :: columns.shape[1] // 500 + 1])
    edges = ordered[:, ordered.shape[1] * np.arange(1, _BINS) // _BINS]
    # An edge at the least value would not set apart a spike there, such as many zeros.
    edges, by_row, sums = np.nextafter(edges, np.inf).tolist(), [*residual, *variance], []
    for x, cuts in zip(columns, edges, strict=True):
        bins = bin_numbers(x, cuts).astype(np.intp)
        sums.append([np.bincount(bins, values, _BINS) for values in by_row])
    scores, information = np.reshape(sums, (len(columns), 2, -1)).swapaxes(0, 1)
    used = information > _LEAST_INFORMATION
    df = np.maximum(used.sum(1) - 2 * len(residual), 0)  # a line has been fitted
    excess = (np.square(scores) / information).sum(1, where=used) - df
    # Chance passes this once in exp(surprise), by Laurent and Massart's (2000) bound.
    surprise = 5 + log(len(columns))
    return np.where(
        (df > 0) & (excess > 2 * np.sqrt(df * surprise) + 2 * surprise), excess / 2, 0.0
    )
