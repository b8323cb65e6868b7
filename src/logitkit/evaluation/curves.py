"""The tables behind the plots of one class against the rest."""

from math import nan
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats
from logitkit.evaluation.gains import cutoff_table, gains_table
from logitkit.evaluation.ranking import Ranking

BANDS = 10

_CURVE_POINTS = 400
_DECISIONS = np.arange(1, 100) / 100


class Curves(NamedTuple):
    """Tables that are thinned to what a plot can show, each as columns by name."""

    cuts: dict[str, Floats]
    """By threshold: the ROC, precision-recall and lift curves."""
    gains: dict[str, Floats]
    cutoffs: dict[str, Floats]
    """At the edges between the bands of `gains`."""
    decisions: dict[str, Floats]
    roc: Floats
    """(2, points): false positive rates and recalls, with the area that the AUC gives."""

    @classmethod
    def of(cls, ranking: Ranking) -> "Curves":
        """For these ranked rows."""
        cuts, gains = _cuts(ranking), gains_table(ranking, BANDS)
        roc = np.pad([cuts["false_positive_rate"], cuts["recall"]], [(0, 0), (1, 0)])
        return cls(cuts, gains, cutoff_table(ranking, gains["low"][:-1]), _decisions(ranking), roc)

    @property
    def calibration(self) -> dict[str, Floats]:
        """Predicted and observed rates by band, rising."""
        names = {"predicted": "predicted", "observed": "event_rate", "n": "n"}
        return {name: self.gains[source][::-1] for name, source in names.items()}


def _cuts(ranking: Ranking) -> dict[str, Floats]:
    caught, alarms = ranking.caught, ranking.alarms
    events, others, flagged = caught[-1] or nan, alarms[-1] or nan, caught + alarms
    kept = np.arange(len(flagged))
    if len(kept) > _CURVE_POINTS:
        path = caught / (caught[-1] or 1) + alarms / (alarms[-1] or 1)
        kept = np.unique(path.searchsorted(np.linspace(0, path[-1], _CURVE_POINTS)))
    precision = caught[kept] / flagged[kept]
    return {
        "threshold": ranking.scores[kept],
        "recall": caught[kept] / events,
        "false_positive_rate": alarms[kept] / others,
        "precision": precision,
        "share_flagged": flagged[kept] / flagged[-1],
        "lift": precision * flagged[-1] / events,
    }


def _decisions(ranking: Ranking) -> dict[str, Floats]:
    caught, alarms = ranking.flagged_at(_DECISIONS)
    events, others, odds = ranking.caught[-1], ranking.alarms[-1], _DECISIONS / (1 - _DECISIONS)
    return {
        "threshold": _DECISIONS,
        "net_benefit": (caught - odds * alarms) / (events + others),
        "treat_all": (events - odds * others) / (events + others),
    }
