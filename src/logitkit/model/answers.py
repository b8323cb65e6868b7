"""The short answer on a model: is it any good, and what drives it?"""

from typing import Any

from logitkit.errors import LogitkitError, quietly
from logitkit.inference.associations import findings
from logitkit.model.base import ModelBase
from logitkit.report import Evaluation
from logitkit.report.verdict import MOST_BARS, Verdict


def best_evaluation(model: ModelBase, data: Any) -> Evaluation:
    """Held-out figures, or where the rows are too few for those, the training ones."""
    try:
        with quietly():
            return model._held_out(data)
    except LogitkitError:
        if data is not None or model._refitter is None:
            raise
        return model.evaluate()


def verdict_of(
    model: ModelBase,
    evaluation: Evaluation | None,
    data: Any = None,
    n_variables: int = MOST_BARS,
    n_levels: int = 4,
) -> Verdict:
    """With the findings on so many variables. `data` stands in for training rows that are gone."""
    data = data if model._refitter is None else None
    (result, rows), ranking = model._population(data, roughly=True), model._ranking(data)
    found = list(findings(result, rows, ranking, n_variables, most_levels=n_levels))
    return Verdict(result.checked, evaluation, ranking, found)
