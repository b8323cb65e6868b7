"""Declaring flags, and reading the lists and pairs that they take."""

import re
import shlex
import sys
from collections.abc import Callable, Container
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from logitkit.errors import OptionError
from logitkit.runtime.printable import plain

T = TypeVar("T")

_SETTING = re.compile(r"(?<!\S)(?P<name>[a-z_]+)='(?P<value>[^']*)'")


def flag(metavar: str, description: str, *names: str) -> Any:
    """One that takes a value."""
    return typer.Option(*names, metavar=metavar, help=description)


def switch(name: str, description: str) -> Any:
    """One that takes none."""
    return typer.Option(name, help=description)


Sheet = Annotated[str | None, flag("NAME", "The workbook's sheet.")]
Encoding = Annotated[str | None, flag("NAME", "The file's encoding, if not UTF-8.")]
Decimal = Annotated[str | None, flag("MARK", "The file's decimal mark: . or ,")]
Separator = Annotated[str | None, flag("MARK", "The file's separator, such as ; or tab.")]
Quote = Annotated[str | None, flag("MARK", "The file's quote mark, or none.")]
NoHeader = Annotated[bool, switch("--no-header", "Name the columns column1, column2, ...")]
Names = Annotated[list[str] | None, flag("A,B", "Or name a headerless file's columns so.")]
NaValues = Annotated[
    list[str] | None, flag("A,B", "What stands for missing, or COLUMN=A,B. '' keeps NA as a level.")
]
File = Annotated[Path, typer.Argument(metavar="FILE", help="CSV, xlsx, Parquet, JSON Lines, or -.")]
Report = Annotated[Path | None, flag("FILE", "Write an HTML report.")]
AsJson = Annotated[bool, switch("--json", "Print JSON instead of text.")]


def reading(context: typer.Context) -> dict[str, Any]:
    """The options for reading a file, from the flags that every command shares."""
    given = context.params
    names = items(given["names"]) or None
    options = {name: given[name] for name in ("sheet", "encoding", "decimal", "separator", "quote")}
    options["na_values"] = _na_values(list(given["na_values"] or ()))
    return options | {"header": not (given["no_header"] or names), "names": names}


def _na_values(given: list[str]) -> list[str] | dict[str, list[str]] | None:
    if any("=" in each for each in given):
        return pairs(given, "--na-values", "A,B or COLUMN=A,B", lambda cells, _: items([cells]))
    return items(given) if given else None


def command_line() -> str:
    """As a user would type it."""
    return shlex.join(["logitkit", *sys.argv[1:]])


def as_flags(message: object, names: Container[str]) -> str:
    """A message with these keywords, where it gives them a value, spelled as flags."""

    def respelled(match: re.Match[str]) -> str:
        flag_name = match["name"].replace("_", "-")
        return (
            f"--{flag_name} {shlex.quote(match['value'])}" if match["name"] in names else match[0]
        )

    return _SETTING.sub(respelled, str(message))


def tell(kind: str, message: object) -> None:
    """One line on standard error."""
    print(f"{kind}: {plain(message)}", file=sys.stderr)


def write_out(content: bytes) -> None:
    """Exact in a pipe. A terminal gets control characters spelled out."""
    if sys.stdout.isatty():
        content = "\n".join(map(plain, content.decode().split("\n"))).encode()
    sys.stdout.buffer.write(content)


def items(values: list[str] | None) -> list[str]:
    """One flag takes a comma-separated list. Repeated flags, and brackets, keep their commas."""
    if values and len(values) == 1:
        return [item.strip() for item in re.split(r",(?![^()]*\))", values[0])]
    return list(values or ())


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
