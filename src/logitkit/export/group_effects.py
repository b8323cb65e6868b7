"""A mixed model's random effects in a target's operations."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from logitkit.arrays import Floats
from logitkit.errors import ExportError
from logitkit.export.target import Key, Node, Operand, Target
from logitkit.export.terms import TermWriter
from logitkit.formula.random_terms import RandomDesign
from logitkit.optimize import Coefficients
from logitkit.prediction import Means, Scorer
from logitkit.prediction.group_effects import scalar_rule, vector_rule

WIDEST_WITH_SLOPES = 16.0
"""The largest standard deviation of a new group's effect on a row that an export averages over."""

_MOST_RATIOS = 20_000  # that the average of a multinomial model's probabilities may take


def _by_group(target: Target, design: RandomDesign, values: Floats, new: float) -> Operand:
    """Each row's group's value."""
    if not design.knows_groups:
        return new
    pairs = zip(design.kinds, design.labels, strict=True)
    keys = [Key(name, None, labels, None, target.format_of(name)) for name, labels in pairs]
    key, *others = keys
    if others:  # a table of all the combinations could be vast, so those with rows are numbered
        sizes = [len(labels) for labels in design.labels]
        if (count := np.prod(sizes, dtype=float)) > 2**52:
            raise ExportError(f"{design.name} has too many combinations. Make it one column.")
        strides = np.cumprod([1, *sizes[:-1]])
        places = (
            target.look_up([each], np.append(np.arange(size) * float(stride), -count))
            for each, size, stride in zip(keys, sizes, strides, strict=True)
        )
        # DuckDB would work the number out again for each group that it is compared with.
        number = target.reused(f"{design.name} as a number", target.apply("add", *places))
        key = Key(None, number, tuple((strides @ design.combinations).tolist()))
    return target.look_up([key], np.append(values, new))


def _columns(target: Target, scorer: Scorer, design: RandomDesign, unseen: str) -> list[Operand]:
    """What each effect multiplies."""
    columns: list[Operand] = []
    for effects in design.effects:
        if effects.intercept:
            columns.append(1.0)
        count = effects.design.n_columns
        units = Coefficients(np.zeros(count), np.eye(count), np.empty(0))
        picker = Scorer(
            effects.design, scorer.predictor._replace(coefficients=units), Means(units.intercepts)
        )
        wide = picker.with_other_level("reference")
        writer = TermWriter(
            target, replace(wide.design, formats=scorer.design.formats), unseen == "error"
        )
        columns += [target.total(writer.sums(unit)) for unit in wide.predictor.coefficients.slopes]
    return columns


def _times(target: Target, value: Operand, column: Operand) -> Operand:
    return value if column == 1.0 else target.apply("multiply", value, column)


def known_effects(target: Target, scorer: Scorer, output: int, unseen: str) -> list[Operand]:
    """What known groups add to one linear predictor."""
    parts = []
    for group in scorer.groups:
        columns = _columns(target, scorer, group.design, unseen)
        for modes, column in zip(group.modes[output * len(columns) :], columns, strict=False):
            parts.append(_times(target, _by_group(target, group.design, modes, 0.0), column))
    return parts


def new_group_spread(target: Target, scorer: Scorer, unseen: str) -> dict[str, Node]:
    """What averaging needs to know of each row's new groups, such as their standard deviation."""
    if not scorer.groups:
        return {}
    do = target.apply
    new = [_by_group(target, g.design, np.zeros(g.modes.shape[1]), 1.0) for g in scorer.groups]
    if scorer.predictor.likelihood.outputs > 1:
        return {"new_group": do("add", new[0])}
    variances = []
    for group, is_new in zip(scorer.groups, new, strict=True):
        columns = _columns(target, scorer, group.design, unseen)
        parts = (
            target.total([_times(target, *pair) for pair in zip(row, columns, strict=True)])
            for row in group.root.T.tolist()
        )
        variances.append(
            do("multiply", is_new, target.total([do("multiply", x, x) for x in parts]))
        )
    if scorer.predictor.likelihood.link_name == "probit":  # whose average is a flatter probit
        return {
            "new_group_shrinkage": do("divide", 1.0, do("sqrt", target.total([1.0, *variances])))
        }
    return {"new_group_sd": do("sqrt", target.total(variances))}


def averaged_distribution(
    target: Target, scorer: Scorer, distribution: Callable[[Node], Node], z: Node, spread: Node
) -> Node:
    """The mean of a link's distribution function about z."""
    do, link = target.apply, scorer.predictor.likelihood.link_name
    if link == "probit":
        return distribution(do("multiply", z, spread))
    slopes = any(group.design.has_slopes for group in scorer.groups)
    widest = (
        WIDEST_WITH_SLOPES
        if slopes
        else float(np.sqrt(sum(g.covariance[0, 0] for g in scorer.groups)))
    )
    rule = zip(*(part.tolist() for part in scalar_rule(widest, link)), strict=True)
    mean = target.total(
        [do("multiply", w, distribution(do("add", z, do("multiply", x, spread)))) for x, w in rule]
    )
    mean = target.if_less(widest, spread, np.nan, mean) if slopes else mean
    return target.if_less(0.0, spread, mean, distribution(z))


def averaged_softmax(
    target: Target,
    scorer: Scorer,
    softmax: Callable[[Sequence[Node]], list[Node]],
    eta: Sequence[Node],
    is_new: Node,
) -> list[Node]:
    """The mean of a multinomial model's probabilities."""
    known = [group for group in scorer.groups if group.design.knows_groups]
    nodes, weights = vector_rule(np.sum([group.covariance for group in scorer.groups], axis=0))
    if (known and len(scorer.groups) > 1) or len(nodes) * len(eta) * (len(eta) + 1) > _MOST_RATIOS:
        raise ExportError(
            f"{target.name} cannot hold this multinomial model's average over new groups, which "
            "has too many terms. Score with predict, or fit with cluster in place of random terms."
        )
    do = target.apply
    at_nodes = [
        softmax([do("add", *pair) for pair in zip(eta, node, strict=True)])
        for node in nodes.tolist()
    ]
    means = (
        target.total([do("multiply", *pair) for pair in zip(weights.tolist(), shares, strict=True)])
        for shares in zip(*at_nodes, strict=True)
    )
    return [target.if_less(0.0, is_new, *pair) for pair in zip(means, softmax(eta), strict=True)]
