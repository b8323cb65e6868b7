"""The questions that a fitted model answers, whether it came from `fit` or is an estimator."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from logitkit.errors import OptionError
from logitkit.inference import FitResult
from logitkit.model.effect_methods import EffectMethods, Steps

if TYPE_CHECKING:
    import pandas as pd

    from logitkit.inference.hypotheses import Contrast, Names
    from logitkit.inference.subgroups import By

IntervalMethod = Literal["wald", "profile"] | None


class InferenceMethods(EffectMethods):
    """The tests, intervals, effects and diagnostics of a model or an estimator.

    Where a method takes `data`, it averages over those rows instead of the training rows.
    """

    def intervals(
        self, level: float = 0.95, method: IntervalMethod = None, terms: "Names" = None
    ) -> "pd.DataFrame":
        """Intervals by `method` "wald" or "profile", which is the default for a Firth fit.

        Args:
            level: The intervals' coverage.
            method: "wald" or "profile".
            terms: The terms to include; by default all.

        Returns:
            The columns low and high, by term.

        Raises:
            OptionError: A term is unknown, the model has no standard errors, as under a penalty, or
                the method does not hold for it: profiles with robust errors or without the training
                rows, and Wald's after separation.

        Examples:
            >>> model.intervals(0.9, "profile")
        """
        from logitkit.inference.hypotheses import intervals

        return intervals(self._result().parametric, level, method, terms)

    def odds_ratios(
        self,
        level: float = 0.95,
        method: IntervalMethod = None,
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

        Raises:
            OptionError: The link is not logit, the model is flexible, or `method`, `crude` or `by`
                does not suit it.
            SeparationError: With `crude`, a term by itself separates the classes.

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

    def term_tests(
        self, method: Literal["lr", "wald"] | None = None, terms: "Names" = None
    ) -> "pd.DataFrame":
        """A type II test of each term: "lr", or "wald", which is the default with robust errors.

        Args:
            method: "lr" or "wald".
            terms: The terms to include; by default all.

        Returns:
            The columns chi2, df and p_value, by term.

        Raises:
            OptionError: A term is unknown, the model has no standard errors, as under a penalty, or
                the method does not hold for it: likelihood ratios with robust errors or without the
                training rows, and Wald's after separation.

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

        Raises:
            OptionError: A contrast cannot be read, joint ones follow from each other, or the model
                has no standard errors, as under a penalty.
            DataError: A joint test has more contrasts than the clusters allow.

        Examples:
            >>> model.contrast("group[T.b] - group[T.c]")
        """
        from logitkit.inference.hypotheses import contrast

        return contrast(self._result(), contrasts, joint, level)

    def pairwise(
        self,
        variable: str,
        *,
        measure: Literal["odds_ratio", "coefficient", "risk_difference", "risk_ratio"]
        | None = None,
        adjust: Literal["tukey", "holm", "bonferroni", "none"] = "tukey",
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

        Raises:
            OptionError: The variable is not a factor of 2 to 40 levels, the measure does not suit
                the model, or that does not hold its training rows and no `data` is given.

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
        method: Literal["fieller", "delta"] = "fieller",
    ) -> "pd.DataFrame":
        """A ratio of coefficients, such as a median effective dose or a willingness to pay.

        Args:
            numerator: A sum of coefficients, as in `contrast`, such as `"-Intercept"`.
            denominator: Another, such as `"dose"`.
            level: The interval's coverage.
            method: "fieller", whose interval has no ends if the denominator may be 0, or "delta".

        Returns:
            One row with the columns estimate, se, low and high.

        Raises:
            OptionError: A sum cannot be read, Wald's method does not hold after separation, or the
                model has no standard errors, as under a penalty.

        Examples:
            >>> model.ratio("-Intercept", "age")
        """
        from logitkit.inference.comparisons import coefficient_ratio

        return coefficient_ratio(self._result(), numerator, denominator, level, method)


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

    Raises:
        OptionError: There are fewer than two models, or their likelihoods cannot be compared, as
            with a penalty or robust errors.
        DataError: They were fitted to different rows.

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

    Raises:
        OptionError: There are fewer than two fits, or one has smooth terms or no Wald errors.
        DataError: The fits are not of one model.

    Examples:
        >>> imputed = [data.assign(age=data.age + rng.normal(size=300)) for _ in range(5)]
        >>> lk.pool([lk.fit("ill ~ age", table) for table in imputed])
    """
    from logitkit.inference.several import pool

    return pool(results_of(models), level)
