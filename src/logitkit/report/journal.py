"""Tables as a journal takes them: the document, and models side by side."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import ceil, isfinite, isnan, log10
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from logitkit.arrays import Floats
from logitkit.errors import OptionError, suggestion
from logitkit.formula.comparisons import RATIO_OF_RATIOS
from logitkit.formula.design import term_name
from logitkit.inference import FitResult
from logitkit.inference.changes import require_step
from logitkit.inference.joint_tests import joint_p_value
from logitkit.inference.odds import log_odds_ratios, odds_table
from logitkit.report.document import Document, Grid, Heading, Lines, Part
from logitkit.report.labels import (
    TIMES,
    coefficient_labels,
    event_label,
    variable_label,
    without_coding,
)
from logitkit.report.summary import alerts
from logitkit.report.text import count, ratio_with_interval
from logitkit.report.topics import topics_of

_MOST_ROWS = 500
_VISIBLE = 0.02  # the least log odds ratio that two decimals show

Key = tuple[str, str]
"""A row: its term's label, and its level or nothing."""


@dataclass(frozen=True, repr=False)
class JournalTable(Document):
    """A table of text cells. Print it, or take `to_markdown()`, `to_latex()` or `to_html()`."""

    title: str
    rows: Sequence[Sequence[str]]
    """Led by the header."""
    notes: Sequence[str]

    @property
    def table(self) -> pd.DataFrame:
        """The cells as a frame, whose index is the first column."""
        (corner, *header), *rows = self.rows
        index = pd.Index([row[0] for row in rows], name=corner)
        return pd.DataFrame([row[1:] for row in rows], index, header)

    def parts(self) -> list[Part]:
        return [Heading(self.title), Grid(self.rows), Lines(self.notes)]

    def to_dict(self) -> dict[str, Any]:
        """Plain data, fit for JSON."""
        return {"title": self.title, "rows": [*map(list, self.rows)], "notes": list(self.notes)}


class _Column(NamedTuple):
    """One model, or one class of it."""

    name: str
    cells: dict[Key, tuple[str, float]]
    """Each row's estimate and p-value."""
    result: FitResult


def journal_p_value(p: float) -> str:
    """To two digits, or three where it is small or near 0.05."""
    if isnan(p):
        return ""
    return "<0.001" if p < 0.001 else f"{p:.{3 if p < 0.1 else 2}f}"


def _coefficient(value: float, low: float, high: float) -> str:
    size = max(abs(each) for each in (value, low, high) if isfinite(each)) or 1.0
    value_text, *ends = (f"{x:z.{max(2, ceil(-log10(size)) + 1)}f}" for x in (value, low, high))
    return "{} ({} to {})".format(value_text, *ends) if isfinite(low) else value_text


def _cell(result: FitResult, figures: Floats, step: float) -> tuple[str, float]:
    """A cell's text and p-value, from an estimate, its limits and that p-value."""
    value, ends = figures[0] * step, np.sort(figures[1:3] * step)
    if isnan(value):
        return "", np.nan
    if result.link != "logit":
        return _coefficient(value, *ends), figures[3]
    with np.errstate(over="ignore"):
        return ratio_with_interval(*np.exp([value, *ends])), figures[3]


class _Layout:
    """The rows, steps and footnotes that the columns share."""

    def __init__(self, per: Mapping[str, float]) -> None:
        self._steps = {name: require_step(name, step) for name, step in per.items()}
        self.footnotes: dict[str, str] = {}

    def _step(self, name: str, figures: Floats) -> float:
        """A number's step: the chosen one, or else 1, unless the ratio would then show as 1.00."""
        size = float(np.nan_to_num(abs(figures[:3])).max())
        power = max(ceil(log10(_VISIBLE / size)), 0) if size else 0
        return self._steps.setdefault(name, 10.0**power)

    def _marked(self, cell: tuple[str, float], note: str) -> tuple[str, float]:
        mark = self.footnotes.setdefault(note, f"[{len(self.footnotes) + 1}]")
        return f"{cell[0]} {mark}", cell[1]

    def cells(
        self, result: FitResult, figures: Floats, output: int
    ) -> Iterator[tuple[Key, tuple[str, float]]]:
        """For one class, from the `log_odds_ratios` of the model's parametric part."""
        design, columns = (
            result.design,
            result.parametric.estimates.value_columns[: figures.shape[1]],
        )
        names, labels, plain = design.names(), coefficient_labels(design), design.plain_columns()
        for block, term, span in zip(design.blocks, design.terms, design.spans(), strict=True):
            (variable, reduced), *others = block
            title = f" {TIMES} ".join(variable_label(design, each) for each in term)
            if any(design.codings[each].fields for each in term):
                p = joint_p_value(result, design.term_columns()[term])
                yield (term_name(term), ""), ("curve", p)
                continue
            levels = None if others else design.codings[variable].levels
            if levels and reduced:
                yield (
                    (title, str(levels[0])),
                    (f"{int(result.link == 'logit')} (reference)", np.nan),
                )
            for place, column in enumerate(span):
                key, step = (labels[names[column]], ""), 1.0
                places = np.flatnonzero(columns == column)
                if levels:
                    key = title, str(levels[place + reduced])
                elif names[column] in plain and len(places):
                    step = self._step(names[column], figures[:, places])
                    key = title if step == 1 else f"{title}, per {step:,.10g}", ""
                if not len(places):
                    yield key, ("redundant", np.nan)
                    continue
                cuts = result.threshold_names if len(places) > 1 and result.family.ordered else [""]
                for cut, at in zip(cuts, places[output:], strict=False):
                    cell = _cell(result, figures[:, at], step)
                    if cell[0] and (note := self._note(result, column)):
                        cell = self._marked(cell, note)
                    yield (
                        (key[0], ", at ".join(filter(None, [key[1], cut]))),
                        (cell[0] or "varies", cell[1]),
                    )

    @staticmethod
    def _note(result: FitResult, column: int) -> str:
        at = result.comparisons[column].at if column in result.comparisons else ""
        if at == RATIO_OF_RATIOS:
            return f"This is {at}." if result.link == "logit" else ""
        return at and f"At {at}."


