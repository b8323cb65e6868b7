"""The syntax of the expressions in a formula: their tokens, their tree, and their spelling.

A column's name is data from the first token on. No text is ever substituted into, or run as Python.
"""

import codecs
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple, TypeAlias

from logitkit.errors import FormulaError, excerpt

_DEEPEST, _MOST_PARTS = 50, 600

_NAME_CHARACTER = r"""[^\s+\-*/^:~()\[\]{},=<>!&|%'"`\\;]"""
_TOKEN = re.compile(
    rf"""\s*(?:(?:base|stats|splines|rms|survival|mgcv)::)?(?:
        (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?(?!{_NAME_CHARACTER}))
      | (?P<sign>%in%|%/%|%%|\*\*|//|[<>=!]=|&&|\|\||\.(?!{_NAME_CHARACTER})
          |[-+*/^:~()\[\]{{}},=<>!&|%])
      | (?P<name>{_NAME_CHARACTER}+)
      | (?P<quoted>`(?:[^`]|``)*`)
      | (?P<text>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")
      | (?P<stray>\S)
    )""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"""\\(?:[\\'"ntr]|x[0-9a-f]{2}|u[0-9a-f]{4}|U000[0-9a-f]{5})""")
_KEYWORDS = {"TRUE": True, "True": True, "FALSE": False, "False": False, "None": None}
_UNLESS_COLUMNS = {"T": True, "F": False, "pi": math.pi, "np.pi": math.pi}

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_LOGIC = ("|", "&")
# R's order of operations (its ?Syntax), with Python's // and % beside * and /.
_PRECEDENCE = {"|": 2, "||": 2, "&": 3, "&&": 3, **dict.fromkeys(COMPARISONS, 5), "+": 6, "-": 6}
_PRECEDENCE |= {"*": 7, "/": 7, "//": 7, "%": 7, "%%": 8, "%/%": 8, "%in%": 8, "**": 10, "^": 10}
_NOT, _UNARY, _ATOM = 4, 9, 11
_WORDS = {"and": "&", "or": "|", "in": "%in%"}  # Python's, where no column's name could stand
_SYNONYMS = {"||": "|", "&&": "&", "%%": "%", "%/%": "//", "^": "**", "!": "~"}


@dataclass(frozen=True)
class Name:
    """A column."""

    column: str


@dataclass(frozen=True)
class Constant:
    """A number, a text, a truth value or None."""

    value: float | str | None


@dataclass(frozen=True)
class Items:
    """A list, as an option of a function."""

    items: tuple["Expression", ...]


@dataclass(frozen=True)
class Call:
    """A function with its arguments."""

    function: str
    arguments: tuple["Expression", ...]
    keywords: tuple[tuple[str, "Expression"], ...] = ()


@dataclass(frozen=True)
class Operation:
    """An operator, in Python's spelling, with one operand or two."""

    sign: str
    operands: tuple["Expression", ...]


Expression: TypeAlias = Name | Constant | Items | Call | Operation


class Token(NamedTuple):
    """A piece of a formula's text. Its kind is a group of `_TOKEN`, or "end"."""

    kind: str
    text: str

    @property
    def column(self) -> str | None:
        """The name that it spells, if it spells one."""
        if self.kind == "quoted":
            return self.text[1:-1].replace("``", "`")
        return self.text if self.kind == "name" else None


class Parser:
    """Reads expressions from a text, by precedence climbing.

    `T`, `F` and `pi` are constants unless `is_column` says otherwise. With `logic_first`, `&` and
    `|` bind more tightly than comparisons, as they do in the model files of format 1.
    """

    def __init__(
        self,
        text: str,
        is_column: Callable[[str], bool] = lambda name: True,
        logic_first: bool = False,
    ) -> None:
        self._text, self._is_column = text, is_column
        self._precedence = _PRECEDENCE | dict.fromkeys(COMPARISONS if logic_first else (), 1)
        found = _TOKEN.finditer(text.rstrip())
        self._tokens = [Token(kind := str(match.lastgroup), match[kind]) for match in found]
        self._tokens += [Token("end", "")] * 2
        self._position = self._depth = self._parts = 0

    def peek(self, ahead: int = 0) -> Token:
        """A token that has not been taken yet."""
        return self._tokens[self._position + ahead]

    def take(self) -> Token:
        """The next token."""
        self._position += 1
        return self._tokens[self._position - 1]

    def outer_signs(self) -> list[str]:
        """The signs from here to a tilde or the end of these brackets, other than in inner ones.

        %in% is given as == where values follow it, and so it does not nest terms.
        """
        signs, depth = [], 0
        for place in range(self._position, len(self._tokens)):
            kind, text = self._tokens[place]
            if kind != "sign":
                continue
            depth += (text in "([{") - (text in ")]}")
            if depth < 0 or (text == "~" and not depth):
                break
            if not depth and text not in ")]}":
                following = [token.text for token in self._tokens[place + 1 : place + 3]]
                listed = following == ["c", "("] or following[0] == "["
                signs.append("==" if text == "%in%" and listed else text)
        return signs

    def accept(self, *signs: str) -> str | None:
        """Take the next token if it is one of these signs."""
        kind, text = self.peek()
        return self.take().text if kind == "sign" and text in signs else None

    def expect(self, sign: str) -> None:
        """Take this sign, or refuse the text."""
        if not self.accept(sign):
            raise self.unexpected()

    def finish(self) -> None:
        """Refuse the text if any of it is left."""
        if self.peek().kind != "end":
            raise self.unexpected()

    def unexpected(self) -> FormulaError:
        """The error for the next token."""
        kind, text = self.peek()
        cause = "it ends too soon" if kind == "end" else f"{excerpt(text, 40)} is out of place"
        return FormulaError(
            f"Cannot read {excerpt(self._text.strip())!r}: {cause}. Put a name that has spaces or "
            "signs between backticks, and arithmetic inside I()."
        )

    def descend(self, levels: int) -> None:
        """Count a bracket that opens or closes."""
        self._depth += levels
        if self._depth > _DEEPEST:
            raise FormulaError(f"The formula nests brackets more than {_DEEPEST} deep.")

    def expression(self) -> Expression:
        """A whole expression, operators included."""
        self._parts = 0
        return self._operations(0)

    def call(self) -> Expression:
        """One function with its arguments, and nothing after it."""
        self._parts = 0
        return self._atom()

    def _count(self, parts: int) -> None:
        self._parts += parts
        if self._parts > _MOST_PARTS:
            raise FormulaError(
                f"An expression in {excerpt(self._text)!r} has over {_MOST_PARTS:,} parts. Add it "
                "to the table as a column."
            )

    def _operations(self, least: int) -> Expression:
        """Those that bind at least this tightly."""
        if sign := self.accept("-", "+", "~", "!"):
            self._count(4)
            operand = self._operations(_NOT if sign == "!" else _UNARY)
            left: Expression = Operation(_SYNONYMS.get(sign, sign), (operand,))
        else:
            left = self._atom()
        compared = False
        while self._precedence.get(sign := self._next_operator(), -1) >= least:
            self.take()
            if compared and sign in COMPARISONS:
                raise FormulaError("A formula cannot chain comparisons. Write a < x & x < b.")
            self._count(2)
            compared, precedence = sign in COMPARISONS, self._precedence[sign]
            sign = _SYNONYMS.get(sign, sign)
            right = self._operations(precedence + (sign != "**"))
            left = self._among(left, right) if sign == "%in%" else Operation(sign, (left, right))
        return left

    def _next_operator(self) -> str:
        kind, text = self.peek()
        return text if kind == "sign" else _WORDS.get(text, "") if kind == "name" else ""

    def _among(self, subject: Expression, choices: Expression) -> Expression:
        """x %in% c(a, b) is x == a | x == b."""
        if not (items := choices.items if isinstance(choices, Items) else (choices,)):
            raise FormulaError("%in% needs some values, as in x %in% c('a', 'b').")
        self._count(len(items) * 2 * (1 + sum(1 for _ in walk(subject))))
        tests: list[Expression] = [Operation("==", (subject, item)) for item in items]
        return reduce(lambda left, right: Operation("|", (left, right)), tests)

    def _atom(self) -> Expression:
        kind, text = token = self.peek()
        self._count(1 if token.column is None else 2)
        if kind == "number":
            self.take()
            return Constant(int(text) if text.isdigit() and len(text) < 300 else float(text))
        if kind == "text":
            self.take()
            return Constant(_ESCAPE.sub(_unescaped, text[1:-1]))
        if bracket := self.accept("(", "["):
            listed = self._arguments("", ")" if bracket == "(" else "]")
            if listed.keywords:
                raise FormulaError("To compare two values in a formula, write ==.")
            alone = len(listed.arguments) == 1 and self.peek(-2).text != ","
            return listed.arguments[0] if bracket == "(" and alone else Items(listed.arguments)
        if (column := token.column) is None:
            raise self.unexpected()
        self.take()
        if kind == "name" and self.accept("("):
            return _simplified(self._arguments(text, ")"))
        if kind == "name" and text in _KEYWORDS:
            return Constant(_KEYWORDS[text])
        if kind == "name" and text in _UNLESS_COLUMNS and not self._is_column(text):
            return Constant(_UNLESS_COLUMNS[text])
        return Name(column)

    def _arguments(self, function: str, closing: str) -> Call:
        arguments, keywords = [], []
        self.descend(1)
        while not self.accept(closing):
            if self.peek().kind == "name" and self.peek(1) == ("sign", "="):
                keyword, _ = self.take(), self.take()
                keywords.append((keyword.text, self._operations(0)))
            else:
                arguments.append(self._operations(0))
            if self.peek() != ("sign", closing):
                self.expect(",")
        self.descend(-1)
        return Call(function, tuple(arguments), tuple(keywords))


def _unescaped(escape: re.Match[str]) -> str:
    return codecs.decode(escape[0], "unicode_escape")


def _simplified(call: Call) -> Expression:
    match call:
        case Call("Q", (Constant(column),), ()):
            return Name(str(column))
        case Call("c", items, ()):
            return Items(items)
        case Call("relevel", (Call("factor" | "as.factor" | "C", (column,), ()), *rest), options):
            return Call("relevel", (column, *rest), options)
        case Call("as.numeric", (Call("as.character", (column,), ()),), ()):
            return Call("I", (column,))
    return call


def with_dots_as(text: str, replacement: str) -> str:
    """A side of a formula, with other text for each dot that stands alone."""
    return _TOKEN.sub(
        lambda match: match[0][:-1] + replacement if match["sign"] == "." else match[0], text
    )


def split_sides(text: str) -> tuple[str, str] | None:
    """What stands before and after a formula's tilde, if it has one."""
    depth = 0
    for match in _TOKEN.finditer(text):
        if sign := match["sign"]:
            depth += (sign in "([{") - (sign in ")]}")
            if sign == "~" and not depth:
                return text[: match.start()].strip(), text[match.end() :].strip()
    return None


def parse_expression(text: str, logic_first: bool = False) -> Expression:
    """The tree of a text that holds one expression."""
    parser = Parser(text, logic_first=logic_first)
    tree = parser.expression()
    parser.finish()
    return tree


def quoted(column: str) -> str:
    """A column's name between backticks."""
    return f"`{column.replace('`', '``')}`"


def spelled(node: Expression) -> str:
    """The one spelling of a tree. It reads back the same under R's precedence and Python's."""
    match node:
        case Name(column):
            bare = column.replace(".", "_").isidentifier() and column[0] != "."
            return column if bare and column not in _KEYWORDS else quoted(column)
        case Constant(value):
            return "1e309" if value == math.inf else repr(value)
        case Items(items):
            return f"[{', '.join(map(spelled, items))}]"
        case Call(function, arguments, keywords):
            named = (f"{keyword}={spelled(value)}" for keyword, value in keywords)
            return f"{function}({', '.join([*map(spelled, arguments), *named])})"
    if len(node.operands) == 1:
        return node.sign + _operand(node.operands[0], _UNARY)
    left, right = node.operands
    precedence = _PRECEDENCE[node.sign]
    if node.sign in _LOGIC:
        least = [_ATOM if _is_comparison(side) else precedence for side in node.operands]
        return f"{_operand(left, least[0])} {node.sign} {_operand(right, min(least[1] + 1, _ATOM))}"
    first = precedence + (node.sign == "**" or node.sign in COMPARISONS)
    return (
        f"{_operand(left, first)} {node.sign} {_operand(right, precedence + (node.sign != '**'))}"
    )


def _is_comparison(node: Expression) -> bool:
    return isinstance(node, Operation) and node.sign in COMPARISONS


def _operand(node: Expression, least: int) -> str:
    """In brackets, unless it binds at least this tightly."""
    precedence = _ATOM
    if isinstance(node, Operation):
        precedence = _UNARY if len(node.operands) == 1 else _PRECEDENCE[node.sign]
    return spelled(node) if precedence >= least else f"({spelled(node)})"


def operands_of(call: Call) -> tuple[Expression, ...]:
    """The arguments that are computed from the data. The others are options."""
    return call.arguments if call.function == "te" else call.arguments[:1]


def walk(node: Expression | None) -> Iterator[Expression]:
    """A tree's nodes that are computed from the data: all but the options of its functions."""
    if node is not None:
        yield node
    if isinstance(node, Call | Operation):
        for child in operands_of(node) if isinstance(node, Call) else node.operands:
            yield from walk(child)
