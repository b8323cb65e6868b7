"""From a formula's text to its outcome and terms, by Wilkinson and Rogers' algebra."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import NamedTuple, Protocol, TypeAlias, TypeGuard

from logitkit.errors import FormulaError, excerpt
from logitkit.formula.expressions import Variable, options_of
from logitkit.formula.functions import function_of
from logitkit.formula.grammar import Combination, Node, Random, Reader, Role
from logitkit.formula.roles import role_name
from logitkit.formula.syntax import (
    Call,
    Expression,
    Name,
    Operation,
    Parser,
    quoted,
    spelled,
    split_sides,
    walk,
)

Term = tuple[Variable, ...]
"""The product of its variables."""

_LONGEST = 100_000
_MOST_PRODUCTS, _MOST_IN_TERM = 50_000, 10
_HAS_ROLE = re.compile(r"(offset|strata|cluster|cbind)\s*\(")


class RandomTerm(NamedTuple):
    """Effects that differ from group to group, as in (1 + x | g)."""

    group: tuple[str, ...]
    """The columns whose combinations are the groups."""
    slopes: tuple[Term, ...]
    intercept: bool
    correlated: bool


class Formula(NamedTuple):
    """An outcome and its terms, which come in order of degree and then as written."""

    outcome: Variable
    terms: tuple[Term, ...]
    intercept: bool = True
    dotted: tuple[str, ...] = ()
    """The columns that only a dot brought in."""
    random: tuple[RandomTerm, ...] = ()

    @property
    def predictors(self) -> list[Variable]:
        """The variables of the terms and of the random slopes."""
        terms = [*self.terms, *(slope for term in self.random for slope in term.slopes)]
        return list(dict.fromkeys(variable for term in terms for variable in term))

    @property
    def _grouping(self) -> list[Variable]:
        names = dict.fromkeys(name for term in self.random for name in term.group)
        return [Variable.of(Call("C", (Name(name),))) for name in names]

    @property
    def features(self) -> set[str]:
        """The kinds of term that it has and that some options exclude."""
        kinds = {
            "a random term": bool(self.random),
            "no random term": not self.random,
            "a smooth term": any(each.smooth for term in self.terms for each in term),
        }
        return {kind for kind, present in kinds.items() if present}

    @property
    def inputs(self) -> list[str]:
        """The columns that the terms use."""
        variables = [*self.predictors, *self._grouping]
        return list(dict.fromkeys(name for variable in variables for name in variable.columns))

    @property
    def variables(self) -> list[Variable]:
        """The outcome, and the variables of the terms."""
        return list(dict.fromkeys([self.outcome, *self.predictors, *self._grouping]))


class Target(NamedTuple):
    """The formula `name ~ .`, for a name as it stands."""

    name: str


class Namespace(Protocol):
    """The columns that a formula may name."""

    def has(self, name: str) -> bool: ...
    def resolve(self, name: str) -> str: ...


Dot: TypeAlias = Callable[[Sequence[str], Sequence[str]], list[str]]
"""Gives a dot's columns, from those of the outcome and those that the formula names."""


def parse(formula: str | Target, table: Namespace, dot: Dot) -> Formula:
    """Read a formula, and expand it into terms."""
    text = f"{quoted(formula.name)} ~ ." if isinstance(formula, Target) else formula
    if not isinstance(text, str):
        raise FormulaError(f"The formula must be text, such as 'y ~ x', not {type(text).__name__}.")
    if len(text) > _LONGEST and any(sign in text for sign in "(*:/^{"):
        raise FormulaError(
            f"The formula has {len(text):,} characters; the limit is {_LONGEST:,}, unless it "
            "only adds up names. Use a dot for the plain columns."
        )
    if "~" not in text or text.lstrip().startswith("~"):
        raise FormulaError(
            f"A formula needs an outcome and a tilde, as in 'y ~ x': {excerpt(text)!r}."
        )
    reader = Reader(Parser(text, table.has))
    outcome, right = reader.sides()
    named = dict.fromkeys(name for variable in reader.variables for name in variable.columns)
    spelling = {table.resolve(name): name for name in named}  # a file's header may differ in case
    right, added = _without_added(right)
    random = [each for each in added if isinstance(each, RandomTerm)]
    grouping = [name for term in random for name in term.group]
    found = dot([*outcome.columns, *grouping], list(named)) if reader.dotted else []
    if outcome.smooth or set(outcome.columns) & set(grouping):
        raise FormulaError(f"The outcome {outcome.name} cannot be smooth, or a grouping factor.")
    _require_row_by_row(outcome)
    expansion = _Expansion([spelling.get(name, name) for name in found], reader.dotted)
    terms = expansion.terms(right, intercept=True)
    _require_low_degree(terms)
    predictors = (term for term in terms.values() if term and term != (outcome,))
    return Formula(
        outcome,
        tuple(sorted(predictors, key=len)),
        frozenset() in terms,
        tuple(name for name in found if name not in spelling),
        tuple(random),
    )


