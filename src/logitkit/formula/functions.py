"""The functions that a formula can call, each with all that is particular to it."""

from collections.abc import Callable
from dataclasses import dataclass
from math import sqrt
from typing import Any, ClassVar, NamedTuple

import numpy as np

from logitkit.arrays import Floats
from logitkit.data.columns import Factor, factorise
from logitkit.data.labels import find_level
from logitkit.errors import FormulaError, listing
from logitkit.formula.as_numeric import AsNumeric
from logitkit.formula.bins import Bins, WeightOfEvidence
from logitkit.formula.date_parts import DATE_PARTS
from logitkit.formula.edges import are_rising
from logitkit.formula.function import (
    ADD_AS_COLUMN,
    Function,
    State,
    T,
    Value,
    are_finite,
    as_numbers,
)
from logitkit.formula.natural_splines import (
    NS_RULES,
    natural_spline,
    rcs_option,
    restricted_cubic,
)
from logitkit.formula.nearest import nearest_function
from logitkit.formula.option_rules import LEVEL, LEVELS, Options, Rules, by_name
from logitkit.formula.ranges import Clip, Cut
from logitkit.formula.smooths import SmoothBasis, read_options
from logitkit.formula.splines import (
    BS_RULES,
    CR_RULES,
    MOST_BASIS_COLUMNS,
    POLY_RULES,
    Columns,
    b_spline,
    b_spline_options,
    count_outside,
    evaluated,
)
from logitkit.formula.syntax import Call, Name, operands_of, spelled
from logitkit.formula.table_functions import TABLE_FUNCTIONS
from logitkit.formula.text import Words, tf_idf

_LEAVE_OUT = "Leave it out"


class Pieces(NamedTuple):
    """Where a basis is one polynomial, and of what degree."""

    knots: list[float]
    degree: int
    periodic: bool = False


class Identity(Function):
    """I(x), which lets arithmetic through."""

    learns, keeps_values = False, True

    def evaluate(self, argument: Any, call: Call, options: Options, state: State) -> Any:
        if options.given or options.named:
            raise FormulaError("I() takes one column and no options.")
        return argument


class Elementwise(Function):
    """NumPy's function of that name."""

    learns = False

    def evaluate(self, argument: Any, call: Call, options: Options, state: State) -> Floats:
        return np.asarray(getattr(np, self.name)(self._plain_numbers(argument, call, options)))

    @property
    def stepwise(self) -> bool:
        return self.name in ("ceil", "floor")

    def export(self, x: T, state: State, apply: Callable[..., T]) -> T:
        return apply(self.name, x)


@dataclass(frozen=True)
class Standardiser(Function):
    """center(x) or scale(x), whose constants partitions learn from pooled moments."""

    scales: bool

    def evaluate(self, argument: Any, call: Call, options: Options, state: State) -> Floats:
        numbers = self._plain_numbers(argument, call, options)
        if not state:
            variance = float(numbers.var()) if self.scales else 0.0
            if variance == np.inf:
                raise FormulaError(f"{spelled(call)} overflows. Rescale its column first.")
            state |= self.state_from(len(numbers), float(numbers.mean()), variance)
        return np.asarray((numbers - state["centre"]) / state["scale"])

    def is_whole(self, state: State, options: Options) -> bool:
        return are_finite([state["centre"], state["scale"]]) and state["scale"] > 0

    def depends_on_other_rows(self, options: Options) -> bool:
        return True

    def state_from(self, count: float, mean: float, variance: float) -> State:
        """The variance has the divisor n, and the scale n - 1 as in R."""
        deviation = sqrt(variance * count / max(count - 1, 1)) if self.scales else 1.0
        return {"centre": mean, "scale": deviation or 1.0}

    def export(self, x: T, state: State, apply: Callable[..., T]) -> T:
        return apply("divide", apply("subtract", x, state["centre"]), state["scale"])


class IsMissing(Function):
    """is_missing(x). Imputation turns it into a column, before it fills the gaps of x."""

    learns, reads_labels = False, True

    def require_valid(self, call: Call, options: Options, nested: bool) -> None:
        if nested or options.given or options.named or not isinstance(call.arguments[0], Name):
            raise FormulaError("is_missing() takes the name of one column, and stands on its own.")

    def evaluate(self, argument: Any, call: Call, options: Options, state: State) -> Value:
        raise FormulaError(f"{spelled(call)} can only be among the fixed terms, right of the ~.")

    def cure_on_partitions(self, call: Call, options: Options) -> str:
        return ADD_AS_COLUMN


