"""How much each variable matters, and which variables stand in for each other.

A variable's importance is the rise in mean log loss if it is left out with all its terms. No model
is refitted: the other coefficients take one Newton step to make up for it (Lawless and Singhal
1978), and then the intercepts and the overall scale are mended. The loss is that expected under the
full model's probabilities, so it needs no outcomes.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations
from math import isfinite
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers, Mask
from logitkit.formula.inputs import Population, spread_rows
from logitkit.inference.ranking import Ranking
from logitkit.inference.response import as_given
from logitkit.inference.result import FitResult
from logitkit.prediction.group_effects import RowEffects
from logitkit.runtime.threads import numerics

_MOST_ROWS, _FEWEST_ROWS = 10_000, 1_000
_CELLS = 2_000_000  # rows by variables by classes
_MOST_COLUMNS, _MOST_PIECES = 200, 100
_WIDE = 12  # columns of a term, past which its sum stands for them if room is short
_STAND_IN = 0.8**2  # the share of one variable's effect that another has to explain
_LEAST_WEIGHT = 0.05  # of the mean; it keeps rows that are all but certain in the regressions
_LEAST_LOG = -30.0
_SLIGHT = 0.03  # a lost variance of the linear predictor, up to which one step is within 1%
_LONGEST_STEP = 0.4  # of the scale


class _Piece(NamedTuple):
    """A part of the linear predictor: `coef @ columns`."""

    variables: frozenset[str]
    columns: Floats
    coef: Floats


def rank_variables(result: FitResult, population: Population) -> Ranking:
    """Every variable and grouping factor, judged on a sample of these rows."""
    names = [*result.design.sources()]
    if result.random is not None:
        names += [g.design.name for g in result.random.groups if g.design.name not in names]
    most = np.clip(_CELLS // (max(len(names), 1) * len(result.classes)), _FEWEST_ROWS, _MOST_ROWS)
    rows, sets = _sample(result, population, int(most))
    with numerics():
        pieces, minor = _pieces(result, rows)
        model = _Reduced(result, rows, pieces, sets)
        stand_ins = model.stand_ins()
        rises = {name: model.scale * variance for name, variance in minor.items()}
        for group in [*stand_ins, *([name] for name in model.variables.difference(*stand_ins))]:
            rises |= model.shared_rise(group)
    chance = _by_chance(result)
    net = {name: rises.get(name, 0.0) - chance.get(name, 0.0) for name in names}
    net = {name: loss if isfinite(loss) else 0.0 for name, loss in net.items()}
    names.sort(key=lambda name: -net[name])
    groups = ([name for name in names if name in group] for group in stand_ins)
    return Ranking(
        variables=tuple(names),
        losses=tuple(max(net[name], 0.0) for name in names),
        stand_ins=tuple(sorted(map(tuple, groups), key=lambda group: -net[group[0]])),
    )


def with_ranking(result: FitResult) -> FitResult:
    """With the ranking on its training rows, if it has them or a sample of them."""
    rows = result.stand_in if result.dataset is None else result.dataset.population()
    return result if rows is None else replace(result, ranking=rank_variables(result, rows))


def is_shrunk(result: FitResult) -> bool:
    """Whether penalties hold all its coefficients, so that their number says little."""
    return result.penalty is not None or result.design.flexible


def _sample(
    result: FitResult, population: Population, most: int
) -> tuple[Population, Integers | None]:
    """Some of the rows, and their matched sets, which stay whole."""
    dataset = result.dataset
    if dataset is None or dataset.strata is None or population.source is not dataset.rows.source:
        return population.thinned(most), None
    count = int(dataset.strata.max()) + 1
    chosen = spread_rows(count, count * most // len(dataset.strata) + 1)
    rows = np.flatnonzero(np.isin(dataset.strata, chosen))
    return population.take(rows), chosen.searchsorted(dataset.strata[rows])


def _columns_by_variables(result: FitResult) -> dict[frozenset[str], list[int]]:
    """The design's columns, by the variables that they use. A gap's marker is its variable's."""
    design, found = result.design, dict[frozenset[str], list[int]]()
    marked = design.imputation.indicators if design.imputation else {}
    for term, span in zip(design.terms, design.spans(), strict=True):
        variables = frozenset(marked.get(name, name) for each in term for name in each.columns)
        found.setdefault(variables, []).extend(span)
    return found


