"""Generated loans, with gaps, a code for "unknown", a bent effect, a near copy and noise."""

import numpy as np
import pandas as pd

HOMES = {"own": -0.5, "mortgage": -0.4, "rent": 0.4, "parents": 0.5, "other": 1.0}


def loans(n=4000, seed=0):
    rng = np.random.default_rng(seed)
    age, income = rng.integers(18, 76, n), rng.lognormal(10.4, 0.5, n).round(-1)
    ratio, home = rng.beta(2, 5, n).round(3), rng.choice([*HOMES], n, p=[0.3, 0.3, 0.2, 0.12, 0.08])
    months, unknown = rng.integers(0, 120, n), rng.random(n) < 0.1
    no_income = rng.random(n) < 0.08
    eta = -3 + (age - 45) ** 2 / 500 - np.log(income / 33_000) + 3 * ratio + no_income
    eta += np.vectorize(HOMES.get)(home) + np.where(unknown, 1.0, -months / 120)
    columns = {
        "age": age,
        "income": np.where(no_income, np.nan, income),
        "ratio": ratio,
        "percent": (100 * ratio + rng.normal(0, 0.05, n)).round(2),
        "home": home,
        "months": np.where(unknown, 999, months),
        "noise": rng.normal(size=n),
    }
    return pd.DataFrame(columns).assign(bad=(rng.logistic(size=n) < eta).astype(int))
