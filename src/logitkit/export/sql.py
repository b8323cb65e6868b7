"""One SELECT, for DuckDB, PostgreSQL or SQLite."""

import re
from collections.abc import Mapping, Sequence
from math import isnan
from typing import Any

import numpy as np

from logitkit.arrays import Floats
from logitkit.data.columns import MISSING_LEVEL
from logitkit.data.formats import ColumnFormat
from logitkit.data.labels import PLAIN_NUMBER, SIGNS, number_of
from logitkit.errors import ExportError, listing, require_choice
from logitkit.export import sql_dates, sql_text
from logitkit.export.levels import gaps_of, is_numeric, numbers_of, spellings_of
from logitkit.export.program import Program
from logitkit.export.target import Key, Node, Operand, Target

_DIALECTS = {"duckdb": "DuckDB", "postgresql": "PostgreSQL", "sqlite": "SQLite"}
_SIGNS = {"add": " + ", "subtract": " - ", "multiply": " * "}
# A loader may have turned such labels into booleans, which then read as these.
_TRUTHS = dict.fromkeys(("yes", "y", "true", "t"), ("true", "1"))
_TRUTHS |= dict.fromkeys(("no", "n", "false", "f"), ("false", "0"))
# What could end or nest a comment, or look like a parameter, a quote or the end of a statement.
_UNSAFE_IN_COMMENT = re.compile(r"[^\w .,:()=<>+*/^|-]|(?<=\*)/|(?<=/)\*|(?<=-)-|(?<!\w):")
_NEW_LINE = "\n    "
_MOST_CLASSES = 100
_MOST_MENTIONS = 1000
_MOST_CHARACTERS = 10**8
_LONGEST_NAME = 63  # bytes; PostgreSQL cuts longer ones short


def _quoted(text: object, mark: str) -> str:
    if "\0" in str(text):
        raise ExportError(f"SQL cannot hold the zero character in {text!r}.")
    return mark + str(text).replace(mark, 2 * mark) + mark


def quoted_name(name: str) -> str:
    """An identifier, whatever it holds."""
    return _quoted(name, '"')


def _text(text: object) -> str:
    return _quoted(text, "'")


def _case(arms: Sequence[tuple[str, str]], otherwise: str = "NULL", subject: str = "") -> str:
    whens = " ".join(f"WHEN {condition} THEN {value}" for condition, value in arms)
    rest = "" if otherwise == "NULL" else f" ELSE {otherwise}"
    start = f"CASE {subject}" if subject else "CASE"
    return f"{start} {whens}{rest} END" if arms else otherwise


