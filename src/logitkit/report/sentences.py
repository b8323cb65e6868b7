"""A model's findings in plain sentences."""

from collections.abc import Sequence
from math import isfinite
from typing import TYPE_CHECKING, Any

import numpy as np

from logitkit.arrays import Floats
from logitkit.inference import Findings
from logitkit.printable import plain
from logitkit.report.document import Lines, as_html
from logitkit.report.text import count

if TYPE_CHECKING:
    from logitkit.inference.associations import Association
    from logitkit.report.evaluation import Evaluation

_TIMES = "\N{MULTIPLICATION SIGN}"
_MOST_WORDS = 8
_MOST_CLASSES = 3  # named in one sentence


class Explanation(str):
    """Text, one finding to a line."""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return as_html([Lines(self.split("\n"))])


def _ratio(value: float) -> str:
    if not 0.01 <= value < 1e6:
        return f"{value:.2g}"
    return f"{value:,.{0 if value >= 100 else 3 if abs(value - 1) < 0.02 else 2}f}"


def _points(value: float) -> str:
    return f"{100 * value:.1f}" if abs(value) >= 0.001 else f"{100 * value:.1g}"


def _subject(own: "Association") -> str:
    name, _, values, step = own.change
    if values is not None:
        return f"{name} {values[1]} rather than {values[0]}"
    assert step is not None
    return f"{name} {abs(step):,g} {'higher' if step > 0 else 'lower'}"


def _odds(found: Findings, key: Any, ratio: Floats) -> str:
    what = "odds of a higher level" if found.family == "ordinal" else "odds"
    if key is not None and found.family == "ordinal":
        what = f"odds of being above the threshold {key}"
    elif key is not None:
        other = "the classes' average" if found.coef_classes == found.classes else found.classes[0]
        what = f"odds of {key} against {other}"
    limits = f", 95% interval {_ratio(ratio[1])} to {_ratio(ratio[2])}"
    return f"{what} {_TIMES} {_ratio(ratio[0])}{limits if isfinite(ratio[1]) else ''}"


def _average(label: Any, change: Floats, limits: bool) -> str:
    text = f"{_points(abs(change[0]))} points {'more' if change[0] > 0 else 'less'} likely"
    text += "" if label is None else f" to be {label}"
    if limits and isfinite(change[1]):
        text += f" (95%: {_points(change[1])} to {_points(change[2])})"
    return text


def _sentence(found: Findings, own: "Association") -> str | None:
    points = {label: change for label, change in own.points.items() if isfinite(change[0])}
    if points and found.family == "multinomial":
        largest = sorted(points, key=lambda label: -abs(points[label][0]))[:_MOST_CLASSES]
        points = {label: points[label] for label in largest}
    elif points:
        points = {
            None if found.family == "binary" else found.classes[-1]: points[found.classes[-1]]
        }
    odds = own.odds if len(own.odds) <= _MOST_CLASSES or found.family == "ordinal" else {}
    parts = [_odds(found, key, ratio) for key, ratio in odds.items()]
    if points:
        limits = not (odds or found.separated)  # under separation the delta method misleads
        averages = (_average(label, change, limits) for label, change in points.items())
        parts.append(f"on average {', '.join(averages)}")
    if not parts:
        return (
            f"{own.change.column}: its odds ratio depends on other values." if own.varies else None
        )
    text = f"{_subject(own)}: {'; '.join(parts)}."
    if odds or found.separated:
        unclear = bool(own.odds) and all(low <= 1 <= high for _, low, high in own.odds.values())
    else:
        unclear = all(low <= 0 <= high for _, low, high in own.points.values())
    if own.varies:
        text += " It differs from row to row."
    if unclear:
        text += f" The data are also compatible with no {'average ' * own.varies}difference."
    return text


def _words(found: Findings) -> list[str]:
    estimates, prefixes = found.estimates, tuple(f"{name}[" for name in found.texts)
    places = np.flatnonzero([term.startswith(prefixes) for term in estimates.terms])
    coef = estimates.coef[:, places]
    sides = zip(found.coef_classes, coef, strict=True) if found.coef_classes else None
    lines = []
    for label, own in sides or [(found.classes[-1], coef[0]), (found.classes[0], -coef[0])]:
        strongest = [i for i in np.argsort(-own)[:_MOST_WORDS] if own[i] > 0]
        words = (estimates.terms[places[i]].rpartition("[")[2][:-1] for i in strongest)
        lines += [f"The words that point most to {label}: {', '.join(words)}."] * bool(strongest)
    return lines


def explanation(found: Findings, associations: Sequence["Association"], total: int) -> Explanation:
    """`total` counts the associations, shown or not."""
    topic = (
        f"{found.outcome} being {found.classes[-1]}" if found.family == "binary" else found.outcome
    )
    within = " within matched sets" if found.n_strata else ""
    lines = [
        *found.warnings,
        f"What goes with {topic}{within}, in {count(found.weight)} observations, comparing rows "
        "that are alike in the model's other variables:",
        *filter(None, (_sentence(found, own) for own in associations)),
    ]
    if total > len(associations):
        lines.append(f"These are the clearest {len(associations)} of {total:,} comparisons.")
    if found.texts:
        lines += _words(found)
    if found.penalty is not None:
        lines.append("The penalty shrinks every effect towards no difference.")
    points = " Points are percentage points of probability." * (found.n_strata is None)
    lines.append(f"These are associations, which need not be causes.{points}")
    return Explanation("\n".join(map(plain, lines)))


def performance_sentence(evaluation: "Evaluation") -> str:
    """How well the model predicts, beside the simplest rival."""
    rows = (
        "the rows that it was fitted to"
        if evaluation.kind == "training"
        else "rows that it was not fitted to"
    )
    rows = (
        "the rows that it was given"
        if evaluation.kind == "test" and not evaluation.training
        else rows
    )
    text = (
        f"On {rows}, the model predicts the right class for {evaluation['accuracy']:.1%}, against "
        f"{evaluation['baseline_accuracy']:.1%} for always guessing the commonest."
    )
    area = f" Its AUC is {evaluation['auc']:.2f}, where 0.5 is chance and 1 is perfect."
    return text + area * isfinite(evaluation["auc"])
