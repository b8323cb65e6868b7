"""A generated trial of three arms at four sites. trial_by_emmeans.json has R's answers for it."""

import numpy as np
import pandas as pd


def trial(rows=900):
    rng = np.random.default_rng(5)
    arm = rng.choice(["control", "high", "low"], rows)
    site = rng.choice(list("abcd"), rows, p=[0.15, 0.45, 0.2, 0.2])
    age = rng.normal(50, 12, rows).round()
    benefit = 0.4 * (arm == "low") + (arm == "high") * (0.6 + 1.2 * (site == "c"))
    latent = 0.04 * (age - 50) + 0.5 * (site == "a") - benefit + rng.logistic(size=rows)
    columns = {"y": (latent > 0).astype(int), "grade": np.digitize(latent, [-1, 1])}
    design = {"unit": np.arange(rows) % 20, "w": rng.uniform(1, 3, rows).round(2)}
    return pd.DataFrame({"arm": arm, "site": site, "age": age, **columns, **design})
