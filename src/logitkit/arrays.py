"""Names for the array types that the packages exchange."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[Any]
"""float64, unless a function says that it also takes float32."""
Integers: TypeAlias = NDArray[Any]
Mask: TypeAlias = NDArray[np.bool_]
Precision: TypeAlias = type[np.float32] | type[np.float64]
