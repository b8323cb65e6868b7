"""The questions that a fitted model answers, whether it came from `fit` or is an estimator."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from logitkit.errors import OptionError
from logitkit.inference import Study
from logitkit.report.sentences import Explanation, explanation
from logitkit.tables.inputs import Population

if TYPE_CHECKING:
    import pandas as pd

    from logitkit.inference.hypotheses import Contrast, Names

Steps = Mapping[str, float] | None

_MOST_SENTENCES = 30


class Inquiry:
    """Where a method takes `data`, it averages over those rows instead of the training rows."""

    def _study(self) -> Study:
        raise NotImplementedError

    def _new_rows(self, data: Any) -> tuple[Population, Any]:
        """The complete rows of some data, and their index."""
        raise NotImplementedError

    def _population(self, data: Any, roughly: bool = False) -> tuple[Study, Population]:
        study = self._study()
        if data is not None:
            return study, self._new_rows(data)[0]
        if roughly and study.stand_in is not None:
            return study, study.stand_in
        if study.sample is None:
            raise OptionError("This model does not hold its training rows. Pass rows as data=.")
        return study, study.sample.population()

    def intervals(
        self, level: float = 0.95, method: str | None = None, terms: "Names" = None
    ) -> "pd.DataFrame":
        """Intervals by `method` "wald" or "profile", which is the default for a Firth fit."""
        from logitkit.inference.hypotheses import intervals

        return intervals(self._study(), level, method, terms)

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
        """
        from logitkit.inference.odds import odds_ratios, odds_table

        return (odds_table if crude else odds_ratios)(self._study(), level, method, per)

    def term_tests(self, method: str | None = None, terms: "Names" = None) -> "pd.DataFrame":
        """A type II test of each term: "lr", or "wald", which is the default with robust errors."""
        from logitkit.inference.hypotheses import term_tests

        return term_tests(self._study(), method, terms)

    def contrast(
        self,
        contrasts: "Contrast | Sequence[Contrast]",
        level: float = 0.95,
        *,
        joint: bool = False,
    ) -> "pd.DataFrame":
        """Estimate and test sums of coefficients, one by one or jointly.

        Each is text, such as `"g[T.b] - g[T.c]"` or `"a = 2 * b"`, or a dict of weights.
        """
        from logitkit.inference.hypotheses import contrast

        return contrast(self._study(), contrasts, joint, level)

    def marginal_effects(
        self, variables: "Names" = None, *, per: Steps = None, data: Any = None, level: float = 0.95
    ) -> "pd.DataFrame":
        """The average change in probability for each variable, through every term that uses it.

        A level is compared with the reference, a 0/1 column goes from 0 to 1, and other numbers
        use the derivative, unless `per` gives them a step.
        """
        from logitkit.inference.effects import marginal_effects

        return marginal_effects(*self._population(data), variables, per, level)

    def risk_differences(
        self, variables: "Names" = None, *, per: Steps = None, data: Any = None, level: float = 0.95
    ) -> "pd.DataFrame":
        """The average risk before and after changing a variable in every row, and the difference.

        Numbers rise by 1, or by their step in `per`.
        """
        from logitkit.inference.effects import risks

        return risks(*self._population(data), variables, per, level, ratio=False)

    def risk_ratios(
        self, variables: "Names" = None, *, per: Steps = None, data: Any = None, level: float = 0.95
    ) -> "pd.DataFrame":
        """As `risk_differences`, with the ratio."""
        from logitkit.inference.effects import risks

        return risks(*self._population(data), variables, per, level, ratio=True)

    def adjusted_predictions(
        self, at: "Mapping[str, Any] | Names", *, data: Any = None, level: float = 0.95
    ) -> "pd.DataFrame":
        """The average probability at each point of a grid, as in `{"age": [20, 30], "sex": None}`.

        A column without values gets its levels, or 11 points over its range.
        """
        from logitkit.inference.effects import adjusted_predictions

        return adjusted_predictions(*self._population(data), at, level)

    def predict_intervals(self, data: Any, level: float = 0.95) -> "pd.DataFrame":
        """The probabilities of each complete row, with their errors and intervals."""
        from logitkit.inference.effects import prediction_intervals

        study, (rows, index) = self._study(), self._new_rows(data)
        return prediction_intervals(study, rows.source, rows.offset, index, level)

    def influence(self) -> "pd.DataFrame":
        """Each training row's leverage, Cook's distance and residuals."""
        from logitkit.inference.diagnostics import influence

        return influence(self._study())

    def dfbetas(self) -> "pd.DataFrame":
        """How far each training row moves each coefficient, in standard errors."""
        from logitkit.inference.diagnostics import dfbetas

        return dfbetas(self._study())

    def vif(self) -> "pd.DataFrame":
        """Each term's generalised variance inflation factor."""
        from logitkit.inference.diagnostics import vif

        return vif(self._study())

    def hosmer_lemeshow(self, groups: int = 10) -> "pd.Series[float]":
        """The test of observed against expected counts, in groups of fitted probability."""
        from logitkit.inference.diagnostics import hosmer_lemeshow

        return hosmer_lemeshow(self._study(), groups)

    def diagnostics(self) -> "pd.Series[float]":
        """Deviances, pseudo-R² measures, events per parameter and tests of fit."""
        from logitkit.inference.diagnostics import diagnostics

        return diagnostics(self._study())

    def proportional_odds_test(self, method: str = "lr") -> "pd.DataFrame":
        """Whether slopes differ by threshold: "lr" for each term, or "brant" for each column."""
        from logitkit.inference.proportional_odds import proportional_odds_test

        return proportional_odds_test(self._study(), method)

    def explain(self, *, per: Steps = None, data: Any = None) -> Explanation:
        """The findings in sentences. Numbers get a round step, unless `per` gives them one."""
        from logitkit.inference.associations import associations

        study, population = self._population(data, roughly=True)
        return explanation(study.complete, *associations(study, population, per, _MOST_SENTENCES))


def _studies(models: tuple[Any, ...]) -> list[Study]:
    given = models[0] if len(models) == 1 and not isinstance(models[0], Inquiry) else models
    given = list(given) if hasattr(given, "__iter__") else [given]
    if strays := [type(model).__name__ for model in given if not isinstance(model, Inquiry)]:
        raise OptionError(f"Expected fitted logitkit models, not {strays[0]}.")
    return [model._study() for model in given]


def compare(*models: Inquiry | Sequence[Inquiry]) -> "pd.DataFrame":
    """AIC and BIC of models of the same rows, with a likelihood-ratio test where they are nested.

    Each model is tested against the one before it.
    """
    from logitkit.inference.several import compare

    return compare(_studies(models))


def pool(*models: Inquiry | Sequence[Inquiry], level: float = 0.95) -> "pd.DataFrame":
    """Combine one model's fits to several imputed data sets, by Rubin's rules."""
    from logitkit.inference.several import pool

    return pool(_studies(models), level)
