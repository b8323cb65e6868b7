"""The picture of a model's bins."""

from matplotlib.axes import Axes

from logitkit.inference import FitResult
from logitkit.model.scorecard_methods import chosen_bins
from logitkit.report.plots.bins import event_rates


class BinPlots:
    """Part of `model.plot`."""

    _result: FitResult

    def bins(self, variable: str | None = None, ax: Axes | None = None) -> Axes:
        """Each bin's share of the training rows, event rate and weight of evidence.

        Args:
            variable: A binned term, or its column; by default the first.
            ax: The axes to draw on; by default a new figure's.

        Examples:
            >>> lk.fit("ill ~ bins(age)", data).plot.bins("age")
        """
        name, rows = next(iter(chosen_bins(self._result, variable).items()))
        return event_rates(name, rows, ax)
