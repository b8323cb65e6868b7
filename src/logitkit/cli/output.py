"""Printing a command's results in the format that was asked for."""

import json
from typing import Any

from logitkit.report.document import WRITERS, Lines, Part, parts_of


class Output:
    """A command's results, to be printed in one format.

    Results are gathered first, so that a refusal leaves no half of them on the screen.
    """

    def __init__(self) -> None:
        self._documents: list[list[Part]] = []
        self._data: dict[str, Any] = {}

    def add(self, parts: list[Part], data: dict[str, Any]) -> None:
        """One result, as a document and as plain data."""
        self._documents.append(parts)
        self._data |= data

    def table(self, key: str, title: str, table: Any) -> None:
        """A pandas frame or series."""
        self.add(parts_of(table, title), {key: _nested(table)})

    def lines(self, key: str, text: str) -> None:
        """Sentences."""
        self.add([Lines(text.split("\n"))], {key: text.split("\n")})

    def show(self, style: str) -> None:
        """To standard output."""
        if style == "json":
            print(json.dumps(self._data, indent=2))
        else:
            print("\n\n".join(WRITERS[style](parts).rstrip() for parts in self._documents))


def _nested(table: Any) -> dict[str, Any]:
    """Keyed by each level of the index, then by column. What is not finite is None."""
    table = table.replace([float("inf"), -float("inf")], float("nan"))
    table = table.astype(object).where(table.notna(), None)
    if table.ndim == 2:
        table = table.set_axis([_key(name) for name in table.columns], axis=1)
    rows = table.to_dict("records") if table.ndim == 2 else table.tolist()
    out: dict[str, Any] = {}
    for label, row in zip(table.index, rows, strict=True):
        *outer, last = map(str, label if isinstance(label, tuple) else [label])
        level = out
        for key in outer:
            level = level.setdefault(key, {})
        level[last] = row
    return out


def _key(label: object) -> str:
    return ", ".join(map(str, label)) if isinstance(label, tuple) else str(label)
