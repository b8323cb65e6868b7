"""Notes on the codes behind labels, such as those of SPSS, Stata and SAS files."""

from logitkit.notes import Note


class PartlyLabelled(Note, frozen=True):
    """A column is read as numbers, and some of its codes have labels."""

    column: str
    labels: tuple[tuple[str, str], ...]


class CatalogUsed(Note, frozen=True):
    file: str


class LevelsScored(Note, frozen=True):
    """as.numeric() has numbered a factor's levels."""

    column: str
    levels: tuple[str, ...]
