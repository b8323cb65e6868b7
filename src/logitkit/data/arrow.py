"""The categories that an Arrow table declares, whose order polars does not keep."""

from typing import TYPE_CHECKING, Any, NamedTuple

from logitkit.data.columns import Factor
from logitkit.data.labels import plain_level

if TYPE_CHECKING:
    import polars as pl


class Categories(NamedTuple):
    """A column's levels in their declared order. None stands for the values, rising."""

    levels: tuple[Any, ...] | None
    ordered: bool

    def factor(self, cells: "pl.Series") -> Factor:
        """The column as a factor with these levels."""
        import polars as pl

        cells = cells.cast(pl.String) if cells.dtype in (pl.Categorical, pl.Enum) else cells
        levels = (
            cells.drop_nulls().unique().sort().to_list() if self.levels is None else self.levels
        )
        codes = cells.replace_strict(levels, range(len(levels)), default=-1, return_dtype=pl.Int32)
        return Factor(codes.to_numpy(), tuple(map(plain_level, levels)), self.ordered)


def categories_of(table: Any, name: str) -> Categories | None:
    """Those of a dictionary column of a pyarrow table or batch."""
    import pyarrow as pa

    field = table.schema.field(name)
    # polars numbers its unordered categories as it happens to meet them.
    accidental = any(key.startswith(b"_PL_CATEGORICAL") for key in field.metadata or ())
    if (
        not pa.types.is_dictionary(field.type)
        or accidental
        or pa.types.is_struct(field.type.value_type)
    ):
        return None
    column = table.column(name)
    chunks = getattr(column, "chunks", [column])
    levels = dict.fromkeys(level for chunk in chunks for level in chunk.dictionary.to_pylist())
    return Categories(tuple(level for level in levels if level is not None), field.type.ordered)
