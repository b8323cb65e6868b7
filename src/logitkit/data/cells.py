"""A column of text cells, and the decision on what they hold, from that column alone."""

import re
from collections.abc import Callable, Collection, Set
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from logitkit.arrays import Floats, Mask
from logitkit.data.columns import Column, Factor, Unusable, sorted_factor
from logitkit.data.formats import MISSING, MISSING_NUMBER, CellStyle, ColumnFormat
from logitkit.data.labels import in_order, merge_spellings
from logitkit.errors import DataError
from logitkit.notes import Note, PointsAssumed, ReadAsLabels, ReadAsMissing

if TYPE_CHECKING:
    import polars as pl

    from logitkit.data.numbers import ParsedNumbers

_FRACTION = re.compile(r"\s*[+-]?\d*\.\d+([eE][+-]?\d+)?\s*")
_NUMBER = re.compile(r"\s*[+-]?[\d.]+([eE][+-]?\d+)?\s*")
_WITH_UNIT = re.compile(r"\s*[(+-]?([$€£¥]\s?-?[\d.,]+|[\d.,]+\s?[$€£¥%])\)?\s*")
_WHOLE = re.compile(r"(-?(?:0|[1-9][0-9]{0,99}))(?:[.,]0)?")
_LIST = re.compile(r"\s*\d+( *[,;|] *\d+)+\s*")
_BAND = re.compile(r"\s*([<>≤≥]=? ?\d+|\d+ ?(\+|or more)|\d+ ?- ?\d+)\s*")
_NO_WORD = re.compile(
    r"(?i)\0\s*(?:[^\w\s\0]|\d|(?:true|false|inf|infinity)\s*\0|[a-z]+\.? \d\d?,? \d{4})"
)
_FEW_LEVELS = 20


class Text:
    """Text cells, as a polars series or as a factor. `typed` marks those that were numbers."""

    def __init__(self, name: str, cells: "pl.Series | Factor", typed: Mask | None = None) -> None:
        self.name, self._cells, self.typed = name, cells, typed

    @cached_property
    def series(self) -> "pl.Series":
        import polars as pl

        if not isinstance(self._cells, Factor):
            return self._cells.alias(self.name)
        levels = pl.Series(self.name, [*map(str, self._cells.levels), None], pl.String)
        return levels.gather(self._cells.codes)

    @cached_property
    def factor(self) -> Factor:
        if isinstance(self._cells, Factor):
            return self._cells
        from logitkit.data.numbers import factor_of

        return factor_of(self._cells)

    def spelled(self, style: CellStyle, known: ColumnFormat) -> "ParsedNumbers":
        """The cells as numbers, but for those that the user has named as missing."""
        from logitkit.data.numbers import ParsedNumbers

        cells, typed = self.series, self.typed
        if known.na_values:
            absent = cells.str.strip_chars().is_in(known.na_values).fill_null(True)
            cells = cells.set(absent, None)
        return ParsedNumbers.of(cells, typed, style.decimal != ".", percent=not known.format_1)

    def strays(self, rows: Mask) -> Factor | None:
        """The cells of these rows, in their places; None if there are none."""
        if not rows.any():
            return None
        return self.factor._replace(codes=np.where(rows, self.factor.codes, -1)).observed()


