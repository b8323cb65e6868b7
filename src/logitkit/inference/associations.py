"""What there is to say about each variable: its odds ratios and its average effects."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from logitkit.arrays import Floats
from logitkit.data.columns import Column, Factor, factorise, missing_in
from logitkit.data.labels import find_levels
from logitkit.errors import DataError, LogitkitError
from logitkit.formula.codings import Levels
from logitkit.formula.design import Design, term_name
from logitkit.formula.expressions import Variable
from logitkit.formula.inputs import Population
from logitkit.inference.changes import (
    Change,
    changes,
    holds_dates,
    levels_of,
    made_factors,
    require_input,
    round_values,
    steps_of,
)
from logitkit.inference.group_averages import averages_of
from logitkit.inference.joint_tests import joint_p_value
from logitkit.inference.measures import LinearEffect, OddsRatio, RiskDifference
from logitkit.inference.ranking import Ranking
from logitkit.inference.result import FitResult
from logitkit.runtime.threads import numerics

MOST_CLASSES = 3
"""A multinomial model with more ratios than this for each change is told by probabilities."""
_CELLS, _FEWEST_ROWS = 100_000, 2000  # rows by classes, that probabilities are averaged over
_SHAPE_POINTS = 25
_MOST_CANDIDATES = 60  # the commonest levels, among which the most telling are sought
_VAGUE = 100  # an odds ratio
_NEARLY_AS_COMMON = 0.9
_CURVE_QUANTILES = [0.05, 0.25, 0.5, 0.75, 0.95]


class Shape(NamedTuple):
    """The average probability of one class along a column."""

    label: Any
    values: Floats
    probabilities: Floats


class Association(NamedTuple):
    """One change's effects. Each array is an estimate and its 95% limits, which may be NaN."""

    change: Change
    odds: dict[Any, Floats]
    """By class or threshold, or under None if there is one. Empty if no one ratio holds."""
    points: dict[Any, Floats]
    """By class, the average change in probability. It has limits only where `odds` is empty."""
    varies: bool
    """Whether its effect on the linear predictor differs from row to row."""
    strength: float
    """How far it moves the predictions, times the root of the share of rows that it concerns."""

    @property
    def is_vague(self) -> bool:
        """Whether its intervals are so wide, on both sides of 1, that the estimate says nothing."""
        limits = [each[1:] for each in self.odds.values()]
        return bool(limits) and all(low < 1 / _VAGUE and high > _VAGUE for low, high in limits)


class Finding(NamedTuple):
    """One variable's associations: a step, or some levels or values against a typical one."""

    column: str
    associations: list[Association]
    n_omitted: int
    """Levels that tell less than these."""
    curved: bool
    proportional: bool
    stand_ins: Sequence[str] = ()
    together: Association | None = None
    """Its strongest change with its stand-ins following, as they do in the data."""

    @property
    def strongest(self) -> Association:
        return max(self.associations, key=lambda each: each.strength)


def base_level(shares: Floats, named: bool = False) -> int:
    """The place of the level that the others are compared with: as a rule, the commonest.

    The first stays if the user `named` it, if it is about as common, or if there are only two.
    """
    stays = named or len(shares) == 2 or shares[0] >= _NEARLY_AS_COMMON * shares.max()
    return 0 if stays else int(shares.argmax())


