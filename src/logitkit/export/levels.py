"""The values that pick each level of a factor, as scoring in Python would match them."""

import re

import numpy as np

from logitkit.data.columns import MISSING_LEVEL
from logitkit.data.formats import MISSING, CellStyle
from logitkit.data.labels import find_levels, find_loosely, number_of
from logitkit.errors import ExportError
from logitkit.export.target import Key

_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_FINE_TIME = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d[.+-].*")


def places_of(key: Key, values: list[object]) -> list[int]:
    """Each value's place among the key's levels, or -1."""
    if key.exact:
        return [key.levels.index(value) if value in key.levels else -1 for value in values]
    return (find_loosely if key.format.format_1 else find_levels)(values, key.levels)


def is_numeric(key: Key) -> bool:
    """Whether its levels are numbers that float64 tells apart."""
    if not (levels := [level for level in key.levels if level != MISSING_LEVEL]):
        return key.format.kind != "labels"
    return all(isinstance(level, int | float) and abs(level) < 2**53 for level in levels)


def numbers_of(key: Key) -> dict[float, int]:
    """The numbers that pick a level, also as float32 holds them."""
    exact = [float(number) for level in key.levels if (number := number_of(level)) is not None]
    with np.errstate(over="ignore"):
        single = np.array(exact, np.float32)
    candidates = [
        *dict.fromkeys([*exact, *single.tolist(), *single.astype(str).astype(float).tolist()])
    ]
    found = zip(candidates, places_of(key, [*candidates]), strict=True)
    return {number: place for number, place in found if place >= 0 and np.isfinite(number)}


def spellings_of(key: Key) -> dict[str, int]:
    """The texts that pick a level: its own, those seen in training, and it in other cases."""
    places = {str(level): place for place, level in enumerate(key.levels) if level != MISSING_LEVEL}
    if fine := next(filter(_FINE_TIME.fullmatch, places), None):
        raise ExportError(
            f"The level {fine!r} of {key.column} has a time zone or a fraction of a second, which "
            "each system spells in its own way. Turn the column into plain labels first."
        )
    merged = key.format.spellings.items()
    places |= {spelling: places[level] for spelling, level in merged if level in places}
    others = [change(text) for text in places for change in (str.lower, str.upper, str.title)]
    others += [f"{text} 00:00:00" for text in places if _DAY.fullmatch(text)]
    others += [text.removesuffix(" 00:00:00") for text in places]
    found = zip(others, places_of(key, [*others]), strict=True)
    return places | {text: place for text, place in found if place >= 0 and text not in places}


def gaps_of(key: Key) -> list[str]:
    """The texts that stand for a missing value."""
    gaps = key.format.na_values
    if gaps is None:
        spelled_out = CellStyle(key.format.origin).delimited or key.format.format_1
        gaps = MISSING if spelled_out else ()
    return [gap for gap in ("", *gaps) if gap not in key.levels]
