"""Slow, plain implementations that share no code with logitkit."""

from itertools import product
from operator import itemgetter

import numpy as np
from scipy import special, stats
from scipy.optimize import linprog

LATENT = {"logit": stats.logistic, "probit": stats.norm, "cloglog": stats.gumbel_l}


def log_probabilities(family, link, eta, thresholds=None):
    """(rows, classes). For a multinomial model `eta` has one column per class."""
    if family == "multinomial":
        return special.log_softmax(eta, axis=1)
    latent = LATENT[link]
    with np.errstate(all="ignore"):
        if family == "binary":
            return np.column_stack([latent.logsf(eta), latent.logcdf(eta)])
        edges = np.r_[-np.inf, thresholds, np.inf] - eta[:, None]
        low, high = edges[:, :-1], edges[:, 1:]
        from_below = latent.logcdf(high) + np.log(
            -np.expm1(latent.logcdf(low) - latent.logcdf(high))
        )
        from_above = latent.logsf(low) + np.log(-np.expm1(latent.logsf(high) - latent.logsf(low)))
        return np.where(low > 0, from_above, from_below)


def separated(family, X, y):
    """Whether some direction improves a margin and worsens none: Konis's linear program."""
    X = X - np.median(X, axis=0)
    X = X / np.array([np.median(abs(x[x != 0])) if x.any() else 1 for x in X.T])
    classes, ones = y.max() + 1, np.eye(y.max() + 1)
    rows = []
    for label in range(classes):
        x = X[y == label]
        if family == "multinomial":
            others = np.delete(ones, label, axis=0)
            rows.append(np.kron(ones[label] - others, np.c_[np.ones(len(x)), x]))
            continue
        if label < classes - 1:
            rows.append(np.c_[ones[[label] * len(x)], -x])
        if label > 0:
            rows.append(np.c_[-ones[[label - 1] * len(x)], x])
    A = np.vstack(rows)
    A /= abs(A).max(1, keepdims=True)
    # If some of the margins already hold every direction fast, all of them do.
    some = A[:: len(A) // 3000 + 1]
    if np.linalg.matrix_rank(some) == np.linalg.matrix_rank(A) and not _improvable(some):
        return False
    return len(some) == len(A) or _improvable(A)


def _improvable(A):
    result = linprog(
        -A.sum(0),
        A_ub=-A,
        b_ub=np.zeros(len(A)),
        bounds=(-1, 1),
        options={"primal_feasibility_tolerance": 1e-10},
    )
    return -result.fun > 1e-5


def binary_newton(X, y, weights=None, ridge=0.0, steps=60):
    """Plain Newton for a well-behaved logit. Returns coefficients and errors, intercept first."""
    weights = np.ones(len(y)) if weights is None else weights
    A = np.column_stack([np.ones(len(y)), X])
    penalty = np.diag(np.r_[0, np.full(X.shape[1], ridge)])
    theta = np.zeros(A.shape[1])
    for _ in range(steps):
        p = special.expit(A @ theta)
        hessian = (A.T * (weights * p * (1 - p))) @ A + penalty
        step = np.linalg.solve(hessian, A.T @ (weights * (y - p)) - penalty @ theta)
        theta += step
        if step @ hessian @ step < 1e-18:
            break
    return theta, np.sqrt(np.linalg.inv(hessian).diagonal())


def binary_elastic_net(X, y, weights, lasso, ridge):
    """For a few columns: try every pattern of signs, and keep the best that is consistent."""
    weights = np.ones(len(y)) if weights is None else weights
    A, best = np.column_stack([np.ones(len(y)), X]), (np.inf, None)
    lasso, ridge = np.r_[0, lasso], np.r_[0, ridge]
    for signs in product([-1, 0, 1], repeat=X.shape[1]):
        signs, theta = np.r_[1, signs], np.zeros(A.shape[1])
        used = np.flatnonzero(signs)
        for _ in range(60):
            p = special.expit(A @ theta)
            slope = A.T @ (weights * (p - y)) + lasso * signs + ridge * theta
            hessian = (A.T * (weights * p * (1 - p))) @ A + np.diag(ridge + 1e-9)
            theta[used] -= np.linalg.solve(hessian[np.ix_(used, used)], slope[used]).clip(-1, 1)
        loss = weights @ np.logaddexp(0, (1 - 2 * y) * (A @ theta))
        best = min(
            best, (loss + lasso @ abs(theta) + ridge @ theta**2 / 2, theta), key=itemgetter(0)
        )
    return best[1]
