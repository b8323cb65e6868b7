"""An ONNX graph, in double precision."""

import json
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from logitkit.arrays import Floats
from logitkit.data.formats import ColumnFormat
from logitkit.errors import ExportError
from logitkit.export.levels import gaps_of, numbers_of, spellings_of
from logitkit.export.program import Program
from logitkit.export.target import Key, Node, Operand, Target
from logitkit.formula.codings import LARGEST
from logitkit.version import VERSION

try:
    from onnx import TensorProto, helper, numpy_helper
except ImportError:
    raise ExportError("ONNX export needs the onnx extra: pip install 'logitkit[onnx]'.") from None

_OPERATORS = {"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div"}
_OPERATORS |= {"power": "Pow", "maximum": "Max"}


class _Graph(Target):
    """The target that builds ONNX nodes."""

    name = "ONNX"

    def __init__(self, kinds: dict[str, str], formats: Mapping[str, ColumnFormat]) -> None:
        self.formats = formats
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._kinds, self._made = kinds, dict[Any, Node]()
        self._prefix = "_" * (1 + max((len(n) - len(n.lstrip("_")) for n in kinds), default=0))

    def constant(self, value: Any) -> Node:
        self.constants.append(
            numpy_helper.from_array(np.asarray(value), f"{self._prefix}c{len(self.constants)}")
        )
        return str(self.constants[-1].name)

    def node(
        self, operator: str, *operands: Operand, output: str | None = None, **options: Any
    ) -> Node:
        key = operator, repr(operands), output, repr(options)
        if key not in self._made:
            names = [
                operand if isinstance(operand, str) else self.constant(float(operand))
                for operand in operands
            ]
            self._made[key] = output or f"{self._prefix}n{len(self.nodes)}"
            domain = "ai.onnx.ml" if operator == "LabelEncoder" else None
            self.nodes.append(
                helper.make_node(operator, names, [self._made[key]], domain=domain, **options)
            )
        return self._made[key]

    def number(self, column: str, fill: float | None = None) -> Node:
        if self.format_of(column).holds_dates:
            raise ExportError(f"ONNX has no dates, which {column} holds. Export the model as SQL.")
        value = column
        for code in self.format_of(column).missing_codes():
            value = self.node("Where", self.node("Equal", value, code), np.nan, value)
        return value if fill is None else self.node("Where", self.is_undefined(value), fill, value)

    def is_undefined(self, value: Operand) -> Node:
        return self.node("Not", self.node("Equal", value, value))

    def absent(self, column: str) -> Node:
        return self.node("Cast", self.is_undefined(self.number(column)), to=TensorProto.DOUBLE)

    def apply(self, operation: str, *operands: Operand) -> Node:
        if operation not in _OPERATORS:
            return self.node(operation.capitalize(), *operands)
        first = operands[0] if isinstance(operands[0], str) else self.constant(float(operands[0]))
        return reduce(
            lambda left, right: self.node(_OPERATORS[operation], left, right), operands[1:], first
        )

    def if_less(self, left: Operand, right: Operand, then: Operand, otherwise: Operand) -> Node:
        rest = self.node("Where", self.node("GreaterOrEqual", left, right), otherwise, np.nan)
        return self.node("Where", self.node("Less", left, right), then, rest)

    def _place(self, key: Key) -> Node:
        """A level's place; after the last for another level, and after that for a missing value."""
        other = len(key.levels)
        gap = other + 1 if key.missing is None else key.missing
        if key.column is not None and self._kinds[key.column] == "labels":
            places = dict.fromkeys(gaps_of(key), gap) | spellings_of(key)
            table: dict[str, Any] = {
                "keys_strings": list(places),
                "values_int64s": list(places.values()),
            }
            return self.node("LabelEncoder", key.column, default_int64=other, **table)
        number, known = key.number or self.number(str(key.column)), numbers_of(key)
        keys = numpy_helper.from_array(np.array(list(known), np.float64))
        place = self.node(
            "LabelEncoder",
            number,
            keys_tensor=keys,
            values_int64s=list(known.values()),
            default_int64=other,
        )
        return self.node("Where", self.is_undefined(number), self.constant(np.int64(gap)), place)

    def look_up(self, keys: Sequence[Key], table: Floats) -> Node:
        table = np.pad(table, [(0, 1)] * table.ndim, constant_values=np.nan)
        flat = self._place(keys[0])
        for key, size in zip(keys[1:], table.shape[1:], strict=True):
            flat = self.node(
                "Add", self.node("Mul", flat, self.constant(np.int64(size))), self._place(key)
            )
        return self.node("Gather", self.constant(table.ravel()), flat)

    def by_range(
        self, x: Node, edges: Sequence[float], values: Sequence[Operand], gap: float
    ) -> Node:
        found = values[0]
        for edge, value in zip(edges, values[1:], strict=True):
            found = self.node("Where", self.node("Less", x, edge), found, value)
        return self.node("Where", self.is_undefined(x), gap, found)

    def by_cell(self, cells: Sequence[Node], table: Floats) -> Node:
        strides = np.array(np.ascontiguousarray(table).strides) / table.itemsize
        steps = [
            self.apply("multiply", *pair) for pair in zip(cells, strides.tolist(), strict=True)
        ]
        flat = self.node("Cast", self.total(steps), to=TensorProto.INT64)
        return self.node("Gather", self.constant(table.ravel()), flat)

    def keep(self, columns: dict[str, Node]) -> list[Node]:
        return list(columns.values())

    def side_by_side(self, columns: Sequence[Node], output: str) -> Node:
        axis = self.constant(np.array([1]))
        return self.node(
            "Concat",
            *(self.node("Unsqueeze", column, axis) for column in columns),
            axis=1,
            output=output,
        )


