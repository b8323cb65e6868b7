"""The textbook pieces of logistic regression, on the same likelihood as every other fit.

X brings its own column of ones. `theta` and `y` may be flat, rows or columns.
"""

from math import isfinite
from numbers import Integral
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
    """1 / (1 + exp(-z)): from log-odds to a probability.

    Args:
        z: A number or an array of log-odds.

    Returns:
        Probabilities, in the shape of z.

    Examples:
        >>> learn.sigmoid([0, np.log(3)])
        array([0.5 , 0.75])
    """
    z = np.asarray(z, np.float64)
    with np.errstate(over="ignore"):
        return _BINARY.probabilities(z.reshape(1, -1), NO_CUTS)[1].reshape(z.shape)[()]


def softmax(scores: ArrayLike, axis: int = -1) -> Floats:
    """exp(scores) over their sum along an axis: from a score per class to probabilities.

    Args:
        scores: An array with a score for each class.
        axis: The axis that runs over the classes.

    Returns:
        Probabilities in the shape of the scores, which add up to 1 along the axis.

    Examples:
        >>> learn.softmax([0, 0, np.log(2)])
        array([0.25, 0.25, 0.5 ])
    """
    by_class = np.moveaxis(np.asarray(scores, np.float64), axis, 0)
    likelihood = Softmax(len(by_class), every_class=True)
    shares = likelihood.probabilities(by_class.reshape(len(by_class), -1), NO_CUTS)
    return np.moveaxis(shares.reshape(by_class.shape), 0, axis)


def odds(p: ArrayLike) -> Any:
    """p / (1 - p).

    Args:
        p: A probability or an array of them.

    Returns:
        Odds, in the shape of p. Those of 1 are infinite.

    Examples:
        >>> learn.odds([0.5, 0.75])
        array([1., 3.])
    """
    p = np.asarray(p, np.float64)
    if ((p < 0) | (p > 1)).any():
        raise DataError("A probability must be from 0 to 1.")
    with np.errstate(divide="ignore"):
        return p / (1 - p)


def logit(p: ArrayLike) -> Any:
    """log(p / (1 - p)): the inverse of `sigmoid`.

    Args:
        p: A probability or an array of them.

    Returns:
        Log-odds, in the shape of p. Those of 0 and 1 are infinite.

    Examples:
        >>> learn.logit([0.5, 1])
        array([ 0., inf])
    """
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


def _loss(theta: ArrayLike, X: ArrayLike, y: ArrayLike) -> tuple[Floats, Loss]:
    (X, eta), labels = _scores(theta, X), np.asarray(y).ravel()
    if not len(X):
        raise DataError("X has no rows.")
    if len(labels) != len(X) or not np.isin(labels, (0, 1)).all():
        raise DataError(f"y must hold a 0 or a 1 for each of the {len(X):,} rows of X.")
    with np.errstate(all="ignore"):
        return X, _BINARY.terms(eta[None], NO_CUTS, _BINARY.encode(labels.astype(np.intp)), None)


def cost(theta: ArrayLike, X: ArrayLike, y: ArrayLike) -> float:
    """The mean cross-entropy. It stays finite however wrong a prediction is.

    Args:
        theta: A coefficient for each column of X.
        X: The rows, with a column of ones for the intercept.
        y: A 0 or a 1 for each row.

    Returns:
        The mean over the rows of minus the log of the true class's probability.

    Examples:
        >>> round(learn.cost([0, 0], [[1, -1], [1, 2]], [0, 1]), 4)
        0.6931
    """
    X, terms = _loss(theta, X, y)
    return terms.loss / len(X)


def gradient(theta: ArrayLike, X: ArrayLike, y: ArrayLike) -> Floats:
    """The gradient of `cost`: X'(sigmoid(X theta) - y) / n, as a flat array.

    Args:
        theta: A coefficient for each column of X.
        X: The rows, with a column of ones for the intercept.
        y: A 0 or a 1 for each row.

    Returns:
        The derivative by each coefficient.

    Examples:
        >>> learn.gradient([0, 0], [[1, -1], [1, 2]], [0, 1])
        array([ 0.  , -0.75])
    """
    X, terms = _loss(theta, X, y)
    return np.asarray(terms.residual[0] @ X / len(X))


class Descent(NamedTuple):
    """Where gradient descent ended, and the cost at the start and after each step."""

    theta: Floats
    history: Floats


def gradient_descent(
    theta: ArrayLike, X: ArrayLike, y: ArrayLike, learning_rate: float = 0.1, steps: int = 1000
) -> Descent:
    """Repeat `theta -= learning_rate * gradient`. It is slow unless the columns are scaled.

    Args:
        theta: A starting coefficient for each column of X.
        X: The rows, with a column of ones for the intercept.
        y: A 0 or a 1 for each row.
        learning_rate: The multiple of the gradient that each step takes.
        steps: How many steps to take.

    Returns:
        The last `theta`, and the `history` of the cost.

    Examples:
        >>> learn.gradient_descent([0, 0], [[1, -1], [1, 2]], [0, 1], steps=1).theta
        array([0.   , 0.075])
    """
    if not learning_rate > 0 or not isinstance(steps, Integral) or steps < 0:
        raise OptionError("learning_rate must be positive, and steps a whole number from 0 up.")
    point, history = np.array(theta, np.float64).ravel(), []
    X, y = np.asarray(X, np.float64), np.asarray(y)
    for step in range(steps + 1):
        X, terms = _loss(point, X, y)
        history.append(terms.loss / len(X))
        if not isfinite(history[-1]):
            raise ConvergenceError(f"The cost overflowed at step {step}. Lower learning_rate.")
        if step < steps:
            point -= learning_rate / len(X) * terms.residual[0] @ X
    return Descent(point, np.array(history))


def predict(theta: ArrayLike, X: ArrayLike, threshold: float = 0.5) -> Integers:
    """1 for each row whose probability reaches the threshold, and 0 for the others.

    Args:
        theta: A coefficient for each column of X.
        X: The rows, with a column of ones for the intercept.
        threshold: The probability from which to predict 1.

    Returns:
        A 0 or a 1 for each row.

    Examples:
        >>> learn.predict([0, 1], [[1, -1], [1, 2]])
        array([0, 1])
    """
    return np.asarray(sigmoid(_scores(theta, X)[1]) >= threshold, np.int64)
