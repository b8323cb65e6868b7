"""How well one class's probabilities match its rates: regressions on the predicted log-odds."""

from collections.abc import Callable
from math import nan, sqrt

import numpy as np

from logitkit.arrays import Floats
from logitkit.evaluation.ranking import Ranking
from logitkit.families import Binary
from logitkit.formula.cubic_splines import CubicSplines
from logitkit.matrices import Dense
from logitkit.optimize import Problem, solve

_EXACT_GROUPS = 50_000  # past this, the log-odds are pooled in steps of 0.005
_CURVE_POINTS = 100
_KNOTS = {3: (0.1, 0.5, 0.9), 4: (0.05, 0.35, 0.65, 0.95), 5: (0.05, 0.275, 0.5, 0.725, 0.95)}
"""Harrell's quantiles, by the number of knots."""
_EVENTS_PER_KNOT = 25

Basis = Callable[[Floats], Floats]
"""From log-odds to (columns, rows), without the intercept."""


def log_odds(probabilities: Floats) -> Floats:
    """Finite, even for a probability of 0 or 1."""
    shares = np.clip(probabilities, 1e-15, 1 - 1e-15)
    return np.asarray(np.log(shares / (1 - shares)))


def _probabilities(eta: Floats) -> Floats:
    return np.asarray(np.exp(-np.logaddexp(0, -eta)))


def _with_ones(columns: Floats) -> Floats:
    return np.vstack([np.ones(columns.shape[1]), columns])


class Calibration:
    """The regressions of the outcome on the predicted log-odds (Cox 1958)."""

    def __init__(self, ranking: Ranking) -> None:
        self._ranking, self._log_odds = ranking, log_odds(ranking.scores)
        parts = []
        for mass in ranking.negative, ranking.positive:
            pooled = self._log_odds
            if len(pooled) > _EXACT_GROUPS:
                steps = ((pooled + 35) * 200).astype(np.intp)
                mass, sums = np.bincount(steps, mass), np.bincount(steps, mass * pooled)
                pooled = sums / np.maximum(mass, 1e-300)
            parts.append(np.array([pooled, mass])[:, mass > 0])
        self._x, self._weights = np.hstack(parts)
        self._counts = np.array([part.shape[1] for part in parts])

    def _regress(self, basis: Basis, as_offset: bool = False) -> tuple[Floats, Floats] | None:
        """The coefficients and their covariance, if they exist. Related rows get a sandwich."""
        ranking, x, columns = self._ranking, self._x, basis(self._x)
        if not ranking.defined:
            return None
        labels, offset = np.arange(2).repeat(self._counts), x if as_offset else None
        problem = Problem(Dense(columns.T), labels, self._counts, Binary(), self._weights, offset)
        fit = solve(problem, 1e-14)
        if not fit.converged or fit.aliased:
            return None
        coef = np.append(fit.coefficients.intercepts, fit.coefficients.slopes)
        columns = _with_ones(columns)
        fitted = _probabilities(coef @ columns + as_offset * x)
        inverse = np.linalg.pinv(columns * (self._weights * fitted * (1 - fitted)) @ columns.T)
        if ranking.predictions.units is None:
            return coef, inverse
        x = ranking.by_entry(self._log_odds)
        columns = _with_ones(basis(x))
        residuals = ranking.events - _probabilities(coef @ columns + as_offset * x)
        return coef, ranking.predictions.variance_between_units(inverse @ columns * residuals)

    def slope(self) -> tuple[float, float]:
        """With its standard error."""
        line = self._regress(lambda x: x[None])
        return (nan, nan) if line is None else (float(line[0][1]), sqrt(line[1][1, 1]))

    def intercept(self) -> tuple[float, float]:
        """At a slope of 1, with its standard error."""
        level = self._regress(lambda x: np.empty((0, len(x))), as_offset=True)
        return (nan, nan) if level is None else (float(level[0][0]), sqrt(level[1][0, 0]))

    def _quantiles(self, shares: Floats | tuple[float, ...]) -> Floats:
        """Those of the log-odds, as of the rows repeated by their weights."""
        mass = (self._ranking.positive + self._ranking.negative)[::-1]
        ends = mass.cumsum()
        places = np.column_stack([ends - mass, np.maximum(ends - 1, ends - mass)]).ravel()
        wanted = np.multiply(shares, places[-1])
        return np.asarray(np.interp(wanted, places, self._log_odds[::-1].repeat(2)))

    def curve(self, critical: float) -> dict[str, Floats] | None:
        """A natural spline over the middle 99% of the rows, with so many errors to each side.

        It has up to five knots, and fewer where events are few or a fit is not finite.
        """
        events = min(self._ranking.caught[-1], self._ranking.alarms[-1])
        for count in range(int(np.clip(events // _EVENTS_PER_KNOT, 3, 5)), 2, -1):
            knots = np.unique(self._quantiles(_KNOTS[count]))
            if len(knots) == count and (fit := self._regress(basis := _spline(knots))):
                ends = _probabilities(self._quantiles((0.005, 0.995)))
                predicted = np.linspace(ends[0], ends[1], _CURVE_POINTS)
                columns = _with_ones(basis(log_odds(predicted)))
                reach = critical * np.sqrt((fit[1] @ columns * columns).sum(0))
                observed, low, high = _probabilities(fit[0] @ columns + np.outer([0, -1, 1], reach))
                return {"predicted": predicted, "observed": observed, "low": low, "high": high}
        return None


def _spline(knots: Floats) -> Basis:
    splines, values = CubicSplines(knots), np.eye(len(knots))[:, 1:]
    return lambda x: splines.at(x, values).values()
