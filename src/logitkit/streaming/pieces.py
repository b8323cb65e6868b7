"""A partition's columns, read once, and what they add to the knowledge of the whole table."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.data.columns import Column, Factor, Unusable, factorise, missing_in
from logitkit.data.formats import CellStyle, ColumnFormat
from logitkit.data.labels import label_key, number_of
from logitkit.data.table import Table, Use
from logitkit.files.several import require_same_columns
from logitkit.files.table import FileTable
from logitkit.fitting.formula_columns import read_column
from logitkit.fitting.frame_building import role_columns
from logitkit.formula.screening import NumberFacts
from logitkit.notes import Note
from logitkit.runtime.scrambling import scrambled

MOST_LEVELS = 20_000
CLUSTER = "the cluster"

Key = tuple[int, int]
"""The number of a partition, and of a batch within it."""


class Piece(Table):
    """Columns that have been read. `first` is the number of its first row in the whole table."""

    def __init__(
        self, columns: dict[str, Column], n_rows: int, key: Key, origin: str, lines: Integers | None
    ) -> None:
        super().__init__(list(columns), n_rows, CellStyle())
        self.columns, self.key, self.origin, self.lines = columns, key, origin, lines
        self.scan: TableScan | None = None
        self.first = 0

    def _cells(self, place: int, use: Use) -> Column:
        return self.columns[self.names[place]]

    def peek(self, name: str, as_labels: bool = False) -> Column:
        return self.columns[name]

    def place(self, row: int) -> str:
        return f"row {row if self.lines is None else self.lines[row]} of {self.origin}"

    def index(self, rows: Integers | None) -> Integers:
        return self.first + (np.arange(self.n_rows) if rows is None else rows)


@dataclass
class ColumnScan:
    """One column in some partitions."""

    n_known: int = 0
    kinds: dict[str, str] = field(default_factory=dict)
    """What it holds, each with where that was first seen."""
    facts: NumberFacts | None = None
    levels: dict[Any, int] = field(default_factory=dict)
    order: tuple[Any, ...] | None = None
    """The levels as every partition lists them, if they all agree."""
    ordered: bool = False
    format: ColumnFormat = field(default_factory=ColumnFormat)
    marks: dict[str, str] = field(default_factory=dict)
    """Its decimal marks, each with where it was first seen."""
    notes: tuple[Note, ...] = ()

    @classmethod
    def of(cls, table: Table, name: str, column: Column | Unusable, origin: str) -> "ColumnScan":
        """In one partition."""
        if isinstance(column, Unusable):
            return cls(1, {column.kind: origin})
        known = table.format_of(name, column)
        seen = cls(format=known, notes=tuple(table.notes_on(name, spellings=False)))
        if isinstance(column, Factor):
            counts = column.counts()
            present = np.flatnonzero(counts)[: MOST_LEVELS + 1]
            seen.n_known, seen.ordered = int(counts.sum()), column.ordered
            seen.levels = {column.levels[place]: int(counts[place]) for place in present}
            seen.order = column.levels if len(column.levels) <= MOST_LEVELS else None
            if seen.levels:
                seen.kinds = {"labels": f"{origin} ({next(iter(seen.levels))!r})"}
            return seen
        absent = missing_in(column)
        if len(values := column[~absent] if absent.any() else column):
            seen.n_known, seen.facts = len(values), NumberFacts.of(name, values)
            seen.kinds = {"numbers": origin}
            seen.marks = {known.decimal: origin} if known.decimal else {}
        return seen

    def __add__(self, other: "ColumnScan") -> "ColumnScan":
        if not self.kinds or not other.kinds:
            return self if self.kinds else other
        levels = dict(self.levels)
        if len(levels) <= MOST_LEVELS:
            for level, count in other.levels.items():
                levels[level] = levels.get(level, 0) + count
        agree = self.order == other.order
        return ColumnScan(
            self.n_known + other.n_known,
            other.kinds | self.kinds,
            self.facts.joined(other.facts) if self.facts and other.facts else None,
            levels,
            self.order if agree else None,
            self.ordered and agree,
            self.format.joined(other.format),
            other.marks | self.marks,
            tuple(dict.fromkeys(self.notes + other.notes)),
        )


class TableScan(NamedTuple):
    """All that the first pass learns."""

    sizes: dict[Key, int]
    n_present: int
    """Rows whose weight is not zero."""
    columns: dict[str, ColumnScan]
    layout_notes: tuple[Note, ...]

    def joined(self, other: "TableScan") -> "TableScan":
        """With the partitions that follow."""
        self.sizes.update(other.sizes)
        columns = {name: column + other.columns[name] for name, column in self.columns.items()}
        notes = tuple(dict.fromkeys(self.layout_notes + other.layout_notes))
        return TableScan(self.sizes, self.n_present + other.n_present, columns, notes)


@dataclass(frozen=True)
class ColumnRequest:
    """Which columns to keep of each partition. `labels` are read as they are spelled."""

    names: tuple[str, ...]
    origin: str
    columns: tuple[str, ...]
    labels: frozenset[str]
    computed: frozenset[str]
    roles: Mapping[str, str]

    def piece(self, table: Table, key: Key, origin: str) -> Piece:
        """`origin` names the partition."""
        require_same_columns(table.names, origin, self.names, self.origin)
        lines = table.lines if isinstance(table, FileTable) else None
        if isinstance(table, FileTable):
            table.file = origin
        columns, present = role_columns(table, self.roles)
        rows = None if present is None else np.flatnonzero(present)
        numeric = (name for role, name in self.roles.items() if role != "cluster")
        seen = {name: ColumnScan.of(table, name, columns[name], origin) for name in numeric}
        if cluster := self.roles.get("cluster"):
            columns[CLUSTER] = _cluster_keys(columns.pop(cluster))
        for name in self.columns:
            column = (
                factorise(table.column(name, True)) if name in self.labels else table.peek(name)
            )
            if name in self.computed and isinstance(column, Factor):
                column = read_column(table, name, False, True)
            counted = column if rows is None or isinstance(column, Unusable) else column.take(rows)
            seen[name] = ColumnScan.of(table, name, counted, origin)
            if not isinstance(column, Unusable) and len(seen[name].levels) <= MOST_LEVELS:
                columns[name] = column
        piece = Piece(columns, table.n_rows, key, origin, lines)
        n_present = table.n_rows if rows is None else len(rows)
        piece.scan = TableScan({key: table.n_rows}, n_present, seen, tuple(table.layout_notes))
        return piece


def _cluster_keys(column: Column) -> Floats:
    """Numbers that name the same cluster in every partition, as numbers or as their text."""
    if not isinstance(column, Factor):
        bits = column.astype(np.int64) if column.dtype.kind != "f" else _bits(column)
        return np.where(missing_in(column), np.nan, scrambled(bits, 0) >> np.uint64(11))
    keys = np.array([*map(_label_bits, column.levels)], np.int64)
    return np.append(scrambled(keys, 0) >> np.uint64(11), np.nan)[column.codes]


def _label_bits(label: object) -> int:
    number = number_of(label)
    if isinstance(number, int) and abs(number) < 2**63 and str(number) == str(label):
        return number
    return int.from_bytes(blake2b(label_key(label).encode(), digest_size=8).digest(), signed=True)


def _bits(values: Floats) -> Integers:
    """A whole number is the same whether or not a gap has made its column float."""
    values = np.nan_to_num(values.astype(np.float64))
    whole = (values == np.round(values)) & (abs(values) < 2**62)
    return np.where(whole, np.where(whole, values, 0).astype(np.int64), values.view(np.int64))
