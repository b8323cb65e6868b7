"""Records, as a service gets them, and a short cut that scores them without making a table."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from logitkit.arrays import Floats
from logitkit.data.frames import is_named_series
from logitkit.formula.codings import LARGEST, Levels, Numbers
from logitkit.formula.design import Design
from logitkit.matrices import Dense, Source

_NUMBERS = frozenset({float, int, bool, np.float64, np.int64})
_LABELS = _NUMBERS | {str, np.str_}
_MOST_RECORDS = 300  # from about here a table is quicker


def are_records(data: Any) -> bool:
    """Whether this is a list of mappings, each a row."""
    return (
        isinstance(data, list | tuple) and bool(data) and all(isinstance(r, Mapping) for r in data)
    )


def from_records(data: Any) -> Any:
    """A frame of a record or of a list of them, in which a key left out is a missing value.

    Other data is given back as it is.
    """
    if not (are_records(data) or is_named_series(data)):
        return data
    import pandas as pd

    return pd.DataFrame([dict(record) for record in ([data] if is_named_series(data) else data)])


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
        """None for a design with expressions, interactions, dates or codes for missing values."""
        width, sources = design.n_columns, design.sources()
        numbers, factors = [(offset, width)] if offset else [], []
        needs_reading = any(f.na_values or f.holds_dates for f in design.formats.values())
        if needs_reading or not sources.keys() <= design.inputs.keys():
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

    def encode(self, data: Any) -> tuple[Source, Floats | None] | None:
        """The rows and their offsets, for a record or a short list of them; otherwise None."""
        if type(data) is dict:
            records = [data]
            if type(data.get(self.names[0])) is list:
                if any(type(cells) is not list or len(cells) != 1 for cells in data.values()):
                    return None
                records = [{name: cells[0] for name, cells in data.items()}]
        elif are_records(data) and len(data) <= _MOST_RECORDS:
            records = data
        elif is_named_series(data):
            records = [dict(zip(data.index.tolist(), data.tolist(), strict=True))]
        else:
            return None
        rows = np.zeros((len(records), self.n_columns + 2))
        if not all(map(self._fill, rows, records)):
            return None
        return Dense(rows[:, :-2]), rows[:, -2] if self.has_offset else None

    def _fill(self, cells: Floats, record: Mapping[str, Any]) -> bool:
        for name, column in self.numbers:
            value: Any = record.get(name)
            if type(value) not in _NUMBERS or not -LARGEST < value < LARGEST:
                return False
            cells[column] = value
        for name, columns in self.factors:
            if type(value := record.get(name)) not in _LABELS or value not in columns:
                return False
            cells[columns[value]] = 1.0
        return True
