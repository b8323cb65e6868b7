"""Printing a command's results in the format that was asked for."""

import json
import shutil
import sys
from collections.abc import Container
from functools import partial
from typing import Any

from logitkit.cli.messages import as_flags
from logitkit.report.document import BLOCK, WRITERS, Grid, Lines, Part, as_text, parts_of
from logitkit.report.labels import without_coding

_WIDEST = 100


class Output:
    """A command's results, to be printed in one format.

    Results are gathered first, so that a refusal leaves no half of them on the screen.
    """

    def __init__(self, flags: Container[str] = ()) -> None:
        """Sentences that name one of these keywords get it spelled as a flag."""
        self._flags = flags
        self._documents: list[list[Part]] = []
        self._data: dict[str, Any] = {}

    def add(self, parts: list[Part], data: dict[str, Any]) -> None:
        """Add a result, as a document and as plain data."""
        self._documents.append(parts)
        self._data |= data

    def lead_with(self, parts: list[Part], data: dict[str, Any]) -> None:
        """Add a result that goes before all the others."""
        self._documents.insert(0, parts)
        self._data = data | self._data

    def table(self, key: str, title: str, table: Any) -> None:
        """Add a pandas frame or series."""
        self.add(parts_of(table, title), {key: _nested(table)})

    def lines(self, key: str, text: str) -> None:
        """Add some sentences."""
        self.add([Lines(text.split("\n"))], {key: text.split("\n")})

    def _respelled(self, part: Part, plain: bool) -> Part:
        if isinstance(part, Grid) and plain:
            return Grid([[*map(without_coding, row)] for row in part.rows])
        if isinstance(part, Lines):
            return type(part)([as_flags(line, self._flags) for line in part.lines])
        return part

    def show(self, style: str, wrapped: bool = False) -> None:
        """Print the results. `wrapped` text fits the terminal, and spells out coded names."""
        if style == "json":
            print(json.dumps(self._data, indent=2))
            return
        write: Any = WRITERS[style]
        if wrapped:
            write = partial(
                as_text, width=min(max(shutil.get_terminal_size().columns, 40), _WIDEST)
            )
        text = "\n\n".join(
            write([self._respelled(part, wrapped) for part in parts]).rstrip()
            for parts in self._documents
            if parts
        )
        has_blocks = (sys.stdout.encoding or "utf").lower().startswith("utf")
        print(text if has_blocks else text.replace(BLOCK, "#"))


def show_alone(document: Any, style: str) -> None:
    """Print a single result that has `parts` and `to_dict`."""
    output = Output()
    output.add(document.parts(), document.to_dict())
    output.show(style)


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
