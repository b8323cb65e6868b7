"""What can run on partitions, and the reading of the table that all of them then share."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from logitkit.data.cells import renamed
from logitkit.data.columns import Column, Factor, factorise
from logitkit.data.formats import ColumnFormat
from logitkit.data.labels import in_order, merge_spellings
from logitkit.data.table import Table, spelling_notes
from logitkit.errors import DataError
from logitkit.fitting.conflicts import refuse_on_partitions
from logitkit.fitting.formula_columns import arithmetic_columns, label_uses
from logitkit.fitting.reading import quotable
from logitkit.fitting.spec import FitSpec
from logitkit.formula.expressions import Variable, options_of
from logitkit.formula.functions import Standardiser, function_of
from logitkit.formula.screening import reason_from
from logitkit.formula.syntax import Call, Expression, spelled, walk
from logitkit.formula.terms import Formula, Target, parse
from logitkit.notes import Note
from logitkit.streaming.pieces import MOST_LEVELS, ColumnRequest, ColumnScan, Key, Piece, TableScan


def _calls(tree: Expression | None) -> Iterator[Call]:
    return (node for node in walk(tree) if isinstance(node, Call))


def standardisers(formula: Formula) -> dict[Call, Variable]:
    """The calls of center() and scale(), with their arguments. Other learned terms are refused."""
    found = {}
    for variable in (formula.outcome, *(variable for term in formula.terms for variable in term)):
        for call in _calls(variable.tree):
            if (cure := function_of(call).cure_on_partitions(call, options_of(call))) is not None:
                refuse_on_partitions(spelled(call), cure)
            if _standardises(call):
                if (
                    any(map(_standardises, _calls(call.arguments[0])))
                    or variable is formula.outcome
                ):
                    refuse_on_partitions(spelled(call))
                found[call] = Variable.of(call.arguments[0])
    return found


def _standardises(call: Call) -> bool:
    return isinstance(function_of(call), Standardiser)


def _others(head: Table, spec: FitSpec, outcome: Sequence[str]) -> list[str]:
    taken = {head.resolve(name) for name in (*outcome, *spec.columns().values(), *spec.ignore)}
    return [name for name in head.names if name not in taken]


def column_request(formula: str | Target, head: Table, origin: str, spec: FitSpec) -> ColumnRequest:
    """Every column that the formula may turn out to use."""
    parsed = parse(formula, head, lambda outcome, _: _others(head, spec, outcome))
    spec.require_partitionable(parsed.features)
    spec.require_compatible(parsed.features)
    standardisers(parsed)
    categorical, uses = {head.resolve(name) for name in spec.categorical}, label_uses(parsed)
    labels = frozenset(name for name in uses if head.resolve(name) in categorical or uses[name])
    computed = frozenset(arithmetic_columns(parsed))
    for name in spec.columns().values():
        head.resolve(name)
    return ColumnRequest(tuple(head.names), origin, tuple(uses), labels, computed, spec.columns())


@dataclass(frozen=True)
class MergedSchema:
    """The formula, and for each column of labels the shared levels and each spelling's place."""

    formula: Formula
    left_out: dict[str, str]
    numbers: frozenset[str]
    factors: Mapping[str, tuple[Factor, Mapping[Any, int]]]
    firsts: Mapping[Key, int]
    notes: tuple[Note, ...]
    formats: dict[str, ColumnFormat]

    @classmethod
    def of(
        cls, formula: str | Target, head: Table, spec: FitSpec, scan: TableScan
    ) -> "MergedSchema":
        """From the first pass."""
        left_out = {head.resolve(name): "ignored" for name in spec.ignore}
        seen = {head.resolve(name): column for name, column in scan.columns.items()}

        def screened(outcome: Sequence[str], _: Sequence[str]) -> list[str]:
            names = _others(head, spec, outcome)
            for name in filter(seen.__contains__, names):
                if reason := _reason(name, seen[name], scan.n_present, spec.grouped):
                    left_out[name] = reason
            return [name for name in names if name not in left_out]

        parsed, factors, numbers = parse(formula, head, screened), {}, set()
        used = [*label_uses(parsed), *(n for n in spec.columns().values() if n in scan.columns)]
        formats, notes = dict[str, ColumnFormat](), dict[str, list[Note]]()
        for name in used:
            column = scan.columns[name]
            _require_usable(name, column)
            formats[name], notes[name] = column.format, list(column.notes)
            if "labels" not in column.kinds:
                numbers.add(name)
            else:
                factors[name], spellings = _shared_levels(column)
                formats[name] = column.format.joined(ColumnFormat("labels", spellings=spellings))
                notes[name] += spelling_notes(name, formats[name].spellings)
        for name in label_uses(parsed):
            left_out.pop(head.resolve(name), None)
        keys = sorted(scan.sizes)
        starts = accumulate((scan.sizes[key] for key in keys), initial=0)
        shown = [*scan.layout_notes, *(note for name in quotable(parsed) for note in notes[name])]
        firsts = dict(zip(keys, starts, strict=False))
        return cls(parsed, left_out, frozenset(numbers), factors, firsts, tuple(shown), formats)

    def apply(self, piece: Piece) -> Piece:
        """The piece with those levels. A column that is empty in it takes the others' type."""
        columns: dict[str, Column] = dict(piece.columns)
        for name in self.numbers:
            if isinstance(columns[name], Factor):
                columns[name] = np.full(piece.n_rows, np.nan)
        for name, (shared, places) in self.factors.items():
            factor = factorise(columns[name])
            factor = factor.recoded(
                [places.get(level, -1) for level in factor.levels], shared.levels
            )
            columns[name] = factor._replace(ordered=shared.ordered)
        agreed = Piece(columns, piece.n_rows, piece.key, piece.origin, piece.lines)
        agreed.first = self.firsts[piece.key]
        return agreed