class SqlTarget(Target):
    """The target that builds SQL expressions."""

    def __init__(
        self, dialect: str, formats: Mapping[str, ColumnFormat], inputs: Sequence[str]
    ) -> None:
        self.name, self._dialect, self.formats = _DIALECTS[dialect], dialect, formats
        self._taken = {name.casefold() for name in inputs}
        self._stages: list[dict[str, Node]] = []
        self._reused: dict[Node, str] = {}
        as_stored = (
            name.encode()[:_LONGEST_NAME] if dialect == "postgresql" else name.lower()
            for name in inputs
        )
        if len(set(as_stored)) < len(inputs):
            raise ExportError(
                f"{self.name} cannot tell some of the columns {listing(inputs)} apart, by their "
                "case or their length. Rename them, and fit again."
            )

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
        return f"t.{quoted_name(name)}"

    def _has_type(self, column: str, *types: str) -> str:
        value = self._column(column)
        kind = (
            f"CAST(pg_typeof({value}) AS TEXT)"
            if self._dialect == "postgresql"
            else f"typeof({value})"
        )
        return f"LOWER({kind}) IN ({', '.join(map(_text, types))})"

    def _is_text(self, column: str) -> str:
        return self._has_type(column, "text", "varchar", "character varying", "character")

    def _cast(self, value: str) -> str:
        """To a number, or NULL."""
        if self._dialect == "duckdb":
            return f"NULLIF(TRY_CAST({value} AS DOUBLE), 'NaN')"
        if self._dialect == "sqlite":  # it would cast a word to 0
            return _case([(f"CAST({value} AS REAL) = {value}", f"CAST({value} AS REAL)")])
        # It casts no boolean to a number.
        text = f"LOWER(TRIM(CAST({value} AS TEXT)))"
        arms = [("'true'", "1"), ("'false'", "0"), ("''", "NULL"), ("'nan'", "NULL")]
        return _case(arms, f"CAST({text} AS DOUBLE PRECISION)", text)

    def number(self, column: str, fill: float | None = None) -> Node:
        known, value = self.format_of(column), self._cast(self._column(column))
        if known.holds_dates:
            value = sql_dates.days(column, self._column(column), known, self._dialect)
        elif known.punctuated:
            plain = _without_punctuation(f"CAST({self._column(column)} AS TEXT)", known.decimal)
            value = _case([(self._is_text(column), self._cast(plain))], value)
        elif known.kind == "booleans" and self._dialect != "postgresql":
            text = f"LOWER(TRIM(CAST({self._column(column)} AS TEXT)))"
            value = _case([("'true'", "1e0"), ("'false'", "0e0")], value, text)
        for code in known.missing_codes():
            value = f"NULLIF({value}, {self.literal(code)})"
        return value if fill is None else f"COALESCE({value}, {self.literal(fill)})"

    def absent(self, column: str) -> Node:
        return _case([(f"{self.number(column)} IS NULL", "1e0")], "0e0")

    def apply(self, operation: str, *operands: Operand) -> Node:
        texts = [self.literal(operand) for operand in operands]
        a = texts[0]
        if operation in _SIGNS:
            sign = _SIGNS[operation]
            rest = (
                f"{sign.rstrip() if text.startswith(_NEW_LINE) else sign}{text}"
                for text in texts[1:]
            )
            return a if len(texts) == 1 else f"({a}{''.join(rest)})"
        if operation in sql_dates.DATE_PARTS:
            return sql_dates.date_part(operation, a, self._dialect)
        if operation == "divide":
            divisor = texts[1] if isinstance(operands[1], float) else f"NULLIF({texts[1]}, 0)"
            return f"({a} / {divisor})"
        if operation == "maximum":
            function = "MAX" if self._dialect == "sqlite" else "GREATEST"
            return a if len(texts) == 1 else f"{function}({', '.join(texts)})"
        # Outside a function's domain a database raises, and one bad row would fail them all.
        if operation == "power":
            b, power = texts[1], operands[1]
            whole = isinstance(power, float) and power >= 0 and power.is_integer()
            domain = f"{a} > 0 OR ({a} = 0 AND {b} >= 0) OR ({a} < 0 AND {b} = FLOOR({b}))"
            return f"POWER({a}, {b})" if whole else _case([(domain, f"POWER({a}, {b})")])
        if operation in ("log", "sqrt"):
            domain, function = (f"{a} > 0", "LN") if operation == "log" else (f"{a} >= 0", "SQRT")
            return _case([(domain, f"{function}({a})")])
        if operation == "exp":
            return _case([(f"{a} < -300", "0e0"), (f"{a} < 345", f"EXP({a})")])
        return f"{operation.upper()}({a})"

    def titled(self, name: str, value: Operand) -> Node:
        """On a line of its own, after a comment that no database or driver can misread."""
        title = _UNSAFE_IN_COMMENT.sub(" ", name)
        return f"{_NEW_LINE}/* {' '.join(title.split())} */ {self.literal(value)}"

    def bounded_exp(self, value: Operand, low: float, high: float) -> Node:
        return f"EXP({self.clip(value, low, high)})"

    def clip(self, value: Operand, low: float, high: float) -> Node:
        sql, least, most = map(self.literal, (value, low, high))
        return _case([(f"{sql} < {least}", least), (f"{sql} > {most}", most)], sql)

    def if_less(self, left: Operand, right: Operand, then: Operand, otherwise: Operand) -> Node:
        a, b = self.literal(left), self.literal(right)
        arms = [("TRUE", self.literal(then)), ("FALSE", self.literal(otherwise))]
        return _case(arms, subject=f"({a} < {b})")

    def by_range(
        self, x: Node, edges: Sequence[float], values: Sequence[Operand], gap: float
    ) -> Node:
        below = zip(edges, values[:-1], strict=True)
        arms = [(f"{x} < {self.literal(edge)}", self.literal(value)) for edge, value in below]
        return _case([(f"{x} IS NULL", self.literal(gap)), *arms], self.literal(values[-1]))

    def by_cell(self, cells: Sequence[Node], table: Floats) -> Node:
        if not cells:
            return self.literal(float(table))
        arms = [(str(place), self.by_cell(cells[1:], row)) for place, row in enumerate(table)]
        return _case(arms, subject=cells[0])

    def number_within(self, column: str) -> Node:
        text = f"CAST({self._column(column)} AS TEXT)"
        for sign in SIGNS:
            text = f"REPLACE({text}, {_text(sign)}, '')"
        value = self._cast(text)
        if self._dialect != "sqlite":
            value = _case([(f"{text} ~ '^{PLAIN_NUMBER}$'", value)])
        for code in self.format_of(column).missing_codes():
            value = f"NULLIF({value}, {self.literal(code)})"
        return value

    def words(self, column: str, idf: Mapping[str, float], slopes: Floats) -> Node:
        words = sql_text.words_of(f"CAST({self._column(column)} AS TEXT)", idf, self._dialect)
        rows = (
            f"{_text(word)}, {self.literal(idf[word])}, {self.literal(slope)}"
            for word, slope in zip(idf, slopes.tolist(), strict=True)
        )
        return sql_text.weighted_sum(words, rows)

    def look_up(self, keys: Sequence[Key], table: Floats) -> Node:
        if not keys:
            return "NULL" if np.isnan(table) else self.literal(float(table))
        if np.isnan(table).all():
            return "NULL"
        key, values = keys[0], [self.look_up(keys[1:], row) for row in table]
        if key.column is None or is_numeric(key):
            return self._by_number(key, values)
        by_text = self._by_text(key, values)
        # A loader may have turned codes into numbers, and pandas would match those too.
        spell_numbers = (number_of(level) for level in key.levels if level != MISSING_LEVEL)
        if all(number is not None and abs(number) < 2**53 for number in spell_numbers):
            return _case([(self._is_text(str(key.column)), by_text)], self._by_number(key, values))
        return by_text

    def _by_number(self, key: Key, values: list[Node]) -> Node:
        subject = key.number or self.number(str(key.column))
        arms = [(self.literal(number), values[place]) for number, place in numbers_of(key).items()]
        return _unless_absent(f"{subject} IS NULL", key, values, _case(arms, values[-1], subject))

    def _by_text(self, key: Key, values: list[Node]) -> Node:
        text, spellings = f"CAST({self._column(str(key.column))} AS TEXT)", spellings_of(key)
        absent = f"TRIM(COALESCE({text}, '')) IN ({', '.join(map(_text, gaps_of(key)))})"
        tidy = {re.sub(" +", " ", each).strip(" "): place for each, place in spellings.items()}
        if key.exact or len(set(tidy.values())) < len(set(spellings.values())):
            arms = [(_text(each), values[place]) for each, place in spellings.items()]
            return _unless_absent(absent, key, values, _case(arms, values[-1], text))
        if any(" " in each for each in tidy):
            mark = f"{'CHAR' if self._dialect == 'sqlite' else 'CHR'}(1)"
            marked = f"REPLACE({text}, ' ', ' ' || {mark})"  # runs of spaces become one
            text = f"REPLACE(REPLACE({marked}, {mark} || ' ', ''), {mark}, '')"
        # Databases agree on the case of ASCII letters only, and in some codes case matters.
        folded = {
            each.lower(): place
            for each, place in tidy.items()
            if each.isascii() and tidy.get(each.lower()) == tidy.get(each.upper()) == place
        }
        exact = {each: place for each, place in tidy.items() if each.lower() not in folded}
        if set(folded) <= set(_TRUTHS):
            folded = {alias: folded[each] for each in folded for alias in _TRUTHS[each]} | folded
        found = values[-1]
        for places, subject in (folded, f"LOWER(TRIM({text}))"), (exact, f"TRIM({text})"):
            found = _case(
                [(_text(each), values[at]) for each, at in places.items()], found, subject
            )
        return _unless_absent(absent, key, values, found)

    def unique_name(self, name: str) -> str:
        """A result's name must differ from every other's, whatever its case or length."""
        unique, number = name, 1
        while unique.casefold() in self._taken or len(unique.encode()) > _LONGEST_NAME:
            unique = f"{name.encode()[:55].decode(errors='ignore')}_{(number := number + 1)}"
        self._taken.add(unique.casefold())
        return unique

    def reused(self, name: str, value: Node) -> Node:
        """Such values make a first stage, which the result does not show."""
        if value not in self._reused:
            self._reused[value] = self.unique_name(name)
        return f"{'t' if self._dialect == 'duckdb' else 's1'}.{quoted_name(self._reused[value])}"

    def keep(self, columns: dict[str, Node]) -> list[Node]:
        if self._reused and not self._stages:
            self._stages.append({name: value for value, name in self._reused.items()})
        stage = {self.unique_name(name): value for name, value in columns.items()}
        self._stages.append(stage)
        scope = "t" if self._dialect == "duckdb" else f"s{len(self._stages)}"
        return [f"{scope}.{quoted_name(name)}" for name in stage]

    def query(self, table: str) -> str:
        """Each stage's results are out of reach of the table's columns, whatever their names."""
        source = ".".join(map(quoted_name, table.split("."))) + " AS t"
        layouts = {"duckdb": _nested, "postgresql": _lateral, "sqlite": _correlated}
        return layouts[self._dialect](source, self._stages, int(bool(self._reused)))


