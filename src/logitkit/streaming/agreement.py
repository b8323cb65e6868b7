"""What can run on partitions, and the reading of the table that all of them then share."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NoReturn

import numpy as np
import polars as pl

from logitkit.errors import DataError, OptionError, listing
from logitkit.files.table import FileTable
from logitkit.model.reading import label_uses
from logitkit.model.roles import Roles
from logitkit.streaming.pieces import MOST_LEVELS, Key, Piece, Seen, Survey, Wanted
from logitkit.tables.cells import read_numbers, tidy_labels
from logitkit.tables.columns import Column, Factor, Table, factorise, row_place, sorted_factor
from logitkit.tables.expressions import Variable, column_of, function_of, options_of
from logitkit.tables.formula import Formula, Target, parse
from logitkit.tables.screening import reason_from


def refuse(what: str, cure: str = "Leave it out") -> NoReturn:
    """Something that needs all the rows in one memory."""
    raise OptionError(
        f"{what} cannot run on partitions, which this data is read in. {cure}, or fit in memory: "
        "raise --memory, or use fewer rows."
    )


def _calls(node: ast.AST | None) -> Iterator[ast.Call]:
    for own in ast.walk(node) if node else ():
        if isinstance(own, ast.Call) and not ast.unparse(own.func).endswith("reatment"):
            yield own


def standardisers(formula: Formula) -> dict[str, Variable]:
    """The calls of center() and scale(), with their arguments. Other learned terms are refused."""
    found = {}
    for variable in (formula.outcome, *(own for term in formula.terms for own in term)):
        for call in _calls(variable.tree):
            name, text, (_, named) = function_of(call), ast.unparse(call), options_of(call)
            fixed = {"knots", "lower_bound", "upper_bound"} <= set(
                named
            ) and "constraints" not in named
            if name == "text" or (name in ("C", "factor") and column_of(call.args[0]) is None):
                refuse(text)
            if name in ("bs", "cc", "cr") and not fixed:
                refuse(text, "Give it knots, lower_bound and upper_bound")
            if name == "poly" and not named.get("raw"):
                refuse(text, "Add raw=True")
            if name in ("center", "scale"):
                inner = {function_of(own) for own in _calls(call.args[0])}
                if inner & {"center", "scale"} or variable is formula.outcome:
                    refuse(text)
                found[text] = Variable.parse(f"I({ast.unparse(call.args[0])})")
    return found


def _others(head: Table, roles: Roles, outcome: Sequence[str]) -> list[str]:
    taken = {head.resolve(name) for name in (*outcome, *roles.named().values(), *roles.ignore)}
    return [name for name in head.names if name not in taken]


def wanted_of(formula: str | Target, head: Table, origin: str, roles: Roles) -> Wanted:
    """Every column that the formula may turn out to use."""
    parsed = parse(formula, lambda outcome: _others(head, roles, outcome))
    standardisers(parsed)
    categorical, uses = {head.resolve(name) for name in roles.categorical}, label_uses(parsed)
    labels = frozenset(name for name in uses if head.resolve(name) in categorical or uses[name])
    for name in roles.named().values():
        head.resolve(name)
    return Wanted(tuple(head.names), origin, tuple(uses), labels, roles.named())


@dataclass(frozen=True)
class Agreement:
    """The formula, and for each column of labels the shared levels and each spelling's place."""

    formula: Formula
    left_out: dict[str, str]
    dotted: list[str]
    numbers: frozenset[str]
    factors: Mapping[str, tuple[Factor, Mapping[Any, int]]]
    firsts: Mapping[Key, int]
    notes: tuple[str, ...]

    @classmethod
    def of(
        cls, formula: str | Target, head: Table, roles: Roles, wanted: Wanted, survey: Survey
    ) -> "Agreement":
        """From the first pass."""
        left_out, dotted = {head.resolve(name): "ignored" for name in roles.ignore}, list[str]()
        seen = {head.resolve(name): own for name, own in survey.columns.items()}

        def screened(outcome: Sequence[str]) -> list[str]:
            for name in _others(head, roles, outcome):
                if reason := _reason(name, seen[name], survey.n_present) if name in seen else None:
                    left_out[name] = reason
                else:
                    dotted.append(name)
            return dotted

        parsed, factors, numbers, notes = parse(formula, screened), {}, set(), []
        for name in (uses := label_uses(parsed)):
            own = survey.columns[name]
            _require_usable(name, own)
            if "labels" not in own.kinds:
                numbers.add(name)
                continue
            factors[name], merged = _shared_levels(own, head, name in wanted.labels)
            notes += [f"In {name!r}, other spellings were read as {listing(merged)}."] * bool(
                merged
            )
        for name in uses:
            left_out.pop(head.resolve(name), None)
        keys = sorted(survey.sizes)
        firsts = dict(
            zip(keys, accumulate((survey.sizes[key] for key in keys), initial=0), strict=False)
        )
        used = [name for name in dotted if name in uses]
        return cls(parsed, left_out, used, frozenset(numbers), factors, firsts, tuple(notes))

    def apply(self, piece: Piece) -> Piece:
        """The piece with those levels. A column that is empty in it takes the others' type."""
        columns: dict[str, Column] = dict(piece.columns)
        for name in self.numbers:
            if isinstance(columns[name], Factor):
                columns[name] = np.full(piece.n_rows, np.nan)
        for name, (shared, places) in self.factors.items():
            own = factorise(columns[name])
            own = own.recoded([places.get(level, -1) for level in own.levels], shared.levels)
            columns[name] = own._replace(ordered=shared.ordered)
        agreed = Piece(columns, piece.n_rows, piece.key, piece.origin, piece.lines)
        agreed.first = self.firsts[piece.key]
        return agreed


