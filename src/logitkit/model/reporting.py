"""What goes into a model's report."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from math import isfinite
from typing import Any

import numpy as np

from logitkit.errors import LogitkitError, quietly
from logitkit.formula.design import term_name
from logitkit.inference import FitResult
from logitkit.inference.result import REFITTING_CELLS
from logitkit.model import views
from logitkit.model.answers import best_evaluation, verdict_of
from logitkit.model.base import ModelBase
from logitkit.model.plotting import Plots
from logitkit.report import Evaluation
from logitkit.report.document import Grid, Heading, Lines, Part
from logitkit.report.evaluation import ON_AVERAGES
from logitkit.report.findings import effect_parts
from logitkit.report.notes import sentences
from logitkit.report.page import Lead, MorePictures, Picture, Section, page
from logitkit.report.plots import shapes
from logitkit.report.summary import alerts
from logitkit.report.text import p_value as p_text
from logitkit.report.topics import topics_of
from logitkit.report.verdict import Verdict

Items = list[Part | list[Picture]]

_TITLES = ("Term", "Chi-square", "df", "p-value", "Inflation")
_FOREST_ROWS, _MOST_FORESTS, _MOST_TERMS = 30, 12, 200
_OPEN_FORESTS = 2
_MOST_CURVES = 4
_MOST_CLASSES = 12  # with a curve each
_MOST_VARIABLES, _MOST_LEVELS = 40, 12  # in the table of effects


def report_page(model: ModelBase, data: Any, command: str | None) -> str:
    """The verdict and the findings, then effects, performance, data and diagnostics."""
    with quietly():  # what matters of the warnings is on the page
        evaluation = best_evaluation(model, data)
        verdict = verdict_of(model, evaluation, data, _MOST_VARIABLES, _MOST_LEVELS)
        rows, n_alerts = data if model._refitter is None else None, len(alerts(verdict.result))
        title, preamble, *tables, closing = model.summary().plain_parts()
        assert isinstance(title, Heading)
        assert isinstance(preamble, Lines)
        opening, *findings, key = model.explain(data=rows).split("\n")[n_alerts:]
        effects = [
            *_effects(model, verdict, rows),
            *effect_parts(verdict.result, verdict.findings, 80),
        ]
        cautions = [*verdict.cautions, *sentences(evaluation.metrics.notes)]
        unsaid = [line for line in preamble.lines if line not in cautions]
        sections = [
            Section("Effects", [*effects, *([Heading("Estimates"), *tables] if tables else [])]),
            *(each for topic in topics_of(model._fitted) for each in topic.sections(model, data)),
            Section("Performance", _performance(model, evaluation)),
            Section("Data and method", [Lines(unsaid), _balance(model)]),
            Section("Diagnostics", [closing, *_diagnostics(model)]),
        ]
    lead = Lead(
        f"{verdict.performance} {verdict.drivers}",
        opening,
        findings,
        key,
        cautions,
        verdict.bars() if verdict.has_chart else None,
    )
    outcome = verdict.result.design.label_of(verdict.result.outcome)
    return page(f"A model of {outcome}", title.text, lead, sections, command)


def _balance(model: ModelBase) -> Grid:
    result = model._fitted
    pairs = zip(result.classes, result.totals, strict=True)
    rows = ([str(label), f"{n:,.0f}", f"{n / result.weight:.1%}"] for label, n in pairs)
    return Grid([[result.outcome, "Observations", "Share"], *rows])


def _effects(model: ModelBase, verdict: Verdict, data: Any) -> Items:
    items = _forests(model._fitted, verdict.ranking.variables)
    items.append(_curves_and_groups(model))
    if model._fitted.n_strata is None and len(model.classes) <= _MOST_CLASSES:
        items.append(_probabilities(model, verdict, data))
    return items


def _forests(result: FitResult, order: Sequence[str]) -> Items:
    """The odds ratios, in pages of which only the first few are open."""
    if any(topic.replaces_effects for topic in topics_of(result)):
        return []
    caption = "Coefficients: right of the dotted line is more likely."
    if result.link == "logit":
        caption = (
            "Odds ratios: the odds are multiplied by this. Right of the dotted line is more likely."
        )
    if result.random is not None:
        caption += " They are within-group."
    if result.texts:
        caption += " Words are compared at a tf-idf weight of 1 and of 0."
    most = max(_MOST_TERMS // min(len(result.estimates.coef), _MOST_FORESTS), 1)
    forests = views.forests(result, None, most, order)
    pages = [(forest, whole.limits()) for whole in forests for forest in whole.pages(_FOREST_ROWS)]
    pictures = [
        Picture.of(partial(shapes.forest, forest, limits=limits), caption)
        for forest, limits in pages[:_MOST_FORESTS]
    ]
    items: Items = [pictures[:_OPEN_FORESTS], MorePictures(pictures[_OPEN_FORESTS:])]
    if forests and (len(result.parametric.selected) > most or len(pages) > _MOST_FORESTS):
        items.append(Lines(["Only the clearest coefficients are drawn."]))
    return items


def _probabilities(model: ModelBase, verdict: Verdict, data: Any) -> list[Picture]:
    """The average probability by each leading variable, and a model of two numbers as a map."""
    result, plot, pictures = model._fitted, Plots(model), []
    population = model._population(data, roughly=True)[1]
    vague = {finding.column for finding in verdict.findings if finding.strongest.is_vague}
    possible = set(views.drawable(result, population, numeric=False)) - vague
    names = [name for name, share in verdict.ranking.shares.items() if share and name in possible]
    for name in names[:_MOST_CURVES]:
        label = result.design.label_of(name)
        about = f"The average predicted probability, if only {label} were changed in every row."
        with suppress(LogitkitError):  # such as a value between two that C() has seen
            pictures.append(Picture.of(partial(plot.effect, name, data=data), about))
    if len(result.design.inputs) == 2 == len(views.drawable(result, population, numeric=True)):
        about = (
            "Each point is a row, marked by its true class. The shading is the model's prediction."
        )
        with suppress(LogitkitError):
            pictures.append(Picture.of(lambda ax: plot.boundary(ax=ax, data=data), about))
    return pictures


def _curves_and_groups(model: ModelBase) -> list[Picture]:
    """The smooth terms and the groups' effects. No group is named, as one can be a person."""
    result, plot, pictures = model._fitted, Plots(model), []
    about = "A smooth term's part of the linear predictor. It averages zero over the rows."
    for term in [*dict.fromkeys(term_name(curve.term) for curve in result.curves)][:_MOST_FORESTS]:
        with suppress(LogitkitError):  # such as a surface of three variables
            pictures.append(Picture.of(partial(plot.smooth, term), about))
    about = "Each group's own effect. One whose interval misses zero stands out from the others."
    for place, group in enumerate(result.random.groups if result.random else ()):
        varying = zip(result.effect_names(place), np.count_nonzero(group.root, axis=1), strict=True)
        for effect in [name for name, varies in varying if varies and group.modes.size][
            :_MOST_CURVES
        ]:
            draw = partial(plot.caterpillar, group.design.name, effect, name_groups=False)
            pictures.append(Picture.of(draw, about))
    return pictures


