"""Random terms such as (1 + x | g): the levels of their groups, and their effects' columns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.data.columns import Column, Factor, factorise
from logitkit.data.faults import Faults
from logitkit.data.labels import find_levels
from logitkit.errors import DataError, FormulaError
from logitkit.formula.design import Design, term_name
from logitkit.formula.learning import learn_design
from logitkit.formula.terms import RandomTerm

MOST_EFFECTS = 20
"""Of one grouping factor. Their covariance has 210 parameters."""


class Effects(NamedTuple):
    """The left of one random term."""

    design: Design
    intercept: bool
    correlated: bool

    @property
    def names(self) -> list[str]:
        names = self.design.names()
        return ["Intercept", *names] if self.intercept else names


@dataclass(frozen=True)
class RandomDesign:
    """All the random terms of one grouping factor, as training has learned them."""

    kinds: Mapping[str, str]
    """The columns whose combinations are the groups, each as "numbers" or "labels"."""
    labels: Sequence[tuple[Any, ...]]
    """Each of those columns' levels."""
    combinations: Integers
    """(columns, groups): each group's place among those levels, in rising order."""
    effects: Sequence[Effects]

    @property
    def name(self) -> str:
        return ":".join(self.kinds)

    @property
    def spelling(self) -> str:
        """As a formula would write it."""
        terms = []
        for design, intercept, correlated in self.effects:
            left = " + ".join([str(int(intercept)), *map(term_name, dict.fromkeys(design.terms))])
            terms.append(f"({left} {'|' if correlated else '||'} {self.name})")
        return " + ".join(terms)

    @cached_property
    def names(self) -> list[str]:
        """Of the effects' columns."""
        return [name for effects in self.effects for name in effects.names]

    @property
    def sets(self) -> list[int]:
        """The sizes of the runs of correlated effects."""
        runs = ([len(e.names)] if e.correlated else [1] * len(e.names) for e in self.effects)
        return [size for run in runs for size in run]

    @property
    def has_slopes(self) -> bool:
        return self.names != ["Intercept"]

    @property
    def inputs(self) -> dict[str, str]:
        """The columns that the slopes use."""
        return {name: kind for each in self.effects for name, kind in each.design.inputs.items()}

    @property
    def knows_groups(self) -> bool:
        return bool(self.combinations.size)

    def without_groups(self) -> "RandomDesign":
        """With no labels, so that every group is a new one."""
        return replace(self, labels=[()] * len(self.labels), combinations=self.combinations[:, :0])

    def group_labels(self) -> list[Any]:
        """One for each group. Those of several columns are joined by colons."""
        pairs = zip(self.labels, self.combinations.tolist(), strict=True)
        parts = [[labels[place] for place in places] for labels, places in pairs]
        return (
            parts[0]
            if len(parts) == 1
            else [":".join(map(str, p)) for p in zip(*parts, strict=True)]
        )

    def codes(self, columns: Mapping[str, Column], n_rows: int) -> Integers:
        """Each row's group, or -1 for a new one."""
        if not self.knows_groups:
            return np.full(n_rows, -1)
        rows, known = np.zeros(n_rows, np.intp), np.zeros(self.combinations.shape[1], np.intp)
        for name, labels, places in zip(self.kinds, self.labels, self.combinations, strict=True):
            factor = factorise(columns[name]).observed()
            found = factor.recoded(find_levels(factor.levels, labels), labels).codes
            if len(self.labels) == 1:
                return found
            # Numbering the groups anew after each column keeps the keys small.
            keys, known = np.unique(known * len(labels) + places, return_inverse=True)
            wanted = np.where(found < 0, -1, rows * len(labels) + found)
            rows = np.minimum(keys.searchsorted(wanted), len(keys) - 1)
            rows[keys[rows] != wanted] = -1
        return rows

    def columns(
        self, columns: Mapping[str, Column], faults: Faults, n_rows: int, unseen: str = "average"
    ) -> list[Floats | None]:
        """What each effect multiplies; None for an intercept. An unseen level is the reference."""
        made: list[Floats | None] = []
        for design, intercept, _ in self.effects:
            if intercept:
                made.append(None)
            if not design.n_columns:
                continue
            values = design.evaluate(columns, faults, unseen)
            for variable, value in values.items():
                if isinstance(value, Factor) and (levels := design.codings[variable].levels):
                    values[variable] = Factor(value.codes % len(levels), levels)
            source = design.assemble(values, n_rows)
            made += list(source.dot(slice(None), np.eye(design.n_columns)))
        return made


def learn_random(
    terms: Sequence[RandomTerm],
    columns: Mapping[str, Column],
    n_rows: int,
    place: Callable[[int], str],
    reference: Mapping[str, Any] | None,
) -> list[tuple[RandomDesign, Integers]]:
    """For each grouping factor, its design and each row's group."""
    by_group: dict[frozenset[str], list[RandomTerm]] = {}
    for term in terms:
        by_group.setdefault(frozenset(term.group), []).append(term)
    learned = []
    for shared in by_group.values():
        effects = []
        for _, slopes, intercept, correlated in shared:
            used = {name for term in slopes for v in term for name in (v.name, *v.columns)}
            references = {name: level for name, level in (reference or {}).items() if name in used}
            design, _ = learn_design(
                slopes, columns, n_rows, place, intercept=intercept, reference=references
            )
            effects.append(Effects(design, intercept, correlated))
        group = shared[0].group
        labels, combinations, codes = numbered_groups(
            [factorise(columns[n]).observed() for n in group]
        )
        kinds = {n: "labels" if isinstance(columns[n], Factor) else "numbers" for n in group}
        random = RandomDesign(kinds, labels, combinations, effects)
        _require_effects(random)
        learned.append((random, codes))
    return learned


def numbered_groups(factors: Sequence[Factor]) -> tuple[list[tuple[Any, ...]], Integers, Integers]:
    """Each factor's levels, the combinations of them that have rows, and each row's number."""
    first, *others = factors
    codes, combinations = first.codes.astype(np.intp), np.arange(len(first.levels))[None]
    for factor in others:
        keys, codes = np.unique(codes * len(factor.levels) + factor.codes, return_inverse=True)
        earlier, places = np.divmod(keys, len(factor.levels))
        combinations = np.vstack([combinations[:, earlier], places])
    return [factor.levels for factor in factors], combinations, codes


def _require_effects(random: RandomDesign) -> None:
    names = random.names
    if not all(effects.names for effects in random.effects):
        raise FormulaError(f"{random.spelling} has a term with no effects. Leave that out.")
    if repeated := [name for name in dict.fromkeys(names) if names.count(name) > 1]:
        raise FormulaError(
            f"{random.spelling} gives {repeated[0]} two random effects. For a slope that is "
            f"independent of the intercept, write (x || {random.name})."
        )
    if len(names) > MOST_EFFECTS:
        raise DataError(
            f"{random.spelling} has {len(names):,} effects for each group, and the limit is "
            f"{MOST_EFFECTS}. For a factor f, use (1 | {random.name}/f), which has one variance."
        )
