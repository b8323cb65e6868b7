"""Generated visits to clinics, with groups, curves and an outcome of each kind."""

import numpy as np
import pandas as pd


def clinics(n=900, seed=0):
    rng = np.random.default_rng(seed)
    g, h = rng.integers(45, size=n), rng.integers(16, size=n)
    x, z, hour = (
        rng.normal(size=n).round(3),
        rng.uniform(0, 3, n).round(3),
        rng.integers(24, size=n),
    )
    arm, ward = rng.choice(["a", "b"], n), rng.integers(3, size=n)
    eta = 0.6 * x + np.sin(2 * z) * (1 + (arm == "b")) + 0.5 * np.cos(hour * np.pi / 12)
    eta += rng.normal(0, 0.9, 45)[g] + rng.normal(0, 0.6, 16)[h] + rng.normal(0, 1.1, 45)[g] * x
    eta += rng.normal(0, 0.6, (45, 3))[g, ward] + rng.normal(0, 0.4, 16)[h] * (z - 1.5)
    rival = x**2 / 2 - z / 2 + rng.normal(0, 1, 45)[g]
    trials = rng.integers(1, 8, n)
    data = pd.DataFrame({"g": [f"clinic{each:02}" for each in g], "h": h, "ward": ward, "arm": arm})
    return data.assign(
        x=x,
        z=z,
        hour=hour,
        shift=rng.normal(0, 0.3, n).round(2),
        y=(rng.logistic(size=n) < eta).astype(int),
        grade=np.digitize(eta + rng.logistic(size=n), [-1.5, 0, 1.5]),
        kind=np.array(list("pqr"))[(np.c_[0 * x, eta, rival] + rng.gumbel(size=(n, 3))).argmax(1)],
        trials=trials,
        events=rng.binomial(trials, 1 / (1 + np.exp(-eta))),
        visit=data.groupby("g").cumcount(),
    )
