"""A table's rows as a model reads them, before any encoding is learned."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.evaluation import Predictions
from logitkit.solvers.prediction import decide
from logitkit.tables.columns import Column, Factor, row_place


@dataclass(frozen=True)
class Cases:
    """With `trials`, `labels` counts each row's events."""

    columns: Mapping[str, Column]
    labels: Integers
    classes: tuple[Any, ...]
    index: Any
    weights: Floats | None = None
    sampled: bool = False
    offset: Floats | None = None
    trials: Floats | None = None
    clusters: Integers | None = None
    strata: Integers | None = None
    place: Callable[[int], str] = row_place

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def groups(self) -> Integers | None:
        """What resampling keeps whole."""
        return self.strata if self.clusters is None else self.clusters

    @property
    def repeats(self) -> Floats | None:
        """How many independent copies each row stands for."""
        return None if self.sampled else self.weights

    def totals(self) -> Floats:
        """The weight of each class."""
        if self.trials is None:
            return np.bincount(self.labels, self.weights, len(self.classes))
        return np.array([self.trials.sum() - self.labels.sum(), self.labels.sum()])

    def take(self, rows: Integers, weights: Floats | None = None) -> "Cases":
        """Chosen rows, with new weights if they are given. Groups keep their numbers."""

        def own(values: Any) -> Any:
            return None if values is None else values[rows]

        return replace(
            self,
            columns={name: column.take(rows) for name, column in self.columns.items()},
            labels=self.labels[rows],
            index=rows if isinstance(self.index, range) else self.index[rows],
            weights=own(self.weights) if weights is None else weights,
            offset=own(self.offset),
            trials=own(self.trials),
            clusters=own(self.clusters),
            strata=own(self.strata),
            place=lambda row: self.place(int(rows[row])),
        )

    def normalised(self) -> "Cases":
        """With any sampling weights scaled to a mean of 1."""
        if not self.sampled or self.weights is None:
            return self
        return replace(self, weights=self.weights / self.weights.mean())

    def observed(self) -> "Cases":
        """Without the classes that no row has."""
        if self.trials is not None:
            return self
        outcome = Factor(self.labels, self.classes).observed()
        return replace(self, labels=outcome.codes, classes=outcome.levels)

    def beside(
        self, probabilities: Floats, threshold: float | None, ratios: Floats | None, rows: Integers
    ) -> Predictions:
        """`ratios` reweights the classes. `rows` numbers these rows among those of other folds."""
        labels, units = self.labels, self.groups
        weights = np.ones(len(self)) if self.weights is None else self.weights
        if units is None and (self.sampled or ratios is not None):
            units = rows
        if self.trials is not None:
            counts = np.column_stack([self.trials - labels, labels])
            homes, labels = np.nonzero(counts)
            weights, probabilities = counts[homes, labels], probabilities[homes]
            units = None if units is None else units[homes]
        weights = weights if ratios is None else weights * ratios[labels]
        return Predictions(labels, probabilities, decide(probabilities, threshold), weights, units)
