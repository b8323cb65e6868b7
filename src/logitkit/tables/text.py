"""Free text as tf-idf columns, by scikit-learn's default rules."""

from typing import Any, NamedTuple

import numpy as np

from logitkit.errors import DataError
from logitkit.tables.columns import Factor


class Words(NamedTuple):
    """One sparse column per word."""

    fields: tuple[str, ...]
    matrix: Any


def tf_idf(texts: Factor, state: dict[str, Any], name: str) -> Words:
    """Learn the words and their weights into `state`, unless it has them, and apply them."""
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.preprocessing import normalize

    # Each distinct text is read once, however many rows have it.
    texts = texts.observed()
    reader = CountVectorizer(vocabulary=state.get("words"), dtype=np.float64)
    try:
        counts = reader.fit_transform(map(str, texts.levels))
    except ValueError:
        raise DataError(f"{name} has no words of two or more letters or digits.") from None
    if not state:
        uses = np.repeat(texts.counts(), np.diff(counts.indptr))
        documents = np.bincount(counts.indices, uses, counts.shape[1])
        state["words"] = tuple(reader.get_feature_names_out().tolist())
        state["idf"] = np.log((1 + len(texts.codes)) / (1 + documents)) + 1
    counts.data *= state["idf"][counts.indices]
    return Words(state["words"], normalize(counts, copy=False)[texts.codes])
