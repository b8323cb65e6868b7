"""What a flexible model reads in each column: numbers, levels, the parts of a date, or words."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from logitkit.arrays import Floats
from logitkit.data.columns import Column, Factor, factorise
from logitkit.data.dates import WEEKDAYS, date_part, date_text
from logitkit.data.formats import ColumnFormat
from logitkit.data.labels import number_within
from logitkit.errors import DataError
from logitkit.formula.expressions import Learned, Variable
from logitkit.formula.syntax import Call, Constant, Expression, Name
from logitkit.formula.table_functions import numbers_within
from logitkit.formula.text import Words

MOST_RANKED_LEVELS = 64

_WORD_ROWS = 3  # that a word needs
_FEWEST_WORDS = 2.5  # in the average label of free text
_SEASON_DAYS = 400  # over fewer, the trend is the season
_YEAR = 365.25
_FIRST_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")


class Feature(NamedTuple):
    """Numbers or levels that are worked out from one column."""

    name: str
    tree: Expression
    values: Column
    dates: bool = False
    period: float | None = None
    """After which its effect repeats, if it does."""

    def names(self, levels: Sequence[Any]) -> tuple[str, ...]:
        """Those of its levels, if they are dates or days of the week."""
        if isinstance(self.tree, Call) and self.tree.function == "weekday":
            return tuple(WEEKDAYS[level - 1] for level in levels)
        return tuple(map(date_text, levels)) if self.dates else ()

    def variable(self, function: str, name: str | None = None) -> Variable:
        """As the term of a design, which `function` marks as a table."""
        return replace(Variable.of(Call(function, (self.tree,))), name=name or self.name)


class Text(NamedTuple):
    """The words of a column."""

    variable: Variable
    words: Words
    learned: Learned


def is_text(levels: Sequence[Any]) -> bool:
    """Whether these labels are many, and have several words each."""
    probe = levels[:: len(levels) // 200 + 1]
    words = np.mean([len(str(level).split()) for level in probe]) if probe else 0
    return len(levels) > MOST_RANKED_LEVELS / 2 and bool(words >= _FEWEST_WORDS)


def holds_numbers(factor: Factor) -> bool:
    """Whether it has many levels, and most are numbers such as 0.73 or <0.5, and not codes."""
    probe = [str(level) for level in factor.levels[:: len(factor.levels) // 500 + 1]]
    numbers = [each for each in probe if not np.isnan(number_within(each))]
    padded = any(re.match(r"0\d", each) for each in numbers)
    return (
        len(factor.levels) > MOST_RANKED_LEVELS and len(numbers) > 0.8 * len(probe) and not padded
    )


def ranks_of(factor: Factor) -> Floats | None:
    """Each level's place in the order of a scale, or of bands such as <5, 5, 6-9 and 10+."""
    if len(factor.levels) > MOST_RANKED_LEVELS:
        return None
    if factor.ordered:
        return np.arange(len(factor.levels), dtype=float)
    ranks = np.full(len(factor.levels), np.nan)
    for place, text in enumerate(map(str, factor.levels)):
        if isinstance(factor.levels[place], str) and (found := _FIRST_NUMBER.search(text)):
            before, after = text[: found.start()].strip().lower(), text[found.end() :]
            if before in ("<", "<=", "≤", "under", "less than", "up to"):
                ranks[place] = np.nextafter(float(found[0]), -np.inf)
            elif before in ("", ">", ">=", "≥", "over", "more than", "$", "€", "£", "(", "["):
                ranks[place] = float(found[0]) + 1e-9 * bool(before or after)
    return ranks if np.isfinite(ranks).mean() >= 0.6 else None


def _date_features(name: str, tree: Expression, days: Floats) -> Iterator[Feature]:
    whole = np.floor(days)
    if (span := np.fmax.reduce(days) - np.fmin.reduce(days)) < 14:
        yield Feature(name, tree, days, dates=True)
    else:
        yield Feature(name, Call("floor", (tree,)), whole, dates=True)
    if span > _SEASON_DAYS:
        call = Call("yearday", (tree,))
        yield Feature(f"{name} (season)", call, date_part(days, "yearday"), period=_YEAR)
    if span > 7:
        call = Call("weekday", (tree,))
        yield Feature(f"{name} (weekday)", call, factorise(date_part(days, "weekday")))
    if span > 1 and (days > whole).any():
        yield Feature(f"{name} (hour)", Call("hour", (tree,)), date_part(days, "hour"))


def features_of(
    variable: Variable, column: Column, formats: Mapping[str, ColumnFormat]
) -> Iterator[Feature | Text]:
    """For a column as it stands, C(column) or text(column)."""
    name = variable.columns[0]
    tree = Name(name)
    if not isinstance(column, Factor):
        values = np.asarray(column, np.float64)
        if name in formats and formats[name].holds_dates:
            yield from _date_features(name, tree, values)
        else:
            yield Feature(name, tree, values)
        return
    column = column.observed()
    if variable.words or (variable.tree is None and is_text(column.levels)):
        call = variable.tree or Call("text", (tree,), (("min_df", Constant(_WORD_ROWS)),))
        text, learned = replace(Variable.of(call), name=f"{name} (words)"), Learned()
        with suppress(DataError):  # no word is common enough
            words = text.evaluate({name: column}, learned)
            assert isinstance(words, Words)
            yield Text(text, words, learned)
        # A whole text is as private as its row, unless it is a label that many rows share.
        if variable.words or len(column.levels) > len(column.codes) / 10:
            return
    if variable.tree is None and holds_numbers(column):
        yield Feature(f"{name} (number)", Call("number", (tree,)), numbers_within(column))
    yield Feature(name, tree, column)
