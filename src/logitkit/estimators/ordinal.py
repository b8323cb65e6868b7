"""Ordinal regression as a scikit-learn estimator."""

from collections.abc import Sequence
from math import inf
from typing import Any

import numpy as np

from logitkit.arrays import Floats
from logitkit.data.outcome import declared_places, require_order
from logitkit.errors import require_choice
from logitkit.estimators.fixed import FixedPenalty
from logitkit.estimators.targets import Labels, declared_order
from logitkit.families import LINKS, Likelihood, Ordinal
from logitkit.optimize import Coefficients


class OrdinalRegression(FixedPenalty):
    """The cumulative link model: `P(y <= j) = F(thresholds_[j] - x'coef_)`.

    Args:
        C: The inverse of the penalty's strength. The default is no penalty.
        link: "logit" (proportional odds), "probit" or "cloglog".
        levels: The classes from lowest to highest. Text labels need this, or an ordered
            categorical; numbers are taken in rising order.
        Others: As in `LogisticRegression`.

    Attributes:
        coef_: One slope per column. A positive one favours higher classes.
        thresholds_: One cut point between each pair of neighbouring classes.
        classes_: The classes in their order, which is also that of `predict_proba`.

    Examples:
        >>> lk.OrdinalRegression().fit(X, y).thresholds_
    """

    def __init__(
        self,
        *,
        C: float = inf,
        l1_ratio: float = 0.0,
        link: str = "logit",
        levels: Sequence[Any] | None = None,
        scale: str | None = None,
        penalty_factor: Any = None,
        penalty_groups: Any = None,
        bounds: Any = None,
        tol: float = 1e-4,
        class_weight: Any = None,
        flexible: bool = False,
        unseen: str = "error",
        missing: str = "error",
        solver: str = "auto",
        learning_rate: float | str = "auto",
        max_iter: int = 100,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.C = C
        self.l1_ratio = l1_ratio
        self.link = link
        self.levels = levels
        self.scale = scale
        self.penalty_factor = penalty_factor
        self.penalty_groups = penalty_groups
        self.bounds = bounds
        self.tol = tol
        self.class_weight = class_weight
        self.flexible = flexible
        self.unseen = unseen
        self.missing = missing
        self.solver = solver
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on classes that have no order
        return tags

    def _likelihood(self, n_classes: int) -> Likelihood:
        require_choice("link", self.link, tuple(LINKS))
        return Ordinal(n_classes, self.link)

    def _order_classes(self, labels: Labels, y: Any) -> Labels:
        levels = declared_order(y) if self.levels is None else self.levels
        if levels is None:
            require_order(labels.classes.tolist(), "y")
            return labels
        return labels.reordered(declared_places(labels.classes.tolist(), levels, "y"))

    def _shown(self, coefficients: Coefficients, n_classes: int) -> tuple[Floats, Floats]:
        return coefficients.slopes[0].copy(), coefficients.thresholds()

    def _store(self, coefficients: Coefficients) -> None:
        self.coef_, self.thresholds_ = self._shown(coefficients, len(self.classes_))

    def _coefficients(self) -> Coefficients:
        first, rest = self.thresholds_[:1], self.thresholds_[1:]
        return Coefficients(-first, np.asarray(self.coef_, np.float64)[None], rest - first)
