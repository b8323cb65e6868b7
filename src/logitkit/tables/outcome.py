"""The outcome's classes, their order, and the family of model that suits them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.errors import DataError, OptionError, listing
from logitkit.tables.columns import Column, Factor, factorise, find_level, find_levels

_MOST_CLASSES = 1000


def declared_places(classes: Sequence[Any], levels: Sequence[Any], name: str) -> Integers:
    """The classes' places, in the order of `levels`. A level without rows is not a class."""
    if isinstance(levels, str) or len(set(levels)) < len(levels):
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
    sums = left | {key: own + left.get(key, 0) for key, own in right.items()}
    require_few_classes(len(sums), name)
    return sums


def read_outcome(
    column: Column, name: str, family: str, levels: Sequence[Any] | None, positive: Any
) -> tuple[Factor, str]:
    """The classes, a binary outcome's event last, and the family that "auto" stands for."""
    factor = factorise(column).observed()
    require_classes(factor.levels, name)
    count = len(factor.levels)
    if family == "auto":
        if count > 2 and not isinstance(column, Factor):
            raise OptionError(
                f"{name} is numeric with {count} values ({listing(factor.levels, 5)}). Set family "
                "to 'ordinal' if their order matters, or to 'multinomial' if they are only codes."
            )
        family = "binary" if count == 2 else "ordinal" if factor.ordered else "multinomial"
    if levels is not None:
        factor = factor.reordered(declared_places(factor.levels, levels, name))
    if family == "binary" and count > 2:
        raise OptionError(
            f"A binary model needs 2 classes, but {name} has {count}: {listing(factor.levels)}."
        )
    if family == "ordinal" and levels is None and not factor.ordered:
        require_order(factor.levels, name)
    if positive is not None:
        if family != "binary":
            raise OptionError(
                f"positive names the event of a binary model, but this one is {family}, with "
                f"classes {listing(factor.levels)}. Order them with levels instead."
            )
        event = find_level(positive, factor.levels, name)
        factor = factor.reordered([1 - event, event])
    return factor, family


def count_events(column: Column, name: str, trials: Floats, place: Callable[[int], str]) -> Floats:
    """An outcome that counts the events among each row's trials, or gives their share."""
    if isinstance(column, Factor):
        raise DataError(f"With trials, {name} must count the events, but it holds categories.")
    events = column.astype(np.float64)
    if events.max() <= 1 and (events % 1).any():
        events *= trials
    whole = np.round(events)
    if (
        bad := (abs(events - whole) > 1e-6) | (trials % 1 > 0) | (whole < 0) | (whole > trials)
    ).any():
        row = int(bad.argmax())
        raise DataError(
            f"{name} makes {events[row]:g} events in {trials[row]:g} trials at {place(row)}. Both "
            "must be whole numbers, with no more events than trials."
        )
    return whole
