"""Backfitting: each term in turn takes a Newton step, given the others.

A sweep costs two passes over the rows for each term, however many cells the terms have. That is
what lets thousands of levels, dozens of pairs and many classes into one model, where the joint
Hessian of `optimize.marginal` would take the cube of their number.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

import numpy as np

from logitkit.arrays import Floats, as_vector
from logitkit.families.base import Loss
from logitkit.kernels import compiled
from logitkit.optimize.backfitting.table import TableTerm, Variance, sum_by_cell
from logitkit.optimize.problem import Problem

_FIRST_VARIANCE = 0.01
_TOLERANCE = 1e-4  # of the loss, per sweep
_MOST_JOINT = 200  # terms in one joint step
_BLOCK_ROWS = 8192
_MANY_ROWS = 50_000
_MOST_DRIFT = 1.0
_LONGEST_STEP = 2.5  # in the linear predictor, past which the curvature is no guide


class Term(Protocol):
    """A part of the linear predictor."""

    values: Floats

    def propose(self, residual: Floats, curvature: Floats, typical: Mapping[str, float]) -> Floats:
        """Better values, given the rows' derivatives and the typical variance of each kind."""

    def shift(self, eta: Floats, change: Floats) -> None:
        """Add a change of the values to the linear predictor."""

    def estimates(self) -> list[Variance]:
        """The variances of its prior."""

    def evidence(self) -> float:
        """The log Bayes factor against leaving it out."""

    def score_test(self) -> float:
        """A statistic that has mean 0 and variance 1 if the term has no effect."""


