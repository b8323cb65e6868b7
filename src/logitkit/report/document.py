"""Headings, lines and tables, written out as text, HTML, Markdown or LaTeX.

Everything in a document may be a user's text, so each format escapes all of it.
"""

import re
from collections.abc import Sequence
from html import escape
from itertools import groupby
from typing import Any, NamedTuple

from logitkit.errors import require_choice
from logitkit.report.text import aligned, cell
from logitkit.runtime.printable import plain


class Heading(NamedTuple):
    """A title."""

    text: str


class Lines(NamedTuple):
    """A paragraph whose lines stay apart."""

    lines: Sequence[str]


class Grid(NamedTuple):
    """A table of text cells, led by its header."""

    rows: Sequence[Sequence[str]]

    @classmethod
    def of(cls, frame: Any) -> "Grid":
        """From a pandas frame or series."""
        frame = frame.to_frame() if frame.ndim == 1 else frame
        header = [*(str(name or "") for name in frame.index.names), *map(_label, frame)]
        keys = [map(_label, frame.index.get_level_values(i)) for i in range(frame.index.nlevels)]
        columns = [
            [cell(str(name), value) for value in column.tolist()] for name, column in frame.items()
        ]
        return cls([header, *zip(*keys, *columns, strict=True)])


Part = Heading | Lines | Grid


def parts_of(table: Any, title: str | None = None) -> list[Part]:
    """A pandas frame or series, with the event that it names and the notes on its blank cells."""
    notes = table.attrs.get("notes")
    event = None if notes is None or table.ndim == 1 else table.columns.name
    heading = f"{title} ({event})" if title and event else title
    caption = [f"{event[0].upper()}{event[1:]}"] if event and not title else []
    parts: list[Part] = [Heading(heading), Grid.of(table)] if heading else [Grid.of(table)]
    return [*parts, Lines(lines)] if (lines := [*caption, *(notes or ())]) else parts


def _label(label: object) -> str:
    parts = label if isinstance(label, tuple) else [label]
    return ", ".join(f"{part:g}" if isinstance(part, float) else str(part) for part in parts)


def as_text(parts: Sequence[Part]) -> str:
    """Tables that follow each other share their columns."""
    out: list[str] = []
    for _, group in groupby(parts, type):
        run = list(group)
        if grids := [part.rows for part in run if isinstance(part, Grid)]:
            width = max(len(rows[0]) for rows in grids)
            rows = [row for grid in grids for row in [*grid, [""]]]
            out += aligned([[*map(plain, row), *[""] * (width - len(row))] for row in rows])
        for part in run:
            if isinstance(part, Heading):
                out.append(plain(part.text))
            elif isinstance(part, Lines):
                out += [*map(plain, part.lines), ""]
    return "\n".join(out).rstrip("\n")


def as_html(parts: Sequence[Part]) -> str:
    """A fragment."""

    def row(tag: str, cells: Sequence[str]) -> str:
        return (
            "<tr>"
            + "".join(f"<{tag}>{escape(plain(content))}</{tag}>" for content in cells)
            + "</tr>"
        )

    out = []
    for part in parts:
        if isinstance(part, Heading):
            out.append(f"<p><strong>{escape(plain(part.text))}</strong></p>")
        elif isinstance(part, Lines):
            out.append("<p>" + "<br>".join(escape(plain(line)) for line in part.lines) + "</p>")
        else:
            body = "".join(row("td", cells) for cells in part.rows[1:])
            out.append(
                f"<table><thead>{row('th', part.rows[0])}</thead><tbody>{body}</tbody></table>"
            )
    # The classes keep a notebook from typesetting names that have dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(out)}</div>'


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|$&~#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)", r"\\\g<0>", plain(text))


def as_markdown(parts: Sequence[Part]) -> str:
    """With GitHub's tables."""
    out = []
    for part in parts:
        if isinstance(part, Heading):
            out.append(f"### {_markdown(part.text)}")
        elif isinstance(part, Lines):
            out.append("\n".join(f"- {_markdown(line)}" for line in part.lines))
        else:
            header, *rows = ("| " + " | ".join(map(_markdown, row)) + " |" for row in part.rows)
            out.append("\n".join([header, "|:--" + "|--:" * (len(part.rows[0]) - 1) + "|", *rows]))
    return "\n\n".join(out) + "\n"


_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # after \\ they would be read as its arguments
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"²": "$^2$", "\N{MULTIPLICATION SIGN}": r"$\times$"}
)


def as_latex(parts: Sequence[Part]) -> str:
    """A fragment that needs no package."""

    def safe(text: str) -> str:
        return plain(text).translate(_LATEX)

    out = []
    for part in parts:
        if isinstance(part, Heading):
            out.append(rf"\noindent\textbf{{{safe(part.text)}}}")
        elif isinstance(part, Lines):
            out.append(r"\noindent " + "\\\\\n".join(map(safe, part.lines)))
        else:
            header, *rows = (" & ".join(map(safe, row)) + r" \\" for row in part.rows)
            begin = rf"\noindent\begin{{tabular}}{{l{'r' * (len(part.rows[0]) - 1)}}}"
            rule = r"\hline"
            out.append("\n".join([begin, rule, header, rule, *rows, rule, r"\end{tabular}"]))
    return "\n\n\\medskip\n".join(out) + "\n"


class Document:
    """A result that prints, shows in a notebook, and exports."""

    def parts(self) -> list[Part]:
        """What it consists of."""
        raise NotImplementedError

    def __str__(self) -> str:
        return as_text(self.parts())

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return as_html(self.parts())

    def to_markdown(self) -> str:
        """With GitHub's tables."""
        return as_markdown(self.parts())

    def to_latex(self) -> str:
        """A fragment that needs no package."""
        return as_latex(self.parts())


def format_table(table: Any, style: str = "markdown") -> str:
    """Any of the frames or series that a model gives, as "markdown", "latex", "html" or "text"."""
    require_choice("style", style, tuple(WRITERS))
    return WRITERS[style](parts_of(table))


WRITERS = {"text": as_text, "markdown": as_markdown, "latex": as_latex, "html": as_html}
