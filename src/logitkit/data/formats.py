"""How cells are written: what is known of a whole table, and what a model keeps of each column."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

MISSING = ("NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "?")
"""What stands for no value in delimited text, besides an empty cell."""
# Among words these can be levels: a dose of "None", a result of "-".
MISSING_NUMBER = ("", *{cell.lower() for cell in MISSING}, ".", "-", "--", "–", "none", "missing")  # noqa: RUF001
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\\.?"
DATE = (
    r"(?i)^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})"
    rf"|\d\d?[- ]{_MONTH}[- ]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})([ T]\d\d?:\d\d.*)?$"
)

NaValues = tuple[str, ...] | Mapping[str, tuple[str, ...]] | None


DateKind = Literal[
    "dates", "dates, compact", "dates, day first", "dates, month first", "dates, free form"
]
"""How a column's dates were written. The first is as a type, or as ISO 8601 has them."""
Kind = Literal["numbers", "booleans", "labels", DateKind]


class CellStyle(NamedTuple):
    """What is known of a table's cells before any is read."""

    origin: str = "frame"
    """The separator of delimited text; or else "frame", "parquet", "json" or "workbook"."""
    decimal: str | None = None
    na_values: NaValues = None

    @property
    def delimited(self) -> bool:
        return len(self.origin) == 1 or self.origin == "several separators"

    @property
    def declares_text(self) -> bool:
        """Whether text is a column's type, and so probably text by choice."""
        return self.origin in ("frame", "parquet")

    @property
    def usual_mark(self) -> str | None:
        """The decimal mark that goes without saying."""
        return "." if self.origin in (",", "frame", "parquet", "json") else None

    @property
    def favours_points(self) -> bool:
        """Whether programs that write such files mostly write decimal points."""
        return len(self.origin) == 1 and self.origin != ";"

    def mark_for(self, trained: "ColumnFormat") -> str | None:
        """The decimal mark in a new row's 1.234 or 1,234. "fraction" takes either as one."""
        mark = self.decimal or (trained.decimal if trained.origin == self.origin else None)
        return mark or ("fraction" if trained.size == "small" else self.usual_mark)


class ColumnFormat(NamedTuple):
    """How a column was read in training. New rows are read by it, each cell on its own."""

    kind: Kind | None = None
    na_values: tuple[str, ...] | None = None
    """The spellings of missing, where the user has set them."""
    origin: str = "frame"
    decimal: Literal[".", ","] | None = None
    """The mark that the cells showed, or that the user gave. It holds for that `origin`."""
    size: Literal["small", "whole"] | None = None
    """Whether all values were under 100, or else whole and some of four digits."""
    punctuated: bool = False
    """Whether numbers had units, grouped digits or decimal commas."""
    spellings: Mapping[str, str] = {}
    """The level that each other spelling was merged into."""
    format_1: bool = False
    """As that format read all columns: 12% is 12, and any spelling of a code's number matches."""
    label: str | None = None
    """The variable label of an SPSS, Stata or SAS file."""

    @property
    def holds_dates(self) -> bool:
        """Whether its numbers are days since 1970."""
        return self.kind is not None and self.kind.startswith("dates")

    def joined(self, other: "ColumnFormat") -> "ColumnFormat":
        """That of two partitions together."""
        return self._replace(
            kind=self.kind if self.kind == other.kind else "numbers",
            decimal=self.decimal or other.decimal,
            size=self.size if self.size == other.size else None,
            punctuated=self.punctuated or other.punctuated,
            spellings={**self.spellings, **other.spellings},
        )

    def missing_codes(self) -> list[float]:
        """The spellings of missing that are numbers."""
        codes = (cell.replace(",", ".") for cell in self.na_values or ())
        return [float(code) for code in codes if code.lstrip("+-").replace(".", "", 1).isdecimal()]
