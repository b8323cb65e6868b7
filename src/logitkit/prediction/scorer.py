"""From a table of new rows to their scores, with a reason for each row that has none."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Any, NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.data.columns import Column, Factor, factorise, missing_in
from logitkit.data.faults import Faults
from logitkit.data.labels import find_levels
from logitkit.data.table import Table
from logitkit.errors import listing, require_choice
from logitkit.formula.assembly import numeric_columns
from logitkit.formula.design import LARGEST, Design, term_name
from logitkit.formula.expressions import Variable
from logitkit.formula.functions import Value
from logitkit.formula.imputation import MISSING_LEVEL
from logitkit.formula.inputs import Population
from logitkit.formula.splines import Columns
from logitkit.formula.text import Words
from logitkit.matrices import Source
from logitkit.optimize import Predictor
from logitkit.runtime.threads import numerics

UNSEEN = ("error", "average", "reference")

_OTHER = object()  # the level that stands for all the unseen ones


class Means:
    """The training rows' mean of each of the design's columns, worked out when first needed."""

    def __init__(self, values: Floats | Callable[[], Floats]) -> None:
        self._values = values

    def __call__(self) -> Floats:
        if callable(self._values):
            with numerics():
                self._values = self._values()
        return self._values

    def __reduce__(self) -> tuple[Any, ...]:
        return Means, (self(),)


class Encoded(NamedTuple):
    """The rows that can be scored."""

    population: Population
    rows: Integers | None
    """Their places in the table, if some cannot."""
    faults: Faults
    scorer: "Scorer"
    """The one for these columns: with unseen levels, each factor has one more."""
    n_unseen: int
    n_outside: Mapping[str, int]
    """For each spline, how many rows lie outside its knots."""

    def score(self, way: Callable[[Predictor, Source, Floats | None], Floats]) -> Floats:
        """A row for every row of the table; NaN where it has a fault."""
        scores = way(self.scorer.predictor, self.population.source, self.population.offset)
        if self.rows is None:
            return scores
        out = np.full((len(self.faults.reasons.codes), scores.shape[1]), np.nan)
        out[self.rows] = scores
        return out


@dataclass(frozen=True)
class Scorer:
    """A design with its coefficients, which scores new rows."""

    design: Design
    predictor: Predictor
    means: Means
    offset: str | None = None

    @property
    def unnamed(self) -> bool:
        """Whether the columns are those of an array, which an estimator calls x0, x1 and so on."""
        names = [f"x{place}" for place in range(len(self.design.inputs))]
        plain = list(self.design.plain_columns()) == names == self.design.names()
        return plain and bool(names) and self.offset is None and self.design.imputation is None

    def read(self, table: Table, faults: Faults) -> dict[str, Column]:
        """The inputs, read as they were in training."""
        design, columns = self.design, {}
        table = table.as_trained(design.formats)
        kinds = design.sources() | ({self.offset: "numbers"} if self.offset else {})
        for name, kind in kinds.items():
            if kind == "labels":
                columns[name] = table.labels(name, design.known_levels(name))
                continue
            columns[name], reasons = table.numbers_or_faults(name)
            if reasons is not None:
                rows = np.flatnonzero(reasons.codes >= 0)
                faults.add(rows, reasons.take(rows))
        return columns

    def encode(self, table: Table, unseen: str = "error", strict: bool = True) -> Encoded:
        """Unless `strict`, no row's fault is an error."""
        faults = Faults(table.n_rows, table.place, strict)
        return self.encode_columns(self.read(table, faults), faults, unseen)

    def encode_columns(self, columns: dict[str, Column], faults: Faults, unseen: str) -> Encoded:
        """The same for columns that have been read."""
        require_choice("unseen", unseen, UNSEEN)
        if self.design.imputation is not None:
            columns = self.design.imputation.apply(columns)
        for name, column in columns.items():
            faults.add_missing(name, np.flatnonzero(missing_in(column)))
        rows, size = faults.sound_rows(), len(faults.reasons.codes)
        places = np.arange(size) if rows is None else rows
        if rows is not None:
            columns = {name: column.take(rows) for name, column in columns.items()}
        values: dict[Variable, Value] = {}
        strangers = np.zeros(len(places), bool)
        for variable, coding in self.design.codings.items() if len(places) else ():
            value = variable.evaluate(columns, self.design.learned)
            if coding.levels is not None and not isinstance(value, Columns | Words):
                factor = factorise(value)
                faults.add(places[factor.codes < 0], f"{variable.name} is not a number (NaN)")
                value = _with_levels(factor, coding.levels, variable, places, faults, unseen)
                strangers |= value.codes == len(coding.levels)
            values[variable] = value
        offset: Any = columns[self.offset] if self.offset else None
        numbers = [
            (v.name, column) for v, value in values.items() for column in numeric_columns(value)
        ]
        for name, checked in [*numbers, *([(self.offset, offset)] if self.offset else [])]:
            if checked.dtype.kind == "f" and len(
                bad := np.flatnonzero(~(abs(checked) < np.float64(LARGEST)))
            ):
                found = "not a number (NaN)" if np.isnan(checked[bad[0]]) else "infinite or vast"
                faults.add(places[bad], f"{name} is {found}")
        if (rows := faults.sound_rows()) is not None and len(rows) < len(places):
            # Every fault is known now, so the rows that are left encode cleanly.
            return self._without_faults(columns, places, faults, unseen)
        scorer = self.with_other_level(unseen) if strangers.any() else self
        source = scorer.design.assemble(values, len(places))
        outside = {
            variable.name: value.n_outside
            for variable, value in values.items()
            if isinstance(value, Columns) and value.n_outside
        }
        population = Population(source, columns, offset)
        return Encoded(population, rows, faults, scorer, int(strangers.sum()), outside)

    def _without_faults(
        self, columns: dict[str, Column], places: Integers, faults: Faults, unseen: str
    ) -> Encoded:
        kept = np.flatnonzero(faults.reasons.codes[places] < 0)
        columns = {name: column.take(kept) for name, column in columns.items()}
        filled = replace(self, design=replace(self.design, imputation=None))
        clean = filled.encode_columns(columns, Faults(len(kept), str, strict=False), unseen)
        return clean._replace(rows=places[kept], faults=faults)

    def with_other_level(self, unseen: str) -> "Scorer":
        """Give each factor a last level, whose effect is the reference's or the average one."""
        design, slopes = self.design, self.predictor.coefficients.slopes

        def widened(values: Floats, average: bool | None) -> Floats:
            parts = [np.empty((len(values), 0))]
            for block, span in zip(design.blocks, design.spans(), strict=True):
                widths = [design.width(part) for part in reversed(block)]
                grid = values[:, span.start : span.stop].reshape(len(values), *widths)
                for axis, (variable, reduced) in enumerate(reversed(block), 1):
                    if (shares := design.codings[variable].shares) is not None:
                        mix = np.array(shares) if average else np.eye(1, len(shares))[0]
                        mix = mix[int(reduced) :] * (average is not None)
                        extra = np.expand_dims(np.tensordot(grid, mix, (axis, 0)), axis)
                        grid = np.concatenate([grid, extra], axis)
                parts.append(grid.reshape(len(values), prod(grid.shape[1:])))
            return np.hstack(parts)

        codings = {
            variable: coding
            if coding.levels is None
            else coding._replace(levels=(*coding.levels, _OTHER))
            for variable, coding in design.codings.items()
        }
        coefficients = self.predictor.coefficients._replace(
            slopes=widened(slopes, unseen != "reference")
        )
        return Scorer(
            replace(design, codings=codings),
            self.predictor._replace(coefficients=coefficients),
            Means(lambda: widened(self.means()[None], None)[0]),
            self.offset,
        )

    @cached_property
    def term_names(self) -> list[str]:
        return [term_name(term) for term in self.design.term_columns()]

    def contributions(self, source: Source, slopes: Floats) -> Floats:
        """(terms, rows): how far each term moves one linear predictor from its training mean."""
        means, out = self.means(), np.zeros((len(self.term_names), source.n_rows))
        for row, columns in zip(out, self.design.term_columns().values(), strict=True):
            if slopes[columns].any():
                row += (
                    source.select(columns).dot(slice(None), slopes[None, columns])[0]
                    - slopes[columns] @ means[columns]
                )
        return out


def _with_levels(
    factor: Factor,
    levels: tuple[Any, ...],
    variable: Variable,
    places: Integers,
    faults: Faults,
    unseen: str,
) -> Factor:
    """An unseen level gets the code after the last. An imputed gap is never a fault."""
    codes = np.array(find_levels(factor.levels, levels), np.intp)
    if unseen == "error" and (codes < 0).any():
        refused = (codes < 0) & np.array([level != MISSING_LEVEL for level in factor.levels])
        rows = np.flatnonzero(refused[factor.codes])
        strangers = factor.take(rows).observed()
        texts = (f"{variable.name} has the unseen level {level!r}" for level in strangers.levels)
        advice = (
            f" The known levels are {listing(levels)}. To score it anyway, set unseen='average'."
        )
        faults.add(places[rows], strangers._replace(levels=tuple(texts)), advice)
    return factor.recoded(np.where(codes < 0, len(levels), codes), (*levels, _OTHER))