def _select(stage: dict[str, Node], *first: str) -> str:
    return "SELECT " + ",\n  ".join(
        [*first, *(f"{value} AS {quoted_name(name)}" for name, value in stage.items())]
    )


def _nested(source: str, stages: list[dict[str, Node]], hidden: int) -> str:
    """A column of the table that is named like a result gives way to it."""
    results = "|".join(re.escape(name) for stage in stages for name in stage)
    query, columns = "", f"t.* NOT SIMILAR TO {_text(f'(?i)({results})')}"
    for number, stage in enumerate(stages):
        query = f"{_select(stage, columns)}\nFROM {source}"
        source, columns = f"(\n{query}\n) AS t", "t.*"
        if number < hidden:
            columns += f" EXCLUDE ({', '.join(map(quoted_name, stage))})"
    return query


def _lateral(source: str, stages: list[dict[str, Node]], hidden: int) -> str:
    # An offset keeps the planner from copying each expression into every use of it.
    joins = [
        f"CROSS JOIN LATERAL (\n{_with_own_copy(_select(stage), number)}\nOFFSET 0) AS s{number}"
        for number, stage in enumerate(stages, 1)
    ]
    columns = ", ".join(["t.*", *(f"s{number + 1}.*" for number in range(hidden, len(stages)))])
    return "\n".join([f"SELECT {columns}", f"FROM {source}", *joins])


