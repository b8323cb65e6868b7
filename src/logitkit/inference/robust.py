"""The kind of standard error that suits the rows: the model's own, quasi-binomial or a sandwich."""

from collections.abc import Iterable
from functools import reduce
from itertools import pairwise
from math import sqrt
from operator import add
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.dataset import Dataset
from logitkit.errors import DataError, OptionError
from logitkit.inference.covariance import Covariance, QuasiBinomial, Sandwich
from logitkit.inference.distributions import chi2_columns
from logitkit.inference.jackknife import corrected_meat
from logitkit.inference.residuals import Residuals, over_residuals
from logitkit.inference.response import Response
from logitkit.inference.scores import Scores, Vectors, scores_of
from logitkit.matrices.cholesky import Cholesky, run_cubic
from logitkit.runtime.scrambling import scrambled
from logitkit.runtime.threads import FEW_PARAMETERS

FEW_CLUSTERS = 30

_POWERS = {"hc0": 0.0, "hc1": 0.0, "hc2": 0.5, "hc3": 1.0}  # of 1 / (1 - leverage)
_OVERDISPERSED = 0.05  # the level of Pearson's test
_MOST_SUMS = 10**7
_MOST_INFORMATION = 3 * 10**8
_FLAT = 1e-4  # a variance that is this share of the model's own may be degenerate
_SINGULAR = 1e-9
_ROUNDING = 1e-13  # of the largest variance
_DEGENERATE = (
    "Blank errors are degenerate: those estimates rest on a single {0}, so the spread between "
    "{0}s cannot show their uncertainty."
)


class _Clusters(NamedTuple):
    """The sum over the clusters that are complete, and the scores of those that may not be."""

    meat: Vectors
    complete: int
    names: Integers
    sums: Vectors


class _Cluster(NamedTuple):
    """One cluster's information, and its whitened score."""

    information: Vectors
    score: Floats


def needs_sandwich(se: str | None, dataset: Dataset) -> bool:
    """Whether the errors will be robust ones."""
    return se in _POWERS or dataset.clusters is not None or dataset.sampled


def covariance_of(response: Response, dataset: Dataset, se: str | None) -> Covariance:
    """Of the kind asked for, or else of the right kind. `response` carries the model's own."""
    if needs_sandwich(se, dataset):
        return _sandwich(response, dataset, se)
    return response.estimates.covariance if se == "model" else _quasi(response, dataset, se)


def pearson_chi2(response: Response, dataset: Dataset) -> float:
    """Over all the rows."""

    def pearson(part: Dataset) -> float:
        width = part.rows.source.entries
        return float(
            over_residuals(response, part, lambda block: (block.pearson**2).sum(), add, None, width)
        )

    return float(dataset.map_reduce(pearson, add))


def is_overdispersed(chi2: float, df: float) -> bool:
    """Whether rows of trials vary more than the binomial distribution allows."""
    return bool(chi2_columns([chi2], np.array([df]))["p_value"][0] < _OVERDISPERSED)


def _quasi(response: Response, dataset: Dataset, se: str | None) -> Covariance:
    """Errors times the root of Pearson's dispersion, if that is asked for or is too large."""
    plain, grouping = response.estimates.covariance, dataset.grouping()
    df = 0 if grouping is None else grouping.rows - response.size
    if grouping is None or df < 1 or grouping.rows == dataset.problem.totals().sum():
        if se == "quasi":
            raise OptionError(
                "se='quasi' needs trials, some of them over 1, and more rows than coefficients."
            )
        return plain

    chi2 = pearson_chi2(response, dataset)
    if se is None and not is_overdispersed(chi2, df):
        return plain
    assert plain.root is not None
    return QuasiBinomial(plain.root * sqrt(chi2 / df), error_df=float(df), dispersion=chi2 / df)


def _sandwich(response: Response, dataset: Dataset, se: str | None) -> Covariance:
    """Everything is whitened, so that the bread is the identity."""
    scores, n, size = scores_of(response, dataset), dataset.n_independent, response.size
    count = df = None
    if dataset.clusters is None:
        se = se or "hc0"
        meat = _row_meat(scores, dataset, _POWERS[se])
    else:
        meat, count = _cluster_meat(scores, dataset)
        se = se or default_for_clusters(count)
        if _POWERS[se]:
            meat, df = _jackknife_meat(scores, dataset, count, _POWERS[se]), count - 1.0
    if se == "hc1":
        meat = meat * hc1_factor(n, size, count is not None)
    if np.isnan(meat).any():
        raise DataError(
            f"se={se!r} divides by 1 - leverage, and some row has a leverage of 1: it alone fixes "
            "a coefficient. Use 'hc0' or 'hc1', or merge rare levels."
        )
    return Sandwich(*roots_from_meat(meat, scores, dataset), df, kind=se, n_clusters=count)


