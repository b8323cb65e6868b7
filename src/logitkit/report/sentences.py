"""A model's findings in plain sentences."""

from collections.abc import Sequence
from itertools import pairwise
from math import floor, isfinite, log10
from typing import Any

import numpy as np

from logitkit.arrays import Floats
from logitkit.formula.inputs import Population
from logitkit.inference import FitResult
from logitkit.inference.associations import (
    MOST_CLASSES,
    Association,
    Finding,
    Shape,
    shape_of,
    whole_p_value,
)
from logitkit.inference.changes import holds_dates
from logitkit.report.document import Lines, as_html
from logitkit.report.findings import moved_most
from logitkit.report.labels import (
    TIMES,
    change_labels,
    event_label,
    in_a_list,
    value_label,
    without_coding,
)
from logitkit.report.summary import alerts
from logitkit.report.text import count, p_value, percent, points, ratio_texts
from logitkit.report.topics import topics_of
from logitkit.runtime.printable import plain

_MOST_WORDS = 8
_MOST_LEGS = 4  # rises and falls of one curve
_VARIES = " It differs from row to row."
_FEW_VARIABLES = 8  # past this, those without a clear effect share one sentence


class Explanation(str):
    """Text, one finding to a line. A factor's levels are indented beneath it."""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return as_html([Lines(self.split("\n"))])


def _odds(result: FitResult, key: Any, figures: Floats) -> str:
    what = "odds of a higher level" if result.family.ordered else "odds"
    if key is not None and result.family.ordered:
        what = f"odds of being above the threshold {key}"
    elif key is not None:
        other = (
            "the classes' average" if result.coef_classes == result.classes else result.classes[0]
        )
        what = f"odds of {key} against {other}"
    ratio, *ends = ratio_texts(*figures)
    return f"{what} {TIMES} {ratio}" + (", 95% interval {} to {}".format(*ends) if ends else "")


def _direction(change: float) -> str:
    return "more" if change > 0 else "less"


def _average(label: Any, change: Floats, limits: bool) -> str:
    """An average change in probability, in words that carry its sign and its limits'."""
    text = f"{points(abs(change[0]))} points {_direction(change[0])} likely"
    text += "" if label is None else f" to be {label}"
    if not limits or not isfinite(change[1]):
        return text
    near, far = change[1:] if change[0] > 0 else change[:0:-1]
    if near * far > 0:
        return f"{text} (95%: {points(abs(near))} to {points(abs(far))} {_direction(far)})"
    ends = (f"{points(abs(end))} {_direction(end)}" for end in (near, far))
    return f"{text} (95%: {' to '.join(ends)})"


def _turns(curve: Floats, least: float) -> list[int]:
    """A curve's start, and the end of each rise or fall that is larger than `least`."""
    turns = [0]
    for place in range(1, len(curve)):
        rising = len(turns) > 1 and curve[turns[-1]] > curve[turns[-2]]
        if len(turns) > 1 and (curve[place] >= curve[turns[-1]]) == rising:
            turns[-1] = place
        elif abs(curve[place] - curve[turns[-1]]) > least:
            turns.append(place)
    return turns


def _course(result: FitResult, name: str, shape: Shape) -> str:
    """A curve in words: its ends, and the turns that are large enough to matter."""
    label, values, curve = shape
    least = max(0.005, 0.1 * float(np.ptp(curve)))
    while len(turns := _turns(curve, least)) > _MOST_LEGS + 1:
        least *= 1.2
    # Digits that are small beside the column's range say nothing.
    decimals = max(2 - floor(log10(float(np.ptp(values)) or 1.0)), 0)

    def point(place: int) -> str:
        value = float(values[place])
        if not holds_dates(result.design, name):
            value = round(value, max(decimals, 1 - floor(log10(abs(value) or 1.0))))
        return f"{percent(curve[place])} at {value_label(result.design, name, value)}"

    label_of = result.design.label_of
    subject = f"{label_of(name)}: on average the probability of {label_of(result.outcome)}"
    subject += "" if result.grouping else f" being {label}"
    if len(turns) == 1:
        return f"{subject} hardly changes, from {point(0)} to {point(-1)}."
    verbs = ["rises" if curve[b] > curve[a] else "falls" for a, b in pairwise(turns)]
    legs = [f"{verbs[0]} from {point(0)} to {point(turns[1])}"]
    legs += [
        f"then {verb} to {point(turn)}" for verb, turn in zip(verbs[1:], turns[2:], strict=True)
    ]
    return f"{subject} {', '.join(legs)}."


def _joint_test(name: str, p: float) -> str:
    if not isfinite(p):
        return ""
    unclear = ", so the data are also compatible with no effect" if p > 0.05 else ""
    return f" Test of all the terms with {name}: p = {p_value(p)}{unclear}."


def _is_unclear(result: FitResult, association: Association) -> bool:
    """Whether its intervals take in no difference."""
    _, odds, changes, *_ = association
    if odds or (result.separated and result.firth):
        return bool(odds) and all(low <= 1 <= high for _, low, high in odds.values())
    return bool(changes) and all(low <= 0 <= high for _, low, high in changes.values())


