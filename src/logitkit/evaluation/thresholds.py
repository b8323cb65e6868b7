"""The probability from which a binary model predicts its event."""

from contextlib import suppress
from math import inf
from typing import NamedTuple

import numpy as np

from logitkit.errors import OptionError
from logitkit.evaluation.predictions import Predictions
from logitkit.evaluation.ranking import Ranking


class ThresholdRule(NamedTuple):
    """A threshold, or the way to choose one.

    Its kind is "fixed", "f1", "recall", or "costs" with a miss's cost in false alarms.
    """

    kind: str
    value: float = 0.0

    @classmethod
    def read(cls, given: float | str) -> "ThresholdRule":
        """A number, "f1", "recall=0.9" or "costs=1:5"."""
        kind, _, value = str(given).lower().replace(" ", "").partition("=")
        with suppress(ValueError):
            if kind == "f1" and not value:
                return cls(kind)
            if kind == "recall" and 0 < float(value) <= 1:
                return cls(kind, float(value))
            if kind == "costs":
                alarm, miss = map(float, value.split(":"))
                if 0 < alarm < inf and 0 < miss < inf:
                    return cls(kind, miss / alarm)
            elif not value and 0 <= float(kind) <= 1:
                return cls("fixed", float(kind))
        raise OptionError(
            "threshold must be from 0 to 1, or 'f1', 'recall=0.9', or 'costs=1:5' for the cost of "
            f"a false alarm and of a miss; not {given!r}."
        )

    def choose(self, predictions: Predictions) -> float:
        """Halfway between the last probability that should be flagged and the next."""
        ranking = Ranking(predictions, 1)
        caught, alarms = (
            np.concatenate([[0], totals]) for totals in (ranking.caught, ranking.alarms)
        )
        if self.kind == "recall":
            best = (caught >= self.value * caught[-1] * (1 - 1e-12)).argmax()
        elif self.kind == "f1":
            best = (caught / (caught + alarms + caught[-1])).argmax()
        else:
            best = (alarms - self.value * caught).argmin()
        edges = np.concatenate([[1.0], ranking.scores, [0.0]])
        return float(edges[best : best + 2].mean())
