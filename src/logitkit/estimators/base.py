"""What the estimators share: checking their parameters, solving, and keeping the solution."""

from contextlib import AbstractContextManager, nullcontext
from math import inf
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from logitkit.arrays import Floats
from logitkit.errors import (
    OptionError,
    RedundancyWarning,
    SeparationWarning,
    listing,
    require_choice,
    warn,
)
from logitkit.estimators.arguments import ArgumentReader, FitArguments
from logitkit.estimators.deferred import DeferredResult, failure
from logitkit.estimators.features import Features
from logitkit.estimators.fitted import FittedEstimator
from logitkit.notes import Note, TermsGrouped
from logitkit.optimize import (
    ESTIMATOR_ACCURACY,
    FULL_ACCURACY,
    Coefficients,
    PenaltyPath,
    Problem,
    Solution,
    descend,
    solve,
)
from logitkit.optimize.driver import limit_if_threaded
from logitkit.partitions.cluster import is_dask
from logitkit.penalties.elastic_net import SCALES, ElasticNet
from logitkit.prediction import UNSEEN
from logitkit.runtime.threads import get_threads, using_threads

_DESCENT = "gradient-descent"
_SOLVERS = ("auto", _DESCENT, "lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga")


def require_number(name: str, value: Any, low: float, high: float, what: str) -> None:
    """Refuse a parameter that is not a number from `low` to `high`."""
    if not (type(value) in (float, int) or isinstance(value, Real)) or not low <= value <= high:
        raise OptionError(f"{name} must be {what}, not {value!r}.")


def read_Cs(Cs: Any) -> int | Floats:
    """How many values an automatic grid has, or the values themselves."""
    if isinstance(Cs, Integral) and int(Cs) > 0:
        return int(Cs)
    values = np.ravel(Cs)
    if np.ndim(Cs) != 1 or values.dtype.kind not in "fiu" or not len(values):
        raise OptionError(f"Cs must be a count or a list of numbers, not {Cs!r}.")
    if not (np.isfinite(values) & (values > 0)).all():
        raise OptionError("Every value in Cs must be positive and finite.")
    return values.astype(np.float64)


