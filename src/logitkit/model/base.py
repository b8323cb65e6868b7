"""What plots and the report may ask of a model."""

from typing import Any

from logitkit.model.flexible_methods import FlexibleMethods
from logitkit.model.grouped_methods import GroupedMethods
from logitkit.model.imputation_methods import ImputationMethods
from logitkit.model.inference_methods import InferenceMethods
from logitkit.report import Summary


class ModelBase(InferenceMethods, ImputationMethods, GroupedMethods, FlexibleMethods):
    """A `Model`, less the methods that draw it."""

    n: float
    n_dropped: int
    classes: list[Any]
    link: str
    penalty: float
    l1_ratio: float

    def summary(self) -> Summary:
        """The estimates, tests and measures of fit, with an account of the data used.

        Returns:
            A document that prints. Its `table` is a frame, and its `to_dict()` plain data.

        Examples:
            >>> print(model.summary())
        """
        return Summary(self._fitted.described.parametric.without_rows())
