"""The kind of standard error that suits the rows: the model's own, quasi-binomial or a sandwich."""

from math import sqrt
from operator import add
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.dataset import Dataset
from logitkit.errors import DataError, OptionError
from logitkit.inference.covariance import Covariance, QuasiBinomial, Sandwich
from logitkit.inference.distributions import chi2_columns
from logitkit.inference.residuals import Residuals, over_residuals
from logitkit.inference.response import Response
from logitkit.runtime.scrambling import scrambled

FEW_CLUSTERS = 30

_POWERS = {"hc0": 0.0, "hc1": 0.0, "hc2": 0.5, "hc3": 1.0}  # of 1 / (1 - leverage)
_OVERDISPERSED = 0.05  # the level of Pearson's test
_MOST_SUMS = 10**7
_MOST_INFORMATION = 3 * 10**8
_FLAT = 1e-4  # a variance that is this share of the model's own may be degenerate
_SINGULAR = 1e-9
_DEGENERATE = (
    "Blank errors are degenerate: those estimates rest on a single {0}, so the spread between "
    "{0}s cannot show their uncertainty."
)


class _Clusters(NamedTuple):
    """The sum over the clusters that are complete, and the scores of those that may not be."""

    meat: Floats
    complete: int
    names: Integers
    sums: Floats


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
        return float(over_residuals(response, part, lambda block: (block.pearson**2).sum(), add))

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
    n, size = dataset.n_independent, response.size
    count = df = None
    if dataset.clusters is None:
        se = se or "hc0"
        meat = dataset.map_reduce(lambda part: _by_row(response, part, _POWERS[str(se)]), add)
    else:
        meat, count = _cluster_meat(response, dataset)
        se = se or default_for_clusters(count)
        if _POWERS[se]:
            meat, df = _corrected_meat(response, dataset, count, _POWERS[se]), count - 1.0
    if se == "hc1":
        meat = meat * hc1_factor(n, size, count is not None)
    if np.isnan(meat).any():
        raise DataError(
            f"se={se!r} divides by 1 - leverage, and some row has a leverage of 1: it alone fixes "
            "a coefficient. Use 'hc0' or 'hc1', or merge rare levels."
        )
    return _from_meat(meat, response, dataset, se, count, df)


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
    count = scores.shape[1]
    if information is None:
        return _from_meat(
            scores @ scores.T * count / (count - 1), response, dataset, se, count, None
        )
    meat = _jackknifed(
        list(np.concatenate([information, scores.T[:, :, None]], axis=2)), _POWERS[se]
    )
    return _from_meat(meat, response, dataset, se, count, count - 1.0)


def _from_meat(
    meat: Floats, response: Response, dataset: Dataset, se: str, count: int | None, df: float | None
) -> Sandwich:
    return Sandwich(*roots_from_meat(meat, response, dataset), df, kind=se, n_clusters=count)


def root_of(meat: Floats) -> tuple[Floats, float]:
    """R with R'R this matrix, and its least eigenvalue."""
    spreads, axes = np.linalg.eigh(meat)
    spreads[spreads < 1e-13 * spreads[-1]] = 0.0
    return (axes * np.sqrt(spreads)).T, float(spreads[0])


def roots_from_meat(
    meat: Floats, response: Response, dataset: Dataset
) -> tuple[Floats, Floats | None, str | None]:
    """The root of the sandwich; and of the variance that it cannot see, with the reason."""
    bread = response.estimates.covariance.root
    assert bread is not None
    root, least = root_of(meat)
    if least > _FLAT or not len(lone := _within_one_unit(response, dataset)):
        return root @ bread, None, None
    reason = _DEGENERATE.format("row" if dataset.clusters is None else "cluster")
    return root @ bread, lone @ bread, reason


def unit_scores(response: Response, dataset: Dataset) -> Floats:
    """(values, units), whitened: of each cluster, or else of each row. The rows are in memory."""
    clusters = dataset.clusters
    count = 0 if clusters is None else int(clusters.max()) + 1

    def by_cluster(scores: Floats, rows: slice | Integers) -> Floats:
        return np.array([np.bincount(np.asarray(clusters)[rows], each, count) for each in scores])

    if 0 < count <= response.block_rows(2 * response.size):  # then no row's score need be kept
        return over_residuals(response, dataset, lambda b: by_cluster(b.scores(), b.rows), add)
    scores = np.hstack(over_residuals(response, dataset, lambda block: [block.scores()], add))
    return by_cluster(scores, slice(None)) if count else scores


def _by_row(response: Response, dataset: Dataset, power: float) -> Floats:
    def products(block: Residuals) -> Floats:
        scores = block.scores(power)
        scores *= np.sqrt(block.repeats)
        return np.asarray(scores.dot(scores.T))

    return over_residuals(response, dataset, products, add)


