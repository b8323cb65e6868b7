"""The elastic net as users state it, with the ridge and the lasso at its ends."""

from typing import NamedTuple

from logitkit.arrays import Floats, Integers, Mask

SCALES = ("standard", "minmax", None)


class ElasticNet(NamedTuple):
    """An elastic-net penalty, as users state it.

    sum(factor * (l1_ratio * |s * slope| + (1 - l1_ratio) * (s * slope)**2 / 2)) / C.

    `scale` says what s is for each column.
    """

    C: float
    l1_ratio: float = 0.0
    scale: str | None = None


class PenaltyFactors(NamedTuple):
    """Each column's multiplier of the penalty, and whether it is scaled, and its group."""

    factors: Floats | None = None
    unscaled: Mask | None = None
    """Columns that keep their own scale, such as tf-idf weights."""
    groups: Integers | None = None
    """A number for each column. Those that share one enter or leave a lasso together."""
