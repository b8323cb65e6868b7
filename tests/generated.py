"""Seeded problems of every family, with the awkward columns that real tables have."""

from typing import NamedTuple

import numpy as np
from oracles import LATENT


class Generated(NamedTuple):
    family: str
    link: str
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None


def outcome(rng, family, link, Z, strength=1.0, classes=4):
    """Labels drawn from the model on columns of unit size."""
    n, p = Z.shape
    if family == "multinomial":
        scores = Z @ rng.normal(size=(p, classes)) * strength / np.sqrt(p)
        return (scores + rng.gumbel(size=scores.shape)).argmax(1)
    latent = Z @ rng.normal(size=p) * strength / np.sqrt(p) + LATENT[link].rvs(
        size=n, random_state=rng
    )
    shares = np.sort(rng.uniform(0.05, 0.95, 1 if family == "binary" else classes - 1))
    return np.digitize(latent, np.quantile(latent, shares))


def awkward(seed, rows=(8, 150), columns=(1, 6)):
    rng = np.random.default_rng(seed)
    family = rng.choice(["binary", "multinomial", "ordinal"])
    link = "logit" if family == "multinomial" else rng.choice(list(LATENT))
    n, p = int(rng.integers(*rows)), int(rng.integers(*columns))
    kinds = [
        lambda: rng.normal(size=n),
        lambda: rng.normal(size=n),
        lambda: rng.standard_t(1.5, size=n),
        lambda: rng.integers(0, 4, n).astype(float),
        lambda: (rng.random(n) < 0.4).astype(float),
        lambda: (rng.random(n) < 4 / n).astype(float),
    ]
    Z = np.column_stack([kinds[rng.integers(len(kinds))]() for _ in range(p)])
    y = outcome(rng, family, link, Z, rng.choice([0.5, 2, 8]), rng.integers(3, 6))
    y = np.unique(y, return_inverse=True)[1]
    if y.max() == 0:
        y[0] = 1
    X = Z.copy()
    if p > 1 and rng.random() < 0.2:
        X[:, -1] = X[:, 0] + 10 ** rng.uniform(-4, -1) * X[:, -1]
    if rng.random() < 0.15:
        X[rng.integers(n), rng.integers(p)] = rng.choice([-1, 1]) * 10.0 ** rng.integers(3, 8)
    if rng.random() < 0.5:
        X = (X + rng.choice([0, 5, 2000], p)) * 2.0 ** rng.integers(-20, 20, p)
    weights = [None, rng.integers(1, 20, n).astype(float), rng.lognormal(0, 2, n)][rng.integers(3)]
    return Generated(str(family) if y.max() > 1 else "binary", str(link), X, y, weights)
