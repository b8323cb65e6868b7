"""A term that is a table of values by cell, with a normal prior whose variances the data choose.

Given the other terms, the loss is to second order a sum over the cells. The table's posterior and
its marginal likelihood then cost nothing that depends on the rows. Variances follow MacKay's (1992)
update, which is Fellner and Schall's for a diagonal penalty.
"""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers, Mask
from logitkit.kernels import compiled

MOST_CELLS = 2**16

_FLAT = 1e3  # the variance of a table's constant
_SHARED = 3.0  # the degrees of freedom that a variance borrows from the others of its kind
_TAILS = 3.0  # those of the t prior that lets one jump be far larger than the rest
_LEAST, _MOST = 1e-9, 100.0


class Component(NamedTuple):
    """Functions of the cells, whose coefficients have one variance."""

    kind: str
    """Components of one kind, in any terms, are expected to have like variances."""
    functions: Any
    """(cells, functions). None gives each cell an effect of its own."""
    sparse: bool = False
    """Whether a few coefficients may be far larger than the rest."""


class Variance(NamedTuple):
    """A component's variance."""

    kind: str
    value: float


class Line(NamedTuple):
    """The straight part of a curve."""

    function: Floats
    slope: Floats
    """For each output."""
    variance: float


class Posterior(NamedTuple):
    """A table, given the other terms."""

    values: Floats
    """(outputs, cells)."""
    coef: Floats
    """(outputs, functions), in units of their prior deviations."""
    covariance: Floats
    own: Floats
    """(outputs, cells): the cells' own effects."""
    kept: Floats
    """(outputs, cells): the share of each cell's information that its own effect leaves."""


def sum_by_cell(cells: Integers, n_cells: int, first: Floats, second: Floats) -> Floats:
    """(2, outputs, cells), from two arrays of (outputs, rows)."""
    sums = np.zeros((len(first), n_cells, 2))
    compiled.cell_sums(cells, np.ascontiguousarray(first), np.ascontiguousarray(second), sums)
    return np.ascontiguousarray(sums.transpose(2, 0, 1))


