"""Why a row scores as it does: the terms that move it furthest, in a direction."""

from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.errors import OptionError, require_choice
from logitkit.matrices import Source
from logitkit.prediction.scorer import Scorer

_MOST_REASONS = 20
_ROUNDING = 1e-12
_SIZES = {"towards": np.positive, "away": np.negative, "both": np.abs}


class Reasons(NamedTuple):
    """How many reasons to give for each row, and which."""

    top: int
    direction: str
    in_points: bool
    """Whether they are a scorecard's points lost, and not moves from the average row."""

    @classmethod
    def of(cls, scorer: Scorer, top: int, direction: str | None) -> "Reasons":
        """By default, those towards the event if the model has one."""
        if not isinstance(top, int) or not 0 <= top <= _MOST_REASONS:
            raise OptionError(f"reasons must be from 0 to {_MOST_REASONS}, not {top!r}.")
        if direction is None:
            direction = "towards" if scorer.predictor.likelihood.family.has_event else "both"
        require_choice("direction", direction, tuple(_SIZES))
        in_points = scorer.card is not None and direction == "towards"
        return cls(min(top, len(scorer.term_names)), direction, in_points)

    def ranked(
        self, scorer: Scorer, source: Source, predicted: Integers
    ) -> tuple[Integers, Floats]:
        """(reasons, rows): each one's term and its amount, or -1 and NaN where a row has no more.

        A multinomial model's are for each row's `predicted` class.
        """
        likelihood, coefficients = scorer.predictor
        shape = self.top, source.n_rows
        terms, amounts = np.full(shape, -1), np.full(shape, np.nan)
        slopes: Floats = coefficients.slopes.mean(0, keepdims=True)
        targets = np.zeros(source.n_rows, np.intp)
        if likelihood.family.by_class:
            slopes, targets = coefficients.for_every_class(likelihood).slopes, predicted
        for target in np.unique(targets):
            rows = np.flatnonzero(targets == target)
            chosen = source.take(rows).gathered()
            if self.in_points:
                moves = _points_lost(scorer, chosen)
            else:
                moves = scorer.contributions(chosen, slopes[target])
            sizes = _SIZES[self.direction](moves)
            order = np.argsort(-sizes, axis=0, kind="stable")[: self.top]
            counts = np.take_along_axis(sizes, order, 0) > _ROUNDING
            terms[:, rows] = np.where(counts, order, -1)
            amounts[:, rows] = np.where(counts, np.take_along_axis(moves, order, 0), np.nan)
        return terms, amounts


def _points_lost(scorer: Scorer, source: Source) -> Floats:
    """(variables, rows): how far each row's bin is below the best."""
    assert scorer.card is not None
    steps = -scorer.card.factor * scorer.predictor.coefficients.slopes[0]
    best = np.array([each.best for each in scorer.characteristics])
    return np.asarray(best[:, None] - np.rint(source.dot(slice(None), np.diag(steps))))
