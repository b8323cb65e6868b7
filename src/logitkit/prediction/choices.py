"""Each row's chance of being the one that is chosen in its set."""

from collections.abc import Mapping

import numpy as np

from logitkit.arrays import Floats, Integers, Mask
from logitkit.data.columns import Factor, factorise
from logitkit.data.formats import ColumnFormat
from logitkit.data.table import Table
from logitkit.errors import DataError
from logitkit.formula.roles import role_inputs


def set_labels(table: Table, strata: str, formats: Mapping[str, ColumnFormat]) -> list[Factor]:
    """The columns that say which set each of some new rows is in."""
    names = role_inputs(strata, formats.__contains__)
    if absent := [name for name in names if not table.has(name)]:
        raise DataError(
            f"A conditional model gives probabilities within sets, and the data has no column "
            f"{absent[0]!r} that names them. Add it, or use predict_linear()."
        )
    return [factorise(table.as_trained(formats).labels(name, ())) for name in names]


def numbered_sets(labels: list[Factor]) -> Integers:
    """Each row's set; -1 where a label is missing."""
    sets = np.zeros(len(labels[0].codes), np.intp)
    for codes, levels, _ in labels:
        known = (sets >= 0) & (codes >= 0)
        numbers = np.unique(sets[known] * len(levels) + codes[known], return_inverse=True)[1]
        sets[known], sets[~known] = numbers, -1
    return sets


def log_chances(eta: Floats, sets: Integers) -> Floats:
    """(rows, 2): of being passed over, and of being chosen. Rows without a score take no share."""
    rows = np.flatnonzero(~np.isnan(eta) & (sets >= 0))
    sets, eta, out = sets[rows], eta[rows], np.full((len(eta), 2), np.nan)
    favourite = favourites(eta, sets)
    top = np.empty(sets.max(initial=-1) + 1)
    top[sets[favourite]] = eta[favourite]
    behind = eta - top[sets]
    # Summing the favourite's rivals apart keeps the digits of a chance that is close to 1.
    rivals = np.full(len(top), -np.inf)
    np.logaddexp.at(rivals, sets[~favourite], behind[~favourite])
    total = np.logaddexp(0, rivals)[sets]
    out[rows, 1] = chosen = behind - total
    with np.errstate(divide="ignore"):
        out[rows, 0] = np.where(favourite, rivals[sets] - total, np.log1p(-np.exp(chosen)))
    return out


def favourites(scores: Floats, sets: Integers) -> Mask:
    """Whether each row has the highest score of its set; of equal ones, the first."""
    order = np.lexsort((-scores, sets))
    first = np.zeros(len(sets), bool)
    first[order[np.flatnonzero(np.diff(sets[order], prepend=-2))]] = True
    return first & ~np.isnan(scores)
