"""Average probabilities and their slopes when inputs change, with the delta method's gradients.

Changed inputs are encoded anew, so they pass through interactions, transforms and splines.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from operator import add
from typing import Any, NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.data.columns import Column
from logitkit.errors import DataError
from logitkit.families.sensitivity import Sensitivity, Summation
from logitkit.formula.inputs import Population
from logitkit.inference.changes import Change, Settings, constant, encode_with
from logitkit.inference.estimability import TOLERANCE, breaks_tie
from logitkit.inference.response import as_given
from logitkit.inference.result import FitResult
from logitkit.matrices import Matrix, Stored, over_blocks
from logitkit.runtime.progress import Progress

_MOST_AT_ONCE = 10_000  # levels times coefficients
_WIDEST_INTERPOLATED = 12.0  # range of a factor's coefficients; wider, rare classes lose digits

_Levels = dict[tuple[str, Any], int | None]
"""By factor and level, its place after the intercept. A reference level has none."""


class Average(NamedTuple):
    """A mean over the rows, for each class."""

    value: Floats
    gradient: Floats
    """(classes, values); not worked out if the model has no covariance."""


class Averages:
    """The average probabilities of one population, under changes to the inputs.

    Callers hold BLAS to one thread and silence floating-point warnings.
    """

    def __init__(self, result: FitResult, population: Population, gradients: bool = True) -> None:
        result.require_probabilities()
        self._design, self._response, self._population = result.design, result.response, population
        self._matrix, weights = as_given(population.source), population.weights
        self._n_rows = self._matrix.n_rows
        self._with_gradients = gradients and result.estimates.root is not None
        self._null = result.null_direction
        self._shares = (
            np.full(self._n_rows, 1 / self._n_rows) if weights is None else weights / weights.sum()
        )

    def constant(self, name: str, value: Any) -> Column:
        """A column that has this value in every row."""
        return constant(self._design, name, value, self._n_rows)

    def _sensitivity(self, eta: Floats, rows: slice) -> Sensitivity:
        return self._response.at(eta)

    def _encode(self, changed: Settings) -> tuple[Matrix, Integers]:
        """The columns that depend on these inputs, and their places after the intercept."""
        names = (key if isinstance(key, str) else key.columns[0] for key in changed)
        part, places = self._design.involving(names)
        return as_given(encode_with(part, self._population, changed), intercept=False), 1 + places

    def _totals(
        self, task: Callable[[slice, Matrix, Floats | None], Floats], at_once: int = 1
    ) -> Floats:
        """A task gives (count, classes, outputs, columns + 2): each gradient, then its value."""
        matrix, offset, response = self._matrix, self._population.offset, self._response
        return over_blocks(
            lambda rows: task(rows, matrix.block(rows), None if offset is None else offset[rows]),
            self._n_rows,
            response.block_rows(matrix.entries + 8 * (at_once - 1)),
            add,
        )

    def _averages(self, sums: Floats) -> list[Average]:
        if not self._with_gradients:
            return [Average(totals[:, 0, -1], np.zeros((len(totals), 1))) for totals in sums]
        return list(map(Average, sums[:, :, 0, -1], self._response.pull_back(sums[..., :-1])))

    def _blank(self, count: int) -> Floats:
        outputs, columns = self._response.coef.shape
        classes = self._response.likelihood.n_classes
        return np.zeros((count, classes, outputs, columns * self._with_gradients + 1))

    def at(self, changed: Settings) -> Average:
        """The mean probabilities, had every row these inputs."""
        response, (new, places) = self._response, self._encode(changed)
        others = response.coef.copy()
        others[:, places] = 0.0

        def sums(rows: slice, block: Matrix, offset: Floats | None) -> Floats:
            matrix, shares, out = new.block(rows), self._shares[rows], self._blank(1)
            eta = response.eta(block, offset, others) + matrix.dot(response.coef[:, places])
            at = self._sensitivity(eta, rows)
            out[0, :, 0, -1] = at.probabilities.dot(shares)
            if self._with_gradients:
                out[0, :, :, :-1] = at.jacobian_sums(_against(block, shares))
                out[0][:, :, places] = at.jacobian_sums(_against(matrix, shares))
            if (null := self._null) is not None:
                unchanged = null.copy()
                unchanged[places] = 0.0
                ties = block.dot(unchanged[None]) + matrix.dot(null[None, places])
                if (abs(ties) > TOLERANCE).any():
                    out[:] = np.nan
            return out

        return self._averages(self._totals(sums))[0]

    def _at_levels(self, wanted: Sequence[Change]) -> dict[Any, Average]:
        """`at` for the levels of factors that are terms by themselves, where that is quicker.

        Such a level only sets one column to 1, so nothing has to be encoded anew.
        """
        levels: _Levels = {}
        for change in wanted:
            if change.values is not None and change.place is not None and change.factor is None:
                levels[change.column, change.values[0]] = None
                levels[change.column, change.values[1]] = 1 + change.place
        if not levels or self._null is not None:
            return {}
        if len(levels) * self._response.coef.size <= _MOST_AT_ONCE:
            return self._in_one_pass(levels)
        by_factor: dict[str, _Levels] = {}
        for key, place in levels.items():
            by_factor.setdefault(key[0], {})[key] = place
        return dict(pair for each in by_factor.items() for pair in self._interpolated(*each))

    def _interpolated(self, name: str, levels: _Levels) -> Iterable[tuple[Any, Average]]:
        """A large factor's levels, from averages at a few Chebyshev points between them.

        A level only shifts eta, and an average is so smooth in that shift that nothing is lost.
        """
        response, span = self._response, 1 + self._design.involving([name])[1]
        likelihood, estimates = response.likelihood, response.estimates
        if likelihood.outputs > 1 or likelihood.link_name != "logit" or estimates.nonparallel.terms:
            return ()
        shifts = np.array([response.coef[0, place] if place else 0.0 for place in levels.values()])
        low, width = shifts.min(), np.ptp(shifts)
        if not 0 < width <= _WIDEST_INTERPOLATED or len(levels) <= (count := 16 + int(8 * width)):
            return ()
        from numpy.polynomial import chebyshev

        nodes, others = chebyshev.chebpts1(count), response.coef.copy()
        others[:, span] = 0.0

        def sums(rows: slice, block: Matrix, offset: Floats | None) -> Floats:
            eta, shares, outs = (
                response.eta(block, offset, others),
                self._shares[rows],
                self._blank(count),
            )
            for out, node in zip(outs, nodes, strict=True):
                at = response.at(eta + low + width * (node + 1) / 2)
                out[:, 0, -1] = at.probabilities.dot(shares)
                if self._with_gradients:
                    out[:, :, :-1] = at.jacobian_sums(_against(block, shares))
                    out[:, :, span] = 0.0
            return outs

        totals = self._totals(sums)
        points = chebyshev.chebvander(2 * (shifts - low) / width - 1, count - 1)
        weights = points @ np.linalg.inv(chebyshev.chebvander(nodes, count - 1))
        values, gradients = (
            np.tensordot(weights, each, 1) for each in zip(*self._averages(totals), strict=True)
        )
        if self._with_gradients:  # a level's own coefficient acts as the intercept does
            own = {1 + column: place for place, column in enumerate(estimates.columns.tolist())}
            slopes = weights @ totals[..., 0].sum(2)
            for gradient, slope, place in zip(gradients, slopes, levels.values(), strict=True):
                if place:
                    gradient[:, own[place]] = slope
        return zip(levels, map(Average, values, gradients), strict=True)

    def _in_one_pass(self, levels: _Levels) -> dict[Any, Average]:
        """A few levels of any factors, side by side."""
        response, count = self._response, len(levels)
        spans = {name: 1 + self._design.involving([name])[1] for name in {n for n, _ in levels}}
        outputs, width = response.coef.shape
        kept, raised = np.ones((count, width)), np.zeros((count, width))
        for row, ((name, _), place) in enumerate(levels.items()):
            kept[row, spans[name]] = 0.0
            if place is not None:
                raised[row, place] = 1.0
        coef = response.coef[:, None] * kept
        coef[:, :, 0] += response.coef @ raised.T

        def sums(rows: slice, block: Matrix, offset: Floats | None) -> Floats:
            shares, out = self._shares[rows], self._blank(count)
            eta = response.eta(block, offset, coef.reshape(-1, width))
            at = response.at(eta.reshape(outputs, -1))
            out[:, :, 0, -1] = at.probabilities.reshape(-1, count, len(shares)).dot(shares).T
            if self._with_gradients:
                summed = _against(block, shares)
                totals = at.jacobian_sums(
                    lambda values: summed(values.reshape(-1, len(shares))).reshape(len(values), -1)
                ).reshape(-1, outputs, count, width)
                out[..., :-1] = np.moveaxis(totals * kept + totals[..., :1] * raised, 2, 0)
            return out

        return dict(zip(levels, self._averages(self._totals(sums, count)), strict=True))

    def before_and_after(self, wanted: Sequence[Change]) -> list[tuple[Average, Average]]:
        """NaN for a step that takes some row to where the model is not defined."""
        known = self._at_levels(wanted)

        def average(change: Change, side: int) -> Average:
            key: Any = change if side else None
            if change.values is not None:
                key = change.factor or change.column, change.values[side]
            if key not in known:
                known[key] = self.at(change.settings(self._design, self._population, side))
            return known[key]

        pairs = []
        with Progress("Averaging") as progress:
            progress.total = len(wanted)
            for change in wanted:
                before = average(change, 0)
                try:
                    after = average(change, 1)
                except DataError:
                    if change.values is not None:
                        raise
                    after = Average(np.nan * before.value, np.nan * before.gradient)
                pairs.append((before, after))
                progress.advance()
        return pairs

    def _derivative(self, name: str) -> tuple[Callable[[slice], Floats], Integers]:
        """The derivative of the design's columns in one input, and their places."""
        places = self._design.involving([name])[1]
        values = np.asarray(self._population.columns[name], np.float64)
        low, high = np.nanquantile(values[:: len(values) // 2000 + 1], [0.25, 0.75])
        spread = high - low or np.nanstd(values) or abs(high) or 1.0
        # Small against the spread for a spline, and against the value for a logarithm.
        step = 1e-5 * np.clip(abs(values), 1e-4 * spread, spread)
        above, below = values + step, values - step
        ahead, behind = self._encode({name: above})[0], self._encode({name: below})[0]

        def derivative(rows: slice) -> Floats:
            rise = ahead.block(rows).dense(np.float64) - behind.block(rows).dense(np.float64)
            slopes: Floats = np.nan_to_num(rise / (above[rows] - below[rows]))  # a gap stays put
            return slopes

        return derivative, 1 + places

    def slopes(self, names: Sequence[str]) -> dict[str, Average]:
        """The mean derivative of the probabilities in each input that has one."""
        linear = self._design.linear_columns
        slopes = self._linear_slopes({name: 1 + linear[name] for name in names if name in linear})
        curved = [name for name in names if name not in linear]
        return slopes | self._curved_slopes(curved) if curved else slopes

    def _linear_slopes(self, places: Mapping[str, int]) -> dict[str, Average]:
        """Each is its coefficients times the mean slope in eta, so one pass serves them all."""
        if not places:
            return {}
        response, columns = self._response, np.array([*places.values()])
        coef = response.coef.take(columns, 1).T
        # Gradients are linear in the direction of eta, so the fewer directions serve.
        few = len(coef) < response.outputs
        directions, mixing = (coef, np.eye(len(coef))) if few else (np.eye(response.outputs), coef)

        def sums(rows: slice, block: Matrix, offset: Floats | None) -> Floats:
            """For each direction, the gradients; and in place of a value, the mean Jacobian."""
            at, shares = self._sensitivity(response.eta(block, offset), rows), self._shares[rows]
            outs = self._blank(len(directions))
            outs[..., -1:] = at.jacobian_sums(lambda values: values.dot(shares)[:, None])
            if self._with_gradients:
                for out, direction in zip(outs, directions[:, :, None] * shares, strict=True):
                    out[:, :, :-1] = at.jacobian_slope_sums(direction, block.transpose_dot)
            return outs

        totals = self._totals(sums)
        jacobian = totals[0, :, :, -1]
        outs = mixing.dot(totals.reshape(len(totals), -1)).reshape(len(coef), *totals.shape[1:])
        outs[:, :, 0, -1] = coef.dot(jacobian.T)
        if self._with_gradients:
            outs[np.arange(len(columns)), :, :, columns] += jacobian
        if self._null is not None:
            outs[self._null[columns] != 0] = np.nan
        return dict(zip(places, self._averages(outs), strict=True))

    def _curved_slopes(self, names: Sequence[str]) -> dict[str, Average]:
        response, derivatives = self._response, {}
        for name in names:
            with suppress(DataError):  # such as a square root at zero
                derivatives[name] = self._derivative(name)

        def sums(rows: slice, block: Matrix, offset: Floats | None) -> Floats:
            at, shares = self._sensitivity(response.eta(block, offset), rows), self._shares[rows]
            outs = self._blank(len(derivatives))
            for out, (derivative, places) in zip(outs, derivatives.values(), strict=True):
                moved, coef = derivative(rows) * shares, response.coef[:, places]
                direct = at.jacobian_sums(Stored(moved).transpose_dot)
                out[:, 0, -1] = (direct * coef).sum((1, 2))
                if self._with_gradients:
                    out[:, :, :-1] = at.jacobian_slope_sums(coef.dot(moved), block.transpose_dot)
                    out[:, :, places] += direct
                if self._null is not None and breaks_tie(moved, self._null[places]):
                    out[:] = np.nan
            return outs

        if not derivatives:
            return {}
        return dict(zip(derivatives, self._averages(self._totals(sums)), strict=True))


def _against(block: Matrix, shares: Floats) -> Summation:
    """The weighted means of the products with each column."""
    return lambda values: block.transpose_dot(values * shares)
