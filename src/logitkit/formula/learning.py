"""Learning a design from its training rows."""

from collections.abc import Callable, Mapping, Sequence
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np

from logitkit.arrays import Floats
from logitkit.data.columns import Column, Factor
from logitkit.data.faults import Faults
from logitkit.data.labels import find_level
from logitkit.errors import (
    DataError,
    FormulaError,
    suggestion,
)
from logitkit.formula.assembly import stored_numbers
from logitkit.formula.codings import (
    BasisColumns,
    Coding,
    Levels,
    Numbers,
    WordWeights,
    add_extremes,
    orders_levels,
    sound_numbers,
    typical_value,
)
from logitkit.formula.contrasts import independent_pieces
from logitkit.formula.design import Design, Part, term_name, with_distinct_names
from logitkit.formula.expressions import Learned, Variable
from logitkit.formula.function import Value
from logitkit.formula.splines import Columns
from logitkit.formula.terms import Term
from logitkit.formula.text import Words
from logitkit.matrices import Source

_SMALLEST = 1e-290


class KnownStatistics(NamedTuple):
    """What all the rows have taught, where only a sample of them is at hand."""

    learned: Learned
    totals: Mapping[str, Mapping[Any, float]]
    """By column, each level's weight."""


def learn_design(
    terms: Sequence[Term],
    columns: Mapping[str, Column],
    n_rows: int,
    place: Callable[[int], str],
    *,
    intercept: bool = True,
    every_level: bool = False,
    reference: Mapping[str, Any] | None = None,
    weights: Floats | None = None,
    known: KnownStatistics | None = None,
    learned: Learned | None = None,
) -> tuple[Design, Source]:
    """Learn the coding of the training rows, and encode them.

    `learned` has the states of the functions that have learned from the outcome.
    """
    learned = (known.learned if known else {}) | (learned or {})
    variables = [term[0] for term in terms if len(term) == 1]
    if (
        len(variables) == len(terms)
        and not reference
        and (sound := sound_numbers(variables, columns))
    ):
        design = with_distinct_names(Design.of_columns(list(sound), learned))
        return design, design.assemble(sound, n_rows)
    values: dict[Variable, Value] = {}
    codings, unused = dict[Variable, Coding](), dict(reference or {})
    in_products = {variable for term in terms if len(term) > 1 for variable in term}
    for variable in dict.fromkeys(variable for term in terms for variable in term):
        value = variable.evaluate(columns, learned)
        if isinstance(value, Factor):
            value, named = value.observed() if known is None else value, orders_levels(variable)
            for key in {variable.name, *(variable.columns if variable.labels else ())}:
                if reference and key in reference:
                    unused.pop(key, None)
                    value, named = value.led_by(find_level(reference[key], value.levels, key)), True
            codings[variable] = Levels(
                value.levels, _shares(variable, value, weights, known), named
            )
        elif isinstance(value, Columns | Words):
            kind = WordWeights if isinstance(value, Words) else BasisColumns
            codings[variable] = kind(value.fields)
        else:
            codings[variable] = Numbers(
                typical_value(value, weights) if variable in in_products else None
            )
        values[variable] = value
    factors = [variable for variable, coding in codings.items() if coding.levels is not None]
    for name in unused:
        hint = suggestion(name, [factor.name for factor in factors]) if factors else ""
        raise FormulaError(f"reference names {name!r}, which is not a factor of the model. {hint}")
    for term in terms:
        if len(term) > 1 and any(codings[variable].text for variable in term):
            raise FormulaError(f"text() cannot be part of an interaction: {term_name(term)}.")
    if every_level:
        blocks = {tuple(map(Part, term)): term for term in terms}
    else:
        pieces = independent_pieces(terms, set(factors), intercept)
        blocks = {tuple(starmap(Part, piece.items())): term for piece, term in pieces}
    inputs = {
        name: "labels" if isinstance(columns[name], Factor) else "numbers"
        for variable in codings
        for name in variable.columns
    }
    design = Design(codings, tuple(blocks), tuple(blocks.values()), learned, inputs)
    design = with_distinct_names(design)
    faults = Faults(n_rows, place, strict=True)
    for variable, value in values.items():
        for numbers in stored_numbers(value):
            size = add_extremes(numbers, variable.name, faults)
            if numbers is value and 0 < size < _SMALLEST:
                raise DataError(
                    f"{variable.name} is so small that its slope overflows. Rescale it."
                )
    return design, design.assemble(values, n_rows)


def _shares(
    variable: Variable, factor: Factor, weights: Floats | None, known: KnownStatistics | None
) -> tuple[float, ...]:
    """Each level's share of all the training rows."""
    if known is None:
        totals = np.bincount(factor.codes, weights)
    else:
        totals = np.array([known.totals[variable.columns[0]][level] for level in factor.levels])
    return tuple((totals / totals.sum()).tolist())
