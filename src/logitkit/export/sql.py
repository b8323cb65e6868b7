"""One SELECT, for DuckDB, PostgreSQL or SQLite."""

import re
from collections.abc import Sequence
from math import isnan
from typing import Any

import numpy as np

from logitkit.arrays import Floats
from logitkit.errors import ExportError, require_choice
from logitkit.export.program import Program
from logitkit.export.target import Key, Node, Operand, Target
from logitkit.tables.cells import MISSING
from logitkit.tables.imputation import MISSING_LEVEL

_DIALECTS = {"duckdb": "DuckDB", "postgresql": "PostgreSQL", "sqlite": "SQLite"}
_SIGNS = {"add": " + ", "subtract": " - ", "multiply": " * "}
# A loader may have turned such labels into booleans, which then read as these.
_TRUTHS = dict.fromkeys(("yes", "y", "true", "t"), ("true", "1"))
_TRUTHS |= dict.fromkeys(("no", "n", "false", "f"), ("false", "0"))
_MOST_CLASSES = 100
_MOST_CHARACTERS = 10**8
_LONGEST_NAME = 63  # bytes; PostgreSQL cuts longer ones short


def _quoted(text: object, mark: str) -> str:
    if "\0" in str(text):
        raise ExportError(f"SQL cannot hold the zero character in {text!r}.")
    return mark + str(text).replace(mark, 2 * mark) + mark


def _case(arms: Sequence[tuple[str, str]], otherwise: str = "NULL", subject: str = "") -> str:
    whens = " ".join(f"WHEN {condition} THEN {value}" for condition, value in arms)
    rest = "" if otherwise == "NULL" else f" ELSE {otherwise}"
    return f"CASE {subject}{' ' * bool(subject)}{whens}{rest} END" if arms else otherwise


