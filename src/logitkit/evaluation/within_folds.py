"""Ranking scores for cross-validation, which compare only rows of one fold.

A fold's model leans against the rows that it lacks, so the predictions of two folds are not on one
scale (Parker, Gunter and Bedo 2007).
"""

import numpy as np

from logitkit.arrays import Floats
from logitkit.evaluation.predictions import Predictions
from logitkit.evaluation.ranking import Ranking

_MOST_POINTS = 400


class WithinFolds:
    """Ranking scores that compare rows within folds.

    One class against the rest. A fold without rows on both sides adds nothing.
    """

    def __init__(self, predictions: Predictions, label: int) -> None:
        self._predictions, self._label = predictions, label
        self._folds = folds = np.asarray(predictions.folds)
        events, others = (
            np.bincount(folds, predictions.weights * side)
            for side in (predictions.labels == label, predictions.labels != label)
        )
        starts, used = (
            folds.searchsorted(np.arange(len(events) + 1)),
            np.flatnonzero(events * others),
        )
        self._events, self._pairs = events[used], events[used] * others[used]
        self._rankings = [
            Ranking(predictions.take(np.arange(starts[k], starts[k + 1])), label) for k in used
        ]

    def scores(self) -> tuple[float, float, float, float]:
        """The AUC, average precision, lift and calibration slope."""
        if not self._rankings:
            return np.nan, np.nan, np.nan, np.nan
        area = np.average([each.auc()[0] for each in self._rankings], weights=self._pairs)
        by_fold = [(each.average_precision(), each.lift()) for each in self._rankings]
        precision, lift = np.average(by_fold, axis=0, weights=self._events)
        return float(area), float(precision), float(lift), self._calibration_slope()

    def _calibration_slope(self) -> float:
        """With each fold's log-odds moved to the common mean."""
        labels, probabilities, decided, weights, *_ = self._predictions
        scores = np.clip(probabilities[:, self._label], 1e-15, 1 - 1e-15)
        log_odds, folds = np.log(scores / (1 - scores)), self._folds
        centred = (
            log_odds - (np.bincount(folds, weights * log_odds) / np.bincount(folds, weights))[folds]
        )
        centred[abs(centred) < 1e-10] = 0.0
        moved = 1 / (1 + np.exp(-centred - np.average(log_odds, weights=weights)))
        return Ranking(
            Predictions(labels - self._label, moved[:, None], decided, weights), 0
        ).calibration_slope()

    def roc(self) -> Floats:
        """The folds' recalls, averaged at each false positive rate."""
        curves = [
            np.pad([each.alarms / each.alarms[-1], each.caught / each.caught[-1]], [(0, 0), (1, 0)])
            for each in self._rankings
        ]
        if not curves:
            return np.empty((2, 0))
        rates = np.unique(np.concatenate([rate for rate, _ in curves]))
        rates = rates if len(rates) <= _MOST_POINTS else np.linspace(0, 1, _MOST_POINTS)
        # A curve jumps where it has one rate twice, and interp takes the later of the two.
        sides = [
            [np.interp(-rates, -rate[::-1], recall[::-1]), np.interp(rates, rate, recall)]
            for rate, recall in curves
        ]
        return np.array([rates.repeat(2), np.average(sides, 0, self._pairs).T.ravel()])
