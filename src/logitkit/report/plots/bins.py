"""Pictures of bins: their event rates, and their shares as rows drift."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from logitkit.report.plots.style import GUIDE, as_percent, axes, colour, finish, line, marker, text

TRENDS = {
    "Stability of the score": {"psi": "PSI"},
    "Event rates": {"predicted": "Predicted", "event_rate": "Observed"},
    "Discrimination": {"auc": "AUC", "ks": "KS"},
}
_MOST_TICKS = 12


def _by_bin(names: Sequence[str], ax: Axes | None) -> Axes:
    ax = axes(ax, (5.2, max(1.9 + 0.26 * len(names), 3.0)))
    ax.set_yticks(range(len(names)), [text(name, 24) for name in names], fontsize=9)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.xaxis.set_major_formatter(as_percent)
    ax.locator_params(axis="x", nbins=5)
    ax.grid(axis="y", visible=False)
    return ax


def event_rates(name: str, rows: Mapping[str, Mapping[str, Any]], ax: Axes | None) -> Axes:
    """Each bin's share of the rows and event rate, with its weight of evidence on the right."""
    ax, places = _by_bin([*rows], ax), np.arange(len(rows))
    share, rate, woe, iv = np.array(
        [[row[key] for key in ("share", "event_rate", "woe", "iv")] for row in rows.values()]
    ).T
    bars = ax.barh(places, share, color=colour(5), alpha=0.55)
    (dots,) = ax.plot(rate, places, "o", color=colour(1))
    overall = ax.axvline(share @ rate, **GUIDE)
    right = ax.secondary_yaxis("right")
    right.set_ticks(places, [f"{each:z.2f}" for each in woe], fontsize=9)
    right.set_ylabel("Weight of evidence")
    keys = [(bars, "Share of rows"), (dots, "Event rate"), (overall, "Overall rate")]
    return finish(ax, f"{text(name, 18)}: information value {iv.sum():.3f}", "", "", keys)


def shares(name: str, rows: Mapping[str, Mapping[str, float]], ax: Axes | None) -> Axes:
    """Each bin's share of the training rows and of the later ones."""
    ax, keys = _by_bin([*rows], ax), []
    for place, (key, label) in enumerate((("expected", "Training"), ("actual", "Now"))):
        widths, centres = [row[key] for row in rows.values()], np.arange(len(rows)) + 0.4 * place
        keys.append((ax.barh(centres - 0.2, widths, 0.4, color=colour(place)), label))
    return finish(ax, text(name), "Share of rows", "", keys)


def over_time(
    title: str, rows: Mapping[str, Mapping[str, float]], shown: Mapping[str, str], ax: Axes | None
) -> Axes:
    """Some of each period's figures."""
    ax, keys, step = axes(ax), [], len(rows) // _MOST_TICKS + 1
    for place, (key, label) in enumerate(shown.items()):
        values = [row.get(key, np.nan) for row in rows.values()]
        keys.append((ax.plot(values, marker=marker(place), markersize=4, **line(place))[0], label))
    ax.set_xticks(range(0, len(rows), step), [*rows][::step], rotation=30, ha="right", fontsize=8)
    ax.set_ylim(bottom=0)
    return finish(ax, title, "", "", keys)
