"""Proximal Newton in extended precision. It shares no code with logitkit.

Parameters are (outputs, columns) slopes, flattened, after one intercept per output or the
thresholds. Only the probit's tail probabilities are in float64.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lu_factor, lu_solve
from scipy.special import log_ndtr

Long = np.longdouble


def _tails(link, z):
    """log F, log (1 - F), log f and f' / f."""
    if link == "logit":
        below, above = -np.logaddexp(0, -z), -np.logaddexp(0, z)
        return below, above, below + above, -np.tanh(z / 2)
    if link == "probit":
        below, above = (log_ndtr(sign * z.astype(float)).astype(Long) for sign in (1, -1))
        return below, above, -z * z / 2 - np.log(2 * Long(np.pi)) / 2, -z
    rate = np.exp(np.minimum(z, 5000))
    return np.where(z < -60, z, np.log(-np.expm1(-rate))), -rate, z - rate, 1 - rate


def _interval(link, low, high):
    """-log (F(high) - F(low)), its gradient (rows, 2) and its Hessian (rows, 2, 2)."""
    ends = np.stack([low, high], 1)
    finite = np.isfinite(ends)
    below, above, density, bend = _tails(link, np.where(finite, ends, 0))
    below = np.where(finite, below, [-np.inf, 0])
    above = np.where(finite, above, [0, -np.inf])
    upper = np.where(finite[:, 0], low > 0, False) | ~finite[:, 1]
    large, small = np.where(upper[:, None], above, below[:, ::-1]).T
    chance = large + np.log1p(-np.exp(small - large))
    slope = np.where(finite, np.exp(density - chance[:, None]), 0) * [1, -1]
    return -chance, slope, slope[:, :, None] * slope[:, None] + np.eye(2) * (slope * bend)[:, None]


def _softmax(scores, labels):
    scores = scores - scores.max(1, keepdims=True)
    logs = scores - np.log(np.exp(scores).sum(1, keepdims=True))
    shares, ones = np.exp(logs), np.eye(scores.shape[1])
    others = shares @ (1 - ones)  # 1 - p, without cancellation
    slope = np.where(ones[labels], -others, shares)
    curvature = np.where(ones, (shares * others)[:, None], -shares[:, :, None] * shares[:, None])
    return -logs[np.arange(len(labels)), labels], slope, curvature


def _refined(matrix, vector):
    """A float64 inverse, with residuals in extended precision. None if they do not shrink."""
    units = 1 / np.sqrt(matrix.diagonal())
    matrix, vector = matrix * units * units[:, None], vector * units
    if not np.isfinite(matrix).all() or not vector.any():
        return None
    factor, x = lu_factor(matrix.astype(float) + 1e-15 * np.eye(len(units))), np.zeros_like(vector)
    for _ in range(8):
        x += (step := lu_solve(factor, (vector - matrix @ x).astype(float)))
        if abs(step).max() <= 1e-7 * abs(x).max():
            return x * units
    return None


def _solve(matrix, vector):
    """Gauss-Jordan, since LAPACK has no extended precision. Where large, first by refinement."""
    if len(vector) > 60 and (refined := _refined(matrix, vector)) is not None:
        return refined
    table = np.column_stack([matrix + np.diag(1e-17 * matrix.diagonal() + Long("1e-4000")), vector])
    for j in range(len(vector)):
        row = table[j] / table[j, j]
        table -= np.outer(table[:, j], row)
        table[j] = row
    return table[:, -1]


def _proximal(theta, gradient, hessian, lasso, fixed):
    """The minimum of the quadratic model plus the L1 term, by an active-set method."""
    x = theta.copy()
    signs = np.sign(x)
    for _ in range(20 * len(x)):
        slope = gradient + hessian @ (x - theta)
        free = ~fixed & ((signs != 0) | (lasso == 0))
        step = np.zeros_like(x)
        step[free] = _solve(hessian[np.ix_(free, free)], -(slope + lasso * signs)[free])
        room = np.where((lasso > 0) & (step * signs < 0), -x / step, np.inf)
        x += min(room.min(), 1) * step
        if room.min() < 1:
            x[room.argmin()] = signs[room.argmin()] = 0
            continue
        slope = gradient + hessian @ (x - theta)
        pull = np.where(free | fixed, 0, abs(slope) / lasso)
        if pull.max() <= 1 + 1e-12:
            break
        signs[pull.argmax()] = -np.sign(slope[pull.argmax()])
    return x


