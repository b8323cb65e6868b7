"""Why rows cannot be scored."""

from collections.abc import Callable
from copy import copy

import numpy as np

from logitkit.arrays import Integers
from logitkit.data.columns import Factor
from logitkit.errors import DataError


class Faults:
    """Why rows cannot be scored.

    The first reason for each row. If `strict`, any fault but a missing value is an error.
    """

    def __init__(self, n_rows: int, place: Callable[[int], str], strict: bool) -> None:
        self._place, self._strict = place, strict
        self._codes = np.full(n_rows, -1, np.int32)
        self._reasons: list[str] = []
        self.missing: list[str] = []
        self._rows: Integers | None = None

    def within(self, rows: Integers | None) -> "Faults":
        """The same record, for a caller that has only these rows and counts them from 0."""
        view = copy(self)
        view._rows = rows
        return view

    @property
    def reasons(self) -> Factor:
        """A row that has no fault has no level."""
        return Factor(self._codes, tuple(self._reasons))

    def sound_rows(self) -> Integers | None:
        """None if all are."""
        return np.flatnonzero(self._codes < 0) if self._reasons else None

    def add_missing(self, name: str, rows: Integers) -> None:
        """These rows lack a value."""
        if len(rows):
            self.missing.append(name)
            self._note(rows, np.zeros(len(rows), np.int32), [f"{name} is missing"])

    def add(self, rows: Integers, reasons: Factor | str, advice: str = "") -> None:
        """`reasons` is the same for all these rows, or has a code for each."""
        if not len(rows):
            return
        rows = rows if self._rows is None else self._rows[rows]
        codes, texts = (
            (np.zeros(len(rows), np.int32), (reasons,)) if isinstance(reasons, str) else reasons[:2]
        )
        if self._strict:
            raise DataError(f"{texts[codes[0]]} at {self._place(int(rows[0]))}.{advice}")
        self._note(rows, codes, list(texts))

    def _note(self, rows: Integers, codes: Integers, texts: list[str]) -> None:
        first = self._codes[rows] < 0
        self._codes[rows[first]] = codes[first] + len(self._reasons)
        self._reasons += texts
