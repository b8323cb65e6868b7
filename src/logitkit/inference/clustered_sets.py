"""Errors of a conditional model whose sets come in clusters, such as one person's choices."""

from math import sqrt

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.dataset import Dataset
from logitkit.errors import DataError
from logitkit.inference.covariance import Sandwich
from logitkit.inference.response import Response, as_given
from logitkit.inference.robust import cluster_sandwich, default_for_clusters, hc1_factor
from logitkit.matrices import Stored
from logitkit.optimize.objective import Rows
from logitkit.optimize.objectives.conditional import Conditional, informative_rows
from logitkit.runtime.threads import numerics


def clustered_sets(response: Response, dataset: Dataset, se: str | None) -> Sandwich:
    """Only the sets with both outcomes count. `response` carries the model's own covariance."""
    problem = dataset.problem
    sets, clusters = (
        dataset.per_problem_row(np.asarray(each)) for each in (dataset.strata, dataset.clusters)
    )
    by_cluster_and_set = np.unique(clusters * (sets.max() + 1) + sets, return_inverse=True)[1]
    rows, sizes = informative_rows(by_cluster_and_set, problem.labels)
    starts = sizes.cumsum() - sizes
    firsts = np.flatnonzero(np.diff(clusters[rows][starts], prepend=-1))
    if (count := len(firsts)) < 2:
        raise DataError("Clustered errors need at least 2 clusters, and the sets have 1.")
    block = as_given(problem.source).take(rows).block(slice(None))
    labels = problem.labels[rows]
    weights = np.ones(len(rows)) if problem.weights is None else problem.weights[rows]
    eta = response.eta(block, None if problem.offset is None else problem.offset[rows])[0]
    whitened = response.whitened(block)[:, 0]
    whitened -= whitened[:, starts].repeat(sizes, axis=1)
    # With the fit as an offset, the whitened coefficients are at zero.
    everything, zero = Rows(Stored(whitened), labels, weights, eta), np.zeros(len(whitened))

    def information(chosen: Integers) -> Floats:
        span = slice(starts[chosen[0]], starts[chosen[-1]] + sizes[chosen[-1]])
        return Conditional(everything.pick(span), sizes[chosen]).information(zero)

    se, informations = se or default_for_clusters(count), None
    with numerics():
        residuals = weights * (labels - Conditional(everything, sizes).chances(zero))
        scores = np.add.reduceat(whitened * residuals, starts[firsts], axis=1)
        if se in ("hc2", "hc3"):
            by_cluster = np.split(np.arange(len(sizes)), firsts[1:])
            informations = np.array(list(map(information, by_cluster)))
    if se == "hc1":
        scores *= sqrt(hc1_factor(float(weights.sum()), len(zero), clustered=True))
    return cluster_sandwich(response, dataset, se, scores, informations)
