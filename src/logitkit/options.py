"""Declaring an option once, for Python and the command line alike. It loads nothing numerical."""

import re
from collections.abc import Callable, Mapping
from dataclasses import field, fields
from functools import cache
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple, get_args

from logitkit.errors import OptionError, require_choice

Syntax = Literal[
    "text",
    "integer",
    "number",
    "switch",
    "number or word",
    "word or none",
    "texts",
    "numbers",
    "level by column",
    "number by name",
    "limits by name",
    "number, or by name",
    "texts, or by name",
]
"""How a value is typed after its flag. `cli/flags.py` has a parser for each."""


ColumnKind = Literal["weights", "numbers", "labels", "dates"]


class Option(NamedTuple):
    """A keyword, and the flag of the same name."""

    default: Any
    metavar: str
    help: str
    syntax: Syntax
    choices: tuple[Any, ...]
    check: Callable[[str, Any], object] | None
    column: ColumnKind | None
    """What the column holds, if the option names one."""

    def require_valid(self, name: str, value: Any) -> None:
        """Refuse a value that is wrong whatever the other options are."""
        if self.choices:
            require_choice(name, value, self.choices)
        if self.check is not None:
            self.check(name, value)


def option(
    default: Any,
    metavar: str,
    help: str,
    syntax: Syntax = "text",
    *,
    choices: Any = None,
    check: Callable[[str, Any], object] | None = None,
    column: ColumnKind | None = None,
) -> Any:
    """A dataclass's field that users set. `choices` is a `Literal`."""
    declared = Option(default, metavar, help, syntax, get_args(choices), check, column)
    return field(default=default, metadata={"option": declared})


@cache
def declared_options(spec: Any) -> Mapping[str, Option]:
    """The options that a dataclass declares, by name."""
    return {each.name: each.metadata["option"] for each in fields(spec) if each.metadata}


def changed_options(spec: type, given: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a function's arguments that are its options, and not left at their defaults."""
    options = declared_options(spec).items()
    return {
        name: given[name]
        for name, each in options
        if given.get(name, each.default) is not each.default
    }


def require_column_name(name: str, value: object) -> None:
    """Refuse the values of a column in place of its name."""
    if not isinstance(value, str | None):
        raise OptionError(f"{name} takes a column's name. Add the values to the table.")
    if value == "":
        raise OptionError(f"{name} takes a column's name, and this one is empty.")


def require_seed(name: str, seed: int) -> None:
    """Refuse one that NumPy's generators would."""
    if not isinstance(seed, Integral) or not 0 <= seed < 2**32:
        raise OptionError(f"{name} must be a whole number from 0 to {2**32 - 1}, not {seed!r}.")


def require_folds(name: str, count: int) -> None:
    """Refuse a number of folds that no table could have."""
    if not isinstance(count, Integral) or count < 2:
        raise OptionError(f"{name} must be a whole number from 2, not {count!r}.")


def require_share(name: str, share: float) -> None:
    """Refuse one that would leave either side of a split empty."""
    if not isinstance(share, Real) or not 0 < share < 1:
        raise OptionError(f"{name} must be between 0 and 1, such as 0.2, not {share!r}.")


def bytes_of(size: float | str) -> float:
    """The option `memory`: a number of bytes, or a text such as 1GB or 512MiB."""
    found = re.fullmatch(r"(\d+\.?\d*(?:e\+?\d+)?) *([kmgt]?)(i?)b?", str(size).strip().lower())
    if not found or not float(found[1]):
        raise OptionError(f"memory must be a size, such as 1GB or 500MB, not {size!r}.")
    return float(float(found[1]) * (1024 if found[3] else 1000) ** " kmgt".index(found[2] or " "))
