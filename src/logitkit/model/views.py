"""The numbers behind the pictures of a model's shape."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.errors import OptionError, listing
from logitkit.inference import Study
from logitkit.inference.changes import levels_of, require_input, round_step
from logitkit.inference.effects import adjusted_predictions
from logitkit.model.refitting import Repeatable
from logitkit.report.plots.shapes import Forest
from logitkit.report.plots.style import class_name, text
from logitkit.solvers import ESTIMATOR_ACCURACY, Penalised, Penaliser
from logitkit.tables.columns import Column, factorise, row_place
from logitkit.tables.inputs import Population
from logitkit.threads import numerics

_MOST_ROWS = 5000  # that an effect curve averages over
_POINTS = 40
_MOST_LEVELS = 25
_MOST_WORDS = 15  # in each direction


def spread_rows(count: int, most: int) -> Integers:
    """All rows, or a seeded sample of them."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def thinned(study: Study, population: Population) -> Population:
    """Few enough rows for a picture."""
    source, columns, offset, weights = population
    rows = spread_rows(source.n_rows, _MOST_ROWS)
    own = {name: columns[name].take(rows) for name in study.design.inputs}
    offset, weights = (None if part is None else part[rows] for part in (offset, weights))
    return Population(source.take(rows).gathered(), own, offset, weights)


def drawable(study: Study, population: Population, numeric: bool) -> list[str]:
    """The inputs that can be an axis."""
    design, texts = study.design, {v.columns[0] for v, c in study.design.codings.items() if c.text}
    return [
        name
        for name in design.sources()
        if name not in texts and not (numeric and levels_of(design, name, population.columns[name]))
    ]


def choose_axes(
    study: Study, population: Population, given: list[str | None], numeric: bool
) -> list[str]:
    """The columns that were named, or the only ones possible."""
    possible = drawable(study, population, numeric)
    for name in filter(None, given):
        require_input(study.design, name)
    chosen = [name for name in given if name] or possible
    if len(set(chosen)) != len(given) or not set(chosen) <= set(possible):
        kind = f"{len(given)} {'numeric ' * numeric}column{'s' * (len(given) > 1)}"
        raise OptionError(f"Name {kind} to draw. The model has {listing(possible) or 'none'}.")
    return chosen


