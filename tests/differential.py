"""Generated problems against a precise solver: python tests/differential.py FIRST_SEED COUNT"""

import sys
import warnings
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
from generated import awkward, outcome
from oracles import separated
from precise import Precise
from scipy import sparse

import logitkit as lk

WIDE = 10**6
"""Seeds from here on have hundreds of coefficients, and a penalty."""
TWINS = 2 * WIDE
"""Seeds from here on also have columns in raw units that agree to several digits, under the
estimators' default settings."""
RIGHT = ("optimum", "separation", "said so")
STORES = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "csr": sparse.csr_array,
    "csc": sparse.csc_matrix,
    "pandas": lambda X: pd.DataFrame(X).add_prefix("x"),
    "polars": lambda X: pl.DataFrame(X, [f"x{j}" for j in range(X.shape[1])], orient="row"),
}


@dataclass
class Case:
    family: str
    link: str
    X: np.ndarray
    """With the dummies of `factor` last."""
    y: np.ndarray
    weights: np.ndarray
    offset: np.ndarray
    factor: np.ndarray | None
    store: str
    C: float
    l1_ratio: float
    scale: str | None
    intercept: bool


def _with_twins(rng):
    family, n = (
        str(rng.choice(["binary", "binary", "multinomial", "ordinal"])),
        rng.integers(150, 900),
    )
    Z = rng.normal(size=(n, rng.integers(200, 330) // (3 if family == "multinomial" else 1)))
    Z *= rng.random(Z.shape) < rng.choice([0.2, 1, 1])
    y, X = outcome(rng, family, "logit", Z[:, :6], 3.0, 3), Z.copy()
    raw = rng.random(Z.shape[1]) < rng.choice([0, 0.1, 0.3])
    X[:, raw] = (X[:, raw] + rng.choice([0, 5])) * 10 ** rng.uniform(-2, 4, raw.sum())
    for first in range(0, 2 * rng.integers(1, 4), 2):  # the outcome depends on their difference
        units, gap = 10 ** rng.uniform(2, 6), 10 ** rng.uniform(-5, -2)
        X[:, first], X[:, first + 1] = (
            units * Z[:, first],
            units * (Z[:, first] + gap * Z[:, first + 1]),
        )
    store = str(rng.choice(["rows", "columns", "csr"]))
    l1_ratio = float(rng.choice([1, 1, 0.5, 0]))
    return Case(
        family, "logit", X, y, np.ones(n), np.zeros(n), None, store, 1.0, l1_ratio, None, True
    )


def draw(seed):
    rng = np.random.default_rng([1, seed])
    rows = (3000, 40_000) if seed % 40 == 39 else (150, 1000) if seed % 5 == 4 else (8, 150)
    wide = seed >= WIDE
    if seed >= TWINS:
        return _with_twins(rng)
    family, link, X, y, weights = awkward(seed, (100, 400) if wide else rows, (1, 9))
    if wide:  # enough columns for the solvers that form no Hessian
        count = rng.integers(150, 400) // (y.max() + 1 if family == "multinomial" else 1)
        extra = rng.normal(rng.choice([0, 3]), 1, (len(y), count))
        extra += rng.choice([0, 1, 5]) * rng.normal(size=(len(y), 1))
        X = np.c_[X, extra * (rng.random(extra.shape) < rng.choice([0.1, 1]))]
    weights = np.ones(len(y)) if weights is None else weights
    if rng.random() < 0.15:
        spared = np.isin(np.arange(len(y)), np.unique(y, return_index=True)[1])
        weights = weights * (spared | (rng.random(len(y)) < 0.8))
    formula = rng.random() < 0.3 or (family == "binary" and link != "logit")
    store = "formula" if formula else str(rng.choice(list(STORES)))
    if store == "float32":
        X = X.astype(np.float32).astype(float)
    offset = rng.normal(size=len(y)) * (formula and family != "multinomial" and rng.random() < 0.3)
    factor = None
    if formula and rng.random() < 0.5:
        factor = rng.integers(0, rng.integers(2, 6), len(y))
        factor[np.flatnonzero(weights)[:2]] = 0, 1
        X = np.c_[X, factor[:, None] == np.unique(factor[weights > 0])[1:]]
    penalised = rng.random() < 0.6 or wide
    C = 10 ** rng.uniform(-3, 4) if penalised else np.inf
    l1_ratio = float(rng.choice([0, 1, rng.random()])) * penalised
    scale = [None, "standard", "minmax"][rng.integers(3) * penalised]
    plain = penalised and not formula and not scale and family != "ordinal"
    intercept = not (plain and rng.random() < 0.3)
    return Case(family, link, X, y, weights, offset, factor, store, C, l1_ratio, scale, intercept)


def _by_formula(case):
    """Slopes, intercepts or thresholds, and redundant columns. None if the data is separated."""
    dummies = 0 if case.factor is None else len(np.unique(case.factor[case.weights > 0])) - 1
    table = STORES["pandas"](case.X[:, : case.X.shape[1] - dummies])
    names, formula = list(table), "y ~ " + " + ".join([*table, *["C(g)"] * bool(dummies)])
    if dummies:
        table["g"] = case.factor
        names += [f"C(g)[T.{level}]" for level in np.unique(case.factor[case.weights > 0])[1:]]
    table = table.assign(y=case.y, w=case.weights, o=case.offset)
    options = {"C": case.C, "l1_ratio": case.l1_ratio, "scale": case.scale}
    options = options if np.isfinite(case.C) else {"method": "ml"}
    options |= {"offset": "o"} if case.offset.any() else {}
    try:
        model = lk.fit(formula, table, family=case.family, link=case.link, weights="w", **options)
    except lk.SeparationError:
        return None
    coef = pd.DataFrame(model.coef)
    if case.family == "multinomial":
        coef = coef.reindex(columns=model.classes, fill_value=0.0)
    heads = model.thresholds if case.family == "ordinal" else coef.loc["Intercept"]
    slopes = coef.reindex(names, fill_value=0.0).to_numpy().T
    return slopes, heads.to_numpy(), [names.index(name) for name in model.aliased]


def _by_estimator(case):
    options = {"C": case.C, "l1_ratio": case.l1_ratio, "scale": case.scale}
    if case.family == "ordinal":
        model = lk.OrdinalRegression(link=case.link, **options)
    else:
        model = lk.LogisticRegression(fit_intercept=case.intercept, **options)
    weights = None if (case.weights == 1).all() else case.weights
    if model.fit(STORES[case.store](case.X), case.y, weights).separated_:
        return None
    if not model.converged_:
        raise lk.ConvergenceError
    heads = model.thresholds_ if case.family == "ordinal" else model.intercept_
    return np.atleast_2d(model.coef_), heads, [int(name[1:]) for name in model.aliased_]


def _is_redundant(X, column, store):
    """Whether the earlier columns give it, to the rounding of the stored numbers."""
    centred = X[:, : column + 1] - X[:, : column + 1].mean(0)
    sizes = np.linalg.norm(centred, axis=0) + 1e-300
    earlier, own = centred[:, :-1] / sizes[:-1], centred[:, -1]
    mix = np.linalg.lstsq(earlier, own)[0]
    raw = np.linalg.norm(X[:, : column + 1], axis=0) @ abs(np.r_[mix / sizes[:-1], 1])
    rounding = np.finfo(np.float32 if store == "float32" else float).eps * raw
    return np.linalg.norm(own - earlier @ mix) <= max(1e-9 * sizes[-1], 10 * rounding)


def _oracle(case, kept):
    present = case.weights > 0
    X, weights = case.X[present][:, kept], case.weights[present]
    sizes = np.ones(X.shape[1])
    if case.scale:
        spread = np.average((X - np.average(X, 0, weights)) ** 2, 0, weights) ** 0.5
        sizes = np.where(np.ptp(X, 0), spread if case.scale == "standard" else np.ptp(X, 0), 1)
    lasso, ridge = case.l1_ratio * sizes / case.C, (1 - case.l1_ratio) * sizes**2 / case.C
    rows = X, case.y[present], weights, case.offset[present]
    return Precise(case.family, case.link, *rows, lasso, ridge, case.intercept)


def verdict(seed):
    """One of RIGHT, or what is wrong."""
    case = draw(seed)
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            answer = (_by_formula if case.store == "formula" else _by_estimator)(case)
    except lk.ConvergenceError:
        return "said so"
    slopes, heads, aliased = answer or (None, None, [])
    if not all(_is_redundant(case.X[case.weights > 0], j, case.store) for j in aliased):
        return "false redundancy"
    kept = np.setdiff1d(np.arange(case.X.shape[1]), aliased)
    oracle = _oracle(case, kept)
    if np.isinf(case.C) and separated(oracle.family, oracle.X, oracle.y):
        return "missed separation" if answer else "separation"
    if answer is None:
        return "false separation"
    theta = oracle.pack(slopes[:, kept], heads)
    best, ended = oracle.minimum(theta)
    if not oracle.value(theta) <= best * (1 + (1e-9 if case.store == "formula" else 1e-7)):
        return "silent miss"
    return "optimum" if ended else "undecided"


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    tally = Counter()
    for seed in range(first, first + count):
        tally[found := verdict(seed)] += 1
        if found not in RIGHT[:2]:
            print(seed, found, flush=True)
    print(dict(tally))
    sys.exit(bool(set(tally) - set(RIGHT)))