def _require_row_by_row(outcome: Variable) -> None:
    """A model keeps no constants of its outcome, so later rows would get other classes."""
    for node in walk(outcome.tree):
        if isinstance(node, Call) and function_of(node).depends_on_other_rows(options_of(node)):
            raise FormulaError(
                f"The outcome cannot use {spelled(node)}, which would mean something else on "
                "other rows. Write its limits as numbers, as in (x > 5) or cut(x, [5, 10])."
            )


def formula_roles(formula: str | Target) -> dict[str, str]:
    """The keywords that a formula gives by offset(), strata(), cluster() and cbind()."""
    if not isinstance(formula, str) or not _HAS_ROLE.search(formula) or len(formula) > _LONGEST:
        return {}
    if not (split_sides(formula) or ("",))[0]:
        return {}  # `parse` refuses it
    reader = Reader(Parser(formula))
    arguments: dict[str, list[Expression]] = {}
    for each in _without_added(reader.sides()[1])[1]:
        if isinstance(each, Role):
            arguments.setdefault(each.keyword, []).extend(each.arguments)
    roles = {} if reader.trials is None else {"trials": role_name(reader.trials)}
    for keyword, (first, *others) in arguments.items():
        if keyword == "offset":
            first = reduce(lambda left, right: Operation("+", (left, right)), others, first)
        elif not all(isinstance(each, Name) for each in (first, *others)):
            raise FormulaError(f"{keyword}() takes the names of columns.")
        elif others:
            first = Call("strata", (first, *others))
        roles[keyword] = role_name(first)
    return roles


def _is_sum(node: Node) -> TypeGuard[Combination]:
    return isinstance(node, Combination) and node.signs[0] in ("+", "-")


def _without_added(right: Node) -> tuple[Node, list[RandomTerm | Role]]:
    """Take out the random terms and the roles, which can only be added to the other terms."""
    added: dict[RandomTerm | Role, None] = {}

    def rest(node: Combination) -> Combination:
        signs, operands = list[str](), list[Node]()
        for sign, operand in zip(node.signs, node.operands, strict=True):
            if isinstance(operand, Random | Role):
                for each in _random_terms(operand) if isinstance(operand, Random) else [operand]:
                    if sign == "+":
                        added[each] = None
                    elif added.pop(each, sign) == sign:
                        raise FormulaError("A random term or an offset is removed, but not there.")
                continue
            if sign == "+" and _is_sum(operand) and not (operand := rest(operand)).signs:
                continue
            signs.append(sign)
            operands.append(operand)
        return Combination(signs, operands)

    terms = rest(right if _is_sum(right) else Combination(["+"], [right]))
    return terms if terms.signs else 1, list(added)


def _random_terms(node: Random) -> list[RandomTerm]:
    """One for each grouping factor: a/b makes those of a and of a:b."""
    effects = _Expansion([], False).terms(node.effects, intercept=True)
    slopes = tuple(sorted(filter(None, effects.values()), key=len))
    if unfit := [each.name for slope in slopes for each in slope if each.smooth or each.words]:
        raise FormulaError(f"{unfit[0]} cannot be a random slope. Use by, or a plain column.")
    groups = list(_Expansion([], False).terms(node.groups).values())
    columns = (each.tree is None or each.labels for group in groups for each in group)
    if not groups or not all(groups) or not all(columns):
        raise FormulaError("The right of | must name columns, as in (1 | g) or (1 | a/b).")
    return [
        RandomTerm(
            tuple(each.columns[0] for each in group),
            slopes,
            frozenset() in effects,
            node.correlated,
        )
        for group in groups
    ]


def parse_term(text: str) -> frozenset[Variable] | None:
    """The variables of the one term that a text spells, if it spells one."""
    try:
        right = Reader(Parser(f"y ~ {text}")).sides()[1]
        terms = list(_Expansion([], True).terms(right))
    except FormulaError:
        return None
    return terms[0] if len(terms) == 1 else None


