"""The report: one HTML file that needs nothing else."""

import io
import threading
import warnings
from base64 import b64encode
from collections.abc import Callable, Sequence
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, StrictUndefined
from matplotlib import rc_context, style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from logitkit.report.document import Bars, Part
from logitkit.runtime.printable import plain
from logitkit.version import VERSION

_DRAWING = threading.Lock()
_OPEN_LINES = 14

Nested = list[tuple[str, list[str]]]


class Picture(NamedTuple):
    """A plot, and how to read it."""

    source: str
    caption: str
    width: int
    height: int

    @classmethod
    def of(cls, draw: Callable[[Axes], object], caption: str) -> "Picture":
        """Draw it as SVG, whose text the browser sets, in whatever font has its letters."""
        settings = {"svg.fonttype": "none", "svg.hashsalt": "logitkit"}
        # Matplotlib's settings and the warnings filters belong to the whole process.
        with _DRAWING, style.context("default"), rc_context(settings), warnings.catch_warnings():  # type: ignore[arg-type]
            warnings.filterwarnings(
                "ignore", "Glyph .* missing|Matplotlib currently does not support"
            )
            figure, content = Figure(layout="constrained", gid="logitkit"), io.BytesIO()
            draw(figure.add_subplot())
            figure.savefig(content, format="svg", metadata={"Date": None, "Creator": None})
        width, height = (round(96 * side) for side in figure.get_size_inches())
        return cls(
            "data:image/svg+xml;base64," + b64encode(content.getvalue()).decode(),
            caption,
            width,
            height,
        )


class MorePictures(list[Picture]):
    """Pictures that a page folds away."""

    folded = True


class Section(NamedTuple):
    """A part of the report."""

    title: str
    items: Sequence[Part | list[Picture]]


class Lead(NamedTuple):
    """What a page says before its sections."""

    verdict: str
    opening: str
    findings: Sequence[str]
    """The lines of a list, between `opening` and `closing`."""
    closing: str
    cautions: Sequence[str] = ()
    chart: Bars | None = None


def _nested(lines: Sequence[str]) -> tuple[Nested, Nested]:
    """Each line with those indented beneath it: the ones to show, and the ones to fold."""
    shown, folded = Nested(), Nested()
    last = shown
    for place, line in enumerate(lines):
        if line.startswith("  ") and last:
            last[-1][1].append(line.strip())
        else:
            last = folded if place >= _OPEN_LINES and len(lines) > _OPEN_LINES + 4 else shown
            last.append((line, []))
    return shown, folded


def page(
    title: str, subtitle: str, lead: Lead, sections: Sequence[Section], command: str | None
) -> str:
    """The HTML, with all text escaped. Long tables and lists are folded, and open at a click."""
    environment = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        finalize=plain,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    template = environment.from_string((files(__package__) / "page.html").read_text("utf-8"))
    return template.render(
        title=title,
        subtitle=subtitle,
        lead=lead,
        nested=_nested(lead.findings),
        chart=lead.chart,
        sections=sections,
        command=command,
        version=VERSION,
    )
