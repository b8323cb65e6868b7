"""From terms and columns to a design matrix, in the same way for training rows and new ones."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, pairwise, product
from math import prod
from typing import Any, NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.data.columns import Column
from logitkit.data.faults import Faults
from logitkit.data.formats import ColumnFormat
from logitkit.data.table import Table
from logitkit.errors import (
    DataError,
    MissingDataWarning,
    OptionError,
    suggestion,
    warn,
)
from logitkit.formula.assembly import Conformed, Piece, assemble, stored_numbers
from logitkit.formula.codings import (
    Coding,
    Numbers,
    sound_numbers,
)
from logitkit.formula.column_uses import optional_columns
from logitkit.formula.expressions import Learned, Variable
from logitkit.formula.imputation import Imputation
from logitkit.formula.syntax import Name, Operation, quoted, spelled, walk
from logitkit.formula.terms import Term, parse_term
from logitkit.matrices import Dense, Source

_MOST_COLUMNS = 10**7
_MOST_PRODUCTS = 50_000
_LIKE_A_TERM = re.compile(r"^Intercept$|[:(\[]")


class Part(NamedTuple):
    """A variable within a block. A `reduced` factor has no column for its reference level."""

    variable: Variable
    reduced: bool = False


Block = tuple[Part, ...]
"""All products of its parts' columns, the first part's varying fastest."""


@dataclass(frozen=True)
class Design:
    """Everything learned from the training rows that is needed to encode rows."""

    codings: Mapping[Variable, Coding]
    blocks: tuple[Block, ...]
    terms: tuple[Term, ...]
    """The formula's term behind each block."""
    learned: Learned
    inputs: dict[str, str]
    """The columns that are read, each as "numbers" or "labels"."""
    imputation: Imputation | None = None
    formats: Mapping[str, ColumnFormat] = field(default_factory=dict)
    """How the cells of each column were read: the inputs, the outcome, the weights and so on."""
    flexible: bool = False
    """Whether the data chose its terms, which are tables that have a value for every row."""

    @classmethod
    def plain(cls, names: Sequence[str]) -> "Design":
        """Numeric columns as they are."""
        return cls.of_columns([Variable.column(name) for name in names], {})

    @classmethod
    def of_columns(cls, variables: Sequence[Variable], learned: Learned) -> "Design":
        """The same for their variables."""
        blocks, terms = tuple((Part(v),) for v in variables), tuple((v,) for v in variables)
        inputs = {variable.columns[0]: "numbers" for variable in variables}
        return cls(dict.fromkeys(variables, Numbers()), blocks, terms, learned, inputs)

    def _part_names(self, part: Part) -> list[str]:
        return self.codings[part.variable].column_names(part.variable.name, part.reduced)

    def width(self, part: Part) -> int:
        """How many columns a part makes."""
        return self.codings[part.variable].width(part.reduced)

    def names(self) -> list[str]:
        """The matrix's column names, all distinct. The intercept is not a column."""
        return list(self._names)

    @cached_property
    def _names(self) -> list[str]:
        return distinct_names(["Intercept", *self._spelled_names()])[1:]

    def _spelled_names(self) -> list[str]:
        if self._are_numbers:
            return [variable.name for ((variable, _),) in self.blocks]
        return [
            ":".join(reversed(pieces))
            for block in self.blocks
            for pieces in product(*map(self._part_names, reversed(block)))
        ]

    @cached_property
    def _widths(self) -> list[int]:
        return [prod(map(self.width, block)) for block in self.blocks]

    def spans(self) -> list[range]:
        """Each block's columns."""
        return self._spans

    @cached_property
    def _spans(self) -> list[range]:
        return [range(*ends) for ends in pairwise(accumulate(self._widths, initial=0))]

    @property
    def n_columns(self) -> int:
        return sum(self._widths)

    def term_groups(self) -> Integers:
        """A number for each term's columns. Each word of a text has its own."""
        firsts = np.arange(self.n_columns)
        for term, columns in self.term_columns().items():
            if not self.codings[term[0]].text:
                firsts[columns] = columns[:1]
        return np.unique(firsts, return_inverse=True)[1]

    def term_columns(self) -> dict[Term, Integers]:
        """Each term's columns."""
        columns: dict[Term, list[int]] = {}
        for term, span in zip(self.terms, self.spans(), strict=True):
            columns.setdefault(term, []).extend(span)
        return {term: np.array(places, np.intp) for term, places in columns.items()}

    @cached_property
    def linear_columns(self) -> dict[str, int]:
        """The place of each input that is one column as it stands, and in no other term."""
        return {name: at for name, at in self.plain_columns().items() if len(self._uses[name]) == 1}

    def plain_columns(self) -> dict[str, int]:
        """The place of each input that is a column of the matrix as it stands."""
        if self._are_numbers:
            variables = enumerate(variable for ((variable, _),) in self.blocks)
            return {each.columns[0]: place for place, each in variables if each.tree is None}
        return {
            block[0].variable.columns[0]: span.start
            for block, span in zip(self.blocks, self.spans(), strict=True)
            if len(block) == 1
            and block[0].variable.tree is None
            and self.codings[block[0].variable].levels is None
        }

    @cached_property
    def _uses(self) -> dict[str, dict[int, range]]:
        uses: dict[str, dict[int, range]] = {name: {} for name in self.inputs}
        for place, (block, span) in enumerate(zip(self.blocks, self.spans(), strict=True)):
            for name in (name for part in block for name in part.variable.columns):
                uses[name][place] = span
        return uses

    def involving(self, names: Iterable[str]) -> tuple["Design", Integers]:
        """The part of the design that depends on these inputs, and its columns in the whole."""
        return self._part({p: span for name in names for p, span in self._uses[name].items()})

    def within(self, term: Term) -> tuple["Design", Integers]:
        """The same for the terms that use no other inputs than this one does."""
        inputs = [{name for variable in term for name in variable.columns} for term in self.terms]
        allowed, spans = inputs[self.terms.index(term)], enumerate(self.spans())
        return self._part({place: span for place, span in spans if inputs[place] <= allowed})

    def without(self, terms: Collection[Term]) -> tuple["Design", Integers]:
        """The design less these terms, and its columns in the whole."""
        spans = enumerate(self.spans())
        part, columns = self._part({p: span for p, span in spans if self.terms[p] not in terms})
        return replace(part, imputation=self.imputation, formats=self.formats), columns

    def _part(self, spans: dict[int, range]) -> tuple["Design", Integers]:
        blocks = tuple(self.blocks[place] for place in spans)
        terms = tuple(self.terms[place] for place in spans)
        codings = {part.variable: self.codings[part.variable] for b in blocks for part in b}
        inputs = {name: self.inputs[name] for variable in codings for name in variable.columns}
        columns = np.array([column for span in spans.values() for column in span], np.intp)
        return Design(codings, blocks, terms, self.learned, inputs, flexible=self.flexible), columns

    def find(self, name: str) -> Integers:
        """The columns of a term, such as `race`, or the one with a name such as `race[T.white]`."""
        term = find_term(name, self.terms)
        if term is not None:
            return self.term_columns()[term]
        return find_name(name, self.names(), map(term_name, self.terms))

    def texts(self) -> tuple[str, ...]:
        """The variables whose columns are words."""
        return tuple(variable.name for variable, coding in self.codings.items() if coding.text)

    def references(self) -> dict[str, Any]:
        """The level that each factor's coefficients are compared with."""
        return {
            part.variable.name: levels[0]
            for block in self.blocks
            for part in block
            if part.reduced and (levels := self.codings[part.variable].levels)
        }

    def sources(self) -> dict[str, str]:
        """The inputs that a table has to supply."""
        fills, derived = self.imputation or ({}, {})
        only_marked = (name for name in derived.values() if name not in self.inputs)
        return {name: kind for name, kind in self.inputs.items() if name not in derived} | {
            name: "labels" if isinstance(fills[name], str) else "numbers" for name in only_marked
        }

    @cached_property
    def optional(self) -> frozenset[str]:
        """The sources in which a row may have a gap."""
        if self.flexible:
            return frozenset(self.inputs)
        filled = self.imputation.fills if self.imputation else ()
        return frozenset(optional_columns(self.codings).union(filled))

    def label_of(self, column: str) -> str:
        """Its variable label, if its file had one, and otherwise its name."""
        return self.formats.get(column, ColumnFormat()).label or column

    def known_levels(self, name: str) -> tuple[Any, ...]:
        """The levels that an input had in training, or those that the model compares it with."""
        used = (part.variable for place in self._uses.get(name, ()) for part in self.blocks[place])
        codings = {variable: self.codings[variable] for variable in used}
        if self.flexible:
            return max((each.labels for each in codings.values()), key=len, default=())
        for variable, coding in codings.items():
            if "levels" in (state := self.learned.get(variable.code or "", {})):
                return tuple(state["levels"])
            plain = variable.columns == (name,) and (variable.tree is None or variable.labels)
            if plain and coding.levels is not None:
                return coding.levels
        nodes = (node for variable in codings for node in walk(variable.tree))
        tests = (spelled(n) for n in nodes if isinstance(n, Operation) and Name(name) in n.operands)
        return tuple(self.learned[test]["level"] for test in tests if test in self.learned)

    def with_formats(self, formats: Mapping[str, ColumnFormat]) -> "Design":
        """It keeps the other spellings of its own levels only, as any more could be private."""
        kept = dict(formats)
        for name, known in formats.items():
            if known.spellings:
                levels = set(self.known_levels(name) if name in self.inputs else ())
                spellings = {each: to for each, to in known.spellings.items() if to in levels}
                kept[name] = known._replace(spellings=spellings)
        return replace(self, formats=kept)

    def read(self, table: Table, faults: Faults | None = None, *more: str) -> dict[str, Column]:
        """The `sources`, and any `more` numeric columns, read as they were in training.

        Without `faults` to add it to, a cell that is no number is an error; but a flexible model
        takes it for a gap, with a warning.
        """
        table, columns = table.as_trained(self.formats), {}
        faults = faults or Faults(table.n_rows, table.place, strict=True)
        for name, kind in (self.sources() | dict.fromkeys(more, "numbers")).items():
            if kind == "labels":
                columns[name] = table.labels(name, self.known_levels(name))
                continue
            columns[name], reasons = table.numbers_or_faults(name)
            if reasons is None:
                continue
            rows = np.flatnonzero(reasons.codes >= 0)
            if not self.flexible or name in more:
                faults.add(rows, reasons.take(rows))
                continue
            columns[name] = np.where(reasons.codes >= 0, np.nan, np.asarray(columns[name]))
            first = f"{reasons.levels[reasons.codes[rows[0]]]} at {table.place(int(rows[0]))}"
            warn(f"{first}. Such cells, {len(rows):,} in all, count as gaps.", MissingDataWarning)
        return columns

    def evaluate(
        self, columns: Mapping[str, Column], faults: Faults, unseen: str | None = None
    ) -> dict[Variable, Conformed]:
        """Each variable on new rows, none of which has a missing value."""
        if self._are_numbers and (numbers := sound_numbers(self.codings, columns)):
            return dict(numbers)
        return {
            each: coding.conformed(each.evaluate(columns, self.learned), each.name, faults, unseen)
            for each, coding in self.codings.items()
        }

    def encode(
        self, columns: Mapping[str, Column], n_rows: int, place: Callable[[int], str]
    ) -> Source:
        """The matrix for such rows, where any fault is an error."""
        return self.assemble(self.evaluate(columns, Faults(n_rows, place, strict=True)), n_rows)

    @property
    def is_plain(self) -> bool:
        """Whether each term is one of the table's columns, as numbers or as a factor."""
        columns = all(v.tree is None and not coding.fields for v, coding in self.codings.items())
        return columns and all(len(term) == 1 for term in self.terms)

    @cached_property
    def _are_numbers(self) -> bool:
        """Whether each block is one numeric column."""
        numbers = all(type(coding) is Numbers for coding in self.codings.values())
        return numbers and set(map(len, self.blocks)) == {1}

    def assemble(self, values: Mapping[Variable, Conformed], n_rows: int) -> Source:
        """The matrix of the variables' values."""
        if n_rows and self._are_numbers:  # for thousands of them, the general way is slow
            columns: list[Any] = [values[variable] for ((variable, _),) in self.blocks]
            single = any(column.dtype == np.float32 for column in columns)
            stored_as = np.dtype(np.float32) if single else None
            return Dense(np.array(columns, np.float64).T, stored_as=stored_as)
        widths = self._widths
        if sum(widths) > _MOST_COLUMNS:
            widest = _block_name(self.blocks[int(np.argmax(widths))])
            raise DataError(
                f"The design would have {sum(widths):,} columns, over the limit of "
                f"{_MOST_COLUMNS:,}. {widest} alone makes {max(widths):,}."
            )
        products = (
            prod(self.width(part) for part in block if self.codings[part.variable].levels is None)
            for block in self.blocks
            if len(block) > 1
        )
        if not self.flexible and (count := sum(products)) > _MOST_PRODUCTS:
            raise DataError(
                f"Interactions make {count:,} values in each row; the limit is {_MOST_PRODUCTS:,}."
            )
        if not n_rows:
            return Dense(np.empty((0, sum(widths))))
        single = any(x.dtype == np.float32 for v in values.values() for x in stored_numbers(v))
        pieces = [
            [Piece(values[part.variable], self.width(part), part.reduced) for part in block]
            for block in self.blocks
        ]
        return assemble(pieces, n_rows, single)


