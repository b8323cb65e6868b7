"""Making a command of a function, whose annotations declare its flags."""

from collections.abc import Callable, Iterator
from inspect import Parameter, signature
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

import click

from logitkit.cli.messages import dashed
from logitkit.cli.values import SYNTAXES
from logitkit.files.options import ReadOptions
from logitkit.options import Option, declared_options


class Flag(NamedTuple):
    """How one parameter is typed on the command line."""

    metavar: str | None
    help: str
    names: tuple[str, ...] = ()
    is_argument: bool = False


class Section(NamedTuple):
    """Several flags that one parameter gathers, under their own heading in the help.

    With a `spec` they are its options, and the parameter is a dict of those that were given.
    Otherwise they are the fields of the parameter's own class.
    """

    heading: str
    spec: type | None = None


def flag(metavar: str, description: str, *names: str) -> Flag:
    """A flag that takes a value. It is named as its parameter is, unless `names` are given."""
    return Flag(metavar, description, names)


def switch(description: str, *names: str) -> Flag:
    """A flag that takes no value."""
    return Flag(None, description, names)


def argument(metavar: str, description: str) -> Flag:
    """A value that is known by its place."""
    return Flag(metavar, description, is_argument=True)


Many = list[str] | None
File = Annotated[Path, argument("FILE", "CSV, xlsx, Parquet, JSON Lines, SPSS, Stata, SAS, or -.")]
Reading = Annotated[dict[str, Any], Section("Reading the file", ReadOptions)]
Report = Annotated[Path | None, flag("FILE", "Write an HTML report.")]
AsJson = Annotated[bool, switch("Print JSON instead of text.", "--json")]
Style = Annotated[str, flag("NAME", "text, markdown, latex, html or json.", "--format")]
STYLES = "text", "markdown", "latex", "html", "json"


class _Command(click.Command):
    """A command whose help lists its arguments, and its flags by section."""

    def __init__(self, function: Callable[..., None]) -> None:
        def call(**typed: Any) -> None:
            function(**_arguments(function, typed))

        self._flags = [*_flags_of(function, "Options")]
        parameters = [parameter for _, _, parameter in self._flags]
        super().__init__(function.__name__, callback=call, params=parameters, help=function.__doc__)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for heading, declared, parameter in self._flags:
            if declared.is_argument:
                heading, record = "Arguments", (str(declared.metavar), declared.help)
            else:
                record = parameter.get_help_record(ctx) or ("", "")
            sections.setdefault(heading, []).append(record)
        sections["Options"].append(("--help", "Show this message and exit."))
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)


def command(function: Callable[..., None]) -> click.Command:
    """Each of the function's parameters is `Annotated` with a `Flag` or a `Section`."""
    return _Command(function)


def _flags_of(
    function: Callable[..., Any], heading: str
) -> Iterator[tuple[str, Flag, click.Parameter]]:
    for name, each in signature(function).parameters.items():
        kind, declared = get_args(each.annotation)
        if isinstance(declared, Flag):
            yield heading, declared, _parameter(name, kind, declared, each.default)
        elif declared.spec is None:
            yield from _flags_of(kind, declared.heading)
        else:
            for keyword, option in declared_options(declared.spec).items():
                described, kind = _as_flag(keyword, option), SYNTAXES[option.syntax][0]
                yield declared.heading, described, _parameter(keyword, kind, described, None)


def _arguments(function: Callable[..., Any], typed: dict[str, Any]) -> dict[str, Any]:
    """A function's arguments, from the values of all the flags."""
    arguments = {}
    for name, each in signature(function).parameters.items():
        kind, declared = get_args(each.annotation)
        if isinstance(declared, Flag):
            arguments[name] = typed[name]
        elif declared.spec is None:
            arguments[name] = kind(**_arguments(kind, typed))
        else:
            arguments[name] = _keywords(declared.spec, typed)
    return arguments


def _parameter(name: str, kind: Any, declared: Flag, default: Any) -> click.Parameter:
    if get_origin(kind) in (Union, UnionType):
        (kind,) = (each for each in get_args(kind) if each is not NoneType)
    settings: dict[str, Any] = {"metavar": declared.metavar}
    if get_origin(kind) is list:
        (kind,) = get_args(kind)
        settings |= {"nargs": -1} if declared.is_argument else {"multiple": True}
        settings["callback"] = lambda _context, _parameter, given: list(given) or None
    elif get_origin(kind) is Literal:
        kind = str  # the library refuses another word, with its own message
    elif get_origin(kind) is tuple:
        kind = get_args(kind)
    # Our own messages say what is wrong with a file.
    settings["type"] = click.Path(readable=False, path_type=Path) if kind is Path else kind
    if default is Parameter.empty:
        settings["required"] = True
    elif default is not None:
        settings |= {"default": default, "show_default": bool(default)}
    if declared.is_argument:
        return click.Argument([name], **settings)
    names = [name, *(declared.names or [dashed(name)])]
    if kind is bool:
        return click.Option(names, is_flag=True, help=declared.help)
    return click.Option(names, help=declared.help, **settings)


def _flag_name(keyword: str, option: Option) -> str:
    """A switch that is on by default has a flag that turns it off."""
    return dashed(f"no_{keyword}" if option.default is True else keyword)


def _as_flag(keyword: str, option: Option) -> Flag:
    description = option.help
    if option.choices:
        shown = (each or "none" for each in option.choices if each or option.default)
        description += f" One of {', '.join(shown)}."
    if option.default not in (None, ()) and option.syntax != "switch":
        description += f"  [default: {option.default}]"
    short = [f"-{keyword}"] if len(keyword) == 1 else []
    return flag(option.metavar, description, _flag_name(keyword, option), *short)


def _keywords(spec: type, typed: dict[str, Any]) -> dict[str, Any]:
    """The options of a spec whose flags were given, parsed."""
    keywords = {}
    for keyword, option in declared_options(spec).items():
        if (given := typed[keyword]) is not None and given is not False:
            value = SYNTAXES[option.syntax][1](given, _flag_name(keyword, option))
            keywords[keyword] = False if option.default is True else value
    if "names" in keywords:
        keywords["header"] = False
    return keywords
