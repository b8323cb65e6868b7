"""Fitting a model again, with changes to its formula or its options."""

import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import deepcopy
from math import prod
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

from logitkit.data.frames import is_frame
from logitkit.errors import OptionError, suggestion
from logitkit.formula.terms import Target

_MOST_KEPT_CELLS = 5_000_000


class Origin(NamedTuple):
    """The call that made a model."""

    fit: Callable[..., Any]
    formula: str | Target
    data: Callable[[], Any]
    """Gives None if the data is gone."""
    options: Mapping[str, Any]

    @classmethod
    def of(cls, fit: Callable[..., Any], arguments: Mapping[str, Any]) -> "Origin":
        """From all the arguments of `fit`. A model keeps no large table alive."""
        options = dict(arguments)
        formula, data = options.pop("formula"), options.pop("data")
        for name, value in options.items():
            if isinstance(value, list | dict):
                options[name] = deepcopy(value)
        return cls(fit, formula, _held(data), options)


def _held(data: Any) -> Callable[[], Any]:
    if isinstance(data, str | PathLike) and str(data) != "-":
        path = Path(data).expanduser().absolute()
        return lambda: path
    if isinstance(data, Mapping) or (is_frame(data) and _is_small(data)):
        return lambda: data
    with suppress(TypeError):
        return weakref.ref(data)
    return lambda: None


def _is_small(frame: Any) -> bool:
    shape: Any = getattr(frame, "shape", (None,))
    return all(isinstance(size, int) for size in shape) and prod(shape) <= _MOST_KEPT_CELLS


class UpdateMethod:
    """R's `update`."""

    _origin: Origin | None = None

    def update(self, formula: str = ". ~ .", data: Any = None, **options: Any) -> Self:
        """Fit again with a changed formula, other data or other options. This model stays as it is.

        As in R, the table is read as it is now, so a new term's gaps can drop more rows.

        Args:
            formula: A dot stands for what that side of the formula was, as in `". ~ . + x"`.
            data: A table or a file; by default the one that this model was fitted to. A frame of
                over 5 million cells has to be given again once nothing else refers to it.
            options: Keywords of `fit`, which replace the earlier ones.

        Returns:
            A new model.

        Raises:
            OptionError: A keyword is unknown, the table is gone, or the model was saved, pickled or
                derived. Whatever `fit` raises is passed on.

        Examples:
            >>> model.update(". ~ . - group + I(age^2)", link="probit")
        """
        from logitkit.formula.updating import updated

        if (origin := self._origin) is None:
            raise OptionError(
                "update repeats the call of fit, which a saved, pickled or derived model does not "
                "hold. Call fit with the whole formula."
            )
        if name := next((each for each in options if each not in origin.options), None):
            raise OptionError(f"fit has no keyword {name!r}. {suggestion(name, origin.options)}")
        if data is None and (data := origin.data()) is None:
            raise OptionError("The model's table is no longer in memory. Give it as data.")
        model: Self = origin.fit(
            updated(origin.formula, formula), data, **{**origin.options, **options}
        )
        return model
