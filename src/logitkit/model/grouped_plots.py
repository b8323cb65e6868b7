"""The pictures of a model's smooth terms and of its groups."""

import numpy as np
from matplotlib.axes import Axes

from logitkit.errors import OptionError, suggestion
from logitkit.formula.design import term_name
from logitkit.inference import FitResult
from logitkit.inference.curves import axis_names, band, chosen_curves, grid_of
from logitkit.inference.distributions import critical_value
from logitkit.report.labels import scale_label
from logitkit.report.plots import grouped
from logitkit.report.plots.style import text

_POINTS = {1: 100, 2: 50}


class GroupedPlots:
    """Part of `model.plot`."""

    _result: FitResult

    def smooth(self, term: str | None = None, ax: Axes | None = None) -> Axes:
        """A smooth term's curves with their bands, or its surface.

        Args:
            term: The term, or its column. It may be left out if there is only one.
            ax: The axes to draw on; by default a new figure's.

        Examples:
            >>> lk.fit("ill ~ s(age)", data).plot.smooth("age")
        """
        result = self._result
        curves = chosen_curves(result, term)
        names, title = axis_names(curves[0]), text(term_name(curves[0].term), 44)
        if len(names) > 2 or (len(names) == 2 and len(curves) * len(result.estimates.coef) > 1):
            raise OptionError(
                f"Only one surface of two variables can be drawn, and {curves[0].name} has more. "
                "Name one level's, or use smooth_curve() or plot.effect()."
            )
        grid = grid_of(curves[0], _POINTS[len(names)])
        values = [axis.ravel() for axis in np.meshgrid(*grid, indexing="ij")]
        bands = {}
        for curve in curves:
            by_class = band(result, curve, values, 0.95)
            for label, figures in zip(result.coef_classes or [""], by_class, strict=True):
                key = " for ".join(filter(None, [curve.level, str(label)]))
                bands[key] = np.delete(figures, 1, axis=0)  # without the errors
        if len(names) == 1:
            return grouped.smooth_curves(
                grid[0],
                bands,
                (title, text(names[0]), f"Effect on the {scale_label(self._result)}"),
                ax,
            )
        (figures,) = bands.values()
        labels = (
            f"{title}: effect on the {scale_label(self._result)}",
            text(names[0]),
            text(names[1]),
        )
        return grouped.smooth_surface(grid, figures.reshape(3, len(grid[0]), -1), labels, ax)

    def caterpillar(
        self,
        group: str | None = None,
        effect: str | None = None,
        ax: Axes | None = None,
        *,
        name_groups: bool = True,
    ) -> Axes:
        """Each group's effect with its 95% interval, in order.

        Args:
            group: The grouping factor; by default the first.
            effect: One of its random effects; by default the first.
            ax: The axes to draw on; by default a new figure's.
            name_groups: Whether to label the groups, if there are at most 40.

        Examples:
            >>> clinics = data.assign(clinic=np.arange(300) % 20)
            >>> lk.fit("ill ~ age + (1 | clinic)", clinics).plot.caterpillar()
        """
        groups = self._result.require_random().groups
        place = _chosen("grouping factor", group, [each.design.name for each in groups])
        names, chosen = self._result.effect_names(place), groups[place]
        row = _chosen("random effect", effect, names)
        if not chosen.design.knows_groups:
            raise OptionError("This model is without its groups. Fit it again to see them.")
        reach = critical_value(0.95) * np.sqrt(np.maximum(chosen.covariances[row, row], 0))
        title = f"{text(names[row], 22)}, by {text(chosen.design.name, 20)}"
        labels = chosen.design.group_labels() if name_groups else None
        axis = f"Effect on the {scale_label(self._result)}, with 95% interval"
        return grouped.caterpillar(labels, chosen.modes[row], reach, (title, axis), ax)


def _chosen(kind: str, name: str | None, names: list[str]) -> int:
    if name is not None and name not in names:
        raise OptionError(f"The model has no {kind} {name!r}. {suggestion(name, names)}")
    return 0 if name is None else names.index(name)
