"""The fitted model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import inf
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray

from logitkit.arrays import Floats
from logitkit.data.table import Table
from logitkit.errors import DataError, MissingDataWarning, listing, warn
from logitkit.files.access import open_table
from logitkit.files.atomic import Location
from logitkit.files.options import DEFAULT_READING, Gaps, ReadOptions
from logitkit.fitting.refitting import Refittable
from logitkit.formula.inputs import Population
from logitkit.inference import FitResult
from logitkit.model.base import ModelBase
from logitkit.model.choice_methods import ChoiceMethods
from logitkit.model.export_methods import ExportMethods, threshold_for
from logitkit.model.update_method import UpdateMethod
from logitkit.notes import Threshold
from logitkit.optimize.prediction import decide
from logitkit.partitions.cluster import is_dask, lazy_rows
from logitkit.prediction import UNSEEN, Encoded
from logitkit.prediction.record import from_records
from logitkit.prediction.scorer import Scorer, Way
from logitkit.report import Evaluation

if TYPE_CHECKING:
    import pandas as pd

    from logitkit.model.plotting import Plots


class Model(ModelBase, ExportMethods, UpdateMethod, ChoiceMethods):
    """What `fit` returns. It keeps its training rows in memory, but never in a file or a pickle.

    Attributes:
        n: The number of observations used; with weights, their sum.
        n_dropped: How many rows were dropped for missing values.
        classes: The outcome's levels, in the order of `predict_proba`. A binary event is last.
        family, link: The kind of model.
        method: "ml", "firth" or "penalized"; "reml" with a smooth term, "gee" with `correlation`.
        penalty, C, l1_ratio: The penalty that was used, as lambda and as C.
        threshold: The probability from which a binary model predicts its event.
        test: After `test_size`, the evaluation on the rows that were split off.
        loglik, null_loglik, aic, bic: Measures of fit. AIC and BIC are NaN under a penalty.
        separated, separating_columns: Whether no finite maximum exists, and the columns at fault.
        aliased: Redundant columns, which are not in `coef`.
        left_out: The columns that a dot in the formula skipped, with the reasons.

    Examples:
        The examples of all methods and functions go on from this one, on generated data.

        >>> import numpy as np, pandas as pd, logitkit as lk
        >>> rng = np.random.default_rng(0)
        >>> age, group = rng.uniform(20, 80, 300), rng.choice(["a", "b", "c"], 300)
        >>> ill = rng.logistic(size=300) < (age - 50) / 10
        >>> data = pd.DataFrame({"age": age, "group": group, "ill": ill})
        >>> model = lk.fit("ill ~ age + group", data)
        >>> X, y = data[["age", "group"]], data.ill
        >>> estimator = lk.LogisticRegression(C=np.inf).fit(X, y)
    """

    def __init__(
        self,
        fitted: FitResult,
        refitter: Refittable | None = None,
        test: Evaluation | None = None,
        command: str | None = None,
    ) -> None:
        self._fitted, self._refitter, self.test, self._command = fitted, refitter, test, command
        self._validations = {}
        default = 0.5 if fitted.family.has_event else None
        self.threshold = default if fitted.threshold is None else fitted.threshold
        penalty = fitted.penalty
        self.C, self.l1_ratio = (inf, 0.0) if penalty is None else penalty[:2]
        self.penalty = 1 / (self.C * fitted.weight)
        self.n, self.deviance, self.null_deviance = (
            fitted.n,
            fitted.deviance,
            fitted.null_deviance,
        )
        self.n_dropped, self.left_out = fitted.n_dropped, dict(fitted.left_out)
        self.classes = list(fitted.classes)
        self.family, self.link, self.method = fitted.family.name, fitted.link, fitted.method
        self.loglik, self.null_loglik = fitted.loglik, fitted.null_loglik
        self.aic, self.bic = fitted.aic, fitted.bic
        self.separated, self.separating_columns = fitted.separated, list(fitted.separating)
        self.aliased = list(fitted.aliased)

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_") and name in self.__dict__:
            cure = "Use with_threshold()" if name == "threshold" else "Fit it again"
            raise AttributeError(f"A fitted model's {name} cannot be changed. {cure}.")
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        outcome = self._fitted.outcome
        return f"<Model: {self.family} {self.link} of {outcome!r}, {self.method}, n={self.n}>"

    def _result(self) -> FitResult:
        return self._fitted

    def _deployed(self) -> FitResult:
        return self._fitted

    def _by_term(self, values: Floats, name: str) -> "pd.Series[float] | pd.DataFrame":
        import pandas as pd

        estimates, classes = self._fitted.parametric.estimates, self._fitted.coef_classes
        grid = values[: estimates.coef.size].reshape(estimates.coef.shape).copy()
        if classes is None:
            return pd.Series(grid[0], list(estimates.terms), name=name)
        return pd.DataFrame(grid.T, list(estimates.terms), list(classes))

    def _by_threshold(self, values: Floats, name: str) -> "pd.Series[float] | None":
        import pandas as pd

        names = self._fitted.threshold_names
        return pd.Series(values[-len(names) :].copy(), names, name=name) if names else None

    @property
    def coef(self) -> "pd.Series[float] | pd.DataFrame":
        """By term, in the data's units. For a multinomial model, terms by classes."""
        return self._by_term(self._fitted.parametric.estimates.values, "coef")

    @property
    def se(self) -> "pd.Series[float] | pd.DataFrame":
        """Standard errors, shaped like `coef`. NaN under a penalty."""
        return self._by_term(self._fitted.parametric.estimates.errors, "se")

    @property
    def p_values(self) -> "pd.Series[float] | pd.DataFrame":
        """Shaped like `coef`: Wald's, or a Firth fit's likelihood ratios. NaN under a penalty."""
        return self._by_term(self._fitted.complete.parametric.estimates.p_values, "p_value")

    @property
    def thresholds(self) -> "pd.Series[float] | None":
        """An ordinal model's cut points: P(y <= j) = F(thresholds[j] - x'coef)."""
        return self._by_threshold(self._fitted.estimates.values, "threshold")

    @property
    def thresholds_se(self) -> "pd.Series[float] | None":
        """Their standard errors."""
        return self._by_threshold(self._fitted.estimates.errors, "se")

    def _by_term_and_threshold(self, values: Floats) -> "pd.DataFrame | None":
        import pandas as pd

        terms, _, coef = self._fitted.estimates.with_values(values.copy()).nonparallel
        return pd.DataFrame(coef, list(terms), self._fitted.threshold_names) if terms else None

    @property
    def nonparallel_coef(self) -> "pd.DataFrame | None":
        """The slopes of the `nonparallel` terms, by threshold. They are not in `coef`."""
        return self._by_term_and_threshold(self._fitted.estimates.values)

    @property
    def nonparallel_se(self) -> "pd.DataFrame | None":
        """Their standard errors."""
        return self._by_term_and_threshold(self._fitted.estimates.errors)

    @property
    def covariance(self) -> "pd.DataFrame":
        """Of the coefficients and thresholds."""
        import pandas as pd

        (result := self._fitted.parametric).require_errors()
        root, index = np.asarray(result.estimates.root), result.index()
        holds = np.where(np.isnan(result.estimates.errors), np.nan, 1.0)
        return pd.DataFrame(root.T @ root * np.outer(holds, holds), index, index)

    @property
    def selected(self) -> list[str]:
        """The terms that the penalty has not set to zero."""
        return self._fitted.parametric.selected

    @property
    def tuning(self) -> "pd.DataFrame | None":
        """After `penalty="cv"`, each penalty that was tried, with its held-out log loss."""
        import pandas as pd

        if (tuning := self._fitted.tuning) is None:
            return None
        Cs, ratios = (grid.ravel() for grid in np.meshgrid(tuning.Cs, tuning.l1_ratios))
        losses = {"log_loss": tuning.mean.ravel(), "se": tuning.error.ravel()}
        return pd.DataFrame(
            {"l1_ratio": ratios, "penalty": 1 / (Cs * self._fitted.weight), "C": Cs, **losses}
        )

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

    def with_threshold(self, threshold: float) -> "Model":
        """The same model, predicting its event from this probability on. It holds no rows.

        Args:
            threshold: A probability from 0 to 1.

        Returns:
            A new model.

        Examples:
            >>> model.with_threshold(0.3).predict(data[:3])
        """
        value = threshold_for(self._fitted, threshold)
        result = self._fitted.described.without_rows()
        assert value is not None
        notes = [note for note in result.notes if note.kind != Threshold.__name__]
        return Model(replace(result, threshold=value, notes=(*notes, Threshold(value))))

    def without_groups(self) -> "Model":
        """The same model without its groups' labels and effects. It holds no rows.

        It predicts as `population=True` does, and needs no column of groups.

        Returns:
            A new model.

        Examples:
            >>> clinics = data.assign(clinic=np.arange(300) % 20)
            >>> lk.fit("ill ~ age + (1 | clinic)", clinics).without_groups().save("model.json")
        """
        return Model(self._fitted.described.without_rows().without_groups())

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
            warn(message, MissingDataWarning, stacklevel=4)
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
            light = Model(self._fitted.without_rows())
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

    @property
    def plot(self) -> "Plots":
        """Pictures of the model, such as `model.plot.roc()`. Each takes and returns axes."""
        from logitkit.model.plotting import Plots

        return Plots(self)

    def report(
        self, path: Location | None = None, *, data: Any = None, command: str | None = None
    ) -> str | None:
        """Write one offline HTML page on the model, or without a path return it.

        Performance is cross-validated, or measured on `data`, which a loaded model needs.

        Args:
            path: The file to write.
            data: A table or a file that has the outcome.
            command: The text to show as the way to make the model.

        Returns:
            The page, if there is no path.

        Examples:
            >>> model.report("report.html")
        """
        from logitkit.files.atomic import write_bytes
        from logitkit.model.reporting import report_page

        page = report_page(self, data, command or self._command)
        if path is None:
            return page
        write_bytes(path, page.encode())
        return None

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self._fitted, None, self.test)


def _classes(probabilities: Floats, classes: list[Any], threshold: float | None) -> NDArray[Any]:
    unscored, labels = np.isnan(probabilities[:, 0]), np.fromiter(classes, object)
    if all(isinstance(label, int | float) for label in classes) and not unscored.any():
        labels = np.array(classes)
    predicted: NDArray[Any] = labels[decide(probabilities, threshold)]
    if unscored.any():
        predicted[unscored] = None
    return predicted
