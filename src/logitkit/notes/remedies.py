"""Notes on what the default fit does where the usual answer to separation would be slow."""

from logitkit.errors import SeparationWarning
from logitkit.notes import Alert, Note


class Remedy(Alert, frozen=True):
    category = SeparationWarning
    announced = True


class FactorPooled(Remedy, frozen=True):
    """A factor became a random intercept."""

    factor: str
    outcome: str
    n_levels: int
    n_separating: int


class PriorChosen(Remedy, frozen=True):
    columns: tuple[str, ...]
    outcome: str
    instead_of_firth: bool


class RidgeChosen(Remedy, frozen=True):
    n_coefficients: int
    n_rows: int


class WeakPrior(Note, frozen=True):
    deviation: float
