"""The questions that a fitted model answers, whether it came from `fit` or is an estimator."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from logitkit.errors import OptionError
from logitkit.formula.inputs import Population
from logitkit.inference import FitResult
from logitkit.report.sentences import Explanation, explanation

if TYPE_CHECKING:
    import pandas as pd

    from logitkit.inference.hypotheses import Contrast, Names

Steps = Mapping[str, float] | None

_MOST_SENTENCES = 30


class InferenceMethods:
    """The tests, intervals, effects and diagnostics of a model or an estimator.

    Where a method takes `data`, it averages over those rows instead of the training rows.
    """

    def _result(self) -> FitResult:
        raise NotImplementedError

    def _new_rows(self, data: Any) -> tuple[Population, Any]:
        """The complete rows of some data, and their index."""
        raise NotImplementedError

    def _population(self, data: Any, roughly: bool = False) -> tuple[FitResult, Population]:
        result = self._result()
        if data is not None:
            return result, self._new_rows(data)[0]
        if roughly and result.stand_in is not None:
            return result, result.stand_in
        if result.dataset is None:
            raise OptionError("This model does not hold its training rows. Pass rows as data=.")
        return result, result.dataset.population()

    def intervals(
        self, level: float = 0.95, method: str | None = None, terms: "Names" = None
    ) -> "pd.DataFrame":
        """Intervals by `method` "wald" or "profile", which is the default for a Firth fit.

        Args:
            level: The intervals' coverage.
            method: "wald" or "profile".
            terms: The terms to include; by default all.

        Returns:
            The columns low and high, by term.

        Examples:
            >>> model.intervals(0.9, "profile")
        """
        from logitkit.inference.hypotheses import intervals

        return intervals(self._result().parametric, level, method, terms)

    def odds_ratios(
        self,
        level: float = 0.95,
        method: str | None = None,
        *,
        per: Steps = None,
        crude: bool = False,
    ) -> "pd.DataFrame":
        """exp(coef) with its interval, which is NaN under a penalty.

        `per={"weight": 10}` gives the ratio for 10 units. `crude=True` adds counts, p-values and
        each term's ratio when it is fitted alone.

        Args:
            level: The intervals' coverage.
            method: "wald" or "profile".
            per: Steps by column, as in `{"age": 10}`.
            crude: Whether to add counts and unadjusted ratios.

        Returns:
            The columns odds_ratio, low and high, by term, and with an interaction `at`. `crude`
            adds n, events, p_value and the same four figures with the prefix crude_.

        Examples:
            >>> model.odds_ratios(per={"age": 10})
        """
        from logitkit.inference.odds import odds_ratios, odds_table

        return (odds_table if crude else odds_ratios)(self._result().parametric, level, method, per)

    def term_tests(self, method: str | None = None, terms: "Names" = None) -> "pd.DataFrame":
        """A type II test of each term: "lr", or "wald", which is the default with robust errors.

        Args:
            method: "lr" or "wald".
            terms: The terms to include; by default all.

        Returns:
            The columns chi2, df and p_value, by term.

        Examples:
            >>> model.term_tests()
        """
        from logitkit.inference.hypotheses import term_tests

        return term_tests(self._result(), method, terms)

    def contrast(
        self,
        contrasts: "Contrast | Sequence[Contrast]",
        level: float = 0.95,
        *,
        joint: bool = False,
    ) -> "pd.DataFrame":
        """Estimate and test sums of coefficients, one by one or jointly.

        Each is text, such as `"g[T.b] - g[T.c]"` or `"a = 2 * b"`, or a dict of weights.

        Args:
            contrasts: One contrast, or several.
            level: The intervals' coverage.
            joint: Whether to test them together.

        Returns:
            The columns estimate, se, z, p_value, low and high, and under the logit link odds_ratio,
            odds_low and odds_high. With `joint`, one row of chi2, df and p_value.

        Examples:
            >>> model.contrast("group[T.b] - group[T.c]")
        """
        from logitkit.inference.hypotheses import contrast

        return contrast(self._result(), contrasts, joint, level)

    def marginal_effects(
        self, variables: "Names" = None, *, per: Steps = None, data: Any = None, level: float = 0.95
    ) -> "pd.DataFrame":
        """The average change in probability for each variable, through every term that uses it.

        A level is compared with the reference, a 0/1 column goes from 0 to 1, and other numbers
        use the derivative, unless `per` gives them a step.

        Args:
            variables: The columns to change; by default all.
            per: Steps by column, as in `{"age": 10}`.
            data: Rows to average over; by default the training rows.
            level: The intervals' coverage.

        Returns:
            The columns estimate, se, z, p_value, low and high, and the change in words. With more
            than two classes there is a row for each.

        Examples:
            >>> model.marginal_effects(per={"age": 10})
        """
        from logitkit.inference.effects import marginal_effects

        return marginal_effects(*self._population(data), variables, per, level)

    def risk_differences(
        self, variables: "Names" = None, *, per: Steps = None, data: Any = None, level: float = 0.95
    ) -> "pd.DataFrame":
        """The average risk before and after changing a variable in every row, and the difference.

        Numbers rise by 1, or by their step in `per`.

        Args:
            variables: The columns to change; by default all.
            per: Steps by column, as in `{"age": 10}`.
            data: Rows to average over; by default the training rows.
            level: The intervals' coverage.

        Returns:
            The columns risk_before, risk_after, risk_difference, se, z, p_value, low and high, and
            the change in words.

        Examples:
            >>> model.risk_differences("group")
        """
        from logitkit.inference.effects import risks

        return risks(*self._population(data), variables, per, level, ratio=False)

    def risk_ratios(
        self, variables: "Names" = None, *, per: Steps = None, data: Any = None, level: float = 0.95
    ) -> "pd.DataFrame":
        """As `risk_differences`, with the ratio.

        Args:
            variables: The columns to change; by default all.
            per: Steps by column, as in `{"age": 10}`.
            data: Rows to average over; by default the training rows.
            level: The intervals' coverage.

        Returns:
            The columns risk_before, risk_after, risk_ratio, z, p_value, low and high, and the
            change in words.

        Examples:
            >>> model.risk_ratios("group")
        """
        from logitkit.inference.effects import risks

        return risks(*self._population(data), variables, per, level, ratio=True)

    def adjusted_predictions(
        self, at: "Mapping[str, Any] | Names", *, data: Any = None, level: float = 0.95
    ) -> "pd.DataFrame":
        """The average probability at each point of a grid, as in `{"age": [20, 30], "sex": None}`.

        A column without values gets its levels, or 11 points over its range.

        Args:
            at: The grid's columns, with or without their values.
            data: Rows to average over; by default the training rows.
            level: The intervals' coverage.

        Returns:
            The columns probability, se, low and high, by point.

        Examples:
            >>> model.adjusted_predictions({"age": [30, 60], "group": None})
        """
        from logitkit.inference.effects import adjusted_predictions

        return adjusted_predictions(*self._population(data), at, level)

    def predict_intervals(self, data: Any, level: float = 0.95) -> "pd.DataFrame":
        """The probabilities of each complete row, with their errors and intervals.

        Args:
            data: A table, or the path of a file.
            level: The intervals' coverage.

        Returns:
            The columns probability, se, low and high, and for a binary model linear_predictor and
            linear_predictor_se.

        Examples:
            >>> model.predict_intervals(data[:3])
        """
        from logitkit.inference.effects import prediction_intervals

        result, (rows, index) = self._result(), self._new_rows(data)
        return prediction_intervals(result, rows, index, level)

    def influence(self) -> "pd.DataFrame":
        """Each training row's leverage, Cook's distance and residuals.

        Returns:
            The columns leverage, cooks_distance, residual, pearson_residual and deviance_residual,
            by row.

        Examples:
            >>> model.influence().nlargest(3, "cooks_distance")
        """
        from logitkit.inference.diagnostics import influence

        return influence(self._result())

    def dfbetas(self) -> "pd.DataFrame":
        """How far each training row moves each coefficient, in standard errors.

        Returns:
            A column for each coefficient, by row.

        Examples:
            >>> model.dfbetas().abs().max()
        """
        from logitkit.inference.diagnostics import dfbetas

        return dfbetas(self._result())

    def vif(self) -> "pd.DataFrame":
        """Each term's generalised variance inflation factor.

        Returns:
            The columns gvif, df and se_inflation, by term.

        Examples:
            >>> model.vif()
        """
        from logitkit.inference.diagnostics import vif

        return vif(self._result())

    def hosmer_lemeshow(self, groups: int = 10) -> "pd.Series[float]":
        """The test of observed against expected counts, in groups of fitted probability.

        Args:
            groups: How many quantile groups to make.

        Returns:
            The entries chi2, df and p_value.

        Examples:
            >>> model.hosmer_lemeshow(groups=8)
        """
        from logitkit.inference.diagnostics import hosmer_lemeshow

        return hosmer_lemeshow(self._result(), groups)

    def diagnostics(self) -> "pd.Series[float]":
        """Deviances, pseudo-R² measures, events per parameter and tests of fit.

        Returns:
            A number for each measure, such as deviance, mcfadden_r2 and pearson_chi2.

        Examples:
            >>> model.diagnostics()
        """
        from logitkit.inference.diagnostics import diagnostics

        return diagnostics(self._result())

    def proportional_odds_test(self, method: str = "lr") -> "pd.DataFrame":
        """Whether slopes differ by threshold: "lr" for each term, or "brant" for each column.

        Args:
            method: "lr" or "brant".

        Returns:
            The columns chi2, df and p_value, by term or column.

        Examples:
            >>> graded = data.assign(grade=np.arange(300) % 3)
            >>> lk.fit("grade ~ age", graded, family="ordinal").proportional_odds_test()
        """
        from logitkit.inference.proportional_odds import proportional_odds_test

        return proportional_odds_test(self._result(), method)

    def explain(self, *, per: Steps = None, data: Any = None) -> Explanation:
        """The findings in sentences. Numbers get a round step, unless `per` gives them one.

        Args:
            per: Steps by column, as in `{"age": 10}`.
            data: Rows to average over; by default the training rows.

        Returns:
            Text with a line for each finding.

        Examples:
            >>> print(model.explain())
        """
        from logitkit.inference.associations import associations

        result, population = self._population(data, roughly=True)
        return explanation(
            result.described, *associations(result, population, per, _MOST_SENTENCES)
        )


def _studies(models: tuple[Any, ...]) -> list[FitResult]:
    given = (
        models[0] if len(models) == 1 and not isinstance(models[0], InferenceMethods) else models
    )
    given = list(given) if hasattr(given, "__iter__") else [given]
    if strays := [
        type(model).__name__ for model in given if not isinstance(model, InferenceMethods)
    ]:
        raise OptionError(f"Expected fitted logitkit models, not {strays[0]}.")
    return [model._result() for model in given]


def compare(*models: InferenceMethods | Sequence[InferenceMethods]) -> "pd.DataFrame":
    """AIC and BIC of models of the same rows, with a likelihood-ratio test where they are nested.

    Each model is tested against the one before it. The test of an added random effect allows for
    a variance of zero being a boundary.

    Args:
        models: Two or more, or a list of them.

    Returns:
        The columns n_parameters, loglik, aic, bic, chi2, df and p_value, by model.

    Examples:
        >>> lk.compare(lk.fit("ill ~ age", data), model)
    """
    from logitkit.inference.several import compare

    return compare(_studies(models))


def pool(
    *models: InferenceMethods | Sequence[InferenceMethods], level: float = 0.95
) -> "pd.DataFrame":
    """Combine one model's fits to several imputed data sets, by Rubin's rules.

    Args:
        models: One fit to each data set, or a list of them.
        level: The intervals' coverage.

    Returns:
        The columns estimate, se, t, df, p_value, low, high and missing_information, and under the
        logit link the odds ratios, by term.

    Examples:
        >>> imputed = [data.assign(age=data.age + rng.normal(size=300)) for _ in range(5)]
        >>> lk.pool([lk.fit("ill ~ age", table) for table in imputed])
    """
    from logitkit.inference.several import pool

    return pool(_studies(models), level)
