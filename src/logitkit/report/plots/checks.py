"""Pictures of how a fit went: influence, the penalty path and the loss."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from logitkit.arrays import Floats
from logitkit.report.plots.style import GUIDE, axes, colour, finish, line, text

_MOST_POINTS = 1500
_NAMED_ROWS = 3
_NAMED_PATHS, _MOST_PATHS = 6, 100


def influence(index: Any, leverage: Floats, distance: Floats, ax: Axes | None) -> Axes:
    """Cook's distance against leverage: of many rows, the largest and an even sample."""
    ax, order = axes(ax), np.argsort(-np.nan_to_num(distance))
    shown = np.arange(len(order))
    if len(order) > _MOST_POINTS:
        ends = order[:300], np.argpartition(-leverage, 200)[:200]
        shown = np.unique(np.concatenate([*ends, shown[:: len(order) // 1000]]))
    ax.scatter(leverage[shown], distance[shown], 14, colour(0), linewidths=0, alpha=0.6)
    keys = []
    for place, row in enumerate(() if index is None else order[:_NAMED_ROWS]):
        (drawn,) = ax.plot(leverage[row], distance[row], "^sD"[place], color=colour(place + 1))
        keys.append((drawn, f"Row {text(index[row], 14)}"))
    ax.locator_params(axis="x", nbins=5)
    return finish(ax, "Influence of each row", "Leverage", "Cook's distance", keys)


def path(
    penalties: Floats,
    slopes: Floats,
    names: Sequence[str | None],
    chosen: float | None,
    held_out: tuple[Floats, Floats, Floats] | None,
    ax: Axes | None,
) -> Axes:
    """The coefficients by penalty.

    `slopes` is (penalties, names). `held_out` has penalties, their losses and those losses' errors.
    """
    ax, keys = axes(ax, (5.2, 4.9)), list[tuple[Any, str]]()
    order = np.argsort(-abs(slopes).mean(0))[:_MOST_PATHS]
    named = [column for column in order if names[column] is not None][:_NAMED_PATHS]
    ax.plot(penalties, slopes[:, order[~np.isin(order, named)]], color="#BBBBBB", linewidth=0.7)
    for place, column in enumerate(named):
        keys.append(
            (ax.plot(penalties, slopes[:, column], **line(place))[0], text(names[column], 22))
        )
    ax.set_xscale("log")
    if chosen is not None:
        keys.append((ax.axvline(chosen, **GUIDE), "The model's penalty"))
    if held_out is not None:
        twin = ax.twinx()
        twin.spines["top"].set_visible(False)
        twin.set_ylabel("Held-out log loss")
        style: Any = {"fmt": "o", "color": "black", "markersize": 3, "elinewidth": 0.6}
        keys.append((twin.errorbar(*held_out, **style), "Log loss (right axis)"))
    return finish(
        ax, "Penalty path", "Penalty (lambda)", "Coefficient, on the penalty's scale", keys
    )


def loss(values: Sequence[float], ax: Axes | None) -> Axes:
    """The objective by iteration."""
    ax = axes(ax, (5.2, 3.4))
    ax.plot(values, marker="o" if len(values) < 50 else "", markersize=4, **line(0))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.ticklabel_format(axis="y", useOffset=False)
    return finish(ax, "Loss by iteration", "Iteration", "Objective per observation")
