"""Deciding what a column of text cells holds, from all of its cells."""

from collections import defaultdict
from collections.abc import Callable
from unicodedata import normalize

import numpy as np
import polars as pl

from logitkit.arrays import Floats
from logitkit.errors import DataError
from logitkit.tables.columns import Column, Factor, Unusable, sorted_factor

_MISSING = ["", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "?"]
# Among words these can be levels: a dose of "None", a result of "-".
_MISSING_NUMBER = [*{cell.lower() for cell in _MISSING}, ".", "-", "--", "–", "none", "missing"]  # noqa: RUF001

_UNITS = r"^[$€£¥]\s?|\s?[$€£¥%]$"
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
    return cells.str.strip_chars().str.replace_all(_UNITS, "").str.replace("−", "-")  # noqa: RUF001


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


def numbers_in(
    cells: pl.Series, decimal: str | None, place: Callable[[int], str]
) -> Floats | Unusable | None:
    """The column as numbers; None if it holds words. A stray word among numbers is an error."""
    if decimal != ",":
        numbers = cells.cast(pl.Float64, strict=False)
        if numbers.null_count() == cells.null_count():
            return _to_array(numbers, cells)
    distinct = cells.unique().drop_nulls().str.strip_chars()
    distinct = distinct.filter(~distinct.str.to_lowercase().is_in(_MISSING_NUMBER))
    if _parse(distinct, decimal or ".").null_count() == len(distinct):
        dates = distinct.str.contains(_DATE).sum() > 0.8 * len(distinct)
        return Unusable("dates") if dates else None

    numbers = _parse(cells, decimal or ".")
    absent = cells.str.strip_chars().str.to_lowercase().is_in(_MISSING_NUMBER).fill_null(True)
    strays = (numbers.is_null() & ~absent).arg_true()
    if len(strays):
        readable = len(cells) - numbers.null_count()
        few = cells.gather(strays).n_unique() <= 3 or len(strays) <= 0.1 * readable
        if len(strays) >= readable or not few:
            return None
        raise DataError(
            f"Column {cells.name!r} is mostly numbers, but has {cells[strays[0]]!r} at "
            f"{place(strays[0])}. Correct or empty that cell, or name the column as categorical."
        )
    if decimal is None and len(commas := cells.str.contains(",", literal=True).arg_true()):
        raise DataError(
            f"In column {cells.name!r}, the comma of {cells[commas[0]]!r} at {place(commas[0])} "
            "could mark decimals or thousands. Give the decimal mark: --decimal , or --decimal ."
        )
    return _to_array(numbers, cells)


def factor_of(cells: pl.Series) -> Factor:
    """The cells as categories, exactly as they are spelled."""
    levels = cells.unique().drop_nulls().sort()
    codes = cells.cast(pl.Enum(levels)).to_physical().cast(pl.Int32).fill_null(-1)
    return Factor(codes.to_numpy(), tuple(levels.to_list()))


def tidy_labels(factor: Factor) -> tuple[Column, list[str]]:
    """Merge the spellings of typed labels. Also returns the labels that had several."""
    spellings: defaultdict[str, dict[str, int]] = defaultdict(dict)
    keys = []
    for level, count in zip(factor.levels, factor.counts().tolist(), strict=True):
        label = " ".join(normalize("NFC", level).split())
        key = normalize("NFKC", label).casefold().removesuffix(".")
        key = key if len(key) > 2 or key in _SHORT_WORDS else label
        keys.append(None if label in _MISSING else key)
        if label not in _MISSING:
            spellings[key][label] = spellings[key].get(label, 0) + count
    commonest = {key: max(uses, key=uses.__getitem__) for key, uses in spellings.items()}
    places = {key: place for place, key in enumerate(commonest)}
    lookup = np.array([*(-1 if key is None else places[key] for key in keys), -1], np.int32)
    merged = [commonest[key] for key, uses in spellings.items() if len(uses) > 1]
    return sorted_factor(lookup[factor.codes], list(commonest.values())), merged
