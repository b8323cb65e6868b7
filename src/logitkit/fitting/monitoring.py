"""Comparing later rows with a model's baseline, batch by batch, as a whole and in slices."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.data.columns import MISSING_LEVEL, Column, Factor, factorise, missing_in
from logitkit.data.labels import find_levels, number_of
from logitkit.data.observations import complete_rows
from logitkit.data.table import Table
from logitkit.errors import DataError, ModelFileError, require_choice
from logitkit.evaluation import Predictions
from logitkit.fitting.assessment import outcome_columns
from logitkit.fitting.baseline import ScoredRows, weight_roles
from logitkit.fitting.frame_building import known_frame, role_columns
from logitkit.fitting.stability import OutcomeTally, stability_parts
from logitkit.formula.design import Design, distinct_names
from logitkit.inference import FitResult
from logitkit.options import require_column_name
from logitkit.prediction.baseline import Baseline, Shares, scores_of
from logitkit.report.monitoring import Drift, Monitoring, Slice
from logitkit.runtime.progress import Progress

PERIODS = ("day", "week", "month", "quarter", "year")

_MOST_SLICES = 400
_NEW_LEVELS = 1000  # that are counted apart
_FLAGS = ("gaps", "new_levels", "out_of_range")


class Slicing(NamedTuple):
    """A way to split rows: by a column's labels, or by the `period` of its dates."""

    column: str
    period: str | None = None

    def labels(self, table: Table) -> Factor:
        """Each row's slice. Rows with a gap are one too."""
        if self.period is None:
            factor = factorise(table.column(self.column, True))
        else:
            factor = _periods(table.dates(self.column), self.period)
        names = [*map(str, factor.levels), MISSING_LEVEL]
        return Factor(factor.codes % len(names), tuple(names)).observed()


def slicings_of(by: str | None, time: str | None, period: str) -> list[Slicing]:
    """The slicings that a user's keywords ask for."""
    require_choice("period", period, PERIODS)
    require_column_name("by", by)
    require_column_name("time", time)
    asked = [(time, period), (by, None)]
    return [Slicing(column, each) for column, each in asked if column is not None]


def _periods(days: Floats, period: str) -> Factor:
    """Each day's period, named by its start so that they sort in time. Weeks start on Monday."""
    known = ~np.isnan(days)
    dates = np.floor(days[known]).astype(np.int64)
    if period == "week":
        dates -= (dates + 3) % 7
    unit = {"month": "M", "quarter": "M", "year": "Y"}.get(period, "D")
    starts = dates.astype("datetime64[D]").astype(f"datetime64[{unit}]").astype(np.int64)
    distinct, places = np.unique(
        starts // 3 if period == "quarter" else starts, return_inverse=True
    )
    names = [str(start) for start in distinct.astype(f"datetime64[{unit}]")]
    if period == "quarter":
        names = [f"{1970 + quarter // 4}-Q{quarter % 4 + 1}" for quarter in distinct.tolist()]
    codes = np.full(len(days), -1)
    codes[known] = places
    return Factor(codes, tuple(names))


class _Tally:
    """What is kept of one slice's rows."""

    def __init__(self) -> None:
        self.n = self.n_scored = 0.0
        self.bins: defaultdict[str, Any] = defaultdict(float)
        """For each column, the weight of the scored rows in each bin."""
        self.flags: defaultdict[str, Any] = defaultdict(float)
        """For each variable, the weight of all the rows that have each of `_FLAGS`."""
        self.outcomes: defaultdict[int, OutcomeTally] = defaultdict(OutcomeTally)


class _Batch(NamedTuple):
    """One table's rows, ready to be added to any slice."""

    weights: Floats
    scored: Integers
    bins: dict[str, Integers]
    flags: dict[str, Floats]
    outcomes: Predictions | None


