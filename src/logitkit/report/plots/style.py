"""One style: Okabe and Ito's colour-blind-safe colours, with lines and markers that differ too."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.transforms import ScaledTranslation

from logitkit.report.text import shortened
from logitkit.runtime.printable import plain

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
GUIDE: dict[str, Any] = {"color": "#666666", "linewidth": 1, "linestyle": ":", "zorder": 1}
SIZE = 5.2, 4.0

_MARKERS = "o^sDvPX"
_LINES = ("-", "--", "-.")
_MOST_IN_LEGEND = 12


def colour(place: int) -> str:
    """The colour of the class or curve at this place."""
    return COLOURS[place % len(COLOURS)]


def marker(place: int) -> str:
    """The marker of the class at this place."""
    return _MARKERS[place % len(_MARKERS)]


def line(place: int) -> dict[str, Any]:
    """The style of the curve at this place."""
    return {"color": colour(place), "linestyle": _LINES[place % len(_LINES)], "linewidth": 1.8}


def text(value: object, most: int = 34) -> str:
    """A user's text, cut in the middle if it is long, and not to be read as mathematics."""
    return shortened(plain(value), most).replace("$", r"\$")


def as_percent(share: float, _position: float) -> str:
    """A tick's label."""
    return f"{100 * share:.4g}%"


def class_name(label: object, most: int = 20) -> str:
    """A class in an axis's label, where a bare 1 or True would not read as one."""
    return text(label, most) if isinstance(label, str) else f"class {text(label, most)}"


def axes(given: Axes | None, size: tuple[float, float] = SIZE) -> Axes:
    """The caller's, or those of a new figure. A figure that logitkit made is resized to suit."""
    if given is None:
        from matplotlib import pyplot

        given = pyplot.figure(figsize=size, layout="constrained").add_subplot()
    elif given.figure.get_gid() == "logitkit":
        given.figure.set_size_inches(size)  # type: ignore[union-attr]
    given.spines[["top", "right"]].set_visible(False)
    given.grid(color="#E6E6E6", linewidth=0.8)
    given.set_axisbelow(True)
    return given


def finish(ax: Axes, title: str, x: str, y: str, keys: Sequence[tuple[Any, str]] = ()) -> Axes:
    """Label the axes. The legend goes beneath them, where it covers nothing."""
    ax.set_title(title, loc="left", fontsize=11, fontweight="bold")
    ax.set(xlabel=x, ylabel=y)
    if 0 < len(keys) <= _MOST_IN_LEGEND:
        handles, labels = zip(*keys, strict=True)
        shift = ScaledTranslation(0, -0.5, ax.figure.dpi_scale_trans)
        ax.legend(
            handles,
            [f" {label}" for label in labels],  # Matplotlib hides one that starts with _
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            bbox_transform=ax.transAxes + shift,
            ncols=max(1, min(len(keys), 4, 58 // (max(map(len, labels)) + 7))),
            frameon=False,
            fontsize=9,
            handletextpad=0.3,
            columnspacing=1.2,
        )
    return ax
