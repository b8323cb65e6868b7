"""Labels: which spellings are one level. Words merge whatever their case; codes stay as typed."""

import datetime
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from math import isfinite
from typing import Any
from unicodedata import normalize

import numpy as np

from logitkit.data.columns import Factor
from logitkit.errors import DataError, suggestion

# In shorter labels case can be the whole difference, as in the genotypes AA, Aa and aa.
_SHORT_WORDS = {"y", "n", "no", "m", "f", "t"}
_NUMBERED_WORD = re.compile(r"[^\W\d_]{3,}[-_]?\d+")
_MIDNIGHT = re.compile(r"(?<=^\d{4}-\d\d-\d\d)[ T]00:00:00$")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+|\d+,(\d{1,2}|\d{4,})|0,\d+)([eE][+-]?\d{1,3})?")
_IRREGULAR = (" \0", ".\0", "\0 ", "  ", ":00\0")
_TRUTHS = {"true": 1, "false": 0}
SIGNS = "<>=≤≥+$€£% "
PLAIN_NUMBER = r"-?([0-9]+\.?[0-9]*|\.[0-9]+)([eE]-?[0-9][0-9]?)?"
_WITHOUT_SIGNS = str.maketrans("", "", SIGNS)


def is_word(label: str) -> bool:
    """Whether its case does not matter. A code, such as aB3 or Aa, is no word."""
    if len(bare := label.removesuffix(".")) <= 2:
        return bare.casefold() in _SHORT_WORDS
    has_digit = any(map(str.isdigit, bare))
    return " " in bare or not has_digit or _NUMBERED_WORD.fullmatch(bare) is not None


def label_key(label: object) -> str:
    """What the spellings of one label have in common."""
    text = _MIDNIGHT.sub("", " ".join(normalize("NFC", str(label)).split()))
    return normalize("NFKC", text).casefold().removesuffix(".") if is_word(text) else text


def case_tells_codes_apart(levels: Iterable[Any]) -> bool:
    """Whether the codes among these levels use both cases, as AA and Aa do."""
    codes = "".join(level for level in levels if isinstance(level, str) and not is_word(level))
    return codes.lower() != codes != codes.upper()


def key_among(levels: Sequence[Any]) -> Callable[[object], str]:
    """The key by which a new label finds one of these levels."""
    return (
        label_key if case_tells_codes_apart(levels) else lambda label: label_key(label).casefold()
    )


def number_of(label: object) -> float | None:
    """The number that a label is, or plainly spells. Whole numbers keep every digit."""
    if isinstance(label, int | float):
        return label
    text = str(label).strip().lower()
    if len(text) > 100 or not _NUMBER.fullmatch(text):
        return _TRUTHS.get(text)
    return int(text) if text.lstrip("+-").isdigit() else float(text.replace(",", "."))


def number_within(label: object) -> float:
    """The number in a label such as <0.5 or 10+, and otherwise NaN."""
    text = str(label).translate(_WITHOUT_SIGNS)
    return float(text) if re.fullmatch(PLAIN_NUMBER, text) else np.nan


def loose_key(label: object) -> Hashable:
    """What is left of a label when its type, case and padding are all set aside."""
    number = number_of(label)
    return label_key(label).casefold().removesuffix(".") if number is None else number


def _single_precision(label: object) -> Hashable:
    with np.errstate(over="ignore"):
        return float(np.float32(label)) if isinstance(label, float) else None


class _Lookup:
    """Finds the level that has a value's key, if just one has it."""

    def __init__(self, levels: Iterable[tuple[int, Any]], key: Callable[[Any], Hashable]) -> None:
        keys = {place: key(level) for place, level in levels}
        uses, self._key = Counter(keys.values()), key
        self._places = {
            each: place for place, each in keys.items() if uses[each] == 1 and each is not None
        }

    def __call__(self, value: object) -> int:
        return self._places.get(self._key(value), -1)


