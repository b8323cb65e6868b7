"""Bias and coverage of missing="multiple" on generated rows in clusters and strata.

python benchmarks/imputation_clusters.py [REPLICATES] [CASE ...]

The truth is the mean estimate from the same samples before their gaps were made.
"""

import sys
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd

import logitkit as lk


class Case(NamedTuple):
    size: int
    """Of a cluster."""
    icc: float
    """The share of the variance of x that lies between clusters."""
    gaps: str
    """Rows, whole clusters, or rows at a rate that depends on the cluster's level of x."""
    formula: str = "y ~ x + z"
    factor: bool = False
    design: tuple = (("cluster", "group"),)


STRATA = ("sampling_strata", "group"), ("sampling_weights", "weight")
CASES = {
    "uneven": Case(20, 0.5, "uneven"),
    "uneven-factor": Case(20, 0.5, "uneven", factor=True),
    "uneven-interaction": Case(20, 0.5, "uneven", "y ~ x * z"),
    "strata": Case(60, 0.5, "uneven", design=STRATA),
    "clusters": Case(20, 0.5, "clusters"),
    "clusters-factor": Case(20, 0.5, "clusters", factor=True),
    "pairs": Case(2, 0.5, "rows"),
    "unrelated": Case(10, 0.0, "rows"),
    "constant-rows": Case(10, 1.0, "rows"),
    "constant-clusters": Case(10, 1.0, "clusters"),
    "constant-factor": Case(10, 1.0, "clusters", factor=True),
    "constant-interaction": Case(10, 1.0, "clusters", "y ~ x * z"),
}


def sample(case, rng, n=1200):
    """The complete rows, and those with gaps in x."""
    group = np.arange(n) // case.size
    level, effect, luck = rng.normal(size=(3, n // case.size))[:, group]
    if case.design == STRATA:  # every sample has the same strata
        level, effect = np.random.default_rng(0).normal(size=(2, n // case.size))[:, group]
    x = np.sqrt(case.icc) * level + np.sqrt(1 - case.icc) * rng.normal(size=n)
    z, slope = rng.normal(size=n), 0.6 * ("*" in case.formula)
    x = (x > 0) * 1.5 if case.factor else x
    y = rng.logistic(size=n) < 0.6 * x - 0.5 * z + slope * x * z + 0.8 * effect + 0.5 * level
    lacking = {
        "rows": rng.logistic(size=n) < y - 1.2,
        "uneven": rng.logistic(size=n) < (y - 0.3) * (1.5 * level + effect) + 0.8 * level - 0.7,
        "clusters": luck > 0.4,
    }[case.gaps]
    data = pd.DataFrame({"y": y, "x": x, "z": z, "group": group, "weight": 1.0})
    data["x"] = np.where(x > 0, "yes", "no") if case.factor else x
    return data, data.assign(x=data.x.mask(lacking))


def study(case, replicates):
    term, found = "x[T.yes]" if case.factor else "x:z" if "*" in case.formula else "x", []
    for seed in range(replicates):
        full, data = sample(case, np.random.default_rng(seed))
        fit = lk.fit(case.formula, data, missing="multiple", imputations=10, **dict(case.design))
        complete = lk.fit(case.formula, full).coef[term]
        found.append([complete, *fit.pooled().loc[term, ["estimate", "se", "low", "high"]]])
    complete, estimate, se, low, high = np.array(found).T
    truth = complete.mean()
    covered = np.mean((low <= truth) & (truth <= high))
    return truth, estimate.mean(), estimate.std(), se.mean(), covered


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| Case | Truth | Estimate | Its sd | Mean error | Coverage |\n" + "|---" * 6 + "|")
    for name in sys.argv[2:] or CASES:
        figures = study(CASES[name], int(sys.argv[1]) if sys.argv[1:] else 500)
        print(f"| {name} | {' | '.join(f'{each:.3f}' for each in figures)} |", flush=True)
