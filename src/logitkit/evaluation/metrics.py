"""The figures by which predictions are judged."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from logitkit.arrays import Floats
from logitkit.evaluation.pooling import Pooled, Tally
from logitkit.evaluation.predictions import Predictions
from logitkit.evaluation.ranking import Curves, Ranking
from logitkit.evaluation.within_folds import WithinFolds
from logitkit.notes import Note
from logitkit.notes.evaluation import NeverPredicted, NoRanking

_Z = NormalDist().inv_cdf(0.975)
_RATES = ("precision", "recall", "specificity", "f1")
_RANKED = ("auc", "average_precision", "lift", "calibration_slope", "calibration_intercept")


@dataclass(frozen=True)
class Metrics:
    """The scores, curves and confusion matrix of some predictions."""

    classes: tuple[Any, ...]
    scores: dict[str, float]
    confusion: Floats
    """True classes in rows."""
    by_class: dict[str, Floats]
    averages: dict[str, dict[str, float]]
    """Of the classes' figures: "macro" alike, and "weighted" by their sizes."""
    curves: dict[Any, Curves]
    """For each class against the rest; in a binary model, for the event."""
    notes: tuple[Note, ...]


def _ratio(part: Floats, whole: Floats) -> Floats:
    return np.asarray(np.divide(part, whole, out=np.zeros(len(part)), where=whole > 0))


def measure(predictions: Predictions | Pooled, classes: Sequence[Any], ordered: bool) -> Metrics:
    """A binary model's rates are its event's. With more classes they are macro averages."""
    confusion, losses = (
        predictions.sums if isinstance(predictions, Pooled) else Tally.of(predictions)
    )
    count, total = len(classes), float(confusion.sum())
    hits, actual, called = confusion.diagonal(), confusion.sum(1), confusion.sum(0)
    by_class = {
        "n": actual,
        "precision": _ratio(hits, called),
        "recall": _ratio(hits, actual),
        "specificity": _ratio(total - actual - called + hits, total - actual),
        "f1": _ratio(2 * hits, actual + called),
    }
    ranked, curves = np.full((len(_RANKED) + 1, count), np.nan), {}
    for label in range(int(count == 2), count):
        ranking = (
            predictions.ranking(label)
            if isinstance(predictions, Pooled)
            else Ranking(predictions, label)
        )
        area, error = ranking.auc()
        curves[classes[label]] = ranking.curves()
        if isinstance(predictions, Pooled) or predictions.folds is None:
            figures = (
                area,
                ranking.average_precision(),
                ranking.lift(),
                ranking.calibration_slope(),
                ranking.calibration_intercept(),
                error,
            )
        else:
            folds = WithinFolds(predictions, label)
            figures = *folds.scores(), ranking.calibration_intercept(), error
            curves[classes[label]] = curves[classes[label]]._replace(roc=folds.roc())
        ranked[:, label] = figures
    present = (actual + called) > 0
    averages = {
        kind: {name: float(np.average(by_class[name], weights=mass)) for name in _RATES}
        for kind, mass in (("macro", present), ("weighted", actual))
    }
    scores = {
        "n": total,
        "accuracy": float(hits.sum() / total),
        "baseline_accuracy": float(actual.max() / total),
        **(averages["macro"] if count > 2 else {name: float(by_class[name][1]) for name in _RATES}),
        "log_loss": float(losses[0] / total),
        "brier": float(losses[1] / total) / (2 if count == 2 else 1),
    }
    for name, values in zip(_RANKED, ranked, strict=False):
        known = values[~np.isnan(values)]
        scores[name] = float(known.mean()) if len(known) else np.nan
    if count == 2:
        low, high = np.clip(scores["auc"] + np.array([-_Z, _Z]) * ranked[-1, 1], 0, 1).tolist()
        scores |= {"auc_se": float(ranked[-1, 1]), "auc_low": low, "auc_high": high}
    else:
        by_class |= dict(zip((*_RANKED, "auc_se"), ranked, strict=True))
    if ordered:
        apart = abs(np.subtract.outer(np.arange(count), np.arange(count)))
        chance = float(actual @ apart**2 @ called / total)
        scores["mean_absolute_error"] = float((apart * confusion).sum() / total)
        scores["weighted_kappa"] = (
            1 - float((apart**2 * confusion).sum()) / chance if chance else np.nan
        )
    never = [
        label
        for label, unpredicted in zip(classes, (called == 0) & (actual > 0), strict=True)
        if unpredicted
    ]
    notes: list[Note] = []
    if never:
        notes.append(NeverPredicted(tuple(never), count == 2 and never == [classes[-1]]))
    if np.isnan(scores["auc"]) and np.count_nonzero(actual) > 1:
        notes.append(NoRanking())
    return Metrics(tuple(classes), scores, confusion, by_class, averages, curves, tuple(notes))
