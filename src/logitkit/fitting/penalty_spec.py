"""`fit`'s penalty keywords: checking them, and turning them into one penalty."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf
from numbers import Real
from typing import Any

import numpy as np

from logitkit.errors import OptionError, require_choice
from logitkit.evaluation import RULES, Tuner, Tuning, make_folds
from logitkit.evaluation.folds import require_folds, require_seed
from logitkit.fitting.encoding import Training
from logitkit.formula.design import Design
from logitkit.formula.settings import read_factors
from logitkit.optimize.problem import RemoteSource
from logitkit.penalties.elastic_net import SCALES, ElasticNet, PenaltyFactors

_GRID = 25


@dataclass(frozen=True)
class PenaltySpec:
    """The penalty that a fit asks for."""

    penalty: float | str
    C: float | None
    l1_ratio: float | Sequence[float]
    scale: str | None
    penalty_factor: Mapping[str, float] | None
    rule: str
    folds: int
    seed: int

    def __post_init__(self) -> None:
        penalty, C = self.penalty, self.C
        require_choice("scale", self.scale, ("auto", *SCALES))
        require_choice("rule", self.rule, RULES)
        require_seed(self.seed)
        require_folds(self.folds)
        if not self.tuned and not (isinstance(penalty, Real) and 0 <= float(penalty) < inf):
            raise OptionError(f"penalty must be 'cv' or a number from 0 up, not {penalty!r}.")
        if C is not None and not (isinstance(C, Real) and float(C) > 0):
            raise OptionError(f"C must be a positive number, not {C!r}.")
        if penalty and C is not None:
            raise OptionError("penalty and C are two spellings of one setting. Give only one.")
        ratios = self._ratios()
        if not ratios or not all(isinstance(r, Real) and 0 <= float(r) <= 1 for r in ratios):
            raise OptionError(f"l1_ratio must be between 0 and 1, not {self.l1_ratio!r}.")
        if len(ratios) > 1 and not self.tuned:
            raise OptionError("Only penalty='cv' can choose among several values of l1_ratio.")
        if not self.wanted and (any(ratios) or self.penalty_factor is not None) and C is None:
            raise OptionError(
                "l1_ratio and penalty_factor shape a penalty, but there is none. Set penalty to a "
                "number or to 'cv'."
            )

    @property
    def tuned(self) -> bool:
        return isinstance(self.penalty, str) and self.penalty == "cv"

    @property
    def wanted(self) -> bool:
        return bool(self.penalty) or self.C not in (None, inf)

    def _ratios(self) -> list[Any]:
        return list(np.ravel(self.l1_ratio).tolist())

    def penalty_factors(self, design: Design) -> PenaltyFactors:
        """Unless a scale is asked for by name, words keep their tf-idf weights."""
        columns, unscaled = sum(map(len, design.spans())), None
        if self.scale == "auto" and (texts := design.texts()):
            unscaled = np.zeros(columns, bool)
            unscaled[np.concatenate([design.find(name) for name in texts])] = True
        return PenaltyFactors(read_factors(self.penalty_factor, columns, design.find), unscaled)

    def resolve(
        self, training: Training, penalty_factors: PenaltyFactors
    ) -> tuple[ElasticNet | None, Tuning | None]:
        """The penalty, and the cross-validation that chose it if there was one."""
        if not self.wanted:
            return None, None
        sample = training.sample
        problem, ratios = sample.problem, [float(ratio) for ratio in self._ratios()]
        scale = self.scale
        if scale == "auto":
            all_words = penalty_factors.unscaled is not None and penalty_factors.unscaled.all()
            scale = "standard" if self.C is None and not all_words else None
        if not self.tuned:
            C = self.C or 1 / (float(self.penalty) * float(problem.totals().sum()))
            return ElasticNet(float(C), ratios[0], scale), None
        if isinstance(problem.source, RemoteSource):
            raise OptionError("penalty='cv' cannot run on partitions.")
        groups = sample.clusters
        if groups is None and sample.trials is not None:
            groups = np.arange(len(sample.trials))  # a row's events and non-events stay together
        groups = None if groups is None else sample.per_problem_row(groups)
        folds = list(make_folds(problem.labels, self.folds, self.seed, groups, sample.repeats))
        tuner = Tuner(
            problem, training.classes, folds, ratios, scale, penalty_factors, same_lambda=True
        )
        tuning = tuner.run(_GRID)
        return ElasticNet(*tuning.choice(self.rule), scale), tuning
