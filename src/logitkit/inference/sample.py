"""The rows behind a fit, as the user gave them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.data.columns import Column
from logitkit.families.base import weighted
from logitkit.formula.inputs import Population
from logitkit.inference.findings import Grouping
from logitkit.optimize import Coefficients, Problem
from logitkit.partitions import Partitions

T = TypeVar("T")


@dataclass(frozen=True)
class Sample:
    """The rows behind a fit, as the user gave them.

    With `trials`, the labels of `rows` are each row's number of events.
    """

    rows: Problem
    columns: Mapping[str, Column]
    index: Any
    trials: Floats | None = None
    sampled: bool = False
    """Whether the weights are sampling weights, with a mean of 1, and not counts."""
    clusters: Integers | None = None
    strata: Integers | None = None
    nonparallel: Integers = field(default_factory=lambda: np.empty(0, np.intp))
    """The columns that have a slope at each threshold."""
    prevalence: Floats | None = None
    """Each class's share of the population, where the sample was drawn by class."""
    start: Coefficients | None = None
    """A fit that is known to be close."""

    @cached_property
    def _by_outcome(self) -> tuple[Integers, Integers, Floats]:
        counts = self.counts(slice(None)).T
        homes, labels = np.nonzero(counts)
        return homes, labels, counts[homes, labels]

    @cached_property
    def problem(self) -> Problem:
        """What the solvers fit: a row of trials becomes a weighted row for each outcome."""
        if self.trials is None:
            return self.rows
        homes, labels, weights = self._by_outcome
        return self.rows._replace(
            source=self.rows.source.take(homes).gathered(),
            labels=labels,
            counts=np.bincount(labels, minlength=2),
            weights=weights,
            offset=None if self.rows.offset is None else self.rows.offset[homes],
        )

    def per_problem_row(self, values: Integers) -> Integers:
        """One value for each row of `problem`."""
        return values if self.trials is None else values[self._by_outcome[0]]

    @property
    def repeats(self) -> Floats | None:
        """How many independent copies each row stands for."""
        return None if self.sampled else self.rows.weights

    def counts(self, rows: slice | Integers) -> Floats:
        """(classes, rows): the weight of each class in one copy of each row."""
        labels, weights = self.rows.labels[rows], self.rows.weights
        if self.trials is not None:
            return np.array([self.trials[rows] - labels, labels])
        indicators = np.arange(self.rows.likelihood.n_classes)[:, None] == labels
        return np.asarray(
            indicators * (weights[rows] if self.sampled and weights is not None else 1.0)
        )

    def map_reduce(self, task: Callable[["Sample"], T], combine: Callable[[T, T], T]) -> T:
        """Run a task on each part of the rows that is in one memory."""
        return task(self)

    @property
    def n_independent(self) -> float:
        """How many rows there are, each copy counted."""
        return self.rows.source.n_rows if self.repeats is None else float(self.repeats.sum())

    @property
    def is_plain(self) -> bool:
        """Whether its observations are single and independent, so that the model's errors hold."""
        return not self.sampled and self.clusters is None and self.grouping() is None

    def grouping(self) -> Grouping | None:
        """With trials."""
        return None if self.trials is None else Grouping.of(self.rows.labels, self.trials)

    def class_ratios(self) -> Floats:
        """Each class's share of the population over its share of the sample."""
        totals = self.problem.totals()
        shares = totals / totals.sum()
        return np.ones(len(totals)) if self.prevalence is None else self.prevalence / shares

    def population(self) -> Population:
        """The rows, weighted to stand for the population."""
        weights = self.rows.weights
        if self.trials is not None or self.prevalence is not None:
            weights = weighted(self.class_ratios() @ self.counts(slice(None)), self.repeats)
        return Population(self.rows.source, self.columns, self.rows.offset, weights)

    def select(self, columns: Integers) -> "Sample":
        """The same rows with fewer of the design's columns."""
        nonparallel = np.flatnonzero(np.isin(columns, self.nonparallel))
        return replace(self, rows=self.rows.select(columns), nonparallel=nonparallel)


@dataclass(frozen=True, kw_only=True)
class PartitionedSample(Sample):
    """Rows in partitions, each of which is a `Sample`. Any `clusters` here are only a mark."""

    parts: Partitions
    stand_in: Population
    """Some of the rows, weighted to stand for all."""
    units: float
    grouped: Grouping | None = None

    def map_reduce(self, task: Callable[[Sample], T], combine: Callable[[T, T], T]) -> T:
        return self.parts.map_reduce(task, combine)

    @property
    def n_independent(self) -> float:
        return self.units

    def grouping(self) -> Grouping | None:
        return self.grouped

    def population(self) -> Population:
        return self.stand_in
