"""Splines and polynomials: several columns from one. formulaic evaluates the bases."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from logitkit.arrays import Floats
from logitkit.errors import FormulaError
from logitkit.formula.option_rules import (
    NUMBER,
    NUMBERS,
    TRUTH,
    Options,
    Rule,
    by_name,
    one_of,
    whole,
)

MOST_BASIS_COLUMNS = 100

_BOUNDS = {"lower_bound": NUMBER, "upper_bound": NUMBER}
_EXTRAPOLATIONS = "extend", "clip", "na", "zero", "raise"
BS_RULES = {
    "df": whole(1, MOST_BASIS_COLUMNS),
    "knots": NUMBERS,
    "degree": whole(0, MOST_BASIS_COLUMNS),
    "include_intercept": TRUTH,
    **_BOUNDS,
    "extrapolation": one_of("linear", *_EXTRAPOLATIONS),
}
CR_RULES = {
    "df": whole(1, MOST_BASIS_COLUMNS),
    "knots": NUMBERS,
    **_BOUNDS,
    "constraints": Rule("'center', or a matrix", lambda v: v == "center" or isinstance(v, list)),
    "extrapolation": one_of(*_EXTRAPOLATIONS),
}
POLY_RULES = {"degree": whole(1, MOST_BASIS_COLUMNS), "raw": TRUTH}


class Columns(NamedTuple):
    """Several numeric columns from one function, such as a spline basis."""

    fields: tuple[str, ...]
    values: Sequence[Floats]
    n_outside: int = 0
    """How many rows lie outside a spline's outer knots."""


def b_spline_options(options: Options) -> dict[str, Any]:
    """All by name."""
    return {"degree": 3} | by_name("bs", options, BS_RULES)


def evaluated(
    name: str, numbers: Floats, given: list[Any], named: dict[str, Any], state: dict[str, Any]
) -> Columns:
    """formulaic's basis of that name. An empty `state` gets what the rows teach."""
    from formulaic.transforms import TRANSFORMS

    made = TRANSFORMS[name](numbers, *given, _state=state, **named)
    if isinstance(made, dict):
        return Columns(tuple(map(str, made)), [np.asarray(column) for column in made.values()])
    matrix = np.asarray(made)
    return Columns(tuple(str(power + 1) for power in range(matrix.shape[1])), list(matrix.T))


def count_outside(numbers: Floats, state: dict[str, Any]) -> int:
    """How many lie beyond a spline's outer knots."""
    return int(
        np.count_nonzero((numbers < state["lower_bound"]) | (numbers > state["upper_bound"]))
    )


def b_spline(numbers: Floats, options: dict[str, Any], state: dict[str, Any]) -> Columns:
    """A B-spline basis. It is straight beyond its outer knots, unless `extrapolation` is given."""
    if not state:
        state |= _learn_knots(numbers, options)
        state["straight"] = options.get("extrapolation", "linear") == "linear"
    if not state.get("straight"):
        return evaluated("bs", numbers, [], {"extrapolation": "extend", **options}, state)
    degree, knots = options["degree"], state["knots"]
    inside = numbers.clip(knots[0], knots[-1])
    columns = evaluated("bs", inside, [], options | {"extrapolation": "extend"}, state)
    # At either end only the two outermost B-splines have a slope (de Boor 1978, chapter X).
    below = np.minimum(numbers - inside, 0) * degree / (knots[degree + 1] - knots[0])
    above = np.maximum(numbers - inside, 0) * degree / (knots[-1] - knots[-degree - 2])
    last, values = len(knots) - degree - 2, dict(zip(columns.fields, columns.values, strict=True))
    for index, change in (0, -below), (1, below), (last - 1, -above), (last, above):
        if str(index) in values:
            values[str(index)] = values[str(index)] + change
    return Columns(columns.fields, list(values.values()), count_outside(numbers, state))


def _learn_knots(numbers: Floats, options: dict[str, Any]) -> dict[str, Any]:
    """Distinct and rising. They are R's, unless ties would make two of them equal."""
    numbers, degree = numbers[np.isfinite(numbers)], options["degree"]
    if not len(numbers):
        raise FormulaError("A spline needs finite numbers, and its column has none.")
    low = float(numbers.min() if options.get("lower_bound") is None else options["lower_bound"])
    high = float(numbers.max() if options.get("upper_bound") is None else options["upper_bound"])
    if not low < high:
        raise FormulaError(f"bs() needs a range of values, but it runs from {low:g} to {high:g}.")
    inner = np.unique(np.array(options.get("knots") or [], np.float64))
    if df := options.get("df"):
        least = degree + bool(options.get("include_intercept"))
        if df < least:
            raise FormulaError(f"bs() of degree {degree} needs a df of at least {least}.")
        numbers = numbers[(low <= numbers) & (numbers <= high)]
        shares = np.linspace(0, 1, df - least + 2)[1:-1]
        inner = np.quantile(numbers, shares)
        if not (np.diff([low, *inner, high]) > 0).all():
            inner = np.quantile(np.unique([low, *numbers, high]), shares)
    inner = inner[(low < inner) & (inner < high)]  # a knot outside the range bends nothing
    knots = [low] * (degree + 1) + inner.tolist() + [high] * (degree + 1)
    return {"lower_bound": low, "upper_bound": high, "knots": knots}
