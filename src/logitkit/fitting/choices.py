"""How a conditional model is judged: within its sets, and set by set."""

from math import exp, lgamma

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.evaluation import Predictions
from logitkit.fitting.model_frame import ModelFrame
from logitkit.matrices import Stored
from logitkit.optimize.objective import Rows
from logitkit.optimize.objectives.conditional import Conditional, informative_rows
from logitkit.runtime.scrambling import scrambled
from logitkit.runtime.threads import numerics


def within_sets(frame: ModelFrame, eta: Floats, numbers: Integers) -> Predictions:
    """Each row's chance of being among its set's cases. As many rows as it has cases are picked.

    Sets without both outcomes are left out. `numbers` are as in `ModelFrame.beside`.
    """
    scores = frame.beside(np.column_stack([eta, eta]), None, None, np.arange(len(frame)))
    homes = np.asarray(scores.rows)
    sets = np.asarray(frame.strata)[homes]
    rows, sizes = informative_rows(sets, scores.labels)
    scores = scores._replace(rows=numbers[homes], sets=sets).take(rows)
    labels, weights, eta = scores.labels, scores.weights, eta[homes][rows]
    with numerics():
        chances = Conditional(Rows(Stored(eta[None]), labels, weights, None), sizes).chances(
            np.ones(1)
        )
    # Ties are broken at random, as the order of the rows may give the cases away.
    order = np.lexsort((scrambled(rows, 0), -eta, sets[rows]))
    starts, ahead = sizes.cumsum() - sizes, weights[order].cumsum() - weights[order]
    places = np.add.reduceat(weights * labels, starts) + ahead[starts]
    decided = np.empty(len(rows), np.intp)
    decided[order] = ahead < places.repeat(sizes)
    return scores._replace(probabilities=np.column_stack([1 - chances, chances]), decided=decided)


def accuracy_by_set(predictions: Predictions) -> dict[str, float]:
    """The share of the sets whose cases are the most probable rows, and that of guessing.

    A tie counts for the chance that a guess among the tied rows would be right.
    """
    sets = np.unique(np.asarray(predictions.sets, np.intp), return_inverse=True)[1]
    chances, cases = predictions.probabilities[:, 1].astype(np.float32), predictions.labels == 1
    last_case, first_other = np.full(sets.max() + 1, np.inf), np.full(sets.max() + 1, -np.inf)
    np.minimum.at(last_case, sets[cases], chances[cases])
    np.maximum.at(first_other, sets[~cases], chances[~cases])

    def guessed(among: Floats) -> Floats:
        counts = [np.bincount(sets, among * side) for side in (cases, ~cases)]
        pairs, places = np.unique(counts, axis=1, return_inverse=True)
        odds = [exp(lgamma(k + 1) + lgamma(m + 1) - lgamma(k + m + 1)) for k, m in pairs.T]
        return np.array(odds)[places.ravel()]

    right = guessed(predictions.weights * (chances == last_case[sets])) * (last_case >= first_other)
    return {
        "accuracy": float(right.mean()),
        "baseline_accuracy": float(guessed(predictions.weights).mean()),
        "n_sets": float(len(right)),
    }
