"""The pictures of a flexible model's terms."""

from matplotlib.axes import Axes

from logitkit.inference import FitResult
from logitkit.inference.tables import table_named
from logitkit.report.labels import scale_label
from logitkit.report.plots import flexible


class FlexiblePlots:
    """Part of `model.plot`."""

    _result: FitResult

    def shape(self, term: str, ax: Axes | None = None) -> Axes:
        """A term of a flexible model: its curve, its levels, its words or its pair's surface.

        With several classes, it is drawn for the one that it moves most.

        Args:
            term: As the summary names it.
            ax: The axes to draw on; by default a new figure's.

        Examples:
            >>> lk.fit("ill ~ age", data, flexible=True).plot.shape("age")
        """
        result = self._result
        unit = scale_label(result).capitalize()
        return flexible.term(table_named(result, term), unit, result.coef_classes, ax)
