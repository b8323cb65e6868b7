"""Declaring flags, and reading the lists and pairs that they take."""

import re
import shlex
import sys
from collections.abc import Callable, Container
from inspect import Parameter, Signature, signature
from itertools import starmap
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from logitkit.errors import OptionError
from logitkit.options import Option, Syntax, declared_options
from logitkit.runtime.printable import plain

T = TypeVar("T")

_SETTING = re.compile(r"(?<!\S)(?P<name>[a-z_]+)=(?:'(?P<value>[^']*)'|True\b)")


def flag(metavar: str, description: str, *names: str) -> Any:
    """One that takes a value."""
    return typer.Option(*names, metavar=metavar, help=description)


def switch(name: str, description: str) -> Any:
    """One that takes none."""
    return typer.Option(name, help=description)


File = Annotated[
    Path,
    typer.Argument(metavar="FILE", help="CSV, xlsx, Parquet, JSON Lines, SPSS, Stata, SAS, or -."),
]
Report = Annotated[Path | None, flag("FILE", "Write an HTML report.")]
AsJson = Annotated[bool, switch("--json", "Print JSON instead of text.")]


def command_line() -> str:
    """As a user would type it."""
    return shlex.join(["logitkit", *sys.argv[1:]])


def as_flags(message: object, names: Container[str]) -> str:
    """A message with these keywords, where it gives them a value, spelled as flags."""

    def respelled(match: re.Match[str]) -> str:
        flag_name = match["name"].replace("_", "-")
        value = "" if match["value"] is None else f" {shlex.quote(match['value'])}"
        return f"--{flag_name}{value}" if match["name"] in names else match[0]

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


def _number_or_by_name(given: list[str], name: str) -> float | dict[str, float] | None:
    if len(given) == 1 and "=" not in given[0]:
        return number(given[0], name)
    return pairs(items(given), name, "one number, or NAME=NUMBER for each", number)


def _texts_or_by_name(given: list[str], name: str) -> list[str] | dict[str, list[str]] | None:
    if any("=" in each for each in given):
        return pairs(given, name, "A,B or COLUMN=A,B", lambda cells, _: items([cells]))
    return items(given)


# For each `Syntax`: the type that typer gives, and the parser of that and the flag's name.
_SYNTAXES: dict[Syntax, tuple[Any, Callable[[Any, str], Any]]] = {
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


def _flag_name(name: str, declared: Option) -> str:
    """A switch that is on by default has a flag that turns it off."""
    return ("--no-" if declared.default is True else "--") + name.replace("_", "-")


def _parameter(name: str, declared: Option) -> Parameter:
    """A flag whose value is None unless it is given."""
    description = declared.help
    if declared.choices:
        shown = (each or "none" for each in declared.choices if each or declared.default)
        description += f" One of {', '.join(shown)}."
    if declared.default not in (None, ()) and declared.syntax != "switch":
        description += f"  [default: {declared.default}]"
    names = [_flag_name(name, declared), *([f"-{name}"] if len(name) == 1 else [])]
    kind: Any = Annotated[
        _SYNTAXES[declared.syntax][0] | None, flag(declared.metavar, description, *names)
    ]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind)


def _keywords(spec: type, typed: dict[str, Any]) -> dict[str, Any]:
    """Takes the flags of a spec out of `typed`, and parses those that were given."""
    keywords = {}
    for name, declared in declared_options(spec).items():
        if (given := typed.pop(name)) is not None and given != []:
            value = _SYNTAXES[declared.syntax][1](given, _flag_name(name, declared))
            keywords[name] = False if declared.default is True else value
    return keywords | {"header": False} if "names" in keywords else keywords


def with_options(**specs: type) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command a flag for each option of a spec, in place of the parameter of that name.

    The parameter then gets the keywords that were given.
    """

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        parameters: list[Parameter] = []
        for each in signature(command).parameters.values():
            if each.name in specs:
                parameters += starmap(_parameter, declared_options(specs[each.name]).items())
            else:
                parameters.append(each.replace(kind=Parameter.KEYWORD_ONLY))

        def run(**typed: Any) -> None:
            keywords = {name: _keywords(spec, typed) for name, spec in specs.items()}
            command(**typed, **keywords)

        run.__name__, run.__doc__ = command.__name__, command.__doc__
        run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return decorate
