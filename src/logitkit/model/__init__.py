"""`fit`, the fitted `Model`, and what can be asked of it."""

from logitkit.model.fitting import fit
from logitkit.model.inquiry import compare, pool
from logitkit.model.model import Model

__all__ = ["Model", "compare", "fit", "pool"]