class Backfitting:
    """The state of a fit. The problem's own columns are not read."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.likelihood = problem, problem.likelihood.with_every_class()
        self._target = self.likelihood.encode(problem.labels)
        intercepts, self.cuts = self.likelihood.null_parameters(problem.totals())
        self.intercepts = np.array(intercepts, float)
        self.eta = np.repeat(self.intercepts[:, None], len(problem.labels), 1)
        if problem.offset is not None:
            self.intercepts -= (middle := np.median(problem.offset))
            self.eta += problem.offset - middle
        self.terms: list[Term] = []
        self.typical: dict[str, float] = defaultdict(lambda: _FIRST_VARIANCE)
        # Classes that all step at once, each as if the others stood still, would overshoot.
        outputs = self.likelihood.outputs
        self._rate = 1.0 if outputs == 1 else 0.75
        # With many rows, working out the loss takes most of a step's time.
        self._extrapolates = outputs == 1 and len(problem.labels) > _MANY_ROWS
        self._evaluate()
        self.settle_constants()
        self.history = [self.loss]

    def _loss_at(self, eta: Floats, cuts: Floats) -> Loss:
        return self.likelihood.terms(eta, cuts, self._target, self.problem.weights)

    def _evaluate(self) -> None:
        self._loss = self._loss_at(self.eta, self.cuts)
        self.residual = as_vector(self._loss.residual)
        self.curvature = as_vector(self._loss.curvature().diagonal)

    @property
    def loss(self) -> float:
        return self._loss.loss

    def _move(self, term: Term, change: Floats) -> None:
        term.shift(self.eta, change)
        term.values = term.values + change

    def remove(self, terms: Iterable[Term]) -> None:
        """Go on without these."""
        for term in terms:
            self._move(term, -term.values)
            self.terms.remove(term)
        self._evaluate()
        self.settle_constants()

    def settle_constants(self, steps: int = 30) -> None:
        """Newton's method in the intercepts and the cuts."""
        outputs = len(self.eta)
        for _ in range(steps):
            curvature = self._loss.curvature()
            gradient = np.append(self.residual.sum(1), self._loss.cut_gradient)
            hessian = np.diag(np.append(self.curvature.sum(1), self.cuts * 0) + 1e-9)
            if curvature.border is not None and len(self.cuts):
                hessian[0, 1:] = hessian[1:, 0] = curvature.border.sum(1)
                hessian[1:, 1:] += curvature.corner
            step = -self._rate * np.linalg.solve(hessian, gradient)
            if -step.dot(gradient) < 1e-6:
                return
            step /= max(abs(step).max() / _LONGEST_STEP, 1)
            for _ in range(20):
                eta, cuts = self.eta + step[:outputs, None], self.cuts + step[outputs:]
                ordered = (np.diff(cuts, prepend=0) > 0).all()
                if ordered and self._loss_at(eta, cuts).loss <= self.loss:
                    break
                step /= 2
            else:
                return
            self.eta, self.cuts, self.intercepts = eta, cuts, self.intercepts + step[:outputs]
            self._evaluate()

    def sweep(self, terms: Sequence[Term], rate: float = 1.0) -> None:
        """A step in each of these terms, and then in the variances that they share."""
        drift = 0.0  # of the linear predictor, since its derivatives were worked out
        for term in terms:
            change = term.propose(self.residual, self.curvature, self.typical) - term.values
            change *= min(rate * self._rate, _LONGEST_STEP / max(abs(change).max(), 1e-300))
            drift = np.hypot(drift, abs(change).max())
            if self._extrapolates and isinstance(term, TableTerm) and drift < _MOST_DRIFT:
                rows = self.eta[0], self.curvature[0], self.residual[0]
                compiled.cell_shift_linearly(term.cells, change[0], *rows)
                term.values = term.values + change
            else:
                self._move(term, change)
                self._evaluate()
                drift = 0.0
        if drift:
            self._evaluate()
        if len(self.cuts):
            self.settle_constants(1)
        by_kind = defaultdict(list)
        for term in terms:
            for kind, value in term.estimates():
                by_kind[kind].append(value)
        for kind, values in by_kind.items():
            self.typical[kind] = 1 / float(np.mean(1 / np.array(values)))
        self.history.append(self.loss)

    def _joint_information(self, terms: Sequence[TableTerm], functions: Sequence[Floats]) -> Floats:
        """(outputs, 1 + terms, 1 + terms), for a constant and one (outputs, cells) of each term."""
        total = np.zeros((len(self.eta), 1 + len(terms), 1 + len(terms)))
        for start in range(0, self.eta.shape[1], _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            for output, roots in enumerate(np.sqrt(self.curvature[:, rows].clip(0))):
                block = np.ones((1 + len(terms), len(roots)))
                for row, term, function in zip(block[1:], terms, functions, strict=True):
                    function[output % len(function)].take(term.cells[rows], out=row, mode="clip")
                block *= roots
                total[output] += block @ block.T
        return total

    def step_lines(self) -> None:
        """A Newton step in all the straight parts at once: one by one, related ones would crawl."""
        found = [
            (term, term.line) for term in self.terms if isinstance(term, TableTerm) and term.line
        ]
        found = sorted(found, key=lambda each: -each[1].variance)[:_MOST_JOINT]
        if len(found) < 2:
            return
        terms, lines = [term for term, _ in found], [line for _, line in found]
        hessian = self._joint_information(terms, [line.function[None] for line in lines])
        hessian += np.diag([1e-9, *(1 / line.variance for line in lines)])
        gradient = [self.residual.sum(1)]
        for term, line in found:
            sums = sum_by_cell(term.cells, term.n_cells, self.residual, self.residual)[0]
            gradient.append(sums @ line.function + line.slope / line.variance)
        step = -self._rate * np.linalg.solve(hessian, np.array(gradient).T[:, :, None])[:, :, 0]
        slopes = np.array([line.slope for line in lines]).T
        variances = np.array([line.variance for line in lines])
        shift = np.repeat(step[:, :1], self.eta.shape[1], 1)
        for (term, line), length in zip(found, step.T[1:], strict=True):
            term.shift(shift, length[:, None] * line.function)
        for share in 1.0, 0.5, 0.25:
            moved = slopes + share * step[:, 1:]
            cost = 0.5 * float(((moved**2 - slopes**2) / variances).sum())
            if self._loss_at(self.eta + share * shift, self.cuts).loss + cost < self.loss:
                self.eta += share * shift
                self.intercepts = self.intercepts + share * step[:, 0]
                for (term, line), length in zip(found, share * step.T[1:], strict=True):
                    term.values = term.values + length[:, None] * line.function
                self._evaluate()
                return

    def converge(self, rates: Sequence[float], most: int) -> None:
        """Sweep at these rates, and then up to `most` times more, until the loss has settled."""
        for rate in rates:
            self.sweep(self.terms, rate)
        for _ in range(most):
            before = self.loss
            self.step_lines()
            self.sweep(self.terms)
            if abs(before - self.loss) < _TOLERANCE * self.loss:
                return

    def variances(self, terms: Sequence[TableTerm]) -> list[Floats]:
        """Of each table's values. They allow for other terms that could take over its shape."""
        masses = [np.bincount(term.cells, self.problem.weights, term.n_cells) for term in terms]
        variances = [term.variance(mass) for term, mass in zip(terms, masses, strict=True)]
        shapes = [
            t.values - (t.values @ m / m.sum())[:, None] for t, m in zip(terms, masses, strict=True)
        ]
        sizes = [float((shape**2 @ mass).sum()) for shape, mass in zip(shapes, masses, strict=True)]
        chosen = np.argsort(sizes)[::-1][:_MOST_JOINT]
        hessian = self._joint_information([terms[j] for j in chosen], [shapes[j] for j in chosen])
        # The prior holds the scale of a shape as firmly as the shape has degrees of freedom.
        hessian += np.diag([1e-9, *(max(terms[j].edf.sum() / len(self.eta), 0.1) for j in chosen)])
        joint = np.einsum("kii->ki", np.linalg.inv(hessian))[:, 1:]
        alone = np.einsum("kii->ki", hessian)[:, 1:] - hessian[:, 0, 1:] ** 2 / hessian[:, :1, 0]
        for j, added in zip(chosen, (joint - 1 / alone).clip(0).T, strict=True):
            variances[j] += added[:, None] * shapes[j] ** 2
        return variances
