"""From terms and columns to a design matrix, in the same way for training rows and new ones."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, combinations, pairwise, product
from math import prod
from typing import Any, NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.errors import DataError, FormulaError, OptionError, listing, suggestion
from logitkit.matrices import Dense, Source
from logitkit.tables.assembly import Piece, assemble, numeric_columns
from logitkit.tables.columns import Column, Factor, Table, factorise, find_level, find_levels
from logitkit.tables.expressions import Columns, Learned, Value, Variable
from logitkit.tables.formula import Term
from logitkit.tables.imputation import Imputation
from logitkit.tables.text import Words

_MOST_COLUMNS = 10**7
_MOST_PRODUCTS = 50_000


class Coding(NamedTuple):
    """The columns that one variable makes."""

    levels: tuple[Any, ...] | None = None
    """A factor's levels, the reference first."""
    fields: tuple[str, ...] | None = None
    """The suffixes of a function that makes several columns."""
    text: bool = False
    shares: tuple[float, ...] | None = None
    """Each level's share of the training rows."""


class Part(NamedTuple):
    """A variable within a block. A `reduced` factor has no column for its reference level."""

    variable: Variable
    reduced: bool = False


Block = tuple[Part, ...]
"""All products of its parts' columns, the first part's varying fastest."""


@dataclass(frozen=True)
class Design:
    """Everything learned from the training rows that is needed to encode rows."""

    codings: dict[Variable, Coding]
    blocks: tuple[Block, ...]
    terms: tuple[Term, ...]
    """The formula's term behind each block."""
    learned: Learned
    inputs: dict[str, str]
    """The columns that are read, each as "numbers" or "labels"."""
    imputation: Imputation | None = None

    @classmethod
    def plain(cls, names: Sequence[str]) -> "Design":
        """Numeric columns as they are."""
        terms = tuple((Variable.column(name),) for name in names)
        codings, blocks = {v: Coding() for (v,) in terms}, tuple((Part(v),) for (v,) in terms)
        return cls(codings, blocks, terms, {}, dict.fromkeys(names, "numbers"))

    def _part_names(self, part: Part) -> list[str]:
        name, (levels, fields, *_) = part.variable.name, self.codings[part.variable]
        if levels is not None and part.reduced:
            return [f"{name}[T.{level}]" for level in levels[1:]]
        suffixes = fields if levels is None else levels
        return [name] if suffixes is None else [f"{name}[{suffix}]" for suffix in suffixes]

    def width(self, part: Part) -> int:
        """How many columns a part makes."""
        levels, fields, *_ = self.codings[part.variable]
        return len(fields or [None]) if levels is None else len(levels) - part.reduced

    def names(self) -> list[str]:
        """The matrix's column names. The intercept is not a column."""
        return [
            ":".join(reversed(pieces))
            for block in self.blocks
            for pieces in product(*map(self._part_names, reversed(block)))
        ]

    def _widths(self) -> list[int]:
        return [prod(map(self.width, block)) for block in self.blocks]

    def spans(self) -> list[range]:
        """Each block's columns."""
        return [range(*ends) for ends in pairwise(accumulate(self._widths(), initial=0))]

    def term_columns(self) -> dict[Term, Integers]:
        """Each term's columns."""
        columns: dict[Term, list[int]] = {}
        for term, span in zip(self.terms, self.spans(), strict=True):
            columns.setdefault(term, []).extend(span)
        return {term: np.array(own, np.intp) for term, own in columns.items()}

    def plain_columns(self) -> dict[str, int]:
        """The place of each input that is a column of the matrix as it stands."""
        return {
            block[0].variable.name: span.start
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
        inputs = [{name for variable in own for name in variable.columns} for own in self.terms]
        allowed, spans = inputs[self.terms.index(term)], enumerate(self.spans())
        return self._part({place: span for place, span in spans if inputs[place] <= allowed})

    def _part(self, spans: dict[int, range]) -> tuple["Design", Integers]:
        blocks = tuple(self.blocks[place] for place in spans)
        terms = tuple(self.terms[place] for place in spans)
        codings = {part.variable: self.codings[part.variable] for b in blocks for part in b}
        inputs = {name: self.inputs[name] for variable in codings for name in variable.columns}
        columns = np.array([column for span in spans.values() for column in span], np.intp)
        return Design(codings, blocks, terms, self.learned, inputs), columns

    def find(self, name: str) -> Integers:
        """The columns of a term, such as `race`, or the one with a name such as `race[T.white]`."""
        names = [_block_name(block) for block in self.blocks]
        own = np.array([known == name for known in names], bool)
        if not own.any():  # the formula's parser respaces a call, and drops backticks
            own = np.array([_bare(known) == _bare(str(name)) for known in names], bool)
        if own.any():
            return np.flatnonzero(own.repeat(self._widths()))
        return find_name(name, self.names(), map(_block_name, self.blocks))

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
        derived = self.imputation.indicators if self.imputation else ()
        return {name: kind for name, kind in self.inputs.items() if name not in derived}

    def known_levels(self, name: str) -> tuple[Any, ...]:
        """The levels that an input had in training, if it is a factor of the model."""
        for variable, coding in self.involving([name])[0].codings.items():
            if coding.levels is not None and (variable.tree is None or variable.labels):
                return coding.levels
        return ()

    def read(self, table: Table) -> dict[str, Column]:
        """The columns that encoding needs, read as the types that they had in training."""
        return {
            name: table.numbers(name) if kind == "numbers" else table.column(name, as_labels=True)
            for name, kind in self.inputs.items()
        }

    def encode(
        self, columns: Mapping[str, Column], n_rows: int, place: Callable[[int], str]
    ) -> Source:
        """The matrix for new rows, none of them with a missing value."""
        values = {}
        for variable, (levels, *_) in self.codings.items():
            value = variable.evaluate(columns, self.learned)
            if levels is not None and not isinstance(value, Columns | Words):
                value = _in_training_levels(factorise(value), levels, variable.name, place)
            values[variable] = value
        return self._checked(values, n_rows, place)

    def _checked(
        self, values: Mapping[Variable, Value], n_rows: int, place: Callable[[int], str]
    ) -> Source:
        for variable, value in values.items():
            for numbers in numeric_columns(value):
                require_finite(numbers, variable.name, place)
        return self.assemble(values, n_rows)

    def assemble(self, values: Mapping[Variable, Value], n_rows: int) -> Source:
        """The matrix of the variables' values."""
        widths = self._widths()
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
        if (count := sum(products)) > _MOST_PRODUCTS:
            raise DataError(
                f"Interactions make {count:,} values in each row; the limit is {_MOST_PRODUCTS:,}."
            )
        if not n_rows:
            return Dense(np.empty((0, sum(widths))))
        single = any(x.dtype == np.float32 for v in values.values() for x in numeric_columns(v))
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


def _bare(term: str) -> str:
    return re.sub(r" *([^\w ]) *", r"\1", term.replace("`", ""))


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


def _in_training_levels(
    factor: Factor, levels: tuple[Any, ...], name: str, place: Callable[[int], str]
) -> Factor:
    recoded = factor.recoded(find_levels(factor.levels, levels), levels)
    if (unseen := recoded.codes < 0).any():
        row = int(unseen.argmax())
        raise DataError(
            f"{name} has the level {factor.levels[factor.codes[row]]!r} at {place(row)}, which "
            f"was not in the training data. The known levels are {listing(levels)}."
        )
    return recoded


class Known(NamedTuple):
    """What all the rows have taught, where only a sample of them is at hand."""

    learned: Learned
    totals: Mapping[str, Mapping[Any, float]]
    """By column, each level's weight."""


def learn_design(
    terms: Sequence[Term],
    columns: Mapping[str, Column],
    n_rows: int,
    place: Callable[[int], str],
    *,
    intercept: bool = True,
    every_level: bool = False,
    reference: Mapping[str, Any] | None = None,
    weights: Floats | None = None,
    known: Known | None = None,
) -> tuple[Design, Source]:
    """Learn the coding of the training rows, and encode them."""
    learned: Learned = {} if known is None else dict(known.learned)
    values: dict[Variable, Value] = {}
    codings, unused = {}, dict(reference or {})
    for variable in dict.fromkeys(variable for term in terms for variable in term):
        value = variable.evaluate(columns, learned)
        if isinstance(value, Factor):
            value = value.observed() if known is None else value
            for key in {variable.name, *(variable.columns if variable.labels else ())}:
                if reference and key in reference:
                    unused.pop(key, None)
                    first = find_level(reference[key], value.levels, key)
                    value = value.reordered(
                        [first, *np.delete(np.arange(len(value.levels)), first)]
                    )
            totals = np.bincount(value.codes, weights)
            if known is not None:
                totals = np.array([known.totals[variable.columns[0]][own] for own in value.levels])
            shares = tuple((totals / totals.sum()).tolist())
            codings[variable] = Coding(levels=value.levels, shares=shares)
        else:
            fields = value.fields if isinstance(value, Columns | Words) else None
            codings[variable] = Coding(fields=fields, text=isinstance(value, Words))
        values[variable] = value
    factors = [variable for variable, coding in codings.items() if coding.levels is not None]
    for name in unused:
        hint = suggestion(name, [factor.name for factor in factors]) if factors else ""
        raise FormulaError(f"reference names {name!r}, which is not a factor of the model. {hint}")
    for term in terms:
        if len(term) > 1 and any(codings[variable].text for variable in term):
            raise FormulaError(f"text() cannot be part of an interaction: {term_name(term)}.")
    if every_level:
        blocks = {tuple(map(Part, term)): term for term in terms}
    else:
        blocks = dict(_independent_blocks(terms, set(factors), intercept))
    inputs = {
        name: "labels" if isinstance(columns[name], Factor) else "numbers"
        for variable in codings
        for name in variable.columns
    }
    design = Design(codings, tuple(blocks), tuple(blocks.values()), learned, inputs)
    return design, design._checked(values, n_rows, place)


def _independent_blocks(
    terms: Sequence[Term], factors: set[Variable], intercept: bool
) -> Iterator[tuple[Block, Term]]:
    """Code each term's factors so that it adds only what earlier terms do not span.

    A term spans one piece per subset of its factors, each factor reduced. A piece with a factor
    and the same piece without it are together that factor with every level.
    """
    spanned: set[frozenset[Variable]] = {frozenset()} if intercept else set()
    for term in terms:
        numeric = frozenset(term) - factors
        own = [variable for variable in term if variable in factors]
        pieces: list[dict[Variable, bool]] = []
        for size in range(len(own) + 1):
            for subset in combinations(own, size):
                if (key := numeric.union(subset)) not in spanned:
                    spanned.add(key)
                    _absorb(pieces, dict.fromkeys(subset, True))
        for piece in pieces:
            used = (v for v in term if v in piece or v in numeric)
            yield tuple(Part(v, piece.get(v, False)) for v in used), term


def _absorb(pieces: list[dict[Variable, bool]], new: dict[Variable, bool]) -> None:
    for old in pieces:
        extra = [variable for variable in new if variable not in old]
        if len(extra) == 1 and new[extra[0]] and old.items() <= new.items():
            pieces.remove(old)
            return _absorb(pieces, {**new, extra[0]: False})
    return pieces.append(new)
