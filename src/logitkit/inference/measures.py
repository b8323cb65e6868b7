"""The scales on which a change's effect is measured, each with the delta method's gradients."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, ClassVar, NamedTuple

import numpy as np

from logitkit.arrays import Floats
from logitkit.errors import DataError
from logitkit.formula.inputs import Population
from logitkit.inference.averages import Average
from logitkit.inference.changes import Change, DefaultStep, encode_with
from logitkit.inference.covariance import MINOR, Covariance
from logitkit.inference.distributions import wald_columns
from logitkit.inference.group_averages import averages_of, covariance_for_averages
from logitkit.inference.result import FitResult
from logitkit.runtime.threads import numerics

_FEW_CELLS = 20_000


class Effects(NamedTuple):
    """The effects of some changes on some rows, on the scale of their tests."""

    changes: Sequence[Change]
    values: Floats
    """(keys, changes), for a measure's `keys`."""
    gradients: Floats
    """(keys, changes, parameters)."""
    details: dict[str, Floats] = {}  # noqa: RUF012
    """Other figures, shaped like `values`."""


class Measure:
    """A way of stating the effect of a change."""

    name: ClassVar[str]
    """That of its column in a table."""
    default_step: ClassVar[DefaultStep] = "unit"
    is_ratio: ClassVar[bool] = False
    """Whether its `Effects` are logarithms."""

    def __init__(self, result: FitResult) -> None:
        self.result = result

    @property
    def keys(self) -> tuple[str, Sequence[Any]] | None:
        """If each change has several effects: the name of what tells them apart, and its values."""
        return None if self.result.family.has_event else ("class", self.result.classes)

    @property
    def covariance(self) -> Covariance:
        """That of the parameters in which `Effects` has its gradients."""
        return covariance_for_averages(self.result)

    def effects(self, rows: Population, wanted: Sequence[Change]) -> Effects:
        """Averaged over these rows."""
        raise NotImplementedError

    def tests(self, values: Floats, gradients: Floats, level: float) -> dict[str, Floats]:
        """The columns of `wald_columns`, for flattened effects."""
        covariance = self.covariance
        errors = covariance.errors_of(gradients, MINOR)
        return wald_columns(values, errors, level, covariance.df_of(gradients))

    def statistic(self, gradients: Floats, values: Floats) -> float:
        """The chi-square of the test that these effects are all zero."""
        return self.covariance.wald_statistic(gradients, values)

    def columns(self, effects: Effects, level: float) -> dict[str, Floats]:
        """Those of a table, which run through the changes for each key in turn."""
        gradients = effects.gradients.reshape(-1, effects.gradients.shape[-1])
        columns = self.tests(effects.values.ravel(), gradients, level)
        if self.is_ratio:
            with np.errstate(over="ignore"):
                columns |= {key: np.exp(columns[key]) for key in ("estimate", "low", "high")}
            del columns["se"]
        details = {name: values.ravel() for name, values in effects.details.items()}
        return {**details, self.name: columns.pop("estimate"), **columns}

    def _stacked(self, wanted: Sequence[Change], averages: Sequence[Average]) -> Effects:
        result, root = self.result, self.covariance.root
        shape = len(averages), len(result.classes)
        width = averages[0].gradient.shape[1] if averages else 1 if root is None else root.shape[1]
        values = np.array([each.value for each in averages]).reshape(shape)
        gradients = np.array([each.gradient for each in averages]).reshape(*shape, width)
        shown = result.family.shown
        return Effects(wanted, values.T[shown], gradients.swapaxes(0, 1)[shown])


def _numerics(result: FitResult, rows: Population) -> AbstractContextManager[Any]:
    """A tiny table's products start no threads, and take less time than limiting them does."""
    tiny = rows.source.n_rows * result.response.coef.size * len(result.classes) < _FEW_CELLS
    return np.errstate(all="ignore") if tiny else numerics()


def _difference(before: Average, after: Average) -> Average:
    return Average(after.value - before.value, after.gradient - before.gradient)


class MarginalEffect(Measure):
    """The average change in probability, which for a number without a step is a derivative."""

    name = "estimate"
    default_step = "derivative"

    def effects(self, rows: Population, wanted: Sequence[Change]) -> Effects:
        with _numerics(self.result, rows):
            averages = averages_of(self.result, rows)
            slopes = averages.slopes([c.column for c in wanted if not (c.values or c.step)])
            # A variable without a derivative gets a step of 1.
            wanted = [
                c if c.values or c.step or c.column in slopes else c._replace(step=1.0)
                for c in wanted
            ]
            jumps = [change for change in wanted if change.values or change.step]
            pairs = iter(averages.before_and_after(jumps) if jumps else ())
            effects = [
                _difference(*next(pairs)) if c.values or c.step else slopes[c.column]
                for c in wanted
            ]
        return self._stacked(wanted, effects)


class RiskDifference(Measure):
    """The average probability after a change, less that before."""

    name = "risk_difference"

    def effects(self, rows: Population, wanted: Sequence[Change], errors: bool = True) -> Effects:
        with _numerics(self.result, rows):
            pairs = averages_of(self.result, rows, errors).before_and_after(wanted)
            effects = [_difference(*map(self._scaled, pair)) for pair in pairs]
        details = {
            name: self._stacked(wanted, [pair[side] for pair in pairs]).values
            for side, name in enumerate(("risk_before", "risk_after"))
        }
        return self._stacked(wanted, effects)._replace(details=details)

    def _scaled(self, average: Average) -> Average:
        return average


