"""The questions that a fitted model answers, whether it came from `fit` or is an estimator."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from logitkit.errors import OptionError
from logitkit.formula.inputs import Population
from logitkit.inference import FitResult
from logitkit.inference.pooled import Pooled
from logitkit.inference.ranking import Ranking
from logitkit.model.diagnostic_methods import DiagnosticMethods

if TYPE_CHECKING:
    import pandas as pd

    from logitkit.inference.hypotheses import Contrast, Names
    from logitkit.inference.subgroups import By
    from logitkit.report.sentences import Explanation

Steps = Mapping[str, float] | None

_MOST_EXPLAINED = 30
_NO_ROWS = "This model does not hold its training rows. Pass rows as data=."


class InferenceMethods(DiagnosticMethods):
    """The tests, intervals, effects and diagnostics of a model or an estimator.

    Where a method takes `data`, it averages over those rows instead of the training rows.
    """

    def _new_rows(self, data: Any) -> tuple[Population, Any]:
        """The complete rows of some data, and their index."""
        raise NotImplementedError

    def _population(self, data: Any, roughly: bool = False) -> tuple[FitResult, Population]:
        result = self._result()
        if data is not None:
            return result, self._new_rows(data)[0]
        # That of a pooled fit is no sample: it has all the rows, as each imputation filled them.
        if result.stand_in is not None and (roughly or isinstance(result.covariance, Pooled)):
            return result, result.stand_in
        if result.dataset is None:
            raise OptionError(_NO_ROWS)
        return result, result.dataset.population()

    def _ranking(self, data: Any) -> Ranking:
        from logitkit.inference.importance import rank_variables, with_ranking

        if data is not None:
            return rank_variables(*self._population(data))
        if (ranking := with_ranking(self._result()).ranking) is None:
            raise OptionError(_NO_ROWS)
        return ranking

    def _effects(self, measure: str, data: Any, *arguments: Any) -> "pd.DataFrame":
        from logitkit.inference.effects import variable_effects
        from logitkit.inference.measures import MEASURES

        result, rows = self._population(data)
        return variable_effects(MEASURES[measure](result), rows, *arguments)

    def importance(self, *, data: Any = None) -> "pd.DataFrame":
        """The variables, the most important first. Each is judged whole, with all its terms.

        Importance is how far the mean log loss would rise without the variable, beyond what a
        useless one gains by chance. Variables that stand in for each other are left out together,
        and share the rise.

        Args:
            data: Rows to judge them on; by default the training rows.

        Returns:
            The columns importance, share (of the total) and stands_in_for, by variable.

        Examples:
            >>> model.importance()
        """
        import pandas as pd

        ranking = self._ranking(data)
        columns = {
            "importance": ranking.losses,
            "share": [*ranking.shares.values()],
            "stands_in_for": [", ".join(ranking.stand_ins_of(n)) for n in ranking.variables],
        }
        return pd.DataFrame(columns, pd.Index(ranking.variables, name="variable"))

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
        by: "By" = None,
        data: Any = None,
    ) -> "pd.DataFrame":
        """exp(coef) with its interval, which is NaN under a penalty.

        `per={"weight": 10}` gives the ratio for 10 units. `crude=True` adds counts, p-values and
        each term's ratio when it is fitted alone.

        Args:
            level: The intervals' coverage.
            method: "wald" or "profile".
            per: Steps by column, as in `{"age": 10}`.
            crude: Whether to add counts and unadjusted ratios.
            by: A column, for a result in each of its subgroups and the test of interaction. A
                number is set to its quartiles, or to chosen values as in `{"age": [40, 60]}`.
            data: With `by`, the rows that make the subgroups; by default the training rows.

        Returns:
            The columns odds_ratio, low and high, by term, and with an interaction `at`. `crude`
            adds n, events, p_value and the same four figures with the prefix crude_. `by` adds
            p_value and p_interaction, and the subgroup to the index.

        Examples:
            >>> model.odds_ratios(per={"age": 10})
            >>> lk.fit("ill ~ age * group", data).odds_ratios(by="group")
        """
        from logitkit.inference.odds import odds_ratios, odds_table, subgroup_odds_ratios

        if by is not None:
            if crude:
                raise OptionError("crude does not go with by. Fit y ~ treatment * subgroup alone.")
            return subgroup_odds_ratios(*self._population(data, True), level, method, per, by)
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
        self,
        variables: "Names" = None,
        *,
        per: Steps = None,
        by: "By" = None,
        data: Any = None,
        level: float = 0.95,
    ) -> "pd.DataFrame":
        """The average change in probability for each variable, through every term that uses it.

        A level is compared with the reference, a 0/1 column goes from 0 to 1, and other numbers
        use the derivative, unless `per` gives them a step.

        Args:
            variables: The columns to change; by default all.
            per: Steps by column, as in `{"age": 10}`.
            by: A column, for a result in each of its subgroups and the test of interaction. A
                number is set to its quartiles, or to chosen values as in `{"age": [40, 60]}`.
            data: Rows to average over; by default the training rows.
            level: The intervals' coverage.

        Returns:
            The columns estimate, se, z, p_value, low and high, and the change in words. With more
            than two classes there is a row for each.

        Examples:
            >>> model.marginal_effects(per={"age": 10})
        """
        return self._effects("marginal_effect", data, variables, per, level, by)

    def risk_differences(
        self,
        variables: "Names" = None,
        *,
        per: Steps = None,
        by: "By" = None,
        data: Any = None,
        level: float = 0.95,
    ) -> "pd.DataFrame":
        """The average risk before and after changing a variable in every row, and the difference.

        Numbers rise by 1, or by their step in `per`.

        Args:
            variables: The columns to change; by default all.
            per: Steps by column, as in `{"age": 10}`.
            by: A column, for a result in each of its subgroups and the test of interaction. A
                number is set to its quartiles, or to chosen values as in `{"age": [40, 60]}`.
            data: Rows to average over; by default the training rows.
            level: The intervals' coverage.

        Returns:
            The columns risk_before, risk_after, risk_difference, se, z, p_value, low and high, and
            the change in words.

        Examples:
            >>> model.risk_differences("group")
        """
        return self._effects("risk_difference", data, variables, per, level, by)

    def risk_ratios(
        self,
        variables: "Names" = None,
        *,
        per: Steps = None,
        by: "By" = None,
        data: Any = None,
        level: float = 0.95,
    ) -> "pd.DataFrame":
        """As `risk_differences`, with the ratio.

        Args:
            variables: The columns to change; by default all.
            per: Steps by column, as in `{"age": 10}`.
            by: A column, for a result in each of its subgroups and the test of interaction. A
                number is set to its quartiles, or to chosen values as in `{"age": [40, 60]}`.
            data: Rows to average over; by default the training rows.
            level: The intervals' coverage.

        Returns:
            The columns risk_before, risk_after, risk_ratio, z, p_value, low and high, and the
            change in words.

        Examples:
            >>> model.risk_ratios("group")
        """
        return self._effects("risk_ratio", data, variables, per, level, by)

    def adjusted_predictions(
        self,
        at: "Mapping[str, Any] | Names",
        *,
        by: "By" = None,
        data: Any = None,
        level: float = 0.95,
    ) -> "pd.DataFrame":
        """The average probability at each point of a grid, as in `{"age": [20, 30], "sex": None}`.

        A column without values gets its levels, or 11 points over its range.

        Args:
            at: The grid's columns, with or without their values.
            by: A column, in each of whose subgroups the rows are averaged apart.
            data: Rows to average over; by default the training rows.
            level: The intervals' coverage.

        Returns:
            The columns probability, se, low and high, by point.

        Examples:
            >>> model.adjusted_predictions({"age": [30, 60], "group": None})
        """
        from logitkit.inference.effects import adjusted_predictions

        return adjusted_predictions(*self._population(data), at, level, by)

    def pairwise(
        self,
        variable: str,
        *,
        measure: str | None = None,
        adjust: str = "tukey",
        by: "By" = None,
        data: Any = None,
        level: float = 0.95,
    ) -> "pd.DataFrame":
        """Every pair of a factor's levels, with tests and intervals that allow for their number.

        Args:
            variable: The factor.
            measure: "odds_ratio", "coefficient", "risk_difference" or "risk_ratio". By default
                the first under the logit link, and otherwise the second.
            adjust: "tukey", "holm", "bonferroni" or "none".
            by: A column, in each of whose subgroups the pairs are compared apart.
            data: Rows to average over; by default the training rows.
            level: The intervals' joint coverage.

        Returns:
            The measure and the columns z, p_value, low and high, by comparison.

        Examples:
            >>> model.pairwise("group")
        """
        from logitkit.inference.comparisons import pairwise

        result, rows = self._population(
            data, roughly=measure in (None, "odds_ratio", "coefficient")
        )
        return pairwise(result, rows, variable, measure, adjust, level, by)

    def ratio(
        self,
        numerator: "Contrast",
        denominator: "Contrast",
        level: float = 0.95,
        *,
        method: str = "fieller",
    ) -> "pd.DataFrame":
        """A ratio of coefficients, such as a median effective dose or a willingness to pay.

        Args:
            numerator: A sum of coefficients, as in `contrast`, such as `"-Intercept"`.
            denominator: Another, such as `"dose"`.
            level: The interval's coverage.
            method: "fieller", whose interval has no ends if the denominator may be 0, or "delta".

        Returns:
            One row with the columns estimate, se, low and high.

        Examples:
            >>> model.ratio("-Intercept", "age")
        """
        from logitkit.inference.comparisons import coefficient_ratio

        return coefficient_ratio(self._result(), numerator, denominator, level, method)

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

    def explain(self, *, per: Steps = None, data: Any = None) -> "Explanation":
        """The findings in sentences, the most important variable first.

        Numbers get a round step, unless `per` gives them one. A factor is tested as a whole, and
        its levels are compared with the commonest, unless `reference` named another.

        Args:
            per: Steps by column, as in `{"age": 10}`.
            data: Rows to average over; by default the training rows.

        Returns:
            Text with a line for each finding.

        Examples:
            >>> print(model.explain())
        """
        from logitkit.inference.associations import findings
        from logitkit.report.sentences import explanation

        (result, rows), ranking = self._population(data, roughly=True), self._ranking(data)
        found = list(findings(result, rows, ranking, _MOST_EXPLAINED, per, most_levels=5))
        told = result.checked.with_notes(*result.missed_notes)
        return explanation(told, rows, found, len(ranking.variables[_MOST_EXPLAINED:]))


def results_of(models: tuple[Any, ...]) -> list[FitResult]:
    """Those of some models, or of one list of them."""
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

    return compare(results_of(models))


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

    return pool(results_of(models), level)
