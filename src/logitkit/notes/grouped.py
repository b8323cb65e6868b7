"""Notes on random terms and smooth terms."""

from logitkit.errors import ApproximationWarning
from logitkit.notes import Alert, Note


class ZeroVariance(Note, frozen=True):
    group: str
    effects: tuple[str, ...]
    every_effect: bool


class SingularCovariance(Note, frozen=True):
    group: str
    has_slopes: bool


class FewGroups(Note, frozen=True):
    group: str
    count: int


class QuadratureUnsettled(Alert, frozen=True):
    category = ApproximationWarning
    points: int
    deviation: float


class RoughApproximation(Alert, frozen=True):
    """The variance is too large for so few points."""

    category = ApproximationWarning
    points: int
    deviation: float
    could_add_points: bool


class RivalMaximum(Alert, frozen=True):
    """The approximate likelihood is higher at a far larger variance."""

    category = ApproximationWarning
    deviation: float


class SmoothnessUnsettled(Alert, frozen=True):
    category = ApproximationWarning


class FewKnots(Note, frozen=True):
    term: str
    count: int


class FarValues(Note, frozen=True):
    """A smooth term is flat beyond these limits."""

    term: str
    low: float
    high: float


class PeriodAssumed(Note, frozen=True):
    term: str
    low: float
    high: float