def _pieces(result: FitResult, rows: Population) -> tuple[list[_Piece], dict[str, float]]:
    """The largest parts of the linear predictor; and the variance of the other variables' parts."""
    slopes, source = result.scorer.predictor.coefficients.slopes, rows.source
    used, shrunk, places = np.asarray(slopes.any(0)).tolist(), is_shrunk(result), {}
    for variables, columns in _columns_by_variables(result).items():
        # A variable that was dropped whole keeps its columns, to show what stands in for it.
        if kept := [column for column in columns if used[column]] or ([] if shrunk else columns):
            places[variables] = kept
    crowded, minor = sum(map(len, places.values())) > _MOST_COLUMNS, {}
    if len(places) > _MOST_PIECES:
        variances = np.square(slopes * source.moments(rows.weights)[1]).mean(0).tolist()
        sizes = {key: sum(variances[c] for c in columns) for key, columns in places.items()}
        order = sorted(sizes, key=lambda key: -sizes[key])
        minor = {name: sizes[key] for key in reversed(order[_MOST_PIECES:]) for name in key}
        places = {key: places[key] for key in order[:_MOST_PIECES]}
    pieces = []
    for variables, columns in places.items():
        part, coef = source.select(np.array(columns)), slopes[:, columns]
        if crowded and len(columns) > max(_WIDE, len(coef)):
            pieces.append(_Piece(variables, part.dot(slice(None), coef), np.eye(len(coef))))
        else:
            values = as_given(part, intercept=False).block(slice(None)).dense(np.float64)
            pieces.append(_Piece(variables, values, coef))
    return [*pieces, *_group_pieces(result, rows, len(slopes))], minor


def _group_pieces(result: FitResult, rows: Population, outputs: int) -> Iterator[_Piece]:
    """The effects of each grouping factor that the rows have."""
    for group in result.random.groups if result.random else ():
        if group.design.knows_groups and all(name in rows.columns for name in group.design.kinds):
            shift = RowEffects.of([group], rows.columns, rows.source.n_rows).shift()
            coef = np.eye(outputs) if len(shift) == outputs else np.ones((outputs, 1))
            yield _Piece(frozenset([group.design.name]), shift, coef)


def _by_chance(result: FitResult) -> dict[str, float]:
    """What a useless variable gains on the rows that it is fitted to: half a unit a parameter."""
    if is_shrunk(result):
        return {}
    freedom = np.bincount(result.estimates.value_columns + 1, None, result.design.n_columns + 1)
    freedom = freedom[1:].astype(np.float64)
    for curve, fit in zip(result.curves, result.smooths, strict=True):
        freedom[curve.columns] = fit.edf / len(curve.columns)
    gains: dict[str, float] = {}
    for variables, columns in _columns_by_variables(result).items():
        gain = result.covariance.dispersion * float(freedom[columns].sum()) / (2 * result.weight)
        gains |= {name: gains.get(name, 0.0) + gain for name in variables}
    return gains


