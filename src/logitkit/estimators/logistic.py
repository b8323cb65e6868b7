"""A drop-in replacement for scikit-learn's LogisticRegression."""

from typing import Any, Self, cast

import numpy as np
from scipy.sparse import csr_matrix

from logitkit.arrays import Floats
from logitkit.errors import OptionError, require_choice, warn
from logitkit.estimators.base import Estimator
from logitkit.estimators.fitted import dense
from logitkit.estimators.fixed import FixedPenalty
from logitkit.families import Binary, Likelihood, Softmax
from logitkit.families.base import NO_CUTS
from logitkit.optimize import Coefficients
from logitkit.partitions.cluster import is_dask
from logitkit.penalties.elastic_net import ElasticNet


class LogisticModel(Estimator):
    """Binary or multinomial, with scikit-learn's attributes."""

    fit_intercept: bool

    def _has_intercept(self) -> bool:
        require_choice("fit_intercept", self.fit_intercept, (True, False))
        return bool(self.fit_intercept)

    def _likelihood(self, n_classes: int) -> Likelihood:
        return Binary() if n_classes == 2 else Softmax(n_classes)

    def _shown(self, coefficients: Coefficients, n_classes: int) -> tuple[Floats, Floats]:
        if n_classes > 2:
            coefficients = coefficients.for_every_class(Softmax(n_classes))
        return coefficients.slopes.copy(), coefficients.intercepts.copy()

    def _store(self, coefficients: Coefficients) -> None:
        self.coef_, self.intercept_ = self._shown(coefficients, len(self.classes_))

    def _coefficients(self) -> Coefficients:
        slopes = dense(self.coef_)
        return Coefficients(np.atleast_1d(self.intercept_), slopes, NO_CUTS)

    def sparsify(self) -> Self:
        """Store `coef_` as a sparse matrix.

        Returns:
            The estimator itself.

        Examples:
            >>> estimator.sparsify().densify()
        """
        self._require_fitted()
        self.coef_ = csr_matrix(self.coef_)
        return self

    def densify(self) -> Self:
        """Store `coef_` as an array.

        Returns:
            The estimator itself.

        Examples:
            >>> estimator.sparsify().densify()
        """
        self._require_fitted()
        self.coef_ = dense(self.coef_)
        return self

    def decision_function(self, X: Any) -> Floats:
        """The log-odds of the second class, or with more classes, one score for each.

        Args:
            X: An array, a sparse matrix or a table, with a row for each observation.

        Returns:
            An array with a score for each row, or with more than two classes for each row and
            class.

        Examples:
            >>> estimator.decision_function(X)
        """
        if is_dask(X):
            return cast(Floats, self._lazily("decision_function", X, len(self.intercept_)))
        predictor, source = self._with_rows(X, every_class=True)
        scores = predictor.linear(source)
        return scores[:, 0] if scores.shape[1] == 1 else scores


class LogisticRegression(FixedPenalty, LogisticModel):
    """Binary and multinomial logistic regression, with scikit-learn's parameters and objective.

    Args:
        penalty: The older spelling: "l2", "l1", "elasticnet", or None for no penalty.
        C: The inverse of the penalty's strength; `np.inf` for no penalty.
        l1_ratio: The lasso's share of the penalty.
        scale: Penalise the columns as if "standard" or "minmax" scaled. `coef_` stays raw.
        penalty_factor: Multipliers of the penalty, per column or by name; 0 leaves a column free.
        penalty_groups: Makes the lasso a group lasso. "terms" groups the levels of each factor in a
            table; or give a label for each column, or a dict of labels by name.
        bounds: (lower, upper) limits on the slopes, each a number, None or one value per column;
            or a dict of such pairs by name.
        tol: Values under the default tighten the stopping rule; none loosens it.
        fit_intercept: Whether to fit an intercept. It is never penalised.
        class_weight: A dict of weights by class, or "balanced".
        flexible: Let the data choose curves, pooled levels, the parts of dates and pairs, with
            their penalties. Gaps and unseen levels then get a score.
        unseen: What a level that training did not see gets: "error", the "average" effect of its
            factor's levels, or the "reference" level's.
        missing: "error", or "impute": gaps get the median and an indicator, or their own level.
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

    Examples:
        >>> lk.LogisticRegression(C=0.1, scale="standard").fit(X, y).coef_
    """

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        scale: str | None = None,
        penalty_factor: Any = None,
        penalty_groups: Any = None,
        bounds: Any = None,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        flexible: bool = False,
        unseen: str = "error",
        missing: str = "error",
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
        self.scale = scale
        self.penalty_factor = penalty_factor
        self.penalty_groups = penalty_groups
        self.bounds = bounds
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.flexible = flexible
        self.unseen = unseen
        self.missing = missing
        self.random_state = random_state
        self.solver = solver
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs

    def _penalty(self) -> ElasticNet | None:
        if self.penalty is not None:
            return super()._penalty()
        if self.C not in (1.0, np.inf):
            warn("Setting penalty=None will ignore the C parameter.", UserWarning)
        return None

    def _l1_ratio(self) -> float:
        require_choice("penalty", self.penalty, ("deprecated", "l2", "l1", "elasticnet", None))
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            raise OptionError("l1_ratio must be specified when penalty is 'elasticnet'.")
        ratio = super()._l1_ratio()
        if self.penalty in ("l1", "l2"):
            if ratio not in (0, self.penalty == "l1"):
                raise OptionError(f"penalty={self.penalty!r} contradicts l1_ratio={ratio}.")
            return float(self.penalty == "l1")
        return ratio
