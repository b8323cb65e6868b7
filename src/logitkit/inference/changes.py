"""The changes to an input column whose effects are reported."""

from collections import ChainMap
from collections.abc import Iterator, Mapping
from math import floor, isfinite, log10
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.data.columns import Column, Factor, row_place
from logitkit.data.faults import Faults
from logitkit.errors import OptionError, suggestion
from logitkit.formula.design import Design
from logitkit.formula.expressions import Variable
from logitkit.formula.inputs import Population
from logitkit.inference.result import FitResult
from logitkit.matrices import Source

DefaultStep = Literal["derivative", "unit", "round"]
"""How a number changes, if the user gave it no step."""
Settings = Mapping[Any, Column]
"""New values for some inputs, by name, or for factors that are made of inputs, by `Variable`."""


class Change(NamedTuple):
    """A change to one input column, whose effect is reported.

    It is from one value to another, or by a step. With neither, it is the derivative.
    """

    column: str
    name: str
    """As its coefficient would be named."""
    values: tuple[Any, Any] | None = None
    step: float | None = None
    place: int | None = None
    """The design's column that it moves, if no other moves with it."""
    factor: Variable | None = None
    """If `values` are the levels of a factor that is made of the column, such as month(day)."""

    def __str__(self) -> str:
        if self.values is not None:
            return "{} to {}".format(*self.values)
        return "derivative" if self.step is None else f"{self.step:+g}"

    def settings(self, design: Design, rows: Population, side: int) -> Settings:
        """Those before it, for `side` 0, and those after."""
        if self.values is not None:
            key = self.factor or self.column
            return {key: constant(design, key, self.values[side], rows.source.n_rows)}
        column = np.asarray(rows.columns[self.column], np.float64)
        return {self.column: column + (self.step or 0.0)} if side else {}


def holds_dates(design: Design, name: str) -> bool:
    """Whether a column's numbers are days since 1970."""
    return name in design.formats and design.formats[name].holds_dates


def constant(design: Design, key: str | Variable, value: Any, n_rows: int) -> Column:
    """A column that has this value in every row. None is a gap."""
    if isinstance(key, Variable) or design.inputs[key] == "labels":
        return Factor(np.full(n_rows, -(value is None), np.int32), (value,))
    if holds_dates(design, key) and not isinstance(value, Real | None):
        from logitkit.data.dates import days_of

        if not isfinite(days := days_of(value)):
            raise OptionError(f"{key} takes dates, such as '2024-12-31', not {value!r}.")
        value = days
    try:
        return np.full(n_rows, np.nan if value is None else float(value))
    except (TypeError, ValueError):
        raise OptionError(f"{key} takes numbers, not {value!r}.") from None


def encode_with(part: Design, rows: Population, settings: Settings) -> Source:
    """The columns of a part of the design, had the rows these settings."""
    faults = Faults(rows.source.n_rows, row_place, strict=True)
    values = part.evaluate(ChainMap(dict(settings), rows.columns), faults)  # type: ignore[arg-type]
    for key in values.keys() & settings.keys():
        values[key] = part.codings[key].conformed(settings[key], key.name, faults, None)
    return part.assemble(values, rows.source.n_rows)


def made_factors(design: Design, name: str) -> list[Variable]:
    """The factors that a formula makes of one column's values, such as cut(age, 4)."""
    return [
        variable
        for variable, coding in design.involving([name])[0].codings.items()
        if variable.columns == (name,) and coding.levels and variable.tree and not variable.labels
    ]


def interacts(design: Design, name: str, other: str) -> bool:
    """Whether some term uses both inputs."""
    terms = design.involving([name])[0].terms
    return any(other in variable.columns for term in terms for variable in term)


def require_input(design: Design, name: str) -> None:
    """Refuse a name that is not one of the model's columns."""
    if name not in design.inputs:
        raise OptionError(f"The model uses no column {name!r}. {suggestion(name, design.inputs)}")


def steps_of(per: Mapping[str, float] | None) -> dict[str, float]:
    """The steps that the user chose, by column."""
    if per is None:
        return {}
    if not isinstance(per, Mapping):
        raise OptionError(f"per takes steps by column, as in per={{'age': 10}}, not {per!r}.")
    return {name: require_step(name, step) for name, step in per.items()}


def require_step(name: str, step: object) -> float:
    """One of those."""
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
    """The largest power of ten within two standard deviations; for whole numbers, at least 1."""
    values = values[values == values]
    step = 10.0 ** floor(log10(2 * values.std(dtype=np.float64) or 1.0))
    return max(step, 1.0) if (values == np.round(values)).all() else step


def round_values(column: Floats, shares: list[float]) -> list[float]:
    """Distinct quantiles, rounded as a person would where that keeps them within the range."""
    known = column[np.isfinite(column)].astype(np.float64)
    if not len(known):
        return []
    low, high, *exact = np.quantile(known, [0.25, 0.75, *shares], method="nearest").tolist()
    digits = -floor(log10(high - low or known.std() or 1.0)) + 1
    if all(value.is_integer() for value in (low, high, *exact)):
        digits = min(digits, 0)
    rounded = (round(value, digits) + 0.0 for value in exact)
    pairs = zip(rounded, exact, strict=True)
    return sorted({new if known.min() <= new <= known.max() else old for new, old in pairs})


def changes(
    result: FitResult,
    columns: Mapping[str, Column],
    names: list[str],
    per: Mapping[str, float] | None,
    default: DefaultStep,
) -> Iterator[Change]:
    """Those of some inputs: each level of a factor against the reference, or a number's step."""
    design, per = result.design, steps_of(per)
    kept = set(result.estimates.value_columns.tolist())
    for name in [*names, *per]:
        require_input(design, name)
    for name in names:
        if (place := design.linear_columns.get(name)) is not None:
            if place in kept:
                yield Change(name, name, *_of_number(name, columns[name], per, default), place)
            continue
        part, places = design.involving([name])
        codings = part.codings
        if not codings or any(coding.text for coding in codings.values()):
            continue
        column = columns[name]
        if (made := made_factors(design, name)) and name not in per:
            for each in made:
                first, *others = design.codings[each].levels or ()
                for level in others:
                    yield Change(name, f"{each.name}[T.{level}]", (first, level), factor=each)
            if all(each in made for each in codings if name in each.columns):
                continue
        if factor := levels_of(design, name, column):
            if name in per:
                raise OptionError(f"per sets steps for numbers, but {name!r} is a factor.")
            label, (first, *others) = factor
            found = [Change(name, f"{label}[T.{level}]", (first, level)) for level in others]
        else:
            stepwise = any(variable.stepwise for variable in codings)
            kind: DefaultStep = "unit" if stepwise and default == "derivative" else default
            found = [Change(name, name, *_of_number(name, column, per, kind))]
        yield from _placed(found, part, places, kept)


def is_switch(column: Floats) -> bool:
    """Whether it holds only 0 and 1, gaps aside."""
    first = column.item(0)
    if first not in (0, 1) and first == first:
        return False
    return bool(((column == 0) | (column == 1) | (column != column)).all())


def _of_number(
    name: str, column: Column, per: Mapping[str, float], default: DefaultStep
) -> tuple[tuple[int, int] | None, float | None]:
    """A `Change`'s values and step."""
    assert not isinstance(column, Factor)
    if name in per:
        return None, per[name]
    if is_switch(column):
        return (0, 1), None
    if default == "derivative":
        return None, None
    return None, round_step(column) if default == "round" else 1.0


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
