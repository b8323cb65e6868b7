"""How well one class's probability orders the rows, and how well it is calibrated."""

from functools import cached_property
from math import nan, sqrt
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats, Mask
from logitkit.evaluation.predictions import Predictions
from logitkit.families import Binary
from logitkit.matrices import Dense
from logitkit.optimize import Problem, solve

_CURVE_POINTS = 400
_EXACT_GROUPS = 50_000  # past this, calibration is fitted to log-odds pooled in steps of 0.005
_DECISIONS = np.arange(1, 100) / 100
_BINS = 10


class Curves(NamedTuple):
    """Tables for plots, each as columns by name."""

    cuts: dict[str, Floats]
    """By threshold: the ROC, precision-recall and lift curves."""
    calibration: dict[str, Floats]
    decisions: dict[str, Floats]
    roc: Floats
    """(2, points): false positive rates and recalls, with the area that the AUC gives."""


class Ranking:
    """Rows in groups of equal probability, the highest first."""

    def __init__(self, predictions: Predictions, label: int) -> None:
        scores = np.ascontiguousarray(predictions.probabilities[:, label])
        order = np.argsort(scores)[::-1]
        scores, self._weights = scores[order], predictions.weights[order]
        self._events: Mask = (predictions.labels == label)[order]
        self._units = None if predictions.units is None else predictions.units[order]
        # Equal rows tie, whatever the rounding in their products.
        first = np.concatenate([[True], scores[1:] < scores[:-1] * (1 - 1e-14)])
        self.scores, self._groups = scores[first], first.cumsum() - 1
        self.positive = np.bincount(self._groups, self._weights * self._events)
        self.negative = np.bincount(self._groups, self._weights * ~self._events)
        self.caught, self.alarms = self.positive.cumsum(), self.negative.cumsum()

    @property
    def defined(self) -> bool:
        """Whether there are rows both in and outside the class."""
        return bool(self.caught[-1] and self.alarms[-1])

    def auc(self) -> tuple[float, float]:
        """With DeLong's standard error, or Obuchowski's form of it for related rows."""
        if not self.defined:
            return nan, nan
        events, others = self.caught[-1], self.alarms[-1]
        beats = 1 - (self.alarms - self.negative / 2) / others
        beaten = (self.caught - self.positive / 2) / events
        area = float(self.positive @ beats / events)
        if self._units is None:
            sides = (self.positive, beats, events), (self.negative, beaten, others)
            if min(events, others) <= 1:
                return area, nan
            return area, sqrt(
                sum(mass @ (placement - area) ** 2 / (n * (n - 1)) for mass, placement, n in sides)
            )
        placements = (beats - area) / events, (beaten - area) / others
        placement = np.where(self._events, placements[0][self._groups], placements[1][self._groups])
        sums, count = (
            np.bincount(self._units, placement * self._weights),
            len(np.unique(self._units)),
        )
        return area, sqrt(sums @ sums * count / (count - 1)) if count > 1 else nan

    def average_precision(self) -> float:
        """The area under the precision-recall steps."""
        precision = self.caught / (self.caught + self.alarms)
        return float(self.positive @ precision / self.caught[-1]) if self.defined else nan

    def lift(self, share: float = 0.1) -> float:
        """How many times commoner the class is among this share of the highest scores."""
        flagged = np.concatenate([[0], self.caught + self.alarms])
        caught = np.interp(share * flagged[-1], flagged, np.concatenate([[0], self.caught]))
        return float(caught / self.caught[-1] / share) if self.defined else nan

    @cached_property
    def _calibration(self) -> tuple[Problem, Floats]:
        """The regression of the outcome on the predicted log-odds, and those."""
        scores = np.clip(self.scores, 1e-15, 1 - 1e-15)
        log_odds, parts = np.log(scores / (1 - scores)), []
        for mass in self.negative, self.positive:
            pooled = log_odds
            if len(scores) > _EXACT_GROUPS:
                steps = ((log_odds + 35) * 200).astype(np.intp)
                mass, sums = np.bincount(steps, mass), np.bincount(steps, mass * log_odds)
                pooled = sums / np.maximum(mass, 1e-300)
            parts.append(np.array([pooled, mass])[:, mass > 0])
        (x, weights), counts = np.hstack(parts), np.array([part.shape[1] for part in parts])
        return Problem(Dense(x[:, None]), np.arange(2).repeat(counts), counts, Binary(), weights), x

    def calibration_slope(self) -> float:
        """That of the outcome on the predicted log-odds."""
        if not self.defined:
            return nan
        line = solve(self._calibration[0], 1e-14)
        return float(line.coefficients.slopes[0, 0]) if line.converged and not line.aliased else nan

    def calibration_intercept(self) -> float:
        """At a slope of 1."""
        if not self.defined:
            return nan
        problem, x = self._calibration
        level = solve(problem._replace(source=Dense(np.empty((len(x), 0))), offset=x), 1e-14)
        return float(level.coefficients.intercepts[0])

    def curves(self) -> Curves:
        """Thinned to what a plot can show."""
        events, others = self.caught[-1] or nan, self.alarms[-1] or nan
        flagged = self.caught + self.alarms
        kept = np.arange(len(flagged))
        if len(kept) > _CURVE_POINTS:
            path = self.caught / (self.caught[-1] or 1) + self.alarms / (self.alarms[-1] or 1)
            kept = np.unique(path.searchsorted(np.linspace(0, path[-1], _CURVE_POINTS)))
        precision = self.caught[kept] / flagged[kept]
        cuts = {
            "threshold": self.scores[kept],
            "recall": self.caught[kept] / events,
            "false_positive_rate": self.alarms[kept] / others,
            "precision": precision,
            "share_flagged": flagged[kept] / flagged[-1],
            "lift": precision * flagged[-1] / events,
        }
        mass = self.positive + self.negative
        middles = (flagged - mass / 2) / flagged[-1]
        starts = np.unique(middles.searchsorted(np.arange(_BINS) / _BINS).clip(0, len(mass) - 1))
        n, expected, observed = (
            np.add.reduceat(values, starts)[::-1]
            for values in (mass, mass * self.scores, self.positive)
        )
        calibration = {"predicted": expected / n, "observed": observed / n, "n": n}
        last = len(mass) - self.scores[::-1].searchsorted(_DECISIONS) - 1
        odds = _DECISIONS / (1 - _DECISIONS)
        decisions = {
            "threshold": _DECISIONS,
            "net_benefit": (last >= 0)
            * (self.caught[last] - odds * self.alarms[last])
            / flagged[-1],
            "treat_all": (self.caught[-1] - odds * self.alarms[-1]) / flagged[-1],
        }
        roc = np.pad([cuts["false_positive_rate"], cuts["recall"]], [(0, 0), (1, 0)])
        return Curves(cuts, calibration, decisions, roc)
