"""Pictures of a flexible model's terms."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from logitkit.formula.tables import Curve
from logitkit.inference.tables import Table
from logitkit.report.plots.style import GUIDE, axes, colour, finish, line, text

_MOST_LEVELS = 20
_MOST_TICKS = 8
_SKEWED = 10  # the axis's end over the third quartile
_Z = 1.96


def term(table: Table, unit: str, classes: Sequence[Any] | None, ax: Axes | None) -> Axes:
    """A term's picture, for the class that it moves most. `unit` names the scale."""
    output = int((np.square(table.values) @ table.shares).argmax())
    title = text(table.name, 34) + ("" if classes is None else f", for {text(classes[output], 12)}")
    table = table._replace(values=table.values[output], errors=table.errors[output])
    if table.kind == "pair":
        return _surface(table, title, unit, ax)
    if isinstance(curve := table.codings[0], Curve) and len(curve.knots) > 2:
        return _curve(table, curve, title, unit, ax)
    weight = abs(table.values) if table.kind == "words" else table.shares
    shown = np.argsort(-weight, kind="stable")[: min(_MOST_LEVELS, np.count_nonzero(weight))]
    shown, labels = shown[np.argsort(-table.values[shown])], table.labels
    ax, places = axes(ax, (5.2, 1.15 + 0.22 * len(shown))), np.arange(len(shown))
    values, margins = table.values[shown], _Z * table.errors[shown]
    ax.hlines(places, values - margins, values + margins, color=colour(0), linewidth=1.6)
    ax.plot(values, places, "o", color=colour(0), markersize=5)
    ax.axvline(0, **GUIDE)
    ax.set_yticks(places, [text(labels[at], 26) for at in shown], fontsize=9)
    ax.set_ylim(len(shown) - 0.4, -0.6)
    return finish(
        ax,
        title,
        f"{unit}, with approximate 95% interval" if np.isfinite(margins).any() else unit,
        "",
    )


def _curve(table: Table, curve: Curve, title: str, unit: str, ax: Axes | None) -> Axes:
    ax, x = axes(ax, (5.2, 3.6)), np.array(curve.knots)
    values, margins, shares = table.values[:-1], _Z * table.errors[:-1], table.shares[:-1]
    apart = {"Missing": table.values[-1]} if table.shares[-1] else {}
    # No row lies at the knot that keeps a curve level up to a code for missing.
    fenced = [
        end for end, inner in ((0, 1), (-1, -2)) if len(x) > 3 and shares[end] and not shares[inner]
    ]
    apart |= {f"At {x[end]:g}": values[end] for end in fenced}
    shown = np.delete(np.arange(len(x)), fenced)
    x, values, margins, shares = (each[shown] for each in (x, values, margins, shares))
    ranks = (shares.cumsum() / shares.sum()).searchsorted([0.005, 0.75, 0.99])
    low, quartile, high = x[ranks.clip(0, len(x) - 1)]
    is_skewed = not curve.dates and 0 <= low < quartile < high / _SKEWED
    if is_skewed:  # most of the rows would otherwise be squeezed against the axis
        ax.set_xscale("symlog", linthresh=10.0 ** np.floor(np.log10(max(x[x > 0][0], high / 1e4))))
        ax.xaxis.set_major_formatter("{x:,.10g}")
    # On that axis a straight piece is bent, so it needs points between the knots.
    across = np.linspace(x[:-1], x[1:], 10, axis=1).ravel() if is_skewed else x
    along, reach = np.interp(across, x, values), np.interp(across, x, margins)
    (drawn,) = ax.plot(across, along, **line(0))
    ax.fill_between(across, along - reach, along + reach, color=colour(0), alpha=0.18, linewidth=0)
    ax.axhline(0, **GUIDE)
    keys = [(drawn, "With an approximate 95% interval")]
    keys += [(ax.axhline(apart[name], **line(at)), name) for at, name in enumerate(apart, 1)]
    if low < high:  # far values would squeeze the rest
        ax.set_xlim(low, high)
    if curve.dates:  # Matplotlib counts days from 1970 too
        ax.xaxis.set_major_locator(locator := AutoDateLocator(maxticks=7))  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    elif not is_skewed:
        ax.locator_params(axis="x", nbins=6)
    name = f"{text(table.name)}, on a log scale" if is_skewed else text(table.name)
    return finish(ax, title, name, unit, keys)


def _surface(table: Table, title: str, unit: str, ax: Axes | None) -> Axes:
    ax, fields = axes(ax, (5.2, 4.2)), [each.fields or () for each in table.codings]
    values, shares = (each.reshape(len(fields[1]), -1) for each in (table.values, table.shares))
    used = [np.flatnonzero(shares.sum(axis)) for axis in (0, 1)]
    values = np.where(shares > 0, values, np.nan)[np.ix_(used[1], used[0])]
    reach = float(np.nanmax(abs(values)))
    image = ax.imshow(values, "PuOr_r", aspect="auto", origin="lower", vmin=-reach, vmax=reach)
    ax.figure.colorbar(image, ax=ax, label=unit)
    ax.grid(visible=False)
    for axis, labels, places, turn in zip((ax.xaxis, ax.yaxis), fields, used, (40, 0), strict=True):
        # The last cell, which may be that of the gaps, always gets its label.
        ticks = np.linspace(0, len(places) - 1, min(len(places), _MOST_TICKS)).round().astype(int)
        shown = [text(labels[places[tick]].split(", ")[0].removeprefix("["), 14) for tick in ticks]
        axis.set_ticks(ticks, shown, fontsize=8, rotation=turn, ha="right")
    return finish(ax, title, text(table.columns[0]), text(table.columns[1]))