class Estimator(ArgumentReader, FittedEstimator):
    """The base of the scikit-learn estimators.

    Subclasses say which likelihood they use and how they show its coefficients.
    """

    scale: str | None
    tol: float
    max_iter: int
    solver: str
    learning_rate: float | str = "auto"
    warm_start = flexible = False
    n_jobs: int | None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing == "impute" or bool(self.flexible)
        tags.input_tags.sparse = not tags.input_tags.allow_nan
        return tags

    def _shown(self, coefficients: Coefficients, n_classes: int) -> tuple[Floats, Floats]:
        """`coef_`, and the intercepts or thresholds."""
        raise NotImplementedError

    def _store(self, coefficients: Coefficients) -> None:
        raise NotImplementedError

    def _threads(self) -> AbstractContextManager[None]:
        jobs = self.n_jobs
        if jobs is None:
            return nullcontext()
        if not isinstance(jobs, Integral) or not jobs:
            raise OptionError(f"n_jobs must be None or a whole number other than 0, not {jobs!r}.")
        return using_threads(jobs if jobs > 0 else max(get_threads() + 1 + jobs, 1))

    def _accuracy(self) -> float:
        # tol is scikit-learn's bound on a gradient, and the objective's gap goes as its square.
        return max(min(ESTIMATOR_ACCURACY, 10 * self.tol * self.tol), FULL_ACCURACY)

    def _check_options(self) -> None:
        require_choice("solver", self.solver, _SOLVERS)
        require_choice("scale", self.scale, SCALES)
        require_choice("unseen", self.unseen, UNSEEN)
        require_choice("missing", self.missing, ("error", "impute"))
        require_number("tol", self.tol, 0, inf, "a number from 0 up")
        if not (type(self.max_iter) is int or isinstance(self.max_iter, Integral)):
            raise OptionError(f"max_iter must be a whole number, not {self.max_iter!r}.")
        require_number("max_iter", self.max_iter, 0, inf, "a whole number from 0 up")
        if self.learning_rate != "auto":
            require_number("learning_rate", self.learning_rate, 1e-300, 1e300, "positive or 'auto'")

    def _read(self, X: Any, y: Any, sample_weight: Any, penalised: bool) -> FitArguments:
        self._check_options()
        if self.flexible:
            raise OptionError("A flexible model chooses its own penalties, so it has no path.")
        if self.solver == _DESCENT and is_dask(X):
            raise OptionError("Gradient descent cannot run on Dask data. Use solver='auto'.")
        return self._read_arguments(X, y, sample_weight, penalised)

    def _require_lasso(self, l1_ratio: float) -> None:
        """Refuse groups that would have no effect."""
        if self.penalty_groups is not None and not l1_ratio:
            raise OptionError("penalty_groups needs a lasso: a finite C, and an l1_ratio above 0.")

    def _fit(self, given: FitArguments, penalty: ElasticNet | None, *notes: Note) -> None:
        problem, classes = given.problem, given.classes
        # To the very end: once woken, BLAS's threads spin against those of the next fit.
        with limit_if_threaded(problem):
            if penalty is not None:
                path = PenaltyPath(problem, penalty.scale, given.penalty_factors)
                problem = path.at(penalty.C, penalty.l1_ratio)
            self._adopt(given, self._solve(problem, classes), penalty, *notes)

    def _adopt(
        self, given: FitArguments, solution: Solution, penalty: ElasticNet | None, *notes: Note
    ) -> None:
        self._remember(solution, given.features, given.classes)
        if penalty is not None and penalty.l1_ratio and self.penalty_groups is not None:
            notes = *notes, TermsGrouped()
        self._deferred = DeferredResult(solution, given, penalty, *notes)
        warn_about(solution, given.features)

    def _solve(self, problem: Problem, classes: NDArray[Any]) -> Solution:
        start = None
        if self.warm_start and hasattr(self, "coef_") and np.array_equal(classes, self.classes_):
            start = self._coefficients()
            start = start if start.slopes.shape[1] == problem.source.n_columns else None
        if self.solver != _DESCENT:
            return solve(problem, self._accuracy(), self.max_iter, start)
        if not problem.penalty.is_smooth:
            raise OptionError("Gradient descent cannot fit a lasso or bounds. Use solver='auto'.")
        rate = None if isinstance(self.learning_rate, str) else self.learning_rate
        start = start and start.against_first_class(problem.likelihood)
        return descend(problem, rate, self._accuracy(), self.max_iter, start)

    def _learned(
        self, coefficients: Coefficients, features: Features, classes: NDArray[Any], losses: Floats
    ) -> None:
        self.classes_, self._features = classes, features
        self._store(coefficients)
        self.n_features_in_ = features.width
        if features.names is not None:
            self.feature_names_in_ = np.array(features.names, object)
        else:
            self.__dict__.pop("feature_names_in_", None)
        self.loss_curve_, self.n_iter_ = losses.tolist(), np.array([len(losses) - 1], np.int32)

    def _remember(self, solution: Solution, features: Features, classes: NDArray[Any]) -> None:
        losses = np.array(solution.values) / solution.workspace.problem.totals().sum()
        self._learned(solution.coefficients, features, classes, losses)
        self.converged_, self.separated_ = solution.converged, solution.separated
        names = features.coef_names() if solution.aliased else []
        self.aliased_ = [names[column] for column in solution.aliased]


def warn_about(solution: Solution, features: Features) -> None:
    """Warn of redundant columns, and of any end but convergence."""
    if solution.aliased:
        names = features.coef_names()
        aliased = listing((names[column] for column in solution.aliased), 20)
        message = f"Redundant columns, fixed by earlier ones: {aliased}. Their coefficients are 0."
        warn(message, RedundancyWarning)
    if not solution.converged:
        from logitkit.report.notes import sentence

        kind = SeparationWarning if solution.separated else ConvergenceWarning
        warn(sentence(failure(solution, features.coef_names())), kind)
