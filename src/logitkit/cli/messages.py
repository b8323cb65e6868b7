"""Writing to the terminal, in the command line's own spelling."""

import re
import shlex
import sys
from collections.abc import Container

from logitkit.runtime.printable import plain

_TEXT = r"'[^']*'"
_SETTING = re.compile(
    r"(?<!\S)(?P<name>[a-z_]+)=(?:True\b"
    rf"|(?P<texts>{_TEXT}|\[{_TEXT}(?:, {_TEXT})*\])"
    rf"|\{{'(?P<key>[^']*)': \[(?P<numbers>[-+.\de, ]*)\]\}})"
)
"""A keyword with True, a text, a list of texts, or one name's list of numbers."""


def command_line() -> str:
    """The command that is running, as a user would type it."""
    return shlex.join(["logitkit", *sys.argv[1:]])


def dashed(name: str) -> str:
    """The flag of a keyword."""
    return f"--{name.replace('_', '-')}"


def as_flags(message: object, names: Container[str]) -> str:
    """A message with these keywords, where it gives them a value, spelled as flags."""

    def respelled(match: re.Match[str]) -> str:
        if match["name"] not in names:
            return match[0]
        values = [text[1:-1] for text in re.findall(_TEXT, match["texts"] or "")]
        if match["key"] is not None:
            values = [f"{match['key']}={match['numbers'].replace(' ', '')}"]
        flag = dashed(match["name"])
        return " ".join(f"{flag} {shlex.quote(value)}" for value in values) or flag

    return _SETTING.sub(respelled, str(message))


def tell(kind: str, message: object) -> None:
    """Print one line on standard error."""
    print(f"{kind}: {plain(message)}", file=sys.stderr)


def write_out(content: bytes) -> None:
    """Write to standard output: exactly in a pipe, and safe to show in a terminal."""
    if sys.stdout.isatty():
        content = "\n".join(map(plain, content.decode().split("\n"))).encode()
    sys.stdout.buffer.write(content)
