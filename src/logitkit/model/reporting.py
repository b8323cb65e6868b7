"""What goes into a model's report."""

from contextlib import suppress
from functools import partial
from math import isfinite, nan
from typing import Any

import numpy as np

from logitkit.errors import LogitkitError, listing, quietly
from logitkit.formula.design import term_name
from logitkit.inference.associations import clearest_inputs
from logitkit.inference.result import REFITTING_CELLS
from logitkit.model import views
from logitkit.model.base import ModelBase
from logitkit.model.plotting import Plots
from logitkit.report import Evaluation
from logitkit.report.document import Grid, Heading, Lines, Part
from logitkit.report.notes import sentences
from logitkit.report.page import Picture, Section, page
from logitkit.report.plots import shapes
from logitkit.report.sentences import performance_sentence
from logitkit.report.summary import alerts
from logitkit.report.text import p_value as p_text
from logitkit.report.topics import topics_of

Items = list[Part | list[Picture]]

_TITLES = ("Term", "Chi-square", "df", "p-value", "Inflation")
_FOREST_ROWS, _MOST_FORESTS, _MOST_TERMS = 30, 12, 200
_MOST_CURVES = 4
_MOST_CLASSES = 12  # with a curve each
_FEW_EVENTS = 10
_ENTANGLED = 5.0
_OVERFIT = 0.05  # of AUC
_WEAK_AUC = 0.55


def report_page(model: ModelBase, data: Any, command: str | None) -> str:
    """Findings and warnings, then data, effects, performance and diagnostics."""
    leading, cautions = alerts(model._fitted.complete), list[str]()
    with quietly():  # what matters of the warnings is on the page
        try:
            evaluation = model._held_out(data)
        except LogitkitError:
            if data is not None or model._refitter is None:
                raise
            evaluation = model.evaluate()
            # The error's text may name a row.
            cautions.append(
                "Performance is that on the training rows, which flatters: the model could not be "
                "cross-validated."
            )
        rows = None if model._refitter is not None else data
        title, preamble, *tables, closing = model.summary().parts()
        assert isinstance(title, Heading)
        assert isinstance(preamble, Lines)
        findings = model.explain(data=rows).split("\n")[len(leading) :]
        topics = topics_of(model._fitted)
        sections = [
            Section("Data and method", [Lines(preamble.lines[len(leading) :]), _balance(model)]),
            Section("Effects", [*_effects(model, rows), Heading("Estimates"), *tables]),
            *(each for topic in topics for each in topic.sections(model, data)),
            Section("Performance", _performance(model, evaluation)),
            Section("Diagnostics", [closing, *_diagnostics(model)]),
        ]
    return page(
        f"A model of {model._fitted.outcome}",
        title.text,
        [
            *leading,
            *cautions,
            *(c for t in topics for c in t.cautions(model._fitted)),
            *_cautions(model, evaluation),
        ],
        [performance_sentence(evaluation), *findings],
        sections,
        command,
    )


def _by_chance(evaluation: Evaluation) -> float:
    """How far below the training AUC a held-out one may lie without meaning anything."""
    errors = evaluation.metrics.by_class.get("auc_se", [evaluation.scores.get("auc_se", nan)])
    return float(np.maximum(_OVERFIT, 2 * np.sqrt(np.sum(np.square(errors))) / len(errors)))


def _cautions(model: ModelBase, evaluation: Evaluation) -> list[str]:
    result, cautions = model._fitted, sentences(evaluation.metrics.notes)
    if evaluation["auc"] < _WEAK_AUC:
        cautions.append("The model tells the classes apart little better than guessing does.")
    if (training := evaluation.training) and training["auc"] - evaluation["auc"] > _by_chance(
        evaluation
    ):
        cautions.append(
            f"The model overfits: its AUC is {training['auc']:.2f} on the rows that it was fitted "
            f"to, but {evaluation['auc']:.2f} on others."
        )
    if result.penalty is None and result.events_per_parameter < _FEW_EVENTS:
        cautions.append(
            f"There are only {result.events_per_parameter:.1f} events per coefficient, so the "
            "estimates are unsteady."
        )
    if not result.no_errors and 1 < len(result.estimates.values) <= 5 * _MOST_TERMS:
        with suppress(LogitkitError):
            inflation = model.vif().se_inflation
            plain = inflation.index.isin(list(model._fitted.design.inputs))
            if len(close := inflation.index[plain & (inflation > _ENTANGLED)]) > 1:
                cautions.append(
                    f"{listing(close)} are so closely related that the data say little about "
                    "changing one of them alone."
                )
    if model.n_dropped > 0.05 * (model.n + model.n_dropped):
        cautions.append(
            f"{model.n_dropped:,} rows were dropped for missing values. If they differ from the "
            "others, the findings do not hold for them."
        )
    return cautions


def _balance(model: ModelBase) -> Grid:
    result = model._fitted
    pairs = zip(result.classes, result.totals, strict=True)
    rows = ([str(label), f"{n:,.0f}", f"{n / result.weight:.1%}"] for label, n in pairs)
    return Grid([[result.outcome, "Observations", "Share"], *rows])


def _effects(model: ModelBase, data: Any) -> Items:
    result = model._fitted
    odds = "Odds ratios: the odds are multiplied by this. Right of the dotted line is more likely."
    caption = (
        odds if model.link == "logit" else "Coefficients: right of the dotted line is more likely."
    )
    if result.random is not None:
        caption += " They are within-group."
    if result.texts:
        caption += " Words are compared at a tf-idf weight of 1 and of 0."
    most = max(_MOST_TERMS // min(len(result.estimates.coef), _MOST_FORESTS), 1)
    forests, count = views.forests(result, None, most), len(result.parametric.selected)
    pages = [(forest, whole.limits()) for whole in forests for forest in whole.pages(_FOREST_ROWS)][
        :_MOST_FORESTS
    ]
    pictures = [
        Picture.of(partial(shapes.forest, forest, limits=limits), caption)
        for forest, limits in pages
    ]
    items: Items = [pictures]
    if count > most or len(forests) > _MOST_FORESTS:
        items.append(Lines(["Only the clearest coefficients are drawn."]))
    if pictures := _curves_and_groups(model):
        items.append(pictures)
    if result.n_strata is not None or len(model.classes) > _MOST_CLASSES:
        return items
    population = model._population(data, roughly=True)[1]
    possible = views.drawable(result, population, numeric=False)
    names, curves = [name for name in clearest_inputs(result) if name in possible], []
    for name in names[:_MOST_CURVES]:
        about = f"The average predicted probability, if only {name} were changed in every row."
        with suppress(LogitkitError):  # such as a value between two that C() has seen
            curves.append(Picture.of(partial(Plots(model).effect, name, data=data), about))
    if len(result.design.inputs) == 2 == len(views.drawable(result, population, numeric=True)):
        about = (
            "Each point is a row, marked by its true class. The shading is the model's prediction."
        )
        with suppress(LogitkitError):
            curves.append(Picture.of(lambda ax: Plots(model).boundary(ax=ax, data=data), about))
    return [*items, curves]


def _curves_and_groups(model: ModelBase) -> list[Picture]:
    """No group is named, as a group can be a person."""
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
        note = "Precision, recall, F1, AUC, lift and calibration are averages over the classes."
        items += [Lines([note]), evaluation.class_grid()]
    items += [Lines(evaluation.notes)] if evaluation.notes else []
    return [*items, [Picture.of(partial(draw, data=evaluation), about) for draw, about in plots]]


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
    if result.penalty is not None and affordable and result.design.terms:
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
