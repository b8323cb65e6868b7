"""Smooth terms: their options, what they learn from the rows, and their columns.

A smooth's columns are in its penalty's eigenbasis, so each has a wiggliness of its own and none
in common with the others. They leave out the constant, and sum to zero over the training rows.
"""

from collections.abc import Sequence
from functools import cached_property, reduce
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from logitkit.arrays import Floats
from logitkit.errors import DataError, FormulaError, suggestion
from logitkit.formula.cubic_splines import CubicSplines, quantile_knots
from logitkit.formula.splines import Columns
from logitkit.matrices.piecewise import Cubics

MOST_KNOTS, MOST_SURFACE_COLUMNS = 100, 400

_CURVE_KNOTS, _SURFACE_KNOTS = 10, 5
_FAR, _FENCE = 100, 10  # in ranges of a column's other values
_DIRECTIONS = {"up": 1.0, "down": -1.0}


class Margin(NamedTuple):
    """What is asked of one variable of a smooth term."""

    size: int
    cyclic: bool
    period: Any
    """None, a length, or the two ends."""


class CubicColumns(Sequence[Floats]):
    """Columns that are worked out only if they are read."""

    def __init__(self, cubics: Cubics) -> None:
        self.cubics = cubics

    @cached_property
    def _values(self) -> Floats:
        return self.cubics.values()

    def __len__(self) -> int:
        return int(self.cubics.table.shape[2])

    def __getitem__(self, place: Any) -> Any:
        return self._values[place]


def read_options(name: str, count: int, named: dict[str, Any]) -> tuple[list[Margin], float]:
    """Each variable's, and the sign of a monotone curve's slope or else 0."""
    known = ["k", "cyclic", "period", "bs", *(["monotone"] if count == 1 else [])]
    for option in named:
        if option not in known:
            hint = suggestion(option, [*known, "by"])
            raise FormulaError(f"{name} has no option {option!r}. {hint}")

    def each(option: str, default: Any) -> list[Any]:
        value = named.get(option, default)
        if count == 1 or not isinstance(value, list):
            return [value] * count
        if len(value) != count:
            raise FormulaError(f"In {name}, {option} needs one value for each variable.")
        return value

    margins = []
    sizes = each("k", _CURVE_KNOTS if count == 1 else _SURFACE_KNOTS)
    rest = each("cyclic", False), each("period", None), each("bs", "cr")
    for size, cyclic, period, basis in zip(sizes, *rest, strict=True):
        if basis not in ("cr", "cc") or cyclic not in (True, False):
            raise FormulaError(
                f"In {name}, bs can be 'cr' or 'cc', and cyclic True or False. For a cycle of a "
                "given length use period, and for random effects write (1 | g)."
            )
        cyclic = cyclic or basis == "cc" or period is not None
        if type(size) is not int or not 3 + cyclic <= size <= MOST_KNOTS:
            raise FormulaError(
                f"In {name}, k must be a whole number from {3 + cyclic} to {MOST_KNOTS}."
            )
        ends = period if isinstance(period, list) else [0, period]
        numeric = len(ends) == 2 and all(isinstance(end, Real) for end in ends)
        if period is not None and not (numeric and 0 < ends[1] - ends[0] < np.inf):
            raise FormulaError(f"In {name}, period must be a length, or two ends as in [0, 24].")
        margins.append(Margin(size, cyclic, period))
    if (size := int(np.prod(sizes))) > MOST_SURFACE_COLUMNS:
        raise FormulaError(
            f"{name} has {size:,} knots; the limit is {MOST_SURFACE_COLUMNS}. Lower k."
        )
    direction = named.get("monotone")
    if direction not in (None, *_DIRECTIONS) or (direction and margins[0].cyclic):
        raise FormulaError(f"In {name}, monotone can be 'up' or 'down', on a curve with no cycle.")
    return margins, _DIRECTIONS.get(str(direction), 0.0)


def _splines(name: str, x: Floats, margin: Margin) -> CubicSplines:
    """With fewer knots than were asked for, if x has fewer values."""
    x = x[np.isfinite(x)]
    if margin.period is not None and len(x):
        low, high = (
            margin.period
            if isinstance(margin.period, list)
            else x.min() + np.array([0, margin.period])
        )
        x = np.concatenate([low + (x - low) % (high - low), [low, high]])
    x.sort()
    distinct = np.append(x[:1], x[1:][x[1:] > x[:-1]])
    if len(distinct) < (least := 4 if margin.cyclic else 2):
        cure = "Use it as a factor, with C()" if len(distinct) > 1 else "Leave it out"
        found = "is constant" if len(distinct) < 2 else f"has too few, and a cycle needs {least}"
        raise DataError(
            f"{name} needs a column with several values, but its column {found}. {cure}."
        )
    fence = None if margin.cyclic else _fence(distinct)
    if fence is not None:
        distinct = np.unique(distinct.clip(*fence))
    knots = quantile_knots(distinct, min(margin.size, len(distinct)))
    return CubicSplines(knots, margin.cyclic, fence is not None)