class ColumnReader:
    """Reads one column of training rows. `format` and `notes` then say how it went."""

    def __init__(self, style: CellStyle, na_values: tuple[str, ...] | None) -> None:
        # Its table keeps it. A way back would keep each batch's cells until a full collection.
        self._style = style
        self.format = ColumnFormat(na_values=na_values, origin=style.origin)
        self.notes: list[Note] = []

    def infer(self, text: Text, place: Callable[[int], str]) -> Column | Unusable:
        """Numbers if the cells spell them, and otherwise labels. A stray word is an error."""
        style = self._style
        if style.declares_text and not _were_numbers(text.factor.levels):
            return self.labels(text)
        if not _starts_with_numbers(text):
            if _are_words(text.series[:20].to_list()) and _are_words(text.factor.levels):
                return self.labels(text)
            distinct = text.series.unique().drop_nulls().str.strip_chars()
            distinct = distinct.filter(~distinct.str.to_lowercase().is_in(MISSING_NUMBER))
            if len(distinct) and Text("", distinct).spelled(style, ColumnFormat()).stray.all():
                from logitkit.data.numbers import are_dates

                return Unusable("dates") if are_dates(distinct) else self.labels(text)
        spelled = text.spelled(style, self.format)
        if spelled.has_leading_zeros or self._merges_texts(text, spelled):
            self.notes.append(ReadAsLabels(text.name, spelled.has_leading_zeros))
            return self.labels(text)
        if (strays := text.strays(spelled.stray)) is None:
            return self.numbers(text, spelled, place)
        rows, readable = np.flatnonzero(spelled.stray), np.count_nonzero(~np.isnan(spelled.point))
        # Many kinds of word among whole numbers make codes, such as tickets.
        varied = len(strays.levels) > 3 and len(rows) > 0.1 * readable
        lists = all(_LIST.fullmatch(str(level)) for level in strays.levels) and len(rows) > 1
        banded = len(text.factor.levels) <= _FEW_LEVELS and any(
            _BAND.fullmatch(str(level)) for level in strays.levels
        )
        if (
            len(rows) >= readable
            or lists
            or banded
            or (varied and not (spelled.point % 1 > 0).any())
        ):
            return self.labels(text)
        raise DataError(
            f"Column {text.name!r} is mostly numbers, but has {text.series[int(rows[0])]!r} at "
            f"{place(int(rows[0]))}. Correct or empty that cell, or name the column as "
            "categorical."
        )

    def _merges_texts(self, text: Text, spelled: "ParsedNumbers") -> bool:
        """Whether some cells differ as texts, but spell one number."""
        if self._style.delimited:  # all its cells are text, so 1.5 and 1.50 mean nothing by it
            return False
        plain = spelled.cells.cast(float, strict=False).is_not_nan().fill_null(False).to_numpy()
        plain = plain if text.typed is None else plain & ~text.typed
        spellings = spelled.cells.filter(plain).n_unique()
        return spellings > len(np.unique(spelled.point[plain]))

    def numbers(self, text: Text, spelled: "ParsedNumbers", place: Callable[[int], str]) -> Floats:
        """Cells that are known to be numbers."""
        mark, assumed = spelled.learn_mark(self._style, place)
        if assumed:
            self.notes.append(PointsAssumed(text.name))
        values = spelled.comma if mark == "," else spelled.point
        punctuated = spelled.punctuated or mark == ","
        self.format = self.format._replace(decimal=mark, punctuated=punctuated)
        if not _starts_with_numbers(text) and _are_truths(text.factor.levels):
            self.format = self.format._replace(kind="booleans")
            return values if np.isnan(values).any() else values.astype(bool)
        return values

    def codes(self, text: Text) -> Column:
        """Cells that are to be categories. Plain whole numbers are the numbers that they spell."""
        if self._style.declares_text:
            return self.labels(text)
        gaps = MISSING_NUMBER if self.format.na_values is None else ("", *self.format.na_values)
        cells = (str(level).strip() for level in text.factor.levels)
        factor = without(text.factor, {cell for cell in cells if {cell, cell.lower()} & {*gaps}})
        if _are_truths(factor.levels):
            truths = [level.strip().lower() == "true" for level in factor.levels]
            return factor.recoded(truths, (False, True)).observed()
        found = [_WHOLE.fullmatch(level.strip()) for level in factor.levels]
        wholes = [int(match[1]) for match in found if match]
        if len(set(wholes)) < len(found):
            return self.labels(text)
        return whole_codes(sorted_factor(factor.codes, wholes))

    def labels(self, text: Text) -> Factor:
        """Cells as categories. Only delimited text has to spell out that a value is missing."""
        factor, gaps = text.factor, self.format.na_values
        if gaps is None and self._style.delimited:
            gaps, cells = MISSING, {str(level).strip() for level in factor.levels}
            if found := [gap for gap in gaps if gap in cells]:
                self.notes.append(ReadAsMissing(text.name, tuple(found)))
        factor = without(factor, {"", *(gaps or ())})
        if not self._style.declares_text:
            factor = renamed(factor, [level.strip(" ") for level in factor.levels])
        return in_order(self.merged(text.name, factor))

    def merged(self, name: str, factor: Factor) -> Factor:
        """With one level for the spellings of each word."""
        factor, spellings = merge_spellings(factor)
        self.format = self.format._replace(spellings=spellings)
        return factor


def without(factor: Factor, gaps: Set[str], known: Collection[Any] = ()) -> Factor:
    """The levels that spell one of the `gaps` become missing, unless they are `known` levels."""
    cells = list(map(str.strip, map(str, factor.levels)))
    if gaps.isdisjoint(cells):
        return factor
    kept = [
        place
        for place, cell in enumerate(cells)
        if cell not in gaps or cell in known or factor.levels[place] in known
    ]
    return factor.reordered(kept)


def renamed(factor: Factor, levels: list[Any]) -> Factor:
    """With new levels, some of which may be equal."""
    places = {level: place for place, level in enumerate(dict.fromkeys(levels))}
    if len(places) == len(levels):
        return factor._replace(levels=tuple(levels))
    return factor.recoded([places[level] for level in levels], places)


def whole_codes(factor: Factor) -> Column:
    """A factor of whole numbers as those numbers, unless float64 would merge some of them."""
    if any(abs(level) >= 2**53 for level in (*factor.levels[:1], *factor.levels[-1:])):
        return factor
    gaps = [np.nan] if (factor.codes < 0).any() else []
    return np.asarray(np.array([*factor.levels, *gaps])[factor.codes])


def _starts_with_numbers(text: Text) -> bool:
    return bool(text.series[:20].cast(float, strict=False).is_not_nan().any())


def _are_words(levels: Collection[Any]) -> bool:
    """A quick proof that none is a number or a date, and that not all are missing."""
    joined = "\0".join(["", *map(str, levels), ""])
    some = any(str(level).strip().lower() not in MISSING_NUMBER for level in levels)
    return some and not _NO_WORD.search(joined)


def _are_truths(levels: tuple[Any, ...]) -> bool:
    if len(levels) > _FEW_LEVELS:
        return False
    words = {str(level).strip().lower() for level in levels}.difference(MISSING_NUMBER)
    return bool(words) and words <= {"true", "false"}


def _were_numbers(levels: tuple[Any, ...]) -> bool:
    """Codes such as "1" are text by choice. Amounts, and many fractions or gaps, are not."""
    spread = [str(level) for level in levels[:: len(levels) // _FEW_LEVELS or 1]]
    amounts = sum(_WITH_UNIT.fullmatch(level) is not None for level in spread)
    numbers = sum(_NUMBER.fullmatch(level) is not None for level in spread)
    if amounts and len(levels) <= _FEW_LEVELS:
        gaps = sum(level.strip().lower() in MISSING_NUMBER for level in spread)
        return amounts + numbers + gaps == len(spread)
    if len(levels) <= _FEW_LEVELS or amounts + numbers < 0.7 * len(spread):
        return False
    return any(map(_FRACTION.fullmatch, spread)) or not all(
        _NUMBER.fullmatch(str(level)) for level in levels
    )
