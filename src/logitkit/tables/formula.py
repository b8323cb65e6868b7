"""From a formula's text to its outcome and terms."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from logitkit.errors import FormulaError
from logitkit.tables.expressions import QUOTED, Variable

Term = tuple[Variable, ...]
"""The product of its variables."""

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
    # Inside I(), Python would read ^ as exclusive or.
    text = _CARET_OUTSIDE_QUOTES.sub(lambda match: match[1] or "**", formula)
    unquoted = QUOTED.sub(lambda match: "_" * len(match[0]), text)
    if (tilde := unquoted.find("~")) < 0 or not text[:tilde].strip():
        raise FormulaError(f"A formula needs an outcome and a tilde, as in 'y ~ x': {formula!r}.")
    left = _terms(f"0 + {text[:tilde]}", [])
    if len(left) != 1 or len(left[0]) != 1:
        raise FormulaError(
            f"The left of ~ must be one outcome, not {text[:tilde].strip()!r}. "
            "Put a name that has spaces or signs between backticks."
        )
    dotted = re.search(r"(?<![\w.])\.(?![\w.])", unquoted[tilde:])
    right = _terms(text[tilde + 1 :], others(left[0][0].columns) if dotted else [])
    terms = tuple(term for term in right if term and term != left[0])
    return Formula(left[0][0], tuple(sorted(terms, key=len)), () in right)


def _terms(text: str, dot: list[str]) -> list[Term]:
    """One side of a formula. The intercept is the empty term."""
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    parser = DefaultFormulaParser(feature_flags=DefaultFormulaParser.FeatureFlags.NONE)
    try:
        parsed: Any = parser.get_terms(text, context={"__formulaic_variables_available__": dot})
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
            f"Cannot read {text.removeprefix('0 + ').strip()!r} in the formula: {cause}. "
            "Put a name that has spaces or signs between backticks."
        ) from None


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
    return tuple(variables)
