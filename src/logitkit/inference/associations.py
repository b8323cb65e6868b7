"""What there is to say about each variable: its odds ratios and its average effects."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from logitkit.arrays import Floats
from logitkit.inference.averages import Averages
from logitkit.inference.changes import Change, changes
from logitkit.inference.distributions import normal_reach
from logitkit.inference.effects import before_and_after
from logitkit.inference.study import Study
from logitkit.tables.inputs import Population
from logitkit.threads import numerics


class Association(NamedTuple):
    """Each array is an estimate and its 95% limits, which may be NaN."""

    change: Change
    odds: dict[Any, Floats]
    """By class or threshold, or under None if there is one. Empty if it varies from row to row."""
    points: dict[Any, Floats]
    """By class, the average change in probability."""
    varies: bool


def _clearness(study: Study) -> Floats:
    """By the design's column: the largest z, or else the largest standardised coefficient."""
    estimates, count = study.findings.estimates, sum(map(len, study.design.spans()))
    strength = abs(np.nan_to_num(estimates.z) if estimates.root is not None else estimates.values)
    by_column = np.zeros(count + 1)
    np.maximum.at(by_column, estimates.value_columns, strength)
    if estimates.root is None and study.sample is not None:
        with numerics():
            by_column[:-1] *= study.sample.rows.source.moments(study.sample.rows.weights)[1]
    return by_column


def clearest_inputs(study: Study, by_column: Floats | None = None) -> list[str]:
    """The inputs that have any effect, the clearest first."""
    by_column = _clearness(study) if by_column is None else by_column
    own = {n: by_column[study.design.involving([n])[1]].max(initial=0) for n in study.design.inputs}
    return sorted((name for name in own if own[name] > 0), key=lambda name: -own[name])


def associations(
    study: Study, population: Population, per: Mapping[str, float] | None, most: int
) -> tuple[list[Association], int]:
    """At most so many, the clearest first if some must go; and how many there are in all."""
    found, by_column = study.complete, _clearness(study)
    estimates, places = found.estimates, {own: i for i, own in enumerate(study.design.names())}
    values, columns = np.vstack([estimates.values, estimates.interval()]), estimates.value_columns

    def own_columns(change: Change) -> Any:
        simple = len(study.design.involving([change.column])[0].blocks) == 1
        return [places[change.name]] if simple and change.name in places else None

    def clearness(change: Change) -> float:
        involved = own_columns(change) or study.design.involving([change.column])[1]
        return float(by_column[involved].max(initial=0))

    # Reading a column takes a pass over the rows, so a wide model's weak ones are never read.
    used = clearest_inputs(study, by_column)
    read = [name for name in study.design.inputs if name in used[:most]]
    every = [c for c in changes(study, population.columns, read, per, "round") if clearness(c) > 0]
    wanted = every if len(every) <= most else sorted(every, key=clearness, reverse=True)[:most]
    points: list[dict[Any, Floats]] = [{} for _ in wanted]
    if found.n_strata is None:
        with numerics():
            pairs = list(before_and_after(Averages(study, population), population, wanted))
        for own, (before, after) in zip(points, pairs, strict=True):
            reach = normal_reach(0.95) * estimates.errors_of(after.gradient - before.gradient)
            ends = (after.value - before.value)[:, None] + np.outer(reach, [0, -1, 1])
            own.update(zip(found.classes, ends, strict=True))
    result = []
    for change, own in zip(wanted, points, strict=True):
        column, odds = own_columns(change), {}
        if column and found.link == "logit":
            with np.errstate(over="ignore"):
                ratios = np.exp(values[:, columns == column[0]].T * (change.step or 1.0))
            ratios[:, 1:].sort()
            keys: Any = [None] if len(ratios) == 1 else found.coef_classes or found.threshold_names
            odds = dict(zip(keys, ratios, strict=True))
        result.append(Association(change, odds, own, varies=not column))
    return result, len(every) + len(used) - len(read)
