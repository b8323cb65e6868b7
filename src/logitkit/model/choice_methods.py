"""What a conditional model predicts within its sets."""

from typing import TYPE_CHECKING, Any

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.data.columns import factorise
from logitkit.data.table import Table
from logitkit.errors import DataError, MissingDataWarning, OptionError, warn
from logitkit.files.access import open_table
from logitkit.inference import FitResult
from logitkit.prediction import Encoded
from logitkit.prediction.choices import favourites, log_chances, numbered_sets, set_labels

if TYPE_CHECKING:
    import pandas as pd


class ChoiceMethods:
    """The part of `Model` that concerns `strata`."""

    _fitted: FitResult

    def _encode(self, table: Table, unseen: str, population: bool) -> Encoded:
        raise NotImplementedError

    def _sets_of(self, table: Table) -> Integers:
        fitted = self._fitted
        sets = numbered_sets(set_labels(table, fitted.roles["strata"], fitted.design.formats))
        if count := np.count_nonzero(sets < 0):
            message = f"{count:,} row(s) lack {fitted.roles['strata']!r} and were not scored."
            warn(message, MissingDataWarning)
        return sets

    def _log_chances(self, table: Table, unseen: str) -> Floats:
        """(rows, 2): of being passed over within the set, and of being chosen."""
        sets = self._sets_of(table)
        return log_chances(self._encode(table, unseen, False).score("linear")[:, 0], sets)

    def _choices(self, table: Table, unseen: str) -> Floats:
        """The same shape, with certainty for the favourite of each set."""
        sets = self._sets_of(table)
        eta = np.where(sets < 0, np.nan, self._encode(table, unseen, False).score("linear")[:, 0])
        chosen = np.where(np.isnan(eta), np.nan, favourites(eta, sets))
        return np.column_stack([1 - chosen, chosen])

    def choice_shares(self, by: str, data: Any = None, level: float = 0.95) -> "pd.DataFrame":
        """Under `strata`, the share of the sets in which each alternative is expected to be chosen.

        To see what a new price or a withdrawn alternative would do, change the table and pass it.

        Args:
            by: The column that names each row's alternative.
            data: A table or a file with whole sets; by default the training rows.
            level: The intervals' coverage.

        Returns:
            The columns share, se, low and high, with a row for each alternative.

        Raises:
            OptionError: The model has no `strata`.
            DataError: The rows lack `by`, or the label of their set.

        Examples:
            >>> sets = data.assign(trio=np.arange(300) // 3)
            >>> lk.fit("ill ~ age + group", sets, strata="trio").choice_shares("group")
        """
        from logitkit.inference.choice_shares import choice_shares

        if (fitted := self._fitted).n_strata is None:
            raise OptionError("choice_shares needs a model with strata, the column of the sets.")
        if data is None:
            dataset = fitted.rows()
            if by not in dataset.columns:
                raise DataError(
                    f"{by!r} is not in the formula. Give the table that has it as data."
                )
            rows, sets, column = dataset.population(), dataset.strata, dataset.columns[by]
        else:
            encoded = self._encode(table := open_table(data), "error", False)
            rows, sets, column = encoded.population, self._sets_of(table), table.column(by, True)
            if not rows.source.n_rows:
                raise DataError("The data has no complete rows.")
            if encoded.rows is not None:
                sets, column = sets[encoded.rows], column.take(encoded.rows)
        shares = choice_shares(fitted, rows, np.asarray(sets), factorise(column), level)
        return shares.rename_axis(by)
