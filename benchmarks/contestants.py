"""Each library's ways to fit a workload.

A contestant prepares its input outside the clock and returns `fit(tolerance)`, which gives the
slopes and the intercepts.
"""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import outside
from scipy import sparse
from workloads import Workload

Fit = Callable[[float], tuple[np.ndarray, np.ndarray]]
_ENDLESS = 100_000


def logitkit(work: Workload) -> Fit:
    import logitkit as lk

    Cs = None if work.task == "fit" else work.path(100)
    options = {"bounds": (0, None)} if work.positive else {}
    options |= {"penalty_groups": work.groups} if work.group_size > 1 else {}

    def fit(_tolerance):
        if work.task == "path":
            model = lk.LogisticRegression(l1_ratio=work.l1_ratio, **options)
            path = model.path(work.X, work.y, Cs)
            return path.coefs[-1], path.intercepts[-1]
        if work.task == "cv":
            # A fold has four fifths of the rows, so this C is the peers' penalty per row.
            model = lk.LogisticRegressionCV(Cs=1.25 * Cs, l1_ratios=[work.l1_ratio], **options)
            return model.fit(work.X, work.y).coef_, model.intercept_
        if work.family == "ordinal":
            model = lk.OrdinalRegression(C=work.C).fit(work.X, work.y)
            return model.coef_, model.thresholds_
        model = lk.LogisticRegression(C=work.C, l1_ratio=work.l1_ratio, **options)
        model.fit(work.X, work.y, work.weights)
        return model.coef_, model.intercept_

    return fit


def _scikit_learn(package: str, solver: str, work: Workload) -> Fit:
    estimator = import_module(f"{package}.linear_model").LogisticRegression
    # LIBLINEAR penalises the intercept, which a large column for it makes negligible.
    settings = {"l1_ratio": work.l1_ratio, "intercept_scaling": 100} | {"max_iter": _ENDLESS}
    # intelex measures the gradient of the summed loss, and scikit-learn that of the mean.
    X, unit = work.numeric, len(work.y) if package == "sklearnex" else 1

    def fit(tolerance):
        model = estimator(C=work.C, solver=solver, tol=unit * tolerance, **settings)
        model.fit(X, work.y, work.weights)
        return model.coef_, model.intercept_

    return fit


def _glum(solver: str, work: Workload) -> Fit:
    from glum import GeneralizedLinearRegressor

    alpha = 1 / (work.C * (len(work.y) if work.weights is None else work.weights.sum()))

    def fit(tolerance):
        model = GeneralizedLinearRegressor(
            family="binomial", alpha=alpha, l1_ratio=0, solver=solver, gradient_tol=tolerance
        )
        model.set_params(max_iter=_ENDLESS).fit(work.X, work.y, work.weights)
        return model.coef_, model.intercept_

    return fit


def _skglm(work: Workload) -> Fit:
    from skglm import SparseLogisticRegression

    X = work.X.tocsc() if sparse.issparse(work.X) else np.asfortranarray(work.X)

    def fit(tolerance):
        model = SparseLogisticRegression(1 / (work.C * len(work.y)), tol=tolerance, max_iter=1000)
        model.fit(X, work.y)
        return model.coef_, model.intercept_

    fit(1e-2)  # compiles it
    return fit


def _statsmodels_logit(work: Workload) -> Fit:
    from statsmodels.api import Logit

    design = np.column_stack([np.ones(len(work.y)), work.X])

    def fit(tolerance):
        # Newton's method stops on the size of its last step, which is far larger than its error.
        parameters = Logit(work.y, design).fit(disp=0, tol=100 * tolerance).params
        return parameters[1:], parameters[0]

    return fit


def _statsmodels_ordered(method: str, work: Workload) -> Fit:
    from statsmodels.miscmodels.ordinal_model import OrderedModel

    def fit(tolerance):
        model = OrderedModel(work.y, work.X, distr="logit")
        stop = {"gtol": tolerance} if method == "bfgs" else {"pgtol": tolerance, "factr": 10}
        result = model.fit(method=method, disp=0, maxiter=_ENDLESS, skip_hessian=True, **stop)
        thresholds = model.transform_threshold_params(result.params)[1:-1]
        return result.params[: work.X.shape[1]], thresholds

    return fit


def peers(work: Workload) -> dict[str, Callable[[Workload], Fit]]:
    """The peers that can fit a workload, those likely to be quick first."""
    if work.family == "ordinal":
        return {f"statsmodels {m}": partial(_statsmodels_ordered, m) for m in ("lbfgs", "bfgs")}
    binary, dense = work.family == "binary", isinstance(work.X, np.ndarray)
    found, grouped = {}, work.group_size > 1

    def scikit_learn(*solvers):
        found.update({f"scikit-learn {s}": partial(_scikit_learn, "sklearn", s) for s in solvers})

    if work.l1_ratio:
        if work.task == "fit" and binary and not grouped:
            found["skglm"] = _skglm
    elif dense:
        scikit_learn("newton-cholesky")
        if binary:
            found["glum irls-ls"] = partial(_glum, "irls-ls")
        if binary and np.inf == work.C:
            found["statsmodels newton"] = _statsmodels_logit
        if find_spec("sklearnex"):
            found["scikit-learn-intelex lbfgs"] = partial(_scikit_learn, "sklearnex", "lbfgs")
        scikit_learn("lbfgs", "newton-cg")
        return found
    else:
        if work.numeric.shape[1] < 5000:
            found["glum irls-ls"] = partial(_glum, "irls-ls")
            scikit_learn("newton-cholesky")
        scikit_learn("newton-cg", "lbfgs", *["liblinear"] * binary)
    # These are often quicker along a short path than straight to its end.
    for steps in (1, 10) if work.task == "fit" else (100,):
        route = ", short path" * (steps == 10)
        if outside.RSCRIPT and not grouped:
            found[f"glmnet{route}"] = partial(outside.glmnet, steps)
        # adelie's multinomial lasso groups the classes, which is another model.
        if outside.ADELIE_PYTHON and binary and not work.positive:
            found[f"adelie{route}"] = partial(outside.adelie, steps)
    if work.l1_ratio and work.task == "fit" and not grouped:
        scikit_learn(*["liblinear"] * binary, "saga")
    return found
