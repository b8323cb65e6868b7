"""Writing to the terminal, in the command line's own spelling."""

import re
import shlex
import sys
from collections.abc import Container

from logitkit.runtime.printable import plain

_SETTING = re.compile(r"(?<!\S)(?P<name>[a-z_]+)=(?:'(?P<value>[^']*)'|True\b)")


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
