"""Imputing rows that come in clusters, whose values are alike.

A column that varies within clusters gets their random effects as further predictors. One that is
the same throughout each cluster is imputed once for each, on a table of the clusters.
"""

from collections.abc import Sequence

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.data.columns import Column, Factor, factorise
from logitkit.dataset.survey import StratifiedSample
from logitkit.fitting.imputation.column_models import Proposal, choose, column_model
from logitkit.fitting.imputation.covariates import Covariates, standardise
from logitkit.fitting.model_frame import ModelFrame
from logitkit.matrices.cholesky import Cholesky

_FEWEST_DIFFERENCES = 5  # that chance would give within clusters, before none is taken as a rule
_FEWEST_MATES = 10  # rows beyond the first of each cluster, below which rows count as independent
_MOST_STRATA, _CLUSTERS_PER_STRATUM = 100, 10  # for the strata to be a factor
_CLUSTERS_PER_PREDICTOR = 4
_CORRELATIONS = np.append(np.linspace(0, 0.99, 34) ** 2, [0.995, 0.999])  # uniform in their root
_RATIOS = _CORRELATIONS / (1 - _CORRELATIONS)


class Clusters:
    """Which rows belong together."""

    def __init__(self, labels: Integers) -> None:
        _, self.first_rows, self.codes = np.unique(labels, return_index=True, return_inverse=True)
        self.sizes = np.bincount(self.codes)

    def sums(self, values: Floats, rows: Integers | slice = slice(None)) -> Floats:
        """(columns, clusters), of the (columns, rows) that these rows have."""
        codes, count = self.codes[rows], len(self.sizes)
        return np.reshape([np.bincount(codes, column, count) for column in values], (-1, count))

    def observed_sizes(self, gaps: Integers) -> Integers:
        """How many rows of each have a value."""
        return self.sizes - np.bincount(self.codes[gaps], minlength=len(self.sizes))

    def observed_rows(self, gaps: Integers) -> Integers:
        """A row of each that has a value, or -1."""
        rows, observed = np.full(len(self.sizes), -1), np.delete(np.arange(len(self.codes)), gaps)
        rows[self.codes[observed]] = observed
        return rows

    def share_one_value(self, column: Column, gaps: Integers) -> bool:
        """Whether the observed rows of each cluster agree, and by more than chance."""
        values, rows = factorise(column).codes, self.observed_rows(gaps)
        if np.delete(values != values[rows[self.codes]], gaps).any():
            return False
        shares = np.bincount(values[rows[rows >= 0]]) / np.count_nonzero(rows >= 0)
        comparisons = len(values) - len(gaps) - np.count_nonzero(rows >= 0)
        return bool(comparisons * (1 - shares @ shares) >= _FEWEST_DIFFERENCES)


def _strata_of(frame: ModelFrame) -> Integers | None:
    return frame.survey.strata if isinstance(frame.survey, StratifiedSample) else None


def clusters_of(frame: ModelFrame) -> Clusters | None:
    """The smallest groups that hold several rows: the clusters, or else a survey's strata."""
    for labels in frame.clusters, _strata_of(frame):
        if labels is not None:
            clusters = Clusters(labels)
            if 1 < len(clusters.sizes) <= len(frame) - _FEWEST_MATES:
                return clusters
    return None


def strata_apart(frame: ModelFrame) -> Factor | None:
    """The strata, if each has many clusters. Smaller ones are left to their clusters' effects."""
    if frame.clusters is None or (labels := _strata_of(frame)) is None:
        return None
    strata, n_clusters = factorise(labels), len(np.unique(frame.clusters))
    most = min(n_clusters / _CLUSTERS_PER_STRATUM, _MOST_STRATA)
    return strata if len(strata.levels) <= most else None


