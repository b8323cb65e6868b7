"""Logistic regression with its penalty chosen by cross-validation."""

from collections.abc import Sequence
from copy import copy
from typing import Any, Self

import numpy as np
from sklearn.metrics import check_scoring
from sklearn.model_selection import StratifiedGroupKFold, check_cv
from sklearn.utils import _safe_indexing, indexable

from logitkit.arrays import Integers
from logitkit.errors import DataError, OptionError, require_choice
from logitkit.estimators.base import Training, read_Cs, require_number
from logitkit.estimators.logistic import LogisticModel
from logitkit.estimators.targets import require_aligned
from logitkit.evaluation import RULES, Fold, Tuner
from logitkit.evaluation.tuning import Scorer
from logitkit.partitions.cluster import is_dask
from logitkit.solvers import Penalty, Predictor


class LogisticRegressionCV(LogisticModel):
    """`LogisticRegression` with C and l1_ratio chosen by cross-validation, then fitted to all rows.

    Args:
        Cs: A list of values, or how many to start an automatic grid with. That grid grows while
            its best value is at an edge.
        l1_ratios: The lasso's shares to try.
        cv: A number of stratified folds, a scikit-learn splitter, or (train, test) pairs. If `fit`
            is given `groups`, a number makes folds that keep each group together.
        scoring: A scikit-learn scorer or its name; by default the negative log loss.
        rule: "best", or "1se" for the strongest penalty within a standard error of the best.
        penalty: The older spelling: "l2", "l1" or "elasticnet".
        Others: As in `LogisticRegression`. Any `scale` is learned inside each fold.

    Attributes:
        C_, l1_ratio_: The chosen values.
        C_best_, C_1se_: What each rule would choose.
        Cs_, l1_ratios_: The grid, with C rising.
        scores_: Held-out scores, (folds, l1_ratios, Cs).
    """

    def __init__(
        self,
        *,
        Cs: int | Sequence[float] = 10,
        l1_ratios: Sequence[float] | None = (0.0,),
        cv: Any = 5,
        scoring: Any = None,
        rule: str = "best",
        penalty: str = "deprecated",
        scale: str | None = None,
        penalty_factor: Any = None,
        bounds: Any = None,
        fit_intercept: bool = True,
        class_weight: Any = None,
        tol: float = 1e-4,
        solver: str = "auto",
        max_iter: int = 100,
        n_jobs: int | None = None,
        dual: bool = False,
        intercept_scaling: float = 1.0,
        random_state: Any = None,
        refit: bool = True,
        use_legacy_attributes: bool = False,
        verbose: int = 0,
    ) -> None:
        self.Cs = Cs
        self.l1_ratios = l1_ratios
        self.cv = cv
        self.scoring = scoring
        self.rule = rule
        self.penalty = penalty
        self.scale = scale
        self.penalty_factor = penalty_factor
        self.bounds = bounds
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.tol = tol
        self.solver = solver
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.dual = dual
        self.intercept_scaling = intercept_scaling
        self.random_state = random_state
        self.refit = refit
        self.use_legacy_attributes = use_legacy_attributes
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose the penalty and fit. Rows that share a value of `groups` share a fold."""
        if is_dask(X):
            raise OptionError("Cross-validation cannot run on Dask data. Choose C on a sample.")
        require_choice("rule", self.rule, RULES)
        require_choice("penalty", self.penalty, ("deprecated", "l2", "l1", "elasticnet"))
        require_choice("refit", self.refit, (True,))
        require_choice("use_legacy_attributes", self.use_legacy_attributes, (False,))
        ratios = {"l2": [0.0], "l1": [1.0]}.get(self.penalty)
        ratios = ratios or np.ravel(0.0 if self.l1_ratios is None else self.l1_ratios).tolist()
        for ratio in ratios or [self.l1_ratios]:
            require_number("Each of l1_ratios", ratio, 0, 1, "between 0 and 1")
        Cs = read_Cs(self.Cs)
        with self._threads():
            training = self._read(X, y, sample_weight, penalised=True)
            require_aligned(X, groups, "groups")
            tuner = Tuner(
                training.problem,
                training.classes.tolist(),
                self._folds(training, groups),
                [float(ratio) for ratio in ratios],
                self.scale,
                training.emphasis,
                same_lambda=False,
                max_iter=self.max_iter,
                scorer=self._scorer(training, X, y),
            )
            tuning = tuner.run(Cs)
            self.Cs_, self.l1_ratios_ = tuning.Cs, np.array(tuning.l1_ratios)
            self.scores_ = -tuning.losses
            self.C_best_, self.C_1se_ = tuning.choice("best")[0], tuning.choice("1se")[0]
            self.C_, self.l1_ratio_ = tuning.choice(self.rule)
            measure = "log loss" if self.scoring is None else "negated score"
            penalty = Penalty(self.C_, self.l1_ratio_, self.scale)
            self._fit(training, penalty, tuning.account(self.rule, measure))
        return self

    def _folds(self, training: Training, groups: Any) -> list[Fold]:
        """Splitters see every row of X, and rows of zero weight are taken out afterwards."""
        labels, present = training.problem.labels, training.present
        count = len(labels) if present is None else len(present)
        if groups is not None and len(groups) != count:
            raise DataError(f"X has {count:,} rows but groups has {len(groups):,}.")
        grouped = groups is not None and (self.cv is None or isinstance(self.cv, int))
        try:
            if grouped:
                splitter = StratifiedGroupKFold(self.cv or 5)
            else:
                splitter = check_cv(self.cv, labels, classifier=True)
            if present is None or self.cv is None or isinstance(self.cv, int):
                own = groups if groups is None or present is None else np.asarray(groups)[present]
                return [Fold(*pair) for pair in splitter.split(labels, labels, own)]
            places, everyone = np.cumsum(present) - 1, np.full(count, labels[0])
            everyone[present] = labels
            pairs = [map(np.asarray, pair) for pair in splitter.split(everyone, everyone, groups)]
        except ValueError as error:
            raise OptionError(f"Cannot make the folds: {error}") from None
        return [Fold(*(places[rows[present[rows]]] for rows in pair)) for pair in pairs]

    def _scorer(self, training: Training, X: Any, y: Any) -> Scorer | None:
        if self.scoring is None or self.scoring == "neg_log_loss":
            return None
        scorer, (X, y) = check_scoring(self, self.scoring), indexable(X, y)
        weights = training.problem.weights
        original = None if training.present is None else np.flatnonzero(training.present)

        def loss(predictor: Predictor, seen: Integers, test: Integers) -> float:
            model = copy(self)
            model.classes_, model._features = training.classes[seen], training.features
            model._store(predictor.coefficients)
            rows = test if original is None else original[test]
            extra = {} if weights is None else {"sample_weight": weights[test]}
            return -float(scorer(model, _safe_indexing(X, rows), _safe_indexing(y, rows), **extra))

        return loss
