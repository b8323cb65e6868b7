"""The outcome's classes, their order, and the family of model that suits them."""

import re
from collections.abc import Callable, Collection, Sequence
from itertools import takewhile
from typing import Any

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.data.columns import Column, Factor, factorise
from logitkit.data.labels import find_level, find_levels
from logitkit.errors import DataError, OptionError, excerpt, listing
from logitkit.families import Family, default_family

_MOST_CLASSES = 1000
_FEWEST_IN_COMMON_CLASS = 10


def declared_places(classes: Sequence[Any], levels: Sequence[Any], name: str) -> Integers:
    """The classes' places, in the order of `levels`. A level without rows is not a class."""
    if (
        isinstance(levels, str)
        or not isinstance(levels, Collection)
        or len(set(levels)) < len(levels)
    ):
        raise OptionError(f"levels must list each level of {name} once, not {levels!r}.")
    places = find_levels(classes, list(levels))
    if left := [label for label, place in zip(classes, places, strict=True) if place < 0]:
        raise OptionError(f"levels leaves out {listing(left)}, which {name} contains.")
    return np.argsort(places)


def require_order(classes: Sequence[Any], name: str) -> None:
    """Text has no order of its own, and the alphabet's would be a silent mistake."""
    if any(isinstance(label, str | bytes) for label in classes):
        raise DataError(
            f"An ordinal model needs the order of the levels of {name} ({listing(classes)}). "
            "List them from lowest to highest in levels, or use an ordered categorical."
        )


def require_classes(levels: Sequence[Any], name: str) -> None:
    """Refuse an outcome with too few classes, or too many."""
    if len(levels) < 2:
        raise DataError(
            f"{name} has only one class, {listing(levels)}, in the rows used. At least 2 classes "
            "are needed."
        )
    require_few_classes(len(levels), name)


def require_few_classes(count: int, name: str) -> None:
    """The half of `require_classes` that holds for some of the rows too."""
    if count > _MOST_CLASSES:
        raise DataError(f"{name} has {count:,} classes; the limit is {_MOST_CLASSES:,}.")


def add_by_class(left: dict[Any, Floats], right: dict[Any, Floats], name: str) -> dict[Any, Floats]:
    """The sums of two sets of rows, each of which may lack some classes."""
    sums = left | {key: sums + left.get(key, 0) for key, sums in right.items()}
    require_few_classes(len(sums), name)
    return sums


def read_outcome(
    column: Column, name: str, family: Family | None, levels: Sequence[Any] | None, positive: Any
) -> tuple[Factor, Family]:
    """The classes, a binary outcome's event last, and the family, chosen if none is given."""
    factor = factorise(column).observed()
    require_classes(factor.levels, name)
    count = len(factor.levels)
    if family is None:
        if count > 2 and not isinstance(column, Factor):
            raise OptionError(
                f"{name} is numeric with {count} values ({listing(factor.levels, 5)}). Set family "
                "to 'ordinal' if their order matters, or to 'multinomial' if they are only codes."
            )
        family = default_family(count, factor.ordered)
    if levels is not None:
        factor = factor.reordered(declared_places(factor.levels, levels, name))
    if family.has_event and count > 2:
        raise OptionError(
            f"A binary model needs 2 classes, but {name} has {count}: {listing(factor.levels)}."
        )
    if family.ordered and levels is None and not factor.ordered:
        require_order(factor.levels, name)
    if positive is not None:
        if "positive" not in family.keywords:
            raise OptionError(
                f"positive names the event of a binary model, but this one is {family.name}, with "
                f"classes {listing(factor.levels)}. Order them with levels instead."
            )
        factor = factor.led_by(1 - find_level(positive, factor.levels, name))
    return factor, family


