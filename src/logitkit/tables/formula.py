"""From a formula's text to its outcome and terms."""

import re
from collections.abc import Callable, Sequence
from itertools import accumulate
from math import prod
from typing import Any, NamedTuple

from logitkit.errors import FormulaError, excerpt
from logitkit.tables.expressions import QUOTED, Variable

Term = tuple[Variable, ...]
"""The product of its variables."""

_LONGEST, _DEEPEST = 100_000, 50
_MOST_PRODUCTS, _MOST_IN_TERM = 50_000, 10
_NAME = re.compile(r"\s*[^\W\d]\w*\s*")
_CARET_OUTSIDE_QUOTES = re.compile(rf"({QUOTED.pattern})|\^")


class Formula(NamedTuple):
    """Terms come in order of degree, then as written."""

    outcome: Variable
    terms: tuple[Term, ...]
    intercept: bool = True


class Target(NamedTuple):
    """The formula `name ~ .`, for any column name and without the parser's import time."""

    name: str


def parse(formula: str | Target, others: Callable[[Sequence[str]], list[str]]) -> Formula:
    """`others` gives the columns that a dot stands for, from the outcome's columns."""
    if isinstance(formula, Target):
        singles = tuple((Variable.column(name),) for name in others([formula.name]))
        return Formula(Variable.column(formula.name), singles)
    if not isinstance(formula, str):
        raise FormulaError(
            f"The formula must be text, such as 'y ~ x', not {type(formula).__name__}."
        )
    if len(formula) > _LONGEST and not all(map(_NAME.fullmatch, re.split("[~+]", formula))):
        raise FormulaError(
            f"The formula has {len(formula):,} characters; the limit is {_LONGEST:,}, unless it "
            "only adds up names. Use a dot for the plain columns."
        )
    # Inside I(), Python would read ^ as exclusive or.
    text = _CARET_OUTSIDE_QUOTES.sub(lambda match: match[1] or "**", formula)
    unquoted = QUOTED.sub(lambda match: "_" * len(match[0]), text)
    if max(accumulate((c in "([{") - (c in ")]}") for c in unquoted), default=0) > _DEEPEST:
        raise FormulaError(f"The formula nests brackets more than {_DEEPEST} deep.")
    if (tilde := unquoted.find("~")) < 0 or not text[:tilde].strip():
        raise FormulaError(
            f"A formula needs an outcome and a tilde, as in 'y ~ x': {excerpt(formula)!r}."
        )
    left = [term for term in _terms(text[:tilde], []) if term]
    if len(left) != 1 or len(left[0]) != 1:
        raise FormulaError(
            f"The left of ~ must be one outcome, not {excerpt(text[:tilde].strip())!r}. "
            "Put a name that has spaces or signs between backticks."
        )
    dotted = re.search(r"(?<![\w.])\.(?![\w.])", unquoted[tilde:])
    right = _terms(text[tilde + 1 :], others(left[0][0].columns) if dotted else [])
    terms = tuple(term for term in right if term and term != left[0])
    return Formula(left[0][0], tuple(sorted(terms, key=len)), () in right)


def _terms(text: str, dot: list[str]) -> list[Term]:
    """One side of a formula. The intercept is the empty term."""
    if all(map(_NAME.fullmatch, names := text.split("+"))):
        # The parser takes long to import, and time that grows with the square of a sum's length.
        return [(), *((Variable.column(name),) for name in dict.fromkeys(map(str.strip, names)))]
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    parser = DefaultFormulaParser(feature_flags=DefaultFormulaParser.FeatureFlags.NONE)
    try:
        context = {"__formulaic_variables_available__": dot}
        if re.search(r"[*:/%]", text):
            _count_terms(parser.get_ast(text, context=context), len(dot))
        parsed: Any = parser.get_terms(text, context=context)
        return [_term(term.factors) for term in parsed.root]
    except FormulaError:
        raise
    except (
        FormulaicError,
        AttributeError,  # from brackets that do not match
        SyntaxError,
        ValueError,
        TypeError,
        LookupError,
        RecursionError,
    ) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise FormulaError(
            f"Cannot read {excerpt(text.strip())!r} in the formula: {cause}. "
            "Put a name that has spaces or signs between backticks."
        ) from None


def _count_terms(node: Any, dot: int) -> int:
    """At least as many as expanding it would go through. Refuses it before that is tried."""
    total = 0
    while (sign := getattr(getattr(node, "operator", None), "symbol", "")) in ("+", "-"):
        node, *others = node.args  # a long sum is too deep to recurse into
        total += sum(_count_terms(other, dot) for other in others)
    if sign == "**":
        power = str(getattr(node.args[1], "token", "1"))
        times = int(power) if power.isdecimal() else 1
        made = (
            _count_terms(node.args[0], dot) ** times
            if times <= _MOST_IN_TERM
            else _MOST_PRODUCTS + 1
        )
    elif sign and sign != ".":
        made = prod(_count_terms(own, dot) + (sign != ":") for own in node.args)
    else:
        return total + (dot if sign or getattr(node, "token", "") == "." else 1)
    if made + total > _MOST_PRODUCTS + dot:
        raise FormulaError(
            f"Expanding the formula would take over {_MOST_PRODUCTS:,} products of terms."
        )
    return int(total + made)


def _term(factors: Sequence[Any]) -> Term:
    variables = []
    for factor in factors:
        if factor.eval_method.value == "lookup":
            variables.append(Variable.column(factor.expr))
        elif factor.eval_method.value == "python":
            variables.append(Variable.parse(factor.expr))
        elif factor.expr != "1":
            raise FormulaError(
                f"To multiply by {factor.expr} in a formula, write I({factor.expr} * x)."
            )
    if len(variables) > _MOST_IN_TERM:
        raise FormulaError(
            f"An interaction has {len(variables)} variables; the limit is {_MOST_IN_TERM}."
        )
    return tuple(variables)
