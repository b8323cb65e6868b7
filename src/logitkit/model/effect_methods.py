"""What a model or an estimator says of some rows: average effects, importance and findings."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from logitkit.errors import OptionError
from logitkit.formula.inputs import Population
from logitkit.inference import FitResult
from logitkit.inference.pooled import Pooled
from logitkit.inference.ranking import Ranking
from logitkit.model.diagnostic_methods import DiagnosticMethods

if TYPE_CHECKING:
    import pandas as pd

    from logitkit.inference.hypotheses import Names
    from logitkit.inference.subgroups import By
    from logitkit.report.sentences import Explanation

Steps = Mapping[str, float] | None

_MOST_EXPLAINED = 30
_NO_ROWS = "This model does not hold its training rows. Pass rows as data=."


class EffectMethods(DiagnosticMethods):
    """The methods that average over the training rows, or over those given as `data`."""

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

        Raises:
            OptionError: A model from a file of format 1 is given no `data`.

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

        Raises:
            OptionError: A name or a step is not valid, the model has `strata`, or it does not hold
                its training rows and no `data` is given.
            DataError: `data` cannot be scored.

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

        Raises:
            OptionError: A name or a step is not valid, the model has `strata`, or it does not hold
                its training rows and no `data` is given.
            DataError: `data` cannot be scored.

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

        Raises:
            OptionError: A name or a step is not valid, the model has `strata`, or it does not hold
                its training rows and no `data` is given.
            DataError: `data` cannot be scored.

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

        Raises:
            OptionError: A name or a value is not valid, the grid has over 100,000 points, the model
                has `strata`, or it does not hold its training rows and no `data` is given.
            DataError: The model is not defined at some point, or `data` cannot be scored.

        Examples:
            >>> model.adjusted_predictions({"age": [30, 60], "group": None})
        """
        from logitkit.inference.effects import adjusted_predictions

        return adjusted_predictions(*self._population(data), at, level, by)

    def predict_intervals(self, data: Any, level: float = 0.95) -> "pd.DataFrame":
        """The probabilities of each complete row, with their errors and intervals.

        Args:
            data: A table, or the path of a file.
            level: The intervals' coverage.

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

        Raises:
            OptionError: A step is not valid, or the model does not hold its training rows and no
                `data` is given.

        Examples:
            >>> print(model.explain())
        """
        from logitkit.inference.associations import findings
        from logitkit.report.sentences import explanation

        (result, rows), ranking = self._population(data, roughly=True), self._ranking(data)
        found = list(findings(result, rows, ranking, _MOST_EXPLAINED, per, most_levels=5))
        told = result.checked.with_notes(*result.missed_notes)
        return explanation(told, rows, found, len(ranking.variables[_MOST_EXPLAINED:]))
