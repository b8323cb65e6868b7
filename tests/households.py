"""A generated survey, and generated choices, which R has been run on."""

import numpy as np
import pandas as pd
from scipy.linalg import hadamard


def households():
    """15 strata of two units, numbered anew in each, with four kinds of replicate weights."""
    rng, n = np.random.default_rng(18), 900
    stratum, psu = rng.integers(0, 15, n), rng.integers(1, 3, n)
    x, band = rng.normal(size=n).round(3), rng.choice(["a", "b", "c"], n)
    latent = 0.8 * x + 0.5 * (band == "b") + rng.normal(0, 0.5, (15, 3))[stratum, psu]
    latent += rng.logistic(size=n)
    w = (rng.lognormal(3, 0.4, n) * (1 + stratum % 3)).round(2)
    data = pd.DataFrame({"stratum": stratum, "psu": psu, "w": w, "x": x, "band": band})
    data["y"], data["grade"] = (latent > 0.4).astype(int), np.digitize(latent, [-0.8, 0.3, 1.5])
    data["kind"] = np.array(["p", "q", "r"])[np.digitize(latent, [-0.3, 1.0])]
    data["gappy"] = data.x.where((stratum != 3) | (psu != 1))
    data["adult"] = (rng.random(n) < 0.6) & ((stratum > 3) | (psu == 1))
    data["units"], data["share"] = 4 + stratum, 2 / (4 + stratum)
    data["people"], data["district"] = 100 + 20 * stratum, 2 * stratum + psu
    data["lone"] = np.where(stratum < 2, 20 + data.district, stratum)
    data["t"], data["n"] = rng.uniform(0.5, 3, n).round(2), rng.integers(1, 9, n)
    data["events"] = rng.binomial(data.n, 1 / (1 + np.exp(-0.5 * x)))
    data["others"], data["dose"] = data.n - data.events, rng.choice([0, 5, 10, 40], n)
    data["spiked"] = np.maximum(x, -0.6)
    signs = hadamard(16)[:, 1 + stratum] * (3 - 2 * psu)
    drawn = rng.integers(1, 3, (25, 15))[:, stratum] == psu
    replicates = {
        "brr": 1 + signs,
        "fay": 1 + 0.7 * signs,
        "sdr": 1 + (signs - np.roll(signs, 1, axis=0)) / 8**0.5,
        "boot": 2 * drawn,
    }
    columns = {f"{name}{i}": w * f for name, fs in replicates.items() for i, f in enumerate(fs, 1)}
    return pd.concat([data, pd.DataFrame(columns)], axis=1)


def choices(people=40):
    """Each person chooses among three brands in six tasks, with a taste of their own."""
    rng = np.random.default_rng(19)
    person, task, brand = (each.ravel() for each in np.indices((people, 6, 3)))
    price = rng.uniform(1, 4, len(person)).round(2)
    utility = rng.normal(0.4 * np.arange(3), 1, (people, 3))[person, brand] - price
    utility = (utility + rng.gumbel(size=len(person))).reshape(-1, 3)
    chosen = (utility == utility.max(1, keepdims=True)).ravel().astype(int)
    data = pd.DataFrame({"person": person, "task": task, "set": 6 * person + task})
    return data.assign(brand=np.array(["a", "b", "c"])[brand], price=price, chosen=chosen)
