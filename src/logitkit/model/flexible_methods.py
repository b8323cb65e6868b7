"""What a flexible model, or such an estimator, says of its terms."""

from typing import TYPE_CHECKING

import numpy as np

from logitkit.inference import FitResult
from logitkit.inference.distributions import critical_value
from logitkit.inference.tables import APPROXIMATE, ranked_tables, table_named

if TYPE_CHECKING:
    import pandas as pd


class FlexibleMethods:
    """The part of a model or an estimator that concerns `flexible=True`."""

    def _deployed(self) -> FitResult:
        raise NotImplementedError

    def shapes(self, term: str | None = None, level: float = 0.95) -> "pd.DataFrame":
        """A flexible model term by term: what each adds to the linear predictor, about its mean.

        A curve is straight between the points that are listed, and level beyond them.

        Args:
            term: A term, as the summary names it; by default all, the largest first.
            level: The coverage of the intervals, which are approximate.

        Returns:
            The columns value, approximate_low, approximate_high and share (of the training rows),
            by term and point. A multinomial model has each class, against the first.

        Raises:
            OptionError: The model is not flexible, or has no such term.

        Examples:
            >>> lk.fit("ill ~ age", data, flexible=True).shapes()
        """
        import pandas as pd

        result, z, rows = self._deployed(), critical_value(level), []
        for table in ranked_tables(result) if term is None else [table_named(result, term)]:
            labels, shown = table.labels, np.flatnonzero(table.shares).tolist()
            outputs = result.coef_classes or [None], table.values, z * table.errors
            for label, values, reach in zip(*outputs, strict=True):
                figures = np.column_stack([values, values - reach, values + reach, table.shares])
                rows += [(label, table.name, labels[at], *figures[at]) for at in shown]
        keys, columns = (
            ["class", "term", "at"],
            ["value", "approximate_low", "approximate_high", "share"],
        )
        frame = pd.DataFrame(rows, columns=[*keys, *columns]).set_index(keys)
        frame = frame if result.coef_classes else frame.droplevel("class")
        frame.columns.name, frame.attrs["notes"] = result.event, [APPROXIMATE]
        return frame
