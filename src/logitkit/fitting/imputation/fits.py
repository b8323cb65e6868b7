"""Fitting each imputed data set, and making one model of the fits."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from logitkit.data.columns import Column, concatenated
from logitkit.dataset import Training
from logitkit.errors import (
    DataError,
    SeparationError,
    listing,
    quietly,
    separation_message,
)
from logitkit.fitting.encoding import Encoder
from logitkit.fitting.estimation import estimate
from logitkit.fitting.imputation.chain import Chain, gaps_in
from logitkit.fitting.model_frame import ModelFrame
from logitkit.formula.inputs import Population
from logitkit.inference import FitResult
from logitkit.inference.rubin import pooled_estimates
from logitkit.notes import Note, Separation
from logitkit.notes.imputation import ImputationsSeparated, MultiplyImputed
from logitkit.prediction import Means

_IN_A_FOLD = 5  # imputations, as its fit only predicts
_TO_SCORE = 20  # with far fewer, their noise would pass for a calibration slope below 1
_SCORED_CELLS = 50_000_000  # past this they are fewer all the same, to spare memory
_STACKED_ROWS = 50_000
_ASSUMPTIONS_TESTED = 3  # imputations, of which most have to reject
_NO_ROWS = (
    "This needs one table of rows, but the model is pooled over several imputed ones. Use Wald "
    "tests and intervals, or fit one of imputed_data()."
)


def fit_imputed(encoding: Encoder, frame: ModelFrame) -> FitResult:
    """The fits to several completions of a frame that has gaps, pooled."""
    spec = encoding.spec
    count = spec.imputations if spec.needs_errors else min(spec.imputations, _IN_A_FOLD)
    fits, stacked, rejected = list[FitResult](), list[Population](), []
    for training in imputed_trainings(encoding, frame, count):
        with quietly():  # the pooled fit's notes say it once
            fit = estimate(spec, training)
        if len(fits) < _ASSUMPTIONS_TESTED and fit.family.ordered:
            rejected.append(fit.complete.nonproportional)
        if not stacked or (len(stacked) + 1) * len(frame) <= _STACKED_ROWS:
            stacked.append(training.dataset.population())
        fits.append(replace(fit.without_rows(), means=Means(np.empty(0))))
    _require_poolable(fits, spec.needs_errors)
    first, rows = fits[0], _stack(fits[0], stacked, frame)
    gaps = tuple((name, len(lacking)) for name, lacking in gaps_in(frame.columns).items())
    helpers = tuple(name for name in frame.columns if name not in first.design.inputs)
    notes: list[Note] = [note for note in first.notes if not isinstance(note, Separation)]
    notes.append(MultiplyImputed(count, gaps, helpers))
    if separating := tuple(dict.fromkeys(name for fit in fits for name in fit.separating)):
        n_separated = sum(fit.separated for fit in fits)
        notes.append(ImputationsSeparated(separating, first.outcome, n_separated, count))
    return replace(
        first,
        estimates=pooled_estimates(fits),
        loss=float(np.mean([fit.loss for fit in fits])),
        penalized_loglik=None,
        separating=separating,
        nonproportional=_mostly_rejected(rejected),
        notes=tuple(notes),
        means=Means(lambda: rows.source.moments(rows.weights)[0]),
        predictor=None,
        no_rows=_NO_ROWS,
        stand_in=rows,
        completions=lambda: (each.dataset for each in imputed_trainings(encoding, frame, count)),
    )


def imputed_trainings(encoding: Encoder, frame: ModelFrame, count: int) -> Iterator[Training]:
    """The completed rows. All have the first's design, so that their coefficients mean the same."""
    frame, names = frame.observed().normalised(), encoding.formula.inputs
    imputations = Chain(encoding, frame).imputations(count)
    inputs = ({name: columns[name] for name in names} for columns in imputations)
    yield (training := encoding.encode(replace(frame, columns=next(inputs))))
    for columns in inputs:
        source = training.design.encode(columns, len(frame), frame.place)
        rows = training.dataset.rows._replace(source=source)
        yield training._replace(dataset=replace(training.dataset, rows=rows, columns=columns))


def _require_poolable(fits: Sequence[FitResult], needs_errors: bool) -> None:
    for fit in fits:
        if fit.penalty is not None and (needs_errors or fit.family.by_class):
            raise SeparationError(
                f"In an imputed data set: {separation_message(fit.separating, fit.outcome)} No "
                "estimates are finite, so none can be pooled. Merge levels, or drop the columns."
            )
        if odd := set(fit.aliased) ^ set(fits[0].aliased):
            raise DataError(
                f"Some imputed data sets cannot estimate {listing(sorted(odd))}, as too few rows "
                "are known to have it. Merge levels, or leave the term out."
            )


def _mostly_rejected(rejected: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """The terms that most of these tests reject, with their median p-values."""
    terms = dict.fromkeys(term for each in rejected for term in each)
    medians = {term: float(np.median([each.get(term, 1.0) for each in rejected])) for term in terms}
    return {term: p_value for term, p_value in medians.items() if p_value < 0.5}


def _stack(fit: FitResult, populations: Sequence[Population], frame: ModelFrame) -> Population:
    """Several completions as one population, over which effects are averaged."""
    count, first = len(populations), populations[0]
    columns = {
        name: concatenated([each.columns[name] for each in populations]) for name in first.columns
    }
    source = fit.design.encode(columns, count * len(frame), frame.place)
    offset, weights = (None if part is None else np.tile(part, count) for part in first[2:])
    return Population(source, columns, offset, weights)


def blind_completions(
    encoding: Encoder, frame: ModelFrame, beside: ModelFrame | None = None
) -> list[dict[str, Column]]:
    """Rows to be scored, imputed without any outcome. Those `beside` them help to impute."""
    whole, rows = frame, np.arange(len(frame))
    if beside is not None:
        both = {
            name: concatenated([frame.columns[name], beside.columns[name]])
            for name in frame.columns
        }
        whole = ModelFrame(both, np.append(frame.labels, beside.labels), frame.classes, None)
        if frame.clusters is not None and beside.clusters is not None:
            whole = whole.with_columns(cluster=np.append(frame.clusters, beside.clusters))
    chain = Chain(encoding, whole, uses_outcome=False)
    count = np.clip(_SCORED_CELLS // (len(frame) * len(frame.columns)), _IN_A_FOLD, _TO_SCORE)
    return [
        {name: column.take(rows) for name, column in columns.items()}
        for columns in chain.imputations(count)
    ]
