"""Sandwich covariances: HC0 to HC3, and by cluster."""

from operator import add
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.errors import DataError, OptionError, require_choice
from logitkit.inference.residuals import Residuals, over_residuals
from logitkit.inference.response import Response
from logitkit.inference.sample import Sample, Spread

_POWERS = {"hc0": 0.0, "hc1": 0.0, "hc2": 0.5, "hc3": 1.0}

_MOST_SUMS = 10**7


class _Clusters(NamedTuple):
    """The sum over the clusters that are complete, and the scores of those that may not be."""

    meat: Floats
    complete: int
    names: Integers
    sums: Floats


def choose_errors(se: str | None, clustered: bool, sampled: bool) -> str:
    """The kind of standard error that the options ask for."""
    se = se.lower() if isinstance(se, str) else se
    require_choice("se", se, (None, "model", *_POWERS))
    if se == "model" and (clustered or sampled):
        cause = "cluster" if clustered else "sampling_weights"
        raise OptionError(f"se='model' is not valid with {cause}. Leave out se, or use 'hc1'.")
    if clustered and se in ("hc2", "hc3"):
        raise OptionError(f"se={se!r} is for independent rows. With cluster, use 'hc0' or 'hc1'.")
    return se or ("hc0" if clustered or sampled else "model")


def robust_root(response: Response, sample: Sample, se: str) -> tuple[Floats, int | None]:
    """A root of the sandwich, whose bread `response` carries; and the number of clusters."""
    n, count, factor = sample.n_independent, None, 1.0
    if sample.clusters is None:
        meat = sample.fold(lambda own: _by_row(response, own, _POWERS[se]), add)
    else:
        whole = not isinstance(sample, Spread)
        meat, count, names, sums = sample.fold(
            lambda own: _by_cluster(response, own, whole), _joined
        )
        meat, count = meat + sums @ sums.T, count + len(names)
        if count < 2:
            raise DataError("Clustered errors need at least 2 clusters, and the rows have 1.")
        factor = count / (count - 1)
    if se == "hc1":
        if n <= response.size:
            raise DataError("se='hc1' needs more observations than coefficients. Use 'hc0'.")
        factor *= (n - (sample.clusters is not None)) / (n - response.size)
    if np.isnan(meat).any():
        raise DataError(
            f"se={se!r} divides by 1 - leverage, and some row has a leverage of 1: it alone fixes "
            "a coefficient. Use 'hc0' or 'hc1', or merge rare levels."
        )
    spreads, axes = np.linalg.eigh(meat)
    spreads[spreads < 1e-13 * spreads[-1]] = 0.0
    return np.asarray((axes * np.sqrt(factor * spreads)).T @ response.estimates.root), count


def _by_row(response: Response, sample: Sample, power: float) -> Floats:
    def products(block: Residuals) -> Floats:
        scores = block.scores(power)
        scores *= np.sqrt(block.repeats)
        return np.asarray(scores.dot(scores.T))

    return over_residuals(response, sample, products, add)


def _sums_by(names: Integers, scores: Floats) -> tuple[Integers, Floats]:
    starts = np.flatnonzero(np.diff(names, prepend=-1))
    return names[starts], np.add.reduceat(scores, starts, axis=1)


def _joined(left: _Clusters, right: _Clusters) -> _Clusters:
    names = np.concatenate([left.names, right.names])
    order = np.argsort(names, kind="stable")
    names, sums = _sums_by(names[order], np.hstack([left.sums, right.sums])[:, order])
    if sums.size > _MOST_SUMS:
        raise DataError(
            f"On partitions, clusters times coefficients is limited to {_MOST_SUMS:,}. Use coarser "
            "clusters, or fit in memory."
        )
    return _Clusters(left.meat + right.meat, left.complete + right.complete, names, sums)


def _by_cluster(response: Response, sample: Sample, whole: bool) -> _Clusters:
    """If the sample has its clusters `whole`, only those at a block's ends can be cut."""
    clusters = np.asarray(sample.clusters)

    def products(block: Residuals) -> _Clusters:
        names, sums = _sums_by(clusters[block.rows], block.scores() * block.repeats)
        done = np.full(len(names), whole)
        done[[0, -1]] = False
        return _Clusters(
            sums[:, done] @ sums[:, done].T, int(done.sum()), names[~done], sums[:, ~done]
        )

    order = np.argsort(clusters, kind="stable") if (np.diff(clusters) < 0).any() else None
    return over_residuals(response, sample, products, _joined, order)
