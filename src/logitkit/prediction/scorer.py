"""From a table of new rows to their scores, with a reason for each row that has none."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Any, Literal, NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers, Mask
from logitkit.data.columns import Column, Factor, factorise, missing_in
from logitkit.data.faults import Faults
from logitkit.data.table import Table
from logitkit.errors import DataError, require_choice
from logitkit.formula.binned_terms import binnings
from logitkit.formula.binning import NO_BIN, Binning
from logitkit.formula.codings import OTHER_LEVEL, Levels, add_extremes
from logitkit.formula.design import Design, term_name
from logitkit.formula.expressions import Variable
from logitkit.formula.inputs import Population
from logitkit.formula.roles import role_variable
from logitkit.formula.splines import Columns
from logitkit.matrices import Source
from logitkit.optimize import Predictor
from logitkit.prediction.card import Card, Characteristic
from logitkit.prediction.group_effects import GroupEffects, MixedPredictor, RowEffects
from logitkit.prediction.record import RecordEncoder
from logitkit.runtime.threads import numerics

UNSEEN = ("error", "average", "reference")
Way = Literal["linear", "probabilities", "log_probabilities"]
"""The method of a predictor that scores rows."""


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

    def score(self, way: Way) -> Floats:
        """A row for every row of the table; NaN where it has a fault."""
        rows = self.population
        scores: Floats = getattr(self.scorer.predictor_for(rows), way)(rows.source, rows.offset)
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
    groups: Sequence[GroupEffects] = ()
    """The random effects, by grouping factor."""
    card: Card | None = None
    """The scale of its points, if it is a scorecard."""

    @cached_property
    def characteristics(self) -> list[Characteristic]:
        """A scorecard's variables, with their points."""
        assert self.card is not None
        return self.card.characteristics(self.design, self.predictor.coefficients)

    @cached_property
    def offset_variable(self) -> Variable | None:
        return role_variable(self.offset, self.design.formats.__contains__) if self.offset else None

    @property
    def offset_columns(self) -> tuple[str, ...]:
        return self.offset_variable.columns if self.offset_variable else ()

    def predictor_for(self, rows: Population) -> Predictor | MixedPredictor:
        """What scores these very rows."""
        if not self.groups or not rows.source.n_rows:
            return self.predictor
        return MixedPredictor(
            self.predictor, RowEffects.of(self.groups, rows.columns, rows.source.n_rows)
        )

    def sources(self) -> dict[str, str]:
        """The columns that a table has to supply, the offset aside."""
        sources: dict[str, str] = {}
        for group in self.groups:
            sources |= group.design.kinds if group.design.knows_groups else {}
            sources |= group.design.inputs
        return {**self.design.sources(), **sources, **self.design.sources()}

    @property
    def unnamed(self) -> bool:
        """Whether the columns are those of an array, which an estimator calls x0, x1 and so on."""
        names = [f"x{place}" for place in range(len(self.design.inputs))]
        plain = list(self.design.plain_columns()) == names == self.design.names()
        extras = self.offset or self.design.imputation or self.groups
        return plain and bool(names) and not extras

    def read(self, table: Table, faults: Faults) -> dict[str, Column]:
        """The inputs, read as they were in training."""
        formats = self.design.formats
        columns = self.design.read(table, faults, *self.offset_columns)
        for design in (group.design for group in self.groups):
            for slopes, *_ in design.effects:
                if not slopes.inputs.keys() <= columns.keys():
                    columns = replace(slopes, formats=formats).read(table, faults) | columns
            for name, labels in zip(design.kinds, design.labels, strict=True):
                if labels and not table.has(name):
                    raise DataError(
                        f"The data has no column {name!r}, which holds the groups. To average over "
                        "groups instead, set population=True."
                    )
                if labels and name not in columns:
                    columns[name] = table.as_trained(formats).labels(name, labels)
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
            if name in self._required:
                faults.add_missing(name, np.flatnonzero(missing_in(column)))
        unbinned = self._in_no_bin(columns, faults, unseen)
        rows, offset = faults.sound_rows(), None
        while True:  # twice at most: once every fault is known, the other rows encode cleanly
            n_rows = len(faults.reasons.codes if rows is None else rows)
            sound = {
                name: each if rows is None else each.take(rows) for name, each in columns.items()
            }
            values = self.design.evaluate(sound, faults.within(rows), unseen) if n_rows else {}
            for group in self.groups if n_rows else ():
                group.design.columns(sound, faults.within(rows), n_rows, unseen)
            if variable := self.offset_variable:
                offset = np.asarray(variable.evaluate(sound, {})) if n_rows else np.empty(0)
                add_extremes(offset, variable.name, faults.within(rows))
            if (left := faults.sound_rows()) is None or len(left) == n_rows:
                break
            rows = left
        strangers = np.zeros(n_rows, bool)
        for value in values.values():
            if isinstance(value, Factor) and value.levels[-1] is OTHER_LEVEL:
                strangers |= value.codes == len(value.levels) - 1
        scorer = self.with_other_level(unseen) if strangers.any() else self
        strangers |= unbinned if rows is None else unbinned[rows]
        source = scorer.design.assemble(values, n_rows)
        outside = {
            variable.name: value.n_outside
            for variable, value in values.items()
            if isinstance(value, Columns) and value.n_outside
        }
        population = Population(source, sound, offset)
        return Encoded(population, rows, faults, scorer, int(strangers.sum()), outside)

    @cached_property
    def _required(self) -> set[str]:
        """The columns in which a gap leaves a row without a score."""
        required = {*self.design.sources().keys() - self.design.optional, *self.offset_columns}
        for group in self.groups:
            required |= {*group.design.kinds, *group.design.inputs}
        return required

    @cached_property
    def _level_bins(self) -> list[tuple[str, Binning]]:
        return [(v.columns[0], bins) for v, bins in binnings(self.design).items() if bins.levels]

    def _in_no_bin(self, columns: Mapping[str, Column], faults: Faults, unseen: str) -> Mask:
        """The rows with a level that its column's bins lack, which `unseen` may make faults."""
        strangers = np.zeros(len(faults.reasons.codes), bool)
        for name, binning in self._level_bins:
            if len(rows := np.flatnonzero(binning.codes(columns[name]) == NO_BIN)):
                strangers[rows], labels = True, factorise(columns[name]).take(rows)
                Levels(tuple(binning.levels), ()).conformed(
                    labels, name, faults.within(rows), unseen
                )
        return strangers

    def with_other_level(self, unseen: str) -> "Scorer":
        """Give each factor a last level, whose effect is the reference's or the average one."""
        design, slopes = self.design, self.predictor.coefficients.slopes

        def widened(values: Floats, average: bool | None) -> Floats:
            parts = [np.empty((len(values), 0))]
            for block, span in zip(design.blocks, design.spans(), strict=True):
                widths = [design.width(part) for part in reversed(block)]
                grid = values[:, span.start : span.stop].reshape(len(values), *widths)
                for axis, (variable, reduced) in enumerate(reversed(block), 1):
                    if isinstance(coding := design.codings[variable], Levels):
                        shares = coding.shares
                        mix = np.array(shares) if average else np.eye(1, len(shares))[0]
                        mix = mix[int(reduced) :] * (average is not None)
                        extra = np.expand_dims(np.tensordot(grid, mix, (axis, 0)), axis)
                        grid = np.concatenate([grid, extra], axis)
                parts.append(grid.reshape(len(values), prod(grid.shape[1:])))
            return np.hstack(parts)

        codings = {
            variable: Levels((*coding.levels, OTHER_LEVEL), (*coding.shares, 0.0))
            if isinstance(coding, Levels)
            else coding
            for variable, coding in design.codings.items()
        }
        coefficients = self.predictor.coefficients._replace(
            slopes=widened(slopes, unseen != "reference")
        )
        return replace(
            self,
            design=replace(design, codings=codings),
            predictor=self.predictor._replace(coefficients=coefficients),
            means=Means(lambda: widened(self.means()[None], None)[0]),
        )

    @cached_property
    def record_encoder(self) -> RecordEncoder | None:
        if self.groups or (self.offset_variable and self.offset_variable.tree):
            return None
        return RecordEncoder.of(self.design, self.offset)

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