@dataclass
class Precise:
    family: str
    link: str
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    offset: np.ndarray
    lasso: np.ndarray
    ridge: np.ndarray
    intercept: bool = True

    def __post_init__(self):
        self.centre = np.median(self.X, axis=0).astype(Long) * self.intercept
        self.classes = self.y.max() + 1
        self.outputs = self.classes if self.family == "multinomial" else 1
        self.head = self.classes - (self.family != "multinomial")

    def pack(self, slopes, heads):
        """From slopes and intercepts or thresholds in the data's units."""
        slopes = np.asarray(slopes, Long).reshape(self.outputs, -1)
        shift = slopes @ self.centre * (-1 if self.family == "ordinal" else 1)
        return np.r_[heads + shift, slopes.ravel()]

    def _spread(self, values):
        return np.r_[np.zeros(self.head), np.tile(values, self.outputs)]

    @cached_property
    def _maps(self):
        """(rows, arguments of a row's loss, parameters)."""
        X = self.X - self.centre
        if self.family == "multinomial":
            ones = np.broadcast_to(np.eye(self.classes), (len(X), self.classes, self.classes))
            return np.dstack([ones, np.kron(np.eye(self.classes), X[:, None])])
        if self.family == "binary":
            return np.c_[np.ones(len(X)), X][:, None].repeat(2, 1)
        edges = np.eye(self.classes + 1)[:, 1:-1]
        return np.stack([np.c_[edges[self.y + side], -X] for side in (0, 1)], 1)

    def _rows(self, theta):
        arguments = self._maps @ theta
        if self.family == "multinomial":
            return _softmax(arguments, self.y)
        binary = self.family == "binary"
        low, high = arguments.T + self.offset * (1 if binary else -1)
        place = 1 - self.y if binary else self.y
        low, high = np.where(place, low, -np.inf), np.where(place < self.head, high, np.inf)
        return _interval(self.link, low, high)

    def value(self, theta):
        with np.errstate(all="ignore"):
            penalty = (
                self._spread(self.lasso) @ abs(theta) + self._spread(self.ridge) @ theta**2 / 2
            )
            return self.weights @ self._rows(theta)[0] + penalty

    def minimum(self, theta):
        """The least value, and whether Newton's steps came to an end there."""
        lasso, ridge, maps = self._spread(self.lasso), self._spread(self.ridge), self._maps
        fixed = np.zeros(len(theta), bool)
        fixed[: self.head] = not self.intercept
        if self.family == "multinomial":  # a common shift of all classes changes nothing
            fixed[0] = True
            fixed[self.head :][: self.X.shape[1]] = self.lasso + self.ridge == 0
        value, flat = self.value(theta), maps.reshape(-1, len(theta))
        for _ in range(200):
            with np.errstate(all="ignore"):
                _, slope, curvature = self._rows(theta)
                gradient = (self.weights[:, None] * slope).ravel() @ flat + ridge * theta
                bent = (self.weights[:, None, None] * curvature) @ maps
                hessian = flat.T @ bent.reshape(flat.shape) + np.diag(ridge)
                step = _proximal(theta, gradient, hessian, lasso, fixed) - theta
            moves, sizes = abs(flat @ step), abs(flat @ theta)  # a far row can hide a gain
            promise = lasso @ (abs(theta) - abs(theta + step)) - gradient @ step
            if promise <= 1e-14 * value and (moves <= 1e-3 + 1e-6 * sizes).all():
                return value, True
            for length in 0.5 ** np.arange(60):
                if (trial := self.value(theta + length * step)) <= value * (1 + 1e-15):
                    theta, value = theta + length * step, trial
                    break
            else:
                break
        return value, False