class Categorical(Function):
    """C(x), with its levels in the order asked for. The first is the reference."""

    reads_labels = keeps_values = True
    rules: ClassVar[Rules] = {"reference": LEVEL, "levels": LEVELS}

    def evaluate(self, argument: Any, call: Call, options: Options, state: State) -> Factor:
        factor = _as_factor(argument, call)
        if state:
            return factor
        if (factor.codes < 0).any():
            raise FormulaError(f"{spelled(call)} is not a number (NaN) in some rows.")
        state["trained"] = True
        return _in_order(factor, spelled(call), *options.given, **options.named)

    @property
    def stepwise(self) -> bool:
        return True

    def cure_on_partitions(self, call: Call, options: Options) -> str | None:
        return None if isinstance(call.arguments[0], Name) else _LEAVE_OUT


class Relevel(Categorical):
    """R's relevel(x, ref), in which a number is the level's place from 1."""

    rules: ClassVar[Rules] = {"ref": LEVEL}

    def evaluate(self, argument: Any, call: Call, options: Options, state: State) -> Factor:
        given = [*options.given, *options.named.values()]
        if len(given) != 1:
            raise FormulaError("relevel() takes a column and its reference, as in ref='a'.")
        if type(reference := given[0]) is int and not state:
            levels = _as_factor(argument, call).levels
            if not 1 <= reference <= len(levels):
                raise FormulaError(
                    f"In relevel() a number is a place from 1 to {len(levels)}. For the level "
                    f"{reference}, write ref='{reference}'."
                )
            reference = levels[reference - 1]
        return super().evaluate(argument, call, Options([reference], {}), state)


def _as_factor(argument: Any, call: Call) -> Factor:
    if isinstance(argument, Columns | Words):
        raise FormulaError(f"{spelled(call.arguments[0])} is not one column.")
    return factorise(argument)


def _in_order(
    factor: Factor, owner: str, reference: Any = None, levels: list[Any] | None = None
) -> Factor:
    order = list(range(len(factor.levels)))
    if levels is not None:
        order = list(dict.fromkeys(find_level(level, factor.levels, owner) for level in levels))
        if left := [factor.levels[i] for i in np.flatnonzero(factor.counts()) if i not in order]:
            raise FormulaError(f"The levels of {owner} leave out {listing(left)}.")
    if reference is not None:
        first = find_level(reference, factor.levels, owner)
        order = [first, *(place for place in order if place != first)]
    return factor.reordered(order)


class BagOfWords(Function):
    """text(x): a tf-idf column for each word."""

    reads_labels = True

    def evaluate(self, argument: Any, call: Call, options: Options, state: State) -> Words:
        if state and isinstance(argument, np.ndarray):  # new rows may have only gaps, or numbers
            argument = factorise(argument)
        if not isinstance(argument, Factor) or options.given or set(options.named) - {"min_df"}:
            raise FormulaError(
                f"text() takes one column of text, and the option min_df: {spelled(call)}."
            )
        return tf_idf(argument, state, spelled(call.arguments[0]), **options.named)

    def is_whole(self, state: State, options: Options) -> bool:
        words, idf = state["words"], state["idf"]
        spelled_out = all(isinstance(word, str) for word in words)
        return spelled_out and idf.shape == (len(words),) and bool(((idf > 0) & (idf < 100)).all())

    def cure_on_partitions(self, call: Call, options: Options) -> str:
        return _LEAVE_OUT


