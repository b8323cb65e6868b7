"""Generalised estimating equations for a binary outcome (Liang and Zeger 1986).

They are X' D inverse(R) e = 0, where e holds the Pearson residuals, D the roots of the rows'
information, and R the working correlation within a cluster. Fisher scoring alternates with
estimates of R's one parameter, which are geepack's.
"""

from abc import ABC, abstractmethod
from bisect import bisect
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.errors import ConvergenceError, DataError
from logitkit.families import LINKS
from logitkit.families.base import weighted
from logitkit.matrices.cholesky import Cholesky
from logitkit.optimize.marginal.grouping import GroupingFactor, gathered, independent_parts
from logitkit.optimize.objective import Objective, Rows

_MOST_STEPS = 200
_MOST_LAGS = 50  # rows farther apart than this add nothing to the estimate of a decay
_BINS = 200  # of distances, to a factor of e; whole ones up to this number stay apart
_WIDEST = 20  # the log of the distance past which, or below whose inverse, all share a bin
_CURE = "Leave out correlation: with cluster alone, the errors hold whatever the correlation is."
_DIVERGED = f"The estimating equations did not converge. {_CURE}"


class Clusters(ABC):
    """Whole clusters, with the rows of each adjacent, and their working correlation."""

    def __init__(self, rows: Rows, codes: Integers, times: Floats) -> None:
        self.rows, self.codes, self.times = rows, codes, times
        self.starts = np.flatnonzero(np.diff(codes, prepend=-1))
        self.weights = np.ones(len(codes)) if rows.weights is None else rows.weights

    def sums(self, values: Floats) -> Floats:
        """Weighted, for each cluster, along the last axis."""
        return np.asarray(
            np.add.reduceat(weighted(values, self.rows.weights), self.starts, axis=-1)
        )

    @abstractmethod
    def pairs(self, residuals: Floats) -> Floats:
        """(3, any): distances apart, with the number of such pairs and their sum of products."""

    @classmethod
    @abstractmethod
    def correlation(cls, parts: Sequence["Clusters"], pairs: Floats) -> float:
        """The least-squares estimate."""

    @abstractmethod
    def solve(self, values: Floats, correlation: float) -> Floats:
        """Divide by R along the last axis."""


class Exchangeable(Clusters):
    """Any two rows of a cluster are as alike as any others."""

    def pairs(self, residuals: Floats) -> Floats:
        sizes = self.sums(np.ones(len(residuals)))
        products = np.square(self.sums(residuals)).sum() - self.weights.dot(residuals**2)
        return np.array([[1.0], [sizes.dot(sizes - 1) / 2], [products / 2]])

    @classmethod
    def correlation(cls, parts: Sequence[Clusters], pairs: Floats) -> float:
        estimate = float(pairs[2].sum() / pairs[1].sum())
        largest = max(np.add.reduceat(part.weights, part.starts).max() for part in parts)
        if estimate * (largest - 1) <= -1:
            raise DataError(
                f"The correlation within clusters is estimated at {estimate:.3g}, which is "
                f"impossible in a cluster of {largest:,.0f} rows. {_CURE}"
            )
        return estimate

    def solve(self, values: Floats, correlation: float) -> Floats:
        sizes = np.add.reduceat(self.weights, self.starts)
        shared = self.sums(values) * (correlation / (1 + (sizes - 1) * correlation))
        return np.asarray((values - shared.take(self.codes, axis=-1)) / (1 - correlation))


class Autoregressive(Clusters):
    """The correlation is raised to the power of the time between two rows."""

    def pairs(self, residuals: Floats) -> Floats:
        """Irregular distances that are nearly equal count as their mean, so that they are few."""
        sums = np.zeros((3, 2 * _WIDEST * _BINS + 1))
        for lag in range(1, _MOST_LAGS + 1):
            together = self.codes[lag:] == self.codes[:-lag]
            if not together.any():
                break
            gaps = (self.times[lag:] - self.times[:-lag])[together]
            products = (residuals[lag:] * residuals[:-lag])[together]
            bins = (_BINS * (np.log(gaps).clip(-_WIDEST, _WIDEST) + _WIDEST)).astype(np.intp)
            for row, weights in zip(sums, (gaps, None, products), strict=True):
                row += np.bincount(bins, weights, len(row))
        gaps, counts, products = sums[:, sums[1] > 0]
        return np.array([gaps / counts, counts, products])

    @classmethod
    def correlation(cls, parts: Sequence[Clusters], pairs: Floats) -> float:
        gaps, counts, products = pairs
        # Only a whole power of a negative number is real.
        if signed := all((part.times == part.times.round()).all() for part in parts):
            gaps = gaps.round()

        def slope(value: float) -> float:
            return float((gaps * value ** (gaps - 1)).dot(counts * value**gaps - products))

        grid = np.linspace(-0.9999 if signed else 1e-9, 0.9999, 21)
        best = int(np.argmin([(x**gaps).dot(counts * x**gaps - 2 * products) for x in grid]))
        low, high = grid[max(best - 1, 0)], grid[min(best + 1, 20)]
        if not slope(low) < 0 < slope(high):
            return float(grid[best])
        step = (high - low) / 2**40
        return float(low + step * bisect(range(2**40), 0.0, key=lambda at: slope(low + at * step)))

    def solve(self, values: Floats, correlation: float) -> Floats:
        # The process is Markov, so each row is whitened by the one before it.
        follows = self.codes[1:] == self.codes[:-1]
        links = follows * correlation ** np.where(follows, np.diff(self.times), 1.0)
        out = values.copy()
        out[..., 1:] = (values[..., 1:] - links * values[..., :-1]) / (1 - links * links)
        out[..., :-1] -= links * out[..., 1:]
        return out


