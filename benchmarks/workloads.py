"""The generated problems of the race, and an objective that owes nothing to any contestant."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit, log_softmax


@dataclass
class Workload:
    family: str
    X: Any
    y: np.ndarray
    C: float = np.inf
    l1_ratio: float = 0.0
    task: str = "fit"
    """Or "path" or "cv", which run over 100 penalties and end at C."""
    weights: np.ndarray | None = None
    group_size: int = 1
    """So many neighbouring columns make a group in the lasso."""
    positive: bool = False
    """Whether the slopes are bounded below by zero."""
    folder: Path | None = None
    """Scratch space."""

    @cached_property
    def numeric(self) -> Any:
        """X as numbers: a table's factors become sparse dummies, after its other columns."""
        if not isinstance(self.X, pd.DataFrame):
            return self.X
        parts = [sparse.csr_matrix(self.X.select_dtypes("number").to_numpy())]
        for _, column in self.X.select_dtypes("category").items():
            parts.append(
                sparse.identity(len(column.cat.categories), format="csr")[column.cat.codes]
            )
        return sparse.hstack(parts, format="csr")

    @cached_property
    def groups(self) -> np.ndarray:
        """Each column's group in the lasso."""
        return np.arange(self.numeric.shape[1]) // self.group_size

    def _group_norms(self, values: np.ndarray) -> np.ndarray:
        return np.sqrt([np.bincount(self.groups, row**2) for row in values])

    def strongest_C(self) -> float:
        """Where a lasso's first slope leaves zero."""
        indicators = np.eye(self.y.max() + 1)[self.y]
        pulls = (self.numeric.T @ (indicators - indicators.mean(0))).T
        norms = self._group_norms(pulls[1:].clip(0) if self.positive else pulls)
        return 1 / (norms / np.sqrt(np.bincount(self.groups))).max()

    def path(self, steps: int) -> np.ndarray:
        """Values of C that rise to the workload's own."""
        first = self.strongest_C() if self.l1_ratio else self.C / 100
        return np.geomspace(self.C, first, steps)[::-1]

    def objective(self, slopes: np.ndarray, intercepts: np.ndarray) -> float:
        """The summed loss plus the penalty. An ordinal model's intercepts are its thresholds."""
        slopes = np.atleast_2d(slopes).astype(float)
        eta = self.numeric.astype(float, copy=False) @ slopes.T
        if self.family == "binary":
            loss = np.logaddexp(0, (1 - 2 * self.y) * (eta[:, 0] + intercepts))
        elif self.family == "multinomial":
            loss = -log_softmax(eta + intercepts, axis=1)[np.arange(len(eta)), self.y]
        else:
            edges = np.r_[-np.inf, intercepts, np.inf]
            upper, lower = (expit(edges[self.y + step] - eta[:, 0]) for step in (1, 0))
            loss = -np.log(upper - lower)
        loss = loss.sum() if self.weights is None else loss @ self.weights
        lasso = self._group_norms(slopes).sum(0) @ np.sqrt(np.bincount(self.groups))
        penalty = self.l1_ratio * lasso + (1 - self.l1_ratio) * (slopes**2).sum() / 2
        return float(loss + penalty / self.C)


def _columns(rng, rows: int, columns: int, correlation: float) -> np.ndarray:
    """Standard columns, each correlated with its neighbour; every fifth is skewed."""
    noise = rng.standard_normal((rows, columns))
    noise[:, 1:] *= np.sqrt(1 - correlation**2)
    from scipy.signal import lfilter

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


