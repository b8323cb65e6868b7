"""What a table holds, column by column."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import ior
from typing import TYPE_CHECKING, Any

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.data.columns import Column, Factor, Unusable, factorise, missing_in
from logitkit.data.table import Table
from logitkit.errors import DataError
from logitkit.formula.screening import reason_to_leave_out
from logitkit.report.document import Document, Grid, Heading, Lines, Part
from logitkit.report.notes import sentences
from logitkit.report.text import count
from logitkit.runtime.threads import get_threads, map_reduce, using_threads

if TYPE_CHECKING:
    import pandas as pd

_STATISTICS = {
    "mean": "Mean",
    "sd": "SD",
    "min": "Min",
    "q1": "25%",
    "median": "Median",
    "q3": "75%",
    "max": "Max",
}
_FEW_VALUES = 10  # a number with no more is also counted by value
_SHOWN_LEVELS, _SHOWN_CLASSES = 6, 50
_LISTED_LEVELS = 1000
_ROWS_FOR_THREADS = 50_000


def _commonest(levels: Sequence[Any], counts: Integers) -> dict[Any, int]:
    order = np.argsort(-counts, kind="stable")[:_LISTED_LEVELS]
    return {levels[place]: int(counts[place]) for place in order if counts[place]}


def _read(table: Table, name: str) -> tuple[Column | Unusable, str | None]:
    """A column, and what is wrong with it."""
    try:
        return table.peek(name), None
    except DataError as error:
        column = table.peek(name, as_labels=True) if table.has(name) else Unusable("unreadable")
        return column, str(error)


def _of_labels(column: Factor) -> dict[str, Any]:
    counts = column.counts()
    return {
        "type": "labels",
        "missing": len(column.codes) - int(counts.sum()),
        "distinct": int(np.count_nonzero(counts)),
        "levels": _commonest(column.levels, counts),
    }


def _of_numbers(column: Floats) -> dict[str, Any]:
    missing = int(np.count_nonzero(missing_in(column)))
    values = np.sort(column)[: len(column) - missing]  # missing values go last
    starts = np.append(len(values) > 0, values[1:] != values[:-1])
    found: dict[str, Any] = {"type": "numbers", "missing": missing}
    found["distinct"] = int(np.count_nonzero(starts))
    if found["distinct"] <= _FEW_VALUES:
        places = np.flatnonzero(starts)
        counts = np.diff(places, append=len(values))
        found["levels"] = _commonest(factorise(values[places]).levels, counts)
    values = values.astype(np.float64, copy=False)
    if len(values := values[values.searchsorted(-np.inf, "right") : values.searchsorted(np.inf)]):
        ranks = np.linspace(0, len(values) - 1, 5)
        low, high = values[np.floor(ranks).astype(int)], values[np.ceil(ranks).astype(int)]
        spread = values.std(ddof=1) if len(values) > 1 else 0.0
        figures = [values.mean(), spread, *low + ranks % 1 * (high - low)]
        found |= dict(zip(_STATISTICS, map(float, figures), strict=True))
    return found


def _columns(table: Table, target: str | None) -> dict[str, dict[str, Any]]:
    read = [_read(table, name) for name in table.names]  # pandas is not safe in threads
    outcome = None if target is None else table.resolve(target)

    def described(place: int) -> dict[str, dict[str, Any]]:
        name, (column, note) = table.names[place], read[place]
        reason = None if name == outcome else reason_to_leave_out(name, column)
        note = note or (reason and f"{name}: --target would leave it out ({reason}).")
        if isinstance(column, Unusable):
            return {name: {"type": column.kind, "note": note}}
        found = _of_labels(column) if isinstance(column, Factor) else _of_numbers(column)
        return {name: found | {"note": note or " ".join(sentences(table.notes_on(name))) or None}}

    with using_threads(get_threads() if table.n_rows >= _ROWS_FOR_THREADS else 1):
        return map_reduce(described, len(read), ior) if read else {}


def _shares(levels: dict[Any, int], total: int, most: int) -> str:
    shown = [f"{str(level)[:30]} {n / total:.1%}" for level, n in list(levels.items())[:most]]
    return ", ".join([*shown, "..."] if len(levels) > most else shown)


@dataclass(frozen=True, repr=False)
class Description(Document):
    """The columns of a table, in figures. Print it, show it in a notebook, or take its `table`."""

    n_rows: int
    columns: dict[str, dict[str, Any]]
    target: str | None
    balance: dict[Any, int]

    @classmethod
    def of(cls, table: Table, target: str | None) -> "Description":
        """Describe a table, and with a `target` the balance of its classes too."""
        columns, balance = _columns(table, target), {}
        if target is not None:
            balance = _of_labels(factorise(table.column(target, True)))["levels"]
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
        for name, facts in self.columns.items():
            counts = [count(facts[key]) if key in facts else "" for key in ("missing", "distinct")]
            figures = [f"{facts[key]:.6g}" if key in facts else "" for key in _STATISTICS]
            rows.append([name, facts["type"], *counts, *figures])
            if facts.get("levels") and facts["distinct"] <= max(self.n_rows / 2, _FEW_VALUES):
                known = self.n_rows - facts["missing"]
                levels.append(f"{name}: {_shares(facts['levels'], known, _SHOWN_LEVELS)}")
        header = ["Column", "Type", "Missing", "Distinct", *_STATISTICS.values()]
        parts: list[Part] = [
            Heading(f"{self.n_rows:,} rows, {len(rows):,} columns"),
            Grid([header, *rows]),
        ]
        total = sum(self.balance.values())
        classes = [[str(label), count(n), f"{n / total:.1%}"] for label, n in self.balance.items()]
        notes = [facts["note"] for facts in self.columns.values() if facts["note"]]
        if levels:
            parts += [Heading("Levels"), Lines(levels)]
        if classes:
            header = [str(self.target), "Rows", "Share"]
            parts += [Heading("Class balance"), Grid([header, *classes[:_SHOWN_CLASSES]])]
        if notes:
            parts += [Heading("Notes"), Lines(notes)]
        return parts

    def to_dict(self) -> dict[str, Any]:
        """Plain data, fit for JSON."""

        def keyed(levels: dict[Any, int]) -> dict[str, int]:
            return {str(level): n for level, n in levels.items()}

        columns = {
            n: facts | {"levels": keyed(facts.get("levels", {}))}
            for n, facts in self.columns.items()
        }
        return {
            "n_rows": self.n_rows,
            "columns": columns,
            "class_balance": keyed(self.balance) or None,
        }
