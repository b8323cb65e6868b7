"""How later rows differ from a model's training rows, and how well it still predicts them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from math import isnan, nan, sqrt
from typing import TYPE_CHECKING, Any, NamedTuple

from logitkit.arrays import Floats
from logitkit.errors import listing
from logitkit.files.atomic import Location, write_bytes
from logitkit.report.document import Document, Grid, Heading, Lines, Part, for_json
from logitkit.report.labels import in_a_list
from logitkit.report.text import count, percent

if TYPE_CHECKING:
    import pandas as pd

MODERATE, LARGE = 0.1, 0.25
"""The stability indices from which a shift is commonly called so."""

_ON_PSI = "The population stability index (PSI) measures how far rows have moved between bins."
_ON_SHIFTS = f"By convention a shift is moderate from a PSI of {MODERATE}, and large from {LARGE}."
_CHANCE = 3.0  # times its mean, which chance alone seldom passes
_SHARES = {
    "gaps": "Gaps",
    "training_gaps": "Gaps in training",
    "new_levels": "New levels",
    "out_of_range": "Out of range",
}
_FIGURES = {
    "predicted": ("Predicted", ".1%"),
    "event_rate": ("Observed", ".1%"),
    "auc": ("AUC", ".3f"),
    "gini": ("Gini", "z.3f"),
    "ks": ("KS", ".3f"),
    "calibration_slope": ("Slope", "z.2f"),
}


class Drift(NamedTuple):
    """One column's bins, with their shares of the training rows and of the later ones."""

    bins: list[str]
    expected: Floats
    actual: Floats
    parts: Floats
    """Each bin's part of the stability index."""
    by_chance: float
    """The mean index of two samples of these sizes from one population."""
    gaps: float
    training_gaps: float
    new_levels: float
    out_of_range: float

    @property
    def psi(self) -> float:
        return float(self.parts.sum())

    @property
    def shift(self) -> str:
        """The size of the shift, in a word."""
        if isnan(self.psi):
            return "unknown"
        if self.psi >= MODERATE and self.psi < _CHANCE * self.by_chance:
            return "too few rows"
        return "large" if self.psi >= LARGE else "moderate" if self.psi >= MODERATE else "stable"

    def row(self) -> dict[str, Any]:
        """Its figures, as a frame or JSON has them."""
        return {key: getattr(self, key) for key in ("psi", "shift", *_SHARES)}

    def by_bin(self) -> dict[str, dict[str, float]]:
        """The bins that either side has rows in."""
        rows = zip(self.bins, *(part.tolist() for part in self[1:4]), strict=True)
        return {
            name: {"expected": e, "actual": a, "psi": psi} for name, e, a, psi in rows if e or a
        }


class Slice(NamedTuple):
    """All the rows, or those of one period or group."""

    n: float
    n_scored: float
    drift: dict[str, Drift]
    performance: dict[Any, dict[str, float]]
    """For the event, or for each of several classes against the rest. Empty without outcomes."""

    def to_dict(self) -> dict[str, Any]:
        """Plain data."""
        by_class = {str(label): figures for label, figures in self.performance.items()}
        return {
            "n": self.n,
            "n_scored": self.n_scored,
            "drift": {name: each.row() for name, each in self.drift.items()},
            "performance": next(iter(by_class.values()), None) if len(by_class) < 2 else by_class,
        }


Slices = Mapping[str, Mapping[str, Slice]]
"""By what splits the rows, and then by label."""


