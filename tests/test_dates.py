"""Dates: reading them, and their parts in a formula."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

import logitkit as lk
from logitkit.data.dates import date_part, date_text, days_of
from logitkit.data.frames import as_table
from logitkit.errors import DataError

MOMENTS = pd.Series(pd.date_range("1969-11-20", periods=400, freq="1201h17min"))
DAYS = ((MOMENTS - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy()


def days_in(column):
    return as_table(pd.DataFrame({"d": column})).dates("d")


@pytest.mark.parametrize(
    "column",
    [
        MOMENTS,
        MOMENTS.dt.tz_localize("Asia/Tokyo"),
        MOMENTS.astype(object),
        MOMENTS.astype(str),
        MOMENTS.dt.strftime("%Y-%m-%dT%H:%M:%S+02:00"),
        MOMENTS.dt.strftime("%d/%m/%Y %H:%M"),
        MOMENTS.dt.strftime("%m/%d/%Y %I:%M %p"),
        MOMENTS.dt.strftime("%d %b %Y %H:%M"),
    ],
)
def test_a_moment_is_read_on_its_own_clock_however_it_is_written(column):
    np.testing.assert_allclose(days_in(column), DAYS, rtol=0, atol=1e-9)


def test_days_are_read_from_other_types():
    whole = np.floor(DAYS)
    assert (days_in(MOMENTS.dt.date) == whole).all()
    assert (days_in(MOMENTS.dt.strftime("%Y%m%d").astype(int)) == whole).all()
    assert (as_table(pl.DataFrame({"d": [*MOMENTS.dt.date]})).dates("d") == whole).all()
    assert days_of(datetime.date(1970, 1, 3)) == days_of("1970-01-03") == 2
    assert date_text(days_of(pd.Timestamp("2024-02-29 13:05"))) == "2024-02-29 13:05"


def test_the_parts_are_those_of_pandas():
    times = MOMENTS.dt
    known = {"year": times.year, "month": times.month, "yearday": times.day_of_year}
    for part, values in (known | {"weekday": times.day_of_week + 1, "hour": times.hour}).items():
        assert (date_part(DAYS, part) == values).all()


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (["01/02/2024", "03/04/2024"], "whether the day or the month"),
        (["2024-02-01", "2024-02-30"], "must hold dates, but has '2024-02-30' at row 1"),
        ([1.5, 2.5], "must hold dates"),
        (pd.to_timedelta([1, 2], "D"), "no calendar dates"),
    ],
)
def test_what_is_no_sure_date_is_refused(column, message):
    with pytest.raises(DataError, match=message):
        days_in(column)


def test_dates_in_another_order_are_told_how_to_be_written():
    days = pd.DataFrame({"day": ["2024-01-31", "2024-03-05", "2024-02-07"] * 4, "y": [0, 1] * 6})
    with pytest.raises(lk.DataError, match=r"'05/03/2024' \(write it as year-month-day"):
        lk.fit("y ~ yearday(day)", days).predict_proba({"day": ["05/03/2024"]})
    with pytest.raises(lk.DataError, match="some with the month first"):
        lk.fit("y ~ yearday(day)", days.assign(day=["31/01/2024", "01/31/2024"] * 6))