def _reason(name: str, seen: Seen, n_rows: int) -> str | None:
    if unusable := set(seen.kinds) - {"numbers", "labels"}:
        return f"holds {min(unusable)}"
    if len(seen.levels) > MOST_LEVELS:
        return f"over {MOST_LEVELS:,} levels"
    return reason_from(name, seen.facts(n_rows)) if len(seen.kinds) < 2 else None


def _require_usable(name: str, seen: Seen) -> None:
    if unusable := set(seen.kinds) - {"numbers", "labels"}:
        raise DataError(
            f"Column {name!r} holds {min(unusable)}. Turn it into numbers or categories first."
        )
    if len(seen.kinds) > 1:
        raise DataError(
            f"Column {name!r} holds numbers in {seen.kinds['numbers']}, but words in "
            f"{seen.kinds['labels']}. Correct them, or name the column as categorical."
        )
    if len(seen.levels) > MOST_LEVELS:
        raise DataError(
            f"Column {name!r} has over {MOST_LEVELS:,} levels, the limit on partitions."
        )


def _shared_levels(
    seen: Seen, head: Table, spelled: bool
) -> tuple[tuple[Factor, dict[Any, int]], list[str]]:
    """As they would be if the whole column were read at once. Also lists the merged ones."""
    found, merged = list(seen.levels), list[str]()
    if seen.order is not None:
        found = [level for level in seen.order if level in seen.levels]
    shared = Factor(np.arange(len(found)), tuple(found), seen.ordered)
    if seen.order is None:
        shared = sorted_factor(shared.codes, found)
    if (
        isinstance(head, FileTable)
        and not seen.ordered
        and all(isinstance(own, str) for own in found)
    ):
        values, strays = read_numbers(pl.Series(found), head.decimal or ".", row_place)
        if (
            spelled
            and strays is None
            and not head.typed
            and not {"true", "false"} & {own.lower() for own in found}
        ):
            shared = factorise(values)
        else:
            counts = [seen.levels[level] for level in shared.levels]
            shared, merged = tidy_labels(shared, counts=counts)
    return (shared, dict(zip(found, shared.codes.tolist(), strict=True))), merged
