"""The numbers behind the pictures of a model's shape."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from logitkit.arrays import Floats
from logitkit.data.columns import Column, Factor, factorise, row_place
from logitkit.errors import OptionError, listing
from logitkit.fitting.penalty import factors_of
from logitkit.fitting.refitting import Refittable
from logitkit.formula.comparisons import RATIO_OF_RATIOS
from logitkit.formula.inputs import Population
from logitkit.inference import FitResult
from logitkit.inference.changes import levels_of, require_input, round_step
from logitkit.inference.effects import adjusted_predictions
from logitkit.inference.odds import log_odds_ratios
from logitkit.optimize import PenaltyPath
from logitkit.report.plots.shapes import Forest
from logitkit.report.plots.style import text
from logitkit.runtime.threads import numerics

_POINTS = 40
_MOST_LEVELS = 25
_MOST_WORDS = 15  # in each direction


def drawable(result: FitResult, population: Population, numeric: bool) -> list[str]:
    """The inputs that can be an axis."""
    design, texts = (
        result.design,
        {v.columns[0] for v, c in result.design.codings.items() if c.text},
    )
    return [
        name
        for name in design.sources()
        if name not in texts and not (numeric and levels_of(design, name, population.columns[name]))
    ]


def choose_axes(
    result: FitResult, population: Population, given: list[str | None], numeric: bool
) -> list[str]:
    """The columns that were named, or the only ones possible."""
    possible = drawable(result, population, numeric)
    for name in filter(None, given):
        require_input(result.design, name)
    chosen = [name for name in given if name] or possible
    if len(set(chosen)) != len(given) or not set(chosen) <= set(possible):
        kind = f"{len(given)} {'numeric ' * numeric}column{'s' * (len(given) > 1)}"
        raise OptionError(f"Name {kind} to draw. The model has {listing(possible) or 'none'}.")
    return chosen


def typical_rows(
    result: FitResult, population: Population, varied: Mapping[str, Floats], count: int
) -> Population:
    """Rows whose other columns are at their median or their commonest level."""
    columns: dict[str, Column] = {}
    for name in result.design.inputs | (result.random.inputs if result.random else {}):
        column = population.columns[name]
        in_design = name in result.design.inputs
        if isinstance(column, Factor) or (in_design and levels_of(result.design, name, column)):
            codes = factorise(column).codes
            row = (codes == np.bincount(codes).argmax()).argmax()
        else:
            row = np.argsort(np.asarray(column))[population.source.n_rows // 2]
        columns[name] = varied[name] if name in varied else column.take(np.full(count, row))
    offset = None if population.offset is None else np.full(count, np.median(population.offset))
    return Population(result.design.encode(columns, count, row_place), columns, offset)


def axis_values(result: FitResult, population: Population, name: str) -> tuple[list[Any], bool]:
    """Where to draw a column, and whether those are categories. Far tails are left out."""
    column = population.columns[name]
    if factor := levels_of(result.design, name, column):
        levels, known = factor[1], factorise(column)
        common = {known.levels[place] for place in np.argsort(-known.counts())[:_MOST_LEVELS]}
        return [level for level in levels if len(levels) <= _MOST_LEVELS or level in common], True
    values = np.asarray(column, np.float64)
    if len(distinct := np.unique(values)) <= 2:
        return [int(value) if value.is_integer() else value for value in distinct.tolist()], True
    low, high = np.quantile(values, [0.005, 0.995], method="nearest")
    low, high = (low, high) if low < high else distinct[[0, -1]]
    return np.linspace(low, high, _POINTS).tolist(), False


def bands(
    result: FitResult, population: Population, name: str, values: list[Any]
) -> dict[Any, Floats]:
    """Each class's average probability at these values, with its limits."""
    table = adjusted_predictions(result, population, {name: values}, 0.95)
    classes = result.classes[result.family.shown]
    figures = table[["probability", "low", "high"]].to_numpy().reshape(len(classes), -1, 3)
    return {label: band.T for label, band in zip(classes, figures, strict=True)}


def observed_rates(refitter: Refittable, column: Floats) -> tuple[Floats, Floats]:
    """A binary outcome's rate in tenths of a column."""
    dataset = refitter.result.rows()
    counts = dataset.counts(slice(None)) * dataset.class_ratios()[:, None]
    counts = counts if dataset.repeats is None else counts * dataset.repeats
    groups = np.unique(np.quantile(column, np.arange(1, 10) / 10)).searchsorted(column)
    mass, x, events = (
        np.bincount(groups, values) for values in (counts.sum(0), counts.sum(0) * column, counts[1])
    )
    return x[mass > 0] / mass[mass > 0], events[mass > 0] / mass[mass > 0]


