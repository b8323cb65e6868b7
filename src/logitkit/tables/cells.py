"""Deciding what a column of text cells holds, from all of its cells."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any
from unicodedata import normalize

import numpy as np
import polars as pl

from logitkit.arrays import Floats
from logitkit.errors import DataError
from logitkit.tables.columns import Factor, Unusable, sorted_factor

MISSING = ["", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "?"]
# Among words these can be levels: a dose of "None", a result of "-".
_MISSING_NUMBER = [*{cell.lower() for cell in MISSING}, ".", "-", "--", "–", "none", "missing"]  # noqa: RUF001

_UNITS = r"^(-?)[$€£¥]\s?|\s?[$€£¥%]$"
_NEGATIVE = r"^(?:\((.*\d.*)\)|(.*\d)-)$"
_GROUPED = {
    ".": r"^[+-]?[1-9]\d{0,2}([,'’ \u{a0}\u{202f}]\d{3})+(\.\d*)?$",  # noqa: RUF001
    ",": r"^[+-]?[1-9]\d{0,2}([.'’ \u{a0}\u{202f}]\d{3})+(,\d*)?$",  # noqa: RUF001
}
_FRACTION = {".": r"^[+-]?\d*\.\d+([eE][+-]?\d+)?$", ",": r"^[+-]?\d*,\d+([eE][+-]?\d+)?$"}
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\\.?"
_DATE = (
    r"(?i)^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})"
    rf"|\d\d?[- ]{_MONTH}[- ]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})([ T]\d\d?:\d\d.*)?$"
)
# In shorter labels case can be the whole difference, as in the genotypes AA, Aa and aa.
_SHORT_WORDS = {"y", "n", "no", "m", "f", "t"}


def _bare(cells: pl.Series) -> pl.Series:
    """Without padding and units, and with an accountant's minus as an ordinary one."""
    cells = cells.str.strip_chars().str.replace(_NEGATIVE, "-${1}${2}")
    return cells.str.replace_all(_UNITS, "${1}").str.replace("\N{MINUS SIGN}", "-")


def decimal_mark_in(cells: pl.Series) -> str | None:
    """The decimal mark that most cells prove, if any do: 1,234 proves neither."""
    cells = _bare(cells.drop_nulls())
    as_point, as_comma = (
        cells.str.contains(f"{_FRACTION[mark]}|{_GROUPED[mark]}") for mark in ".,"
    )
    point, comma = int((as_point & ~as_comma).sum()), int((as_comma & ~as_point).sum())
    return None if point == comma else "." if point > comma else ","


def _parse(cells: pl.Series, decimal: str) -> pl.Series:
    """Numbers as people write them; null where a cell is not one."""
    cell = pl.col("cell")
    digits = cell.str.replace_all(rf"[^\d+\-{decimal}]", "")
    plain = pl.when(cell.str.contains(_GROUPED[decimal])).then(digits).otherwise(cell)
    number = plain.str.replace(decimal, ".", literal=True).cast(pl.Float64, strict=False)
    return _bare(cells).to_frame("cell").select(number).to_series()


def _to_array(numbers: pl.Series, cells: pl.Series) -> Floats:
    values = numbers.to_numpy()
    if not numbers.null_count() and (values[:100] == values[:100].round()).all():
        whole = cells.cast(pl.Int64, strict=False)  # long identifiers keep every digit
        if not whole.null_count():
            return whole.to_numpy()
    return values


def _plain(cells: pl.Series, decimal: str | None) -> Floats | None:
    """The quick way, for a column that needs no other."""
    if (
        decimal == ","
        or cells[:20].cast(pl.Float64, strict=False).null_count() > cells[:20].null_count()
    ):
        return None
    numbers = cells.cast(pl.Float64, strict=False)
    return _to_array(numbers, cells) if numbers.null_count() == cells.null_count() else None


