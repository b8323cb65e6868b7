"""A model's own copy of its input columns, out of reach of changes to the caller's table."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.data.columns import Column, Factor
from logitkit.formula.design import Design
from logitkit.matrices import Source


class Population(NamedTuple):
    """Encoded rows, to score or to average over."""

    source: Source
    columns: Mapping[str, Column]
    offset: Floats | None = None
    weights: Floats | None = None

    def thinned(self, most: int) -> "Population":
        """At most so many of the rows."""
        rows = spread_rows(self.source.n_rows, most)
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        offset, weights = (None if part is None else part[rows] for part in self[2:])
        return Population(self.source.take(rows).gathered(), columns, offset, weights)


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
        column = self._source.select(np.array([self._places[name]]))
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
