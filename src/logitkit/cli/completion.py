"""Setting up a shell to complete the commands and their flags."""

import os
from pathlib import Path

import click

from logitkit.errors import OptionError, OutputError

# Where each shell looks for a command's completions, within the home folder.
_PLACES = {
    "bash": ".local/share/bash-completion/completions/logitkit",
    "fish": ".config/fish/completions/logitkit.fish",
    "zsh": ".zfunc/_logitkit",
}


def _shell() -> str:
    if (name := Path(os.environ.get("SHELL", "")).name) not in _PLACES:
        raise OptionError(f"Completion is for bash, fish and zsh, and SHELL names {name!r}.")
    return name


def script(program: click.Command) -> str:
    """The completions, for the user's shell."""
    from click.shell_completion import get_completion_class

    completion = get_completion_class(_shell())
    assert completion is not None
    return completion(program, {}, "logitkit", "_LOGITKIT_COMPLETE").source()


def install(program: click.Command) -> str:
    """Write the completions where the shell finds them, and return what to tell the user."""
    from logitkit.files.atomic import write_bytes

    path = Path.home() / _PLACES[_shell()]
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OutputError(f"Cannot write {path}: {error.strerror}.") from None
    write_bytes(path, script(program).encode())
    text = f"Completion is installed in {path}, and works in a new terminal."
    if _shell() == "zsh":
        text += " Your .zshrc needs the line: fpath+=~/.zfunc; autoload -Uz compinit; compinit"
    return text
