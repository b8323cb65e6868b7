"""Which columns `y ~ .` should leave out. The values decide, and a name only adds support."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from logitkit.arrays import Floats
from logitkit.data.columns import Column, Factor, Unusable, missing_in
from logitkit.data.formats import DATE
from logitkit.formula.syntax import Name, spelled

IDENTIFIER, HOLDS_DATES = "identifier", "holds dates"
DATES_AS_NUMBERS = f"{HOLDS_DATES}, written as numbers"

_MOST_MISSING = 0.4
_FEWEST_FOR_IDENTIFIER = 20
_MOST_WAVES = 20  # dates that a table has as labels may be the rounds of a study
_PROBE = 2000
_TELLING_TIES = 10  # so many, expected of a measurement, are all absent once in 20,000 times
_INDEX_NAME = re.compile(
    r"unnamed \d+|index( level \d+)?|level 0|row ?(names?|index|num|number|no)?"
)
_KEY_NAME = re.compile(r"id .*|(.* )?(id|uid|uuid|guid|key|userid|rowid)")
_NUMBER_NAME = re.compile(r"(.* )?(no|nr|num|number|code|ref|serial|account|acct|phone|mrn|ssn)")
_DATE_NAME = re.compile(
    r"(?!.*\b(per|to) (day|date)\b)(.* )?(date|day|dob|dt|timestamp)( .*)?"
    r"|(born|created|updated|joined|opened|closed|started|ended|hired|admitted)( at| on)?"
)


class NumberFacts(NamedTuple):
    """What screening needs to know of a numeric column. Those of partitions add up."""

    low: float
    high: float
    whole: bool = False
    distinct: int = 0
    """How many whole values there are, or at least so many if that cannot matter."""
    ties_expected: float = 0.0
    """Among as many values spread evenly over the range, which is where ties are fewest."""
    calendar: bool = False
    """Whether every value is a date such as 20230115 or 15012023, or a month such as 202301."""

    @classmethod
    def of(cls, name: str, values: Floats) -> "NumberFacts":
        """For values none of which is missing."""
        low, high, probe = float(values.min()), float(values.max()), values[:_PROBE]
        if low % 1 or not _are_whole(probe) or not _are_whole(values):
            return cls(low, high)
        distinct = _count_distinct(probe)
        if distinct == len(probe) or names_identifier(name):
            distinct = _count_distinct(values)
        ties = len(values) * (len(values) - 1) / 2 / (high - low + 1)
        return cls(low, high, True, distinct, ties, _is_calendar(values, low, high))

    def joined(self, other: "NumberFacts") -> "NumberFacts":
        """Partitions may share values, so the range caps the count of distinct ones."""
        low, high = min(self.low, other.low), max(self.high, other.high)
        if not (self.whole and other.whole):
            return NumberFacts(low, high)
        distinct = int(min(self.distinct + other.distinct, high - low + 1))
        ties, calendar = self.ties_expected + other.ties_expected, self.calendar and other.calendar
        return NumberFacts(low, high, True, distinct, ties, calendar)


def _count_distinct(values: Floats) -> int:
    ordered = np.sort(values)  # np.unique is slower, and loads numpy.ma
    return 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))


def _are_whole(values: Floats) -> bool:
    return values.dtype.kind != "f" or bool(
        ((values == np.floor(values)) & np.isfinite(values)).all()
    )


def _is_calendar(values: Floats, low: float, high: float) -> bool:
    if low >= 1011900 and high <= 31122100 and len(values) >= 10:
        day_and_month, years = np.divmod(values, 10_000)
        if years.min() >= 1900 and years.max() <= 2100:  # the year comes last
            first, second = np.divmod(day_and_month, 100)
            return _are_days(first, second) or _are_days(second, first)
    by_day = low >= 19000101 and high <= 21001231
    if not by_day and not (low >= 190001 and high <= 210012 and len(values) >= 10):
        return False
    months, days = np.divmod(values, 100) if by_day else (values, np.ones(1))
    return _are_days(months % 100, days)


def _are_days(months: Floats, days: Floats) -> bool:
    return bool(np.all((months >= 1) & (months <= 12) & (days >= 1) & (days <= 31)))


def _words(name: str) -> str:
    return " ".join(
        re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]", " ", name.replace("#", " no")).lower().split()
    )


def names_identifier(name: str) -> bool:
    """Whether a column of identifiers might be called so."""
    words = _words(name)
    return any(pattern.fullmatch(words) for pattern in (_INDEX_NAME, _KEY_NAME, _NUMBER_NAME))


def reason_to_leave_out(name: str, column: Column | Unusable, grouped: bool = False) -> str | None:
    """Why a column cannot be a predictor, if it cannot. `grouped` rows each stand for several."""
    if isinstance(column, Unusable):
        return f"holds {column.kind}"
    if isinstance(column, Factor):
        counts = column.counts()
        levels = [column.levels[place] for place in np.flatnonzero(counts)]
        return reason_from(name, len(column.codes), int(counts.sum()), levels, grouped)
    absent = missing_in(column)
    values = column[~absent] if absent.any() else column
    facts = NumberFacts.of(name, values) if len(values) else ()
    return reason_from(name, len(column), len(values), facts, grouped)


def reason_gaps_aside(name: str, column: Column, grouped: bool) -> str | None:
    """The same for a model to which a gap is one more value."""
    if (absent := missing_in(column)).all():
        return "100% missing"
    if not absent.any():
        return reason_to_leave_out(name, column, grouped)
    reason = reason_to_leave_out(name, column.take(np.flatnonzero(~absent)), grouped)
    return None if reason == "constant" else reason


def reason_from(
    name: str, n_rows: int, n_known: int, values: NumberFacts | Sequence[Any], grouped: bool
) -> str | None:
    """The same from a column's facts, or from the levels that occur in it."""
    if (share := 1 - n_known / n_rows) > _MOST_MISSING + 1e-12:
        return f"{share:.0%} missing"
    if name.startswith("__index_level_"):
        return "a pandas index"
    if isinstance(values, NumberFacts):
        return _reason_for_numbers(_words(name), n_known, values, grouped)
    if len(values) == 1:
        return "constant"
    if len(values) > _MOST_WAVES and all(re.match(DATE, str(each)) for each in values[:_PROBE]):
        return HOLDS_DATES
    if n_known < _FEWEST_FOR_IDENTIFIER or len(values) <= n_known / 2:
        return None
    words = np.mean([len(str(level).split()) for level in values[:200]])
    advice = f"free text; to use it, put text({spelled(Name(name))}) in a formula and add a penalty"
    return advice if words > 5 else IDENTIFIER