_Terms: TypeAlias = dict[frozenset[Variable], Term]
"""Terms in order. a:b and b:a are one, and the intercept is the empty one."""


class _Expansion:
    """Multiplies a formula out."""

    def __init__(self, dot: Sequence[str], dotted: bool) -> None:
        self._dot, self._dotted = [(Variable.column(name),) for name in dot], dotted
        self._products_left = _MOST_PRODUCTS + len(dot)

    def terms(self, node: Node, intercept: bool = False) -> _Terms:
        """With `intercept`, there is one until the formula removes it."""
        start = _ordered([()] if intercept else [])
        if node is None:
            return start | _ordered(self._dot)
        if isinstance(node, int):
            return _ordered([()] * node)
        if isinstance(node, Variable):
            return start | _ordered([(node,)])
        if isinstance(node, Random):
            raise FormulaError("A random term such as (1 | g) can only be added to the others.")
        if isinstance(node, Role):
            raise FormulaError(f"{node.keyword}() can only be added to the other terms.")
        if node.signs[0] in ("+", "-"):
            return self._sum(start, node)
        terms = self.terms(node.operands[0])
        if node.signs == ["^"] and isinstance(power := node.operands[1], int):
            return start | self._power(terms, power)
        _require_distinct(node)
        for sign, operand in zip(node.signs, node.operands[1:], strict=True):
            terms = self._combined(terms, sign, self.terms(operand))
        return start | terms

    def _sum(self, terms: _Terms, node: Combination) -> _Terms:
        for sign, operand in zip(node.signs, node.operands, strict=True):
            if operand == 0:  # adding no intercept is taking it away
                sign, operand = "-" if sign == "+" else "+", 1
            if sign == "+":
                if _is_sum(operand):
                    # A 0 or a -1 in brackets removes the intercept of the whole sum.
                    added = self.terms(operand, intercept=frozenset() in terms)
                    terms.pop(frozenset(), None)
                else:
                    added = self.terms(operand)
                for key, term in added.items():
                    terms.setdefault(key, term)
                continue
            removed = [terms.pop(key, None) for key in self.terms(operand)]
            if isinstance(operand, Variable) and removed == [None] and not self._dotted:
                raise FormulaError(
                    f"In a formula - removes a term, and {operand.name} is not among the terms. "
                    "For a difference, write I(a - b)."
                )
        return terms

    def _combined(self, left: _Terms, sign: str, right: _Terms) -> _Terms:
        if sign == ":":
            return self._crossed(left, right)
        if sign == "*":
            return _ordered([*left.values(), *right.values(), *self._crossed(left, right).values()])
        outer, inner = (left, right) if sign == "/" else (right, left)
        whole = _ordered([tuple(dict.fromkeys(each for term in outer.values() for each in term))])
        return _ordered([*outer.values(), *self._crossed(whole, inner).values()])

    def _power(self, base: _Terms, power: int) -> _Terms:
        terms = base
        for _ in range(min(power, len(base)) - 1):
            terms = self._crossed(terms, base)
        return terms

    def _crossed(self, left: _Terms, right: _Terms) -> _Terms:
        self._products_left -= len(left) * len(right)
        if self._products_left < 0:
            raise FormulaError(
                f"Expanding the formula would take over {_MOST_PRODUCTS:,} products of terms."
            )
        terms = _ordered(tuple(dict.fromkeys(a + b)) for a in left.values() for b in right.values())
        if len(terms) == 1:  # a long a:b:c:... is refused before it takes long
            _require_low_degree(terms)
        return terms


def _require_low_degree(terms: _Terms) -> None:
    if (degree := max(map(len, terms), default=0)) > _MOST_IN_TERM:
        raise FormulaError(f"An interaction has {degree} variables; the limit is {_MOST_IN_TERM}.")


def _ordered(terms: Iterable[Term]) -> _Terms:
    """The first spelling of each."""
    distinct: _Terms = {}
    for term in terms:
        distinct.setdefault(frozenset(term), term)
    return distinct


def _require_distinct(product: Combination) -> None:
    seen = set()
    for operand in product.operands:
        if isinstance(operand, Variable):
            if operand in seen:
                raise FormulaError(
                    f"Crossing {operand.name} with itself adds nothing. For its square, write "
                    f"I({operand.code or spelled(Name(operand.name))}^2)."
                )
            seen.add(operand)
