"""Laying encoded variables out as a matrix: dense if that is small, or with factors as codes."""

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.data.columns import Factor
from logitkit.formula.function import Value
from logitkit.formula.smooths import CubicColumns
from logitkit.formula.splines import Columns
from logitkit.formula.text import Words
from logitkit.matrices import Dense, Source, Sparse
from logitkit.matrices.compressed import Compressed
from logitkit.matrices.piecewise import MOST_PIECES, Cubics, Piecewise

_SMALL_CELLS = 500_000
_COMPACT_ROWS = 50_000  # from which smooth terms are kept as pieces, not as columns
_BESIDE_SPLINES = 150  # other columns, which their products would make dense
_MOSTLY_ZEROS = 4  # columns per stored value, past which codes beat dense products


class Interpolated(NamedTuple):
    """Rows that each divide a weight of 1 between a column and the next."""

    codes: Integers
    shares: Floats
    """The next column's."""


Conformed = Value | Interpolated
"""A value as its coding hands it on."""


class Piece(NamedTuple):
    """A variable's value within a block of columns."""

    value: Conformed
    width: int
    reduced: bool


class _Entry(NamedTuple):
    """One value in each row."""

    column: int | Integers
    """The same for all rows, or each row's own; -1 where a reference level leaves the row out."""
    values: Floats | None
    """None for ones."""


def numeric_columns(value: Conformed) -> list[Floats]:
    """A value's dense columns, if it has any."""
    if isinstance(value, Factor | Words | Interpolated):
        return []
    return list(value.values) if isinstance(value, Columns) else [value]


def _cubics(value: Conformed) -> Cubics | None:
    columns = value.values if isinstance(value, Columns) else None
    return columns.cubics if isinstance(columns, CubicColumns) else None


def stored_numbers(value: Conformed) -> list[Floats]:
    """The numbers that make a value's columns, for checks that need not work those out."""
    return numeric_columns(value) if (cubics := _cubics(value)) is None else [cubics.offsets]


def _entries(block: Sequence[Piece], start: int) -> Iterator[_Entry]:
    """In each row the factors pick one cell, which gets each product of the numeric parts."""
    cell: Integers | None = None
    absent, numeric, stride = [], [], 1
    for value, width, reduced in block:
        if isinstance(value, Factor):
            codes = np.subtract(value.codes, int(reduced), dtype=np.int32)
            if stride > 1:
                codes *= stride
            cell = codes if cell is None else cell + codes
            if reduced:
                absent.append(value.codes == 0)
        else:
            numeric.append([(stride * i, x) for i, x in enumerate(numeric_columns(value))])
        stride *= width
    for choice in product(*numeric):
        column, values = start + sum(shift for shift, _ in choice), None
        for _, numbers in choice:
            values = numbers.astype(np.float64, copy=False) if values is None else values * numbers
        if cell is None:
            yield _Entry(column, values)
        else:
            columns = cell + np.int32(column)
            yield _Entry(
                np.where(np.any(absent, axis=0), -1, columns) if absent else columns, values
            )


def assemble(blocks: Sequence[Sequence[Piece]], n_rows: int, single: bool) -> Source:
    """`single` says that some numbers came as float32."""
    if n_rows < _COMPACT_ROWS:
        return _as_columns(blocks, n_rows, single)
    curves = [_cubics(block[0].value) if len(block) == 1 else None for block in blocks]
    splines = [cubics for cubics in curves if cubics is not None]
    widths = [prod(piece.width for piece in block) for block in blocks]
    is_spline = np.repeat([cubics is not None for cubics in curves], widths).astype(bool)
    if not 0 < sum(len(cubics.table) for cubics in splines) <= MOST_PIECES or (
        np.count_nonzero(~is_spline) > _BESIDE_SPLINES
    ):
        return _as_columns(blocks, n_rows, single)
    others = [block for block, cubics in zip(blocks, curves, strict=True) if cubics is None]
    places = np.argsort(is_spline, kind="stable")
    return Piecewise.of(_as_columns(others, n_rows, single), splines, places)


def _as_columns(blocks: Sequence[Sequence[Piece]], n_rows: int, single: bool) -> Source:
    entries: list[_Entry] = []
    texts, n_columns = [], 0
    for block in blocks:
        if isinstance(words := block[0].value, Words):
            texts.append((n_columns, words.matrix))
        elif isinstance(between := block[0].value, Interpolated):
            entries.append(_Entry(between.codes + np.int32(n_columns), 1 - between.shares))
            entries.append(_Entry(between.codes + np.int32(n_columns + 1), between.shares))
        elif all(piece.width for piece in block):
            entries.extend(_entries(block, n_columns))
        n_columns += prod(piece.width for piece in block)
    large = n_rows * n_columns > _SMALL_CELLS and n_columns > _MOSTLY_ZEROS * len(entries)
    stored_as = np.dtype(np.float32) if single else None
    if not texts and not large:
        matrix = np.zeros((n_columns, n_rows))
        for column, values in entries:
            if isinstance(column, int):
                matrix[column] = values
            else:
                rows = np.flatnonzero(column >= 0)
                matrix[column[rows], rows] = 1.0 if values is None else values[rows]
        return Dense(matrix.T, stored_as=stored_as)

    plain = [entry for entry in entries if isinstance(entry.column, int)]
    dense = np.array([entry.values for entry in plain], np.float64).reshape(len(plain), n_rows)
    codes = [column for column, _ in entries if not isinstance(column, int)]
    factors = [values for column, values in entries if not isinstance(column, int)]
    parts = [Compressed.of_codes(codes, factors, n_columns)] if codes else []
    for start, words in texts:
        parts.append(Compressed(words.indptr, words.indices + start, words.data, n_columns))
    compressed = parts[0] if len(parts) == 1 else Compressed.of(sum(part.scipy() for part in parts))
    places = np.array([entry.column for entry in plain], np.intp)
    return Sparse(compressed, Dense(dense.T, stored_as=stored_as), places)
