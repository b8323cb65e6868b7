"""What exp(coefficient) compares, where a variable has several terms.

The coefficient of age is its log odds ratio only if nothing else in the model moves with age.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Mapping
from typing import NamedTuple

from logitkit.formula.design import Block, Design
from logitkit.formula.expressions import Variable
from logitkit.formula.terms import Term

RATIO_OF_RATIOS = "a ratio of odds ratios"


class Comparison(NamedTuple):
    """The odds ratio to show beside a column."""

    weights: Mapping[int, float] | None = None
    """Its logarithm, as a sum of the columns' coefficients. None if no one ratio holds."""
    at: str = ""
    """The values of the other variables at which it holds."""


def comparisons(design: Design, used: Container[int]) -> dict[int, Comparison]:
    """By column, for those whose coefficient is not simply a log odds ratio.

    A variable none of whose columns is `used`, since all were redundant, counts as absent.
    """
    if design.is_plain:
        return {}
    blocks = list(zip(design.terms, design.blocks, design.spans(), strict=True))
    present = {v for term, _, span in blocks if any(c in used for c in span) for v in term}
    uses = Counter(name for variable in present for name in variable.columns)
    curved = {
        variable
        for variable, coding in design.codings.items()
        if not coding.text and (coding.fields or any(uses[name] > 1 for name in variable.columns))
    }
    products: defaultdict[Variable, list[tuple[Term, Block, range]]] = defaultdict(list)
    for term, block, span in blocks:
        for variable in term if len(term) > 1 else ():
            products[variable].append((term, block, span))
    found: dict[int, Comparison] = {}
    terms = set(map(frozenset, design.terms)) if products else set()
    for term, block, span in blocks if curved or products else ():
        above = [each for each in products[term[0]] if set(term) < set(each[0])]
        partners = list(dict.fromkeys(v for each, *_ in above for v in each if v not in term))
        numeric = [each for each in partners if design.codings[each].levels is None]
        unstated = any(design.codings[each].typical is None for each in numeric)
        uncoded = any(design.codings[v].levels and not reduced for v, reduced in block)
        tangled = bool(partners) and (unstated or uncoded or len(term) > 1)
        if tangled or curved.intersection([*term, *partners]):
            found |= dict.fromkeys(span, Comparison())
        elif len(term) > 1:
            hierarchical = all(frozenset(term) - {variable} in terms for variable in term)
            at = RATIO_OF_RATIOS if hierarchical else ""
            found |= {column: Comparison({column: 1.0}, at) for column in span}
        elif partners:
            at = ", ".join(_stated(design, partner) for partner in partners)
            for level, column in enumerate(span):
                weights = {column: 1.0}
                for _, product, product_span in above:
                    weights |= _weights(design, term[0], level, product, product_span.start)
                found[column] = Comparison(weights, at)
    return found


def _stated(design: Design, variable: Variable) -> str:
    coding = design.codings[variable]
    return f"{variable.name} = {coding.levels[0] if coding.levels else f'{coding.typical:.10g}'}"


def _weights(
    design: Design, changed: Variable, level: int, block: Block, start: int
) -> dict[int, float]:
    """How a block's columns move with one variable, the others at their stated values."""
    if changed not in (part.variable for part in block):
        return {}
    weights, stride = {start: 1.0}, 1
    for part in block:
        coding = design.codings[part.variable]
        if part.variable == changed:
            moves = {level: 1.0} if part.reduced or not coding.levels else {level + 1: 1.0, 0: -1.0}
        elif coding.levels is None:
            moves = {0: coding.typical} if coding.typical else {}
        else:
            moves = {} if part.reduced else {0: 1.0}
        weights = {
            c + stride * i: w * move for c, w in weights.items() for i, move in moves.items()
        }
        stride *= design.width(part)
    return weights
