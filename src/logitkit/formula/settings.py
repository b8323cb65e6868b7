"""Per-column settings, given for all columns, for each, or by name."""

from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.data.frames import is_named_series
from logitkit.errors import OptionError

Finder = Callable[[str], Integers]
"""The columns that a name stands for."""


def _per_column(option: str, setting: Any, default: float, n_columns: int) -> Floats:
    try:
        values = np.array(default if setting is None else setting, np.float64)
        values = np.where(np.isnan(values), default, values) if option == "bounds" else values
        return np.broadcast_to(values, n_columns).copy()
    except (TypeError, ValueError):
        raise OptionError(
            f"{option} takes numbers: one for all columns, one for each of the {n_columns:,}, or "
            "a dict by name."
        ) from None


def _by_name(setting: Any) -> Mapping[Any, Any] | None:
    """The setting as a dict, if it is one or a Series that has names for an index."""
    if is_named_series(setting):
        return dict(setting.items())
    return setting if isinstance(setting, Mapping) else None


def read_factors(setting: Any, n_columns: int, find: Finder) -> Floats | None:
    """Multipliers of the penalty."""
    if setting is None:
        return None
    named = _by_name(setting)
    factors = _per_column("penalty_factor", setting if named is None else None, 1, n_columns)
    for name, value in (named or {}).items():
        factors[find(name)] = _per_column("penalty_factor", value, 1, 1)
    if not (np.isfinite(factors) & (factors >= 0)).all():
        raise OptionError("penalty_factor must be finite and not negative.")
    return factors


def read_penalty_groups(setting: Any, n_columns: int, find: Finder) -> Integers:
    """A number for each column, from labels. A column that is not named stands alone."""
    if type(setting) is np.ndarray and setting.dtype.kind == "i" and setting.shape == (n_columns,):
        return setting.astype(np.intp)
    named = _by_name(setting)
    labels = np.array(setting if named is None else list(named.values()), object)
    if named is None and labels.shape != (n_columns,):
        raise OptionError(
            f"penalty_groups takes 'terms', a label for each of the {n_columns:,} columns, or a "
            "dict of labels by name."
        )
    kinds = set(map(type, labels))
    if not all(issubclass(kind, str | Real) for kind in kinds) or (labels != labels).any():
        raise OptionError("Each label in penalty_groups must be a number or text.")
    numbers = {label: number for number, label in enumerate(dict.fromkeys(labels), n_columns)}
    groups = np.array(list(map(numbers.get, labels)), np.intp)
    if named is None:
        return groups
    by_column = np.arange(n_columns)
    for name, group in zip(named, groups, strict=True):
        by_column[find(name)] = group
    return by_column


def read_bounds(setting: Any, n_columns: int, find: Finder) -> Floats | None:
    """The least and greatest slopes, as (2, columns). None at either end is no limit."""
    if setting is None:
        return None

    def pair(ends: Any, count: int) -> Floats:
        if isinstance(ends, str) or not hasattr(ends, "__len__") or len(ends) != 2:
            raise OptionError(f"bounds takes (lower, upper), or a dict of such pairs: {ends!r}.")
        defaults = zip(ends, (-np.inf, np.inf), strict=True)
        return np.array([_per_column("bounds", end, default, count) for end, default in defaults])

    named = _by_name(setting)
    bounds = pair(setting if named is None else (None, None), n_columns)
    for name, ends in (named or {}).items():
        bounds[:, find(name)] = pair(ends, 1)
    if (bounds[0] > bounds[1]).any() or (bounds[0] == np.inf).any() or (bounds[1] == -np.inf).any():
        raise OptionError("bounds leave some slope no value: each lower must be at most its upper.")
    return bounds if np.isfinite(bounds).any() else None
