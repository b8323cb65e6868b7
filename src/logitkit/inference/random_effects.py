"""The random part of a fit: its variances with their intervals and tests, and their summaries."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from math import pi
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from logitkit.arrays import Floats, Mask
from logitkit.inference.distributions import chi2_columns, critical_value
from logitkit.prediction.group_effects import GroupEffects
from logitkit.runtime.progress import Progress
from logitkit.runtime.threads import numerics

if TYPE_CHECKING:
    from logitkit.optimize.marginal.criterion import Criterion

_LATENT_VARIANCE = {"logit": pi**2 / 3, "probit": 1.0, "cloglog": pi**2 / 6}
_MEDIAN_GAP = 0.9538725524089398  # of two standard normal draws: sqrt(2) times their upper quartile
_PROFILE_BUDGET = 2e7  # the work of one evaluation, times the components, that a summary may spend
_MOST_PROFILED = 15


class Component(NamedTuple):
    """A standard deviation or a correlation of one grouping factor's effects."""

    grouping: int
    effects: tuple[int, ...]


@dataclass(frozen=True)
class RandomPart:
    """All the random effects of a fit."""

    groups: Sequence[GroupEffects]
    points: int
    """Of the quadrature; 1 for Laplace's approximation."""
    edf: Sequence[float] = ()
    """Each grouping's effective degrees of freedom, beside smooth terms."""
    profile: Floats | None = None
    """(components, 3): the 95% profile limits, and the likelihood-ratio statistic against zero."""

    def without_groups(self, name: str | None = None) -> "RandomPart":
        """Every group is then a new one, of one factor and those nested in it or of all."""
        within = next((set(g.design.kinds) for g in self.groups if g.design.name == name), set())
        groups = [g.without_groups() if within <= set(g.design.kinds) else g for g in self.groups]
        return replace(self, groups=groups)

    def correlated(self, grouping: int) -> Mask:
        """Which pairs of its effects may covary."""
        group = self.groups[grouping]
        sets = group.design.sets
        members = np.resize(np.repeat(np.arange(len(sets)), sets), len(group.root))
        return np.asarray(members[:, None] == members)

    def components(self) -> list[Component]:
        """One for each parameter of the covariances."""
        found = []
        for grouping, group in enumerate(self.groups):
            effects, correlated = range(len(group.root)), self.correlated(grouping)
            found += [Component(grouping, (effect,)) for effect in effects]
            found += [
                Component(grouping, pair) for pair in combinations(effects, 2) if correlated[pair]
            ]
        return found

    def effect_names(self, grouping: int, classes: Sequence[Any] | None) -> list[str]:
        """`classes` are those that have coefficients, in a multinomial model."""
        names = self.groups[grouping].design.names
        return (
            names if classes is None else [f"{n} for {label}" for label in classes for n in names]
        )

    @property
    def inputs(self) -> dict[str, str]:
        """The columns that random slopes use."""
        return {name: kind for group in self.groups for name, kind in group.design.inputs.items()}


def _value(root: Floats, effects: tuple[int, ...]) -> float:
    sizes = np.linalg.norm(root[list(effects)], axis=1)
    if len(effects) == 1:
        return float(sizes[0])
    if not sizes.all():
        return np.nan
    return float(np.clip(root[effects[0]].dot(root[effects[1]]) / sizes.prod(), -1, 1))


def is_affordable(random: RandomPart, criterion: "Criterion") -> bool:
    """Whether a summary has the time to profile every component."""
    count = len(random.components())
    return count <= _MOST_PROFILED and count * criterion.cost() <= _PROFILE_BUDGET


def profile_table(random: RandomPart, criterion: "Criterion", level: float) -> Floats:
    """As `RandomPart.profile`, at any level."""
    from logitkit.optimize.marginal.criterion import correlation_limits, deviation_profile

    z, rows = critical_value(level), []
    with numerics(), Progress("Profiling") as progress:
        progress.total = len(components := random.components())
        for grouping, effects in components:
            if len(effects) == 1:
                rows.append(deviation_profile(criterion, grouping, effects[0], z))
            elif np.isnan(_value(random.groups[grouping].root, effects)):
                rows.append(np.full(3, np.nan))
            else:
                rows.append(
                    np.append(correlation_limits(criterion, grouping, [*effects], z), np.nan)
                )
            progress.advance()
    return np.array(rows)


