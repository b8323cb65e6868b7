"""The textbook pieces of logistic regression, on the same likelihood as every other fit.

X brings its own column of ones. `theta` and `y` may be flat, rows or columns.
"""

from math import isfinite
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from logitkit.arrays import Floats, Integers
from logitkit.errors import ConvergenceError, DataError, OptionError
from logitkit.families import Binary, Loss, Softmax
from logitkit.families.base import NO_CUTS

__all__ = [
    "Descent",
    "cost",
    "gradient",
    "gradient_descent",
    "logit",
    "odds",
    "predict",
    "sigmoid",
    "softmax",
]

_BINARY = Binary()


def sigmoid(z: ArrayLike) -> Any:
    """1 / (1 + exp(-z)): from log-odds to a probability."""
    z = np.asarray(z, np.float64)
    with np.errstate(over="ignore"):
        return _BINARY.probabilities(z.reshape(1, -1), NO_CUTS)[1].reshape(z.shape)[()]


def softmax(scores: ArrayLike, axis: int = -1) -> Floats:
    """exp(scores) over their sum along an axis: from a score per class to probabilities."""
    by_class = np.moveaxis(np.asarray(scores, np.float64), axis, 0)
    likelihood = Softmax(len(by_class), every_class=True)
    shares = likelihood.probabilities(by_class.reshape(len(by_class), -1), NO_CUTS)
    return np.moveaxis(shares.reshape(by_class.shape), 0, axis)


def odds(p: ArrayLike) -> Any:
    """p / (1 - p)."""
    p = np.asarray(p, np.float64)
    if ((p < 0) | (p > 1)).any():
        raise DataError("A probability must be from 0 to 1.")
    with np.errstate(divide="ignore"):
        return p / (1 - p)


def logit(p: ArrayLike) -> Any:
    """log(p / (1 - p)): the inverse of `sigmoid`."""
    with np.errstate(divide="ignore"):
        return np.log(odds(p))


def _scores(theta: ArrayLike, X: ArrayLike) -> tuple[Floats, Floats]:
    X, theta = np.asarray(X, np.float64), np.asarray(theta, np.float64).ravel()
    if X.ndim == 1:
        X = X[None] if len(theta) > 1 else X[:, None]
    if X.ndim != 2 or X.shape[1] != len(theta):
        raise DataError(
            f"theta has {len(theta)} values, but X has the shape {X.shape}. X needs one column per "
            "value, the column of ones included."
        )
    if not np.isfinite(X).all():
        raise DataError("X has missing or infinite values.")
    return X, X @ theta


def _terms(theta: ArrayLike, X: ArrayLike, y: ArrayLike) -> tuple[Floats, Loss]:
    (X, eta), labels = _scores(theta, X), np.asarray(y).ravel()
    if len(labels) != len(X) or not np.isin(labels, (0, 1)).all():
        raise DataError(f"y must hold a 0 or a 1 for each of the {len(X):,} rows of X.")
    with np.errstate(all="ignore"):
        return X, _BINARY.terms(eta[None], NO_CUTS, _BINARY.encode(labels.astype(np.intp)), None)


def cost(theta: ArrayLike, X: ArrayLike, y: ArrayLike) -> float:
    """The mean cross-entropy. It stays finite however wrong a prediction is."""
    X, terms = _terms(theta, X, y)
    return terms.loss / len(X)


def gradient(theta: ArrayLike, X: ArrayLike, y: ArrayLike) -> Floats:
    """Of `cost`: X'(sigmoid(X theta) - y) / n, as a flat array."""
    X, terms = _terms(theta, X, y)
    return np.asarray(terms.residual[0] @ X / len(X))


class Descent(NamedTuple):
    """Where gradient descent ended, and the cost at the start and after each step."""

    theta: Floats
    history: Floats


def gradient_descent(
    theta: ArrayLike, X: ArrayLike, y: ArrayLike, learning_rate: float = 0.1, steps: int = 1000
) -> Descent:
    """Repeat `theta -= learning_rate * gradient`. It is slow unless the columns are scaled."""
    if not learning_rate > 0 or steps < 0:
        raise OptionError("learning_rate must be positive, and steps not negative.")
    point, history = np.array(theta, np.float64).ravel(), []
    X, y = np.asarray(X, np.float64), np.asarray(y)
    for step in range(steps + 1):
        X, terms = _terms(point, X, y)
        history.append(terms.loss / len(X))
        if not isfinite(history[-1]):
            raise ConvergenceError(f"The cost overflowed at step {step}. Lower learning_rate.")
        if step < steps:
            point -= learning_rate / len(X) * terms.residual[0] @ X
    return Descent(point, np.array(history))


def predict(theta: ArrayLike, X: ArrayLike, threshold: float = 0.5) -> Integers:
    """1 for each row whose probability reaches the threshold, and 0 for the others."""
    return np.asarray(sigmoid(_scores(theta, X)[1]) >= threshold, np.int64)
