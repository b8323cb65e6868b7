"""The numbers behind the pictures of a model's shape."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.data.columns import Column, Factor, factorise, row_place
from logitkit.errors import OptionError, listing
from logitkit.fitting.penalty import factors_of
from logitkit.fitting.refitting import Refittable
from logitkit.formula.codings import Levels
from logitkit.formula.comparisons import RATIO_OF_RATIOS
from logitkit.formula.design import Design
from logitkit.formula.inputs import Population
from logitkit.inference import FitResult
from logitkit.inference.associations import base_level
from logitkit.inference.changes import levels_of, require_input, round_step
from logitkit.inference.effects import adjusted_predictions
from logitkit.inference.measures import contrast_tests
from logitkit.inference.odds import log_odds_ratios
from logitkit.inference.subgroups import By
from logitkit.optimize import PenaltyPath
from logitkit.report.labels import coefficient_labels, value_label, variable_label, without_coding
from logitkit.report.plots.shapes import Forest
from logitkit.report.plots.style import text
from logitkit.report.text import p_value
from logitkit.runtime.threads import numerics

if TYPE_CHECKING:
    import pandas as pd

_HIDDEN, _TERM, _WORD = range(3)  # what a column is to a forest plot
_ROWS_FOR_STEPS = 50_000
_POINTS = 40
_FEW_VALUES = 12
MANY_LEVELS, _MOST_LEVELS = 12, 25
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
        noun = "numeric column" if numeric else "column"
        kind = f"1 {noun}" if len(given) == 1 else f"{len(given)} {noun}s"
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
    values = values[np.isfinite(values)]
    if len(distinct := np.unique(values)) <= 2:
        return [int(value) if value.is_integer() else value for value in distinct.tolist()], True
    if len(distinct) <= _FEW_VALUES and not (distinct % 1).any():
        return distinct.tolist(), False  # counts and grades have no values in between
    low, high = np.quantile(values, [0.005, 0.995], method="nearest")
    low, high = (low, high) if low < high else distinct[[0, -1]]
    return np.linspace(low, high, _POINTS).tolist(), False


def bands(
    result: FitResult, population: Population, name: str, values: list[Any], by: By = None
) -> dict[Any, Floats]:
    """Each class's average probability at these values, with its limits; or each subgroup's."""
    table = adjusted_predictions(result, population, {name: values}, 0.95, by)
    figures = table[["probability", "low", "high"]].to_numpy().reshape(-1, len(values), 3)
    labels: Sequence[Any] = result.classes[result.family.shown]
    if by is not None:
        keys = table.droplevel(-1).index[:: len(values)]
        labels = [", ".join(map(str, key)) if isinstance(key, tuple) else key for key in keys]
        if keys.nlevels == 1 and not isinstance(keys[0], str):  # a bare number would say nothing
            column = result.design.label_of(subgroups := str(keys.name))
            labels = [f"{column} = {value_label(result.design, subgroups, key)}" for key in keys]
    return {label: band.T for label, band in zip(labels, figures, strict=True)}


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


def _against_commonest(result: FitResult, figures: Floats, labels: list[str]) -> None:
    """Compare each lone factor's levels with its base, in place. The reference takes that row."""
    estimates, design = result.estimates, result.design
    columns, units = estimates.value_columns, None
    for ((variable, reduced), *others), span in zip(design.blocks, design.spans(), strict=True):
        coding = design.codings[variable]
        if others or not isinstance(coding, Levels) or span.start in result.comparisons:
            continue
        base = base_level(np.array(coding.shares), coding.named_reference)
        pivots = np.flatnonzero(columns == span.start + base - 1)
        if not (reduced and base and len(pivots) and np.isin(span, estimates.columns).any()):
            continue
        grid = np.flatnonzero(np.isin(columns, span)).reshape(len(pivots), -1)
        units = np.eye(len(columns)) if units is None else units
        contrasts = units[grid] * (grid != pivots[:, None])[..., None] - units[pivots, None]
        contrasts, places = contrasts.reshape(grid.size, -1), grid.ravel()
        tests = contrast_tests(result, contrasts @ estimates.values, contrasts, 0.95, None)
        known = np.where(np.isnan(figures[0, places]) | np.isnan(figures[0, pivots[0]]), np.nan, 1)
        figures[:, places] = known * [tests[key] for key in ("estimate", "low", "high")]
        for place in places:
            level = (columns[place] - span.start + 1) * (place not in pivots)
            name = variable_label(design, variable)
            labels[place] = f"{name}: {coding.levels[level]} vs {coding.levels[base]}"


