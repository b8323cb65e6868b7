"""`load`: a file to the model or the estimator that was saved in it."""

from pathlib import Path
from typing import Any

from logitkit.files.atomic import Location
from logitkit.model.model import Model
from logitkit.model_file.restoring import opened_model


def load(path: Location) -> Any:
    """Open what `save` wrote. No code from the file is run.

    Args:
        path: The model file.

    Returns:
        A `Model`, or the estimator that was saved.

    Examples:
        >>> model.save("model.json")
        >>> lk.load("model.json").coef
    """
    with opened_model(Path(path).expanduser()) as (fitted, state):
        if state is not None:
            from logitkit.estimators.restoring import restore

            return restore(fitted, state)
    return Model(fitted)
