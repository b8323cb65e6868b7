"""The fitted model."""

import warnings
from collections.abc import Callable
from math import inf
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from logitkit.arrays import Floats
from logitkit.errors import DataError, MissingDataWarning, listing
from logitkit.evaluation import Tuning
from logitkit.inference import Population, Study
from logitkit.matrices import Source
from logitkit.model.inquiry import Inquiry
from logitkit.report import Summary
from logitkit.tables.columns import Column, Table
from logitkit.tables.design import require_finite
from logitkit.tables.frames import as_table
from logitkit.tables.observations import Observations, complete_rows

if TYPE_CHECKING:
    import pandas as pd


class Model(Inquiry):
    """What `fit` returns. It keeps its training rows in memory, but never in a pickle.

    Attributes:
        n: The number of observations used; with weights, their sum.
        n_dropped: How many rows were dropped for missing values.
        classes: The outcome's levels, in the order of `predict_proba`. A binary event is last.
        family, link: The kind of model.
        method: "ml", "firth" or "penalized".
        penalty, C, l1_ratio: The penalty that was used, as lambda and as C.
        loglik, null_loglik, aic, bic: Measures of fit. AIC and BIC are NaN under a penalty.
        separated, separating_columns: Whether no finite maximum exists, and the columns at fault.
        aliased: Redundant columns, which are not in `coef`.
        left_out: The columns that a dot in the formula skipped, with the reasons.
    """

    def __init__(
        self,
        study: Study,
        offset: str | None,
        n_dropped: int,
        left_out: dict[str, str],
        tuning: Tuning | None,
    ) -> None:
        self._fit, self._predictor = study, study.response.predictor()
        self._findings = findings = study.findings
        self._offset, self._tuning = offset, tuning
        penalty = findings.penalty
        self.C, self.l1_ratio = (inf, 0.0) if penalty is None else penalty[:2]
        self.penalty = 1 / (self.C * findings.weight)
        self.n, self.deviance, self.null_deviance = (
            findings.n,
            findings.deviance,
            findings.null_deviance,
        )
        self.n_dropped, self.left_out = n_dropped, left_out
        self.classes = list(findings.classes)
        self.family, self.link, self.method = findings.family, findings.link, findings.method
        self.loglik, self.null_loglik = findings.loglik, findings.null_loglik
        self.aic, self.bic = findings.aic, findings.bic
        self.separated, self.separating_columns = findings.separated, list(findings.separating)
        self.aliased = list(findings.aliased)

    def __repr__(self) -> str:
        outcome = self._findings.outcome
        return f"<Model: {self.family} {self.link} of {outcome!r}, {self.method}, n={self.n}>"

    def summary(self) -> Summary:
        """The estimates, tests and measures of fit, with an account of the data used."""
        return Summary(self._fit.complete)

    def _study(self) -> Study:
        return self._fit

    def _by_term(self, values: Floats, name: str) -> "pd.Series[float] | pd.DataFrame":
        import pandas as pd

        estimates, classes = self._findings.estimates, self._findings.coef_classes
        grid = values[: estimates.coef.size].reshape(estimates.coef.shape)
        if classes is None:
            return pd.Series(grid[0], list(estimates.terms), name=name)
        return pd.DataFrame(grid.T, list(estimates.terms), list(classes))

    def _by_threshold(self, values: Floats, name: str) -> "pd.Series[float] | None":
        import pandas as pd

        names = self._findings.threshold_names
        return pd.Series(values[-len(names) :], names, name=name) if names else None

    @property
    def coef(self) -> "pd.Series[float] | pd.DataFrame":
        """By term, in the data's units. For a multinomial model, terms by classes."""
        return self._by_term(self._findings.estimates.values, "coef")

    @property
    def se(self) -> "pd.Series[float] | pd.DataFrame":
        """Standard errors, shaped like `coef`. NaN under a penalty."""
        return self._by_term(self._findings.estimates.errors, "se")

    @property
    def p_values(self) -> "pd.Series[float] | pd.DataFrame":
        """Shaped like `coef`: Wald's, or a Firth fit's likelihood ratios. NaN under a penalty."""
        return self._by_term(self._fit.complete.estimates.p_values, "p_value")

    @property
    def thresholds(self) -> "pd.Series[float] | None":
        """An ordinal model's cut points: P(y <= j) = F(thresholds[j] - x'coef)."""
        return self._by_threshold(self._findings.estimates.values, "threshold")

    @property
    def thresholds_se(self) -> "pd.Series[float] | None":
        """Their standard errors."""
        return self._by_threshold(self._findings.estimates.errors, "se")

    def _by_term_and_threshold(self, values: Floats) -> "pd.DataFrame | None":
        import pandas as pd

        terms, _, coef = self._findings.estimates.with_values(values).nonparallel
        return pd.DataFrame(coef, list(terms), self._findings.threshold_names) if terms else None

    @property
    def nonparallel_coef(self) -> "pd.DataFrame | None":
        """The slopes of the `nonparallel` terms, by threshold. They are not in `coef`."""
        return self._by_term_and_threshold(self._findings.estimates.values)

    @property
    def nonparallel_se(self) -> "pd.DataFrame | None":
        """Their standard errors."""
        return self._by_term_and_threshold(self._findings.estimates.errors)

    @property
    def covariance(self) -> "pd.DataFrame":
        """Of the coefficients and thresholds."""
        import pandas as pd

        self._findings.require_errors()
        root, index = np.asarray(self._findings.estimates.root), self._findings.index()
        return pd.DataFrame(root.T @ root, index, index)

    @property
    def selected(self) -> list[str]:
        """The terms that the penalty has not set to zero."""
        return self._findings.selected

    @property
    def tuning(self) -> "pd.DataFrame | None":
        """After `penalty="cv"`, each penalty that was tried, with its held-out log loss."""
        import pandas as pd

        if (tuning := self._tuning) is None:
            return None
        Cs, ratios = (grid.ravel() for grid in np.meshgrid(tuning.Cs, tuning.l1_ratios))
        losses = {"log_loss": tuning.mean.ravel(), "se": tuning.error.ravel()}
        return pd.DataFrame(
            {"l1_ratio": ratios, "penalty": 1 / (Cs * self._findings.weight), "C": Cs, **losses}
        )

    def predict_proba(self, data: Any, **reading: str | None) -> Floats:
        """Rows by `classes`. Columns are matched by name; a row with a missing value gets NaN.

        `reading` takes `fit`'s options for a file: sheet, encoding and decimal.
        """
        return self._score(self._predictor.probabilities, data, reading)

    def predict_log_proba(self, data: Any, **reading: str | None) -> Floats:
        """The logarithm of `predict_proba`, finite even where that is 0."""
        return self._score(self._predictor.log_probabilities, data, reading)

    def predict_linear(self, data: Any, **reading: str | None) -> Floats:
        """The linear predictor: for a binary logit, the log-odds.

        A multinomial model has a column per class after the first. An ordinal model gives x'b, or
        with `nonparallel` a column of it per threshold.
        """
        intercepts = self._predictor.coefficients.intercepts
        eta = self._score(self._predictor.linear, data, reading, len(intercepts))
        eta -= intercepts * (self.family == "ordinal")
        return eta[:, 0] if len(intercepts) == 1 else eta

    def predict(self, data: Any, **reading: str | None) -> NDArray[Any]:
        """Each row's most probable class; None for a row with a missing value."""
        probabilities = self._score(self._predictor.probabilities, data, reading)
        unscored = np.isnan(probabilities[:, 0])
        numeric = all(isinstance(label, int | float) for label in self.classes)
        labels = np.fromiter(self.classes, object)
        if numeric and not unscored.any():
            labels = np.array(self.classes)
        predicted: NDArray[Any] = labels[probabilities.argmax(1)]
        if unscored.any():
            predicted[unscored] = None
        return predicted

    def _complete_rows(self, table: Table) -> Observations:
        columns: dict[str, Column] = self._fit.design.read(table)
        if self._offset:
            columns[self._offset] = table.numbers(self._offset)
        rows = complete_rows(table, columns)
        if rows.n_dropped:
            message = f"{rows.n_dropped:,} row(s) lack {listing(rows.missing)} and were not scored."
            warnings.warn(message, MissingDataWarning, stacklevel=4)
        return rows

    def _encoded(self, rows: Observations) -> Population:
        offset: Any = rows.columns[self._offset] if self._offset else None
        if self._offset:
            require_finite(offset, self._offset, rows.place)
        source = self._fit.design.encode(rows.columns, rows.n_rows, rows.place)
        return Population(source, rows.columns, offset)

    def _new_rows(self, data: Any) -> tuple[Population, Any]:
        rows = self._complete_rows(as_table(data))
        if not rows.n_rows:
            raise DataError("The data has no complete rows.")
        return self._encoded(rows), rows.index()

    def _score(
        self,
        score: Callable[[Source, Floats | None], Floats],
        data: Any,
        reading: dict[str, str | None],
        width: int | None = None,
    ) -> Floats:
        if width is None:
            self._findings.require_probabilities()
        table = as_table(data, **reading)
        rows = self._complete_rows(table)
        out = np.full((table.n_rows, width or len(self.classes)), np.nan)
        if rows.n_rows:
            source, _, offset, _ = self._encoded(rows)
            out[slice(None) if rows.rows is None else rows.rows] = score(source, offset)
        return out
