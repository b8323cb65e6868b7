"""The changes to an input column whose effects are reported."""

from collections.abc import Iterator, Mapping
from math import floor, isfinite, log10
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.data.columns import Column, Factor
from logitkit.errors import OptionError, suggestion
from logitkit.formula.design import Design
from logitkit.inference.result import FitResult


class Change(NamedTuple):
    """A change to one input column, whose effect is reported.

    From one value of a column to another, by a step, or with neither the derivative.
    """

    column: str
    name: str
    """As its coefficient would be named."""
    values: tuple[Any, Any] | None = None
    step: float | None = None
    place: int | None = None
    """The design's column that it moves, if no other moves with it."""

    def __str__(self) -> str:
        if self.values is not None:
            return "{} to {}".format(*self.values)
        return "derivative" if self.step is None else f"{self.step:+g}"


def require_input(design: Design, name: str) -> None:
    """Refuse a name that is not one of the model's columns."""
    if name not in design.inputs:
        raise OptionError(f"The model uses no column {name!r}. {suggestion(name, design.inputs)}")


def require_step(name: str, step: object) -> float:
    """A step that the user chose."""
    if not isinstance(step, Real) or not isfinite(step) or not step:
        raise OptionError(f"The step of {name!r} must be a number other than 0, not {step!r}.")
    return float(step)


def levels_of(design: Design, name: str, column: Column) -> tuple[str, tuple[Any, ...]] | None:
    """If a column enters as categories: its name in the formula, and them, the reference first."""
    for variable, coding in design.involving([name])[0].codings.items():
        is_plain = variable.columns == (name,) and (variable.tree is None or variable.labels)
        if is_plain and coding.levels is not None:
            return variable.name, coding.levels
    return (name, column.observed().levels) if isinstance(column, Factor) else None


def round_step(values: Floats) -> float:
    """The largest power of ten within a standard deviation; for whole numbers, at least 1."""
    step = 10.0 ** floor(log10(values.std(dtype=np.float64) or 1.0))
    return max(step, 1.0) if (values == np.round(values)).all() else step


def changes(
    result: FitResult,
    columns: Mapping[str, Column],
    names: list[str],
    per: Mapping[str, float] | None,
    default: str,
) -> Iterator[Change]:
    """`default` is for numbers that have no step in `per`: "derivative", "unit" or "round"."""
    design, per = result.design, per or {}
    kept = set(result.estimates.value_columns.tolist())
    for name in [*names, *per]:
        require_input(design, name)
    for name in names:
        if (place := design.linear_columns.get(name)) is not None:
            change = _of_number(name, columns[name], per, default, stepwise=False)
            yield from [change._replace(place=place)] if place in kept else []
            continue
        part, places = design.involving([name])
        codings = part.codings
        if not codings or any(coding.text for coding in codings.values()):
            continue
        column = columns[name]
        if factor := levels_of(design, name, column):
            if name in per:
                raise OptionError(f"per sets steps for numbers, but {name!r} is a factor.")
            label, (first, *others) = factor
            found = [Change(name, f"{label}[T.{level}]", (first, level)) for level in others]
        else:
            stepwise = any(variable.stepwise for variable in codings)
            found = [_of_number(name, column, per, default, stepwise)]
        yield from _placed(found, part, places, kept)


def _of_number(
    name: str, column: Column, per: Mapping[str, float], default: str, stepwise: bool
) -> Change:
    assert not isinstance(column, Factor)
    if name in per:
        return Change(name, name, step=require_step(name, per[name]))
    if column[0] in (0, 1) and ((column == 0) | (column == 1)).all():
        return Change(name, name, (0, 1))
    if default == "derivative" and not stepwise:
        return Change(name, name)
    return Change(name, name, step=round_step(column) if default == "round" else 1.0)


def _placed(
    found: list[Change], part: Design, places: Integers, kept: set[int]
) -> Iterator[Change]:
    """With their columns in the design, and without those whose column was dropped."""
    (variable, reduced), *others = part.blocks[0]
    is_factor = part.codings[variable].levels is not None
    alone = len(part.blocks) == 1 and not others and reduced == is_factor
    if not alone or not (variable.tree is None or variable.labels):
        yield from found
        return
    for change, place in zip(found, places.tolist(), strict=True):
        if place in kept:
            yield change._replace(place=place)
