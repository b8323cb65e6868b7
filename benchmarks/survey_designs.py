"""Survey designs: python benchmarks/survey_designs.py [strata | replicates | memory | coverage]

The first two are timed beside R's svyglm, which is not charged for declaring its design.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measure import HEADER, peak_bytes, row, seconds
from outside import HERE, RSCRIPT
from scipy.linalg import hadamard

import logitkit as lk

FORMULA = "y ~ " + " + ".join(f"x{place}" for place in range(8)) + " + region + school"
STRATA = {"sampling_weights": "w", "sampling_strata": "stratum", "cluster": "psu"}
REPLICATES = {"sampling_weights": "w", "replicate_weights": "rep*", "replicate_method": "brr"}
RUNS = 2000


def sample(replicates: int, rows: int = 100_000) -> pd.DataFrame:
    """79 strata of two units. Each replicate keeps one unit of each."""
    rng = np.random.default_rng(0)
    stratum, psu, X = (
        rng.integers(0, 79, rows),
        rng.integers(0, 2, rows),
        rng.normal(size=(rows, 8)),
    )
    latent = X @ rng.normal(0, 0.3, 8) + rng.normal(0, 0.3, (79, 2))[stratum, psu]
    data = pd.DataFrame(X).add_prefix("x").assign(stratum=stratum, psu=psu)
    data["region"], data["school"] = rng.choice([*"abcde"], rows), rng.choice([*"pqrs"], rows)
    data["w"] = rng.lognormal(5, 0.6, rows).round(2)
    data["y"] = (latent + rng.logistic(size=rows) > 0.5).astype(int)
    halves = rng.integers(0, 2, (replicates, 79))
    weights = {f"rep{r}": 2 * data.w * (half[stratum] == psu) for r, half in enumerate(halves)}
    return pd.concat([data, pd.DataFrame(weights)], axis=1)


def race(task: str, kind: str, data: pd.DataFrame, options: dict[str, str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(path := Path(folder, "table.csv"), index=False)
        command = [RSCRIPT, HERE / "external" / "survey_peer.R", kind, path, FORMULA]
        printed = subprocess.run(command, check=True, capture_output=True).stdout
    theirs, *errors = map(float, printed.split())
    np.testing.assert_allclose(lk.fit(FORMULA, data, **options).se, errors, rtol=1e-4)
    print(HEADER)
    row(task, "svyglm", theirs, seconds(lambda: str(lk.fit(FORMULA, data, **options).summary())))


def memory() -> None:
    for count in 20, 80, 320:
        data = sample(count)
        peak = peak_bytes(lambda data=data: lk.fit(FORMULA, data, **REPLICATES))
        print(f"{count} replicates of {0.8 * count:.0f} MB: the fit adds {peak / 1e6:.0f} MB")


def clustered(rng: np.random.Generator, units: int, size: int) -> pd.DataFrame:
    """Units of 31 strata, whose people share a predictor's level and a risk."""
    unit = np.arange(units).repeat(size)
    x = rng.normal(size=units)[unit] * 0.6 + rng.normal(size=len(unit))
    stratum, g = unit % 31, rng.random(len(unit)) < 0.4
    latent = (0.5 + 0.01 * stratum) * x - 0.5 * g + 0.03 * stratum + rng.normal(0, 0.6, units)[unit]
    grade = np.digitize(latent + rng.logistic(size=len(unit)), [0, 1.5])
    data = pd.DataFrame({"x": x, "g": g, "grade": grade, "y": grade == 2, "stratum": stratum})
    return data.assign(psu=unit // 31, w=1.0 + stratum % 3)


def coverage() -> None:
    """Of the population's own coefficients. People with the event are sampled twice as often."""
    rng = np.random.default_rng(1)
    population = clustered(rng, 31 * 20_000, 2)
    models = {
        "binary, strata": ("y ~ x + g", {}, STRATA),
        "binary, domain": ("y ~ x + g", {"subset": "x > -0.5"}, STRATA),
        "binary, replicates": ("y ~ x + g", {}, REPLICATES),
        "ordinal, strata": ("grade ~ x + g", {"family": "ordinal"}, STRATA),
        "multinomial, strata": ("grade ~ x + g", {"family": "multinomial"}, STRATA),
        "binary, design ignored": ("y ~ x + g", {}, {"sampling_weights": "w"}),
    }
    truths = {
        name: lk.fit(formula, population, sampling_weights="w", **options).summary().table.estimate
        for name, (formula, options, _) in models.items()
    }
    hits = dict.fromkeys(models, 0)
    for _ in range(RUNS):
        data = clustered(rng, 62, 40)
        data = data[data.y | (rng.random(len(data)) < 0.5)]
        data = data.assign(w=data.w * (2 - data.y))
        factors = 1 + hadamard(32)[:, 1 + data.stratum] * (1 - 2 * data.psu.to_numpy())
        weights = pd.DataFrame((factors * data.w.to_numpy()).T, data.index).add_prefix("rep")
        data = pd.concat([data, weights], axis=1)
        for name, (formula, options, design) in models.items():
            limits = lk.fit(formula, data, **options, **design).intervals()
            hits[name] += ((limits.low < truths[name]) & (truths[name] < limits.high)).to_numpy()
    for name, counts in hits.items():
        print(f"{name}: {', '.join(f'{share:.1%}' for share in counts / RUNS)}")


TASKS = {
    "strata": lambda: race("100,000 rows, 158 units", "strata", sample(0), STRATA),
    "replicates": lambda: race("100,000 rows, 80 replicates", "BRR", sample(80), REPLICATES),
    "memory": memory,
    "coverage": coverage,
}

if __name__ == "__main__":
    for task in sys.argv[1:] or TASKS:
        TASKS[task]()