def _tensor(name: str, kind: int, *width: int) -> Any:
    return helper.make_tensor_value_info(name, kind, ["rows", *width])


def _by_columns(program: Program, kinds: dict[str, str]) -> tuple[_Graph, list[Any], list[Node]]:
    graph = _Graph(kinds, program.scorer.design.formats)
    types = {"labels": TensorProto.STRING, "numbers": TensorProto.DOUBLE}
    inputs = [_tensor(name, types[kind]) for name, kind in kinds.items()]
    if not inputs:
        raise ExportError("ONNX cannot express a model that has no predictors.")
    # A model whose slopes are all zero still has to give a result for each row.
    rows = graph.node("Shape", next(iter(kinds)))
    return (
        graph,
        inputs,
        [graph.node("Expand", node, rows) for node in program.linear(graph).values()],
    )


def _by_matrix(program: Program) -> tuple[_Graph, list[Any], list[Node]]:
    likelihood, (intercepts, slopes, _) = program.scorer.predictor
    graph, starts = _Graph({}, {}), likelihood.family.reported_intercepts(intercepts)
    products = (graph.node("MatMul", "X", graph.constant(vector)) for vector in slopes)
    eta = [
        graph.apply("add", product, start)
        for product, start in zip(products, starts.tolist(), strict=True)
    ]
    return graph, [_tensor("X", TensorProto.DOUBLE, slopes.shape[1])], eta


def _classified(
    graph: _Graph, program: Program, eta: list[Node], shares: str, predicted: str
) -> list[Any]:
    """The outputs of these names: the probabilities, and the class or else an empty text."""
    classes = [*map(str, program.classes or ())]
    eta = [graph.if_less(graph.apply("abs", node), LARGEST, node, np.nan) for node in eta]
    columns = [*program.probabilities(graph, eta, [*program.spread(graph).values()]).values()]
    unscored = graph.is_undefined(graph.total(columns))
    columns = [graph.node("Where", unscored, np.nan, column) for column in columns]
    graph.side_by_side(columns, shares)
    if program.threshold is None:
        chosen = graph.node("ArgMax", shares, axis=1, keepdims=0)
    else:
        event = graph.node("GreaterOrEqual", columns[1], program.threshold)
        chosen = graph.node("Cast", event, to=TensorProto.INT64)
    chosen = graph.node("Where", unscored, graph.constant(np.int64(len(classes))), chosen)
    graph.node("Gather", graph.constant(np.array([*classes, ""], object)), chosen, output=predicted)
    return [
        _tensor(shares, TensorProto.DOUBLE, len(classes)),
        _tensor(predicted, TensorProto.STRING),
    ]


def to_onnx(program: Program) -> bytes:
    """One input per column, or the matrix X for an estimator that was fitted to an array."""
    scorer, classes = program.scorer, program.classes
    kinds = scorer.sources() | dict.fromkeys(scorer.offset_columns, "numbers")
    graph, inputs, eta = _by_matrix(program) if scorer.unnamed else _by_columns(program, kinds)
    linear, shares, predicted = (
        name + "_" * next(n for n in range(len(kinds) + 1) if name + "_" * n not in kinds)
        for name in ("linear_predictor", "probabilities", "prediction")
    )
    if classes is None:
        outputs = [_tensor(graph.node("Identity", eta[0], output=linear), TensorProto.DOUBLE)]
    else:
        outputs = _classified(graph, program, eta, shares, predicted)
    used = {name for node in graph.nodes for name in node.input}
    constants = [tensor for tensor in graph.constants if tensor.name in used]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "logitkit", inputs, outputs, constants),
        opset_imports=[helper.make_opsetid("", 20), helper.make_opsetid("ai.onnx.ml", 4)],
        ir_version=9,
        producer_name="logitkit",
        producer_version=VERSION,
    )
    helper.set_model_props(model, {"classes": json.dumps([*map(str, classes or ())])})
    return bytes(model.SerializeToString())
