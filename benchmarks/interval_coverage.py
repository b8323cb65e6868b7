"""How often 95% intervals hold the truth: python benchmarks/interval_coverage.py"""

import warnings

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtr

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


def clustered(rng, clusters=100, size=8, **options):
    """Clusters of one size. A Gaussian copula keeps each row's own model logistic."""
    rows = clusters * size
    groups = np.arange(rows) // size
    noise, x = (
        (rng.normal(size=clusters)[groups] + rng.normal(size=rows)) / 2**0.5 for _ in range(2)
    )
    data, latent = draw(rng, rows, logit(ndtr(noise)), x)
    return lk.fit("y ~ x + z", data.assign(y=latent > 0.5, g=groups), **options)


def overdispersed(rng, **options):
    """60 beta-binomial counts of 20 trials, with 2.9 times the binomial variance."""
    data, linear = draw(rng, 60, noise=0.0)
    share = expit(linear)
    events = rng.binomial(20, rng.beta(9 * share, 9 * (1 - share)))
    return lk.fit("y ~ x + z", data.assign(y=events, n=20), trials="n", **options)


def weighted(rng, **options):
    """A sample that favours events and high x, with the inverse chances as weights."""
    data, latent = draw(rng, 5000)
    data["y"] = latent > 0.5
    chance = 0.3 * expit(-1 + 0.8 * data.y + 0.4 * data.x)
    sample = data.assign(w=1 / chance)[rng.random(len(data)) < chance]
    return lk.fit("y ~ x + z", sample, weights="w", **options)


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
    "Clustered, 15 x 30 rows": lambda rng: clustered(rng, 15, 30, cluster="g").intervals(),
    "Clustered, 8 x 50 rows": lambda rng: clustered(rng, 8, 50, cluster="g").intervals(),
    'The same, with `se="hc0"`': lambda rng: clustered(
        rng, 8, 50, cluster="g", se="hc0"
    ).intervals(),
    "Overdispersed, 60 counts of 20": lambda rng: overdispersed(rng).intervals(),
    'The same, with `se="model"`': lambda rng: overdispersed(rng, se="model").intervals(),
    "Fractional weights, about 500 rows": lambda rng: weighted(rng).intervals(),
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
