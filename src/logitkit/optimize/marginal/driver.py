"""The way in: a problem with smooth terms or random effects, from its checks to its answer."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.errors import ConvergenceError
from logitkit.optimize.driver import solve
from logitkit.optimize.marginal.additive import fit_additive
from logitkit.optimize.marginal.criterion import Criterion
from logitkit.optimize.marginal.grouping import GroupingFactor
from logitkit.optimize.marginal.likelihood import Effort, MarginalLikelihood
from logitkit.optimize.prior import with_prior
from logitkit.optimize.problem import ESTIMATOR_ACCURACY, Problem, Solution, Stop, Workspace

_DIVERGENT = 40.0  # a standard deviation on its way to infinity


class SmoothPenalty(NamedTuple):
    """The penalties on the columns of one curve or surface."""

    columns: Integers
    weights: Floats
    """(penalties, columns): diagonals, each with its own strength for each output."""
    rises: Floats | None = None
    """(forms, columns): forms in the coefficients that may not be negative."""


class MixedFit(NamedTuple):
    """The maximum of a marginal likelihood. The solution's theta leads the criterion's."""

    solution: Solution
    criterion: MarginalLikelihood
    within_groups: bool
    """Whether the separating columns do so only together with the groups."""


class SmoothFit(NamedTuple):
    """A fit with smooth terms."""

    solution: Solution
    root: Floats
    """R with R'R the Bayesian covariance of the solution's theta."""
    information: Floats
    edf: Floats
    """(2, parameters): the diagonals of the influence matrix F, and of 2F - FF."""
    places: list[Integers]
    """Each smooth term's parameters."""
    unrestrained: list[int]
    """The smooth terms that lost all their penalty."""
    settled: bool
    """Whether the search for the smoothness reached its minimum."""
    criterion: Criterion | None


def _plain(problem: Problem, columns: Integers) -> tuple[Solution, Problem]:
    """The fit on the unpenalised columns, and the problem with a prior on any that separate."""
    some = len(columns) < problem.source.n_columns
    plain = solve(problem.select(columns) if some else problem, ESTIMATOR_ACCURACY)
    aliased, separating = (columns[part].tolist() for part in (plain.aliased, plain.separating))
    plain = plain._replace(aliased=aliased, separating=separating)
    return plain, with_prior(problem, separating) if separating else problem


def _answer(plain: Solution, space: Workspace, theta: Floats, loss: float) -> Solution:
    unpenalised = space.with_penalty(space.problem.unpenalised())
    return plain._replace(
        coefficients=space.to_original(theta),
        stop=Stop.CONVERGED,
        value=loss,
        values=[loss],
        workspace=unpenalised,
        theta=theta,
        checkpoint=(theta, loss),
    )


def _require_convergence(criterion: Criterion | None) -> None:
    if criterion is not None and not criterion.minimum.converged:
        raise ConvergenceError(
            "The variances of the random effects did not converge: the data may not determine "
            "them. Leave out a random slope, use (x || g) for effects without a correlation, or "
            "look for extreme values in the columns, weights and offset."
        )


def fit_mixed(
    problem: Problem, groupings: Sequence[GroupingFactor], points: int | None, effort: Effort
) -> MixedFit:
    """Maximum likelihood. Without `points`, as many are used as the answer needs.

    Callers hold BLAS to one thread and silence floating-point warnings.
    """
    plain, problem = _plain(problem, np.arange(problem.source.n_columns))

    def maximised(problem: Problem) -> tuple[Workspace, MarginalLikelihood]:
        space, start = plain.workspace, plain.theta
        if not problem.penalty.is_zero:
            space = replace(space, problem=problem)
            start = space.null_start()
        criterion = MarginalLikelihood(space.objective, groupings)
        criterion.maximise(start, points, effort)
        return space, criterion

    space, criterion = maximised(problem)
    kept = np.delete(np.arange(problem.source.n_columns), plain.aliased).tolist()
    vast = criterion.deviation(criterion.minimum.point.theta) > _DIVERGENT
    diverged = vast and not (criterion.settled and criterion.minimum.converged)
    if within_groups := diverged and bool(kept):
        plain = plain._replace(separating=kept)
        space, criterion = maximised(with_prior(problem, kept))
    _require_convergence(criterion)
    point = criterion.minimum.point
    theta, loss = point.theta[: criterion.n_leading], point.value
    if plain.separating:
        loss -= 0.5 * float(space.objective.ridge_gradient(theta).dot(theta))
    return MixedFit(_answer(plain, space, theta, loss), criterion, within_groups)


def fit_smooth(
    problem: Problem,
    smooths: Sequence[SmoothPenalty],
    groupings: Sequence[GroupingFactor] = (),
    dispersion: float = 1.0,
) -> SmoothFit:
    """REML. A `dispersion` divides the loss, and is only for models without random effects.

    Callers hold BLAS to one thread and silence floating-point warnings.
    """
    n_columns, outputs = problem.source.n_columns, problem.likelihood.outputs
    penalised = [smooth.columns[smooth.weights.any(0)] for smooth in smooths]
    free = np.delete(np.arange(n_columns), np.concatenate(penalised))
    plain, problem = _plain(problem, free)
    kept = np.delete(np.arange(n_columns), plain.aliased)
    used = problem.select(kept) if plain.aliased else problem
    basis = used.source.robust_basis(problem.intercept)
    space = Workspace(problem, basis, kept if plain.aliased else None)
    objective = space.objective

    def in_theta(columns: Integers, forms: Floats, power: int) -> Floats:
        """Forms in some slopes, or in their squares, as forms in theta: one for each output."""
        wide = np.zeros((len(forms), n_columns))
        wide[:, columns] = forms
        working = np.zeros((outputs, len(forms), objective.size))
        for output, rows in enumerate(working):
            stop = (output + 1) * objective.shape[1]
            rows[:, stop - len(kept) : stop] = wide[:, kept] / basis.scale**power
        return working.reshape(-1, objective.size)

    weights = [in_theta(s.columns, s.weights[s.weights.any(1)], 2) for s in smooths]
    rises = [in_theta(s.columns, s.rises, 1) for s in smooths if s.rises is not None]
    start = space.to_working(plain.coefficients.spread(free, n_columns))
    found = fit_additive(
        objective,
        space.null_start() if plain.separating else start,
        np.concatenate(weights),
        np.concatenate([np.empty((0, objective.size)), *rises]),
        groupings,
        dispersion,
    )
    _require_convergence(found.criterion)
    once = found.influence.diagonal()
    twice = 2 * once - np.einsum("ij,ji->i", found.influence, found.influence)
    places = [
        np.flatnonzero(in_theta(s.columns, np.ones((1, len(s.columns))), 0).any(0)) for s in smooths
    ]
    owners = np.repeat(np.arange(len(smooths)), [len(each) for each in weights])
    unrestrained = np.unique(owners[found.unrestrained]).tolist()
    solution = _answer(plain, space, found.theta, found.loss)
    return SmoothFit(
        solution,
        found.root,
        found.information,
        np.array([once, twice]),
        places,
        unrestrained,
        found.settled,
        found.criterion,
    )
