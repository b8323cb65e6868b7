"""Tallies of rows that come in batches: their stability index, and their scores' performance."""

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.evaluation.calibration import Calibration, log_odds
from logitkit.evaluation.predictions import Predictions
from logitkit.evaluation.ranking import Ranking

_EXACT_ROWS = 50_000
_STEP = 0.002  # of log-odds, within which more rows than that are pooled


def stability_parts(expected: Floats, actual: Floats, sizes: Floats) -> Floats:
    """Each bin's part of the population stability index, from two samples' shares.

    A bin that only one sample has counts as half a row of the other, whose size is in `sizes`.
    """
    sides = zip((expected, actual), sizes, strict=True)
    low, high = (np.where(shares > 0, shares, 0.5 / max(n, 1.0)) for shares, n in sides)
    return np.where(expected + actual > 0, (high - low) * np.log(high / low), 0.0)


class OutcomeTally:
    """One class's predicted probabilities beside whether it occurred, in bounded memory."""

    def __init__(self) -> None:
        self._parts: list[Floats] = []
        self._n_new = 0

    def add(self, probabilities: Floats, occurred: Integers, weights: Floats) -> None:
        """Take in more rows."""
        self._parts.append(np.array([probabilities, occurred, weights], np.float64))
        self._n_new += len(weights)
        if self._n_new > _EXACT_ROWS:
            self._parts, self._n_new = [_pooled(np.hstack(self._parts))], 0

    def figures(self) -> dict[str, float]:
        """Discrimination and calibration. What these rows do not determine is NaN."""
        predicted, occurred, weights = np.hstack(self._parts)
        labels, both = occurred.astype(np.intp), np.column_stack([1 - predicted, predicted])
        ranking = Ranking(Predictions(labels, both, labels, weights), 1)
        calibration, auc = Calibration(ranking), ranking.auc()
        return {
            "outcomes": float(weights.sum()),
            "predicted": float(np.average(predicted, weights=weights)),
            "event_rate": float(np.average(occurred, weights=weights)),
            "auc": auc,
            "gini": 2 * auc - 1,
            "ks": ranking.ks(),
            "calibration_intercept": calibration.intercept()[0],
            "calibration_slope": calibration.slope()[0],
            "brier": float(np.average((predicted - occurred) ** 2, weights=weights)),
        }


def _pooled(rows: Floats) -> Floats:
    """Rows of nearly equal log-odds at their mean probability, once for each outcome."""
    predicted, occurred, weights = rows
    steps = np.floor(log_odds(predicted) / _STEP).astype(np.intp)
    steps -= steps.min()
    sizes = np.bincount(2 * steps + occurred.astype(np.intp), weights)
    used = np.flatnonzero(sizes)
    means = (
        np.bincount(steps, weights * predicted)[used // 2] / np.bincount(steps, weights)[used // 2]
    )
    return np.array([means, used % 2, sizes[used]])
