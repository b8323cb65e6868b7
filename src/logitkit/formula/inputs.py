"""A model's own copy of its input columns, out of reach of changes to the caller's table."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.data.columns import Column, Factor
from logitkit.formula.design import Design
from logitkit.matrices import Dense, Source


class Population(NamedTuple):
    """Encoded rows, to score or to average over."""

    source: Source
    columns: Mapping[str, Column]
    offset: Floats | None = None
    weights: Floats | None = None

    def take(self, rows: Integers) -> "Population":
        """Chosen rows. A column is read only when it is asked for."""
        offset, weights = (None if part is None else part[rows] for part in self[2:])
        source = self.source.take(rows).gathered()
        return Population(source, _Taken(self.columns, rows), offset, weights)

    def thinned(self, most: int) -> "Population":
        """At most so many of the rows."""
        count = self.source.n_rows
        return self if count <= most else self.take(spread_rows(count, most))


class _Taken(Mapping[str, Column]):
    """Chosen rows of some columns."""

    def __init__(self, columns: Mapping[str, Column], rows: Integers) -> None:
        self._columns, self._rows = columns, rows

    def __getitem__(self, name: str) -> Column:
        return self._columns[name].take(self._rows)

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)


def spread_rows(count: int, most: int) -> Integers:
    """All rows, or a seeded sample of them."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


class Inputs(Mapping[str, Column]):
    """A model's own copy of its input columns.

    A column that the matrix holds unchanged is read from there, and costs no memory.
    """

    def __init__(self, design: Design, source: Source, columns: Mapping[str, Column]) -> None:
        self._source, self._places = source, design.plain_columns()
        self._copies = {name: copied(columns[name]) for name in columns if name not in self._places}

    def __getitem__(self, name: str) -> Column:
        if name in self._copies:
            return self._copies[name]
        source, place = self._source, self._places[name]
        if isinstance(source, Dense) and source.rows is None and source.columns is None:
            return source.values[:, place].astype(np.float64)
        column = source.select(np.array([place]))
        return np.asarray(column.dot(slice(None), np.ones((1, 1)))[0])

    def __iter__(self) -> Iterator[str]:
        return iter([*self._places, *self._copies])

    def __len__(self) -> int:
        return len(self._places) + len(self._copies)


def copied(column: Column) -> Column:
    """With its own array."""
    if isinstance(column, Factor):
        return column._replace(codes=column.codes.copy())
    return column.copy()
