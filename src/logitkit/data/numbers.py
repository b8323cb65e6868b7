"""Numbers as people write them. Most cells can be read one way only; 1,234 and 1.234 cannot."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from logitkit.arrays import Floats, Mask
from logitkit.data.columns import Factor
from logitkit.data.formats import DATE, MISSING_NUMBER, CellStyle, ColumnFormat
from logitkit.errors import DataError

_UNITS = r"^(-?)[$€£¥]\s?|\s?[$€£¥%]$"
_NEGATIVE = r"^(?:\((.*\d.*)\)|(.*\d)-)$"
_GROUPED = {
    ".": r"^[+-]?[1-9]\d{0,2}([,'’ \u{a0}\u{202f}]\d{3})+(\.\d*)?$",  # noqa: RUF001
    ",": r"^[+-]?[1-9]\d{0,2}([.'’ \u{a0}\u{202f}]\d{3})+(,\d*)?$",  # noqa: RUF001
}
_FRACTION = {".": r"^[+-]?\d*\.\d+([eE][+-]?\d+)?$", ",": r"^[+-]?\d*,\d+([eE][+-]?\d+)?$"}
AMBIGUOUS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
LEADING_ZERO = r"^\s*0[0-9]+(\.[0-9]*)?\s*$"

Mark = Literal[".", ","]


def factor_of(cells: pl.Series) -> Factor:
    """The cells as categories, exactly as they are spelled."""
    levels = cells.unique().drop_nulls().sort()
    codes = cells.cast(pl.Enum(levels)).to_physical().cast(pl.Int32).fill_null(-1)
    return Factor(codes.to_numpy(), tuple(levels.to_list()))


def are_dates(cells: pl.Series) -> bool:
    """Whether most of these spell a date."""
    return bool(cells.str.contains(DATE).sum() > 0.8 * len(cells))


class ParsedNumbers(NamedTuple):
    """A column's cells, each read under either decimal mark. NaN is no number."""

    cells: pl.Series
    point: Floats
    comma: Floats
    """It differs from `point` only where a cell is ambiguous."""
    ambiguous: Mask
    proofs: dict[Mark, int]
    """For each mark that some cell can only have, the first such row."""
    stray: Mask
    """The rows that hold neither a number nor a missing value."""
    punctuated: bool

    @classmethod
    def of(
        cls, cells: pl.Series, typed: Mask | None, commas: bool = True, percent: bool = True
    ) -> "ParsedNumbers":
        """`typed` marks the cells that are numbers already, and so show no decimal mark.

        Without `commas` a comma only groups digits, and without `percent` 12% is 12.
        """
        text = cells if typed is None else cells.set(pl.Series(typed), None)
        if (plain := plain_numbers(cells)) is not None:
            return cls._of_plain(cells, text, plain)
        table = _parsed(text, commas, percent)
        point, comma = (table[column].to_numpy(writable=True) for column in ("point", "comma"))
        if typed is not None:
            point[typed] = comma[typed] = cells.filter(typed).cast(pl.Float64).to_numpy()
        marks: dict[Mark, pl.Series] = {".": table["proves point"], ",": table["proves comma"]}
        proofs = {mark: int(rows.arg_true()[0]) for mark, rows in marks.items() if rows.any()}
        ambiguous, stray = table["ambiguous"].to_numpy(), table["stray"].to_numpy()
        return cls(cells, point, comma, ambiguous, proofs, stray, bool(table["punctuated"].any()))

    @classmethod
    def _of_plain(cls, cells: pl.Series, text: pl.Series, values: Floats) -> "ParsedNumbers":
        nowhere = np.zeros(len(cells), bool)
        if not (pointed := text.str.contains(".", literal=True)).any():
            return cls(cells, values, values, nowhere, {}, nowhere, False)
        ambiguous = text.str.contains(AMBIGUOUS).fill_null(False)
        proving = (pointed & ~ambiguous).arg_true()
        proofs: dict[Mark, int] = {".": proving[0]} if len(proving) else {}
        comma = np.where(ambiguous.to_numpy(), np.round(1000 * values), values)
        return cls(cells, values, comma, ambiguous.to_numpy(), proofs, nowhere, False)

    @property
    def has_leading_zeros(self) -> bool:
        return bool(self.cells.str.contains(LEADING_ZERO).any())

    def learn_mark(self, style: CellStyle, place: Callable[[int], str]) -> tuple[Mark | None, bool]:
        """The column's decimal mark, if it has one; and whether that was assumed."""
        if style.decimal is not None:
            return "," if style.decimal == "," else ".", False
        if len(self.proofs) == 2:
            point, comma = self.proofs["."], self.proofs[","]
            raise DataError(
                f"Column {self.cells.name!r} has {self.cells[point]!r} at {place(point)}, but "
                f"{self.cells[comma]!r} at {place(comma)}. If both are fractions, use decimal=','."
            )
        if self.proofs or not self.ambiguous.any():
            return next(iter(self.proofs), None), False
        if style.usual_mark is not None:
            return ".", False
        # Three decimals throughout are a program's fixed format. Thousands would leave a 950 bare.
        fixed = (self.ambiguous | np.isnan(self.point)).all() and not self.punctuated
        if fixed and style.favours_points:
            return ".", True
        row = int(self.ambiguous.argmax())
        raise DataError(
            f"{ambiguity(self.cells.name, self.cells[row])} at {place(row)}. Give the decimal "
            "mark: decimal=',' or decimal='.'"
        )

    def as_trained(self, style: CellStyle, trained: ColumnFormat) -> tuple[Floats, Mask]:
        """The numbers, none depending on another row; and the rows that stay ambiguous."""
        mark = style.mark_for(trained)
        if trained.format_1 and style.decimal is None and len(self.proofs) == 1:
            (mark,) = self.proofs
        nowhere = np.zeros_like(self.ambiguous)
        if mark in (".", ",") or not self.ambiguous.any():
            return self.comma if mark == "," else self.point, nowhere
        point_is_decimal = abs(self.point) < abs(self.comma)
        if mark == "fraction" or trained.size == "whole":
            by_point = point_is_decimal == (mark == "fraction")
            return np.where(by_point, self.point, self.comma), nowhere
        unsettled = self.ambiguous & ~(point_is_decimal & style.favours_points)
        return np.where(unsettled, np.nan, self.point), unsettled