def _awkward(kind: str):
    """Binary data that departs in one way from the usual."""

    def make(rng, rows, columns):
        values = _columns(rng, rows, columns, 0.999 if kind == "collinear" else 0.4)
        if kind == "heavy-tails":
            values *= rng.chisquare(2.5, values.shape) ** -0.5
        score = values @ rng.standard_normal(columns)
        y = _events(rng, score, 25.0 if kind == "near-separation" else 2.0)
        if kind == "rare-events":
            y = np.zeros(rows, np.int64)
            y[np.argsort(score / score.std() + rng.logistic(size=rows))[-2 - rows // 1000 :]] = 1
        X = np.asarray(
            values, "f4" if kind == "float32" else "f8", "F" if kind == "fortran" else "C"
        )
        weights = rng.lognormal(0, 1, rows) if kind == "weights" else None
        return Workload("binary", X, y, 100.0, weights=weights)

    return make


def _many_classes(rng, rows, columns):
    values = _columns(rng, rows, columns, 0.4)
    scores = values @ rng.normal(0, 1.5 / np.sqrt(columns), (columns, 50))
    y = np.unique((scores + rng.gumbel(size=scores.shape)).argmax(1), return_inverse=True)[1]
    return Workload("multinomial", values, y, 1.0)


def _probe(C: float):
    """Embeddings of 100 classes: a shared mean, and variances that decay along rotated axes."""

    def make(rng, rows, columns):
        y = rng.integers(100, size=rows)
        values = rng.standard_normal((rows, columns))
        values += 0.14 * rng.standard_normal((100, columns))[y]
        axes = np.linalg.qr(rng.standard_normal((columns, columns)))[0]
        values = values / np.sqrt(np.arange(1, columns + 1)) @ axes
        values += 0.1 * rng.standard_normal(columns)
        return Workload("multinomial", (values / values.std()).astype(np.float32), y, C)

    return make


def _zipf(rng, count: int, size: int, shift: float) -> np.ndarray:
    odds = 1 / (np.arange(count) + shift)
    return rng.choice(count, size, p=odds / odds.sum())


def _text(classes: int, C: float, l1_ratio: float):
    """tf-idf of 60 Zipf-distributed words a row. One word in twenty matters to a class."""

    def make(rng, rows, columns):
        from sklearn.feature_extraction.text import TfidfTransformer

        words = _zipf(rng, columns, 60 * rows, 10.0)
        counts = sparse.csr_matrix(
            (np.ones(len(words)), words, 60 * np.arange(rows + 1)), (rows, columns)
        )
        counts.sum_duplicates()
        X = TfidfTransformer().fit_transform(counts)
        scores = X @ (
            rng.standard_normal((columns, classes)) * (rng.random((columns, classes)) < 0.05)
        )
        if classes == 2:
            return Workload("binary", X, _events(rng, scores[:, 0], 4.0, 0.0), C, l1_ratio)
        scores = 3 * (scores - scores.mean(0)) / scores.std(0)
        return Workload(
            "multinomial", X, (scores + rng.gumbel(size=scores.shape)).argmax(1), C, l1_ratio
        )

    return make


def _genes(l1_ratio: float, group_size: int = 1):
    def make(rng, rows, columns):
        values = _columns(rng, rows, columns, 0.6)
        score = values[:, rng.choice(columns, 30, replace=False)] @ rng.standard_normal(30)
        return Workload(
            "binary", values, _events(rng, score, 3.0, 0.0), 0.1, l1_ratio, group_size=group_size
        )

    return make


def _few_classes(rng, rows, columns):
    """Four classes, each of which ten columns matter to."""
    values = _columns(rng, rows, columns, 0.6)
    scores = values[:, rng.choice(columns, (4, 10))] @ rng.normal(0, 0.7, 10)
    y = (scores + rng.gumbel(size=scores.shape)).argmax(1)
    return Workload("multinomial", values, y, 0.1, 1.0)


def _dummies(rng, rows, columns):
    """Those of factors with five levels, each correlated with its neighbour. Up to ten matter."""
    count = columns // 4
    codes = (_columns(rng, rows, count, 0.6).argsort(0).argsort(0) * 5) // rows
    X = sparse.csr_matrix(np.eye(5)[codes, 1:].reshape(rows, -1))
    chosen = rng.choice(count, min(10, count // 2), replace=False)
    score = sum(rng.standard_normal(5)[codes[:, j]] for j in chosen)
    return Workload("binary", X, _events(rng, score, 3.0, 0.0), 0.1, 1.0, group_size=4)


def _along(task: str, make: Callable[..., Workload], **changes: Any):
    """A path or a cross-validation, down to the usual end on wide data."""

    def remake(rng, rows, columns):
        work = replace(make(rng, rows, columns), task=task, **changes)
        return replace(work, C=100 * work.strongest_C())

    return remake


def _factors(shares: tuple[float, ...]):
    """Five numeric columns, and factors that have these shares of all the levels."""

    def make(rng, rows, columns):
        values = _columns(rng, rows, 5, 0.5)
        table = pd.DataFrame(_in_raw_units(rng, values)).add_prefix("x")
        score = values @ rng.standard_normal(5)
        for index, share in enumerate(shares):
            levels = max(2, round(share * columns))
            codes = _zipf(rng, levels, rows, 3.0)
            names = [f"level {level:06}" for level in range(levels)]
            table[f"g{index}"] = pd.Categorical.from_codes(codes, names).remove_unused_categories()
            score += rng.normal(0, 0.7, levels)[codes]
        return Workload("binary", table, _events(rng, score), 1.0)

    return make


@dataclass
class Recipe:
    make: Callable[..., Workload]
    rows: int
    columns: int
    target: float
    """The ratio to the fastest peer that logitkit aims for."""


RECIPES = {
    "tiny": Recipe(_binary(0.3, True, np.inf), 300, 4, 4),
    "small": Recipe(_binary(0.5, True, np.inf), 10_000, 20, 3),
    "tall": Recipe(_binary(0.7, True, np.inf), 1_000_000, 50, 20),
    "tall-scaled": Recipe(_binary(0.3, False, 1.0), 1_000_000, 50, 7),
    "wide": Recipe(_binary(0.9, False, 1.0), 50_000, 800, 8),
    "multinomial": Recipe(_multinomial, 100_000, 60, 50),
    "probe": Recipe(_probe(0.01), 10_000, 768, 6),
    "ordinal": Recipe(_ordinal, 100_000, 20, 250),
    "text-l2": Recipe(_text(2, 10.0, 0.0), 200_000, 100_000, 5),
    "text-l1": Recipe(_text(2, 1.0, 1.0), 200_000, 100_000, 2),
    "topics-l2": Recipe(_text(20, 10.0, 0.0), 40_000, 30_000, 3),
    "topics-l1": Recipe(_text(20, 1.0, 1.0), 40_000, 30_000, 3),
    "genes-l2": Recipe(_genes(0.0), 1000, 20_000, 2),
    "ridge-short": Recipe(_genes(0.0), 150, 1000, 2),
    "ridge-square": Recipe(_binary(0.3, False, 1.0), 4000, 1000, 2),
    "genes-l1": Recipe(_genes(1.0), 1000, 20_000, 3),
    "lasso-short": Recipe(_genes(1.0), 300, 4000, 2),
    "lasso-small": Recipe(_genes(1.0), 2000, 400, 2),
    "lasso-square": Recipe(_genes(1.0), 3000, 5000, 2),
    "lasso-tall": Recipe(_genes(1.0), 10_000, 1000, 2),
    "genes-path": Recipe(_along("path", _genes(1.0)), 1000, 20_000, 2),
    "genes-cv": Recipe(_along("cv", _genes(1.0)), 1000, 20_000, 3),
    "text-path": Recipe(_along("path", _text(2, 1.0, 1.0)), 5000, 10_000, 2),
    "topics-path": Recipe(_along("path", _text(4, 1.0, 1.0)), 2000, 3000, 2),
    "classes-path": Recipe(_along("path", _few_classes), 300, 3000, 2),
    "bounded-path": Recipe(_along("path", _genes(1.0), positive=True), 1000, 2000, 2),
    "groups-l1": Recipe(_genes(1.0, 5), 1000, 5000, 2),
    "groups-path": Recipe(_along("path", _genes(1.0, 5)), 1000, 5000, 2),
    "factors-l1": Recipe(_dummies, 2000, 1000, 2),
    "factors-cv": Recipe(_along("cv", _dummies), 2000, 400, 2),
    "categorical": Recipe(_factors((0.003, 0.005, 0.012, 0.03, 0.05, 0.2, 0.7)), 500_000, 1000, 8),
    "many-levels": Recipe(_factors((0.0001, 0.0005, 1.0)), 1_000_000, 100_000, 3),
}
AWKWARD = "heavy-tails rare-events near-separation collinear float32 fortran weights"
RECIPES |= {kind: Recipe(_awkward(kind), 20_000, 20, 2) for kind in AWKWARD.split()}
RECIPES["50-classes"] = Recipe(_many_classes, 20_000, 20, 2)


def make(name: str, rows: float = 1.0, columns: float = 1.0, seed: int = 0) -> Workload:
    """`rows` and `columns` scale the recipe's shape."""
    recipe = RECIPES[name]
    rng = np.random.default_rng([seed, *name.encode()])
    return recipe.make(rng, round(recipe.rows * rows), round(recipe.columns * columns))