def _closest(means: Floats, target: Floats, n_leading: int) -> Integers:
    """As many of these (columns, clusters) as the clusters can bear.

    The leading ones come first, and then those that are most correlated with the target.
    """
    both = np.vstack([np.ones(means.shape[1]), means, target])
    standardise(both)
    predictors, targets = np.split(both[1:], [len(means)])
    strength = np.square(predictors @ targets.T).sum(1)
    strength[:n_leading] = np.inf
    count = max(means.shape[1] // _CLUSTERS_PER_PREDICTOR, n_leading)
    return np.argsort(-strength, kind="stable")[:count]


class RandomIntercepts:
    """A linear mixed model of one column, or of a factor's indicators, in its observed rows.

    The predictors are the other columns and their clusters' means (Carpenter and Kenward 2013).
    """

    def __init__(
        self, covariates: Covariates, name: str, gaps: Integers, clusters: Clusters
    ) -> None:
        self._covariates, self._gaps, self._clusters = covariates, gaps, clusters
        self._others, own = covariates.other_columns(name), np.r_[covariates.spans[name]]
        self._places = np.append(self._others, own)
        sizes = clusters.observed_sizes(gaps)
        self._sizes, self._distinct = sizes, np.unique(sizes, return_inverse=True)
        means = (clusters.sums(covariates.values[self._places]) / clusters.sizes)[:, sizes > 0]
        others, target = np.split(means[1:], [len(self._others) - 1])
        self._contextual = 1 + _closest(others, target, covariates.n_outcomes)
        self._ratio = 0.1  # of the variance between clusters to that within

    def draw(self, generator: np.random.Generator) -> Floats:
        """(columns, rows): what each row's cluster adds to it, from the posterior."""
        clusters, sizes, p = self._clusters, self._sizes, len(self._others)
        values = self._covariates.values[self._places]
        lacking, sums = values[:, self._gaps], clusters.sums(values)
        overall = sums / clusters.sizes
        means = (sums - clusters.sums(lacking, self._gaps)) / sizes.clip(1)
        within = self._covariates.gram[np.ix_(self._places, self._places)] - lacking @ lacking.T
        within -= (means * sizes) @ means.T
        X, y = np.vstack([means[:p], overall[self._contextual]]), means[p:]

        # Generalised least squares, at the last ratio.
        weighted = X * (sizes / (1 + sizes * self._ratio))
        precision, products = weighted @ X.T + 0.1 * np.eye(len(X)), y @ weighted.T
        precision[:p, :p] += within[:p, :p]
        products[:, :p] += within[p:, :p]
        root = Cholesky(precision).inverse_root()
        best = products @ root.T @ root
        scale = self._residual_root(within, y - best @ X, best[:, :p])
        coef = best + scale @ generator.standard_normal(best.shape) @ root

        residuals = y - coef @ X
        squares = np.diag(_within_products(within, coef[:, :p]))
        self._ratio = self._draw_ratio(squares, residuals, generator)
        scale = self._residual_root(within, residuals, coef[:, :p])
        variances = self._ratio / (1 + sizes * self._ratio)
        noise = scale @ generator.standard_normal(y.shape) * np.sqrt(variances)
        effects = residuals * sizes * variances + noise

        # The effects trade off against the coefficients, so they take the draw's deviations along.
        effects += coef[:, p:] @ X[p:] + (coef - best)[:, :p] @ overall[:p]
        return np.asarray(effects[:, clusters.codes])

    def _residual_root(self, within: Floats, residuals: Floats, slopes: Floats) -> Floats:
        """A square root of the covariance within clusters."""
        weighted = residuals * (self._sizes / (1 + self._sizes * self._ratio))
        products = _within_products(within, slopes) + weighted @ residuals.T
        variances, axes = np.linalg.eigh(products / self._sizes.sum())
        return np.asarray(axes * np.sqrt(variances.clip(0)))

    def _draw_ratio(
        self, squares: Floats, residuals: Floats, generator: np.random.Generator
    ) -> float:
        """From its posterior on a grid, with the effects and the variance integrated out."""
        sizes, kinds = self._distinct
        inflation = 1 + _RATIOS[:, None] * sizes
        between = np.array([np.bincount(kinds, each**2) for each in residuals])
        totals = (squares + (sizes / inflation) @ between.T).clip(1e-12)
        deviance = self._sizes.sum() * np.log(totals).sum(1)
        deviance += len(residuals) * np.log(inflation) @ np.bincount(kinds)
        return float(_RATIOS[np.argmax(generator.gumbel(size=len(_RATIOS)) - deviance / 2)])


def _within_products(within: Floats, slopes: Floats) -> Floats:
    """Those of the residuals, from those of the predictors and then the targets."""
    contrasts = np.hstack([-slopes, np.eye(len(slopes))])
    return np.asarray(contrasts @ within @ contrasts.T)


class ClusterLevel:
    """The model of a column that has one value in each cluster.

    A gap gets the value of its cluster. Clusters that have none are imputed from their means.
    """

    def __init__(
        self,
        covariates: Covariates,
        name: str,
        gaps: Integers,
        column: Column,
        clusters: Clusters,
        partners: Sequence[str],
    ) -> None:
        """`column` is a first completion. `partners` are the inputs that it interacts with."""
        self._covariates, self._name, self._column = covariates, name, column
        self._clusters, self._homes = clusters, clusters.codes[gaps]
        self._partners = [covariates.spans[each] for each in partners]
        self._rows = clusters.observed_rows(gaps)
        self._unknown, known = np.flatnonzero(self._rows < 0), self._rows >= 0
        target = covariates.values[covariates.spans[name], self._rows[known]]
        self._chosen = _closest(self._means()[:, known], target, covariates.n_outcomes)

    def _means(self) -> Floats:
        """Those of the other columns; and the outcome's slopes, which tell of an interaction."""
        clusters, covariates = self._clusters, self._covariates
        others = covariates.values[covariates.other_columns(self._name)[1:]]
        outcome = others[: covariates.n_outcomes]
        columns = [others]
        for span in self._partners:
            for partner in covariates.values[span]:
                centre = (clusters.sums(partner[None]) / clusters.sizes)[0, clusters.codes]
                columns.append(outcome * (partner - centre))
        return np.asarray(clusters.sums(np.vstack(columns)) / clusters.sizes)

    def draw(self, origins: Integers, generator: np.random.Generator, warm: bool) -> None:
        """A donor for each cluster that has no value."""
        if not len(unknown := self._unknown):
            return
        rows, name = self._rows, self._name
        rows[unknown] = origins[self._clusters.first_rows[unknown]]
        own = self._column.take(rows)
        table = {f"{name} {at}": means for at, means in enumerate(self._means()[self._chosen])}
        no_outcome = Factor(np.zeros(len(rows), np.intp), (0,))
        model = column_model(
            Covariates({name: own, **table}, {}, no_outcome), name, unknown, True, own
        )
        # Any cluster stands for itself here, and a donor's row is looked up afterwards.
        model.draw(np.arange(len(rows)), generator, warm)
        donors, chances = model.propose(np.arange(len(rows)), generator)
        rows[unknown] = rows[donors[choose(chances, generator)]]

    def propose(self, origins: Integers, generator: np.random.Generator) -> Proposal:
        """The one value of each gap's cluster."""
        return Proposal(self._rows[None, self._homes], np.ones((1, len(self._homes))))
