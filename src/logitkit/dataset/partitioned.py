"""A dataset whose rows lie in partitions, with a sample of them in this process."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from logitkit.arrays import Floats
from logitkit.dataset.base import Dataset, Grouping
from logitkit.families.base import weighted
from logitkit.formula.inputs import Population
from logitkit.optimize import Solution
from logitkit.optimize.partitioned import Partitioned
from logitkit.partitions import Partitions

T = TypeVar("T")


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
        """The dataset of these parts, for which the sample stands in.

        `class_sums` is (classes, 2): each one's rows and weight in all the parts. With
        `cheap_passes`, the solver takes more of them and uses the sample's Hessian.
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
            by_keyword=sample.by_keyword,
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

    def means(self) -> Floats | Callable[[], Floats]:
        """The means of all the rows; or of the sample, if a prevalence reweights the classes."""
        source: Any = self.rows.source
        return super().means() if self.prevalence is not None else np.asarray(source.means())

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