def _cluster_meat(response: Response, dataset: Dataset) -> tuple[Floats, int]:
    """With the factor G / (G - 1); and G."""
    whole = dataset.in_memory
    meat, count, names, sums = dataset.map_reduce(
        lambda part: _by_cluster(response, part, whole), _joined
    )
    if (count := count + len(names)) < 2:
        raise DataError("Clustered errors need at least 2 clusters, and the rows have 1.")
    return (meat + sums @ sums.T) * count / (count - 1), count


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


def _in_cluster_order(clusters: Integers) -> Integers | None:
    return np.argsort(clusters, kind="stable") if (np.diff(clusters) < 0).any() else None


def _by_cluster(response: Response, dataset: Dataset, whole: bool) -> _Clusters:
    """If the sample has its clusters `whole`, only those at a block's ends can be cut."""
    clusters = np.asarray(dataset.clusters)

    def products(block: Residuals) -> _Clusters:
        names, sums = _sums_by(clusters[block.rows], block.scores() * block.repeats)
        done = np.full(len(names), whole)
        done[[0, -1]] = False
        return _Clusters(
            sums[:, done] @ sums[:, done].T, int(done.sum()), names[~done], sums[:, ~done]
        )

    return over_residuals(response, dataset, products, _joined, _in_cluster_order(clusters))


def _corrected_meat(response: Response, dataset: Dataset, count: int, power: float) -> Floats:
    """Each cluster's score over (1 - its leverage) ** power.

    A power of 1 is the one-step cluster jackknife (Mancl and DeRouen 2001), and 1/2 is Kauermann
    and Carroll's correction (2001).
    """
    if count * response.size**2 > _MOST_INFORMATION:
        raise DataError(
            f"The cluster jackknife is limited to {_MOST_INFORMATION:,} for clusters times the "
            "square of the coefficients. Use se='hc1'."
        )

    def by_cluster(part: Dataset) -> dict[int, Floats]:
        clusters = np.asarray(part.clusters)

        def sums(block: Residuals) -> dict[int, Floats]:
            """Each cluster's information, with its score as one more column."""
            names, starts = np.unique(clusters[block.rows], return_index=True)
            scores = np.add.reduceat(block.scores() * block.repeats, starts, axis=1).T
            roots = np.split(block.information_roots(), starts[1:], axis=2)
            return {
                name: np.column_stack([_gram(root), score])
                for name, root, score in zip(names.tolist(), roots, scores, strict=True)
            }

        return over_residuals(response, part, sums, _add_by_key, _in_cluster_order(clusters))

    return _jackknifed(list(dataset.map_reduce(by_cluster, _add_by_key).values()), power)


def _jackknifed(clusters: list[Floats], power: float) -> Floats:
    """The meat, from each cluster's information with its score as one more column."""
    # An ordinal model's bread is the observed information, so the total is not quite the identity.
    lower = np.linalg.cholesky(np.sum([each[:, :-1] for each in clusters], axis=0))
    inverse, corrected = np.linalg.inv(lower), []
    for each in clusters:
        leverages, axes = np.linalg.eigh(inverse @ each[:, :-1] @ inverse.T)
        factors = np.where(leverages < 1 - 1e-7, 1 - leverages, np.inf) ** -power
        corrected.append(lower @ (axes @ (factors * (axes.T @ (inverse @ each[:, -1])))))
    return np.asarray(np.transpose(corrected) @ corrected)


def _add_by_key(left: dict[int, Floats], right: dict[int, Floats]) -> dict[int, Floats]:
    for key, sums in right.items():
        left[key] = left[key] + sums if key in left else sums
    return left


def _gram(roots: Floats, weights: Floats | float = 1.0) -> Floats:
    flat = roots.reshape(len(roots), -1)
    return np.asarray((roots * weights).reshape(flat.shape) @ flat.T)


def _within_one_unit(response: Response, dataset: Dataset) -> Floats:
    """As rows, the directions that move the linear predictor of a single cluster or row.

    The fit makes their scores exactly zero. Multiplying each unit's rows by a random number W keeps
    just these directions d inside the model: WXd is in the span of X. Two draws rule out accidents.
    """

    def moments(part: Dataset) -> Floats:
        units = np.arange(part.rows.source.n_rows) if part.clusters is None else part.clusters

        def sums(block: Residuals) -> Floats:
            roots = block.information_roots()
            first, second = (scrambled(units[block.rows], seed) / 2.0**64 for seed in (0, 1))
            weights: list[Floats | float] = [1.0, first, second, first**2 + second**2]
            return np.array([_gram(roots, each) for each in weights])

        return over_residuals(response, part, sums, add)

    total, first, second, squares = dataset.map_reduce(moments, add)
    outside = squares - sum(each @ np.linalg.solve(total, each) for each in (first, second))
    spreads, axes = np.linalg.eigh(outside)
    return np.asarray(axes[:, spreads < _SINGULAR].T)
