"""The paired test of two AUCs on the same rows (DeLong, DeLong and Clarke-Pearson 1988)."""

import numpy as np

from logitkit.errors import DataError
from logitkit.evaluation.predictions import Predictions
from logitkit.evaluation.ranking import Ranking
from logitkit.evaluation.within_folds import WithinFolds


def paired_auc(first: Predictions, second: Predictions) -> tuple[float, float, float]:
    """The second AUC, its difference from the first, and the standard error of that."""
    causes = {
        "folds": "Give both the same folds",
        "rows": "Give both the same rows, folds and seed",
        "labels": "Give both the same outcome and event",
        "weights": "Give both the same weights",
        "units": "Give both the same clusters",
    }
    for field, cure in causes.items():
        if not np.array_equal(getattr(first, field), getattr(second, field)):
            raise DataError(f"The AUCs are not paired: their {field} differ. {cure}.")
    rank = Ranking if first.folds is None else WithinFolds
    before, after = rank(first, 1), rank(second, 1)
    error = Ranking(first, 1).auc_error(after.auc_influence() - before.auc_influence())
    return after.auc(), after.auc() - before.auc(), error
