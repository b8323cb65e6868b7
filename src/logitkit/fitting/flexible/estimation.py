"""A flexible fit, from a model frame to a result whose coefficients are tables of values."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from msgspec import structs

from logitkit.arrays import Floats, Integers
from logitkit.data.columns import Column, Factor
from logitkit.dataset import Training
from logitkit.fitting.encoding import Encoder
from logitkit.fitting.flexible.features import Text, features_of
from logitkit.fitting.flexible.selection import Choice, Selection
from logitkit.fitting.model_frame import ModelFrame
from logitkit.formula.codings import Coding
from logitkit.formula.design import Design, Part
from logitkit.formula.expressions import Learned, Variable
from logitkit.formula.inputs import Inputs
from logitkit.formula.syntax import Call, spelled, walk
from logitkit.formula.table_functions import CHOSEN
from logitkit.formula.tables import Curve
from logitkit.inference import FitResult, SolutionSummary
from logitkit.inference.conclusion import conclude_with
from logitkit.inference.solution_summary import null_loss
from logitkit.inference.tables import AfterSelection
from logitkit.matrices import Dense
from logitkit.notes.flexible import NothingFound, TermsDropped
from logitkit.optimize import Coefficients, Problem, Stop
from logitkit.optimize.backfitting.sweeps import Backfitting, Term
from logitkit.optimize.backfitting.table import TableTerm
from logitkit.runtime.threads import numerics, serial_blas

_NO_TESTS = (
    "The data chose the terms, so no tests or exact errors hold. shapes() has approximate "
    "intervals; for tests, fit a formula without flexible."
)


class _Fitted(NamedTuple):
    """A term as a design has it."""

    parts: tuple[tuple[Variable, Coding], ...]
    slopes: Floats
    errors: Floats


@serial_blas()
def fit_flexible(encoder: Encoder, frame: ModelFrame) -> FitResult:
    """Fit a flexible model. Its terms, knots, levels and penalties all come from these rows."""
    frame = encoder.prepared(frame)
    nothing = Dense(np.empty((len(frame), 0)))
    bare = encoder.dataset(frame, Design.plain([]), nothing, {})
    problem = bare.problem
    rows = None if frame.trials is None else bare.per_problem_row(np.arange(len(frame)))
    counts = None if frame.sampled else problem.weights
    groups = None if frame.groups is None else bare.per_problem_row(frame.groups)
    selection = Selection(
        _effective(problem) if frame.sampled else problem, counts, groups, encoder.spec.seed
    )
    learned: Learned = {}
    with numerics():
        for (variable,) in encoder.formula.terms:
            column = frame.columns[variable.columns[0]]
            for feature in features_of(
                variable, column if rows is None else column.take(rows), encoder.formats
            ):
                selection.offer(feature)
                if isinstance(feature, Text):
                    learned |= feature.learned
        selection.run()
        terms, coefficients = _tables(selection, encoder.spec.needs_errors)
    history = selection.fit.history
    del selection
    design = _design(terms, learned, frame.columns).with_formats(encoder.formats)
    source = design.encode(frame.columns, len(frame), frame.place) if terms else nothing
    dataset = encoder.dataset(frame, design, source, Inputs(design, source, frame.columns))
    training = encoder.training(dataset, design, frame.classes)
    errors = np.hstack([np.empty((len(coefficients.slopes), 0)), *(term.errors for term in terms)])
    covariance = AfterSelection(reason=_NO_TESTS, pointwise=errors if errors.size else None)
    result = conclude_with(_summary(training, coefficients, history), training, covariance, True)
    unused = tuple(name for name in encoder.formula.inputs if name not in design.inputs)
    if not terms:
        return result.with_notes(NothingFound())
    return result.with_notes(TermsDropped(unused)) if unused else result


def _effective(problem: Problem) -> Problem:
    """Unequal sampling weights carry the information of fewer rows (Kish 1965)."""
    weights = np.asarray(problem.weights)
    return problem._replace(weights=weights * (weights.sum() / weights.dot(weights)))


def _against_first(fit: Backfitting, values: Floats) -> Floats:
    return values if len(values) == fit.problem.likelihood.outputs else values[1:] - values[0]


def _tables(selection: Selection, needs_errors: bool) -> tuple[list[_Fitted], Coefficients]:
    """Each term about its mean, which is also its value for a level that no row had."""
    fit, intercepts, terms = selection.fit, selection.fit.intercepts.copy(), []
    tables = [term for term in fit.terms if isinstance(term, TableTerm)]
    variances: dict[Term, Floats] = {}
    if needs_errors:
        variances.update(zip(tables, fit.variances(tables), strict=True))
    for term in fit.terms:
        choice, values = selection.choices[term], term.values
        variance = variances.get(term, np.zeros_like(values))
        if isinstance(term, TableTerm):
            mass = np.bincount(term.cells, fit.problem.weights, term.n_cells)
            centre = values @ mass / mass.sum()
            values = values - centre[:, None]
            if len(choice.parts) == 1 and not mass[-1]:
                values[:, -1] = 0
            choice = _straightened(choice, _against_first(fit, values))
        else:
            centre = values[:, -1]
        intercepts += centre
        if len(variance) > fit.problem.likelihood.outputs:
            variance = variance[1:] + variance[0]
        slopes = _against_first(fit, values)[:, choice.columns]
        terms.append(_Fitted(choice.parts, slopes, np.sqrt(variance[:, choice.columns])))
    slopes = np.hstack(
        [np.empty((fit.problem.likelihood.outputs, 0)), *(term.slopes for term in terms)]
    )
    return terms, Coefficients(_against_first(fit, intercepts), slopes, fit.cuts)


def _straightened(choice: Choice, values: Floats) -> Choice:
    """A curve without the knots at which it does not bend. Three stay, to carry its errors."""
    (variable, curve), *_ = choice.parts
    if not isinstance(curve, Curve) or len(curve.knots) < 4:
        return choice
    knots, heights = np.array(curve.knots), values[:, choice.columns[:-1]]
    shares = np.diff(knots)[:-1] / (knots[2:] - knots[:-2])
    chords = heights[:, :-2] * (1 - shares) + heights[:, 2:] * shares
    kept = np.concatenate([[True], (abs(heights[:, 1:-1] - chords) > 1e-7).any(0), [True]])
    kept[[len(knots) // 4, len(knots) // 2, 3 * len(knots) // 4]] = True
    columns: Integers = choice.columns[np.append(kept, True)]
    return Choice(((variable, structs.replace(curve, knots=tuple(knots[kept].tolist()))),), columns)


def _design(terms: list[_Fitted], texts: Learned, columns: Mapping[str, Column]) -> Design:
    codings = dict(part for term in terms for part in term.parts)
    calls = (
        spelled(node) for each in codings for node in walk(each.tree) if isinstance(node, Call)
    )
    names = (name for variable in codings for name in variable.columns)
    return Design(
        codings,
        tuple(tuple(Part(variable) for variable, _ in term.parts) for term in terms),
        tuple(tuple(variable for variable, _ in term.parts) for term in terms),
        {call: texts.get(call, CHOSEN) for call in calls},
        {name: "labels" if isinstance(columns[name], Factor) else "numbers" for name in names},
        flexible=True,
    )


def _summary(
    training: Training, coefficients: Coefficients, history: list[float]
) -> SolutionSummary:
    """The loss is that of the tables as they will score rows, whose numbers fitting had rounded."""
    problem = training.dataset.problem
    likelihood, (intercepts, slopes, cuts) = problem.likelihood, coefficients
    with numerics():
        eta = problem.source.dot(slice(None), slopes) + intercepts[:, None]
        eta += 0 if problem.offset is None else problem.offset
        loss = likelihood.terms(eta, cuts, likelihood.encode(problem.labels), problem.weights).loss
    totals = problem.totals()
    return SolutionSummary(
        likelihood,
        True,
        coefficients,
        Stop.CONVERGED,
        history,
        [],
        [],
        totals,
        loss,
        null_loss(problem),
    )
