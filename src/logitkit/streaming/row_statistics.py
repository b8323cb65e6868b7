"""The second pass: exact totals over the rows that the model uses, and a sample of them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import numpy as np

from logitkit.arrays import Floats, Integers, Mask
from logitkit.data.columns import Column, Factor, concatenated, factorise
from logitkit.data.observations import Observations, complete_rows
from logitkit.data.outcome import add_by_class, count_events, require_few_classes
from logitkit.dataset import Grouping
from logitkit.fitting.dropped import Tally
from logitkit.fitting.formula_columns import label_uses
from logitkit.fitting.frame_building import known_frame, outcome_of, role_columns
from logitkit.fitting.model_frame import ModelFrame
from logitkit.fitting.reading import tally_dropped
from logitkit.formula.design import require_finite
from logitkit.formula.expressions import Variable
from logitkit.formula.functions import Standardiser, function_of
from logitkit.formula.learning import KnownStatistics
from logitkit.formula.syntax import Call, spelled
from logitkit.optimize.partitioned import pooled
from logitkit.partitions.sampling import Split, sample_by_class
from logitkit.streaming.merged_schema import MergedSchema
from logitkit.streaming.pieces import CLUSTER, Piece


def _units(rows: Observations) -> Any:
    """What a split keeps whole: each row's cluster, or else its number in the table."""
    return rows.columns[CLUSTER] if CLUSTER in rows.columns else rows.index()


@dataclass(frozen=True)
class Selection:
    """From a piece to the rows that the model uses."""

    schema: MergedSchema
    roles: Mapping[str, str]
    refuses_gaps: bool
    split: Split | None = None

    @property
    def inputs(self) -> list[str]:
        return self.schema.formula.inputs

    def _columns(self, piece: Piece) -> tuple[Piece, dict[str, Column], Mask | None]:
        piece = self.schema.apply(piece)
        columns, present = role_columns(piece, self.roles)
        columns |= {name: piece.columns[name] for name in label_uses(self.schema.formula)}
        return piece, columns, present

    def dropped(self, piece: Piece) -> Tally:
        """The outcomes of its incomplete rows."""
        piece, columns, present = self._columns(piece)
        rows = complete_rows(piece, columns, present)
        return tally_dropped(rows, columns, present, self.schema.formula.outcome, self.roles)

    def rows(self, piece: Piece, held: bool = False) -> Observations:
        """Those to fit to, or those that are `held` out."""
        rows = complete_rows(*self._columns(piece), self.refuses_gaps)
        if self.split is None:
            return rows
        kept = np.flatnonzero(self.split.held(_units(rows)) == held)
        columns = {name: column.take(kept) for name, column in rows.columns.items()}
        return replace(rows, columns=columns, rows=kept if rows.rows is None else rows.rows[kept])

    def frame(self, rows: Observations, classes: tuple[Any, ...], mean_weight: float) -> ModelFrame:
        """Clusters keep the numbers that all partitions share."""
        roles = {role: name for role, name in self.roles.items() if role != "cluster"}
        frame = known_frame(rows, self.schema.formula.outcome, classes, roles, self.inputs)
        frame, keys = frame.normalised(mean_weight), rows.columns.get(CLUSTER)
        return frame if keys is None else frame.with_columns(cluster=np.asarray(keys, np.int64))


class RowStatistics(NamedTuple):
    """Exact totals over the rows that a model uses, and a sample of them."""

    n_rows: int
    n_dropped: int
    missing: Counter[str]
    classes: dict[Any, Floats]
    """By class: its rows and its weight; then the same without the rows that a holdout takes."""
    levels: dict[str, Floats]
    moments: dict[Call, Floats]
    grouping: Floats
    sample: list[tuple[Piece, Floats]]
    """Some rows, and how many each stands for."""
    largest: tuple[float, float, str] = (0.0, 0.0, "")
    """The most trials in a row, with its events and its place."""
    squares: float = 0.0
    """The sum of the squares of any sampling weights."""
    dropped: Tally = Tally()

    def joined(self, other: "RowStatistics") -> "RowStatistics":
        """With the partitions that follow."""
        if not self.n_rows or not other.n_rows:
            full, empty = (self, other) if self.n_rows else (other, self)
            return full._replace(
                n_dropped=full.n_dropped + empty.n_dropped,
                missing=full.missing + empty.missing,
                dropped=full.dropped.joined(empty.dropped),
            )
        return RowStatistics(
            self.n_rows + other.n_rows,
            self.n_dropped + other.n_dropped,
            self.missing + other.missing,
            add_by_class(self.classes, other.classes, "The outcome"),
            {name: totals + other.levels[name] for name, totals in self.levels.items()},
            {call: pooled(moments, other.moments[call]) for call, moments in self.moments.items()},
            self.grouping + other.grouping,
            self.sample + other.sample,
            max(self.largest, other.largest),
            self.squares + other.squares,
            self.dropped.joined(other.dropped),
        )

    @property
    def kept(self) -> Tally:
        """The outcomes of the rows that are used."""
        return Tally(self.n_rows, {k: sums[1] for k, sums in self.classes.items()}, self.squares)

    def totals_row(self) -> str | None:
        """With trials: where a row is that has half of all trials and events, if one has."""
        trials, events, where = self.largest
        weights = [sums[1] for sums in self.classes.values()]
        halves = self.n_rows >= 4 and (2 * trials, 2 * events) == (sum(weights), weights[1])
        return where if halves else None

    def sampled_rows(self) -> tuple[Observations, Floats]:
        """The sample in one table, and how many rows each stands for.

        Its factors have the levels of all the rows that are used.
        """
        parts, shares = zip(*self.sample, strict=True)
        columns = {
            name: concatenated([part.columns[name] for part in parts]) for name in parts[0].names
        }
        for name, weights in self.levels.items():
            columns[name] = factorise(columns[name]).reordered(np.flatnonzero(weights))
        table = _Sampled(columns, parts)
        rows = Observations(table, columns, None, dict(self.missing), self.n_dropped)
        return rows, np.concatenate(shares)

    def known(self, schema: MergedSchema) -> KnownStatistics:
        """What all the rows teach a design that is otherwise learned from the sample."""
        totals = {
            name: dict(zip(schema.factors[name][0].levels, weights.tolist(), strict=True))
            for name, weights in self.levels.items()
        }
        learned = {
            spelled(call): cast(Standardiser, function_of(call)).state_from(*moments.tolist())
            for call, moments in self.moments.items()
        }
        return KnownStatistics(learned, totals)


