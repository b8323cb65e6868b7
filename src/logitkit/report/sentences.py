"""A model's findings in plain sentences."""

from collections.abc import Sequence
from itertools import pairwise
from math import isfinite
from typing import TYPE_CHECKING, Any

import numpy as np

from logitkit.arrays import Floats
from logitkit.inference import FitResult
from logitkit.report.document import Lines, as_html
from logitkit.report.summary import alerts
from logitkit.report.text import count, p_value, ratio
from logitkit.report.topics import topics_of
from logitkit.runtime.printable import plain

if TYPE_CHECKING:
    from logitkit.inference.associations import Association, Shape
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


def _points(value: float) -> str:
    return f"{100 * value:.1f}" if abs(value) >= 0.001 else f"{100 * value:.1g}"


def _subject(association: "Association") -> str:
    name, _, values, step, _ = association.change
    if values is not None:
        return f"{name} {values[1]} rather than {values[0]}"
    assert step is not None
    return f"{name} {abs(step):,g} {'higher' if step > 0 else 'lower'}"


def _odds(result: FitResult, key: Any, figures: Floats) -> str:
    what = "odds of a higher level" if result.family.ordered else "odds"
    if key is not None and result.family.ordered:
        what = f"odds of being above the threshold {key}"
    elif key is not None:
        other = (
            "the classes' average" if result.coef_classes == result.classes else result.classes[0]
        )
        what = f"odds of {key} against {other}"
    limits = f", 95% interval {ratio(figures[1])} to {ratio(figures[2])}"
    return f"{what} {_TIMES} {ratio(figures[0])}{limits if isfinite(figures[1]) else ''}"


def _direction(change: float) -> str:
    return "more" if change > 0 else "less"


def _average(label: Any, change: Floats, limits: bool) -> str:
    """The words carry the sign, in the interval too."""
    text = f"{_points(abs(change[0]))} points {_direction(change[0])} likely"
    text += "" if label is None else f" to be {label}"
    if not limits or not isfinite(change[1]):
        return text
    near, far = change[1:] if change[0] > 0 else change[:0:-1]
    if near * far > 0:
        return f"{text} (95%: {_points(abs(near))} to {_points(abs(far))} {_direction(far)})"
    ends = (f"{_points(abs(end))} {_direction(end)}" for end in (near, far))
    return f"{text} (95%: {' to '.join(ends)})"


def _course(result: FitResult, name: str, shape: "Shape") -> str:
    """A curve in words: its ends, and the turns that are large enough to matter."""
    label, values, curve = shape
    least, turns = max(0.005, 0.1 * float(np.ptp(curve))), [0]
    for place in range(1, len(curve)):
        rising = len(turns) > 1 and curve[turns[-1]] > curve[turns[-2]]
        if len(turns) > 1 and (curve[place] >= curve[turns[-1]]) == rising:
            turns[-1] = place
        elif abs(curve[place] - curve[turns[-1]]) > least:
            turns.append(place)

    def point(place: int) -> str:
        share, value = curve[place], values[place]
        shown = f"{value:.3g}" if abs(value) < 1000 else f"{value:.0f}"
        return f"{share:.{0 if 0.05 < share < 0.95 else 1}%} at {shown}"

    subject = f"{name}: on average the probability of {result.outcome}"
    subject += "" if result.grouping else f" being {label}"
    if len(turns) == 1:
        return f"{subject} hardly changes, from {point(0)} to {point(-1)}."
    verbs = ["rises" if curve[b] > curve[a] else "falls" for a, b in pairwise(turns)]
    legs = [f"{verbs[0]} from {point(0)} to {point(turns[1])}"]
    legs += [
        f"then {verb} to {point(turn)}" for verb, turn in zip(verbs[1:], turns[2:], strict=True)
    ]
    return f"{subject} {', '.join(legs)}."


