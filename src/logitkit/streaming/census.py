"""The second pass: exact totals over the rows that the model uses, and a sample of them."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers, Mask
from logitkit.inference.findings import Grouping
from logitkit.model.cases import Cases
from logitkit.model.reading import known_cases, label_uses, outcome_of, role_columns
from logitkit.solvers.partitioned import pooled, sample_by_class
from logitkit.streaming.agreement import Agreement
from logitkit.streaming.pieces import CLUSTER, Piece, scrambled
from logitkit.tables.columns import Column, Factor, factorise
from logitkit.tables.design import require_finite
from logitkit.tables.expressions import Variable
from logitkit.tables.observations import Observations, complete_rows
from logitkit.tables.outcome import add_by_class, count_events, require_few_classes


class Split(NamedTuple):
    """Holds out a share of the rows, or of the clusters, whatever partitions they lie in."""

    share: float
    seed: int

    def held(self, rows: Observations) -> Mask:
        """Which of them."""
        keys = np.asarray(rows.columns[CLUSTER]) if CLUSTER in rows.columns else rows.index()
        return np.asarray(scrambled(keys, self.seed) < self.share * 2.0**64)


@dataclass(frozen=True)
class Selection:
    """From a piece to the rows that the model uses."""

    agreement: Agreement
    roles: Mapping[str, str]
    refuse: bool
    split: Split | None = None

    @property
    def inputs(self) -> list[str]:
        terms = self.agreement.formula.terms
        return list(dict.fromkeys(name for term in terms for own in term for name in own.columns))

    def rows(self, piece: Piece, held: bool = False) -> Observations:
        """Those to fit to, or those that are `held` out."""
        piece = self.agreement.apply(piece)
        columns, present = role_columns(piece, self.roles)
        columns |= {name: piece.columns[name] for name in label_uses(self.agreement.formula)}
        rows = complete_rows(piece, columns, present, self.refuse)
        if self.split is None:
            return rows
        kept = np.flatnonzero(self.split.held(rows) == held)
        columns = {name: column.take(kept) for name, column in rows.columns.items()}
        return replace(rows, columns=columns, rows=kept if rows.rows is None else rows.rows[kept])

    def cases(self, rows: Observations, classes: tuple[Any, ...], mean_weight: float) -> Cases:
        """Clusters keep the numbers that all partitions share."""
        roles = {role: name for role, name in self.roles.items() if role != "cluster"}
        cases = known_cases(rows, self.agreement.formula.outcome, classes, roles, self.inputs)
        if cases.sampled and cases.weights is not None:
            cases = replace(cases, weights=cases.weights / mean_weight)
        keys = rows.columns.get(CLUSTER)
        return replace(cases, clusters=None if keys is None else np.asarray(keys, np.int64))


class Census(NamedTuple):
    """Of some partitions."""

    n_rows: int
    n_dropped: int
    missing: Counter[str]
    classes: dict[Any, Floats]
    """By class: its rows and its weight; then the same without the rows that a holdout takes."""
    levels: dict[str, Floats]
    moments: dict[str, Floats]
    grouping: Floats
    sample: list[tuple[Piece, Floats]]
    """Some rows, and how many each stands for."""

    def joined(self, other: "Census") -> "Census":
        """With the partitions that follow."""
        if not self.n_rows or not other.n_rows:
            full, empty = (self, other) if self.n_rows else (other, self)
            return full._replace(
                n_dropped=full.n_dropped + empty.n_dropped, missing=full.missing + empty.missing
            )
        return Census(
            self.n_rows + other.n_rows,
            self.n_dropped + other.n_dropped,
            self.missing + other.missing,
            add_by_class(self.classes, other.classes, "The outcome"),
            {name: own + other.levels[name] for name, own in self.levels.items()},
            {call: pooled(own, other.moments[call]) for call, own in self.moments.items()},
            self.grouping + other.grouping,
            self.sample + other.sample,
        )

    def sampled_rows(self) -> tuple[dict[str, Column], Floats, Callable[[int], str]]:
        """The sample in one piece, with where each row is from."""
        parts, shares = zip(*self.sample, strict=True)
        starts = np.cumsum([0, *map(len, shares)])

        def place(row: int) -> str:
            part = int(starts.searchsorted(row, "right")) - 1
            return str(parts[part].place(row - starts[part]))

        columns = {name: _stacked([own.columns[name] for own in parts]) for name in parts[0].names}
        return columns, np.concatenate(shares), place


def _stacked(parts: Sequence[Any]) -> Column:
    if isinstance(parts[0], Factor):
        return parts[0]._replace(codes=np.concatenate([own.codes for own in parts]))
    return np.concatenate(parts)


def take_census(
    piece: Piece,
    selection: Selection,
    holdout: Split,
    standardisers: Mapping[str, Variable],
    rate: float,
) -> Census:
    """Of one piece. `rate` is the share of its rows to sample."""
    rows, roles = selection.rows(piece), selection.roles
    if not rows.n_rows:
        return Census(0, rows.n_dropped, Counter(rows.missing), {}, {}, {}, np.zeros(3), [])
    variable, kept = selection.agreement.formula.outcome, ~holdout.held(rows)
    name = roles.get("weights") or roles.get("sampling_weights") or roles.get("trials")
    mass = np.ones(rows.n_rows) if name is None else np.asarray(rows.columns[name], np.float64)
    outcome, grouping = outcome_of(variable, rows), np.zeros(3)
    if "trials" in roles:
        events = count_events(outcome, variable.name, mass, rows.place)
        classes = {
            k: _sums(own > 0, own, kept, np.zeros(len(own), np.intp))[0]
            for k, own in enumerate([mass - events, events])
        }
        codes: Integers = (events > 0).astype(np.intp)
        grouping = np.array(Grouping.of(events, mass))
    else:
        codes, levels, _ = factorise(outcome).observed()
        require_few_classes(len(levels), variable.name)
        classes = dict(zip(levels, _sums(np.ones(len(mass)), mass, kept, codes), strict=True))
    moments = {}
    for call, argument in standardisers.items():
        require_finite(values := np.asarray(argument.evaluate(rows.columns, {})), call, rows.place)
        moments[call] = np.array([len(values), values.mean(dtype=float), values.var(dtype=float)])
    chosen, shares = sample_by_class(codes, rate)
    lines = chosen if rows.rows is None else rows.rows[chosen]
    lines = lines if piece.lines is None else piece.lines[lines]
    some = {name: column.take(chosen) for name, column in rows.columns.items()}
    return Census(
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
    )


def _sums(rows: Floats, mass: Floats, kept: Mask, codes: Integers) -> Floats:
    return np.transpose([np.bincount(codes, own) for own in (rows, mass, rows * kept, mass * kept)])
