"""bins(x) and woe(x): the terms that cut a column where a binary outcome changes."""

from dataclasses import dataclass
from math import sqrt
from typing import Any

import numpy as np

from logitkit.arrays import Floats
from logitkit.data.columns import Column, Factor, factorise
from logitkit.errors import FormulaError, listing
from logitkit.formula.bin_search import Limits
from logitkit.formula.binning import NO_BIN, Binning, Request, learn_binning
from logitkit.formula.edges import are_rising
from logitkit.formula.function import Function, State
from logitkit.formula.option_rules import (
    NUMBER,
    Options,
    Rule,
    are_numbers,
    by_name,
    require_rules,
    whole,
)
from logitkit.formula.syntax import Call, Name, spelled

LEVELS_IN_NAME = 4
_MOST_BINS = 100
_TRENDS = ("auto", "up", "down", "peak", "valley", "none")


def _are_numbers(value: Any) -> bool:
    return are_numbers(value) and len(value) < _MOST_BINS


def _are_groups(value: Any) -> bool:
    def is_group(group: Any) -> bool:
        return isinstance(group, list) and bool(group) and list not in map(type, group)

    return isinstance(value, list) and 0 < len(value) <= _MOST_BINS and all(map(is_group, value))


_OPTIONS = {
    "min_share": Rule("a share from 0 to 0.5", lambda v: NUMBER.holds(v) and 0 <= v <= 0.5),
    "max_bins": whole(2, _MOST_BINS),
    "monotone": Rule(f"one of {listing(_TRENDS)}", lambda v: v in _TRENDS or v is False),
    "edges": Rule(
        f"a rising list of under {_MOST_BINS} numbers", lambda v: _are_numbers(v) and are_rising(v)
    ),
    "special": Rule(
        "a list of distinct numbers", lambda v: _are_numbers(v) and len({*v}) == len(v)
    ),
    "groups": Rule("a list of lists of levels", _are_groups),
}


@dataclass(frozen=True)
class Bins(Function):
    """bins(x): a factor of the bins that have the greatest information value."""

    takes_gaps = True

    def require_valid(self, call: Call, options: Options, nested: bool) -> None:
        if nested or options.given or not isinstance(call.arguments[0], Name):
            raise FormulaError(
                f"{spelled(call)} has to be a variable of its own, with one column and its options "
                f"by name, as in {self.name}(age, max_bins=5). Add a ratio to the table first."
            )
        require_rules(self.name, spelled(call), options, _OPTIONS)
        given, searched = options.named.keys(), {"min_share", "max_bins", "monotone"}
        if given & {"edges", "groups"} and given & searched:
            raise FormulaError(f"{spelled(call)} sets its bins, so there is no search to limit.")

    def defaults(self, owner: str, totals: Floats) -> Request:
        """For an outcome whose classes have these weights."""
        return Request(owner, Limits(0.05 * totals.sum(), 10, "auto"))

    def learn(self, column: Column, call: Call, options: Options, counts: Floats) -> State:
        """The state, from each row's (2, rows) weights as a non-event and as an event."""
        named, totals = by_name(self.name, options, _OPTIONS), counts.sum(1)
        request = self.defaults(spelled(call.arguments[0]), totals)
        limits = request.limits._replace(
            max_bins=named.get("max_bins", request.limits.max_bins),
            trend=options.named.get("monotone", "auto") or "none",
        )
        if "min_share" in named:
            limits = limits._replace(min_weight=named["min_share"] * totals.sum())
        numbers = {key: [*map(float, named[key])] for key in ("edges", "special") if key in named}
        request = request._replace(limits=limits, groups=named.get("groups"), **numbers)  # type: ignore[arg-type]
        return learn_binning(column, counts, request)._asdict()

    def evaluate(self, argument: Any, call: Call, options: Options, state: State) -> Column:
        if not state:
            raise FormulaError(f"{spelled(call)} can only be a fixed term of an ordinary fit.")
        return self._value(Binning(**state), argument)

    def is_whole(self, state: State, options: Options) -> bool:
        return Binning(**state).is_whole

    def _value(self, binning: Binning, column: Column) -> Column:
        """An unseen level keeps its label, so that it is unseen to the factor too."""
        codes, names = binning.codes(column), tuple(binning.names(LEVELS_IN_NAME))
        if not (unseen := codes == NO_BIN).any():
            return Factor(codes, names)
        strangers = factorise(column).take(np.flatnonzero(unseen)).observed()
        codes[unseen] = len(names) + strangers.codes
        return Factor(codes, (*names, *(f"new: {level}" for level in strangers.levels)))

    @property
    def stepwise(self) -> bool:
        return True

    def cure_on_partitions(self, call: Call, options: Options) -> str:
        return "Use cut() with edges of your own"


class WeightOfEvidence(Bins):
    """woe(x): each row's weight of evidence, in bins that are meant for prediction.

    They may be smaller than those of bins(x), but each has to earn its place in the likelihood.
    """

    def defaults(self, owner: str, totals: Floats) -> Request:
        total, rarer = totals.sum(), totals.min()
        least = max(0.02 * total, min(20.0, total / 5))
        limits = Limits(least, int(np.clip(sqrt(rarer) / 3, 12, 20)), "auto", "deviance", cost=1.0)
        return Request(owner, limits, rare=3 * total / rarer)

    def _value(self, binning: Binning, column: Column) -> Column:
        """An unseen level is no evidence either way."""
        return np.array([*binning.values, 0.0])[binning.codes(column)]
