"""Round numbers at which to cut a column. A value on an edge belongs to the bin above it."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from math import floor, log10
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers, as_vector
from logitkit.kernels import compiled

_VAST = 1e300
_FEW_EDGES = 100  # up to which comparing with each is quicker than bisection


class Distribution(NamedTuple):
    """A column's distinct values in order, each with the weight of the rows up to it."""

    values: Floats
    cumulative: Floats

    @classmethod
    def of(cls, numbers: Floats, weights: Floats | None) -> "Distribution":
        """For at least one number, and no gap."""
        if weights is None:
            ordered, cumulative = np.sort(numbers), np.arange(1.0, len(numbers) + 1)
        else:
            order = numbers.argsort()
            ordered, cumulative = numbers[order], weights[order].cumsum()
        ordered = ordered.clip(-_VAST, _VAST)
        last = np.append(ordered[1:] != ordered[:-1], True)
        return cls(ordered[last], cumulative[last])

    def edges(self, count: int, reach: float = 1.0) -> list[float]:
        """Edges for about so many equal parts. A value that fills a part is cut off on both sides.

        Each is the roundest number within `reach` parts around its quantile.
        """
        values, cumulative = self
        part = cumulative[-1] / count
        centres = part * np.arange(1, count)
        lows, highs = (cumulative.searchsorted(centres + s * reach * part / 2) for s in (-1, 1))
        spans = {(low, high) for low, high in zip(lows.tolist(), highs.tolist(), strict=True)}
        for spike in np.flatnonzero(np.diff(cumulative, prepend=0.0) >= part).tolist():
            spans |= {(spike - 1, spike), (spike, spike + 1)}
        inside = ((low, high) for low, high in spans if 0 <= low < high < len(values))
        edges = sorted(round_between(values[low], values[high]) for low, high in inside)
        return list(dict(zip(values.searchsorted(edges).tolist(), edges, strict=True)).values())


def are_rising(values: Iterable[float]) -> bool:
    """Whether each is greater than the one before."""
    return all(low < high for low, high in pairwise(values))


def round_between(low: float, high: float) -> float:
    """The number with the fewest digits that is above `low` and at most `high`."""
    low, high = float(low), float(high)
    middle, coarsest = low / 2 + high / 2, -floor(log10(high - low)) - 1
    for digits in range(coarsest, coarsest + 3):
        for guess in round(middle, digits), round(high, digits), round(2 * middle, digits) / 2:
            if low < guess <= high:
                return guess + 0.0
    return high


def bin_numbers(numbers: Floats, edges: Sequence[float]) -> Integers:
    """How many of the edges each number has reached. NaN's count means nothing."""
    if len(edges) > _FEW_EDGES:
        return np.searchsorted(edges, numbers, "right")
    codes = np.zeros(len(numbers), np.int32)
    compiled.count_edges(as_vector(numbers), np.array(edges, np.float64), codes)
    return codes


def exact_text(number: float) -> str:
    """With every digit that it has, and no more."""
    return repr(float(number)).removesuffix(".0")


def range_names(edges: Sequence[float], spell: Callable[[float], str]) -> list[str]:
    """One for each bin."""
    texts = list(map(spell, edges))
    if not texts:
        return ["any value"]
    return [f"< {texts[0]}", *(f"[{a}, {b})" for a, b in pairwise(texts)), f">= {texts[-1]}"]
