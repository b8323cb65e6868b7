"""Making a table of effects, which for a small model takes longer than working them out."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from logitkit.arrays import Floats

_FEW_ROWS = 200

try:
    from pandas.api.internals import create_dataframe_from_blocks  # type: ignore[import-not-found]
except ImportError:  # before pandas 3
    create_dataframe_from_blocks = None


@lru_cache(maxsize=32)
def _strings(texts: tuple[str, ...]) -> "pd.Index[str]":
    """Converting text is the slow part. Callers take a view, so that its name is their own."""
    return pd.Index(texts)


def effects_frame(
    keys: Mapping[str, Sequence[Any]], numbers: Mapping[str, Floats], changes: Sequence[str]
) -> pd.DataFrame:
    """With an index of the `keys`, the last of which is "term", and a last column "change"."""
    if len(keys) > 1:
        index = pd.MultiIndex.from_arrays([*map(list, keys.values())], names=list(keys))
        return pd.DataFrame({**numbers, "change": changes}, index)
    if create_dataframe_from_blocks is None or not 0 < len(changes) <= _FEW_ROWS:
        return pd.DataFrame({**numbers, "change": changes}, pd.Index(keys["term"], name="term"))
    texts, places = _strings(tuple(changes)), np.arange(len(numbers) + 1)
    last = texts.to_numpy(copy=True)[None] if texts.dtype == object else texts.array.copy()
    blocks = [(np.array([*numbers.values()]), places[:-1]), (last, places[-1:])]
    terms, columns = _strings(tuple(keys["term"])).view(), _strings((*numbers, "change")).view()
    terms.name = "term"
    frame: pd.DataFrame = create_dataframe_from_blocks(blocks, terms, columns)
    return frame