def _block_name(block: Block) -> str:
    return term_name(tuple(part.variable for part in block))


def term_name(term: Term) -> str:
    """As a formula writes it."""
    return ":".join(variable.name for variable in term)


def find_term(name: str, terms: Iterable[Term]) -> Term | None:
    """The term that a setting names: as results show it, or as any formula would write it."""
    terms = list(terms)
    if shown := [term for term in terms if term_name(term) == name]:
        return shown[0]
    variables = parse_term(str(name))
    if written := [term for term in terms if frozenset(term) == variables]:
        return written[0]
    return next((term for term in terms if _bare(term_name(term)) == _bare(str(name))), None)


def _bare(term: str) -> str:
    return re.sub(r" *([^\w ]) *", r"\1", term.replace("`", ""))


def distinct_names(names: list[str]) -> list[str]:
    """A name that is taken gets a number, so that no column replaces another."""
    if len(set(names)) == len(names):
        return names
    taken: dict[str, None] = {}
    for name in names:
        free, number = name, 1
        while free in taken:
            free = f"{name}_{(number := number + 1)}"
        taken[free] = None
    return list(taken)


def with_distinct_names(design: Design) -> Design:
    """Show a column between backticks if its name could be that of another term or coefficient."""
    suspects = [
        variable
        for variable in design.codings
        if variable.tree is None and _LIKE_A_TERM.search(variable.name)
    ]
    if not suspects or sum(design._widths) > _MOST_COLUMNS:
        return design
    uses = Counter(["Intercept", *design._spelled_names()])
    uses |= Counter(map(term_name, dict.fromkeys(design.terms)))
    renamed = {
        each: replace(each, name=quoted(each.name)) for each in suspects if uses[each.name] > 1
    }
    return replace(
        design,
        codings={renamed.get(each, each): coding for each, coding in design.codings.items()},
        blocks=tuple(
            tuple(Part(renamed.get(each, each), reduced) for each, reduced in block)
            for block in design.blocks
        ),
        terms=tuple(tuple(renamed.get(each, each) for each in term) for term in design.terms),
    )


def find_name(name: str, names: list[str], others: Iterable[str] = ()) -> Integers:
    """The place of a coefficient that a setting names."""
    if name not in names:
        raise OptionError(
            f"The model has no term {name!r}. {suggestion(name, [*others, *names[:999]])}"
        )
    return np.array([names.index(name)])


def require_finite(numbers: Floats, name: str, place: Callable[[int], str]) -> None:
    """Refuse NaN and infinity, naming the first."""
    if numbers.dtype.kind == "f" and not (finite := np.isfinite(numbers)).all():
        row = int(finite.argmin())
        found = "not a number (NaN)" if np.isnan(numbers[row]) else "infinite"
        raise DataError(f"{name} is {found} at {place(row)}.")
