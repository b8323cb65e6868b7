"""The figures by which predictions are judged."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any

import numpy as np

from logitkit.arrays import Floats
from logitkit.evaluation.calibration import Calibration
from logitkit.evaluation.curves import Curves
from logitkit.evaluation.pooling import Pooled, Tally
from logitkit.evaluation.predictions import Predictions
from logitkit.evaluation.ranking import Ranking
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

    @classmethod
    def mean(cls, repeats: Sequence["Metrics"]) -> "Metrics":
        """Of several cross-validations of the same rows. The curves are the first one's."""

        def mean_of(values: Sequence[Any]) -> Any:
            if isinstance(values[0], dict):
                return {key: mean_of([each[key] for each in values]) for key in values[0]}
            mean = np.mean(values, axis=0)
            return mean if mean.ndim else float(mean)

        names = "scores", "confusion", "by_class", "averages"
        means = {name: mean_of([getattr(each, name) for each in repeats]) for name in names}
        return replace(repeats[0], **means)


def ranking_of(predictions: Predictions | Pooled, label: int) -> Ranking:
    """One class against the rest, all folds together."""
    if isinstance(predictions, Pooled):
        return predictions.ranking(label)
    return Ranking(predictions, label)


def _against_rest(predictions: Predictions | Pooled, label: int) -> tuple[dict[str, float], Curves]:
    """One class's scores of ranking and calibration, with their errors; and its curves."""
    ranking = ranking_of(predictions, label)
    calibration, curves = Calibration(ranking), Curves.of(ranking)
    ranked: Ranking | WithinFolds = ranking
    if isinstance(predictions, Predictions) and predictions.folds is not None:
        ranked = WithinFolds(predictions, label)
        slope, curves = ranked.calibration_slope(), curves._replace(roc=ranked.roc)
    else:
        slope = calibration.slope()
    estimates = {
        "auc": (ranked.auc(), ranking.auc_error(ranked.auc_influence())),
        "calibration_slope": slope,
        "calibration_intercept": calibration.intercept(),
    }
    scores = {"average_precision": ranked.average_precision(), "lift": ranked.lift()}
    for name, (value, error) in estimates.items():
        scores |= {name: value, f"{name}_se": error}
    return scores | {"ks": ranked.ks()}, curves


def _binary_scores(scores: dict[str, float], critical: float) -> dict[str, float]:
    """With Gini's coefficient and the 95% limits."""
    full = {"gini": 2 * scores["auc"] - 1}
    for name, value in scores.items():
        full[name] = value
        if name.endswith("_se"):
            figure, reach = name.removesuffix("_se"), critical * value
            limits = scores[figure] + np.array([-reach, reach])
            low, high = (limits.clip(0, 1) if figure == "auc" else limits).tolist()
            full |= {f"{figure}_low": low, f"{figure}_high": high}
    return full


def _ratio(part: Floats, whole: Floats) -> Floats:
    return np.asarray(np.divide(part, whole, out=np.zeros(len(part)), where=whole > 0))


def measure(
    predictions: Predictions | Pooled, classes: Sequence[Any], ordered: bool, critical: float = _Z
) -> Metrics:
    """A binary model's rates are its event's. With more classes they are macro averages.

    Intervals extend `critical` standard errors to each side.
    """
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
    ranked, curves = [], {}
    for label in range(int(count == 2), count):
        figures, curves[classes[label]] = _against_rest(predictions, label)
        ranked.append(figures)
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
    if count == 2:
        scores |= _binary_scores(ranked[0], critical)
    else:
        by_class |= {key: np.array([each[key] for each in ranked]) for key in (*_RANKED, "auc_se")}
        for name in _RANKED:
            known = by_class[name][~np.isnan(by_class[name])]
            scores[name] = float(known.mean()) if len(known) else np.nan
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
