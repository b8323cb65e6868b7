"""Dates and times, as days since 1970 on the clock that they were written in."""

import re
import sys
from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np

from logitkit.arrays import Floats
from logitkit.data.columns import Factor
from logitkit.data.formats import DATE, DateKind
from logitkit.errors import DataError
from logitkit.runtime.forking import polars

MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")

_ISO = r"(?i)^\d{4}-\d\d-\d\d([ T]\d\d:\d\d[^ap]*)?$"
_DAY_AND_TIME = (
    r"(?i)^\s*(?P<day>.*?)(?:[ T]+(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?)?\s*$"
)
_COMPACT = re.compile(r"([12]\d{3})(\d\d)(\d\d)")
YEAR_LAST = re.compile(r"(\d\d?)\D(\d\d?)\D\d+")
_EPOCH = date(1970, 1, 1).toordinal()
_PROBE = 200
_SECONDS = 86_400


def spell_dates(levels: Sequence[Any]) -> bool:
    """Whether nearly all of these labels are dates."""
    probe = levels[:: len(levels) // _PROBE + 1]
    return sum(bool(re.match(DATE, str(each).strip())) for each in probe) > 0.8 * len(probe)


def days_of_series(series: Any) -> Floats | None:
    """A pandas or polars column of dates; None for one of durations or of times of day."""
    pandas = sys.modules.get("pandas")
    if pandas is not None and isinstance(series, pandas.Series):
        found = pandas.api.types.infer_dtype(series)
        if found == "period":
            series = series.dt.to_timestamp()
        elif not found.startswith("date"):
            return None
        elif found == "datetime":  # objects, each of which may have a zone of its own
            series = series.map(lambda each: pandas.Timestamp(each).tz_localize(None))
        moments = pandas.to_datetime(series).dt.tz_localize(None).to_numpy()
    elif series.dtype == (pl := polars()).Date:
        moments = series.to_numpy()
    elif series.dtype == pl.Datetime:
        moments = series.dt.replace_time_zone(None).to_numpy()
    else:
        return None
    seconds = moments.astype("datetime64[s]")
    return np.where(np.isnat(seconds), np.nan, seconds.astype(np.int64) / _SECONDS)


def _year_month_day(text: str, kind: DateKind) -> Sequence[str] | None:
    if compact := _COMPACT.fullmatch(text):
        return compact.groups()
    parts = re.findall(r"\d+|[^\W\d]+", text)
    if len(parts) != 3 or not re.match(DATE, text):
        return None
    if words := [part for part in parts if part.isalpha()]:
        day, year = (part for part in parts if not part.isalpha())
        return year, str(MONTHS.index(words[0][:3].title()) + 1), day
    if len(parts[0]) == 4:
        return parts
    first, second, year = parts
    orders = {
        "dates, day first": (year, second, first),
        "dates, month first": (year, first, second),
    }
    return orders.get(kind)


def _day(text: str, kind: DateKind) -> float:
    """NaN if it is no date of that kind."""
    try:
        year, month, day = _year_month_day(text, kind) or ()
        century = 0 if len(year) > 2 else 1900 if int(year) > 68 else 2000  # as POSIX has it
        return date(century + int(year), int(month), int(day)).toordinal() - _EPOCH
    except ValueError:
        return np.nan


def _kind(name: str, days: Sequence[str], iso: bool) -> DateKind:
    if all(map(_COMPACT.fullmatch, days)):
        return "dates, compact"
    if not (short := list(filter(None, map(YEAR_LAST.fullmatch, days)))):
        return "dates" if iso else "dates, free form"
    day_first, month_first = (any(int(found[at]) > 12 for found in short) for at in (1, 2))
    if day_first and month_first:
        raise DataError(
            f"Column {name!r} has some dates with the day first, and some with the month first. "
            "Write them as year-month-day."
        )
    if not (day_first or month_first):
        raise DataError(
            f"Column {name!r} has dates such as {short[0][0]!r}, and does not show whether the day "
            "or the month comes first. Write them as year-month-day."
        )
    return "dates, day first" if day_first else "dates, month first"


def days_of_text(name: str, cells: Factor, kind: DateKind | None) -> tuple[Floats, DateKind]:
    """The days, with NaN where a cell spells none; and the kind, learned if it is not given."""
    pl = polars()
    texts = pl.Series([*map(str, cells.levels)], dtype=pl.String)
    parts = texts.str.extract_groups(_DAY_AND_TIME).struct.unnest()
    spelled = parts["day"].fill_null("")
    distinct = spelled.unique().sort().to_list()
    dated = texts.filter(texts.str.contains(DATE))
    kind = kind or _kind(name, distinct, dated.str.contains(_ISO).all())
    numbers = [float(_day(each, kind)) for each in distinct]
    days = spelled.replace_strict(distinct, numbers, return_dtype=pl.Float64).cast(pl.Float64)
    hour, minute, second = (
        parts[each].cast(pl.Float64, strict=False).fill_null(0).to_numpy()
        for each in ("hour", "minute", "second")
    )
    half = parts["half"].str.to_lowercase().fill_null("").to_numpy()
    hour = np.where(half == "", hour, hour % 12 + 12 * (half == "pm"))
    clock = 3600 * hour + 60 * minute + np.floor(second)
    seconds = np.where((hour < 24) & (minute < 60), days.to_numpy() * _SECONDS + clock, np.nan)
    return np.append(seconds / _SECONDS, np.nan)[cells.codes], kind


def days_of(moment: object) -> float:
    """One date, or its text with the year first. NaN if it is neither."""
    return float(days_of_text("", Factor(np.zeros(1, np.intp), (moment,)), "dates")[0][0])


def date_part(days: Floats, part: str) -> Floats:
    """The "year", "month", "yearday", "weekday" or "hour". All but the hour count from 1."""
    known = abs(days) < 1e7
    seconds = np.rint(np.where(known, days, 0) * _SECONDS).astype(np.int64)
    whole = seconds // _SECONDS
    day = whole.astype("datetime64[D]")
    if part == "hour":
        values = seconds // 3600 % 24
    elif part == "weekday":
        values = (whole + 3) % 7 + 1  # 1970 began on a Thursday, and a week begins on Monday
    elif part == "month":
        values = day.astype("datetime64[M]").astype(np.int64) % 12 + 1
    elif part == "year":
        values = day.astype("datetime64[Y]").astype(np.int64) + 1970
    else:
        values = (day - day.astype("datetime64[Y]")).astype(np.int64) + 1
    return np.where(known, values, np.nan)


def date_text(days: float) -> str:
    """As year-month-day, with the time if there is one."""
    moment = np.datetime64(round(min(max(days, -7e5), 2.9e6) * _SECONDS), "s")
    return str(moment).replace("T", " ").removesuffix(":00").removesuffix(" 00:00")
