"""Headings, lines and tables, written out as text, HTML, Markdown or LaTeX.

Everything in a document may be a user's text, so each format escapes all of it.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from html import escape
from itertools import groupby
from math import isfinite
from textwrap import wrap
from typing import Any, NamedTuple

from logitkit.errors import require_choice
from logitkit.report.text import aligned, cell, percent, shortened, width_of
from logitkit.runtime.printable import plain


class Heading(NamedTuple):
    """A title."""

    text: str


class Lines(NamedTuple):
    """A paragraph whose lines stay apart."""

    lines: Sequence[str]


class Bullets(Lines):
    """Lines that make a list."""


class Grid(NamedTuple):
    """A table of text cells, led by its header."""

    rows: Sequence[Sequence[str]]

    @classmethod
    def of(cls, frame: Any) -> "Grid":
        """The cells of a pandas frame or series."""
        frame = frame.to_frame() if frame.ndim == 1 else frame
        header = [*(str(name or "") for name in frame.index.names), *map(_label, frame)]
        keys = [map(_label, frame.index.get_level_values(i)) for i in range(frame.index.nlevels)]
        columns = [
            [cell(str(name), value) for value in column.tolist()] for name, column in frame.items()
        ]
        return cls([header, *zip(*keys, *columns, strict=True)])


class Bar(NamedTuple):
    """A row of a chart."""

    label: str
    share: float
    remark: str
    drawn: bool = True


class Bars(NamedTuple):
    """A chart of shares, which a format without pictures shows as a table."""

    header: tuple[str, str, str]
    bars: Sequence[Bar]

    @property
    def rows(self) -> list[Sequence[str]]:
        """Its cells, led by the header."""
        return [self.header, *([bar.label, percent(bar.share), bar.remark] for bar in self.bars)]

    @property
    def lengths(self) -> list[float]:
        """Each bar's, as a share of the longest."""
        longest = max((bar.share for bar in self.bars if bar.drawn), default=0.0) or 1.0
        return [bar.share * bar.drawn / longest for bar in self.bars]


Part = Heading | Lines | Grid | Bars

BLOCK = "\N{FULL BLOCK}"
_CHART_WIDTH = 80


def folded(parts: Sequence[Part], most: int) -> tuple[list[Part], int]:
    """The parts with each table cut to so many rows; and how many rows that leaves out."""
    short, n_folded = list[Part](), 0
    for part in parts:
        if isinstance(part, Grid) and (extra := len(part.rows) - 1 - most) > 1:
            last = [f"and {extra:,} more rows", *[""] * (len(part.rows[0]) - 1)]
            short.append(Grid([*part.rows[: most + 1], last]))
            n_folded += extra
        else:
            short.append(part)
    return short, n_folded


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


def _chart(chart: Bars) -> list[str]:
    (name, measure, about), *rows = ([*map(plain, row)] for row in chart.rows)
    remarks = max(map(width_of, (about, *(row[2] for row in rows))))
    room = max(_CHART_WIDTH - remarks - 16, 22)  # the bars give way to the labels
    labels = [shortened(label, room) for label in (name, *(row[0] for row in rows))]
    indent = max(map(width_of, labels)) + 2
    longest = min(max(_CHART_WIDTH - indent - remarks - 8, 6), 20)
    bars = (BLOCK * round(longest * length) for length in chart.lengths)
    middles = [measure, *(f"{row[1]:>5} {bar}" for row, bar in zip(rows, bars, strict=True))]
    lines = (
        f"{label}{' ' * (indent - width_of(label))}{middle:{longest + 8}}"
        + shortened(remark, _CHART_WIDTH - indent - longest - 8)
        for label, middle, remark in zip(
            labels, middles, (about, *(r[2] for r in rows)), strict=True
        )
    )
    return [line.rstrip() for line in lines]


def _wrapped(text: str, width: int | None, first: str = "", others: str = "  ") -> list[str]:
    if width is None:
        return [first + plain(text)]
    options = {"initial_indent": first, "subsequent_indent": others, "break_on_hyphens": False}
    return wrap(plain(text), width, **options) or [""]  # type: ignore[arg-type]


def _paragraph(part: Lines, width: int | None) -> list[str]:
    """Where there are several lines, what wraps is set in, so that each one's start shows."""
    bullet = "- " if isinstance(part, Bullets) else ""
    margin = "  " if bullet or len(part.lines) > 1 else ""
    out = []
    for line in part.lines:
        out += _wrapped(line, width, bullet, f"{margin}  " if line.startswith(" ") else margin)
    return out


def as_text(parts: Sequence[Part], width: int | None = None) -> str:
    """Plain text, wrapped at any `width`. Tables that follow each other share their columns."""
    out: list[str] = []
    for _, group in groupby(parts, type):
        run = list(group)
        if grids := [part.rows for part in run if isinstance(part, Grid)]:
            count = max(len(rows[0]) for rows in grids)
            rows = [row for grid in grids for row in [*grid, [""]]]
            out += aligned([[*map(plain, row), *[""] * (count - len(row))] for row in rows])
        for part in run:
            if isinstance(part, Heading):
                out += _wrapped(part.text, width)
            elif isinstance(part, Bars):
                out += [*_chart(part), ""]
            elif isinstance(part, Lines):
                out += [*_paragraph(part, width), ""]
    return "\n".join(out).rstrip("\n")