def _performance(model: ModelBase, evaluation: Evaluation) -> Items:
    plot = Plots(model)
    plots = [(plot.confusion, "Counts on the diagonal are right predictions.")]
    if len(model.classes) <= _MOST_CLASSES:
        plots += [
            (plot.roc, "The nearer to the top left, the better the model ranks the rows."),
            (
                plot.precision_recall,
                "Catching more of a class makes more of the alarms false.",
            ),
            (
                plot.calibration,
                "On the dotted line, probabilities can be taken at face value.",
            ),
        ]
    if len(model.classes) == 2:
        plots += [
            (plot.lift, "How many times commoner the event is among the rows ranked first."),
            (
                plot.decision_curve,
                "The model is worth acting on where its line is the highest.",
            ),
        ]
    items: Items = [Heading(evaluation.title), evaluation.score_grid()]
    if len(model.classes) > 2:
        items += [Lines([ON_AVERAGES]), evaluation.class_grid()]
    items += [Lines(evaluation.notes)] if evaluation.notes else []
    pictures = [Picture.of(partial(draw, data=evaluation), about) for draw, about in plots]
    return [*items, pictures, *evaluation.details()]


def _diagnostics(model: ModelBase) -> Items:
    result, items, pictures = model._fitted, Items(), []
    size, affordable = len(result.estimates.values), False
    if result.dataset is not None:
        source = result.dataset.rows.source
        affordable = source.n_rows * (source.entries + 1) * len(model.classes) < REFITTING_CELLS
    if not result.no_errors and result.design.terms and size <= 5 * _MOST_TERMS:
        with suppress(LogitkitError):
            tests = model.term_tests("lr" if result.refits_quickly else "wald")
            _, *cells = Grid.of(tests.join(model.vif().se_inflation)).rows
            items += [Heading(f"{tests.attrs['test']} test of each term"), Grid([_TITLES, *cells])]
            items.append(
                Lines(["Inflation is how many times the other terms widen a term's errors."])
            )
        if result.n_strata is None and result.maximum is not None and result.random is None:
            about = "Rows far above the others move the estimates most. influence() names them."
            pictures.append(Picture.of(partial(Plots(model).influence, name_rows=False), about))
    if result.penalty is not None and result.card is None and affordable and result.design.terms:
        about = "A stronger penalty, to the right, pulls the coefficients towards zero."
        pictures.append(Picture.of(Plots(model).path, about))
    n = result.events_per_parameter
    measures = (
        [f"Events per coefficient: {n:,.1f}"] if isfinite(n) and result.penalty is None else []
    )
    with suppress(LogitkitError):
        chi2, df, p_value = model.hosmer_lemeshow()
        measures.append(
            f"Hosmer-Lemeshow test: chi-square {chi2:.2f} on {df:.0f} degrees of freedom, p = "
            f"{p_text(p_value)}. A small p means that some probabilities are off."
        )
    with suppress(LogitkitError):
        about = "The fit ends where the loss has stopped falling."
        pictures.append(Picture.of(Plots(model).loss, about))
    return [*([Lines(measures)] if measures else []), *items, pictures]
