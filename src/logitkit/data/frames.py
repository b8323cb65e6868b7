"""pandas, polars and Arrow tables, whose columns keep their types."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from logitkit.arrays import Integers
from logitkit.data.cells import Text, whole_codes
from logitkit.data.columns import Factor, Unusable, sorted_factor
from logitkit.data.formats import CellStyle, NaValues
from logitkit.data.labels import plain_level
from logitkit.data.table import Cells, Table, Use
from logitkit.errors import DataError
from logitkit.runtime.forking import polars


def is_pandas(data: object, kind: str = "DataFrame") -> bool:
    """Test for a pandas type without importing pandas."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, getattr(pandas, kind))


def is_named_series(data: Any) -> bool:
    """Whether this is a pandas Series whose index holds names, as that of a table's row does."""
    return is_pandas(data, "Series") and data.index.inferred_type == "string"


def is_frame(data: object) -> bool:
    """Whether the data is a table with named columns."""
    named = hasattr(data, "columns") and hasattr(data, "__arrow_c_stream__")
    return named or is_pandas(data)


def as_table(data: Any, na_values: NaValues = None) -> Table:
    """A frame, a mapping of columns, or a mapping of single values, which is one row."""
    if isinstance(data, Table):
        return data
    if isinstance(data, Mapping):
        import pandas as pd

        try:
            record = bool(data) and all(map(pd.api.types.is_scalar, data.values()))
            data = pd.DataFrame([dict(data)] if record else dict(data))
        except ValueError as error:
            raise DataError(f"The columns do not make a table: {error}.") from None
    if not is_frame(data):
        raise DataError(
            "The data must be a pandas, polars or Arrow table, a dict of columns or a path, not "
            f"{type(data).__name__}."
        )
    style = CellStyle(na_values=na_values)
    if is_pandas(data):
        return FrameTable(data.columns.tolist(), data, style)
    frame = polars().DataFrame(data)
    arrow = data if type(data).__module__.startswith("pyarrow") else None
    return FrameTable(frame.columns, frame, style, arrow)


class FrameTable(Table):
    """A table in memory. `arrow` is what a polars frame was made from, which may know more."""

    def __init__(self, keys: list[Any], frame: Any, style: CellStyle, arrow: Any = None) -> None:
        super().__init__([str(key) for key in keys], len(frame), style)
        self._keys, self._frame, self._arrow = keys, frame, arrow
        self._booleans: set[int] = set()
        if is_pandas(frame) and isinstance(labels := frame.attrs.get("variable_labels"), Mapping):
            self.variable_labels = {str(k): v for k, v in labels.items() if isinstance(v, str)}

    def index(self, rows: Integers | None) -> Any:
        if not is_pandas(self._frame):
            return super().index(rows)
        return self._frame.index if rows is None else self._frame.index[rows]

    def _is_boolean(self, place: int) -> bool:
        return place in self._booleans

    def _cells(self, place: int, use: Use) -> Cells:
        name, series = self.names[place], self._frame[self._keys[place]]
        if _holds_booleans(series):
            self._booleans.add(place)
        if self._arrow is not None:
            from logitkit.data.arrow import categories_of

            if (categories := categories_of(self._arrow, name)) is not None:
                return categories.factor(series)
        return read_series(series, name, use == "labels")


def _holds_booleans(series: Any) -> bool:
    if is_pandas(series, "Series"):
        return bool(sys.modules["pandas"].api.types.infer_dtype(series) == "boolean")
    return bool(series.dtype == polars().Boolean)


def read_series(series: Any, name: str = "", as_labels: bool = False) -> Cells:
    """One pandas or polars column. With `as_labels`, dates and long codes become categories."""
    if is_pandas(series, "Series"):
        return _read_pandas(series, name, as_labels)
    pl, kind = polars(), series.dtype
    if isinstance(kind, pl.Enum):
        codes = series.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
        return Factor(codes, tuple(kind.categories.to_list()), ordered=True)
    if kind in (pl.String, pl.Categorical):
        text = Text(name, series.cast(pl.String))
        return text if kind == pl.String else text.factor
    exact = kind == pl.Boolean or kind.is_integer()
    if as_labels and (kind.is_temporal() or (exact and (series.null_count() or _is_long(series)))):
        codes = (series.rank("dense").cast(pl.Int64) - 1).fill_null(-1).to_numpy()
        return _exact_labels(Factor(codes, tuple(series.drop_nulls().unique().sort())))
    if kind.is_numeric() or kind in (pl.Boolean, pl.Null):
        plain = kind.is_float() or not (series.null_count() or kind.is_decimal() or kind == pl.Null)
        return np.asarray((series if plain else series.cast(pl.Float64)).to_numpy())
    return Unusable("dates", series) if kind.is_temporal() else Unusable(f"values of type {kind}")


def _read_pandas(series: Any, name: str, as_labels: bool) -> Cells:
    import pandas as pd

    kind = series.dtype
    if isinstance(kind, pd.CategoricalDtype):
        levels = tuple(map(plain_level, kind.categories.tolist()))
        return Factor(series.array.codes, levels, bool(kind.ordered))
    found = _KINDS.get(kind.kind) or pd.api.types.infer_dtype(series)
    dates, exact = found.startswith(("date", "time", "period")), found in ("integer", "boolean")
    if as_labels and (dates or (exact and (series.hasnans or _is_long(series)))):
        codes, distinct = pd.factorize(series, sort=True)
        return _exact_labels(Factor(codes, tuple(distinct.tolist())))
    if dates:
        return Unusable("dates", series)
    if kind.kind in "fiub" and (isinstance(kind, np.dtype) or not series.hasnans):
        return np.asarray(series.to_numpy())
    if exact and not series.hasnans and not _is_long(series):
        return np.array(series.tolist())
    if exact or found in ("floating", "mixed-integer-float", "decimal", "empty"):
        return np.asarray(series.to_numpy(np.float64, na_value=np.nan))
    if found == "complex":
        return Unusable("complex numbers")
    try:
        codes, distinct = pd.factorize(series)
    except (TypeError, NotImplementedError):
        return Unusable("lists or other containers")
    return Text(name, sorted_factor(codes, distinct.tolist()))


_KINDS = {"f": "floating", "i": "integer", "u": "integer", "b": "boolean", "m": "time", "M": "date"}


def _is_long(series: Any) -> bool:
    return bool(len(series)) and max(int(series.max()), -int(series.min())) >= 2**53


def _exact_labels(factor: Factor) -> Cells:
    if all(type(level) is int for level in factor.levels):
        return whole_codes(factor)
    return factor._replace(levels=tuple(map(plain_level, factor.levels)))
