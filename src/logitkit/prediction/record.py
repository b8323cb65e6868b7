"""A short cut for scoring one record, as a service does: no table is made of it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from logitkit.arrays import Floats
from logitkit.formula.codings import LARGEST, Levels, Numbers
from logitkit.formula.design import Design
from logitkit.matrices import Dense, Source

_NUMBERS = frozenset({float, int, bool, np.float64, np.int64})
_LABELS = _NUMBERS | {str, np.str_}


class RecordEncoder(NamedTuple):
    """The row of a design whose terms are single columns, from values that need no reading.

    It declines anything else, such as a gap, a number as text or another spelling of a level.
    """

    names: list[str]
    numbers: list[tuple[str, int]]
    """Each numeric input with its column. The offset's is the one after the design's."""
    factors: list[tuple[str, dict[Any, int]]]
    """Each level's column. A reference level's is the last, which is not read."""
    n_columns: int
    has_offset: bool

    @classmethod
    def of(cls, design: Design, offset: str | None) -> "RecordEncoder | None":
        """None for a design that has expressions, interactions or codes for missing values."""
        width, sources = design.n_columns, design.sources()
        numbers, factors = [(offset, width)] if offset else [], []
        if any(known.na_values for known in design.formats.values()):
            return None
        for ((variable, reduced), *others), span in zip(design.blocks, design.spans(), strict=True):
            coding, name = design.codings[variable], variable.columns[0]
            if others or not (variable.tree is None or variable.labels):
                return None
            if isinstance(coding, Levels):
                columns = [width + 1, *span] if reduced else list(span)
                factors.append((name, dict(zip(coding.levels, columns, strict=True))))
            elif not isinstance(coding, Numbers):
                return None
            elif name in sources:  # an indicator of gaps stays 0
                numbers.append((name, span.start))
        names = [name for name, _ in (*numbers, *factors)]
        return cls(names, numbers, factors, width, bool(offset)) if names else None

    def encode(self, record: Mapping[str, Any]) -> tuple[Source, Floats | None] | None:
        """The row and its offset, for single values or for lists of one; otherwise None."""
        if type(record.get(self.names[0])) is list:
            if any(type(cells) is not list or len(cells) != 1 for cells in record.values()):
                return None
            record = {name: cells[0] for name, cells in record.items()}
        row = np.zeros((1, self.n_columns + 2))
        cells = row[0]
        for name, column in self.numbers:
            value: Any = record.get(name)
            if type(value) not in _NUMBERS or not -LARGEST < value < LARGEST:
                return None
            cells[column] = value
        for name, columns in self.factors:
            if type(value := record.get(name)) not in _LABELS or value not in columns:
                return None
            cells[columns[value]] = 1.0
        return Dense(row[:, :-2]), row[:, -2] if self.has_offset else None
