"""Each library's ways to fit a workload.

A contestant prepares its input outside the clock and returns `fit(tolerance)`, which gives the
slopes and the intercepts.
"""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec

import numpy as np
from workloads import Workload

Fit = Callable[[float], tuple[np.ndarray, np.ndarray]]
_ENDLESS = 100_000


def logitkit(work: Workload) -> Fit:
    import logitkit as lk

    def fit(_tolerance):
        if work.family == "ordinal":
            model = lk.OrdinalRegression(C=work.C).fit(work.X, work.y)
            return model.coef_, model.thresholds_
        model = lk.LogisticRegression(C=work.C).fit(work.X, work.y)
        return model.coef_, model.intercept_

    return fit


def _scikit_learn(package: str, solver: str, work: Workload) -> Fit:
    estimator = import_module(f"{package}.linear_model").LogisticRegression

    def fit(tolerance):
        model = estimator(C=work.C, solver=solver, tol=tolerance, max_iter=_ENDLESS)
        model.fit(work.X, work.y)
        return model.coef_, model.intercept_

    return fit


def _glum(solver: str, work: Workload) -> Fit:
    from glum import GeneralizedLinearRegressor

    alpha = 1 / (work.C * len(work.y))

    def fit(tolerance):
        model = GeneralizedLinearRegressor(
            family="binomial", alpha=alpha, l1_ratio=0, solver=solver, gradient_tol=tolerance
        )
        model.set_params(max_iter=_ENDLESS).fit(work.X, work.y)
        return model.coef_, model.intercept_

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
    found = {"scikit-learn newton-cholesky": partial(_scikit_learn, "sklearn", "newton-cholesky")}
    if work.family == "binary":
        found["glum irls-ls"] = partial(_glum, "irls-ls")
        if np.inf == work.C:
            found["statsmodels newton"] = _statsmodels_logit
    if find_spec("sklearnex"):
        found["scikit-learn-intelex lbfgs"] = partial(_scikit_learn, "sklearnex", "lbfgs")
    for solver in "lbfgs", "newton-cg":
        found[f"scikit-learn {solver}"] = partial(_scikit_learn, "sklearn", solver)
    return found
