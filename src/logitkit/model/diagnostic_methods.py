"""The checks of a fit: its rows' influence, its columns' overlap, and its assumptions."""

from typing import TYPE_CHECKING, Literal

from logitkit.inference import FitResult

if TYPE_CHECKING:
    import pandas as pd


class DiagnosticMethods:
    """The diagnostics of a model or an estimator."""

    def _result(self) -> FitResult:
        raise NotImplementedError

    def influence(self) -> "pd.DataFrame":
        """Each training row's leverage, Cook's distance and residuals.

        Returns:
            The columns leverage, cooks_distance, residual, pearson_residual and deviance_residual,
            by row.

        Raises:
            OptionError: The model has random terms or `strata`, or does not hold its training rows.

        Examples:
            >>> model.influence().nlargest(3, "cooks_distance")
        """
        from logitkit.inference.diagnostics import influence

        return influence(self._result())

    def dfbetas(self) -> "pd.DataFrame":
        """How far each training row moves each coefficient, in standard errors.

        Returns:
            A column for each coefficient, by row.

        Raises:
            OptionError: The model has random terms, `strata`, `correlation` or no standard errors,
                or does not hold its training rows.

        Examples:
            >>> model.dfbetas().abs().max()
        """
        from logitkit.inference.diagnostics import dfbetas

        return dfbetas(self._result())

    def vif(self) -> "pd.DataFrame":
        """Each term's generalised variance inflation factor.

        Returns:
            The columns gvif, df and se_inflation, by term.

        Raises:
            OptionError: The model has no standard errors, or has robust ones and does not hold its
                training rows.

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

        Raises:
            OptionError: `groups` is not from 3 to 1,000, or the test does not hold, as with a
                penalty, robust errors, random terms or `strata`.
            DataError: There are fewer than 3 distinct fitted probabilities.

        Examples:
            >>> model.hosmer_lemeshow(groups=8)
        """
        from logitkit.inference.diagnostics import hosmer_lemeshow

        return hosmer_lemeshow(self._result(), groups)

    def diagnostics(self) -> "pd.Series[float]":
        """Deviances, pseudo-R² measures, events per parameter and tests of fit.

        Returns:
            A number for each measure, such as deviance, mcfadden_r2 and pearson_chi2.

        Raises:
            OptionError: The model does not hold its training rows.

        Examples:
            >>> model.diagnostics()
        """
        from logitkit.inference.diagnostics import diagnostics

        return diagnostics(self._result())

    def proportional_odds_test(self, method: Literal["lr", "brant"] = "lr") -> "pd.DataFrame":
        """Whether slopes differ by threshold: "lr" for each term, or "brant" for each column.

        Args:
            method: "lr" or "brant".

        Returns:
            The columns chi2, df and p_value, by term or column.

        Raises:
            OptionError: The model is not ordinal with 3 or more levels, or the test does not hold,
                as with a penalty, robust errors, or random or smooth terms.
            SeparationError: In Brant's test, a slope at some threshold is infinite.

        Examples:
            >>> graded = data.assign(grade=np.arange(300) % 3)
            >>> lk.fit("grade ~ age", graded, family="ordinal").proportional_odds_test()
        """
        from logitkit.inference.proportional_odds import proportional_odds_test

        return proportional_odds_test(self._result(), method)
