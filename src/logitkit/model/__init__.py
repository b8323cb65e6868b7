"""The fitted `Model`, and what can be asked of it."""

from logitkit.model.inference_methods import compare, pool
from logitkit.model.model import Model

__all__ = ["Model", "compare", "pool"]
