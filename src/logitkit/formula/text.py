"""Free text as tf-idf columns, with scikit-learn's rules for words and weights."""

from typing import Any, NamedTuple

import numpy as np

from logitkit.data.columns import Factor
from logitkit.errors import DataError, FormulaError


class Words(NamedTuple):
    """One sparse column per word."""

    fields: tuple[str, ...]
    matrix: Any


def tf_idf(texts: Factor, state: dict[str, Any], name: str, min_df: int = 2) -> Words:
    """Learn the words and their weights into `state`, unless it has them, and apply them.

    A word needs `min_df` rows. One that a single row has predicts nothing, and may identify it.
    """
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.preprocessing import normalize

    if type(min_df) is not int or min_df < 1:
        raise FormulaError(f"min_df in text() must be a number of rows from 1, not {min_df!r}.")
    # Each distinct text is read once, however many rows have it.
    texts = texts.observed()
    reader = CountVectorizer(vocabulary=state.get("words"), dtype=np.float64)
    try:
        counts = reader.fit_transform(map(str, texts.levels or [""]))
    except ValueError:
        raise DataError(f"{name} has no words of two or more letters or digits.") from None
    if not state:
        uses = np.repeat(texts.counts(), np.diff(counts.indptr))
        documents = np.bincount(counts.indices, uses, counts.shape[1])
        if not len(kept := np.flatnonzero(documents >= min_df)):
            raise DataError(f"No word of {name} occurs in {min_df} rows.")
        counts = counts[:, kept]
        state["words"] = tuple(reader.get_feature_names_out()[kept].tolist())
        state["idf"] = np.log((1 + len(texts.codes)) / (1 + documents[kept])) + 1
    counts.data *= state["idf"][counts.indices]
    weights = normalize(counts, copy=False)
    weights.resize(len(texts.levels) + 1, weights.shape[1])  # a gap has no words
    return Words(state["words"], weights[texts.codes])
