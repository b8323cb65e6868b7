"""From the linear predictors to the probabilities and the class, in a target's operations."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

from logitkit.errors import require_choice
from logitkit.export import group_effects
from logitkit.export.pieces import normal_distribution
from logitkit.export.target import Node, Operand, Target
from logitkit.export.terms import TermWriter
from logitkit.prediction import UNSEEN, Scorer

_REACH = 300.0  # PostgreSQL raises where a result would overflow or underflow


@dataclass(frozen=True)
class Program:
    """A model as it is deployed. Without `classes` it has no probabilities."""

    scorer: Scorer
    classes: tuple[Any, ...] | None
    threshold: float | None
    unseen: str

    def __post_init__(self) -> None:
        require_choice("unseen", self.unseen, UNSEEN)

    def linear(self, target: Target) -> dict[str, Node]:
        """The linear predictors, by the names of their result columns."""
        scorer = self.scorer.with_other_level(self.unseen)
        likelihood, (intercepts, slopes, _) = scorer.predictor
        terms = TermWriter(target, scorer.design, refuse_unseen=self.unseen == "error")
        offset = [terms.value(scorer.offset_variable)] if scorer.offset_variable else []
        starts = likelihood.family.reported_intercepts(intercepts).tolist()
        names = ["linear_predictor"]
        if len(slopes) > 1 and self.classes is not None:
            names = [f"linear_predictor_{label}" for label in self.classes[1:]]
        return {
            name: target.total(
                [
                    start,
                    *terms.sums(vector),
                    *offset,
                    *group_effects.known_effects(target, scorer, output, self.unseen),
                ]
            )
            for output, (name, start, vector) in enumerate(zip(names, starts, slopes, strict=True))
        }

    def spread(self, target: Target) -> dict[str, Node]:
        """With random terms, the one further column that the probabilities need."""
        return group_effects.new_group_spread(target, self.scorer, self.unseen)

    def probabilities(self, target: Target, eta: list[Node], spread: list[Node]) -> dict[str, Node]:
        """The classes' probabilities, by the names of their result columns."""
        assert self.classes is not None
        likelihood, coefficients = self.scorer.predictor
        do, link = target.apply, likelihood.link_name

        def distribution(z: Node) -> Node:
            plain = partial(_distribution, target, link)
            if not spread:
                return plain(z)
            return group_effects.averaged_distribution(target, self.scorer, plain, z, *spread)

        if likelihood.family.by_class and spread:
            softmax = partial(_softmax, target)
            shares = group_effects.averaged_softmax(target, self.scorer, softmax, eta, *spread)
        elif likelihood.family.by_class:
            shares = _softmax(target, eta)
        elif likelihood.family.has_event:
            event = distribution(eta[0])
            shares = [do("subtract", 1.0, event), event]
        else:
            parallel = len(eta) == 1
            thresholds = coefficients.thresholds() if parallel else -coefficients.intercepts
            gaps = [
                do("subtract", t, eta[0 if parallel else j])
                for j, t in enumerate(thresholds.tolist())
            ]
            if not parallel:  # crossed thresholds close a class
                gaps = [do("maximum", *gaps[: j + 1]) for j in range(len(gaps))]
            below = [0.0, *(distribution(gap) for gap in gaps), 1.0]
            shares = [do("subtract", high, low) for low, high in pairwise(below)]  # type: ignore[arg-type]
        return {
            f"probability_{label}": share for label, share in zip(self.classes, shares, strict=True)
        }


def _softmax(target: Target, eta: Sequence[Node]) -> list[Node]:
    scores: list[Operand] = [0.0, *eta]
    rivals = (
        [
            _exp(target, target.apply("subtract", other, score))
            for k, other in enumerate(scores)
            if k != c
        ]
        for c, score in enumerate(scores)
    )
    return [target.apply("divide", 1.0, target.total([1.0, *ratios])) for ratios in rivals]


def _exp(target: Target, value: Node) -> Node:
    return target.bounded_exp(value, -_REACH, _REACH)


def _distribution(target: Target, link: str, z: Node) -> Node:
    do = target.apply
    if link == "probit":
        return normal_distribution(target, z)
    if link == "logit":
        return do("divide", 1.0, do("add", 1.0, _exp(target, do("multiply", -1.0, z))))
    rate = target.bounded_exp(z, -_REACH, 5.0)
    return do("subtract", 1.0, do("exp", do("multiply", -1.0, rate)))
