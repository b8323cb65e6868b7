"""Quick answers to separation, for models on which the usual ones would stall.

A large factor is pooled, and other separating columns get a weak prior. The commonest cause is a
level that lacks a class, which a table of counts shows before any fit.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np
from msgspec import structs

from logitkit.arrays import Floats, Integers, Mask, Precision
from logitkit.data.columns import factorise, row_place
from logitkit.data.labels import find_levels
from logitkit.dataset import Training
from logitkit.errors import OptionError, warn
from logitkit.fitting.spec import FitSpec
from logitkit.formula.codings import Levels
from logitkit.formula.expressions import Variable
from logitkit.formula.random_terms import learn_random
from logitkit.formula.terms import RandomTerm
from logitkit.inference import FitResult
from logitkit.inference.conclusion import conclude
from logitkit.inference.maximum import count_parameters, ordinary
from logitkit.matrices.cholesky import Cholesky
from logitkit.notes.remedies import FactorPooled, PriorChosen, Remedy, WeakPrior
from logitkit.optimize import Problem, Solution, solve_fully
from logitkit.optimize.objective import Objective, Point
from logitkit.optimize.prior import PRIOR_DEVIATION, with_prior
from logitkit.report.notes import sentence
from logitkit.runtime.threads import numerics

LARGE_FACTOR = 50
"""The fewest levels of a factor that is pooled."""

_ROWS_PER_COLUMN = 20  # with fewer, so many weak priors together would overfit
_MOST_WIDTHS = 8
_DENSE_PARAMETERS = 2000

Announced = TypeVar("Announced", bound=Remedy)


def announce(note: Announced) -> Announced:
    """Warn of a remedy now, before the work that it leads to."""
    warn(sentence(note), note.category)
    return note


class _SeparatingFactor(NamedTuple):
    """A column of labels that is a term by itself, with levels that have no finite estimate."""

    variable: Variable
    coding: Levels
    columns: Integers
    separating: Mask
    """By level."""
    varies_within: bool
    """Whether any level has several classes."""

    def separating_columns(self) -> Integers:
        """Every contrast with a reference level runs off if that does."""
        of_columns = self.separating[-len(self.columns) :]
        reference = len(of_columns) < len(self.separating) and self.separating[0]
        return self.columns if reference else self.columns[of_columns]


def _separating_factors(training: Training, fewest_levels: int) -> Iterator[_SeparatingFactor]:
    dataset, design = training.dataset, training.design
    if not dataset.in_memory or not dataset.rows.intercept:
        return
    for variable, coding in design.codings.items():
        if not isinstance(coding, Levels) or len(levels := coding.levels) < fewest_levels:
            continue
        if (variable,) not in design.terms or not (variable.tree is None or variable.labels):
            continue
        problem, factor = dataset.problem, factorise(dataset.columns[variable.columns[0]])
        factor = factor.recoded(find_levels(factor.levels, levels), levels)
        codes = dataset.per_problem_row(factor.codes)
        seen = np.zeros((len(problem.counts), len(levels)), bool)
        seen[problem.labels, codes] = True
        separating = np.asarray(~seen.all(0))
        if problem.likelihood.family.ordered:
            separating = np.asarray(~seen[1:].any(0) | ~seen[:-1].any(0))
        if separating.any():
            columns = design.term_columns()[variable,]
            varies = bool(seen.sum(0).max() > 1)
            yield _SeparatingFactor(variable, coding, columns, separating, varies)


def separating_levels(training: Training) -> list[int]:
    """The columns that a table of counts shows to separate the classes."""
    factors = _separating_factors(training, 2)
    return [column for factor in factors for column in factor.separating_columns().tolist()]


def pooled(spec: FitSpec, training: Training) -> Training:
    """With a random intercept in place of each large factor whose levels separate the classes."""
    design, dataset = training.design, training.dataset
    if spec.method != "auto":
        return training
    grouping = {name for random, _ in training.random for name in random.kinds}
    factors = [
        factor
        for factor in _separating_factors(training, LARGE_FACTOR)
        if factor.varies_within
        and not factor.coding.named_reference
        and len(design.involving(factor.variable.columns)[1]) == len(factor.columns)
        and not grouping.intersection(factor.variable.columns)
    ]
    if not factors:
        return training
    try:
        spec.require_compatible(["a random term"])
    except OptionError:
        return training
    from logitkit.fitting.marginal import MOST_MIXED_CLASSES, MOST_MIXED_COEFFICIENTS

    fixed, columns = design.without([(factor.variable,) for factor in factors])
    rest, outputs = dataset.select(columns), dataset.rows.likelihood.outputs
    if count_parameters(rest.rows) > MOST_MIXED_COEFFICIENTS or outputs >= MOST_MIXED_CLASSES:
        return training
    if outputs > 2 and count_parameters(dataset.rows) < _DENSE_PARAMETERS:
        return training  # a prior is quicker than a covariance between so many classes
    terms = [RandomTerm(factor.variable.columns, (), True, True) for factor in factors]
    random = learn_random(terms, dataset.columns, dataset.rows.source.n_rows, row_place, None)
    notes = [
        announce(
            FactorPooled(variable.columns[0], training.outcome.name, len(levels), int(levels.sum()))
        )
        for variable, _, _, levels, _ in factors
    ]
    return training._replace(
        dataset=rest,
        design=fixed,
        notes=(*training.notes, *notes),
        random=[*training.random, *random],
    )


@dataclass(frozen=True)
class _Posterior:
    """An objective whose errors count its ridge as information."""

    objective: Objective

    def evaluate(self, theta: Floats) -> Point:
        return self.objective.evaluate(theta)

    def hessian(self, point: Point, precision: Precision) -> Floats:
        return self.objective.hessian(point, precision)

    def information(self, theta: Floats) -> Floats:
        return self.hessian(self.evaluate(theta), np.float64)


def _prior_precision(objective: Objective) -> Floats:
    return np.array([objective.ridge_gradient(unit) for unit in np.eye(objective.size)])


def _narrowed(solution: Solution, problem: Problem, columns: list[int]) -> tuple[Solution, float]:
    """Under the width that maximises the marginal likelihood, by MacKay's (1992) fixed point."""
    width = PRIOR_DEVIATION
    for _ in range(_MOST_WIDTHS):
        objective, theta = solution.workspace.objective, solution.theta
        with numerics():
            covariance = Cholesky(_Posterior(objective).information(theta)).usable().inverse()
            precision = _prior_precision(objective)
            edf = len(columns) * objective.shape[0] - (covariance * precision).sum()
            better = min(width * float(np.sqrt(theta @ precision @ theta / edf)), PRIOR_DEVIATION)
        if not abs(better / width - 1) > 0.1 or not better > 0:
            break
        width = better
        solution = solve_fully(with_prior(problem, columns, width), solution.coefficients)
    return solution, width


