"""A drop-in replacement for scikit-learn's LogisticRegression."""

from typing import Any

import numpy as np

from logitkit.arrays import Floats
from logitkit.errors import OptionError, require_choice
from logitkit.estimators.base import Estimator, require_number
from logitkit.inference import Penalty, Predictor
from logitkit.likelihoods import Binary, Likelihood, Softmax
from logitkit.likelihoods.base import NO_CUTS
from logitkit.likelihoods.softmax import per_class
from logitkit.solvers import Coefficients


class LogisticRegression(Estimator):
    """Binary and multinomial logistic regression, with scikit-learn's parameters and objective.

    Args:
        penalty: The older spelling: "l2", or None for no penalty.
        C: The inverse of the penalty's strength; `np.inf` for no penalty.
        l1_ratio: The lasso's share of the penalty.
        tol: Values under the default tighten the stopping rule; none loosens it.
        fit_intercept: Whether to fit an intercept. It is never penalised.
        class_weight: A dict of weights by class, or "balanced".
        solver: "auto" or "gradient-descent". scikit-learn's names all mean "auto".
        learning_rate: Gradient descent's step on the mean loss. "auto" standardises the columns
            and searches for each step's length.
        max_iter: The most steps to take.
        warm_start: Whether to start from the last fit.
        n_jobs: The number of threads for `fit`; by default, all cores.
        dual, intercept_scaling, random_state, verbose: Accepted, and without effect.

    Attributes:
        coef_, intercept_, classes_, n_iter_, n_features_in_, feature_names_in_: As in scikit-learn.
        coef_names_: The names of `coef_`'s columns.
        loss_curve_: The objective per observation, at the start and after each step.
        converged_, separated_: How the fit ended.
        aliased_: Redundant columns, whose coefficients are 0.
    """

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "auto",
        learning_rate: float | str = "auto",
        max_iter: int = 100,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs

    def _penalty(self) -> Penalty | None:
        require_choice("penalty", self.penalty, ("deprecated", "l2", "l1", "elasticnet", None))
        require_number("l1_ratio", self.l1_ratio or 0, 0, 1, "between 0 and 1")
        penalty = super()._penalty()
        if penalty is None or self.penalty is None:
            return None
        if self.penalty == "l1" or (self.penalty != "l2" and self.l1_ratio):
            raise OptionError("Only the ridge penalty is available. Set l1_ratio=0.")
        return penalty

    def _has_intercept(self) -> bool:
        require_choice("fit_intercept", self.fit_intercept, (True, False))
        return bool(self.fit_intercept)

    def _likelihood(self, n_classes: int) -> Likelihood:
        return Binary() if n_classes == 2 else Softmax(n_classes)

    def _store(self, coefficients: Coefficients) -> None:
        intercepts, slopes, _ = coefficients
        if len(slopes) > 1:
            intercepts, slopes = per_class(intercepts[:, None])[:, 0], per_class(slopes)
        self.intercept_, self.coef_ = intercepts.copy(), slopes.copy()

    def _coefficients(self) -> Coefficients:
        intercepts, slopes = np.atleast_1d(self.intercept_), np.asarray(self.coef_, np.float64)
        if len(slopes) > 1:
            intercepts, slopes = intercepts[1:] - intercepts[0], slopes[1:] - slopes[0]
        return Coefficients(intercepts, slopes, NO_CUTS)

    def decision_function(self, X: Any) -> Floats:
        """The log-odds of the second class, or with more classes, one score for each."""
        source = self._source(X)
        own = Coefficients(np.atleast_1d(self.intercept_), self.coef_, NO_CUTS)
        scores = Predictor(self._likelihood(len(self.classes_)), own).linear(source)
        return scores[:, 0] if len(self.coef_) == 1 else scores
