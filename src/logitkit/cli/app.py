"""Commands and their flags. The numerical packages load only when a command runs."""

import atexit
import errno
import gc
import os
import sys
import warnings
from typing import Annotated

import typer

from logitkit.cli.deploy import describe, evaluate, export, predict
from logitkit.cli.fit import fit
from logitkit.cli.messages import as_flags, tell
from logitkit.cli.monitor import monitor
from logitkit.cli.tables import baseline, table
from logitkit.errors import LogitkitError
from logitkit.version import VERSION

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"logitkit {VERSION}")
        raise typer.Exit


@app.callback()
def _logitkit(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Logistic regression that is right by default: binary, multinomial and ordinal.

    \b
    Examples:
      logitkit describe churn.csv
      logitkit fit churn.csv --target Churn --save model.json --report report.html
      logitkit predict model.json new.csv -o scored.csv
    """


_FLAGS: set[str] = set()
for command in describe, fit, predict, evaluate, monitor, export, baseline, table:
    app.command()(command)
    _FLAGS |= command.__annotations__.keys()


def run() -> None:
    """Run a command. A user's mistake ends in one message and exit status 2."""
    # Imports make many objects and no garbage. Collecting them is a tenth of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: tell("Warning", as_flags(message, _FLAGS))
        try:
            try:
                app(prog_name="logitkit", windows_expand_args=False)  # we read globs ourselves
            finally:
                sys.stdout.flush()
        except LogitkitError as error:
            tell("Error", as_flags(error, _FLAGS))
            sys.exit(2)
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.ENOSPC, errno.EFBIG, errno.EDQUOT):
                raise
            # Python would flush once more on its way out, and complain again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            if error.errno != errno.EPIPE:
                tell("Error", f"Cannot write the output: {error.strerror}.")
            sys.exit(1 if error.errno == errno.EPIPE else 2)
