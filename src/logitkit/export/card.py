"""A scorecard as SQL that a person can check against the printed card."""

import re
from math import isnan

import numpy as np

from logitkit.export.bins import by_level
from logitkit.export.program import Program
from logitkit.export.sql import SqlTarget, checked_dialect, label_literal, quoted_name
from logitkit.export.target import Node, Operand
from logitkit.formula.edges import exact_text
from logitkit.prediction.card import Characteristic

_TOKENS = re.compile(r"""'(?:[^']|'')*'|"(?:[^"]|"")*"|CASE\b| (?:WHEN|ELSE|END)\b""")
_DECIMAL_DIGITS = 15  # up to which every database turns a decimal into the nearest double


class _PlainNumbers(SqlTarget):
    """Writes short numbers as people do."""

    def literal(self, value: Operand) -> str:
        if isinstance(value, str):
            return value
        if isnan(value):
            return "NULL"
        text = exact_text(value)
        return text if len(text) <= _DECIMAL_DIGITS else super().literal(value)


def _indented(case: str) -> str:
    """Each branch of each CASE on a line of its own."""
    depth = 0

    def on_its_line(found: re.Match[str]) -> str:
        nonlocal depth
        token = found[0]
        depth += (token == "CASE") - (token == " END")
        return f"\n{'  ' * (depth + 2)}{token[1:]}" if token[0] == " " else token

    return _TOKENS.sub(on_its_line, case)


def _by_range(sql: SqlTarget, value: Node, each: Characteristic) -> Node:
    binning, points = each.binning, each.points.tolist()
    special = zip(binning.special, points[binning.n_ordinary :], strict=False)
    arms = [
        ("IS NULL", points[-1]),
        *((f"= {sql.literal(code)}", given) for code, given in special),
        *((f"< {sql.literal(edge)}", points[at]) for at, edge in enumerate(binning.edges)),
    ]
    whens = " ".join(f"WHEN {value} {test} THEN {given}" for test, given in arms)
    return f"CASE {whens} ELSE {points[binning.n_ordinary - 1]} END"


def card_sql(program: Program, table: str, dialect: str) -> str:
    """It gives the prediction, the probabilities, the points and their parts, then the table."""
    scorer, card = program.scorer, program.scorer.card
    assert card is not None
    assert program.classes is not None
    sql = _PlainNumbers(checked_dialect(dialect), scorer.design.formats, [*scorer.sources()])
    stages: dict[str, dict[str, Node]] = {}

    def keep(stage: str, name: str, value: Node) -> Node:
        stages.setdefault(stage, {})[name := sql.unique_name(name)] = value
        return f"t.{quoted_name(name)}"

    values = {
        column: keep("card_values", f"value_{column}", sql.number(column))
        for column, binning, _ in scorer.characteristics
        if not binning.levels
    }
    parts = [str(card.base(scorer.predictor.coefficients))]
    for each in scorer.characteristics:
        if each.binning.levels:
            unseen = np.nan if program.unseen == "error" else 0.0
            case = by_level(sql, each.column, each.binning, each.points.tolist(), unseen)
        else:
            case = _by_range(sql, values[each.column], each)
        parts.append(keep("card_points", f"points_{each.column}", _indented(case)))
    points = keep("card_total", "points", "\n      + ".join(parts))
    offset, factor = (f"CAST({x!r} AS DOUBLE PRECISION)" for x in (card.offset, card.factor))
    eta = keep("card_odds", "linear_predictor", f"({offset} - {points}) / {factor}")
    other, event = program.classes
    shares = [
        keep("card_probabilities", f"probability_{label}", f"1 / (1 + {_exp(sql, sign + eta)})")
        for label, sign in ((other, ""), (event, "-"))
    ]
    wins = f"> {shares[0]}" if program.threshold is None else f">= {program.threshold!r}"
    choice = f"WHEN TRUE THEN {label_literal(event)} WHEN FALSE THEN {label_literal(other)}"
    keep("card_prediction", "prediction", f"CASE {shares[1]} {wins} {choice} END")
    return _query(table, stages)


def _exp(sql: SqlTarget, value: Node) -> Node:
    """PostgreSQL raises where it would overflow."""
    return sql.bounded_exp(value, -300.0, 300.0)


def _query(table: str, stages: dict[str, dict[str, Node]]) -> str:
    """Results come before the table's columns, so that none of those can stand in for one."""
    source, steps = ".".join(map(quoted_name, table.split("."))), []
    for stage, columns in stages.items():
        listed = "".join(
            f"    {value} AS {quoted_name(name)},\n" for name, value in columns.items()
        )
        name = f"{stage}_" if stage == table.lower() else stage
        steps.append(f"{name} AS (\n  SELECT\n{listed}    t.*\n  FROM {source} AS t\n)")
        source = name
    return f"WITH {', '.join(steps)}\nSELECT * FROM {source}\n"
