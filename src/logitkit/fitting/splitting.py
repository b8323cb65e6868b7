"""Splitting a model frame into folds, or into training and test rows: at random or by time."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from math import isnan, nan
from numbers import Integral
from typing import Any

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.data.dates import date_text, days_of
from logitkit.data.formats import ColumnFormat
from logitkit.errors import DataError, OptionError, listing
from logitkit.evaluation.folds import make_folds, split_off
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
        """The timeline of a fit. None unless validation is by time."""
        name = spec.validate_by
        return None if name is None else cls(name, formats[name].holds_dates)

    def times(self, frame: ModelFrame) -> Floats:
        """Each row's time."""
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
        """Each row's period, of at most one more than the folds. They are about equal in size."""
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


def fold_count(frame: ModelFrame, wanted: int) -> int:
    """The folds that are wanted, or fewer if a random term has fewer groups to hold out."""
    groups = frame.by_keyword.get("hold_out")
    if groups is None or not isinstance(wanted, Integral):
        return wanted
    return min(wanted, max(int(np.count_nonzero(np.bincount(groups))), 2))


def random_folds(frame: ModelFrame, count: int, seed: int) -> Iterator[Sides]:
    """Each fold's training rows, its held-out ones, and the numbers of those."""
    labels, repeats = _units(frame)
    count = fold_count(frame, count)
    return (
        (_side(frame, train, train_counts)[0], *_side(frame, test, test_counts))
        for train, test, train_counts, test_counts in make_folds(
            labels, count, seed, frame.groups, repeats
        )
    )


def _random_split(frame: ModelFrame, test_size: float, seed: int) -> tuple[ModelFrame, ModelFrame]:
    """The training rows, and the test rows."""
    labels, repeats = _units(frame)
    fold = split_off(len(labels), test_size, seed, frame.groups, repeats)
    test = _side(frame, fold.test, fold.test_weights)[0]
    return _side(frame, fold.train, fold.train_weights)[0], test.normalised()


def _units(frame: ModelFrame) -> tuple[Integers, Floats | None]:
    """What is dealt to the sides of a split: labels, and how many times each counts.

    Rows of trials that are in no group give their non-events, and then their events.
    """
    if frame.trials is None:
        return frame.labels, frame.repeats
    if frame.groups is not None or frame.trials.max() == 1:
        return frame.labels / frame.trials, None
    return np.arange(2).repeat(len(frame)), np.concatenate(
        [frame.trials - frame.labels, frame.labels]
    )


def _side(frame: ModelFrame, units: Integers, counts: Floats | None) -> tuple[ModelFrame, Integers]:
    """One side of a split, and its rows."""
    if frame.trials is None or counts is None:
        return frame.take(units, counts), units
    by_outcome = np.bincount(units, counts, 2 * len(frame)).reshape(2, -1)
    rows = np.flatnonzero(trials := by_outcome.sum(0))
    return replace(frame.take(rows), labels=by_outcome[1, rows], trials=trials[rows]), rows


def set_aside(
    frame: ModelFrame, spec: FitSpec, timeline: Timeline | None
) -> tuple[ModelFrame, ModelFrame | None]:
    """The training rows, and any test rows."""
    if spec.test_size is None and spec.test_from is None:
        return frame, None
    if timeline is None:
        assert spec.test_size is not None
        (train, test), cure = _random_split(frame, spec.test_size, spec.seed), "another seed"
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
