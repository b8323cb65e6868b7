"""Commands and their flags. The numerical packages load only when a command runs."""

import sys
import warnings
from typing import Annotated

import typer

from logitkit.cli.fit import fit
from logitkit.errors import LogitkitError
from logitkit.printable import plain

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"logitkit {version('logitkit')}")
        raise typer.Exit


@app.callback()
def _logitkit(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Logistic regression that is right by default: binary, multinomial and ordinal."""


app.command()(fit)


def _tell(kind: str, message: object) -> None:
    print(f"{kind}: {plain(message)}", file=sys.stderr)


def main() -> None:
    """Run a command. A user's mistake ends in one message and exit status 2."""
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: _tell("Warning", message)
        try:
            app(prog_name="logitkit")
        except LogitkitError as error:
            _tell("Error", error)
            sys.exit(2)
