"""Reading an estimator's labels and weights."""

from collections.abc import Sized
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import column_or_1d

from logitkit.arrays import Floats, Integers, Mask
from logitkit.data.columns import Factor, row_place
from logitkit.data.frames import is_pandas, read_series
from logitkit.errors import DataError, OptionError, listing
from logitkit.formula.design import require_finite


class Labels(NamedTuple):
    """Class numbers, with the classes in sorted order."""

    codes: Integers
    classes: NDArray[Any]
    counts: Integers

    def take(self, present: Mask) -> "Labels":
        """Chosen rows. A class that has none of them is no class."""
        codes = self.codes[present]
        counts = np.bincount(codes, minlength=len(self.classes))
        return self._replace(codes=codes, counts=counts).reordered(np.flatnonzero(counts))

    def reordered(self, order: Integers) -> "Labels":
        """Keep the classes at these places, in this order."""
        places = np.zeros(len(self.classes), self.codes.dtype)
        places[order] = np.arange(len(order))
        return Labels(places[self.codes], self.classes[order], self.counts[order])


def require_aligned(X: Any, other: Any, name: str) -> None:
    """Refuse one index in two orders: rows pair up by position, which was then not intended."""
    if is_pandas(X) and (is_pandas(other, "Series") or is_pandas(other)):
        index = other.index
        if not X.index.equals(index) and len(X) == len(index) and X.index.isin(index).all():
            raise DataError(
                f"X and {name} have the same index in different orders. Pass {name}.loc[X.index] "
                f"to match rows by index, or {name}.to_numpy() to match them by position."
            )


def require_given(y: Any) -> None:
    """Refuse a missing y, in the words that scikit-learn's checks look for."""
    if y is None:
        raise DataError("This estimator requires y to be passed, but the target y is None.")


def outcome_name(y: Any) -> str:
    """The name of a series, and otherwise "y". A Dask array's name is only its key."""
    name = getattr(y, "name", None)
    return name if isinstance(name, str) and name and not hasattr(y, "chunks") else "y"


def as_label_vector(y: Any, n_rows: int) -> NDArray[Any]:
    """The labels as a flat array of the right length."""
    if type(y) is not np.ndarray or y.ndim != 1:
        require_given(y)
        as_it_is = is_pandas(y, "Series") or is_pandas(y, "Categorical")
        try:
            y = np.asarray(y) if as_it_is else column_or_1d(y, warn=True)
        except ValueError as error:
            raise DataError(str(error)) from None
    require_length(y, n_rows, "y")
    return np.asarray(y)


def require_length(values: Sized, n_rows: int, name: str) -> None:
    """Refuse values that are not one for each row of X."""
    if len(values) != n_rows:
        raise DataError(
            f"Found inconsistent numbers of samples: X has {n_rows:,} rows but {name} has "
            f"{len(values):,}."
        )


def read_labels(y: NDArray[Any]) -> Labels:
    """Number the classes."""
    kind = y.dtype.kind
    if kind in "fiub":
        low, high = np.minimum.reduce(y), np.maximum.reduce(y)
        # Small whole numbers, the usual labels, need no sorting.
        if -100 <= low and high <= 100 and int(high) - int(low) <= 100:  # noqa: SIM300
            codes = y.astype(np.int8)
            if kind != "f" or (codes == y).all():
                return _small_labels(codes, int(low), int(high), y.dtype)
        if kind == "f":
            require_finite(y, "y", row_place)
            if (fractional := y != np.round(y)).any():
                raise DataError(
                    f"Unknown label type: y is continuous ({y[fractional.argmax()]} at "
                    f"{row_place(int(fractional.argmax()))}). Logistic regression needs classes."
                )
    if kind == "O":
        return _object_labels(y)
    classes, places, counts = np.unique(y, return_inverse=True, return_counts=True)
    return Labels(places, classes, counts)