class Basis(Function):
    """Several columns that are polynomials in pieces. By default, a cubic spline's."""

    def evaluate(self, argument: Any, call: Call, options: Options, state: State) -> Columns:
        asked = [*options.given, *(options.named.get(key) for key in ("df", "degree", "knots"))]
        sizes = [len(option) if isinstance(option, list) else option for option in asked]
        if any(isinstance(size, int | float) and size > MOST_BASIS_COLUMNS for size in sizes):
            raise FormulaError(f"{self.name}() makes at most {MOST_BASIS_COLUMNS} columns.")
        columns = self.columns(as_numbers(argument, call.arguments[0]), options, state)
        if not columns.fields:
            raise FormulaError(f"{spelled(call)} makes no columns. Give it a higher df.")
        return columns

    def columns(self, numbers: Floats, options: Options, state: State) -> Columns:
        """The basis at these numbers."""
        return evaluated(self.name, numbers, *options, state)

    def is_whole(self, state: State, options: Options) -> bool:
        knots = state["knots"]
        floats = all(isinstance(knot, float) or abs(knot) < 2**53 for knot in knots)
        return (
            floats
            and are_finite([*knots, state["lower_bound"], state["upper_bound"]])
            and (min(knots) < max(knots))
        )

    def pieces(self, options: Options, state: State, n_columns: int) -> Pieces:
        """What an export needs to write any sum of the columns."""
        return Pieces(sorted(set(map(float, state["knots"]))), 3)

    def cure_on_partitions(self, call: Call, options: Options) -> str | None:
        fixed = {"knots", "lower_bound", "upper_bound"} <= set(options.named)
        if fixed and "constraints" not in options.named:
            return None
        return "Give it knots, lower_bound and upper_bound"


class BSpline(Basis):
    """bs(x)."""

    rules = BS_RULES

    def columns(self, numbers: Floats, options: Options, state: State) -> Columns:
        return b_spline(numbers, b_spline_options(options), state)

    def pieces(self, options: Options, state: State, n_columns: int) -> Pieces:
        degree = b_spline_options(options)["degree"]
        return super().pieces(options, state, n_columns)._replace(degree=degree)


class RegressionSpline(Basis):
    """One of formulaic's cubic splines, which would learn anew whatever its state lacks."""

    rules = CR_RULES

    def is_whole(self, state: State, options: Options) -> bool:
        return super().is_whole(state, options) and {"constraints", "cyclic"} <= state.keys()


class NaturalSpline(RegressionSpline):
    """cr(x)."""

    def columns(self, numbers: Floats, options: Options, state: State) -> Columns:
        named = {} if state else by_name(self.name, options, self.rules)
        if named.get("knots") == [] or (named.get("df") == 2 and "constraints" not in named):
            raise FormulaError("cr() without an inner knot is a straight line. Use df=3 or more.")
        columns = super().columns(numbers, options, state)
        return columns._replace(n_outside=count_outside(numbers, state))


class RNaturalSpline(Basis):
    """ns(x), as in R's splines."""

    rules = NS_RULES

    def columns(self, numbers: Floats, options: Options, state: State) -> Columns:
        return natural_spline(numbers, options, state)

    def is_whole(self, state: State, options: Options) -> bool:
        return super().is_whole(state, options) and are_rising(state["knots"][3:-3])

    def cure_on_partitions(self, call: Call, options: Options) -> str | None:
        fixed = {"knots", "Boundary.knots"} <= set(by_name(self.name, options, self.rules))
        return None if fixed else "Give it knots and Boundary.knots"


class RestrictedCubic(Basis):
    """rcs(x), as in R's rms."""

    def columns(self, numbers: Floats, options: Options, state: State) -> Columns:
        return restricted_cubic(numbers, options, state)

    def is_whole(self, state: State, options: Options) -> bool:
        return super().is_whole(state, options) and are_rising(state["knots"])

    def cure_on_partitions(self, call: Call, options: Options) -> str | None:
        return None if isinstance(rcs_option(options), list) else "Give it the knots"


class CyclicSpline(RegressionSpline):
    """cc(x)."""

    def pieces(self, options: Options, state: State, n_columns: int) -> Pieces:
        return super().pieces(options, state, n_columns)._replace(periodic=True)


class Polynomial(Basis):
    """poly(x): orthogonal, or with raw=True the powers themselves."""

    rules = POLY_RULES

    def columns(self, numbers: Floats, options: Options, state: State) -> Columns:
        return evaluated("poly", numbers, [], by_name("poly", options, POLY_RULES), state)

    def is_whole(self, state: State, options: Options) -> bool:
        if _is_raw(options):
            return not state
        centres, norms = state["alpha"].values(), state["norms2"].values()
        return are_finite([*centres, *norms]) and min(norms) > 0

    def pieces(self, options: Options, state: State, n_columns: int) -> Pieces:
        centre, norms = state.get("alpha", {0: 0.0})[0], state.get("norms2", {0: 1.0, 1: 1.0})
        spread = sqrt(norms[1] / norms[0])
        return Pieces([centre - spread, centre + spread], n_columns)

    def cure_on_partitions(self, call: Call, options: Options) -> str | None:
        return None if _is_raw(options) else "Add raw=True"


