"""The fitted model."""

from dataclasses import replace
from math import inf
from typing import TYPE_CHECKING, Any

import numpy as np

from logitkit.arrays import Floats
from logitkit.errors import OptionError
from logitkit.files.atomic import Location
from logitkit.fitting.refitting import Refittable
from logitkit.inference import FitResult
from logitkit.model.base import ModelBase
from logitkit.model.export_methods import ExportMethods, threshold_for
from logitkit.model.monitoring_methods import MonitoringMethods
from logitkit.model.scorecard_methods import ScorecardMethods
from logitkit.model.update_method import UpdateMethod
from logitkit.notes import Threshold
from logitkit.report import Evaluation

if TYPE_CHECKING:
    import pandas as pd

    from logitkit.model.plotting import Plots
    from logitkit.report.verdict import Verdict


class Model(ScorecardMethods, ModelBase, ExportMethods, MonitoringMethods, UpdateMethod):
    """What `fit` returns. It keeps its training rows in memory, but never in a file or a pickle.

    Attributes:
        n: The number of observations used; with weights, their sum.
        n_dropped: How many rows were dropped for missing values.
        classes: The outcome's levels, in the order of `predict_proba`. A binary event is last.
        family, link: The kind of model.
        method: "ml", "firth" or "penalized"; "reml" with a smooth term, "gee" with `correlation`,
            and "flexible".
        penalty, C, l1_ratio: The penalty that was used, as lambda and as C.
        threshold: The probability from which a binary model predicts its event.
        test: After `test_size`, the evaluation on the rows that were split off.
        loglik, null_loglik, deviance, null_deviance, aic, bic: Measures of fit. AIC and BIC are NaN
            under a penalty, and where the estimates maximise no likelihood of the rows.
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

    def _detached(self) -> FitResult:
        from logitkit.fitting.detaching import detached

        return detached(self._fitted)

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

    def with_threshold(self, threshold: float) -> "Model":
        """The same model, predicting its event from this probability on. It holds no rows.

        Args:
            threshold: A probability from 0 to 1.

        Returns:
            A new model.

        Raises:
            OptionError: The threshold is not from 0 to 1, or the model is not binary or has
                `strata`.

        Examples:
            >>> model.with_threshold(0.3).predict(data[:3])
        """
        if threshold is None or (value := threshold_for(self._fitted, threshold)) is None:
            raise OptionError("threshold must be from 0 to 1, not None.")
        result = self._detached()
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
        return Model(self._detached().without_groups())

    @property
    def plot(self) -> "Plots":
        """Pictures of the model, such as `model.plot.roc()`. Each takes and returns axes."""
        from logitkit.model.plotting import Plots

        return Plots(self)

    def verdict(self, data: Any = None) -> "Verdict":
        """How well the model predicts, what matters most, and what to be careful about.

        Args:
            data: A table with the outcome, on which to measure the model. A loaded model needs
                one; any other is by default cross-validated.

        Returns:
            A document of a few lines that prints. Its `to_dict()` is plain data.

        Raises:
            OptionError: No `data` is given, and the model does not hold its training rows.
            DataError: The data lacks the outcome or an input, or has no complete row.

        Examples:
            >>> print(model.verdict())
        """
        from logitkit.model.answers import best_evaluation, verdict_of

        return verdict_of(self, best_evaluation(self, data), data)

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

        Raises:
            OptionError: No `data` is given, and the model does not hold its training rows.
            OutputError: The file cannot be written.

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
        return Model, (self._detached(), None, self.test)
