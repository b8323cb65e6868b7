"""Run the manual's examples, and write their output into it: python examples/manual.py [PAGE ...]

A `text` block straight after a `python` block shows what that prints. In a `console` block, each
line that starts with `$ logitkit` is followed by its output. An output whose last line is `...`
is cut to the length that it has. A table under a comment that names a script is that script's.
"""

import io
import os
import re
import runpy
import shlex
import sys
import tempfile
from contextlib import chdir, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from unittest.mock import patch

from logitkit.cli import main

ROOT = Path(__file__).resolve().parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
EXAMPLE = re.compile(
    r"^```python\n(?P<code>.*?)^```\n(?:\n```text\n(?P<shown>.*?)^```\n)?"
    r"|^```console\n(?P<session>.*?)^```\n",
    re.DOTALL | re.MULTILINE,
)
COMMAND = re.compile(r"^\$ (logitkit .*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
TABLE = re.compile(r"^<!-- (examples/\w+\.py) -->\n(?:\|.*\n)*", re.MULTILINE)


def cut_like(shown, printed):
    lines = [line.rstrip() for line in printed.strip("\n").splitlines()]
    if shown.endswith("...\n"):
        lines = [*lines[: shown.count("\n") - 1], "..."]
    return "".join(f"{line}\n" for line in lines)


def with_command_output(match):
    with (
        patch.object(sys, "argv", shlex.split(match[1])),
        redirect_stdout(out := io.TextIOWrapper(io.BytesIO(), "utf-8")),
        redirect_stderr(out),
        suppress(SystemExit),
    ):
        main()
    out.seek(0)
    return f"$ {match[1]}\n{cut_like(match[2], out.read())}"


def with_table(match):
    return f"<!-- {match[1]} -->\n{runpy.run_path(ROOT / match[1])['table']()}"


def with_output(text):
    """The page with today's output. It runs in the current folder, beside the generated files."""
    names = {}

    def run(match):
        if match["session"] is not None:
            return f"```console\n{COMMAND.sub(with_command_output, match['session'])}```\n"
        with redirect_stdout(out := io.StringIO()):
            exec(match["code"], names)
        if match["shown"] is None:
            return match[0]
        shown = cut_like(match["shown"], out.getvalue())
        return f"```python\n{match['code']}```\n\n```text\n{shown}```\n"

    with redirect_stdout(io.StringIO()):
        runpy.run_path(ROOT / "examples" / "stand_ins.py")
    with patch.dict(os.environ, COLUMNS="100"):
        return TABLE.sub(with_table, EXAMPLE.sub(run, text))


if __name__ == "__main__":
    for page in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            page.write_text(with_output(page.read_text("utf-8")), "utf-8")
