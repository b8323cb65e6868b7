"""A cheap check for what a plain model misses: curves, by a score test on binned residuals."""

from collections.abc import Mapping

import numpy as np

from logitkit.arrays import Floats
from logitkit.dataset import Dataset
from logitkit.formula.design import Design
from logitkit.formula.edges import bin_numbers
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
def missed_curves(dataset: Dataset, design: Design, predictor: Predictor) -> list[Note]:
    """The note on the numbers in which a curve would clearly lower the loss, the most first.

    The rows are in memory and independent, and the predictor is the one that was fitted to them.
    """
    problem, linear = dataset.problem, design.linear_columns
    if not 0 < len(linear) <= _MOST_COLUMNS:
        return []
    likelihood = predictor.likelihood
    most = min(_MOST_ROWS, _MOST_CELLS // (len(linear) * likelihood.outputs) + 1)
    count = len(problem.labels)
    rows = np.arange(0, count, -(-count // most))
    source = problem.source if len(rows) == count else problem.source.take(rows).gathered()
    weights, offset = (x if x is None else x[rows] for x in (problem.weights, problem.offset))
    eta = np.ascontiguousarray(predictor.linear(source, offset).T)
    target = likelihood.encode(problem.labels[rows])
    loss = likelihood.terms(eta, predictor.coefficients.cuts, target, weights)
    residual, variance = loss.residual, loss.curvature().diagonal
    if dataset.sampled:  # a weighted residual's variance has the weight twice
        variance = variance * weights
    columns = source.select(np.array([*linear.values()])).dot(slice(None), np.eye(len(linear)))
    surprise = 5 + np.log(len(linear))
    gains = {
        name: _gain(x, residual, variance, surprise)
        for name, x in zip(linear, columns, strict=True)
    }
    found = sorted(
        (name for name in gains if gains[name] > _WORTHWHILE * loss.loss), key=gains.__getitem__
    )
    return [CurvesMissed(tuple(found[::-1]))] if found else []


def _gain(x: Floats, residual: Floats, variance: Floats, surprise: float) -> float:
    """How far steps in x would lower the loss; 0 if chance does as much once in exp(surprise)."""
    ordered = np.sort(x[:: len(x) // 500 + 1])
    edges = ordered[len(ordered) * np.arange(1, _BINS) // _BINS]
    # An edge at the least value would not set apart a spike there, such as many zeros.
    bins = bin_numbers(x, np.nextafter(edges, np.inf).tolist()).astype(np.intp)
    scores, information = (
        np.array([np.bincount(bins, row) for row in each]) for each in (residual, variance)
    )
    used = information > _LEAST_INFORMATION
    df = max(int(used.sum()) - 2 * len(used), 0)  # a line has been fitted
    excess = float((scores[used] ** 2 / information[used]).sum()) - df
    # The tail of a chi-square, as Laurent and Massart (2000) bound it.
    return excess / 2 if df and excess > 2 * np.sqrt(df * surprise) + 2 * surprise else 0.0
