"""The weak prior that keeps the slopes of separating columns finite."""

import numpy as np

from logitkit.optimize.problem import Problem
from logitkit.penalties.penalty import Penalty

PRIOR_DEVIATION = 2.5
"""Of the normal prior on a separating column's log odds ratio, from one of its two values to the
other or else over two standard deviations (the scale of Gelman and others, 2008)."""


def with_prior(problem: Problem, columns: list[int], width: float = PRIOR_DEVIATION) -> Problem:
    """The problem with that prior on these columns, as a ridge. `width` is its deviation."""
    source = problem.source.select(np.array(columns, np.intp))
    (mean, deviation), spans = source.moments(problem.weights), source.ranges()
    highest, lowest = (problem.rehearsal() or problem).source.select(np.array(columns)).extremes()
    # Only a column with two values has so large a variance (Bhatia and Davis 2000).
    two_valued = deviation**2 > (1 - 1e-6) * (highest - mean) * (mean + lowest)
    ridge = np.zeros(problem.source.n_columns)
    ridge[columns] = (np.where(two_valued, spans, 2 * deviation) / width) ** 2
    return problem._replace(penalty=Penalty(ridge))
