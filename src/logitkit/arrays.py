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


def aligned_empty(n_rows: int, n_columns: int, kind: type) -> NDArray[Any]:
    """Rows of at least so many columns, each starting on a cache line, for quick loads."""
    width = -(-n_columns // 32) * 32
    flat: NDArray[Any] = np.empty(n_rows * width + 32, kind)
    skipped = -flat.__array_interface__["data"][0] % 64 // flat.itemsize
    return flat[skipped : skipped + n_rows * width].reshape(n_rows, width)


def aligned_zeros(n_rows: int, n_columns: int) -> Floats:
    """The same, of zeros in float32."""
    zeros = aligned_empty(n_rows, n_columns, np.float32)
    zeros.fill(0)
    return zeros


def read_only(values: NDArray[Any]) -> NDArray[Any]:
    """A view that cannot be written to."""
    view = values.view()
    view.flags.writeable = False
    return view
