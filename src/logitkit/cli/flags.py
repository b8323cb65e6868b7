"""Declaring a command's flags."""

from collections.abc import Callable
from inspect import Parameter, Signature, signature
from itertools import starmap
from pathlib import Path
from typing import Annotated, Any

import typer

from logitkit.cli.values import SYNTAXES
from logitkit.options import Option, declared_options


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
        SYNTAXES[declared.syntax][0] | None, flag(declared.metavar, description, *names)
    ]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind)


def _keywords(spec: type, typed: dict[str, Any]) -> dict[str, Any]:
    """Takes the flags of a spec out of `typed`, and parses those that were given."""
    keywords = {}
    for name, declared in declared_options(spec).items():
        if (given := typed.pop(name)) is not None and given != []:
            value = SYNTAXES[declared.syntax][1](given, _flag_name(name, declared))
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
