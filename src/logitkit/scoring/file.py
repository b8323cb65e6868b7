"""Scoring a file batch by batch, into another file."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from logitkit.arrays import Floats, Integers
from logitkit.errors import DataError, OptionError
from logitkit.files.opening import TableFile
from logitkit.files.table import FileTable
from logitkit.files.writing import Batch, write_batches
from logitkit.progress import Progress
from logitkit.scoring.scorer import Encoded, Scorer
from logitkit.solvers import Predictor
from logitkit.solvers.prediction import decide

_MOST_REASONS = 20
_KINDS_OF_PROBLEM = 1000  # that are counted apart


class Scored(NamedTuple):
    """An account of a scored file."""

    n_rows: int
    n_unscored: int
    problems: dict[str, int]
    """The commonest reasons, with their numbers of rows."""


class FileScorer:
    """Without `classes` the model has no probabilities, and gives its linear predictor."""

    def __init__(
        self,
        scorer: Scorer,
        classes: Sequence[Any] | None,
        threshold: float | None,
        reasons: int,
        unseen: str,
    ) -> None:
        if not isinstance(reasons, int) or not 0 <= reasons <= _MOST_REASONS:
            raise OptionError(f"reasons must be from 0 to {_MOST_REASONS}, not {reasons!r}.")
        self._scorer, self._classes, self._threshold = scorer, classes, threshold
        self._reasons, self._unseen = reasons, unseen
        self._problems: Counter[str] = Counter()
        self._n_rows = self._n_unscored = 0

    def run(self, source: TableFile, output: Path | None) -> Scored:
        """Every row of the source is written, in order."""
        write_batches(self._batches(source), output)
        return Scored(self._n_rows, self._n_unscored, dict(self._problems.most_common(5)))

    def _batches(self, source: TableFile) -> Iterator[Batch]:
        names = None
        with Progress("Scoring") as progress:
            for table in source.batches():
                if table.names != (names := names or table.names):
                    late = next(name for name in table.names if name not in names)
                    raise DataError(
                        f"The column {late!r} first appears far into the file. Add it to row 1."
                    )
                added = self._added(table)
                unique = _distinct([*table.names, *added])
                own = pl.DataFrame(
                    c.alias(name) for c, name in zip(table.cells, unique, strict=False)
                )
                new = zip(added.values(), unique[own.width :], strict=True)
                yield Batch(
                    own,
                    pl.DataFrame(c.alias(name) for c, name in new),
                    table.typed,
                    source.delimited,
                )
                progress.reach(source.done)

    def _added(self, table: FileTable) -> dict[str, pl.Series]:
        encoded = self._scorer.encode(table, self._unseen, strict=False)
        codes, reasons, _ = encoded.faults.reasons
        chosen = np.zeros(table.n_rows, np.intp)
        if self._classes is None:
            added = {
                "linear_predictor": pl.Series(
                    encoded.score(Predictor.linear)[:, 0], nan_to_null=True
                )
            }
        else:
            probabilities = encoded.score(Predictor.probabilities)
            chosen = decide(probabilities, self._threshold)
            numeric = all(type(label) in (int, float, bool) for label in self._classes)
            labels = np.array(self._classes) if numeric else [*map(str, self._classes)]
            added = {"prediction": _spelled(pl.Series(labels), np.where(codes < 0, chosen, -1))}
            for label, own in zip(self._classes, probabilities.T, strict=True):
                added[f"probability_{label}"] = pl.Series(own, nan_to_null=True)
        if self._reasons:
            added |= self._largest(encoded, chosen)
        counts = encoded.faults.reasons.counts()
        self._n_rows, self._n_unscored = (
            self._n_rows + table.n_rows,
            self._n_unscored + int(counts.sum()),
        )
        self._problems.update({own: int(n) for own, n in zip(reasons, counts, strict=True) if n})
        self._problems = Counter(dict(self._problems.most_common(_KINDS_OF_PROBLEM)))
        return added | {"problem": _spelled(pl.Series(reasons, dtype=pl.String), codes)}

    def _largest(self, encoded: Encoded, chosen: Integers) -> dict[str, pl.Series]:
        """The terms that move each row furthest from the average row."""
        scorer, source = encoded.scorer, encoded.population.source
        likelihood, coefficients = scorer.predictor
        rows = np.arange(len(chosen)) if encoded.rows is None else encoded.rows
        count = min(self._reasons, len(scorer.term_names))
        terms, sizes = np.full((count, len(chosen)), -1), np.full((count, len(chosen)), np.nan)
        slopes: Floats = coefficients.slopes.mean(0, keepdims=True)
        targets = np.zeros(len(rows), np.intp)
        if likelihood.family == "multinomial":
            slopes, targets = coefficients.for_every_class(likelihood).slopes, chosen[rows]
        for target in np.unique(targets):
            own = np.flatnonzero(targets == target)
            moves = scorer.contributions(source.take(own).gathered(), slopes[target])
            order = np.argsort(-abs(moves), axis=0, kind="stable")[:count]
            largest = np.take_along_axis(moves, order, 0)
            terms[:, rows[own]] = np.where(largest != 0, order, -1)
            sizes[:, rows[own]] = np.where(largest != 0, largest, np.nan)
        added = {}
        for place, (term, size) in enumerate(zip(terms, sizes, strict=True), 1):
            added[f"reason_{place}"] = _spelled(pl.Series(scorer.term_names), term)
            added[f"contribution_{place}"] = pl.Series(size, nan_to_null=True)
        return added


def _spelled(labels: pl.Series, codes: Integers) -> pl.Series:
    """Null for a code of -1."""
    return labels.extend_constant(None, 1).gather(np.where(codes < 0, len(labels), codes))


def _distinct(names: list[str]) -> list[str]:
    """A name that is taken gets a number, so that no column replaces another."""
    taken: dict[str, None] = {}
    for name in names:
        own, number = name, 1
        while own in taken:
            own = f"{name}_{(number := number + 1)}"
        taken[own] = None
    return list(taken)