class _Sql(Target):
    def __init__(self, dialect: str, table: str, inputs: Sequence[str]) -> None:
        self.name, self._dialect = _DIALECTS[dialect], dialect
        self._source = ".".join(_quoted(part, '"') for part in table.split(".")) + " AS t"
        self._taken, self._alias, self.query = {name.casefold() for name in inputs}, "t", ""

    def literal(self, value: Operand) -> str:
        if isinstance(value, str):
            return value
        if isnan(value):
            return "CAST(NULL AS DOUBLE PRECISION)"
        # Without an exponent, DuckDB would read a decimal of limited range.
        text = repr(float(value))
        text = text if "e" in text else f"{text.removesuffix('.0')}e0"
        return f"({text})" if text[0] == "-" else text

    def _column(self, name: str) -> str:
        # SQLite takes a bare quoted name that matches no column for a string.
        return f"{self._alias}.{_quoted(name, chr(34))}"

    def number(self, column: str, fill: float | None = None) -> Node:
        own = self._column(column)
        if self._dialect == "duckdb":
            value = f"NULLIF(TRY_CAST({own} AS DOUBLE), 'NaN')"
        elif self._dialect == "sqlite":  # it would cast a word to 0
            value = _case([(f"CAST({own} AS REAL) = {own}", f"CAST({own} AS REAL)")])
        else:  # it casts no boolean to a number
            text, arms = f"TRIM(CAST({own} AS TEXT))", [("'true'", "1"), ("'false'", "0")]
            arms += [("''", "NULL"), ("'NaN'", "NULL")]
            value = _case(arms, f"CAST({text} AS DOUBLE PRECISION)", text)
        return value if fill is None else f"COALESCE({value}, {self.literal(fill)})"

    def absent(self, column: str) -> Node:
        return _case([(f"{self.number(column)} IS NULL", "1e0")], "0e0")

    def apply(self, operation: str, *operands: Operand) -> Node:
        own = [self.literal(operand) for operand in operands]
        a = own[0]
        if operation in _SIGNS:
            return a if len(own) == 1 else f"({_SIGNS[operation].join(own)})"
        if operation == "divide":
            return f"({a} / {own[1] if isinstance(operands[1], float) else f'NULLIF({own[1]}, 0)'})"
        if operation == "maximum":
            function = "MAX" if self._dialect == "sqlite" else "GREATEST"
            return a if len(own) == 1 else f"{function}({', '.join(own)})"
        # Outside a function's domain a database raises, and one bad row would fail them all.
        if operation == "power":
            b, whole = (
                own[1],
                isinstance(operands[1], float) and operands[1] % 1 == 0 <= operands[1],
            )
            domain = f"{a} > 0 OR ({a} = 0 AND {b} >= 0) OR ({a} < 0 AND {b} = FLOOR({b}))"
            return f"POWER({a}, {b})" if whole else _case([(domain, f"POWER({a}, {b})")])
        if operation in ("log", "sqrt"):
            domain, function = (f"{a} > 0", "LN") if operation == "log" else (f"{a} >= 0", "SQRT")
            return _case([(domain, f"{function}({a})")])
        if operation == "exp":
            return _case([(f"{a} < -300", "0e0"), (f"{a} < 345", f"EXP({a})")])
        return f"{operation.upper()}({a})"

    def bounded_exp(self, value: Operand, low: float, high: float) -> Node:
        return f"EXP({self.clip(value, low, high)})"

    def clip(self, value: Operand, low: float, high: float) -> Node:
        own, least, most = map(self.literal, (value, low, high))
        return _case([(f"{own} < {least}", least), (f"{own} > {most}", most)], own)

    def if_less(self, left: Operand, right: Operand, then: Operand, otherwise: Operand) -> Node:
        a, b = self.literal(left), self.literal(right)
        arms = [("TRUE", self.literal(then)), ("FALSE", self.literal(otherwise))]
        return _case(arms, subject=f"({a} < {b})")

    def look_up(self, keys: Sequence[Key], table: Floats) -> Node:
        if not keys:
            return "NULL" if np.isnan(table) else self.literal(float(table))
        if np.isnan(table).all():
            return "NULL"
        key, values = keys[0], [self.look_up(keys[1:], own) for own in table]
        gap, other = "NULL" if key.missing is None else values[key.missing], values[-1]
        known = {
            level: own
            for level, own in zip(key.levels, values, strict=False)
            if level != MISSING_LEVEL
        }
        if not any(isinstance(level, str) for level in known):
            subject = key.number or self.number(str(key.column))
            arms = [(self.literal(float(level)), own) for level, own in known.items()]
            absent = f"{subject} IS NULL"
        else:
            subject, arms, absent = self._labels(str(key.column), known)
        found = _case(arms, other, subject)
        return found if gap == other == "NULL" else _case([(absent, gap)], found)

    def _labels(self, column: str, known: dict[Any, str]) -> tuple[str, list[tuple[str, str]], str]:
        """What to match, the arms, and the test for a missing value."""
        subject = f"CAST({self._column(column)} AS TEXT)"
        texts = {str(level): own for level, own in known.items()}
        folded = {text.strip(" ").lower(): own for text, own in texts.items()}
        gaps = ", ".join(_quoted(own, "'") for own in MISSING if own not in texts)
        absent = f"TRIM(COALESCE({subject}, '')) IN ({gaps})"
        # Databases agree on the case of ASCII letters only.
        if len(folded) == len(texts) and all(map(str.isascii, texts)):
            subject, texts = f"LOWER(TRIM({subject}))", folded
            if set(texts) <= set(_TRUTHS):
                texts = {
                    alias: own for text, own in texts.items() for alias in _TRUTHS[text]
                } | texts
        return subject, [(_quoted(text, "'"), own) for text, own in texts.items()], absent

    def _unique(self, name: str) -> str:
        """A result's name must differ from every other's, whatever its case or length."""
        own, number = name, 1
        while own.casefold() in self._taken or len(own.encode()) > _LONGEST_NAME:
            own = f"{name.encode()[:55].decode(errors='ignore')}_{(number := number + 1)}"
        self._taken.add(own.casefold())
        return own

    def keep(self, columns: dict[str, Node]) -> list[Node]:
        names = [self._unique(name) for name in columns]
        shown = (
            f"  {own} AS {_quoted(name, chr(34))}"
            for name, own in zip(names, columns.values(), strict=True)
        )
        self.query = ",\n".join([f"SELECT {self._alias}.*", *shown]) + f"\nFROM {self._source}"
        # An offset keeps the planner from copying each expression into every use of it.
        fence = {"postgresql": " OFFSET 0", "sqlite": " LIMIT -1 OFFSET 0"}.get(self._dialect, "")
        self._source = f"(\n{self.query}{fence}\n) AS t"
        return [self._column(name) for name in names]


def to_sql(program: Program, table: str, dialect: str) -> str:
    """It gives the table's columns, the linear predictors, the probabilities and the prediction."""
    dialect = re.sub("^postgres$", "postgresql", str(dialect).lower())
    require_choice("dialect", dialect, tuple(_DIALECTS))
    classes = program.classes
    if classes is not None and len(classes) > _MOST_CLASSES:
        raise ExportError(f"SQL takes up to {_MOST_CLASSES} classes, not {len(classes)}. Use ONNX.")
    sql = _Sql(dialect, table, list(program.scorer.design.inputs))
    eta = sql.keep(
        {name: f"CAST({own} AS DOUBLE PRECISION)" for name, own in program.linear(sql).items()}
    )
    if classes is not None:
        finite = " AND ".join(f"ABS({own}) < 1e150" for own in eta)
        shares = sql.keep(
            {n: _case([(finite, own)]) for n, own in program.probabilities(sql, eta).items()}
        )
        labels = [_label(own) for own in classes]
        if program.threshold is not None:
            wins = [f"{shares[1]} {sign} {sql.literal(program.threshold)}" for sign in ("<", ">=")]
        else:
            wins = [
                " AND ".join(f"{own} >= {p}" for p in shares[c + 1 :] or [own])
                for c, own in enumerate(shares)
            ]
        sql.keep({"prediction": _case(list(zip(wins, labels, strict=True)))})
    if len(sql.query) > _MOST_CHARACTERS:
        raise ExportError(f"The SQL would have {len(sql.query):,} characters. Use ONNX.")
    return sql.query + "\n"


def _label(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    return repr(value) if isinstance(value, int | float) else _quoted(value, "'")