def wald_table(random: RandomPart, level: float) -> Floats:
    """The same with Wald's limits, on the scale of log or of atanh, and no statistics."""
    table = np.full((len(components := random.components()), 3), np.nan)
    for row, (grouping, effects) in zip(table, components, strict=True):
        group, value = random.groups[grouping], _value(random.groups[grouping].root, effects)
        there: Any = np.log if len(effects) == 1 else np.arctanh
        back: Any = np.exp if len(effects) == 1 else np.tanh
        if len(group.root_changes) and (value > 0 if len(effects) == 1 else abs(value) < 0.9999):
            moved = np.array(
                [_value(group.root + 1e-6 * change, effects) for change in group.root_changes]
            )
            reach = critical_value(level) * np.linalg.norm(there(moved) - there(value)) / 1e-6
            with np.errstate(over="ignore"):
                row[:2] = back(there(value) + np.array([-reach, reach]))
    return table


def boundary_p_value(chi2: float, df: float) -> float:
    """For `df` parameters of which one is a variance at zero (Stram and Lee 1994)."""
    if not chi2 > 1e-6:
        return 1.0 if chi2 <= 1e-6 else np.nan
    tails = chi2_columns([chi2] * 2, np.array([df, max(df - 1, 1)]))["p_value"]
    return float(tails[0] + (tails[1] if df > 1 else 0.0)) / 2


class Row(NamedTuple):
    """A line of the table of variance components."""

    group: str
    measure: str
    estimate: float
    low: float
    high: float
    chi2: float = np.nan
    p_value: float = np.nan


def component_rows(
    random: RandomPart, table: Floats, link: str, classes: Sequence[Any] | None
) -> Iterator[Row]:
    """With the intraclass correlation and the median odds ratio, where they are one number."""
    components, groups = random.components(), random.groups
    constant = classes is None and not any(group.design.has_slopes for group in groups)
    for grouping, group in enumerate(groups):
        names, name = random.effect_names(grouping, classes), group.design.name
        deviations = []
        for (owner, effects), (low, high, chi2) in zip(components, table.tolist(), strict=True):
            if owner != grouping:
                continue
            value, shown = _value(group.root, effects), ", ".join(names[e] for e in effects)
            if len(effects) > 1:
                yield Row(name, f"cor({shown})", value, low, high)
                continue
            p_value = boundary_p_value(chi2, random.correlated(grouping)[effects[0]].sum())
            yield Row(name, f"sd({shown})", value, low, high, chi2, p_value)
            deviations.append(np.array([value, low, high]))
        if constant:
            others = (
                sum(g.covariance[0, 0] for g in groups if g is not group) + _LATENT_VARIANCE[link]
            )
            shares = 1 - others / (others + deviations[0].clip(0, 1e100) ** 2)
            shares[1:] *= 1.0 if len(groups) == 1 else np.nan  # the others are uncertain too
            yield Row(name, "icc", *shares.tolist())
        if link == "logit" and not group.design.has_slopes:
            for label, deviation in zip(classes or [None], deviations, strict=True):
                measure = "median_odds_ratio" + ("" if classes is None else f" for {label}")
                with np.errstate(over="ignore"):
                    ratios = np.exp(_MEDIAN_GAP * deviation)
                yield Row(name, measure, *ratios.tolist())


def is_within(small: RandomPart | None, large: RandomPart | None) -> bool:
    """Whether one model's random effects are among another's."""
    if small is None or large is None:
        return small is None

    def parameters(random: RandomPart) -> set[tuple[frozenset[str], frozenset[Any]]]:
        found = set()
        for grouping, effects in random.components():
            design = random.groups[grouping].design
            named = (divmod(effect, len(design.names)) for effect in effects)
            found.add((frozenset(design.kinds), frozenset((k, design.names[j]) for k, j in named)))
        return found

    return parameters(small) <= parameters(large)