def default_for_clusters(count: int) -> str:
    """The kind of errors that holds for so many."""
    return "hc3" if count < FEW_CLUSTERS else "hc0"


def hc1_factor(n: float, size: int, clustered: bool) -> float:
    """What that kind multiplies the variance by, for n observations and `size` coefficients."""
    if n <= size:
        raise DataError("se='hc1' needs more observations than coefficients. Use 'hc0'.")
    return (n - clustered) / (n - size)


def cluster_sandwich(
    response: Response, dataset: Dataset, se: str, scores: Floats, information: Floats | None
) -> Sandwich:
    """From each cluster's whitened score, (values, clusters), and for hc2 or hc3 information."""
    count, df = scores.shape[1], None
    if information is None:
        meat = scores @ scores.T * count / (count - 1)
    else:
        meat, df = (
            corrected_meat(Scores(response), [*information], scores, _POWERS[se]),
            count - 1.0,
        )
    roots = roots_from_meat(meat, scores_of(response, dataset), dataset)
    return Sandwich(*roots, df, kind=se, n_clusters=count)


def root_of(meat: Floats) -> Floats:
    """R with R'R this matrix. Directions that hold only rounding are left out."""
    if len(meat) <= FEW_PARAMETERS:  # which spares the loading of SciPy
        spreads, axes = np.linalg.eigh(meat)
        spreads[spreads < _ROUNDING * spreads[-1]] = 0.0
        return np.asarray((axes * np.sqrt(spreads)).T)
    from scipy.linalg.lapack import dpstrf

    triangle, pivots, rank, _ = dpstrf(meat, _ROUNDING * meat.diagonal().max())
    triangle[rank:] = 0.0
    return np.asarray(np.triu(triangle)[:, np.argsort(pivots)])


def roots_from_meat(
    meat: Floats, scores: Scores, dataset: Dataset
) -> tuple[Floats, Floats | None, str | None]:
    """The root of the sandwich; and of the variance that it cannot see, with the reason."""
    bread = scores.response.estimates.covariance.root
    assert bread is not None
    root = root_of(meat) @ bread
    well_spread = Cholesky(meat - _FLAT * np.eye(len(meat))).ok
    if well_spread or not len(lone := _within_one_unit(scores, dataset)):
        return root, None, None
    return root, lone @ bread, _DEGENERATE.format("row" if dataset.clusters is None else "cluster")


def unit_scores(scores: Scores, dataset: Dataset) -> Vectors:
    """Those of each cluster, or else of each row. The rows are in memory."""
    clusters, response = dataset.clusters, scores.response
    count = 0 if clusters is None else int(clusters.max()) + 1

    def by_row(block: Residuals) -> Vectors:
        return scores.by_row(block, block.scores())

    def by_cluster(vectors: Vectors, rows: slice | Integers) -> Vectors:
        return scores.sums(vectors, np.asarray(clusters)[rows], count)

    if 0 < count <= response.block_rows(2 * response.size):  # then no row's score need be kept
        return scores.over(dataset, lambda block: by_cluster(by_row(block), block.rows), add)
    vectors = scores.joined(scores.over(dataset, lambda block: [by_row(block)], add))
    return by_cluster(vectors, slice(None)) if count else vectors


def _row_meat(scores: Scores, dataset: Dataset, power: float) -> Floats:
    def products(block: Residuals) -> Vectors:
        vectors = scores.by_row(block, block.scores(power) * np.sqrt(block.repeats))
        return vectors @ vectors.T

    def of_part(part: Dataset) -> Vectors:
        if power:  # leverages whiten every row, which takes smaller blocks
            return over_residuals(scores.response, part, products, add)
        return scores.over(part, products, add)

    return scores.whitened_products(dataset.map_reduce(of_part, add))


def _in_cluster_order(clusters: Integers) -> Integers | None:
    return np.argsort(clusters, kind="stable") if (np.diff(clusters) < 0).any() else None


def _sums_by(scores: Scores, names: Integers, vectors: Vectors) -> tuple[Integers, Vectors]:
    """The distinct names, which are in order, and the sum for each."""
    firsts = np.diff(names, prepend=-1) != 0
    return names[firsts], scores.sums(vectors, firsts.cumsum() - 1, int(firsts.sum()))