def _indented(cells: Sequence[str], escaped: Callable[[str], str], space: str) -> list[str]:
    """Cells in some format. One that starts with spaces is set in from the margin."""
    return [space + escaped(c[2:]) if c.startswith("  ") else escaped(c) for c in cells]


def _html(text: str) -> str:
    return escape(plain(text))


def _html_table(rows: Sequence[Sequence[str]], ruled: bool) -> str:
    """A word processor keeps only the styles that each cell has itself."""
    lines = []
    for place, cells in enumerate(rows):
        tag, rules = ("td", "") if place else ("th", "border-top:1px solid;")
        if place in (0, len(rows) - 1):
            rules += "border-bottom:1px solid;"
        sides = ["left", *["right"] * (len(cells) - 1)]
        styles = (
            f' style="{rules}padding:2px 8px;text-align:{side}"' if ruled else "" for side in sides
        )
        pairs = zip(styles, _indented(cells, _html, "&emsp;"), strict=True)
        lines.append(
            "<tr>" + "".join(f"<{tag}{style}>{text}</{tag}>" for style, text in pairs) + "</tr>"
        )
    opening = '<table style="border-collapse:collapse">' if ruled else "<table>"
    return f"{opening}<thead>{lines[0]}</thead><tbody>{''.join(lines[1:])}</tbody></table>"


def as_html(parts: Sequence[Part], ruled: bool = False) -> str:
    """A fragment of HTML. `ruled` tables need no style sheet, and so suit a word processor."""
    out = []
    for part in parts:
        if isinstance(part, Heading):
            out.append(f"<p><strong>{_html(part.text)}</strong></p>")
        elif isinstance(part, Lines):
            out.append("<p>" + "<br>".join(_indented(part.lines, _html, "&emsp;")) + "</p>")
        else:
            out.append(_html_table(part.rows, ruled))
    # The classes keep a notebook from typesetting names that have dollar signs.
    fragment = f'<div class="tex2jax_ignore mathjax_ignore">{"".join(out)}</div>'
    # A fragment cannot declare its encoding.
    return fragment.encode("ascii", "xmlcharrefreplace").decode() if ruled else fragment


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|$&~#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)", r"\\\g<0>", plain(text))


def as_markdown(parts: Sequence[Part]) -> str:
    """Markdown, with GitHub's tables."""
    out = []
    for part in parts:
        if isinstance(part, Heading):
            out.append(f"### {_markdown(part.text)}")
        elif isinstance(part, Lines):
            items = (
                f"{'  -' if line.startswith('  ') else '-'} {_markdown(line.lstrip())}"
                for line in part.lines
            )
            out.append("\n".join(items))
        else:
            header, *rows = (
                "| " + " | ".join(_indented(row, _markdown, "&emsp;")) + " |" for row in part.rows
            )
            out.append("\n".join([header, "|:--" + "|--:" * (len(part.rows[0]) - 1) + "|", *rows]))
    return "\n\n".join(filter(None, out)) + "\n"


_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # after \\ they would be read as its arguments
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"²": "$^2$", "\N{MULTIPLICATION SIGN}": r"$\times$", "\N{HORIZONTAL ELLIPSIS}": r"\dots{}"}
)


def as_latex(parts: Sequence[Part]) -> str:
    """A fragment of LaTeX that needs no package."""

    def safe(text: str) -> str:
        return plain(text).translate(_LATEX)

    out = []
    for part in parts:
        if isinstance(part, Heading):
            out.append(rf"\noindent\textbf{{{safe(part.text)}}}")
        elif isinstance(part, Lines):
            out += [r"\noindent " + "\\\\\n".join(map(safe, part.lines))] if part.lines else []
        else:
            header, *rows = (
                " & ".join(_indented(row, safe, r"\quad ")) + r" \\" for row in part.rows
            )
            begin = rf"\noindent\begin{{tabular}}{{l{'r' * (len(part.rows[0]) - 1)}}}"
            rule = r"\hline"
            out.append("\n".join([begin, rule, header, rule, *rows, rule, r"\end{tabular}"]))
    return "\n\n\\medskip\n".join(out) + "\n"


def for_json(data: Any) -> Any:
    """Nested dicts and lists, with None in place of each number that is not finite."""
    if isinstance(data, Mapping):
        return {key: for_json(value) for key, value in data.items()}
    if isinstance(data, list):
        return [*map(for_json, data)]
    return None if isinstance(data, float) and not isfinite(data) else data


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
        """The document as Markdown, with GitHub's tables."""
        return as_markdown(self.parts())

    def to_latex(self) -> str:
        """The document as a fragment of LaTeX that needs no package."""
        return as_latex(self.parts())

    def to_html(self) -> str:
        """The document as a fragment of HTML, whose tables keep their rules in a word processor."""
        return as_html(self.parts(), ruled=True)


def format_table(table: Any, style: str = "markdown") -> str:
    """A table of results, written out for a document.

    Args:
        table: Any frame, series or summary that a model gives.
        style: "markdown", "latex", "html" or "text".

    Returns:
        The table, followed by the event that it is of and any notes on its blank cells.

    Examples:
        >>> lk.format_table(model.odds_ratios(), "latex")
    """
    require_choice("style", style, tuple(WRITERS))
    return WRITERS[style](table.parts() if isinstance(table, Document) else parts_of(table))


WRITERS: dict[str, Callable[[Sequence[Part]], str]] = {
    "text": as_text,
    "markdown": as_markdown,
    "latex": as_latex,
    "html": partial(as_html, ruled=True),
}
