"""Pictures of what a model says: its curves, its regions and its coefficients."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.dates import ConciseDateFormatter
from matplotlib.ticker import (
    FuncFormatter,
    LogLocator,
    MaxNLocator,
    NullFormatter,
)

from logitkit.arrays import Floats, Integers
from logitkit.report.plots.style import GUIDE, as_percent, axes, colour, finish, line, marker, text

_FARTHEST = 1e3  # an interval that goes beyond this many times the estimates is cut off
_MOST_BANDS = 4
_FEW_POINTS = 12  # of a curve, which are then marked


class Forest(NamedTuple):
    """Rows of a forest plot."""

    labels: Sequence[str]
    values: Floats
    """(3, rows): the estimates and their limits, on the scale of the coefficients."""
    title: str
    odds: bool
    label: Any
    """The class, in a multinomial model."""

    def pages(self, size: int) -> list["Forest"]:
        """Cut into about equal parts."""
        parts = np.array_split(np.arange(len(self.labels)), -(-len(self.labels) // size))
        return [
            self._replace(labels=[self.labels[row] for row in rows], values=self.values[:, rows])
            for rows in parts
        ]

    def limits(self) -> tuple[float, float]:
        """The ends of the axis."""
        reach = np.log(_FARTHEST) if self.odds else np.inf
        # An estimate that says nothing would squeeze all the others together.
        vague = self.values[2] - self.values[1] > 2 * reach
        values = self.values if vague.all() else self.values[:, ~vague]
        low = max(np.nanmin(values), values[0].min() - reach)
        high = min(np.nanmax(values), values[0].max() + reach)
        low, high = np.clip(
            [min(low, 0), max(high, 0)], *((-200, 200) if self.odds else (None, np.inf))
        )
        margin = 0.05 * (high - low) or 1.0
        return low - margin, high + margin


def forest(rows: Forest, ax: Axes | None, limits: tuple[float, float] | None = None) -> Axes:
    """A forest plot, whose rows have the same height however many there are."""
    height = 0.34 if any("\nat " in label for label in rows.labels) else 0.22
    ax, (low, high) = axes(ax, (5.2, 1.15 + height * len(rows.labels))), limits or rows.limits()
    scale = np.exp if rows.odds else np.asarray
    estimate, left, right = scale(np.clip(rows.values, low, high))
    places = np.arange(len(estimate))
    ax.hlines(places, left, right, color=colour(0), linewidth=1.6)
    estimate = np.where((rows.values[0] < low) | (rows.values[0] > high), np.nan, estimate)
    ax.plot(estimate, places, "o", color=colour(0), markersize=5)
    for beyond, edge, arrow in (
        (rows.values[1] < low, left, "<"),
        (rows.values[2] > high, right, ">"),
    ):
        ax.plot(edge[beyond], places[beyond], arrow, color=colour(0), markersize=5, clip_on=False)
    ax.axvline(float(rows.odds), **GUIDE)
    if rows.odds:
        ax.set_xscale("log")
        _log_ticks(ax, high - low)
    ax.set_xlim(*scale([low, high]))
    lines = ([text(line, 34) for line in label.split("\nat ", 1)] for label in rows.labels)
    ax.set_yticks(places, ["\nat ".join(each) for each in lines], fontsize=9)
    ax.set_ylim(len(places) - 0.4, -0.6)
    what = "Odds ratio" if rows.odds else "Coefficient"
    return finish(ax, rows.title, f"{what}, 95% interval" if np.isfinite(left).any() else what, "")


def importance(labels: Sequence[str], shares: Sequence[float], ax: Axes | None) -> Axes:
    """A bar for each variable, the largest on top."""
    ax, places = axes(ax, (5.2, 1.15 + 0.26 * len(labels))), np.arange(len(labels))
    ax.barh(places, shares, 0.7, color=colour(0))
    ax.set_yticks(places, [text(label, 30) for label in labels], fontsize=9)
    ax.set(ylim=(len(labels) - 0.4, -0.6), xlim=(0, None))
    ax.xaxis.set_major_formatter(as_percent)
    ax.grid(axis="y", visible=False)
    return finish(ax, "What matters most", "Share of importance", "")


def _log_ticks(ax: Axes, span: float) -> None:
    if span < 1.5:
        ax.xaxis.set_major_locator(MaxNLocator(4))
    else:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if span < 4.5 else (1,), numticks=6))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.4g}"))
    ax.xaxis.set_minor_formatter(NullFormatter())


def curves(
    name: str,
    values: Sequence[Any],
    bands: Mapping[Any, Floats],
    labels: tuple[str, str],
    ax: Axes | None,
    categories: bool,
    observed: tuple[Floats, Floats] | None = None,
) -> Axes:
    """Probabilities by the values of one column, as curves or, for `categories`, as dots.

    `bands` has each class's (3, values) estimates and limits. `labels` are the title and axis.
    """
    legend = 0.25 * -(-min(len(bands), 12) // 3)
    ax = axes(
        ax, (5.2, max(1.5 + 0.24 * len(values), 2.6) + legend if categories else 3.8 + legend)
    )
    keys, few = [], len(values) <= _FEW_POINTS
    for place, (label, (probability, low, high)) in enumerate(bands.items()):
        if categories:
            at = np.arange(len(values)) + 0.6 * ((place + 0.5) / len(bands) - 0.5)
            ax.hlines(at, low, high, color=colour(place), linewidth=1.5)
            (drawn,) = ax.plot(probability, at, marker(place), color=colour(place), markersize=5)
        else:
            dots: dict[str, Any] = {"marker": marker(place), "markersize": 4} if few else {}
            (drawn,) = ax.plot(values, probability, **line(place) | dots)
            if len(bands) <= _MOST_BANDS:
                ax.fill_between(values, low, high, color=colour(place), alpha=0.18, linewidth=0)
        banded = bool(np.isfinite(low).any()) and (categories or len(bands) <= _MOST_BANDS)
        alone = "Model, with 95% interval" if banded else "Model"
        keys.append((drawn, text(label, 20) if len(bands) > 1 else alone))
    if observed is not None:
        keys.append(
            (ax.plot(*observed, "o", color="#333333", markersize=4)[0], "Observed, in groups")
        )
    if categories:
        ax.set_yticks(range(len(values)), [text(value, 22) for value in values])
        ax.set(ylim=(len(values) - 0.5, -0.5), xlim=(0, None))
        return finish(ax, labels[0], labels[1], "", keys)
    ax.set_ylim(bottom=-0.02 * ax.get_ylim()[1])
    if isinstance(values[0], np.datetime64):
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))  # type: ignore[no-untyped-call]
    else:
        ax.locator_params(axis="x", nbins=6, integer=few)
    return finish(ax, labels[0], text(name), labels[1], keys)


def regions(
    names: Sequence[str],
    grid: Sequence[Floats],
    margins: Floats,
    points: tuple[Floats, Floats, Integers],
    classes: Sequence[Any],
    ax: Axes | None,
) -> Axes:
    """The rows, over the regions in which each class has the largest of `margins`.

    `margins` is (classes, y, x).
    """
    ax, keys = axes(ax, (5.2, 4.3 + 0.07 * min(len(classes), 12))), []
    ax.grid(visible=False)
    for place, label in enumerate(classes):
        lead = margins[place] - np.delete(margins, place, 0).max(0)
        if (top := np.nanmax(lead)) > 0:
            ax.contourf(*grid, lead, [0, top], cmap=ListedColormap([colour(place)]), alpha=0.14)
        if top > 0 > np.nanmin(lead):
            ax.contour(*grid, lead, [0], colors="#333333", linewidths=0.9)
        x, y = (coordinates[points[2] == place] for coordinates in points[:2])
        size = 20 if len(points[2]) < 500 else 7
        drawn = ax.scatter(
            x, y, size, colour(place), marker=marker(place), linewidths=0, alpha=0.85
        )
        keys.append((drawn, text(label, 20)))
    ax.locator_params(nbins=6)
    return finish(ax, "Data, and the class predicted", text(names[0]), text(names[1]), keys)
