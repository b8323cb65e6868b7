"""Settings and learned constants as JSON, which has no arrays, infinities or numeric keys."""

from base64 import b64decode, b64encode
from collections.abc import Mapping
from math import isfinite
from typing import Any

import numpy as np

from logitkit.data.labels import saved_label


def packed(value: Any) -> Any:
    """Raises TypeError for anything that is not data."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and not isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {"pairs": [[saved_label(key), packed(item)] for key, item in value.items()]}
    if isinstance(value, np.ndarray):
        return {"array": packed(value.tolist())}
    if isinstance(value, list | tuple | range):
        items = [packed(item) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    raise TypeError(f"{type(value).__name__} is not data")


def unpacked(value: Any) -> Any:
    """The inverse of `packed`."""
    if isinstance(value, list):
        return [unpacked(item) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "pairs":
        return {key: unpacked(item) for key, item in content}
    makers: dict[str, Any] = {"float": float, "array": np.array, "tuple": tuple}
    return makers[kind](unpacked(content))


def saved_array(array: Any) -> Any:
    """A matrix as its width and the base64 of its float64 values. Anything smaller is a list."""
    if array.ndim < 2:
        return array.tolist()
    return {"columns": array.shape[1], "data": b64encode(array.astype("<f8").tobytes()).decode()}


def loaded_matrix(_: type, saved: Any) -> Any:
    """The inverse, for a matrix."""
    values = np.frombuffer(b64decode(saved["data"], validate=True), "<f8")
    if not len(values) or not np.isfinite(values).all():
        raise ValueError("a matrix is empty or not finite")
    return values.reshape(-1, saved["columns"])