def _small_labels(codes: Integers, low: int, high: int, dtype: np.dtype[Any]) -> Labels:
    if low:
        codes -= low
    if high - low == 1:
        events = np.count_nonzero(codes)
        return Labels(codes, np.array([low, high], dtype), np.array([len(codes) - events, events]))
    labels = Labels(codes, np.arange(low, high + 1).astype(dtype), np.bincount(codes))
    return labels if labels.counts.all() else labels.reordered(np.flatnonzero(labels.counts))


def _object_labels(y: NDArray[Any]) -> Labels:
    import pandas as pd

    codes, found = pd.factorize(y)
    if (codes < 0).any():
        raise DataError(f"y is missing (NaN) at {row_place(int((codes < 0).argmax()))}.")
    if not all(isinstance(label, str) for label in found):
        if not all(isinstance(label, int | float | np.number | np.bool_) for label in found):
            raise DataError(f"Unknown label type: y mixes or has types in {listing(found)}.")
        return read_labels(np.array(y.tolist()))
    return Labels(codes, found, np.bincount(codes)).reordered(np.argsort(found))


def declared_order(y: Any) -> tuple[Any, ...] | None:
    """The levels of an ordered categorical."""
    if is_pandas(y, "Categorical"):
        return tuple(y.categories) if y.ordered else None
    if is_pandas(y, "Series") or type(y).__module__.startswith("polars.series"):
        column = read_series(y)
        return column.levels if isinstance(column, Factor) and column.ordered else None
    return None


def read_weights(sample_weight: Any, n_rows: int) -> Floats:
    """One float64 weight per row."""
    try:
        weights = np.asarray(sample_weight, np.float64)
    except (TypeError, ValueError):
        raise DataError("sample_weight must hold numbers.") from None
    if weights.ndim > 1:
        raise DataError(f"sample_weight must be 1D or a scalar, not of shape {weights.shape}.")
    weights = weights if weights.ndim else np.full(n_rows, weights)
    require_length(weights, n_rows, "sample_weight")
    require_finite(weights, "sample_weight", row_place)
    return weights


def read_groups(groups: Any, index: Any, present: Mask | None) -> Integers:
    """Number the clusters of the training rows. `index` is that of the rows that are present."""
    import pandas as pd

    if is_pandas(groups, "Series") and isinstance(index, pd.Index) and index.is_unique:
        if not groups.index.is_unique or not index.isin(groups.index).all():
            raise DataError("cluster has another index than X. Pass cluster.to_numpy() instead.")
        groups, present = groups.loc[index], None
    if np.ndim(groups) != 1:
        raise DataError("cluster takes one value for each row of X.")
    require_length(groups, len(index if present is None else present), "cluster")
    groups = np.asarray(groups)
    codes: Integers = pd.factorize(groups if present is None else groups[present])[0]
    if (codes < 0).any():
        raise DataError(f"cluster is missing at {row_place(int(codes.argmin()))}.")
    return codes


def class_weights(setting: Any, labels: Labels, weights: Floats | None) -> Floats:
    """One weight per class, by scikit-learn's rules."""
    if isinstance(setting, str) and setting == "balanced":
        totals = np.bincount(labels.codes, weights)
        share = totals.sum() / np.count_nonzero(totals)
        return np.array([share / total if total else 0.0 for total in totals])
    if not isinstance(setting, dict):
        raise OptionError(f"class_weight must be a dict, 'balanced' or None, not {setting!r}.")
    classes = labels.classes.tolist()
    unknown = [label for label in setting if label not in classes]
    if unknown and (unweighted := [label for label in classes if label not in setting]):
        raise OptionError(
            f"class_weight names {listing(unknown)}, which y lacks, but not {listing(unweighted)}."
        )
    per_class = np.array([setting.get(label, 1.0) for label in classes], np.float64)
    if not (np.isfinite(per_class) & (per_class >= 0)).all():
        raise OptionError(f"class_weight must be finite and not negative, not {setting!r}.")
    return per_class
