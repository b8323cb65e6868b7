"""A partition's columns, read once, and what they add to the knowledge of the whole table."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.files.several import require_same_columns
from logitkit.files.table import FileTable
from logitkit.model.reading import role_columns
from logitkit.tables.columns import Column, Factor, Table, Unusable, factorise, missing_in
from logitkit.tables.screening import Facts, distinct_wholes, names_an_identifier

MOST_LEVELS = 20_000
CLUSTER = "the cluster"

Key = tuple[int, int]
"""The number of a partition, and of a batch within it."""


class Piece(Table):
    """Columns that have been read. `first` is the number of its first row in the whole table."""

    def __init__(
        self, columns: dict[str, Column], n_rows: int, key: Key, origin: str, lines: Integers | None
    ) -> None:
        super().__init__(list(columns), n_rows)
        self.columns, self.key, self.origin, self.lines = columns, key, origin, lines
        self.survey: Survey | None = None
        self.first = 0

    def _read(self, place: int, as_labels: bool) -> Column:
        return self.columns[self.names[place]]

    def place(self, row: int) -> str:
        return f"row {row if self.lines is None else self.lines[row]} of {self.origin}"

    def index(self, rows: Integers | None) -> Integers:
        return self.first + (np.arange(self.n_rows) if rows is None else rows)


@dataclass
class Seen:
    """One column in some partitions."""

    n_known: int = 0
    kinds: dict[str, str] = field(default_factory=dict)
    """What it holds, each with where that was first seen."""
    ends: tuple[float, float] | None = None
    wholes: float = 0.0
    levels: dict[Any, int] = field(default_factory=dict)
    order: tuple[Any, ...] | None = None
    """The levels as every partition lists them, if they all agree."""
    ordered: bool = False

    @classmethod
    def of(cls, name: str, column: Column | Unusable, origin: str) -> "Seen":
        """In one partition."""
        if isinstance(column, Unusable):
            return cls(1, {column.kind: origin})
        if isinstance(column, Factor):
            counts = column.counts()
            levels = {
                column.levels[i]: int(counts[i]) for i in np.flatnonzero(counts)[: MOST_LEVELS + 1]
            }
            kinds = {"labels": f"{origin} ({next(iter(levels))!r})"} if levels else {}
            order = column.levels if len(column.levels) <= MOST_LEVELS else None
            return cls(int(counts.sum()), kinds, None, 0.0, levels, order, column.ordered)
        absent = missing_in(column)
        if not len(values := column[~absent] if absent.any() else column):
            return cls()
        wholes = (distinct_wholes(values) or -np.inf) if names_an_identifier(name) else 0.0
        return cls(
            len(values), {"numbers": origin}, (float(values.min()), float(values.max())), wholes
        )

    def __add__(self, other: "Seen") -> "Seen":
        if not self.kinds or not other.kinds:
            return self if self.kinds else other
        levels = dict(self.levels)
        for level, count in other.levels.items() if len(levels) <= MOST_LEVELS else ():
            levels[level] = levels.get(level, 0) + count
        ends = [end for own in (self.ends, other.ends) for end in own or ()]
        agree = self.order == other.order
        return Seen(
            self.n_known + other.n_known,
            self.kinds | {kind: own for kind, own in other.kinds.items() if kind not in self.kinds},
            (min(ends), max(ends)) if ends else None,
            self.wholes + other.wholes,
            levels,
            self.order if agree else None,
            self.ordered and agree,
        )

    def facts(self, n_rows: int) -> Facts:
        """Partitions may share values, so their counts of distinct ones are capped by the range."""
        span = self.ends[1] - self.ends[0] + 1 if self.ends else 0.0
        return Facts(
            n_rows, self.n_known, self.ends, list(self.levels), lambda: min(self.wholes, span)
        )


class Survey(NamedTuple):
    """All that the first pass learns."""

    sizes: dict[Key, int]
    n_present: int
    """Rows whose weight is not zero."""
    columns: dict[str, Seen]

    def joined(self, other: "Survey") -> "Survey":
        """With the partitions that follow."""
        self.sizes.update(other.sizes)
        columns = {name: own + other.columns[name] for name, own in self.columns.items()}
        return Survey(self.sizes, self.n_present + other.n_present, columns)


@dataclass(frozen=True)
class Wanted:
    """Which columns to keep of each partition. `labels` are read as they are spelled."""

    names: tuple[str, ...]
    origin: str
    columns: tuple[str, ...]
    labels: frozenset[str]
    roles: Mapping[str, str]

    def piece(self, table: Table, key: Key, origin: str) -> Piece:
        """`origin` names the partition."""
        require_same_columns(table.names, origin, self.names, self.origin)
        lines = table.lines if isinstance(table, FileTable) else None
        if isinstance(table, FileTable):
            table.file = origin
        columns, present = role_columns(table, self.roles)
        if cluster := self.roles.get("cluster"):
            columns[CLUSTER] = _cluster_keys(columns.pop(cluster))
        rows, seen = None if present is None else np.flatnonzero(present), {}
        for name in self.columns:
            own = factorise(table.labels(name, [""])) if name in self.labels else table.peek(name)
            counted = own if rows is None or isinstance(own, Unusable) else own.take(rows)
            seen[name] = Seen.of(name, counted, origin)
            if not isinstance(own, Unusable) and len(seen[name].levels) <= MOST_LEVELS:
                columns[name] = own
        piece = Piece(columns, table.n_rows, key, origin, lines)
        piece.survey = Survey(
            {key: table.n_rows}, table.n_rows if rows is None else len(rows), seen
        )
        return piece


def _cluster_keys(column: Column) -> Floats:
    """Numbers that name the same cluster in every partition."""
    if not isinstance(column, Factor):
        bits = column.astype(np.int64) if column.dtype.kind != "f" else _bits(column)
        return np.where(missing_in(column), np.nan, scrambled(bits, 0) >> np.uint64(11))
    digests = (blake2b(str(level).casefold().encode(), digest_size=6) for level in column.levels)
    return np.array([*(int(own.hexdigest(), 16) for own in digests), np.nan])[column.codes]


def _bits(values: Floats) -> Integers:
    """A whole number is the same whether or not a gap has made its column float."""
    values = np.nan_to_num(values.astype(np.float64))
    whole = (values == np.round(values)) & (abs(values) < 2**62)
    return np.where(whole, np.where(whole, values, 0).astype(np.int64), values.view(np.int64))


def scrambled(numbers: Integers, seed: int) -> Integers:
    """SplitMix64: the same random bits for a number, wherever it is worked out."""
    bits = numbers.astype(np.uint64) + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray(bits ^ (bits >> np.uint64(31)))
