"""R's two natural cubic splines, column for column: ns() of splines, and rcs() of rms."""

from typing import Any

import numpy as np

from logitkit.arrays import Floats
from logitkit.errors import FormulaError
from logitkit.formula.function import State
from logitkit.formula.option_rules import ENDS, NUMBERS, TRUTH, Options, are_numbers, by_name, whole
from logitkit.formula.splines import MOST_BASIS_COLUMNS, Columns, b_spline, count_outside

NS_RULES = {
    "df": whole(1, MOST_BASIS_COLUMNS),
    "knots": NUMBERS,
    "intercept": TRUTH,
    "Boundary.knots": ENDS,
}
_TIED = 0.05  # the share of rows from which one value counts as a tie


def natural_spline(numbers: Floats, options: Options, state: State) -> Columns:
    """The sums of cubic B-splines that have no curvature at the outer knots."""
    named = by_name("ns", options, NS_RULES)
    df, knots, intercept = named.get("df"), named.get("knots"), bool(named.get("intercept"))
    if df == 1 and intercept:
        raise FormulaError("With an intercept, the df of ns() must be a whole number from 2.")
    cubic: dict[str, Any] = {"degree": 3, "include_intercept": intercept}
    if knots is not None:
        cubic["knots"] = np.ravel(knots).tolist()
    elif df is not None:
        cubic["df"] = df + 2
    if (ends := named.get("Boundary.knots")) is not None:
        cubic["lower_bound"], cubic["upper_bound"] = sorted(ends)
    basis = b_spline(numbers, cubic, state)
    curvatures = _end_curvatures(np.array(state["knots"]))[int(not intercept) :]
    mixing = np.linalg.qr(curvatures, mode="complete")[0][:, 2:]
    return _numbered(mixing.T @ np.array(basis.values), basis.n_outside)


def _end_curvatures(knots: Floats) -> Floats:
    """(splines, 2): the second derivatives at the two ends, where only three splines have one."""

    def at_start(distances: Floats) -> Floats:
        first, third = 6 / distances[4] ** 2, 6 / (distances[4] * distances[5])
        return np.pad([first, -first - third, third], (0, len(knots) - 7))

    return np.column_stack([at_start(knots - knots[0]), at_start(knots[-1] - knots[::-1])[::-1]])


def _numbered(values: Any, n_outside: int) -> Columns:
    return Columns(tuple(str(place + 1) for place in range(len(values))), list(values), n_outside)


def rcs_option(options: Options) -> int | list[float]:
    """The number of knots, or the knots themselves."""
    given = [*options.given, *options.named.values()]
    parms = given[0] if given else 5
    valid = are_numbers(parms) or (type(parms) is int and parms >= 3)
    if len(given) > 1 or set(options.named) - {"parms", "nk", "knots"} or not valid:
        raise FormulaError("rcs() takes a number of knots from 3, or a list of the knots.")
    return parms if isinstance(parms, list) else int(parms)


def restricted_cubic(numbers: Floats, options: Options, state: State) -> Columns:
    """The column itself, and truncated cubes that are straight beyond the knots (Harrell 2015)."""
    if not state:
        asked = rcs_option(options)
        found = asked if isinstance(asked, list) else _usual_knots(numbers, asked)
        if len(knots := np.unique(np.array(found, np.float64)).tolist()) < 3:
            raise FormulaError(
                "rcs() needs 3 distinct knots, and its column has too few values for that. Use "
                "the column as a factor, or give the knots."
            )
        low, high = float(np.nanmin(numbers)), float(np.nanmax(numbers))
        state |= {"knots": knots, "lower_bound": low, "upper_bound": high}
    *inner, before, last = state["knots"]
    scale = (last - inner[0]) ** (2 / 3)

    def cube(knot: float) -> Floats:
        return np.asarray(np.maximum((numbers - knot) / scale, 0) ** 3)

    near, far = cube(before) / (last - before), cube(last) / (last - before)
    cubes = [cube(knot) - (last - knot) * near + (before - knot) * far for knot in inner]
    return _numbered([numbers, *cubes], count_outside(numbers, state))


def _usual_knots(numbers: Floats, count: int) -> list[float]:
    """Harrell's quantiles, with the rules that rms has for few rows and for a tie at an end."""
    rest = np.sort(numbers[np.isfinite(numbers)])
    values, uses = np.unique(rest, return_counts=True)
    if len(values) <= count + 2:
        return list(values[1:-1])
    outer = 0.1 if count == 3 else 0.05 if count <= 6 else 0.025
    tied, first, last = uses >= _TIED * len(rest), [], []
    if not tied[1:-1].any():
        if tied[0]:
            first, rest = [values[1]], rest[rest > values[1]]
        if tied[-1]:
            last, rest = [values[-2]], rest[rest < values[-2]]
    count -= len(first) + len(last)
    knots = np.quantile(rest, np.linspace(outer if count > 2 else 0.5, 1 - outer, count))
    if len(np.unique(knots)) < min(count, 3):
        knots = np.quantile(rest, np.linspace(outer, 1 - outer, 2 * count))
    if 5 <= len(rest) < 100 and count > 1:
        knots[0] = knots[0] if first else rest[4]
        knots[count - 1] = knots[count - 1] if last else rest[-5]
    return [*first, *knots, *last]
