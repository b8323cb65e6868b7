"""Logistic regression with its penalty chosen by cross-validation."""

from collections.abc import Sequence
from copy import copy
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.metrics import check_scoring
from sklearn.model_selection import StratifiedGroupKFold, check_cv
from sklearn.utils import _safe_indexing, indexable

from logitkit.arrays import Floats, Integers
from logitkit.errors import DataError, OptionError, require_choice
from logitkit.estimators.arguments import FitArguments
from logitkit.estimators.base import read_Cs, require_number
from logitkit.estimators.logistic import LogisticModel
from logitkit.estimators.targets import require_aligned
from logitkit.evaluation import RULES, Fold, Tuner, Tuning
from logitkit.evaluation.tuning import Scorer
from logitkit.families import Softmax
from logitkit.families.base import NO_CUTS
from logitkit.notes import FoldsAveraged
from logitkit.optimize import Coefficients, Predictor
from logitkit.optimize.problem import solution_at
from logitkit.partitions.cluster import is_dask
from logitkit.penalties.elastic_net import ElasticNet

Fits = dict[tuple[int, float, float], tuple[Coefficients, int, Integers]]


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
        refit: If False, the coefficients are the average of each fold's best.
        penalty: The older spelling: "l2", "l1" or "elasticnet".
        Others: As in `LogisticRegression`. Any `scale` is learned inside each fold.

    Attributes:
        C_, l1_ratio_: The chosen values.
        C_best_, C_1se_: What each rule would choose.
        Cs_, l1_ratios_: The grid, with C rising.
        scores_: Held-out scores, (folds, l1_ratios, Cs).
        coefs_paths_, n_iter_: Each of those fits, its intercept last; and its steps.

    Examples:
        >>> lk.LogisticRegressionCV(rule="1se").fit(X, y).C_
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
        penalty_groups: Any = None,
        bounds: Any = None,
        fit_intercept: bool = True,
        class_weight: Any = None,
        unseen: str = "error",
        missing: str = "error",
        tol: float = 1e-4,
        solver: str = "auto",
        max_iter: int = 100,
        n_jobs: int | None = None,
        dual: bool = False,
        intercept_scaling: float = 1.0,
        random_state: Any = None,
        refit: bool = True,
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
        self.penalty_groups = penalty_groups
        self.bounds = bounds
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.unseen = unseen
        self.missing = missing
        self.tol = tol
        self.solver = solver
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.dual = dual
        self.intercept_scaling = intercept_scaling
        self.random_state = random_state
        self.refit = refit
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose the penalty and fit. Rows that share a value of `groups` share a fold.

        Args:
            X: An array, a sparse matrix or a table, with a row for each observation.
            y: The rows' classes.
            sample_weight: A weight for each row.
            groups: A group for each row.

        Returns:
            The estimator itself.

        Examples:
            >>> lk.LogisticRegressionCV(Cs=5).fit(X, y).C_
        """
        if is_dask(X):
            raise OptionError("Cross-validation cannot run on Dask data. Choose C on a sample.")
        require_choice("rule", self.rule, RULES)
        require_choice("penalty", self.penalty, ("deprecated", "l2", "l1", "elasticnet"))
        require_choice("refit", self.refit, (True, False))
        ratios = {"l2": [0.0], "l1": [1.0]}.get(self.penalty)
        ratios = ratios or np.ravel(0.0 if self.l1_ratios is None else self.l1_ratios).tolist()
        for ratio in ratios or [self.l1_ratios]:
            require_number("Each of l1_ratios", ratio, 0, 1, "between 0 and 1")
        self._require_lasso(max(ratios))
        Cs = read_Cs(self.Cs)
        with self._threads():
            given = self._read(X, y, sample_weight, penalised=True)
            require_aligned(X, groups, "groups")
            tuner = Tuner(
                given.problem,
                given.classes.tolist(),
                self._folds(given, groups),
                [float(ratio) for ratio in ratios],
                self.scale,
                given.penalty_factors,
                same_lambda=False,
                max_iter=self.max_iter,
                scorer=self._scorer(given, X, y),
                fits={},
            )
            tuning = tuner.run(Cs)
            self.Cs_, self.l1_ratios_ = tuning.Cs, np.array(tuning.l1_ratios)
            self.scores_ = -tuning.losses
            self.C_best_, self.C_1se_ = tuning.choice("best")[0], tuning.choice("1se")[0]
            self.C_, self.l1_ratio_ = tuning.choice(self.rule)
            penalty = ElasticNet(self.C_, self.l1_ratio_, self.scale)
            if self.refit:
                self._fit(given, penalty, tuning.note(self.rule, self.scoring is None))
            self._keep_paths(given, tuning, tuner.fits or {})
        return self

    def _keep_paths(self, given: FitArguments, tuning: Tuning, fits: Fits) -> None:
        count, width = len(given.classes), given.problem.source.n_columns
        shape = tuning.losses.shape
        paths = np.full((*shape, count if count > 2 else 1, width + 1), np.nan)
        steps = np.zeros(shape, np.int32)
        for place in np.ndindex(shape):
            key = place[0], tuning.l1_ratios[place[1]], float(tuning.Cs[place[2]])
            coefficients, steps[place], seen = fits[key]
            if count > 2:
                coefficients = coefficients.for_every_class(Softmax(len(seen)))
            paths[place][seen if count > 2 else 0] = np.column_stack(
                [coefficients.slopes, coefficients.intercepts]
            )
        if not self.refit:
            self._average(given, tuning, paths)
        self.coefs_paths_, self.n_iter_ = paths[..., : width + self.fit_intercept], steps

    def _average(self, given: FitArguments, tuning: Tuning, paths: Floats) -> None:
        """Each fold's best fit, averaged."""
        best = tuning.losses.reshape(len(paths), -1).argmin(1)
        ratios, Cs = np.unravel_index(best, tuning.losses.shape[1:])
        self.C_, self.l1_ratio_ = float(tuning.Cs[Cs].mean()), float(self.l1_ratios_[ratios].mean())
        mean = np.nanmean(paths[np.arange(len(paths)), ratios, Cs], axis=0)
        problem, penalty = given.problem, ElasticNet(self.C_, self.l1_ratio_, self.scale)
        coefficients = Coefficients(mean[:, -1], mean[:, :-1], NO_CUTS).against_first_class(
            problem.likelihood
        )
        self._adopt(given, solution_at(problem, coefficients), penalty, FoldsAveraged())

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """By `scoring` if it is set, and otherwise the share of rows that `predict` gets right.

        Args:
            X: An array, a sparse matrix or a table, with a row for each observation.
            y: The rows' classes.
            sample_weight: A weight for each row.

        Returns:
            The scorer's value, which is higher for a better model.

        Examples:
            >>> lk.LogisticRegressionCV(scoring="roc_auc").fit(X, y).score(X, y)
        """
        if self.scoring is None:
            return super().score(X, y, sample_weight)
        require_aligned(X, y, "y")
        extra = {} if sample_weight is None else {"sample_weight": sample_weight}
        return float(check_scoring(self, self.scoring)(self, X, y, **extra))

    def _folds(self, given: FitArguments, groups: Any) -> list[Fold]:
        """Splitters see every row of X, and rows of zero weight are taken out afterwards."""
        labels, present = given.problem.labels, given.present
        count = len(labels) if present is None else len(present)
        if groups is not None and len(groups) != count:
            raise DataError(f"X has {count:,} rows but groups has {len(groups):,}.")
        grouped = groups is not None and (self.cv is None or isinstance(self.cv, Integral))
        try:
            if grouped:
                splitter = StratifiedGroupKFold(5 if self.cv is None else int(self.cv))
            else:
                splitter = check_cv(self.cv, labels, classifier=True)
            if present is None or self.cv is None or isinstance(self.cv, Integral):
                used_groups = (
                    groups if groups is None or present is None else np.asarray(groups)[present]
                )
                return [Fold(*pair) for pair in splitter.split(labels, labels, used_groups)]
            places, everyone = np.cumsum(present) - 1, np.full(count, labels[0])
            everyone[present] = labels
            pairs = [map(np.asarray, pair) for pair in splitter.split(everyone, everyone, groups)]
        except ValueError as error:
            raise OptionError(f"Cannot make the folds: {error}") from None
        return [Fold(*(places[rows[present[rows]]] for rows in pair)) for pair in pairs]

    def _scorer(self, given: FitArguments, X: Any, y: Any) -> Scorer | None:
        if self.scoring is None or self.scoring == "neg_log_loss":
            return None
        scorer, (X, y) = check_scoring(self, self.scoring), indexable(X, y)
        weights = given.problem.weights
        original = None if given.present is None else np.flatnonzero(given.present)

        def loss(predictor: Predictor, seen: Integers, test: Integers) -> float:
            model = copy(self)
            model.classes_, model._features = given.classes[seen], given.features
            model._store(predictor.coefficients)
            rows = test if original is None else original[test]
            extra = {} if weights is None else {"sample_weight": weights[test]}
            return -float(scorer(model, _safe_indexing(X, rows), _safe_indexing(y, rows), **extra))

        return loss
