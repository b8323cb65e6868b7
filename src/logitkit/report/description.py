"""What a table holds, column by column."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from logitkit.errors import DataError
from logitkit.report.document import Document, Grid, Heading, Lines, Part
from logitkit.report.text import count
from logitkit.tables.columns import Column, Factor, Table, Unusable, factorise, missing_in
from logitkit.tables.screening import reason_to_leave_out

if TYPE_CHECKING:
    import pandas as pd

_STATISTICS = ("mean", "sd", "min", "q1", "median", "q3", "max")
_FEW_VALUES = 10  # a number with no more is also counted by value
_SHOWN_LEVELS = 6
_LISTED_LEVELS = 1000


def _level_counts(column: Column) -> dict[Any, int]:
    factor = factorise(column)
    counts = factor.counts()
    order = np.argsort(-counts, kind="stable")[:_LISTED_LEVELS]
    return {factor.levels[place]: int(counts[place]) for place in order if counts[place]}


def _column(table: Table, name: str) -> dict[str, Any]:
    note = None
    try:
        column = table.peek(name)
    except DataError as error:
        if not table.has(name):
            return {"type": "unreadable", "note": str(error)}
        note, column = str(error), table.peek(name, as_labels=True)
    reason = reason_to_leave_out(name, column)
    note = note or (reason and f"{name}: --target would leave it out ({reason}).")
    if isinstance(column, Unusable):
        return {"type": column.kind, "note": note}
    absent = missing_in(column)
    found: dict[str, Any] = {"missing": int(absent.sum()), "note": note or table.notes.get(name)}
    if isinstance(column, Factor):
        distinct = int(np.count_nonzero(column.counts()))
        return {"type": "labels", "distinct": distinct, "levels": _level_counts(column)} | found
    values = column.astype(np.float64)
    values.sort()  # missing values go last
    values = values[: len(values) - found["missing"]]
    found["distinct"] = int(np.count_nonzero(values[1:] != values[:-1])) + bool(len(values))
    if found["distinct"] <= _FEW_VALUES:
        found["levels"] = _level_counts(column)
    if len(values := values[values.searchsorted(-np.inf, "right") : values.searchsorted(np.inf)]):
        places = np.linspace(0, len(values) - 1, 5)
        low, high = values[np.floor(places).astype(int)], values[np.ceil(places).astype(int)]
        spread = values.std(ddof=1) if len(values) > 1 else 0.0
        figures = [values.mean(), spread, *low + places % 1 * (high - low)]
        found |= dict(zip(_STATISTICS, map(float, figures), strict=True))
    return {"type": "numbers"} | found


def _shares(levels: dict[Any, int], total: int, most: int) -> str:
    shown = [f"{str(own)[:30]} {n / total:.1%}" for own, n in list(levels.items())[:most]]
    return ", ".join(shown) + ", ..." * (len(levels) > most)


@dataclass(frozen=True, repr=False)
class Description(Document):
    """Print it, show it in a notebook, or take its `table`."""

    n_rows: int
    columns: dict[str, dict[str, Any]]
    target: str | None
    balance: dict[Any, int]

    @classmethod
    def of(cls, table: Table, target: str | None) -> "Description":
        """With a `target`, also of its classes."""
        columns = {name: _column(table, name) for name in table.names}
        balance = {} if target is None else _level_counts(table.column(target, True))
        return cls(table.n_rows, columns, target, balance)

    @property
    def table(self) -> "pd.DataFrame":
        """One row per column."""
        import pandas as pd

        order = ["type", "missing", "distinct", *_STATISTICS, "levels", "note"]
        return pd.DataFrame.from_dict(self.columns, "index").reindex(
            list(self.columns), columns=order
        )

    def parts(self) -> list[Part]:
        rows, levels = [], []
        for name, own in self.columns.items():
            counts = [count(own[key]) if key in own else "" for key in ("missing", "distinct")]
            figures = [f"{own[key]:.6g}" if key in own else "" for key in _STATISTICS]
            rows.append([name, own["type"], *counts, *figures])
            if own.get("levels") and own["distinct"] <= max(self.n_rows / 2, _FEW_VALUES):
                known = self.n_rows - own["missing"]
                levels.append(f"{name}: {_shares(own['levels'], known, _SHOWN_LEVELS)}")
        header = [
            "Column",
            "Type",
            "Missing",
            "Distinct",
            "Mean",
            "SD",
            "Min",
            "25%",
            "Median",
            "75%",
            "Max",
        ]
        parts: list[Part] = [
            Heading(f"{self.n_rows:,} rows, {len(rows):,} columns"),
            Grid([header, *rows]),
        ]
        total = sum(self.balance.values())
        classes = [[str(own), count(n), f"{n / total:.1%}"] for own, n in self.balance.items()]
        notes = [own["note"] for own in self.columns.values() if own["note"]]
        parts += [Heading("Levels"), Lines(levels)] if levels else []
        parts += (
            [Heading("Class balance"), Grid([[str(self.target), "Rows", "Share"], *classes[:50]])]
            if classes
            else []
        )
        return parts + ([Heading("Notes"), Lines(notes)] if notes else [])

    def to_dict(self) -> dict[str, Any]:
        """Plain data, fit for JSON."""

        def keyed(levels: dict[Any, int]) -> dict[str, int]:
            return {str(level): n for level, n in levels.items()}

        columns = {
            n: own | {"levels": keyed(own.get("levels", {}))} for n, own in self.columns.items()
        }
        return {
            "n_rows": self.n_rows,
            "columns": columns,
            "class_balance": keyed(self.balance) or None,
        }