def _fence(distinct: Floats) -> tuple[float, float] | None:
    """Limits for the knots, if a vast gap sets a few of these rising values apart.

    A knot out there would make a column that is all but unpenalised and that only those rows
    inform. It would ruin both the arithmetic and the choice of smoothness.
    """
    few = 1 + len(distinct) // 100
    if len(distinct) < 5:
        return None
    span = distinct[-1 - few] - distinct[few]
    gaps = np.flatnonzero(np.diff(distinct) > _FAR * span)
    if not len(gaps):
        return None
    near = distinct[
        gaps[gaps < few].max(initial=-1) + 1 : gaps[gaps >= few].min(initial=len(distinct)) + 1
    ]
    reach = _FENCE * (near[-1] - near[0])
    return near[0] - reach, near[-1] + reach


class SmoothBasis(NamedTuple):
    """A smooth term as training has learned it. Its fields are its saved state."""

    knots: list[Floats]
    cyclic: list[bool]
    values: list[Floats]
    """For each variable, (knots, functions). A column is a product of one function of each."""
    wiggliness: list[Floats]
    means: Floats
    """Of those products, less the first, which is constant."""
    direction: float
    flat: list[bool]

    @classmethod
    def learn(
        cls, name: str, variables: Sequence[Floats], named: dict[str, Any]
    ) -> tuple["SmoothBasis", Columns]:
        """The basis, and its columns on these rows."""
        margins, direction = read_options(name, len(variables), named)
        splines = [_splines(name, x, margin) for x, margin in zip(variables, margins, strict=True)]
        values, wiggliness = map(list, zip(*(each.eigenbasis() for each in splines), strict=True))
        means = np.zeros(int(np.prod([each.size for each in splines])) - 1)
        knots, cyclic = [each.knots for each in splines], [each.cyclic for each in splines]
        flat = [each.flat for each in splines]
        basis = cls(knots, cyclic, values, wiggliness, means, direction, flat)
        columns = basis.columns(variables)
        if isinstance(columns.values, CubicColumns):
            means[:] = columns.values.cubics.means()
            columns.values.cubics.table[:, 0] -= means
        else:
            for place, column in enumerate(columns.values):
                means[place] = column.mean()
                column -= means[place]
        return basis, columns

    @property
    def splines(self) -> list[CubicSplines]:
        return list(map(CubicSplines, self.knots, self.cyclic, self.flat))

    @property
    def is_whole(self) -> bool:
        """Whether its parts fit together, which compiled loops rely on a model file to prove."""
        margins = list(zip(self.splines, self.values, self.wiggliness, strict=True))
        return len(self.means) + 1 == np.prod([splines.size for splines, *_ in margins]) and all(
            splines.knots.ndim == 1
            and 2 <= splines.size <= MOST_KNOTS
            and (np.diff(splines.knots) > 0).all()
            and np.isfinite([*splines.knots, *values.ravel(), *wiggliness, *self.means]).all()
            and values.shape == wiggliness.shape * 2 == (splines.size,) * 2
            for splines, values, wiggliness in margins
        )

    def columns(self, variables: Sequence[Floats]) -> Columns:
        """At these values of its variables."""
        fields = tuple(str(number + 1) for number in range(len(self.means)))
        margins = list(zip(self.splines, variables, self.values, strict=True))
        beyond = [(x < s.knots[0]) | (x > s.knots[-1]) for s, x, _ in margins if not s.cyclic]
        n_outside = int(np.count_nonzero(reduce(np.logical_or, beyond, np.False_)))
        if len(margins) == 1:
            splines, x, values = margins[0]
            return Columns(
                fields, CubicColumns(splines.at(x, values[:, 1:] - self.means)), n_outside
            )
        products = np.ones((1, len(variables[0])))
        for splines, x, values in margins:
            functions = np.ascontiguousarray(splines.at(x, values).values())
            products = (products[:, None] * functions).reshape(-1, len(x))
        products[1:] -= self.means[:, None]
        return Columns(fields, list(products[1:]), n_outside)

    def penalties(self) -> Floats:
        """(variables, columns): each column's wiggliness in each direction."""
        grids = np.meshgrid(*self.wiggliness, indexing="ij")
        return np.array([grid.ravel()[1:] for grid in grids])

    def rises(self) -> Floats | None:
        """Forms in the coefficients that a monotone curve keeps from being negative."""
        return (
            self.direction * self.splines[0].rises(self.values[0][:, 1:])
            if self.direction
            else None
        )