def _with_own_copy(select: str, number: int) -> str:
    """PostgreSQL allows 1,664 mentions of an outer row, so a long stage reads a copy of it."""
    outer = f"s{number - 1}" if number > 1 else "t"
    if select.count(f'{outer}."') < _MOST_MENTIONS:
        return select
    return f"{select}\nFROM (SELECT {outer}.* OFFSET 0) AS {outer}"


def _correlated(source: str, stages: list[dict[str, Node]], hidden: int) -> str:
    """SQLite has no lateral join, so each result has the stages before it as a subquery."""
    results, earlier = dict[str, Node](), ""
    for number, stage in enumerate(stages, 1):
        results |= {
            name: f"(SELECT {value}{earlier})" if earlier else value
            for name, value in stage.items()
            if number > hidden
        }
        earlier = f" FROM ({_select(stage)}{earlier} LIMIT -1 OFFSET 0) AS s{number}"
    return f"{_select(results, 't.*')}\nFROM {source}"


def _unless_absent(absent: str, key: Key, values: list[Node], found: Node) -> Node:
    gap = "NULL" if key.missing is None else values[key.missing]
    return found if gap == values[-1] == "NULL" else _case([(absent, gap)], found)


def _without_punctuation(text: str, decimal: str | None) -> str:
    """The text of a number such as $1,234.50, (5) or 12%, as SQL spells numbers."""
    changes = dict.fromkeys(" '\N{NO-BREAK SPACE}$€£¥)", "") | {"(": "-", "\N{MINUS SIGN}": "-"}
    for old, new in changes.items():
        text = f"REPLACE({text}, {_text(old)}, {_text(new)})"
    mark, group = (",", ".") if decimal == "," else (".", ",")
    digits = f"RTRIM(LTRIM({text}, '+-'), '%')"
    shapes = [f"%{mark}%", f"%{group}___{group}___", *(f"{'_' * n}{group}___" for n in (1, 2, 3))]
    grouped = " OR ".join(f"{digits} LIKE '{shape}'" for shape in shapes)
    ungrouped = _case(
        [(f"({grouped}) AND {digits} NOT LIKE '0%'", f"REPLACE({text}, '{group}', '')")], text
    )
    return f"REPLACE(REPLACE({ungrouped}, ',', '.'), '%', 'e-2')"


