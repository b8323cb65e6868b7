"""The families of models, and their losses in the linear predictor. Nothing here sees a matrix."""

from logitkit.families.base import Family, Likelihood, Loss, RowCurvature
from logitkit.families.binary import Binary
from logitkit.families.links import LINKS
from logitkit.families.multinomial import Softmax
from logitkit.families.ordinal import Ordinal

__all__ = [
    "FAMILIES",
    "LINKS",
    "Binary",
    "Family",
    "Likelihood",
    "Loss",
    "Ordinal",
    "RowCurvature",
    "Softmax",
    "default_family",
]

FAMILIES: dict[str, Family] = {kind.family.name: kind.family for kind in (Binary, Softmax, Ordinal)}


def default_family(n_classes: int, ordered: bool) -> Family:
    """The one that `family="auto"` stands for."""
    if n_classes == 2:
        return Binary.family
    return Ordinal.family if ordered else Softmax.family