class _Sampled(Piece):
    """Rows from many pieces, each of which still says where it is from."""

    def __init__(self, columns: dict[str, Column], parts: Sequence[Piece]) -> None:
        self._starts = np.cumsum([0, *(part.n_rows for part in parts)])
        self._origins = [Piece({}, 0, part.key, part.origin, part.lines) for part in parts]
        super().__init__(columns, int(self._starts[-1]), (0, 0), "a sample", None)

    def place(self, row: int) -> str:
        part = int(self._starts.searchsorted(row, "right")) - 1
        return self._origins[part].place(row - self._starts[part])


def row_statistics(
    piece: Piece,
    selection: Selection,
    holdout: Split,
    standardisers: Mapping[Call, Variable],
    rate: float,
) -> RowStatistics:
    """Of one piece. `rate` is the share of its rows to sample."""
    rows, roles = selection.rows(piece), selection.roles
    dropped = selection.dropped(piece) if rows.n_dropped else Tally()
    if not rows.n_rows:
        return RowStatistics(
            0, rows.n_dropped, Counter(rows.missing), {}, {}, {}, np.zeros(3), [], dropped=dropped
        )
    variable, kept = selection.schema.formula.outcome, ~holdout.held(_units(rows))
    name = roles.get("weights") or roles.get("sampling_weights") or roles.get("trials")
    mass = np.ones(rows.n_rows) if name is None else np.asarray(rows.columns[name], np.float64)
    outcome, grouping = outcome_of(variable, rows, selection.schema.formats), np.zeros(3)
    largest = 0.0, 0.0, ""
    if "trials" in roles:
        events = count_events(outcome, variable.name, mass, rows.place)
        classes = {
            k: _sums(side > 0, side, kept, np.zeros(len(side), np.intp))[0]
            for k, side in enumerate([mass - events, events])
        }
        codes: Integers = (events > 0).astype(np.intp)
        grouping, top = np.array(Grouping.of(events, mass)), int(mass.argmax())
        largest = float(mass[top]), float(events[top]), rows.place(top)
    else:
        codes, levels, _ = factorise(outcome).observed()
        require_few_classes(len(levels), variable.name)
        classes = dict(zip(levels, _sums(np.ones(len(mass)), mass, kept, codes), strict=True))
    moments = {}
    for call, argument in standardisers.items():
        values = np.asarray(argument.evaluate(rows.columns, {}))
        require_finite(values, spelled(call), rows.place)
        moments[call] = np.array([len(values), values.mean(dtype=float), values.var(dtype=float)])
    chosen, shares = sample_by_class(codes, rate)
    lines = chosen if rows.rows is None else rows.rows[chosen]
    lines = lines if piece.lines is None else piece.lines[lines]
    some = {name: column.take(chosen) for name, column in rows.columns.items()}
    return RowStatistics(
        rows.n_rows,
        rows.n_dropped,
        Counter(rows.missing),
        classes,
        {
            n: np.bincount(c.codes, mass, len(c.levels))
            for n, c in rows.columns.items()
            if isinstance(c, Factor)
        },
        moments,
        grouping,
        [(Piece(some, len(chosen), piece.key, piece.origin, lines), shares)],
        largest,
        float(mass.dot(mass)) if "sampling_weights" in roles else 0.0,
        dropped,
    )


def _sums(rows: Floats, mass: Floats, kept: Mask, codes: Integers) -> Floats:
    return np.transpose(
        [np.bincount(codes, values) for values in (rows, mass, rows * kept, mass * kept)]
    )