def _correlations(columns: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """The columns centred and scaled, their scales, and their correlations."""
    shares = weights / weights.sum()
    centred = columns - (columns @ shares)[:, None]
    rooted = centred * np.sqrt(shares)
    products = rooted @ rooted.T
    scales = np.sqrt(products.diagonal())
    scales = np.where(scales > 1e-12 * abs(columns[:, 0]), scales, np.inf)
    return centred / scales[:, None], scales, products / np.outer(scales, scales)


def _normalised(logs: Floats) -> Floats:
    return np.asarray(logs - np.log(np.exp(logs).sum(0)))


class _Reduced:
    """A model on some rows, which can say what is lost if variables are left out."""

    def __init__(
        self, result: FitResult, rows: Population, pieces: Sequence[_Piece], sets: Integers | None
    ) -> None:
        self._likelihood, (intercepts, slopes, self._cuts) = predictor = result.scorer.predictor
        n_rows = rows.source.n_rows
        self._columns = np.vstack([np.empty((0, n_rows)), *(piece.columns for piece in pieces)])
        self._coef = np.hstack([np.empty((len(slopes), 0)), *(piece.coef for piece in pieces)])
        self._owners = [piece.variables for piece in pieces for _ in piece.columns]
        self.variables = frozenset[str]().union(*self._owners)
        self._weights = np.ones(n_rows) if rows.weights is None else rows.weights
        self._weights = self._weights / self._weights.sum()
        self._eta = predictor.linear(rows.source, rows.offset).T
        for piece in _group_pieces(result, rows, len(intercepts)):
            self._eta = self._eta + piece.coef @ piece.columns
        if result.n_strata is not None:  # only differences within a set count
            sets = np.zeros(n_rows, np.intp) if sets is None else sets
            for values in (*self._columns, *self._eta):
                values -= (np.bincount(sets, values) / np.bincount(sets))[sets]
            self._eta += np.log(result.totals[1] / result.totals[0])
        self._logs = self._log_probabilities(self._eta)
        self._shares = np.exp(self._logs)
        self._null_logs = np.log(self._shares @ self._weights)[:, None]
        self._information = (1 - np.square(self._shares).sum(0)).clip(1e-12)
        self.scale = float(self._information @ self._weights) / 4
        """The loss for each unit of variance that the linear predictor lacks."""
        # Under a penalty, many columns could not make up for each other as freely.
        self._ridge = 1e-9 + is_shrunk(result) * (len(self._columns) / n_rows) ** 2

    def _log_probabilities(self, eta: Floats) -> Floats:
        return np.fmax(self._likelihood.log_probabilities(eta, self._cuts), _LEAST_LOG)

    def _owned(self, names: Sequence[str]) -> Mask:
        return np.array([not owner.isdisjoint(names) for owner in self._owners], bool)

    @cached_property
    def _newton(self) -> tuple[Floats, Floats, Floats, Mask]:
        """The standardised columns in use, their coefficients, the inverse Hessian, and which."""
        used = np.asarray(self._coef.any(0))
        weights = self._weights * (self._information + 4 * _LEAST_WEIGHT * self.scale)
        columns, scales, hessian = _correlations(self._columns[used], weights)
        inverse = np.linalg.inv(hessian + self._ridge * np.eye(len(hessian)))
        return columns, self._coef[:, used] * np.nan_to_num(scales, posinf=0), inverse, used

    def rise(self, names: Sequence[str]) -> float:
        """In the mean log loss, without these variables."""
        columns, coef, inverse, used = self._newton
        if not (gone := self._owned(names)[used]).any():
            return 0.0
        step = inverse[:, gone] @ np.linalg.solve(inverse[np.ix_(gone, gone)], coef[:, gone].T)
        logs = self._log_probabilities(self._eta - step.T @ columns)
        least = self._divergence(logs)
        while least > _SLIGHT * self.scale:
            previous, least = least, min(least, self._divergence(logs := self._recalibrated(logs)))
            if not least < 0.98 * previous:
                break
        return max(least, 0.0)

    def _recalibrated(self, logs: Floats) -> Floats:
        """A model that has lost much is too sure of itself, and misses the classes' shares.

        As a refit would, this mends the shares, and takes a Newton step in the scale.
        """
        weights = self._weights
        logs = _normalised(logs + self._null_logs - np.log(np.exp(logs) @ weights)[:, None])
        shares, direction = np.exp(logs), logs - (logs @ weights)[:, None]
        moved = shares * direction
        mean = moved.sum(0)
        gradient = (mean - (self._shares * direction).sum(0)) @ weights
        curvature = ((moved * direction).sum(0) - mean**2) @ weights
        step = np.clip(gradient / max(curvature, 1e-12), -_LONGEST_STEP, _LONGEST_STEP)
        return _normalised(logs - step * direction)

    def _divergence(self, logs: Floats) -> float:
        return float((self._shares * (self._logs - logs)).sum(0) @ self._weights)

    def shared_rise(self, group: Sequence[str]) -> Mapping[str, float]:
        """Stand-ins hide each other, so they share the rise from leaving them all out.

        Each one's share is by what it adds first and what it adds last: Shapley's, for two.
        """
        joint = self.rise(group)
        if len(group) == 1:
            return {group[0]: joint}
        claims = {}
        for name in group:
            first = joint - self.rise([other for other in group if other != name])
            claims[name] = max(first, 0.0) + self.rise([name])
        total = sum(claims.values()) or 1.0
        return {name: joint * claim / total for name, claim in claims.items()}

    def stand_ins(self) -> list[list[str]]:
        """Groups of variables in which one's own columns explain most of another's effect."""
        _, scales, correlations = _correlations(self._columns, self._weights)
        places: dict[str, list[int]] = {}
        for place, (name, *others) in enumerate(self._owners):
            if not others:
                places.setdefault(name, []).append(place)
        coef, n_rows = self._coef * np.nan_to_num(scales, posinf=0), len(self._weights)
        members = np.zeros((len(places), len(scales)))
        for row, columns in zip(members, places.values(), strict=True):
            row[columns] = 1.0
        effects = members[:, None] * coef  # (variables, outputs, columns)
        covariances = effects @ correlations
        variances = (covariances * effects).sum((1, 2))
        explained = np.zeros((len(places), len(places)))
        for row, columns in zip(explained, places.values(), strict=True):
            square = correlations[np.ix_(columns, columns)] + 1e-9 * np.eye(len(columns))
            fitted = covariances[:, :, columns] @ np.linalg.inv(square)
            left = 1 - (fitted * covariances[:, :, columns]).sum((1, 2)) / variances
            # Adjusted, and more: among many pairs on few rows, some are alike by chance.
            row[:] = 1 - left * n_rows / max(n_rows - len(columns) - 10, 1e-9)
        alike, names = np.fmax(explained, explained.T) >= _STAND_IN, list(places)
        groups = {name: [name] for name in names}
        for a, b in combinations(np.flatnonzero(alike.sum(0) > alike.diagonal()), 2):
            if alike[a, b] and groups[names[a]] is not groups[names[b]]:
                joined = groups[names[a]] + groups[names[b]]
                groups |= dict.fromkeys(joined, joined)
        return [group for name, group in groups.items() if len(group) > 1 and name == group[0]]
