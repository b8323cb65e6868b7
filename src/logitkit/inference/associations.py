"""What there is to say about each variable: its odds ratios, its average effects or its shape."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from logitkit.arrays import Floats
from logitkit.errors import LogitkitError
from logitkit.formula.design import Design, term_name
from logitkit.formula.inputs import Population
from logitkit.inference.changes import Change, changes
from logitkit.inference.covariance import MINOR
from logitkit.inference.effects import before_and_after
from logitkit.inference.group_averages import averages_of, covariance_for_averages
from logitkit.inference.hypotheses import joint_p_value
from logitkit.inference.result import FitResult
from logitkit.runtime.threads import numerics

_SHAPE_POINTS = 25
_SHAPE_ROWS = 2000
_MIXED_ROWS = 20_000


class Shape(NamedTuple):
    """The average probability of one class along a column."""

    label: Any
    values: Floats
    probabilities: Floats


class Association(NamedTuple):
    """One change's consequences. Each array is an estimate and its 95% limits, which may be NaN."""

    change: Change
    odds: dict[Any, Floats]
    """By class or threshold, or under None if there is one. Empty if it varies from row to row."""
    points: dict[Any, Floats]
    """By class, the average change in probability."""
    varies: bool
    p_value: float = np.nan
    """Where it varies, the test of all the terms that use the column."""
    shape: Shape | None = None
    """Where the column has a curve, which an average would hide."""
    proportional: bool = True


def _clearness(result: FitResult) -> Floats:
    """By the design's column: the largest z, or else the largest standardised coefficient."""
    estimates, count = result.estimates, result.design.n_columns
    # A coefficient whose error is blank still has an effect.
    strength = abs(
        estimates.values if estimates.root is None else np.nan_to_num(estimates.z, nan=1)
    )
    by_column = np.zeros(count + 1)
    np.maximum.at(by_column, estimates.value_columns, strength)
    if estimates.root is None and result.dataset is not None:
        with numerics():
            by_column[:-1] *= result.dataset.rows.source.moments(result.dataset.rows.weights)[1]
    return by_column


def clearest_inputs(result: FitResult, by_column: Floats | None = None) -> list[str]:
    """The inputs that have any effect, the clearest first."""
    by_column = _clearness(result) if by_column is None else by_column
    design = result.design
    strength = {n: by_column[design.involving([n])[1]].max(initial=0) for n in design.inputs}
    return sorted((name for name in strength if strength[name] > 0), key=lambda n: -strength[n])


def associations(
    result: FitResult, population: Population, per: Mapping[str, float] | None, most: int
) -> tuple[list[Association], int]:
    """At most so many, the clearest first if some must go; and how many there are in all."""
    found, by_column, design = result.complete, _clearness(result), result.design

    def clearness(change: Change) -> float:
        involved = design.involving([change.column])[1] if change.place is None else [change.place]
        return float(by_column[involved].max(initial=0))

    # Reading a column takes a pass over the rows, so a wide model's weak ones are never read.
    used = clearest_inputs(result, by_column)
    read = [name for name in design.inputs if name in used[:most]]
    every = [c for c in changes(result, population.columns, read, per, "round") if clearness(c) > 0]
    wanted = every if len(every) <= most else sorted(every, key=clearness, reverse=True)[:most]
    p_values = {
        name: joint_p_value(result, design.involving([name])[1])
        for name in {change.column for change in wanted if change.place is None}
        - _splitting_curves(design)
    }
    described = []
    for change, points in zip(wanted, _points(result, population, wanted), strict=True):
        terms = map(term_name, design.involving([change.column])[0].terms)
        proportional = found.nonproportional.keys().isdisjoint(terms)
        stepped = change.column in (per or ())
        described.append(
            Association(
                change,
                _odds(result, change),
                points,
                varies=change.place is None,
                p_value=p_values.get(change.column, np.nan),
                shape=None if stepped or not proportional else _shape(result, population, change),
                proportional=proportional,
            )
        )
    return described, len(every) + len(used) - len(read)


def _splitting_curves(design: Design) -> set[str]:
    """The factors whose every level has its own curve. Those need not be zero to be alike."""
    return {
        name
        for block in design.blocks
        if any(part.variable.smooth for part in block)
        for variable, reduced in block
        if design.codings[variable].levels and not reduced
        for name in variable.columns
    }


def _points(
    result: FitResult, population: Population, wanted: list[Change]
) -> list[dict[Any, Floats]]:
    if result.n_strata is not None:
        return [{} for _ in wanted]
    if result.random is not None:  # each row's probability is an integral
        population = population.thinned(_MIXED_ROWS)
    with numerics():
        pairs = list(before_and_after(averages_of(result, population), population, wanted))
    points, covariance = [], covariance_for_averages(result)
    for before, after in pairs:
        errors = covariance.errors_of(after.gradient - before.gradient, MINOR)
        margins = np.outer(result.estimates.critical_value(0.95) * errors, [0, -1, 1])
        ends = (after.value - before.value)[:, None] + margins
        points.append(dict(zip(result.classes, ends, strict=True)))
    return points


def _odds(result: FitResult, change: Change) -> dict[Any, Floats]:
    found, estimates = result.complete, result.complete.estimates
    if change.place is None or found.link != "logit" or not found.estimable({change.place: 1.0}):
        return {}
    values = np.vstack([estimates.values, estimates.interval()])
    with np.errstate(over="ignore"):
        ratios = np.exp(values[:, estimates.value_columns == change.place].T * (change.step or 1.0))
    ratios[:, 1:].sort()
    keys: Any = [None] if len(ratios) == 1 else found.coef_classes or found.threshold_names
    return dict(zip(keys, ratios, strict=True))


def _shape(result: FitResult, population: Population, change: Change) -> Shape | None:
    """Between the column's first and last percentile, for the class that moves most."""
    name = change.column
    codings = result.design.involving([name])[0].codings
    involved = [coding for variable, coding in codings.items() if name in variable.columns]
    if change.step is None or result.n_strata or (len(involved) == 1 and not involved[0].fields):
        return None
    rows = population.thinned(_SHAPE_ROWS)
    shares = np.linspace(0.01, 0.99, _SHAPE_POINTS)
    column = np.asarray(rows.columns[name], np.float64)
    values = np.unique(np.quantile(column, shares, weights=rows.weights, method="inverted_cdf"))
    with numerics(), suppress(LogitkitError):  # such as a value at which a logarithm is undefined
        averages = averages_of(result, rows, gradients=False)
        curves = np.array([averages.at({name: averages.constant(name, x)}).value for x in values]).T
        if np.isfinite(curves).all() and len(values) > 2:
            place = np.ptp(curves, axis=1).argmax() if result.family.by_class else -1
            return Shape(result.classes[place], values, curves[place])
    return None
