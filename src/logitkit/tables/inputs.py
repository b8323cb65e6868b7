"""A model's own copy of its input columns, out of reach of changes to the caller's table."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats
from logitkit.matrices import Source
from logitkit.tables.columns import Column, Factor
from logitkit.tables.design import Design


class Population(NamedTuple):
    """Encoded rows, to score or to average over."""

    source: Source
    columns: Mapping[str, Column]
    offset: Floats | None = None
    weights: Floats | None = None


class Inputs(Mapping[str, Column]):
    """A column that the matrix holds unchanged is read from there, and costs no memory."""

    def __init__(self, design: Design, source: Source, columns: Mapping[str, Column]) -> None:
        self._source, self._places = source, design.plain_columns()
        self._copies = {
            name: copied(columns[name]) for name in design.inputs if name not in self._places
        }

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
