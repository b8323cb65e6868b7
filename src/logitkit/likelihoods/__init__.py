"""Losses and their derivatives in the linear predictor. Nothing here sees a design matrix."""

from logitkit.errors import OptionError
from logitkit.likelihoods.base import Likelihood, RowCurvature, Terms
from logitkit.likelihoods.binary import Binary
from logitkit.likelihoods.links import LINKS
from logitkit.likelihoods.ordinal import Ordinal
from logitkit.likelihoods.softmax import Softmax

__all__ = [
    "LINKS",
    "Binary",
    "Likelihood",
    "Ordinal",
    "RowCurvature",
    "Softmax",
    "Terms",
    "likelihood_for",
]


def likelihood_for(family: str, n_classes: int, link: str) -> Likelihood:
    """The likelihood of a family, by name."""
    if family == "multinomial":
        if link != "logit":
            raise OptionError(f"A multinomial model has only the logit link, not {link!r}.")
        return Softmax(n_classes)
    return Binary(link) if family == "binary" else Ordinal(n_classes, link)
