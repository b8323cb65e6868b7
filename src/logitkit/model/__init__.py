"""The steps of a fit, the fitted `Model`, and what can be asked of it."""

from logitkit.model.inquiry import compare, pool
from logitkit.model.model import Model

__all__ = ["Model", "compare", "pool"]
