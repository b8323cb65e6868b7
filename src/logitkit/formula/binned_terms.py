"""The binned variables of a formula or a design, and a scorecard's formula."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import cast

from logitkit.arrays import Floats
from logitkit.data.columns import Column
from logitkit.errors import FormulaError
from logitkit.formula.binning import Binning
from logitkit.formula.bins import Bins
from logitkit.formula.design import Design, term_name
from logitkit.formula.expressions import Learned, Variable, options_of
from logitkit.formula.functions import function_of
from logitkit.formula.syntax import Call, Name
from logitkit.formula.terms import Formula


def is_binned(variable: Variable) -> bool:
    """Whether it is bins(x) or woe(x)."""
    return isinstance(variable.tree, Call) and isinstance(function_of(variable.tree), Bins)


def binning_of(design: Design, variable: Variable) -> Binning:
    """What a design has learned of a binned variable."""
    return Binning(**design.learned[str(variable.code)])


def binnings(design: Design) -> dict[Variable, Binning]:
    """The same for all of them."""
    return {each: binning_of(design, each) for each in design.codings if is_binned(each)}


def learn_states(
    variables: Iterable[Variable], columns: Mapping[str, Column], counts: Floats
) -> Learned:
    """Those of binned variables. `counts` has each row's weight as a non-event and an event."""
    learned = {}
    for variable in variables:
        call, column = cast(Call, variable.tree), columns[variable.columns[0]]
        function = cast(Bins, function_of(call))
        learned[str(variable.code)] = function.learn(column, call, options_of(call), counts)
    return learned


def as_scorecard(formula: Formula) -> Formula:
    """With each column as its weight of evidence, under the column's own name."""
    calls, explicit = dict[str, Call](), set[str]()
    for term in formula.terms:
        variable, *others = term
        if others or not (variable.tree is None or is_binned(variable)):
            raise FormulaError(
                f"A scorecard takes columns and bins(), not {term_name(term)}. Add it to the table "
                "as a column, or for numbers that are codes use categorical."
            )
        name = variable.columns[0]
        calls.setdefault(name, Call("woe", (Name(name),)))
        if isinstance(variable.tree, Call):
            if name in explicit:
                raise FormulaError(f"A scorecard bins each column once, but {name} twice.")
            calls[name] = replace(variable.tree, function="woe")
            explicit.add(name)
    if not formula.intercept:
        raise FormulaError("A scorecard needs its intercept, which gives the base points.")
    terms = ((replace(Variable.of(call), name=name),) for name, call in calls.items())
    return formula._replace(terms=tuple(terms))
