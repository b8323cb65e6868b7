"""From binned columns to a scorecard: leaving some out, the fit, and whole points."""

from dataclasses import replace

import numpy as np

from logitkit.arrays import Floats
from logitkit.data.columns import row_place
from logitkit.dataset import Training
from logitkit.errors import OptionError
from logitkit.families.base import NO_CUTS
from logitkit.fitting.binning import CHOSEN_BY_OUTCOME, held_signs, screen
from logitkit.fitting.estimation import estimate
from logitkit.fitting.spec import FitSpec
from logitkit.formula.design import Design
from logitkit.inference import Estimates, FitResult
from logitkit.inference.covariance import Covariance
from logitkit.inference.estimates import NO_COLUMN
from logitkit.inference.maximum import blas_limit
from logitkit.penalties.penalty import NO_PENALTY
from logitkit.prediction import Means
from logitkit.prediction.card import MOST_POINTS, Card

_C = 0.5  # a light ridge. Independent evidence has a slope of -1, and none can run off


def estimate_scorecard(spec: FitSpec, training: Training) -> FitResult:
    """The model whose log-odds are exactly those of its whole points."""
    dataset, design = training.dataset, training.design
    if not dataset.rows.likelihood.family.has_event:
        raise OptionError("A scorecard is a binary model. Leave out family.")
    if not (abs(spec.base_points) <= MOST_POINTS and 1 <= spec.points_to_double <= MOST_POINTS):
        raise OptionError(
            f"points_to_double must be from 1 to {MOST_POINTS:,}, and base_points no larger."
        )
    mass = dataset.rows.weights if dataset.trials is None else dataset.trials
    with blas_limit(dataset.rows):
        reasons = screen(design, dataset.rows.source, mass)
    held = dataset.rows._replace(penalty=held_signs(design.n_columns, reasons))
    result = estimate(
        spec if spec.penalised else replace(spec, C=_C, scale=None),
        training._replace(dataset=replace(dataset, rows=held)),
    )
    scale = Card(float(spec.base_points), float(spec.base_odds), float(spec.points_to_double))
    card = in_whole_points(replace(result, card=scale), CHOSEN_BY_OUTCOME)
    kept, left_out = set(card.design.names()), {}
    for place, name in enumerate(design.names()):
        if name not in kept:
            reason = "redundant: beside the others it adds nothing, or the wrong sign"
            if result.estimates.coef[0, 1 + place]:
                reason = "redundant: beside the others it adds under a point"
            left_out[design.terms[place][0].name] = reasons.get(place, reason)
    return replace(_with_rows_encoded(card, result.shift[0]), left_out=left_out)


def with_coefficients(result: FitResult, design: Design, coef: Floats, reason: str) -> FitResult:
    """A binary model with another intercept and slopes, which have no errors for this `reason`."""
    estimates = Estimates(
        ("Intercept", *design.names()),
        np.arange(NO_COLUMN, design.n_columns),
        coef[None],
        NO_CUTS,
        covariance=Covariance(reason=reason),
    )
    return replace(result, design=design, estimates=estimates, predictor=None, intercept=True)


def in_whole_points(result: FitResult, no_errors: str) -> FitResult:
    """With each bin's value moved to where its points are whole, less the terms without points.

    Any rows that it holds are still encoded by the earlier design.
    """
    card, design, coefficients = result.card, result.design, result.scorer.predictor.coefficients
    assert card is not None
    learned, idle, means, intercept = {}, set(), [], coefficients.intercepts
    characteristics = card.characteristics(design, coefficients)
    for term, each, slope in zip(
        design.terms, characteristics, coefficients.slopes[0], strict=True
    ):
        shares = np.sum(each.binning.counts, 0) / np.sum(each.binning.counts)
        # The intercept makes up for the rounding, which a coarse scale would otherwise show.
        intercept = intercept + shares @ (
            slope * np.array(each.binning.values) + each.points / card.factor
        )
        if not each.points.any():
            idle.add(term)
            continue
        values = -each.points / (card.factor * slope) + 0.0
        learned[str(term[0].code)] = each.binning._replace(values=values.tolist())._asdict()
        means.append(shares @ values)
    smaller, columns = design.without(idle)
    unused = design.inputs.keys() - smaller.inputs.keys() - {*result.roles.values()}
    formats = {name: known for name, known in design.formats.items() if name not in unused}
    return with_coefficients(
        replace(result, means=Means(np.array(means))),
        replace(smaller, learned=learned, formats=formats),
        np.append(card.log_odds(card.points(intercept)), coefficients.slopes[0, columns]),
        no_errors,
    )


def _with_rows_encoded(result: FitResult, shift: float) -> FitResult:
    """With its rows encoded anew. `shift` is what `prevalence` has added to the intercept."""
    rows = result.rows().rows
    source = result.design.encode(result.rows().columns, rows.source.n_rows, row_place)
    dataset = replace(result.rows(), rows=rows._replace(source=source, penalty=NO_PENALTY))
    problem = dataset.problem
    logs = result.scorer.predictor.log_probabilities(
        problem.source, np.full(len(problem.labels), -shift)
    )
    losses = -np.where(problem.labels, logs[:, 1], logs[:, 0])
    loss = float(losses.sum() if problem.weights is None else losses @ problem.weights)
    return replace(result, dataset=dataset, means=Means(dataset.means()), loss=loss)
