"""The generated problems of the race, and an objective that owes nothing to any contestant."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit, log_softmax


@dataclass
class Workload:
    family: str
    X: Any
    y: np.ndarray
    C: float = np.inf

    def objective(self, slopes: np.ndarray, intercepts: np.ndarray) -> float:
        """The summed loss plus the penalty. An ordinal model's intercepts are its thresholds."""
        slopes = np.atleast_2d(slopes).astype(float)
        eta = self.X @ slopes.T
        if self.family == "binary":
            loss = np.logaddexp(0, (1 - 2 * self.y) * (eta[:, 0] + intercepts)).sum()
        elif self.family == "multinomial":
            loss = -log_softmax(eta + intercepts, axis=1)[np.arange(len(eta)), self.y].sum()
        else:
            edges = np.r_[-np.inf, intercepts, np.inf]
            upper, lower = (expit(edges[self.y + step] - eta[:, 0]) for step in (1, 0))
            loss = -np.log(upper - lower).sum()
        return float(loss + (slopes**2).sum() / (2 * self.C))


def _columns(rng, rows: int, columns: int, correlation: float) -> np.ndarray:
    """Standard columns, each correlated with its neighbour; every fifth is skewed."""
    noise = rng.standard_normal((rows, columns))
    noise[:, 1:] *= np.sqrt(1 - correlation**2)
    values = lfilter([1.0], [1.0, -correlation], noise, axis=1)
    values[:, ::5] = (np.exp(0.6 * values[:, ::5]) - 1.2) / 0.8
    return np.ascontiguousarray(values)


def _in_raw_units(rng, values: np.ndarray) -> np.ndarray:
    columns = values.shape[1]
    return (values + rng.uniform(0, 5, columns)) * 10 ** rng.uniform(-1, 2, columns)


def _events(rng, score: np.ndarray, spread: float = 2.0, base: float = -1.0) -> np.ndarray:
    log_odds = base + spread * (score - score.mean()) / score.std()
    return (rng.logistic(size=len(score)) < log_odds).astype(np.int64)


def _binary(correlation: float, raw: bool, C: float):
    def make(rng, rows, columns):
        values = _columns(rng, rows, columns, correlation)
        y = _events(rng, values @ rng.standard_normal(columns))
        return Workload("binary", _in_raw_units(rng, values) if raw else values, y, C)

    return make


def _multinomial(rng, rows, columns):
    values = _columns(rng, rows, columns, 0.7)
    scores = values @ rng.normal(0, 2 / np.sqrt(columns), (columns, 10))
    y = (scores + rng.gumbel(size=scores.shape)).argmax(1)
    return Workload("multinomial", _in_raw_units(rng, values), y, 1.0)


def _ordinal(rng, rows, columns):
    values = _columns(rng, rows, columns, 0.5)
    latent = values @ rng.normal(0, 1.5 / np.sqrt(columns), columns) + rng.logistic(size=rows)
    return Workload("ordinal", values, np.searchsorted([-2, -0.5, 0.7, 2.2], latent))


@dataclass
class Recipe:
    make: Callable[..., Workload]
    rows: int
    columns: int
    target: float
    """The ratio to the fastest peer that logitkit aims for."""


RECIPES = {
    "tiny": Recipe(_binary(0.3, True, np.inf), 300, 4, 2),
    "small": Recipe(_binary(0.5, True, np.inf), 10_000, 20, 2),
    "tall": Recipe(_binary(0.7, True, np.inf), 1_000_000, 50, 15),
    "tall-scaled": Recipe(_binary(0.3, False, 1.0), 1_000_000, 50, 8),
    "wide": Recipe(_binary(0.9, False, 1.0), 50_000, 800, 6),
    "multinomial": Recipe(_multinomial, 100_000, 60, 40),
    "ordinal": Recipe(_ordinal, 100_000, 20, 150),
}


def make(name: str, rows: float = 1.0, columns: float = 1.0, seed: int = 0) -> Workload:
    """`rows` and `columns` scale the recipe's shape."""
    recipe = RECIPES[name]
    rng = np.random.default_rng([seed, *name.encode()])
    return recipe.make(rng, round(recipe.rows * rows), round(recipe.columns * columns))