def _sentence(result: FitResult, association: Association, proportional: bool) -> str:
    change, odds, changes, varies, _ = association
    name, after, before = change_labels(result.design, change)
    subject = f"{name} {after} rather than {before}" if before else f"{name} {after}"
    if association.is_vague:
        return f"{subject}: too uncertain to say."
    parts = [_odds(result, key, each) for key, each in odds.items()]
    if (shown := moved_most(result, changes, MOST_CLASSES)) and proportional:
        limits = not (parts or (result.separated and result.firth))  # far off after separation
        averages = (
            _average(None if result.family.has_event else label, each, limits)
            for label, each in shown.items()
        )
        parts.append(f"on average {', '.join(averages)}")
    text = f"{subject}: {'; '.join(parts)}."
    if not proportional and parts:
        return f"{text} That is an average over the thresholds, at which its effect differs."
    if not proportional:
        return f"{subject}: its effect differs from one threshold to the next."
    if not parts and result.null_direction is not None:
        return (
            f"{subject}: not estimable, since the data never have that change with all else alike."
        )
    if not parts:
        return f"{subject}: its effect depends on other values."
    return text + _VARIES if varies else text


def _lines(result: FitResult, rows: Population, finding: Finding) -> tuple[list[str], bool]:
    """What there is to say of a variable, and whether the data leave its effect unclear."""
    column, associations, n_omitted, curved, proportional, *_ = finding
    name, first = result.design.label_of(column), associations[0]
    texts = [_sentence(result, each, proportional) for each in associations]
    if len(texts) + n_omitted == 1 and not (curved or first.varies):
        unclear = proportional and _is_unclear(result, first)
        if unclear and not first.is_vague:
            texts[0] += " The data are also compatible with no difference."
        return texts, unclear
    p = whole_p_value(result, column)
    told_as_curve = curved and proportional and result.n_strata is None
    if told_as_curve and (shape := shape_of(result, rows, column)):
        others = [
            f"  {text}"
            for text, each in zip(texts, associations, strict=True)
            if each.change.factor or None in (each.change.values or ())
        ]
        return [_course(result, column, shape) + _joint_test(name, p), *others], p > 0.05
    if len(texts) + n_omitted == 1:
        return [texts[0] + _joint_test(name, p)], p > 0.05
    whole = f"{name}, by level."
    if isfinite(p):
        effect = "makes no clear difference" if p > 0.05 else "makes a difference"
        whole = f"{name} as a whole {effect} (p = {p_value(p)})."
    if n_omitted:
        whole += (
            f" These are the most telling {len(texts)} of {len(texts) + n_omitted:,} comparisons."
        )
    if all(text.endswith(_VARIES) for text in texts):
        whole += " Its effect differs from row to row."
        texts = [text.removesuffix(_VARIES) for text in texts]
    return [whole, *(f"  {text}" for text in texts)], p > 0.05


def _of_stand_ins(
    result: FitResult, rows: Population, group: Sequence[Finding]
) -> tuple[list[str], bool]:
    """`_lines` for variables that hide each other's effects, and so are judged together."""
    first = group[0]
    p = whole_p_value(result, *(names := [first.column, *first.stand_ins]))
    text = f"{in_a_list([*map(result.design.label_of, names)])} stand in for each other."
    if isfinite(p):
        text += (
            f" Together they make {'no clear' if p > 0.05 else 'a'} difference (p = {p_value(p)})."
        )
    if first.together is not None and first.proportional:
        text += f" When they move together, {_sentence(result, first.together, True)}"
    alone = (line.strip() for each in group for line in _lines(result, rows, each)[0])
    return [f"{text} Each alone:", *(f"  {line}" for line in alone)], p > 0.05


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
    result: FitResult, rows: Population, findings: Sequence[Finding], n_untold: int
) -> Explanation:
    """The findings in sentences. `n_untold` counts the variables that matter less than these."""
    outcome, label_of = result.design.label_of(result.outcome), result.design.label_of
    if result.family.has_event and event_label(result) != outcome:
        outcome += f" being {result.classes[-1]}"
    within = " within matched sets" if result.n_strata else ""
    lines = [
        *map(without_coding, alerts(result)),
        f"What goes with {outcome}{within}, in {count(result.weight)} observations, comparing rows "
        "that are alike in the model's other variables:",
    ]
    unclear, groups = list[str](), dict[frozenset[str], list[Finding]]()
    for finding in findings:
        groups.setdefault(frozenset([finding.column, *finding.stand_ins]), []).append(finding)
    for group in groups.values():
        if group[0].stand_ins:
            told, is_unclear = _of_stand_ins(result, rows, group)
        else:
            told, is_unclear = _lines(result, rows, group[0])
        if is_unclear and len(findings) > _FEW_VARIABLES:
            unclear += (label_of(finding.column) for finding in group)
        else:
            lines += told
    if unclear:
        lines.append(f"The data are compatible with no effect of {in_a_list(unclear, 30)}.")
    if n_untold:
        lines.append(f"{n_untold:,} more variables matter less than these.")
    lines += [line for topic in topics_of(result) for line in topic.sentences(result)]
    if result.texts:
        lines += _words(result)
    if result.penalty is not None:
        lines.append("The penalty shrinks every effect towards no difference.")
    key = " Points are percentage points of probability." if result.n_strata is None else ""
    lines.append(f"These are associations, which need not be causes.{key}")
    return Explanation("\n".join(map(plain, lines)))
