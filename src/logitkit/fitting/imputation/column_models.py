"""Each incomplete column's model given the other columns, which proposes its values."""

from typing import NamedTuple, Protocol

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.data.columns import Column, Factor
from logitkit.errors import DataError
from logitkit.families import FAMILIES
from logitkit.fitting.imputation.covariates import Covariates
from logitkit.fitting.imputation.posterior import Posterior, weak_prior
from logitkit.matrices.cholesky import Cholesky

N_DONORS = 7
"""How many are proposed for each gap in a column of numbers, for the outcome to choose among."""

_FEWEST_NEIGHBOURS = 5  # on each side
_MOST_PARAMETERS = 3_000
_EFFECT_SD = 1.0  # of the prior on the coefficient of the clusters' effects


class Proposal(NamedTuple):
    """Candidates for each gap, as the rows that have their values."""

    donors: Integers
    """(candidates, gaps)."""
    chances: Floats
    """Of the same shape: in proportion to their probabilities."""


class ColumnModel(Protocol):
    """The model of one incomplete column."""

    def draw(self, origins: Integers, generator: np.random.Generator, warm: bool) -> None:
        """New parameters, given the present completion.

        `origins` is the row whose value each row has now. Until `warm`, those mean little.
        """

    def propose(self, origins: Integers, generator: np.random.Generator) -> Proposal:
        """Candidates under those parameters, for the gaps' predictors as they are by now."""


class Matching:
    """Predictive mean matching: donors are rows whose predicted value is close to the gap's.

    Imputed rows are donors too. Without the outcome, the observed ones alone would be a biased pool
    wherever gaps depend on it. The pool is a bootstrap sample, and the regression is
    drawn from its posterior, so that the imputations differ as much as the data leave open.
    """

    def __init__(
        self, covariates: Covariates, name: str, gaps: Integers, with_outcome: bool
    ) -> None:
        self._covariates, self._own = covariates, covariates.spans[name].start
        self._others, self._gaps = covariates.predictors(name, with_outcome), gaps
        self._final = with_outcome
        self._observed = np.delete(np.arange(covariates.values.shape[1]), gaps)

    def draw(self, origins: Integers, generator: np.random.Generator, warm: bool) -> None:
        """A regression and a pool, and how far off the predicted value of a good donor may be."""
        values, gram, others = self._covariates.values, self._covariates.gram, self._others
        n_rows, products = values.shape[1], gram[self._own, others]
        root = Cholesky(gram[np.ix_(others, others)] + np.eye(len(others))).inverse_root()
        whitened = root @ products
        squares = max(gram[self._own, self._own] - whitened @ whitened, 1e-12)
        sigma = np.sqrt(squares / generator.chisquare(max(n_rows - len(others), 1)))
        coef = np.zeros(len(values))
        coef[others] = (whitened + sigma * generator.standard_normal(len(others))) @ root
        noise = 1e-9 * generator.random(n_rows)  # breaks ties at random
        predicted = coef @ values + noise
        size = n_rows if warm else len(self._observed)
        pool = generator.integers(size, size=size)
        pool = pool if warm else self._observed[pool]
        self._pool = pool[predicted[pool].argsort()]
        self._coef, self._noise, self._ranked = coef, noise[self._gaps], predicted[self._pool]
        self._reach = min(sigma, predicted.std()) * n_rows ** (-1 / 3)

    def propose(self, origins: Integers, generator: np.random.Generator) -> Proposal:
        """Where the outcome is still to choose, the present value is a candidate too.

        That makes the choice among so few an exact Gibbs step.
        """
        pool, reach = self._pool, self._reach
        wanted = self._coef @ self._covariates.values[:, self._gaps] + self._noise
        low, middle, high = self._ranked.searchsorted(wanted + np.array([[-reach], [0], [reach]]))
        low = np.minimum(low, middle - _FEWEST_NEIGHBOURS).clip(0)
        high = np.maximum(high, middle + _FEWEST_NEIGHBOURS).clip(max=len(pool))
        shape = 1 if self._final else N_DONORS, len(low)
        drawn = pool[low + (generator.random(shape) * (high - low)).astype(np.intp)]
        donors = origins[drawn if self._final else np.vstack([self._gaps, drawn])]
        return Proposal(donors, np.ones(donors.shape))


class Categories:
    """A binary or multinomial logistic model, which proposes every level."""

    def __init__(
        self, covariates: Covariates, name: str, gaps: Integers, with_outcome: bool, column: Factor
    ) -> None:
        """`column` is a first completion."""
        self._covariates, self._others = covariates, covariates.predictors(name, with_outcome)
        self._codes, self._gaps = column.codes, gaps
        count = len(column.levels)
        if (size := (count - 1) * len(self._others)) > _MOST_PARAMETERS:
            raise DataError(
                f"Imputing {name!r}, with its {count:,} levels, would take {size:,} coefficients; "
                f"the limit is {_MOST_PARAMETERS:,}. Merge levels, or drop the rows that lack it."
            )
        observed = np.delete(np.arange(len(column.codes)), gaps)
        first_rows = observed[np.unique(column.codes[observed], return_index=True)[1]]
        self._donors = np.broadcast_to(first_rows[:, None], (count, len(self._gaps)))
        likelihood = FAMILIES["binary" if count == 2 else "multinomial"].likelihood(count, "logit")
        prior = weak_prior(covariates.values[self._others], covariates.indicators[self._others])
        # Effects that are collinear in this draw, as those of few clusters are, differ in the next.
        prior += np.diag(covariates.is_effect[self._others] / _EFFECT_SD**2)
        self._posterior = Posterior(likelihood, column.codes, prior)

    def draw(self, origins: Integers, generator: np.random.Generator, warm: bool) -> None:
        """Coefficients, from the posterior."""
        columns = self._covariates.values[self._others]
        self._coef, self._cuts = self._posterior.draw(columns, self._codes[origins], generator)

    def propose(self, origins: Integers, generator: np.random.Generator) -> Proposal:
        """Each level, with its probability."""
        eta = self._coef @ self._covariates.values[np.ix_(self._others, self._gaps)]
        return Proposal(self._donors, self._posterior.likelihood.probabilities(eta, self._cuts))


def column_model(
    covariates: Covariates, name: str, gaps: Integers, with_outcome: bool, column: Column
) -> ColumnModel:
    """For a first completion of numbers, or of a factor with several levels."""
    if isinstance(column, Factor):
        return Categories(covariates, name, gaps, with_outcome, column)
    return Matching(covariates, name, gaps, with_outcome)


def choose(chances: Floats, generator: np.random.Generator) -> tuple[Integers, Integers]:
    """The place of one entry in each column of (candidates, gaps)."""
    ends, gaps = chances.cumsum(0), np.arange(chances.shape[1])
    return (ends[:-1] <= generator.random(len(gaps)) * ends[-1]).sum(0), gaps