def _cluster_meat(scores: Scores, dataset: Dataset) -> tuple[Floats, int]:
    """With the factor G / (G - 1); and G."""
    in_memory = dataset.in_memory

    def joined(left: _Clusters, right: _Clusters) -> _Clusters:
        names = np.concatenate([left.names, right.names])
        order = np.argsort(names, kind="stable")
        both = scores.joined([left.sums, right.sums])
        names, sums = _sums_by(scores, names[order], both[:, order])
        if sums.size > _MOST_SUMS:
            raise DataError(
                f"On partitions, clusters times coefficients is limited to {_MOST_SUMS:,}. Use "
                "coarser clusters, or fit in memory."
            )
        return _Clusters(left.meat + right.meat, left.complete + right.complete, names, sums)

    def of_part(part: Dataset) -> _Clusters:
        clusters = np.asarray(part.clusters)

        def of_block(block: Residuals) -> _Clusters:
            by_row = scores.by_row(block, block.scores() * block.repeats)
            names, sums = _sums_by(scores, clusters[block.rows], by_row)
            # In memory, only the clusters at a block's two ends can have rows elsewhere.
            done = np.full(len(names), in_memory)
            done[[0, -1]] = False
            complete, cut = sums[:, np.flatnonzero(done)], sums[:, np.flatnonzero(~done)]
            return _Clusters(complete @ complete.T, int(done.sum()), names[~done], cut)

        return scores.over(part, of_block, joined, _in_cluster_order(clusters))

    meat, count, names, sums = dataset.map_reduce(of_part, joined)
    if (count := count + len(names)) < 2:
        raise DataError("Clustered errors need at least 2 clusters, and the rows have 1.")
    return scores.whitened_products(meat + sums @ sums.T) * count / (count - 1), count


def require_small_jackknife(n_clusters: int, size: int) -> None:
    """Refuse hc2 or hc3 where the clusters' information matrices would be too large."""
    if n_clusters * size**2 > _MOST_INFORMATION:
        raise DataError(
            f"The cluster jackknife is limited to {_MOST_INFORMATION:,} for clusters times the "
            "square of the coefficients. Use se='hc1'."
        )


def _jackknife_meat(scores: Scores, dataset: Dataset, count: int, power: float) -> Floats:
    """From each cluster's score over (1 - its leverage) ** power."""
    require_small_jackknife(count, scores.response.size)

    def of_part(part: Dataset) -> dict[int, _Cluster]:
        clusters = np.asarray(part.clusters)

        def of_block(block: Residuals) -> dict[int, _Cluster]:
            by_row = scores.by_row(block, block.scores() * block.repeats)
            names, sums = _sums_by(scores, of_rows := clusters[block.rows], by_row)
            roots = [scores.by_row(block, each) for each in block.information_roots()]
            ends = pairwise([*of_rows.searchsorted(names), len(of_rows)])
            informations = (_gram([root[:, slice(*span)] for root in roots]) for span in ends)
            found = map(_Cluster, informations, scores.whitened(sums).T)
            return dict(zip(names.tolist(), found, strict=True))

        return scores.over(part, of_block, _add_by_key, _in_cluster_order(clusters))

    informations, sums = zip(*dataset.map_reduce(of_part, _add_by_key).values(), strict=True)
    return corrected_meat(scores, informations, np.transpose(sums), power)


def _add_by_key(left: dict[int, _Cluster], right: dict[int, _Cluster]) -> dict[int, _Cluster]:
    for key, sums in right.items():
        left[key] = _Cluster(*map(add, left[key], sums)) if key in left else sums
    return left


def _gram(roots: Iterable[Vectors]) -> Vectors:
    return reduce(add, (root @ root.T for root in roots))


def _within_one_unit(scores: Scores, dataset: Dataset) -> Floats:
    """As rows, the directions that move the linear predictor of a single cluster or row.

    The fit makes their scores exactly zero. Multiplying each unit's rows by a random number W keeps
    just these directions d inside the model: WXd is in the span of X. Two draws rule out accidents.
    """

    def add_each(left: list[Vectors], right: list[Vectors]) -> list[Vectors]:
        return list(map(add, left, right))

    def of_part(part: Dataset) -> list[Vectors]:
        units = np.arange(part.rows.source.n_rows) if part.clusters is None else part.clusters

        def of_block(block: Residuals) -> list[Vectors]:
            roots = [scores.by_row(block, each) for each in block.information_roots()]
            first, second = (scrambled(units[block.rows], seed) / 2.0**64 for seed in (0, 1))
            factors = np.sqrt([np.ones(len(first)), first, second, first**2 + second**2])
            return [_gram(root * factor for root in roots) for factor in factors]

        return scores.over(part, of_block, add_each)

    sums, singular = dataset.map_reduce(of_part, add_each), max(_SINGULAR, scores.rounding)
    if not (factor := Cholesky(scores.dense(sums[0]))).ok:
        # Separation has left some directions no information, and whitening drops those.
        sums, scores = list(map(scores.whitened_products, sums)), Scores(scores.response)
        factor = Cholesky(sums[0]).usable()
    (total, *draws, squares), inverse = sums, factor.inverse_root()
    outside = scores.dense(squares) - _gram(each @ inverse.T for each in draws)
    if Cholesky(outside - singular * scores.dense(total)).ok:
        return np.empty((0, 0))
    outside = scores.whitened_products(outside)
    spreads, axes = run_cubic(lambda: np.linalg.eigh(outside), len(outside))
    return np.asarray(axes[:, spreads < singular].T)