def _reason_for_numbers(words: str, count: int, facts: NumberFacts, grouped: bool) -> str | None:
    low, high, whole, distinct, ties_expected, calendar = facts
    if low == high:
        return "constant"
    if calendar:
        return DATES_AS_NUMBERS
    if _DATE_NAME.fullmatch(words) and 2e4 < low <= high < 6e4:
        return f"{HOLDS_DATES}, as a spreadsheet's day numbers"
    if not whole:
        return None
    unique, named = distinct == count, _INDEX_NAME.fullmatch(words) or _KEY_NAME.fullmatch(words)
    if count < _FEWEST_FOR_IDENTIFIER:
        return IDENTIFIER if unique and named else None
    equally_long = low > 0 and len(str(int(low))) == len(str(int(high)))
    if named and distinct > min(count / 2, _FEWEST_FOR_IDENTIFIER):
        return IDENTIFIER
    if _NUMBER_NAME.fullmatch(words) and (
        distinct > count / 2 or (low >= 1000 and distinct > _FEWEST_FOR_IDENTIFIER)
    ):
        return IDENTIFIER
    # A table by age, dose or year has each value once too.
    if not unique or grouped or (low >= 1800 and high <= 2100):
        return None
    if high - low + 1 == count and low in (0, 1):
        return "row number"
    return IDENTIFIER if ties_expected > _TELLING_TIES or (equally_long and low >= 1e7) else None
