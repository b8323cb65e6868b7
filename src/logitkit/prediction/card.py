"""A scorecard: a binary logit model whose log-odds are a sum of whole points."""

from math import log
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta, Struct

from logitkit.arrays import Floats, Integers
from logitkit.formula.binned_terms import binnings
from logitkit.formula.binning import Binning
from logitkit.formula.design import Design
from logitkit.optimize import Coefficients

MOST_POINTS = 1_000_000


class Characteristic(NamedTuple):
    """One variable of a scorecard."""

    column: str
    binning: Binning
    points: Integers
    """Those of each bin. A level that training did not see gets none."""

    @property
    def best(self) -> int:
        """The most that a bin with training rows gets."""
        return int(self.points[np.any(self.binning.counts, 0)].max())


class Card(Struct, frozen=True, forbid_unknown_fields=True):
    """The scale of a scorecard's points, which rise with the odds against the event."""

    base_points: Annotated[float, Meta(ge=-MOST_POINTS, le=MOST_POINTS)]
    base_odds: Annotated[float, Meta(gt=0)]
    points_to_double: Annotated[float, Meta(ge=1, le=MOST_POINTS)]

    @property
    def factor(self) -> float:
        """The points for one unit of log-odds."""
        return self.points_to_double / log(2)

    @property
    def offset(self) -> float:
        """The points at even odds."""
        return self.base_points - self.factor * log(self.base_odds)

    def points(self, log_odds: Floats) -> Floats:
        """The nearest whole points to the event's log-odds."""
        return np.rint(self.offset - self.factor * log_odds) + 0.0

    def log_odds(self, points: Floats) -> Floats:
        """Those of the event."""
        return (self.offset - points) / self.factor

    def base(self, coefficients: Coefficients) -> int:
        """The points that every row starts from."""
        return int(self.points(coefficients.intercepts)[0])

    def characteristics(self, design: Design, coefficients: Coefficients) -> list[Characteristic]:
        """One for each of the design's columns."""
        steps = -self.factor * coefficients.slopes[0]
        return [
            Characteristic(
                variable.columns[0], binning, np.rint(step * np.array(binning.values)).astype(int)
            )
            for (variable, binning), step in zip(binnings(design).items(), steps, strict=True)
        ]

    def describes(self, design: Design, coefficients: Coefficients) -> bool:
        """Whether a model is a scorecard on this scale, which a model file has to prove."""
        binned = binnings(design)
        if coefficients.slopes.shape != (1, len(binned)) or design.terms != tuple(zip(binned)):
            return False
        steps = zip(binned.values(), -self.factor * coefficients.slopes[0], strict=True)
        exact = [step * value for binning, step in steps for value in binning.values]
        exact.append(self.offset - self.factor * coefficients.intercepts[0])
        return bool(
            np.abs(exact).max() < 1e12 and np.allclose(exact, np.rint(exact), rtol=1e-12, atol=1e-6)
        )
