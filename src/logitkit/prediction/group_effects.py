"""The effects of groups on new rows: a known group's mode, and for a new one their distribution."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.data.columns import Column, row_place
from logitkit.data.faults import Faults
from logitkit.formula.random_terms import RandomDesign
from logitkit.matrices import Source
from logitkit.optimize import Predictor
from logitkit.runtime.threads import numerics

_REACH = 6.4  # standard deviations; 2e-10 of the distribution lies beyond
_STEP = 0.8  # in eta. The trapezoid rule's error is then about exp(-2 * pi**2 / step)
_MOST_NODES = 4096
_BATCH = 40_000


@dataclass(frozen=True)
class GroupEffects:
    """The fitted random effects of one grouping factor. Each output has one on every column."""

    design: RandomDesign
    n_groups: int
    root: Floats
    """root @ root' is the effects' covariance."""
    modes: Floats
    """(effects, groups)."""
    covariances: Floats
    """(effects, effects, groups), given the data and the estimates."""
    root_changes: Floats
    """(rows of the estimates' covariance root, effects, effects): what goes with each row."""
    mode_changes: Floats | None
    """The same for the modes. None where it would be too large."""

    @property
    def covariance(self) -> Floats:
        return np.asarray(self.root @ self.root.T)

    def without_groups(self) -> "GroupEffects":
        """Nothing of any single group is left."""
        return replace(
            self,
            design=self.design.without_groups(),
            modes=self.modes[:, :0],
            covariances=self.covariances[:, :, :0],
            mode_changes=None,
        )


@lru_cache(maxsize=64)
def _grid(steps: tuple[float, ...]) -> tuple[Floats, Floats]:
    """Nodes and weights for a standard normal vector: a lattice, or if too large Sobol's points."""
    nodes = np.zeros((1, 0))
    for step in steps:
        axis = step * np.arange(-int(_REACH / step), int(_REACH / step) + 1)
        nodes = np.column_stack([nodes.repeat(len(axis), axis=0), np.tile(axis, len(nodes))])
        nodes = nodes[np.square(nodes).sum(1) <= _REACH**2]
        if len(nodes) > _MOST_NODES and len(steps) > 1:
            from scipy.special import ndtri
            from scipy.stats.qmc import Sobol

            half = ndtri(Sobol(len(steps), seed=0).random(_MOST_NODES // 2))
            return np.vstack([half, -half]), np.full(_MOST_NODES, 1 / _MOST_NODES)
    weights = np.exp(-0.5 * np.square(nodes).sum(1))
    return nodes, weights / weights.sum()


def _fineness(deviations: Floats, link: str) -> Floats:
    """How many times the step has to be divided by the root of 2."""
    sharpness = 1.8 if link == "cloglog" else 1.0
    return np.asarray(np.ceil(2 * np.log2((sharpness * deviations).clip(1, 256))))


def scalar_rule(deviation: float, link: str) -> tuple[Floats, Floats]:
    """Standard nodes, and weights, to average over an effect of up to this standard deviation."""
    nodes, weights = _grid((float(_STEP * 0.5 ** (_fineness(np.array(deviation), link) / 2)),))
    return nodes[:, 0], weights


def vector_rule(covariance: Floats) -> tuple[Floats, Floats]:
    """Values of a multinomial model's effects, (nodes, outputs), and their weights."""
    variances, axes = np.linalg.eigh(covariance)
    kept = np.flatnonzero(variances > 1e-14)[::-1]
    deviations = np.sqrt(variances[kept])
    steps = _STEP * 0.5 ** (_fineness(deviations, "logit") / 2)
    nodes, weights = _grid(tuple(steps.tolist()))
    return nodes * deviations @ axes[:, kept].T, weights


class RowEffects:
    """The random effects on some rows."""

    def __init__(
        self, groups: Sequence[GroupEffects], codes: Sequence[Integers], columns: Sequence[Floats]
    ) -> None:
        self.groups, self.codes, self.columns = groups, codes, columns
        self.outputs = len(groups[0].root) // len(columns[0])

    @classmethod
    def of(
        cls, groups: Sequence[GroupEffects], columns: Mapping[str, Column], n_rows: int
    ) -> "RowEffects":
        """For complete rows."""
        faults, values = Faults(n_rows, row_place, strict=True), []
        for group in groups:
            made = group.design.columns(columns, faults, n_rows)
            values.append(np.array([np.ones(n_rows) if each is None else each for each in made]))
        return cls(groups, [group.design.codes(columns, n_rows) for group in groups], values)

    def take(self, rows: slice) -> "RowEffects":
        """On some of the rows."""
        return RowEffects(
            self.groups, [c[rows] for c in self.codes], [z[:, rows] for z in self.columns]
        )

    def known(self, tables: Sequence[Floats | None]) -> Floats:
        """(..., outputs, rows): what each grouping's table of effects adds for known groups."""
        total: Floats = np.zeros((self.outputs, len(self.codes[0])))
        for table, codes, columns in zip(tables, self.codes, self.columns, strict=True):
            if table is not None and table.size:
                effects = table.take(codes, axis=-1).reshape(
                    *table.shape[:-2], self.outputs, *columns.shape
                )
                total = total + (effects * (columns * (codes >= 0))).sum(-2)
        return total

    def shift(self) -> Floats:
        """(outputs, rows): what the known groups add to the linear predictor."""
        return self.known([group.modes for group in self.groups])

    def _rules(self, link: str) -> Iterator[tuple[Integers, Floats, Floats, Floats]]:
        """Some rows, a scale for each, and the nodes and weights that suit them."""
        new = np.array(self.codes) < 0
        if self.outputs > 1:
            kinds = (1 << np.arange(len(new))) @ new
            for kind in np.flatnonzero(np.bincount(kinds)):
                rows = np.flatnonzero(kinds == kind)
                parts = [
                    g.covariance * unknown
                    for g, unknown in zip(self.groups, new[:, rows[0]], strict=True)
                ]
                yield rows, np.ones(len(rows)), *vector_rule(np.sum(parts, axis=0))
            return
        deviations = self.deviations()
        kinds = np.where(deviations > 0, 1 + _fineness(deviations, link), 0).astype(np.intp)
        for kind in np.flatnonzero(np.bincount(kinds)):
            rows = np.flatnonzero(kinds == kind)
            nodes, weights = (
                scalar_rule(deviations[rows[0]], link) if kind else np.array([[0.0], [1]])
            )
            yield rows, deviations[rows], nodes[:, None], weights

    def deviations(self) -> Floats:
        """Each row's standard deviation from the groups that are new, where there is one output."""
        parts = zip(self.groups, self.columns, self.codes, strict=True)
        variances = [np.square(g.root.T.dot(z)).sum(0) * (codes < 0) for g, z, codes in parts]
        return np.asarray(np.sqrt(np.sum(variances, axis=0)))

    def average(self, function: Callable[[Floats], Floats], eta: Floats, link: str) -> Floats:
        """The mean over the new groups' effects of a function from eta to (..., rows)."""
        out = np.empty((*function(np.zeros((len(eta), 1))).shape[:-1], eta.shape[1]))
        for rows, scales, nodes, weights in self._rules(link):
            size = max(_BATCH // len(weights) // len(eta), 1)
            for start in range(0, len(rows), size):
                some = slice(start, start + size)
                moved = eta[:, rows[some], None] + scales[some, None] * nodes.T[:, None]
                values = function(moved.reshape(len(eta), -1))
                out[..., rows[some]] = values.reshape(*out.shape[:-1], -1, len(weights)) @ weights
        return out


class MixedPredictor(NamedTuple):
    """A `Predictor` with the random effects of the very rows that it is to score."""

    fixed: Predictor
    effects: RowEffects

    def linear(self, source: Source, offset: Floats | None = None) -> Floats:
        """The linear predictor. A new group adds nothing to it."""
        return np.asarray(self.fixed.linear(source, offset) + self.effects.shift().T)

    def probabilities(self, source: Source, offset: Floats | None = None) -> Floats:
        """Each class's probability, averaged over what a new group's effects may be."""
        (likelihood, (_, _, cuts)), eta = self.fixed, self.linear(source, offset).T
        with numerics():
            shares = self.effects.average(
                lambda at: likelihood.probabilities(at, cuts), eta, likelihood.link_name
            )
        return np.ascontiguousarray(np.minimum(shares, 1.0).T)

    def log_probabilities(self, source: Source, offset: Floats | None = None) -> Floats:
        """Their logarithms; where an average underflows, those for a typical group."""
        (likelihood, (_, _, cuts)), shares = self.fixed, self.probabilities(source, offset)
        with np.errstate(all="ignore"):
            typical = likelihood.log_probabilities(self.linear(source, offset).T, cuts).T
            return np.where(shares > 1e-300, np.log(shares), typical)
