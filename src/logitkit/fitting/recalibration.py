"""A binary model with its intercept, and perhaps its slope, fitted anew to later rows."""

from dataclasses import replace

import numpy as np
from msgspec import structs

from logitkit.data.outcome import require_classes
from logitkit.data.table import Table
from logitkit.dataset import Dataset
from logitkit.errors import DataError, OptionError
from logitkit.fitting.assessment import encode_known, predict_known, read_known
from logitkit.fitting.baseline import baseline_of_table
from logitkit.fitting.detaching import detached
from logitkit.fitting.model_frame import ModelFrame
from logitkit.fitting.scorecard import in_whole_points, with_coefficients
from logitkit.inference import FitResult, SolutionSummary
from logitkit.inference.tables import AfterSelection
from logitkit.matrices import Dense
from logitkit.notes import Threshold
from logitkit.notes.scorecard import Recalibrated
from logitkit.optimize import Problem, solve_fully

_NO_ERRORS = "A recalibrated model has no errors or tests. Read those of the model that it is from."


def recalibrated(result: FitResult, table: Table, slope: bool) -> FitResult:
    """The model without rows. Its measures of fit and its baseline are those of the table."""
    if not result.family.has_event or result.n_strata is not None:
        raise OptionError("Only a binary model that has probabilities can be recalibrated.")
    result.require_no_random("Recalibration is", "Fit the model again on the later rows.")
    frame, notes = read_known(result, table)
    require_classes(frame.seen_classes(), result.outcome)
    dataset = _on_linear_predictor(result, frame, slope)
    solution = solve_fully(dataset.problem)
    summary = SolutionSummary.of(solution)
    shift = float(summary.coefficients.intercepts[0])
    stretch = float(summary.coefficients.slopes[0, 0]) if slope else 1.0
    if summary.separating or summary.aliased or not solution.converged or stretch <= 0:
        raise DataError(
            "On these rows the outcome does not rise with the score at a finite slope. Use more "
            "rows, recalibrate the intercept alone, or fit the model again."
        )
    intercepts, slopes, _ = result.scorer.predictor.coefficients
    coef = np.append(shift + stretch * intercepts, stretch * slopes)
    kept = (note for note in result.notes if note.kind == Threshold.__name__)
    new = replace(
        with_coefficients(detached(result), result.design, coef, _NO_ERRORS),
        totals=tuple(map(float, summary.totals)),
        null_loss=summary.null_loss,
        history=(),
        penalized_loglik=None,
        aliased=(),
        null_direction=None,
        sampled=frame.sampled,
        grouping=dataset.grouping(),
        n_dropped=table.n_rows - len(frame),
        notes=(Recalibrated(frame.size, shift, stretch), *notes, *kept),
    )
    if isinstance(rough := result.covariance, AfterSelection):  # a flexible model's bands
        errors = None if rough.pointwise is None else stretch * rough.pointwise
        new = new.with_covariance(structs.replace(rough, pointwise=errors))
    if new.card is not None:
        new = in_whole_points(new, _NO_ERRORS)
    labels, probabilities, _, weights, *_ = predict_known(new, frame)[0]
    of_true_class = np.maximum(probabilities[np.arange(len(labels)), labels], 1e-300)
    return replace(
        new, loss=-float(weights @ np.log(of_true_class)), baseline=baseline_of_table(new, table)
    )


def _on_linear_predictor(result: FitResult, frame: ModelFrame, slope: bool) -> Dataset:
    """The rows with the model's linear predictor as their one column, or as their offset."""
    eta, offset = encode_known(result, frame).score("linear"), frame.offset
    if not slope:
        eta, offset = eta[:, :0], eta[:, 0] + (0.0 if offset is None else offset)
    counts = frame.row_counts()
    rows = Problem(Dense(eta), frame.labels, counts, result.likelihood, frame.weights, offset)
    return Dataset(rows, {}, frame.index, frame.trials)
