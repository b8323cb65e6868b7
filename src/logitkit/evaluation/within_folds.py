"""Ranking scores for cross-validation, which compare only rows of one fold.

A fold's model leans against the rows that it lacks, so the predictions of two folds are not on one
scale (Parker, Gunter and Bedo 2007).
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from logitkit.arrays import Floats
from logitkit.evaluation.calibration import Calibration, log_odds
from logitkit.evaluation.predictions import Predictions
from logitkit.evaluation.ranking import Ranking

_MOST_POINTS = 400


class WithinFolds:
    """Ranking scores that compare rows within folds.

    One class against the rest. A fold without rows on both sides adds nothing.
    """

    def __init__(self, predictions: Predictions, label: int) -> None:
        self._predictions, self._label = predictions, label
        self._folds = [Ranking(part, label) for part in predictions.by_fold() if len(part.labels)]
        self._rankings = [each for each in self._folds if each.defined]
        self._events = np.array([each.caught[-1] for each in self._rankings])
        self._pairs = self._events * [each.alarms[-1] for each in self._rankings]

    def _mean(self, score: Callable[[Ranking], float], weights: Floats) -> float:
        scores = [*map(score, self._rankings)]
        return float(np.average(scores, weights=weights)) if scores else np.nan

    def auc(self) -> float:
        """Over all pairs of rows that share a fold."""
        return self._mean(Ranking.auc, self._pairs)

    def auc_influence(self) -> Floats:
        """As that of a `Ranking`."""
        pairs = self._pairs.sum() or np.nan
        return np.concatenate(
            [
                np.nan_to_num(each.auc_influence()) * (each.caught[-1] * each.alarms[-1] / pairs)
                for each in self._folds
            ]
        )

    def ks(self) -> float:
        """That of the mean ROC curve. The mean of each fold's own largest gap would flatter."""
        rates, recalls = self.roc
        return float(abs(recalls - rates).max()) if self._rankings else np.nan

    def average_precision(self) -> float:
        """The folds' mean, by their events."""
        return self._mean(Ranking.average_precision, self._events)

    def lift(self) -> float:
        """The folds' mean, by their events."""
        return self._mean(Ranking.lift, self._events)

    def calibration_slope(self) -> tuple[float, float]:
        """With each fold's log-odds moved to the common mean; and its standard error."""
        if not self._rankings:
            return np.nan, np.nan
        labels, probabilities, decided, weights, units, folds, *_ = self._predictions
        assert folds is not None
        scores = log_odds(probabilities[:, self._label])
        sizes = np.maximum(np.bincount(folds, weights), 1e-300)
        centred = scores - (np.bincount(folds, weights * scores) / sizes)[folds]
        centred[abs(centred) < 1e-10] = 0.0
        moved = 1 / (1 + np.exp(-centred - np.average(scores, weights=weights)))
        alike = Predictions(labels - self._label, moved[:, None], decided, weights, units)
        return Calibration(Ranking(alike, 0)).slope()

    @cached_property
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