def _reason(name: str, seen: ColumnScan, n_rows: int, grouped: bool) -> str | None:
    if unusable := set(seen.kinds) - {"numbers", "labels"}:
        return f"holds {min(unusable)}"
    if len(seen.levels) > MOST_LEVELS:
        return f"over {MOST_LEVELS:,} levels"
    values = seen.facts or list(seen.levels)
    return reason_from(name, n_rows, seen.n_known, values, grouped) if len(seen.kinds) < 2 else None


def _require_usable(name: str, seen: ColumnScan) -> None:
    if unusable := set(seen.kinds) - {"numbers", "labels"}:
        raise DataError(
            f"Column {name!r} holds {min(unusable)}. Turn it into numbers or categories first."
        )
    if len(seen.kinds) > 1:
        raise DataError(
            f"Column {name!r} holds numbers in {seen.kinds['numbers']}, but words in "
            f"{seen.kinds['labels']}. Correct them, or name the column as categorical."
        )
    if len(seen.marks) > 1:
        raise DataError(
            f"Column {name!r} has decimal commas in {seen.marks[',']}, but not in "
            f"{seen.marks['.']}. Give the decimal mark: decimal=',' or decimal='.'"
        )
    if len(seen.levels) > MOST_LEVELS:
        raise DataError(
            f"Column {name!r} has over {MOST_LEVELS:,} levels, the limit on partitions."
        )


def _shared_levels(seen: ColumnScan) -> tuple[tuple[Factor, dict[Any, int]], dict[str, str]]:
    """The levels as if the whole column were read at once, with each one's place; and merges."""
    found = list(seen.levels)
    if seen.order is not None:
        found = [level for level in seen.order if level in seen.levels]
    shared = Factor(np.arange(len(found)), tuple(found), seen.ordered)
    counts = [seen.levels[level] for level in found]
    if any(isinstance(level, str) for level in found):  # some partitions had only whole codes
        shared = renamed(shared, [*map(str, found)])
        counts = np.bincount(shared.codes, counts).tolist()
    shared, spellings = merge_spellings(shared, counts)
    shared = in_order(shared) if seen.order is None else shared
    return (shared, dict(zip(found, shared.codes.tolist(), strict=True))), spellings
