"""What a model that is pooled over imputed data sets can be asked."""

from typing import TYPE_CHECKING

import numpy as np

from logitkit.data.columns import Column, Factor
from logitkit.errors import OptionError
from logitkit.inference.pooled import Pooled
from logitkit.model.evaluation_methods import EvaluationMethods

if TYPE_CHECKING:
    import pandas as pd

_NOT_IMPUTED = (
    "The model is not pooled over imputations: no input has a gap, or it was not fitted with "
    "missing='multiple'."
)


class ImputationMethods(EvaluationMethods):
    """The part of `Model` that describes its multiple imputation."""

    def pooled(self, level: float = 0.95) -> "pd.DataFrame":
        """After `missing="multiple"`, the table that `pool` gives.

        Args:
            level: The intervals' coverage.

        Returns:
            The columns estimate, se, t, df, p_value, low, high and missing_information, and under
            the logit link the odds ratios, by term.

        Raises:
            OptionError: The model is not pooled over imputations.

        Examples:
            >>> gappy = data.assign(age=data.age.where(rng.random(300) > 0.2))
            >>> lk.fit("ill ~ age + group", gappy, missing="multiple").pooled()
        """
        from logitkit.inference.several import pooled_table

        if not isinstance(self._fitted.covariance, Pooled):
            raise OptionError(_NOT_IMPUTED)
        return pooled_table(self._fitted, level)

    def imputed_data(self) -> "list[pd.DataFrame]":
        """After `missing="multiple"`, the completed tables that were fitted.

        They are drawn again from the seed, so the model holds none of them.

        Returns:
            A frame for each imputation, with the outcome, the inputs and the helper columns.

        Raises:
            OptionError: The model is not pooled over imputations, or does not hold its training
                rows.

        Examples:
            >>> gappy = data.assign(age=data.age.where(rng.random(300) > 0.2))
            >>> lk.fit("ill ~ age", gappy, missing="multiple").imputed_data()[0].age.mean()
        """
        import pandas as pd

        from logitkit.fitting.imputation.chain import Chain

        refitter = self._with_rows()
        encoding, frame = refitter.pipeline.encoding, refitter.frame
        if not refitter.pipeline.imputes(frame):
            raise OptionError(_NOT_IMPUTED)

        def series(column: Column) -> "np.ndarray | pd.Categorical":
            if not isinstance(column, Factor):
                return column.copy()
            return pd.Categorical.from_codes(column.codes, pd.Index(column.levels), column.ordered)

        ordered = self._fitted.family.ordered
        outcome = {self._fitted.outcome: Factor(frame.labels, frame.classes, ordered)}
        return [
            pd.DataFrame({n: series(c) for n, c in (outcome | columns).items()}, frame.index)
            for columns in Chain(encoding, frame).imputations(encoding.spec.imputations)
        ]