def _joint_test(association: "Association") -> str:
    if not isfinite(association.p_value):
        return ""
    name, p = association.change.column, association.p_value
    unclear = ", so the data are also compatible with no effect" if p > 0.05 else ""
    return f" Test of all the terms with {name}: p = {p_value(p)}{unclear}."


def _sentence(result: FitResult, association: "Association") -> str | None:
    change, odds, points, varies, _, shape, proportional = association
    if shape is not None:
        return _course(result, change.column, shape) + _joint_test(association)
    parts = []
    if len(odds) <= _MOST_CLASSES or result.family.ordered:
        parts = [_odds(result, key, each) for key, each in odds.items()]
    misleading = result.separated and result.firth  # the delta method is far off there
    if (shown := _worth_naming(result, points)) and proportional:
        limits = not (parts or misleading)
        parts.append(f"on average {', '.join(_average(*each, limits) for each in shown.items())}")
    text = f"{_subject(association)}: {'; '.join(parts)}."
    if not proportional and parts:
        return f"{text} That is an average over the thresholds, at which its effect differs."
    if not proportional:
        return f"{_subject(association)}: its effect differs from one threshold to the next."
    if not parts and points and result.null_direction is not None:
        reason = "not estimable, since the data never have that change with all else alike"
        return f"{_subject(association)}: {reason}.{_joint_test(association)}"
    if not parts:
        text = f"{change.column}: its odds ratio depends on other values."
        return text + _joint_test(association) if varies else None
    if varies:
        return f"{text} It differs from row to row.{_joint_test(association)}"
    if odds or misleading:
        unclear = bool(odds) and all(low <= 1 <= high for _, low, high in odds.values())
    else:
        unclear = all(low <= 0 <= high for _, low, high in points.values())
    return f"{text} The data are also compatible with no difference." if unclear else text


def _worth_naming(result: FitResult, points: dict[Any, Floats]) -> dict[Any, Floats]:
    """The event, the highest level, or the classes that change most."""
    points = {label: change for label, change in points.items() if isfinite(change[0])}
    if not points or result.family.by_class:
        largest = sorted(points, key=lambda label: -abs(points[label][0]))[:_MOST_CLASSES]
        return {label: points[label] for label in largest}
    return {None if result.family.has_event else result.classes[-1]: points[result.classes[-1]]}


def _words(result: FitResult) -> list[str]:
    estimates, prefixes = result.estimates, tuple(f"{name}[" for name in result.texts)
    places = np.flatnonzero([term.startswith(prefixes) for term in estimates.terms])
    coef = estimates.coef[:, places]
    sides = zip(result.coef_classes, coef, strict=True) if result.coef_classes else None
    lines = []
    for label, slopes in sides or [(result.classes[-1], coef[0]), (result.classes[0], -coef[0])]:
        strongest = [i for i in np.argsort(-slopes)[:_MOST_WORDS] if slopes[i] > 0]
        words = (estimates.terms[places[i]].rpartition("[")[2][:-1] for i in strongest)
        if strongest:
            lines.append(f"The words that point most to {label}: {', '.join(words)}.")
    return lines


def explanation(
    result: FitResult, associations: Sequence["Association"], total: int
) -> Explanation:
    """`total` counts the associations, shown or not."""
    topic = (
        f"{result.outcome} being {result.classes[-1]}"
        if result.family.has_event and not result.grouping
        else result.outcome
    )
    within = " within matched sets" if result.n_strata else ""
    lines = [
        *alerts(result),
        f"What goes with {topic}{within}, in {count(result.weight)} observations, comparing rows "
        "that are alike in the model's other variables:",
        *filter(None, (_sentence(result, association) for association in associations)),
    ]
    if total > len(associations):
        lines.append(f"These are the clearest {len(associations)} of {total:,} comparisons.")
    lines += [line for topic in topics_of(result) for line in topic.sentences(result)]
    if result.texts:
        lines += _words(result)
    if result.penalty is not None:
        lines.append("The penalty shrinks every effect towards no difference.")
    points = " Points are percentage points of probability." if result.n_strata is None else ""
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
