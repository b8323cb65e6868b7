"""Each incomplete column's model given the other columns, which proposes its values."""

from collections.abc import Mapping
from itertools import accumulate, pairwise, starmap
from typing import NamedTuple, Protocol

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.data.columns import Column, Factor
from logitkit.errors import DataError
from logitkit.families import FAMILIES
from logitkit.fitting.imputation.posterior import Posterior, weak_prior
from logitkit.matrices.cholesky import Cholesky

N_DONORS = 7
"""How many are proposed for each gap in a column of numbers, for the outcome to choose among."""

OFFSET, WEIGHT, _OUTCOME = "(the offset)", "(the weight)", "(the outcome)"

_FEWEST_NEIGHBOURS = 5  # on each side
_MOST_COLUMNS = 2_000
_MOST_CELLS = 250_000_000
_MOST_PARAMETERS = 3_000


def require_small(n_rows: int, widths: Mapping[str, int]) -> None:
    """Refuse more dense columns than the models of the imputation can hold."""
    count, most = sum(widths.values()), min(_MOST_COLUMNS, _MOST_CELLS // n_rows)
    if count > most:
        widest = max(widths, key=widths.__getitem__)
        raise DataError(
            f"Multiple imputation takes at most {most:,} columns on {n_rows:,} rows, and there are "
            f"{count:,}; {widest} makes {widths[widest]:,}. Merge levels, or use fewer columns."
        )


class Covariates:
    """The completed columns as one standardised (columns, rows) matrix.

    Ones lead it. Then come the inputs, the helpers, the outcome, and the helpers once more, less
    what the outcome has added to them.
    """

    def __init__(
        self,
        inputs: Mapping[str, Column],
        helpers: Mapping[str, Column],
        outcome: Factor,
    ) -> None:
        columns, n_rows = {**inputs, **helpers, _OUTCOME: outcome}, len(outcome.codes)
        widths = {
            name: len(column.levels) - 1 if isinstance(column, Factor) else 1
            for name, column in columns.items()
        }
        require_small(n_rows, widths)
        ends = accumulate(widths.values(), initial=1)
        self.spans = dict(zip(columns, starmap(slice, pairwise(ends)), strict=True))
        self._outcome = self.spans[_OUTCOME]
        self._helpers = slice(1 + sum(widths[name] for name in inputs), self._outcome.start)
        self.n_plain = self._outcome.stop
        self.has_helpers = bool(helpers)
        size = self.n_plain + sum(widths[name] for name in helpers)
        self.values, self.indicators = np.ones((size, n_rows)), np.zeros(size, bool)
        for name, column in columns.items():
            self.indicators[self.spans[name]] = isinstance(column, Factor)
            self.values[self.spans[name]] = (
                column.codes == np.arange(1, len(column.levels))[:, None]
                if isinstance(column, Factor)
                else column
            )
        for array in self.values, self.indicators:
            array[self.n_plain :] = array[self._helpers]
        standardise(self.values)
        self.gram = self.values @ self.values.T

    def predictors(self, name: str, with_outcome: bool) -> Integers:
        """The places of those of one column."""
        hidden = (
            np.s_[self.n_plain :] if with_outcome else np.s_[self._helpers.start : self.n_plain]
        )
        used = np.ones(len(self.values), bool)
        used[self.spans[name]] = used[hidden] = False
        return np.flatnonzero(used)

    def _changed(self, span: slice) -> None:
        self.gram[span] = self.values[span] @ self.values.T
        self.gram[:, span] = self.gram[span].T

    def copy_rows(self, name: str, rows: Integers, donors: Integers) -> None:
        """Give some rows the values that others have in one column."""
        own = self.values[self.spans[name]]
        own[:, rows] = own[:, donors]
        self._changed(self.spans[name])

    def detach_helpers(self, residuals: Floats) -> None:
        """Make their copies unrelated to these residuals of the outcome, one for each later class.

        Given the outcome, the copies say all that the helpers do. Yet they add nothing to the
        formula's account of it, even where a helper is a consequence of the outcome.
        """
        outcome, helpers = self.values[self._outcome], self.values[self._helpers]
        products = residuals @ outcome.T + np.eye(len(outcome))
        shifts = np.linalg.lstsq(products, residuals @ helpers.T, rcond=None)[0]
        self.values[self.n_plain :] = helpers - shifts.T @ outcome
        self._changed(np.s_[self.n_plain :])


def standardise(columns: Floats) -> tuple[Floats, Floats]:
    """Centre and scale in place all but the leading ones. A constant column becomes zeros."""
    centre, scale = columns.mean(1, keepdims=True), columns.std(1, keepdims=True)
    scale[scale <= 1e-13 * abs(centre)] = np.inf
    centre[0], scale[0] = 0.0, 1.0
    columns -= centre
    columns /= scale
    return centre, scale


class Proposal(NamedTuple):
    """Candidates for each gap, as the rows that have their values."""

    donors: Integers
    """(candidates, gaps)."""
    chances: Floats
    """Of the same shape: in proportion to their probabilities."""


class ColumnModel(Protocol):
    """The model of one incomplete column."""

    def propose(self, origins: Integers, generator: np.random.Generator, warm: bool) -> Proposal:
        """`origins` is the row whose value each row has now. Until `warm`, those mean little."""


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

    def _predict(self, generator: np.random.Generator) -> tuple[Floats, float]:
        """Each row's predicted value, and how far off that of a good donor may be."""
        values, gram, others = self._covariates.values, self._covariates.gram, self._others
        n_rows, products = values.shape[1], gram[self._own, others]
        root = Cholesky(gram[np.ix_(others, others)] + np.eye(len(others))).inverse_root()
        whitened = root @ products
        squares = max(gram[self._own, self._own] - whitened @ whitened, 1e-12)
        sigma = np.sqrt(squares / generator.chisquare(max(n_rows - len(others), 1)))
        coef = np.zeros(len(values))
        coef[others] = (whitened + sigma * generator.standard_normal(len(others))) @ root
        # The noise breaks ties at random.
        predicted = coef @ values + 1e-9 * generator.random(n_rows)
        return predicted, min(sigma, predicted.std()) * n_rows ** (-1 / 3)

    def propose(self, origins: Integers, generator: np.random.Generator, warm: bool) -> Proposal:
        """Where the outcome is still to choose, the present value is a candidate too.

        That makes the choice among so few an exact Gibbs step.
        """
        predicted, reach = self._predict(generator)
        size = len(origins) if warm else len(self._observed)
        pool = generator.integers(size, size=size)
        pool = pool if warm else self._observed[pool]
        pool = pool[predicted[pool].argsort()]
        ranked, wanted = predicted[pool], predicted[self._gaps]
        low, middle, high = ranked.searchsorted(wanted + np.array([[-reach], [0], [reach]]))
        low = np.minimum(low, middle - _FEWEST_NEIGHBOURS).clip(0)
        high = np.maximum(high, middle + _FEWEST_NEIGHBOURS).clip(max=size)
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
        self._posterior = Posterior(likelihood, column.codes, prior)

    def propose(self, origins: Integers, generator: np.random.Generator, warm: bool) -> Proposal:
        """Each level, with its probability."""
        columns = self._covariates.values[self._others]
        coef, cuts = self._posterior.draw(columns, self._codes[origins], generator)
        eta = coef @ columns[:, self._gaps]
        return Proposal(self._donors, self._posterior.likelihood.probabilities(eta, cuts))
