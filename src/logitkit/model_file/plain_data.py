"""Settings and learned constants as JSON, which has no arrays, infinities or numeric keys."""

from collections.abc import Mapping
from math import isfinite
from typing import Any

import numpy as np


def label(value: Any) -> str | bool | int | float:
    """A level or a class. Kinds that JSON lacks, such as intervals, become their text."""
    value = value.item() if isinstance(value, np.generic) else value
    simple = type(value) in (str, bool, int) or (type(value) is float and isfinite(value))
    return value if simple else str(value)


def packed(value: Any) -> Any:
    """Raises TypeError for anything that is not data."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and not isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {"pairs": [[label(key), packed(item)] for key, item in value.items()]}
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
