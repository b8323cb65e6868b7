"""The program and its commands. The numerical packages load only when a command runs."""

import atexit
import errno
import gc
import os
import sys
import warnings
from collections.abc import Callable

import click

from logitkit.cli import completion
from logitkit.cli.deploy import describe, evaluate, export, predict
from logitkit.cli.fit import fit
from logitkit.cli.messages import as_flags, tell
from logitkit.cli.monitor import monitor
from logitkit.cli.tables import baseline, table
from logitkit.errors import LogitkitError
from logitkit.version import VERSION

_COMMANDS = describe, fit, predict, evaluate, monitor, export, baseline, table
_KEYWORDS = {str(parameter.name) for command in _COMMANDS for parameter in command.params}


class _Program(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        """In the order of a model's life, and not of the alphabet."""
        return list(self.commands)


def _printing(name: str, description: str, text: Callable[[click.Command], str]) -> click.Option:
    """A switch that prints something of the program, and ends it."""

    def callback(context: click.Context, _: click.Parameter, asked: bool) -> None:
        if asked and not context.resilient_parsing:
            print(text(context.command))
            context.exit()

    return click.Option(
        [name], is_flag=True, is_eager=True, expose_value=False, callback=callback, help=description
    )


_SWITCHES = [
    _printing("--version", "Show the version.", lambda _: f"logitkit {VERSION}"),
    _printing("--install-completion", "Set up your shell to complete flags.", completion.install),
    _printing("--show-completion", "Print that script instead.", completion.script),
]


@click.group(
    cls=_Program, commands=_COMMANDS, params=_SWITCHES, context_settings={"max_content_width": 100}
)
def program() -> None:
    """Logistic regression that is right by default: binary, multinomial and ordinal.

    \b
    Examples:
      logitkit describe churn.csv
      logitkit fit churn.csv --target Churn --save model.json --report report.html
      logitkit predict model.json new.csv -o scored.csv
    """


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    text = as_flags(message, _KEYWORDS)
    if "[T." in text:  # another library may warn while ours is still being imported
        from logitkit.report.labels import without_coding

        text = without_coding(text)
    tell("Warning", text)


def _status() -> int:
    """Run the command that was typed. Ctrl-C passes through, which click would answer itself."""
    try:
        # We read globs ourselves.
        status = program(prog_name="logitkit", standalone_mode=False, windows_expand_args=False)
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except click.Abort:
        raise KeyboardInterrupt from None
    return status or 0


def run() -> None:
    """Run a command. A user's mistake ends in one message and exit status 2."""
    # Imports make many objects and no garbage. Collecting them is a tenth of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            try:
                sys.exit(_status())
            finally:
                sys.stdout.flush()
        except LogitkitError as error:
            tell("Error", as_flags(error, _KEYWORDS))
            sys.exit(2)
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.ENOSPC, errno.EFBIG, errno.EDQUOT):
                raise
            # Python would flush once more on its way out, and complain again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            if error.errno != errno.EPIPE:
                tell("Error", f"Cannot write the output: {error.strerror}.")
            sys.exit(1 if error.errno == errno.EPIPE else 2)
