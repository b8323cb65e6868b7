"""Reading the numbers, lists and pairs that flags take."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

from logitkit.errors import OptionError
from logitkit.options import Syntax

T = TypeVar("T")


def items(values: list[str] | None) -> list[str]:
    """One flag takes a comma-separated list. Repeated flags, and brackets, keep their commas."""
    if values and len(values) == 1:
        return [item.strip() for item in re.split(r",(?![^()]*\))", values[0])]
    return list(values or ())


def number(text: str, name: str) -> float:
    """A number. `name` is that of its flag, for the message."""
    try:
        return float(text)
    except ValueError:
        raise OptionError(f"{name} expects a number, not {text!r}.") from None


def limits(text: str, name: str) -> tuple[float | None, float | None]:
    """LOW:HIGH, of which either may be empty."""
    if text.count(":") != 1:
        raise OptionError(f"{name} expects LOW:HIGH, such as 0: or -1:1, not {text!r}.")
    low, high = (number(end, name) if end.strip() else None for end in text.split(":"))
    return low, high


def pairs(
    values: list[str] | None, name: str, form: str, read: Callable[[str, str], T]
) -> dict[str, T] | None:
    """Repeated KEY=VALUE."""
    if any("=" not in pair for pair in values or ()):
        raise OptionError(f"{name} takes {form}.")
    split = (pair.partition("=") for pair in values or ())
    return {key: read(value, name) for key, _, value in split} or None


def grid(settings: list[str]) -> dict[str, Any]:
    """Repeated COLUMN or COLUMN=A,B. The values that spell numbers become numbers."""

    def value(text: str) -> float | str:
        try:
            return float(text)
        except ValueError:
            return text

    split = (setting.partition("=") for setting in settings)
    return {name: [*map(value, items([typed]))] if typed else None for name, _, typed in split}


def _number_or_by_name(given: list[str], name: str) -> float | dict[str, float] | None:
    if len(given) == 1 and "=" not in given[0]:
        return number(given[0], name)
    return pairs(items(given), name, "one number, or NAME=NUMBER for each", number)


def _texts_or_by_name(given: list[str], name: str) -> list[str] | dict[str, list[str]] | None:
    if any("=" in each for each in given):
        return pairs(given, name, "A,B or COLUMN=A,B", lambda cells, _: items([cells]))
    return items(given)


# For each `Syntax`: the type that is given, and the parser of that and the flag's name.
SYNTAXES: dict[Syntax, tuple[Any, Callable[[Any, str], Any]]] = {
    "text": (str, lambda given, _: given),
    "integer": (int, lambda given, _: given),
    "number": (float, lambda given, _: given),
    "switch": (bool, lambda given, _: given),
    "number or word": (str, lambda given, name: given if given.isalpha() else number(given, name)),
    "word or none": (str, lambda given, _: None if given.lower() == "none" else given),
    "texts": (list[str], lambda given, _: items(given)),
    "numbers": (str, lambda given, name: [number(each, name) for each in given.split(",")]),
    "level by column": (
        list[str],
        lambda given, name: pairs(given, name, "COLUMN=LEVEL", lambda t, _: t),
    ),
    "number by name": (list[str], lambda given, name: pairs(given, name, "NAME=NUMBER", number)),
    "limits by name": (list[str], lambda given, name: pairs(given, name, "NAME=LOW:HIGH", limits)),
    "number, or by name": (list[str], _number_or_by_name),
    "texts, or by name": (list[str], _texts_or_by_name),
}
