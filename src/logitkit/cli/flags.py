"""Declaring flags, and reading the lists and pairs that they take."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import typer

from logitkit.errors import OptionError

T = TypeVar("T")


def flag(metavar: str, description: str, *names: str) -> Any:
    """One that takes a value."""
    return typer.Option(*names, metavar=metavar, help=description)


def switch(name: str, description: str) -> Any:
    """One that takes none."""
    return typer.Option(name, help=description)


Sheet = Annotated[str | None, flag("NAME", "The workbook's sheet.")]
Encoding = Annotated[str | None, flag("NAME", "The file's encoding, if not UTF-8.")]
Decimal = Annotated[str | None, flag("MARK", "The file's decimal mark: . or ,")]
AsJson = Annotated[bool, switch("--json", "Print JSON instead of text.")]


def items(values: list[str] | None) -> list[str]:
    """One flag takes a comma-separated list. Repeated flags are taken whole, commas and all."""
    if values is not None and len(values) == 1:
        return [item.strip() for item in values[0].split(",")]
    return values or []


def number(text: str, name: str) -> float:
    """`name` is the flag's."""
    try:
        return float(text)
    except ValueError:
        raise OptionError(f"{name} expects a number, not {text!r}.") from None


def limits(text: str, name: str) -> tuple[float | None, float | None]:
    """LOW:HIGH."""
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
