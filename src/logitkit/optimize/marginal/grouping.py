"""Random effects as a solver sees them, and the division of their rows into independent parts."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers, Mask
from logitkit.errors import DataError
from logitkit.matrices import Stored
from logitkit.optimize.objective import Rows

MOST_CROSSED = 5000
"""Effects outside the largest factor that rows tie together. They share one dense matrix."""

_PART_ROWS = 25_000  # few enough to stay in cache, and enough to outweigh the calls
_PART_CROSSED = 200


class GroupingFactor(NamedTuple):
    """A factor whose levels each have normal effects on some columns."""

    name: str
    codes: Integers
    n_levels: int
    """Every level has rows."""
    columns: Sequence[Floats | None]
    """What each effect multiplies; None for an intercept."""
    sets: Sequence[int]
    """The sizes of the runs of columns whose effects are correlated."""

    def correlated(self, outputs: int) -> Mask:
        """Which pairs of effects may covary. Each output has an effect on every column."""
        members = np.tile(np.repeat(np.arange(len(self.sets)), self.sets), outputs)
        return np.asarray(members[:, None] == members)

    def uniform_share(self, labels: Integers) -> float:
        """The share of the levels whose rows all have one class."""
        any_label = np.empty(self.n_levels, labels.dtype)
        any_label[self.codes] = labels
        varied = np.zeros(self.n_levels, bool)
        varied[self.codes[labels != any_label[self.codes]]] = True
        return 1 - float(varied.mean())

    def standardised(self) -> tuple["GroupingFactor", Floats]:
        """With orthonormal columns in each set; and T, where their effects b become T @ b."""
        columns: list[Floats | None] = []
        change = np.eye(len(self.columns))
        for start, stop in pairwise(np.cumsum([0, *self.sets])):
            given = self.columns[start:stop]
            if len(given) == 1 and given[0] is None:
                columns.append(None)
                continue
            values = np.array([np.ones(len(self.codes)) if x is None else x for x in given])
            orthogonal, triangle = np.linalg.qr(values.T)
            sizes = np.linalg.norm(triangle, axis=0)
            if len(triangle) < len(given) or (abs(triangle.diagonal()) <= 1e-10 * sizes).any():
                raise DataError(
                    f"The random effects of {self.name} include a column that is constant or "
                    "repeats the others, so its variance cannot be estimated. Leave it out."
                )
            scales = np.sign(triangle.diagonal()) * np.sqrt(len(self.codes))
            made = list(np.ascontiguousarray(orthogonal.T) * scales[:, None])
            columns += [None, *made[1:]] if given[0] is None else made
            change[start:stop, start:stop] = np.linalg.inv(triangle) * scales
        return self._replace(columns=columns), change

    def within(self, rows: Integers) -> tuple["GroupingFactor", Integers]:
        """On some rows, with its levels numbered anew; and their numbers in the whole."""
        codes = self.codes[rows]
        first = codes.min()
        codes = codes - first
        present = np.bincount(codes) > 0
        levels = np.flatnonzero(present) + first
        codes = codes if present.all() else (present.cumsum() - 1)[codes]
        columns = [None if column is None else column[rows] for column in self.columns]
        return GroupingFactor(
            self.name, codes.astype(np.intp), len(levels), columns, self.sets
        ), levels


def independent_parts(groupings: Sequence[GroupingFactor], outputs: int) -> list[Integers]:
    """Sets of rows that share no effect. The rows of a level of the first factor are adjacent."""
    first = groupings[0]
    if len(groupings) == 1:
        component, crossed = np.arange(first.n_levels), np.zeros(first.n_levels)
    else:
        component, crossed = _components(groupings, outputs)
    rows = np.bincount(component, np.bincount(first.codes))
    load = (rows / _PART_ROWS + crossed / _PART_CROSSED).cumsum()
    count = int(np.ceil(load[-1]))
    count += count % 2 if count > 1 else 0  # an odd part would leave a thread idle
    part = np.minimum((load * (count / load[-1] - 1e-12)).astype(np.intp), count - 1)
    rank = np.empty(first.n_levels, np.int64)
    rank[np.argsort(part[component], kind="stable")] = np.arange(first.n_levels)
    # Sorting one key that ends in the row's number is stable, and far quicker than argsort.
    keys = rank[first.codes] << 32 | np.arange(len(first.codes))
    keys.sort()
    ends = np.bincount(part, rows).cumsum().astype(np.intp)
    return [rows for rows in np.split(keys & 0xFFFFFFFF, ends[:-1]) if len(rows)]


def gathered(rows: Rows, chosen: Integers) -> Rows:
    """A copy of some rows, laid out for many passes."""
    rows = rows.pick(chosen)
    block = rows.matrix.block(slice(None))
    return rows._replace(
        matrix=block if block.sparse else Stored(np.ascontiguousarray(block.dense(np.float64)))
    )


def _components(groupings: Sequence[GroupingFactor], outputs: int) -> tuple[Integers, Floats]:
    """The connected component of each level of the first factor, and each one's other effects."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    first, *others = groupings
    starts = np.cumsum([grouping.n_levels for grouping in groupings])
    ends = np.concatenate([g.codes + start for g, start in zip(others, starts, strict=False)])
    edges = np.ones(len(ends), bool), (np.tile(first.codes, len(others)), ends)
    count, labels = connected_components(coo_array(edges, (starts[-1],) * 2), directed=False)
    widths = np.repeat([len(g.columns) * outputs for g in others], np.diff(starts))
    crossed = np.bincount(labels[first.n_levels :], widths, count)
    if (size := int(crossed.max())) > MOST_CROSSED:
        names = ", ".join(f"{g.name} ({g.n_levels:,} levels)" for g in groupings)
        raise DataError(
            f"The crossed factors {names} tie together {size:,} random effects besides those of "
            f"{first.name}. They need a dense {size:,} x {size:,} matrix of {8e-9 * size**2:,.1f} "
            f"GB, and the limit is {MOST_CROSSED:,} effects. Drop a random term, merge its "
            "levels, or use cluster for one of the factors."
        )
    return labels[: first.n_levels], crossed
