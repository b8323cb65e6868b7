"""From the options of a fit to its penalty, which cross-validation may choose."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from logitkit.dataset import Training
from logitkit.evaluation import Tuner, Tuning, make_folds
from logitkit.evaluation.folds import Fold
from logitkit.fitting.binning import rebinner
from logitkit.fitting.spec import FitSpec
from logitkit.formula.design import Design
from logitkit.formula.settings import read_factors
from logitkit.optimize import PenaltyPath, Problem
from logitkit.optimize.few_rows import row_space_form
from logitkit.penalties.elastic_net import ElasticNet, PenaltyFactors

_GRID, _ROUGH_GRID = 25, 7


def factors_of(spec: FitSpec, design: Design) -> PenaltyFactors:
    """Each column's factor and group. Unless a scale is named, words keep their tf-idf weights."""
    columns, unscaled = design.n_columns, None
    if spec.scale == "auto" and (texts := design.texts()):
        unscaled = np.zeros(columns, bool)
        unscaled[np.concatenate([design.find(name) for name in texts])] = True
    factors = read_factors(spec.penalty_factor, columns, design.find)
    return PenaltyFactors(factors, unscaled, design.term_groups() if spec.penalty_groups else None)


def _recoder(
    spec: FitSpec, training: Training
) -> Callable[[Fold], tuple[Problem, PenaltyFactors]] | None:
    """What encodes the rows anew for each fold, if some term learns from the outcome."""
    if (rebin := rebinner(spec, training)) is None:
        return None

    def recode(fold: Fold) -> tuple[Problem, PenaltyFactors]:
        rows, design = rebin(fold)
        return rows, factors_of(spec, design)

    return recode


def choose_penalty(
    spec: FitSpec, training: Training, factors: PenaltyFactors, roughly: bool = False
) -> tuple[ElasticNet | None, Tuning | None]:
    """The penalty, and the cross-validation that chose it if there was one.

    `roughly` is for a ridge on more columns than rows. The grid is coarse, and the folds may share
    the columns' scales, so that they can be fitted on one column for each row.
    """
    if not spec.penalised:
        return None, None
    dataset = training.dataset
    problem, ratios = dataset.problem, spec.l1_ratios
    scale = spec.scale
    if scale == "auto":
        all_words = factors.unscaled is not None and factors.unscaled.all()
        scale = "standard" if spec.C is None and not all_words else None
    if not spec.tuned:
        C = spec.C or 1 / (float(spec.penalty) * float(problem.totals().sum()))
        return ElasticNet(float(C), ratios[0], scale), None
    groups = dataset.clusters
    if groups is None and dataset.trials is not None:
        groups = np.arange(len(dataset.trials))  # a row's events and non-events stay together
    groups = None if groups is None else dataset.per_problem_row(groups)
    folds = list(make_folds(problem.labels, spec.folds, spec.seed, groups, dataset.repeats))
    recode, grid = _recoder(spec, training), _GRID
    tuner = Tuner(
        problem, training.classes, folds, ratios, scale, factors, same_lambda=True, recode=recode
    )
    if roughly and recode is None:
        grid = _ROUGH_GRID
        if small := row_space_form(PenaltyPath(problem, scale, factors).at(1.0, 0.0)):
            tuner = replace(tuner, problem=small, scale=None, penalty_factors=PenaltyFactors())
    # A fold of a validation shows no curve, and a ridge's is smooth enough to follow downhill.
    tuning = tuner.run(grid, whole=spec.needs_errors or any(ratios))
    return ElasticNet(*tuning.choice(spec.rule), scale), tuning
