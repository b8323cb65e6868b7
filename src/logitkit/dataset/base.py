"""The encoded rows of a fit. Those in memory are the case of one partition."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import lgamma
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.data.columns import Column
from logitkit.data.observations import sampling_weights
from logitkit.dataset.survey import SurveyDesign
from logitkit.errors import DataError
from logitkit.families.base import weighted
from logitkit.formula.design import Design
from logitkit.formula.expressions import Variable
from logitkit.formula.inputs import Population
from logitkit.formula.random_terms import RandomDesign
from logitkit.notes import Note
from logitkit.optimize import Coefficients, Problem, Solution, solve, solve_fully

T = TypeVar("T")
_NO_COLUMNS = np.empty(0, np.intp)


class Grouping(NamedTuple):
    """What rows of several trials add to a fit that sees each trial alone."""

    rows: int
    log_binomials: float
    saturated_loss: float

    @classmethod
    def of(cls, events: Floats, trials: Floats) -> "Grouping":
        """The sums over these rows."""
        counts = np.array([trials - events, events])
        shares = np.where(counts > 0, counts / trials, 1.0)
        binomials = _log_factorials(trials) - _log_factorials(counts)
        return cls(len(trials), binomials, -float((counts * np.log(shares)).sum()))


def _log_factorials(counts: Floats) -> float:
    values, uses = np.unique(counts, return_counts=True)
    return float(uses @ [lgamma(value + 1) for value in values])


@dataclass(frozen=True)
class Dataset:
    """The encoded rows of a fit, each as the user gave it. Work on all of them is a `map_reduce`.

    With `trials`, the labels of `rows` are each row's number of events.
    """

    in_memory: ClassVar[bool] = True
    """Whether its arrays hold all the rows, and not only a sample of them."""

    rows: Problem
    columns: Mapping[str, Column]
    index: Any
    trials: Floats | None = None
    sampled: bool = False
    """Whether the weights are sampling weights, with a mean of 1, and not counts."""
    by_keyword: Mapping[str, Any] = field(default_factory=dict)
    """Each column that a keyword names, weights aside. Labels are numbered from 0."""
    nonparallel: Integers = field(default_factory=lambda: _NO_COLUMNS)
    """The columns that have a slope at each threshold."""
    prevalence: Floats | None = None
    """Each class's share of the population, where the sample was drawn by class."""
    start: Coefficients | None = None
    """A fit that is known to be close."""
    unfinished: Solution | None = None
    """A less accurate solution of this very problem."""
    survey: SurveyDesign | None = None

    @property
    def clusters(self) -> Integers | None:
        return self.by_keyword.get("cluster")

    @property
    def strata(self) -> Integers | None:
        return self.by_keyword.get("strata")

    def clustered_by(self, clusters: Integers | None) -> "Dataset":
        """The same rows in these clusters, or in none."""
        return replace(self, by_keyword={**self.by_keyword, "cluster": clusters})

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

    def map_reduce(self, task: Callable[["Dataset"], T], combine: Callable[[T, T], T]) -> T:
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
        """What rows of several trials add to the likelihood, if there are trials."""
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

    def means(self) -> Floats | Callable[[], Floats]:
        """The population's mean of each column, or a way to work that out later."""
        rows = self.population()
        return lambda: rows.source.moments(rows.weights)[0]

    def select(self, columns: Integers) -> "Dataset":
        """The same rows with fewer of the design's columns."""
        nonparallel = np.flatnonzero(np.isin(columns, self.nonparallel))
        return replace(
            self,
            rows=self.rows.select(columns),
            nonparallel=nonparallel,
            start=None,
            unfinished=None,
        )

    def as_sampled(self, mean_weight: float | None = None) -> "Dataset":
        """With its weights as sampling weights. `mean_weight` is that of all partitions."""
        weights = sampling_weights(np.asarray(self.rows.weights), mean_weight)
        rows = self.rows._replace(weights=weights)
        return replace(self, rows=rows, sampled=True, unfinished=None)

    def continuing(self, solution: Solution) -> "Dataset":
        """The same rows, to be solved exactly from this solution on."""
        return replace(self, start=solution.coefficients, unfinished=solution)

    def solve(self) -> Solution:
        """The solution, to the precision that inference needs."""
        solution = self.unfinished and solve(self.problem, resume=self.unfinished)
        if not solution or not solution.converged:
            solution = solve_fully(self.problem, self.start)
        if not solution.theta.size:
            raise DataError("Nothing can be fitted: every column is 0, and there is no intercept.")
        return solution


class Training(NamedTuple):
    """A dataset with what names its columns and classes: all that an estimation is given."""

    dataset: Dataset
    design: Design
    outcome: Variable
    classes: tuple[Any, ...]
    notes: tuple[Note, ...] = ()
    roles: Mapping[str, str] = {}
    """The column that each keyword named."""
    no_errors: str | None = None
    """Why no standard errors can hold for these rows, if none can."""
    random: Sequence[tuple[RandomDesign, Integers]] = ()
    """Each grouping factor of the random terms, with each row's group."""