def find_levels(values: Iterable[Any], levels: Sequence[Any]) -> list[int]:
    """Each value's place among the levels, or -1.

    "Yes" matches "yes". A number matches a text that spells it, but two texts that spell one
    number, such as "1.1" and "1.10", are two labels.
    """
    exact, values = {level: place for place, level in enumerate(levels)}, list(values)
    places = [exact.get(value, -1) for value in values]
    if -1 not in places:
        return places
    numbers = [pair for pair in enumerate(levels) if isinstance(pair[1], int | float)]
    texts = [pair for pair in enumerate(levels) if not isinstance(pair[1], int | float)]
    by_spelling, by_number = _Lookup(texts, key_among(levels)), _Lookup(numbers, number_of)
    by_spelled_number, by_rounding = _Lookup(texts, number_of), _Lookup(numbers, _single_precision)

    def find(value: Any) -> int:
        # A model file has an infinite level as its text.
        is_number = isinstance(value, int) or (isinstance(value, float) and isfinite(value))
        place = by_spelled_number(value) if is_number else by_spelling(value)
        place = max(place, by_number(value))
        if place < 0 and (place := by_rounding(number := number_of(value))) >= 0:
            # One of the two has to be the other as float32 holds it.
            return place if _single_precision(number) in (number, levels[place]) else -1
        return place

    return [
        find(value) if place < 0 else place for place, value in zip(places, values, strict=True)
    ]


def find_loosely(values: Sequence[Any], levels: Sequence[Any]) -> list[int]:
    """As `find_levels`, but codes too match whatever their case or the spelling of a number."""
    places = find_levels(values, levels)
    lookup = _Lookup(enumerate(levels if -1 in places else ()), loose_key)
    return [lookup(value) if at < 0 else at for at, value in zip(places, values, strict=True)]


def find_level(value: object, levels: Sequence[Any], owner: str) -> int:
    """The place of a level that the user has named."""
    (place,) = find_loosely([value], levels)
    if place < 0:
        raise DataError(f"{owner} has no level {value!r}. {suggestion(value, levels)}")
    return place


def merge_spellings(
    factor: Factor, counts: Sequence[int] | None = None
) -> tuple[Factor, dict[str, str]]:
    """Give each label its commonest spelling, and say what each other spelling became."""
    texts = [level for level in factor.levels if isinstance(level, str)]
    joined = "\0".join(["", *texts, ""])
    regular = joined.isascii() and "".join(texts).isprintable()
    regular = regular and not any(part in joined for part in _IRREGULAR)
    if regular and len(set(joined.lower().split("\0"))) > len(texts):
        return factor, {}  # the usual case, and much quicker than a key for each level
    members: defaultdict[Hashable, list[int]] = defaultdict(list)
    for place, level in enumerate(factor.levels):
        members[label_key(level) if isinstance(level, str) else (level,)].append(place)
    uses = factor.counts().tolist() if counts is None else counts
    places, levels, merged = np.empty(len(uses), np.intp), list[Any](), dict[str, str]()
    for group in members.values():
        places[group] = len(levels)
        levels.append(factor.levels[commonest := max(group, key=uses.__getitem__)])
        merged |= {factor.levels[i]: levels[-1] for i in group if i != commonest and uses[i]}
    return factor.recoded(places, levels), merged


def in_order(factor: Factor) -> Factor:
    """Levels sorted: by value if all spell numbers, and otherwise as text."""
    levels = factor.levels
    keys: list[Any] = list(map(str, levels))
    if all(number_of(level) is not None for level in levels):
        keys = list(zip(map(number_of, levels), keys, strict=True))
    return factor.reordered(sorted(range(len(levels)), key=keys.__getitem__))


def saved_label(label: Any) -> str | bool | int | float:
    """A level or a class as JSON can hold it. An interval or the like becomes its text."""
    label = label.item() if isinstance(label, np.generic) else label
    simple = type(label) in (str, bool, int) or (type(label) is float and isfinite(label))
    return label if simple else str(label)


def plain_level(level: Any) -> Any:
    """A date as the text that a file would have."""
    if isinstance(level, datetime.date | datetime.time):
        return str(level).removesuffix(" 00:00:00")
    return level