def _crude_figures(result: FitResult, level: float, method: str | None) -> Floats:
    table = odds_table(result, level, method, None).reindex(
        result.index()[: result.estimates.n_coef]
    )
    with np.errstate(divide="ignore"):
        logs = np.log(table[["crude_odds_ratio", "crude_low", "crude_high"]].to_numpy(float).T)
    return np.vstack([logs, table.crude_p_value.to_numpy(float)])


def _footer(results: Sequence[FitResult]) -> Iterator[tuple[str, list[str]]]:
    yield "Observations", [count(result.weight) for result in results]
    if all(result.family.has_event and not result.sampled for result in results):
        yield "Events", [count(result.totals[1]) for result in results]
    if any(isfinite(result.aic) for result in results):
        yield "AIC", [f"{result.aic:,.1f}" if isfinite(result.aic) else "" for result in results]


def _require_tabulable(results: Sequence[FitResult], per: Mapping[str, float]) -> None:
    if len({result.link == "logit" for result in results}) > 1:
        raise OptionError("Models with and without odds ratios cannot share a table.")
    for result in results:
        if result.design.flexible or result.texts or result.design.n_columns > _MOST_ROWS:
            raise OptionError(
                f"A table takes models of at most {_MOST_ROWS} coefficients, each with a meaning "
                "of its own, so none that is flexible or has text. See importance() and explain()."
            )
    numbers = [name for result in results for name in result.design.plain_columns()]
    for name in per:
        if name not in numbers:
            raise OptionError(f"No model has the number {name!r}. {suggestion(name, numbers)}")


def models_side_by_side(
    named: Mapping[str, FitResult],
    per: Mapping[str, float],
    level: float,
    method: str | None,
    crude: bool,
    p_values: bool,
) -> JournalTable:
    """A column for each model, or each class of one. `crude` leads with the last one's alone."""
    results, layout, columns = list(named.values()), _Layout(per), list[_Column]()
    _require_tabulable(results, per)
    fits = [(name, r, log_odds_ratios(r.parametric, level, method)) for name, r in named.items()]
    if crude:
        fits.insert(0, ("Crude", results[-1], _crude_figures(results[-1], level, method)))
    for name, result, figures in fits:
        for output, label in enumerate(result.coef_classes or [None]):
            against = "average" if result.coef_classes == result.classes else result.classes[0]
            heading = name
            if label is not None:
                heading = f"{label} vs {against}"
                if len(fits) > 1:
                    heading = f"{name}: {heading}"
            columns.append(_Column(heading, dict(layout.cells(result, figures, output)), result))
    p_values &= any(isfinite(p) for column in columns for _, p in column.cells.values())
    width, by_term = 1 + p_values, dict[str, dict[str, None]]()
    for term, level_name in (key for column in columns for key in column.cells):
        by_term.setdefault(term, {})[level_name] = None
    rows = [["Variable", *(each for c in columns for each in (c.name, "p")[:width])]]
    for term, levels in by_term.items():
        if "" not in levels:
            rows.append([term, *[""] * (width * len(columns))])
        for each in levels:
            cells = (column.cells.get((term, each), ("", np.nan)) for column in columns)
            texts = (text for value, p in cells for text in (value, journal_p_value(p))[:width])
            rows.append([f"  {each}" if each else term, *texts])
    for name, values in _footer([column.result for column in columns]):
        if crude and name == "AIC":  # the crude column is of many fits
            n_blank = len(results[-1].coef_classes or [None])
            values[:n_blank] = [""] * n_blank
        rows.append([name, *(text for value in values for text in (value, "")[:width])])
    notes = [f"{mark} {note}" for note, mark in layout.footnotes.items()]
    notes += dict.fromkeys(without_coding(line) for result in results for line in _notes(result))
    return JournalTable(_title(results, level), rows, notes)


def _notes(result: FitResult) -> Iterator[str]:
    yield from alerts(result.checked)
    for topic in topics_of(result):
        yield from topic.closing(result)
    if result.covariance.reason:
        yield result.covariance.reason


def _title(results: Sequence[FitResult], level: float) -> str:
    def subject(result: FitResult) -> str:
        outcome = result.design.label_of(result.outcome)
        if result.family.ordered:
            return f"a higher {outcome}"
        return event_label(result) if result.family.has_event else outcome

    what = "Odds ratios" if results[0].link == "logit" else "Coefficients"
    limits = "" if all(result.no_errors for result in results) else f" ({100 * level:g}% intervals)"
    return f"{what}{limits} for {', '.join(dict.fromkeys(map(subject, results)))}"
