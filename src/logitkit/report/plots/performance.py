"""Pictures of an evaluation."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from logitkit.arrays import Floats
from logitkit.evaluation.curves import Curves
from logitkit.report.evaluation import Evaluation
from logitkit.report.plots.style import GUIDE, axes, class_name, colour, finish, line, marker, text
from logitkit.report.text import count

_MOST_WRITTEN = 12  # classes whose counts fit into the cells
_MOST_NAMED = 40


def _each_class(
    ax: Axes,
    evaluation: Evaluation,
    points: Callable[[Curves], tuple[Floats, Floats]],
    score: tuple[str, str] | None = None,
    marked: bool = False,
    **style: Any,
) -> list[tuple[Any, str]]:
    """Draw a curve per class, and give the legend's entries."""
    metrics, keys = evaluation.metrics, []
    for place, (label, curves) in enumerate(metrics.curves.items()):
        marks: dict[str, Any] = {"marker": marker(place), "markersize": 4.5} if marked else {}
        (drawn,) = ax.plot(*points(curves), **line(place) | marks | style)
        name = text(label, 20) if len(metrics.curves) > 1 else "Model"
        if score is not None:
            several = score[0] in metrics.by_class
            value = metrics.by_class[score[0]][place] if several else evaluation[score[0]]
            if np.isfinite(value):
                name += f", {score[1]} {value:.{2 if several else 3}f}"
        keys.append((drawn, name))
    return keys


def _size(evaluation: Evaluation) -> tuple[float, float]:
    return 5.2, 4.3 + 0.1 * min(len(evaluation.metrics.curves), 12)


def _event(evaluation: Evaluation) -> str:
    (first, *others) = evaluation.metrics.curves
    return "each class" if others else class_name(first)


def roc(evaluation: Evaluation, ax: Axes | None) -> Axes:
    """Recall against false alarms."""
    ax = axes(ax, _size(evaluation))

    def points(curve: Curves) -> tuple[Floats, Floats]:
        return curve.roc[0], curve.roc[1]

    keys = _each_class(ax, evaluation, points, ("auc", "AUC"))
    keys.append((ax.plot([0, 1], [0, 1], **GUIDE)[0], "Guessing"))
    title = f"ROC curve ({evaluation.kind})"
    return finish(ax, title, "False positive rate", f"Recall of {_event(evaluation)}", keys)


def precision_recall(evaluation: Evaluation, ax: Axes | None) -> Axes:
    """Precision against recall, in the steps that average precision sums."""
    ax = axes(ax, _size(evaluation))

    def points(curve: Curves) -> tuple[Floats, Floats]:
        precision = curve.cuts["precision"]
        return np.r_[0, curve.cuts["recall"]], np.r_[precision[0], precision]

    keys = _each_class(ax, evaluation, points, ("average_precision", "AP"), drawstyle="steps-pre")
    if len(keys) == 1:
        rate = evaluation.metrics.by_class["n"][1] / evaluation["n"]
        keys.append((ax.axhline(rate, **GUIDE), "Guessing"))
    ax.set_ylim(0, 1.03)
    title = f"Precision and recall ({evaluation.kind})"
    return finish(ax, title, f"Recall of {_event(evaluation)}", "Precision", keys)


def calibration(evaluation: Evaluation, ax: Axes | None) -> Axes:
    """Observed against predicted rates: in tenths of the rows, and for two classes as a curve."""
    ax, curves = axes(ax, _size(evaluation)), evaluation.metrics.curves

    def points(curve: Curves) -> tuple[Floats, Floats]:
        return curve.calibration["predicted"], curve.calibration["observed"]

    possible = len(curves) == 1 and evaluation.predictions is not None
    smooth = evaluation._smooth_calibration() if possible else None
    style = {} if smooth is None else {"linestyle": "none"}
    keys = _each_class(ax, evaluation, points, ("calibration_slope", "slope"), True, **style)
    top = min(1.1 * max(np.max(points(curve)) for curve in curves.values()), 1.0)
    if smooth is not None:
        predicted, observed, low, high = smooth.values()
        ax.fill_between(predicted, low, high, color=colour(0), alpha=0.18, linewidth=0)
        keys.append((ax.plot(predicted, observed, **line(0))[0], "Smooth, 95% band"))
        top = max(top, predicted[-1])
    keys.append((ax.plot([0, top], [0, top], **GUIDE)[0], "Perfect"))
    title, x = f"Calibration ({evaluation.kind})", f"Predicted probability of {_event(evaluation)}"
    return finish(ax, title, x, "Observed rate", keys)


def lift(evaluation: Evaluation, ax: Axes | None) -> Axes:
    """The lift curve, from the first hundredth of the rows on, as it is noise before."""
    ax = axes(ax, _size(evaluation))

    def points(curve: Curves) -> tuple[Floats, Floats]:
        shown = curve.cuts["share_flagged"] >= 0.01
        return curve.cuts["share_flagged"][shown], curve.cuts["lift"][shown]

    keys = [*_each_class(ax, evaluation, points), (ax.axhline(1, **GUIDE), "Guessing")]
    x, y = "Share of rows, the most probable first", f"Lift of {_event(evaluation)}"
    return finish(ax, f"Lift ({evaluation.kind})", x, y, keys)


def decision(evaluation: Evaluation, ax: Axes | None) -> Axes:
    """Net benefit by threshold (Vickers and Elkin 2006)."""
    ax, curves = axes(ax, _size(evaluation)), list(evaluation.metrics.curves.values())
    keys = _each_class(
        ax, evaluation, lambda c: (c.decisions["threshold"], c.decisions["net_benefit"])
    )
    if len(curves) == 1:
        decisions = curves[0].decisions
        keys.append(
            (ax.plot(decisions["threshold"], decisions["treat_all"], **line(1))[0], "Act on all")
        )
    keys.append((ax.axhline(0, **GUIDE), "Act on none"))
    top = max(*(curve.decisions["net_benefit"].max() for curve in curves), 0.01)
    ax.set_ylim(-0.2 * top, 1.1 * top)
    x = f"Threshold on the probability of {_event(evaluation)}"
    return finish(ax, f"Decision curve ({evaluation.kind})", x, "Net benefit per row", keys)


def confusion(evaluation: Evaluation, ax: Axes | None) -> Axes:
    """The confusion matrix, shaded by the share of the true class so that a rare one shows."""
    cells, classes = evaluation.metrics.confusion, evaluation.metrics.classes
    side = float(np.clip(0.17 * len(classes) + 1.5, 4.4, 8))
    ax = axes(ax, (side + 0.8, side))
    shares = cells / np.maximum(cells.sum(1, keepdims=True), 1e-300)
    image = ax.imshow(shares, "Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
    ax.figure.colorbar(image, ax=ax, label="Share of the true class")
    ax.grid(visible=False)
    places = range(0, len(classes), -(-len(classes) // _MOST_NAMED))
    names = [text(classes[place], 16) for place in places]
    slanted = len(names) * (max(map(len, names)) + 1) > 32
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(places, names, **(slant if slanted else {}))
    ax.set_yticks(places, names)
    for (row, column), value in np.ndenumerate(cells) if len(classes) <= _MOST_WRITTEN else ():
        label, ink = count(round(value)), "white" if shares[row, column] > 0.55 else "black"
        size = min(11, 330 / len(classes) / len(count(round(cells.max()))))
        ax.text(column, row, label, ha="center", va="center", color=ink, fontsize=size)
    return finish(ax, f"Confusion matrix ({evaluation.kind})", "Predicted", "True")
