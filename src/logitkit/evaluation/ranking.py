"""How well one class's probability orders the rows."""

from math import nan, sqrt

import numpy as np

from logitkit.arrays import Floats
from logitkit.evaluation.predictions import Predictions


class Ranking:
    """Rows in groups of equal probability, the highest first."""

    def __init__(self, predictions: Predictions, label: int) -> None:
        self.predictions, self.events = predictions, predictions.labels == label
        scores = np.ascontiguousarray(predictions.probabilities[:, label])
        self._order = order = np.argsort(scores)[::-1]
        scores, weights, events = scores[order], predictions.weights[order], self.events[order]
        # Equal rows tie, whatever the rounding in their products.
        first = np.concatenate([[True], scores[1:] < scores[:-1] * (1 - 1e-14)])
        self.scores, self._groups = scores[first], first.cumsum() - 1
        self.positive = np.bincount(self._groups, weights * events)
        self.negative = np.bincount(self._groups, weights * ~events)
        self.caught, self.alarms = self.positive.cumsum(), self.negative.cumsum()

    @property
    def defined(self) -> bool:
        """Whether there are rows both in and outside the class."""
        return bool(self.caught[-1] and self.alarms[-1])

    def by_entry(self, values: Floats) -> Floats:
        """From a value for each group to one for each entry of the predictions."""
        spread = np.empty(len(self._order))
        spread[self._order] = values[self._groups]
        return spread

    def flagged_at(self, thresholds: Floats) -> tuple[Floats, Floats]:
        """The weight in and outside the class, from each probability on."""
        count = len(self.scores) - self.scores[::-1].searchsorted(thresholds)
        return (count > 0) * self.caught[count - 1], (count > 0) * self.alarms[count - 1]

    def _beats(self) -> Floats:
        """The share of the rows outside the class that each group outranks, ties halved."""
        return np.asarray(1 - (self.alarms - self.negative / 2) / self.alarms[-1])

    def auc(self) -> float:
        """The chance that a row of the class outranks another."""
        return float(self.positive @ self._beats() / self.caught[-1]) if self.defined else nan

    def auc_influence(self) -> Floats:
        """What one observation of each entry adds to the AUC's error: its centred placement."""
        if not self.defined:
            return np.full(len(self.events), nan)
        area, events, others = self.auc(), self.caught[-1], self.alarms[-1]
        beaten = (self.caught - self.positive / 2) / events
        sides = (self._beats() - area) / events, (beaten - area) / others
        return np.where(self.events, *map(self.by_entry, sides))

    def auc_error(self, influence: Floats) -> float:
        """DeLong's standard error, or Obuchowski's form of it for related rows."""
        if self.predictions.units is not None:
            return sqrt(self.predictions.variance_between_units(influence[None])[0, 0])
        sizes = np.array([self.alarms[-1], self.caught[-1]])
        if sizes.min() <= 1:
            return nan
        squares = np.bincount(self.events, self.predictions.weights * influence**2)
        return sqrt(squares @ (sizes / (sizes - 1)))

    def ks(self) -> float:
        """Kolmogorov and Smirnov's largest gap between the two sides' distributions."""
        if not self.defined:
            return nan
        return float(abs(self.caught / self.caught[-1] - self.alarms / self.alarms[-1]).max())

    def average_precision(self) -> float:
        """The area under the precision-recall steps."""
        precision = self.caught / (self.caught + self.alarms)
        return float(self.positive @ precision / self.caught[-1]) if self.defined else nan

    def lift(self, share: float = 0.1) -> float:
        """How many times commoner the class is among this share of the highest scores."""
        flagged = np.concatenate([[0], self.caught + self.alarms])
        caught = np.interp(share * flagged[-1], flagged, np.concatenate([[0], self.caught]))
        return float(caught / self.caught[-1] / share) if self.defined else nan