def findings(
    result: FitResult,
    population: Population,
    ranking: Ranking,
    most_variables: int,
    per: Mapping[str, float] | None = None,
    most_levels: int = 4,
) -> Iterator[Finding]:
    """The findings on those leading variables that the model uses and that can be changed."""
    design, per = result.design, steps_of(per)
    for name in per:
        require_input(design, name)
    cells = _CELLS // (1 if result.random is None else 20)  # a mixed model's take an integral
    rows = population.thinned(max(cells // len(result.classes), _FEWEST_ROWS))
    markers = design.imputation.indicators if design.imputation else {}
    for name in ranking.variables[:most_variables]:
        inputs = [name, *(marker for marker, column in markers.items() if column == name)]
        for column in filter(design.inputs.__contains__, inputs):
            part, places = design.involving([column])
            if part.texts() == tuple(v.name for v in part.codings):
                continue
            if result.response.coef[:, 1 + places].any():
                with suppress(DataError):  # such as a value between two that C() has seen
                    for found in _finding(result, rows, column, per, most_levels):
                        yield _with_stand_ins(result, rows, found, ranking.stand_ins_of(column))


def _finding(
    result: FitResult, rows: Population, name: str, per: Mapping[str, float], most_levels: int
) -> Iterator[Finding]:
    design, column, curved = result.design, rows.columns[name], False
    wanted: dict[Change, float] = {}
    made = [] if name in per else made_factors(design, name)
    own = [v for v in design.involving([name])[0].codings if name in v.columns and v not in made]
    for factor in made:
        wanted |= _against_base(design, name, factor, column)
    if levels_of(design, name, column) and name not in per:
        wanted |= _against_base(design, name, None, column)
    elif own and name not in per and (pair := _two_values(column)) not in (None, (0, 1)):
        wanted[Change(name, name, pair)] = 1.0  # a step from either would leave the data
    elif own:
        step = [*changes(result, rows.columns, [name], per, "round")][-1]
        transformed = any(variable.tree is not None for variable in own)
        if transformed and step.values is None and name not in per:
            curved = bool(LinearEffect(result).effects(rows, [step]).details["varies"].any())
            curved |= design.flexible or any(variable.stepwise for variable in own)
        wanted |= _along_curve(design, name, column) if curved else {step: 1.0}
    # A factor that is made of the column has its own level for gaps.
    bases = [change.values[0] for change in wanted if change.values and change.factor is None]
    if bases and name in design.optional and (gaps := float(missing_in(column).mean())):
        wanted[Change(name, name, (bases[0], None))] = gaps
    chosen = _most_telling(result, rows, wanted, most_levels + curved)
    terms = map(term_name, design.involving([name])[0].terms)
    proportional = result.checked.nonproportional.keys().isdisjoint(terms)
    if associations := _associations(result, rows, chosen):
        yield Finding(name, associations, len(wanted) - len(chosen), curved, proportional)


def _two_values(column: Column) -> tuple[float, float] | None:
    """Those of a column of numbers that has no others, gaps aside."""
    if isinstance(column, Factor):
        return None
    low, high = float(np.fmin.reduce(column)), float(np.fmax.reduce(column))
    return (low, high) if low < high and not ((column > low) & (column < high)).any() else None


def _against_base(
    design: Design, name: str, factor: Variable | None, column: Column
) -> dict[Change, float]:
    """A factor's other levels against its base, each with its share of the rows."""
    if factor is None:
        label, levels = levels_of(design, name, column) or (name, ())
    else:
        label, levels = factor.name, ()
    coding = next((c for variable, c in design.codings.items() if variable.name == label), None)
    if isinstance(coding, Levels):
        levels, shares, named = coding.levels, np.array(coding.shares), coding.named_reference
    else:
        known = factorise(column)
        shares, named = known.counts()[find_levels(levels, known.levels)] / len(known.codes), False
    base = levels[base_level(shares, named)]
    return {
        Change(name, f"{label}[T.{level}]", (base, level), factor=factor): float(share)
        for level, share in zip(levels, shares, strict=True)
        if level != base
    }


def _along_curve(design: Design, name: str, column: Column) -> dict[Change, float]:
    """Some round values against the median."""
    assert not isinstance(column, Factor)
    (base,) = round_values(column, [0.5])
    values = round_values(column, _CURVE_QUANTILES)
    if len(values) < 3:  # most rows have one value
        values = sorted({*values, *round_values(column[column != base], [0.25, 0.75])})
    if holds_dates(design, name):
        values = _whole_weeks_apart(values, base := float(np.floor(base)))
    return {Change(name, name, (base, value)): 0.25 for value in values if value != base}


def _whole_weeks_apart(days: Any, base: float) -> list[float]:
    """So that a trend over months is not mixed with the days of the week."""
    weeks = np.unique(base + 7 * np.trunc((np.asarray(days) - base) / 7))
    return list((weeks if len(weeks) > 2 else np.asarray(days)).tolist())


def _most_telling(
    result: FitResult, rows: Population, wanted: dict[Change, float], most: int
) -> dict[Change, float]:
    """Those that move the linear predictor most, in standard errors."""
    if len(wanted) <= most + 1:  # to say that one is left out takes as much room
        return wanted
    if len(wanted) > _MOST_CANDIDATES:
        wanted = {c: wanted[c] for c in sorted(wanted, key=lambda c: -wanted[c])[:_MOST_CANDIDATES]}
    some = rows.thinned(_FEWEST_ROWS // 10)
    effects = LinearEffect(result).effects(some, list(wanted))
    # Without an error, the level's rows give a rough one. The cap keeps the vast coefficient of a
    # few rows from counting for more than they can.
    rough = (
        abs(effects.values).clip(0, 3) * np.sqrt(result.weight * np.array([*wanted.values()])) / 3
    )
    errors = result.covariance.errors_of(effects.gradients)
    sizes = np.divide(abs(effects.values), errors, out=rough, where=errors > 0)
    sizes = np.nan_to_num(sizes).max(0)
    kept = set(np.argsort(-sizes)[:most].tolist())
    return {change: share for place, (change, share) in enumerate(wanted.items()) if place in kept}


def _associations(
    result: FitResult, rows: Population, wanted: Mapping[Change, float]
) -> list[Association]:
    if not (listed := list(wanted)):
        return []
    ratio = OddsRatio(result)
    linear = ratio.effects(rows, listed)
    varies, sizes = linear.details["varies"][0] > 0, np.nan_to_num(abs(linear.values)).max(0)
    odds: list[dict[Any, Floats]] = [{} for _ in listed]
    if result.link == "logit" and not (
        result.family.by_class and len(linear.values) > MOST_CLASSES
    ):
        keys = ratio.keys[1] if ratio.keys else [None]
        with np.errstate(over="ignore"):
            figures = np.exp(ratio.limits(linear, 0.95)).T
        for place in np.flatnonzero(~varies & np.isfinite(linear.values[0])):
            parallel = result.family.ordered and np.ptp(linear.values[:, place]) == 0
            odds[place] = dict(zip([None] if parallel else keys, figures[place], strict=False))
    points: list[dict[Any, Floats]] = [{} for _ in listed]
    if result.n_strata is None:
        risk, errors = RiskDifference(result), not all(odds)
        effects = risk.effects(rows, listed, errors)
        columns = (risk if errors else RiskDifference(result.without_errors(""))).columns(
            effects, 0.95
        )
        classes = result.classes[result.family.shown]
        points = [
            dict(zip(classes, each, strict=True))
            for each in _with_limits(columns, risk.name, len(listed))
        ]
        sizes = np.where(np.isfinite(effects.values[0]), abs(effects.values).max(0), 1e-3 * sizes)
    strengths = sizes * np.sqrt([*wanted.values()])
    found = map(Association, listed, odds, points, varies.tolist(), strengths.tolist())
    # A level that a penalty or a bin has merged with the base has nothing to tell.
    return [
        each
        for each, values in zip(found, linear.values.T, strict=True)
        if values.any() or each.varies
    ]


def _with_limits(columns: Mapping[str, Floats], name: str, count: int) -> Floats:
    """(changes, keys, 3)."""
    return np.reshape([columns[key] for key in (name, "low", "high")], (3, -1, count)).T


def _with_stand_ins(
    result: FitResult, population: Population, finding: Finding, stand_ins: Sequence[str]
) -> Finding:
    """With the effect of changing a variable and its stand-ins together.

    Every row takes all their values from the rows of one level, or of one quarter of a number.
    """
    if not stand_ins:
        return finding
    finding = finding._replace(stand_ins=stand_ins)
    design, name, rows = result.design, finding.column, population.thinned(_FEWEST_ROWS)
    column, change = rows.columns[name], finding.strongest.change
    if levels_of(design, name, column) or _two_values(column):
        known = factorise(column)
        sides = [known.codes == code for code in find_levels(change.values or (), known.levels)]
    else:
        low, high = np.nanquantile(values := np.asarray(column, np.float64), [0.25, 0.75])
        sides = [values <= low, (values >= high) & (values > low)]
        change = Change(name, name, ("lowest", "highest quarter"))
    if result.n_strata is not None or len(sides) < 2 or not all(map(np.any, sides)):
        return finding
    names = [name, *filter(design.inputs.__contains__, stand_ins)]
    with numerics():
        averages = averages_of(result, rows, gradients=False)
        donors = (np.resize(np.flatnonzero(side), rows.source.n_rows) for side in sides)
        before, after = (
            averages.at({each: rows.columns[each].take(chosen) for each in names}).value
            for chosen in donors
        )
    points = {
        k: np.array([x, np.nan, np.nan])
        for k, x in zip(result.classes, after - before, strict=True)
    }
    return finding._replace(together=Association(change, {}, points, False, 0.0))


def shape_of(result: FitResult, population: Population, name: str) -> Shape | None:
    """Between the column's first and last percentile, for the class that moves most."""
    rows = population.thinned(_FEWEST_ROWS)
    column = np.asarray(rows.columns[name], np.float64)
    known, shares = np.isfinite(column), np.linspace(0.01, 0.99, _SHAPE_POINTS)
    weights = None if rows.weights is None else rows.weights[known]
    values = np.unique(np.quantile(column[known], shares, weights=weights, method="inverted_cdf"))
    if holds_dates(result.design, name):
        values = np.array(_whole_weeks_apart(values, float(np.floor(np.median(values)))))
    with numerics(), suppress(LogitkitError):  # such as a value at which a logarithm is undefined
        averages = averages_of(result, rows, gradients=False)
        curves = np.array([averages.at({name: averages.constant(name, x)}).value for x in values]).T
        if np.isfinite(curves).all() and len(values) > 2:
            place = np.ptp(curves, axis=1).argmax() if result.family.by_class else -1
            return Shape(result.classes[place], values, curves[place])
    return None


def whole_p_value(result: FitResult, *names: str) -> float:
    """The test of all the terms that use some variables. NaN where none holds."""
    if result.no_errors or not result.design.inputs.keys() >= {*names}:
        return np.nan
    part, columns = result.design.involving(names)
    for block in part.blocks:
        # Where every level has its own curve, those need not be zero to be alike.
        splits = (v for v, reduced in block if part.codings[v].levels and not reduced)
        if any(v.smooth for v, _ in block) and any({*names} & {*v.columns} for v in splits):
            return np.nan
    return joint_p_value(result, columns)
