"""Sandwich covariances: HC0 to HC3, and by cluster."""

from operator import add

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.errors import DataError, OptionError, require_choice
from logitkit.inference.residuals import Residuals, over_residuals
from logitkit.inference.response import Response
from logitkit.inference.sample import Sample

_POWERS = {"hc0": 0.0, "hc1": 0.0, "hc2": 0.5, "hc3": 1.0}

_Clustered = tuple[Floats, list[Integers], list[Floats]]
"""The sum over whole clusters, and the names and sums of those that a block's ends may cut."""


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


def robust_root(response: Response, sample: Sample, se: str, n: float) -> Floats:
    """A root of the sandwich, whose bread is the covariance that `response` carries."""
    if sample.clusters is None:
        meat, factor = _by_row(response, sample, _POWERS[se]), 1.0
    else:
        count = int(sample.clusters.max()) + 1
        if count < 2:
            raise DataError("Clustered errors need at least 2 clusters, and the rows have 1.")
        meat, factor = _by_cluster(response, sample, sample.clusters), count / (count - 1)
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
    return np.asarray((axes * np.sqrt(factor * spreads)).T @ response.estimates.root)


def _by_row(response: Response, sample: Sample, power: float) -> Floats:
    def products(block: Residuals) -> Floats:
        scores = block.scores(power)
        scores *= np.sqrt(block.repeats)
        return np.asarray(scores.dot(scores.T))

    return over_residuals(response, sample, products, add)


def _sums_by(names: Integers, scores: Floats) -> tuple[Integers, Floats]:
    starts = np.flatnonzero(np.diff(names, prepend=-1))
    return names[starts], np.add.reduceat(scores, starts, axis=1)


def _by_cluster(response: Response, sample: Sample, clusters: Integers) -> Floats:
    def products(block: Residuals) -> _Clustered:
        names, sums = _sums_by(clusters[block.rows], block.scores() * block.repeats)
        whole, ends = sums[:, 1:-1], sorted({0, len(names) - 1})
        return whole @ whole.T, [names[ends]], [sums[:, ends]]

    def combine(left: _Clustered, right: _Clustered) -> _Clustered:
        return left[0] + right[0], left[1] + right[1], left[2] + right[2]

    order = np.argsort(clusters, kind="stable") if (np.diff(clusters) < 0).any() else None
    meat, names, parts = over_residuals(response, sample, products, combine, order)
    cut = _sums_by(np.concatenate(names), np.hstack(parts))[1]
    return np.asarray(meat + cut @ cut.T)
