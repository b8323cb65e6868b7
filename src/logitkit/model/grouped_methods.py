"""What a model says of its groups, its smooth terms and its working correlation."""

from typing import TYPE_CHECKING, Literal

import numpy as np

from logitkit.errors import OptionError, require_choice
from logitkit.inference import FitResult
from logitkit.inference.covariance import WorkingSandwich
from logitkit.inference.random_effects import Row, component_rows, profile_table, wald_table
from logitkit.report.grouped import smooth_rows, variance_notes

if TYPE_CHECKING:
    import pandas as pd


class _ByFactor(dict[str, "pd.DataFrame"]):
    """A table for each grouping factor. a:b can also be spelled b:a, as lme4 does."""

    def __missing__(self, name: str) -> "pd.DataFrame":
        for known, table in self.items():
            if sorted(known.split(":")) == sorted(str(name).split(":")):
                return table
        raise KeyError(f"{name!r} is not a grouping factor. The model has {list(self) or 'none'}.")


class GroupedMethods:
    """The part of `Model` that concerns random terms, smooth terms and `correlation`."""

    _fitted: FitResult

    @property
    def random_covariance(self) -> dict[str, "pd.DataFrame"]:
        """For each grouping factor, the covariance of its random effects: terms by terms."""
        import pandas as pd

        tables, random = _ByFactor(), self._fitted.random
        for place, group in enumerate(random.groups if random else ()):
            names = self._fitted.effect_names(place)
            tables[group.design.name] = pd.DataFrame(group.covariance, names, names)
        return tables

    @property
    def random_effects(self) -> dict[str, "pd.DataFrame"]:
        """For each grouping factor, a row per group: its effects, and their errors as `*_se`.

        The effects are conditional modes, and the errors take the estimates as known.
        """
        import pandas as pd

        tables, random = _ByFactor(), self._fitted.random
        for place, group in enumerate(random.groups if random else ()):
            names, name = self._fitted.effect_names(place), group.design.name
            errors = np.sqrt(np.maximum(np.einsum("iig->ig", group.covariances), 0))
            index = pd.Index(group.design.group_labels(), name=name)
            columns = [*names, *(f"{each}_se" for each in names)]
            tables[name] = pd.DataFrame(np.vstack([group.modes, errors]).T, index, columns)
        return tables

    @property
    def quadrature(self) -> int | None:
        """How many points integrated the random effects; 1 is Laplace's approximation."""
        return self._fitted.random.points if self._fitted.random else None

    @property
    def correlation(self) -> float | None:
        """The working correlation of a fit with `correlation`."""
        covariance = self._fitted.covariance
        return covariance.correlation if isinstance(covariance, WorkingSandwich) else None

    @property
    def edf(self) -> "pd.Series[float]":
        """The effective degrees of freedom of each smooth term, and of random terms beside them."""
        import pandas as pd

        return pd.Series(self._fitted.edf, dtype=float, name="edf").rename_axis("term")

    def variance_components(
        self, level: float = 0.95, method: Literal["profile", "wald"] = "profile"
    ) -> "pd.DataFrame":
        """The standard deviations and correlations of the random effects.

        Where they are one number, the intraclass correlation `icc` and the `median_odds_ratio` are
        there too. Each standard deviation has a likelihood-ratio test against zero.

        Args:
            level: The intervals' coverage.
            method: "profile", or "wald", which is quicker and has no tests.

        Returns:
            The columns estimate, low, high, chi2 and p_value, by group and measure.

        Raises:
            OptionError: The model has no random term, or a profile needs training rows that it does
                not hold.

        Examples:
            >>> clinics = data.assign(clinic=np.arange(300) % 20)
            >>> lk.fit("ill ~ age + (1 | clinic)", clinics).variance_components()
        """
        import pandas as pd

        result = self._fitted
        require_choice("method", method, ("profile", "wald"))
        random = result.require_random()
        if method == "wald":
            table = wald_table(random, level)
        elif level == 0.95 and (stored := result.described.require_random().profile) is not None:
            table = stored
        elif result.criterion is None:
            raise OptionError(
                "These profile intervals need the training rows, which a saved or pickled model "
                "does not hold. Use method='wald', or fit it again."
            )
        else:
            table = profile_table(random, result.criterion, level)
        rows = list(component_rows(random, table, result.link, result.coef_classes))
        frame = pd.DataFrame(rows, columns=list(Row._fields)).set_index(["group", "measure"])
        return result.labelled(frame, variance_notes(result, method == "profile"))

    def smooth_tests(self) -> "pd.DataFrame":
        """Each curve's effective degrees of freedom, with Wood's test that it is zero.

        Returns:
            The columns edf, chi2, df and p_value, by curve.

        Raises:
            OptionError: The model has no smooth term.

        Examples:
            >>> lk.fit("ill ~ s(age)", data).smooth_tests()
        """
        import pandas as pd

        if not self._fitted.smooths:
            raise OptionError("The model has no smooth term. Add one, such as s(x).")
        return self._fitted.labelled(pd.DataFrame(smooth_rows(self._fitted)).T.rename_axis("term"))

    def smooth_curve(
        self, term: str | None = None, points: int | None = None, level: float = 0.95
    ) -> "pd.DataFrame":
        """A smooth term's part of the linear predictor over its range, with a pointwise band.

        The curve averages zero. Its errors include that of the overall level, as those of mgcv's
        `seWithMean` do, so that the band holds for a nearly straight curve too.

        Args:
            term: The term, or its column. It may be left out if there is only one.
            points: How many along each variable; by default 100, or 25 for a surface.
            level: The band's coverage.

        Returns:
            The columns estimate, se, low and high, by point.

        Raises:
            OptionError: The term is not one smooth term of the model, or `points` is out of range.

        Examples:
            >>> lk.fit("ill ~ s(age)", data).smooth_curve("age", points=5)
        """
        from logitkit.inference.curves import curve_table

        return curve_table(self._fitted, term, points, level)
