"""A dataset whose rows lie in partitions, and the sample of them that this process holds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import ceil
from typing import Any, TypeVar

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.dataset.base import Dataset, Grouping
from logitkit.families.base import weighted
from logitkit.formula.inputs import Population
from logitkit.optimize import Solution
from logitkit.optimize.partitioned import Partitioned
from logitkit.partitions import Partitions

T = TypeVar("T")
_SAMPLE_ROWS, _SAMPLE_CELLS = 100_000, 2_000_000


@dataclass(frozen=True, kw_only=True)
class PartitionedDataset(Dataset):
    """Rows on disk or on a cluster, each part a `Dataset`. Its own arrays are the sample's."""

    in_memory = False

    parts: Partitions
    sample: Dataset
    shares: Floats
    """How many rows each row of the sample stands for."""
    grouped: Grouping | None

    @classmethod
    def of(
        cls,
        parts: Partitions,
        sample: Dataset,
        shares: Floats,
        class_sums: Floats,
        grouped: Grouping | None = None,
        cheap_passes: bool = False,
    ) -> "PartitionedDataset":
        """`class_sums` is (classes, 2): each one's rows and weight in all the parts.

        With `cheap_passes`, the solver takes more of them and uses the sample's Hessian.
        """
        counts, totals = class_sums[:, 0].astype(np.intp), class_sums[:, 1]
        stride = float(shares.max()) if cheap_passes else 1.0
        mass = weighted(sample.counts(slice(None)).sum(0), sample.repeats)
        shares = shares * totals.sum() / (shares @ mass)
        weights = weighted(sample.per_problem_row(shares), sample.problem.weights)
        standing_in = sample.problem._replace(weights=weights)
        return cls(
            Partitioned.problem(parts, standing_in, counts, totals, stride),
            sample.columns,
            None,
            sampled=sample.sampled,
            clusters=sample.clusters,
            prevalence=sample.prevalence,
            parts=parts,
            sample=sample,
            shares=shares,
            grouped=grouped,
        )

    def map_reduce(self, task: Callable[[Dataset], T], combine: Callable[[T, T], T]) -> T:
        return self.parts.map_reduce(task, combine)

    @property
    def n_independent(self) -> float:
        if self.grouped is not None:
            return self.grouped.rows
        return self.rows.source.n_rows if self.sampled else float(self.rows.totals().sum())

    def grouping(self) -> Grouping | None:
        return self.grouped

    def population(self) -> Population:
        """The sample, weighted to stand for all the rows."""
        rows = self.sample.population()
        return rows._replace(columns=self.columns, weights=weighted(self.shares, rows.weights))

    def as_sampled(self, mean_weight: float | None = None) -> Dataset:
        counts, totals = self.rows.counts, self.rows.totals()
        mean = float(totals.sum() / counts.sum())
        parts = self.parts.map(lambda part: part.as_sampled(mean))
        sums = np.column_stack([counts, totals / mean])
        scaled = self.of(parts, self.sample.as_sampled(mean), self.shares, sums)
        return replace(scaled, columns=self.columns, start=self.start)

    def continuing(self, solution: Solution) -> Dataset:
        source: Any = self.rows.source
        rows = self.rows._replace(source=replace(source, stride=1.0))
        return replace(self, rows=rows, start=solution.coefficients)


def sample_rate(n_rows: int, n_columns: int) -> float:
    """The share of the rows that a sample takes, so that its size has a bound."""
    return min(min(_SAMPLE_ROWS, _SAMPLE_CELLS / (n_columns + 1)) / n_rows, 1.0)


def sample_by_class(labels: Integers, rate: float) -> tuple[Integers, Floats]:
    """Some rows, in order, and how many each stands for. Rare classes are drawn more densely."""
    counts, generator = np.bincount(labels), np.random.default_rng(len(labels))
    rows, shares = [], []
    for label in np.flatnonzero(counts):
        members = np.flatnonzero(labels == label)
        size = min(len(members), ceil(rate * max(len(members), len(labels) / (10 * len(counts)))))
        rows.append(members[generator.choice(len(members), size, replace=False)])
        shares.append(np.full(size, len(members) / size))
    order = np.argsort(chosen := np.concatenate(rows))
    return chosen[order], np.concatenate(shares)[order]