def _steps(result: FitResult, per: Mapping[str, float] | None, most: int) -> Floats:
    """Each column's step: that in `per`, or else a round one. The last is the intercept's."""
    design, plain = result.design, result.design.plain_columns()
    rows = result.stand_in if result.dataset is None else result.dataset.population()
    if per is None and rows is not None and len(plain) <= 2 * most:
        some = slice(None, None, rows.source.n_rows // _ROWS_FOR_STEPS + 1)
        per = {name: round_step(np.asarray(rows.columns[name])[some]) for name in plain}
    steps = np.ones(design.n_columns + 1)
    for name, step in (per or {}).items():
        steps[design.find(name)] = step
    return steps


def _kinds_and_ranks(design: Design, order: Sequence[str]) -> tuple[Integers, Floats]:
    """Whether each column is a term's or a word's, and its place. The last is the intercept's."""
    kinds, ranks = np.full(design.n_columns + 1, _HIDDEN), np.zeros(design.n_columns + 1)
    rank_of = {name: place for place, name in enumerate(order)}
    for (first, *_), span in zip(design.blocks, design.spans(), strict=True):
        kinds[span.start : span.stop] = _WORD if design.codings[first.variable].text else _TERM
        ranks[span.start : span.stop] = rank_of.get(first.variable.columns[0], 0)
        if len(span) > MANY_LEVELS:  # it goes last, or it would push the others out of sight
            ranks[span.start : span.stop] += len(order)
    return kinds, ranks


def forests(
    result: FitResult, per: Mapping[str, float] | None, most: int, order: Sequence[str] = ()
) -> list[Forest]:
    """The forest plot's rows, for each class of a multinomial model.

    The terms are in the model's order, or in that of some variables. The coefficients of curves
    and of products are left out.
    """
    found, design = result.complete, result.design
    estimates, names = found.estimates, design.names()
    columns, figures = estimates.value_columns[: estimates.n_coef], log_odds_ratios(result)[:3]
    (kinds, ranks), steps = _kinds_and_ranks(design, order), _steps(result, per, most)
    stated = {column: each.at for column, each in found.comparisons.items() if each.at}
    kinds[[column for column, at in stated.items() if at == RATIO_OF_RATIOS]] = _HIDDEN
    plain_labels = coefficient_labels(design)
    labels = [plain_labels.get(term, term) for term in estimates.terms] * len(estimates.coef)
    labels += map(without_coding, found.nonparallel_names)
    _against_commonest(found, figures, labels)
    figures *= steps[columns]
    figures[1:].sort(axis=0)
    strength = abs(figures[0] if estimates.root is None else np.nan_to_num(estimates.z))
    outputs = np.zeros(len(columns), np.intp)
    if found.coef_classes is not None:
        outputs = np.arange(len(columns)) // max(len(estimates.terms), 1)

    def term_label(place: int) -> str:
        label, column = labels[place], columns[place]
        if steps[column] != 1:
            label += f", per {steps[column]:,.10g}"
        return f"{label}\nat {stated[column]}" if column in stated else label

    plots = []
    for output, label in enumerate(found.coef_classes or [None]):
        drawn = (outputs == output) & (np.nan_to_num(figures[0]) != 0)
        terms, words = (np.flatnonzero(drawn & (kinds[columns] == kind)) for kind in (_TERM, _WORD))
        terms = np.sort(terms[np.argsort(-strength[terms])[:most]])
        terms = terms[np.argsort(ranks[columns[terms]], kind="stable")]
        words = words[np.argsort(-figures[0, words])]
        words = np.delete(words, slice(_MOST_WORDS, -_MOST_WORDS))
        shown = [*map(term_label, terms.tolist())]
        shown += [names[columns[i]].partition("[")[2].removesuffix("]") for i in words]
        if shown:
            values, title = figures[:, [*terms, *words]], _title(result, label)
            plots.append(Forest(shown, values, title, found.link == "logit", label))
    return plots


def subgroup_forest(result: FitResult, table: "pd.DataFrame") -> Forest:
    """The forest of a table of odds ratios by subgroup."""
    keys, plain_labels = table.index.to_frame(index=False), coefficient_labels(result.design)
    column, labels = result.design.label_of(str(table.index.names[-2])), []
    for (*classes, subgroup, term), change in zip(keys.to_numpy(), table.change, strict=True):
        label = plain_labels.get(term, without_coding(term))
        if change[0] in "+-":  # a number's step
            label += f", {change}"
        labels.append(f"{': '.join(map(str, [*classes, label]))}\nat {column} = {subgroup}")
    tests = table.p_interaction.dropna().unique()
    title = f"Interaction: p = {p_value(tests[0])}" if len(tests) == 1 else _title(result, None)
    with np.errstate(divide="ignore"):
        figures = np.log(table[["odds_ratio", "low", "high"]].to_numpy().T)
    known = np.flatnonzero(np.isfinite(figures[0]))
    return Forest([labels[row] for row in known], figures[:, known], title, True, None)


def _title(result: FitResult, label: Any) -> str:
    outcome = text(result.design.label_of(result.outcome), 16)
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
    labels = coefficient_labels(result.design)
    shown = [None if n.startswith(words) and n not in selected else labels[n] for n in names]
    if result.coef_classes is not None:
        shown = [name and f"{name} for {label}" for label in result.classes for name in shown]
    return 1 / (Cs * result.weight), slopes.reshape(len(Cs), -1), shown
