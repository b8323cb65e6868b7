"""The grammar of a formula: from its text to a tree of sums, products and variables."""

from dataclasses import dataclass
from itertools import takewhile
from typing import TypeAlias

from logitkit.errors import FormulaError, excerpt
from logitkit.formula.expressions import Variable
from logitkit.formula.syntax import (
    COMPARISONS,
    Call,
    Constant,
    Expression,
    Name,
    Operation,
    Parser,
    spelled,
)

_OPERATORS = (("*", "/", "%in%"), (":",))  # between sums and powers, the loosest first
_ROLES = ("offset", "strata", "cluster")
_CONDITIONS = {*COMPARISONS, "&", "&&", "!"}


@dataclass(frozen=True)
class Combination:
    """Operands joined from left to right. The first sign of a sum is that of its first operand."""

    signs: list[str]
    operands: list["Node"]


@dataclass(frozen=True)
class Random:
    """The two sides of a random term."""

    effects: "Node"
    groups: "Node"
    correlated: bool


@dataclass(frozen=True)
class Role:
    """What R writes as a term, and `fit` takes as a keyword."""

    keyword: str
    arguments: tuple[Expression, ...]


Node: TypeAlias = Combination | Random | Role | Variable | int | None
"""An integer is 0, 1 or a power. None is the dot."""


class Reader:
    """The grammar of the terms. What is inside a function's brackets goes to the parser."""

    def __init__(self, parser: Parser) -> None:
        self._parser, self.dotted = parser, False
        self.variables: list[Variable] = []
        self.trials: Expression | None = None

    def sides(self) -> tuple[Variable, Node]:
        outcome = self._outcome()
        if not isinstance(outcome, Variable) or not self._parser.accept("~"):
            raise FormulaError(
                "The left of ~ must be one outcome. Put a name that has spaces or signs, or is a "
                "number, between backticks, and arithmetic inside I()."
            )
        right = 1 if self._parser.peek().kind == "end" else self._right()
        if self._parser.accept("|", "||"):
            raise FormulaError("A random term needs its own brackets, as in y ~ x + (1 | g).")
        self._parser.finish()
        return outcome, right

    def _outcome(self) -> Node:
        parser = self._parser
        if (parser.peek(), parser.peek(1)) == (("name", "cbind"), ("sign", "(")):
            return self._counts(parser.call())
        signs = parser.outer_signs()
        bare = signs == ["/"] or _CONDITIONS.intersection(signs)
        return self._variable(parser.expression()) if bare else self._operand()

    def _counts(self, call: Expression) -> Variable:
        """cbind(events, others): the events, out of their sum."""
        assert isinstance(call, Call)
        if len(sides := [*call.arguments, *(value for _, value in call.keywords)]) != 2:
            raise FormulaError(
                "cbind() takes two counts: the events, and the others. For more classes, give each "
                "its own row, with the count in weights."
            )
        events, others = sides
        match others:
            case Operation("-", (total, taken)) if taken == events:
                self.trials = total
            case _:
                self.trials = Operation("+", (events, others))
        return self._variable(events)

    def _right(self) -> Node:
        signs = self._parser.outer_signs()
        if not _CONDITIONS.intersection(signs):
            return self._sum()
        if signs[0] not in COMPARISONS or signs[1:] not in ([], ["-"]):
            raise FormulaError(
                "Among other terms a comparison needs its own brackets, as in y ~ x + (age > 50)."
            )
        return self._variable(self._parser.expression())

    def _variable(self, tree: Expression) -> Variable:
        variable = Variable.column(tree.column) if isinstance(tree, Name) else Variable.of(tree)
        self.variables.append(variable)
        return variable

    def _bracketed(self) -> Node:
        """A comparison, a sum of terms, or a random term."""
        parser = self._parser
        signs = parser.outer_signs()
        after_bar = takewhile(lambda sign: sign not in ("|", "||"), reversed(signs))
        if _CONDITIONS.intersection(after_bar):
            return self._variable(parser.expression())
        dotted, self.dotted = self.dotted, False
        inner = self._sum()
        if bar := parser.accept("|", "||"):
            inner = Random(inner, self._sum(), bar == "|")
            if self.dotted:
                raise FormulaError("A random term cannot hold a dot. Name its columns.")
        self.dotted |= dotted
        return inner

    def _sum(self) -> Node:
        signs, operands = list[str](), list[Node]()
        while (sign := self._parser.accept("+", "-")) or not operands:
            while further := self._parser.accept("+", "-"):
                sign = "+" if further == sign else "-"
            signs.append(sign or "+")
            operands.append(self._product(0))
        return operands[0] if signs == ["+"] else Combination(signs, operands)

    def _product(self, level: int) -> Node:
        if level == len(_OPERATORS):
            return self._power()
        signs, operands = list[str](), [self._product(level + 1)]
        while sign := self._parser.accept(*_OPERATORS[level]):
            signs.append(sign)
            operands.append(self._product(level + 1))
        return Combination(signs, operands) if signs else operands[0]

    def _power(self) -> Node:
        base = self._operand()
        if not self._parser.accept("^", "**"):
            return base
        kind, power = self._parser.peek()
        if isinstance(base, Variable):
            name, power = base.code or spelled(Name(base.name)), power if kind == "number" else "2"
            raise FormulaError(
                f"In a formula ^ crosses terms, so {name}^{power} would be {name} again. For a "
                f"power, write I({name}^{power})."
            )
        if kind != "number" or not power.isdigit() or len(power) > 9 or not int(power):
            raise self._parser.unexpected()
        return Combination(["^"], [base, int(self._parser.take().text)])

    def _operand(self) -> Node:
        parser, token = self._parser, self._parser.peek()
        if parser.accept("."):
            self.dotted = True
            return None
        if parser.accept("("):
            parser.descend(1)
            inner = self._bracketed()
            parser.expect(")")
            parser.descend(-1)
            return inner
        if token.kind == "number":
            if parser.take().text not in ("0", "1"):
                raise FormulaError(
                    f"Arithmetic with {excerpt(token.text)} belongs inside I(), as in "
                    f"I(x / {excerpt(token.text)}). A column of that name needs backticks."
                )
            return int(token.text)
        if parser.accept("{"):
            variable = Variable.of(parser.expression())
            parser.expect("}")
        elif token.kind == "name" and parser.peek(1) == ("sign", "("):
            tree = parser.call()
            if (
                isinstance(tree, Call)
                and tree.function in ("s", "te")
                and "by" in dict(tree.keywords)
            ):
                return self._by(tree)
            if isinstance(tree, Call) and tree.function in _ROLES:
                if not tree.arguments or tree.keywords:
                    raise FormulaError(f"{tree.function}() takes a column, and no options.")
                return Role(tree.function, tree.arguments)
            return self._variable(tree)
        elif (column := token.column) is not None:
            parser.take()
            variable = Variable.column(column)
        else:
            raise parser.unexpected()
        self.variables.append(variable)
        return variable

    def _by(self, call: Call) -> Node:
        """s(x, by=g) is g + s(x):g. Each curve averages zero, so g has to carry their levels."""
        keywords = dict(call.keywords)
        match keywords.pop("by"):
            case Name(column) | Constant(str() as column):
                factor = Variable.column(column)
            case expression:
                factor = Variable.of(expression)
        curve = Variable.of(Call(call.function, call.arguments, tuple(keywords.items())))
        self.variables += [curve, factor]
        return Combination(["+", "+"], [factor, Combination([":"], [curve, factor])])
