"""Names for the array types that the packages exchange."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[Any]
"""float64, unless a function says that it also takes float32."""
Integers: TypeAlias = NDArray[Any]
Mask: TypeAlias = NDArray[np.bool_]
Precision: TypeAlias = type[np.float32] | type[np.float64]


def as_vector(values: Floats) -> Floats:
    """Contiguous float64, as the compiled loops take it."""
    return np.ascontiguousarray(values, np.float64)


def read_only(values: NDArray[Any]) -> NDArray[Any]:
    """A view that cannot be written to."""
    view = values.view()
    view.flags.writeable = False
    return view
