"""A model's bins and points."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from logitkit.errors import OptionError, suggestion
from logitkit.formula.binned_terms import binnings
from logitkit.inference import FitResult
from logitkit.model.prediction_methods import PredictionMethods
from logitkit.prediction.card import Card
from logitkit.report.scorecard import Rows, Scorecard, base_of, bin_rows

if TYPE_CHECKING:
    import pandas as pd


def chosen_bins(result: FitResult, variable: str | None) -> dict[str, Rows]:
    """The tables of one variable, by its name or its column's, or of all."""
    if not (tables := bin_rows(result)):
        raise OptionError("The model has no bins. Use bins(x) in its formula, or scorecard=True.")
    if variable is None:
        return tables
    names = [
        each.name for each in binnings(result.design) if variable in (each.name, *each.columns)
    ]
    if not names:
        why = result.left_out.get(variable)
        hint = f"It was left out ({why})." if why else suggestion(variable, [*tables])
        raise OptionError(f"The model has no bins of {variable!r}. {hint}")
    return {name: tables[name] for name in names}


def _frame(tables: dict[str, Rows]) -> "pd.DataFrame":
    import pandas as pd

    rows = {(name, label): row for name, own in tables.items() for label, row in own.items()}
    index = pd.MultiIndex.from_tuples([*rows], names=["variable", "bin"])
    return pd.DataFrame([*rows.values()], index)


class ScorecardMethods(PredictionMethods):
    """The part of `Model` that gives bins and points."""

    def _card(self) -> Card:
        if self._fitted.card is None:
            raise OptionError("The model has no points. Fit it with scorecard=True.")
        return self._fitted.card

    def bins(self, variable: str | None = None) -> "pd.DataFrame":
        """The bins of a scorecard, or of the terms bins(x) and woe(x), on the training rows.

        The weight of evidence is ln(share of non-events / share of events). In a bin with one
        class it is shrunk to a finite value. A bin holds its `low` end, and not its `high` one.

        Args:
            variable: A binned term, or its column; by default all of them.

        Returns:
            By variable and bin: low, high, n, share, events, event_rate, woe, and iv, which adds
            up to the variable's information value. A scorecard also has points.

        Raises:
            OptionError: The model has no bins, or none of that variable.

        Examples:
            >>> lk.fit("ill ~ bins(age)", data).bins()
        """
        return _frame(chosen_bins(self._fitted, variable))

    def points(self) -> "pd.DataFrame":
        """A scorecard's points: those that every row starts from, and those of each bin.

        Returns:
            By variable and bin, after the row "(base)": points, low, high, n, event_rate and woe.

        Raises:
            OptionError: The model is not a scorecard.

        Examples:
            >>> card = lk.fit("ill ~ age + group", data, scorecard=True)
            >>> card.points()
        """
        self._card()
        base = {"(base)": {"": {"points": base_of(self._fitted)}}}
        columns = ["points", "low", "high", "n", "event_rate", "woe"]
        return _frame(base | bin_rows(self._fitted)).reindex(columns=columns)

    def scorecard(self) -> Scorecard:
        """A scorecard as a document, with its scale and the variables that were left out.

        Returns:
            A document that prints. Its `save` writes Markdown or a workbook.

        Raises:
            OptionError: The model is not a scorecard.

        Examples:
            >>> lk.fit("ill ~ age + group", data, scorecard=True).scorecard().save("card.xlsx")
        """
        self._card()
        return Scorecard(self._fitted.without_rows())

    def predict_points(self, data: Any, *, unseen: str = "error") -> NDArray[Any]:
        """Each row's total on a scorecard. More points mean lower odds of the event.

        Args:
            data: A table, the path of a file, one record as a dict or a Series, or a list of them.
            unseen: Whether a level that training did not see is an "error", or gets no points
                ("average").

        Returns:
            An array of whole numbers.

        Raises:
            OptionError: The model is not a scorecard.
            DataError: The data lacks a column, or has a value or a level that the model cannot use.

        Examples:
            >>> lk.fit("ill ~ age + group", data, scorecard=True).predict_points(data[:3])
        """
        card = self._card()
        return card.points(self.predict_linear(data, unseen=unseen)).astype(np.int64)
