"""All the random effects of a model, as a sum of integrals over independent parts of the rows."""

from collections.abc import Callable, Sequence
from operator import add
from typing import Any, Generic, TypeVar

import numpy as np

from logitkit.arrays import Floats
from logitkit.optimize.marginal.grouping import GroupingFactor, gathered, independent_parts
from logitkit.optimize.marginal.integral import Integral, Parameters, Posterior
from logitkit.optimize.objective import Objective
from logitkit.runtime.threads import map_reduce

Kind = TypeVar("Kind", bound=Integral)
T = TypeVar("T")


class RandomEffects(Generic[Kind]):
    """The groupings on an objective's rows, standardised so that units do not matter.

    `entries` are those of all the roots, flattened one after another. The `free` ones, on and
    below the diagonal where effects are correlated, can make any allowed covariance.
    """

    def __init__(
        self, objective: Objective, groupings: Sequence[GroupingFactor], kind: type[Kind]
    ) -> None:
        self.objective, outputs = objective, objective.likelihood.outputs
        self._order = sorted(
            range(len(groupings)), key=lambda g: -groupings[g].n_levels * len(groupings[g].columns)
        )
        standard, changes = zip(*(grouping.standardised() for grouping in groupings), strict=True)
        self.changes = [np.kron(np.eye(outputs), c) if outputs > 1 else c for c in changes]
        """For each grouping, what takes standardised effects to the data's units."""
        self.correlated = [grouping.correlated(outputs) for grouping in groupings]
        self.ends = np.cumsum([0, *(mask.size for mask in self.correlated)])
        self.free = np.flatnonzero(np.concatenate([np.tril(m).ravel() for m in self.correlated]))
        places = np.concatenate([np.arange(*self.ends[g : g + 2]) for g in self._order])
        self._unsorted = np.argsort(places)
        ordered = [standard[g] for g in self._order]
        parts = independent_parts(ordered, outputs)

        def build(part: int) -> list[Any]:
            rows = gathered(objective.rows, parts[part])
            local, levels = zip(*(g.within(parts[part]) for g in ordered), strict=True)
            return [(kind(rows, objective.likelihood, local), levels)]

        built = map_reduce(build, len(parts), add)
        self.parts: list[Kind] = [part for part, _ in built]
        self._levels = [levels for _, levels in built]

    def total(self, task: Callable[[Kind], T], combine: Callable[[T, T], T] = add) -> T:
        """Run a task on every part, and add up the results in order."""
        if len(self.parts) == 1:
            return task(self.parts[0])
        return map_reduce(lambda part: task(self.parts[part]), len(self.parts), combine)

    def cost(self) -> float:
        """The work of finding the modes, in rows of one effect."""
        effects = sum(len(change) for change in self.changes)
        crossed = (
            sum(g.n_levels * len(g.columns) for g in part.groupings[1:]) for part in self.parts
        )
        return float(self.objective.n_rows * effects**2 + sum(size**3 for size in crossed) / 1000)

    def entries(self, free: Floats) -> Floats:
        """All the entries, from the free ones."""
        entries = np.zeros(self.ends[-1])
        entries[self.free] = free
        return entries

    def diagonal(self, deviation: float) -> Floats:
        """The free entries of independent effects with this standard deviation."""
        return (
            deviation * np.concatenate([np.eye(len(m)).ravel() for m in self.correlated])[self.free]
        )

    def roots(self, entries: Floats) -> list[Floats]:
        """Each grouping's root."""
        return [
            entries[start : start + mask.size].reshape(mask.shape)
            for start, mask in zip(self.ends, self.correlated, strict=False)
        ]

    def parameters(self, theta: Floats, entries: Floats) -> Parameters:
        """As the parts take them, with the largest grouping first."""
        roots = self.roots(entries)
        return Parameters(*self.objective.split(theta), [roots[g] for g in self._order])

    def in_given_order(self, gradient: Floats) -> Floats:
        """A gradient in the entries, from the parts' order of the groupings to the caller's."""
        return gradient[self._unsorted]

    def profiled_hessian(self) -> Floats:
        """Of the joint loss and any ridge, in the coefficients and cuts, at the last modes."""
        hessian = self.total(lambda part: part.profiled_hessian())
        if self.objective.ridge is not None:
            hessian += [self.objective.ridge_gradient(unit) for unit in np.eye(len(hessian))]
        return hessian

    def covariances(self, entries: Floats) -> list[Floats]:
        """Each grouping's, in the data's units."""
        roots = [
            change @ root for change, root in zip(self.changes, self.roots(entries), strict=True)
        ]
        return [root @ root.T for root in roots]

    def posteriors(self, sensitive: bool) -> list[Posterior]:
        """Each grouping's at the last parameters, in the data's units."""
        found = self.total(lambda part: [part.posteriors(part.mode_slopes(sensitive))])
        whole = []
        for grouping, change in enumerate(self.changes):
            rank = self._order.index(grouping)
            places = np.argsort(np.concatenate([levels[rank] for levels in self._levels]))
            modes, covariances, sensitivity = (
                np.concatenate(arrays, axis=-1).take(places, axis=-1)
                for arrays in zip(*(part[rank] for part in found), strict=True)
            )
            covariances = np.einsum("ij,jkc,lk->ilc", change, covariances, change)
            whole.append(Posterior(change @ modes, covariances, change @ sensitivity))
        return whole