class RiskRatio(RiskDifference):
    """The average probability after a change, over that before."""

    name, is_ratio = "risk_ratio", True

    def _scaled(self, average: Average) -> Average:
        return Average(np.log(average.value), average.gradient / average.value[:, None])


class LinearEffect(Measure):
    """The mean change in the linear predictor, which is a sum of coefficients."""

    name = "estimate"

    def __init__(self, result: FitResult, method: str | None = None) -> None:
        super().__init__(result)
        self._method = method

    @property
    def keys(self) -> tuple[str, Sequence[Any]] | None:
        result = self.result
        if result.estimates.nonparallel.terms:
            return "threshold", result.threshold_names
        return None if result.coef_classes is None else ("class", result.coef_classes)

    @property
    def covariance(self) -> Covariance:
        return self.result.covariance

    def effects(self, rows: Population, wanted: Sequence[Change]) -> Effects:
        """`details["varies"]` says where the change differs from row to row."""
        result, count = self.result, len(self.keys[1]) if self.keys else 1
        response, moves = result.response, np.zeros((len(wanted), 1 + result.design.n_columns))
        varies = np.zeros((count, len(wanted)))
        with _numerics(result, rows):
            for place, change in enumerate(wanted):
                columns, mean, varies[:, place] = self._move(rows, change)
                known = result.estimable(dict(zip(columns.tolist(), mean, strict=True)))
                moves[place, 1 + columns] = mean if known else np.nan
        units = np.eye(response.outputs)[:count, None, :, None]
        gradients = np.zeros((count, len(wanted), 1))
        if self.covariance.root is not None:
            gradients = response.pull_back(units * moves[:, None, :])
        values = response.coef[:count] @ moves.T
        return Effects(wanted, values, gradients, {"varies": varies})

    def _move(self, rows: Population, change: Change) -> tuple[Any, Floats, bool]:
        """The design's columns that move, their mean change, and whether its effect varies."""
        design = self.result.design
        if change.place is not None:
            return np.array([change.place]), np.array([change.step or 1.0]), False
        part, columns = design.involving([change.column])
        if change.values is not None and len(part.inputs) == 1 and change.factor is None:
            rows = rows.thinned(1)
        try:
            ends = [encode_with(part, rows, change.settings(design, rows, side)) for side in (0, 1)]
        except DataError:  # such as a step to where a logarithm is undefined
            return columns, np.full(len(columns), np.nan), True
        coef = self.result.response.coef[:, 1 + columns]
        before, after = (end.dot(slice(None), coef) for end in ends)
        varies = np.ptp(after - before, axis=1).max() > 1e-9 * abs(after).max()
        return columns, ends[1].moments(rows.weights)[0] - ends[0].moments(rows.weights)[0], varies

    def tests(self, values: Floats, gradients: Floats, level: float) -> dict[str, Floats]:
        return contrast_tests(self.result, values, gradients, level, self._method)

    def limits(self, effects: Effects, level: float) -> Floats:
        """(3, keys, changes): the effects and their limits. It spares the profiles' tests."""
        gradients = effects.gradients.reshape(-1, effects.gradients.shape[-1])
        values = effects.values.ravel()
        columns = contrast_tests(self.result, values, gradients, level, self._method, False)
        return np.reshape([values, columns["low"], columns["high"]], (3, *effects.values.shape))

    def statistic(self, gradients: Floats, values: Floats) -> float:
        result = self.result
        if not result.firth:
            return super().statistic(gradients, values)
        return result.profile.joint_statistic(gradients)


class OddsRatio(LinearEffect):
    """The exponential of a `LinearEffect`, under the logit link."""

    name, is_ratio = "odds_ratio", True


MEASURES: dict[str, type[Measure]] = {
    "odds_ratio": OddsRatio,
    "coefficient": LinearEffect,
    "marginal_effect": MarginalEffect,
    "risk_difference": RiskDifference,
    "risk_ratio": RiskRatio,
}


def contrast_tests(
    result: FitResult,
    values: Floats,
    contrasts: Floats,
    level: float,
    method: str | None,
    p_values: bool = True,
) -> dict[str, Floats]:
    """Wald's columns for sums of coefficients; by profile if asked, or in a Firth fit."""
    covariance = result.covariance
    columns = wald_columns(
        values, covariance.errors_of(contrasts), level, covariance.df_of(contrasts)
    )
    if method != "profile" and (method is not None or not result.firth or result.no_errors):
        return columns
    affordable = result.maximum is not None and (method or result.profiles_everything)
    figures, known = np.full((3, len(values)), np.nan), np.isfinite(values) & contrasts.any(1)
    if affordable and known.any():
        figures[1:, known] = result.profile.limits(contrasts[known], level)
        if p_values:
            figures[0, known] = result.profile.p_values(contrasts[known])
    if affordable or result.separated:
        columns |= dict(zip(("p_value", "low", "high"), figures, strict=True))
        del columns["z"]
    return columns