class Monitor:
    """Compares the rows of any number of tables with a baseline, in bounded memory."""

    def __init__(self, result: FitResult, baseline: Baseline, slicings: Iterable[Slicing]) -> None:
        self._result, self._baseline = result, baseline
        self._conditional = result.n_strata is not None
        scores = [f"score: {label}" for label in result.classes]
        scores = ["score"] if len(scores) == 2 else scores
        if len(scores) != len(baseline.scores):
            raise ModelFileError("The model's shares do not fit its classes. Save it again.")
        self._scores = distinct_names([*baseline.variables, *scores])[len(baseline.variables) :]
        self._shares = dict(zip(self._scores, baseline.scores, strict=True)) | baseline.variables
        self._whole = _Tally()
        self._slices = {each: defaultdict[str, _Tally](_Tally) for each in slicings}
        self._new_levels = {name: Counter[str]() for name in baseline.variables}

    def run(self, tables: Iterable[tuple[Table, float]], outcomes: bool) -> Monitoring:
        """Compare the tables. Each comes with the share of the rows that is done after it."""
        with Progress("Monitoring") as progress:
            for table, done in tables:
                self._take(table, outcomes)
                progress.reach(done)
        if not self._whole.n:
            raise DataError("The data has no rows.")
        slices = {
            each: {label: self._described(tallies[label]) for label in sorted(tallies, key=_order)}
            for each, tallies in self._slices.items()
        }
        return Monitoring(
            self._result.outcome,
            tuple(self._scores),
            self._described(self._whole),
            {each.period or each.column: found for each, found in slices.items() if each.period},
            {each.column: found for each, found in slices.items() if not each.period},
            {name: dict(new.most_common(5)) for name, new in self._new_levels.items() if new},
        )

    def _take(self, table: Table, outcomes: bool) -> None:
        batch = self._read(table, outcomes)
        self._add([self._whole], np.zeros(table.n_rows, np.intp), batch)
        for slicing, tallies in self._slices.items():
            codes, labels, _ = slicing.labels(table)
            if len({*tallies, *labels}) > _MOST_SLICES:
                cure = "a longer period" if slicing.period else "a column with fewer levels"
                raise DataError(f"{slicing.column} makes over {_MOST_SLICES} slices. Use {cure}.")
            self._add([tallies[label] for label in labels], codes.astype(np.intp), batch)

    def _read(self, table: Table, outcomes: bool) -> _Batch:
        rows, bins, flags = ScoredRows.of(self._result, table), {}, {}
        scores = scores_of(rows.encoded.scorer, rows.encoded.population, self._conditional)
        for name, values in zip(self._scores, scores, strict=True):
            bins[name] = self._shares[name].codes(values)
        for name, shares in self._baseline.variables.items():
            column = rows.columns[name]
            bins[name] = shares.codes(column)[rows.rows]
            new = self._is_new(name, column, rows.weights)
            flags[name] = np.array([missing_in(column), new, shares.is_outside(column)])
        has_outcome = outcomes and all(map(table.has, self._result.target.columns))
        known = self._known(table, rows) if has_outcome and not self._conditional else None
        return _Batch(rows.weights, rows.rows, bins, flags, known)

    def _is_new(self, name: str, column: Column, weights: Floats) -> Floats:
        if not (known := _every_level(self._result.design, name)):
            return np.zeros(len(weights), bool)
        factor = factorise(column)
        is_new = np.array([*find_levels(factor.levels, known), 0]) < 0
        sizes = np.bincount(np.add(factor.codes, 1, dtype=np.intp), weights, len(is_new))[1:]
        found = self._new_levels[name]
        found.update({str(factor.levels[p]): sizes[p] for p in np.flatnonzero(is_new) if sizes[p]})
        self._new_levels[name] = Counter(dict(found.most_common(_NEW_LEVELS)))
        return np.asarray(is_new[factor.codes])

    def _known(self, table: Table, scored: ScoredRows) -> Predictions | None:
        """The predictions for the scored rows whose outcome is known."""
        result, named = self._result, weight_roles(self._result, table)
        if "trials" in result.roles and "trials" not in named:
            return None
        table = table.as_trained(result.design.formats)
        columns = role_columns(table, named)[0] | outcome_columns(result, table)
        usable = np.zeros(table.n_rows, bool)
        usable[scored.rows] = scored.weights[scored.rows] > 0
        known = complete_rows(table, columns, usable)
        if known.rows is None or not known.n_rows:
            return None
        frame = known_frame(known, result.target, result.classes, named, ())
        probabilities = scored.encoded.score("probabilities")[known.rows]
        return frame.beside(probabilities, None, None, known.rows)

    def _add(self, tallies: list[_Tally], codes: Integers, batch: _Batch) -> None:
        """Add a batch to the tallies. `codes` has each row's place among them."""
        count, weights = len(tallies), batch.weights
        scored, scored_weights = codes[batch.scored], weights[batch.scored]
        sizes = np.bincount(codes, weights, count), np.bincount(scored, scored_weights, count)
        for tally, n, n_scored in zip(tallies, *sizes, strict=True):
            tally.n, tally.n_scored = tally.n + float(n), tally.n_scored + float(n_scored)
        for name, bins in batch.bins.items():
            size = len(self._shares[name].shares)
            counts = np.bincount(scored * size + bins, scored_weights, count * size)
            for tally, row in zip(tallies, counts.reshape(count, size), strict=True):
                tally.bins[name] += row
        for name, flags in batch.flags.items():
            counts = np.array([np.bincount(codes[flag], weights[flag], count) for flag in flags])
            for tally, row in zip(tallies, counts.T, strict=True):
                tally.flags[name] += row
        if batch.outcomes is not None:
            self._add_outcomes(tallies, codes[batch.outcomes.rows], batch.outcomes)

    def _add_outcomes(self, tallies: list[_Tally], places: Integers, known: Predictions) -> None:
        n_classes = len(self._result.classes)
        for place in np.flatnonzero(np.bincount(places)):
            part = known.take(np.flatnonzero(places == place))
            for label in [1] if n_classes == 2 else range(n_classes):
                outcomes = tallies[place].outcomes[label]
                outcomes.add(part.probabilities[:, label], part.labels == label, part.weights)

    def _described(self, tally: _Tally) -> Slice:
        classes = self._result.classes
        performance = {classes[label]: each.figures() for label, each in tally.outcomes.items()}
        drift = {name: self._drift(name, shares, tally) for name, shares in self._shares.items()}
        return Slice(tally.n, tally.n_scored, drift, performance)

    def _drift(self, name: str, shares: Shares, tally: _Tally) -> Drift:
        """Values are compared among the rows that can be scored, and gaps among all rows."""
        expected, counts = np.array(shares.shares), tally.bins[name][:-1]
        flags = dict.fromkeys((*_FLAGS, "training_gaps"), np.nan)
        gaps = 0.0
        if name in tally.flags and tally.n:
            gaps, new, outside = (tally.flags[name] / tally.n).tolist()
            flags |= {"gaps": gaps, "training_gaps": float(expected[-1])}
            if _every_level(self._result.design, name):
                flags["new_levels"] = new
            if shares.limits is not None:
                flags["out_of_range"] = outside
        actual = np.append(counts / (counts.sum() or 1.0) * (1 - gaps), gaps)
        sizes = np.array([self._baseline.n, tally.n])
        parts = stability_parts(expected, actual, sizes)
        if not counts.any() and gaps < 1:
            actual, parts = np.full((2, len(expected)), np.nan)
        noise = 1 / self._baseline.n + 1 / max(tally.n_scored, 1.0)
        by_chance = (np.count_nonzero(expected) - 1) * noise
        return Drift(shares.names(), expected, actual, parts, by_chance, **flags)


def _every_level(design: Design, name: str) -> tuple[Any, ...]:
    """A column's training levels, unless the design knows only those that it tests for."""
    for variable, coding in design.codings.items():
        has_all = design.learned.get(variable.code or "", {}).get("levels") or (
            coding.levels and (variable.tree is None or variable.labels)
        )
        if variable.columns == (name,) and has_all:
            return design.known_levels(name)
    return ()


def _order(label: str) -> tuple[bool, float, str]:
    """Numbers by their value, and the gaps last."""
    return label == MISSING_LEVEL, number_of(label) or 0, label