def typical_rows(
    study: Study, population: Population, varied: Mapping[str, Floats], count: int
) -> Population:
    """Rows whose other columns are at their median or their commonest level."""
    columns: dict[str, Column] = {}
    for name in study.design.inputs:
        column = population.columns[name]
        if levels_of(study.design, name, column):
            codes = factorise(column).codes
            row = (codes == np.bincount(codes).argmax()).argmax()
        else:
            row = np.argsort(np.asarray(column))[population.source.n_rows // 2]
        columns[name] = varied[name] if name in varied else column.take(np.full(count, row))
    offset = None if population.offset is None else np.full(count, np.median(population.offset))
    return Population(study.design.encode(columns, count, row_place), columns, offset)


def axis_values(study: Study, population: Population, name: str) -> tuple[list[Any], bool]:
    """Where to draw a column, and whether those are categories. Far tails are left out."""
    column = population.columns[name]
    if factor := levels_of(study.design, name, column):
        levels, known = factor[1], factorise(column)
        common = {known.levels[place] for place in np.argsort(-known.counts())[:_MOST_LEVELS]}
        return [own for own in levels if len(levels) <= _MOST_LEVELS or own in common], True
    values = np.asarray(column, np.float64)
    if len(distinct := np.unique(values)) <= 2:
        return [int(own) if own.is_integer() else own for own in distinct.tolist()], True
    low, high = np.quantile(values, [0.005, 0.995], method="nearest")
    low, high = (low, high) if low < high else distinct[[0, -1]]
    return np.linspace(low, high, _POINTS).tolist(), False


def bands(study: Study, population: Population, name: str, values: list[Any]) -> dict[Any, Floats]:
    """Each class's average probability at these values, with its limits."""
    table = adjusted_predictions(study, population, {name: values}, 0.95)
    classes = study.findings.classes[int(study.findings.family == "binary") :]
    figures = table[["probability", "low", "high"]].to_numpy().reshape(len(classes), -1, 3)
    return {label: own.T for label, own in zip(classes, figures, strict=True)}


def observed_rates(trial: Repeatable, column: Floats) -> tuple[Floats, Floats]:
    """A binary outcome's rate in tenths of a column."""
    sample = trial.fitted.study.rows()
    counts = sample.counts(slice(None)) * sample.class_ratios()[:, None]
    counts = counts if sample.repeats is None else counts * sample.repeats
    groups = np.unique(np.quantile(column, np.arange(1, 10) / 10)).searchsorted(column)
    mass, x, events = (
        np.bincount(groups, own) for own in (counts.sum(0), counts.sum(0) * column, counts[1])
    )
    return x[mass > 0] / mass[mass > 0], events[mass > 0] / mass[mass > 0]


def forests(study: Study, per: Mapping[str, float] | None, most: int) -> list[Forest]:
    """One per class of a multinomial model. A spline's coefficients say nothing, so they go."""
    found, design = study.complete, study.design
    estimates, names = found.estimates, design.names()
    columns, figures = estimates.value_columns, np.vstack([estimates.values, estimates.interval()])
    kinds, steps = np.zeros(len(names) + 1, np.int8), np.ones(len(names) + 1)
    for block, span in zip(design.blocks, design.spans(), strict=True):
        codings = [design.codings[part.variable] for part in block]
        kinds[span.start : span.stop] = (
            2 if codings[0].text else not any(own.fields for own in codings)
        )
    plain = design.plain_columns()
    rows = study.stand_in if study.sample is None else study.sample.population()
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
    result = []
    for group, label in enumerate(found.coef_classes or [None]):
        own = (groups == group) & (figures[0] != 0)
        terms, words = (np.flatnonzero(own & (kinds[columns] == kind)) for kind in (1, 2))
        terms = np.sort(terms[np.argsort(-strength[terms])[:most]])
        words = words[np.argsort(-figures[0, words])]
        words = np.delete(words, slice(_MOST_WORDS, -_MOST_WORDS))
        shown = [
            f"{labels[i]}, per {s:,g}" if (s := steps[columns[i]]) != 1 else labels[i]
            for i in terms
        ]
        shown += [labels[i].partition("[")[2].removesuffix("]") for i in words]
        if shown:
            result.append(
                Forest(
                    shown,
                    figures[:, [*terms, *words]],
                    _title(study, label),
                    found.link == "logit",
                    label,
                )
            )
    return result


def _title(study: Study, label: Any) -> str:
    found = study.findings
    if label is None:
        return (
            "For a higher level"
            if found.family == "ordinal"
            else f"For {class_name(found.classes[-1])}"
        )
    other = "the average" if found.coef_classes == found.classes else text(found.classes[0], 12)
    return f"{text(label, 12)} against {other}"


def penalty_path(trial: Repeatable) -> tuple[Floats, Floats, list[str]]:
    """Penalties, the slopes at each on the penalty's scale, and their names."""
    study, tuning = trial.fitted.study, trial.fitted.tuning
    found, problem, names = study.findings, study.rows().problem, study.design.names()
    if (penalty := found.penalty) is None:
        raise OptionError("The model has no penalty. Fit it with one, such as penalty='cv'.")
    emphasis = trial.method.procedure.request.emphasis(study.design)
    with numerics():
        penaliser, solver = (
            Penaliser(problem, penalty.scale, emphasis),
            Penalised(ESTIMATOR_ACCURACY, 300),
        )
        strongest, weakest = penaliser.span(penalty.l1_ratio)
        ends = min(strongest, penalty.C), max(min(weakest, 30 * penalty.C), penalty.C)
        Cs = np.geomspace(*ends, 20) if tuning is None else tuning.Cs
        fits = (solver.solve(penaliser.at(C, penalty.l1_ratio)).coefficients for C in Cs)
        slopes = np.array(
            [own.for_every_class(problem.likelihood).slopes * penaliser.units for own in fits]
        )
    if found.coef_classes is not None:
        names = [f"{name} for {label}" for label in found.classes for name in names]
    return 1 / (Cs * found.weight), slopes.reshape(len(Cs), -1), names
