"""Scoring a file batch by batch, into another file."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from logitkit.arrays import Floats, Integers
from logitkit.errors import DataError
from logitkit.files.opening import TableFile
from logitkit.files.table import FileTable
from logitkit.files.writing import Batch, write_batches
from logitkit.formula.design import distinct_names
from logitkit.optimize.prediction import decide
from logitkit.prediction.reasons import Reasons
from logitkit.prediction.scorer import Encoded, Scorer
from logitkit.runtime.progress import Progress

_KINDS_OF_PROBLEM = 1000  # that are counted apart


class Scored(NamedTuple):
    """An account of a scored file."""

    n_rows: int
    n_unscored: int
    problems: dict[str, int]
    """The commonest reasons, with their numbers of rows."""
    n_outside: dict[str, int]
    """For each spline, how many rows lie outside the range that it was fitted to."""


class FileScorer:
    """Scores one file into another, batch by batch.

    Without `classes` the model has no probabilities, and gives its linear predictor.
    """

    def __init__(
        self,
        scorer: Scorer,
        classes: Sequence[Any] | None,
        threshold: float | None,
        reasons: Reasons,
        unseen: str,
    ) -> None:
        self._scorer, self._classes, self._threshold = scorer, classes, threshold
        self._reasons, self._unseen = reasons, unseen
        self._problems: Counter[str] = Counter()
        self._n_rows = self._n_unscored = 0
        self._outside: Counter[str] = Counter()

    def run(self, source: TableFile, output: Path | None) -> Scored:
        """Every row of the source is written, in order."""
        write_batches(self._batches(source), output)
        return Scored(
            self._n_rows, self._n_unscored, dict(self._problems.most_common(5)), dict(self._outside)
        )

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
                unique = distinct_names([*table.names, *added])
                original = pl.DataFrame(
                    c.values.alias(name) for c, name in zip(table.columns, unique, strict=False)
                )
                new = zip(added.values(), unique[original.width :], strict=True)
                yield Batch(
                    original,
                    pl.DataFrame(c.alias(name) for c, name in new),
                    table.style.declares_text,
                    table.style.delimited,
                )
                progress.reach(source.done)

    def _added(self, table: FileTable) -> dict[str, pl.Series]:
        encoded = self._scorer.encode(table, self._unseen, strict=False)
        codes, reasons, _ = encoded.faults.reasons
        chosen = np.zeros(table.n_rows, np.intp)
        if self._classes is None:
            added = {"linear_predictor": pl.Series(encoded.score("linear")[:, 0], nan_to_null=True)}
        else:
            probabilities = encoded.score("probabilities")
            chosen = decide(probabilities, self._threshold)
            numeric = all(type(label) in (int, float, bool) for label in self._classes)
            labels = np.array(self._classes) if numeric else [*map(str, self._classes)]
            added = {"prediction": _spelled(pl.Series(labels), np.where(codes < 0, chosen, -1))}
            for label, shares in zip(self._classes, probabilities.T, strict=True):
                added[f"probability_{label}"] = pl.Series(shares, nan_to_null=True)
        if (card := self._scorer.card) is not None:
            added["points"] = _whole(card.points(encoded.score("linear")[:, 0]))
        if known := [group.design for group in self._scorer.groups if group.design.knows_groups]:
            rows, new = encoded.population, np.full(table.n_rows, -1)
            unknown = [design.codes(rows.columns, rows.source.n_rows) < 0 for design in known]
            new[codes < 0] = np.any(unknown, axis=0)
            added["new_group"] = _spelled(pl.Series([False, True]), new)
        if self._reasons.top:
            added |= self._largest(encoded, chosen)
        self._count(encoded)
        return added | {"problem": _spelled(pl.Series(reasons, dtype=pl.String), codes)}

    def _count(self, encoded: Encoded) -> None:
        """Add a batch to the account."""
        reasons = encoded.faults.reasons
        counts = reasons.counts().tolist()
        self._n_rows += len(reasons.codes)
        self._n_unscored += sum(counts)
        self._outside.update(encoded.n_outside)
        self._problems.update({why: n for why, n in zip(reasons.levels, counts, strict=True) if n})
        self._problems = Counter(dict(self._problems.most_common(_KINDS_OF_PROBLEM)))

    def _largest(self, encoded: Encoded, chosen: Integers) -> dict[str, pl.Series]:
        """Each row's reasons. One without a score has none."""
        reasons, scorer = self._reasons, encoded.scorer
        rows = np.arange(len(chosen)) if encoded.rows is None else encoded.rows
        shape = reasons.top, len(chosen)
        terms, amounts = np.full(shape, -1), np.full(shape, np.nan)
        terms[:, rows], amounts[:, rows] = reasons.ranked(
            scorer, encoded.population.source, chosen[rows]
        )
        added = {}
        for place, (term, amount) in enumerate(zip(terms, amounts, strict=True), 1):
            added[f"reason_{place}"] = _spelled(pl.Series(scorer.term_names), term)
            if reasons.in_points:
                added[f"points_lost_{place}"] = _whole(amount)
            else:
                added[f"contribution_{place}"] = pl.Series(amount, nan_to_null=True)
        return added


def _whole(points: Floats) -> pl.Series:
    return pl.Series(points, nan_to_null=True).cast(pl.Int64)


def _spelled(labels: pl.Series, codes: Integers) -> pl.Series:
    """Null for a code of -1."""
    return labels.extend_constant(None, 1).gather(np.where(codes < 0, len(labels), codes))