def checked_dialect(dialect: str) -> str:
    """Its name as `SqlTarget` takes it."""
    dialect = re.sub("^postgres$", "postgresql", str(dialect).lower())
    require_choice("dialect", dialect, tuple(_DIALECTS))
    return dialect


def to_sql(program: Program, table: str, dialect: str) -> str:
    """It gives the table's columns, the linear predictors, the probabilities and the prediction."""
    classes = program.classes
    if classes is not None and len(classes) > _MOST_CLASSES:
        raise ExportError(f"SQL takes up to {_MOST_CLASSES} classes, not {len(classes)}. Use ONNX.")
    sql = SqlTarget(
        checked_dialect(dialect),
        program.scorer.design.formats,
        list(program.scorer.sources() | program.scorer.design.inputs),
    )
    first = (linear := program.linear(sql)) | program.spread(sql)
    kept = sql.keep({name: f"CAST({node} AS DOUBLE PRECISION)" for name, node in first.items()})
    eta, spread = kept[: len(linear)], kept[len(linear) :]
    if classes is not None:
        finite = " AND ".join(f"ABS({node}) < 1e150" for node in eta)
        shares = sql.keep(
            {
                n: _case([(finite, node)])
                for n, node in program.probabilities(sql, eta, spread).items()
            }
        )
        labels = [label_literal(label) for label in classes]
        if program.threshold is not None:
            wins = [f"{shares[1]} {sign} {sql.literal(program.threshold)}" for sign in ("<", ">=")]
        else:
            wins = [
                " AND ".join(f"{share} >= {p}" for p in shares[c + 1 :] or [share])
                for c, share in enumerate(shares)
            ]
        sql.keep({"prediction": _case(list(zip(wins, labels, strict=True)))})
    if len(query := sql.query(table)) > _MOST_CHARACTERS:
        raise ExportError(f"The SQL would have {len(query):,} characters. Use ONNX.")
    return query + "\n"


def label_literal(value: Any) -> str:
    """A class or a level as a constant."""
    if isinstance(value, bool):
        return str(value).upper()
    return repr(value) if isinstance(value, int | float) else _text(value)