def ambiguity(name: str, cell: str) -> str:
    """The start of the message for a cell such as 1,234."""
    return f"Column {name!r} could have decimals or thousands in {cell!r}"


def plain_numbers(cells: pl.Series) -> Floats | None:
    """The quick way, for a column that needs no other."""
    if cells[:20].cast(pl.Float64, strict=False).null_count() > cells[:20].null_count():
        return None
    numbers = cells.cast(pl.Float64, strict=False)
    if numbers.null_count() > cells.null_count():
        return None
    values = numbers.to_numpy()
    if not numbers.null_count() and (values[:100] == values[:100].round()).all():
        whole = cells.cast(pl.Int64, strict=False)  # long identifiers keep every digit
        return values if whole.null_count() else whole.to_numpy()
    return values


def _parsed(cells: pl.Series, commas: bool, percent: bool) -> pl.DataFrame:
    cell, bare, word = pl.col("cell"), pl.col("bare"), pl.col("cell").str.to_lowercase()
    signed = cell.str.replace(_NEGATIVE, "-${1}${2}").str.replace("\N{MINUS SIGN}", "-")
    # An exponent, unlike a division, gives the very number that 0.12 does.
    exponent = pl.when(cell.str.contains(r"%[)-]?$") & percent).then(pl.lit("e-2"))

    def fits(mark: str) -> pl.Expr:
        return bare.str.contains(f"{_FRACTION[mark]}|{_GROUPED[mark]}")

    def value(mark: str) -> pl.Expr:
        digits = bare.str.replace_all(rf"[^\d+\-{mark}]", "")
        plain = pl.when(bare.str.contains(_GROUPED[mark])).then(digits).otherwise(bare)
        text = plain.str.replace(mark, ".", literal=True) + exponent.fill_null("")
        return text.cast(pl.Float64, strict=False)

    truth = word.replace_strict({"true": 1.0, "false": 0.0}, default=None, return_dtype=pl.Float64)
    proves_comma, point = pl.col("proves comma"), pl.col("point")
    return (
        cells.str.strip_chars()
        .to_frame("cell")
        .lazy()
        .with_columns(bare=signed.str.replace_all(_UNITS, "${1}"))
        .with_columns(
            (fits(".") & ~fits(",")).alias("proves point"),
            (fits(",") & ~fits(".") & commas).alias("proves comma"),
            ambiguous=bare.str.contains(AMBIGUOUS).fill_null(False),
            point=value(".").fill_null(truth),
            comma=value(","),
        )
        .with_columns(point=pl.when(proves_comma).then("comma").otherwise("point"))
        .with_columns(
            comma=pl.when("ambiguous").then("comma").otherwise("point"),
            stray=point.is_null() & ~word.is_in(MISSING_NUMBER).fill_null(True),
            punctuated=(point.is_not_null() & truth.is_null())
            & cell.cast(pl.Float64, strict=False).is_null(),
        )
        .collect()
    )
