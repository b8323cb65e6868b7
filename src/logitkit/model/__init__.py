"""`fit`, and the fitted `Model`."""

from logitkit.model.fitting import fit
from logitkit.model.model import Model

__all__ = ["Model", "fit"]