def count_events(column: Column, name: str, trials: Floats, place: Callable[[int], str]) -> Floats:
    """An outcome that counts the events among each row's trials, or gives their share."""
    if isinstance(column, Factor):
        raise DataError(f"With trials, {name} must count the events, but it holds categories.")
    events, slack = column.astype(np.float64), np.full(len(trials), 1e-6)
    if events.max() <= 1 and (events % 1).any():
        slack = slack + _rounding(events) * trials
        events *= trials
    whole = np.round(events)
    if (
        bad := (abs(events - whole) > slack) | (trials % 1 > 0) | (whole < 0) | (whole > trials)
    ).any():
        row = int(bad.argmax())
        raise DataError(
            f"{name} makes {events[row]:g} events in {trials[row]:g} trials at {place(row)}. Both "
            "must be whole numbers, with no more events than trials."
        )
    return whole


def _rounding(shares: Floats) -> float:
    """Half a unit of the last decimal that any share shows, from the second to float32's."""
    exact = (n for n in range(2, 7) if (abs(shares - shares.round(n)) < 1e-7).all())
    return 0.5 * 10.0 ** -next(exact, 6)


def are_shares(outcome: Column) -> bool:
    """Whether it holds proportions, and so no classes."""
    if isinstance(outcome, Factor) or outcome.dtype.kind != "f":
        return False
    return bool(outcome.min() >= 0 and outcome.max() <= 1 and (outcome % 1).any())


def totals_row(events: Floats, trials: Floats | None) -> int | None:
    """The row that adds up all the others, if there is one."""
    sizes = events if trials is None else trials
    row = int(sizes.argmax())
    adds_up = all(2 * float(part[row]) == part.sum(dtype=np.float64) for part in (events, sizes))
    # Three groups of 10, 10 and 20 may have 2, 3 and 5 events by chance.
    enough = len(events) >= (8 if trials is None else 4) and np.count_nonzero(events) > 2
    return row if adds_up and enough and (trials is not None or sizes[row] > 2) else None


def totals_error(name: str, place: str) -> DataError:
    """The refusal of such a row."""
    return DataError(
        f"{name} at {place} is the sum of all the other rows. Remove that row of totals."
    )


def refuse_typos(outcome: Factor, counts: Floats, name: str, place: Callable[[int], str]) -> None:
    """Refuse a rare class that is probably a slip of the keyboard, by its first cell."""
    if len(outcome.levels) < 3 or outcome.ordered:
        return
    common = np.flatnonzero(counts >= _FEWEST_IN_COMMON_CLASS)
    for rare in np.flatnonzero(counts <= max(2, 0.01 * counts.sum())):
        label = str(outcome.levels[rare])
        others = (str(outcome.levels[i]) for i in common if counts[i] >= 5 * counts[rare])
        meant = next((other for other in others if _is_slip(label, other)), None)
        if meant is not None or (len(counts) == 3 and len(common) == 2 and counts[rare] == 1):
            where = place(int((outcome.codes == rare).argmax()))
            advice = "Correct that cell" if meant is None else f"Correct it to {meant!r}"
            raise DataError(
                f"{name} is {excerpt(label, 60)!r} at {where}, and in few or no other rows. "
                f"{advice}, or if it is a class, list all the classes in levels."
            )


def _is_slip(typed: str, word: str) -> bool:
    """Whether one letter is added, lost, changed or swapped, other than in a grade: "Type A"."""
    typed, word = typed.casefold(), word.casefold()
    start = _shared_start(typed, word)
    end = _shared_start(typed[start:][::-1], word[start:][::-1])
    a, b = typed[start : len(typed) - end], word[start : len(word) - end]
    slip = max(len(a), len(b)) == 1 or (len(a) == 2 and a == b[::-1])
    graded = re.search(r"(^|\W|_)([a-z]|[ivx]+|a+|b+|c+)$", word) and start >= len(word) - 3
    return slip and len(word) > 2 and (a + b).isalpha() and not graded


def _shared_start(a: str, b: str) -> int:
    return sum(1 for _ in takewhile(bool, map(str.__eq__, a, b)))
