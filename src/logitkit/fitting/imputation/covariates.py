"""The completed columns as numbers, from which each incomplete one is predicted."""

from collections.abc import Collection, Mapping
from itertools import accumulate, pairwise, starmap

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.data.columns import Column, Factor
from logitkit.errors import DataError

OFFSET, WEIGHT, STRATUM, _OUTCOME = "(the offset)", "(the weight)", "(the stratum)", "(the outcome)"

_MOST_COLUMNS = 2_000
_MOST_CELLS = 250_000_000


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
    what the outcome has added to them. The last helpers are the effects of the clusters on each of
    the `clustered` columns.
    """

    def __init__(
        self,
        inputs: Mapping[str, Column],
        helpers: Mapping[str, Column],
        outcome: Factor,
        clustered: Collection[str] = (),
    ) -> None:
        self._effects = {name: f"(the clusters' {name})" for name in clustered}
        given = {**inputs, **helpers}
        helpers = {**helpers, **{key: given[name] for name, key in self._effects.items()}}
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
        self.n_outcomes = widths[_OUTCOME]
        self.has_helpers = bool(helpers)
        size = self.n_plain + sum(widths[name] for name in helpers)
        self.values = np.ones((size, n_rows))
        self.indicators, self.is_effect = np.zeros((2, size), bool)
        for name, column in columns.items():
            self.is_effect[self.spans[name]] = is_effect = name in self._effects.values()
            self.indicators[self.spans[name]] = isinstance(column, Factor) and not is_effect
            self.values[self.spans[name]] = (
                column.codes == np.arange(1, len(column.levels))[:, None]
                if isinstance(column, Factor)
                else column
            )
        for array in self.values, self.indicators, self.is_effect:
            array[self.n_plain :] = array[self._helpers]
        standardise(self.values)
        self.gram = self.values @ self.values.T
        self._shifts = np.zeros((self.n_outcomes, size - self.n_plain))

    def _copy_of(self, helper: slice) -> slice:
        distance = self.n_plain - self._helpers.start
        return slice(helper.start + distance, helper.stop + distance)

    def predictors(self, name: str, with_outcome: bool) -> Integers:
        """The places of those of one column."""
        hidden = (
            np.s_[self.n_plain :] if with_outcome else np.s_[self._helpers.start : self.n_plain]
        )
        used = np.ones(len(self.values), bool)
        used[self.spans[name]] = used[hidden] = False
        for other, key in self._effects.items():
            if other != name:
                used[self.spans[key]] = used[self._copy_of(self.spans[key])] = False
        return np.flatnonzero(used)

    def other_columns(self, name: str) -> Integers:
        """The places of the ones, the outcome and then the other columns, without any effects."""
        skipped = name, _OUTCOME, *self._effects.values()
        others = (span for key, span in self.spans.items() if key not in skipped)
        return np.asarray(np.r_[0, self._outcome, *others], np.intp)

    def _changed(self, span: slice) -> None:
        self.gram[span] = self.values[span] @ self.values.T
        self.gram[:, span] = self.gram[span].T

    def copy_rows(self, name: str, rows: Integers, donors: Integers) -> None:
        """Give some rows the values that others have in one column."""
        own = self.values[self.spans[name]]
        own[:, rows] = own[:, donors]
        self._changed(self.spans[name])

    def set_effects(self, name: str, effects: Floats) -> None:
        """Take new (columns, rows) of what the clusters add to one column."""
        span = self.spans[self._effects[name]]
        copy = self._copy_of(span)
        shifts = self._shifts[:, copy.start - self.n_plain : copy.stop - self.n_plain]
        self.values[span] = effects
        self.values[copy] = effects - shifts.T @ self.values[self._outcome]
        self._changed(span)
        self._changed(copy)

    def detach_helpers(self, residuals: Floats) -> None:
        """Make their copies unrelated to these residuals of the outcome, one for each later class.

        Given the outcome, the copies say all that the helpers do. Yet they add nothing to the
        formula's account of it, even where a helper is a consequence of the outcome.
        """
        outcome, helpers = self.values[self._outcome], self.values[self._helpers]
        products = residuals @ outcome.T + np.eye(len(outcome))
        self._shifts = np.linalg.lstsq(products, residuals @ helpers.T, rcond=None)[0]
        self.values[self.n_plain :] = helpers - self._shifts.T @ outcome
        self._changed(np.s_[self.n_plain :])


def standardise(columns: Floats) -> tuple[Floats, Floats]:
    """Centre and scale in place all but the leading ones. A constant column becomes zeros."""
    centre, scale = columns.mean(1, keepdims=True), columns.std(1, keepdims=True)
    scale[scale <= 1e-13 * abs(centre)] = np.inf
    centre[0], scale[0] = 0.0, 1.0
    columns -= centre
    columns /= scale
    return centre, scale
