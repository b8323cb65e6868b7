"""Notes on subsets and on the design of a survey."""

from logitkit.notes import Alert, Note


class Subset(Note, frozen=True):
    condition: str
    n_rows: int
    n_all: int
    is_domain: bool


class Stratified(Note, frozen=True):
    strata: str | None
    n_strata: int
    units: str | None
    n_units: int
    fpc: str | None


class LoneUnits(Note, frozen=True):
    """Some strata have one primary unit."""

    n_strata: int


class Replicates(Note, frozen=True):
    count: int
    method: str | None
    scale: float | None
    """None where each has its own."""
    fay: float | None


class LooksLikeFay(Alert, frozen=True):
    coefficient: float


class TooFewUnits(Note, frozen=True):
    """The slopes use up the design's degrees of freedom."""

    design_df: int
