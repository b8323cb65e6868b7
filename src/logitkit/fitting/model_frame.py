"""A table's rows as a model reads them, before any encoding is learned."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.data.columns import Column, Factor, row_place
from logitkit.data.observations import sampling_weights
from logitkit.dataset.survey import SurveyDesign
from logitkit.evaluation import Predictions
from logitkit.optimize.prediction import decide


@dataclass(frozen=True)
class ModelFrame:
    """A model's input columns, outcome and weights, before any encoding.

    With `trials`, `labels` counts each row's events.
    """

    columns: Mapping[str, Column]
    labels: Integers
    classes: tuple[Any, ...]
    index: Any
    weights: Floats | None = None
    sampled: bool = False
    by_keyword: Mapping[str, Any] = field(default_factory=dict)
    """Each other column that a keyword names: its numbers, or a number for each of its labels."""
    trials: Floats | None = None
    place: Callable[[int], str] = row_place
    survey: SurveyDesign | None = None

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def offset(self) -> Floats | None:
        return self.by_keyword.get("offset")

    @property
    def clusters(self) -> Integers | None:
        return self.by_keyword.get("cluster")

    @property
    def strata(self) -> Integers | None:
        return self.by_keyword.get("strata")

    def with_columns(self, **by_keyword: Any) -> "ModelFrame":
        """With other values for these keywords."""
        return replace(self, by_keyword={**self.by_keyword, **by_keyword})

    @property
    def groups(self) -> Integers | None:
        """What resampling keeps whole."""
        kinds = (self.by_keyword.get(keyword) for keyword in ("cluster", "strata", "hold_out"))
        return next((groups for groups in kinds if groups is not None), None)

    @property
    def kept_whole(self) -> Literal["sets", "clusters", None]:
        """What those groups are, unless they are a random term's."""
        if self.clusters is not None:
            return "clusters"
        return None if self.strata is None else "sets"

    @property
    def repeats(self) -> Floats | None:
        """How many independent copies each row stands for."""
        return None if self.sampled else self.weights

    def totals(self) -> Floats:
        """The weight of each class."""
        if self.trials is None:
            return np.bincount(self.labels, self.weights, len(self.classes))
        return np.array([self.trials.sum() - self.labels.sum(), self.labels.sum()])

    def seen_classes(self) -> list[Any]:
        """Those that have some weight."""
        return [label for label, total in zip(self.classes, self.totals(), strict=True) if total]

    def row_counts(self) -> Integers:
        """`Problem.counts`. With trials they are 0, as `Dataset.problem` counts for itself."""
        if self.trials is not None:
            return np.zeros(2, np.intp)
        return np.bincount(self.labels, minlength=len(self.classes))

    def take(self, rows: Integers, weights: Floats | None = None) -> "ModelFrame":
        """Chosen rows, with new weights if they are given. Groups keep their numbers."""

        def chosen(values: Any) -> Any:
            return None if values is None else values[rows]

        return replace(
            self,
            columns={name: column.take(rows) for name, column in self.columns.items()},
            labels=self.labels[rows],
            index=rows if isinstance(self.index, range) else self.index[rows],
            weights=chosen(self.weights) if weights is None else weights,
            by_keyword={keyword: values[rows] for keyword, values in self.by_keyword.items()},
            trials=chosen(self.trials),
            place=lambda row: self.place(int(rows[row])),
            survey=self.survey and self.survey.take(rows),
        )

    @property
    def size(self) -> int:
        """How many observations there are."""
        return len(self) if self.sampled else round(self.totals().sum())

    def normalised(self, mean_weight: float | None = None) -> "ModelFrame":
        """With any sampling weights scaled to a mean of 1."""
        if not self.sampled or self.weights is None:
            return self
        return replace(self, weights=sampling_weights(self.weights, mean_weight))

    def observed(self) -> "ModelFrame":
        """Without the classes that no row has."""
        if self.trials is not None:
            return self
        outcome = Factor(self.labels, self.classes).observed()
        return replace(self, labels=outcome.codes, classes=outcome.levels)

    def beside(
        self, probabilities: Floats, threshold: float | None, ratios: Floats | None, rows: Integers
    ) -> Predictions:
        """Predictions for these rows, with their true classes and their weights.

        `ratios` reweights the classes. `rows` numbers these rows among those of other folds.
        """
        labels, units = self.labels, self.groups
        weights = np.ones(len(self)) if self.weights is None else self.weights
        if units is None and (self.sampled or ratios is not None):
            units = rows
        if self.trials is not None:
            counts = np.column_stack([self.trials - labels, labels])
            homes, labels = np.nonzero(counts)
            weights, probabilities = counts[homes, labels], probabilities[homes]
            units, rows = None if units is None else units[homes], rows[homes]
        weights = weights if ratios is None else weights * ratios[labels]
        decided = decide(probabilities, threshold)
        return Predictions(labels, probabilities, decided, weights, units, rows=rows)
