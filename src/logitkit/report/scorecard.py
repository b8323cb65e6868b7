"""The table of a model's bins, and a scorecard as a document."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, nan
from pathlib import Path
from typing import Any

import numpy as np

from logitkit.data.dates import date_text
from logitkit.errors import OptionError
from logitkit.files.atomic import Location, write_bytes
from logitkit.formula.binned_terms import binnings
from logitkit.formula.binning import Binning
from logitkit.formula.edges import exact_text
from logitkit.inference import FitResult
from logitkit.report.document import Document, Grid, Heading, Lines, Part, for_json
from logitkit.report.text import count, shortened

Rows = dict[str, dict[str, Any]]
"""A variable's figures, by bin."""

_NAME_WIDTH = 34
_CUT_SHORT = "Long lists of levels are cut short. bins(), --json and a card's file have them whole."
_LONGEST_CELL = 32_767


def bin_rows(result: FitResult) -> dict[str, Rows]:
    """The bins that have training rows, by variable. A scorecard's have their points too."""
    tables = {}
    for place, (variable, binning) in enumerate(binnings(result.design).items()):
        known = result.design.formats.get(variable.columns[0])
        names = binning.names(spell=date_text if known and known.holds_dates else exact_text)
        if known and known.kind == "booleans" and list(binning.edges) == [1]:
            names[:2] = "False", "True"
        columns = _figures(binning)
        if result.card is not None:
            columns["points"] = result.scorer.characteristics[place].points.tolist()
        tables[variable.name] = {
            name: {key: values[at] for key, values in columns.items()}
            for at, name in enumerate(names)
            if columns["n"][at]
        }
    return tables


def _figures(binning: Binning) -> dict[str, list[float]]:
    sizes, events = np.sum(binning.counts, 0), np.array(binning.counts[1])
    ends = [nan] * (binning.n_ordinary + 1) if binning.levels else [-inf, *binning.edges, inf]
    woe, iv = binning.evidence()
    return {
        "low": [*ends[:-1], *binning.special, nan],
        "high": [*ends[1:], *binning.special, nan],
        "n": sizes.tolist(),
        "share": (sizes / sizes.sum()).tolist(),
        "events": events.tolist(),
        "event_rate": (events / np.where(sizes > 0, sizes, 1.0)).tolist(),
        "woe": woe.tolist(),
        "iv": iv.tolist(),
    }


def plain_rows(tables: dict[str, Rows]) -> list[dict[str, Any]]:
    """One record for each bin, fit for JSON."""
    return [
        {"variable": name, "bin": label} | for_json(row)
        for name, rows in tables.items()
        for label, row in rows.items()
    ]


def bin_grids(tables: dict[str, Rows], brief: bool) -> list[Part]:
    """A table for each variable. A `brief` one cuts a long list of levels short, and says so."""

    def cells(label: str, row: dict[str, Any]) -> list[str]:
        figures = [count(round(row["n"])), f"{row['event_rate']:.1%}", f"{row['woe']:z.3f}"]
        if "points" in row:
            figures.append(str(row["points"]))
        return [f"  {shortened(label, _NAME_WIDTH) if brief else label}", *figures]

    parts: list[Part] = []
    for name, rows in tables.items():
        body = [cells(*each) for each in rows.items()]
        title = f"{name} (IV {sum(row['iv'] for row in rows.values()):.3f})"
        parts.append(Grid([[title, "Rows", "Event rate", "WoE", "Points"][: len(body[0])], *body]))
    if brief and any(len(label) > _NAME_WIDTH for rows in tables.values() for label in rows):
        parts.append(Lines([_CUT_SHORT]))
    return parts


def scale_lines(result: FitResult) -> list[str]:
    """How to read a card."""
    card = result.card
    assert card is not None
    return [
        f"Base points: {base_of(result)}. Add the points of one bin of each variable. A gap that "
        "has no bin adds none.",
        f"{card.base_points:g} points are odds of {card.base_odds:g} to 1 against the event, and "
        f"{card.points_to_double:g} more double those odds.",
    ]


def base_of(result: FitResult) -> int:
    """The points that every row of a card starts from."""
    assert result.card is not None
    return result.card.base(result.scorer.predictor.coefficients)


@dataclass(frozen=True, repr=False)
class Scorecard(Document):
    """A scorecard to hand on. Print it, or `save` it as Markdown or a workbook."""

    result: FitResult

    def _lines(self) -> list[str]:
        left_out = (f"Left out: {name} ({why})" for name, why in self.result.left_out.items())
        return [*scale_lines(self.result), *left_out]

    @property
    def _title(self) -> str:
        return f"Scorecard ({self.result.event})"

    def parts(self) -> list[Part]:
        grids = bin_grids(bin_rows(self.result), brief=False)
        return [Heading(self._title), Lines(self._lines()), *grids]

    def to_workbook(self) -> bytes:
        """An xlsx file, with the points on one sheet and how to read them on another."""
        from xlsxwriter import Workbook

        records = plain_rows(bin_rows(self.result))
        keys = [
            "variable",
            "bin",
            "points",
            "low",
            "high",
            "n",
            "events",
            "event_rate",
            "woe",
            "iv",
        ]
        sheets: dict[str, Sequence[Sequence[Any]]] = {
            "Points": [
                keys,
                ["(base)", None, base_of(self.result)],
                *([record[key] for key in keys] for record in records),
            ],
            "Notes": [[line] for line in (self._title, *self._lines())],
        }
        if any(len(record["bin"]) > _LONGEST_CELL for record in records):
            raise OptionError("A bin has too many levels for a cell of a sheet. Write Markdown.")
        content = io.BytesIO()
        with Workbook(content, {"in_memory": True}) as book:
            bold = book.add_format({"bold": True})
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                sheet.add_write_handler(str, lambda own, *cell: own.write_string(*cell))
                sheet.set_column(0, 1, 28)
                sheet.freeze_panes(1, 0)
                for place, row in enumerate(rows):
                    sheet.write_row(place, 0, row, None if place else bold)
        return content.getvalue()

    def save(self, path: Location) -> None:
        """Write the card to a file.

        Args:
            path: Where to write it: as Markdown if it ends in .md, or as a workbook for .xlsx.

        Examples:
            >>> lk.fit("ill ~ age", data, scorecard=True).scorecard().save("card.md")
        """
        ending = Path(path).suffix.lower()
        if ending not in (".md", ".xlsx"):
            raise OptionError(f"{Path(path).name} must end in .md or .xlsx.")
        write_bytes(path, self.to_markdown().encode() if ending == ".md" else self.to_workbook())
