"""Scoring a file by a conditional model. A set's rows can be anywhere, so it is read twice."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from logitkit.arrays import Floats
from logitkit.errors import DataError
from logitkit.files.opening import TableFile
from logitkit.files.table import FileTable
from logitkit.prediction.choices import log_chances, numbered_sets, set_labels
from logitkit.prediction.file import FileScorer, Scored
from logitkit.prediction.reasons import Reasons
from logitkit.prediction.scorer import Scorer


class ChoiceFileScorer(FileScorer):
    """Adds each row's chance within its set, unless the file is a pipe or does not name sets."""

    def __init__(
        self, scorer: Scorer, classes: Sequence[Any], strata: str, reasons: Reasons, unseen: str
    ) -> None:
        super().__init__(scorer, None, None, reasons, unseen)
        self._strata, self._column = strata, f"probability_{classes[-1]}"
        self._chances: Floats | None = None

    def run(self, source: TableFile, output: Path | None) -> Scored:
        self._chances = self._first_pass(source) if source.path.is_file() else None
        return super().run(source, output)

    def _first_pass(self, source: TableFile) -> Floats | None:
        numbers: dict[tuple[Any, ...], int] = {}
        scores, sets = [], []
        for table in source.batches():
            try:
                labels = set_labels(table, self._strata, self._scorer.design.formats)
            except DataError:
                return None
            within, firsts = np.unique(codes := numbered_sets(labels), return_index=True)
            keys = (
                tuple(each.levels[each.codes[row]] for each in labels)
                for row in firsts[within >= 0]
            )
            known = [numbers.setdefault(key, len(numbers)) for key in keys]
            sets.append(np.array([*known, -1])[codes])
            scores.append(self._scorer.encode(table, self._unseen, False).score("linear")[:, 0])
        return np.exp(log_chances(np.concatenate(scores), np.concatenate(sets))[:, 1])

    def _added(self, table: FileTable) -> dict[str, pl.Series]:
        start, added = self._n_rows, super()._added(table)
        if self._chances is None:
            return added
        chances = pl.Series(self._chances[start : start + table.n_rows], nan_to_null=True)
        return {"linear_predictor": added.pop("linear_predictor"), self._column: chances, **added}
