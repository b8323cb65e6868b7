"""Pictures of smooth terms and of groups' effects."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from logitkit.arrays import Floats
from logitkit.report.plots.style import GUIDE, axes, colour, finish, line, text

_MOST_NAMED, _MOST_DRAWN = 40, 400
_MOST_BANDS = 4


def smooth_curves(
    x: Floats, bands: Mapping[str, Floats], labels: tuple[str, str, str], ax: Axes | None
) -> Axes:
    """A smooth term's curves.

    `bands` has each curve's (3, points) estimates and limits. `labels` are the title and the axes'.
    """
    ax, keys = axes(ax, (5.2, 3.8 + 0.25 * -(-min(len(bands), 12) // 3))), []
    for place, (label, (estimate, low, high)) in enumerate(bands.items()):
        (drawn,) = ax.plot(x, estimate, **line(place))
        if banded := len(bands) <= _MOST_BANDS and bool(np.isfinite(low).any()):
            ax.fill_between(x, low, high, color=colour(place), alpha=0.18, linewidth=0)
        alone = "Curve, with 95% band" if banded else "Curve"
        keys.append((drawn, text(label, 24) if label else alone))
    ax.axhline(0, **GUIDE)
    ax.locator_params(axis="x", nbins=6)
    return finish(ax, *labels, keys)


def smooth_surface(
    grid: Sequence[Floats], band: Floats, labels: tuple[str, str, str], ax: Axes | None
) -> Axes:
    """A surface's contours, hatched where its `band`, (3, across, up), includes zero."""
    ax, (estimate, low, high) = axes(ax, (5.2, 4.4)), band.swapaxes(1, 2)
    ax.grid(visible=False)
    reach = max(float(abs(estimate).max()), 1e-9)
    ax.contourf(*grid, estimate, 12, cmap="RdBu_r", vmin=-1.3 * reach, vmax=1.3 * reach)
    ax.clabel(ax.contour(*grid, estimate, 12, colors="#333333", linewidths=0.6), fontsize=8)
    keys = []
    if (clear := np.maximum(low, -high)).min() < 0:
        hatched = ax.contourf(*grid, clear, [clear.min() - 1, 0], colors="none", hatches=[".."])
        hatched.set_edgecolor("#888888")
        hatched.set_linewidth(0)
        keys.append((hatched.legend_elements()[0][0], "The 95% band includes 0"))
    ax.locator_params(nbins=6)
    return finish(ax, *labels, keys)


def caterpillar(
    names: Sequence[Any] | None,
    effects: Floats,
    reach: Floats,
    labels: tuple[str, str],
    ax: Axes | None,
) -> Axes:
    """The groups in the order of their effects. Of very many, evenly spaced ranks are drawn."""
    order = np.argsort(effects, kind="stable")
    ranks = np.linspace(0, len(order) - 1, min(len(order), _MOST_DRAWN)).round().astype(np.intp)
    shown, few = order[ranks], len(order) <= _MOST_NAMED
    ax = axes(ax, (5.2, max(1.5 + 0.2 * len(order), 2.8) if few else 4.4))
    low, high = effects[shown] - reach[shown], effects[shown] + reach[shown]
    ax.hlines(
        ranks + 1,
        low,
        high,
        color=colour(0),
        linewidth=1.5 if few else 0.7,
        alpha=1 if few else 0.45,
    )
    ax.plot(effects[shown], ranks + 1, "o", color=colour(0), markersize=5 if few else 2)
    ax.axvline(0, **GUIDE)
    if named := few and names is not None:
        ax.set_yticks(ranks + 1, [text((names or ())[place], 22) for place in shown], fontsize=9)
    else:
        ax.locator_params(axis="y", integer=True)
    return finish(ax, *labels, "" if named else "Rank of the group")
