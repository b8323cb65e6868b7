"""Setting rows aside to test on, at random or by time, and rolling folds through time."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from math import isnan, nan
from typing import Any

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.data.dates import date_text, days_of
from logitkit.data.formats import ColumnFormat
from logitkit.errors import DataError, OptionError, listing
from logitkit.fitting.model_frame import ModelFrame
from logitkit.fitting.spec import FitSpec
from logitkit.options import require_folds

Sides = tuple[ModelFrame, ModelFrame, Integers]
"""A fold's training rows, its held-out ones, and the numbers of those."""


@dataclass(frozen=True)
class Timeline:
    """The column that `validate_by` names: dates, or numbers such as years."""

    name: str
    holds_dates: bool

    @classmethod
    def of(cls, spec: FitSpec, formats: Mapping[str, ColumnFormat]) -> "Timeline | None":
        """None unless validation is by time."""
        name = spec.validate_by
        return None if name is None else cls(name, formats[name].holds_dates)

    def times(self, frame: ModelFrame) -> Floats:
        """Each row's."""
        return np.asarray(frame.by_keyword["validate_by"])

    def span(self, times: Floats) -> tuple[str, str]:
        """The first and the last, as a user would write them."""
        first, last = float(times.min()), float(times.max())
        if self.holds_dates:
            return date_text(first), date_text(last)
        return f"{first:.12g}", f"{last:.12g}"

    def _read(self, moment: Any) -> float:
        text, time = str(moment).strip(), nan
        if self.holds_dates:
            # A year or a month stands for its first day.
            short = re.fullmatch(r"\d{4}(-\d\d)?", text)
            time = days_of(f"{text}-01-01"[:10] if short else text)
        else:
            with suppress(ValueError):
                time = float(text)
        if isnan(time):
            wanted = "a date such as 2024-01-31" if self.holds_dates else "a number"
            raise OptionError(f"test_from must be {wanted}, as {self.name!r} is, not {moment!r}.")
        return time

    def split(self, frame: ModelFrame, spec: FitSpec) -> tuple[ModelFrame, ModelFrame]:
        """The rows before `test_from` and those from it on; or else the latest `test_size`."""
        times = self.times(frame)
        if spec.test_size is None:
            start, option = self._read(spec.test_from), f"test_from={str(spec.test_from)!r}"
        else:
            start = _starts(times, frame, np.array([1 - spec.test_size]))[0]
            option = f"test_size={spec.test_size}"
        later = times >= start
        if later.all() or not later.any():
            first, last = self.span(times)
            raise DataError(
                f"{option} leaves no rows to {'train' if later.all() else 'test'} on: "
                f"{self.name!r} runs from {first} to {last}."
            )
        return frame.take(np.flatnonzero(~later)), frame.take(np.flatnonzero(later)).normalised()

    def periods(self, frame: ModelFrame, folds: int) -> Integers:
        """Each row's, of at most one more than the folds. They are about equal in size."""
        require_folds("folds", folds)
        times = self.times(frame)
        starts = np.unique(times)[1:]
        if not len(starts):
            raise DataError(f"Validation by time needs more than one value of {self.name!r}.")
        if len(starts) > folds:
            starts = np.unique(_starts(times, frame, np.arange(1, folds + 1) / (folds + 1)))
        return np.asarray(starts.searchsorted(times, "right"))


def _starts(times: Floats, frame: ModelFrame, shares: Floats) -> Floats:
    """The times before which these shares of the observations most nearly lie."""
    counts = frame.repeats if frame.trials is None else frame.trials
    distinct, places = np.unique(times, return_inverse=True)
    if len(distinct) == 1:
        return np.asarray(distinct)
    ends = np.bincount(places, counts).cumsum()
    halfway = (ends[:-2] + ends[1:-1]) / 2
    return np.asarray(distinct[1 + halfway.searchsorted(shares * ends[-1])])


def rolling_folds(frame: ModelFrame, periods: Integers, window: int | None) -> Iterator[Sides]:
    """Each period but the first, held out of a fit to the `window` before it, or to all before."""
    for period in range(1, int(periods.max()) + 1):
        earlier = (periods < period) & (periods >= period - (window or period))
        rows = np.flatnonzero(periods == period)
        yield frame.take(np.flatnonzero(earlier)), frame.take(rows), rows


def set_aside(
    frame: ModelFrame, spec: FitSpec, timeline: Timeline | None
) -> tuple[ModelFrame, ModelFrame | None]:
    """The training rows, and any test rows."""
    if spec.test_size is None and spec.test_from is None:
        return frame, None
    if timeline is None:
        assert spec.test_size is not None
        (train, test), cure = frame.split(spec.test_size, spec.seed), "another seed"
    else:
        (train, test), cure = timeline.split(frame, spec), "a later split"
    sides = zip(train.classes, train.totals(), test.totals(), strict=True)
    if lacking := [label for label, in_train, in_test in sides if in_test and not in_train]:
        option = "test_size" if spec.test_from is None else "test_from"
        raise DataError(
            f"{option} leaves no training rows of {listing(lacking)}. Use {cure}, or "
            "cross-validation."
        )
    return train, test
