"""Predictions as sums, which add up over partitions."""

from typing import Any, NamedTuple

import numpy as np

from logitkit.arrays import Floats
from logitkit.evaluation.predictions import Predictions
from logitkit.evaluation.ranking import Ranking


class Tally(NamedTuple):
    """The confusion matrix and the summed losses of some predictions."""

    confusion: Floats
    losses: Floats
    """The log loss and the squared error."""

    @classmethod
    def of(cls, predictions: Predictions) -> "Tally":
        """For these rows."""
        labels, probabilities, decided, weights, *_ = predictions
        count, of_true_class = probabilities.shape[1], probabilities[np.arange(len(labels)), labels]
        cells = np.bincount(labels.astype(np.intp) * count + decided, weights, count * count)
        squares = np.einsum("ij,ij->i", probabilities, probabilities) - 2 * of_true_class + 1
        losses = -weights @ np.log(np.maximum(of_true_class, 1e-300)), weights @ squares
        return cls(cells.reshape(count, count), np.array(losses))


class Pooled(NamedTuple):
    """Predictions in bounded memory: each class's log-odds are pooled in steps of 0.005 or less."""

    sums: Tally
    steps: Floats
    """(classes, 3, steps): the weight outside and in the class, and the summed probability."""
    related: bool

    @classmethod
    def of(cls, predictions: Predictions) -> "Pooled":
        """For these rows."""
        labels, probabilities, _, weights, units, *_ = predictions
        steps, count = [], probabilities.shape[1]
        fineness = 200 * max(1, min(10 // count, 3))  # steps to a unit; few classes can afford more
        for label in range(int(count == 2), count):
            shares, event = np.clip(probabilities[:, label], 1e-8, 1 - 1e-8), labels == label
            places = ((np.log(shares / (1 - shares)) + 18.5) * fineness).astype(np.intp)
            steps.append(
                [
                    np.bincount(places, weights * part, 37 * fineness)
                    for part in (~event, event, shares)
                ]
            )
        return cls(Tally.of(predictions), np.array(steps), units is not None)

    def __add__(self, other: Any) -> "Pooled":
        sums = Tally(
            self.sums.confusion + other.sums.confusion, self.sums.losses + other.sums.losses
        )
        return Pooled(sums, self.steps + other.steps, self.related)

    def ranking(self, label: int) -> Ranking:
        """Of one class against the rest."""
        histogram = self.steps[label - len(self.sums.confusion)]
        events, places = np.nonzero(histogram[:2])
        scores = histogram[2, places] / histogram[:2, places].sum(0)
        # Related rows cannot be told apart any more. As one unit, they get no interval.
        units = np.zeros(len(places), np.intp) if self.related else None
        return Ranking(
            Predictions(events - 1, scores[:, None], events, histogram[events, places], units), 0
        )
