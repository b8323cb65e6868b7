"""What the ways of integrating out random effects have in common.

A level's effects are b = root @ u, where u is standard normal and root @ root' is their
covariance. Any square root serves, and a variance of zero is an ordinary point.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats
from logitkit.families import Likelihood, RowCurvature
from logitkit.families.row_terms import RowTerms, row_model
from logitkit.optimize.marginal.grouping import GroupingFactor
from logitkit.optimize.objective import Rows, assemble

MODE_TOLERANCE = 1e-7
"""Of the last Newton step in the modes. Results are corrected for it to first order."""
MOST_MODE_STEPS = 200

_BATCH_CELLS = 2_000_000


class Parameters(NamedTuple):
    """The arguments of a marginal likelihood, in working coordinates."""

    coef: Floats
    """(outputs, columns)."""
    cuts: Floats
    roots: Sequence[Floats]
    """For each grouping, (effects, effects)."""


class Posterior(NamedTuple):
    """One grouping's effects given the data, with the levels along the last axis."""

    modes: Floats
    """(effects, levels)."""
    covariances: Floats
    """(effects, effects, levels), where the other parameters are known."""
    sensitivity: Floats
    """(coefficients and cuts, effects, levels): the modes' derivatives."""


class NoMode(ArithmeticError):
    """The effects' mode was not found, as the parameters are absurd or impossible."""


class Integral(ABC):
    """Minus the log of the marginal likelihood of some rows.

    It remembers the last mode, from which the next is sought and to which its other methods refer.
    """

    terms: RowTerms
    parameters: Parameters

    def __init__(
        self, rows: Rows, likelihood: Likelihood, groupings: Sequence[GroupingFactor]
    ) -> None:
        self.rows, self.groupings = rows, groupings
        self.model = row_model(likelihood, rows.labels, rows.weights)
        self.shape = likelihood.outputs, rows.matrix.n_columns
        self.eta: Floats = np.empty(0)

    @abstractmethod
    def evaluate(self, parameters: Parameters) -> tuple[float, Floats]:
        """The value, and the gradient in the coefficients, the cuts and the roots' entries."""

    @abstractmethod
    def posteriors(self, slopes: Floats) -> list[Posterior]:
        """For each grouping, given the `mode_slopes` or none of them."""

    @abstractmethod
    def gradient_in_u(self, residuals: Floats) -> Floats:
        """Gradients in eta, (..., outputs, rows), as gradients in u."""

    @abstractmethod
    def solve(self, gradients: Floats) -> Floats:
        """Divide by the Hessian in u, along the last axis."""

    def fixed_gradient(self, scores: Floats) -> Floats:
        """The gradient in the coefficients and the cuts."""
        coef = self.rows.matrix.transpose_dot(self.model.in_eta(scores))
        return np.concatenate([coef.ravel(), self.model.in_cuts(scores)])

    def predictors(self, directions: Floats) -> Iterator[tuple[slice, Floats]]:
        """Batches of the changes in eta that rows of coefficients make."""
        outputs, columns = self.shape
        size = max(_BATCH_CELLS // (outputs * self.rows.matrix.n_rows), 1)
        for start in range(0, len(directions), size):
            batch = directions[start : start + size]
            eta = self.rows.matrix.dot(batch.reshape(-1, columns))
            yield slice(start, start + len(batch)), eta.reshape(len(batch), outputs, -1)

    def times_curvature(self, eta: Floats) -> Floats:
        """The change in the residuals for changes in eta, (..., outputs, rows)."""
        hessians = self.terms.hessians
        if len(hessians) == 1:
            return np.asarray(eta * hessians[0])
        return np.asarray(np.einsum("kli,...li->...ki", hessians, eta))

    def row_curvature(self) -> RowCurvature:
        """The curvature at the mode, with the cuts'."""
        model, cuts = self.model, self.parameters.cuts
        return model.likelihood.terms(self.eta, cuts, model.target, model.weights).curvature()

    def coupling(self, curvature: RowCurvature) -> Floats:
        """The Hessian between the coefficients and cuts, by row, and u."""
        units = np.eye(self.shape[0] * self.shape[1])
        parts = [self.gradient_in_u(self.times_curvature(eta)) for _, eta in self.predictors(units)]
        if curvature.border is not None or not parts:
            border = (
                np.empty((0, self.eta.shape[1])) if curvature.border is None else curvature.border
            )
            parts.append(self.gradient_in_u(border[:, None]))
        return np.concatenate(parts)

    def profiled_hessian(self) -> Floats:
        """The Hessian in the coefficients and cuts of the joint loss, as u follows its mode."""
        curvature = self.row_curvature()
        coupling = self.coupling(curvature)
        whole = assemble(self.rows.matrix, curvature, np.float64)
        return np.asarray(whole - coupling @ self.solve(coupling).T)

    def mode_slopes(self, wanted: bool) -> Floats:
        """The derivatives of u's mode in the coefficients and cuts, if they are wanted."""
        if not wanted:
            return np.empty(
                (0, self.shape[0] * sum(g.n_levels * len(g.columns) for g in self.groupings))
            )
        return -self.solve(self.coupling(self.row_curvature()))
