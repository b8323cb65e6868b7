"""How often 95% intervals hold the truth: python benchmarks/interval_coverage.py"""

import warnings

import numpy as np
import pandas as pd
from scipy.special import logit, ndtr

import logitkit as lk

RUNS = 2000
TRUTH = pd.Series({"x": 0.7, "z": -0.5})


def draw(rng, rows, noise=None, x=None):
    data = pd.DataFrame(
        {"x": rng.normal(size=rows) if x is None else x, "z": rng.random(rows) < 0.3}
    )
    noise = rng.logistic(size=rows) if noise is None else noise
    return data, data.x * TRUTH.x + data.z * TRUTH.z + noise


def binary(rng, rows=300, cut=0.5, **options):
    data, latent = draw(rng, rows)
    return lk.fit("y ~ x + z", data.assign(y=latent > cut), **options)


def clustered(rng, **options):
    """100 clusters of 8. A Gaussian copula keeps each row's own model logistic."""
    groups = np.arange(800) // 8
    noise, x = ((rng.normal(size=100)[groups] + rng.normal(size=800)) / 2**0.5 for _ in range(2))
    data, latent = draw(rng, 800, logit(ndtr(noise)), x)
    return lk.fit("y ~ x + z", data.assign(y=latent > 0.5, g=groups), **options)


def ordinal(rng):
    data, latent = draw(rng, 300)
    return lk.fit("y ~ x + z", data.assign(y=np.digitize(latent, [-1, 0, 1.5])), family="ordinal")


def matched(rng):
    data, latent = draw(rng, 600)
    sets = np.arange(600) // 4
    return lk.fit(
        "y ~ x + z", data.assign(y=latent > rng.normal(size=150)[sets], g=sets), strata="g"
    )


FITS = {
    "Ordinary, 300 rows": lambda rng: binary(rng).intervals(),
    "The same, by profile": lambda rng: binary(rng).intervals(method="profile"),
    "Clustered, 100 x 8 rows": lambda rng: clustered(rng, cluster="g").intervals(),
    "The same, ignoring the clusters": lambda rng: clustered(rng).intervals(),
    "Firth, 60 rows with about 12 events": lambda rng: binary(
        rng, 60, 1.4, method="firth"
    ).intervals(),
    "Ordinal, 300 rows": lambda rng: ordinal(rng).intervals(),
    "Conditional, 150 sets of 4": lambda rng: matched(rng).intervals(),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", lk.SeparationWarning)
    print("| Fit | Continuous column | 0/1 column |\n|---|---|---|")
    for name, fit in FITS.items():
        tables = (fit(np.random.default_rng(seed)).loc[TRUTH.index] for seed in range(RUNS))
        x, z = np.mean([TRUTH.between(table.low, table.high) for table in tables], axis=0)
        print(f"| {name} | {x:.1%} | {z:.1%} |")