def estimate_with_prior(
    spec: FitSpec, training: Training, columns: list[int], instead_of_firth: bool
) -> FitResult:
    """The posterior mode under a weak prior on these columns, and on any more that separate."""
    problem, names = training.dataset.problem, training.design.names()
    named = tuple(names[column] for column in columns)
    note = announce(PriorChosen(named, training.outcome.name, instead_of_firth))
    while (solution := solve_fully(with_prior(problem, columns))).separated:
        columns = sorted({*columns, *solution.separating})
    width = PRIOR_DEVIATION
    if len(columns) > problem.totals().sum() / _ROWS_PER_COLUMN:
        solution, width = _narrowed(solution, problem, columns)
    objective = solution.workspace.objective
    top = replace(ordinary(solution._replace(separating=columns)), objective=_Posterior(objective))
    result = conclude(top, training, spec.se, spec.needs_errors)
    if (covariance := result.covariance).is_robust and covariance.root is not None:
        # Separated rows have no residuals, so a sandwich alone would take the prior as certain.
        with numerics():
            ridge = _prior_precision(objective)
            shares, axes = np.linalg.eigh(top.working_root @ ridge @ top.working_root.T)
            of_prior = (axes * np.sqrt(shares.clip(0))).T @ top.root
            root = np.linalg.qr(np.vstack([covariance.root, of_prior]), mode="r")
        result = result.with_covariance(structs.replace(covariance, root=root))
    return replace(result, maximum=None).with_notes(note, WeakPrior(width))
