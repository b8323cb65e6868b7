"""Generated data for the benchmarks of mixed models and smooth terms."""

import numpy as np
import pandas as pd

LINEAR = "y ~ " + " + ".join(f"x{j}" for j in range(8))
# Rows, the levels of g and of h, and the formula.
WORKLOADS = {
    "intercepts-small": (2_000, 200, 1, f"{LINEAR} + (1 | g)"),
    "intercepts": (100_000, 5_000, 1, f"{LINEAR} + (1 | g)"),
    "slopes": (50_000, 1_000, 1, f"{LINEAR} + (1 + x0 | g)"),
    "crossed": (100_000, 3_000, 500, f"{LINEAR} + (1 | g) + (1 | h)"),
    "smooth-small": (2_000, 1, 1, "y ~ s(x0) + s(x1) + s(x2) + x3"),
    "smooth": (500_000, 1, 1, "y ~ " + " + ".join(f"s(x{j})" for j in range(8))),
}


def workload(name: str, rows: float = 1, groups: float = 1) -> tuple[pd.DataFrame, str]:
    """A table and its formula, with so many times the usual rows and groups."""
    rng = np.random.default_rng([0, sum(name.encode())])
    n, g_levels, h_levels, formula = WORKLOADS[name]
    n, g_levels = int(n * rows), int(g_levels * groups)
    X = rng.standard_normal((n, 8))
    data, eta = pd.DataFrame(X).add_prefix("x"), X @ rng.normal(0, 0.3, 8) - 1
    for column, levels, deviation in ("g", g_levels, 1.0), ("h", h_levels, 0.5):
        if levels > 1:
            odds = 1 / np.sqrt(np.arange(levels) + 10.0)
            data[column] = rng.choice(levels, n, p=odds / odds.sum())
            eta += rng.normal(0, deviation, levels)[data[column]]
    if name == "slopes":
        eta += rng.normal(0, 0.5, g_levels)[data.g] * X[:, 0]
    if name.startswith("smooth"):
        eta += np.sin(2 * X[:, 0]) + 0.3 * X[:, 1] ** 2 - np.abs(X[:, 2])
    return data.assign(y=(rng.logistic(size=n) < eta).astype(int)), formula


def awkward(seed: int) -> tuple[pd.DataFrame, str]:
    """Tiny or single-row groups, variances from zero to huge, rare events and raw units."""
    rng = np.random.default_rng(seed)
    n_groups = rng.choice([5, 12, 30, 80])
    sizes = 1 + rng.poisson(rng.choice([0.7, 2, 6] if n_groups > 20 else [4, 10, 30]), n_groups)
    g = np.repeat(np.arange(n_groups), sizes)
    x, z, h = rng.normal(size=len(g)), rng.normal(size=n_groups)[g], rng.integers(6, size=len(g))
    eta = rng.choice([0, -1.5, -3.5]) + 0.7 * x - 0.4 * z
    eta += rng.normal(0, rng.choice([0, 0.3, 1, 3, 8]), n_groups)[g]
    term = rng.choice(
        ["(1 | g)", "(1 + x | g)", "(1 | g) + (0 + x | g)", "(1 | g) + (1 | h)", "(1 | g/h)"],
        p=[0.5, 0.2, 0.1, 0.1, 0.1],
    )
    if "x" in term:
        eta += rng.normal(0, rng.choice([0, 0.5, 2]), n_groups)[g] * x
    elif "h" in term:
        eta += rng.normal(0, rng.choice([0, 1]), 6)[h]
    y = (rng.logistic(size=len(g)) < eta).astype(int)
    y[rng.choice(len(g), 4, replace=False)] = 0, 0, 1, 1
    if rng.random() < 0.4:
        x, z = 50 + 12 * x, 40_000 + 15_000 * z
    return pd.DataFrame({"y": y, "x": x, "z": z, "g": g, "h": h}), f"y ~ x + z + {term}"
