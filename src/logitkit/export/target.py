"""The few operations that a target language has to offer."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from logitkit.arrays import Floats
from logitkit.data.formats import ColumnFormat
from logitkit.errors import ExportError

Node: TypeAlias = str
"""A value in each row. It is undefined (NULL or NaN) where the row cannot be scored."""
Operand: TypeAlias = Node | float


class Key(NamedTuple):
    """What picks a level: a column of labels, or a number that is worked out."""

    column: str | None
    number: Node | None
    levels: tuple[Any, ...]
    missing: int | None = None
    """The place that a missing value picks, if it is imputed."""
    format: ColumnFormat = ColumnFormat()
    exact: bool = False
    """Whether only a level's own spelling picks it."""


class Target(ABC):
    """A language that a model can be exported to. Operations are named as NumPy names them."""

    name: str
    formats: Mapping[str, ColumnFormat]

    @abstractmethod
    def number(self, column: str, fill: float | None = None) -> Node:
        """A numeric input, with `fill` where it is missing."""

    @abstractmethod
    def absent(self, column: str) -> Node:
        """1 where a numeric input is missing, and 0 elsewhere."""

    @abstractmethod
    def apply(self, operation: str, *operands: Operand) -> Node:
        """add, subtract, multiply, divide, power, a function of one number, or a date's part."""

    @abstractmethod
    def if_less(self, left: Operand, right: Operand, then: Operand, otherwise: Operand) -> Node:
        """Undefined if the comparison is."""

    @abstractmethod
    def look_up(self, keys: Sequence[Key], table: Floats) -> Node:
        """The table has an axis per key, ending with any other level. NaN is undefined."""

    @abstractmethod
    def keep(self, columns: dict[str, Node]) -> list[Node]:
        """Make these results, and give the nodes that stand for them from here on."""

    def titled(self, name: str, value: Operand) -> Operand:
        """A term's part of the sum, under its name where the language has comments."""
        return value

    def reused(self, name: str, value: Node) -> Node:
        """A value that is worked out once, however often it is mentioned."""
        return value

    @abstractmethod
    def by_range(
        self, x: Node, edges: Sequence[float], values: Sequence[Operand], gap: float
    ) -> Node:
        """The first value below the first edge, the second from there on, and so on."""

    @abstractmethod
    def by_cell(self, cells: Sequence[Node], table: Floats) -> Node:
        """The table's value at these places, which are whole numbers."""

    def number_within(self, column: str) -> Node:
        """The number in a label such as <0.5."""
        raise ExportError(f"{self.name} cannot take the numbers out of the labels of {column}.")

    def words(self, column: str, idf: Mapping[str, float], slopes: Floats) -> Node:
        """The product of a text's tf-idf weights with these slopes."""
        raise ExportError(f"{self.name} cannot split {column} into words. Export the model as SQL.")

    def format_of(self, column: str) -> ColumnFormat:
        """How a column was read in training."""
        return self.formats.get(column, ColumnFormat())

    def total(self, nodes: Sequence[Operand]) -> Node:
        """Added in halves, as parsers limit the depth of an expression."""
        if len(nodes) > 30:
            middle = len(nodes) // 2
            return self.apply("add", self.total(nodes[:middle]), self.total(nodes[middle:]))
        return self.apply("add", *nodes)

    def clip(self, value: Operand, low: float, high: float) -> Node:
        """Within these limits."""
        return self.if_less(value, low, low, self.if_less(high, value, high, value))

    def bounded_exp(self, value: Operand, low: float, high: float) -> Node:
        """Of the value within these limits."""
        return self.apply("exp", self.clip(value, low, high))
