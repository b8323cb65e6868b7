"""Which rows the training data can speak for, where some columns were dropped as redundant.

A redundant column ties the columns together: each training row x has x @ n = 0. For a row that
breaks the tie, such as a placebo with a dose, the model's answer depends on which column went.
"""

from collections.abc import Sequence
from operator import add

import numpy as np

from logitkit.arrays import Floats
from logitkit.formula.design import Design
from logitkit.matrices.cholesky import Cholesky
from logitkit.optimize import Problem
from logitkit.optimize.problem import Workspace
from logitkit.runtime.threads import numerics

TOLERANCE = 1e-5
NOT_ESTIMABLE = (
    "Blank results are not estimable: they need combinations of values that no training row has, "
    "and that the model cannot infer from the others."
)


def null_direction(problem: Problem, design: Design, aliased: Sequence[int]) -> Floats | None:
    """n for (1, x): a random mix of all the ties, which a row breaks if it breaks any.

    A variable that was dropped whole counts as absent from the model, and makes no tie.
    """
    dropped = set(aliased)
    for term, columns in design.term_columns().items() if dropped else ():
        if len(term) == 1 and set(aliased).issuperset(columns.tolist()):
            dropped.difference_update(columns.tolist())
    if not dropped:
        return None
    with numerics():
        space = Workspace(problem.unpenalised(), problem.source.robust_basis(problem.intercept))
        gram = space.objective.map_reduce(
            lambda block: block.matrix.sandwich(np.ones(block.matrix.n_rows), np.float64), add
        )
    sizes = np.sqrt(gram.diagonal() / problem.source.n_rows)
    sizes[sizes == 0] = 1.0
    gram, first = gram / np.outer(sizes, sizes), int(problem.intercept)
    tied, kept = (
        first + np.array(sorted(dropped)),
        np.delete(np.arange(len(gram)), first + np.array(aliased)),
    )
    direction = np.zeros(len(gram))
    direction[tied] = np.random.default_rng(0).uniform(1, 2, len(tied))
    direction[kept] = -Cholesky(gram[np.ix_(kept, kept)]).usable().solve(gram[kept] @ direction)
    direction[abs(direction) < 1e-8] = 0.0
    intercept, slopes = space.basis.to_original((direction / sizes)[None])
    return np.concatenate([intercept, slopes[0]])


def breaks_tie(changes: Floats, direction: Floats) -> bool:
    """Whether any of these (columns, rows) changes does, whatever its size."""
    return bool((abs(direction @ changes) > TOLERANCE * (abs(direction) @ abs(changes))).any())
