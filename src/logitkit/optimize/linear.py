"""Preconditioned conjugate gradients."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats


class Iterate(NamedTuple):
    """Where conjugate gradients have got to. The arrays are updated in place."""

    step: Floats
    residual: Floats
    size: float
    """The residual times its preconditioned self."""
    gained: float
    """By how much the last product lowered the quadratic."""
    gain: float
    """By how much all of them did."""


def conjugate_gradients(
    product: Callable[[Floats], Floats], precondition: Callable[[Floats], Floats], target: Floats
) -> Iterator[Iterate]:
    """Approach the step whose product is `target`, until the caller has had enough."""
    step, residual = np.zeros(len(target)), target.copy()
    direction = precondition(residual)
    size, gain = float(residual.dot(direction)), 0.0
    if not size > 0:
        yield Iterate(step, residual, 0.0, 0.0, 0.0)
    while size > 0:
        change = product(direction)
        length = size / max(float(direction.dot(change)), 1e-14 * size)
        step += length * direction
        residual -= length * change
        smoothed, gained = precondition(residual), 0.5 * length * size
        last_size, size, gain = size, float(residual.dot(smoothed)), gain + gained
        yield Iterate(step, residual, size, gained, gain)
        direction *= size / last_size
        direction += smoothed
