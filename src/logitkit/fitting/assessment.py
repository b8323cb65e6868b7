"""How a fit scores, and is judged on, rows whose outcome is known."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.data.columns import Column
from logitkit.data.faults import Faults
from logitkit.data.observations import complete_rows
from logitkit.data.table import Table
from logitkit.errors import DataError, listing
from logitkit.evaluation import Predictions, measure
from logitkit.evaluation.pooling import Pooled
from logitkit.fitting.choices import accuracy_by_set, within_sets
from logitkit.fitting.frame_building import known_frame, role_columns
from logitkit.fitting.model_frame import ModelFrame
from logitkit.formula.inputs import Population
from logitkit.inference import FitResult
from logitkit.inference.distributions import critical_value
from logitkit.inference.pooled import Pooled as PooledCovariance
from logitkit.notes import Note
from logitkit.notes.evaluation import (
    ColumnAbsent,
    EventJudged,
    JudgedOn,
    LaterRows,
    RowsNotEvaluated,
    UnseenLevels,
    WithinSets,
)
from logitkit.prediction import Encoded, Scorer
from logitkit.report import Evaluation
from logitkit.report.notes import sentence, sentences

Completions = Sequence[Mapping[str, Column]]
"""Some rows' columns, with their gaps filled in several ways. Empty where there are none."""


def outcome_columns(result: FitResult, table: Table) -> dict[str, Column]:
    """The columns on the left of the formula, of a table that is read `as_trained`."""
    plain = result.target.tree is None and "trials" not in result.roles
    if plain and any(isinstance(label, str) for label in result.classes):
        return {name: table.labels(name, result.classes) for name in result.target.columns}
    return {name: table.column(name) for name in result.target.columns}


def read_known(result: FitResult, table: Table) -> tuple[ModelFrame, list[Note]]:
    """New rows with their outcomes, and notes on them. Weights count if the table has them."""
    table = table.as_trained(result.scorer.design.formats)
    needed = ("offset", "trials", "strata")
    roles = {role: name for role, name in result.roles.items() if role != "validate_by"}
    named = {role: name for role, name in roles.items() if role in needed or table.has(name)}
    columns, present = role_columns(table, named)
    inputs = result.scorer.read(table, Faults(table.n_rows, table.place, strict=True))
    classes = result.classes
    columns |= outcome_columns(result, table)
    optional = result.scorer.design.optional - set(columns)
    rows = complete_rows(table, inputs | columns, present, optional=optional)
    if not rows.n_rows:
        raise DataError(f"No rows can be evaluated: each lacks one of {listing(rows.missing)}.")
    frame = known_frame(rows, result.target, classes, named, list(result.scorer.sources()))
    notes = list[Note]([RowsNotEvaluated(rows.n_dropped)] if rows.n_dropped else [])
    notes += [
        ColumnAbsent(name, role) for role, name in roles.items() if role not in (*named, "time")
    ]
    return frame.normalised(), notes


def encode_known(result: FitResult, frame: ModelFrame, unseen: str = "average") -> Encoded:
    """A frame's rows in the model's columns, without their offset. A row's fault is an error."""
    faults = Faults(len(frame), frame.place, strict=True)
    return replace(result.scorer, offset=None).encode_columns(dict(frame.columns), faults, unseen)


def predict_known(
    result: FitResult,
    frame: ModelFrame,
    unseen: str = "average",
    ratios: Floats | None = None,
    numbers: Integers | None = None,
) -> tuple[Predictions, int]:
    """Predictions beside the true classes, and how many rows have an unseen level."""
    encoded = encode_known(result, frame, unseen)
    rows = encoded.population._replace(offset=frame.offset)
    scored = predict_encoded(result, frame, rows, ratios, numbers, encoded.scorer)
    return scored, encoded.n_unseen


def predict_completed(
    result: FitResult,
    frame: ModelFrame,
    completions: Completions,
    ratios: Floats | None,
    numbers: Integers | None = None,
) -> tuple[Predictions, int]:
    """`predict_known`, averaged over any imputations. `numbers` are these rows' places in those."""
    if not completions:
        return predict_known(result, frame, "average", ratios, numbers)
    rows, each = np.arange(len(frame)) if numbers is None else numbers, []
    for columns in completions:
        filled = replace(frame, columns={name: c.take(rows) for name, c in columns.items()})
        each.append(predict_known(result, filled, "average", ratios, rows))
    probabilities = np.mean([predictions.probabilities for predictions, _ in each], axis=0)
    return frame.beside(probabilities, result.threshold, ratios, rows), max(n for _, n in each)


def predict_encoded(
    result: FitResult,
    frame: ModelFrame,
    rows: Population,
    ratios: Floats | None,
    numbers: Integers | None = None,
    scorer: Scorer | None = None,
) -> Predictions:
    """Predictions for rows that are already encoded, by the model's `scorer` or a wider one."""
    predictor = (scorer or result.scorer).predictor_for(rows)
    numbers = np.arange(len(frame)) if numbers is None else numbers
    if frame.strata is not None:
        eta = predictor.linear(rows.source, rows.offset)[:, 0]
        return within_sets(frame, eta, numbers)
    probabilities = predictor.probabilities(rows.source, rows.offset)
    if result.classes != frame.classes:
        # A class that a fold lacked gets half an observation's probability.
        wider = np.full((len(frame), len(frame.classes)), 0.5 / result.weight)
        wider[:, [frame.classes.index(label) for label in result.classes]] = probabilities
        probabilities = wider / wider.sum(1, keepdims=True)
    return frame.beside(probabilities, result.threshold, ratios, numbers)


def _design_df(result: FitResult) -> float:
    """A survey's degrees of freedom, which its figures' intervals take too."""
    covariance = result.covariance
    kind = covariance.within if isinstance(covariance, PooledCovariance) else covariance.kind
    return (covariance.error_df or np.inf) if kind == "survey" else np.inf


def judge(
    result: FitResult,
    predictions: Predictions | Pooled,
    kind: str,
    title: JudgedOn | LaterRows,
    notes: list[Note],
    n_unseen: int = 0,
) -> Evaluation:
    """The figures, with what a reader should know of them."""
    notes = list(notes)
    if n_unseen:
        notes.append(UnseenLevels(n_unseen))
    if result.n_strata is not None:
        notes.append(WithinSets())
    if result.family.has_event:
        notes.append(EventJudged(result.event))
    df = _design_df(result)
    metrics = measure(predictions, result.classes, result.family.ordered, critical_value(0.95, df))
    if isinstance(predictions, Predictions) and predictions.sets is not None:
        # Within sets the intercept is zero, whatever the model.
        idle = [name for name in metrics.scores if name.startswith("calibration_intercept")]
        metrics.scores.update(accuracy_by_set(predictions) | dict.fromkeys(idle, np.nan))
    return Evaluation(
        metrics,
        kind,
        sentence(title),
        tuple(sentences(notes)),
        df=df,
        card=result.scorer.card,
        predictions=predictions,
        held_out=title.held_out if isinstance(title, JudgedOn) else None,
    )