@dataclass(frozen=True, repr=False)
class Monitoring(Document):
    """The drift of a model's score and variables, and its performance where outcomes are known.

    Print it, or take its frames. Its `report` is an HTML page, and `to_dict` plain data.
    """

    outcome: str
    scores: tuple[str, ...]
    whole: Slice
    periods: Slices
    groups: Slices
    new_levels: Mapping[str, Mapping[str, float]]
    """The commonest, with their numbers of rows."""

    @property
    def drift(self) -> "pd.DataFrame":
        """By variable, after the score: psi, shift, and the shares of rows that need a look."""
        return _frame({name: each.row() for name, each in self.whole.drift.items()}, "variable")

    @property
    def bins(self) -> "pd.DataFrame":
        """By variable and bin: the expected and the actual share, and their part of the psi."""
        found = self.whole.drift.items()
        rows = {(name, b): row for name, each in found for b, row in each.by_bin().items()}
        return _frame(rows, "variable", "bin")

    @property
    def performance(self) -> "pd.DataFrame | None":
        """For the event, or by class: the rates, AUC, Gini, KS, calibration and Brier score."""
        return _frame(self.whole.performance, "class") if self.whole.performance else None

    @property
    def by_period(self) -> "pd.DataFrame | None":
        """Each period's rows, the psi of its score, and its performance."""
        return self._summaries(self.periods)

    @property
    def by_group(self) -> "pd.DataFrame | None":
        """Each group's rows, the psi of its score, and its performance."""
        return self._summaries(self.groups)

    def _summaries(self, slices: Slices) -> "pd.DataFrame | None":
        for name, found in slices.items():
            rows = {
                (label, key) if len(self.scores) > 1 else label: row
                for label, each in found.items()
                for key, row in self._by_score(each).items()
            }
            return _frame(rows, name, "score") if len(self.scores) > 1 else _frame(rows, name)
        return None

    def _by_score(self, rows: Slice) -> dict[str, dict[str, float]]:
        figures = [*rows.performance.values()] or [{}] * len(self.scores)
        pairs = zip(self.scores, figures, strict=True)
        return {name: {"n": rows.n, "psi": rows.drift[name].psi, **each} for name, each in pairs}

    def drift_by_slice(self) -> "pd.DataFrame":
        """`drift` for each period, or else for each group."""
        name, found = next(iter((self.periods or self.groups).items()))
        rows = {(k, v): each.row() for k, part in found.items() for v, each in part.drift.items()}
        return _frame(rows, name, "variable")

    def above(self, limit: float) -> list[str]:
        """The score and the variables whose psi passes a limit, or cannot be worked out."""
        return [name for name, each in self.whole.drift.items() if not each.psi <= limit]

    def findings(self) -> list[str]:
        """What has changed, in a few sentences."""
        whole, drift = self.whole, self.whole.drift
        lines = []
        for size in "large", "moderate":
            shifted = sorted(
                (n for n in drift if drift[n].shift == size), key=lambda n: -drift[n].psi
            )
            if shifted:
                shown = in_a_list([f"{name} ({drift[name].psi:.2f})" for name in shifted])
                lines.append(f"A {size} shift in {shown}.")
        if unclear := [n for n, each in drift.items() if each.shift in ("unknown", "too few rows")]:
            lines.append(f"Too few rows have a score to judge {listing(unclear)}.")
        lines = lines or [f"The score and every variable are stable, with a PSI under {MODERATE}."]
        if whole.n_scored < whole.n:
            lines.append(
                f"{count(whole.n - whole.n_scored)} of {count(whole.n)} rows have no score."
            )
        for name, levels in self.new_levels.items():
            commonest = ", ".join(f"{level} ({count(round(n))})" for level, n in levels.items())
            share = percent(drift[name].new_levels)
            lines.append(f"{name} has new levels in {share} of the rows, such as {commonest}.")
        if len(whole.performance) == 1:
            (figures,) = whole.performance.values()
            lines.append(
                f"In {count(figures['outcomes'])} rows with an outcome, the event rate is "
                f"{figures['event_rate']:.1%} where {figures['predicted']:.1%} was predicted."
            )
            if _is_off(figures):
                lines[-1] += " That is more than chance explains, so consider recalibrating."
        return lines

    def _drift_grid(self) -> Grid:
        rows = [
            [name, _text(each.psi, ".3f"), each.shift]
            + [_text(getattr(each, key), ".1%") for key in _SHARES]
            for name, each in self.whole.drift.items()
        ]
        return Grid([["Variable", "PSI", "Shift", *_SHARES.values()], *rows])

    def _slices_grid(self, title: str, slices: Mapping[str, Slice]) -> Grid:
        keys = list(_FIGURES) if self.whole.performance else []
        rows = [
            [
                label if len(self.scores) == 1 else f"{label}, {name.partition(': ')[2]}",
                count(round(row["n"])),
                _text(row["psi"], ".3f"),
                *(_text(row.get(key, nan), _FIGURES[key][1]) for key in keys),
            ]
            for label, each in slices.items()
            for name, row in self._by_score(each).items()
        ]
        return Grid([[title, "Rows", "Score PSI", *(_FIGURES[key][0] for key in keys)], *rows])

    def _sections(self) -> dict[str, list[Part]]:
        sections: dict[str, list[Part]] = {"Stability": [self._drift_grid()]}
        if self.whole.performance:
            sections["Performance"] = [self._slices_grid("", {"All rows": self.whole})]
        for name, slices in (*self.periods.items(), *self.groups.items()):
            parts = sections[f"By {name}"] = [self._slices_grid(name, slices)]
            known = {name, *(v for v, each in self.whole.drift.items() if each.shift == "large")}
            shifts = {
                label: [v for v, d in each.drift.items() if d.shift == "large" and v not in known]
                for label, each in slices.items()
            }
            # A group may always have differed from the rest, so that need not be a shift in time.
            how = "has a large shift" if name in self.periods else "is unlike the training rows"
            lines = [f"{label} {how} in {listing(v)}." for label, v in shifts.items() if v]
            if lines:
                parts.append(Lines(lines))
        return sections

    @property
    def _title(self) -> str:
        return f"{count(self.whole.n)} rows against those that trained the model of {self.outcome}"

    def parts(self) -> list[Part]:
        titled = (
            part for title, own in self._sections().items() for part in (Heading(title), *own)
        )
        return [Heading(self._title), Lines(self.findings()), *titled]

    def to_dict(self) -> dict[str, Any]:
        """Plain data, fit for JSON. What the rows do not determine is None."""

        def plain(slices: Slices) -> dict[str, Any] | None:
            return {
                k: each.to_dict() for found in slices.values() for k, each in found.items()
            } or None

        data = self.whole.to_dict() | {
            "bins": {name: each.by_bin() for name, each in self.whole.drift.items()},
            "new_levels": self.new_levels,
            "by_period": plain(self.periods),
            "by_group": plain(self.groups),
            "findings": self.findings(),
        }
        return dict(for_json(data))

    def report(self, path: Location, *, command: str | None = None) -> None:
        """Write the findings, the tables and their pictures as one offline HTML page.

        Args:
            path: Where to write it.
            command: The command that made it, to show at its end.

        Examples:
            >>> model.monitor(data).report("monitor.html")
        """
        from logitkit.report.page import Lead, Picture, Section, page
        from logitkit.report.plots import bins as plots

        drift, sections = self.whole.drift, {k: list[Any](v) for k, v in self._sections().items()}
        furthest = sorted(drift.keys() - self.scores, key=lambda name: (-drift[name].psi, name))
        sections["Stability"].append(
            [
                Picture.of(
                    partial(plots.shares, name, drift[name].by_bin()),
                    f"Each bin's share of the rows. The PSI of {name} is {drift[name].psi:.3f}.",
                )
                for name in (*self.scores[:3], *furthest[:5])
                if drift[name].shift != "unknown"
            ]
        )
        for name, slices in self.periods.items() if len(self.scores) == 1 else ():
            rows = {label: self._by_score(each)[self.scores[0]] for label, each in slices.items()}
            sections[f"By {name}"].append(
                [
                    Picture.of(partial(plots.over_time, title, rows, keys), f"{title}, by {name}.")
                    for title, keys in plots.TRENDS.items()
                    if any(keys.keys() <= row.keys() for row in rows.values())
                ]
            )
        verdict, *details = self.findings()
        content = page(
            f"Monitoring the model of {self.outcome}",
            self._title,
            Lead(verdict, _ON_PSI, details, _ON_SHIFTS),
            [Section(*each) for each in sections.items()],
            command,
        )
        write_bytes(path, content.encode())


def _is_off(figures: Mapping[str, float]) -> bool:
    """Whether the event rate is three standard errors and a tenth away from the predicted one."""
    predicted = figures["predicted"]
    variance = predicted * (1 - predicted)
    gap = abs(figures["event_rate"] - predicted)
    return gap > max(3 * sqrt(variance / figures["outcomes"]), 0.1 * variance)


def _text(value: float, style: str) -> str:
    return "" if isnan(value) else format(value, style)


def _frame(rows: Mapping[Any, Mapping[str, Any]], *levels: str) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame([*rows.values()], pd.Index([*rows])).rename_axis(list(levels))