class TableTerm:
    """A table, its prior and its current values."""

    def __init__(
        self, cells: Integers, n_cells: int, components: Sequence[Component], outputs: int
    ) -> None:
        self.cells, self.n_cells = np.ascontiguousarray(cells, np.uint16), n_cells
        self.values = np.zeros((outputs, n_cells))
        self.line: Line | None = None
        self.components = list(components)
        self.variances = np.full(len(components), np.nan)
        self.edf = np.zeros(len(components))
        self._lay_out()

    def _lay_out(self) -> None:
        parts = [(g, c.functions) for g, c in enumerate(self.components) if c.functions is not None]
        self.basis = np.hstack([np.ones((self.n_cells, 1)), *(each for _, each in parts)])
        self._owners = np.array([g for g, each in parts for _ in range(each.shape[1])], np.intp)
        self._sparse = np.array([self.components[g].sparse for g in self._owners], bool)
        self._local = np.ones(len(self._owners))
        own = [g for g, each in enumerate(self.components) if each.functions is None]
        self._own = own[0] if own else None

    def _straight_parts(self) -> Mask:
        return np.array([not g or each.kind == "gap" for g, each in enumerate(self.components)])

    def shape_evidence(self) -> float:
        """The log Bayes factor for a curve's bends, jumps and spikes, against its line alone."""
        if self.line is None:
            return 0.0
        straight = copy(self)
        straight.variances = np.where(self._straight_parts(), self.variances, 0.0)
        return self.evidence() - straight.evidence()

    def simplify(self) -> None:
        """Go on as a line, if that explains the cells as well."""
        if self.line is None or self.shape_evidence() > 0.5:
            return
        chosen = self._straight_parts()
        local = self._local[chosen[self._owners]]
        self.components = [each for each, used in zip(self.components, chosen, strict=True) if used]
        self.variances, self.edf = self.variances[chosen], self.edf[chosen]
        self._lay_out()
        self._local = local

    def deviations(self) -> Floats:
        """Those of the prior, for the constant and each function."""
        return np.asarray(np.sqrt(np.append(_FLAT, self.variances[self._owners] * self._local)))

    @property
    def own_variance(self) -> float:
        return 0.0 if self._own is None else float(self.variances[self._own])

    def observe(self, residual: Floats, curvature: Floats) -> None:
        """Keep each cell's information, and that times the value that it alone would take."""
        gradient, information = sum_by_cell(self.cells, self.n_cells, residual, curvature)
        self._sums = information, information * self.values - gradient

    def posterior(self, information: Floats, score: Floats) -> Posterior:
        """The cells' own effects are eliminated first, as their block is diagonal."""
        basis, own_variance = self.basis * self.deviations(), self.own_variance
        kept = 1 / (1 + own_variance * information)
        precision = basis.T * (kept * information)[:, None] @ basis + np.eye(basis.shape[1])
        covariance = np.linalg.inv(precision)
        coef = (covariance @ ((kept * score) @ basis)[:, :, None])[:, :, 0]
        smooth = coef @ basis.T
        own = own_variance * kept * (score - information * smooth)
        return Posterior(smooth + own, coef, covariance, own, kept)

    def propose(self, residual: Floats, curvature: Floats, typical: Mapping[str, float]) -> Floats:
        """The next values, after a step in the variances."""
        self.observe(residual, curvature)
        information, score = self._sums
        centres = np.array([typical[each.kind] for each in self.components])
        if first := np.isnan(self.variances).any():
            self.variances = centres
        for _ in range(3 if first else 1):
            found, deviations = self.posterior(information, score), self.deviations()
            self._update_variances(found, information, centres)
        if self.components[0].kind == "line":
            self.line = Line(self.basis[:, 1], found.coef[:, 1] * deviations[1], deviations[1] ** 2)
        return found.values

    def _update_variances(self, found: Posterior, information: Floats, centres: Floats) -> None:
        count = len(self.components)
        edfs = (1 - np.einsum("kii->ki", found.covariance)[:, 1:]).sum(0).clip(0)
        squares = np.square(found.coef[:, 1:]).sum(0)
        edf = np.bincount(self._owners, edfs, count).astype(float)
        sizes = np.bincount(self._owners, squares, count) * self.variances
        if self._own is not None:
            basis = self.basis * self.deviations()
            spread = ((basis @ found.covariance) * basis).sum(2)
            shares = 1 - found.kept
            edf[self._own] = max((shares * (1 - found.kept * information * spread)).sum(), 0.0)
            sizes[self._own] = np.square(found.own).sum()
        self.edf = edf
        self.variances = ((sizes + _SHARED * centres) / (edf + _SHARED)).clip(_LEAST, _MOST)
        local = (_TAILS + squares * self._local) / (_TAILS + edfs)
        self._local = np.where(self._sparse, local, 1.0)

    def shift(self, eta: Floats, change: Floats) -> None:
        """Add a change of the values to the linear predictor."""
        compiled.cell_shift(self.cells, np.ascontiguousarray(change), eta)

    def estimates(self) -> list[Variance]:
        """One for each component."""
        kinds = (each.kind for each in self.components)
        return list(map(Variance, kinds, self.variances.tolist()))

    def evidence(self) -> float:
        """The log Bayes factor for the table against a constant, on what it last observed."""
        information, score = self._sums
        found, total = self.posterior(information, score), 1 / _FLAT + information.sum(1)
        fit = (found.values * score).sum() - (score.sum(1) ** 2 / total).sum()
        cost = np.linalg.slogdet(found.covariance)[1].sum() + np.log(found.kept).sum()
        return 0.5 * float(fit + cost + np.log(_FLAT * total).sum())

    def score_test(self) -> float:
        """Of the first component, whatever its variance: with no effect, mean 0 and variance 1."""
        information, score = self._sums
        total = np.maximum(information.sum(1, keepdims=True), 1e-300)
        score = score - information * score.sum(1, keepdims=True) / total
        if (functions := self.components[0].functions) is None:
            variances = information * (1 - information / total)
            spread = np.square(variances).sum()
            shares = information / total
            spread += (
                np.square((information * shares).sum(1)) - np.square(information * shares).sum(1)
            ).sum()
            return float(np.square(score).sum() - variances.sum()) / max(
                np.sqrt(2 * spread), 1e-300
            )
        x = functions[:, 0] - information @ functions[:, :1] / total
        squares = (score * x).sum(1) ** 2 / np.maximum((information * x * x).sum(1), 1e-300)
        return float((squares.sum() - len(squares)) / np.sqrt(2 * len(squares)))

    def variance(self, mass: Floats) -> Floats:
        """Of each cell's value about the mean over the rows, given the other terms."""
        information, score = self._sums
        found, shares = self.posterior(information, score), mass / mass.sum()
        loadings = found.kept[:, :, None] * (self.basis * self.deviations())
        loadings -= (shares @ loadings)[:, None]
        own = self.own_variance * found.kept
        own = own * (1 - 2 * shares) + (own @ shares**2)[:, None]
        return np.asarray(((loadings @ found.covariance) * loadings).sum(2) + own).clip(0)

    def held_out_gain(self, residual: Floats, curvature: Floats, folds: Integers) -> float:
        """How far the loss falls on each fold in turn, under a table that is fitted to the rest."""
        count = int(folds.max()) + 1
        cells = folds * np.uint16(self.n_cells) + self.cells
        sums = sum_by_cell(cells, count * self.n_cells, residual, curvature)
        gradients, informations = sums.reshape(2, -1, count, self.n_cells).swapaxes(1, 2)
        scores, gain = informations * self.values - gradients, 0.0
        for information, score in zip(informations, scores, strict=True):
            rest = informations.sum(0) - information, scores.sum(0) - score
            values = self.posterior(*rest).values
            level = (rest[1].sum(1) / (rest[0].sum(1) + 1 / _FLAT))[:, None]
            gain += float(((values - level) * (score - information * (values + level) / 2)).sum())
        return gain
