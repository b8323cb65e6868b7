"""pandas, polars and Arrow tables as typed columns."""

import re
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from logitkit.arrays import Integers
from logitkit.errors import DataError
from logitkit.tables.columns import Column, Factor, Table, Unusable, sorted_factor

_FRACTION = re.compile(r"\s*[+-]?\d*\.\d+([eE][+-]?\d+)?\s*")
_NUMBER = re.compile(r"\s*[+-]?[\d.]+([eE][+-]?\d+)?\s*")
_FEW_LEVELS = 20


def is_pandas(data: object, kind: str = "DataFrame") -> bool:
    """Test for a pandas type without importing pandas."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, getattr(pandas, kind))


def is_frame(data: object) -> bool:
    """Whether the data is a table with named columns."""
    named = hasattr(data, "columns") and hasattr(data, "__arrow_c_stream__")
    return named or is_pandas(data)


def as_table(data: Any) -> Table:
    """A frame, or a mapping of columns."""
    if isinstance(data, Table):
        return data
    if isinstance(data, Mapping):
        import pandas as pd

        try:
            data = pd.DataFrame(dict(data))
        except ValueError as error:
            raise DataError(f"The columns do not make a table: {error}.") from None
    if not is_frame(data):
        raise DataError(
            "The data must be a pandas, polars or Arrow table, a dict of columns or a path, not "
            f"{type(data).__name__}."
        )
    if is_pandas(data):
        return FrameTable([str(name) for name in data.columns], data)
    import polars as pl

    frame = pl.DataFrame(data)
    return FrameTable(frame.columns, frame)


class FrameTable(Table):
    """A frame's types are the user's choice, unless a few bad cells made numbers into text."""

    def __init__(self, names: list[str], frame: Any) -> None:
        super().__init__(names, len(frame))
        self._frame = frame

    def index(self, rows: Integers | None) -> Any:
        if not is_pandas(self._frame):
            return super().index(rows)
        return self._frame.index if rows is None else self._frame.index[rows]

    def _read(self, place: int, as_labels: bool) -> Column | Unusable:
        frame = self._frame
        series = frame[frame.columns[place]]
        column, text = read_series(series)
        if not isinstance(column, Factor) or not text:
            return column
        if not as_labels and were_numbers(column.levels):
            import polars as pl

            from logitkit.tables.cells import numbers_in

            cells = pl.Series(self.names[place], [*map(str, column.levels), None], pl.String)
            numbers = numbers_in(cells.gather(column.codes), ".", self.place)
            if numbers is not None:
                return numbers
        return column.reordered([i for i, level in enumerate(column.levels) if str(level).strip()])


def were_numbers(levels: tuple[Any, ...]) -> bool:
    """Codes such as "01" are text by choice. Many numbers with fractions or gaps are not."""
    if len(levels) <= _FEW_LEVELS:
        return False
    spread = [str(level) for level in levels[:: len(levels) // _FEW_LEVELS]]
    if sum(_NUMBER.fullmatch(level) is not None for level in spread) < 0.7 * len(spread):
        return False
    return any(map(_FRACTION.fullmatch, spread)) or not all(
        _NUMBER.fullmatch(str(level)) for level in levels
    )


def read_series(series: Any) -> tuple[Column | Unusable, bool]:
    """One pandas, polars or Arrow column, and whether it is plain text."""
    if is_pandas(series, "Series"):
        return _read_pandas(series)
    import polars as pl

    from logitkit.tables.cells import factor_of

    series = pl.Series(series)
    kind = series.dtype
    if isinstance(kind, pl.Enum):
        codes = series.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
        return Factor(codes, tuple(kind.categories.to_list()), ordered=True), False
    if kind in (pl.String, pl.Categorical):
        return factor_of(series.cast(pl.String)), kind == pl.String
    if kind.is_numeric() or kind in (pl.Boolean, pl.Null):
        plain = kind.is_float() or not (series.null_count() or kind.is_decimal() or kind == pl.Null)
        return (series if plain else series.cast(pl.Float64)).to_numpy(), False
    return Unusable("dates" if kind.is_temporal() else f"values of type {kind}"), False


def _read_pandas(series: Any) -> tuple[Column | Unusable, bool]:
    import pandas as pd

    kind = series.dtype
    if isinstance(kind, pd.CategoricalDtype):
        return Factor(
            series.array.codes, tuple(kind.categories.tolist()), bool(kind.ordered)
        ), False
    if kind.kind in "fiub":
        if isinstance(kind, np.dtype) or not series.hasnans:
            return series.to_numpy(), False
        return series.to_numpy(np.float64, na_value=np.nan), False
    found = "datetime" if kind.kind in "mM" else pd.api.types.infer_dtype(series)
    if found.startswith(("date", "time", "period")):
        return Unusable("dates"), False
    if found in ("integer", "boolean") and not series.hasnans:
        return np.array(series.tolist()), False
    if found in ("floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty"):
        return series.to_numpy(np.float64, na_value=np.nan), False
    if found == "complex":
        return Unusable("complex numbers"), False
    try:
        codes, levels = pd.factorize(series)
    except (TypeError, NotImplementedError):
        return Unusable("lists or other containers"), False
    return sorted_factor(codes, levels.tolist()), True
