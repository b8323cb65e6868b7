"""Random bits that depend only on a number, and not on where it is worked out."""

import numpy as np

from logitkit.arrays import Integers


def scrambled(numbers: Integers, seed: int) -> Integers:
    """SplitMix64: the same random bits for a number, wherever it is worked out."""
    bits = numbers.astype(np.uint64) + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray(bits ^ (bits >> np.uint64(31)))
