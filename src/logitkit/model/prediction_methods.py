"""A model's predictions for new rows."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray

from logitkit.arrays import Floats
from logitkit.data.table import Table
from logitkit.errors import DataError, MissingDataWarning, listing, warn
from logitkit.files.access import open_table
from logitkit.files.options import DEFAULT_READING, Gaps, ReadOptions
from logitkit.formula.inputs import Population
from logitkit.inference import FitResult
from logitkit.model.choice_methods import ChoiceMethods
from logitkit.model.export_methods import threshold_for
from logitkit.optimize.prediction import decide
from logitkit.partitions.cluster import is_dask, lazy_rows
from logitkit.prediction import UNSEEN, Encoded
from logitkit.prediction.record import from_records
from logitkit.prediction.scorer import Scorer, Way

if TYPE_CHECKING:
    import pandas as pd


class PredictionMethods(ChoiceMethods):
    """The methods that score a table, a file or records."""

    _fitted: FitResult

    def __init__(self, fitted: FitResult) -> None:
        self._fitted = fitted

    def predict_proba(
        self,
        data: Any,
        *,
        unseen: str = "error",
        population: bool = False,
        sheet: str | None = None,
        encoding: str | None = None,
        decimal: str | None = None,
        separator: str | None = None,
        quote: str | None = None,
        header: bool = True,
        names: Sequence[str] | None = None,
        na_values: Gaps = None,
    ) -> Floats:
        """Rows by `classes`. Columns are matched by name; a row with a missing value gets NaN.

        A level that training did not see is an "error", or gets the "average" effect of the
        factor's levels, or the "reference" level's. With random terms, a known group gets its own
        effects, and a new group the average probability over all that it may be. Under `strata`,
        the second column is each row's chance of being the one chosen in its set.

        Args:
            data: A table, the path of a file, one record as a dict or a Series, or a list of them.
            unseen: What a level that training did not see gets: "error", "average" or "reference".
            population: With random terms, whether to treat every row's groups as new ones.
            sheet, encoding, decimal, separator, quote, header, names, na_values: How to read a
                file, as in `fit`.

        Returns:
            An array of rows by classes.

        Raises:
            DataError: The data lacks a column, or has a value or a level that the model cannot use.

        Examples:
            >>> model.predict_proba({"age": [60], "group": ["a"]})
        """
        return self._score("probabilities", data, unseen, population, ReadOptions.among(locals()))

    def predict_log_proba(
        self,
        data: Any,
        *,
        unseen: str = "error",
        population: bool = False,
        sheet: str | None = None,
        encoding: str | None = None,
        decimal: str | None = None,
        separator: str | None = None,
        quote: str | None = None,
        header: bool = True,
        names: Sequence[str] | None = None,
        na_values: Gaps = None,
    ) -> Floats:
        """The logarithm of `predict_proba`, finite even where that is 0.

        Args:
            data: A table, the path of a file, one record as a dict or a Series, or a list of them.
            unseen: What a level that training did not see gets: "error", "average" or "reference".
            population: With random terms, whether to treat every row's groups as new ones.
            sheet, encoding, decimal, separator, quote, header, names, na_values: How to read a
                file, as in `fit`.

        Returns:
            An array of rows by classes.

        Raises:
            DataError: The data lacks a column, or has a value or a level that the model cannot use.

        Examples:
            >>> model.predict_log_proba(data[:3])
        """
        return self._score(
            "log_probabilities", data, unseen, population, ReadOptions.among(locals())
        )

    def predict_linear(
        self,
        data: Any,
        *,
        unseen: str = "error",
        population: bool = False,
        sheet: str | None = None,
        encoding: str | None = None,
        decimal: str | None = None,
        separator: str | None = None,
        quote: str | None = None,
        header: bool = True,
        names: Sequence[str] | None = None,
        na_values: Gaps = None,
    ) -> Floats:
        """The linear predictor: for a binary logit, the log-odds.

        A multinomial model has a column per class after the first. An ordinal model gives x'b, or
        with `nonparallel` a column of it per threshold.

        Args:
            data: A table, the path of a file, one record as a dict or a Series, or a list of them.
            unseen: What a level that training did not see gets: "error", "average" or "reference".
            population: With random terms, whether to treat every row's groups as new ones.
            sheet, encoding, decimal, separator, quote, header, names, na_values: How to read a
                file, as in `fit`.

        Returns:
            An array with a number, or several, for each row.

        Raises:
            DataError: The data lacks a column, or has a value or a level that the model cannot use.

        Examples:
            >>> model.predict_linear(data[:3])
        """
        intercepts = self._fitted.scorer.predictor.coefficients.intercepts
        eta = self._score("linear", data, unseen, population, ReadOptions.among(locals()))
        eta = cast(Floats, eta - (intercepts - self._fitted.family.reported_intercepts(intercepts)))
        return eta[:, 0] if len(intercepts) == 1 else eta

    def predict(
        self,
        data: Any,
        *,
        threshold: float | None = None,
        unseen: str = "error",
        population: bool = False,
        sheet: str | None = None,
        encoding: str | None = None,
        decimal: str | None = None,
        separator: str | None = None,
        quote: str | None = None,
        header: bool = True,
        names: Sequence[str] | None = None,
        na_values: Gaps = None,
    ) -> NDArray[Any]:
        """Each row's most probable class, or the event from the threshold on; None if unscored.

        Args:
            data: A table, the path of a file, one record as a dict or a Series, or a list of them.
            threshold: The probability from which to predict the event; by default the model's.
            unseen: What a level that training did not see gets: "error", "average" or "reference".
            population: With random terms, whether to treat every row's groups as new ones.
            sheet, encoding, decimal, separator, quote, header, names, na_values: How to read a
                file, as in `fit`.

        Returns:
            An array with a class for each row.

        Raises:
            OptionError: `threshold` is not from 0 to 1, or the model is not binary.
            DataError: The data lacks a column, or has a value or a level that the model cannot use.

        Examples:
            >>> model.predict(data[:3], threshold=0.3)
        """
        reading = ReadOptions.among(locals())
        if self._fitted.n_strata is None:
            probabilities = self._score("probabilities", data, unseen, population, reading)
        else:
            probabilities = self._choices(open_table(from_records(data), reading), unseen)
        classify = partial(
            _classes,
            classes=list(self._fitted.classes),
            threshold=threshold_for(self._fitted, threshold),
        )
        if is_dask(probabilities):
            return cast(Floats, lazy_rows(classify, probabilities, np.empty(0, object)))
        return classify(probabilities)

    def predict_intervals(
        self, data: Any, level: float = 0.95, *, population: bool = False
    ) -> "pd.DataFrame":
        """The probabilities of each complete row, with their errors and intervals.

        Args:
            data: A table, or the path of a file.
            level: The intervals' coverage.
            population: With random terms, whether to treat every row's groups as new ones.

        Returns:
            The columns probability, se, low and high, and for a binary model linear_predictor and
            linear_predictor_se.

        Raises:
            OptionError: The model has `strata`, or has no standard errors, as under a penalty.
            DataError: The data has no complete row, or has a value or a level that the model cannot
                use.

        Examples:
            >>> model.predict_intervals(data[:3])
        """
        from logitkit.inference.effects import prediction_intervals

        if population or self._fitted.random is None:
            return prediction_intervals(self._fitted.without_groups(), *self._new_rows(data), level)
        return prediction_intervals(self._fitted, *self._complete_rows(data, False), level)

    def _scorer(self, population: bool) -> Scorer:
        return self._fitted.population_scorer if population else self._fitted.scorer

    def _encode(self, table: Table, unseen: str, population: bool) -> Encoded:
        encoded = self._scorer(population).encode(table, unseen)
        if encoded.rows is not None:
            count, lacking = table.n_rows - len(encoded.rows), listing(encoded.faults.missing)
            message = f"{count:,} row(s) lack {lacking} and were not scored."
            warn(message, MissingDataWarning)
        return encoded

    def _score(
        self,
        way: Way,
        data: Any,
        unseen: str,
        population: bool,
        reading: ReadOptions,
    ) -> Floats:
        if self._fitted.n_strata is not None and way != "linear":
            logs = self._log_chances(open_table(from_records(data), reading), unseen)
            return np.exp(logs) if way == "probabilities" else logs
        scorer = self._fitted.scorer
        quick = reading is DEFAULT_READING and unseen in UNSEEN
        if quick and scorer.record_encoder and (row := scorer.record_encoder.encode(data)):
            return cast(Floats, getattr(scorer.predictor, way)(*row))
        if is_dask(data):
            light = PredictionMethods(self._fitted.without_rows())
            like = light._encode(open_table(data._meta), unseen, population).score(way)
            return cast(
                Floats,
                lazy_rows(
                    lambda part: light._score(way, part, unseen, population, reading), data, like
                ),
            )
        return self._encode(open_table(from_records(data), reading), unseen, population).score(way)

    def _new_rows(self, data: Any) -> tuple[Population, Any]:
        return self._complete_rows(data, population=True)

    def _complete_rows(self, data: Any, population: bool) -> tuple[Population, Any]:
        table = open_table(from_records(data))
        encoded, rows, _, scorer, *_ = self._encode(table, "error", population)
        if not encoded.source.n_rows:
            raise DataError("The data has no complete rows.")
        if scorer is not self._scorer(population):
            raise DataError("The data lacks labels that no training row lacked. Drop those rows.")
        return encoded, table.index(rows)


def _classes(probabilities: Floats, classes: list[Any], threshold: float | None) -> NDArray[Any]:
    unscored, labels = np.isnan(probabilities[:, 0]), np.fromiter(classes, object)
    if all(isinstance(label, int | float) for label in classes) and not unscored.any():
        labels = np.array(classes)
    predicted: NDArray[Any] = labels[decide(probabilities, threshold)]
    if unscored.any():
        predicted[unscored] = None
    return predicted
