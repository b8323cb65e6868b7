"""Variables, values and coefficients, named as a person would name them."""

import re
from collections.abc import Sequence
from itertools import product
from typing import Any

from logitkit.formula.design import Design, Part
from logitkit.formula.expressions import Variable
from logitkit.inference import FitResult
from logitkit.inference.changes import Change, holds_dates
from logitkit.report.text import figure, shortened

TIMES = "\N{MULTIPLICATION SIGN}"


def variable_label(design: Design, variable: Variable) -> str:
    """A column's own label, if it enters as it is or as a factor."""
    plain = variable.tree is None or variable.labels
    return design.label_of(variable.columns[0]) if plain else variable.name


def event_label(result: FitResult) -> str:
    """The event, or an ordinal model's highest level, such as churn = yes."""
    outcome, last = result.design.label_of(result.outcome), result.classes[-1]
    is_condition = result.target.tree is not None and str(last) == "True"
    return outcome if result.grouping or is_condition else f"{outcome} = {last}"


def scale_label(result: FitResult) -> str:
    """What the terms add up to."""
    return "log odds" if result.link == "logit" else "linear predictor"


def value_label(design: Design, column: str, value: Any) -> str:
    """One of a column's values. None is a gap."""
    known = design.formats.get(column)
    if value is None:
        return "missing"
    if known is not None and known.kind == "booleans" and value in (0, 1):
        return str(bool(value))
    if not isinstance(value, float):
        return str(value)
    if holds_dates(design, column):
        from logitkit.data.dates import date_text

        return date_text(value)
    return figure(value)


def change_labels(design: Design, change: Change) -> tuple[str, str, str]:
    """What changes, to what, and from what. A step is from nothing."""
    markers = design.imputation.indicators if design.imputation else {}
    if change.column in markers:
        return design.label_of(markers[change.column]), "missing", "known"
    name = design.label_of(change.column) if change.factor is None else change.factor.name
    if change.values is None:
        step = change.step or 1.0
        ways = ("lower", "higher")
        if holds_dates(design, change.column):
            ways = (
                ("days earlier", "days later") if abs(step) != 1 else ("day earlier", "day later")
            )
        return name, f"{abs(step):,.10g} {ways[step > 0]}", ""
    if change.factor is not None:
        return name, str(change.values[1]), str(change.values[0])
    before, after = (value_label(design, change.column, value) for value in change.values)
    return name, after, before


def _part_labels(design: Design, part: Part, alone: bool) -> list[str]:
    coding, label = design.codings[part.variable], variable_label(design, part.variable)
    if coding.levels is None:
        return [f"{label}: {field}" for field in coding.fields] if coding.fields else [label]
    against = f" vs {coding.levels[0]}" if part.reduced and alone else ""
    return [f"{label}: {level}{against}" for level in coding.levels[part.reduced :]]


def coefficient_labels(design: Design) -> dict[str, str]:
    """By each coefficient's name, such as race[T.black]: a label, such as race: black vs white."""
    labels = (
        f" {TIMES} ".join(reversed(pieces))
        for block in design.blocks
        for pieces in product(*(_part_labels(design, p, len(block) == 1) for p in reversed(block)))
    )
    return dict(zip(design.names(), labels, strict=True))


class CoefficientLabels:
    """Puts labels in place of the coefficients' names, in the first column of tables.

    Where a factor's labels are wider than `width`, its levels are listed under a heading.
    """

    def __init__(self, result: FitResult, width: int | None) -> None:
        design, self._width = result.design, width
        self._labels, self._under = coefficient_labels(design), dict[str, tuple[str, str]]()
        names = design.names()
        for (part, *others), span in zip(design.blocks, design.spans(), strict=True):
            levels, coded = design.codings[part.variable].levels, names[span.start : span.stop]
            if others or not (levels and part.reduced and width):
                continue
            if any(len(self._labels[name]) > width for name in coded):
                heading = f"{variable_label(design, part.variable)}, vs {levels[0]}"
                for name, level in zip(coded, levels[1:], strict=True):
                    self._under[name] = heading, f"  {level}"
        self._suffixes = [f" for {label}" for label in result.coef_classes or ()]

    def _label(self, name: str) -> str:
        for suffix in ("", *self._suffixes):
            if name.endswith(suffix) and (term := name.removesuffix(suffix)) in self._labels:
                return self._labels[term] + suffix
        return without_coding(name)

    def apply(self, rows: Sequence[Sequence[str]]) -> list[Sequence[str]]:
        """The rows, which their header leads, with their labels."""
        labelled, last_heading = [rows[0]], None
        for name, *cells in rows[1:]:
            heading, label = self._under.get(name) or (None, self._label(name))
            if heading is not None and heading != last_heading:
                labelled.append([heading, *[""] * len(cells)])
            labelled.append([shortened(label, self._width) if self._width else label, *cells])
            last_heading = heading
        return labelled


def without_coding(text: str) -> str:
    """A sentence, with any coefficient's name such as race[T.black] as race = black."""
    return re.sub(r"\[T\.((?:[^\[\]]|\[[^\[\]]*\])*)\]", r" = \1", text)


def in_a_list(names: Sequence[str], most: int = 8) -> str:
    """As a sentence lists them: a, b and c."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
