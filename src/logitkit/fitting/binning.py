"""Learning bins from the outcome: for a fit, and again in each fold that chooses its penalty."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from logitkit.arrays import Floats
from logitkit.data.columns import Column, row_place
from logitkit.dataset import Training
from logitkit.errors import OptionError
from logitkit.evaluation.folds import Fold
from logitkit.families.base import weighted
from logitkit.fitting.model_frame import ModelFrame
from logitkit.fitting.spec import FitSpec
from logitkit.formula.bin_search import tally
from logitkit.formula.binned_terms import binnings, is_binned, learn_states
from logitkit.formula.design import Design
from logitkit.formula.expressions import Learned
from logitkit.formula.inputs import spread_rows
from logitkit.formula.learning import learn_design
from logitkit.formula.settings import read_bounds
from logitkit.formula.terms import Term
from logitkit.matrices import Source
from logitkit.optimize import Problem
from logitkit.penalties.penalty import Penalty

CHOSEN_BY_OUTCOME = (
    "Ordinary errors and tests do not hold for bins that the outcome chose. To get them, use s(x), "
    "or bins(x) with edges of your own."
)

_WEAK = 0.1  # the information value under which a variable is commonly called weak
_SOME_SIGN, _BEYOND_DOUBT = 1.5, 3.0  # standard deviations above chance
_REDUNDANT = 0.9
_JITTER = 0.01  # with it, many columns on few rows still have an inverse
_CORRELATED_ROWS = 50_000


def learn_bins(terms: Sequence[Term], columns: Mapping[str, Column], frame: ModelFrame) -> Learned:
    """The states of the terms that learn from the outcome."""
    binned = [each for each in dict.fromkeys(v for term in terms for v in term) if is_binned(each)]
    if not binned:
        return {}
    if len(frame.classes) != 2:
        raise OptionError(
            f"Bins and scorecards need an outcome of two classes, not {len(frame.classes)}. Test "
            "for one of them, as in I(grade == 'bad') ~ ., or use cut() or s()."
        )
    trials = 1.0 if frame.trials is None else frame.trials
    counts = np.array([trials - frame.labels, frame.labels], np.float64)
    return learn_states(
        binned, columns, counts if frame.weights is None else counts * frame.weights
    )


def why_no_errors(design: Design) -> str | None:
    """Why no errors hold, if the outcome has chosen some bins or their values."""
    for variable, binning in binnings(design).items():
        if binning.trend is not None or design.codings[variable].levels is None:
            return CHOSEN_BY_OUTCOME
    return None


def screen(design: Design, source: Source, weights: Floats | None) -> dict[int, str]:
    """The columns that a scorecard leaves out before the fit, each with the reason."""
    names, found = design.names(), list(binnings(design).values())
    chi_squared = np.array([binning.chi_squared for binning in found])
    alike, kept, reasons = _correlations(source, weights), list[int](), {}
    for place in np.argsort(-chi_squared, kind="stable").tolist():
        rival = kept[int(alike[place, kept].argmax())] if kept else None
        if rival is not None and alike[place, rival] > _REDUNDANT:
            reasons[place] = f"redundant: correlation {alike[place, rival]:.2f} with {names[rival]}"
        else:
            kept.append(place)
    # A variable that is weak alone can matter beside the others, as its partial z shows.
    precision = np.linalg.inv(alike[np.ix_(kept, kept)] + _JITTER * np.eye(len(kept)))
    partial = precision @ np.sqrt(chi_squared[kept].clip(0)) / np.sqrt(precision.diagonal())
    for place, z in zip(kept, partial.clip(0).tolist(), strict=True):
        information = float(found[place].evidence()[1].sum())
        needed = found[place].by_chance(_BEYOND_DOUBT if information < _WEAK else _SOME_SIGN)
        if max(chi_squared[place], z * z) <= needed + 1e-9:
            chance = ", no more than chance gives" if information >= _WEAK else ""
            reasons[place] = f"weak: information value {information:.3f}{chance}"
    return reasons


def _correlations(source: Source, weights: Floats | None) -> Floats:
    rows = np.arange(source.n_rows) if weights is None else np.flatnonzero(weights)
    rows = rows[spread_rows(len(rows), _CORRELATED_ROWS)]
    values = source.take(rows).gathered().dot(slice(None), np.eye(source.n_columns))
    shares = np.ones(len(rows)) if weights is None else weights[rows]
    values -= np.average(values, 1, shares)[:, None]
    covariance = (values * shares) @ values.T / shares.sum()
    deviations = np.sqrt(np.maximum(covariance.diagonal(), 1e-18))
    correlations = covariance / deviations / deviations[:, None]
    np.fill_diagonal(correlations, 1.0)
    return np.asarray(correlations)


def held_signs(n_columns: int, left_out: Mapping[int, str]) -> Penalty:
    """The bounds under which evidence against the event never raises its odds."""
    bounds = np.zeros((2, n_columns))
    bounds[0] = [0.0 if place in left_out else -np.inf for place in range(n_columns)]
    return Penalty(bounds=bounds)


def rebinner(spec: FitSpec, training: Training) -> Callable[[Fold], tuple[Problem, Design]] | None:
    """From a fold to all the rows, in the bins of its training rows. None if it has no bins."""
    dataset, design = training.dataset, training.design
    if why_no_errors(design) is None:
        return None
    binned, problem, n_rows = binnings(design), dataset.problem, dataset.rows.source.n_rows
    homes = dataset.per_problem_row(np.arange(n_rows))
    others = {v.name for v in design.codings} - {v.name for v in binned}
    reference = {name: level for name, level in design.references().items() if name in others}

    def rebin(fold: Fold) -> tuple[Problem, Design]:
        weights = fold.train_weights
        if weights is None:
            weights = weighted(np.ones(len(homes)), problem.weights)[fold.train]
        labels = problem.labels[fold.train]
        counts = tally(homes[fold.train], weights * np.array([1 - labels, labels]), n_rows)
        anew, source = learn_design(
            list(dict.fromkeys(design.terms)),
            dataset.columns,
            n_rows,
            row_place,
            intercept=problem.intercept,
            reference=reference,
            learned=design.learned | learn_states(binned, dataset.columns, counts),
        )
        if spec.scorecard:
            penalty = held_signs(source.n_columns, screen(anew, source, counts.sum(0)))
        else:
            penalty = Penalty(bounds=read_bounds(spec.bounds, source.n_columns, anew.find))
        rows = dataset.rows._replace(source=source, penalty=penalty)
        return replace(dataset, rows=rows).problem, anew

    return rebin