def read_numbers(
    cells: pl.Series, decimal: str | None, place: Callable[[int], str]
) -> tuple[Floats, Factor | None]:
    """The cells as numbers; and if some are neither that nor missing, those, in their rows."""
    if (plain := _plain(cells, decimal)) is not None:
        return plain, None
    numbers = _parse(cells, decimal or ".")
    words = cells.str.strip_chars().str.to_lowercase()
    if words.is_in(["true", "false"]).any():
        numbers = numbers.fill_null(words.replace_strict({"true": 1.0, "false": 0.0}, default=None))
    stray = numbers.is_null() & ~words.is_in(_MISSING_NUMBER).fill_null(True)
    if stray.any():
        return numbers.to_numpy(), factor_of(cells.set(~stray, None))
    if decimal is None and len(commas := cells.str.contains(",", literal=True).arg_true()):
        raise DataError(
            f"In column {cells.name!r}, the comma of {cells[commas[0]]!r} at {place(commas[0])} "
            "could mark decimals or thousands. Give the decimal mark: --decimal , or --decimal ."
        )
    return _to_array(numbers, cells), None


def numbers_in(
    cells: pl.Series, decimal: str | None, place: Callable[[int], str]
) -> Floats | Unusable | None:
    """The column as numbers; None if it holds words. A stray word among numbers is an error."""
    if (plain := _plain(cells, decimal)) is not None:
        return plain
    distinct = cells.unique().drop_nulls().str.strip_chars()
    distinct = distinct.filter(~distinct.str.to_lowercase().is_in(_MISSING_NUMBER))
    if _parse(distinct, decimal or ".").null_count() == len(distinct):
        dates = distinct.str.contains(_DATE).sum() > 0.8 * len(distinct)
        return Unusable("dates") if dates else None
    numbers, strays = read_numbers(cells, decimal, place)
    if strays is None:
        return numbers
    rows, readable = np.flatnonzero(strays.codes >= 0), np.count_nonzero(~np.isnan(numbers))
    # Many kinds of word among whole numbers make codes, such as tickets.
    codes = len(strays.levels) > 3 and len(rows) > 0.1 * readable and not (numbers % 1 > 0).any()
    if len(rows) >= readable or codes:
        return None
    raise DataError(
        f"Column {cells.name!r} is mostly numbers, but has {cells[int(rows[0])]!r} at "
        f"{place(int(rows[0]))}. Correct or empty that cell, or name the column as categorical."
    )


def factor_of(cells: pl.Series) -> Factor:
    """The cells as categories, exactly as they are spelled."""
    levels = cells.unique().drop_nulls().sort()
    codes = cells.cast(pl.Enum(levels)).to_physical().cast(pl.Int32).fill_null(-1)
    return Factor(codes.to_numpy(), tuple(levels.to_list()))


def tidy_labels(
    factor: Factor, known: Sequence[Any] = (), counts: Sequence[int] | None = None
) -> tuple[Factor, list[str]]:
    """Merge the spellings of labels that are not `known`. Also lists those that had several."""
    exact = set(known)
    spellings: defaultdict[str, dict[str, int]] = defaultdict(dict)
    keys = []
    for level, count in zip(factor.levels, counts or factor.counts().tolist(), strict=True):
        label = " ".join(normalize("NFC", level).split())
        key = normalize("NFKC", label).casefold().removesuffix(".")
        key = key if len(key) > 2 or key in _SHORT_WORDS else label
        key, label = (f"={level}", level) if level in exact else (key, label)
        keys.append(None if label in MISSING and level not in exact else key)
        if keys[-1] is not None:
            spellings[key][label] = spellings[key].get(label, 0) + count
    commonest = {key: max(uses, key=uses.__getitem__) for key, uses in spellings.items()}
    places = {key: place for place, key in enumerate(commonest)}
    lookup = np.array([*(-1 if key is None else places[key] for key in keys), -1], np.int32)
    merged = [commonest[key] for key, uses in spellings.items() if len(uses) > 1]
    return sorted_factor(lookup[factor.codes], list(commonest.values())), merged