def forests(result: FitResult, per: Mapping[str, float] | None, most: int) -> list[Forest]:
    """One per class of a multinomial model. The coefficients of curves and of products go."""
    found, design = result.complete, result.design
    estimates, names = found.estimates, design.names()
    columns, figures = estimates.value_columns[: estimates.n_coef], log_odds_ratios(result)[:3]
    kinds, steps = np.zeros(len(names) + 1, np.int8), np.ones(len(names) + 1)
    for block, span in zip(design.blocks, design.spans(), strict=True):
        kinds[span.start : span.stop] = 2 if design.codings[block[0].variable].text else 1
    stated = {column: each.at for column, each in found.comparisons.items() if each.at}
    kinds[[column for column, at in stated.items() if at == RATIO_OF_RATIOS]] = 0
    plain = design.plain_columns()
    rows = result.stand_in if result.dataset is None else result.dataset.population()
    if per is None and rows is not None and len(plain) <= 2 * most:
        some = slice(None, None, rows.source.n_rows // 50_000 + 1)
        per = {name: round_step(np.asarray(rows.columns[name])[some]) for name in plain}
    for name, step in (per or {}).items():
        steps[design.find(name)] = step
    figures *= steps[columns]
    figures[1:].sort(axis=0)
    strength = abs(figures[0] if estimates.root is None else np.nan_to_num(estimates.z))
    labels = [*estimates.terms * len(estimates.coef), *found.nonparallel_names]
    groups = (
        np.arange(len(columns)) // max(len(estimates.terms), 1) * (found.coef_classes is not None)
    )
    plots = []
    for group, label in enumerate(found.coef_classes or [None]):
        drawn = (groups == group) & (np.nan_to_num(figures[0]) != 0)
        terms, words = (np.flatnonzero(drawn & (kinds[columns] == kind)) for kind in (1, 2))
        terms = np.sort(terms[np.argsort(-strength[terms])[:most]])
        words = words[np.argsort(-figures[0, words])]
        words = np.delete(words, slice(_MOST_WORDS, -_MOST_WORDS))
        shown = [
            (f"{labels[i]}, per {s:,g}" if (s := steps[columns[i]]) != 1 else labels[i])
            + (f"\nat {stated[columns[i]]}" if columns[i] in stated else "")
            for i in terms
        ]
        shown += [labels[i].partition("[")[2].removesuffix("]") for i in words]
        if shown:
            plots.append(
                Forest(
                    shown,
                    figures[:, [*terms, *words]],
                    _title(result, label),
                    found.link == "logit",
                    label,
                )
            )
    return plots


def _title(result: FitResult, label: Any) -> str:
    outcome = text(result.outcome, 16)
    if label is not None:
        other = (
            "the average" if result.coef_classes == result.classes else text(result.classes[0], 12)
        )
        return f"{text(label, 12)} against {other}"
    within = ", within groups" if result.random else ""
    if result.family.ordered:
        return f"For a higher {outcome}{within}"
    return (
        f"For {outcome}"
        + ("" if result.grouping else f" = {text(result.classes[-1], 16)}")
        + within
    )


def penalty_path(refitter: Refittable) -> tuple[Floats, Floats, list[str | None]]:
    """Penalties, the slopes at each on the penalty's scale, and their names.

    A word that the model does not use has none.
    """
    result, tuning = refitter.result, refitter.result.tuning
    problem, names = result.rows().problem, result.design.names()
    if (penalty := result.penalty) is None:
        raise OptionError("The model has no penalty. Fit it with one, such as penalty='cv'.")
    penalty_factors = factors_of(refitter.pipeline.spec, result.design)
    with numerics():
        path = PenaltyPath(problem, penalty.scale, penalty_factors)
        strongest, weakest = path.span(penalty.l1_ratio)
        ends = min(strongest, penalty.C), max(min(weakest, 30 * penalty.C), penalty.C)
        Cs = np.geomspace(*ends, 20) if tuning is None else tuning.Cs
        fits = (solution.coefficients for solution in path.solutions(Cs, penalty.l1_ratio))
        slopes = np.array(
            [fit.for_every_class(problem.likelihood).slopes * path.units for fit in fits]
        )
    words, selected = tuple(f"{name}[" for name in result.texts), set(result.selected)
    shown = [None if name.startswith(words) and name not in selected else name for name in names]
    if result.coef_classes is not None:
        shown = [name and f"{name} for {label}" for label in result.classes for name in shown]
    return 1 / (Cs * result.weight), slopes.reshape(len(Cs), -1), shown
