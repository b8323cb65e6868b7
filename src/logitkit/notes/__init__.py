"""What a reader of a fit should know, as data.

Each module here has a namesake in `report/notes`, with a sentence for each kind.
"""

from typing import Any, ClassVar, Literal

from msgspec import Struct

from logitkit.errors import (
    LeakageWarning,
    MissingCodeWarning,
    SeparationWarning,
)

Counts = tuple[tuple[str, int], ...]
"""A number of rows for each of some columns."""


class Note(Struct, frozen=True):
    """A fact about how a table was read, or a model fitted or judged."""

    @property
    def kind(self) -> str:
        """The name of its class, by which a model file knows it."""
        return type(self).__name__

    def is_a(self, kind: type["Note"]) -> bool:
        """Whether it is of that class, or was before it was saved."""
        return self.kind == kind.__name__


class Alert(Note, frozen=True):
    """A note that leads the summary, and is also raised as a warning."""

    category: ClassVar[type[Warning]] = UserWarning
    announced: ClassVar[bool] = False
    """Whether it was raised as soon as it was known, before the work that follows from it."""


class SavedNote(Note, frozen=True):
    """A note from a model file, which keeps the sentence."""

    saved_kind: str
    text: str

    @property
    def kind(self) -> str:
        return self.saved_kind


class SavedAlert(Alert, frozen=True):
    """An alert from a model file, which keeps the sentence."""

    text: str
    saved_kind: str = ""

    @property
    def kind(self) -> str:
        return self.saved_kind


# The layout of a file.


class RowSkipped(Note, frozen=True):
    row: int
    above_header: bool


class FooterSkipped(Note, frozen=True):
    """Lines of text under the table."""

    first: int
    last: int


class SheetChosen(Note, frozen=True):
    """The only sheet of a workbook that holds a table."""

    sheet: str


class HeaderJoined(Note, frozen=True):
    first: int
    second: int


class RowNames(Note, frozen=True):
    """The first column has no name."""


class MergedCells(Note, frozen=True):
    n_filled: int


# The cells of a column.


class ReadAsLabels(Note, frozen=True):
    column: str
    leading_zeros: bool


class PointsAssumed(Note, frozen=True):
    column: str


class ReadAsMissing(Note, frozen=True):
    column: str
    spellings: tuple[str, ...]


class SpellingsMerged(Note, frozen=True):
    column: str
    levels: tuple[str, ...]


class ExtremeValue(Note, frozen=True):
    column: str


class MissingCode(Alert, frozen=True):
    category = MissingCodeWarning
    column: str
    codes: tuple[float, ...]
    share: float


class Leak(Alert, frozen=True):
    category = LeakageWarning
    column: str
    outcome: str


# The rows and columns that are used, and how they count.


class RowsDropped(Note, frozen=True):
    n_rows: int
    missing: Counts


class ColumnsLeftOut(Note, frozen=True):
    reasons: tuple[tuple[str, str], ...]


class Imputed(Note, frozen=True):
    filled: Counts


class TestRows(Note, frozen=True):
    n_rows: int


class TestShare(Note, frozen=True):
    share: float


class ReadInPartitions(Note, frozen=True):
    n_partitions: int
    n_passes: int
    n_sampled: int


class CountWeights(Note, frozen=True):
    column: str
    n_rows: int


class TrialWeights(Note, frozen=True):
    column: str


class SamplingWeights(Note, frozen=True):
    column: str
    given_as_counts: bool


class ClassWeights(Note, frozen=True):
    """An estimator has `class_weight`."""


class Offset(Note, frozen=True):
    column: str


class MatchedSets(Note, frozen=True):
    column: str
    n_sets: int
    n_uninformative: int


class Prevalence(Note, frozen=True):
    shares: tuple[tuple[Any, float], ...]


# The estimation.


class Separation(Alert, frozen=True):
    category = SeparationWarning
    columns: tuple[str, ...]
    outcome: str
    remedy: Literal[
        "firth",
        "limit",
        "tuned ridge",
        "fixed ridge",
        "none",
        "prior",
        "prior within groups",
        "curves",
    ]
    obstacle: str = ""
    """What ruled out Firth's method."""


class NotConverged(Alert, frozen=True):
    cause: str
    n_steps: int


class SeveralMaxima(Note, frozen=True):
    """Firth's objective has more than one."""


class WaldIntervals(Note, frozen=True):
    """A Firth fit is too large to profile in a summary."""

    separated: bool
    separating_profiled: bool


class ProfilesFailed(Note, frozen=True):
    count: int


class FewClusters(Note, frozen=True):
    count: int


class ThresholdsCross(Note, frozen=True):
    n_rows: int


class PenaltyChosen(Note, frozen=True):
    n_folds: int
    rule: str
    best_C: float
    one_error_C: float
    loss: float
    error: float
    by_log_loss: bool


class TermsGrouped(Note, frozen=True):
    """The lasso is a group lasso."""


class FoldsAveraged(Note, frozen=True):
    """The coefficients are the average of each fold's best."""


class Threshold(Note, frozen=True):
    value: float
    rule: str = "fixed"
    goal: float = 0.0