def _is_raw(options: Options) -> bool:
    return bool(by_name("poly", options, POLY_RULES).get("raw"))


class Smooth(Basis):
    """s(x), a curve whose smoothness the fit chooses."""

    def require_valid(self, call: Call, options: Options, nested: bool) -> None:
        if nested or "by" in options.named:
            raise FormulaError(
                f"{spelled(call)} has to be a term of its own, and by has to name a column. "
                f"Transform inside it, as in {self.name}(log(x))."
            )
        read_options(spelled(call), len(call.arguments), options.named)

    def evaluate(self, argument: Any, call: Call, options: Options, state: State) -> Columns:
        operands = operands_of(call)
        values = argument if len(operands) > 1 else [argument]
        for value, node in zip(values, operands, strict=True):
            if isinstance(value, Factor):
                raise FormulaError(
                    f"{spelled(call)} needs numbers, but {spelled(node)} holds labels. Use it as a "
                    f"factor, or as the random term (1 | {spelled(node)})."
                )
        variables = list(map(as_numbers, values, operands))
        if state:
            return SmoothBasis(**state).columns(variables)
        basis, columns = SmoothBasis.learn(spelled(call), variables, options.named)
        state |= basis._asdict()
        return columns

    def columns(self, numbers: Floats, options: Options, state: State) -> Columns:
        return SmoothBasis(**state).columns([numbers])

    def is_whole(self, state: State, options: Options) -> bool:
        return SmoothBasis(**state).is_whole

    def pieces(self, options: Options, state: State, n_columns: int) -> Pieces:
        return Pieces(state["knots"][0].tolist(), 3, state["cyclic"][0])

    def cure_on_partitions(self, call: Call, options: Options) -> None:
        """Its knots come from the sample."""


class TensorSmooth(Smooth):
    """te(x, z), a surface with a smoothness in each direction."""

    def require_valid(self, call: Call, options: Options, nested: bool) -> None:
        if not 2 <= len(set(call.arguments)) == len(call.arguments) <= 3:
            raise FormulaError(f"{spelled(call)} needs two or three columns. For one, write s(x).")
        super().require_valid(call, options, nested)


_ELEMENTWISE = "abs ceil cos exp expm1 floor log log10 log1p log2 sin sqrt tanh"

FUNCTIONS: dict[str, Function] = {
    function.name: function
    for function in (
        *map(Elementwise, _ELEMENTWISE.split()),
        *DATE_PARTS,
        *TABLE_FUNCTIONS,
        Clip("clip"),
        Cut("cut"),
        IsMissing("is_missing"),
        Identity("I"),
        Standardiser("center", scales=False),
        Standardiser("scale", scales=True),
        Categorical("C"),
        Categorical("factor"),
        Categorical("as.factor"),
        Relevel("relevel"),
        AsNumeric("as.numeric"),
        Bins("bins"),
        WeightOfEvidence("woe"),
        BagOfWords("text"),
        BSpline("bs"),
        NaturalSpline("cr"),
        RNaturalSpline("ns"),
        RestrictedCubic("rcs"),
        CyclicSpline("cc"),
        Polynomial("poly"),
        Smooth("s"),
        TensorSmooth("te"),
    )
}


def function_of(call: Call) -> Function:
    """The listed function that is called. An elementwise one may be spelled with np."""
    function = FUNCTIONS.get(call.function.removeprefix("np."))
    if function is None or (function.name != call.function and type(function) is not Elementwise):
        advice = nearest_function(
            call.function, sorted(n for n in FUNCTIONS if FUNCTIONS[n].public)
        )
        raise FormulaError(f"A formula cannot call {call.function}(). {advice}")
    if not call.arguments:
        raise FormulaError(f"{call.function}() in the formula needs a column.")
    return function
