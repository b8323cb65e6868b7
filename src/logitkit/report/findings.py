"""The findings as a table: each variable's effect in steps and labels that a person would use."""

from collections.abc import Sequence
from math import isfinite
from typing import Any

import numpy as np

from logitkit.arrays import Floats
from logitkit.inference import FitResult
from logitkit.inference.associations import Association, Finding
from logitkit.report.document import Grid, Heading, Lines, Part
from logitkit.report.labels import change_labels, event_label
from logitkit.report.text import points, ratio_with_interval, shortened

_MOST_CLASSES = 4  # with a column each
_LABEL_WIDTH = 42


def moved_most(result: FitResult, changes: dict[Any, Floats], most: int) -> dict[Any, Floats]:
    """The change for the event, for the highest level, or for the classes that change most."""
    known = {label: change for label, change in changes.items() if isfinite(change[0])}
    if known and not result.family.by_class:
        return {result.classes[-1]: known[result.classes[-1]]}
    return {label: known[label] for label in sorted(known, key=lambda k: -abs(known[k][0]))[:most]}


def signed_points(change: float) -> str:
    """A change in probability, in percentage points."""
    return f"{'-' if change < 0 else '+'}{points(abs(change))}" if isfinite(change) else ""


def _points_cell(change: Floats | None, with_limits: bool) -> str:
    if change is None:
        return ""
    if with_limits and np.isfinite(change).all():
        return "{} ({} to {})".format(*map(signed_points, change))
    return signed_points(change[0])


def _shown_classes(result: FitResult, findings: Sequence[Finding]) -> list[Any]:
    if result.n_strata is not None:
        return []
    if not result.family.by_class:
        return [result.classes[-1]]
    every = [each.points for finding in findings for each in finding.associations]
    moves = {k: np.nansum([abs(each[k][0]) for each in every]) for k in result.classes}
    largest = sorted(moves, key=lambda label: -moves[label])[:_MOST_CLASSES]
    return [label for label in result.classes if label in largest]


def effect_parts(
    result: FitResult, findings: Sequence[Finding], width: int = _LABEL_WIDTH
) -> list[Part]:
    """The table, with its heading and how to read it. `width` is that of its labels."""
    if not findings:
        return []
    every = [each for finding in findings for each in finding.associations]
    classes, by_class = _shown_classes(result, findings), result.family.by_class
    has_odds = not by_class and any(None in each.odds for each in every)
    doubtful = result.separated and result.firth  # the delta method is far off there

    def cells(finding: Finding, each: Association) -> list[str]:
        if each.is_vague and has_odds:
            return ["too uncertain to say", *[""] * len(classes)]
        odds = ratio_with_interval(*each.odds[None]) if None in each.odds else ""
        with_limits = not (odds or by_class or doubtful)
        changes = each.points if finding.proportional else {}
        row = [odds] if has_odds else []
        row += (_points_cell(changes.get(label), with_limits) for label in classes)
        if row and not any(row):
            row[0] = "varies" if each.varies else "not estimable"
        return row

    header = [shortened(str(label), 9) if by_class else "% points" for label in classes]
    if has_odds:
        has_limits = any(None in each.odds and isfinite(each.odds[None][1]) for each in every)
        header.insert(0, "Odds ratio (95% interval)" if has_limits else "Odds ratio")
    rows, blanks = [["Change", *header]], [""] * len(header)
    for finding in findings:
        last_heading = None
        for each in finding.associations:
            name, after, before = change_labels(result.design, each.change)
            label = f"{name}: {after} vs {before}" if before else f"{name}: {after}"
            if before and (len(finding.associations) > 1 or len(label) > width):
                if (heading := f"{name}, vs {before}") != last_heading:
                    rows.append([shortened(heading, width), *blanks])
                label, last_heading = f"  {after}", heading
            rows.append([shortened(label, width), *cells(finding, each)])
        if finding.n_omitted:
            rows.append([f"  and {finding.n_omitted:,} more", *blanks])
    key = _key(result, has_odds, bool(classes), any(each.varies for each in every))
    return [Heading("Effects, comparing rows that are otherwise alike"), Grid(rows), Lines([key])]


def _key(result: FitResult, has_odds: bool, has_points: bool, varying: bool) -> str:
    outcome, text = result.design.label_of(result.outcome), []
    event = event_label(result)
    if has_odds:
        what = f"a higher {outcome}" if result.family.ordered else event
        text.append(f"An odds ratio above 1 makes {what} more likely.")
        if varying:
            text.append("It is blank where an interaction makes it vary.")
    if has_points:
        figures, what = "% points are", event
        if result.family.by_class:
            figures, what = "The figures, in percentage points, are", "each class"
        text.append(f"{figures} the average change in the chance of {what}.")
    return " ".join([*text, "These are associations, which need not be causes."])