CORRELATIONS: dict[str, type[Clusters]] = {"exchangeable": Exchangeable, "ar1": Autoregressive}


class EquationsFit(NamedTuple):
    """The root of the equations, in working coordinates."""

    theta: Floats
    correlation: float
    information: Floats
    scores: Floats
    """(parameters, clusters): each cluster's part of the equations."""
    cluster_information: Floats | None
    """(clusters, parameters, parameters), if it was asked for."""


def _standardised(part: Clusters, theta: Floats, link_name: str) -> tuple[Floats, Floats]:
    """The Pearson residuals, and the roots of the information."""
    link, eta = LINKS[link_name], part.rows.predictor(theta[None])[0]
    (no_loss, up, _), (yes_loss, down, _) = link.above(eta), link.below(-eta)
    signs = 2.0 * part.rows.labels - 1
    return signs * np.exp(signs * (yes_loss - no_loss) / 2), np.sqrt(up * down)


def solve_equations(
    objective: Objective,
    theta: Floats,
    clusters: Integers,
    times: Floats | None,
    kind: type[Clusters],
    by_cluster: bool,
) -> EquationsFit:
    """Start from the fit that ignores the clusters. Within a cluster the times are distinct."""
    parts, share, last = _parts(objective.rows, clusters, times, kind), 1.0, np.inf
    for _ in range(_MOST_STEPS):
        terms = [_standardised(part, theta, objective.likelihood.link_name) for part in parts]
        correlation = _correlation(parts, [residuals for residuals, _ in terms])
        found = _equations(parts, terms, theta, correlation, by_cluster)
        step = Cholesky(found.information).usable().solve(found.scores.sum(1))
        decrement = float(step.dot(found.scores.sum(1)))
        if decrement < 1e-12:
            return found
        if decrement > last and share > 0.1:
            share /= 2
        theta, last = theta + share * step, decrement
    raise ConvergenceError(_DIVERGED)


def _parts(
    rows: Rows, clusters: Integers, times: Floats | None, kind: type[Clusters]
) -> list[Clusters]:
    """The rows in parts of whole clusters, each cluster in order of time."""
    order = np.arange(len(clusters)) if times is None else np.argsort(times, kind="stable")
    grouping, parts = GroupingFactor("", clusters[order], int(clusters.max()) + 1, [None], [1]), []
    for places in independent_parts([grouping], 1):
        when = np.empty(0) if times is None else times[order[places]]
        parts.append(kind(gathered(rows, order[places]), grouping.within(places)[0].codes, when))
    return parts


def _correlation(parts: Sequence[Clusters], residuals: Sequence[Floats]) -> float:
    """The estimate from each part's Pearson residuals."""
    both = list(zip(parts, residuals, strict=True))
    weight = sum(part.weights.sum() for part in parts)
    dispersion = sum(part.weights.dot(e * e) for part, e in both) / weight
    if not np.isfinite(dispersion):
        raise ConvergenceError(_DIVERGED)
    pairs = np.hstack([part.pairs(e / np.sqrt(dispersion)) for part, e in both])
    if not pairs[1].sum() > 0:
        raise DataError(f"Every cluster has one row, so there is no correlation. {_CURE}")
    correlation = parts[0].correlation(parts, pairs)
    if abs(correlation) > 0.999:
        raise DataError(
            f"The correlation within clusters is estimated at {correlation:.3g}: one row of a "
            f"cluster gives the others away. {_CURE}"
        )
    return correlation


def _equations(
    parts: Sequence[Clusters],
    terms: Sequence[tuple[Floats, Floats]],
    theta: Floats,
    correlation: float,
    by_cluster: bool,
) -> EquationsFit:
    information, scores, each = np.zeros((len(theta),) * 2), [], []
    for part, (residuals, roots) in zip(parts, terms, strict=True):
        columns = part.rows.matrix.dense(np.float64) * roots
        solved = part.solve(columns, correlation)
        scores.append(part.sums(solved * residuals))
        columns = weighted(columns, part.rows.weights)
        information += solved @ columns.T
        if by_cluster:
            pieces = (np.split(values, part.starts[1:], axis=1) for values in (solved, columns))
            each += [left @ right.T for left, right in zip(*pieces, strict=True)]
    return EquationsFit(
        theta, correlation, information, np.hstack(scores), np.array(each) if each else None
    )
